# The histograms of a Newton tree.
#
# pair   Two sums that one vector add updates: the pull, and a word that holds the weight
#        above the count of rows.
# cuts   A node's histogram, kept as the pair on the left of every cut of every column.
#        Subtraction works on these too, and costing them is one flat loop.
# place  A column's position in the layout. A column with missing values has each cut
#        twice: first with those on the right, then on the left.
# group  Places that are filled together: up to 31 dense ones, or any number that list
#        only the rows which differ from the column's commonest value.
from libc.stdint cimport int32_t, int64_t, uint8_t

from ..tree.histogram cimport PLANE, Entry
from ..tree.criteria cimport Penalty, newton_score
from ..common.portable cimport (
    Pair, add_pair_at, add_pairs, bits_of, from_whole, make_pair, pair_at, prefetch,
)


cdef enum:
    AHEAD = 24  # the entries are padded by as many
    CUTS_AT_ONCE = 256
    CUT_PADDING = 8
    WIDTH_BITS = 5  # of the number of columns in a dense group


cdef struct Place:
    int32_t column, n_bins, first_bucket, first_cut
    int32_t missing_bucket  # or -1 if no value is missing
    int32_t unlisted_bucket  # or -1 if the column is dense


cdef struct Group:
    int32_t first, end  # its places
    const uint8_t* codes  # if dense, those of the first row
    Py_ssize_t stride
    const int64_t* starts  # if listed, where each row's buckets start
    const int32_t* buckets


cdef struct Cuts:
    int64_t* pulls
    int64_t* words


cdef struct Limits:
    # What makes a cut of a node allowed, and good.
    int count_bits
    int64_t least_rows, least_weight
    Penalty penalty


cdef inline int count_plain_cuts(const Place* place) noexcept nogil:
    """Those that have the missing values on the right."""
    return place.n_bins - (place.missing_bucket < 0)


cdef inline Pair pair_of(const Entry* entry, int count_bits) noexcept nogil:
    return make_pair(entry.lane, (entry.weight << count_bits) + 1)


cdef inline void add_cells(
    const uint8_t* codes, Pair pair, Pair* buckets, int width
) noexcept nogil:
    """The innermost loop. The width is a constant once inlined."""
    cdef Py_ssize_t j
    for j in range(width):
        add_pair_at(buckets + j * PLANE, codes[j], pair)


cdef inline void fill_dense(
    const Group* group, const Entry* entries, Py_ssize_t n, int count_bits, Pair* buckets,
    Py_ssize_t width,
) noexcept nogil:
    cdef const uint8_t* table = group.codes
    cdef const uint8_t* codes
    cdef Pair* own
    cdef Py_ssize_t i, stride = group.stride
    cdef Pair pair
    cdef int bit
    for i in range(n):
        prefetch(table + entries[i + AHEAD].row * stride)
        if width > 10:
            prefetch(table + entries[i + AHEAD].row * stride + width - 1)
        pair = pair_of(&entries[i], count_bits)
        codes, own = table + entries[i].row * stride, buckets
        for bit in range(WIDTH_BITS):
            if width >> bit & 1:
                add_cells(codes, pair, own, 1 << bit)
                codes, own = codes + (1 << bit), own + (PLANE << bit)


cdef inline void fill_listed(
    const Group* group, const Entry* entries, Py_ssize_t n, int count_bits, Pair* buckets
) noexcept nogil:
    cdef const int32_t* listed = group.buckets
    cdef const int64_t* starts = group.starts
    cdef Py_ssize_t i, cell
    cdef Pair pair
    for i in range(n):
        prefetch(starts + entries[i + AHEAD].row)
        prefetch(listed + starts[entries[i + AHEAD // 2].row])
        pair = pair_of(&entries[i], count_bits)
        for cell in range(starts[entries[i].row], starts[entries[i].row + 1]):
            add_pair_at(buckets, listed[cell], pair)


cdef inline void fill_group(
    const Group* group, const Entry* entries, Py_ssize_t n, int count_bits, Pair* buckets
) noexcept nogil:
    """Add the rows to the group's buckets."""
    cdef int width = group.end - group.first
    if group.starts:
        fill_listed(group, entries, n, count_bits, buckets)
    elif width == 3:
        fill_dense(group, entries, n, count_bits, buckets, 3)
    elif width == 4:
        fill_dense(group, entries, n, count_bits, buckets, 4)
    elif width == 5:
        fill_dense(group, entries, n, count_bits, buckets, 5)
    elif width == 6:
        fill_dense(group, entries, n, count_bits, buckets, 6)
    elif width == 7:
        fill_dense(group, entries, n, count_bits, buckets, 7)
    elif width == 8:
        fill_dense(group, entries, n, count_bits, buckets, 8)
    elif width == 9:
        fill_dense(group, entries, n, count_bits, buckets, 9)
    elif width == 10:
        fill_dense(group, entries, n, count_bits, buckets, 10)
    else:
        fill_dense(group, entries, n, count_bits, buckets, width)


cdef inline void add_buckets(
    const Place* place, const Pair* source, Pair* into
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(place.n_bins):
        into[k] = add_pairs(into[k], source[k])
    if place.missing_bucket >= 0:
        k = place.missing_bucket
        into[k] = add_pairs(into[k], source[k])


cdef inline void accumulate(
    const Place* place, Pair* buckets, Pair total, Cuts cuts
) noexcept nogil:
    """Write a column's cuts from its buckets, and leave those empty."""
    cdef int64_t* sums = <int64_t*>buckets
    cdef int64_t* pulls = cuts.pulls + place.first_cut
    cdef int64_t* words = cuts.words + place.first_cut
    cdef int64_t pull = 0, word = 0
    cdef Py_ssize_t k, n = count_plain_cuts(place), n_bins = place.n_bins
    if place.unlisted_bucket == 0 and n_bins == 2 and n == 1:  # most wide tables
        pulls[0], words[0] = pair_at(total, 0) - sums[2], pair_at(total, 1) - sums[3]
        buckets[0] = buckets[1] = make_pair(0, 0)
        return
    if place.unlisted_bucket >= 0:
        for k in range(n_bins + (place.missing_bucket >= 0)):
            pull, word = pull + sums[2 * k], word + sums[2 * k + 1]
        sums[2 * place.unlisted_bucket] += pair_at(total, 0) - pull
        sums[2 * place.unlisted_bucket + 1] += pair_at(total, 1) - word
        pull = word = 0
    for k in range(n):
        pull, word = pull + sums[2 * k], word + sums[2 * k + 1]
        pulls[k], words[k] = pull, word
        buckets[k] = make_pair(0, 0)
    buckets[n_bins - 1] = make_pair(0, 0)
    if place.missing_bucket >= 0:
        buckets[place.missing_bucket] = make_pair(0, 0)
        pull, word = pair_at(total, 0) - pull, pair_at(total, 1) - word
        for k in range(n_bins - 1):
            pulls[n + k], words[n + k] = pulls[k] + pull, words[k] + word


cdef inline void subtract_cuts(
    Cuts cuts, Cuts removed, Py_ssize_t start, Py_ssize_t stop
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(start, stop):
        cuts.pulls[k] -= removed.pulls[k]
    for k in range(start, stop):
        cuts.words[k] -= removed.words[k]


cdef inline Py_ssize_t best_of_cuts(
    Cuts cuts, Py_ssize_t start, Py_ssize_t n, Pair total, Limits limits, int64_t* best
) noexcept nogil:
    """The first of the best of up to CUTS_AT_ONCE cuts, or -1 if it is below `best`.

    Scores are positive, and so compare as their bits do, which vectorises.
    """
    cdef int64_t[CUTS_AT_ONCE] scores
    cdef const int64_t* pulls = cuts.pulls + start
    cdef const int64_t* words = cuts.words + start
    cdef int64_t rows, weight, score, top = 0, mask = (<int64_t>1 << limits.count_bits) - 1
    cdef int64_t all_weight = pair_at(total, 1) >> limits.count_bits
    cdef int64_t most_rows = (pair_at(total, 1) & mask) - limits.least_rows
    cdef int64_t most_weight = all_weight - limits.least_weight
    cdef double pull, whole_pull = pair_at(total, 0), whole_weight = all_weight
    cdef Py_ssize_t k
    for k in range((n + CUT_PADDING - 1) & -<Py_ssize_t>CUT_PADDING):
        rows, weight = words[k] & mask, <size_t>words[k] >> limits.count_bits
        pull = from_whole(pulls[k])
        score = bits_of(newton_score(
            limits.penalty, pull, from_whole(weight), whole_pull - pull,
            whole_weight - from_whole(weight),
        ))
        scores[k] = score = score & ~((
            (rows - limits.least_rows) | (most_rows - rows) | (n - 1 - k)
            | (weight - limits.least_weight) | (most_weight - weight)
        ) >> 63)
        top = max(score, top)
    if top < best[0]:
        return -1
    best[0], k = top, 0
    while scores[k] != top:
        k += 1
    return start + k
