"""Smooth, increasing approximations of ReLU."""

from fastact._kernels.math.coefficients cimport wide_atanh_remainder
from fastact._kernels.math.elementary cimport *
from fastact._kernels.elementwise.formulas.piecewise cimport relu_slope_from_y
from fastact._kernels.elementwise.formulas.sigmoids cimport sigmoid
from fastact._kernels.simd.vector cimport *


cdef inline vector _mirrored(vector x) noexcept nogil:
    """softplus(x) = x + softplus(-x) adds a rising term to a falling one, which keeps order only from 1 up."""
    return select(x < 1.0, x, -x)


cdef inline vector standard_softplus(vector x) noexcept nogil:
    """log1p(exp(x)) = 2 atanh(s / 2), with s = 1 / (exp(-x) + 1/2)."""
    cdef vector s = inverse_of_decay_plus(at_least(_mirrored(x), underflowing()), 0.5)
    return select(x < 1.0, 0.0, x) + fma(s * (s * s), wide_atanh_remainder(s * s), s)


cdef inline vector standard_softplus_slope(vector x) noexcept nogil:
    return sigmoid(x)


cdef inline vector standard_softplus_slope_from_y(vector y) noexcept nogil:
    return softplus_slope_from_y(y, 1.0)


cdef inline vector softplus(vector x, parameter beta) noexcept nogil:
    """standard_softplus(beta x) / beta, but dividing before the left tail can underflow."""
    cdef vector z = at_most(beta * x, saturating())
    cdef Odds odds = split_odds(at_least(_mirrored(z), vanishing()))
    cdef vector unscaled = 1.0 / fma(odds.p, 0.5, odds.m)
    cdef vector square = (unscaled * odds.p) * (unscaled * odds.p)
    cdef vector tail = fma(unscaled * square, wide_atanh_remainder(square), unscaled)
    cdef vector size = select(z < 1.0, tail, fma(tail, odds.p, z)) / magnitude(beta)
    return flip_sign(at_least(scale(size, select(z < 1.0, odds.k, 0.0)), flip_sign(x, beta)), beta)


cdef inline vector softplus_slope(vector x, parameter beta) noexcept nogil:
    return sigmoid(beta * x)


cdef inline vector softplus_slope_from_y(vector y, parameter beta) noexcept nogil:
    return expm1_times(-1.0, -beta * y)


cdef inline vector log_sigmoid(vector x) noexcept nogil:
    return -standard_softplus(-x)


cdef inline vector log_sigmoid_slope(vector x) noexcept nogil:
    return sigmoid(-x)


cdef inline vector squareplus(vector x, parameter b) noexcept nogil:
    """On the left x + root cancels; there f(x) f(-x) = b/4 gives it."""
    cdef vector size = magnitude(x)
    # Where b cannot matter, the right side is |x|, and the square might overflow or underflow.
    cdef vector bounded = at_most(size, select(b == 0.0, 0.0, by_precision(1e18, 1e153)))
    cdef vector right = at_least((bounded + sqrt(fma(bounded, bounded, b))) * 0.5, size)
    cdef vector left = (b * 0.25) / at_least(right, by_precision(1e-37, 1e-307))
    return select(x < 0.0, at_most(left, right), right)  # Near 0, rounding could put the left above the right.


cdef inline vector squareplus_slope(vector x, parameter b) noexcept nogil:
    """The slope does not change when x and sqrt(b) shrink together, which keeps x**2 finite where it matters."""
    cdef vector shrink = by_precision(2.0 ** -32, 2.0 ** -300)
    cdef vector size = magnitude(x) * shrink
    cdef vector small_b = b * (shrink * shrink)
    cdef vector square = fma(size, size, small_b)
    cdef vector left = select(b == 0.0, keep_nan(x, 0.0), (small_b * 0.5) / fma(sqrt(square), size, square))
    return select(x > 0.0, 1.0 - left, select(x == 0.0, 0.5, left))


cdef inline vector squareplus_slope_from_y(vector y, parameter b) noexcept nogil:
    """y**2 / (y**2 + b/4), in a unit in which the square is normal wherever it matters."""
    cdef vector growth = by_precision(2.0 ** 32, 2.0 ** 300)
    cdef vector size = at_most(y, by_precision(2.0 ** 30, 2.0 ** 200)) * growth
    return select(b == 0.0, relu_slope_from_y(y, 0.0), (size * size) / fma(size, size, b * (growth * growth * 0.25)))
