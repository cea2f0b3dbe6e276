"""Views arrays of any layout as (outer axes, length, inner), with a contiguous inner axis, and reduces them."""

cimport numpy as cnp

from fastact._kernels.interface cimport ABSENT, BOOLEAN, FLOAT64, Storage
from fastact._runtime.arrays cimport *
from fastact._runtime.dispatch cimport TileKernel, active_backend
from fastact._runtime.memory cimport array_at, new_array
from fastact._runtime.tiles cimport GRIDS, Job, grid_of, run_job

from fastact._runtime.dispatch import REDUCTIONS

cnp.import_array()

cdef dict reductions = REDUCTIONS

cdef enum:
    SHORTEST_ROW = 8  # With fewer lanes in use, a copy is quicker.
    OUT = 0
    VALUES = 1
    GRADIENT = 2
    WHERE = 3

# The axes longer than 1, in an order in which the reduced ones are neighbours, from `first` up to `last`.
cdef struct Layout:
    int ndim
    cnp.npy_intp* shape
    bint reduced[MAX_DIMS]
    int order[MAX_DIMS]
    int count, first, last
    Py_ssize_t length, inner
    # By axis, for each grid. They are 0 where an array is broadcast.
    cnp.npy_intp strides[GRIDS][MAX_DIMS]


cdef inline size_t depth(cnp.npy_intp stride) noexcept:
    """Broadcast axes count as the outermost."""
    return <size_t>abs(stride) - 1


cdef void lay_out(Layout* layout, cnp.ndarray values, tuple axes) noexcept:
    """Follows the order in memory if the reduced axes lie together there; otherwise they go last."""
    cdef int axis, place, reduced = 0
    layout.ndim, layout.shape, layout.count = values.ndim, values.shape, 0
    for axis in range(values.ndim):
        layout.reduced[axis] = False
    for axis in axes:
        layout.reduced[axis] = True
    for axis in range(values.ndim):
        if values.shape[axis] > 1:
            place = layout.count
            while place > 0 and depth(values.strides[layout.order[place - 1]]) < depth(values.strides[axis]):
                layout.order[place] = layout.order[place - 1]
                place -= 1
            layout.order[place] = axis
            layout.count += 1
    layout.first = layout.last = 0
    for place in range(layout.count):
        if layout.reduced[layout.order[place]]:
            layout.first, layout.last = layout.first if reduced else place, place + 1
            reduced += 1
    if layout.last - layout.first > reduced:
        move_reduced_axes_last(layout)
        layout.first, layout.last = layout.count - reduced, layout.count
    layout.length = layout.inner = 1
    for place in range(layout.first, layout.last):
        layout.length *= layout.shape[layout.order[place]]
    for place in range(layout.last, layout.count):
        layout.inner *= layout.shape[layout.order[place]]


cdef void move_reduced_axes_last(Layout* layout) noexcept:
    cdef int* order = layout.order
    cdef int place, _turn
    for _turn in range(layout.count):
        for place in range(1, layout.count):
            if layout.reduced[order[place - 1]] and not layout.reduced[order[place]]:
                order[place - 1], order[place] = order[place], order[place - 1]


cdef void take_strides(Layout* layout, int grid, cnp.ndarray array) noexcept:
    cdef int missing = layout.ndim - array.ndim, axis
    for axis in range(layout.ndim):
        layout.strides[grid][axis] = 0
        if axis >= missing and array.shape[axis - missing] > 1:
            layout.strides[grid][axis] = array.strides[axis - missing]


cdef inline Py_ssize_t length_stride(const Layout* layout, int grid) noexcept:
    return layout.strides[grid][layout.order[layout.last - 1]] if layout.length > 1 else 0


cdef bint is_even(const Layout* layout, int grid, int first, int last, Py_ssize_t stride) noexcept:
    """Whether these axes are as one, with this stride."""
    cdef int place
    for place in range(last - 1, first - 1, -1):
        if layout.strides[grid][layout.order[place]] != stride:
            return False
        stride *= layout.shape[layout.order[place]]
    return True


cdef bint fits(Layout* layout, int grid, cnp.ndarray array) noexcept:
    """Each block of lines is contiguous, or at least has long contiguous rows at an even stride."""
    take_strides(layout, grid, array)
    cdef Py_ssize_t size = cnp.PyArray_ITEMSIZE(array), stride = length_stride(layout, grid)
    return (is_even(layout, grid, layout.last, layout.count, size)
            and is_even(layout, grid, layout.first, layout.last, stride)
            and (layout.length == 1 or stride == layout.inner * size or layout.inner >= SHORTEST_ROW))


cdef Py_ssize_t pack_strides(const Layout* layout, const cnp.npy_intp* shape, Py_ssize_t size,
                             cnp.npy_intp* strides) noexcept:
    """Strides that follow the layout without gaps. Returns the bytes that they span."""
    cdef int place
    for place in range(layout.ndim):
        strides[place] = size
    for place in range(layout.count - 1, -1, -1):
        strides[layout.order[place]] = size
        size *= shape[layout.order[place]]
    return size


cdef cnp.ndarray new_in_layout(const Layout* layout, const cnp.npy_intp* shape, cnp.dtype dtype):
    cdef cnp.npy_intp strides[MAX_DIMS]
    pack_strides(layout, shape, dtype.itemsize, strides)
    return new_array(layout.ndim, shape, strides, dtype)


cdef inline bint is_readable(cnp.ndarray array, int grid, bint double_precision) noexcept:
    cdef Storage storage = storage_of(array)
    return storage == BOOLEAN if grid == WHERE else is_float(storage) and (double_precision or storage != FLOAT64)


cdef cnp.ndarray fitted(Layout* layout, int grid, cnp.ndarray array, bint double_precision):
    """`array`, or a copy that kernels can read. An outer axis that is only broadcast stays so."""
    if array is None:
        return None
    cdef bint readable = is_readable(array, grid, double_precision)
    if fits(layout, grid, array) and readable:
        return array
    cdef cnp.npy_intp shape[MAX_DIMS]
    cdef int place
    for place in range(layout.ndim):
        shape[place] = layout.shape[place]
    for place in range(layout.first):
        if layout.strides[grid][layout.order[place]] == 0:
            shape[layout.order[place]] = 1
    copy = new_in_layout(layout, shape, array.descr if readable else working_dtype(double_precision))
    cnp.PyArray_CopyInto(copy, array_at(array.data, layout.ndim, shape, layout.strides[grid], array.descr))
    take_strides(layout, grid, copy)
    return copy


cdef void merge_outer_axes(const Layout* layout, Job* job) noexcept:
    cdef int place, axis, grid
    cdef bint merges, is_absent
    job.ndim, job.shape[0] = 0, 1
    for grid in range(GRIDS):
        job.strides[grid][0] = 0
    for place in range(layout.first - 1, -1, -1):
        axis, merges = layout.order[place], job.ndim > 0
        for grid in range(GRIDS if merges else 0):
            if grid_of(&job.model, grid).storage != ABSENT:
                merges &= layout.strides[grid][axis] == job.strides[grid][job.ndim - 1] * job.shape[job.ndim - 1]
        if merges:
            job.shape[job.ndim - 1] *= layout.shape[axis]
            continue
        job.shape[job.ndim] = layout.shape[axis]
        for grid in range(GRIDS):
            is_absent = grid_of(&job.model, grid).storage == ABSENT
            job.strides[grid][job.ndim] = 0 if is_absent else layout.strides[grid][axis]
        job.ndim += 1
    job.ndim = max(job.ndim, 1)


cdef inline void set_grid(Job* job, const Layout* layout, int grid, cnp.ndarray array) noexcept:
    grid_of(&job.model, grid).data = <char*>NULL if array is None else array.data
    grid_of(&job.model, grid).storage = ABSENT if array is None else storage_of(array)
    job.length_strides[grid] = 0 if array is None else length_stride(layout, grid)


cdef int run(TileKernel kernel, Job* job, Layout* layout, bint double_precision, cnp.ndarray out, cnp.ndarray values,
             cnp.ndarray gradient, cnp.ndarray where) except -1:
    """The output's strides are in the layout already."""
    cdef Py_ssize_t elements = count_of(values)
    if kernel.inputs != 1 + (gradient is not None):
        raise TypeError(f"this reduction takes {kernel.inputs} inputs")
    readable = fitted(layout, VALUES, values, double_precision)  # `values` holds the layout's shape.
    gradient = fitted(layout, GRADIENT, gradient, double_precision)
    where = fitted(layout, WHERE, where, double_precision)
    set_grid(job, layout, OUT, out)
    set_grid(job, layout, VALUES, readable)
    set_grid(job, layout, GRADIENT, gradient)
    set_grid(job, layout, WHERE, where)
    merge_outer_axes(layout, job)
    job.kernels, job.model.reduction = active_backend().tiles[kernel.module][double_precision], kernel.reduction
    job.length, job.inner, job.per_line = layout.length, layout.inner, kernel.planes > 0
    return run_job(job, elements)


cdef inline bint spoils(cnp.ndarray out, cnp.ndarray array) noexcept:
    return array is not None and overlaps_partly(array, out)


def transform_lines(str name, cnp.ndarray values, tuple axes, cnp.dtype dtype, bint double_precision,
                    cnp.ndarray gradient=None, cnp.ndarray where=None, double temperature=1.0, cnp.ndarray out=None):
    """A result for each entry. `values` is not empty, and `gradient` and `where` broadcast to it."""
    cdef Layout layout
    cdef Job job
    cdef cnp.ndarray result = out, source = values
    lay_out(&layout, values, axes)
    if out is None or not fits(&layout, OUT, out) or spoils(out, values) or spoils(out, gradient) or spoils(out, where):
        result = new_in_layout(&layout, values.shape, dtype if out is None else out.descr)
        take_strides(&layout, OUT, result)
    if not fits(&layout, VALUES, values) and storage_of(result) == storage_of(values):
        if gradient is None or not may_overlap(gradient, result):
            cnp.PyArray_CopyInto(result, values)  # Working in place saves a second array.
            source = result
    job.model.temperature, job.plane_stride = temperature, 0
    run(reductions[name], &job, &layout, double_precision, result, source, gradient, where)
    if out is None or result is out:
        return result
    cnp.PyArray_CopyInto(out, result)
    return out


def reduce_lines(str name, cnp.ndarray values, tuple axes, cnp.dtype dtype, bint double_precision,
                 cnp.ndarray where=None, bint keepdims=True):
    """A result for each line, or several such planes along a new first axis. `values` is not empty."""
    cdef TileKernel kernel = reductions[name]
    cdef cnp.npy_intp line_shape[MAX_DIMS]
    cdef cnp.npy_intp shape[MAX_DIMS + 1]
    cdef cnp.npy_intp strides[MAX_DIMS + 1]
    cdef int ndim = kernel.planes > 1, axis
    cdef Layout layout
    cdef Job job
    lay_out(&layout, values, axes)
    for axis in range(values.ndim):
        line_shape[axis] = 1 if layout.reduced[axis] else values.shape[axis]
    job.model.temperature = 1.0
    job.plane_stride = pack_strides(&layout, line_shape, dtype.itemsize, layout.strides[OUT])
    shape[0], strides[0] = kernel.planes, job.plane_stride
    for axis in range(values.ndim):
        if keepdims or not layout.reduced[axis]:
            shape[ndim], strides[ndim] = line_shape[axis], layout.strides[OUT][axis]
            ndim += 1
    result = new_array(ndim, shape, strides, dtype)
    run(kernel, &job, &layout, double_precision, result, values, None, where)
    return result
