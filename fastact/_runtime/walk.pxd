from fastact._kernels.interface cimport OPERANDS, Loop, Operand
from fastact._runtime.arrays cimport MAX_DIMS


cdef struct Source:
    int slot
    int item_size
    int integer_type  # NumPy's type number if the elements must be converted to float64, else -1
    Py_ssize_t strides[MAX_DIMS]

# Axis 0 is the innermost, and there are at least two. Source 0 is the output.
cdef struct Walk:
    Loop loop
    int lanes
    bint in_place
    bint streaming
    Operand operands[OPERANDS]
    int ndim
    Py_ssize_t shape[MAX_DIMS]
    int source_count
    Source sources[OPERANDS]

cdef void run_walk(Walk* walk, Py_ssize_t size) noexcept
