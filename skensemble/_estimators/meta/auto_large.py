"""How AutoEnsembleClassifier fits its candidates on a large table.

One or two splits test enough rows there. Boosters choose their rounds on those rows and
share one binning, and a member is fitted on all rows only if it gets a weight.
"""

import time
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from ..._data.combinations import columns_of_use_in_pairs
from ..._data.features import Features
from ..._data.level_statistics import unreliable_categories
from ..._data.training_data import TrainingData
from ..._meta.cross_fitting import CrossFitter, HeldOut, held_out_of
from ..._meta.named_members import Candidate, NamedMember, take_rows
from ..._parallel import before
from ..._sampling.folds import FoldSplit
from ..._sampling.time_splits import (
    ends_without_rare_rows,
    few_splits,
    has_new_class,
    last_span,
    time_column,
)
from ..._typing import Floats, Indices
from ..gradient_boosting import GradientBoostingClassifier

_LEAST_ROUNDS = 30  # for a booster to be worth starting under a time budget
_LEAST_GAIN_OF_A_DATE = 0.002  # as a share of the score
_FALLEN = 0.8  # the latest rows' rate, over that of the earlier ones


@dataclass(eq=False)
class _Split:
    train: Indices
    test: Indices
    data: TrainingData  # of the training rows
    X_test: Features

    @classmethod
    def of(cls, data: TrainingData, split: FoldSplit) -> "_Split":
        part = take_rows(data, split[0])
        part.X.share_binning()
        return cls(*split, part, data.X.like(data.X.select(split[1])))


class LargeTableFitter:
    def __init__(self, fitter: CrossFitter, deadline: float) -> None:
        self.fitter, self.data, self.deadline = fitter, fitter.folds.data, deadline
        self.chosen = few_splits(fitter.folds)
        self.combines = False  # whether any split has found combinations of use
        self.rounds: dict[str, int] = {}
        self.seconds: dict[str, float] = {}
        # All rows, and the rows that the splits train on, as multiples of each other.
        n_trained = sum(len(train) for train, _ in self.chosen.splits)
        self.refit_share = self.data.n_rows / n_trained

    def drop_what_does_not_last(self, probe: Candidate) -> None:
        """Ignore stale and useless identifiers, and a date that later rows outgrow."""
        fitter, data = self.fitter, self.data
        fitter.notes[self.chosen.description] = None
        fitter.notes.update(fitter.hide_stale_dates([probe]))
        stale, useless = unreliable_categories(data.X, data.observed)
        stale += fitter.folds.identifiers_of_groups()
        useless = [column for column in useless if column not in stale]
        paired = columns_of_use_in_pairs(data.X, data.observed, useless, stale)
        for column in sorted({*stale, *({*useless} - paired)}):
            data.X.ignore(column)
        date = time_column(data)
        if not (date is None or date in data.X.ignored or self._helps(date, probe)):
            data.X.ignore(date)
        if len(data.X.ignored) == data.X.n_columns and not data.X.schema.date_columns:
            data.X.ignored = ()
        data.X.share_binning()

    def _helps(self, column: int, probe: Candidate) -> bool:
        """Whether the raw date helps to predict the latest rows from earlier ones."""
        chosen = self.chosen
        rows = chosen.splits[0] if chosen.is_forward else last_span(self.data, column)
        if rows is None or ends_without_rare_rows(self.data, column):
            return False
        if has_new_class(self.data, rows[1]):
            return True  # Only the date tells that the class is now common.
        quick = clone(probe.template).set_params(
            n_estimators=40, learning_rate=0.2, max_depth=4, combine_categories=False
        )
        # Trees that follow a falling rate would put new rows below any threshold from
        # earlier ones. Calibration follows it too, so the date must help the ranking.
        is_rare = self.data.targets != self.data.class_sizes.argmax()
        earlier, later = (is_rare[own].mean() for own in rows)
        if self.data.n_outputs == 2 and 0 < later < _FALLEN * earlier:
            quick.set_params(scoring="roc_auc")
        split, scores = _Split.of(self.data, rows), []
        for _ in range(2):
            member = self._fit_on(replace(probe, template=quick), split)
            scores.append(member.estimator.validation_score_.max())
            split.data.X.ignore(column)
            split.data.X.share_binning()
        return bool(scores[0] - scores[1] >= _LEAST_GAIN_OF_A_DATE * abs(scores[1]))

    def hold_out(
        self, candidates: list[Candidate], efforts: list[float]
    ) -> tuple[list[Candidate], HeldOut]:
        """Return the candidates that there was time for, and their held-out outputs."""
        splits = [_Split.of(self.data, split) for split in self.chosen.splits]
        tried, outputs, reserved = [], [], 0.0
        pace: float | None = None  # seconds for a unit of effort, on all splits
        for candidate, effort in zip(candidates, efforts, strict=True):
            left = self.deadline - time.perf_counter() - reserved
            fitting = self._within(candidate, effort, left, pace)
            start, found = time.perf_counter(), None
            if fitting is not None:
                fit = partial(self._outputs, fitting, splits)
                # A booster's time is known by now, and that of the others is a guess.
                stop = start + left / (1 + self.refit_share)
                is_timed = left < np.inf and not is_booster(fitting)
                found = before(stop, fit) if is_timed else fit()
            if fitting is not None and found is not None:
                outputs.append(found)
                tried.append(fitting)
                self.seconds[candidate.name] = seconds = time.perf_counter() - start
                if pace is None:
                    pace = seconds / (effort * self._n_run / 100)
                reserved += seconds * self.refit_share
            self.fitter.on_member()
        return tried, held_out_of(self.data, outputs, list(self.seconds.values()))

    def _within(
        self, candidate: Candidate, effort: float, left: float, pace: float | None
    ) -> Candidate | None:
        """The candidate, with no more rounds than there is time for, or None."""
        if pace is None or left == np.inf:
            return candidate
        n_affordable = left / (pace * effort * (1 + self.refit_share))
        if not is_booster(candidate):
            return candidate if n_affordable >= 1 else None
        n_rounds = min(int(100 * n_affordable), candidate.template.n_estimators)
        if n_rounds < _LEAST_ROUNDS:
            return None
        shorter = clone(candidate.template).set_params(n_estimators=n_rounds)
        return replace(candidate, template=shorter)

    def _outputs(self, candidate: Candidate, splits: list[_Split]) -> list[Any]:
        outputs, n_kept = [], []
        for split in splits:
            member = self._fit_on(candidate, split)
            outputs.append((split.test, member.output(split.X_test)))
            if is_booster(candidate):
                self._n_run = len(member.estimator.validation_score_)
                self.combines |= _has_combinations(member)
                # More rows bear more rounds.
                growth = (self.data.n_rows / len(split.train)) ** 0.6
                n_kept.append(len(member.estimator) * growth)
        if n_kept:
            self.rounds[candidate.name] = round(float(np.mean(n_kept)))
        return outputs

    def _fit_on(self, candidate: Candidate, split: _Split) -> NamedMember:
        data = self.data
        candidate = self._threaded(candidate)
        if is_booster(candidate):
            is_known = np.isin(data.targets[split.test], data.targets[split.train])
            rows, X = split.test[is_known], split.X_test
            weights: Floats | None = (
                None if data.weights is None else data.weights[rows]
            )
            candidate.extra_keywords = {
                "X_val": X if is_known.all() else X.like(data.X.select(rows)),
                "y_val": data.y[rows],
                "sample_weight_val": weights,
            }
        return candidate.fit(data, split.train, split.data)

    def refit(self, candidate: Candidate) -> NamedMember:
        start, candidate = time.perf_counter(), self._threaded(candidate)
        if is_booster(candidate):
            n_rounds = self.rounds[candidate.name]
            candidate.template.set_params(
                n_estimators=n_rounds,
                n_iter_no_change=None,
                combine_categories=self.combines,
            )
        member = candidate.fit(self.data)
        self.seconds[candidate.name] += time.perf_counter() - start
        return member

    def _threaded(self, candidate: Candidate) -> Candidate:
        """A copy that uses all the threads, since candidates are fitted in turn."""
        if candidate.template is None:
            return candidate
        template = clone(candidate.template)
        if "n_jobs" in template.get_params(deep=False):
            template.set_params(n_jobs=self.fitter.n_jobs)
        return replace(candidate, template=template)


def is_booster(candidate: Candidate) -> bool:
    return isinstance(candidate.template, GradientBoostingClassifier)


def _has_combinations(member: NamedMember) -> bool:
    encoder = member.estimator._model.members.encoder
    derived = encoder.derived.values() if encoder else ()
    return any(len(each.columns) > 1 for each in derived)
