"""The rows that an ensemble was fitted on, and which of them each member saw."""

from typing import Any

import numpy as np

from .._data.features import Features
from .._data.targets import check_weights
from .._data.training_data import TrainingData
from .._engine.sampling.random_draws import RandomStream
from .._estimators.interface import (
    BaseAveraging,
    BaseEnsemble,
    averaged_terms,
    draw_histories,
    given_sampler_on,
    read_features,
    require_heavy_rows,
    require_unseen_rows,
)
from .._training.out_of_fold_features import out_of_fold_X
from .._typing import Indices


def training_rows(
    ensemble: Any, X: Any, y: Any, sample_weight: Any = None
) -> tuple[Features, TrainingData]:
    """Check that X and y are the training rows. Return X, and its weighted rows."""
    features, histories = read_features(ensemble, X), draw_histories(ensemble)
    weights: Any = check_weights(sample_weight, features.n_rows)
    if (kept := histories[0].kept) is not None:
        is_kept = np.isin(np.arange(features.n_rows), kept)
        weights = is_kept * (1.0 if weights is None else weights)
    data = TrainingData(features, y, weights, hasattr(ensemble, "classes_"))
    if any(history.digest != data.digest for history in histories):
        raise ValueError(
            "X and y must be the rows that the ensemble was fitted on, in the same "
            "order, and sample_weight may be 0 only where it was then. With warm_start "
            "they must have been the same at each fit. A fit on Dask collections "
            "cannot be matched with its rows."
        )
    data.set_groups(histories[-1].groups())
    return features, data


class OutOfBag:
    """The training rows that each member of an average never saw."""

    def __init__(self, ensemble: Any, X: Any, y: Any, sample_weight: Any) -> None:
        if not isinstance(ensemble, BaseAveraging):
            raise TypeError(
                "Only a forest or bagger of skensemble has out-of-bag rows. Got "
                f"{type(ensemble)}. Use held-out rows, as "
                "sklearn.inspection.permutation_importance does."
            )
        _, self.data = training_rows(ensemble, X, y, sample_weight)
        self.model, self.from_means = averaged_terms(ensemble)
        self.X = out_of_fold_X(self.model, self.data)
        self.seen, self.counts = self.model.seen_bits(self.data.n_rows, self.data.kept)
        words = (
            "An out-of-bag estimate",
            "Use held-out rows, as sklearn.inspection.permutation_importance does.",
        )
        shares = [self.counts[pool].mean() / len(ensemble) for pool in self.data.pools]
        require_unseen_rows(shares, self.data.classes, *words)
        require_heavy_rows(
            self.model.histories[0].sampler, len(ensemble), self.data, *words
        )

    def rows_of(self, member: int, start: int = 0, end: int | None = None) -> Indices:
        """A member's out-of-bag rows in a range. `start` must be a multiple of 8."""
        rows, bits = self.data.X.all_rows[start:end], self.seen[member, start // 8 :]
        return rows.compress(
            np.unpackbits(bits, count=len(rows), bitorder="little") == 0
        )


def class_counts(ensemble: Any, X: Any, y: Any) -> np.ndarray:
    """The rows of each class in each member's bag, with repeats and synthetic ones."""
    if not (isinstance(ensemble, BaseEnsemble) and draw_histories(ensemble)):
        raise TypeError(
            "ensemble must be an ensemble of skensemble that has estimators_samples_. "
            f"Got {type(ensemble)}."
        )
    features, data = training_rows(ensemble, X, y)
    if data.classes is None:
        raise TypeError("A regressor has no classes to balance.")
    labels = np.zeros(features.n_rows, dtype=np.intp)
    labels[slice(None) if data.kept is None else data.kept] = data.targets
    # A history holds only real rows, so draw the bags with synthetic rows again.
    generic = given_sampler_on(ensemble, data)
    is_boosted, counts = not isinstance(ensemble, BaseAveraging), []
    for history in draw_histories(ensemble):
        for member, index in enumerate(history.indices.tolist()):
            sampler, seen = generic or history.sampler, labels[history.seen(member)]
            if generic or history.sampler.smote:
                bag = sampler.draw(
                    RandomStream(history.seed, index), member if is_boosted else index
                )
                if bag.replacement is not None:
                    seen = bag.replacement.targets
                elif bag.synthetic is not None:
                    seen = data.targets[bag.origins()].repeat(bag.repeats())
            counts.append(np.bincount(seen, minlength=data.n_outputs))
    return np.array(counts)
