cimport numpy as cnp

from fastact._kernels.interface cimport MAX_PARAMETERS


cdef class Formula:
    cdef int index
    cdef int count
    cdef double parameters[MAX_PARAMETERS]

cdef object apply_plain(Formula formula, cnp.ndarray x, cnp.ndarray factor, cnp.ndarray second, cnp.ndarray out)
cdef object apply_with_parameter(Formula formula, cnp.ndarray x, cnp.ndarray parameter)
cdef void apply_in_place(Formula formula, cnp.ndarray x, cnp.ndarray bias) noexcept
cdef double apply_to_number(Formula formula, double x) noexcept
