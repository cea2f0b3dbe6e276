from fastact._kernels.elementwise.interface cimport OPERANDS, Loop, Operand, Total
from fastact._kernels.interface cimport Storage
from fastact._runtime.arrays cimport MAX_DIMS
from fastact._runtime.programs cimport Program


cdef enum:
    GRAIN = 2048

cdef struct Source:
    int slot
    int item_size
    int number_type  # NumPy's, if the elements must be converted to the loop's precision, else -1
    Py_ssize_t strides[MAX_DIMS]

# Axis 0 is the innermost, and there are at least two. The first sources are the results.
cdef struct Walk:
    # One loop, or else a program that takes its steps from all of them.
    Loop loop
    const Program* program
    const Loop* loops
    int identity
    int lanes
    Storage native
    int results
    int first_parameter, slots  # its slot, and how many are in use
    bint in_place
    bint is_large  # The operands come from beyond the core's own cache.
    bint streaming
    # If the first result is only summed: a sum for each GRAIN of elements, so that threads change no bits.
    double* totals
    Total total
    Operand operands[OPERANDS]
    int ndim
    Py_ssize_t shape[MAX_DIMS]
    int source_count
    Source sources[OPERANDS]

cdef int run_walk(Walk* walk, Py_ssize_t size) except -1
cdef void run_walk_here(Walk* walk, Py_ssize_t size) noexcept nogil
