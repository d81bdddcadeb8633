"""The root of each tree: its entries, and its whole histogram.

A boosting round often changes the weights of only a few rows. The root's histogram is
then the last root's, plus those changes.
"""
from libc.math cimport frexp, ldexp
from libc.stdint cimport int32_t, int64_t
from libc.string cimport memset

from .histogram cimport WEIGHT_BITS
from ..common.portable cimport vectorized
from .search_state cimport Span
from ..common.ordered_sums cimport ordered_sum


cdef class Roots:
    def __init__(self):
        self.entry_memory, self.change_memory = Buffer(), Buffer()
        self.last_weights = Buffer()

    cdef int visit(self, Table table) except -1:
        self.is_same_table = table is self.table
        self.table = table
        return 0

    cdef int plant(
        self, const double* weights, Splitter splitter, HistogramPool pool,
        bint wants_histogram,
    ) except -2 nogil:
        """List the rows of positive weight. Return the updated histogram, or -1."""
        cdef Py_ssize_t n_changes, n_rows = self.table.rows.n_rows
        cdef Py_ssize_t size = (n_rows + 1) * sizeof(Entry)
        cdef Entry* changes = NULL
        cdef int64_t* last = NULL
        if not (wants_histogram and self.is_same_table) or splitter.search.lanes.n_extra:
            pool.unpin()
        elif pool.pinned < 0:
            pool.pinned = pool.acquire()
            memset(self.last_weights.reserve(8 * n_rows), 0, 8 * n_rows)
        if pool.pinned >= 0:
            last = <int64_t*>self.last_weights.data
            changes = <Entry*>self.change_memory.reserve(size)
        self.entries = <Entry*>self.entry_memory.reserve(size)
        write_entries(
            self.table.rows.labels, weights, n_rows, self.entries, &self.n_entries,
            last, changes, &n_changes, &self.unit,
        )
        if pool.pinned >= 0:
            splitter.fill_whole(Span(changes, n_changes, NULL), pool.planes(pool.pinned), 1)
        return pool.pinned


cdef inline double weight_scale(const double* weights, Py_ssize_t n) noexcept nogil:
    """A power of two, which keeps whole weights exact. It seldom changes in boosting."""
    cdef int exponent
    frexp(ordered_sum(weights, n), &exponent)
    return ldexp(1.0, WEIGHT_BITS - ((exponent + 3) & ~3))


cdef vectorized write_entries(
    const int32_t* labels, const double* weights, Py_ssize_t n_rows, Entry* entries,
    Py_ssize_t* n_entries, int64_t* last, Entry* changes, Py_ssize_t* n_changes,
    double* unit,
) noexcept nogil:
    cdef double scale = weight_scale(weights, n_rows)
    cdef Py_ssize_t row, i, n = 0, n_zeros = 0
    cdef int64_t weight
    for row in range(n_rows):
        # No row of positive weight rounds to nothing.
        weight = max(<int64_t>(weights[row] * scale), <int64_t>(weights[row] > 0))
        n_zeros += weight == 0
        entries[row].weight = weight
        entries[row].row = row
        entries[row].lane = labels[row] if labels else 0
    unit[0] = 1.0 / scale

    if last:
        for row in range(n_rows):
            changes[n].row = row
            n += entries[row].weight != last[row]
        for i in range(n):
            row = changes[i].row
            changes[i].weight = entries[row].weight - last[row]
            changes[i].lane = entries[row].lane
            last[row] = entries[row].weight
        n_changes[0] = n

    n = 0 if n_zeros else n_rows
    for row in range(n, n_rows):
        entries[n] = entries[row]
        n += entries[row].weight != 0
    n_entries[0] = n
