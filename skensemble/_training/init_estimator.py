"""Fitting the `init` estimator, whose predictions gradient boosting starts from."""

from typing import Any

from .._data.training_data import TrainingData
from .._engine.sampling.random_draws import RandomStream
from .._model.generic_members import GenericMembers
from .._sampling.plans import all_rows
from .learners.fit_params import fit_keyword
from .learners.generic_learner import GenericLearner

_INIT_STREAM = 2**31 - 2  # a random stream that no round uses


def fit_init(estimator: Any, data: TrainingData, seed: int) -> GenericMembers:
    name = type(estimator).__name__
    if data.classes is not None and not hasattr(estimator, "predict_proba"):
        raise ValueError(f"init needs predict_proba, and {name} has none.")
    if data.weights is not None and fit_keyword(estimator, "sample_weight") is None:
        raise ValueError(
            f"The initial estimator {name} does not support sample weights. Choose "
            "another init."
        )
    trainer = GenericLearner(estimator).trainer(data, data.X.n_columns)
    stream = RandomStream(seed, _INIT_STREAM)
    trainer.fit(all_rows(data.n_rows, data.weights).draw(stream, 0), stream)
    return trainer.finish()
