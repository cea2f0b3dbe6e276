"""exp and log on vectors, in pieces that formulas can combine with few roundings."""

from libc.math cimport INFINITY, M_LN2, M_LOG2E, M_SQRT2, NAN

from fastact._kernels.math.coefficients cimport atanh_remainder, coth_remainder, exp_remainder, ln2_high, ln2_low
from fastact._kernels.simd.vector cimport *


# exp(x) = 2**k * (1 + q). Applying 2**k last keeps a product accurate down to the subnormals.
cdef struct Exponential:
    vector k
    vector q

# p * (1 + q), where p is a power of two.
cdef struct Power:
    vector p
    vector q

# exp(x) = p / m with p = 2**k and m = 1 + q, so that sigmoid(x) = p / (p + m) takes one division.
cdef struct Odds:
    vector k
    vector p
    vector m

# exp(x) = 2**k * (c + r) / (c - r) with c = r coth(r/2), as in fdlibm. c is even, so it takes half the
# terms, and a formula that divides anyway gets this division free. It costs one rounding more than Odds.
cdef struct Ratio:
    vector k
    vector r
    vector c


cdef inline vector vanishing() noexcept nogil:
    """Below this, exp(x) times any moderate factor rounds to zero; `scale` still reaches it."""
    return by_precision(-170.0, -1400.0)


cdef inline vector saturating() noexcept nogil:
    """Above this, x * exp(-x) is lost beside 1."""
    return by_precision(21.0, 42.0)


cdef inline vector clip(vector x, vector low, vector high) noexcept nogil:
    return at_most(at_least(x, low), high)


cdef inline vector keep_nan(vector x, vector result) noexcept nogil:
    return select(x == x, result, x)


cdef inline vector times(vector factor, vector x) noexcept nogil:
    """factor * x, where a factor of 0 makes even an infinite x vanish."""
    return factor * select(factor == 0.0, clip(x, -1.0, 1.0), x)


cdef inline vector chain(vector slope, vector gradient) noexcept nogil:
    """slope * gradient, where a slope of 0 stops even an infinite or NaN gradient."""
    return unless_zero(slope * gradient, slope)


cdef inline vector shifter() noexcept nogil:
    """Adding this pushes a number's fraction out, and leaves its whole part in the lowest bits."""
    return by_precision(12582912.0, 6755399441055744.0)


cdef inline vector rounded_product(vector a, vector b) noexcept nogil:
    """The whole number nearest a * b."""
    return fma(a, b, shifter()) - shifter()


cdef inline vector expm1_reduced(vector r) noexcept nogil:
    """exp(r) - 1 for |r| <= ln(2)/2. It keeps order: the roundings of the second term are less than a step of r."""
    return fma(r * r, exp_remainder(r), r)


cdef inline Exponential split_exp(vector x) noexcept nogil:
    """For |x| <= -vanishing(). Cody and Waite's reduction."""
    cdef Exponential e
    e.k = rounded_product(x, M_LOG2E)
    e.q = expm1_reduced(fnma(e.k, ln2_low(), fnma(e.k, ln2_high(), x)))
    return e


cdef inline vector biased_shifter() noexcept nogil:
    """After adding this to k, as_exponent gives 2**k."""
    return shifter() + by_precision(127.0, 1023.0)


cdef inline Power decay(vector x, vector doublings) noexcept nogil:
    """exp(-x) * 2**doublings, where that is a normal number."""
    cdef Power e
    cdef vector shifted = fma(x, -M_LOG2E, biased_shifter() + doublings)
    cdef vector k = shifted - (biased_shifter() + doublings)
    e.p = as_exponent(shifted)
    e.q = expm1_reduced(fms(k, -ln2_low(), fma(k, ln2_high(), x)))
    return e


cdef inline vector underflowing() noexcept nogil:
    """Below this, exp(x) rounds to zero."""
    return by_precision(-110.0, -750.0)


cdef inline vector inverse_of_decay_plus(vector x, vector addend) noexcept nogil:
    """1 / (exp(-x) + addend), for underflowing() <= x <= saturating(). Each step keeps order.

    Both sides of the quotient are shrunk, so that exp(-x) stays finite and a subnormal result is rounded once.
    """
    cdef vector shrink = 1.0 / 18446744073709551616.0
    cdef Power e = decay(x, -64.0)
    return shrink / fma(e.p, e.q, e.p + addend * shrink)


cdef inline Odds odds_from(vector k, vector r) noexcept nogil:
    """The odds of k ln(2) - r."""
    cdef Odds odds
    odds.k = k
    odds.p = scale_unless_tiny(1.0, k)
    odds.m = expm1_reduced(r) + 1.0
    return odds


cdef inline Odds split_odds(vector x) noexcept nogil:
    """For vanishing() <= x <= saturating()."""
    cdef vector k = rounded_product(x, M_LOG2E)
    return odds_from(k, fma(k, ln2_low(), fms(k, ln2_high(), x)))


cdef inline Ratio ratio_from(vector k, vector r) noexcept nogil:
    """exp(k ln(2) + r)."""
    cdef Ratio ratio
    ratio.k, ratio.r = k, r
    ratio.c = fma(r * r, coth_remainder(r * r), 2.0)
    return ratio


cdef inline Ratio split_ratio(vector x) noexcept nogil:
    """For vanishing() <= x <= saturating()."""
    cdef vector k = rounded_product(x, M_LOG2E)
    return ratio_from(k, fnma(k, ln2_low(), fnma(k, ln2_high(), x)))


cdef inline vector rise(Ratio ratio) noexcept nogil:
    return ratio.c + ratio.r


cdef inline vector fall(Ratio ratio) noexcept nogil:
    return ratio.c - ratio.r


cdef inline vector scaled_rise(Ratio ratio) noexcept nogil:
    return scale_unless_tiny(rise(ratio), ratio.k)


cdef inline vector plus_fall(vector v, Ratio ratio) noexcept nogil:
    """v + fall, with only one rounding that counts when v is small."""
    return (v - ratio.r) + ratio.c


cdef inline vector sigmoid_slope_from(Ratio e, vector doublings) noexcept nogil:
    """At z <= 0, from exp(z), and times 2**doublings."""
    cdef vector total = plus_fall(scaled_rise(e), e)
    return scale_down(fms(e.c, e.c, e.r * e.r) / (total * total), e.k + doublings)


cdef inline vector exp_nonpositive(vector x) noexcept nogil:
    cdef Exponential e = split_exp(at_least(x, vanishing()))
    return scale_down(e.q + 1.0, e.k)


cdef inline vector exp_times(vector factor, vector x) noexcept nogil:
    cdef Exponential e = split_exp(clip(x, vanishing(), -vanishing()))
    return scale(fma(factor, e.q, factor), e.k)


cdef inline vector expm1_moderate(vector x) noexcept nogil:
    """For |x| <= saturating(). One constant for ln(2) will do where its error is damped by exp(-|x|)."""
    cdef vector k = rounded_product(x, M_LOG2E)
    cdef vector p = scale_moderately(1.0, k)
    return fma(p, expm1_reduced(fnma(k, M_LN2, x)), p - 1.0)


cdef inline vector expm1_times(vector factor, vector x) noexcept nogil:
    cdef Exponential e = split_exp(clip(x, -saturating(), -vanishing()))
    cdef vector p = scale(1.0, e.k)
    return select(x > saturating(), scale(fma(factor, e.q, factor), e.k), factor * fma(p, e.q, p - 1.0))


cdef inline vector log_ratio(vector s) noexcept nogil:
    """log(a / b) from s = 2 (a - b) / (a + b), for a / b between 1/2 and 2."""
    cdef vector square = s * s
    return fma(s * square, atanh_remainder(square), s)


cdef inline vector log_scaled_ratio(vector k, vector s) noexcept nogil:
    """log(2**k * a / b), with s as for log_ratio."""
    return fma(k, ln2_high(), fma(k, ln2_low(), log_ratio(s)))


cdef inline vector log_of_sum(vector a, vector b) noexcept nogil:
    """log(a + b), without the error of rounding the sum."""
    cdef vector total = a + b
    cdef vector b_part = total - a
    cdef vector error = (a - (total - b_part)) + (b - b_part)
    cdef vector k = exponent(total)
    k = select(scale(total, -k) > M_SQRT2, k + 1.0, k)
    cdef vector excess = (scale(total, -k) - 1.0) + scale(error, -k)
    cdef vector result = log_scaled_ratio(k, excess / fma(excess, 0.5, 1.0))
    result = select(total > 0.0, result, select(total == 0.0, -INFINITY, NAN))
    return select(total == INFINITY, total, result)
