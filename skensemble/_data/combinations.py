"""Choosing pairs and triples of categories whose target statistics add to the others.

The statistic of a row comes from other folds, so its gain is a held-out gain. The
candidates are taken greedily, as in a forward selection for a linear model.
"""

import math
from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np

from .._engine.common.cancellation import raise_if_cancelled
from .derived_levels import Combination
from .encoder import Encoding
from .features import Features
from .level_folds import FoldedTargets, Observed, weighted_and_unweighted
from .level_statistics import FEW_LEVELS, LevelEffects

_MOST_CATEGORIES, _MOST_TARGETS = 12, 3
# The bound on time: the candidates times the rows, within these numbers of candidates.
_SEARCHED_CELLS, _SEARCHED = 6_000_000, (24, 128)
_MOST_SEARCHED_ROWS = 500_000
_MOST_CHOSEN, _MOST_STORED_LEVELS = 24, 400_000  # the bounds on size
_SURE_Z, _LEAST_Z = 5.0, 1.0
_Z_OF_A_PAIR = 8.0  # that keeps an identifier; among rare pairs, z has long tails
_CHOSEN_PER_SURE_ONE = (
    3  # Trees get more from the weaker ones than a linear model does.
)

Columns = tuple[int, ...]


class _Term(NamedTuple):
    columns: Columns
    target: int
    is_count: bool = False


def learn_combinations(rows: FoldedTargets, usable: list[int]) -> list[Encoding]:
    """Encodings of combinations of the `usable` categories. There may be none."""
    if len(usable) < 2 or rows.X.schema.n_levels[usable].max() <= FEW_LEVELS:
        return []  # Trees combine a few levels by themselves.
    each = [search.choose(usable) for search in _searches(rows)]
    terms = sorted((pair for found in each for pair in found), reverse=True)
    chosen: dict[Columns, list[_Term]] = {}
    for _, term in terms[:_MOST_CHOSEN]:
        chosen.setdefault(term.columns, []).append(term)

    encodings, room = [], _MOST_STORED_LEVELS
    for columns, own in chosen.items():
        effects = _effects_of(rows, columns)
        if (size := effects.size * len(own)) > room:
            continue
        found, is_stale = effects.statistics([t.target for t in own if not t.is_count])
        # The count would tell which rows were masked as new.
        hides_count = is_stale or any(encoding.is_masked for encoding in found)
        if any(term.is_count for term in own) and not hides_count:
            found.append(effects.count_encoding())
        encodings += found
        room -= size * bool(found)
    return encodings


def columns_of_use_in_pairs(
    X: Features, observed: Observed, doubted: list[int], stale: list[int]
) -> set[int]:
    """Those of the `doubted` categories that clearly have an effect beside another."""
    usable = np.setdiff1d(np.flatnonzero(X.schema.n_levels > 1), stale).tolist()
    if not doubted or len(usable) < 2:
        return set()
    searches = _searches(weighted_and_unweighted(X, observed)[0])
    return {c for search in searches for c in search.paired(doubted, usable)}


def _searches(rows: FoldedTargets) -> Iterator["_Search"]:
    searched = rows
    if (step := -(-rows.X.n_rows // _MOST_SEARCHED_ROWS)) > 1:
        searched = rows.every(step)
    targets = rows.candidates()
    is_many = rows.has_classes and len(targets) > 1
    targets = targets[is_many:][:_MOST_TARGETS]
    return (_Search(searched, target, len(targets)) for target in targets)


def _effects_of(rows: FoldedTargets, columns: Columns) -> LevelEffects:
    values = [rows.X.column(column) for column in columns]
    derived, places = Combination.learn(columns, rows.X.schema.n_levels, values)
    return LevelEffects(rows, places, derived.size, derived)


class _Search:
    def __init__(self, rows: FoldedTargets, target: int, n_targets: int) -> None:
        self.rows, self.target = rows, target
        n_rows = len(rows.targets)
        self.budget = int(np.clip(_SEARCHED_CELLS // n_rows, *_SEARCHED)) // n_targets
        self.roots = np.ones(n_rows) if rows.weights is None else np.sqrt(rows.weights)
        self.residuals = rows.residuals(target) / self.roots
        self.terms: list[_Term] = []
        self.values: list[np.ndarray] = []

    def choose(self, usable: list[int]) -> list[tuple[float, _Term]]:
        """The chosen terms, each with its z-score."""
        alone = {column: self._add((column,)) for column in usable}
        n_fixed, n_levels = len(self.terms), self.rows.X.schema.n_levels
        # Columns of many levels come first, as every combination needs one.
        ranked = sorted(usable, key=lambda c: (n_levels[c] <= FEW_LEVELS, -alone[c]))
        n_many = min(
            int((n_levels[usable] > FEW_LEVELS).sum()), _MOST_CATEGORIES * 3 // 4
        )
        rest = sorted(ranked[n_many:], key=lambda c: -alone[c])
        ranked = [*ranked[:n_many], *rest][:_MOST_CATEGORIES]

        def is_allowed(columns: Columns) -> bool:
            sizes = [int(n_levels[column]) + 2 for column in columns]
            return max(sizes) > FEW_LEVELS + 2 and math.prod(sizes) < 2**62

        pairs = sorted(combinations(range(len(ranked)), 2), key=sum)
        wanted = filter(is_allowed, ((ranked[a], ranked[b]) for a, b in pairs))
        gains = {
            frozenset(pair): self._add(pair)
            for pair in [*wanted][: self.budget * 2 // 3]
        }

        def promise(triple: Columns) -> float:
            return sum(gains.get(frozenset(p), 0.0) for p in combinations(triple, 2))

        triples = sorted(filter(is_allowed, combinations(ranked, 3)), key=promise)
        for triple in triples[::-1][: self.budget - len(gains)]:
            self._add(triple)
        found = self._forward_selection(n_fixed)
        return found[: _CHOSEN_PER_SURE_ONE * sum(z > _SURE_Z for z, _ in found)]

    def paired(self, doubted: list[int], usable: list[int]) -> set[int]:
        """The `doubted` columns that are in a pair whose statistic surely adds."""
        alone = {column: self._add((column,)) for column in usable}
        n_fixed, ranked = len(self.terms), sorted(usable, key=lambda c: -alone[c])
        pairs = [(a, b) for b in ranked for a in doubted if b not in doubted or a < b]
        for pair in pairs[: self.budget]:
            self._add(pair)
        found = self._forward_selection(n_fixed)
        sure = [term for z, term in found if z > _Z_OF_A_PAIR and not term.is_count]
        return {column for term in sure for column in term.columns} & {*doubted}

    def _add(self, columns: Columns) -> float:
        """Add the statistic and the count as terms, and return the first's z-score."""
        raise_if_cancelled()
        effects = _effects_of(self.rows, columns)
        cells = effects.cells("shuffled", by_group=True)
        statistics = effects.sums(cells, self.target).statistics().take(cells)
        counts = np.log(effects.counts.clip(1)).take(effects.codes)
        for is_count, values in (False, statistics), (True, counts):
            values = (
                values - np.average(values, weights=self.rows.weights)
            ) * self.roots
            self.terms.append(_Term(columns, self.target, is_count))
            self.values.append((values / (values.std() or np.inf)).astype(np.float32))
        return round(float((self.values[-2] * self.residuals).mean()), 6)

    def _forward_selection(self, n_fixed: int) -> list[tuple[float, _Term]]:
        n_rows, n_terms = len(self.residuals), len(self.terms)
        gram, gains = np.zeros((n_terms, n_terms)), np.zeros(n_terms)
        for start in range(0, n_rows, 2**14):
            part = slice(start, start + 2**14)
            block = np.array([values[part] for values in self.values], dtype=np.float64)
            gram += block @ block.T
            gains += block @ self.residuals[part]
        is_count, found = np.array([term.is_count for term in self.terms]), []
        for turn in range(n_fixed + _MOST_CHOSEN):
            is_new = gram.diagonal() > 1e-5 * n_rows
            z = gains / np.sqrt(np.where(is_new, gram.diagonal(), np.inf))
            # A statistic must rise with the target. Rounding keeps the order of ties.
            z = np.where(is_count, np.abs(z) * (np.abs(z) > _SURE_Z), z).round(4)
            best = turn if turn < n_fixed else int(z.argmax())
            if turn >= n_fixed:
                if z[best] < _LEAST_Z:
                    break
                found.append((float(z[best]), self.terms[best]))
            if is_new[best]:
                shares = gram[best] / gram[best, best]
                gains, gram = (
                    gains - shares * gains[best],
                    gram - np.outer(shares, gram[best]),
                )
        return found
