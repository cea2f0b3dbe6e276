"""Exact operations for users' formulas. Sums and products need no loop of their own. A flag is 0 or 1."""

from fastact._kernels.math.elementary cimport keep_nan
from fastact._kernels.simd.vector cimport *


cdef inline vector divide(vector x, parameter y) noexcept nogil:
    return x / y


cdef inline vector divide_into(vector x, parameter y) noexcept nogil:
    return y / x


cdef inline vector square(vector x) noexcept nogil:
    return x * x


cdef inline vector square_root(vector x) noexcept nogil:
    return sqrt(x)


cdef inline vector absolute(vector x) noexcept nogil:
    return magnitude(x)


cdef inline vector sign(vector x) noexcept nogil:
    return select(x > 0.0, 1.0, select(x < 0.0, -1.0, magnitude(x)))


cdef inline vector maximum(vector x, parameter y) noexcept nogil:
    return keep_nan(y, at_least(x, y))


cdef inline vector minimum(vector x, parameter y) noexcept nogil:
    return keep_nan(y, at_most(x, y))


cdef inline vector clamp(vector x, parameter low, parameter high) noexcept nogil:
    return minimum(maximum(x, low), high)


cdef inline vector choose(vector x, parameter yes, parameter no) noexcept nogil:
    return select(x == 0.0, no, yes)


cdef inline vector less(vector x, parameter y) noexcept nogil:
    return select(x < y, 1.0, 0.0)


cdef inline vector less_equal(vector x, parameter y) noexcept nogil:
    return select(x <= y, 1.0, 0.0)


cdef inline vector greater(vector x, parameter y) noexcept nogil:
    return less(y, x)


cdef inline vector greater_equal(vector x, parameter y) noexcept nogil:
    return less_equal(y, x)


cdef inline vector equal(vector x, parameter y) noexcept nogil:
    return select(x == y, 1.0, 0.0)
