"""Finding the split that lowers the absolute error most.

Histograms cannot give that error, so each row is assigned its bin and `running_medians.pxd`
computes the exact gain of every candidate. The general scan also runs, on the ranks of the
targets. It enforces the minimum leaf sizes, orders levels and breaks ties. Ties are common,
because a split gains nothing unless it moves a median.

`absolute_error_bins.pxd` then refines promising bins on raw values.
"""
cimport cython
from libc.math cimport INFINITY, fabs
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy
from libcpp.algorithm cimport sort

from ..binning.bin_codes cimport MISSING
from ..binning.dataset cimport DatasetView
from ..common.splitmix cimport next_below
from .absolute_error_bins cimport (
    center_threshold, fill_shortlist, is_clearly_above, is_clearly_below, keep_promising,
    subdivide, update_potential_gains,
)
from .absolute_error_levels cimport order_by_medians, top_level_reliability
from .best_split cimport MARKED_ROWS, holds_many_values, threshold_of
from .categorical_split cimport (
    FEW_LEVELS, MAX_ORDERS, list_levels, measure_levels, order_levels, write_drawn_sets,
    write_level_sets,
)
from .feature_sampling cimport draw_columns, needs_more_columns
from .fixed_point cimport moment_of
from .histogram cimport (
    WeightedSample, fill_histograms, list_marked_bins, list_nonempty_bins,
)
from .random_split cimport draw_split, gather_codes, move_between_bins
from .running_medians cimport add_gains
from .search_state cimport direction_of
from .sparse_columns cimport clear_node_index, drop_zero_columns, index_node
from .split_scan cimport SplitScan, accumulate_bins, best_candidate


@cython.final
cdef class AbsoluteSplitter:
    def __init__(self, Splitter splitter):
        self.splitter, self.search = splitter, &splitter.search

    cdef int init_root(self, NodeData root) except -1 nogil:
        """Sort the rows by each target, once for the tree."""
        cdef const DatasetView* dataset = &self.search.dataset
        cdef const WeightedSample* sample
        cdef Py_ssize_t i, output
        self.ranked.resize(dataset.n_outputs * root.n)
        self.spare.resize(root.n)
        self.keyed.resize(root.n)
        self.bin_of.resize(dataset.n_rows)
        self.errors.resize(dataset.n_rows)
        self.rankings.resize(dataset.n_outputs)
        self.tracker.bin_of = self.bin_of.data()
        for output in range(dataset.n_outputs):
            for i in range(root.n):
                self.keyed[i].first = dataset.targets[
                    <Py_ssize_t>root.samples[i].row * dataset.n_outputs + output
                ]
                self.keyed[i].second = i
            sort(self.keyed.begin(), self.keyed.end())
            for i in range(root.n):
                sample = &root.samples[self.keyed[i].second]
                self.ranked[output * root.n + i] = RankedRow(
                    self.keyed[i].first, sample.weight, sample.row
                )
        return 0

    cdef void apply_split(
        self, const TreeNode* parent, const TreeNode* children, NodeData left
    ) noexcept nogil:
        """Partition the sorted rows between the children, keeping their order."""
        cdef RankedRow* ranked
        cdef Py_ssize_t[2] ends
        cdef Py_ssize_t i, output, side
        for i in range(parent.n):
            self.bin_of[self.ranked[parent.start + i].row] = 1
        for i in range(left.n):
            self.bin_of[left.samples[i].row] = 0
        for output in range(self.search.dataset.n_outputs):
            ranked = &self.ranked[output * self.spare.size() + parent.start]
            for side in range(2):
                ends[side] = children[side].start - parent.start
            for i in range(parent.n):
                side = self.bin_of[ranked[i].row]
                self.spare[ends[side]] = ranked[i]
                ends[side] += 1
            memcpy(ranked, self.spare.data(), parent.n * sizeof(RankedRow))

    cdef int find_split(self, TreeNode* node, NodeData data) except -1 nogil:
        """The cost of the split is the change in the absolute error of all targets."""
        cdef SearchState* search = self.search
        cdef int32_t[GROUP_WIDTH] nonzero
        cdef int32_t* group
        cdef Py_ssize_t i, width, n_seen = 0
        cdef bint any_varies = False
        self.data, self.lower, self.upper = data, node.lower, node.upper
        self.best, self.best_gain = &node.split, -1.0
        node.split.cost, node.split.needs_refining = INFINITY, False
        for i in range(data.n):
            self.errors[data.samples[i].row] = 0.0
        for i in range(search.dataset.n_outputs):
            self.rank_targets(node, i)
        self.splitter.begin_node(data)
        if search.dataset.codes == NULL:
            index_node(search, data)
        while needs_more_columns(search, n_seen, any_varies) and not self.is_solved():
            width, group = draw_columns(search, n_seen), search.columns + n_seen
            n_seen += width
            if search.dataset.codes == NULL:
                width, group = drop_zero_columns(search, group, width, nonzero), nonzero
            if width:
                any_varies |= self.try_group(group, width)
        if search.dataset.codes == NULL:
            clear_node_index(search, data)
        if node.split.needs_refining:
            center_threshold(search, data, self.best)
        return self.splitter.keep_level_sets(&node.split)

    cdef inline bint is_solved(self) noexcept nogil:
        """Whether the node's only two rows are separated, which no split can improve on."""
        return self.data.n == 2 and self.best_gain > 0

    cdef void rank_targets(self, const TreeNode* node, int output) noexcept nogil:
        """Find the node's median, and use the rows' ranks as targets for the scan."""
        cdef RankedRow* ranked = &self.ranked[output * self.spare.size() + node.start]
        cdef int64_t* moments = (
            self.search.stats.extras + output * self.search.dataset.n_rows
        )
        cdef Py_ssize_t i, start = 0, end = 0, middle = 0
        cdef double share, before = 0.0, through = 0.0
        cdef int64_t total = 0
        while start < node.n:
            while end < node.n and ranked[end].target == ranked[start].target:
                through += ranked[end].weight
                middle += 2 * through < node.weight
                end += 1
            share = 0.5 * (before + through) / node.weight
            for i in range(start, end):
                moments[ranked[i].row] = moment_of(<int64_t>ranked[i].weight, share)
                total += moments[ranked[i].row]
            start, before = end, through
        self.data.sums[1 + output] = total
        self.rankings[output] = SortedTargets(ranked, middle)
        for i in range(node.n):
            self.errors[ranked[i].row] += ranked[i].weight * fabs(
                ranked[i].target - ranked[middle].target
            )

    cdef bint try_group(self, const int32_t* columns, int width) noexcept nogil:
        """Update the best split from these columns. Return whether any is non-constant."""
        cdef SearchState* search = self.search
        cdef uint64_t min_code, max_code
        cdef bint any_varies = False
        cdef int j, low, high, n_levels
        gather_codes(search, self.data, columns, width, &min_code, &max_code)
        for j in range(width):
            low, high = min_code >> 8 * j & 255, max_code >> 8 * j & 255
            n_levels = search.dataset.n_levels[columns[j]]
            self.shortlists[j].n = 0
            if self.is_solved() or low == high and search.dataset.is_exact[columns[j]]:
                continue
            if search.is_random and n_levels <= FEW_LEVELS:
                any_varies |= self.try_random_split(columns[j], j, low, high)
            elif n_levels:
                any_varies |= self.try_category(columns[j])
            else:
                any_varies |= self.try_bins(columns[j], j)
        # Refining comes last, because a better best split rules out more bins.
        for j in range(width):
            any_varies |= self.refine(columns[j], j)
        return any_varies

    cdef void read_codes(self, int j) noexcept nogil:
        """Assign each row its bin in column `j` of the group."""
        cdef const uint8_t* codes = self.search.scratch + j
        cdef const WeightedSample* samples = self.data.samples
        cdef uint8_t* bin_of = self.bin_of.data()
        cdef Py_ssize_t i
        for i in range(self.data.n):
            bin_of[samples[i].row] = codes[i * GROUP_WIDTH]

    cdef void sum_bins(self, OccupiedBins* bins, bint clear) noexcept nogil:
        """Build the assigned bins' histogram, and give the scan its cumulative sums."""
        cdef SearchState* search = self.search
        cdef DatasetView dataset = search.dataset
        cdef int32_t column = 0
        dataset.codes, dataset.n_columns = self.bin_of.data(), 1
        bins.histograms = search.histograms
        if self.data.n <= MARKED_ROWS:
            fill_histograms(
                self.data.samples, self.data.n, &dataset, &search.stats, &column, 1,
                search.histograms, 1, search.masks, True,
            )
            list_marked_bins(bins, search.masks)
        else:
            fill_histograms(
                self.data.samples, self.data.n, &dataset, &search.stats, &column, 1,
                search.histograms, 1, NULL, False,
            )
            list_nonempty_bins(bins, MISSING, search.scan.stats, 1)
        accumulate_bins(&search.scan, bins, clear)

    cdef int try_candidates(
        self, const OccupiedBins* bins, int column, double reliability
    ) noexcept nogil:
        """Return the candidate that beats the best split, or -1.

        The split is updated, except for its threshold or level sets.
        """
        cdef SplitScan* scan = &self.search.scan
        cdef MedianTracker* tracker = &self.tracker
        cdef SplitInfo* best = self.best
        cdef int k, side, n_candidates, candidate = -1
        cdef int direction = direction_of(self.search, column)
        cdef double gain
        cdef Py_ssize_t output
        scan.directions[0] = scan.direction_mask = 0  # constraints apply to medians
        tracker.n_bins, tracker.wants_medians = bins.n + bins.has_missing, direction
        # Try missing values on the right, where they may be alone, and then on the left.
        for side in range(1 + bins.has_missing):
            n_candidates = tracker.n_bins - 1 - side
            if n_candidates < 1 or best_candidate_by_rank(scan, n_candidates, side) < 0:
                continue
            tracker.n_fixed = side
            tracker.order[0] = tracker.order[bins.n] = MISSING
            memcpy(&tracker.order[side], bins.order, bins.n)
            for k in range(n_candidates):
                tracker.gains[k] = tracker.shifts[k] = 0.0
            for output in range(self.search.dataset.n_outputs):
                add_gains(tracker, scan, self.rankings[output])
            for k in range(n_candidates):
                if scan.costs[k] == INFINITY or direction and not (
                    self.lower <= tracker.medians[direction < 0][k]
                    <= tracker.medians[direction > 0][k] <= self.upper
                ):
                    continue
                # Splitting off the missing values uses no order of levels, so its gain is
                # not discounted.
                gain = tracker.gains[k] * (1.0 if k == bins.n - 1 else reliability)
                if k + 1 < bins.n:
                    update_potential_gains(self.summaries, bins, scan, tracker, k)
                if is_clearly_below(gain, self.best_gain) or (
                    not is_clearly_above(gain, self.best_gain)
                    and reliability * scan.costs[k] >= self.best_rank_cost
                ):
                    continue
                self.best_gain, self.best_rank_cost = gain, reliability * scan.costs[k]
                best.cost, best.discount = -gain, tracker.gains[k] - gain
                candidate, best.missing_left = k, side
        if candidate >= 0:
            best.column, best.saw_missing, best.levels = column, bins.has_missing, -1
            best.needs_refining = best.first_undecided = best.first_right = 0
        return candidate

    cdef void try_thresholds(
        self, OccupiedBins* bins, int column, Shortlist* shortlist, const uint8_t* is_merged
    ) noexcept nogil:
        """Try thresholds between bins, and shortlist bins that may hide a better one."""
        cdef Py_ssize_t i, row
        cdef int k
        self.sum_bins(bins, True)
        for k in range(bins.n):
            self.summaries[bins.order[k]] = BinSummary(0, 0.0, 0.0)
        k = self.try_candidates(bins, column, 1.0)
        if k >= 0:
            self.best.threshold = threshold_of(bins, k)
            self.best.needs_refining = not is_merged and k + 1 < bins.n and (
                holds_many_values(bins, k) | holds_many_values(bins, k + 1)
            )
            if self.best.needs_refining:
                self.best.first_undecided = bins.order[k]
                self.best.first_right = bins.order[k + 1] + 1
        shortlist.n = 0
        if self.search.dataset.is_exact[column] or (
            bins.n + bins.has_missing == self.data.n
        ):
            return

        for i in range(self.data.n):
            row = self.data.samples[i].row
            self.summaries[self.bin_of[row]].n_rows += 1
            self.summaries[self.bin_of[row]].error += self.errors[row]
        fill_shortlist(
            shortlist, self.summaries, bins, self.search.scan.cumulative, is_merged,
            self.data.n, self.best_gain,
        )

    cdef bint try_bins(self, int column, int j) noexcept nogil:
        """Try column `j` of the group by bins. Return whether it occupies several."""
        cdef OccupiedBins bins
        use_bins(&bins, self.search, column)
        self.read_codes(j)
        self.try_thresholds(&bins, column, &self.shortlists[j], NULL)
        return bins.n + bins.has_missing > 1

    cdef bint refine(self, int column, int j) noexcept nogil:
        """Try raw values in the shortlisted bins. Return whether the rows differ."""
        cdef Shortlist* shortlist = &self.shortlists[j]
        cdef uint8_t[N_CODES] is_merged
        cdef OccupiedBins bins
        if not keep_promising(shortlist, self.best_gain):
            return False
        use_bins(&bins, self.search, column)
        self.read_codes(j)
        while keep_promising(shortlist, self.best_gain):
            subdivide(
                &self.search.dataset, self.data, column, shortlist, &bins,
                self.bin_of.data(), is_merged, self.lowest, self.highest,
                self.keyed.data(),
            )
            self.try_thresholds(&bins, column, shortlist, is_merged)
        return bins.n + bins.has_missing > 1

    cdef bint try_random_split(
        self, int column, int j, int min_code, int max_code
    ) noexcept nogil:
        cdef SearchState* search = self.search
        cdef OccupiedBins bins
        cdef SplitInfo split
        cdef uint64_t salt = 0
        cdef Py_ssize_t i
        split.column = column
        cdef int limit = draw_split(search, self.data, j, min_code, max_code, &split, &salt)
        if limit == 0:
            return False
        for i in range(self.data.n):
            self.bin_of[self.data.samples[i].row] = (
                search.scratch[i * GROUP_WIDTH + j] >= limit
            )
        self.sum_bins(&bins, True)
        if self.try_candidates(&bins, column, 1.0) >= 0:
            split.cost = self.best.cost
            self.best[0] = split
            if split.levels >= 0:
                write_drawn_sets(search, self.data, self.best, salt)
            elif split.first_right:
                move_between_bins(search, self.best)
        return True

    cdef bint try_category(self, int column) noexcept nogil:
        """Scan the levels by mean rank and by median, as neither order is always best.

        Return whether the column gains more than chance would.
        """
        cdef SearchState* search = self.search
        cdef OccupiedBins bins
        cdef bint has_many_levels = search.dataset.n_levels[column] > FEW_LEVELS
        cdef int order, n_levels, output = 0, n_outputs = search.dataset.n_outputs
        cdef double reliability = 0.0
        cdef Py_ssize_t i
        for order in range(1 if has_many_levels else min(n_outputs, MAX_ORDERS)):
            n_levels = list_levels(search, self.data, column)
            if n_levels + ((search.levels - 1).stamp == search.level_stamp) < 2:
                return False
            if order == 0:
                output = next_below(&search.random_state, n_outputs)
            output = (output + 1) % n_outputs
            reliability = measure_levels(search, self.data, n_levels, 1 + output)
            if has_many_levels:
                reliability = max(reliability, top_level_reliability(search, n_levels))
            else:
                reliability = 1.0
            order_levels(search, n_levels, reliability, &bins)
            for i in range(self.data.n):
                self.bin_of[self.data.samples[i].row] = (
                    search.levels[<Py_ssize_t>search.fine_bins.values[i]].bin
                )
            self.sum_bins(&bins, False)
            self.try_levels(&bins, column, n_levels, reliability)
            order_by_medians(
                &bins, self.rankings[output].ranked, self.data.n, self.bin_of.data(),
                self.keyed.data(),
            )
            accumulate_bins(&search.scan, &bins, True)
            if bins.n > 2:
                self.try_levels(&bins, column, n_levels, reliability)
        return reliability > 0

    cdef void try_levels(
        self, const OccupiedBins* bins, int column, int n_levels, double reliability
    ) noexcept nogil:
        """Scan the levels in their current order, and write the sets of a winning split."""
        cdef SearchState* search = self.search
        cdef KeyedIndex* keyed = search.keyed
        cdef uint8_t[N_CODES] goes_left
        cdef int k, n_left = 0, candidate = self.try_candidates(bins, column, reliability)
        if candidate < 0:
            return
        for k in range(bins.n):
            goes_left[bins.order[k]] = k <= candidate
        for k in range(n_levels):
            if goes_left[search.levels[keyed[k].second].bin]:
                keyed[k], keyed[n_left] = keyed[n_left], keyed[k]
                n_left += 1
        write_level_sets(search, n_left, n_levels, self.best)


cdef inline void use_bins(
    OccupiedBins* bins, const SearchState* search, Py_ssize_t column
) noexcept nogil:
    bins.lowest = search.dataset.bins.lowest + search.dataset.bins.starts[column]
    bins.highest = search.dataset.bins.highest + search.dataset.bins.starts[column]


cdef inline int best_candidate_by_rank(
    SplitScan* scan, int n_candidates, bint missing_left
) noexcept nogil:
    """Run the general scan on ranks, with the missing values on the given side."""
    cdef int position
    for position in range(scan.n_stats):
        scan.base[position] = scan.missing[position] if missing_left else 0.0
    return best_candidate(scan, n_candidates, INFINITY)
