"""Every backend against mpmath: 4 ULP for values, 6 for derivatives, and 1 in the 16-bit types."""

import json
import math
from functools import cache
from pathlib import Path
from unittest import mock

import ml_dtypes
import numpy as np
import pytest
import scipy.special
from mpmath import mp, mpf

import fastact as fa
from fastact._backends.fallback import formulas
from tests.definitions import exact
from tests.support import assert_within_ulp, by_fallback, over_catalogue
from tools import fit_coefficients, sweep
from tools.ulp import BOUNDS, allowed_error, error_floor

WORST_INPUTS = json.loads(Path(__file__).with_name("worst_inputs.json").read_text())
# Roots, kinks, and the places where a kernel changes its method or stops.
LANDMARKS = [
    0.25,
    1 / 3,
    0.5,
    0.7518,
    1,
    1.1924,
    1.2785,
    2.5,
    3,
    5.7,
    6,
    7.6,
    10.5,
    11,
    12.34,
    14.6,
    21,
    22,
    38.8,
    42,
    170,
    1400,
]


@cache
def sample(dtype):
    """Every binade, the landmarks' neighbours, and dense runs in the middle and where the tails underflow."""
    rng, info = np.random.default_rng(1), np.finfo(dtype)
    exponents = np.arange(info.minexp - info.nmant, info.maxexp)
    binades = np.ldexp(rng.uniform(1, 1.999, len(exponents)), exponents) * np.where(exponents % 2, -1, 1)
    near_one = binades[abs(exponents) < 130]
    marks = np.array(LANDMARKS + [math.log(2) * k / 4 for k in range(1, 8)], dtype)
    around = np.concatenate([marks, np.nextafter(marks, 0), np.nextafter(marks, np.inf), marks * 0.999, marks * 1.001])
    tails = (
        [(85, 110), (42, 54), (12.5, 14.6), (9.5, 11)]
        if dtype == "float32"
        else [(700, 755), (350, 375), (37, 39), (21, 22)]
    )
    runs = [rng.uniform(low, high, 30) for low, high in tails] + [rng.uniform(0, high, 110) for high in (1, 4, 20)]
    sizes = np.concatenate(
        [around, *runs, 1 - np.ldexp(1.0, -np.arange(2, 54)), [0, info.max, info.smallest_subnormal]]
    )
    return np.unique(np.concatenate([binades, -near_one, sizes, -sizes]).astype(dtype))


def to_floats(numbers):
    """The nearest doubles, and the remainders in their ULP."""
    nearest = np.array([float(number) for number in numbers])
    with mp.workprec(130):
        rest = [
            (n - f) / math.ulp(f) if math.isfinite(f) else 0 for n, f in zip(numbers, nearest.tolist(), strict=True)
        ]
    return nearest, np.array(rest, float)


@cache
def exact_table(activation, dtype):
    x = sample(dtype)
    if dtype == "float32":
        x = np.concatenate([x, np.array(WORST_INPUTS.get(activation.name, []), dtype)])
    return table_at(activation, x)


def table_at(activation, x):
    values, slopes = zip(*(exact(activation.name, activation.parameters, v) for v in x.tolist()), strict=True)
    return x, {"value": to_floats(values), "derivative": to_floats(slopes)}


@cache
def extreme_table(activation, exponent):
    """Inputs of every size, and those that the parameter brings into the bend and the tails."""
    moderate = np.array([0.1, 0.4, 1, 3, 30, 41, 43, 300, 720, 800, 950, 1500])
    sizes = np.concatenate(
        [np.geomspace(1e-320, 1e308, 90), *(np.ldexp(moderate, exponent * k // 2) for k in range(-2, 3))]
    )
    return table_at(activation, np.concatenate([sizes, -sizes, [0]]))


def function_and_floor(activation, part, x):
    with np.errstate(all="ignore"):
        floor = error_floor(activation.name, part, x.astype(float) * activation.parameters.get("beta", 1))
    return activation if part == "value" else activation.derivative, floor


def assert_in_range(activation, result):
    low, high = np.array(activation.properties.output_range).astype(result.dtype).astype(float)
    assert not ((result.astype(float) < low) | (result.astype(float) > high)).any()


@over_catalogue
@pytest.mark.parametrize("part", BOUNDS)
def test_error_is_within_the_bound(activation, part, wide_dtype, backend):
    x, table = exact_table(activation, wide_dtype.name)
    (nearest, rest), (function, floor) = table[part], function_and_floor(activation, part, x)
    result = function(x)
    if backend == "python" and wide_dtype == np.float64:
        close = np.isclose(result, nearest, rtol=1e-12, atol=1e-300 + floor * 1e-12, equal_nan=True)
        assert close.all(), f"at {x[~close]}"
    else:
        assert_within_ulp(result, nearest, allowed_error(BOUNDS[part], nearest, wide_dtype), floor, rest, at=x)
    if part == "value":
        assert_in_range(activation, result)


@over_catalogue
@pytest.mark.parametrize("part", BOUNDS)
@pytest.mark.parametrize("narrow", [np.float16, ml_dtypes.bfloat16])
@np.errstate(all="ignore")  # Casting a signalling NaN warns.
def test_every_16_bit_input_is_within_one_ulp(activation, part, narrow):
    x = np.arange(2**16, dtype=np.uint16).view(narrow)
    function, floor = function_and_floor(activation, part, x)
    reference = by_fallback(function, x.astype(float))
    for backend in fa.available_backends():
        fa.set_backend(backend)
        result = function(x)
        assert_within_ulp(result, reference, 1, floor, at=x)
        if part == "value":
            assert_in_range(activation, result)


@pytest.mark.parametrize("narrow", [np.float16, ml_dtypes.bfloat16])
def test_narrowing_rounds_to_nearest_even(narrow, compiled_backend):
    x = (np.arange(2**20, dtype=np.uint32)[:, None] << 12 | np.array([0, 1, 0xFFF], np.uint32)).view(np.float32)
    with np.errstate(all="ignore"):
        expected = x.astype(narrow).astype(np.float32)
        np.testing.assert_array_equal(fa.identity(x, out=np.empty(x.shape, narrow)).astype(np.float32), expected)


@pytest.mark.parametrize("subject", sweep.EVERY_SUBJECT)
def test_a_thin_sweep_passes(subject):
    for part in sweep.parts_of(subject, is_strided=True):
        with mock.patch.object(sweep, "PIECES", 2):
            halves = [
                sweep.check_piece(subject, part, 16_411, dict.fromkeys(fa.available_backends(), 1), i) for i in (0, 1)
            ]
        assert [f"{name} {found}" for half in halves for name, found in half.items() if found.fails(part)] == []


def test_the_sweeps_erfc_matches_mpmath():
    x, table = exact_table(fa.gelu, "float32")
    with mock.patch.object(formulas, "ERFC", scipy.special.erfc), np.errstate(all="ignore"):
        np.testing.assert_allclose(sweep.reference(fa.gelu, x), table["value"][0], rtol=1e-12, atol=1e-300)


SELU_GAIN = "1.0507009873554805"
FROM_Y = {
    fa.identity: lambda y: 1,
    fa.relu: lambda y: int(y > 0),
    fa.leaky_relu: lambda y: 1 if y > 0 else mpf("0.01"),
    fa.sigmoid: lambda y: y * (1 - y),
    fa.tanh: lambda y: 1 - y * y,
    fa.softplus: lambda y: -mp.expm1(-min(y, 1e4)),
    fa.get("softplus", beta=-4.0): lambda y: -mp.expm1(4 * max(y, -1e4)),
    fa.elu: lambda y: 1 if y > 0 else y + 1,
    fa.selu: lambda y: mpf(SELU_GAIN) if y > 0 else max(y + mpf(SELU_GAIN) * mpf("1.6732632423543772"), 0),
    fa.exponential: lambda y: y,
    fa.normalizable_sigmoid: lambda y: (y > 0) * (1 - y * y),
    fa.get("normalizable_sigmoid", base="sigmoid"): lambda y: y * (1 - y),
    fa.softsign: lambda y: (1 - abs(y)) ** 2,
    fa.squareplus: lambda y: y * y / (y * y + 1),
    fa.get("squareplus", b=2.0**-20): lambda y: y * y / (y * y + 2.0**-22),
    fa.get("squareplus", b=0): lambda y: int(y > 0),
}


@pytest.mark.parametrize("activation", FROM_Y, ids=repr)
def test_slope_from_y_follows_its_formula(activation, wide_dtype, backend):
    y = activation(sample(wide_dtype.name)[::3])
    y = y[np.isfinite(y)]
    with mp.workprec(200):
        nearest, rest = to_floats([mpf(FROM_Y[activation](mpf(v))) for v in y.tolist()])
    result = activation.backward(np.ones_like(y), y=y)
    if backend == "python" and wide_dtype == np.float64:
        np.testing.assert_allclose(result, nearest, rtol=1e-12, atol=1e-15)
    else:
        assert_within_ulp(result, nearest, 6, correction=rest, at=y)


@pytest.mark.parametrize(
    ("name", "parameters"),
    [("softplus", {"beta": 2.0**-160}), ("swish", {"beta": 2.0**-120}), ("elu", {"alpha": 2.0**140}),
     ("celu", {"alpha": 2.0**130}), ("hard_sigmoid", {"slope": 2.0**-130}), ("squareplus", {"b": 2.0**200})],
)  # fmt: skip
def test_parameters_beyond_float32_still_give_float32_accuracy(name, parameters, backend):
    activation = fa.get(name, **parameters)
    x, table = exact_table(activation, "float32")
    for part, (nearest, _) in table.items():
        function, floor = function_and_floor(activation, part, x)
        assert_within_ulp(function(x), nearest, 1, floor, at=x)


@pytest.mark.parametrize("exponent", [-332, -150, 99, 332])
@pytest.mark.parametrize(
    ("name", "key", "sign"),
    [("softplus", "beta", 1), ("swish", "beta", 1), ("elu", "alpha", 1), ("celu", "alpha", 1), ("celu", "alpha", -1),
     ("hard_sigmoid", "slope", 1), ("squareplus", "b", 1), ("leaky_relu", "negative_slope", 1)],
)  # fmt: skip
def test_extreme_parameters_are_right_up_to_their_limit(name, key, sign, exponent, backend):
    activation = fa.get(name, **{key: sign * 2.0**exponent})
    x, table = extreme_table(activation, exponent)
    for part, (nearest, rest) in table.items():
        function, floor = function_and_floor(activation, part, x)
        if backend == "python":
            assert np.isclose(function(x), nearest, rtol=1e-12, atol=1e-300 + floor * 1e-12).all()
        else:
            assert_within_ulp(function(x), nearest, BOUNDS[part], floor, rest, at=x)


def test_subnormal_tails_are_the_nearest_float(wide_dtype, backend):
    x = wide_dtype.type(-100 if wide_dtype == np.float32 else -740) - np.arange(4, dtype=wide_dtype)
    nearest = np.array([mp.exp(v) for v in x.tolist()], float).astype(wide_dtype)
    for tail in (fa.softplus(x), -fa.log_sigmoid(-x), fa.sigmoid(x), fa.exponential(x)):
        np.testing.assert_array_equal(tail, nearest)


def test_coefficients_are_what_the_tool_fits():
    if not fit_coefficients.TARGET.exists():
        pytest.skip("needs the source tree")
    assert fit_coefficients.TARGET.read_text() == fit_coefficients.source()


@pytest.mark.parametrize("name", ["exp", "expm1", "log1p", "ERFC"])
def test_the_sweeps_shortcuts_change_no_reference(name):
    plain = scipy.special.erfc if name == "ERFC" else getattr(np, name)
    with np.errstate(all="ignore"):
        for x in np.outer([-1, 1], [0, 1e-300, sweep.TINY, 1e-9, 7, 28, 40, 710, 746, 1e300, np.inf]).reshape(-1, 1):
            np.testing.assert_array_equal(sweep.QUICK[name](x), plain(x))
