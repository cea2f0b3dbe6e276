"""The exponential, and the linear units made from it."""

from fastact._kernels.math.coefficients cimport selu_floor_high, selu_floor_low
from fastact._kernels.math.elementary cimport *
from fastact._kernels.simd.vector cimport *


cdef inline vector exponential(vector x) noexcept nogil:
    return exp_times(1.0, x)


cdef inline vector exponential_slope(vector x) noexcept nogil:
    return exponential(x)


cdef inline vector exponential_slope_from_y(vector y) noexcept nogil:
    return y


cdef inline vector elu(vector x, parameter alpha) noexcept nogil:
    return select(x > 0.0, x, alpha * expm1_moderate(clip(x, -saturating(), 0.0)))


cdef inline vector elu_slope(vector x, parameter alpha) noexcept nogil:
    return select(x > 0.0, 1.0, exp_times(alpha, at_most(x, 0.0)))


cdef inline vector elu_slope_from_y(vector y, parameter alpha) noexcept nogil:
    return select(y > 0.0, 1.0, y + alpha)


cdef inline vector _selu_gain() noexcept nogil:
    return 1.0507009873554805


cdef inline vector selu(vector x) noexcept nogil:
    return select(x > 0.0, x * _selu_gain(), elu(x, selu_floor_high()))


cdef inline vector selu_slope(vector x) noexcept nogil:
    return select(x > 0.0, _selu_gain(), elu_slope(x, selu_floor_high()))


cdef inline vector selu_slope_from_y(vector y) noexcept nogil:
    return select(y > 0.0, _selu_gain(), at_least((y + selu_floor_high()) + selu_floor_low(), 0.0))


cdef inline vector celu(vector x, parameter alpha) noexcept nogil:
    cdef vector z = at_most(x, 0.0) / alpha
    cdef vector curve = expm1_times(alpha, flip_sign(at_least(magnitude(z), 1e-20), -alpha))
    # Near zero the result is x, and x / alpha may have underflowed.
    return select(x > 0.0, x, select(magnitude(z) < 1e-20, at_least(x, curve), curve))


cdef inline vector celu_slope(vector x, parameter alpha) noexcept nogil:
    return exponential(at_most(x, 0.0) / alpha)
