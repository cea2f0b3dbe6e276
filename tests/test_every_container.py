"""Every function, with every container in every operand and its labels shuffled: aligned, or refused clearly."""

import re

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests.calls import CALLS, SIZE, length_of

over_calls = pytest.mark.parametrize("call", CALLS, ids=lambda call: call.name)


def labels_of(axis):
    """The half that glu keeps has the first labels of the whole."""
    return [f"{axis.replace('g', 'h')}{place}" for place in range(length_of(axis))]


def as_pandas(array, axes, labels, family=None):
    held = pd.Series(array, *labels) if array.ndim == 1 else pd.DataFrame(array, *labels)
    types = {"nullable": ("Float64", "boolean"), "arrow": ("double[pyarrow]", "bool[pyarrow]")}
    return held.astype(types[family][array.dtype == bool]) if family else held


def as_xarray(array, axes, labels):
    dims = list(axes.replace("g", "h"))
    return xr.DataArray(array, dict(zip(dims, labels, strict=True)), dims)


LABELLED = {
    "pandas": as_pandas,
    "nullable": lambda *parts: as_pandas(*parts, "nullable"),
    "arrow": lambda *parts: as_pandas(*parts, "arrow"),
    "xarray": as_xarray,
    "lazy xarray": lambda *parts: as_xarray(*parts).chunk(3),
}
UNLABELLED = {
    "dask": lambda array: da.from_array(array, 3),
    "masked": np.ma.array,
    "dask frame": lambda array: dd.from_pandas(pd.Series(array) if array.ndim == 1 else pd.DataFrame(array), 2),
}


def labelled(kind, array, axes, shuffled=None):
    labels = list(map(labels_of, axes))
    if shuffled is not None:
        order = np.roll(np.arange(array.shape[shuffled]), 1)
        array, labels[shuffled] = array.take(order, shuffled), [labels[shuffled][i] for i in order]
    return LABELLED[kind](array, axes, labels)


def numbers_of(result, axes):
    """In the order of the labels, where it has them."""
    result = result.compute(scheduler="sync") if dask.is_dask_collection(result) else result
    if isinstance(result, xr.DataArray):
        dims = axes.replace("g", "h")
        result = result.transpose(*dims) if set(result.dims) == set(dims) else result
        return result.sortby(list(result.indexes)).values
    if isinstance(result, pd.Series | pd.DataFrame):
        for axis in range(result.ndim):
            result = result.sort_index(axis=axis)
        return result.to_numpy(float, na_value=np.nan)
    return np.ma.filled(result, np.nan)


def outcome(call, operands):
    """The results' numbers, or None if the call was refused in words that name an operand and say what to do."""
    try:
        with dask.config.set(scheduler=lambda *_, **__: pytest.fail("computed too early")):
            results = call.function(**operands)
    except (TypeError, ValueError) as error:
        message = str(error)
    else:
        results = results if isinstance(results, tuple) else (results,)
        return [numbers_of(result, axes) for result, axes in zip(results, call.results, strict=True)]
    assert re.search(rf"\b({'|'.join(operands)}|x|z)\b.*(; pass |; align |the scaler was fitted on)", message), message
    return None


def assert_agree(results, expected):
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(np.asarray(result, float), wanted, rtol=1e-12, atol=1e-15)


@over_calls
@pytest.mark.parametrize("kind", LABELLED)
def test_shuffled_labels_give_the_aligned_result_or_a_clear_error(call, kind, rng):
    arrays = call.arrays(rng)
    expected = outcome(call, arrays)
    in_order = {name: labelled(kind, arrays[name], axes) for name, axes in call.operands.items()}
    results = outcome(call, in_order)
    if results is not None or kind != "lazy xarray":
        assert_agree(results, expected)
    for name, axes in call.operands.items():
        for axis, letter in enumerate(axes):
            is_shared = sum(letter in others for others in call.operands.values()) > 1
            if letter != "h" and (is_shared or "out" not in call.name):  # glu pairs the halves by position.
                results = outcome(call, in_order | {name: labelled(kind, arrays[name], axes, axis)})
                assert_agree(expected if results is None else results, expected)


@over_calls
@pytest.mark.parametrize("others", ["pandas", "xarray"])
def test_labels_count_between_libraries_too(call, others, rng):
    arrays = call.arrays(rng)
    expected = outcome(call, arrays)
    in_order = {name: labelled(others, arrays[name], axes) for name, axes in call.operands.items()}
    for name, axes in call.operands.items():
        for axis, letter in enumerate(axes):
            if sum(letter in others for others in call.operands.values()) > 1:
                odd = labelled("xarray" if others == "pandas" else "pandas", arrays[name], axes, axis)
                results = outcome(call, in_order | {name: odd})
                assert_agree(expected if results is None else results, expected)


@over_calls
def test_transposed_dims_are_followed_or_refused(call, rng):
    arrays = call.arrays(rng)
    expected = outcome(call, arrays)
    bare = {name: xr.DataArray(arrays[name], dims=list(axes.replace("g", "h"))) for name, axes in call.operands.items()}
    for name in list(call.operands)[1:]:
        results = outcome(call, bare | {name: bare[name].T})
        assert_agree(expected if results is None else results, expected)


@over_calls
@pytest.mark.parametrize("kind", [*LABELLED, *UNLABELLED])
def test_one_container_among_arrays_changes_no_number(call, kind, rng):
    arrays = call.arrays(rng)
    expected = outcome(call, arrays)
    for name, axes in call.operands.items():
        held = labelled(kind, arrays[name], axes) if kind in LABELLED else UNLABELLED[kind](arrays[name])
        results = outcome(call, arrays | {name: held})
        assert_agree(expected if results is None else results, expected)


@over_calls
@pytest.mark.parametrize("kind", ["masked", "nullable", "arrow"])
def test_a_missing_value_never_passes_for_a_number(call, kind, rng):
    """Whatever depends on the value that is missing comes out masked or NaN, unless the function skips NaN."""
    arrays = call.arrays(rng)
    for name in call.operands.keys() - {"where"}:
        outcomes = []
        for hidden in (0.15, 0.85):
            array, mask = arrays[name].copy(), np.arange(arrays[name].size).reshape(arrays[name].shape) == SIZE - 1
            array[mask] = hidden - 0.8 * (name == "min_val")
            held = (
                np.ma.array(array, mask=mask)
                if kind == "masked"
                else labelled(kind, array, call.operands[name]).mask(mask)
            )
            try:
                results = call.function(**arrays | {name: held})
            except (TypeError, ValueError) as error:
                message = str(error)
                assert re.search(rf"\b({name}|x|z)\b", message), message
                break
            results = results if isinstance(results, tuple) else (results,)
            outcomes.append([numbers_of(result, axes) for result, axes in zip(results, call.results, strict=True)])
        else:
            assert_agree(*outcomes)
