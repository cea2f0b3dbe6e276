"""Whether the shapes of a call's operands fit their declared axes. _frontend/shapes.py has the rules and the errors."""

cimport numpy as cnp

from fastact._runtime.arrays cimport MAX_DIMS
from fastact._runtime.operands cimport CHOSEN, HALVED, LINES, MOST_NAMED_AXES, NAMED, TARGETS, Axes


cdef enum:
    UNKNOWN = -1
    LEFT_OUT = -2

# What the leading operands have settled.
cdef struct Sizes:
    int ndim
    const cnp.npy_intp* loop
    cnp.npy_intp named[MOST_NAMED_AXES]


cdef inline void clear_sizes(Sizes* sizes) noexcept:
    cdef int name
    sizes.ndim = 0
    for name in range(MOST_NAMED_AXES):
        sizes.named[name] = UNKNOWN


cdef inline bint lead(Sizes* sizes, const Axes* axes, cnp.ndarray array) noexcept:
    cdef bint is_short = axes.optional >= 0 and array.ndim < axes.count
    cdef int axis = array.ndim - axes.count + is_short, name, i
    if axis < 0 or (axis > 0 and not axes.has_loop):
        return False
    if axes.has_loop:
        sizes.ndim, sizes.loop = axis, array.shape
    for i in range(axes.count):
        name = axes.names[i]
        if is_short and name == axes.optional:
            sizes.named[name] = LEFT_OUT
            continue
        if sizes.named[name] != UNKNOWN and sizes.named[name] != array.shape[axis]:
            return False
        sizes.named[name] = array.shape[axis]
        axis += 1
    return True


cdef inline bint follows(const Sizes* sizes, const Axes* axes, tuple chosen, cnp.ndarray array, bint exactly) except -1:
    """Whether the array has the shape of `axes`, or broadcasts to it. `chosen` is the call's `axis`."""
    if axes.pattern == LINES:
        return fits_form(sizes, axes, chosen, array, True, False) or fits_form(sizes, axes, chosen, array, False, True)
    if axes.pattern == TARGETS:
        return fits_form(sizes, axes, () if array.ndim == sizes.ndim else chosen, array, True, False)
    return fits_form(sizes, axes, chosen, array, exactly,
                     array.ndim > len(chosen) if axes.pattern == CHOSEN else array.ndim == sizes.ndim)


cdef inline bint fits_form(const Sizes* sizes, const Axes* axes, tuple chosen, cnp.ndarray array, bint exactly,
                           bint keepdims) except -1:
    cdef cnp.npy_intp shape[MAX_DIMS + MOST_NAMED_AXES]
    cdef int ndim = 0, i
    for i in range(sizes.ndim if axes.has_loop else 0):
        if axes.pattern == NAMED or (i in chosen) == (axes.pattern == CHOSEN):
            shape[ndim] = sizes.loop[i]
        elif axes.pattern == HALVED:
            shape[ndim] = sizes.loop[i] // 2
        elif keepdims:
            shape[ndim] = 1
        else:
            continue
        ndim += 1
    for i in range(axes.count):
        if sizes.named[axes.names[i]] != LEFT_OUT:
            shape[ndim] = sizes.named[axes.names[i]]
            ndim += 1
    if array.ndim > ndim or (exactly and array.ndim < ndim):
        return False
    for i in range(array.ndim):
        if array.shape[i] != shape[ndim - array.ndim + i] and (exactly or array.shape[i] != 1):
            return False
    return True
