"""Copying the rows of a bag into a dataset of their own."""
cimport cython
from libc.stdint cimport int32_t, uint8_t
from libc.string cimport memcpy

from ..common.buffer cimport Buffer
from ..common.portable cimport prefetch, run_vectorized
from .dataset cimport BinnedDataset, DatasetView
from .synthetic_codes cimport (
    ParentPositions, add_parents, build_tables, code_synthetic_rows,
)


cdef enum:
    PREFETCH_DISTANCE = 16


@cython.final
cdef class BagTables:
    """Copies one bag after another from a whole, dense dataset.

    Each copy overwrites the one before, because new pages of memory are slow.
    `categories` are as in `DatasetView`.
    """

    cdef BinnedDataset whole
    cdef const int32_t[::1] categories
    cdef Buffer memory
    cdef ParentPositions parents
    cdef Py_ssize_t n_rows, n_real  # of the latest copy

    def __init__(self, BinnedDataset whole, const int32_t[::1] categories):
        if whole.view.origins or not whole.view.codes:
            raise ValueError("Rows are taken from a whole, dense dataset only.")
        self.whole, self.categories, self.memory = whole, categories, Buffer()

    def take(self, const int32_t[::1] real, synthetic):
        """The given ascending rows, followed by any synthetic ones."""
        cdef const int32_t[::1] seeds, partners
        cdef const double[::1] steps
        cdef BinnedDataset bag = BinnedDataset.__new__(BinnedDataset)
        cdef DatasetView* view = &bag.view
        cdef const int32_t* first_seed = NULL
        bag.view, bag.owners = self.whole.view, (self, synthetic)
        view.by_column = NULL
        view.n_rows = view.n_real = real.shape[0]
        if view.n_real == self.whole.view.n_rows:
            bag.starts_with = self.whole
        if synthetic is not None:
            seeds, partners, steps, _ = synthetic
            first_seed, view.partners, view.steps = &seeds[0], &partners[0], &steps[0]
            view.categories = &self.categories[0]
            view.n_rows += seeds.shape[0]
        with nogil:
            self.fill(view, &real[0], first_seed)
        return bag

    cdef int fill(
        self, DatasetView* bag, const int32_t* real, const int32_t* seeds
    ) except -1 nogil:
        cdef const DatasetView* whole = &self.whole.view
        cdef Py_ssize_t i, output, n = bag.n_rows, n_real = bag.n_real
        cdef Py_ssize_t n_targets = 0 if whole.labels else whole.n_outputs
        cdef double* targets = <double*>self.memory.reserve(
            n * (8 * n_targets + 8 + whole.n_columns)
        )
        cdef int32_t* origins = <int32_t*>(targets + n * n_targets)
        cdef int32_t* labels = origins + n
        cdef uint8_t* codes = <uint8_t*>(labels + n)
        # SMOTEBoost's bags differ only in their synthetic rows.
        cdef bint keeps_real = n == self.n_rows and n_real == self.n_real == whole.n_rows
        self.n_rows, self.n_real = n, n_real
        bag.origins, bag.codes = origins, codes
        if not keeps_real:
            memcpy(origins, real, 4 * n_real)
            run_vectorized(copy_codes, whole[0], real, n_real, codes)
        if n > n_real:
            memcpy(origins + n_real, seeds, 4 * (n - n_real))
            if self.parents.tables.empty():
                build_tables(&self.parents, bag)
            add_parents(&self.parents, bag, whole.codes, seeds, n - n_real)
            add_parents(&self.parents, bag, whole.codes, bag.partners, n - n_real)
            run_vectorized(
                code_synthetic_rows, bag[0], &self.parents, codes + n_real * whole.n_columns
            )
        if whole.labels:
            bag.labels = labels
            for i in range(n_real * keeps_real, n):
                labels[i] = whole.labels[origins[i]]
        else:
            bag.targets = targets
            for i in range(n_real * keeps_real, n):
                for output in range(n_targets):
                    targets[i * n_targets + output] = whole.targets[
                        origins[i] * n_targets + output
                    ]
        return 0


cdef inline void copy_codes(
    DatasetView source, const int32_t* chosen, Py_ssize_t n, uint8_t* out
) noexcept nogil:
    cdef Py_ssize_t i, width = source.n_columns
    # A fixed 32-byte copy is two instructions. It overruns into the next rows, which are
    # written later, so it is safe for all but the last rows.
    cdef Py_ssize_t spill = 32 // width + 1
    if n == source.n_rows:
        memcpy(out, source.codes, n * width)
        return
    for i in range(n):
        prefetch(source.codes + chosen[min(i + PREFETCH_DISTANCE, n - 1)] * width)
        if width <= 32 and i + spill < n and chosen[i] + spill < source.n_rows:
            memcpy(out + i * width, source.codes + chosen[i] * width, 32)
        else:
            memcpy(out + i * width, source.codes + chosen[i] * width, width)
