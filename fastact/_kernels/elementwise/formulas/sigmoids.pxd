"""S-shaped functions, and the sigmoid's inverse."""

from libc.math cimport INFINITY, M_LN2, M_LOG2E, NAN

from fastact._kernels.math.coefficients cimport shrink_remainder
from fastact._kernels.math.elementary cimport *
from fastact._kernels.simd.vector cimport *


cdef inline vector sigmoid(vector x) noexcept nogil:
    return inverse_of_decay_plus(clip(x, underflowing(), saturating()), 1.0)


cdef inline vector _sigmoid_slope_scaled(vector x, vector doublings) noexcept nogil:
    return sigmoid_slope_from(split_ratio(at_least(-magnitude(x), vanishing())), doublings)


cdef inline vector sigmoid_slope(vector x) noexcept nogil:
    return at_most(_sigmoid_slope_scaled(x, -0.0), 0.25)


cdef inline vector sigmoid_slope_from_y(vector y) noexcept nogil:
    return y * (1.0 - y)


cdef inline vector tanh(vector x) noexcept nogil:
    """g / (2 - g), with g = 1 - exp(-2|x|). The top rises and the bottom falls, so it keeps order."""
    cdef vector size = at_most(magnitude(x), saturating())
    cdef vector shifted = fma(size, -2.0 * M_LOG2E, biased_shifter())
    cdef vector p = as_exponent(shifted)
    # One constant for ln(2) will do, as its error is damped by exp(-2|x|).
    cdef vector g = fnma(p, expm1_reduced(fms(shifted - biased_shifter(), -M_LN2, size + size)), 1.0 - p)
    return flip_sign(g / (2.0 - g), x)


cdef inline vector tanh_slope(vector x) noexcept nogil:
    return at_most(_sigmoid_slope_scaled(x + x, 2.0), 1.0)


cdef inline vector tanh_slope_from_y(vector y) noexcept nogil:
    return (1.0 - y) * (1.0 + y)


cdef inline vector rectified_tanh(vector x) noexcept nogil:
    return tanh(at_least(x, 0.0))


cdef inline vector rectified_tanh_slope(vector x) noexcept nogil:
    return select(x < 0.0, 0.0, tanh_slope(x))


cdef inline vector rectified_tanh_slope_from_y(vector y) noexcept nogil:
    return select(y <= 0.0, 0.0, tanh_slope_from_y(y))


cdef inline vector rectified_sigmoid(vector x) noexcept nogil:
    return select(x < 0.0, 0.0, sigmoid(x))


cdef inline vector rectified_sigmoid_slope(vector x) noexcept nogil:
    return select(x < 0.0, 0.0, sigmoid_slope(x))


cdef inline vector rectified_sigmoid_slope_from_y(vector y) noexcept nogil:
    return sigmoid_slope_from_y(y)


cdef inline vector tanh_shrink(vector x) noexcept nogil:
    """Below 1, where x - tanh(x) cancels, x**3 / (3 + w); above, (|x| - 1) + 2 sigmoid(-2|x|).

    To keep order, the first is taken as x/3 times x**2 less a small share of it.
    """
    cdef vector size = magnitude(x)
    cdef vector square = x * x
    cdef vector w = square * shrink_remainder(square)
    cdef Ratio e = split_ratio(at_least(size * -2.0, -saturating()))
    cdef vector up = scale_moderately(rise(e), e.k)
    cdef vector share = select(size < 1.0, w, up) / select(size < 1.0, w + 3.0, plus_fall(up, e))
    cdef vector near = (size * (1.0 / 3.0)) * fnma(square, share, square)
    return flip_sign(select(size < 1.0, near, fma(share, 2.0, size - 1.0)), x)


cdef inline vector tanh_shrink_slope(vector x) noexcept nogil:
    cdef vector e = expm1_moderate(at_most(magnitude(x + x), saturating()))
    cdef vector half = e * 0.5  # Before the square, which may be subnormal.
    return half * half / fma(half, half, e + 1.0)


cdef inline vector softsign(vector x) noexcept nogil:
    """x / (1 + |x|) would not keep order, as both its sides rise. Take |x| - x**2 / (1 + |x|), or 1 - 1 / (1 + |x|)."""
    cdef vector size = magnitude(x)
    cdef vector lead = select(size < 0.34375, size, 1.0)
    return flip_sign(fnma(lead, lead / (size + 1.0), lead), x)


cdef inline vector softsign_slope(vector x) noexcept nogil:
    cdef vector inverse = 1.0 / (magnitude(x) + 1.0)
    return inverse * inverse


cdef inline vector softsign_slope_from_y(vector y) noexcept nogil:
    return (1.0 - magnitude(y)) * (1.0 - magnitude(y))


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
