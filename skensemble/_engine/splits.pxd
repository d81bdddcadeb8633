# A split, and how it routes binned rows.
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from .binning cimport MISSING, N_CODES, code_of
from .levels cimport has_level
from .table cimport Rows


cdef enum Side:
    LEFT
    RIGHT
    UNDECIDED  # the raw value decides


cdef struct Split:
    double cost  # of both children; infinite if there is no split
    double doubt  # the part of the cost that discounts a gain which may be chance
    double threshold  # `value <= threshold` goes left
    int32_t column
    # For a category, where the level sets of the left and the right side start. Else -1.
    int32_t levels
    uint8_t missing_left
    uint8_t saw_missing
    # If rough, the best threshold may lie inside the two bins that border the cut.
    uint8_t is_rough
    uint8_t left_bin, right_bin


cdef inline const int32_t* singled_out(
    const Split* split, const int32_t* level_sets
) noexcept nogil:
    """The levels that part from the missing values. Unseen levels stay with those."""
    cdef const int32_t* left = level_sets + split.levels
    return left + 1 + left[0] if split.missing_left else left


cdef inline bint goes_right(
    const Split* split, const int32_t* level_sets, double value
) noexcept nogil:
    """For a value that is not missing."""
    if split.levels < 0:
        return value > split.threshold
    return has_level(singled_out(split, level_sets), value) == split.missing_left


cdef inline bint assign_sides(
    const Split* split, const int32_t* level_sets, const Rows* rows, uint8_t* sides
) noexcept nogil:
    """Write the side of each of the N_CODES codes. Tell whether any is undecided."""
    cdef Py_ssize_t first = split.column * <Py_ssize_t>N_CODES
    cdef int code = split.left_bin
    memset(sides, RIGHT, N_CODES)
    sides[MISSING] = LEFT if split.missing_left else RIGHT
    if split.levels >= 0:
        if not rows.is_exact[split.column]:
            memset(sides, UNDECIDED, MISSING)
            return True
        for code in range(rows.bins.n_bins[split.column]):
            sides[code] = goes_right(split, level_sets, rows.bins.lowest[first + code])
        return False

    if not split.is_rough:
        code = code_of(&rows.bins, split.column, split.threshold)
    memset(sides, LEFT, code)
    if split.is_rough:
        sides[code] = sides[split.right_bin] = UNDECIDED
    elif rows.bins.highest[first + code] <= split.threshold:
        sides[code] = LEFT
    elif rows.bins.lowest[first + code] <= split.threshold:
        sides[code] = UNDECIDED
    return sides[code] == UNDECIDED
