"""S-shaped functions, and the sigmoid's inverse."""

from libc.math cimport INFINITY, NAN

from fastact._kernels.coefficients cimport tanh_remainder
from fastact._kernels.elementary cimport *
from fastact._kernels.vector cimport *


cdef inline vector sigmoid(vector x) noexcept nogil:
    cdef Odds odds = split_odds(clip(x, vanishing(), saturating()))
    return odds.p / (odds.p + odds.m)


cdef inline vector _squared_total(Odds odds) noexcept nogil:
    """(p + m)**2, with one rounding where p is small."""
    return fma(odds.m, odds.m, odds.p * fma(odds.m, 2.0, odds.p))


cdef inline vector _sigmoid_slope_times(vector factor, vector x) noexcept nogil:
    cdef Odds odds = split_odds(at_least(-magnitude(x), vanishing()))
    return odds.m / _squared_total(odds) * scale(factor, odds.k)


cdef inline vector sigmoid_slope(vector x) noexcept nogil:
    return at_most(_sigmoid_slope_times(1.0, x), 0.25)


cdef inline vector sigmoid_slope_from_y(vector y) noexcept nogil:
    return y * (1.0 - y)


cdef inline vector _expm1_of_twice_size(vector x) noexcept nogil:
    return expm1_moderate(at_most(magnitude(x + x), saturating()))


cdef inline vector tanh(vector x) noexcept nogil:
    cdef vector e = _expm1_of_twice_size(x)
    return flip_sign(e / (e + 2.0), x)


cdef inline vector tanh_slope(vector x) noexcept nogil:
    return at_most(_sigmoid_slope_times(4.0, x + x), 1.0)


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
    """A series below 1, where x - tanh(x) cancels; above, (|x| - 1) + 2 sigmoid(-2|x|)."""
    cdef vector size = magnitude(x)
    cdef vector square = x * x
    cdef Odds odds = split_odds(at_least(size * -2.0, -saturating()))
    cdef vector far = fma(odds.p / (odds.p + odds.m), 2.0, size - 1.0)
    return select(size < 1.0, square * tanh_remainder(square) * x, flip_sign(far, x))


cdef inline vector tanh_shrink_slope(vector x) noexcept nogil:
    cdef vector e = _expm1_of_twice_size(x)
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
