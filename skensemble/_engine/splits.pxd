# A split, and how it routes binned rows.
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from .binning cimport MISSING, N_CODES, code_of
from .table cimport Rows


cdef enum Side:
    LEFT
    RIGHT
    UNDECIDED  # the bin straddles the threshold, so the raw value decides


cdef struct Split:
    double cost  # of both children; infinite if there is no split
    double threshold  # `value <= threshold` goes left
    int32_t column
    uint8_t missing_left
    uint8_t saw_missing
    # If rough, the best threshold may lie inside the two bins that border the cut.
    uint8_t is_rough
    uint8_t left_bin, right_bin


cdef inline bint assign_sides(
    const Split* split, const Rows* rows, uint8_t* sides
) noexcept nogil:
    """Write the side of each of the N_CODES codes. Tell whether any is undecided."""
    cdef Py_ssize_t first = split.column * <Py_ssize_t>N_CODES
    cdef uint8_t code = split.left_bin
    if not split.is_rough:
        code = code_of(&rows.bins, split.column, split.threshold)
    memset(sides, RIGHT, N_CODES)
    memset(sides, LEFT, code)
    sides[MISSING] = LEFT if split.missing_left else RIGHT
    if split.is_rough:
        sides[code] = sides[split.right_bin] = UNDECIDED
    elif rows.bins.highest[first + code] <= split.threshold:
        sides[code] = LEFT
    elif rows.bins.lowest[first + code] <= split.threshold:
        sides[code] = UNDECIDED
    return sides[code] == UNDECIDED
