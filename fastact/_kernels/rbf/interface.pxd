"""Each row of `points` against each centre."""

from fastact._kernels.interface cimport Storage


cdef enum Profile:
    GAUSSIAN
    MULTIQUADRIC
    INVERSE_MULTIQUADRIC

cdef struct Pairs:
    Profile profile
    Py_ssize_t dimensions
    Py_ssize_t centers
    # Coordinates in double precision, as (panel, dimension, lane); spreads as (panel, lane).
    const double* panels
    const double* spreads
    const char* points
    Storage point_storage
    # The result, or in the backward pass its gradient: rows of `centers` elements.
    char* matrix
    Storage matrix_storage

# The first two are NULL if they are not wanted.
cdef struct Gradients:
    double* points
    double* panels
    double* spreads

cdef enum:
    BLOCK_POINTS = 4

cdef struct RbfKernels:
    int lanes
    # `scratch` holds BLOCK_POINTS * (dimensions + padded centres) doubles. Both give false if a point is too large.
    bint (*forward)(const Pairs* pairs, Py_ssize_t begin, Py_ssize_t end, double* scratch) noexcept nogil
    bint (*backward)(const Pairs* pairs, Py_ssize_t begin, Py_ssize_t end, double* scratch,
                     const Gradients* sums) noexcept nogil


cdef inline double largest_coordinate() noexcept nogil:
    """Below this, and with spreads above its inverse, no power that the kernels take leaves float64."""
    return 1e90
