from cpython.object cimport PyObject

from fastact._runtime.operands cimport Extent


# An activation or its derivative, with up to two parameters.
cdef struct Entry:
    int usual, general  # its loop where the first parameter has its default, and elsewhere
    double defaults[2]  # 0 where there is no parameter
    int parameters
    Extent allowed[2]
    Extent moderate[2]
    bint is_threshold[2]
    bint is_ordered  # The first parameter must not exceed the second.
    PyObject* export

cdef int describe(Entry* entry, export) except -1
cdef int run_entry(const Entry* entry, const void* x, void* out, Py_ssize_t count, int size, double first,
                   double second) except -1 nogil
cdef int row_entry(str name) except -1
cdef int run_row_entry(int entry, const void* x, void* out, Py_ssize_t rows, Py_ssize_t count, int size) except -1 nogil
