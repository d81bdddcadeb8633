# Drawing the columns that a node tries, a group at a time.
from libc.stdint cimport int32_t

from ..common.splitmix cimport next_below
from .histogram cimport GROUP_WIDTH
from .search_state cimport SearchState


cdef inline bint needs_more_columns(
    const SearchState* search, Py_ssize_t n_seen, bint any_varies
) noexcept nogil:
    """Constant columns count towards `max_features`, but one must be non-constant."""
    return n_seen < search.n_columns and (n_seen < search.max_features or not any_varies)


cdef inline Py_ssize_t draw_columns(SearchState* search, Py_ssize_t n_seen) noexcept nogil:
    """Draw the next group into `search.columns[n_seen:]`, and return its width."""
    cdef int32_t* group = search.columns + n_seen
    cdef Py_ssize_t j, other, width = max(1, search.max_features - n_seen)
    if width > GROUP_WIDTH:
        width = min(GROUP_WIDTH, (width + 1) // 2)
    for j in range(width):
        other = j + next_below(&search.random_state, search.n_columns - n_seen - j)
        group[j], group[other] = group[other], group[j]
    return width
