"""Finding the split that lowers the absolute error most.

Sums by bin do not tell that error, so each row is given its bucket, and `medians` works
out the gain of every cut. The usual scan runs on the ranks of the targets. It forbids small
sides, orders levels, and decides among cuts of equal gain, which are common: no cut gains
anything unless it moves a median.
"""
cimport cython
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy
from libcpp.algorithm cimport sort

from .best_cuts cimport holds_many_values, is_too_coarse, threshold_of
from .binning cimport MISSING
from .buckets cimport GROUP, Column, Entry, add_entry, code_in, list_marked, mark
from .categories cimport (
    FEW_LEVELS, MOST_ORDERS, list_levels, measure_levels, order_levels, write_drawn_sets,
    write_sets,
)
from .features cimport draw_columns, wants_columns
from .generator cimport next_below
from .medians cimport add_gains
from .moments cimport moment_of
from .random_cuts cimport draw_cut, gather, move_between_bins
from .scan cimport Scan, cheapest_cut, run_sums
from .search cimport direction_of
from .sparse cimport column_of, forget_node, index_node, keep_touched
from .table cimport Rows, raw_value


cdef enum:
    PARTS = 240  # leaves buckets to spare for the old borders, and for the rows outside


@cython.final
cdef class AbsoluteSplitter:
    def __init__(self, Splitter splitter):
        self.splitter, self.search = splitter, &splitter.search

    cdef int plant(self, Span root) except -1 nogil:
        """Sort the rows by each target, once for the tree."""
        cdef const Rows* rows = &self.search.rows
        cdef const Entry* entry
        cdef Py_ssize_t i, output
        self.ranked.resize(rows.n_outputs * root.n)
        self.spare.resize(root.n)
        self.keyed.resize(root.n)
        self.bucket_of.resize(rows.n_rows)
        self.errors.resize(rows.n_rows)
        self.rankings.resize(rows.n_outputs)
        self.sweep.bucket_of = self.bucket_of.data()
        for output in range(rows.n_outputs):
            for i in range(root.n):
                self.keyed[i].first = rows.targets[
                    <Py_ssize_t>root.entries[i].row * rows.n_outputs + output
                ]
                self.keyed[i].second = i
            sort(self.keyed.begin(), self.keyed.end())
            for i in range(root.n):
                entry = &root.entries[self.keyed[i].second]
                self.ranked[output * root.n + i] = Ranked(
                    self.keyed[i].first, entry.weight, entry.row
                )
        return 0

    cdef void divide(
        self, const Node* parent, const Node* children, Span left
    ) noexcept nogil:
        """Hand each child its rows, still sorted."""
        cdef Ranked* ranked
        cdef Py_ssize_t[2] ends
        cdef Py_ssize_t i, output, side
        for i in range(parent.n):
            self.bucket_of[self.ranked[parent.start + i].row] = 1
        for i in range(left.n):
            self.bucket_of[left.entries[i].row] = 0
        for output in range(self.search.rows.n_outputs):
            ranked = &self.ranked[output * self.spare.size() + parent.start]
            for side in range(2):
                ends[side] = children[side].start - parent.start
            for i in range(parent.n):
                side = self.bucket_of[ranked[i].row]
                self.spare[ends[side]] = ranked[i]
                ends[side] += 1
            memcpy(ranked, self.spare.data(), parent.n * sizeof(Ranked))

    cdef int find(self, Node* node, Span span) except -1 nogil:
        """The cost of the split is the change in the absolute error of all targets."""
        cdef Search* search = self.search
        cdef int32_t[GROUP] touched
        cdef int32_t* group
        cdef Py_ssize_t i, width, n_seen = 0
        cdef bint any_varies = False
        self.span, self.lower, self.upper = span, node.lower, node.upper
        self.best, self.best_gain = &node.split, -1.0
        node.split.cost, node.split.is_rough = INFINITY, False
        for i in range(span.n):
            self.errors[span.entries[i].row] = 0.0
        for i in range(search.rows.n_outputs):
            self.rank(node, i)
        self.splitter.begin(span)
        if search.rows.codes == NULL:
            index_node(search, span)
        while wants_columns(search, n_seen, any_varies):
            width, group = draw_columns(search, n_seen), search.columns + n_seen
            n_seen += width
            if search.rows.codes == NULL:
                width, group = keep_touched(search, group, width, touched), touched
            if width:
                any_varies |= self.try_group(group, width)
        if search.rows.codes == NULL:
            forget_node(search, span)
        if node.split.is_rough:
            self.best_gain = -1.0  # the same cut may win again, with a better threshold
            self.refine(node.split.column, self.rough_first, self.rough_last)
        return self.splitter.keep(&node.split)

    cdef void rank(self, const Node* node, int output) noexcept nogil:
        """Find the node's median, and make the rows' ranks their moments."""
        cdef Ranked* rows = &self.ranked[output * self.spare.size() + node.start]
        cdef int64_t* moments = self.search.lanes.extras + output * self.search.rows.n_rows
        cdef Py_ssize_t i, start = 0, end = 0, middle = 0
        cdef double share, before = 0.0, through = 0.0
        cdef int64_t total = 0
        while start < node.n:
            while end < node.n and rows[end].target == rows[start].target:
                through += rows[end].weight
                middle += 2 * through < node.weight
                end += 1
            share = 0.5 * (before + through) / node.weight
            for i in range(start, end):
                moments[rows[i].row] = moment_of(<int64_t>rows[i].weight, share)
                total += moments[rows[i].row]
            start, before = end, through
        self.span.sums[1 + output] = total
        self.rankings[output] = Ranking(rows, middle)
        for i in range(node.n):
            self.errors[rows[i].row] += rows[i].weight * fabs(
                rows[i].target - rows[middle].target
            )

    cdef bint try_group(self, const int32_t* columns, int width) noexcept nogil:
        """Improve on the best split if these columns can. Tell whether any varies."""
        cdef Search* search = self.search
        cdef int[2 * GROUP] ends
        cdef uint64_t least, greatest
        cdef bint any_varies = False
        cdef int j, low, high, n_levels
        gather(search, self.span, columns, width, &least, &greatest)
        for j in range(width):
            low, high = least >> 8 * j & 255, greatest >> 8 * j & 255
            n_levels = search.rows.n_levels[columns[j]]
            ends[2 * j] = ends[2 * j + 1] = -1
            if low == high and search.rows.is_exact[columns[j]]:
                continue
            if search.is_random and n_levels <= FEW_LEVELS:
                any_varies |= self.try_random_cut(columns[j], j, low, high)
            elif n_levels:
                any_varies |= self.try_category(columns[j])
            else:
                any_varies |= self.try_bins(columns[j], search.scratch + j, &ends[2 * j])
        for j in range(2 * width):
            if ends[j] >= 0:
                self.try_end(columns[j // 2], search.scratch + j // 2, ends[j])
        return any_varies

    cdef void fill(self, Buckets* buckets, bint clear) noexcept nogil:
        """List the buckets that the rows have been given, and hand them to the scan."""
        cdef Search* search = self.search
        cdef const Entry* entry
        cdef Py_ssize_t i, bucket
        buckets.planes = search.planes
        for i in range(self.span.n):
            entry = &self.span.entries[i]
            bucket = self.bucket_of[entry.row]
            add_entry(
                entry, &search.rows, &search.lanes, buckets.planes.sums + bucket,
                buckets.planes.lane_stride,
            )
            mark(search.masks, bucket)
        list_marked(buckets, search.masks)
        run_sums(&search.scan, buckets, clear)

    cdef int try_cuts(
        self, const Buckets* buckets, int column, double trust
    ) noexcept nogil:
        """Begin a new best split if a cut of the buckets beats it. Return it, or -1."""
        cdef Scan* scan = &self.search.scan
        cdef Sweep* sweep = &self.sweep
        cdef Split* best = self.best
        cdef int k, side, n_cuts, cut = -1, direction = direction_of(self.search, column)
        cdef double gain, low, high
        cdef Py_ssize_t output
        scan.directions[0] = scan.direction_mask = 0  # constraints bind medians, not ranks
        sweep.n_buckets, sweep.wants_medians = buckets.n + buckets.has_missing, direction
        # Missing values go right, where they may be alone, and then left.
        for side in range(1 + buckets.has_missing):
            n_cuts = sweep.n_buckets - 1 - side
            if n_cuts < 1 or cheapest_side(scan, n_cuts, side) < 0:
                continue
            sweep.n_fixed = side
            sweep.order[0] = sweep.order[buckets.n] = MISSING
            memcpy(&sweep.order[side], buckets.order, buckets.n)
            for k in range(n_cuts):
                sweep.gains[k] = 0.0
            for output in range(self.search.rows.n_outputs):
                add_gains(sweep, scan, self.rankings[output])
            for k in range(n_cuts):
                # Parting the missing values from the rest takes no ordering of levels.
                gain = sweep.gains[k] * (1.0 if k == buckets.n - 1 else trust)
                if gain < self.best_gain * (1 - 1e-10) or scan.costs[k] == INFINITY:
                    continue
                if gain <= self.best_gain * (1 + 1e-10) and (
                    trust * scan.costs[k] >= self.best_rank_cost
                ):
                    continue
                if direction:
                    low = sweep.medians[direction < 0][k]
                    high = sweep.medians[direction > 0][k]
                    if not self.lower <= low <= high <= self.upper:
                        continue
                self.best_gain, self.best_rank_cost = gain, trust * scan.costs[k]
                best.cost, best.doubt = -gain, sweep.gains[k] - gain
                cut, best.missing_left = k, side
        if cut >= 0:
            best.column, best.saw_missing, best.levels = column, buckets.has_missing, -1
            best.is_rough = best.first_undecided = best.first_right = 0
        return cut

    cdef bint try_thresholds(self, Buckets* buckets, int column) noexcept nogil:
        """Tell whether a cut of these buckets of numbers is the new best split."""
        cdef int k = self.try_cuts(buckets, column, 1.0)
        if k < 0:
            return False
        self.best.threshold = threshold_of(buckets, k)
        if k + 1 < buckets.n:
            self.best.is_rough = (
                holds_many_values(buckets, k) | holds_many_values(buckets, k + 1)
            )
            self.rough_first, self.rough_last = buckets.order[k], buckets.order[k + 1]
        return True

    cdef bint try_bins(self, int column, const uint8_t* codes, int* ends) noexcept nogil:
        """Tell whether the column varies. Note its end bins, if they can be cut."""
        cdef Buckets buckets
        cdef Py_ssize_t i, k
        use_bins(&buckets, self.search, column)
        for i in range(self.span.n):
            self.bucket_of[self.span.entries[i].row] = codes[i * GROUP]
        self.fill(&buckets, True)
        if is_too_coarse(&buckets, self.span.n):
            return self.refine(column, 0, MISSING - 1)
        self.try_thresholds(&buckets, column)
        for i in range(2 if buckets.n else 0):
            k = i * (buckets.n - 1)
            if holds_many_values(&buckets, k):
                ends[i] = buckets.order[k]
        return buckets.n + buckets.has_missing > 1

    cdef void try_end(self, int column, const uint8_t* codes, int code) noexcept nogil:
        """Cut inside an end bin, if its rows have more error to lose than the best gain.

        A few outliers there move no median of whole bins, but may gain much on their own.
        """
        cdef double error = 0.0
        cdef Py_ssize_t i, n = 0
        for i in range(self.span.n):
            if codes[i * GROUP] == code:
                error += self.errors[self.span.entries[i].row]
                n += 1
        if n > 1 and error > self.best_gain * (1 + 1e-10):
            self.refine(column, code, code)

    cdef bint refine(self, int column, int first, int last) noexcept nogil:
        """Try raw values in a range of bins. Tell whether the column varies."""
        cdef Buckets buckets
        cdef Column codes = column_of(self.search, self.span, column)
        cdef bint has_won = False
        cdef Py_ssize_t i
        use_bins(&buckets, self.search, column)
        for i in range(self.span.n):
            self.bucket_of[self.span.entries[i].row] = code_in(codes, &self.span.entries[i])
        self.subdivide(&buckets, column, first, last)
        while self.try_thresholds(&buckets, column):
            has_won = True
            if not self.best.is_rough:
                break
            self.subdivide(&buckets, column, self.rough_first, self.rough_last)
        if has_won:
            self.best.is_rough = False
        return buckets.n + buckets.has_missing > 1

    cdef void subdivide(
        self, Buckets* buckets, int column, int first, int last
    ) noexcept nogil:
        """Cut a range of buckets into finer ones, and merge those on either side."""
        cdef Keyed* keyed = self.keyed.data()
        cdef double below = -INFINITY, above = INFINITY
        cdef Py_ssize_t i, row, n = 0, n_values = 1, room = 0
        cdef int old, previous = -1, bucket = 0
        for i in range(self.span.n):
            row = self.span.entries[i].row
            old = self.bucket_of[row]
            if old < first:
                below, self.bucket_of[row] = max(below, buckets.highest[old]), 0
            elif old <= last:
                keyed[n] = Keyed(raw_value(&self.search.rows, row, column), row)
                n += 1
            elif old != MISSING:
                above, self.bucket_of[row] = min(above, buckets.lowest[old]), MISSING - 1
        self.lowest[0] = self.highest[0] = below
        self.lowest[MISSING - 1] = self.highest[MISSING - 1] = above
        sort(keyed, keyed + n)
        for i in range(1, n):
            n_values += keyed[i].first != keyed[i - 1].first
        for i in range(n):
            old = self.bucket_of[keyed[i].second]
            if i == 0 or keyed[i].first != keyed[i - 1].first:
                if room == 0 or old != previous:
                    bucket, room = bucket + 1, (n_values + PARTS - 1) // PARTS
                    self.lowest[bucket] = keyed[i].first
                self.highest[bucket] = keyed[i].first
                previous, room = old, room - 1
            self.bucket_of[keyed[i].second] = bucket
        buckets.lowest, buckets.highest = self.lowest, self.highest
        self.fill(buckets, True)

    cdef bint try_random_cut(
        self, int column, int j, int least, int greatest
    ) noexcept nogil:
        cdef Search* search = self.search
        cdef Buckets buckets
        cdef Split split
        cdef uint64_t salt = 0
        cdef Py_ssize_t i
        split.column = column
        cdef int limit = draw_cut(search, self.span, j, least, greatest, &split, &salt)
        if limit == 0:
            return False
        for i in range(self.span.n):
            self.bucket_of[self.span.entries[i].row] = search.scratch[i * GROUP + j] >= limit
        self.fill(&buckets, True)
        if self.try_cuts(&buckets, column, 1.0) >= 0:
            split.cost = self.best.cost
            self.best[0] = split
            if split.levels >= 0:
                write_drawn_sets(search, self.span, self.best, salt)
            elif split.first_right:
                move_between_bins(search, self.best)
        return True

    cdef bint try_category(self, int column) noexcept nogil:
        """Cut the levels in order of mean rank, and of median. No one order is the best.

        Tell whether the column gains more than chance.
        """
        cdef Search* search = self.search
        cdef Buckets buckets
        cdef bint is_crowded = search.rows.n_levels[column] > FEW_LEVELS
        cdef int order, n_levels, output = 0, n_outputs = search.rows.n_outputs
        cdef double trust = 0.0
        cdef Py_ssize_t i
        for order in range(1 if is_crowded else min(n_outputs, MOST_ORDERS)):
            n_levels = list_levels(search, self.span, column)
            if n_levels + ((search.levels - 1).stamp == search.stamp_of_levels) < 2:
                return False
            if order == 0:
                output = next_below(&search.random_state, n_outputs)
            output = (output + 1) % n_outputs
            trust = measure_levels(search, self.span, n_levels, 1 + output)
            trust = trust if is_crowded else 1.0
            order_levels(search, n_levels, trust, &buckets)
            for i in range(self.span.n):
                self.bucket_of[self.span.entries[i].row] = (
                    search.levels[<Py_ssize_t>search.zoom.values[i]].bucket
                )
            self.fill(&buckets, False)
            self.try_levels(&buckets, column, n_levels, trust)
            self.order_by_medians(&buckets, output)
            run_sums(&search.scan, &buckets, True)
            if buckets.n > 2:
                self.try_levels(&buckets, column, n_levels, trust)
        return trust > 0

    cdef void order_by_medians(self, Buckets* buckets, int output) noexcept nogil:
        """The planes must still hold the buckets' weights."""
        cdef const Ranked* rows = self.rankings[output].rows
        cdef double[N_CODES] remaining
        cdef Py_ssize_t i, bucket, n = 0
        for i in range(buckets.n):
            remaining[buckets.order[i]] = 0.5 * buckets.planes.sums[buckets.order[i]]
        remaining[<int>MISSING] = 0.0
        for i in range(self.span.n):
            bucket = self.bucket_of[rows[i].row]
            if 0 < remaining[bucket] <= rows[i].weight:
                self.keyed[n] = Keyed(rows[i].target, bucket)
                n += 1
            remaining[bucket] -= rows[i].weight
        sort(self.keyed.data(), self.keyed.data() + n)
        for i in range(n):
            buckets.order[i] = self.keyed[i].second

    cdef void try_levels(
        self, const Buckets* buckets, int column, int n_levels, double trust
    ) noexcept nogil:
        cdef Search* search = self.search
        cdef uint8_t[N_CODES] goes_left
        cdef int k, n_left = 0, cut = self.try_cuts(buckets, column, trust)
        if cut < 0:
            return
        for k in range(buckets.n):
            goes_left[buckets.order[k]] = k <= cut
        for k in range(n_levels):
            if goes_left[search.levels[search.keyed[k].second].bucket]:
                search.keyed[k], search.keyed[n_left] = search.keyed[n_left], search.keyed[k]
                n_left += 1
        write_sets(search, n_left, n_levels, self.best)


cdef inline void use_bins(
    Buckets* buckets, const Search* search, Py_ssize_t column
) noexcept nogil:
    buckets.lowest = search.rows.bins.lowest + column * N_CODES
    buckets.highest = search.rows.bins.highest + column * N_CODES


cdef inline int cheapest_side(Scan* scan, int n_cuts, bint missing_left) noexcept nogil:
    """Cost the cuts by rank, with the missing values on one side."""
    cdef int position
    for position in range(scan.n_lanes):
        scan.base[position] = scan.missing[position] if missing_left else 0.0
    return cheapest_cut(scan, n_cuts, INFINITY)
