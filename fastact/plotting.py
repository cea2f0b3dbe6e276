"""Pictures of activations and diagnoses. Needs the `plot` extra."""

from collections.abc import Callable
from typing import Any

import numpy as np

from fastact._frontend.dtypes import Array
from fastact.activations import Activation, get
from fastact.diagnosis import Diagnosis, histogram_of


def plot(*items: str | Callable[..., Any] | Diagnosis, ax: Any = None, xlim: tuple[float, float] | None = None) -> Any:
    """Draws activations (solid) with their derivatives (dashed), or one diagnosis. Returns the matplotlib Axes.

    A diagnosis is drawn as the histogram of its pre-activations, under the derivative.
    """
    reports = [item for item in items if isinstance(item, Diagnosis)]
    if not items or (reports and len(items) > 1):
        raise TypeError("plot takes one or more activations, or a single diagnosis")
    activations = [item.activation if isinstance(item, Diagnosis) else get(item) for item in items]
    for activation in activations:
        for name, value in activation.parameters.items():
            if np.ndim(value):
                raise ValueError(f"{name} of {activation.name} is an array, so there is no one curve to draw")
    if ax is None:
        try:
            from matplotlib import pyplot
        except ImportError as error:
            raise ImportError("plot needs matplotlib, which comes with fastact's `plot` extra") from error
        ax = pyplot.subplots(layout="constrained")[1]
    if reports:
        _draw_diagnosis(ax, reports[0], xlim)
    else:
        _draw_activations(ax, activations, xlim)
    return ax


def _label(activation: Activation) -> str:
    bound = ", ".join(f"{name}={activation.parameters[name]!r}" for name in activation._bound)
    label = f"{activation.name}({bound})" if bound else activation.name
    # matplotlib would hide a label that starts with _, and read $ as mathematics.
    return " " * label.startswith("_") + label.replace("$", r"\$")


def _draw_activations(ax: Any, activations: list[Activation], xlim: tuple[float, float] | None) -> None:
    names = {activation.name for activation in activations}
    low, high = xlim or _usual_range(names)
    x = np.linspace(low, high, 801)
    for activation in activations:
        (line,) = ax.plot(x, activation(x), label=_label(activation))
        ax.plot(x, activation.derivative(x), "--", color=line.get_color(), label=f"{_label(activation)} derivative")
    ax.set_xlabel("x")
    ax.grid(alpha=0.3)
    ax.legend()


def _draw_diagnosis(ax: Any, report: Diagnosis, xlim: tuple[float, float] | None) -> None:
    counts, edges = histogram_of(report.sample, xlim) if xlim else report.histogram
    low, high = xlim or (min(edges[0], -4), max(edges[-1], 4))
    x = np.linspace(low, high, 2001)
    slope: Array = report.activation.derivative(x)
    height = np.max(np.abs(slope), where=np.isfinite(slope), initial=0) or 1.0
    beyond = 1 - counts.sum() / report.sample.size
    label = f"histogram of z ({100 * beyond:.3g}% lies beyond)" if beyond else "histogram of z"
    ax.stairs(counts * (0.9 * height / max(counts.max(), 1)), edges, fill=True, color="0.75", label=label)
    ax.plot(x, slope, label=f"{_label(report.activation)} derivative")
    ax.set(xlabel="z", ylabel="slope", xlim=(x[0], x[-1]))
    ax.set_title("\n".join(problem for problem, _ in report.findings) or "Healthy")
    ax.set_ylim(top=1.25 * height)
    ax.legend(loc="upper center", ncols=2, fontsize="small")


def _usual_range(names: set[str]) -> tuple[float, float]:
    if names in ({"logit"}, {"log1mexp"}):
        return (0.02, 0.98) if "logit" in names else (0.2, 4)
    return (-8, 8) if "relu6" in names else (-4, 4)
