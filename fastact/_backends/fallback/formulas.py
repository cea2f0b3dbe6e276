"""Every elementwise formula, on float64 arrays, under the names that its kernel and their operands have.

A monotonic function is composed of steps that each keep order, which np.tanh and x / (1 + x) do not.
"""

import math
from typing import Any

import numpy as np
from numpy import clip, exp, where

# Arrays and numbers mix freely here.
type X = Any

ERF, ERFC = np.vectorize(math.erf, otypes=[float]), np.vectorize(math.erfc, otypes=[float])
SELU_GAIN, SELU_FLOOR = 1.0507009873554805, 1.7580993408473768
CUBIC_GAIN, LN2 = 2 * math.sqrt(2 / math.pi), math.log(2)


def _keep_nan(x: X, result: X) -> X: return where(np.isnan(x), x, result)
def _inside(x: X, low: X, high: X) -> X: return _keep_nan(x, (x > low) & (x < high))
def _by_sign(x: X, below: X, at_zero: X) -> X: return _keep_nan(x, where(x > 0, 1.0, where(x < 0, below, at_zero)))
def chain(slope: X, gradient: X) -> X: return where(slope == 0, 0.0, slope * gradient)
def _times(small: X, x: X) -> X:
    """small * x, taking the limit to be 0 where `small` has vanished and x is infinite."""
    product = small * x
    return where((small == 0) & np.isinf(x), 0.0, product) if np.isnan(product).any() else product
def _times_exp(factor: X, x: X) -> X:
    """In halves, since the factor may bring back what exp(x) alone would lose."""
    return factor * (half := _exp(x / 2)) * half
# Some C libraries' exp and expm1 reverse neighbouring inputs. These round x to steps that outweigh their errors.
def _exp(x: X) -> X: return exp(where(abs(x) < 4, np.rint(x * 2.0**50) * 2.0**-50, x))
def _expm1(x: X) -> X:
    inner = clip(x, -1, 1)
    near, far = expm1((spread := inner * 17) - (spread - inner)), _exp(x) - 1  # Veltkamp's rounding to 49 bits
    return where(x < -1, minimum(far, near), where(x > 1, maximum(far, near), near))


def add(x: X, y: X) -> X: return x + y
def multiply(x: X, y: X) -> X: return x * y
def stopping_product(x: X, y: X) -> X: return where(y == 0, 0.0, chain(x, y))
def chained(x: X, y: X) -> X: return chain(x, y)
def divide(x: X, y: X) -> X: return np.divide(x, y)
def divide_into(x: X, y: X) -> X: return np.divide(y, x)
def square(x: X) -> X: return x * x
def square_root(x: X) -> X: return np.sqrt(x)
def absolute(x: X) -> X: return abs(x)
def sign(x: X) -> X: return np.sign(x)
def maximum(x: X, y: X) -> X: return np.maximum(x, y)
def minimum(x: X, y: X) -> X: return np.minimum(x, y)
def clamp(x: X, low: X, high: X) -> X: return minimum(maximum(x, low), high)
def choose(x: X, yes: X, no: X) -> X: return where(x, yes, no)
def less(x: X, y: X) -> X: return x < y
def less_equal(x: X, y: X) -> X: return x <= y
def greater(x: X, y: X) -> X: return x > y
def greater_equal(x: X, y: X) -> X: return x >= y
def equal(x: X, y: X) -> X: return x == y
def log(x: X) -> X: return np.log(x)
def log1p(x: X) -> X: return np.log1p(x)
def expm1(x: X) -> X: return np.expm1(x)
def logaddexp(x: X, y: X) -> X: return np.logaddexp(x, y)
def sin(x: X) -> X: return np.sin(x)
def cos(x: X) -> X: return np.cos(x)
def arctan(x: X) -> X: return np.arctan(x)
def erf(x: X) -> X: return ERF(x)
def erfc(x: X) -> X: return ERFC(x)
def bell(x: X, rate: X) -> X: return exp(rate * x * x)
def power(x: X, y: X) -> X: return np.power(*map(np.array, np.broadcast_arrays(x, y)))


def identity(x: X) -> X: return x
def identity_slope(x: X) -> X: return _keep_nan(x, 1.0)
def identity_slope_from_y(y: X) -> X: return identity_slope(y)
def heaviside(x: X, at_zero: X) -> X: return np.heaviside(x, at_zero)
def heaviside_slope(x: X, at_zero: X) -> X: return _keep_nan(x, 0.0)
def relu(x: X) -> X: return maximum(x, 0)
def relu_slope(x: X, at_zero: X) -> X: return _by_sign(x, 0.0, at_zero)
def relu_slope_from_y(y: X, at_zero: X) -> X: return _by_sign(y, 0.0, 0.0)
def leaky_relu(x: X, negative_slope: X) -> X: return where(x < 0, _times(negative_slope, x), x)
def leaky_relu_slope(x: X, negative_slope: X, at_zero: X) -> X: return _by_sign(x, negative_slope, at_zero)
def leaky_relu_slope_from_y(y: X, negative_slope: X, at_zero: X) -> X:
    return _by_sign(y, negative_slope, negative_slope)
def relu6(x: X) -> X: return clip(x, 0, 6)
def relu6_slope(x: X) -> X: return _inside(x, 0, 6)
def relu_squared(x: X) -> X: return relu(x) ** 2
def relu_squared_slope(x: X) -> X: return 2 * relu(x)
def hard_tanh(x: X, min_val: X, max_val: X) -> X: return clip(x, min_val, max_val)
def hard_tanh_slope(x: X, min_val: X, max_val: X) -> X: return _inside(x, min_val, max_val)
def hard_sigmoid(x: X, slope: X) -> X: return clip(slope * x + 0.5, 0, 1)
def hard_sigmoid_slope(x: X, slope: X) -> X: return slope * _inside(slope * x, -0.5, 0.5)
def standard_hard_sigmoid(x: X) -> X: return clip(x + 3, 0, 6) / 6
def standard_hard_sigmoid_slope(x: X) -> X: return _inside(x, -3, 3) / 6
def hard_swish(x: X) -> X: return _times(standard_hard_sigmoid(x), x)
def hard_swish_slope(x: X) -> X: return where(x <= -3, 0.0, where(x >= 3, 1.0, (2 * x + 3) / 6))
def hard_shrink(x: X, lambd: X) -> X: return where(abs(x) <= lambd, 0.0, x)
def hard_shrink_slope(x: X, lambd: X) -> X: return _keep_nan(x, abs(x) > lambd)
def soft_shrink(x: X, lambd: X) -> X: return np.sign(x) * relu(abs(x) - lambd)
def soft_shrink_slope(x: X, lambd: X) -> X: return hard_shrink_slope(x, lambd)
def threshold(x: X, threshold: X, value: X) -> X: return where(x <= threshold, value, x)
def threshold_slope(x: X, threshold: X, value: X) -> X: return _keep_nan(x, x > threshold)
def sparse_plus(x: X) -> X: return where(x >= 1, x, relu(x + 1) ** 2 / 4)
def sparse_plus_slope(x: X) -> X: return sparse_sigmoid(x)
def sparse_sigmoid(x: X) -> X: return clip(x + 1, 0, 2) / 2
def sparse_sigmoid_slope(x: X) -> X: return _inside(x, -1, 1) / 2


def _decay(x: X) -> X: return exp(-abs(x))
def sigmoid(x: X) -> X: return where(x < -40, exp(minimum(x, 0)), 1 / (1 + _exp(-maximum(x, -40))))
def sigmoid_slope(x: X) -> X: return (e := _decay(x)) / (1 + e) ** 2
def sigmoid_slope_from_y(y: X) -> X: return y * (1 - y)
def tanh(x: X) -> X: return np.copysign((e := _expm1(-2 * minimum(abs(x), 40))) / (2 + e), x)
def tanh_slope(x: X) -> X: return 4 * sigmoid_slope(2 * x)
def tanh_slope_from_y(y: X) -> X: return (1 - y) * (1 + y)
def rectified_tanh(x: X) -> X: return tanh(relu(x))
def rectified_tanh_slope(x: X) -> X: return where(x < 0, 0.0, tanh_slope(x))
def rectified_tanh_slope_from_y(y: X) -> X: return where(y <= 0, 0.0, tanh_slope_from_y(y))
def rectified_sigmoid(x: X) -> X: return where(x < 0, 0.0, sigmoid(x))
def rectified_sigmoid_slope(x: X) -> X: return where(x < 0, 0.0, sigmoid_slope(x))
def rectified_sigmoid_slope_from_y(y: X) -> X: return sigmoid_slope_from_y(y)
def tanh_shrink(x: X) -> X:
    square, rest = clip(x * x, 1e-250, 4), 27.0
    for odd in range(25, 4, -2):  # Lambert's continued fraction, where x - tanh(x) cancels
        rest = odd + square / rest
    return where(abs(x) < 2, x / (3 / square + (1 + 1 / rest)), x - tanh(x))
def tanh_shrink_slope(x: X) -> X: return tanh(x) ** 2
def softsign(x: X) -> X: return np.copysign(2.0**-64 / (2.0**-64 + 2.0**-64 / abs(x)), x)
def softsign_slope(x: X) -> X: return (1 / (1 + abs(x))) ** 2
def softsign_slope_from_y(y: X) -> X: return (1 - abs(y)) ** 2
def logit(x: X) -> X: return where(abs(x - 0.5) < 0.25, 2 * np.arctanh(2 * x - 1), np.log(x / (1 - x)))
def logit_slope(x: X) -> X: return where((x < 0) | (x > 1), np.nan, 1 / abs(x * (1 - x)))


def exponential(x: X) -> X: return _exp(x)
def exponential_slope(x: X) -> X: return exp(x)
def exponential_slope_from_y(y: X) -> X: return y
def log1mexp(x: X) -> X:
    return where(x < LN2, minimum(log(-_expm1(-x)), -LN2), maximum(log1p(-_exp(-maximum(x, LN2))), -LN2))
def log1mexp_slope(x: X) -> X: return where(x < 0, np.nan, exp(-abs(x)) / -expm1(-abs(x)))
def elu(x: X, alpha: X) -> X: return where(x > 0, x, alpha * _expm1(minimum(x, 0)))
def elu_slope(x: X, alpha: X) -> X: return where(x > 0, 1.0, _times_exp(alpha, minimum(x, 0)))
def elu_slope_from_y(y: X, alpha: X) -> X: return where(y > 0, 1.0, y + alpha)
def selu(x: X) -> X: return where(x > 0, SELU_GAIN * x, elu(x, SELU_FLOOR))
def selu_slope(x: X) -> X: return where(x > 0, SELU_GAIN, elu_slope(x, SELU_FLOOR))
def selu_slope_from_y(y: X) -> X: return where(y > 0, SELU_GAIN, relu(y + SELU_FLOOR))
def celu(x: X, alpha: X) -> X:
    z = -np.sign(alpha) * maximum(abs(x / alpha), 1e-20)  # Nearer 0, the result is x.
    curve = where(z > 40, _times_exp(alpha, z), alpha * _expm1(z))
    return where(x > 0, x, where(abs(z) > 1e-20, curve, maximum(x, curve)))
def celu_slope(x: X, alpha: X) -> X: return exp(minimum(x, 0) / alpha)


def standard_softplus(x: X) -> X: return where(x > 40, x, log1p(_exp(minimum(x, 40))))
def standard_softplus_slope(x: X) -> X: return sigmoid(x)
def standard_softplus_slope_from_y(y: X) -> X: return -expm1(-y)
def softplus(x: X, beta: X) -> X:
    z, sign = minimum(beta * x, 40), np.sign(beta)
    return sign * maximum(where(z < -40, _times_exp(1 / abs(beta), z), standard_softplus(z) / abs(beta)), sign * x)
def softplus_slope(x: X, beta: X) -> X: return sigmoid(beta * x)
def softplus_slope_from_y(y: X, beta: X) -> X: return -expm1(-beta * y)
def log_sigmoid(x: X) -> X: return -standard_softplus(-x)
def log_sigmoid_slope(x: X) -> X: return sigmoid(-x)
def squareplus(x: X, b: X) -> X:
    right = abs(x) / 2 + np.hypot(x, np.sqrt(b)) / 2
    return where(x < 0, where(b == 0, 0.0, minimum(b / 4 / right, right)), right)
def squareplus_slope(x: X, b: X) -> X:
    left = squareplus(-abs(x), b) / np.hypot(x, np.sqrt(b))
    return where(x == 0, 0.5, where(x < 0, left, 1 - left))
def squareplus_slope_from_y(y: X, b: X) -> X: return where(y == 0, 0.0, 1 / (1 + b / 4 / y / y))


def _normal_cdf(x: X) -> X: return erfc(-x / math.sqrt(2)) / 2
def _cubic(x: X) -> X: return CUBIC_GAIN * x * (1 + 0.044715 * x * x)
def silu(x: X) -> X: return _times(sigmoid(x), x)
def silu_slope(x: X) -> X: return sigmoid(x) + _times(sigmoid_slope(x), x)
def swish(x: X, beta: X) -> X:
    return where(((z := _times(beta, x)) < -700) & np.isfinite(x), _times_exp(x, z), _times(sigmoid(z), x))
def swish_slope(x: X, beta: X) -> X: return silu_slope(_times(beta, x))
def quick_gelu(x: X) -> X: return swish(x, 1.702)
def quick_gelu_slope(x: X) -> X: return swish_slope(x, 1.702)
def quick_bell(x: X) -> X: return sigmoid_slope(1.702 * x)
def mish(x: X) -> X: return _times(tanh(standard_softplus(x)), x)
def mish_slope(x: X) -> X: return tanh(s := standard_softplus(x)) + _times(tanh_slope(s) * sigmoid(x), x)
def gelu(x: X) -> X: return _times(_normal_cdf(x), x)
def gelu_slope(x: X) -> X: return _normal_cdf(x) + _times(exp(-x * x / 2) / math.sqrt(2 * math.pi), x)
def gelu_tanh(x: X) -> X: return _times(sigmoid(_cubic(x)), x)
def gelu_tanh_slope(x: X) -> X:
    return sigmoid(z := _cubic(x)) + _times(sigmoid_slope(z), CUBIC_GAIN * x * (1 + 3 * 0.044715 * x * x))
def cubic_bell(x: X) -> X: return sigmoid_slope(_cubic(x))


def _gradients(gate: X, slope: X, value: X, dy: X) -> X: return chain(slope * value, dy), chain(gate, dy)
def glu(gate: X, value: X) -> X: return sigmoid(gate) * value
def glu_backward(gate: X, value: X, dy: X) -> X: return _gradients(sigmoid(gate), sigmoid_slope(gate), value, dy)
def swiglu(gate: X, value: X) -> X: return silu(gate) * value
def swiglu_backward(gate: X, value: X, dy: X) -> X: return _gradients(silu(gate), silu_slope(gate), value, dy)
def geglu(gate: X, value: X) -> X: return gelu(gate) * value
def geglu_backward(gate: X, value: X, dy: X) -> X: return _gradients(gelu(gate), gelu_slope(gate), value, dy)
def geglu_tanh(gate: X, value: X) -> X: return gelu_tanh(gate) * value
def geglu_tanh_backward(gate: X, value: X, dy: X) -> X:
    return _gradients(gelu_tanh(gate), gelu_tanh_slope(gate), value, dy)


def logistic_loss(logits: X, targets: X, weight: X, pos_weight: X) -> X:
    yes, no = chain(pos_weight * targets, standard_softplus(-logits)), chain(1 - targets, standard_softplus(logits))
    return chain(weight, _keep_nan(logits, yes + no))
def logistic_slope(logits: X, targets: X, weight: X, pos_weight: X, gain: X) -> X:
    return chain(weight, ((1 - targets) * sigmoid(logits) - pos_weight * targets * sigmoid(-logits)) * gain)
def logistic_both(logits: X, targets: X, weight: X, pos_weight: X, gain: X) -> X:
    return logistic_loss(logits, targets, weight, pos_weight), logistic_slope(logits, targets, weight, pos_weight, gain)


def standardize(x: X, unit: X, center: X, spread: X, residual: X) -> X: return (x * unit - center - residual) / spread
def unstandardize(x: X, unit: X, center: X, spread: X, residual: X) -> X: return (x * spread + residual + center) / unit
def to_range(x: X, unit: X, center: X, spread: X, low: X, high: X) -> X:
    return (share := standardize(x, unit, center, spread, 0)) * high + (1 - share) * low
def from_range(x: X, unit: X, center: X, spread: X, low: X, high: X) -> X:
    return unstandardize((x - low) / (high - low), unit, center, spread, 0)
def squash(x: X, unit: X, center: X, spread: X, residual: X) -> X:
    return tanh(standardize(x, unit, center, spread, residual) / 2)
def unsquash(x: X, unit: X, center: X, spread: X, residual: X, reach: X, epsilon: X, largest: X) -> X:
    edge = unstandardize(x * reach, unit, center, spread, residual)
    data = unstandardize(2 * np.arctanh(x), unit, center, spread, residual)
    return where(abs(x) == 1, clip(edge + x * epsilon * abs(edge), -largest, largest), data)
def shifted_log(x: X, offset: X) -> X: return where(offset == 1, log1p(x), np.log(x + offset))
def shifted_exp(x: X, offset: X) -> X: return where(offset == 1, expm1(x), exp(x) - offset)
