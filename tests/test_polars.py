"""polars has no wheel for free-threaded Python, so it comes with the `bench` extra, not with `test`."""

import numpy as np
import pandas as pd
import pyarrow
import pytest

import fastact as fa
from fastact import preprocessing as pp
from tests import test_containers, test_special
from tests.support import assert_same

pl = pytest.importorskip("polars")
pytestmark = pytest.mark.peers


def test_a_series_keeps_what_a_ufunc_would():
    test_containers.assert_kept_as_by_a_ufunc(pl.Series("a", [1.0, None]))
    assert fa.relu(pl.Series("a", [-1, None])).to_list() == [0, None]


@pytest.mark.parametrize("function", [fa.relu, pp.zscore, fa.softmax])
def test_a_lazy_frame_is_refused_with_advice_that_works(function):
    lazy = pl.LazyFrame(test_containers.X)
    with pytest.raises(TypeError, match=r"its laziness would be lost here; pass x.collect\(\)"):
        function(lazy)
    assert_same(function(lazy.collect()), function(test_containers.X))


def test_an_activation_serves_as_a_batch_function():
    column = pl.col("a").map_batches(fa.sigmoid, return_dtype=pl.Float64)
    assert pl.DataFrame({"a": [0.0, np.inf]}).select(column)["a"].to_list() == [0.5, 1]


def test_a_scaler_remembers_the_columns():
    test_containers.assert_columns_are_remembered([pl.DataFrame, pyarrow.table, pd.DataFrame])


@pytest.mark.parametrize("name", fa.special.__all__)
def test_special_treats_a_series_as_scipy_does(name, backend):
    test_special.assert_alike(name, pl.Series("p", [0.125, 0.5]))
