cimport cython


@cython.final
cdef class Buffer:
    cdef char* data
    cdef Py_ssize_t size, capacity

    cdef void* reserve(self, Py_ssize_t size) except NULL nogil
    cdef void* extend(self, Py_ssize_t size) except NULL nogil
    cdef object to_array(self, dtype)
