"""Cuts arrays of shape (..., length, inner) into tiles, and reduces them along `length`.

The cuts depend on the shape alone, so that results do not depend on the number of threads.
"""

from libc.stdint cimport uintptr_t

from fastact._kernels.interface cimport ABSENT, item_size
from fastact._kernels.tiles.interface cimport *
from fastact._runtime.threads cimport STRETCH_ELEMENTS, parallel_for

cdef enum:
    ALIGNMENT = 64
    TILE_VECTORS = 64  # a tile of short lines stays in the first-level cache
    MOST_SEGMENTS = 32


cdef inline Py_ssize_t pieces(Py_ssize_t total, Py_ssize_t size) noexcept nogil:
    return (total + size - 1) // size


cdef inline char* align(void* memory) noexcept nogil:
    return <char*>((<uintptr_t>memory + ALIGNMENT - 1) & -ALIGNMENT)


cdef bint blocks_are_contiguous(Job* job) noexcept nogil:
    cdef int i
    for i in range(1 if job.per_line else 0, GRIDS):
        if grid_of(&job.model, i).storage != ABSENT and job.length > 1:
            if job.length_strides[i] != job.inner * item_size(grid_of(&job.model, i).storage):
                return False
    return True


cdef bint rows_are_adjacent(Job* job) noexcept nogil:
    cdef Py_ssize_t row
    cdef int i
    for i in range(GRIDS):
        row = job.inner if i == 0 and job.per_line else job.length * job.inner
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
    if job.per_line:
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
    cdef Py_ssize_t index, segment, first
    cdef Tile tile
    cdef int i
    for index in range(begin, end):
        find_tile(job, index // job.segments, &tile)
        segment = index % job.segments
        if job.per_line and segment > 0 and job.number == PASSES - 1:
            continue
        first = job.model.steps * segment // job.segments
        tile.steps = job.model.steps * (segment + 1) // job.segments - first
        if segment < job.segments - 1:
            tile.last_step_count = tile.count
        for i in range(1 if job.per_line else 0, GRIDS):
            grid_of(&tile, i).data += first * grid_of(&tile, i).step_stride
        job.kernels.sweep(&tile, job.number,
                          states_of(job, index // job.segments) + segment * tile.groups * STATE_BYTES)


cdef int run_split(Job* job, double elements) except -1:
    """With tiles too few to share out, or too long to wait for, each pass runs segment by segment."""
    cdef Py_ssize_t index
    cdef Tile tile
    cdef int number
    for number in range(PASSES):
        job.number = number
        parallel_for(run_segments, job, job.tiles * job.segments, 1, elements)
        for index in range(job.tiles if number < PASSES - 1 else 0):
            find_tile(job, index, &tile)
            job.kernels.combine(&tile, number, states_of(job, index), job.segments)
    return 0


cdef int run_job(Job* job, Py_ssize_t elements) except -1:
    cdef char folding[FOLDING_BYTES + ALIGNMENT]
    cdef Py_ssize_t tile_elements, segments = 0
    cdef bytearray states
    lay_out(job)
    job.model.folding = align(folding)
    job.kernels.plan_folding(align(folding), job.model.span, job.model.pitch)
    tile_elements = elements // job.tiles
    if job.tiles < FEW_TILES:
        segments = min(MOST_SEGMENTS // job.tiles, tile_elements // SEGMENT_ELEMENTS)
    job.segments = min(max(segments, pieces(tile_elements, STRETCH_ELEMENTS)), job.model.steps // 2)
    if job.segments < 2:
        return parallel_for(run_tiles, job, job.tiles, 1, elements)
    states = bytearray(job.tiles * job.segments * job.model.groups * STATE_BYTES + ALIGNMENT)
    job.states = align(<char*>states)
    return run_split(job, elements)
