# A column has at most 255 bins. A value's code is the number of edges below it.
from libc.math cimport isnan
from libc.stdint cimport uint8_t


cdef enum:
    MISSING = 255  # the code of NaN
    N_CODES = 256
    IN_FLIGHT = 8  # searches interleaved to hide their latency


cdef inline void find_codes(
    const double* edges, int n_bins, const double* values, uint8_t* codes, int n
) noexcept nogil:
    """Branch-free binary searches, n <= IN_FLIGHT. Spare edges are infinite."""
    cdef Py_ssize_t[IN_FLIGHT] below
    cdef Py_ssize_t step = N_CODES // 2
    cdef int i
    while step >= n_bins:
        step >>= 1
    for i in range(n):
        below[i] = 0
    while step:
        for i in range(n):
            below[i] += step & -<Py_ssize_t>(edges[below[i] + step - 1] < values[i])
        step >>= 1
    for i in range(n):
        codes[i] = MISSING if isnan(values[i]) else below[i]
