"""The exponential, and the functions made from it."""

from libc.math cimport INFINITY, M_LN2, M_SQRT2, NAN

from fastact._kernels.math.coefficients cimport selu_floor_high, selu_floor_low
from fastact._kernels.math.elementary cimport *
from fastact._kernels.simd.vector cimport *


cdef inline vector exponential(vector x) noexcept nogil:
    return exp_times(1.0, x)


cdef inline vector exponential_slope(vector x) noexcept nogil:
    return exponential(x)


cdef inline vector exponential_slope_from_y(vector y) noexcept nogil:
    return y


cdef inline vector _shortfall(Exponential e) noexcept nogil:
    """1 less the exponential."""
    cdef vector p = scale_unless_tiny(1.0, e.k)
    return fnma(p, e.q, 1.0 - p)


cdef inline vector log1mexp(vector x) noexcept nogil:
    """log(2**k (1 + t)). Up to ln(2), that is 1 - exp(-x); beyond, t = -exp(-x) (Maechler, 2012)."""
    cdef Exponential e = split_exp(clip(-x, vanishing(), 0.0))
    cdef vector rest = _shortfall(e)
    cdef vector k = select(x < M_LN2, exponent(at_least(rest, by_precision(1e-45, 5e-324)) * M_SQRT2), 0.0)
    cdef vector t = select(x < M_LN2, scale(rest, -k) - 1.0, -scale_down(e.q + 1.0, e.k))
    cdef vector result = log_scaled_ratio(k, t / fma(t, 0.5, 1.0))
    result = select(x < M_LN2, at_most(result, -M_LN2), at_least(result, -M_LN2))  # The sides meet in order.
    return select(x > 0.0, result, select(x == 0.0, -INFINITY, NAN))


cdef inline vector log1mexp_slope(vector x) noexcept nogil:
    cdef Exponential e = split_exp(clip(-x, vanishing(), 0.0))
    return select(x < 0.0, NAN, scale((e.q + 1.0) / _shortfall(e), e.k))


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
