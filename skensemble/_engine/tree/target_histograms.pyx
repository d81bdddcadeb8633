"""The histogram builder for classes and regression targets.

Small nodes fill histograms for a few drawn columns at a time. Large nodes keep full
histograms, so that the larger child gets its own by subtraction.
"""
cimport cython
from libc.stdint cimport int32_t, int64_t
from libcpp.algorithm cimport fill
from libcpp.vector cimport vector

from ..binning.dataset cimport DatasetView, BinnedDataset
from .absolute_error cimport AbsoluteSplitter
from .criteria cimport ABSOLUTE_ERROR, NEWTON
from .histogram cimport Histograms, StatLayout, WeightedSample
from .histogram_builder cimport Siblings, HistogramBuilder
from .histogram_pool cimport HistogramPool
from .nodes cimport TreeNode, largest_leaf
from .root_histogram cimport RootBuilder
from .search_state cimport NodeData, SearchState


cdef enum:
    MIN_ROWS_FOR_SUBTRACTION = 384  # a smaller node is cheaper to fill than to subtract


cdef inline bint has_same_moments(
    const TreeNode* parent, const TreeNode* child
) noexcept nogil:
    return (
        child.target_range == parent.target_range
        and child.target_origin == parent.target_origin
    )


cdef inline Py_ssize_t min_rows_for_histogram(const SearchState* search) noexcept nogil:
    """The node size from which full histograms pay, given the share of columns drawn."""
    # Random splits are more lopsided, so subtraction saves more.
    if (
        search.dataset.n_columns > (8 if search.is_random else 3) * search.max_features
        or search.dataset.codes == NULL
        or search.scan.criterion == ABSOLUTE_ERROR
    ):
        return search.dataset.n_rows + 1
    return MIN_ROWS_FOR_SUBTRACTION * search.dataset.n_columns // search.max_features


@cython.final
cdef class TargetHistogramBuilder(HistogramBuilder):
    cdef HistogramPool pool
    cdef RootBuilder root_builder
    cdef AbsoluteSplitter absolute  # None under other criteria
    cdef const double[::1] weights
    cdef vector[int64_t] extras
    cdef Py_ssize_t min_rows_for_full  # a node of this size gets a full histogram

    def __init__(self):
        self.pool, self.root_builder = HistogramPool(), RootBuilder()

    cdef int set_dataset(self, BinnedDataset dataset, const double[::1] weights) except -1:
        if self.objective.criterion == NEWTON:
            raise ValueError("The criterion 'newton' needs gradient histograms.")
        if weights.shape[0] != dataset.view.n_rows:
            raise ValueError("The dataset and its weights differ in length.")
        self.dataset, self.weights = dataset, weights
        if self.objective.criterion == ABSOLUTE_ERROR and self.absolute is None:
            self.absolute = AbsoluteSplitter(self.splitter)
        return self.root_builder.set_dataset(dataset)

    cdef int init_stats(self, StatLayout* stats, bint counts_rows) except -1 nogil:
        cdef const DatasetView* dataset = &self.dataset.view
        cdef Py_ssize_t row, n_targets = 0 if dataset.labels else dataset.n_outputs
        stats.n_weights = dataset.n_outputs if dataset.labels else 1
        stats.n_extra = n_targets + counts_rows
        stats.count_index = stats.n_weights + n_targets if counts_rows else -1
        self.extras.resize(stats.n_extra * dataset.n_rows)
        stats.extras = self.extras.data()
        if counts_rows:
            for row in range(dataset.n_rows):
                self.extras[n_targets * dataset.n_rows + row] = 1
        self.pool.reset(dataset, stats.n_weights + stats.n_extra)
        return 0

    cdef int init_root(self, TreeNode* root, int64_t* sums) except -1 nogil:
        self.min_rows_for_full = min_rows_for_histogram(&self.splitter.search)
        root.slot = self.root_builder.init_root(
            &self.weights[0], self.splitter, self.pool,
            self.dataset.view.n_rows >= self.min_rows_for_full, sums,
        )
        self.samples = self.root_builder.samples
        self.n_samples = self.root_builder.n_samples
        self.weight_unit = self.root_builder.weight_unit
        if self.absolute is not None:
            self.absolute.init_root(NodeData(self.samples, self.n_samples, sums))
        return 0

    cdef int apply_split(self, NodeData data, Siblings* siblings) except -1 nogil:
        cdef int side
        self.splitter.apply_split(data, &siblings.parent.split, siblings.child_data)
        for side in range(2):
            siblings.children[side].start = siblings.child_data[side].samples - self.samples
        if self.absolute is not None:
            self.absolute.apply_split(
                siblings.parent, siblings.children, siblings.child_data[0]
            )
        return 0

    cdef void write_leaf_indices(
        self, const TreeNode* nodes, Py_ssize_t n_nodes, int32_t[::1] leaves
    ) noexcept nogil:
        cdef Py_ssize_t index, i, n_rows = leaves.shape[0]
        cdef int32_t* out = &leaves[0]
        cdef const WeightedSample* samples = self.samples
        cdef const TreeNode* largest = largest_leaf(nodes, n_nodes)
        cdef const TreeNode* node
        fill(out, out + n_rows, <int32_t>~largest.number)
        for index in range(n_nodes):
            node = &nodes[index]
            if not node.left and node != largest:
                for i in range(node.start, node.start + node.n):
                    if samples[i].row < n_rows:  # synthetic rows come later
                        out[samples[i].row] = ~node.number

    cdef inline int give_histogram(self, TreeNode* node, NodeData data) except -1 nogil:
        if node.n >= self.min_rows_for_full and node.slot < 0:
            node.slot = self.pool.acquire()
            if node.slot >= 0:
                self.splitter.fill_full(data, self.pool.histograms(node.slot), 1)
        return 0

    cdef int build_histograms(self, Siblings* siblings) except -1 nogil:
        cdef TreeNode* parent = siblings.parent
        cdef TreeNode* children = siblings.children
        if parent == NULL:
            return self.give_histogram(children, siblings.child_data[0])
        cdef int small = children[0].n > children[1].n, large = 1 - small

        # The larger child takes over the parent's histogram, minus the smaller child's
        # rows.
        cdef bint inherits = (
            parent.slot >= 0
            and siblings.is_splittable[large]
            and children[large].n >= self.min_rows_for_full
            and has_same_moments(parent, &children[0])
            and has_same_moments(parent, &children[1])
        )
        if inherits:
            children[large].slot = self.pool.writable(parent.slot)
        else:
            self.pool.release(parent.slot)
        if siblings.is_splittable[small]:
            self.give_histogram(&children[small], siblings.child_data[small])
        if children[large].slot < 0:
            if siblings.is_splittable[large]:
                self.give_histogram(&children[large], siblings.child_data[large])
        elif children[small].slot >= 0:
            self.pool.subtract(children[large].slot, children[small].slot)
        else:
            self.splitter.fill_full(
                siblings.child_data[small], self.pool.histograms(children[large].slot), -1
            )
        return 0

    cdef int find_split(self, TreeNode* node, NodeData data) except -1 nogil:
        cdef Histograms full
        if self.absolute is not None:
            return self.absolute.find_split(node, data)
        if node.slot >= 0:
            full = self.pool.histograms(node.slot)
        return self.splitter.find_split(
            data, &full if node.slot >= 0 else NULL, &node.split
        )

    cdef void release(self, TreeNode* node) noexcept nogil:
        self.pool.release(node.slot)
