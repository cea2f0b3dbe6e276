"""The values of one call on the compiled path, and the types that they take."""

cimport numpy as cnp
from cpython.object cimport PyObject
from cpython.ref cimport Py_INCREF, Py_XDECREF
from libc.math cimport fabs

from fastact._kernels.interface cimport FLOAT32, FLOAT64, Storage
from fastact._runtime.arrays cimport as_type, is_float, storage_of, working_dtype
from fastact._runtime.operands cimport MOST_OPERANDS, Extent, is_short, parameter_of


# Place 0 is for its Context, and the operands follow in their declared order.
cdef struct Call:
    PyObject* values[MOST_OPERANDS]
    unsigned given, owned  # a bit for each place: the caller gave the value; the call holds a reference to it
    unsigned present  # a bit for each operand of data that is not None
    PyObject* dtype
    bint is_double, has_extreme_array, is_mixed


cdef inline object value_at(const Call* call, int place):
    return <object>call.values[place]


cdef inline bint is_none(const Call* call, int place) noexcept:
    return call.values[place] == <PyObject*>None


cdef inline void replace(Call* call, int place, value) noexcept:
    if <PyObject*>value != call.values[place]:
        Py_INCREF(value)
        if call.owned >> place & 1:
            Py_XDECREF(call.values[place])
        call.values[place], call.owned = <PyObject*>value, call.owned | 1 << place


cdef inline void release(Call* call) noexcept:
    cdef int place = 0
    while call.owned >> place:
        if call.owned >> place & 1:
            Py_XDECREF(call.values[place])
        place += 1


cdef inline PyObject* working(bint is_double) noexcept:
    """NumPy keeps its own types alive."""
    dtype = working_dtype(is_double)
    return <PyObject*>dtype


cdef inline void widen(Call* call, cnp.ndarray array) noexcept:
    cdef PyObject* own = <PyObject*>cnp.PyArray_DESCR(array)
    if not is_float(storage_of(array)):
        own, call.is_mixed = working(True), True
    if call.dtype == NULL:
        call.dtype = own
    elif (<cnp.dtype>call.dtype).type_num != (<cnp.dtype>own).type_num:
        call.is_mixed = True
        call.dtype = working(max(size_of(call.dtype), size_of(own)) == 8)


cdef inline int size_of(PyObject* dtype) noexcept:
    return (<cnp.dtype>dtype).itemsize


cdef inline cnp.ndarray narrowed(cnp.ndarray array, cnp.dtype dtype):
    if cnp.PyArray_TYPE(array) == dtype.type_num or dtype.type_num == cnp.NPY_DOUBLE:
        return array
    if is_float(storage_of(array)) and cnp.PyArray_ITEMSIZE(array) < dtype.itemsize:
        return array
    return array.astype(dtype)


cdef inline object rounded_threshold(value, cnp.ndarray x):
    cdef Storage storage = storage_of(x)
    if storage == FLOAT64 or not is_float(storage):
        return value
    if type(value) is float:
        if is_short(value):
            return value
        if storage == FLOAT32:
            return <double><float><double>value if fabs(value) < 1e38 else None
        return float(x.dtype.type(value)) if fabs(value) < 65504 else None
    cdef Extent found
    parameter_of(value, &found)
    return as_type(value, x.descr) if -65504 < found.low and found.high < 65504 else None
