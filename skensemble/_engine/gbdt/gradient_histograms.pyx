"""The sums of gradients and Hessians: whole histograms, made by a team of threads."""
cimport cython
from libc.math cimport INFINITY, ceil
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memset
from libcpp.vector cimport vector

from ..tree.histogram cimport PLANE, Entry, Lanes
from ..tree.categorical_split cimport FEW_LEVELS
from ..common.buffer cimport Buffer
from ..tree.criteria cimport NEWTON, Penalty, leaf_score
from .gradient_split cimport read_split, scan_column
from .cumulative_histogram cimport AHEAD, CUT_PADDING, Group, Place
from ..common.splitmix cimport next_below
from .quantized_gradients cimport (
    Extent, Gradients, choose_scales, count_blocks, measure_blocks, write_blocks,
)
from ..tree.nodes cimport Node
from ..common.portable cimport Pair, bits_of, from_bits, make_pair, vectorized
from ..tree.search_state cimport Search, Span, direction_of
from .row_partition cimport (
    PULL_LANES, Division, Reading, Shard, add_shards, divide_shard, read_shard,
)
from ..tree.histogram_builder cimport Family, Source
from ..tree.splits cimport Split
from .node_task cimport (
    LEAD_SPACING, TILE_ROWS, Child, Lead, Survey, fill_rows, keep_better, visit_groups,
)
from ..binning.dataset cimport Table
from ..common.thread_pool cimport OWNED_ROWS, Team

import numpy as np


cdef enum:
    POOL_BYTES = 256 * 1024 * 1024  # beyond this, waiting nodes give up their cuts
    ROWS_WORTH_THREADS = 2048
    ROWS_WORTH_DIVIDING = 512
    CELLS_WORTH_THREADS = 4096
    CELLS_FOR_A_CUT = 3  # what a cut costs, beside adding a cell to its bucket

# `skensemble._data.histogram_layout` fills an array of this struct.
cdef Place any_column
COLUMN_LAYOUT_DTYPE = np.asarray(<Place[:1]>&any_column).dtype
globals().update(PLANE=PLANE, FEW_LEVELS=FEW_LEVELS)


cdef vectorized measure_task(void* job, int part, int n_parts) noexcept nogil:
    measure_blocks(<Gradients*>job, part, n_parts)


cdef vectorized write_task(void* job, int part, int n_parts) noexcept nogil:
    write_blocks(<Gradients*>job, part, n_parts)


cdef vectorized divide_task(void* job, int part, int n_parts) noexcept nogil:
    divide_shard(<Division*>job, part, n_parts)


cdef vectorized read_task(void* job, int part, int n_parts) noexcept nogil:
    read_shard(<Reading*>job, part, n_parts)


cdef vectorized fill_task(void* job, int part, int n_parts) noexcept nogil:
    fill_rows(<Survey*>job, part, n_parts)


cdef vectorized visit_task(void* job, int part, int n_parts) noexcept nogil:
    visit_groups(<Survey*>job, part, n_parts)


cdef vectorized scan_task(
    Search* search, Span span, const Place* place, const Child* node, int count_bits,
    Split* best,
) noexcept nogil:
    scan_column(search, span, place, node, count_bits, best)


@cython.final
cdef class NewtonSource(Source):
    """Serves one table, whose columns `layout` arranges for the team."""

    cdef Team team
    cdef object layout, bag_arrays
    cdef const uint8_t[:, ::1] by_column
    cdef const int32_t[::1] place_of  # each column, or -1 if it is constant
    cdef double l1, l2, least_curvature, longest_step
    cdef Buffer entry_memory, bucket_memory
    cdef vector[Extent] extents
    cdef vector[Group] groups
    cdef vector[Shard] shards  # node after node
    cdef vector[Search] searches
    cdef Gradients gradients
    cdef Survey survey
    cdef Py_ssize_t n_places, n_cuts
    cdef vector[vector[int64_t]] slots
    cdef vector[int] idle

    # Of the two nodes last furnished.
    cdef Node* nodes
    cdef Child[2] children
    cdef Lead[2] leads
    cdef vector[uint8_t] is_screened[2]
    cdef vector[int32_t] unscreened[2]  # the drawn places that need the usual scan

    def __init__(self, layout, Team team, l1, l2, least_curvature, longest_step):
        cdef const Place[::1] places = layout.places
        cdef const int32_t[::1] first_groups = layout.first_groups
        self.layout, self.team, self.place_of = layout, team, layout.place_of
        self.by_column = layout.by_column
        self.l1, self.l2 = l1, l2
        self.least_curvature, self.longest_step = least_curvature, longest_step
        for group in layout.groups:
            self.groups.push_back(view_group(group))
        self.survey.places, self.n_places = &places[0], len(places) - 1
        self.survey.groups, self.survey.first_groups = self.groups.data(), &first_groups[0]
        self.survey.n_threads = team.n_threads
        self.survey.n_buckets = self.survey.places[self.n_places].first_bucket + 8
        self.n_cuts = self.survey.places[self.n_places].first_cut
        self.entry_memory, self.bucket_memory = Buffer(), Buffer()
        cdef Py_ssize_t size = team.n_threads * self.survey.n_buckets * sizeof(Pair)
        self.survey.buckets = <Pair*>memset(self.bucket_memory.reserve(size), 0, size)

    def aim(
        self, const double[::1] pulls, const double[::1] curvatures,
        const int32_t[::1] rows,
    ):
        """Take the next tree's negative gradients and Hessians, and its rows or None."""
        self.bag_arrays = [pulls, curvatures, rows, None]
        self.gradients.pulls, self.gradients.curvatures = &pulls[0], &curvatures[0]
        self.gradients.rows = NULL
        self.gradients.n = pulls.shape[0]
        if rows is not None:
            self.gradients.rows, self.gradients.n = &rows[0], rows.shape[0]

    cdef int visit(self, Table table, const double[::1] weights) except -1:
        if self.objective.criterion != NEWTON:
            raise ValueError("Gradient histograms need the criterion 'newton'.")
        if weights is not None and weights.shape[0] != self.gradients.n:
            raise ValueError("The rows and their weights differ in number.")
        self.table, self.bag_arrays[3] = table, weights
        self.gradients.weights = NULL
        if weights is not None:
            self.gradients.weights = &weights[0]
        self.survey.limits.count_bits = int(self.gradients.n).bit_length()
        self.splitter.search.keeps_to_bins = True
        if self.by_column is not None:
            self.splitter.search.by_column = &self.by_column[0, 0]
        return 0

    cdef int lay_lanes(self, Lanes* lanes, bint counts_rows) except -1 nogil:
        lanes[0] = Lanes(
            1, PULL_LANES - 1, PULL_LANES - 1, NULL, self.survey.limits.count_bits
        )
        return 0

    cdef int plant(self, Node* root, int64_t* sums) except -1 nogil:
        cdef Gradients* bag = &self.gradients
        cdef int slot
        self.entries = <Entry*>self.entry_memory.reserve((bag.n + AHEAD) * sizeof(Entry))
        memset(self.entries + bag.n, 0, AHEAD * sizeof(Entry))
        self.extents.resize(count_blocks(bag.n))
        bag.extents, self.n_entries = self.extents.data(), bag.n
        self.deal_rows()
        bag.shards, bag.search = self.shards.data(), &self.splitter.search
        self.team.run(measure_task, bag, bag.n >= ROWS_WORTH_THREADS)
        choose_scales(bag, self.survey.limits.count_bits)
        self.team.run(write_task, bag, bag.n >= ROWS_WORTH_THREADS)
        add_shards(bag.shards, self.team.n_threads, sums)

        self.unit = 1.0 / bag.curvature_scale
        self.objective.step_unit = bag.curvature_scale / bag.pull_scale
        self.objective.longest_step = self.longest_step
        self.objective.penalty = self.splitter.search.scan.penalty = Penalty(
            min(self.l1 * bag.pull_scale, 1e100), min(self.l2 * bag.curvature_scale, 1e100)
        )
        self.idle.clear()
        for slot in range(<int>self.slots.size()):
            self.idle.push_back(slot)
        root.slot = -1
        return 0

    cdef int deal_rows(self) except -1 nogil:
        """Give each thread its shard of the root, and as much working memory."""
        cdef Search* search = &self.splitter.search
        cdef Py_ssize_t part, n, start = 0, n_threads = self.team.n_threads
        cdef Py_ssize_t n_turns = self.n_entries // (OWNED_ROWS * n_threads)
        cdef Py_ssize_t n_rest = self.n_entries % (OWNED_ROWS * n_threads)
        self.shards.resize(n_threads)
        self.searches.resize(n_threads)
        for part in range(n_threads):
            n = n_turns * OWNED_ROWS + min(max(n_rest - part * OWNED_ROWS, 0), OWNED_ROWS)
            self.shards[part].entries, self.shards[part].n = self.entries + start, n
            if self.searches[part].rows.n_rows == 0:  # The table stays the same.
                self.searches[part] = search[0]
            self.searches[part].lanes = search.lanes
            self.searches[part].scratch = search.scratch + 4 * start
            self.searches[part].zoom.values = search.zoom.values + start
            start += n
        return 0

    cdef int divide(self, Span span, Family* family) except -1 nogil:
        cdef Py_ssize_t side, first = self.shards.size(), n_threads = self.team.n_threads
        cdef Division job
        self.shards.resize(first + 2 * n_threads)
        job.searches = self.searches.data()
        job.level_sets = self.splitter.search.level_sets
        job.shards, job.children = &self.shards[family.parent.start], &self.shards[first]
        job.split = family.parent.split
        # Spreading out a sparse column writes to all threads' rows.
        self.team.run(
            divide_task, &job,
            span.n >= ROWS_WORTH_DIVIDING and self.table.rows.codes != NULL,
        )
        for side in range(2):
            add_shards(job.children + side * n_threads, n_threads, family.spans[side].sums)
            family.spans[side].n = family.spans[side].sums[PULL_LANES - 1]
            family.children[side].start = first + side * n_threads
        return 0

    cdef void read_leaves(
        self, const Node* nodes, Py_ssize_t n_nodes, int32_t[::1] leaves
    ) noexcept nogil:
        cdef Reading job = Reading(
            nodes, n_nodes, leaves.shape[0], self.shards.data(), &leaves[0]
        )
        self.team.run(read_task, &job, job.n_rows >= ROWS_WORTH_THREADS)

    cdef int count_parts(self) noexcept nogil:
        return self.team.n_threads

    cdef Span part_of(self, const Node* node, int part) noexcept nogil:
        cdef const Shard* shard = &self.shards[node.start + part]
        return Span(shard.entries, shard.n, NULL)

    cdef int acquire(self) except -1 nogil:
        cdef int slot = self.slots.size()
        if self.idle.empty():
            self.slots.resize(slot + 1)
            self.slots[slot].resize(2 * (self.n_cuts + CUT_PADDING))
            self.idle.reserve(slot + 1)
        else:
            slot = self.idle.back()
            self.idle.pop_back()
        return slot

    cdef void release(self, Node* node) noexcept nogil:
        if node.slot >= 0:
            self.idle.push_back(node.slot)
        node.slot = -1

    cdef int furnish(self, Family* family) except -1 nogil:
        cdef Node* nodes = family.children
        cdef int child, small = family.parent != NULL and nodes[0].n > nodes[1].n
        cdef bint inherits = (
            family.parent != NULL and family.parent.slot >= 0 and family.splits[1 - small]
        )
        self.nodes = nodes
        if inherits:
            nodes[1 - small].slot = family.parent.slot
        elif family.parent:
            self.release(family.parent)
        else:
            self.set_limits()
        for child in range(2):
            if family.splits[child] or inherits:
                self.enter(child, family.spans[child], family.splits[child])
        if inherits:
            self.look(small, True, True)
            if not family.splits[small]:
                self.release(&nodes[small])
            return 0
        for child in range(2):
            if family.splits[child]:
                self.look(child, True, False)
        return 0

    cdef void set_limits(self) noexcept nogil:
        cdef Search* search = &self.splitter.search
        search.scan.min_weight = max(
            search.scan.min_weight, min(self.least_curvature / self.unit, 1e18)
        )
        self.survey.limits.least_rows = <int64_t>search.scan.min_rows
        self.survey.limits.least_weight = <int64_t>ceil(search.scan.min_weight)
        self.survey.limits.penalty = search.scan.penalty

    cdef int enter(self, int child, Span span, bint is_searched) except -1 nogil:
        cdef Child* own = &self.children[child]
        if self.nodes[child].slot < 0:
            self.nodes[child].slot = self.acquire()
        own.cuts.pulls = self.slots[self.nodes[child].slot].data()
        own.cuts.words = own.cuts.pulls + self.n_cuts + CUT_PADDING
        own.total = make_pair(
            span.sums[1], (span.sums[0] << self.survey.limits.count_bits) + span.n
        )
        own.is_screened = NULL
        # A split must beat the node by more than rounding does.
        self.leads[child] = Lead(
            bits_of(self.own_score(span) * (1 + 1e-12)) + 1, -1, -1
        )
        if is_searched:
            self.draw_columns(child, self.splitter.search.max_features)
        return 0

    cdef inline double own_score(self, Span span) noexcept nogil:
        return leaf_score(self.objective.penalty, span.sums[1], span.sums[0])

    cdef int draw_columns(self, int child, Py_ssize_t n_drawn) except -1 nogil:
        cdef Search* search = &self.splitter.search
        cdef int32_t* columns = search.columns
        cdef Py_ssize_t j, other, place
        cdef bint is_all = n_drawn == search.n_columns
        # Without a draw, the first answer stands for good.
        if search.max_features < search.n_columns or self.is_screened[child].empty():
            self.is_screened[child].assign(self.n_places + 1, 0)
            self.unscreened[child].clear()
            for j in range(n_drawn):
                if not is_all:
                    other = j + next_below(&search.random_state, search.n_columns - j)
                    columns[j], columns[other] = columns[other], columns[j]
                place = self.place_of[columns[j]]
                if place < 0:
                    continue
                if search.rows.n_levels[columns[j]] or direction_of(search, columns[j]):
                    self.unscreened[child].push_back(place)
                else:
                    self.is_screened[child][place] = True
        self.children[child].is_screened = self.is_screened[child].data()
        return 0

    cdef void look(self, int child, bint fills, bint at_sibling) noexcept nogil:
        """Improve the leads. Unless it `fills`, the child has its cuts already."""
        cdef Survey* survey = &self.survey
        cdef int part, side, n_threads = self.team.n_threads
        cdef Py_ssize_t n_rows = self.nodes[child].n * fills
        survey.shards = NULL
        survey.n_filled = 0
        if fills:
            survey.shards = &self.shards[self.nodes[child].start]
        for side in range(2):
            survey.children[side] = self.children[child ^ side]
            survey.to_beat[side] = self.leads[child ^ side]
        if not at_sibling:
            survey.children[1].cuts.pulls = survey.children[1].is_screened = NULL
        # Threads hand each other either their rows or their buckets, whichever are fewer.
        cdef Py_ssize_t many_rows = (self.n_cuts + 1000) * n_threads // 4
        if n_rows > (TILE_ROWS if n_threads == 1 else many_rows):
            self.team.run(fill_task, survey, True)
            survey.n_filled, survey.are_stale = n_threads, False
        self.team.run(
            visit_task, survey,
            n_rows * self.n_places + CELLS_FOR_A_CUT * self.n_cuts >= CELLS_WORTH_THREADS,
        )
        survey.are_stale = survey.n_filled > 1
        for part in range(n_threads):
            for side in range(1 + at_sibling):
                keep_better(
                    survey.places, &self.leads[child ^ side],
                    survey.leads[LEAD_SPACING * (part + 1) - 2 + side],
                )

    cdef int find(self, Node* node, Span span) except -1 nogil:
        cdef Search* search = &self.splitter.search
        cdef int child = node - self.nodes
        self.settle(child, span, &node.split)
        if node.split.cost == INFINITY and search.max_features < search.n_columns:
            self.draw_columns(child, search.n_columns)
            self.look(child, False, False)
            self.settle(child, span, &node.split)
        if 16 * self.n_cuts * (self.slots.size() - self.idle.size()) > POOL_BYTES:
            self.release(node)
        return 0

    cdef int settle(self, int child, Span span, Split* best) except -1 nogil:
        """Make a split of the lead, unless an unscreened column beats it."""
        cdef Search* search = &self.splitter.search
        cdef Lead lead = self.leads[child]
        cdef int place, count_bits = self.survey.limits.count_bits
        cdef double to_beat = self.own_score(span) - from_bits(lead.score)
        best.cost, best.levels = to_beat, -1
        if lead.place >= 0:
            read_split(
                search, self.survey.places + lead.place, &self.children[child], count_bits,
                lead.cut, best,
            )
        self.splitter.begin(span)
        for place in self.unscreened[child]:
            scan_task(
                search, span, self.survey.places + place, &self.children[child], count_bits,
                best,
            )
        if lead.place < 0 and best.cost == to_beat:
            best.cost = INFINITY
        return self.splitter.keep(best)


cdef Group view_group(group) except *:
    cdef const uint8_t[:, :] codes = group.codes
    cdef const int64_t[::1] starts = group.starts
    cdef const int32_t[::1] buckets = group.buckets
    if codes is None:
        return Group(group.first, group.end, NULL, 0, &starts[0], &buckets[0])
    return Group(group.first, group.end, &codes[0, 0], codes.strides[0], NULL, NULL)
