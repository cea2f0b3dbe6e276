"""Pieces of the normal distribution, which GELU and the error function share."""

from libc.math cimport M_LOG2E

from fastact._kernels.math.coefficients cimport ln2_high, ln2_low, mills_remainder, mills_slope
from fastact._kernels.math.elementary cimport Exponential, expm1_reduced, rounded_product
from fastact._kernels.simd.vector cimport *


cdef inline Exponential exp_of_product(vector a, vector b) noexcept nogil:
    """The product is never rounded: the tail would magnify that by its size."""
    cdef Exponential e
    e.k = rounded_product(a * b, M_LOG2E)
    e.q = expm1_reduced(fnma(e.k, ln2_low(), exact_fma(a, b, e.k * -ln2_high())))
    return e


cdef inline vector bell_over_tail(vector t) noexcept nogil:
    """exp(-t**2 / 2) / Phi(-t). It is nearly a line, so the rational's errors count for a fifth."""
    return exact_fma(t, mills_slope(), fnma(t, mills_remainder(t), 2.0))
