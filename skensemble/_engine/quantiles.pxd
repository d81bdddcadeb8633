# Weighted quantiles, by selection.
from libc.math cimport INFINITY
from libcpp.algorithm cimport nth_element
from libcpp.pair cimport pair

ctypedef pair[double, double] Weighted  # a value and its weight


cdef inline double weighted_quantile(
    Weighted* ranked, Py_ssize_t n, double wanted, bint averages
) noexcept nogil:
    """The least value at which the weight so far reaches `wanted`. It reorders them.

    With `averages`, the answer is half-way to the next value if the weight divides there.
    """
    cdef Py_ssize_t i, middle, start = 0, stop = n
    cdef double part, below = 0.0, above = INFINITY
    while stop - start > 1:
        middle = (start + stop) // 2
        nth_element(ranked + start, ranked + middle, ranked + stop)
        part = 0.0
        for i in range(start, middle):
            part += ranked[i].second
        if below + part >= wanted:
            stop, above = middle, ranked[middle].first
        else:
            start, below = middle, below + part
    if averages and below + ranked[start].second == wanted and stop < n:
        return 0.5 * ranked[start].first + 0.5 * above
    return ranked[start].first
