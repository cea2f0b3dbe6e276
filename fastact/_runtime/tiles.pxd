from fastact._kernels.tiles.interface cimport Grid, ReductionKernels, Tile
from fastact._runtime.arrays cimport MAX_DIMS

cdef enum:
    GRIDS = 4  # out, values, gradient and where, as in a Tile
    FEW_TILES = 8
    SEGMENT_ELEMENTS = 65536

# Outer axis 0 is the innermost; there is at least one.
cdef struct Job:
    const ReductionKernels* kernels
    Tile model
    bint per_line  # whether the output has planes of one value a line
    Py_ssize_t length, inner, plane_stride
    Py_ssize_t length_strides[GRIDS]
    int ndim
    Py_ssize_t shape[MAX_DIMS]
    Py_ssize_t strides[GRIDS][MAX_DIMS]
    # A run of `groups` groups lies along the inner axis, or else along outer axis 0.
    bint across
    Py_ssize_t groups, tiles_per_run, tiles
    int segments, number
    char* states


cdef inline Grid* grid_of(Tile* tile, int index) noexcept nogil:
    return &tile.out if index == 0 else &tile.values if index == 1 else &tile.gradient if index == 2 else &tile.where


cdef int run_job(Job* job, Py_ssize_t elements) except -1
