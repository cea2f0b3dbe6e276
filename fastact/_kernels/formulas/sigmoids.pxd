"""S-shaped functions, and the sigmoid's inverse."""

from libc.math cimport INFINITY, M_LN2, M_LOG2E, NAN

from fastact._kernels.coefficients cimport shrink_divisor
from fastact._kernels.elementary cimport *
from fastact._kernels.vector cimport *


cdef inline vector sigmoid(vector x) noexcept nogil:
    cdef Ratio e = split_ratio(clip(x, vanishing(), saturating()))
    return scaled_rise(e) / plus_fall(scaled_rise(e), e)


cdef inline vector _sigmoid_slope_scaled(vector x, vector doublings) noexcept nogil:
    cdef Ratio e = split_ratio(at_least(-magnitude(x), vanishing()))
    cdef vector total = plus_fall(scaled_rise(e), e)
    return scale(fms(e.c, e.c, e.r * e.r) / (total * total), e.k + doublings)


cdef inline vector sigmoid_slope(vector x) noexcept nogil:
    return at_most(_sigmoid_slope_scaled(x, -0.0), 0.25)


cdef inline vector sigmoid_slope_from_y(vector y) noexcept nogil:
    return y * (1.0 - y)


cdef inline vector tanh(vector x) noexcept nogil:
    """With exp(2|x|) = 2**k (c + r) / (c - r), this is r / c for k = 0, so nothing cancels."""
    cdef vector twice = at_most(magnitude(x + x), saturating())
    cdef vector k = rounded_product(twice, M_LOG2E)
    # One constant for ln(2) will do, as its error is damped by exp(-2|x|).
    cdef Ratio e = ratio_from(k, fnma(k, M_LN2, twice))
    cdef vector excess = scale_moderately(0.5, k) - 0.5
    return flip_sign(fma(excess, rise(e), e.r) / fma(excess, rise(e), e.c), x)


cdef inline vector tanh_slope(vector x) noexcept nogil:
    return at_most(_sigmoid_slope_scaled(x + x, 2.0), 1.0)


cdef inline vector tanh_slope_from_y(vector y) noexcept nogil:
    return (1.0 - y) * (1.0 + y)


cdef inline vector rectified_tanh(vector x) noexcept nogil:
    return tanh(at_least(x, 0.0))


cdef inline vector rectified_tanh_slope(vector x) noexcept nogil:
    return select(x < 0.0, 0.0, tanh_slope(x))


cdef inline vector rectified_sigmoid(vector x) noexcept nogil:
    return select(x < 0.0, 0.0, sigmoid(x))


cdef inline vector rectified_sigmoid_slope(vector x) noexcept nogil:
    return select(x < 0.0, 0.0, sigmoid_slope(x))


cdef inline vector tanh_shrink(vector x) noexcept nogil:
    """x**3 over a polynomial below 1, where x - tanh(x) cancels; above, (|x| - 1) + 2 sigmoid(-2|x|)."""
    cdef vector size = magnitude(x)
    cdef vector square = x * x
    cdef Ratio e = split_ratio(at_least(size * -2.0, -saturating()))
    cdef vector up = scale_moderately(rise(e), e.k)
    cdef vector top = select(size < 1.0, square * size, up + up)
    cdef vector bottom = select(size < 1.0, shrink_divisor(square), plus_fall(up, e))
    return flip_sign(at_least(size - 1.0, 0.0) + top / bottom, x)


cdef inline vector tanh_shrink_slope(vector x) noexcept nogil:
    cdef vector e = expm1_moderate(at_most(magnitude(x + x), saturating()))
    return e * e / fma(e, e, fma(e, 4.0, 4.0))


cdef inline vector softsign(vector x) noexcept nogil:
    cdef vector bounded = clip(x, -1e18, 1e18)
    return bounded / (magnitude(bounded) + 1.0)


cdef inline vector softsign_slope(vector x) noexcept nogil:
    cdef vector inverse = 1.0 / (magnitude(x) + 1.0)
    return inverse * inverse


cdef inline vector logit(vector x) noexcept nogil:
    """log(a / (1 - a)) for a = min(x, 1 - x), without rounding 1 - a, which would blur the root."""
    cdef vector a = at_most(x, 1.0 - x)
    # a (1 + 2a) is within an eighth of a / (1 - a).
    cdef vector k = exponent(a * fma(a, 3.0, 1.5))
    cdef vector scaled = scale(a, -k)
    cdef vector s = ((scaled - 0.5) + (a - 0.5)) / fma(scaled - a, 0.5, 0.5)
    cdef vector left = select(a > 0.0, log_scaled_ratio(k, s), select(a == 0.0, -INFINITY, NAN))
    return flip_sign(left, 0.5 - x)


cdef inline vector logit_slope(vector x) noexcept nogil:
    cdef vector variance = x * (1.0 - x)
    return select(variance < 0.0, NAN, 1.0 / magnitude(variance))
