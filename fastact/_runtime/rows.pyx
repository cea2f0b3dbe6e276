"""Describes a call on rows, whose arrays may have any layout and type, and makes its results."""

cimport numpy as cnp
from cpython.dict cimport PyDict_Next
from cpython.float cimport PyFloat_Check
from cython cimport floating
from libc.math cimport INFINITY
from libc.string cimport memset

from fastact._kernels.interface cimport BOOLEAN, FLOAT32, FLOAT64, item_size
from fastact._kernels.rows.interface cimport *
from fastact._runtime.arrays cimport *
from fastact._runtime.dispatch cimport active, identity
from fastact._runtime.feed cimport Feed, Source, parts_for, run_feed
from fastact._runtime.layout cimport *
from fastact._runtime.memory cimport restore_allocator, use_own_allocator

from fastact._runtime.dispatch import ROWS

cnp.import_array()

cdef dict kernels = ROWS

cdef enum:
    TOTAL_LANES = 32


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


cdef void set_outer_axes(Feed* feed, const Layout* layout) noexcept:
    cdef int axes[MAX_DIMS]
    cdef int operands = 0, i
    for i in range(feed.count):
        operands |= 1 << feed.sources[i].slot
    feed.ndim = merge_outer_axes(layout, layout.count, operands, feed.shape, axes)
    for i in range(feed.count):
        copy_strides(layout, feed.sources[i].slot, axes, feed.ndim, feed.sources[i].strides)


cdef cnp.ndarray new_parts(cnp.npy_intp size):
    """Zeros. They start on a cache line however few they are, since every row adds to them."""
    previous = use_own_allocator(INFINITY)
    try:
        return cnp.PyArray_ZEROS(1, &size, cnp.NPY_UINT8, False)
    finally:
        restore_allocator(previous)


cdef void add_up(floating* total, const floating* parts, Py_ssize_t count, Py_ssize_t length) noexcept:
    """In float64, and in groups, so that no chain of roundings is long. Compilers vectorise the loops of fixed length,
    whose ends read past a part, into the next or into the padding."""
    cdef double group[TOTAL_LANES]
    cdef double whole[TOTAL_LANES]
    cdef Py_ssize_t first, part, lane
    for first from 0 <= first < length by TOTAL_LANES:
        for lane in range(TOTAL_LANES):
            whole[lane] = group[lane] = 0
        for part in range(count):
            for lane in range(TOTAL_LANES):
                group[lane] += parts[part * length + first + lane]
            for lane in range(TOTAL_LANES if part & 7 == 7 else 0):
                whole[lane], group[lane] = whole[lane] + group[lane], 0
        for lane in range(min(<Py_ssize_t>TOTAL_LANES, length - first)):
            total[first + lane] = whole[lane] + group[lane]


cdef cnp.ndarray total_of(const Layout* layout, cnp.ndarray parts, Py_ssize_t count, bint double_precision):
    """In the shape of one line."""
    cdef cnp.npy_intp shape[MAX_DIMS]
    cdef int axis
    for axis in range(layout.ndim):
        shape[axis] = layout.shape[axis] if layout.reduced[axis] else 1
    cdef cnp.ndarray total = new_in_layout(layout, shape, working_dtype(double_precision))
    if double_precision:
        add_up(<double*>total.data, <double*>parts.data, count, layout.length)
    else:
        add_up(<float*>total.data, <float*>parts.data, count, layout.length)
    return total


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
            array = new_parts((2 * feed.parts * layout.length + TOTAL_LANES) * item_size(feed.native))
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
    set_outer_axes(&feed, layout)
    run_feed(&feed, rows)
    for i, slot in enumerate(kernel.results if feed.parts else ()):
        if slot >= WEIGHT_TOTAL and results[i] is not None:
            results[i] = total_of(layout, results[i], 2 * feed.parts, double_precision)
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
