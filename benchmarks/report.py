"""Summarise a saved scoreboard: its cells worst first, its geometric means and, on request, a chart."""

from __future__ import annotations

import argparse
import json
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from benchmarks.cells import MEDIUM, PIECEWISE_LINEAR, Cell

NEAR_COPY = 1.15


def fastest_peer(seconds: dict[str, float]) -> str:
    return min(seconds.keys() - {"ours", "copy"}, key=seconds.__getitem__)


class Row(NamedTuple):
    cell: Cell
    seconds: dict[str, float]

    @property
    def ratio(self) -> float:
        return self.seconds[fastest_peer(self.seconds)] / self.seconds["ours"]

    @property
    def over_copy(self) -> float:
        return self.seconds["ours"] / self.seconds.get("copy", float("nan"))

    @property
    def is_lost(self) -> bool:
        return self.ratio < 1 and not self.over_copy <= NEAR_COPY

    def __str__(self) -> str:
        timing = f"{self.seconds['ours'] * 1e6:11.2f} us {self.over_copy:6.2f}x copy"
        return f"{self.ratio:7.2f}x {fastest_peer(self.seconds):12}{timing}  {self.cell}{'  LOST' * self.is_lost}"


def load(path: Path) -> list[Row]:
    rows = json.loads(path.read_text())["rows"]
    return [Row(Cell(*cell)._replace(shape=tuple(cell[4])), seconds) for cell, seconds in rows]


def _table(title: str, rows: list[Row], key: Callable[[Cell], str], value: Callable[[Row], float]) -> None:
    groups = defaultdict(list)
    for row in rows:
        groups[key(row.cell)].append(value(row))
    if groups:
        print(f"\n| {title} | Cells | Geometric mean | Least | Most |\n|---|--:|--:|--:|--:|")
    for name, values in groups.items():
        print(f"| {name} | {len(values)} | {geometric_mean(values):.2f} | {min(values):.2f} | {max(values):.2f} |")


def _usage(cell: Cell) -> str:
    if cell.group == "radial":
        return f"radial, d = {cell.shape[2]}"
    detail = cell.function if cell.group in ("scaling", "softmax", "rows", "gated") else ""
    if cell.group in ("usage", "batches"):
        return cell.variant or cell.part
    return ", ".join(
        filter(None, [detail or cell.group, "backward" * (cell.part not in ("value", "both") and bool(detail))])
    )


def _row_family(cell: Cell) -> str:
    if cell.is_softmax or cell.function == "causal_softmax":
        return "softmax family" if cell.is_softmax else "causal softmax"
    return "losses" if cell.part == "both" else "norms"


def _kind(cell: Cell) -> str:
    if cell.group == "usage":
        return _usage(cell)
    if cell.group in ("core", "16-bit"):
        name = "piecewise-linear" if cell.function in PIECEWISE_LINEAR else cell.function
        return f"{name}, {cell.part}" + ", 16-bit" * (cell.group == "16-bit")
    return _usage(cell)


def show(rows: list[Row]) -> None:
    print("Fastest peer's time over ours, that peer, our time, and our time over a copy's:")
    for row in sorted(rows, key=lambda row: row.ratio):
        print(row)
    rows = sorted(rows, key=lambda row: (row.cell.dtype, row.cell.size) if row.cell.group == "core" else ("z", 0))
    curved = [row for row in rows if row.cell.function not in PIECEWISE_LINEAR]
    core = [row for row in curved if row.cell.group == "core"]
    ratio = Row.ratio.fget
    _table("Elementwise", core, lambda cell: "16,384 and up" if cell.size >= MEDIUM else "64 elements", ratio)
    _table("Type, size, threads", core, lambda cell: f"{cell.dtype}, {cell.size:,}, {cell.threads}", ratio)
    _table("Use", [row for row in rows if row.cell.group == "usage"], _usage, ratio)
    _table(
        "Family", [row for row in curved if row.cell.group not in ("core", "usage", "rows", "formulas")], _usage, ratio
    )
    own = [row for row in rows if row.cell.group == "formulas"]
    _table("Own formulas", own, lambda cell: f"{cell.size:,}", ratio)
    _table("Own formulas, 16,384 and up", [row for row in own if row.cell.size >= MEDIUM], lambda c: c.function, ratio)
    on_rows = [row for row in rows if row.cell.group == "rows"]
    _table("Rows", on_rows, _usage, ratio)
    _table("Rows, by size", on_rows, lambda cell: f"{_row_family(cell)}, {cell.variant}", ratio)
    common = [r for r in on_rows if r.cell.is_softmax and r.cell.dtype == "float32"]
    _table("Softmax family in float32, by row length", common, lambda cell: f"{cell.shape[-1]:,}", ratio)
    batches = [row for row in rows if row.cell.group == "batches"]
    _table("Batches, over np.tanh", batches, _usage, lambda row: row.seconds["numpy"] / row.seconds["ours"])
    _table("Softmax family, by shape", [row for row in rows if row.cell.group == "softmax"], lambda c: c.variant, ratio)
    linear = [row for row in rows if row.cell.group == "core" and row.cell.function in PIECEWISE_LINEAR]
    linear = [row for row in linear if row.cell.size >= MEDIUM]
    _table("Piecewise-linear time over a copy's", linear, lambda cell: f"{cell.size:,}", Row.over_copy.fget)
    single = {row.cell._replace(group="", dtype=""): row for row in rows if row.cell.dtype == "float32"}
    narrow = [row for row in rows if row.cell.group == "16-bit" and row.cell._replace(group="", dtype="") in single]
    _table(
        "16-bit time over our float32 time",
        narrow,
        lambda cell: cell.dtype,
        lambda row: row.seconds["ours"] / single[row.cell._replace(group="", dtype="")].seconds["ours"],
    )
    _table("Lost cells", sorted((row for row in rows if row.is_lost), key=ratio), _kind, ratio)
    print(f"\n{sum(row.is_lost for row in rows)} of {len(rows)} cells lost: slower than a peer, and not near a copy.")


def chart(rows: list[Row], path: Path) -> None:
    from matplotlib import pyplot, ticker

    ratios: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        if row.cell.group == "core" and row.cell.size >= MEDIUM and row.cell.function not in PIECEWISE_LINEAR:
            ratios[row.cell.function][row.cell.dtype].append(row.ratio)
    names = sorted(ratios, key=lambda name: geometric_mean(ratios[name]["float32"]))
    figure, ax = pyplot.subplots(figsize=(9, 4), layout="constrained")
    for shift, dtype in ((-0.2, "float32"), (0.2, "float64")):
        means = [geometric_mean(ratios[name][dtype]) for name in names]
        ax.bar([i + shift for i in range(len(names))], means, 0.4, label=dtype)
    ax.axhline(1, color="black", linewidth=1, label="fastest peer")
    ax.set_xticks(range(len(names)), names, rotation=40, ha="right")
    ax.yaxis.set_major_formatter(ticker.FormatStrFormatter("%gx"))
    ax.set_title("Speed over the fastest of PyTorch, JAX, ONNX Runtime and NumPy (16,384 elements and up)", fontsize=11)
    ax.legend(loc="upper left")
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="?", default=Path("build/scoreboard.json"))
    parser.add_argument("--chart", type=Path, help="write a picture here")
    options = parser.parse_args()
    show(load(options.results))
    if options.chart:
        chart(load(options.results), options.chart)
