"""Finding rows that give away each other's targets: those of one period, and copies."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import sparse

from .._data import text
from .._data.column_values import DATES, TEXT
from .._data.containers import column_of, read
from .._data.derived_levels import table_indices
from .._data.feature_types import CategoricalFeature, NumericFeature, infer_feature_type
from .._data.features import Features
from .._data.level_folds import find_duplicates
from .._data.level_statistics import FEW_LEVELS
from .._data.training_data import TrainingData
from .._typing import Floats, Indices

_PERIODS = {"minutes": 60, "hours": 3600, "days": 86400}
_PERIODS |= {"weeks": 7 * 86400, "months": 30 * 86400}
_MIN_PERIODS = 5
_LEAST_Z = 4.5  # standard errors; the statistic is skewed, and is tried on many periods
_LEAST_Z_OF_A_PART = 2.0  # of rows that as a whole have shown clusters
_GENERATION = 30 * 365 * 24 * 60  # minutes; dates of birth span more, and events less
_LEAST_SHARE = 0.3  # of the strongest clustering, for a longer period to be preferred
_QUARTILES = np.array([0.25, 0.75])
_LAGS = 1, 3  # A bad spell may last for several periods.
N_RUNS = 20
_ROWS_OF_A_LARGE_LEVEL = 30
_LEAST_DRIFT = 0.05  # more rare rows in its level and span, for each rare row
_MIN_COPIED, _MIN_COPIED_SHARE = 4, 0.01  # of some class
_SAMPLED_ROWS, _SAMPLED_COLUMNS, _FEW_VALUES = 2000, 100, 10
_COMMON_ROW = 20  # times the usual number of copies


class RelatedRows(NamedTuple):
    groups: Indices  # a code for each row; different groups count as independent
    runs: Indices  # the groups, or runs of adjacent periods, which folds keep whole
    name: str  # of the groups, in the plural
    reason: str
    is_in_time: bool = False  # if so, runs are numbered from early to late
    # Dates whose value tells which training days were bad, and nothing of later ones.
    # Each is a column, and the period of each row.
    stale_dates: tuple[tuple[int, Indices], ...] = ()


def find_related_rows(data: TrainingData, with_copies: bool) -> RelatedRows | None:
    """The periods of a date in which the targets cluster, or else the copies."""
    try:
        X = data.X.readable()
        found = _periods(X, data) or (_copies(X, data) if with_copies else None)
    except (TypeError, ValueError):
        return None  # Only a member can read this X. Ours will say what is wrong.
    return _if_testable(found, data)


def runs_of_rows(data: TrainingData) -> RelatedRows | None:
    """Runs of adjacent rows, if the targets cluster in the order of the rows."""
    minutes = 60.0 * np.arange(data.n_rows)  # so that the runs are 60 rows or longer
    pair = _periods_of(data.X, None, minutes, _hits(data))
    if pair and (levels := sorting_levels(data.X)) is not None:
        pair = pair if _clusters_within(levels, _hits(data)) else None
    return _if_testable(pair and pair[1], data)


def sorting_levels(X: Features) -> np.ndarray | None:
    """If the rows are sorted by a category of large levels, a rising code for those."""
    finest = None
    for column in np.flatnonzero(X.schema.n_levels > 1).tolist():
        codes = np.nan_to_num(X.column(column), nan=-1)
        changes = np.append(False, codes[1:] != codes[:-1])
        n_changes = np.count_nonzero(changes)
        is_finer = n_changes > (0 if finest is None else finest[-1])
        # Small levels are customers, and new rows will have others.
        if is_finer and n_changes < X.n_rows / _ROWS_OF_A_LARGE_LEVEL:
            later = np.append(codes[changes], codes[0])
            finest = changes.cumsum() if len(set(later)) == len(later) else finest
    return finest


def _clusters_within(levels: np.ndarray, is_hit: np.ndarray) -> bool:
    """Whether runs of rows differ by more than their levels do."""
    for length in (_PERIODS["hours"] // 60, _PERIODS["days"] // 60):
        starts = np.diff(levels + np.arange(len(levels)) // length, prepend=-1) > 0
        runs, is_pair = starts.cumsum() - 1, np.diff(levels[starts]) == 0
        sizes, hits = np.bincount(runs), np.bincount(runs, is_hit)
        if _Clustering.of(sizes, hits, is_pair).z > _LEAST_Z:
            return True
    return False


def drifting_category(data: TrainingData, spans: Indices) -> int | None:
    """A category in which a level's rare rows gather in a few of these spans of time.

    It counts the pairs of a level's rare rows that share a span. Chance would spread
    those rows like all rows of the level, by the rates of the spans.
    """
    X, is_hit, n_spans = data.X, _hits(data), int(spans.max()) + 1
    rates = np.bincount(spans, is_hit) / np.bincount(spans).clip(1)
    for column in np.flatnonzero(X.schema.n_levels > FEW_LEVELS).tolist():
        size = int(X.schema.n_levels[column])
        cells = table_indices(X.column(column), size) * n_spans + spans
        sizes, hits = (
            np.bincount(own, minlength=(size + 2) * n_spans).reshape(-1, n_spans)
            for own in (cells, cells[is_hit])
        )
        has_pairs = hits.sum(axis=1) > 1
        shares, hits = sizes[has_pairs] * rates, hits[has_pairs]
        shares /= shares.sum(axis=1, keepdims=True)
        k, (same, thrice) = hits.sum(axis=1), ((shares**p).sum(axis=1) for p in (2, 3))
        # Each level counts by its rare rows and not by their pairs.
        excess = ((hits * (hits - 1)).sum(axis=1) / k - (k - 1) * same).sum()
        variances = 2 * same * (1 - same) + 4 * (k - 2) * (thrice - same**2)
        error = np.sqrt(max(((k - 1) / k) @ variances, 1.0))
        if excess > max(_LEAST_Z * error, _LEAST_DRIFT * is_hit.sum()):
            return column
    return None


def _if_testable(found: RelatedRows | None, data: TrainingData) -> RelatedRows | None:
    if found is None:
        return None
    spans = found.runs * 5 // N_RUNS if found.is_in_time else found.runs
    # A class that lies in one span or one set of copies could never be tested.
    n_spread = sum(np.ptp(spans[pool]) > 0 for pool in data.pools)
    return found if n_spread >= min(len(data.pools), 2) else None


class _Clustering(NamedTuple):
    """How much more the rates of adjacent periods differ than chance explains.

    Comparing neighbours leaves out a smooth effect, such as that of a date of birth.
    """

    variance: float  # of a period's true rate about its neighbour's
    z: float

    @classmethod
    def of(
        cls, sizes: np.ndarray, hits: np.ndarray, pairs: Any = slice(None)
    ) -> "_Clustering":
        """`pairs` selects among the pairs of adjacent periods."""
        if len(sizes) < 2:
            return cls(0.0, 0.0)
        sizes, hits = (sliding_window_view(each, 2)[pairs] for each in (sizes, hits))
        n, k = sizes.sum(axis=1), hits.sum(axis=1)
        share = sizes[:, 0] / n
        spread = share * (1 - share)
        # The first period's hits are hypergeometric, given those of the pair.
        variances = spread * k * (n - k) / (n - 1)
        excess = ((hits[:, 0] - share * k) ** 2 - variances).sum()
        # Pairs overlap, which raises the variance of their sum by up to a half.
        error = np.sqrt(1.5 * variances @ (2 * variances + (1 - 4 * spread)))
        scale = 2 * ((n * spread) ** 2).sum()
        return cls(excess / scale, excess / error) if error else cls(0.0, 0.0)


def _spike_variance(sizes: np.ndarray, hits: np.ndarray, lag: int) -> float:
    """How far periods stand out from those `lag` away on both sides. Steps do not."""
    if len(sizes) <= 2 * lag:
        return 0.0
    places = np.arange(lag, len(sizes) - lag) + np.array([[-lag], [0], [lag]])
    (before, own, after), own_sizes = (hits / sizes)[places], sizes[lag:-lag]
    chance = own * (1 - own) / np.maximum(own_sizes - 1, 1)
    weights = sizes[places].min(axis=0) * (own_sizes - 1.0)
    return weights @ ((own - before) * (own - after) - chance) / max(weights.sum(), 1)


def _periods(X: Features, data: TrainingData) -> RelatedRows | None:
    found = [
        pair
        for column, seconds in dates_of(X)
        if (pair := _periods_of(X, column, seconds, _hits(data)))
    ]
    if not found:
        return None
    best = max(found, key=lambda pair: (pair[1].is_in_time, pair[0]))[1]
    return best._replace(stale_dates=sum((each.stale_dates for _, each in found), ()))


def _hits(data: TrainingData) -> np.ndarray:
    if data.labels is None:
        return data.targets[:, 0] > np.median(data.targets[:, 0])
    return data.labels != data.class_sizes.argmax()


def dates_of(X: Features) -> Iterator[tuple[int, Floats]]:
    """Each column of dates in seconds, also one that is declared a category."""
    for column in X.schema.date_columns:
        cells = read(column_of(X.given, column))
        yield column, X.schema.feature_types[column].encode(cells)
    for column, category in X.schema.categories.items():
        if _may_hold_dates(category):
            cells = read(column_of(X.given, column))._replace(is_category=False)
            with suppress(ValueError):  # Its dates can be read in two ways.
                kind = infer_feature_type(cells, False)
                if isinstance(kind, NumericFeature) and kind.holds == DATES:
                    yield column, kind.encode(cells)


def _may_hold_dates(category: CategoricalFeature) -> bool:
    if category.holds != TEXT or len(category.levels) < _MIN_PERIODS:
        return category.holds == DATES
    word = str(category.levels[len(category.levels) // 2]).strip().lower()
    return any(text.date(word, day_first) is not None for day_first in (True, False))


def cluster_across_groups(
    data: TrainingData, periods: Indices, groups: Indices
) -> bool:
    """Whether different groups share their targets within a period.

    A period also stands out if it merely holds many rows of one group, so each group
    counts once in it.
    """
    pairs = periods.astype(np.int64) * (groups.max() + 1) + groups
    firsts = np.unique(pairs, return_index=True)[1]
    codes = periods[firsts]
    sizes, hits = np.bincount(codes), np.bincount(codes, _hits(data)[firsts])
    return _Clustering.of(sizes, hits).z > _LEAST_Z_OF_A_PART


def _periods_of(
    X: Features, column: int | None, seconds: Floats, is_hit: np.ndarray
) -> tuple[float, RelatedRows] | None:
    """The strength of the clustering in a column of dates, and the periods to use."""
    is_dated = np.isfinite(seconds)
    minutes, places = np.unique(seconds[is_dated] // 60, return_inverse=True)
    totals = np.bincount(places), np.bincount(places, is_hit[is_dated])
    clustered: dict[str, Any] = {}
    n_before = 0
    # From long to short, as dates without a time of day are also distinct minutes.
    for unit, length in reversed(_PERIODS.items()):
        codes = np.unique(minutes * 60 // length, return_inverse=True)[1]
        sizes, hits = (np.bincount(codes, total) for total in totals)
        if len(sizes) >= max(_MIN_PERIODS, n_before + 1):
            clustering = _Clustering.of(sizes, hits)
            least = _LEAST_SHARE * clustering.variance
            spikes = (_spike_variance(sizes, hits, lag) for lag in _LAGS)
            if clustering.z > _LEAST_Z and max(spikes) > least:
                clustered[unit] = clustering.variance, codes, sizes, hits
        n_before = len(sizes)
    if not clustered:
        return None
    strongest = max(variance for variance, *_ in clustered.values())
    unit = next(u for u, c in clustered.items() if c[0] >= _LEAST_SHARE * strongest)
    variance, codes, sizes, hits = clustered[unit]

    # Each row without a date is a group of its own, and they are spread over the runs.
    undated = np.arange(np.count_nonzero(~is_dated))
    groups, runs = np.empty((2, X.n_rows), dtype=np.int32)
    groups[is_dated], groups[~is_dated] = codes[places], len(sizes) + undated
    shares = (sizes / sizes.sum() + hits / hits.sum()) / 2
    run_of = ((shares.cumsum() - shares / 2) * N_RUNS).astype(np.intp)
    runs[is_dated], runs[~is_dated] = run_of[codes[places]], undated % N_RUNS
    if column is None:
        reason = "the targets cluster in the order of the rows"
        return strongest, RelatedRows(groups, runs, "runs of rows", reason, True)
    name = f"{unit} of {X.column_name(column)!r}"
    quartiles = minutes[np.searchsorted(totals[0].cumsum(), sizes.sum() * _QUARTILES)]
    if 2 * np.ptp(quartiles) > _GENERATION:
        # The rows of one person share a date of birth. New rows will not be later.
        return strongest, RelatedRows(groups, groups, name, "their targets cluster")
    is_stale = (
        column in X.schema.date_columns
        and _is_short_lived(variance, sizes, hits)
        and not _differ(is_hit[is_dated], is_hit[~is_dated])
        and not _has_trend(np.bincount(run_of, sizes), np.bincount(run_of, hits))
    )
    stale = ((column, groups),) if is_stale else ()
    reason = "the targets cluster in time"
    return strongest, RelatedRows(groups, runs, name, reason, True, stale)


def _differ(dated: np.ndarray, undated: np.ndarray) -> bool:
    """Whether a missing date tells of the target, as it will on later rows."""
    if not len(undated):
        return False
    variance = np.append(dated, undated).var() * (1 / len(dated) + 1 / len(undated))
    return bool(abs(dated.mean() - undated.mean()) > _LEAST_Z * np.sqrt(variance))


def _has_trend(sizes: np.ndarray, hits: np.ndarray) -> bool:
    """Whether the rates of runs rise or fall by more than their scatter explains."""
    times = sizes.cumsum() - sizes / 2 - sizes.sum() / 2
    excess = hits - sizes * hits.sum() / sizes.sum()
    residuals = excess - sizes * times * (times @ excess) / (sizes @ times**2)
    return bool(abs(times @ excess) > _LEAST_Z * np.linalg.norm(times * residuals))


def _is_short_lived(local_variance: float, sizes: Floats, hits: Floats) -> bool:
    """Whether the date's effect is bad periods that come and go.

    A trend carries over to new rows. So may one special span, such as that of the
    newest accounts, which is why both halves of the time must show clusters.
    """
    rate, middle = hits.sum() / sizes.sum(), len(sizes) // 2
    excess = (hits - rate * sizes) ** 2 - sizes * rate * (1 - rate)
    is_local = local_variance > _LEAST_SHARE * excess.sum() / (sizes @ sizes)
    halves = slice(middle), slice(middle, None)
    return is_local and all(
        _Clustering.of(sizes[half], hits[half]).z > _LEAST_Z_OF_A_PART
        for half in halves
    )


def _copies(X: Features, data: TrainingData) -> RelatedRows | None:
    originals = find_duplicates(X, data.observed).originals
    if originals is None:
        return None
    counts = np.bincount(originals, minlength=X.n_rows)
    groups, matters = originals.astype(np.int32), False
    for pool in data.pools:
        sizes = counts[originals[pool]]
        # A far more frequent row, such as one of all zeros, recurs among new rows too.
        is_common = sizes > _COMMON_ROW * np.median(counts[np.unique(originals[pool])])
        groups[pool[is_common]] = pool[is_common]
        n_copied = int(np.count_nonzero((sizes > 1) & ~is_common))
        matters |= n_copied >= max(_MIN_COPIED, _MIN_COPIED_SHARE * len(pool))
    if not (matters and _is_continuous(X, np.flatnonzero(counts))):
        return None
    return RelatedRows(groups, groups, "sets of equal rows", "X has copies of rows")


def _is_continuous(X: Features, distinct: np.ndarray) -> bool:
    """Whether the numbers have too many combinations for rows to be equal by chance."""
    sample = sparse.csc_array(X.values[distinct[:: len(distinct) // _SAMPLED_ROWS + 1]])
    is_tried = (np.diff(sample.indptr) > _FEW_VALUES) & (X.schema.n_levels == 0)
    n_values = [
        len(np.unique(sample.data[slice(*sample.indptr[column : column + 2])]))
        for column in np.flatnonzero(is_tried)[:_SAMPLED_COLUMNS]
    ]
    combinations = math.prod(n for n in n_values if n > _FEW_VALUES)
    return combinations > len(distinct) ** 1.5
