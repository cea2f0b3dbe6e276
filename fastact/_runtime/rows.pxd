cimport numpy as cnp
from cpython.object cimport PyObject

from fastact._kernels.rows.interface cimport ROW_OPERANDS
from fastact._runtime.dispatch cimport RowKernel
from fastact._runtime.layout cimport Layout


cdef inline void clear_operands(PyObject** operands) noexcept:
    cdef int slot
    for slot in range(ROW_OPERANDS):
        operands[slot] = <PyObject*>None


cdef list run_rows(RowKernel kernel, Layout* layout, PyObject** operands, cnp.dtype dtype, bint double_precision,
                   double option, int wanted=*, bint keepdims=*)
