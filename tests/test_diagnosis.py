"""Diagnoses and plots."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot

import fastact as fa
from tests.support import over_catalogue


@pytest.fixture
def z(rng):
    return rng.standard_normal((400, 10))


@pytest.fixture(autouse=True)
def _close_figures():
    yield
    pyplot.close("all")


@pytest.mark.parametrize(
    "name", ["relu", "leaky_relu", "relu6", "sigmoid", "tanh", "gelu", "elu", "normalizable_sigmoid"]
)
def test_a_healthy_layer_is_called_so(name, z, backend):
    report = fa.diagnose(name, z)
    assert report.advice.startswith("Healthy")
    assert (report.dead, len(report.dead_units)) == (0, 0)
    assert report.saturated < 0.05
    assert report.mean_gradient == pytest.approx(fa.get(name).derivative(z).mean())
    assert report.mean_output == pytest.approx(fa.get(name)(z).mean())


def test_dead_units_are_named(z):
    z[:, [2, 5, 7]] -= 20
    z[0, 7] = 1
    report = fa.diagnose("relu", z)
    assert (report.dead, report.saturated, report.dead_units.tolist()) == (0.2, 0, [2, 5])
    assert "leaky ReLU, or a lower learning rate" in report.advice
    assert "20.0% (units 2, 5)" in str(report)
    assert fa.diagnose("relu", pd.DataFrame(z, columns=list("abcdefghij"))).dead_units.tolist() == ["c", "f"]
    assert fa.diagnose("leaky_relu", z).advice.startswith("Healthy")
    assert "nearly" in fa.diagnose("gelu", z).advice


@pytest.mark.parametrize("name", ["sigmoid", "tanh", "hard_tanh"])
def test_saturation_calls_for_normalising(name, z):
    report = fa.diagnose(name, (z * 50).astype(np.float16).reshape(20, 20, 10))
    assert report.saturated > 0.9
    assert len(report.saturated_units) == 10
    assert "normalise the inputs, or use ReLU" in report.advice
    assert "leaky" not in report.advice


@over_catalogue
def test_every_activation_can_be_diagnosed_and_drawn(activation, rng):
    report = fa.diagnose(activation, rng.uniform(0.1, 0.9, (20, 3)))
    assert 0 <= report.dead <= 1
    assert activation.name in str(report)
    value, slope = fa.plot(activation).lines
    np.testing.assert_array_equal(value.get_ydata(), activation(value.get_xdata()))
    np.testing.assert_array_equal(slope.get_ydata(), activation.derivative(slope.get_xdata()))


def test_a_diagnosis_is_drawn_as_a_histogram_under_the_slope(z):
    ax = pyplot.subplots()[1]
    assert fa.plot(fa.diagnose("tanh", z + 3), ax=ax) is ax
    heights, edges, _ = ax.patches[0].get_data()
    assert edges[heights.argmax()] == pytest.approx(3, abs=0.5)
    assert heights.max() < ax.lines[0].get_ydata().max() == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize(
    ("activation", "spoil", "problem"),
    [
        ("relu", lambda z: z * 1e20, "Values have exploded"),
        ("gelu", lambda z: (z * 1e37).astype("f4"), "exploded"),
        ("tanh", lambda z: z * 1e-12, "collapsed"),
        ("softplus", lambda z: z - 5, "Gradients vanish"),
        ("leaky_relu", lambda z: z - 20, "Gradients vanish"),
        (fa.get("hard_sigmoid", slope=0.0002), lambda z: z, "Gradients vanish (mean 0.0002)"),
        ("relu", lambda z: z - z.max(0) * (np.arange(10) < 5) + 1e-3, "50% of units are dead or nearly so"),
    ],
)
def test_an_ailing_layer_is_not_called_healthy_nor_drawn_so(activation, spoil, problem, z):
    report = fa.diagnose(activation, spoil(z))
    assert problem in report.advice
    assert problem in fa.plot(report).get_title()
    assert "Healthy" not in str(report)


def test_the_units_may_lie_along_any_axis(rng):
    images = rng.standard_normal((8, 4, 5, 6)) - np.array([0, 20, 0, 20])[:, None, None]
    report = fa.diagnose("relu", images, axis=1)
    assert (report.units, report.samples, report.dead_units.tolist()) == (4, 240, [1, 3])
    assert (
        "50% of the slices along axis 1 are dead, so if they are channels, pass axis=1"
        in fa.diagnose("relu", images).advice
    )


def test_an_outlier_does_not_flatten_the_histogram_and_xlim_rebins_it(z):
    z[0, 0] = 1e4
    report = fa.diagnose("relu", z)
    ax = fa.plot(report)
    assert np.count_nonzero(ax.patches[0].get_data().values) > 15
    assert ax.get_xlim()[1] < 20
    assert "0.025% lies beyond" in ax.patches[0].get_label()
    heights, edges, _ = fa.plot(report, xlim=(0, 0.5)).patches[0].get_data()
    assert (edges[0], edges[-1], np.count_nonzero(heights)) == (0, 0.5, 60)
