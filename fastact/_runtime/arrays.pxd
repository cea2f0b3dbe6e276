"""Questions about arrays that several call paths ask."""

cimport numpy as cnp

from fastact._kernels.interface cimport ABSENT, BFLOAT16, BOOLEAN, FLOAT16, FLOAT32, FLOAT64, Storage
from libc.string cimport strcmp


cdef extern from "numpy/arrayobject.h":
    """
    static inline const char* scalar_type_name(PyArrayObject* a) { return PyArray_DESCR(a)->typeobj->tp_name; }
    """
    const char* scalar_type_name(cnp.ndarray array)
    const int NPY_HALF, NPY_USERDEF

cdef enum:
    MAX_DIMS = 64
    FEWEST_WITHOUT_GIL = 2048


cdef inline Storage storage_of(cnp.ndarray array) noexcept:
    """ABSENT for any type that kernels do not read."""
    cdef int number = cnp.PyArray_TYPE(array)
    if not cnp.PyArray_ISNOTSWAPPED(array):
        return ABSENT
    if number == cnp.NPY_FLOAT:
        return FLOAT32
    if number == cnp.NPY_DOUBLE:
        return FLOAT64
    if number == NPY_HALF:
        return FLOAT16
    if number == cnp.NPY_BOOL:
        return BOOLEAN
    # Known by name, so that ml_dtypes need never be imported.
    if number >= NPY_USERDEF and strcmp(scalar_type_name(array), "ml_dtypes.bfloat16") == 0:
        return BFLOAT16
    return ABSENT


cdef inline Storage plain_float_storage(object value) noexcept:
    """ABSENT unless `value` is an ordinary float array with at least one axis."""
    if not cnp.PyArray_CheckExact(value) or cnp.PyArray_NDIM(<cnp.ndarray>value) == 0:
        return ABSENT
    cdef Storage storage = storage_of(<cnp.ndarray>value)
    return ABSENT if storage == BOOLEAN else storage


cdef inline bint same_or_apart(cnp.ndarray a, cnp.ndarray b) noexcept:
    """For contiguous arrays of one shape and type."""
    cdef Py_ssize_t distance = abs(cnp.PyArray_BYTES(a) - cnp.PyArray_BYTES(b))
    return distance == 0 or distance >= cnp.PyArray_NBYTES(a)
