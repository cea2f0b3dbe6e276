"""Functions of the form x * gate(x)."""

from libc.math cimport M_LOG2E

from fastact._kernels.math.coefficients cimport *
from fastact._kernels.math.elementary cimport *
from fastact._kernels.math.normal cimport bell_over_tail, exp_of_product
from fastact._kernels.simd.vector cimport *


cdef inline vector _gated(vector x, Ratio e) noexcept nogil:
    """x * sigmoid(z), from exp(z)."""
    return scale(x * (rise(e) / plus_fall(scaled_rise(e), e)), e.k)


cdef inline vector _gated_slope(vector one_plus_growth, Odds odds) noexcept nogil:
    """The slope of x * sigmoid(z), from 1 + x dz/dx and the odds of z."""
    # (p + m)**2, with only one rounding that counts when p is small.
    cdef vector squared_total = fma(odds.m, odds.m, odds.p * (odds.m + odds.m + odds.p))
    return scale(fma(one_plus_growth, odds.m, odds.p) / squared_total, odds.k)


cdef inline vector silu(vector x) noexcept nogil:
    cdef vector floored = at_least(x, vanishing())
    return _gated(floored, split_ratio(at_most(floored, saturating())))


cdef inline vector silu_slope(vector x) noexcept nogil:
    cdef vector bounded = clip(x, vanishing(), saturating())
    return _gated_slope(bounded + 1.0, split_odds(bounded))


cdef inline vector swish(vector x, parameter beta) noexcept nogil:
    cdef vector z = times(beta, x)
    return _gated(select(z < vanishing(), 0.0, x), split_ratio(clip(z, vanishing(), saturating())))


cdef inline vector swish_slope(vector x, parameter beta) noexcept nogil:
    return silu_slope(times(beta, x))


cdef inline Ratio _quick_exp(vector x) noexcept nogil:
    """exp(1.702 x). x is reduced first, since exp would magnify the rounding of the whole product."""
    cdef vector k = rounded_product(x, 1.702 * M_LOG2E)
    cdef vector rest = fnma(k, quick_period_low(), fnma(k, quick_period_high(), x))
    return ratio_from(k, fma(rest, 0.702, rest))


cdef inline vector _quick_floor(vector x) noexcept nogil:
    return at_least(x, vanishing() * (1.0 / 1.702))


cdef inline vector _quick_ceiling(vector x) noexcept nogil:
    return at_most(x, saturating() * (1.0 / 1.702))


cdef inline vector quick_gelu(vector x) noexcept nogil:
    cdef vector floored = _quick_floor(x)
    return _gated(floored, _quick_exp(_quick_ceiling(floored)))


cdef inline vector quick_gelu_slope(vector x) noexcept nogil:
    cdef vector bounded = _quick_ceiling(_quick_floor(x))
    cdef Ratio e = _quick_exp(bounded)
    return _gated_slope(fma(bounded, 0.702, bounded + 1.0), odds_from(e.k, -e.r))


cdef inline vector quick_bell(vector x) noexcept nogil:
    """The sigmoid's slope at 1.702 x, for quick_gelu's higher derivatives."""
    return sigmoid_slope_from(_quick_exp(_quick_floor(-magnitude(x))), -0.0)


cdef inline vector mish(vector x) noexcept nogil:
    """tanh(softplus(x)) = p / (m + p (1 - m / (p + 2m))): the sigmoid with a damped correction."""
    cdef vector floored = at_least(x, vanishing())
    cdef Odds odds = split_odds(at_most(floored, saturating()))
    cdef vector correction = 1.0 - odds.m / (odds.m + odds.m + odds.p)
    return scale(floored / fma(odds.p, correction, odds.m), odds.k)


cdef inline vector mish_slope(vector x) noexcept nogil:
    """A ratio of two quartics in exp(x) (Misra, 2019)."""
    cdef vector bounded = clip(x, vanishing(), saturating())
    cdef Exponential split = split_exp(bounded)
    cdef vector e = scale_unless_tiny(split.q + 1.0, split.k)
    cdef vector linear = fma(bounded, 4.0, 4.0)
    cdef vector top = fma(fma(e + 4.0, e, linear + 2.0), e, linear)
    cdef vector bottom = fma(fma(fma(e + 4.0, e, 8.0), e, 8.0), e, 4.0)
    return scale(top * (split.q + 1.0) / bottom, split.k)


cdef inline vector _normal_size(vector x) noexcept nogil:
    """|x|, up to where the normal tail underflows."""
    return at_most(magnitude(x), by_precision(14.6, 38.8))


cdef inline vector gelu(vector x) noexcept nogil:
    cdef vector t = _normal_size(x)
    cdef vector divisor = bell_over_tail(t)  # First, so that the bell runs while it divides.
    cdef Exponential bell = exp_of_product(t * -0.5, t)
    return at_least(x, 0.0) - scale_down(fma(t, bell.q, t) / divisor, bell.k)


cdef inline vector gelu_slope(vector x) noexcept nogil:
    cdef vector t = _normal_size(x)
    cdef vector factor = fnma(t, 0.3989422804014327, 1.0 / bell_over_tail(t))
    cdef Exponential bell = exp_of_product(t * -0.5, t)
    cdef vector left = scale_down(fma(factor, bell.q, factor), bell.k)
    return select(x < 0.0, left, 1.0 - left)


cdef inline Ratio _cubic_exp(vector x) noexcept nogil:
    """exp(factor * x * (x**2 + offset)), with the sum in two parts and the product unrounded."""
    cdef vector high = fma(x, x, cubic_offset_high())
    cdef vector low = exact_fma(x, x, cubic_offset_high() - high) + cubic_offset_low()
    cdef vector k = rounded_product(x * high, cubic_factor() * M_LOG2E)
    cdef vector rest = fnma(k, cubic_period_low(), x * low) + exact_fma(x, high, k * -cubic_period_high())
    return ratio_from(k, rest * cubic_factor())


cdef inline vector _cubic_floor(vector x) noexcept nogil:
    return at_least(x, by_precision(-11.0, -22.0))


cdef inline vector _cubic_ceiling(vector x) noexcept nogil:
    return at_most(x, by_precision(5.7, 7.6))


cdef inline vector gelu_tanh(vector x) noexcept nogil:
    cdef vector floored = _cubic_floor(x)
    return _gated(floored, _cubic_exp(_cubic_ceiling(floored)))


cdef inline vector gelu_tanh_slope(vector x) noexcept nogil:
    cdef vector bounded = _cubic_ceiling(_cubic_floor(x))
    cdef vector rate = fma(bounded * bounded, 0.21406444881780073, 1.5957691216057308)
    cdef Ratio e = _cubic_exp(bounded)
    return _gated_slope(fma(bounded, rate, 1.0), odds_from(e.k, -e.r))


cdef inline vector cubic_bell(vector x) noexcept nogil:
    """The sigmoid's slope at gelu_tanh's cubic, for its higher derivatives."""
    return sigmoid_slope_from(_cubic_exp(_cubic_floor(-magnitude(x))), -0.0)
