"""Reduces the lines of arrays of any layout: as tiles, or if they are long and contiguous, as rows."""

cimport numpy as cnp
from cpython.object cimport PyObject
from libc.string cimport memset

from fastact._kernels.interface cimport ABSENT, BOOLEAN, FLOAT64, Storage
from fastact._kernels.rows cimport interface as row
from fastact._kernels.tiles.interface cimport SHARES
from fastact._runtime.arrays cimport *
from fastact._runtime.dispatch cimport TileKernel, active
from fastact._runtime.elementwise cimport rounded
from fastact._runtime.layout cimport *
from fastact._runtime.rows cimport clear_operands, run_rows
from fastact._runtime.threads cimport STRETCH_ELEMENTS
from fastact._runtime.tiles cimport FEW_TILES, GRIDS, SEGMENT_ELEMENTS, Job, grid_of, run_job

from fastact._runtime.dispatch import REDUCTIONS

cnp.import_array()

cdef dict reductions = REDUCTIONS

cdef enum:
    SHORTEST_ROW = 8  # With fewer lanes in use, a copy is quicker.
    SHORTEST_PIPELINED = 11  # or sooner, if a vector would hold only one
    OUT = 0
    VALUES = 1
    GRADIENT = 2
    WHERE = 3


cdef bint fits(Layout* layout, int grid, cnp.ndarray array) noexcept:
    """Each block of lines is contiguous, or at least has long contiguous rows at an even stride."""
    take_strides(layout, grid, array)
    cdef Py_ssize_t size = cnp.PyArray_ITEMSIZE(array), stride = length_stride(layout, grid)
    return (is_even(layout, grid, layout.last, layout.count, size)
            and is_even(layout, grid, layout.first, layout.last, stride)
            and (layout.length == 1 or stride == layout.inner * size or layout.inner >= SHORTEST_ROW))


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
    return packed_copy(layout, grid, array, array.descr if readable else working_dtype(double_precision))


cdef void set_outer_axes(Job* job, const Layout* layout) noexcept:
    cdef int axes[MAX_DIMS]
    cdef int present = 0, grid
    for grid in range(GRIDS):
        present |= (grid_of(&job.model, grid).storage != ABSENT) << grid
    job.ndim = merge_outer_axes(layout, layout.first, present, job.shape, axes)
    for grid in range(GRIDS):
        if present >> grid & 1:
            copy_strides(layout, grid, axes, job.ndim, job.strides[grid])
        else:
            memset(job.strides[grid], 0, job.ndim * sizeof(Py_ssize_t))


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
    set_outer_axes(job, layout)
    job.kernels, job.model.reduction = active.load().tiles[kernel.module][double_precision], kernel.reduction
    job.length, job.inner, job.per_line = layout.length, layout.inner, kernel.planes > 0
    return run_job(job, elements)


cdef inline bint suits_rows(TileKernel kernel, const Layout* layout, cnp.ndarray values, bint is_double) noexcept:
    """Tiles pack short rows together, and share a few long ones among threads."""
    cdef int shortest = min(<int>SHORTEST_PIPELINED, active.load().tiles[kernel.module][is_double].lanes // 2 + 1)
    if kernel.on_rows is None or layout.inner > 1 or not shortest <= layout.length <= STRETCH_ELEMENTS:
        return False
    if layout.length >= 2 * SEGMENT_ELEMENTS and count_of(values) < FEW_TILES * layout.length:
        return False
    return values.strides[layout.order[layout.last - 1]] == cnp.PyArray_ITEMSIZE(values)


def transform_lines(str name, cnp.ndarray values, tuple axes, cnp.dtype dtype, bint double_precision,
                    cnp.ndarray gradient=None, cnp.ndarray where=None, temperature=1.0, cnp.ndarray out=None):
    """A result for each entry. `values` is not empty, and `gradient` and `where` broadcast to it."""
    cdef Layout layout
    cdef Job job
    cdef cnp.ndarray result = out, source = values
    cdef TileKernel kernel = reductions[name]
    cdef PyObject* operands[row.ROW_OPERANDS]
    lay_out(&layout, values, axes)
    if suits_rows(kernel, &layout, values, double_precision):
        clear_operands(operands)
        operands[row.OUT], operands[row.VALUES] = <PyObject*>out, <PyObject*>values
        operands[row.GRADIENT], operands[row.WHERE] = <PyObject*>gradient, <PyObject*>where
        operands[row.TEMPERATURE] = <PyObject*>None if <double>temperature == 1 else <PyObject*>temperature
        return run_rows(kernel.on_rows, &layout, operands, dtype, double_precision, kernel.reduction == SHARES)[0]
    if out is None or not fits(&layout, OUT, out) or spoils(out, values) or spoils(out, gradient) or spoils(out, where):
        result = new_in_layout(&layout, values.shape, dtype if out is None else out.descr)
        take_strides(&layout, OUT, result)
    if not fits(&layout, VALUES, values) and storage_of(result) == storage_of(values):
        if gradient is None or not may_overlap(gradient, result):
            cnp.PyArray_CopyInto(result, values)  # Working in place saves a second array.
            source = result
    job.model.inverse_temperature, job.plane_stride = 1 / <double>temperature, 0
    run(kernel, &job, &layout, double_precision, result, source, gradient, where)
    if out is None or result is out:
        return result
    cnp.PyArray_CopyInto(out, result)
    return out


def reduce_lines(str name, cnp.ndarray values, tuple axes, cnp.dtype dtype, bint double_precision,
                 cnp.ndarray where=None, bint keepdims=True):
    """A result for each line, or several such planes along a new first axis. `values` is not empty."""
    cdef TileKernel kernel = reductions[name]
    cdef PyObject* operands[row.ROW_OPERANDS]
    cdef cnp.ndarray result
    cdef Layout layout
    cdef Job job
    lay_out(&layout, values, axes)
    if suits_rows(kernel, &layout, values, double_precision):
        clear_operands(operands)
        operands[row.VALUES], operands[row.WHERE] = <PyObject*>values, <PyObject*>where
        return rounded(run_rows(kernel.on_rows, &layout, operands, dtype, double_precision, 0, -1, keepdims)[0], dtype)
    result = new_per_line(&layout, OUT, dtype, kernel.planes, keepdims)
    job.model.inverse_temperature, job.plane_stride = 1.0, result.strides[0] if kernel.planes > 1 else 0
    run(kernel, &job, &layout, double_precision, result, values, None, where)
    return result
