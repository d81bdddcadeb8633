"""A growable byte buffer that works without the GIL.

Unlike `std::vector`, it does not initialise its memory, so unused pages cost nothing.
"""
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
        # Repeated growth fragments the heap. Above 32 MiB malloc uses mmap, which does not,
        # so a buffer that passes 1 MiB jumps straight to that size.
        if self.size + size > max(self.capacity, 1 << 20):
            self.reserve(33 << 20)
        self.reserve(self.size + size)
        self.size += size
        return self.data + self.size - size

    cdef object to_array(self, dtype):
        """Move the contents into a NumPy array without copying, and empty the buffer."""
        cdef Buffer owner = Buffer()
        self.reserve(0)
        owner.data = <char*>realloc(self.data, self.size + 1)
        if owner.data == NULL:
            owner.data = self.data
        owner.size = self.size
        self.data = NULL
        self.size = self.capacity = 0
        return np.frombuffer(owner, dtype=dtype)
