"""Normalisers, scalers, outliers and cleaning."""

import pickle
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import datasets
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from fastact import preprocessing as pp
from fastact import sklearn as transformers
from tests.support import assert_same, assert_same_bits, assert_within_ulp, by_fallback, normal, rearranged

NORMALIZERS = {"minmax": pp.minmax, "zscore": pp.zscore, "sigmoidal": pp.sigmoidal, "log": pp.log}
over_normalizers = pytest.mark.parametrize("normalizer", NORMALIZERS.values(), ids=NORMALIZERS)


@pytest.fixture(params=["iris", "wine", "breast_cancer", "diabetes", "digits"])
def bundled(request):
    return getattr(datasets, f"load_{request.param}")().data


@pytest.mark.parametrize("order", "CF")
def test_normalizers_agree_with_scikit_learn_and_scipy(bundled, order, backend):
    x, varies = np.array(bundled, order=order), np.ptp(bundled, 0) > 0
    train, test = x[::2], x[1::2]
    close = {"rtol": 1e-10, "atol": 1e-12}
    np.testing.assert_allclose(pp.minmax(x, 0, (-1, 3)), MinMaxScaler((-1, 3)).fit_transform(x), **close)
    np.testing.assert_allclose(pp.minmax.fit(train)(test), MinMaxScaler().fit(train).transform(test), **close)
    np.testing.assert_allclose(pp.zscore.fit(train)(test), StandardScaler().fit(train).transform(test), **close)
    np.testing.assert_allclose(pp.zscore(x, ddof=1)[:, varies], stats.zscore(x[:, varies], ddof=1), **close)
    np.testing.assert_allclose(pp.zscore(x, axis=1), stats.zscore(x, axis=1), **close)
    np.testing.assert_allclose(pp.sigmoidal(x), np.tanh(StandardScaler().fit_transform(x) / 2), **close)
    np.testing.assert_allclose(pp.log(x, offset=1), np.log1p(x), rtol=1e-15)


@pytest.mark.parametrize("order", "CF")
def test_outliers_agree_with_scipy(bundled, order, backend):
    x = np.array(bundled, order=order)
    mad, iqr, (lower, upper) = stats.median_abs_deviation(x), stats.iqr(x, 0), np.percentile(x, [25, 75], 0)
    distance = abs(x - np.median(x, 0))
    others = np.array([np.median(column[column > 0]) if column.any() else np.inf for column in distance.T])
    mad, iqr = np.where(mad > 0, mad, others), np.where(iqr > 0, iqr, 2 * others)
    with np.errstate(all="ignore"):
        assert_same(pp.outliers(x), 0.6745 * distance / mad > 3.5)
        assert_same(pp.outliers(x, method="zscore", threshold=2.1), abs(x - x.mean(0)) / x.std(0) > 2.1)
    assert_same(pp.outliers(x, method="iqr"), (x < lower - 1.5 * iqr) | (x > upper + 1.5 * iqr))
    assert_same(pp.inlier_rows(x), ~pp.outliers(x).any(1))
    assert_same(x, bundled)


def test_any_axis_and_layout_agrees_with_the_fallback(dtype, compiled_backend, rng):
    for _ in range(40):
        shape = tuple(int(rng.choice([1, 2, 3, 8, 17, 100][: 6 - i])) for i in range(rng.integers(1, 4)))
        shape = tuple(map(int, rng.permutation([*shape, rng.choice([2, 300])])))
        axis = [0, -1, int(rng.integers(len(shape))), (0, -1), None][rng.integers(5)]
        x = np.where(rng.random(shape) < 0.05, np.nan, normal(rng, shape) + 20).astype(dtype)
        for normalizer in (pp.minmax, pp.zscore, pp.sigmoidal):
            result = normalizer(rearranged(rng, x), axis)
            assert result.dtype == dtype
            assert_within_ulp(
                result, by_fallback(normalizer, x.astype(float), axis), 16 if dtype.itemsize == 8 else 1, 1
            )


@pytest.mark.parametrize(
    ("mean", "spread", "rows", "kind"),
    [(40_000, 1, 200_000, "f4"), (0, 300, 70_000, "f2"), (0, 1e-170, 100, "f8"), (1e-165, 1e-170, 100, "f8"),
     (0, 6e307, 10, "f8"), (1e16, 3, 1000, "f8")],
)  # fmt: skip
def test_statistics_neither_cancel_nor_leave_the_range(mean, spread, rows, kind, backend, rng):
    pattern = (mean + spread * rng.uniform(-2.9, 2.9, 10)).astype(kind)
    exact = [Fraction(float(value)) for value in pattern]
    gaps = [value - sum(exact) / 10 for value in exact]
    scores = [float(gap * gap * 10 / sum(g * g for g in gaps)) ** 0.5 * (1 if gap > 0 else -1) for gap in gaps]
    shares = [float((value - min(exact)) / (max(exact) - min(exact))) for value in exact]
    x = np.tile(pattern[:, None], (rows // 10, 3))
    for held in (x, np.asfortranarray(x)):
        assert_within_ulp(pp.zscore(held)[-10:, 1], scores, 4 if kind == "f8" else 1, 1)
        assert_within_ulp(pp.minmax(held)[-10:, 1], shares, 2)
    np.testing.assert_allclose(pp.zscore.fit(x).inverse(pp.zscore(x))[:10, 0], pattern, rtol=2e-3, atol=spread / 300)


def test_minmax_meets_both_ends_exactly(wide_dtype, backend, rng):
    result = pp.minmax(normal(rng, (50, 200), wide_dtype), feature_range=(0.1, 0.7))
    assert set(result.min(0)) == {wide_dtype.type(0.1)}
    assert set(result.max(0)) == {wide_dtype.type(0.7)}


def test_log_keeps_the_digits_of_small_values(backend):
    x = np.array([1e-300, 1e-17, 3e-9, -0.999, 0.4, 1e308])
    assert_within_ulp(pp.log(x, offset=1), np.log1p(x), 4)
    assert_within_ulp(pp.log.fit(x, 1).inverse(np.log1p(x[:5])), x[:5], 4)
    assert_within_ulp(pp.log([5e-324, 0.99, 1, 2]), np.log([5e-324, 0.99, 1, 2]), 4)


@over_normalizers
def test_scaler_inverts_pickles_and_writes_in_place(normalizer, backend, rng):
    train, test = rng.uniform(1, 9, (2, 40, 5))
    scaler = normalizer.fit(train)
    assert_same_bits(scaler(train), normalizer(train))
    np.testing.assert_allclose(scaler.inverse(scaler(test)), test, rtol=1e-13)
    assert_same_bits(pickle.loads(pickle.dumps(scaler))(test.tolist()), scaler(test))
    assert_same_bits(scaler(test[3]), scaler(test)[3])
    assert_same_bits(normalizer(train, out=train), scaler(scaler.inverse(train), out=train))
    with pytest.raises(AttributeError, match="immutable"):
        scaler.method = "other"
    with pytest.raises(ValueError, match="read-only"):
        next(iter(scaler.statistics.values()))[...] = 0


def test_degenerate_columns(backend):
    x = np.array([[0.7, np.nan, 1], [0.7, np.nan, np.nan], [0.7, np.nan, 3]])
    assert_same(pp.zscore(x), [[0, np.nan, -1], [0, np.nan, np.nan], [0, np.nan, 1]])
    assert_same(pp.minmax(x, 0, (2, 4)), [[2, np.nan, 2], [2, np.nan, np.nan], [2, np.nan, 4]])
    assert_same(pp.zscore([[5, 6]], ddof=1), [[0.0, 0.0]])
    for normalizer in (pp.zscore, pp.minmax):
        scaler = normalizer.fit([[5], [5]])
        assert_same(scaler([[7]]), [[2.0]])
        assert_same(scaler.inverse([[2]]), [[7.0]])
        assert scaler(np.empty((0, 1))).shape == normalizer(np.empty((0, 1))).shape == (0, 1)


@over_normalizers
def test_frames_keep_their_labels_and_scalers_refuse_others(normalizer, backend):
    frame = pd.DataFrame({"age": [20, 30, 70], "height": pd.array([1.5, None, 2], "Float64")}, index=list("xyz"))
    values = [[20, 1.5], [30, np.nan], [70, 2]]
    scaler = pickle.loads(pickle.dumps(normalizer.fit(frame)))
    expected = pd.DataFrame(normalizer(values), frame.index, frame.columns)
    pd.testing.assert_frame_equal(normalizer(frame), expected)
    pd.testing.assert_frame_equal(scaler(frame), expected)
    pd.testing.assert_series_equal(normalizer(frame["age"]), expected["age"])
    with pytest.raises(ValueError, match=r"has the columns \['height', 'age'\]"):
        scaler(frame[["height", "age"]])


@pytest.mark.parametrize("method", ["mad", "iqr", "zscore"])
def test_outliers_in_awkward_columns(method, backend):
    x = np.array([np.arange(30.0), np.zeros(30), np.full(30, np.nan), np.arange(30.0)]).T
    x[:3] = [[1000, np.inf, np.nan, np.nan], [-np.inf, 0, np.inf, np.nan], [np.nan, 0, np.nan, 5]]
    assert np.argwhere(pp.outliers(x, method=method)).tolist() == [[0, 0], [0, 1], [1, 0], [1, 2]]
    assert_same(pp.outliers(x.T, 1, method), pp.outliers(x, 0, method).T)
    assert not pp.outliers([[1, 2]], method=method).any()
    assert pp.inlier_rows(np.empty((0, 2)), method).shape == (0,)
    frame = pd.DataFrame(x, index=range(100, 130))
    assert frame[pp.inlier_rows(frame, method)].index[0] == 102


def test_an_indicator_has_no_outliers():
    assert not pp.outliers([0] * 20 + [1]).any()
    assert not pp.outliers([0] * 20 + [1], method="iqr").any()


@pytest.mark.parametrize("method", ["mad", "iqr"])
@pytest.mark.parametrize("ties", [[0] * 20, [0.3, 0.1 + 0.2] * 10])
def test_a_sentinel_among_ties_is_an_outlier(ties, method, backend):
    column = np.array([*ties, 1, 2, 3, 1e9])
    table = np.stack([column, np.arange(24), column[::-1]], 1)
    assert np.argwhere(pp.outliers(table, method=method)).tolist() == [[0, 2], [23, 0]]


@pytest.mark.parametrize("size", [1, 1e-200, 1e200])
def test_a_column_that_varies_by_rounding_is_constant(size, backend):
    column = size * np.array([0.1 + 0.2] + [0.3] * 30)
    for normalizer in (pp.zscore, pp.minmax, pp.sigmoidal):
        assert np.abs(normalizer(column)).max() < 1e-15
        assert abs(normalizer.fit(column)(0.31 * size)) < 0.04
    assert not any(pp.outliers(column, method=method).any() for method in ("mad", "iqr", "zscore"))
    assert_same(pp.zscore([1, 1 + 5 * 2.0**-52]), [-1.0, 1])


@pytest.mark.parametrize("center", [0, 1000])
def test_sigmoidal_inverse_of_either_end_is_the_nearest_value_that_maps_there(center, dtype, backend):
    scaler, ends = pp.sigmoidal.fit([center - 3.0, center + 3]), np.array([-1, 1], dtype)
    data = scaler.inverse(ends)
    assert np.isfinite(data).all()
    assert_same(scaler(data), ends)
    inside = data.astype(float) - ends.astype(float) * (6 + 3 * np.spacing(abs(data)).astype(float))
    assert (abs(scaler(inside.astype(dtype))) < 1).all()
    assert np.isfinite(pp.sigmoidal.fit(np.float16([-6e4, 6e4])).inverse(np.float16([-1, 1]))).all()
    assert np.isnan(scaler.inverse(1.5))


def test_clean_returns_a_column_without_gaps_as_it_came(backend):
    frame = pd.DataFrame({"id": [2**60 + 1, 2**60 + 2], "flag": [True, False], "count": pd.array([1, 2], "Int8"),
                          "gap": np.float32([1, np.nan]), "missing": pd.array([None, 3], "Int64")})  # fmt: skip
    expected = frame.assign(gap=np.float32([1, 1]), missing=[3.0, 3])
    pd.testing.assert_frame_equal(pp.clean(frame), expected, check_exact=True)
    for name in frame:
        pd.testing.assert_series_equal(pp.clean(frame[name]), expected[name], check_exact=True)
    assert pp.clean(ids := frame["id"].to_numpy(), 0).tolist() == ids.tolist()


def test_clean_takes_a_fill_for_each_column(backend):
    frame = pd.DataFrame({"a": [np.nan, 1, 1], "b": [2, np.inf, 2]})
    for fill in ([7, 8], [[7, 8]], pd.Series({"a": 7, "b": 8})):
        assert_same(pp.clean(frame, fill), [[7.0, 2], [1, 8], [1, 2]])
    assert_same(pp.clean(frame.to_numpy(), [4, 5, 6], axis=1), [[4.0, 2], [1, 5], [1, 2]])
    with pytest.raises(ValueError, match="fill and x have different labels"):
        pp.clean(frame, pd.Series({"b": 8, "a": 7}))


def test_flagging_before_filling_keeps_the_good_rows(rng):
    raw = np.where(rng.random((2000, 1)) < 0.4, np.nan, rng.standard_normal((2000, 1)))
    assert pp.inlier_rows(raw).mean() > 0.995 > 0.9 > pp.inlier_rows(pp.clean(raw)).mean()


def test_clean_fills_gaps_and_leaves_its_input(dtype, backend):
    x = np.array([[1, np.inf], [np.nan, 2], [2, 4], [6, -np.inf]]).astype(dtype)
    before = x.copy()
    assert_same(pp.clean(x), np.array([[1, 3], [2, 2], [2, 4], [6, 3]], dtype))
    assert_same(pp.clean(x, "mean"), np.array([[1, 3], [3, 2], [2, 4], [6, 3]], dtype))
    assert_same(pp.clean(x, 0), np.array([[1, 0], [0, 2], [2, 4], [6, 0]], dtype))
    assert_same(x, before)
    assert not np.shares_memory(pp.clean(x[2:3]), x)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", transformers.__all__)
def test_transformers_pass_scikit_learns_checks(name):
    outcomes = [check["status"] for check in check_estimator(getattr(transformers, name)())]
    assert outcomes.count("passed") > 40


def test_transformers_work_in_a_pipeline():
    x, y = datasets.load_wine(return_X_y=True, as_frame=True)
    pipeline = make_pipeline(transformers.LogScaler(), transformers.ZScoreScaler(), LogisticRegression())
    assert pipeline.set_output(transform="pandas").fit(x[::2], y[::2]).score(x[1::2], y[1::2]) > 0.93
    assert list(pipeline[:-1].transform(x).columns) == list(x.columns)
