# Drawing the columns that a node tries, a group at a time.
from libc.stdint cimport int32_t

from .histogram cimport GROUP
from ..common.splitmix cimport next_below
from .search_state cimport Search


cdef inline bint wants_columns(
    const Search* search, Py_ssize_t n_seen, bint any_varies
) noexcept nogil:
    """Columns that are constant here count as seen, but one must vary before we stop."""
    return n_seen < search.n_columns and (n_seen < search.max_features or not any_varies)


cdef inline Py_ssize_t draw_columns(Search* search, Py_ssize_t n_seen) noexcept nogil:
    """Shuffle the next group into place, after the columns seen. Return its width."""
    cdef int32_t* group = search.columns + n_seen
    cdef Py_ssize_t j, other, width = max(1, search.max_features - n_seen)
    if width > GROUP:
        width = min(GROUP, (width + 1) // 2)
    for j in range(width):
        other = j + next_below(&search.random_state, search.n_columns - n_seen - j)
        group[j], group[other] = group[other], group[j]
    return width
