"""Views arrays of any layout as (outer axes, length, inner), where lines run along `length`."""

cimport numpy as cnp

from fastact._kernels.rows.interface cimport ROW_OPERANDS
from fastact._runtime.arrays cimport MAX_DIMS, overlaps_partly
from fastact._runtime.memory cimport array_at, new_array


# The axes longer than 1, in an order in which the reduced ones are neighbours, from `first` up to `last`.
cdef struct Layout:
    int ndim
    cnp.npy_intp* shape
    bint reduced[MAX_DIMS]
    int order[MAX_DIMS]
    int count, first, last
    Py_ssize_t length, inner
    # By axis, for each operand. They are 0 where an array is broadcast.
    cnp.npy_intp strides[ROW_OPERANDS][MAX_DIMS]


cdef inline size_t depth(cnp.npy_intp stride) noexcept:
    """Broadcast axes count as the outermost."""
    return <size_t>abs(stride) - 1


cdef inline void lay_out(Layout* layout, cnp.ndarray values, tuple axes) noexcept:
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


cdef inline void move_reduced_axes_last(Layout* layout) noexcept:
    cdef int* order = layout.order
    cdef int place, _turn
    for _turn in range(layout.count):
        for place in range(1, layout.count):
            if layout.reduced[order[place - 1]] and not layout.reduced[order[place]]:
                order[place - 1], order[place] = order[place], order[place - 1]


cdef inline void take_strides(Layout* layout, int operand, cnp.ndarray array) noexcept:
    cdef int missing = layout.ndim - array.ndim, axis
    for axis in range(layout.ndim):
        layout.strides[operand][axis] = 0
        if axis >= missing and array.shape[axis - missing] > 1:
            layout.strides[operand][axis] = array.strides[axis - missing]


cdef inline Py_ssize_t length_stride(const Layout* layout, int operand) noexcept:
    return layout.strides[operand][layout.order[layout.last - 1]] if layout.length > 1 else 0


cdef inline bint is_even(const Layout* layout, int operand, int first, int last, Py_ssize_t stride) noexcept:
    """Whether these axes are as one, with this stride."""
    cdef int place
    for place in range(last - 1, first - 1, -1):
        if layout.strides[operand][layout.order[place]] != stride:
            return False
        stride *= layout.shape[layout.order[place]]
    return True


cdef inline int merge_outer_axes(const Layout* layout, int end, unsigned operands, Py_ssize_t* shape,
                                 int* axes) noexcept:
    """Of the unreduced axes before the place `end`, innermost first, those that are as one in all these operands.
    Gives each run's length and innermost axis, and returns their count. Without any, there is one, with axis -1."""
    cdef int count = 0, place, axis, operand
    cdef bint merges
    shape[0], axes[0] = 1, -1
    for place in range(end - 1, -1, -1):
        axis, merges = layout.order[place], count > 0
        if layout.reduced[axis]:
            continue
        for operand in range(ROW_OPERANDS if merges else 0):
            if operands >> operand & 1:
                merges &= layout.strides[operand][axis] == layout.strides[operand][axes[count - 1]] * shape[count - 1]
        if merges:
            shape[count - 1] *= layout.shape[axis]
        else:
            shape[count], axes[count] = layout.shape[axis], axis
            count += 1
    return max(count, 1)


cdef inline void copy_strides(const Layout* layout, int operand, const int* axes, int count,
                              Py_ssize_t* strides) noexcept:
    cdef int i
    for i in range(count):
        strides[i] = 0 if axes[i] < 0 else layout.strides[operand][axes[i]]


cdef inline Py_ssize_t pack_strides(const Layout* layout, const cnp.npy_intp* shape, Py_ssize_t size,
                                    cnp.npy_intp* strides) noexcept:
    """Strides that follow the layout without gaps. Returns the bytes that they span."""
    cdef int place
    for place in range(layout.ndim):
        strides[place] = size
    for place in range(layout.count - 1, -1, -1):
        strides[layout.order[place]] = size
        size *= shape[layout.order[place]]
    return size


cdef inline cnp.ndarray new_in_layout(const Layout* layout, const cnp.npy_intp* shape, cnp.dtype dtype):
    cdef cnp.npy_intp strides[MAX_DIMS]
    pack_strides(layout, shape, dtype.itemsize, strides)
    return new_array(layout.ndim, shape, strides, dtype)


cdef inline cnp.ndarray packed_copy(Layout* layout, int operand, cnp.ndarray array, cnp.dtype dtype):
    """Of an operand whose strides have been taken. An outer axis that is only broadcast stays so."""
    cdef cnp.npy_intp shape[MAX_DIMS]
    cdef int place
    for place in range(layout.ndim):
        shape[place] = layout.shape[place]
    for place in range(layout.first):
        if layout.strides[operand][layout.order[place]] == 0:
            shape[layout.order[place]] = 1
    copy = new_in_layout(layout, shape, dtype)
    cnp.PyArray_CopyInto(copy, array_at(array.data, layout.ndim, shape, layout.strides[operand], array.descr))
    take_strides(layout, operand, copy)
    return copy


cdef inline cnp.ndarray new_per_line(Layout* layout, int operand, cnp.dtype dtype, int planes, bint keepdims):
    """A value for each line, or several such planes along a new first axis."""
    cdef cnp.npy_intp line_shape[MAX_DIMS]
    cdef cnp.npy_intp shape[MAX_DIMS + 1]
    cdef cnp.npy_intp strides[MAX_DIMS + 1]
    cdef int ndim = planes > 1, axis
    for axis in range(layout.ndim):
        line_shape[axis] = 1 if layout.reduced[axis] else layout.shape[axis]
    shape[0], strides[0] = planes, pack_strides(layout, line_shape, dtype.itemsize, layout.strides[operand])
    for axis in range(layout.ndim):
        if keepdims or not layout.reduced[axis]:
            shape[ndim], strides[ndim] = line_shape[axis], layout.strides[operand][axis]
            ndim += 1
    return new_array(ndim, shape, strides, dtype)


cdef inline bint spoils(cnp.ndarray out, cnp.ndarray array) noexcept:
    return array is not None and overlaps_partly(array, out)
