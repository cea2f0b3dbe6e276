cimport numpy as cnp


cdef object use_own_allocator(double size)
cdef int restore_allocator(object previous) except -1
cdef cnp.ndarray new_array(int ndim, const cnp.npy_intp* shape, cnp.dtype dtype, bint fortran)
