"""pandas, xarray, Dask and masked arrays keep their labels, masks and laziness, or get an error."""

import astropy.units
import dask
import dask.array as da
import dask.dataframe
import ml_dtypes
import numpy as np
import pandas as pd
import pint
import pyarrow
import pytest
import scipy.sparse
import xarray as xr
from astropy.utils.masked import Masked
from pandas.testing import assert_frame_equal, assert_series_equal

import fastact as fa
from fastact import preprocessing as pp
from tests.support import assert_same, assert_within_ulp, needs_compiled, normal

X = np.array([[-2.0, 0.5], [1.0, -4.0], [3.0, 2.0]])
FRAME = pd.DataFrame(X, index=list("xyz"), columns=["a", "b"])
LABELLED = xr.DataArray(X, {"unit": ["a", "b"], "time": [5, 6, 7]}, ("time", "unit"), name="z")


def forbid_computing():
    return dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed too early"))


def test_series_and_frames_keep_labels_and_column_types(backend):
    assert_series_equal(fa.relu(FRAME["a"]), FRAME["a"].clip(0))
    assert_frame_equal(fa.relu(FRAME), FRAME.clip(0))
    mixed = pd.DataFrame({"f": np.float32([-1, 2]), "i": [-1, 2], "n": pd.array([None, 2], "Int64")}, index=[7, 7])
    expected = pd.DataFrame({"f": np.float32([-0.5, 2]), "i": [-0.5, 2], "n": pd.array([None, 2.0], "Float64")}, [7, 7])
    assert_frame_equal(fa.leaky_relu(mixed, negative_slope=0.5), expected)
    assert_frame_equal(fa.leaky_relu(mixed, [0.5, 0.5, 9]), expected)
    assert_frame_equal(fa.identity.backward(expected, x=mixed), expected)
    assert_series_equal(fa.leaky_relu(mixed["n"], 0.5), expected["n"])
    assert fa.relu(pd.Index([-1.0, 2.0])).tolist() == [0, 2]


def test_labelled_operands_are_aligned():
    expected = FRAME * (FRAME > 0)
    assert_series_equal(fa.relu.backward(FRAME["a"][::-1], x=FRAME["a"]), expected["a"])
    assert_frame_equal(fa.relu.backward(FRAME.iloc[::-1, ::-1], x=FRAME), expected)
    assert_frame_equal(fa.leaky_relu(FRAME, pd.Series({"b": 0.0, "a": 1.0})), FRAME.assign(b=expected["b"]))
    slopes = xr.DataArray([0.0, 1.0, 0.0], dims="time")
    xr.testing.assert_identical(
        fa.leaky_relu(LABELLED, slopes.rename("z")), LABELLED.copy(data=[[0, 0.5], [1, -4], [3, 2]])
    )
    xr.testing.assert_equal(fa.swiglu(LABELLED, LABELLED.T), LABELLED.copy(data=fa.swiglu(X, X)))


@pytest.mark.parametrize(
    "call",
    [
        lambda: fa.softmax.backward(FRAME[::-1], y=FRAME),
        lambda: fa.softmax(FRAME, where=pd.Series({"b": True, "a": False})),
        lambda: fa.logsumexp.backward(FRAME["a"][::-1], x=FRAME, axis=1),
        lambda: fa.glu.backward(FRAME[["a"]][::-1], x=FRAME),
        lambda: fa.dense(FRAME, FRAME.T[::-1]),
        lambda: fa.dense(X, FRAME.T, FRAME["a"][::-1]),
        lambda: fa.dense.backward(FRAME[::-1], x=FRAME, weights=np.eye(2)),
        lambda: fa.rbf.gaussian(FRAME, FRAME[["b", "a"]]),
        lambda: fa.rbf.gaussian(X, FRAME, FRAME["a"].abs()[::-1]),
        lambda: pp.log(FRAME, pd.Series({"b": 9, "a": 5})),
    ],
)
def test_labels_that_contradict_positions_are_refused(call):
    with pytest.raises(ValueError, match="have different labels; align them"):
        call()


def test_xarray_keeps_coordinates(backend):
    xr.testing.assert_identical(fa.tanh(LABELLED), LABELLED.copy(data=fa.tanh(X)))
    xr.testing.assert_identical(fa.tanh(LABELLED.to_dataset())["z"], fa.tanh(LABELLED))
    xr.testing.assert_identical(fa.softmax(LABELLED), LABELLED.copy(data=fa.softmax(X)))
    xr.testing.assert_identical(fa.logsumexp(LABELLED, 0), LABELLED.sum("time").copy(data=fa.logsumexp(X, 0)))
    xr.testing.assert_identical(pp.zscore(LABELLED), LABELLED.copy(data=pp.zscore(X)))
    xr.testing.assert_identical(fa.softmax(LABELLED.variable), fa.softmax(LABELLED).variable)
    assert fa.dense(LABELLED, np.ones((2, 4))).time.equals(LABELLED.time)


def test_other_functions_keep_pandas_labels():
    assert_frame_equal(fa.softmax(FRAME), pd.DataFrame(fa.softmax(X), FRAME.index, FRAME.columns))
    assert_series_equal(fa.logsumexp(FRAME, 0), pd.Series(fa.logsumexp(X, 0), FRAME.columns))
    assert_frame_equal(fa.glu(FRAME), pd.DataFrame(fa.glu(X), FRAME.index, ["a"]))
    assert_frame_equal(fa.dense(FRAME, FRAME.T), FRAME @ FRAME.T)
    assert_frame_equal(fa.rbf.gaussian(FRAME, FRAME), pd.DataFrame(fa.rbf.gaussian(X, X), FRAME.index, FRAME.index))
    assert_frame_equal(pp.clean(FRAME), FRAME)


def test_masks_are_kept_and_united(backend):
    x, dy = np.ma.array(X, mask=X > 2, fill_value=9), np.ma.array(X, mask=X < -3)
    result = fa.tanh(x)
    assert (result.tolist(), result.fill_value) == (np.ma.array(fa.tanh(X), mask=X > 2).tolist(), 9)
    result[0, 0] = np.ma.masked
    assert not x.mask[0, 0]
    assert_same(fa.tanh.backward(dy, x=x).mask, (X > 2) | (X < -3))
    out = np.ma.masked_all(X.shape)
    assert fa.tanh(x, out=out) is out
    assert_same(out.mask, x.mask)
    assert fa.tanh(np.ma.masked) is np.ma.masked


@pytest.mark.parametrize(
    "call",
    [fa.softmax, fa.logsumexp, fa.glu, pp.zscore, pp.outliers, pp.clean, lambda x: fa.dense(x, X.T),
     lambda x: fa.rbf.gaussian(x, X), lambda x: fa.diagnose("relu", x)],
)  # fmt: skip
def test_no_function_drops_a_mask_or_laziness(call):
    with pytest.raises(TypeError, match=r"masked array.*pass"):
        call(np.ma.array(X, mask=X > 2))
    if call is not fa.softmax:
        with forbid_computing(), pytest.raises(TypeError, match=r"lazy Dask array; pass .\.compute\(\)"):
            call(da.from_array(X))


@pytest.mark.parametrize("call", [fa.softmax, pp.zscore, lambda x, out: fa.dense(x, np.eye(2), out=out)])
def test_a_masked_output_is_refused_where_its_mask_would_go_stale(call):
    with pytest.raises(TypeError, match="out is a masked array"):
        call(X, out=np.ma.masked_all(X.shape))


def test_dask_stays_lazy(rng):
    x, mask = normal(rng, (8, 6), np.float32), rng.random(6) < 0.7
    lazy, scaler = da.from_array(x, chunks=(3, 4)), pp.zscore.fit(x)
    calls = [
        fa.gelu,
        lambda v: fa.leaky_relu(v, np.arange(6.0)),
        lambda v: fa.tanh.backward(x, y=v),
        lambda v: fa.swiglu.backward(v, gate=v, value=v)[1],
        lambda v: fa.softmax(v, temperature=2, where=mask),
        lambda v: fa.log_softmax.backward(x, y=v, axis=0),
        scaler,
        scaler.inverse,
        lambda v: fa.softmax(fa.relu(xr.DataArray(v))).data,
    ]
    for call in calls:
        with forbid_computing():
            result = call(lazy)
        assert isinstance(result, da.Array)
        assert result.dtype == np.float32
        np.testing.assert_allclose(result.compute(), call(x), rtol=1e-5, atol=1e-6)


@needs_compiled
@pytest.mark.filterwarnings("ignore")
def test_a_cluster_of_processes_with_different_backends(rng):
    from distributed import Client

    x = normal(rng, (400, 30), np.float32)
    scaler, activation = pp.zscore.fit(x), fa.get("elu", alpha=2)
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as client:
        first, second = client.scheduler_info()["workers"]
        client.run(fa.set_backend, "baseline", workers=[second])
        assert client.run(fa.get_backend) == {first: fa.get_backend(), second: "baseline"}
        for worker in (first, second):
            lazy = da.from_array(x, chunks=(50, 30))
            jobs = [activation(lazy), fa.softmax(lazy), scaler(lazy), fa.tanh(lazy.astype(ml_dtypes.bfloat16))]
            results = client.gather(client.compute(jobs, workers=[worker]))
            expected = [activation(x), fa.softmax(x), scaler(x), fa.tanh(x.astype(ml_dtypes.bfloat16))]
            for result, local, bound in zip(results, expected, (8, 60, 1, 1), strict=True):
                assert_within_ulp(result, local, bound)


def test_out_and_where_do_not_pair_labelled_operands_by_position():
    x, reversed_x = FRAME["a"], FRAME["a"][::-1]
    with pytest.raises(ValueError, match="dy and x have different labels"):
        fa.relu.backward(reversed_x, x=x, out=np.empty(3))
    with pytest.raises(ValueError, match="where and x have different labels"):
        fa.relu(x, where=reversed_x > 0, out=np.empty(3))
    with pytest.raises(ValueError, match="aligning moves the labels of x, and negative_slope has none"):
        fa.leaky_relu.backward(x, x=reversed_x, negative_slope=[1, 2, 3])


def test_the_gradient_of_a_series_beside_a_frame_has_its_labels():
    value = pd.Series({"b": 0.5, "a": 0.1})
    assert_series_equal(fa.swiglu.backward(FRAME * 0 + 1, gate=FRAME, value=value)[1], fa.silu(FRAME).sum())


def test_an_activation_keeps_what_a_ufunc_keeps(backend):
    class Prices(pd.Series):
        _constructor = property(lambda self: Prices)

    series, frame, labelled = Prices([1.0, -2], name="p"), FRAME.copy(), LABELLED.assign_attrs(unit="m")
    series.attrs = frame.attrs = {"source": "survey"}
    nullable = [pd.Series([None, 1], dtype=kind) for kind in ("Int64", "Float32")]
    for given, kept in (("int64[pyarrow]", "double[pyarrow]"), ("float[pyarrow]", "float[pyarrow]")):
        result = fa.tanh(pd.Series([None, 1], dtype=given))  # Before pandas 3, a ufunc drops these types.
        pd.testing.assert_series_equal(result, pd.Series([None, np.tanh(1)], dtype=kept))
    for held in (series, frame, labelled, *nullable, pd.Index([1.0], name="i"), pd.array([1, None]),
                 X.view(np.recarray), pd.Series([0, 0, 2.0], dtype=pd.SparseDtype(float, 0))):  # fmt: skip
        assert_kept_as_by_a_ufunc(held)
    assert type(fa.tanh.backward(series, x=series)) is Prices


def assert_kept_as_by_a_ufunc(held):
    ours, theirs = fa.tanh(held), np.tanh(held)
    assert type(ours) is type(theirs)
    for attribute in ("attrs", "name", "dtype"):
        assert getattr(ours, attribute, None) == getattr(theirs, attribute, None)
    np.testing.assert_allclose(np.asarray(ours, float), np.asarray(theirs, float), rtol=1e-6)


def test_a_mask_beside_a_frame_becomes_nan():
    assert_same(fa.swiglu(pd.DataFrame([[0.0, 2]]), np.ma.array([1.0, -999], mask=[0, 1])), [[0, np.nan]])


def test_a_plain_out_cannot_drop_a_mask():
    with pytest.raises(TypeError, match="x is a masked array, and out cannot hold its mask"):
        fa.relu(np.ma.array(X, mask=X > 2), out=np.empty_like(X))


@pytest.mark.parametrize("function", [fa.relu, pp.zscore, fa.softmax])
@pytest.mark.parametrize(
    ("make", "lost"),
    [
        (lambda: astropy.units.Quantity(X, "m"), "unit"),
        (lambda: pint.UnitRegistry().Quantity(X, "m"), "unit"),
        (lambda: xr.DataArray(pint.UnitRegistry().Quantity(X, "m")), "unit"),
        (lambda: scipy.sparse.csr_matrix(X), "sparsity"),
        (lambda: scipy.sparse.coo_array(X), "sparsity"),
        (lambda: Masked(X, X > 2), "mask"),
    ],
)
def test_a_unit_sparsity_or_foreign_mask_is_refused_with_advice_that_works(make, lost, function):
    x = make()
    with pytest.raises(TypeError, match=f"its {lost} would be lost here; pass ") as error:
        function(x)
    advised = eval(str(error.value).partition("pass ")[2], {"x": x, "np": np})
    if lost == "mask":
        assert fa.relu(advised).mask.tolist() == (X > 2).tolist()
    else:
        assert_same(function(advised), function(X))


def test_the_advice_for_masked_integers_works():
    x = np.ma.array([-999, 1, 3], mask=[1, 0, 0], dtype=np.int16)
    with pytest.raises(TypeError, match="pass ") as error:
        pp.zscore(x)
    assert_same(pp.zscore(eval(str(error.value).partition("pass ")[2], {"x": x, "np": np})), [np.nan, -1, 1])


def test_a_scaler_remembers_the_columns_of_any_table():
    assert_columns_are_remembered([pyarrow.table, pd.DataFrame])


def assert_columns_are_remembered(tables):
    columns = {"age": [20, 40], "pay": [1e3, 3e3]}
    for table in tables:
        scaler = pp.zscore.fit(table(columns))
        for other in tables:
            assert_same(scaler(other(columns)), [[-1.0, -1], [1, 1]])
            with pytest.raises(ValueError, match=r"has the columns \['pay', 'age'\]"):
                scaler(other(dict(reversed(columns.items()))))
        with pytest.raises(TypeError, match="column 'city' of x"):
            pp.zscore(table({"age": [1], "city": ["Oslo"]}))


def test_errors_name_a_column_by_its_label():
    with pytest.raises(ValueError, match="column 'b' of x holds an infinity"):
        pp.zscore.fit(FRAME)(FRAME * [1, np.inf])


def test_a_where_with_missing_values_is_refused():
    with pytest.raises(ValueError, match="where has missing values"):
        fa.softmax(X[0], where=pd.Series([True, None], dtype="boolean"))


def test_dask_frames_stay_lazy_in_activations():
    lazy = dask.dataframe.from_pandas(FRAME, 2)
    with forbid_computing():
        results = fa.leaky_relu(lazy, pd.Series({"b": 0.0, "a": 1.0})), fa.relu.backward(lazy["b"], x=lazy["a"])
    assert_same(results[0].compute(), fa.leaky_relu(X, [1, 0]))
    assert_same(results[1].compute(), fa.relu.backward(X[:, 1], x=X[:, 0]))


def test_dask_arrays_of_unknown_length_or_with_masks_stay_lazy():
    lazy = da.from_array(X.ravel(), 2)
    with forbid_computing():
        positive, masked = fa.tanh(lazy[lazy > 0]), fa.tanh(da.ma.masked_greater(lazy, 2))
    assert_same(positive.compute(), fa.tanh(X[X > 0]))
    assert masked.compute().mask.tolist() == (X.ravel() > 2).tolist()
