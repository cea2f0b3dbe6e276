"""Tells from a layer's pre-activations whether gradients still pass through it."""

import math
import textwrap
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fastact._frontend.containers.binding import check_bound_labels
from fastact._frontend.dtypes import Array, Context
from fastact._frontend.function import function
from fastact._frontend.operands import ONE_AXIS, Values, leader
from fastact.activations import Activation, get

# Slopes, as shares of the activation's steepest. A unit fires where its slope is not stalled.
_FLAT, _STALLED = 0.05, 0.001
_RARELY = 0.01  # of the samples
# Shares of a layer from which it is worth acting.
_MANY_UNITS, _MANY_VALUES = 0.1, 0.25
# A well-scaled layer has values near 1, and slopes from a quarter to 1.
_EXPLODED, _COLLAPSED, _GENTLEST = 1e3, 1e-6, 0.2
_SAMPLE = 100_000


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
    """Units that are not dead, but whose slope reaches 0.1% of the steepest on at most 1% of the samples."""
    histogram: tuple[Array, Array]
    """Counts and bin edges of the pre-activations, without far outliers."""
    scale: float = 1.0
    """The root mean square of the pre-activations."""
    passing: float = 1.0
    """The mean size of the slope, as a share of the activation's steepest, or of 0.2 if that is less steep."""
    other_dead_axis: tuple[int, float] | None = None
    """An axis that is not the units', and the share of its slices that are dead, if that is large."""
    sample: Array = np.empty(0)
    """Up to 100,000 of the pre-activations, for plots."""

    @property
    def findings(self) -> list[tuple[str, str]]:
        """Each problem, and its remedy. A healthy layer has none."""
        if self.activation.name == "heaviside":
            return [("A step has no slope anywhere", "so gradients cannot train it: use sigmoid or ReLU")]
        found = []
        if self.saturated >= _MANY_VALUES or len(self.saturated_units) >= _MANY_UNITS * self.units:
            remedy = "so their gradients vanish: normalise the inputs, or use ReLU in hidden layers"
            found.append((f"{self.saturated:.0%} of values are saturated", remedy))
        silent = set(self.dead_units.tolist() + self.stalled_units.tolist()) - set(self.saturated_units.tolist())
        if len(silent) >= _MANY_UNITS * self.units:
            state = "dead" if silent <= set(self.dead_units.tolist()) else "dead or nearly so"
            remedy = "a larger negative_slope" if self.activation.name == "leaky_relu" else "leaky ReLU"
            remedy = f"and cannot learn: use {remedy}, or a lower learning rate"
            found.append((f"{len(silent) / self.units:.0%} of units are {state}", remedy))
        if self.other_dead_axis and not found:
            axis, share = self.other_dead_axis
            found.append(
                (f"{share:.0%} of the slices along axis {axis} are dead", f"so if they are channels, pass axis={axis}")
            )
        if self.passing < _FLAT and not found:
            remedy = "so little reaches the layers before: centre the inputs, or use a steeper activation"
            found.append((f"Gradients vanish (mean {self.mean_gradient:.2g})", remedy))
        if not _COLLAPSED < self.scale < _EXPLODED:
            state = "exploded" if self.scale > 1 else "collapsed"
            remedy = "far from 1: normalise the inputs, and check the weights' initial scale and the learning rate"
            found.append((f"Values have {state} to about {self.scale:.2g}", remedy))
        return found

    @property
    def advice(self) -> str:
        """What to do about these numbers."""
        findings = [f"{problem}, {remedy}." for problem, remedy in self.findings]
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


def histogram_of(sample: Array, limits: tuple[float, float] | None = None) -> tuple[Array, Array]:
    """By default, over the values that lie within a few widths of their middle 80%."""
    if limits is None:
        least, lower, upper, most = np.quantile(sample, [0, 0.1, 0.9, 1], method="nearest").tolist()
        reach = 3 * (upper - lower) or max(4.0, abs(lower))
        low, high = max(least, lower - reach, -1e300), min(most, upper + reach, 1e300)
        margin = max(1e-3 * abs(high), 1e-3 * abs(low)) or 1e-3  # Constant data still needs bins of some width.
        limits = low - margin, high + margin
    return np.histogram(sample, np.linspace(min(limits), max(limits), 61))


def _root_mean_square(z: Array) -> float:
    largest = max(float(z.max()), -float(z.min()))
    return largest and largest * math.sqrt(np.square(z / largest).mean(dtype=float))


def _other_dead_axis(is_alive: Array, units: int) -> tuple[int, float] | None:
    """The first axis is the batch."""
    for axis in set(range(1, is_alive.ndim)) - {units}:
        share = 1 - float(is_alive.any(tuple(set(range(is_alive.ndim)) - {axis})).mean())
        if share >= _MANY_UNITS:
            return axis, share
    return None


def _check_labels(values: dict[str, Any], axes: tuple[Any, ...]) -> None:
    check_bound_labels(get(values["activation"])._defaults, "z", axes)


@function("diagnose", z=leader(in_working_type=True), axis=ONE_AXIS, needs_labels=True, check_labels=_check_labels)
@np.errstate(over="ignore", invalid="ignore")
def diagnose(context: Context, activation: str | Callable[..., Any], z: Values, axis: Any = -1) -> Diagnosis:
    """Finds dead and saturated units, vanishing gradients and exploding values in the pre-activations z.

    `axis` is that of the units: the last by default, and 1 for the channels of NCHW data.
    """
    f, (axis,) = get(activation), axis
    if z.ndim < 2 or not z.size:
        raise ValueError(f"z must have shape (samples, units), with some of each, not {z.shape}")
    if not np.isfinite(z).all():
        raise ValueError(
            "z holds NaN or an infinity: the layers before it have diverged, or their input needs cleaning"
        )
    samples = tuple(set(range(z.ndim)) - {axis})
    slopes = f.derivative(z)
    if not np.isfinite(slopes).all():
        raise ValueError(f"z holds values at which {f.name} has no finite slope")
    mean_gradient = float(slopes.mean(dtype=float))
    np.abs(slopes, out=slopes)
    # No steeper than 1, so that an unbounded slope does not make every other look flat.
    steepest = max(float(np.max(np.abs(f.derivative(x)))) for x in (-1e3, -0.5, 0.0, 0.25, 0.5, 1e3))
    steepest = min(1.0, max(np.nan_to_num(steepest), float(slopes.max())))
    saturated, is_dead = _saturation(f, z, slopes < _FLAT * steepest), slopes.max(samples) == 0
    mostly_saturated, rarely_fires = (
        saturated.mean(samples) > 0.5,
        (slopes >= _STALLED * steepest).mean(samples) <= _RARELY,
    )
    labels = context.labels[axis].index if context.labels else None
    units = np.arange(z.shape[axis]) if labels is None else np.asarray(labels)
    sample = z.flat[
        np.random.default_rng(0).integers(z.size, size=_SAMPLE) if z.size > _SAMPLE else slice(None)
    ].astype(float)
    return Diagnosis(
        activation=f,
        samples=z.size // len(units),
        units=len(units),
        dead=float(is_dead.mean()),
        saturated=float(saturated.mean()),
        mean_gradient=mean_gradient,
        dead_units=units[is_dead],
        saturated_units=units[mostly_saturated],
        stalled_units=units[rarely_fires & ~is_dead & ~mostly_saturated],
        histogram=histogram_of(sample),
        scale=_root_mean_square(z),
        passing=float(slopes.mean(dtype=float)) / max(steepest, _GENTLEST),
        other_dead_axis=_other_dead_axis(slopes > 0, axis),
        sample=sample,
        mean_output=float(f(z, out=slopes).mean(dtype=float)),
    )
