"""The histogram builder of gradient boosting, which runs on a thread pool.

`cumulative_histogram.pxd` explains the terms.
"""
cimport cython
from libc.math cimport INFINITY, ceil
from libc.stdint cimport int32_t, int64_t, uint8_t
from libc.string cimport memset
from libcpp.vector cimport vector

from ..binning.dataset cimport BinnedDataset
from ..common.buffer cimport Buffer
from ..common.portable cimport (
    SumPair, bits_of, from_bits, make_pair, run_vectorized, vectorized,
)
from ..common.splitmix cimport next_below
from ..common.thread_pool cimport CHUNK_ROWS, ThreadPool
from ..tree.categorical_split cimport FEW_LEVELS
from ..tree.criteria cimport NEWTON, Penalty, leaf_score
from ..tree.histogram cimport HISTOGRAM_SIZE, StatLayout, WeightedSample
from ..tree.histogram_builder cimport Siblings, HistogramBuilder
from ..tree.nodes cimport TreeNode
from ..tree.search_state cimport NodeData, SearchState, direction_of
from ..tree.splits cimport SplitInfo
from .cumulative_histogram cimport (
    CANDIDATE_PADDING, PREFETCH_DISTANCE, ColumnGroupView, ColumnLayout,
)
from .gradient_split cimport move_to_edge, read_split, scan_column
from .node_task cimport (
    BEST_SPACING, TILE_ROWS, ChildHistogram, NodeTask, ScoredCandidate, fill_rows,
    keep_better, process_groups,
)
from .quantized_gradients cimport (
    BlockTotals, GradientTask, choose_scales, count_blocks, quantize_blocks, sum_blocks,
)
from .row_partition cimport (
    N_GRADIENT_STATS, LeafTask, PartitionTask, RowPartition, add_partitions,
    split_partition, write_partition_leaves,
)

import numpy as np


cdef enum:
    POOL_BYTES = 256 * 1024 * 1024  # beyond this, open nodes release their histograms
    MIN_ROWS_FOR_THREADS = 2048
    MIN_ROWS_FOR_THREADED_SPLIT = 512
    MIN_WORK_FOR_THREADS = 4096
    WORK_PER_CANDIDATE = 3  # the cost of a candidate, relative to adding a value to its bin

# `skensemble._data.histogram_layout` fills an array of this struct.
cdef ColumnLayout any_column
COLUMN_LAYOUT_DTYPE = np.asarray(<ColumnLayout[:1]>&any_column).dtype
globals().update(HISTOGRAM_SIZE=HISTOGRAM_SIZE, FEW_LEVELS=FEW_LEVELS)


cdef inline void totals_task(void* job, int part, int n_parts) noexcept nogil:
    sum_blocks(<GradientTask*>job, part, n_parts)


cdef inline void quantize_task(void* job, int part, int n_parts) noexcept nogil:
    quantize_blocks(<GradientTask*>job, part, n_parts)


cdef inline void partition_task(void* job, int part, int n_parts) noexcept nogil:
    split_partition(<PartitionTask*>job, part, n_parts)


cdef inline void leaf_task(void* job, int part, int n_parts) noexcept nogil:
    write_partition_leaves(<LeafTask*>job, part, n_parts)


cdef inline void fill_task(void* job, int part, int n_parts) noexcept nogil:
    fill_rows(<NodeTask*>job, part, n_parts)


cdef inline void process_task(void* job, int part, int n_parts) noexcept nogil:
    process_groups(<NodeTask*>job, part, n_parts)


@cython.final
cdef class GradientHistogramBuilder(HistogramBuilder):
    """Serves the dataset whose columns a layout has arranged for the threads."""

    cdef ThreadPool thread_pool
    cdef object layout, bag_arrays
    cdef const int32_t[::1] position_of  # per column, or -1 if it is constant
    cdef double l1, l2, min_hessian, max_step
    cdef bint on_edges
    cdef Buffer sample_memory, bin_memory
    cdef vector[BlockTotals] block_totals
    cdef vector[ColumnGroupView] groups
    cdef vector[RowPartition] partitions  # node after node
    cdef vector[SearchState] searches
    cdef GradientTask gradients
    cdef NodeTask task
    cdef Py_ssize_t n_positions, n_candidates
    cdef vector[vector[int64_t]] slots
    cdef vector[int] idle

    # The two nodes of the latest `build_histograms`.
    cdef TreeNode* nodes
    cdef ChildHistogram[2] children
    cdef ScoredCandidate[2] bests
    cdef vector[uint8_t] in_fast_scan[2]
    cdef vector[int32_t] for_general_scan[2]  # the positions of the other drawn columns
    cdef bint[2] lists_all_columns

    def __init__(self, ThreadPool thread_pool, l1, l2, min_hessian, max_step, on_edges):
        """With `on_edges`, a threshold never lies within a bin, even an empty one."""
        self.thread_pool, self.on_edges = thread_pool, on_edges
        self.l1, self.l2 = l1, l2
        self.min_hessian, self.max_step = min_hessian, max_step
        self.sample_memory, self.bin_memory = Buffer(), Buffer()

    def set_layout(self, layout):
        """Serve the dataset of this layout from now on."""
        cdef const ColumnLayout[::1] layouts = layout.column_layouts
        cdef const int32_t[::1] first_groups = layout.first_groups
        cdef Py_ssize_t slot
        self.layout = layout
        self.position_of = layout.position_of
        self.groups.clear()
        for group in layout.groups:
            self.groups.push_back(view_group(group))
        self.task.layouts, self.n_positions = &layouts[0], len(layouts) - 1
        self.task.groups, self.task.first_groups = self.groups.data(), &first_groups[0]
        self.task.n_threads = self.thread_pool.n_threads
        self.task.n_bins = self.task.layouts[self.n_positions].first_bin + 8
        self.n_candidates = self.task.layouts[self.n_positions].first_candidate
        cdef Py_ssize_t size = self.task.n_threads * self.task.n_bins * sizeof(SumPair)
        self.task.bins = <SumPair*>memset(self.bin_memory.reserve(size), 0, size)
        for slot in range(<Py_ssize_t>self.slots.size()):
            self.slots[slot].resize(2 * (self.n_candidates + CANDIDATE_PADDING))
        self.searches.clear()
        self.lists_all_columns[0] = self.lists_all_columns[1] = False

    def set_gradients(
        self, const double[::1] neg_gradients, const double[::1] hessians,
        const int32_t[::1] rows,
    ):
        """Set the next tree's negative gradients, Hessians and rows (None for all)."""
        self.bag_arrays = [neg_gradients, hessians, rows, None]
        self.gradients.neg_gradients = &neg_gradients[0]
        self.gradients.hessians = &hessians[0]
        self.gradients.rows = NULL
        self.gradients.n = neg_gradients.shape[0]
        if rows is not None:
            self.gradients.rows, self.gradients.n = &rows[0], rows.shape[0]

    cdef int set_dataset(self, BinnedDataset dataset, const double[::1] weights) except -1:
        if self.objective.criterion != NEWTON:
            raise ValueError("Gradient histograms need the criterion 'newton'.")
        if weights is not None and weights.shape[0] != self.gradients.n:
            raise ValueError("The rows and their weights differ in number.")
        self.dataset, self.bag_arrays[3] = dataset, weights
        self.gradients.weights = NULL
        if weights is not None:
            self.gradients.weights = &weights[0]
        self.task.limits.count_bits = int(self.gradients.n).bit_length()
        self.splitter.search.never_refines = True
        return 0

    cdef int init_stats(self, StatLayout* stats, bint counts_rows) except -1 nogil:
        stats[0] = StatLayout(
            1, N_GRADIENT_STATS - 1, N_GRADIENT_STATS - 1, NULL, self.task.limits.count_bits
        )
        return 0

    cdef int init_root(self, TreeNode* root, int64_t* sums) except -1 nogil:
        cdef GradientTask* gradients = &self.gradients
        cdef int slot
        self.samples = <WeightedSample*>self.sample_memory.reserve(
            (gradients.n + PREFETCH_DISTANCE) * sizeof(WeightedSample)
        )
        memset(self.samples + gradients.n, 0, PREFETCH_DISTANCE * sizeof(WeightedSample))
        self.block_totals.resize(count_blocks(gradients.n))
        gradients.block_totals, self.n_samples = self.block_totals.data(), gradients.n
        self.assign_rows()
        gradients.partitions = self.partitions.data()
        gradients.search = &self.splitter.search
        self.thread_pool.run(
            vectorized(totals_task), gradients, gradients.n >= MIN_ROWS_FOR_THREADS
        )
        choose_scales(gradients, self.task.limits.count_bits)
        self.thread_pool.run(
            vectorized(quantize_task), gradients, gradients.n >= MIN_ROWS_FOR_THREADS
        )
        add_partitions(gradients.partitions, self.thread_pool.n_threads, sums)

        self.weight_unit = 1.0 / gradients.hessian_scale
        self.objective.step_unit = gradients.hessian_scale / gradients.gradient_scale
        self.objective.max_step = self.max_step
        self.objective.penalty = self.splitter.search.scan.penalty = Penalty(
            min(self.l1 * gradients.gradient_scale, 1e100),
            min(self.l2 * gradients.hessian_scale, 1e100),
        )
        self.idle.clear()
        for slot in range(<int>self.slots.size()):
            self.idle.push_back(slot)
        root.slot = -1
        return 0

    cdef int assign_rows(self) except -1 nogil:
        """Give each thread its partition of the root's rows, and scratch space for them."""
        cdef SearchState* search = &self.splitter.search
        cdef Py_ssize_t part, n, start = 0, n_threads = self.thread_pool.n_threads
        cdef Py_ssize_t n_rounds = self.n_samples // (CHUNK_ROWS * n_threads)
        cdef Py_ssize_t n_rest = self.n_samples % (CHUNK_ROWS * n_threads)
        self.partitions.resize(n_threads)
        self.searches.resize(n_threads)
        for part in range(n_threads):
            n = n_rounds * CHUNK_ROWS + min(max(n_rest - part * CHUNK_ROWS, 0), CHUNK_ROWS)
            self.partitions[part].samples, self.partitions[part].n = self.samples + start, n
            if self.searches[part].dataset.n_rows == 0:  # It is the layout's first tree.
                self.searches[part] = search[0]
            self.searches[part].stats = search.stats
            self.searches[part].scratch = search.scratch + 4 * start
            self.searches[part].fine_bins.values = search.fine_bins.values + start
            start += n
        return 0

    cdef int apply_split(self, NodeData data, Siblings* siblings) except -1 nogil:
        cdef Py_ssize_t side, first = self.partitions.size()
        cdef Py_ssize_t n_threads = self.thread_pool.n_threads
        cdef PartitionTask job
        self.partitions.resize(first + 2 * n_threads)
        job.searches = self.searches.data()
        job.level_sets = self.splitter.search.level_sets
        job.partitions = &self.partitions[siblings.parent.start]
        job.children = &self.partitions[first]
        job.split = siblings.parent.split
        # Sparse data uses one thread, as expanding a column writes to all threads' rows.
        self.thread_pool.run(
            vectorized(partition_task), &job,
            data.n >= MIN_ROWS_FOR_THREADED_SPLIT and self.dataset.view.codes != NULL,
        )
        for side in range(2):
            add_partitions(
                job.children + side * n_threads, n_threads, siblings.child_data[side].sums
            )
            siblings.child_data[side].n = siblings.child_data[side].sums[
                N_GRADIENT_STATS - 1
            ]
            siblings.children[side].start = first + side * n_threads
        return 0

    cdef void write_leaf_indices(
        self, const TreeNode* nodes, Py_ssize_t n_nodes, int32_t[::1] leaves
    ) noexcept nogil:
        cdef LeafTask job = LeafTask(
            nodes, n_nodes, leaves.shape[0], self.partitions.data(), &leaves[0]
        )
        self.thread_pool.run(
            vectorized(leaf_task), &job, job.n_rows >= MIN_ROWS_FOR_THREADS
        )

    cdef int count_partitions(self) noexcept nogil:
        return self.thread_pool.n_threads

    cdef NodeData partition_of(self, const TreeNode* node, int part) noexcept nogil:
        cdef const RowPartition* partition = &self.partitions[node.start + part]
        return NodeData(partition.samples, partition.n, NULL)

    cdef int acquire(self) except -1 nogil:
        cdef int slot = self.slots.size()
        if self.idle.empty():
            self.slots.resize(slot + 1)
            self.slots[slot].resize(2 * (self.n_candidates + CANDIDATE_PADDING))
            self.idle.reserve(slot + 1)
        else:
            slot = self.idle.back()
            self.idle.pop_back()
        return slot

    cdef void release(self, TreeNode* node) noexcept nogil:
        if node.slot >= 0:
            self.idle.push_back(node.slot)
        node.slot = -1

    cdef int build_histograms(self, Siblings* siblings) except -1 nogil:
        cdef TreeNode* nodes = siblings.children
        cdef int child, small = siblings.parent != NULL and nodes[0].n > nodes[1].n
        cdef bint inherits = (
            siblings.parent != NULL
            and siblings.parent.slot >= 0
            and siblings.is_splittable[1 - small]
        )
        self.nodes = nodes
        if inherits:
            nodes[1 - small].slot = siblings.parent.slot
        elif siblings.parent:
            self.release(siblings.parent)
        else:
            self.set_limits()
        for child in range(2):
            if siblings.is_splittable[child] or inherits:
                self.init_child(
                    child, siblings.child_data[child], siblings.is_splittable[child]
                )
        if inherits:
            self.run_node_task(small, True, True)
            if not siblings.is_splittable[small]:
                self.release(&nodes[small])
            return 0
        for child in range(2):
            if siblings.is_splittable[child]:
                self.run_node_task(child, True, False)
        return 0

    cdef void set_limits(self) noexcept nogil:
        cdef SearchState* search = &self.splitter.search
        search.scan.min_weight = max(
            search.scan.min_weight, min(self.min_hessian / self.weight_unit, 1e18)
        )
        self.task.limits.min_rows = <int64_t>search.scan.min_rows
        self.task.limits.min_hessian = <int64_t>ceil(search.scan.min_weight)
        self.task.limits.penalty = search.scan.penalty

    cdef int init_child(self, int child, NodeData data, bint is_searched) except -1 nogil:
        cdef ChildHistogram* histogram = &self.children[child]
        if self.nodes[child].slot < 0:
            self.nodes[child].slot = self.acquire()
        histogram.cumulative.neg_gradients = self.slots[self.nodes[child].slot].data()
        histogram.cumulative.hessian_counts = (
            histogram.cumulative.neg_gradients + self.n_candidates + CANDIDATE_PADDING
        )
        histogram.total = make_pair(
            data.sums[1], (data.sums[0] << self.task.limits.count_bits) + data.n
        )
        histogram.in_fast_scan = NULL
        # A split must beat the node's own score by more than rounding error.
        self.bests[child] = ScoredCandidate(
            bits_of(self.node_score(data) * (1 + 1e-12)) + 1, -1, -1
        )
        if is_searched:
            self.draw_columns(child, self.splitter.search.max_features)
        return 0

    cdef inline double node_score(self, NodeData data) noexcept nogil:
        return leaf_score(self.objective.penalty, data.sums[1], data.sums[0])

    cdef int draw_columns(self, int child, Py_ssize_t n_drawn) except -1 nogil:
        """Draw a child's columns, and assign each to the fast or the general scan."""
        cdef SearchState* search = &self.splitter.search
        cdef int32_t* columns = search.columns
        cdef Py_ssize_t j, other, position
        cdef bint is_all = n_drawn == search.n_columns
        cdef bint uses_all = search.max_features == search.dataset.n_columns
        # If all columns are always used, this is needed only once.
        if not (uses_all and self.lists_all_columns[child]):
            self.lists_all_columns[child] = uses_all
            self.in_fast_scan[child].assign(self.n_positions + 1, 0)
            self.for_general_scan[child].clear()
            for j in range(n_drawn):
                if not is_all:
                    other = j + next_below(&search.random_state, search.n_columns - j)
                    columns[j], columns[other] = columns[other], columns[j]
                position = self.position_of[columns[j]]
                if position < 0:
                    continue
                if search.dataset.n_levels[columns[j]] or direction_of(search, columns[j]):
                    self.for_general_scan[child].push_back(position)
                else:
                    self.in_fast_scan[child][position] = True
        self.children[child].in_fast_scan = self.in_fast_scan[child].data()
        return 0

    cdef void run_node_task(self, int child, bint fills, bint with_sibling) noexcept nogil:
        """Run the fast scan on a child, and update its best candidate.

        With `fills`, its histogram is built first. With `with_sibling`, the sibling's is
        derived by subtraction and scanned too.
        """
        cdef NodeTask* task = &self.task
        cdef int part, side, n_threads = self.thread_pool.n_threads
        cdef Py_ssize_t n_rows = self.nodes[child].n if fills else 0
        task.partitions = NULL
        task.n_filled = 0
        if fills:
            task.partitions = &self.partitions[self.nodes[child].start]
        for side in range(2):
            task.children[side] = self.children[child ^ side]
            task.to_beat[side] = self.bests[child ^ side]
        if not with_sibling:
            task.children[1].cumulative.neg_gradients = task.children[1].in_fast_scan = NULL
        # Threads must exchange either rows or histograms. A large node is divided by rows,
        # and a small one by columns.
        cdef Py_ssize_t many_rows = (self.n_candidates + 1000) * n_threads // 4
        if n_rows > (TILE_ROWS if n_threads == 1 else many_rows):
            self.thread_pool.run(vectorized(fill_task), task, True)
            task.n_filled, task.are_stale = n_threads, False
        cdef Py_ssize_t work = n_rows * self.n_positions
        work += WORK_PER_CANDIDATE * self.n_candidates
        self.thread_pool.run(vectorized(process_task), task, work >= MIN_WORK_FOR_THREADS)
        task.are_stale = task.n_filled > 1
        for part in range(n_threads):
            for side in range(1 + with_sibling):
                keep_better(
                    task.layouts, &self.bests[child ^ side],
                    task.bests[BEST_SPACING * (part + 1) - 2 + side],
                )

    cdef int find_split(self, TreeNode* node, NodeData data) except -1 nogil:
        cdef SearchState* search = &self.splitter.search
        cdef int child = node - self.nodes
        self.choose_split(child, data, &node.split)
        if node.split.cost == INFINITY and search.max_features < search.n_columns:
            self.draw_columns(child, search.n_columns)
            self.run_node_task(child, False, False)
            self.choose_split(child, data, &node.split)
        if 16 * self.n_candidates * (self.slots.size() - self.idle.size()) > POOL_BYTES:
            self.release(node)
        return 0

    cdef int choose_split(self, int child, NodeData data, SplitInfo* best) except -1 nogil:
        """Write the fast scan's best split, unless the general scan beats it."""
        cdef SearchState* search = &self.splitter.search
        cdef ScoredCandidate best_so_far = self.bests[child]
        cdef int position, count_bits = self.task.limits.count_bits
        cdef double to_beat = self.node_score(data) - from_bits(best_so_far.score)
        best.cost, best.levels = to_beat, -1
        if best_so_far.position >= 0:
            read_split(
                search, self.task.layouts + best_so_far.position, &self.children[child],
                count_bits, best_so_far.candidate, best,
            )
        self.splitter.begin_node(data)
        for position in self.for_general_scan[child]:
            run_vectorized(
                scan_column, search, data, self.task.layouts + position,
                &self.children[child], count_bits, best,
            )
        if best_so_far.position < 0 and best.cost == to_beat:
            best.cost = INFINITY
        if self.on_edges and best.cost < INFINITY and best.levels < 0:
            move_to_edge(best, &search.dataset)
        return self.splitter.keep_level_sets(best)


cdef ColumnGroupView view_group(group) except *:
    cdef const uint8_t[:, :] codes = group.codes
    cdef const int64_t[::1] starts = group.starts
    cdef const int32_t[::1] bins = group.bins
    if codes is None:
        return ColumnGroupView(group.first, group.end, NULL, 0, &starts[0], &bins[0])
    return ColumnGroupView(
        group.first, group.end, &codes[0, 0], codes.strides[0], NULL, NULL
    )
