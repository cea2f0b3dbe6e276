"""Smooth, increasing approximations of ReLU."""

from fastact._kernels.coefficients cimport atanh_remainder
from fastact._kernels.elementary cimport *
from fastact._kernels.formulas.sigmoids cimport sigmoid
from fastact._kernels.vector cimport *


cdef inline vector _softplus_excess(vector x) noexcept nogil:
    """log1p(exp(-|x|)), by which softplus exceeds ReLU."""
    cdef Ratio e = split_ratio(at_least(-magnitude(x), vanishing()))
    return log_ratio(scaled_rise(e) / (fms(scaled_rise(e), 0.5, e.r) + e.c))


cdef inline vector standard_softplus(vector x) noexcept nogil:
    return at_least(x, 0.0) + _softplus_excess(x)


cdef inline vector standard_softplus_slope(vector x) noexcept nogil:
    return sigmoid(x)


cdef inline vector standard_softplus_slope_from_y(vector y) noexcept nogil:
    return softplus_slope_from_y(y, 1.0)


cdef inline vector softplus(vector x, vector beta) noexcept nogil:
    """As above, but dividing by beta before the excess can underflow."""
    cdef vector z = beta * x
    cdef Odds odds = split_odds(at_least(-magnitude(z), vanishing()))
    cdef vector unscaled = 1.0 / fma(odds.p, 0.5, odds.m)
    cdef vector square = (unscaled * odds.p) * (unscaled * odds.p)
    cdef vector excess = fma(unscaled * square, atanh_remainder(square), unscaled) / beta
    return select(z > 0.0, x, 0.0) + scale(excess, odds.k)


cdef inline vector softplus_slope(vector x, vector beta) noexcept nogil:
    return sigmoid(beta * x)


cdef inline vector softplus_slope_from_y(vector y, vector beta) noexcept nogil:
    return expm1_times(-1.0, -beta * y)


cdef inline vector log_sigmoid(vector x) noexcept nogil:
    return at_most(x, 0.0) - _softplus_excess(x)


cdef inline vector log_sigmoid_slope(vector x) noexcept nogil:
    return sigmoid(-x)


cdef inline vector squareplus(vector x, vector b) noexcept nogil:
    """On the left x + root cancels; there f(x) f(-x) = b/4 gives it."""
    cdef vector size = magnitude(x)
    # Where b cannot matter, the root is |x|, and the square might overflow or underflow.
    cdef vector bounded = at_most(size, select(b == 0.0, 0.0, by_precision(1e18, 1e153)))
    cdef vector root = at_least(sqrt(fma(bounded, bounded, b)), size)
    cdef vector right = fma(size, 0.5, root * 0.5)
    return select(x < 0.0, (b * 0.25) / at_least(right, by_precision(1e-37, 1e-307)), right)


cdef inline vector squareplus_slope(vector x, vector b) noexcept nogil:
    """The slope does not change when x and sqrt(b) shrink together, which keeps x**2 finite."""
    cdef vector shrink = 1.0 / 4294967296.0
    cdef vector size = magnitude(x) * shrink
    cdef vector small_b = b * (shrink * shrink)
    cdef vector square = fma(size, size, small_b)
    cdef vector left = select(b == 0.0, keep_nan(x, 0.0), (small_b * 0.5) / fma(sqrt(square), size, square))
    return select(x > 0.0, 1.0 - left, select(x == 0.0, 0.5, left))
