cimport numpy as cnp
from cpython.ref cimport PyObject

from fastact._runtime.dispatch cimport Kernel


cdef object run_kernel(Kernel kernel, PyObject** operands, cnp.dtype dtype, bint double_precision, double* totals=*)
cpdef cnp.ndarray rounded(cnp.ndarray array, cnp.dtype dtype)
