cimport numpy as cnp


cdef object use_own_allocator(double size)
cdef int restore_allocator(object previous) except -1
cdef cnp.ndarray array_at(void* data, int ndim, const cnp.npy_intp* shape, const cnp.npy_intp* strides, cnp.dtype dtype)
cdef cnp.ndarray new_array(int ndim, const cnp.npy_intp* shape, const cnp.npy_intp* strides, cnp.dtype dtype)
