"""Describes a call on rows, whose arrays may have any layout and type, and makes its results."""

cimport numpy as cnp
from cpython.dict cimport PyDict_Next
from cpython.float cimport PyFloat_Check
from libc.string cimport memset

from fastact._kernels.interface cimport BOOLEAN, FLOAT32, FLOAT64
from fastact._kernels.rows.interface cimport *
from fastact._runtime.arrays cimport *
from fastact._runtime.dispatch cimport active, identity
from fastact._runtime.feed cimport Feed, Source, parts_for, run_feed
from fastact._runtime.layout cimport *
from fastact._runtime.memory cimport new_array

from fastact._runtime.dispatch import ROWS

cnp.import_array()

cdef dict kernels = ROWS


cdef inline bint lines_are_even(Layout* layout, int slot, cnp.ndarray array) noexcept:
    take_strides(layout, slot, array)
    return is_even(layout, slot, layout.first, layout.last, length_stride(layout, slot))


cdef void add_source(Feed* feed, const Layout* layout, int slot, cnp.ndarray array) noexcept:
    """Its strides are in the layout already."""
    cdef Source* source = &feed.sources[feed.count]
    feed.count += 1
    feed.model.data[slot] = array.data
    source.slot, source.storage, source.item_size = slot, storage_of(array), cnp.PyArray_ITEMSIZE(array)
    source.number_type = cnp.PyArray_TYPE(array)
    source.step = length_stride(layout, slot) if layout.length > 1 else source.item_size
    source.is_buffered = slot <= WHERE and (source.step != source.item_size or not cnp.PyArray_ISALIGNED(array)
                                            or source.storage != (BOOLEAN if slot == WHERE else feed.native))


cdef void merge_outer_axes(Feed* feed, const Layout* layout) noexcept:
    cdef int place, axis, i
    cdef bint merges
    feed.ndim, feed.shape[0] = 0, 1
    for i in range(feed.count):
        feed.sources[i].strides[0] = 0
    for place in range(layout.count - 1, -1, -1):
        axis, merges = layout.order[place], feed.ndim > 0
        if layout.reduced[axis]:
            continue
        for i in range(feed.count if merges else 0):
            merges &= (layout.strides[feed.sources[i].slot][axis]
                       == feed.sources[i].strides[feed.ndim - 1] * feed.shape[feed.ndim - 1])
        if merges:
            feed.shape[feed.ndim - 1] *= layout.shape[axis]
            continue
        feed.shape[feed.ndim] = layout.shape[axis]
        for i in range(feed.count):
            feed.sources[i].strides[feed.ndim] = layout.strides[feed.sources[i].slot][axis]
        feed.ndim += 1
    feed.ndim = max(feed.ndim, 1)


cdef cnp.ndarray new_totals(const Layout* layout, Py_ssize_t parts, cnp.dtype dtype):
    """Zeros in the shape of one line, twice for each part."""
    cdef cnp.npy_intp shape[MAX_DIMS + 1]
    cdef cnp.npy_intp strides[MAX_DIMS + 1]
    cdef int axis
    for axis in range(layout.ndim):
        shape[1 + axis] = layout.shape[axis] if layout.reduced[axis] else 1
    shape[0], strides[0] = 2 * parts, pack_strides(layout, shape + 1, dtype.itemsize, strides + 1)
    cdef cnp.ndarray totals = new_array(1 + layout.ndim, shape, strides, dtype)
    memset(totals.data, 0, shape[0] * strides[0])
    return totals


cdef cnp.ndarray place_for_out(Layout* layout, PyObject** operands, cnp.dtype dtype):
    """`out` itself, if it can be written while the operands are still being read."""
    cdef cnp.ndarray out = <cnp.ndarray>operands[OUT]
    cdef bint is_usable = out is not None and lines_are_even(layout, OUT, out)
    cdef int slot
    for slot in range(VALUES, RESULT if is_usable else VALUES):
        is_usable &= not (cnp.PyArray_Check(<object>operands[slot]) and spoils(out, <cnp.ndarray>operands[slot]))
    if not is_usable:
        out = new_in_layout(layout, layout.shape, dtype if out is None else out.descr)
        take_strides(layout, OUT, out)
    return out


cdef list run_rows(RowKernel kernel, Layout* layout, PyObject** operands, cnp.dtype dtype, bint double_precision,
                   double option, int wanted=-1, bint keepdims=False):
    """`wanted` has a bit for each of the kernel's results. Those that are not wanted are None."""
    cdef Feed feed
    cdef double numbers[ROW_OPERANDS]
    cdef cnp.ndarray array
    cdef list results = [], copies = []
    cdef Py_ssize_t rows = count_of(<cnp.ndarray>operands[VALUES]) // layout.length
    cdef int slot, i
    memset(&feed.model, 0, sizeof(Rows))
    feed.loop = active.load().rows[double_precision][kernel.index]
    feed.elementwise, feed.identity = active.load().elementwise[double_precision], identity().index
    feed.model.length, feed.model.option = layout.length, option
    feed.native, feed.count, feed.parts = FLOAT64 if double_precision else FLOAT32, 0, 0
    for i, slot in enumerate(kernel.results):
        array = None
        if not wanted >> i & 1:
            pass
        elif slot >= WEIGHT_TOTAL:
            feed.parts = parts_for(rows, layout.length)
            array = new_totals(layout, feed.parts, working_dtype(double_precision))
            feed.model.data[slot] = array.data
        else:
            array = (place_for_out(layout, operands, dtype) if slot == OUT
                     else new_per_line(layout, slot, working_dtype(True), 1, keepdims))
            add_source(&feed, layout, slot, array)
        results.append(array)
    for slot in range(VALUES, RESULT):
        if operands[slot] == <PyObject*>None:
            continue
        if slot > WHERE and PyFloat_Check(<object>operands[slot]):
            numbers[slot], feed.model.data[slot] = <object>operands[slot], <char*>&numbers[slot]
            continue
        array = <cnp.ndarray?><object>operands[slot]
        if slot > WHERE:
            array = cnp.PyArray_FROM_OTF(array, cnp.NPY_DOUBLE, cnp.NPY_ARRAY_ALIGNED | cnp.NPY_ARRAY_FORCECAST)
        if not lines_are_even(layout, slot, array):
            array = packed_copy(layout, slot, array, array.descr)
        copies.append(array)
        add_source(&feed, layout, slot, array)
    merge_outer_axes(&feed, layout)
    run_feed(&feed, rows)
    if operands[OUT] != <PyObject*>None and <PyObject*>results[0] != operands[OUT]:
        cnp.PyArray_CopyInto(<cnp.ndarray>operands[OUT], results[0])
        results[0] = <object>operands[OUT]
    return results


def on_rows(str name, cnp.ndarray values, tuple axes, cnp.dtype dtype, bint double_precision, dict operands,
            double option=0, tuple wanted=None, bint keepdims=False):
    cdef RowKernel kernel = kernels[name]
    cdef PyObject* slots[ROW_OPERANDS]
    cdef PyObject* key
    cdef PyObject* value
    cdef Py_ssize_t position = 0
    cdef int bits = -1 if wanted is None else 0, i
    cdef Layout layout
    clear_operands(slots)
    slots[VALUES] = <PyObject*>values
    while PyDict_Next(operands, &position, &key, &value):
        if value != <PyObject*>None:
            slots[<int>kernel.slots[<object>key]] = value
    for i in range(0 if wanted is None else len(wanted)):
        bits |= <bint>wanted[i] << i
    lay_out(&layout, values, axes)
    return run_rows(kernel, &layout, slots, dtype, double_precision, option, bits, keepdims)
