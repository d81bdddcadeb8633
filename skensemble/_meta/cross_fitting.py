"""Fitting the members of meta-estimators, and getting their held-out outputs."""

import time
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass, field
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from .._data.features import takes_features
from .._data.training_data import TrainingData
from .._model.forest import one_hot
from .._parallel import before, map_jobs
from .._sampling.folds import Folds, FoldSplit
from .._typing import Floats, Indices
from .named_members import VOTE, Candidate, NamedMember


@dataclass(eq=False)
class HeldOut:
    """The rows for which every member has a held-out output, in their order in X."""

    rows: Indices
    targets: np.ndarray  # class codes, or a column of values
    weights: Floats | None
    outputs: list[Floats]  # of each member
    seconds: list[float]  # that each member took, in all its fits

    def take(self, places: Indices) -> "HeldOut":
        return HeldOut(
            self.rows[places],
            self.targets[places],
            None if self.weights is None else self.weights[places],
            [output[places] for output in self.outputs],
            self.seconds,
        )


@dataclass(eq=False)
class _Task:
    """One fit. With `test` or `is_unsplit`, it also gives held-out outputs."""

    candidate: Candidate
    train: Indices | None  # None for all rows
    test: Indices | None = None
    is_unsplit: bool = False  # frozen, or to be tried out of bag
    needs_groups: bool = False  # out-of-bag outputs count only if it drew by groups


class _Result(NamedTuple):
    member: Any  # None if it only served a fold
    rows: Indices | None  # that `outputs` are for; None for all
    outputs: Any
    seconds: float


@dataclass(eq=False)
class CrossFitter:
    """Fits candidates on one training set, in parallel over members and folds."""

    folds: Folds
    n_jobs: int | None
    on_member: Callable[[], object]
    uses_bags: bool = True  # use out-of-bag outputs where `cv` allows
    # Sentences on how rows were held out so far, and why.
    notes: dict[str, None] = field(default_factory=dict)

    def fit(
        self, candidates: list[Candidate], rows: Indices | None = None
    ) -> list[NamedMember]:
        """Fit the members on the given rows, or on all, and hold nothing out."""
        members = []
        for result in self._run([_Task(c, rows) for c in candidates], keeps=True):
            members.append(result.member)
            self.on_member()
        return members

    def hold_out(
        self,
        candidates: list[Candidate],
        refit: bool = True,
        rows: Indices | None = None,
    ) -> tuple[list[NamedMember], HeldOut]:
        """Return the fitted members, and their outputs for rows they did not see.

        A frozen member predicts all rows. A bagger predicts out of bag if `cv` allows
        it. Any other member is fitted again for each split. Without `refit`, the
        returned members are those of the only split. With `rows`, members are fitted on
        those rows only.
        """
        return self._gather(self._held_out_results(candidates, refit, rows))

    def hold_out_until(
        self, deadline: float, candidates: list[Candidate], efforts: list[float]
    ) -> tuple[list[NamedMember], HeldOut]:
        """`hold_out` for the first candidate, and for each other one that has time.

        The deadline is on `time.perf_counter`. A candidate's time is estimated from its
        effort, and the seconds per effort so far. If it takes longer, it is cancelled.
        """
        results: list[_Result] = []
        start, spent = time.perf_counter(), 0.0
        for candidate, effort in zip(candidates, efforts, strict=True):
            effort *= 1 if self._may_skip_folds(candidate) else 1 + self._fold_share()
            now = time.perf_counter()
            if results and now + (now - start) * effort / spent > deadline:
                self.on_member()
                continue
            fit = partial(self._held_out_results, [candidate], True, None)
            if (fitted := before(deadline, fit) if results else fit()) is None:
                self.on_member()
                continue
            results += fitted
            spent += effort
        return self._gather(results)

    def _may_skip_folds(self, candidate: Candidate) -> bool:
        return (
            self.uses_bags
            and self.folds.allows_out_of_bag
            and _has_out_of_bag_outputs(candidate)
        )

    def _fold_share(self) -> float:
        """The rows that all splits fit on, as a multiple of the training set."""
        n_rows = sum(len(train) for train, _ in self.folds.splits)
        return n_rows / self.folds.data.n_rows

    def _held_out_results(
        self, candidates: list[Candidate], refit: bool, rows: Indices | None
    ) -> list[_Result]:
        """For each candidate, its member and its outputs for all rows, or NaN."""
        tasks = [self._final_task(candidate, refit, rows) for candidate in candidates]
        hiding = self.hide_stale_dates(candidates)
        finals = list(self._run(tasks, keeps=True))
        for task, final in zip(tasks, finals, strict=True):
            self.notes[self._describe(task, final)] = None
        self.notes.update(hiding)
        rest = [c for c, r in zip(candidates, finals, strict=True) if r.outputs is None]
        splits = _within(self.folds.splits, rows) if rest else []
        tasks = [_Task(candidate, *split) for candidate in rest for split in splits]

        results = []
        with closing(self._run(tasks, keeps=False)) as folded:
            for final in finals:
                parts = list(islice(folded, len(splits) * (final.outputs is None)))
                pairs = [(each.rows, each.outputs) for each in parts or [final]]
                outputs = _by_row(pairs, self.folds.data.n_rows)
                seconds = sum(result.seconds for result in [final, *parts])
                results.append(_Result(final.member, None, outputs, seconds))
                self.on_member()
            next(folded, None)  # Closing it unfinished would kill the idle workers.
        return results

    def hide_stale_dates(self, candidates: list[Candidate]) -> dict[str, None]:
        """Keep our members from using a date that only tells which days were bad.

        They would treat all later rows like the last days of training. A threshold
        would then meet its target only if those happened to be ordinary days.
        """
        X = self.folds.data.X
        if not any(takes_features(candidate.template) for candidate in candidates):
            return {}
        for column in self.folds.stale_dates:
            X.ignore(column)
        return {
            f"{X.column_name(column)!r} is not used as a feature, because its bad "
            "periods say nothing of later ones.": None
            for column in self.folds.stale_dates
        }

    def _describe(self, task: _Task, result: _Result) -> str:
        if not task.is_unsplit or result.outputs is None:
            return self.folds.describe()
        if task.candidate.is_frozen:
            return "All rows, because a frozen model was fitted on others."
        if (related := self.folds.related) is None:
            return "Out-of-bag rows, taken to be independent."
        return f"Out-of-bag {related.name}, because {related.reason}."

    def _gather(self, results: list[_Result]) -> tuple[list[NamedMember], HeldOut]:
        members, _, outputs, seconds = map(list, zip(*results, strict=True))
        return members, _known_rows(self.folds.data, outputs, seconds)

    def _final_task(
        self, candidate: Candidate, refit: bool, rows: Indices | None
    ) -> _Task:
        may_skip = refit and rows is None and self._may_skip_folds(candidate)
        if candidate.is_frozen or may_skip:
            has_groups = self.folds.related is not None
            return _Task(candidate, None, is_unsplit=True, needs_groups=has_groups)
        splits = self.folds.splits  # A bad `cv` is refused here, before any fit.
        if refit:
            return _Task(candidate, rows)
        if len(splits) > 1:
            raise ValueError(
                "refit=False keeps the members of the only split, but cv gives "
                f"{len(splits)}. Set cv to a share of the rows, or to a single split."
            )
        return _Task(candidate, *splits[0])

    def _run(self, tasks: list[_Task], keeps: bool) -> Generator[_Result, None, None]:
        data = self.folds.data
        return map_jobs(_fit, ((data, task, keeps) for task in tasks), self.n_jobs)


def _has_out_of_bag_outputs(candidate: Candidate) -> bool:
    """Whether the method that is wanted of it can be replaced by out-of-bag outputs."""
    template = candidate.template
    means = (
        ("predict_proba", VOTE) if hasattr(template, "predict_proba") else ["predict"]
    )
    return candidate.is_bagger and candidate.method in means


def _fit(data: TrainingData, task: _Task, keeps: bool) -> _Result:
    start = time.perf_counter()
    member, outputs = task.candidate.fit(data, task.train), None
    if task.test is not None or (task.is_unsplit and task.candidate.is_frozen):
        outputs = member.output(data.X.select(task.test))
    elif task.is_unsplit:
        outputs = member.estimator._out_of_bag_outputs(data, task.needs_groups)
        if outputs is not None and member.method == VOTE:
            votes = one_hot(outputs.argmax(axis=1), outputs.shape[1])
            outputs = np.where(np.isnan(outputs), np.nan, votes)
    seconds = time.perf_counter() - start
    return _Result(member if keeps else None, task.test, outputs, seconds)


def _within(splits: list[FoldSplit], rows: Indices | None) -> list[FoldSplit]:
    if rows is None:
        return splits
    return [(train[np.isin(train, rows)], test) for train, test in splits]


def held_out_of(
    data: TrainingData, outputs: list[list[Any]], seconds: list[float]
) -> HeldOut:
    """From each member's (rows, outputs) of each split."""
    return _known_rows(data, [_by_row(own, data.n_rows) for own in outputs], seconds)


def _by_row(pairs: list[tuple[Indices | None, Floats]], n_rows: int) -> Floats:
    """Each row's mean output over the splits that test it, or NaN if none does."""
    if pairs[0][0] is None:
        return pairs[0][1]
    totals = np.zeros((n_rows, pairs[0][1].shape[1]))
    counts = np.zeros((n_rows, 1))
    for rows, outputs in pairs:
        totals[rows] += outputs
        counts[rows] += 1
    return totals / np.where(counts > 0, counts, np.nan)


def _known_rows(
    data: TrainingData, outputs: list[Floats], seconds: list[float]
) -> HeldOut:
    """Keep the rows for which all members have an output."""
    is_known = ~np.any([np.isnan(output[:, 0]) for output in outputs], axis=0)
    rows = np.flatnonzero(is_known).astype(np.int32)
    targets = data.targets[rows]
    if not len(rows) or (data.classes is not None and not np.ptp(targets)):
        raise ValueError(
            "The held-out rows hold one class at most, or the members answer NaN. Give "
            "at least two rows or groups of each class, and a cv that tests them."
        )
    held = HeldOut(data.X.all_rows, data.targets, data.weights, outputs, seconds)
    return held.take(rows) if len(rows) < data.n_rows else held
