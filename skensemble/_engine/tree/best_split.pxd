# Trying every cut of some columns.
from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from .histogram cimport MASK_WORDS, PLANE, Buckets, Planes, fill, list_filled, list_marked
from .categorical_split cimport FEW_LEVELS, try_few_levels
from ..common.matrix cimport midpoint
from ..common.portable cimport rarely
from .split_scan cimport Scan, run_sums, try_cuts
from .search_state cimport Search, Span, direction_of
from .sparse_columns cimport column_of, fill_sparse
from .splits cimport Split
from .refine_split cimport zoom_in


cdef enum:
    FEW_BINS = 8  # a node that occupies no more bins of a column zooms in on them
    MARKED_ROWS = 128  # up to here, marking buckets beats looking for them


cdef inline bint try_best_cuts(
    Search* search, Span node, const Planes* whole, const int32_t* columns, int width,
    Split* best,
) noexcept nogil:
    """Improve on the best split if these columns can. Tell whether any varies."""
    cdef Buckets buckets
    cdef bint any_varies = False, marks = whole == NULL and node.n <= MARKED_ROWS
    cdef Py_ssize_t j, column
    if search.rows.codes == NULL:
        fill_sparse(search, node, columns, width)
        marks = True
    elif marks:
        fill(
            node.entries, node.n, &search.rows, &search.lanes, columns, width,
            search.planes, 1, search.masks, True,
        )
    elif whole == NULL:
        fill(
            node.entries, node.n, &search.rows, &search.lanes, columns, width,
            search.planes, 1, NULL, False,
        )
    for j in range(width):
        column = columns[j]
        buckets.planes = whole[0] if whole else search.planes
        buckets.planes.sums += (column if whole else j) * PLANE
        if marks:
            list_marked(&buckets, search.masks + j * MASK_WORDS)
        else:
            list_filled(
                &buckets, search.rows.bins.n_bins[column], search.scan.lanes,
                search.scan.n_own,
            )
        search.scan.directions[0] = direction_of(search, column)
        if search.rows.n_levels[column] == 0:
            any_varies |= try_numbers(search, node, column, &buckets, not whole, best)
        elif search.rows.n_levels[column] <= FEW_LEVELS:
            any_varies |= try_few_levels(search, column, &buckets, not whole, best)
        else:  # tried later, from the rows
            run_sums(&search.scan, &buckets, not whole)
    return any_varies


cdef inline bint holds_many_values(const Buckets* buckets, int k) noexcept nogil:
    return buckets.lowest[buckets.order[k]] < buckets.highest[buckets.order[k]]


cdef inline bint is_too_coarse(const Buckets* buckets, Py_ssize_t n) noexcept nogil:
    cdef int k
    if buckets.n <= FEW_BINS and buckets.n + buckets.has_missing < n:
        for k in range(buckets.n):
            if holds_many_values(buckets, k):
                return True
    return False


cdef inline double threshold_of(const Buckets* buckets, int cut) noexcept nogil:
    if cut + 1 == buckets.n:
        return INFINITY
    return midpoint(
        buckets.highest[buckets.order[cut]], buckets.lowest[buckets.order[cut + 1]]
    )


cdef inline bint try_numbers(
    Search* search, Span node, Py_ssize_t column, Buckets* buckets, bint clear,
    Split* best,
) noexcept nogil:
    cdef Scan* scan = &search.scan
    cdef bint is_zoomed = False
    cdef bint is_fine = search.rows.is_exact[column] or search.keeps_to_bins
    cdef int k
    buckets.lowest = search.rows.bins.lowest + search.rows.bins.starts[column]
    buckets.highest = search.rows.bins.highest + search.rows.bins.starts[column]
    run_sums(scan, buckets, clear)
    if not is_fine and rarely(is_too_coarse(buckets, node.n)):
        if not clear:
            buckets.planes = search.planes
        zoom_in(
            &search.zoom, node.entries, node.n, &search.rows, &search.lanes, column,
            column_of(search, node, column), buckets,
        )
        run_sums(scan, buckets, True)
        is_zoomed = is_fine = True
    if buckets.n + buckets.has_missing < 2:
        return False

    k = try_cuts(scan, buckets, column, best)
    if k >= 0:
        best.threshold = threshold_of(buckets, k)
        best.is_rough = not is_fine and k + 1 < buckets.n and (
            holds_many_values(buckets, k) | holds_many_values(buckets, k + 1)
        )
        best.first_undecided = best.first_right = 0 if is_zoomed else buckets.order[k] + 1
        if best.is_rough:
            best.first_undecided = buckets.order[k]
            best.first_right = buckets.order[k + 1] + 1
    return True
