"""The parts of a date that recur, such as its weekday."""

import numpy as np

from .derived_levels import DatePart
from .encoder import Encoding
from .feature_types import NumericFeature
from .level_folds import FoldedTargets
from .level_statistics import LevelEffects

_HOUR, _DAY = 3600, 86400
_LEAP_CYCLE = np.arange(4 * 365 + 1).astype("M8[D]")  # It repeats from 1901 to 2099.
_MONTHS = _LEAP_CYCLE.astype("M8[M]")
# Each part's step in seconds, its value at each step, and whether it is tested first.
_PARTS = {
    "hour": (_HOUR, np.arange(24), False),
    "weekday": (_DAY, (np.arange(7) + 3) % 7, False),
    "day": (_DAY, (_LEAP_CYCLE - _MONTHS).astype(int) + 1, True),
    "month": (_DAY, _MONTHS.astype(int) % 12 + 1, True),
}
_LEAST_CYCLES = {"day": 90 * _DAY, "month": 700 * _DAY}  # for a part to have recurred


def learn_date_parts(rows: FoldedTargets) -> list[Encoding]:
    """The hour and weekday of each date, and its day and month if their effect recurs.

    Otherwise those two would only tell the trees which training days were bad.
    """
    X, encodings = rows.X, []
    for column in X.dates_with_parts:
        kind, seconds = X.schema.feature_types[column], X.column(column)
        assert isinstance(kind, NumericFeature)
        for name, (step, cycle, is_tested) in _PARTS.items():
            part = DatePart(np.array([column], np.int32), kind.offset, step, len(cycle))
            table = np.append(cycle, [np.nan, np.nan]).astype(np.float32)
            values = table.take(part.places([seconds]))
            if not np.fmax.reduce(values) > np.fmin.reduce(values):
                continue
            if is_tested:
                span = np.nanmax(seconds) - np.nanmin(seconds)
                codes = np.nan_to_num(values).astype(np.intp)
                effects = LevelEffects(rows, codes, int(cycle.max()) + 1, part)
                if span < _LEAST_CYCLES[name] or not effects.recurs_by(column):
                    continue
            encodings.append(Encoding(table, derived=part))
    return encodings
