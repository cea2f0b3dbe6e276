cimport numpy as cnp

from fastact._kernels.interface cimport Reduction


cdef int reduce_rows(
    Reduction reduction, cnp.ndarray out, cnp.ndarray values, cnp.ndarray gradient, double temperature
) except -1
