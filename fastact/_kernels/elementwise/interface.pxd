"""results = formula(first input + bias, other inputs, parameters) * gradient, stored where `where` is true."""

from fastact._kernels.interface cimport Storage


# A loop's operands: three that may be absent, then its results, its inputs and its parameters.
cdef enum:
    BIAS = 0
    GRADIENT = 1
    WHERE = 2
    RESULT = 3
    OPERANDS = 32
    MAX_LANES = 64

cdef struct Operand:
    char* data
    double constant
    Storage storage

# In the place of the bias or the gradient, for a step of a formula. Each operand is absent, a constant or native.
cdef struct Stage:
    Operand factor, gain, addend, weight, gradient  # Only the bias has a weight for its addend, and it has no gradient.
    bint stops  # A zero on either side makes the product 0.

# Runs over elements begin to end, a whole number of vectors. It obeys `where` only for results in its own precision.
ctypedef void (*Loop)(const Operand* operands, Py_ssize_t begin, Py_ssize_t end, bint streaming) noexcept nogil
# One number in the loops' precision, and up to two parameters.
ctypedef void (*Scalar)(const void* x, void* out, double first, double second) noexcept nogil
ctypedef double (*Total)(const char* data, Py_ssize_t count) noexcept nogil

cdef struct ElementwiseKernels:
    int lanes
    Loop* loops
    Total total  # of a block in the loops' precision
