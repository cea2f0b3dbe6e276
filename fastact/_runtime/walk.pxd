from fastact._kernels.elementwise.interface cimport OPERANDS, RESULT, ElementwiseKernels, Loop, Operand, Total
from fastact._kernels.interface cimport ABSENT, FLOAT32, FLOAT64, Storage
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


cdef inline void open_row(Walk* walk, const ElementwiseKernels* kernels, int loop, bint is_double, int inputs,
                          int parameters, Py_ssize_t size) noexcept nogil:
    """For one loop with one result, whose arrays are all contiguous. Add the result first."""
    cdef int slot
    walk.loop, walk.lanes, walk.native = kernels.loops[loop], kernels.lanes, FLOAT64 if is_double else FLOAT32
    walk.program, walk.totals, walk.results, walk.source_count = <Program*>NULL, <double*>NULL, 1, 0
    walk.first_parameter, walk.slots = RESULT + 1 + inputs, RESULT + 1 + inputs + parameters
    walk.ndim, walk.shape[0], walk.shape[1] = 2, size, 1
    for slot in range(RESULT):
        walk.operands[slot].storage = ABSENT


cdef inline Source* add_row(Walk* walk, int slot, char* data, Storage storage, int size) noexcept nogil:
    """Adds an operand, as one contiguous row until its strides are changed."""
    cdef Source* source = &walk.sources[walk.source_count]
    walk.source_count += 1
    source.slot, source.item_size, source.number_type = slot, size, -1
    source.strides[0], source.strides[1] = size, 0
    walk.operands[slot].data, walk.operands[slot].storage = data, storage
    return source
