"""Rewrite the generated parts of the docs: `gallery` from the catalogue, `accuracy` from a finished sweep.

`accuracy` needs the `bench` extra, for the peers' errors. It also saves the worst inputs for the tests.
"""

import argparse
import json
import math
import re
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import scipy.special

import fastact
from fastact._backends.fallback import formulas
from tools import sweep
from tools.ulp import ulp_error

DOCS = Path("docs")


def replace_table(page: str, table: str) -> None:
    text = (DOCS / page).read_text("utf-8")
    marked = re.sub(
        r"(<!-- generated -->\n).*?(<!-- end -->)", lambda m: f"{m[1]}{table}\n{m[2]}", text, flags=re.DOTALL
    )
    (DOCS / page).write_text(marked, "utf-8")


def properties_table() -> str:
    rows = ["| Activation | Range | Monotonic | Zero-centred | Differentiable |", "|---|---|---|---|---|"]
    for name in fastact.names():
        (low, high), *flags = fastact.get(name).properties
        cells = [
            f"`{name}`",
            f"{low:.3g} to {high:.3g}".replace("inf", "∞"),
            *("yes" if flag else "no" for flag in flags),
        ]
        rows.append(f"| {' | '.join(cells)} |")
    return "\n".join(rows)


def gallery() -> None:
    from matplotlib import pyplot

    names = fastact.names()
    figure, grid = pyplot.subplots(math.ceil(len(names) / 6), 6, figsize=(12, 10), layout="constrained")
    for ax, name in zip(grid.flat, names, strict=False):
        fastact.plot(name, ax=ax).get_legend().remove()
        ax.set(title=name, xlabel="")
    for ax in grid.flat[len(names) :]:
        ax.set_axis_off()
    figure.legend(grid.flat[0].lines, ["value", "derivative"], loc="lower right", borderaxespad=4)
    figure.savefig(DOCS / "gallery.png", dpi=80)
    replace_table("choosing.md", properties_table())


@np.errstate(all="ignore")
@mock.patch.object(formulas, "ERFC", scipy.special.erfc)
def sampled_errors(name: str) -> list[str]:
    """The worst error of fastact and of each peer, on one float32 in 1,021, where the true value is normal."""
    from benchmarks.cells import Cell
    from benchmarks.peers import jax, numpy, onnxruntime, ours, torch

    x = np.arange(0, 2**32, 1021).astype(np.uint32).view(np.float32)
    exact = sweep.reference(fastact.get(name), x)
    # Some peers flush subnormals, which would hide everything else.
    chosen = (np.abs(x) > 1e-30) & (np.abs(x) < 1e30) & (np.abs(exact) > 1e-30) & (np.abs(exact) < 1e30)
    x, exact, cells = x[chosen], exact[chosen], []
    for peer in (ours, torch, jax, onnxruntime, numpy):
        if peer not in (ours, numpy) and name not in peer.OWN:  # The error would be that of our spelling.
            cells.append("")
            continue
        result: Any = list(peer.spellings(Cell("core", name, "value", "float32", x.shape), {"x": x}))[-1]()
        worst = ulp_error(np.asarray(result), exact).max()
        cells.append(
            "inf/NaN"
            if not np.isfinite(np.asarray(result)).all()
            else f"{worst:.1f}"
            if worst < 100
            else f"{worst:.0e}"
        )
    return cells


def accuracy() -> None:
    results = json.loads(sweep.RESULTS.read_text())["results"]
    swept = "| Activation | Value | at | Derivative | at | Baseline "
    rows = [swept + "| Sample: fastact | PyTorch | JAX | ONNX Runtime | NumPy formula |", "|---|" + "--:|" * 10]
    inputs: dict[str, set[float]] = {}
    for subject, activation in sweep.SUBJECTS.items():
        cells, baseline = [f"`{subject}`"], []
        for worst in results[subject].values():
            inputs.setdefault(activation.name, set()).update(x for error, x, _ in worst.values() if error > 0.5)
            error, x, _ = max(found for backend, found in worst.items() if backend != "baseline")
            cells += [f"{error:.2f}", f"{np.float32(x)!s}"] if error > 0.5 else ["≤ 0.5", ""]
            baseline.append(f"{max(worst['baseline'][0], 0.5):.1f}")
        peers = sampled_errors(subject) if subject == activation.name else [""] * 5
        rows.append(f"| {' | '.join([*cells, ', '.join(baseline), *peers])} |")
    replace_table("accuracy.md", "\n".join(rows))
    lines = [f" {json.dumps(name)}: {json.dumps(sorted(found))}" for name, found in inputs.items() if found]
    Path("tests/worst_inputs.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["gallery", "accuracy"])
    {"gallery": gallery, "accuracy": accuracy}[parser.parse_args().part]()
