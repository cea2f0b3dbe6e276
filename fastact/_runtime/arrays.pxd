"""Questions about arrays that several call paths ask."""

cimport numpy as cnp

from fastact._kernels.interface cimport ABSENT, BFLOAT16, BOOLEAN, FLOAT16, FLOAT32, FLOAT64, Storage
from libc.string cimport strcmp


cdef extern from "numpy/arrayobject.h":
    """
    static inline const char* scalar_type_name(PyArray_Descr* dtype) { return dtype->typeobj->tp_name; }
    """
    const char* scalar_type_name(cnp.dtype dtype)
    const int NPY_HALF, NPY_USERDEF

cdef enum:
    MAX_DIMS = 64


cdef inline Storage storage_of_dtype(cnp.dtype dtype) noexcept:
    """ABSENT for any type that kernels do not read."""
    cdef int number = dtype.type_num
    if not cnp.PyArray_IsNativeByteOrder(dtype.byteorder):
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
    if number >= NPY_USERDEF and strcmp(scalar_type_name(dtype), "ml_dtypes.bfloat16") == 0:
        return BFLOAT16
    return ABSENT


cdef inline Storage storage_of(cnp.ndarray array) noexcept:
    return storage_of_dtype(<cnp.dtype>cnp.PyArray_DESCR(array))


cdef inline Py_ssize_t count_of(cnp.ndarray array) noexcept:
    """PyArray_SIZE, without its call into NumPy."""
    cdef Py_ssize_t size = 1
    cdef int axis
    for axis in range(array.ndim):
        size *= array.shape[axis]
    return size


cdef inline bint is_float(Storage storage) noexcept:
    return storage != ABSENT and storage != BOOLEAN


cdef inline cnp.dtype working_dtype(bint double_precision):
    return cnp.PyArray_DescrFromType(cnp.NPY_DOUBLE if double_precision else cnp.NPY_FLOAT)


cdef inline cnp.ndarray as_type(cnp.ndarray array, cnp.dtype dtype):
    return array if cnp.PyArray_TYPE(array) == dtype.type_num else array.astype(dtype)


cdef inline bint is_same_view(cnp.ndarray a, cnp.ndarray b) noexcept:
    return (cnp.PyArray_BYTES(a) == cnp.PyArray_BYTES(b) and cnp.PyArray_ITEMSIZE(a) == cnp.PyArray_ITEMSIZE(b)
            and cnp.PyArray_SAMESHAPE(a, b) and cnp.PyArray_CompareLists(a.strides, b.strides, a.ndim))


cdef inline char* farthest(cnp.ndarray array, int direction) noexcept:
    cdef char* end = cnp.PyArray_BYTES(array)
    cdef int axis
    for axis in range(array.ndim):
        if array.strides[axis] * direction > 0:
            end += array.strides[axis] * (array.shape[axis] - 1)
    return end + cnp.PyArray_ITEMSIZE(array) if direction > 0 else end


cdef inline bint may_overlap(cnp.ndarray a, cnp.ndarray b) noexcept:
    """np.may_share_memory, without the call."""
    return farthest(a, -1) < farthest(b, 1) and farthest(b, -1) < farthest(a, 1)


cdef inline bint overlaps_partly(cnp.ndarray a, cnp.ndarray b) noexcept:
    return a is not b and may_overlap(a, b) and not is_same_view(a, b)


cdef inline bint broadcasts_to(cnp.ndarray array, cnp.ndarray model) noexcept:
    cdef int axis
    for axis in range(array.ndim if array.ndim <= model.ndim else 0):
        if array.shape[axis] != 1 and array.shape[axis] != model.shape[model.ndim - array.ndim + axis]:
            return False
    return array.ndim <= model.ndim
