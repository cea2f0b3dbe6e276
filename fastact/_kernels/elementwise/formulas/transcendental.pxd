"""Elementary functions for users' formulas."""

from libc cimport math
from libc.math cimport INFINITY, M_1_PI, M_LOG2E, M_SQRT2, NAN

from fastact._kernels.elementwise.formulas.soft_rectifiers cimport standard_softplus
from fastact._kernels.math.coefficients cimport *
from fastact._kernels.math.elementary cimport *
from fastact._kernels.math.normal cimport bell_over_tail, exp_of_product
from fastact._kernels.simd.vector cimport *


cdef inline vector log(vector x) noexcept nogil:
    return log_of_sum(x, 0.0)


cdef inline vector log1p(vector x) noexcept nogil:
    return select(x == 0.0, x, log_of_sum(1.0, x))


cdef inline vector expm1(vector x) noexcept nogil:
    return select(x == 0.0, x, expm1_times(1.0, x))


cdef inline vector logaddexp(vector x, parameter y) noexcept nogil:
    return at_least(x, y) + standard_softplus(select(x == y, 0.0, -magnitude(x - y)))


cdef inline vector _sine_about(vector size, vector turns, vector center) noexcept nogil:
    """sin(size - center * pi), negated if `turns` is odd. Three parts of pi leave even a tiny remainder its digits."""
    cdef vector r = exact_fma(center, -pi_low(), exact_fma(center, -pi_middle(), exact_fma(center, -pi_high(), size)))
    cdef vector odd = as_exponent(fma(turns, by_precision(256.0, 2048.0), shifter()))  # in the sign bit
    return flip_sign(clip(fma(r * (r * r), sine_remainder(r * r), r), -1.0, 1.0), odd)


cdef inline vector _unless_huge(vector x, vector result, bint is_cosine) noexcept nogil:
    """A huge argument needs hundreds of digits of pi, which the C library has."""
    cdef real inputs[LANES]
    cdef real results[LANES]
    cdef real limit = 32768 if SINGLE else 1e12
    cdef int lane
    if likely(not is_any(magnitude(x) > by_precision(32768.0, 1e12))):
        return result
    store(inputs, x)
    store(results, result)
    for lane in range(LANES):
        if math.fabs(inputs[lane]) > limit:
            results[lane] = math.cos(<double>inputs[lane]) if is_cosine else math.sin(<double>inputs[lane])
    return load(results)


cdef inline vector sin(vector x) noexcept nogil:
    cdef vector turns = rounded_product(magnitude(x), M_1_PI)
    return _unless_huge(x, flip_sign(_sine_about(magnitude(x), turns, turns), x), False)


cdef inline vector cos(vector x) noexcept nogil:
    cdef vector turns = (fma(magnitude(x), M_1_PI, 0.5) + shifter()) - shifter()
    cdef vector result = _sine_about(magnitude(x), turns, turns - 0.5)
    return _unless_huge(x, select(magnitude(x) < by_precision(2e-4, 1e-8), 1.0, result), True)


cdef inline vector arctan(vector x) noexcept nogil:
    """About 0, 1 or infinity, whichever leaves a tangent of at most 1/2."""
    cdef vector size = magnitude(x)
    cdef vector top = select(size > 2.0, -1.0, select(size > 0.5, size - 1.0, size))
    cdef vector t = top / select(size > 2.0, size, select(size > 0.5, size + 1.0, 1.0))
    cdef vector share = select(size > 2.0, 0.5, select(size > 0.5, 0.25, 0.0))
    cdef vector rest = fma(t * (t * t), arctan_remainder(t * t), share * pi_middle())
    return flip_sign(fma(share, pi_high(), t + rest), x)


cdef inline vector bell(vector x, parameter rate) noexcept nogil:
    """exp(rate * x**2), for a rate of -1 or -1/2."""
    cdef vector size = at_most(magnitude(x), by_precision(14.6, 38.8))
    size = select(rate < -0.75, at_most(size, by_precision(10.3, 27.4)), size)
    cdef Exponential e = exp_of_product(size * rate, size)
    return scale(e.q + 1.0, e.k)


cdef inline vector _upper_tail(vector x) noexcept nogil:
    """erfc(|x|). Only the slowly changing divisor sees the rounding of sqrt(2) x."""
    cdef vector size = at_most(magnitude(x), by_precision(10.3, 27.4))
    cdef vector divisor = bell_over_tail(fma(size, M_SQRT2 - 1, size))
    cdef Exponential e = exp_of_product(-size, size)
    return scale(fma(e.q, 2.0, 2.0) / divisor, e.k)


cdef inline vector erfc(vector x) noexcept nogil:
    return select(x < 0.0, 2.0 - _upper_tail(x), _upper_tail(x))


cdef inline vector erf(vector x) noexcept nogil:
    cdef vector near = clip(x, -1.0, 1.0)
    return select(x == near, fma(near, erf_remainder(near * near), near), flip_sign(1.0 - _upper_tail(x), x))


cdef inline vector _long_log(vector x, vector* rest) noexcept nogil:
    """log(x) in two parts, for finite x > 0. The series in s = 2 (m - 1) / (m + 1) has its first two terms exactly."""
    cdef vector k = exponent(x)
    k = select(scale(x, -k) > M_SQRT2, k + 1.0, k)
    cdef vector m = scale(x, -k)
    cdef vector top = (m - 1.0) * 2.0, bottom = m + 1.0
    cdef vector s = top / bottom
    cdef vector s_low = fnma(s, m - (bottom - 1.0), exact_fma(-s, bottom, top)) / bottom
    cdef vector square = s * s
    cdef vector cube = square * s
    cdef vector cube_low = fma(exact_fma(s, s, -square), s, exact_fma(square, s, -cube))
    cdef vector term = cube * (1.0 / 12.0)
    cdef vector low = (exact_fma(term, -12.0, cube) + cube_low) * (1.0 / 12.0)
    cdef vector series = s + term
    cdef vector whole = fma(k, ln2_high(), series)
    low = low + (term - (series - s))
    low = low + (series - fnma(k, ln2_high(), whole)) + s_low * fma(square, fma(square, 0.0625, 0.25), 1.0)
    low = fma(cube * square, atanh_tail(square), fma(k, ln2_low(), low))
    rest[0] = low - ((whole + low) - whole)
    return whole + low


cdef inline mask _is_whole(vector size) noexcept nogil:
    cdef vector all_whole = by_precision(2.0**23, 2.0**52)
    return select(size < all_whole, (size + all_whole) - all_whole, size) == size


cdef inline vector power(vector x, parameter y) noexcept nogil:
    """exp(y log|x|), with the special cases of C's pow."""
    cdef vector size = magnitude(x), rest
    cdef vector logarithm = _long_log(size, &rest)
    logarithm = select(size == 0.0, -INFINITY, select(size == INFINITY, size, logarithm))
    cdef vector product = clip(y * logarithm, vanishing(), -vanishing())
    rest = select(magnitude(product) < -vanishing(), fma(y, rest, exact_fma(y, logarithm, -product)), 0.0)
    cdef vector k = rounded_product(product, M_LOG2E)
    cdef vector result = scale(expm1_reduced(fnma(k, ln2_high(), product) + fnma(k, ln2_low(), rest)) + 1.0, k)
    result = select(size == 1.0, keep_nan(y, 1.0), result)
    cdef vector of_whole = select(_is_whole(magnitude(y) * 0.5), result, flip_sign(result, x))
    result = select(_is_whole(magnitude(y)), of_whole, select(x < 0.0, select(x == -INFINITY, result, NAN), result))
    return select(y == 0.0, 1.0, select(x == 1.0, 1.0, result))
