"""What lets a fitted scaler take one sample as quickly as two of NumPy's ufuncs."""

cimport numpy as cnp
from cpython.object cimport PyObject
from cpython.tuple cimport PyTuple_GET_ITEM
from libc.stdint cimport uint32_t, uint64_t

from fastact._kernels.elementwise.interface cimport OPERANDS, RESULT
from fastact._kernels.interface cimport FLOAT64, Storage
from fastact._runtime.arrays cimport count_of, is_float, storage_of
from fastact._runtime.dispatch cimport Kernel
from fastact._runtime.elementwise cimport run_kernel

from fastact._runtime.dispatch import KERNELS

cnp.import_array()

cdef dict kernels = KERNELS


ctypedef fused word:
    uint32_t
    uint64_t


cdef inline bint has_full_exponent(const word* floats, Py_ssize_t size) noexcept:
    """As an infinity or NaN has. Adding 1 to it carries into the sign. In eights, so that compilers vectorise it."""
    cdef word one = <word>1 << (23 if word is uint32_t else 52), sign = <word>1 << 8 * sizeof(word) - 1, found = 0
    cdef word lanes[8]
    cdef Py_ssize_t i, lane
    for lane in range(8):
        lanes[lane] = (floats[size - 1 - lane] & ~sign) + one if lane < size & 7 else 0
    for i from 0 <= i < size & -8 by 8:
        for lane in range(8):
            lanes[lane] |= (floats[i + lane] & ~sign) + one
    for lane in range(8):
        found |= lanes[lane]
    return found & sign != 0


cpdef bint may_hold_infinity(cnp.ndarray values) noexcept:
    """False if one quick look shows that it holds none. For a small array, that is sooner than a reduction."""
    cdef Py_ssize_t size = count_of(values)
    cdef Storage storage = storage_of(values)
    if not is_float(storage):
        return False
    if size > 2048 or not cnp.PyArray_ISCARRAY_RO(values) or cnp.PyArray_ITEMSIZE(values) == 2:
        return True
    if storage == FLOAT64:
        return has_full_exponent(<uint64_t*>values.data, size)
    return has_full_exponent(<uint32_t*>values.data, size)


def scale_sample(tuple plan, cnp.ndarray x, cnp.dtype dtype, out, /):
    cdef Kernel kernel = kernels[plan[0]]
    cdef tuple shape = <tuple>plan[1], statistics = <tuple>plan[2]
    cdef PyObject* operands[OPERANDS]
    cdef int i
    if x.ndim != len(shape) or may_hold_infinity(x):
        return None
    for i in range(x.ndim):
        if x.shape[i] != <Py_ssize_t>(shape)[i]:
            return None
    for i in range(RESULT):
        operands[i] = <PyObject*>None
    operands[RESULT], operands[RESULT + 1] = <PyObject*>out, <PyObject*>x
    for i in range(len(kernel.parameters)):
        operands[RESULT + 2 + i] = PyTuple_GET_ITEM(statistics, i)
    return run_kernel(kernel, operands, dtype, True)
