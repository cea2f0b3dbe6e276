"""The textbook definition of each activation, in mpmath. Derivatives follow by dual numbers.

At a kink, the branch that holds the point gives the slope.
"""

from mpmath import mp, mpf


class Dual:
    """A value and its slope."""

    def __init__(self, value, slope=0):
        self.value, self.slope = mpf(value), mpf(slope)

    def __add__(self, other):
        other = dual(other)
        return Dual(self.value + other.value, self.slope + other.slope)

    def __mul__(self, other):
        other = dual(other)
        return Dual(self.value * other.value, self.slope * other.value + self.value * other.slope)

    def __neg__(self):
        return Dual(-self.value, -self.slope)

    def __sub__(self, other):
        return self + -other

    def __rsub__(self, other):
        return -self + other

    def __truediv__(self, other):
        return self * inverse(dual(other))

    def __rtruediv__(self, other):
        return inverse(self) * other

    __radd__, __rmul__ = __add__, __mul__


def dual(number):
    return number if isinstance(number, Dual) else Dual(number)


def lifted(function, slope):
    return lambda x: Dual(function(x.value), slope(x.value) * x.slope)


def bounded(function):
    """Far beyond any float's range, mpmath is slow and the answer no longer changes."""
    return lambda v: function(max(min(v, mpf(1e6)), mpf(-1e6)))


inverse = lifted(lambda v: 1 / v, lambda v: -1 / v**2)
exp = lifted(bounded(mp.exp), bounded(mp.exp))
expm1 = lifted(bounded(mp.expm1), bounded(mp.exp))
log = lifted(mp.log, lambda v: 1 / v)
log1p = lifted(mp.log1p, lambda v: 1 / (1 + v))
sqrt = lifted(mp.sqrt, lambda v: 1 / (2 * mp.sqrt(v)))
tanh = lifted(bounded(mp.tanh), bounded(lambda v: mp.sech(v) ** 2))
normal_cdf = lifted(bounded(mp.ncdf), bounded(mp.npdf))


def sigmoid(x):
    return 1 / (1 + exp(-x))


def softplus(x, beta=1):
    z = x * beta
    return (z + log1p(exp(-z)) if z.value > 0 else log1p(exp(z))) / beta


def clip(x, low, high):
    return low if x.value <= low else high if x.value >= high else x


def elu(x, alpha):
    return x if x.value > 0 else expm1(x) * alpha


def gelu_tanh(x):
    return x * sigmoid((x + x * x * x * mpf("0.044715")) * (2 * mp.sqrt(2 / mp.pi)))


def logit(x):
    if x.value in (0, 1):
        return Dual(mp.inf if x.value else -mp.inf, mp.inf)
    return log(x / (1 - x)) if 0 < x.value < 1 else Dual(mp.nan, mp.nan)


def log1mexp(x):
    if x.value <= 0:
        return Dual(mp.nan, mp.nan) if x.value else Dual(-mp.inf, mp.inf)
    return log(-expm1(-x)) if x.value < 1 else log1p(-exp(-x))


def hard_sigmoid(x, slope=1 / 6):
    return clip(x + 3, 0, 6) / mpf(6) if slope == 1 / 6 else clip(x * slope + 0.5, 0, 1)


DEFINITIONS = {
    "identity": lambda x: x,
    "heaviside": lambda x, at_zero: 1 if x.value > 0 else 0 if x.value < 0 else at_zero,
    "relu": lambda x, at_zero: x if x.value >= 0 else 0,
    "leaky_relu": lambda x, negative_slope, at_zero: x if x.value >= 0 else x * negative_slope,
    "relu6": lambda x: clip(x, 0, 6),
    "relu_squared": lambda x: x * x if x.value > 0 else 0,
    "hard_sigmoid": hard_sigmoid,
    "hard_swish": lambda x: x * hard_sigmoid(x),
    "hard_tanh": lambda x, min_val, max_val: clip(x, min_val, max_val),
    "hard_shrink": lambda x, lambd: x if abs(x.value) > lambd else 0,
    "soft_shrink": lambda x, lambd: x - lambd if x.value > lambd else x + lambd if x.value < -lambd else 0,
    "threshold": lambda x, threshold, value: x if x.value > threshold else value,
    "sparse_plus": lambda x: 0 if x.value <= -1 else x if x.value >= 1 else (x + 1) * (x + 1) / 4,
    "sparse_sigmoid": lambda x: clip((x + 1) / 2, 0, 1),
    "sigmoid": sigmoid,
    "tanh": tanh,
    "normalizable_sigmoid": lambda x, base: DEFINITIONS[base](x) if x.value >= 0 else 0,
    "softsign": lambda x: x / (1 + (x if x.value > 0 else -x)),
    "tanh_shrink": lambda x: x - tanh(x),
    "logit": logit,
    "exponential": exp,
    "log1mexp": log1mexp,
    "elu": elu,
    "selu": lambda x: elu(x, mpf("1.6732632423543772")) * mpf("1.0507009873554805"),
    "celu": lambda x, alpha: x if x.value > 0 else expm1(x / alpha) * alpha,
    "softplus": softplus,
    "log_sigmoid": lambda x: -softplus(-x),
    "squareplus": lambda x, b: (x + sqrt(x * x + b)) / 2 if b else x * ((mp.sign(x.value) + 1) / 2),
    "silu": lambda x: x * sigmoid(x),
    "swish": lambda x, beta: x * sigmoid(x * beta),
    "gelu": lambda x, approximate: gelu_tanh(x) if approximate else x * normal_cdf(x),
    "gelu_tanh": gelu_tanh,
    "quick_gelu": lambda x: x * sigmoid(x * mpf("1.702")),
    "mish": lambda x: x * tanh(softplus(x)),
}
# These definitions cancel for very small or very large x, by up to twice its exponent in bits.
CANCELLING = ("tanh_shrink", "squareplus", "softsign")


def exact(name, parameters, x):
    """The value and the slope at a float, as mpmath numbers."""
    extra = 2 * abs(mp.mag(x)) if x and name in CANCELLING else 0
    with mp.workprec(130 + extra + (400 if name == "squareplus" else 0)):  # Its parameter may be tiny, too.
        result = dual(DEFINITIONS[name](Dual(x, 1), **parameters))
        return result.value, result.slope
