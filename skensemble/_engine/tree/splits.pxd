# A split, and how it routes binned rows.
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memset

from ..binning.bin_codes cimport MISSING, N_CODES, code_of
from ..binning.dataset cimport DatasetView
from ..common.routing cimport level_goes_right, number_goes_right


cdef enum Side:
    LEFT
    RIGHT
    UNDECIDED  # the raw value decides


cdef struct SplitInfo:
    double cost  # of both children; infinite if there is no split
    double discount  # the part of `cost` that penalises an unreliable category
    double threshold  # `value <= threshold` goes left
    int32_t column
    # For a category, where the level sets of the left and the right side start. Else -1.
    int32_t levels
    uint8_t missing_left
    uint8_t saw_missing
    # Whether a better threshold may lie inside the first or the last undecided bin.
    uint8_t needs_refining
    # For the node's own rows, codes below `first_undecided` go left and codes from
    # `first_right` on go right. Both are 0 if they have yet to be derived from the
    # threshold.
    uint8_t first_undecided, first_right


cdef inline const int32_t* stored_level_set(
    const SplitInfo* split, const int32_t* level_sets
) noexcept nogil:
    """The levels on the side that missing values do not take."""
    cdef const int32_t* left = level_sets + split.levels
    return left + 1 + left[0] if split.missing_left else left


cdef inline bint goes_right(
    const SplitInfo* split, const int32_t* level_sets, double value
) noexcept nogil:
    if split.levels < 0:
        return number_goes_right(value, split.threshold, split.missing_left)
    return level_goes_right(value, stored_level_set(split, level_sets), split.missing_left)


cdef inline void locate_threshold(
    SplitInfo* split, const DatasetView* dataset
) noexcept nogil:
    """Derive `first_undecided` and `first_right`, valid for any row of the dataset."""
    cdef int code = code_of(&dataset.bins, split.column, split.threshold)
    cdef Py_ssize_t index = dataset.bins.starts[split.column] + code
    split.first_undecided = code + (dataset.bins.highest[index] <= split.threshold)
    split.first_right = max(
        code + (dataset.bins.lowest[index] <= split.threshold), split.first_undecided
    )


cdef inline void assign_sides(
    SplitInfo split, const int32_t* level_sets, const DatasetView* dataset, uint8_t* sides
) noexcept nogil:
    """Write the side of each of the N_CODES codes."""
    cdef const double* levels = dataset.bins.lowest + dataset.bins.starts[split.column]
    cdef int code
    memset(sides, UNDECIDED, MISSING)
    sides[MISSING] = LEFT if split.missing_left else RIGHT
    if split.levels < 0:
        locate_threshold(&split, dataset)
        memset(sides, LEFT, split.first_undecided)
        memset(sides + split.first_right, RIGHT, MISSING - split.first_right)
    elif dataset.is_exact[split.column]:
        for code in range(dataset.bins.n_bins[split.column]):
            sides[code] = goes_right(&split, level_sets, levels[code])
