# A split, and how it routes binned rows.
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from ..binning.bin_codes cimport MISSING, N_CODES, code_of
from ..common.routing cimport level_goes_right, number_goes_right
from ..binning.dataset cimport Rows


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
    # If rough, the best threshold may lie inside the first or the last undecided bin.
    uint8_t is_rough
    # For the node's own rows: codes below the first are left, and from the second on
    # right. Both 0 if they must be worked out from the threshold.
    uint8_t first_undecided, first_right


cdef inline const int32_t* singled_out(
    const Split* split, const int32_t* level_sets
) noexcept nogil:
    """The levels that part from the missing values."""
    cdef const int32_t* left = level_sets + split.levels
    return left + 1 + left[0] if split.missing_left else left


cdef inline bint goes_right(
    const Split* split, const int32_t* level_sets, double value
) noexcept nogil:
    if split.levels < 0:
        return number_goes_right(value, split.threshold, split.missing_left)
    return level_goes_right(value, singled_out(split, level_sets), split.missing_left)


cdef inline void locate_threshold(Split* split, const Rows* rows) noexcept nogil:
    """Work out the codes of the sides, for any row of the table."""
    cdef int code = code_of(&rows.bins, split.column, split.threshold)
    cdef Py_ssize_t cell = rows.bins.starts[split.column] + code
    split.first_undecided = code + (rows.bins.highest[cell] <= split.threshold)
    split.first_right = max(
        code + (rows.bins.lowest[cell] <= split.threshold), split.first_undecided
    )


cdef inline void assign_sides(
    Split split, const int32_t* level_sets, const Rows* rows, uint8_t* sides
) noexcept nogil:
    """Write the side of each of the N_CODES codes."""
    cdef const double* levels = rows.bins.lowest + rows.bins.starts[split.column]
    cdef int code
    memset(sides, UNDECIDED, MISSING)
    sides[MISSING] = LEFT if split.missing_left else RIGHT
    if split.levels < 0:
        locate_threshold(&split, rows)
        memset(sides, LEFT, split.first_undecided)
        memset(sides + split.first_right, RIGHT, MISSING - split.first_right)
    elif rows.is_exact[split.column]:
        for code in range(rows.bins.n_bins[split.column]):
            sides[code] = goes_right(&split, level_sets, levels[code])
