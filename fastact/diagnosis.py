"""Tells from a layer's pre-activations whether gradients still pass through it."""

from __future__ import annotations

import math
import textwrap
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from fastact import _containers
from fastact._arguments import Array, as_floats, working_dtype
from fastact.activations import Activation, get

# Slopes, as shares of the activation's steepest.
_FLAT, _STALLED = 0.05, 0.001
# Shares of a layer from which it is worth acting.
_MANY_UNITS, _MANY_VALUES = 0.1, 0.25


class Diagnosis(NamedTuple):
    """What `diagnose` found. Print it, or pass it to `fastact.plot`."""

    activation: Activation
    samples: int
    units: int
    dead: float
    """The share of units whose slope is zero on every sample."""
    saturated: float
    """The share of values on a flat end of a bounded activation. A rectifier's off side does not count."""
    mean_gradient: float
    mean_output: float
    dead_units: Array
    saturated_units: Array
    """Units that are saturated on most samples."""
    stalled_units: Array
    """Units that are not dead, but whose slope never reaches a thousandth of the activation's steepest."""
    histogram: tuple[Array, Array]
    """Counts and bin edges of the pre-activations."""

    @property
    def advice(self) -> str:
        """What to do about these numbers."""
        if self.activation.name == "heaviside":
            return "A step has no slope anywhere, so gradients cannot train it: use sigmoid or ReLU."
        findings = []
        if self.saturated >= _MANY_VALUES or len(self.saturated_units) >= _MANY_UNITS * self.units:
            findings.append(
                f"{self.saturated:.0%} of values are saturated, so their gradients vanish: normalise the inputs, "
                "or use ReLU in hidden layers."
            )
        silent = np.setdiff1d(np.concatenate([self.dead_units, self.stalled_units]), self.saturated_units)
        if len(silent) >= _MANY_UNITS * self.units:
            state = "dead" if np.isin(silent, self.dead_units).all() else "dead or nearly so"
            remedy = "a larger negative_slope" if self.activation.name == "leaky_relu" else "leaky ReLU"
            findings.append(
                f"{len(silent) / self.units:.0%} of units are {state}, and cannot learn: use {remedy}, "
                "or a lower learning rate."
            )
        return " ".join(findings) or "Healthy: gradients pass through this layer."

    def __repr__(self) -> str:
        rows = [
            ("dead units", f"{self.dead:.1%}{_listing(self.dead_units)}"),
            ("saturated values", f"{self.saturated:.1%}{_listing(self.saturated_units)}"),
            *([("nearly dead", f"{len(self.stalled_units) / self.units:.1%}{_listing(self.stalled_units)}")]
              if len(self.stalled_units) else []),
            ("mean gradient", f"{self.mean_gradient:.3g}"),
            ("mean output", f"{self.mean_output:.3g}"),
        ]  # fmt: skip
        title = f"{self.activation.name} on {self.samples} samples of {self.units} units"
        return "\n".join([title, *(f"  {name:<18}{text}" for name, text in rows), *textwrap.wrap(self.advice, 88)])


def _listing(units: Array) -> str:
    more = f" and {len(units) - 8} more" if len(units) > 8 else ""
    return f" (unit{'s' * (len(units) > 1)} {', '.join(map(str, units[:8]))}{more})" if len(units) else ""


def _saturation(activation: Activation, z: Array, flat: Array) -> Array:
    low, high = activation.properties.output_range
    if math.isinf(low) or math.isinf(high) or activation.name == "heaviside":
        return np.zeros(z.shape, bool)
    is_rectifier = np.all(activation(-1e-30) == 0)
    return flat & (z > 0) if is_rectifier else flat


def _histogram(z: Array) -> tuple[Array, Array]:
    low, high = float(z.min()), float(z.max())
    margin = max(1e-3, 1e-3 * abs(high), 1e-3 * abs(low))  # Constant data still needs bins of some width.
    return np.histogram(z, np.linspace(low - margin, high + margin, 61))


def diagnose(activation: str | Activation, z: ArrayLike) -> Diagnosis:
    """Finds dead and saturated units in the pre-activations z, of shape (samples, units) or (..., units)."""
    function, values = get(activation), as_floats(_containers.unwrap("z", z))
    if values.ndim < 2 or not values.size:
        raise ValueError(f"z must have shape (samples, units), with some of each, not {values.shape}")
    values = values.astype(working_dtype(values.dtype), copy=False)
    if not np.isfinite(values).all():
        raise ValueError(
            "z holds NaN or an infinity: the layers before it have diverged, or their input needs cleaning"
        )
    samples = tuple(range(values.ndim - 1))
    slopes = function.derivative(values)
    if not np.isfinite(slopes).all():
        raise ValueError(f"z holds values at which {function.name} has no finite slope")
    mean_gradient = float(slopes.mean(dtype=float))
    np.abs(slopes, out=slopes)
    # No steeper than 1, so that an unbounded slope does not make every other look flat.
    steepest = min(1.0, max(float(np.max(np.abs(function.derivative(x)))) for x in (-1e3, -0.5, 0.0, 0.25, 0.5, 1e3)))
    steepest = max(steepest, min(1.0, float(slopes.max())))
    saturated, best = _saturation(function, values, slopes < _FLAT * steepest), slopes.max(samples)
    mostly_saturated = saturated.mean(samples) > 0.5
    labels: Any = _containers.axis_labels(z, -1)
    units = np.arange(values.shape[-1]) if labels is None else np.asarray(labels)
    return Diagnosis(
        activation=function,
        samples=values.size // len(units),
        units=len(units),
        dead=float(np.mean(best == 0)),
        saturated=float(saturated.mean()),
        mean_gradient=mean_gradient,
        mean_output=float(function(values, out=slopes).mean(dtype=float)),
        dead_units=units[best == 0],
        saturated_units=units[mostly_saturated],
        stalled_units=units[(best > 0) & (best < _STALLED * steepest) & ~mostly_saturated],
        histogram=_histogram(values),
    )
