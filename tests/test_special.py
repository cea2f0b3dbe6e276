"""fastact.special means what scipy.special means, argument by argument."""

import inspect
import pickle
import warnings

import dask.array as da
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.special
import xarray as xr

from fastact import define, special
from tests.support import run_python

UFUNCS, REDUCTIONS = ("expit", "log_expit", "logit", "softplus"), ("softmax", "log_softmax", "logsumexp")
X = np.array([[0.125, 0.5, 0.75], [0.25, 0.875, 0.375]])
FRAME = pd.DataFrame(X, ["u", "v"], ["a", "b", "c"])
INF, NAN = np.inf, np.nan
INPUTS = {
    **{kind: X.astype(kind) for kind in ("f2", "f4", "f8", ">f4", ">f8")},
    **{kind: np.array([[0, 1, 1], [1, 0, 0]], kind) for kind in ("i1", "i2", "i4", "i8")},
    "float": 0.25,
    "int": 1,
    "float32 scalar": np.float32(0.25),
    "float16 scalar": np.float16(0.25),
    "no axes": np.array(0.25, "f4"),
    "list": X.tolist(),
    "tuple of ints": (0, 1),
    "Fortran": np.asfortranarray(X),
    "view": X[::-1, ::2],
    "Series": FRAME["a"],
    "float32 Series": FRAME["a"].astype("f4"),
    "frame": FRAME,
    "DataArray": xr.DataArray(X, {"i": [5, 6]}, ("i", "j")),
    "specials": np.array([[-INF, 0, 1], [INF, 0.5, -INF], [NAN, 0, INF], [-INF] * 3, [-800, 800, 2]]),
    "an infinity": np.array([1, INF, -INF]),
}
KEPT_BY_UFUNCS = {
    "booleans": X > 0.3,
    "unsigned": np.array([0, 1], "u1"),
    "empty": np.zeros((0, 3), "f4"),
    "masked": np.ma.array(X, mask=X > 0.6),
    "record view": X.view(np.recarray),
    "Index": pd.Index(X[0]),
    "nullable": pd.Series([0.25, None], dtype="Float32"),
    "nullable integers": pd.Series([1, None], dtype="Int64"),
    "float16 Series": FRAME["a"].astype("f2"),
    "float32 frame": FRAME.astype("f4"),
    "mixed frame": FRAME.astype({"a": "f2", "b": "f4", "c": "i2"}),
    "Dataset": xr.Dataset({"p": ("i", X[0]), "q": ("i", X[1].astype("f2"))}),
    "Dask": da.from_array(X.astype("f2")),
}


def numbers_of(result):
    if isinstance(result, xr.Dataset):
        return result.to_dataarray().to_numpy(), [one.dtype for one in result.values()]
    if isinstance(result, pd.DataFrame | pd.Series):
        labels = [axis.tolist() for axis in result.axes]
        return result.to_numpy(float, na_value=NAN), [labels, np.ravel([result.dtypes]).tolist()]
    return np.ma.filled(result, -1) if np.ma.isMA(result) else np.asarray(result), result.dtype


def assert_alike(name, *arguments, **keywords):
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        theirs = getattr(scipy.special, name)(*arguments, **keywords)
    ours = getattr(special, name)(*arguments, **keywords)
    # SciPy 1.14 to 1.17 widen what is narrower than float32 all the way. The types have a test of their own below.
    may_be_wider = name.endswith("expit") and scipy.special.expit.types[0] == "d->d"
    for mine, other in zip(*(r if isinstance(r, tuple) else (r,) for r in (ours, theirs)), strict=True):
        assert type(mine) is type(other) or (may_be_wider and (type(mine), type(other)) == (np.float32, np.float64))
        (values, facts), (expected, expected_facts) = numbers_of(mine), numbers_of(other)
        assert values.shape == expected.shape
        assert facts == expected_facts or (
            may_be_wider and str(facts).replace("32", "64") == str(expected_facts).replace("32", "64")
        )
        narrowest = 2 if "float16" in str(facts) else 4 if "32" in str(facts) else 8
        tolerance = 8 * np.finfo(f"f{narrowest}").eps
        floor = tolerance if name == "log_softmax" else 1e-300  # SciPy's loses its digits near 0.
        np.testing.assert_allclose(values.astype(float), expected.astype(float), rtol=tolerance, atol=floor)


@pytest.mark.parametrize("name", UFUNCS + REDUCTIONS)
@pytest.mark.parametrize("kind", INPUTS)
def test_values_types_and_containers(name, kind, backend):
    assert_alike(name, INPUTS[kind])


@pytest.mark.parametrize("name", UFUNCS)
@pytest.mark.parametrize("kind", KEPT_BY_UFUNCS)
def test_what_only_ufuncs_take(name, kind):
    assert_alike(name, KEPT_BY_UFUNCS[kind])


@pytest.mark.parametrize("name", UFUNCS)
@pytest.mark.parametrize("kind", ["f2", "f4", "f8"])
@pytest.mark.parametrize("options", [{}, {"where": X > 0.3}, {"casting": "unsafe", "where": [True, False, True]}])
def test_out_and_where(name, kind, options):
    """SciPy 1.17's own ufuncs get `where` wrong, so it is applied here."""
    for x, wrap in ((X, lambda out: out), (X[0], lambda out: (out,)), (0.25, lambda out: out)):
        out = np.full(X.shape, 7, kind)
        assert getattr(special, name)(x, out=wrap(out), **options) is out
        expected = np.where(options.get("where", np.ones(X.shape, bool)), getattr(scipy.special, name)(x), 7)
        np.testing.assert_allclose(out, np.broadcast_to(expected, X.shape), rtol=4 * np.finfo(kind).eps)


@pytest.mark.parametrize("name", UFUNCS)
def test_other_keywords_of_a_ufunc(name):
    assert_alike(name, X, dtype="f4")
    assert_alike(name, X.astype("f4"), dtype=float)
    assert_alike(name, X.view(np.recarray), subok=False)
    assert getattr(special, name)(X, order="F").flags.f_contiguous
    with pytest.raises(TypeError, match="same_kind"):
        getattr(special, name)(X, out=np.zeros(X.shape, int))
    with pytest.raises(TypeError, match="unexpected keyword argument 'beta'"):
        getattr(special, name)(X, beta=2)


def test_narrow_types_widen_as_in_scipy_1_18():
    for kinds, of_expit, of_logit in (("?bBhHe", "f", "d"), ("f", "f", "f"), ("iqd", "d", "d")):
        for x in (np.ones(2, kind) for kind in kinds):
            found = [function(x).dtype.char for function in (special.expit, special.log_expit, special.logit)]
            assert found == [of_expit, of_expit, of_logit]


def test_formulas_may_use_them():
    np.testing.assert_allclose(define(lambda x: special.logit(special.expit(x)) + special.softplus(x))(0), np.log(2))


def test_out_comes_second():
    x = X.copy()
    assert special.expit(x, x) is x
    np.testing.assert_allclose(x, scipy.special.expit(X))


@pytest.mark.parametrize("name", REDUCTIONS)
@pytest.mark.parametrize("axis", [None, 0, -1, (0, 1), (1,), np.int64(1)])
def test_axes(name, axis):
    for x in (X, INPUTS["specials"], FRAME, np.arange(24.0).reshape(2, 3, 4)):
        assert_alike(name, x, axis)


@pytest.mark.parametrize("return_sign", [False, True])
@pytest.mark.parametrize("keepdims", [False, True])
@pytest.mark.parametrize(
    ("a", "axis", "b"),
    [
        (X, 1, [1, -2, 0]),
        (X[0], 0, X - 0.4),
        (X.astype("f4"), None, 2.0),
        (X.astype("f4"), None, [1, 2, 3]),
        (X.astype("f4"), 0, np.ones(3, "i1")),
        (2.0, None, np.float32([1, 2])),
        (3, None, None),
        (3.0, -1, -2),
        (X > 0.3, 1, None),
        (FRAME, 1, FRAME.iloc[::-1]),
        ([NAN, INF, 1], None, [0, 0, 1]),
        ([1, 1], None, [1, -1]),
        ([1, 2], None, [0, 0]),
        ([-INF, -INF], None, None),
        ([INF, 1], None, [-1, 1]),
        ([INF, INF], None, [1, -1]),
        ([1, 2], None, [INF, 1]),
        ([1, 2], None, [NAN, 1]),
        (np.zeros((2, 0)), 1, None),
        (np.zeros((2, 0), "f4"), 0, None),
    ],
)
def test_logsumexp_in_order_of_its_arguments(a, axis, b, keepdims, return_sign, backend):
    assert_alike("logsumexp", a, axis, b, keepdims, return_sign)


@pytest.mark.parametrize("name", [*REDUCTIONS, "softplus"])
def test_signatures_are_scipys(name):
    ours, theirs = (inspect.signature(getattr(module, name)).parameters.values() for module in (special, scipy.special))
    assert [(p.name, p.kind, p.default) for p in ours] == [(p.name, p.kind, p.default) for p in theirs]


@pytest.mark.parametrize("name", special.__all__)
def test_what_it_cannot_honour_is_refused_by_name(name):
    function = getattr(special, name)
    assert pickle.loads(pickle.dumps(function)) is function
    for kind in (np.complex64, np.longdouble):
        for x in (X.astype(kind), kind(1), pd.Series(X[0].astype(kind))):
            with pytest.raises(TypeError, match=f"has dtype {np.dtype(kind)}"):
                function(x)
    with pytest.raises(TypeError, match="sparsity"):
        function(scipy.sparse.eye_array(2))
    if name in REDUCTIONS:
        with pytest.raises(TypeError, match="mask would be lost"):
            function(KEPT_BY_UFUNCS["masked"])


def test_scikit_learns_own_tests_pass_with_the_functions_swapped():
    """A sample. docs/contributing.md has the command for all of them."""
    modules = "sklearn.tests.test_naive_bayes sklearn.linear_model.tests.test_linear_loss"
    options = f"-q -p tools.swap_special -p no:cacheprovider -W default --pyargs {modules}"
    report = run_python("import sys, pytest; sys.exit(pytest.main(sys.argv[1:]))", *options.split())
    assert " passed" in report
    assert "expit" in report.partition("fastact.special served")[2]
