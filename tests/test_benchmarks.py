"""Each benchmark computes the same thing on every side. Nothing here is timed."""

import importlib
from functools import partial

import numpy as np
import pytest

import fastact as fa
from benchmarks import cells, everyday, report, training
from benchmarks.inputs import inputs_of
from benchmarks.peers import ours
from benchmarks.published import PUBLISHED
from tests.random_formulas import NUMPY

CELLS = cells.all_cells(fa.names(), everyday=())


def shrunk(cell):
    if cell.group in ("core", "formulas"):
        return cell._replace(shape=(70,), threads="one")
    return cell._replace(shape=(4, 6, 6)[-len(cell.shape) :], threads="one")


def first_array(result):
    result = result[0] if isinstance(result, tuple | list) else result
    return np.array(result.numpy() if hasattr(result, "numpy") else result, float).ravel()


@pytest.mark.parametrize(
    "name",
    ["numpy", *(pytest.param(name, marks=pytest.mark.peers) for name in ("torch", "jax", "onnxruntime", "numexpr"))],
)
def test_every_spelling_on_the_scoreboard_gives_our_result(name):
    pytest.importorskip(name)
    peer, compared = importlib.import_module(f"benchmarks.peers.{name}"), 0
    for cell in dict.fromkeys(shrunk(cell) for cell in CELLS if cell.dtype == "float32" or cell.group == "outliers"):
        expected = first_array(next(ours.spellings(cell, inputs_of(cell)))())
        with np.errstate(all="ignore"):
            for run in peer.spellings(cell, inputs_of(cell)) if peer.enters(cell) else ():
                np.testing.assert_allclose(first_array(run()), expected, rtol=2e-3, atol=1e-4, err_msg=str(cell))
                compared += 1
    assert compared > 20


def test_no_kernel_counts_twice():
    timed, x = {cell.function for cell in CELLS if cell.group == "core"}, np.linspace(0.01, 0.99, 9)
    x = np.concatenate([x, 9 * x, -9 * x])
    results = {name: fa.get(name)(x).round(12).tobytes() for name in fa.names()}
    assert len({results[name] for name in timed}) == len(timed) == len(set(results.values()))


def test_large_cells_vary_in_size():
    large = [cell for cell in CELLS if cell.shape == (cells.HUGE,) or cell.variant == "out of cache"]
    assert {len({batch.size for batch in cell.batches}) for cell in large} == {3}
    assert all(cell.batches == [cell] for cell in CELLS if cell.size <= cells.LARGE)


@pytest.mark.parametrize(("seconds", "is_lost"), [(0.9, False), (1.1, False), (1.2, True)])
def test_a_cell_is_lost_if_a_peer_wins_and_we_are_not_near_a_copy(seconds, is_lost):
    assert report.Row(CELLS[0], {"ours": seconds, "torch": 1.0, "jax": 5.0, "copy": 1.0}).is_lost == is_lost


@pytest.mark.parametrize("name", everyday.calls())
def test_each_everyday_benchmark_times_the_same_thing_on_both_sides(name):
    ours, theirs = (everyday.calls()[name][side]() for side in (0, 1))
    for one, other in zip(*(r if isinstance(r, tuple) else (r,) for r in (ours, theirs)), strict=True):
        np.testing.assert_allclose(one, other, rtol=1e-4, atol=1e-5)


@pytest.mark.parametrize("activation", training.ACTIVATIONS)
def test_the_training_benchmark_times_the_same_step_on_both_sides(activation):
    steps = training.with_fastact, training.with_numpy
    (loss, ours), (expected, theirs) = (step(activation, *training.problem(32, 64)) for step in steps)
    assert loss == pytest.approx(expected, rel=1e-5)
    for mine, other in zip(sum(ours, ()), sum(theirs, ()), strict=True):
        np.testing.assert_allclose(mine, other, atol=1e-6)


@pytest.mark.parametrize("name", PUBLISHED)
def test_each_published_formula_has_its_slope_right(name):
    x, (value, slope) = np.linspace(-3.1, 3, 20), PUBLISHED[name]
    np.testing.assert_allclose(fa.define(partial(value, NUMPY)).derivative(x), slope(NUMPY, x), atol=1e-9)
