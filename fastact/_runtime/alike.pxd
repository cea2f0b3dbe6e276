"""The commonest elementwise call, with nothing to convert, broadcast or check but that its arrays are alike."""

cimport numpy as cnp
from cpython.float cimport PyFloat_AS_DOUBLE
from cpython.object cimport PyObject

from fastact._kernels.elementwise.interface cimport RESULT, Operand
from fastact._kernels.interface cimport CONSTANT, FLOAT32, FLOAT64, Storage
from fastact._runtime.arrays cimport count_of, overlaps_partly, storage_of
from fastact._runtime.dispatch cimport Kernel, active
from fastact._runtime.memory cimport new_array
from fastact._runtime.walk cimport GRAIN, Walk, add_row, open_row, run_walk, run_walk_here


cdef inline bint is_like(PyObject* value, cnp.ndarray model) noexcept:
    if not cnp.PyArray_CheckExact(<object>value) or not cnp.PyArray_IS_C_CONTIGUOUS(<cnp.ndarray>value):
        return False
    return value == <PyObject*>model or (cnp.PyArray_DESCR(<cnp.ndarray>value) == cnp.PyArray_DESCR(model)
                                         and cnp.PyArray_SAMESHAPE(<cnp.ndarray>value, model))


cdef inline object run_alike(Kernel kernel, PyObject** values, const int* places):
    """None unless they are contiguous, and have one shape and one working type. Each slot has its place among the
    values, which is None if it is absent. The kernel is a loop with one result, and its parameters are valid floats.
    """
    cdef PyObject* first = values[places[RESULT + 1]]
    cdef int inputs = len(kernel.inputs), slot
    cdef bint has_out = values[places[<int>RESULT]] != <PyObject*>None
    cdef Walk walk
    if not cnp.PyArray_CheckExact(<object>first):
        return None
    cdef cnp.ndarray model = <cnp.ndarray>first, out
    cdef Storage storage = storage_of(model)
    cdef Py_ssize_t size = count_of(model)
    cdef bint is_double = storage == FLOAT64
    if not (is_double or storage == FLOAT32) or size == 0 or model.ndim == 0:
        return None
    for slot in range(RESULT + 1 + inputs):
        if values[places[slot]] != <PyObject*>None and not is_like(values[places[slot]], model):
            return None
    if has_out:
        out = <cnp.ndarray>values[places[<int>RESULT]]
        if not cnp.PyArray_ISWRITEABLE(out):
            return None
    else:
        out = new_array(model.ndim, model.shape, <cnp.npy_intp*>NULL, <cnp.dtype>cnp.PyArray_DESCR(model))
    open_row(&walk, active.load().elementwise[is_double], kernel.index, is_double, inputs, len(kernel.parameters), size)
    add_row(&walk, RESULT, out.data, storage, 4 << is_double)
    for slot in range(walk.slots):
        if slot >= walk.first_parameter:
            walk.operands[slot] = Operand(NULL, PyFloat_AS_DOUBLE(<object>values[places[slot]]), CONSTANT)
        elif slot != RESULT and values[places[slot]] != <PyObject*>None:
            if has_out and overlaps_partly(<cnp.ndarray>values[places[slot]], out):
                return None
            add_row(&walk, slot, (<cnp.ndarray>values[places[slot]]).data, storage, 4 << is_double)
    if size < GRAIN:
        run_walk_here(&walk, size)
    else:
        run_walk(&walk, size)
    return out
