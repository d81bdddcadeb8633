"""Memory that grows without the GIL. Unlike a vector's, it is not touched until used."""
cimport cython
from cpython.buffer cimport PyBuffer_FillInfo
from libc.stdlib cimport free, realloc

from .portable cimport advise_huge_pages

import numpy as np


@cython.final
cdef class Buffer:
    def __dealloc__(self):
        free(self.data)

    def __getbuffer__(self, Py_buffer* view, int flags):
        PyBuffer_FillInfo(view, self, self.data, self.size, False, flags)

    cdef void* reserve(self, Py_ssize_t size) except NULL nogil:
        """Make room for `size` bytes in all. The contents stay, but may move."""
        cdef void* moved
        cdef Py_ssize_t capacity = max(size, self.capacity + self.capacity // 2, 1)
        if size > self.capacity or self.data == NULL:
            moved = realloc(self.data, capacity)
            if moved == NULL:
                with gil:
                    raise MemoryError(f"Cannot allocate {size} bytes.")
            self.data, self.capacity = <char*>moved, capacity
            if capacity >= 1 << 22:
                advise_huge_pages(self.data, capacity)
        return self.data

    cdef void* extend(self, Py_ssize_t size) except NULL nogil:
        """Append `size` bytes, and return where they start."""
        # Growing within the heap leaves holes. Above 32 MiB, malloc maps pages instead.
        if self.size + size > max(self.capacity, 1 << 20):
            self.reserve(33 << 20)
        self.reserve(self.size + size)
        self.size += size
        return self.data + self.size - size

    cdef object to_array(self, dtype):
        """Hand the bytes over, without a copy, and start afresh."""
        cdef Buffer owner = Buffer()
        self.reserve(0)
        owner.data = <char*>realloc(self.data, self.size + 1)
        if owner.data == NULL:
            owner.data = self.data
        owner.size = self.size
        self.data = NULL
        self.size = self.capacity = 0
        return np.frombuffer(owner, dtype=dtype)
