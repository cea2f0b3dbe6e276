"""Functions made of straight lines and parabolas."""

from fastact._kernels.math.elementary cimport *
from fastact._kernels.simd.vector cimport *


cdef inline vector identity(vector x) noexcept nogil:
    return x


cdef inline vector identity_slope(vector x) noexcept nogil:
    return keep_nan(x, 1.0)


cdef inline vector identity_slope_from_y(vector y) noexcept nogil:
    return identity_slope(y)


cdef inline vector _by_sign(vector x, vector below, vector at_zero, vector above) noexcept nogil:
    return select(x > 0.0, above, select(x < 0.0, below, keep_nan(x, at_zero)))


cdef inline vector _above(vector x, vector limit) noexcept nogil:
    return select(x <= limit, 0.0, keep_nan(x, 1.0))


cdef inline vector _between(vector x, vector low, vector high, vector inside) noexcept nogil:
    return select(x <= low, 0.0, select(x >= high, 0.0, keep_nan(x, inside)))


cdef inline vector heaviside(vector x, parameter at_zero) noexcept nogil:
    return _by_sign(x, 0.0, at_zero, 1.0)


cdef inline vector heaviside_slope(vector x, parameter at_zero) noexcept nogil:
    return keep_nan(x, 0.0)


cdef inline vector relu(vector x) noexcept nogil:
    return at_least(x, 0.0)


cdef inline vector relu_slope(vector x, parameter at_zero) noexcept nogil:
    return heaviside(x, at_zero)


cdef inline vector relu_slope_from_y(vector y, parameter at_zero) noexcept nogil:
    return _above(y, 0.0)


cdef inline vector leaky_relu(vector x, parameter negative_slope) noexcept nogil:
    return select(x < 0.0, times(negative_slope, x), x)


cdef inline vector leaky_relu_slope(vector x, parameter negative_slope, parameter at_zero) noexcept nogil:
    return _by_sign(x, negative_slope, at_zero, 1.0)


cdef inline vector leaky_relu_slope_from_y(vector y, parameter negative_slope, parameter at_zero) noexcept nogil:
    return select(y > 0.0, 1.0, keep_nan(y, negative_slope))


cdef inline vector relu6(vector x) noexcept nogil:
    return hard_tanh(x, 0.0, 6.0)


cdef inline vector relu6_slope(vector x) noexcept nogil:
    return hard_tanh_slope(x, 0.0, 6.0)


cdef inline vector relu_squared(vector x) noexcept nogil:
    return relu(x) * relu(x)


cdef inline vector relu_squared_slope(vector x) noexcept nogil:
    return relu(x + x)


cdef inline vector hard_tanh(vector x, parameter min_val, parameter max_val) noexcept nogil:
    return clip(x, min_val, max_val)


cdef inline vector hard_tanh_slope(vector x, parameter min_val, parameter max_val) noexcept nogil:
    return _between(x, min_val, max_val, 1.0)


cdef inline vector _ramp(vector x, vector slope, vector half_width) noexcept nogil:
    """Adding before multiplying is exact near the root."""
    return clip((x + half_width) * slope, 0.0, 1.0)


cdef inline vector hard_sigmoid(vector x, parameter slope) noexcept nogil:
    return _ramp(x, slope, 0.5 / slope)


cdef inline vector hard_sigmoid_slope(vector x, parameter slope) noexcept nogil:
    cdef vector half_width = magnitude(0.5 / slope)
    return _between(x, -half_width, half_width, slope)


cdef inline vector standard_hard_sigmoid(vector x) noexcept nogil:
    return _ramp(x, 1.0 / 6.0, 3.0)


cdef inline vector standard_hard_sigmoid_slope(vector x) noexcept nogil:
    return _between(x, -3.0, 3.0, 1.0 / 6.0)


cdef inline vector hard_swish(vector x) noexcept nogil:
    return at_least(x, -3.0) * standard_hard_sigmoid(x)


cdef inline vector hard_swish_slope(vector x) noexcept nogil:
    return select(x <= -3.0, 0.0, select(x >= 3.0, 1.0, (x + 1.5) * (1.0 / 3.0)))


cdef inline vector hard_shrink(vector x, parameter lambd) noexcept nogil:
    return select(magnitude(x) <= lambd, 0.0, x)


cdef inline vector hard_shrink_slope(vector x, parameter lambd) noexcept nogil:
    return _above(magnitude(x), lambd)


cdef inline vector soft_shrink(vector x, parameter lambd) noexcept nogil:
    return x - clip(x, -lambd, lambd)


cdef inline vector soft_shrink_slope(vector x, parameter lambd) noexcept nogil:
    return hard_shrink_slope(x, lambd)


cdef inline vector threshold(vector x, parameter threshold, parameter value) noexcept nogil:
    return select(x <= threshold, value, x)


cdef inline vector threshold_slope(vector x, parameter threshold, parameter value) noexcept nogil:
    return _above(x, threshold)


cdef inline vector sparse_plus(vector x) noexcept nogil:
    return select(x >= 1.0, x, sparse_sigmoid(x) * sparse_sigmoid(x))


cdef inline vector sparse_plus_slope(vector x) noexcept nogil:
    return sparse_sigmoid(x)


cdef inline vector sparse_sigmoid(vector x) noexcept nogil:
    return _ramp(x, 0.5, 1.0)


cdef inline vector sparse_sigmoid_slope(vector x) noexcept nogil:
    return _between(x, -1.0, 1.0, 0.5)
