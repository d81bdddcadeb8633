"""Finding the split that lowers the absolute error most.

Sums by bin do not tell that error, so each row is given its bucket, and `medians` works
out the gain of every cut. The usual scan runs on the ranks of the targets. It forbids small
sides, orders levels, and decides among cuts of equal gain, which are common: no cut gains
anything unless it moves a median.

Bins that may hide a better cut are subdivided by raw values. With heavy tails, a cut that
is off by a row or two can cost much of the gain.
"""
cimport cython
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy
from libcpp.algorithm cimport sort

from .best_split cimport MARKED_ROWS, holds_many_values, threshold_of
from .absolute_error_bins cimport centre_threshold, fill_shortlist, is_clearly_above, is_clearly_below, keep_promising, note_prospects, subdivide
from .absolute_error_levels cimport order_by_medians, trust_top_level
from ..binning.bin_codes cimport MISSING
from .histogram cimport Entry, fill, list_filled, list_marked
from .categorical_split cimport (
    FEW_LEVELS, MOST_ORDERS, list_levels, measure_levels, order_levels, write_drawn_sets,
    write_sets,
)
from .feature_sampling cimport draw_columns, wants_columns
from ..common.splitmix cimport next_below
from .running_medians cimport add_gains
from .fixed_point cimport moment_of
from .random_split cimport draw_cut, gather, move_between_bins
from .split_scan cimport Scan, cheapest_cut, run_sums
from .search_state cimport direction_of
from .sparse_columns cimport forget_node, index_node, keep_touched
from ..binning.dataset cimport Rows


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
        while wants_columns(search, n_seen, any_varies) and not self.is_solved():
            width, group = draw_columns(search, n_seen), search.columns + n_seen
            n_seen += width
            if search.rows.codes == NULL:
                width, group = keep_touched(search, group, width, touched), touched
            if width:
                any_varies |= self.try_group(group, width)
        if search.rows.codes == NULL:
            forget_node(search, span)
        if node.split.is_rough:
            centre_threshold(search, span, self.best)
        return self.splitter.keep(&node.split)

    cdef inline bint is_solved(self) noexcept nogil:
        """Whether two rows have come apart. No other split can do better."""
        return self.span.n == 2 and self.best_gain > 0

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
        cdef uint64_t least, greatest
        cdef bint any_varies = False
        cdef int j, low, high, n_levels
        gather(search, self.span, columns, width, &least, &greatest)
        for j in range(width):
            low, high = least >> 8 * j & 255, greatest >> 8 * j & 255
            n_levels = search.rows.n_levels[columns[j]]
            self.shortlists[j].n = 0
            if self.is_solved() or low == high and search.rows.is_exact[columns[j]]:
                continue
            if search.is_random and n_levels <= FEW_LEVELS:
                any_varies |= self.try_random_cut(columns[j], j, low, high)
            elif n_levels:
                any_varies |= self.try_category(columns[j])
            else:
                any_varies |= self.try_bins(columns[j], j)
        # The better the best split is by now, the fewer bins need a closer look.
        for j in range(width):
            any_varies |= self.refine(columns[j], j)
        return any_varies

    cdef void read_codes(self, int j) noexcept nogil:
        """Put the rows in the bins of the group's column `j`."""
        cdef const uint8_t* codes = self.search.scratch + j
        cdef const Entry* entries = self.span.entries
        cdef uint8_t* bucket_of = self.bucket_of.data()
        cdef Py_ssize_t i
        for i in range(self.span.n):
            bucket_of[entries[i].row] = codes[i * GROUP]

    cdef void sum_buckets(self, Buckets* buckets, bint clear) noexcept nogil:
        """List the buckets that the rows have been given, and hand them to the scan."""
        cdef Search* search = self.search
        cdef Rows table = search.rows
        cdef int32_t column = 0
        table.codes, table.n_columns = self.bucket_of.data(), 1
        buckets.planes = search.planes
        if self.span.n <= MARKED_ROWS:
            fill(
                self.span.entries, self.span.n, &table, &search.lanes, &column, 1,
                search.planes, 1, search.masks, True,
            )
            list_marked(buckets, search.masks)
        else:
            fill(
                self.span.entries, self.span.n, &table, &search.lanes, &column, 1,
                search.planes, 1, NULL, False,
            )
            list_filled(buckets, MISSING, search.scan.lanes, 1)
        run_sums(&search.scan, buckets, clear)

    cdef int try_cuts(
        self, const Buckets* buckets, int column, double trust
    ) noexcept nogil:
        """Begin a new best split if a cut of the buckets beats it. Return it, or -1."""
        cdef Scan* scan = &self.search.scan
        cdef Sweep* sweep = &self.sweep
        cdef Split* best = self.best
        cdef int k, side, n_cuts, cut = -1, direction = direction_of(self.search, column)
        cdef double gain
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
                sweep.gains[k] = sweep.shifts[k] = 0.0
            for output in range(self.search.rows.n_outputs):
                add_gains(sweep, scan, self.rankings[output])
            for k in range(n_cuts):
                if scan.costs[k] == INFINITY or direction and not (
                    self.lower <= sweep.medians[direction < 0][k]
                    <= sweep.medians[direction > 0][k] <= self.upper
                ):
                    continue
                # Parting the missing values from the rest takes no ordering of levels.
                gain = sweep.gains[k] * (1.0 if k == buckets.n - 1 else trust)
                if k + 1 < buckets.n:
                    note_prospects(self.contents, buckets, scan, sweep, k)
                if is_clearly_below(gain, self.best_gain) or (
                    not is_clearly_above(gain, self.best_gain)
                    and trust * scan.costs[k] >= self.best_rank_cost
                ):
                    continue
                self.best_gain, self.best_rank_cost = gain, trust * scan.costs[k]
                best.cost, best.doubt = -gain, sweep.gains[k] - gain
                cut, best.missing_left = k, side
        if cut >= 0:
            best.column, best.saw_missing, best.levels = column, buckets.has_missing, -1
            best.is_rough = best.first_undecided = best.first_right = 0
        return cut

    cdef void try_thresholds(
        self, Buckets* buckets, int column, Shortlist* shortlist, const uint8_t* is_merged
    ) noexcept nogil:
        """Try the rows' buckets of numbers, and list those that may hide a better cut."""
        cdef Py_ssize_t i, row
        cdef int k
        self.sum_buckets(buckets, True)
        for k in range(buckets.n):
            self.contents[buckets.order[k]] = Content(0, 0.0, 0.0)
        k = self.try_cuts(buckets, column, 1.0)
        if k >= 0:
            self.best.threshold = threshold_of(buckets, k)
            self.best.is_rough = not is_merged and k + 1 < buckets.n and (
                holds_many_values(buckets, k) | holds_many_values(buckets, k + 1)
            )
            if self.best.is_rough:
                self.best.first_undecided = buckets.order[k]
                self.best.first_right = buckets.order[k + 1] + 1
        shortlist.n = 0
        if self.search.rows.is_exact[column] or (
            buckets.n + buckets.has_missing == self.span.n
        ):
            return

        for i in range(self.span.n):
            row = self.span.entries[i].row
            self.contents[self.bucket_of[row]].n_rows += 1
            self.contents[self.bucket_of[row]].error += self.errors[row]
        fill_shortlist(
            shortlist, self.contents, buckets, self.search.scan.running, is_merged,
            self.span.n, self.best_gain,
        )

    cdef bint try_bins(self, int column, int j) noexcept nogil:
        """Try the group's column `j` by whole bins. Tell whether it fills several."""
        cdef Buckets buckets
        use_bins(&buckets, self.search, column)
        self.read_codes(j)
        self.try_thresholds(&buckets, column, &self.shortlists[j], NULL)
        return buckets.n + buckets.has_missing > 1

    cdef bint refine(self, int column, int j) noexcept nogil:
        """Try raw values in the shortlisted bins. Tell whether the rows came apart."""
        cdef Shortlist* shortlist = &self.shortlists[j]
        cdef uint8_t[N_CODES] is_merged
        cdef Buckets buckets
        if not keep_promising(shortlist, self.best_gain):
            return False
        use_bins(&buckets, self.search, column)
        self.read_codes(j)
        while keep_promising(shortlist, self.best_gain):
            subdivide(
                &self.search.rows, self.span, column, shortlist, &buckets,
                self.bucket_of.data(), is_merged, self.lowest, self.highest,
                self.keyed.data(),
            )
            self.try_thresholds(&buckets, column, shortlist, is_merged)
        return buckets.n + buckets.has_missing > 1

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
            self.bucket_of[self.span.entries[i].row] = (
                search.scratch[i * GROUP + j] >= limit
            )
        self.sum_buckets(&buckets, True)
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
            trust = max(trust, trust_top_level(search, n_levels)) if is_crowded else 1.0
            order_levels(search, n_levels, trust, &buckets)
            for i in range(self.span.n):
                self.bucket_of[self.span.entries[i].row] = (
                    search.levels[<Py_ssize_t>search.zoom.values[i]].bucket
                )
            self.sum_buckets(&buckets, False)
            self.try_levels(&buckets, column, n_levels, trust)
            order_by_medians(
                &buckets, self.rankings[output].rows, self.span.n, self.bucket_of.data(),
                self.keyed.data(),
            )
            run_sums(&search.scan, &buckets, True)
            if buckets.n > 2:
                self.try_levels(&buckets, column, n_levels, trust)
        return trust > 0

    cdef void try_levels(
        self, const Buckets* buckets, int column, int n_levels, double trust
    ) noexcept nogil:
        cdef Search* search = self.search
        cdef Keyed* keyed = search.keyed
        cdef uint8_t[N_CODES] goes_left
        cdef int k, n_left = 0, cut = self.try_cuts(buckets, column, trust)
        if cut < 0:
            return
        for k in range(buckets.n):
            goes_left[buckets.order[k]] = k <= cut
        for k in range(n_levels):
            if goes_left[search.levels[keyed[k].second].bucket]:
                keyed[k], keyed[n_left] = keyed[n_left], keyed[k]
                n_left += 1
        write_sets(search, n_left, n_levels, self.best)


cdef inline void use_bins(
    Buckets* buckets, const Search* search, Py_ssize_t column
) noexcept nogil:
    buckets.lowest = search.rows.bins.lowest + search.rows.bins.starts[column]
    buckets.highest = search.rows.bins.highest + search.rows.bins.starts[column]


cdef inline int cheapest_side(Scan* scan, int n_cuts, bint missing_left) noexcept nogil:
    """Cost the cuts by rank, with the missing values on one side."""
    cdef int position
    for position in range(scan.n_lanes):
        scan.base[position] = scan.missing[position] if missing_left else 0.0
    return cheapest_cut(scan, n_cuts, INFINITY)
