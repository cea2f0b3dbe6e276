"""Cuts arrays of shape (..., length, inner) into tiles, and reduces them along `length`.

The cuts depend on the shape alone, so that results do not depend on the number of threads.
"""

cimport numpy as cnp
from libc.stdint cimport uintptr_t

from fastact._kernels.interface cimport *
from fastact._runtime.arrays cimport FEWEST_WITHOUT_GIL, MAX_DIMS, storage_of
from fastact._runtime.dispatch cimport Backend, active_backend
from fastact._runtime.threads cimport parallel_for

cnp.import_array()

REDUCTIONS = {
    "softmax": SOFTMAX, "log_softmax": LOG_SOFTMAX, "logsumexp": LOGSUMEXP, "softmax_backward": SOFTMAX_BACKWARD,
    "log_softmax_backward": LOG_SOFTMAX_BACKWARD, "extent": EXTENT, "moments": MOMENTS,
}

cdef enum:
    GRIDS = 4  # out, values, gradient and where, as in a Tile
    ALIGNMENT = 64
    TILE_VECTORS = 64  # a tile of short lines stays in the first-level cache
    FEW_TILES = 8
    MOST_SEGMENTS = 32
    SEGMENT_ELEMENTS = 65536

# Outer axis 0 is the innermost; there is at least one.
cdef struct Job:
    const ReductionKernels* kernels
    Tile model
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


cdef inline bint is_per_line(Reduction reduction) noexcept nogil:
    return reduction == LOGSUMEXP or reduction == EXTENT or reduction == MOMENTS


cdef inline Py_ssize_t pieces(Py_ssize_t total, Py_ssize_t size) noexcept nogil:
    return (total + size - 1) // size


cdef inline char* align(void* memory) noexcept nogil:
    return <char*>((<uintptr_t>memory + ALIGNMENT - 1) & -ALIGNMENT)


cdef bint blocks_are_contiguous(Job* job) noexcept nogil:
    cdef int i
    for i in range(1 if is_per_line(job.model.reduction) else 0, GRIDS):
        if grid_of(&job.model, i).storage != ABSENT and job.length > 1:
            if job.length_strides[i] != job.inner * item_size(grid_of(&job.model, i).storage):
                return False
    return True


cdef bint rows_are_adjacent(Job* job) noexcept nogil:
    cdef Py_ssize_t row
    cdef int i
    for i in range(GRIDS):
        row = job.inner if i == 0 and is_per_line(job.model.reduction) else job.length * job.inner
        if grid_of(&job.model, i).storage != ABSENT:
            if job.strides[i][0] != row * item_size(grid_of(&job.model, i).storage):
                return False
    return True


cdef void lay_out(Job* job) noexcept nogil:
    """Decides what the lanes of a vector hold, and how many vectors make a tile."""
    cdef Tile* tile = &job.model
    cdef int lanes = job.kernels.lanes, rows = 1, i
    cdef Py_ssize_t runs = 1, step_elements
    cdef Grid* grid
    job.across = job.inner > lanes
    if job.across:
        # Each lane has a line of its own.
        tile.span, tile.pitch, tile.count = 1, 1, lanes
        job.groups, tile.steps, tile.block = pieces(job.inner, lanes), job.length, 8
        tile.last_group_count, tile.last_step_count = job.inner - (job.groups - 1) * lanes, lanes
        tile.groups = pieces(job.groups, pieces(job.groups, MAX_GROUPS))
    else:
        # A vector holds a stretch of one row, or several whole rows.
        tile.span, tile.pitch = min(job.length, lanes // job.inner) if blocks_are_contiguous(job) else 1, job.inner
        step_elements = tile.span * job.inner
        if tile.span == job.length and rows_are_adjacent(job):
            rows = lanes // step_elements
        tile.count, tile.block = rows * step_elements, 256
        job.groups, tile.steps = pieces(job.shape[0], rows), pieces(job.length, tile.span)
        tile.last_group_count = (job.shape[0] - (job.groups - 1) * rows) * step_elements
        tile.last_step_count = rows * (job.length - (tile.steps - 1) * tile.span) * job.inner
        tile.groups = min(max(TILE_VECTORS // tile.steps, 1), MAX_GROUPS, job.groups)
    tile.is_large = tile.steps > (4 * tile.block if job.across else 2 * TILE_VECTORS)
    for i in range(GRIDS):
        grid = grid_of(tile, i)
        grid.group_stride = lanes * item_size(grid.storage) if job.across else rows * job.strides[i][0]
        grid.step_stride = tile.span * job.length_strides[i]
        if tile.is_large:
            grid.ahead = grid.step_stride * (tile.block if job.across else 24)
        else:
            grid.ahead = tile.groups * grid.group_stride
    if is_per_line(tile.reduction):
        tile.out.step_stride = job.plane_stride
    for i in range(0 if job.across else 1, job.ndim):
        runs *= job.shape[i]
    job.tiles_per_run = pieces(job.groups, tile.groups)
    job.tiles = runs * job.tiles_per_run


cdef inline void find_tile(const Job* job, Py_ssize_t index, Tile* tile) noexcept nogil:
    cdef Py_ssize_t run = index // job.tiles_per_run, first = index % job.tiles_per_run * job.model.groups, at
    cdef int i, axis
    tile[0] = job.model
    if first + tile.groups < job.groups:
        tile.last_group_count = tile.count
    tile.groups = min(tile.groups, job.groups - first)
    for i in range(GRIDS):
        grid_of(tile, i).data += first * grid_of(tile, i).group_stride
    for axis in range(0 if job.across else 1, job.ndim):
        run, at = run // job.shape[axis], run % job.shape[axis]
        for i in range(GRIDS):
            grid_of(tile, i).data += at * job.strides[i][axis]


cdef void run_tiles(const void* shared, Py_ssize_t begin, Py_ssize_t end) noexcept nogil:
    cdef const Job* job = <const Job*>shared
    cdef char state[MAX_GROUPS * STATE_BYTES + ALIGNMENT]
    cdef Tile tile
    cdef Py_ssize_t index
    cdef int number
    for index in range(begin, end):
        find_tile(job, index, &tile)
        for number in range(PASSES):
            job.kernels.sweep(&tile, number, align(state))
            if number < PASSES - 1:
                job.kernels.combine(&tile, number, align(state), 1)


cdef inline char* states_of(const Job* job, Py_ssize_t index) noexcept nogil:
    return job.states + index * job.segments * job.model.groups * STATE_BYTES


cdef void run_segments(const void* shared, Py_ssize_t begin, Py_ssize_t end) noexcept nogil:
    cdef const Job* job = <const Job*>shared
    cdef bint per_line = is_per_line(job.model.reduction)
    cdef Py_ssize_t index, segment, first
    cdef Tile tile
    cdef int i
    for index in range(begin, end):
        find_tile(job, index // job.segments, &tile)
        segment = index % job.segments
        if per_line and segment > 0 and job.number == PASSES - 1:
            continue
        first = job.model.steps * segment // job.segments
        tile.steps = job.model.steps * (segment + 1) // job.segments - first
        if segment < job.segments - 1:
            tile.last_step_count = tile.count
        for i in range(1 if per_line else 0, GRIDS):
            grid_of(&tile, i).data += first * grid_of(&tile, i).step_stride
        job.kernels.sweep(&tile, job.number,
                          states_of(job, index // job.segments) + segment * tile.groups * STATE_BYTES)


cdef void run_split(Job* job, double elements) noexcept nogil:
    """With too few tiles to share out, threads share each pass over them."""
    cdef Py_ssize_t index
    cdef Tile tile
    cdef int number
    for number in range(PASSES):
        job.number = number
        parallel_for(run_segments, job, job.tiles * job.segments, 1, elements)
        for index in range(job.tiles if number < PASSES - 1 else 0):
            find_tile(job, index, &tile)
            job.kernels.combine(&tile, number, states_of(job, index), job.segments)


cdef int run(Job* job, Py_ssize_t elements) except -1:
    cdef char folding[FOLDING_BYTES + ALIGNMENT]
    cdef bytearray states
    lay_out(job)
    job.model.folding = align(folding)
    job.kernels.plan_folding(align(folding), job.model.span, job.model.pitch)
    if elements < FEWEST_WITHOUT_GIL:
        run_tiles(job, 0, job.tiles)
        return 0
    job.segments = min(MOST_SEGMENTS // job.tiles, elements // job.tiles // SEGMENT_ELEMENTS, job.model.steps // 2)
    if job.tiles >= FEW_TILES or job.segments < 2:
        with nogil:
            parallel_for(run_tiles, job, job.tiles, 1, elements)
    else:
        states = bytearray(job.tiles * job.segments * job.model.groups * STATE_BYTES + ALIGNMENT)
        job.states = align(<char*>states)
        with nogil:
            run_split(job, elements)
    return 0


cdef inline void set_grid(Grid* grid, cnp.ndarray array) noexcept:
    if array is None:
        grid.data, grid.storage = <char*>NULL, ABSENT
    else:
        grid.data, grid.storage = cnp.PyArray_BYTES(array), storage_of(array)


def reduce(str name, cnp.ndarray out, cnp.ndarray values, cnp.ndarray gradient, cnp.ndarray where,
           double temperature, bint double_precision) -> None:
    """The arrays are not empty, have at least three axes, and are contiguous in the last.

    For one result a line, `out` has the shape (planes, ..., 1, inner).
    """
    cdef Job job
    cdef cnp.ndarray array
    cdef int i, axis
    job.model.reduction, job.model.temperature = REDUCTIONS[name], temperature
    cdef const Backend* backend = active_backend()
    job.kernels = backend.moments if name in ("extent", "moments") else backend.softmax[double_precision]
    job.ndim, job.plane_stride = values.ndim - 2, cnp.PyArray_STRIDE(out, 0)
    job.length, job.inner = values.shape[job.ndim], values.shape[job.ndim + 1]
    for i, array in enumerate((out, values, gradient, where)):
        set_grid(grid_of(&job.model, i), array)
        job.length_strides[i] = 0 if array is None else cnp.PyArray_STRIDE(array, array.ndim - 2)
        for axis in range(job.ndim):
            job.shape[axis] = values.shape[job.ndim - 1 - axis]
            job.strides[i][axis] = 0 if array is None else cnp.PyArray_STRIDE(array, array.ndim - 3 - axis)
    run(&job, cnp.PyArray_SIZE(values))


cdef int reduce_rows(
    Reduction reduction, cnp.ndarray out, cnp.ndarray values, cnp.ndarray gradient, double temperature
) except -1:
    """The softmax family along the last axis of C-contiguous arrays of one type that are not empty."""
    cdef Job job
    cdef int i
    job.model.reduction, job.model.temperature, job.plane_stride = reduction, temperature, 0
    set_grid(&job.model.out, out)
    set_grid(&job.model.values, values)
    set_grid(&job.model.gradient, gradient)
    set_grid(&job.model.where, None)
    job.kernels = active_backend().softmax[job.model.values.storage == FLOAT64]
    job.length, job.inner, job.ndim = values.shape[values.ndim - 1], 1, 1
    job.shape[0] = cnp.PyArray_SIZE(values) // job.length
    for i in range(GRIDS):
        job.length_strides[i] = 0 if grid_of(&job.model, i).storage == ABSENT else cnp.PyArray_ITEMSIZE(values)
        job.strides[i][0] = job.length_strides[i] * (1 if i == 0 and is_per_line(reduction) else job.length)
    return run(&job, cnp.PyArray_SIZE(values))
