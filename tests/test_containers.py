"""pandas, xarray, Dask and masked arrays keep their labels, masks and laziness, or get an error."""

import dask
import dask.array as da
import ml_dtypes
import numpy as np
import pandas as pd
import pytest
import xarray as xr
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
