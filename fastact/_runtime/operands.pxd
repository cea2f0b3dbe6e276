"""A declared operand as the compiled call path holds it, and the checks of one value.

A check gives None, or false, for anything that is not plainly valid. The front end then words the error.
"""

cimport numpy as cnp
from cpython.float cimport PyFloat_AS_DOUBLE
from libc.math cimport INFINITY, fabs, frexp, isnan, signbit

from fastact._kernels.interface cimport ABSENT, BOOLEAN, FLOAT32, FLOAT64, Storage
from fastact._runtime.arrays cimport is_float, storage_of


# In the order of Role and Pattern in _frontend/operands.py.
cdef enum Role:
    DATA, PARAMETER, MASK, OUT, AXIS, DTYPE, CHOICE, OPTION, WRT

cdef enum Pattern:
    NAMED, REDUCED, HALVED, CHOSEN, LINES, TARGETS

cdef enum:
    MOST_OPERANDS = 20
    MOST_NAMED_AXES = 4
    LARGEST_COPIED = 8192

# The values that are allowed, or that were found. `smallest` is the least size other than zero.
cdef struct Extent:
    double low, high, smallest
    bint has_zero

cdef struct Axes:
    Pattern pattern
    bint has_loop
    int count
    int names[MOST_NAMED_AXES]
    int optional  # a name, or -1

cdef struct Declared:
    Role role
    Axes axes
    Extent allowed, moderate
    bint leads, is_optional, is_threshold, in_working_type, is_weak, is_weak_as_list, is_one_axis


cdef inline Extent allowed_extent(operand):
    cdef Extent allowed = Extent(-INFINITY, INFINITY, 0, True)
    for rule in operand.rules:
        allowed = Extent(max(allowed.low, rule.low), min(allowed.high, rule.high), max(allowed.smallest, rule.smallest),
                         allowed.has_zero and rule.has_zero)
    return allowed


cdef inline Extent moderate_extent(operand):
    return Extent(-operand.moderate[1], operand.moderate[1], operand.moderate[0], True)


cdef inline Axes axes_from(operand, list names):
    cdef Axes axes
    axes.pattern, axes.has_loop = operand.axes.pattern, operand.axes.has_loop
    axes.count = len(operand.axes.names)
    axes.optional = names.index(operand.axes.optional) if operand.axes.optional else -1
    for i, name in enumerate(operand.axes.names):
        axes.names[i] = names.index(name)
    return axes


cdef inline Declared declared_from(operand, list names):
    return Declared(operand.role, axes_from(operand, names), allowed_extent(operand), moderate_extent(operand),
                    operand.leads, operand.default is None, operand.is_threshold, operand.in_working_type,
                    operand.is_weak, operand.is_weak_as_list, operand.is_one_axis)


cdef inline bint is_number(value) noexcept:
    return type(value) is float or type(value) is int or type(value) is bool


cdef inline cnp.ndarray from_floats(list values):
    """NumPy takes twenty times as long to find that a list is flat."""
    cdef cnp.npy_intp size = len(values), i
    cdef cnp.ndarray array = cnp.PyArray_EMPTY(1, &size, cnp.NPY_DOUBLE, False)
    for i in range(size):
        value = values[i] if i < len(values) else None
        if type(value) is not float:
            return None
        (<double*>array.data)[i] = PyFloat_AS_DOUBLE(value)
    return array


cdef inline cnp.ndarray plain_array(value):
    """An ordinary array of real numbers in the machine's byte order, from such an array, a list or a number."""
    cdef cnp.ndarray array = None
    if cnp.PyArray_CheckExact(value):
        array = value
    elif type(value) is list or type(value) is tuple or is_number(value) or cnp.PyArray_CheckScalar(value):
        if type(value) is list and len(<list>value) and type((<list>value)[0]) is float:
            array = from_floats(value)
        try:
            array = cnp.PyArray_FROM_O(value) if array is None else array
        except (TypeError, ValueError):
            return None
    if array is None or not cnp.PyArray_CheckExact(array):
        return None
    if storage_of(array) != ABSENT or (cnp.PyArray_ISINTEGER(array) and cnp.PyArray_ISNOTSWAPPED(array)):
        return array
    return None


cdef inline void note(Extent* found, double value) noexcept:
    cdef double size = fabs(value)
    if found.low <= value <= found.high and size >= found.smallest:
        return  # As nearly all of an array do, without waiting for each other.
    found.low = value if value < found.low or isnan(value) else found.low
    found.high = value if value > found.high else found.high
    found.smallest = size if 0 < size < found.smallest else found.smallest
    found.has_zero |= size == 0


cdef inline object parameter_of(value, Extent* found):
    """A float, or a contiguous float32 or float64 array."""
    cdef cnp.ndarray array
    cdef Storage storage
    cdef Py_ssize_t i
    found[0] = Extent(INFINITY, -INFINITY, INFINITY, False)
    if type(value) is not float:
        array = plain_array(value)
        if array is None:
            return None
        if array.ndim > 0:
            storage = storage_of(array)
            if not (cnp.PyArray_ISCARRAY_RO(array) and (storage == FLOAT32 or storage == FLOAT64)):
                if cnp.PyArray_SIZE(array) > LARGEST_COPIED:
                    return None
                array, storage = array.astype(float, "C"), FLOAT64
            for i in range(cnp.PyArray_SIZE(array)):
                note(found, (<float*>array.data)[i] if storage == FLOAT32 else (<double*>array.data)[i])
            return array
        value = float(array)
    note(found, PyFloat_AS_DOUBLE(value))
    return 0.0 if found.has_zero and signbit(PyFloat_AS_DOUBLE(value)) else value


cdef inline bint is_within(const Extent* found, const Extent* allowed) noexcept:
    return (found.low >= allowed.low and found.high <= allowed.high and found.smallest >= allowed.smallest
            and (allowed.has_zero or not found.has_zero))


cdef inline bint is_short(double value) noexcept:
    """Whether every float type holds this number exactly."""
    cdef int exponent
    cdef double digits = frexp(value, &exponent) * 256
    return fabs(value) < INFINITY and digits == <int>digits and -10 < exponent < 16


cdef inline object mask_of(value):
    cdef cnp.ndarray array = plain_array(value)
    return array if array is not None and storage_of(array) == BOOLEAN else None


cdef inline bint is_plain_out(value) noexcept:
    return (cnp.PyArray_CheckExact(value) and is_float(storage_of(<cnp.ndarray>value))
            and cnp.PyArray_ISWRITEABLE(<cnp.ndarray>value))


cdef inline tuple axes_of(axis, int ndim, bint is_one_axis):
    """Sorted, and counted from the front."""
    if type(axis) is int:
        return (axis + ndim if axis < 0 else axis,) if -ndim <= axis < ndim else None
    if is_one_axis or not (axis is None or type(axis) is tuple or type(axis) is list):
        return None
    if axis is None:
        return tuple([one for one in range(ndim)])
    axes = [axes_of(one, ndim, True) for one in axis]
    return None if None in axes or len(set(axes)) < len(axes) else sum(sorted(axes), ())
