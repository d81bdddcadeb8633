# Refining a split on raw values. A few bins are subdivided into many, using the raw values
# of a node's own rows. So binning never prevents a tree from separating two rows that
# differ.
from libc.math cimport INFINITY, isinf
from libc.stdint cimport uint64_t

from ..binning.bin_codes cimport MISSING, N_CODES
from ..binning.dataset cimport DatasetView, raw_value
from .histogram cimport (
    MASK_WORDS, ColumnCodes, OccupiedBins, StatLayout, WeightedSample, add_sample,
    list_marked_bins, sample_code,
)


cdef struct FineBins:
    double* values  # the raw value of each sample
    double[N_CODES] lowest
    double[N_CODES] highest


cdef inline double share_of_range(double value, double low, double high) noexcept nogil:
    if isinf(high - low):
        return (0.5 * value - 0.5 * low) / (0.5 * high - 0.5 * low)
    return (value - low) / (high - low) if low < high else 0.0


cdef inline void subdivide_bins(
    FineBins* fine_bins, const WeightedSample* samples, Py_ssize_t n,
    const DatasetView* dataset, const StatLayout* stats, Py_ssize_t column,
    ColumnCodes codes, OccupiedBins* bins,
) noexcept nogil:
    """Replace the listed bins by finer ones. The histograms must be empty on entry."""
    cdef double[N_CODES] low, high
    cdef int[N_CODES] first_part
    cdef uint64_t[MASK_WORDS] mask
    cdef uint64_t bit
    cdef int k, code, bin, n_parts = MISSING // bins.n
    cdef Py_ssize_t i
    cdef double value
    for k in range(MASK_WORDS):
        mask[k] = 0
    for k in range(bins.n):
        code = bins.order[k]
        low[code], high[code], first_part[code] = INFINITY, -INFINITY, k * n_parts
    low[MISSING], high[MISSING], first_part[MISSING] = 0.0, 0.0, MISSING

    # A loop of its own lets the cache misses overlap.
    for i in range(n):
        fine_bins.values[i] = raw_value(dataset, samples[i].row, column)
    for i in range(n):
        code = sample_code(codes, &samples[i])
        low[code] = min(fine_bins.values[i], low[code])
        high[code] = max(fine_bins.values[i], high[code])
    low[MISSING] = high[MISSING] = 0.0

    for i in range(n):
        code = sample_code(codes, &samples[i])
        value = fine_bins.values[i]
        # The irregular offset keeps round numbers off the edges, where rescaling the column
        # could change their bin.
        bin = first_part[code] + <int>(
            share_of_range(value, low[code], high[code]) * (n_parts - 1) + 0.381966011
        )
        bit = <uint64_t>1 << (bin & 63)
        if not mask[bin >> 6] & bit:
            fine_bins.lowest[bin] = fine_bins.highest[bin] = value
            mask[bin >> 6] |= bit
        fine_bins.lowest[bin] = min(value, fine_bins.lowest[bin])
        fine_bins.highest[bin] = max(value, fine_bins.highest[bin])
        add_sample(
            &samples[i], dataset, stats, bins.histograms.sums + bin,
            bins.histograms.stat_stride,
        )
    list_marked_bins(bins, mask)
    bins.lowest = fine_bins.lowest
    bins.highest = fine_bins.highest
