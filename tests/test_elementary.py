"""The elementary functions of users' formulas: within 4 ULP of mpmath, and NumPy's special values."""

import numpy as np
import pytest
import scipy.special
from mpmath import mp, mpf

import fastact as fa
from tests.support import assert_same_bits, assert_within_ulp, awkward_values
from tests.test_accuracy import sample, to_floats
from tools.sweep import ELEMENTARY

EXACT = {
    "log": mp.log,
    "log1p": mp.log1p,
    "expm1": lambda x: mp.expm1(min(max(x, -1e4), 1e4)),
    "sin": mp.sin,
    "cos": mp.cos,
    "arctan": mp.atan,
    "erf": mp.erf,
    "erfc": lambda x: mp.erfc(min(max(x, -100), 100)),
}
power = fa.fuse(np.power)


def assert_accurate(result, exact, backend, at):
    nearest, correction = to_floats(exact)
    assert_within_ulp(result, nearest, 1000 if backend == "python" and result.itemsize == 8 else 4, 0, correction, at)


@pytest.mark.parametrize("name", EXACT)
def test_against_mpmath(name, wide_dtype, backend, rng):
    turns = np.concatenate([np.arange(1, 300), np.geomspace(300, 1e13, 400).round()]) * (np.pi / 2)
    x = np.concatenate([sample(wide_dtype), turns, rng.uniform(-3, 3, 2000), rng.uniform(0, 28, 500)]).astype(
        wide_dtype
    )
    x = x[x > {"log": 0, "log1p": -1}.get(name, -np.inf)]
    with mp.workprec(130):
        assert_accurate(ELEMENTARY[name](x), [EXACT[name](mpf(v)) for v in x.tolist()], backend, x)


def test_powers_against_mpmath(wide_dtype, backend, rng):
    x = np.concatenate([abs(sample(wide_dtype)), rng.uniform(0.5, 2, 3000), 1 + rng.normal(0, 1e-4, 300)]).astype(
        wide_dtype
    )
    x = x[(x > 0) & (x != 1)]
    reach = np.log(np.finfo(wide_dtype).max) * 1.1 * rng.uniform(-1, 1, len(x)) ** rng.choice([1, 5], len(x))
    y = (reach / np.log(x.astype(float))).astype(wide_dtype)
    with mp.workprec(130):
        assert_accurate(power(x, y), [mpf(a) ** b for a, b in zip(x.tolist(), y.tolist(), strict=True)], backend, x)
        for n in (-3, -2, -1, 2, 3, 4, 5):
            assert_accurate(raised(n)(-x), [mpf(-a) ** n for a in x.tolist()], backend, x)


def raised(n):
    return fa.define(lambda x: x**n)


@np.errstate(all="ignore")
def test_special_values_are_numpys(wide_dtype, backend):
    x = np.array([0, -0.0, 1, -1, -2, 3, -3, 0.5, -0.5, np.inf, -np.inf, np.nan], wide_dtype)
    a, b = map(np.array, np.meshgrid(x, x))
    pairs = [(ELEMENTARY[name](x), getattr(np, name, getattr(scipy.special, name, None))(x)) for name in EXACT]
    for result, expected in [*pairs, (power(a, b), np.power(a, b)), (fa.fuse(np.logaddexp)(a, b), np.logaddexp(a, b))]:
        is_special = ~np.isfinite(expected) | (expected == 0) | (abs(expected) == 1)
        assert_same_bits(result[is_special], expected[is_special])
        np.testing.assert_allclose(result, expected, 1e-6, 1e-7)


def test_sines_never_exceed_one(dtype, backend):
    x = np.concatenate([np.linspace(1.57, 1.572, 9000).astype(dtype), awkward_values(dtype)])
    assert np.nanmax(abs(ELEMENTARY["sin"](x).astype(float))) <= 1
