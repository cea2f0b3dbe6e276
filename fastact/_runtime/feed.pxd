from libcpp.atomic cimport atomic

from fastact._kernels.elementwise.interface cimport ElementwiseKernels
from fastact._kernels.interface cimport Storage
from fastact._kernels.rows.interface cimport ROW_OPERANDS, RowLoop, Rows
from fastact._runtime.arrays cimport MAX_DIMS


cdef struct Source:
    int slot, item_size, number_type
    Storage storage
    bint is_buffered
    Py_ssize_t step  # from entry to entry
    Py_ssize_t strides[MAX_DIMS]

# Outer axis 0 is the innermost; there is at least one. If there is an OUT, it is the first source.
cdef struct Feed:
    RowLoop loop
    const ElementwiseKernels* elementwise
    int identity  # the loop there that converts between float types
    Storage native
    Rows model
    int ndim
    Py_ssize_t shape[MAX_DIMS]
    int count
    Source sources[ROW_OPERANDS]
    Py_ssize_t rows, parts  # Each part of the rows has totals of its own. There are none without totals.
    atomic[int]* ran_out_of_memory

cdef Py_ssize_t parts_for(Py_ssize_t rows, Py_ssize_t length) noexcept
cdef int run_feed(Feed* feed, Py_ssize_t rows) except -1
