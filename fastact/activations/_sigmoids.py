"""S-shaped functions, and the sigmoid's inverse."""

from math import inf

from fastact.activations._definition import Definition, Parameter, shape

DEFINITIONS = (
    Definition("sigmoid", "1 / (1 + exp(-x)).", shape(0, 1), aliases=("expit", "logistic"), from_y=True),
    Definition("tanh", "The hyperbolic tangent.", shape(-1, 1, odd=True), from_y=True),
    Definition(
        "normalizable_sigmoid",
        'heaviside(x) * base(x), where base is "tanh" or "sigmoid". At 0, value and slope are those on the right.',
        shape(0, 1, smooth=False),
        (Parameter("base", "tanh", choices=("tanh", "sigmoid")),),
        formula=lambda base: f"rectified_{base}",
        from_y=True,
    ),
    Definition("softsign", "x / (1 + |x|).", shape(-1, 1, odd=True), from_y=True),
    Definition("tanh_shrink", "x - tanh(x).", shape(-inf, inf, odd=True)),
    Definition(
        "logit",
        "log(x / (1 - x)), the sigmoid's inverse: -inf at 0, inf at 1, and NaN outside them.",
        shape(-inf, inf),
    ),
)
