"""Summarise a saved scoreboard: its cells worst first, and then the tables of docs/performance.md."""

import argparse
import json
from collections import Counter, defaultdict
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from benchmarks.cells import HUGE, MEDIUM, PIECEWISE_LINEAR, SMALL, Cell

SAVED = Path("build/scoreboard.jsonl")
NEAR_COPY = 1.15
NAMES = {
    "numpy": "NumPy", "torch": "PyTorch", "inductor": "`torch.compile`", "jax": "JAX", "onnxruntime": "ONNX Runtime",
    "numexpr": "numexpr",
}  # fmt: skip
THREADS = {"one": "one thread", "all": "all threads"}
type Key = Callable[[Cell], str | bool]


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
    rows = map(json.loads, path.read_text().splitlines())
    return [Row(Cell.from_json(cell), seconds) for cell, seconds in rows]


def _table(title: str, rows: list[Row], *keys: Key, value: Callable[[Row], float] = Row.ratio.fget) -> None:
    """Each key names the line that a cell counts towards, if any."""
    lines = defaultdict(list)
    for key in keys:
        for row in rows:
            if name := key(row.cell):
                lines[name].append(row)
    if lines:
        print(
            f"\n| {title} | Cells | Mean | Least | Most | Lost | Usually fastest peer |\n|---|--:|--:|--:|--:|--:|---|"
        )
    for name, line in lines.items():
        values, [(peer, _)] = list(map(value, line)), Counter(fastest_peer(row.seconds) for row in line).most_common(1)
        figures = f"{geometric_mean(values):.2f} | {min(values):.2f} | {max(values):.2f}"
        print(f"| {name} | {len(line)} | {figures} | {sum(row.is_lost for row in line)} | {NAMES[peer]} |")


def _place(cell: Cell) -> str:
    return "64 elements" if cell.size == SMALL else "out of cache" if cell.size == HUGE else "in cache"


def _function(cell: Cell) -> str:
    return f"`{cell.function}`" + ", backward" * (cell.part in ("backward", "from y"))


def _family(cell: Cell) -> str:
    if cell.group == "radial":
        return f"radial, d = {cell.shape[2]}"
    if cell.group == "scaling":
        return f"normalisers, {cell.shape[0]:,} × {cell.shape[1]:,}"
    return _function(cell) if cell.group == "gated" else cell.group


def _elementwise_tables(core: list[Row], narrow: list[Row]) -> None:
    linear = [row for row in core + narrow if row.cell.function in PIECEWISE_LINEAR and row.cell.size >= MEDIUM]
    core, narrow = ([row for row in rows if row.cell.function not in PIECEWISE_LINEAR] for rows in (core, narrow))
    core.sort(key=lambda row: row.cell.size)
    _table("Elementwise", core, _place, lambda cell: cell.size >= MEDIUM and "16,384 and up")
    _table(
        "In cache",
        [row for row in core + narrow if _place(row.cell) == "in cache"],
        lambda cell: cell.group == "core" and cell.part,
        lambda cell: cell.group == "core" and f"{cell.size:,} elements, {THREADS[cell.threads]}",
        lambda cell: cell.dtype,
    )
    _table(
        "If we took a copy's time, on one thread",
        [row for row in core if _place(row.cell) == "in cache" and row.cell.threads == "one"],
        lambda cell: f"{cell.size:,} elements",
        value=lambda row: row.ratio * row.over_copy,
    )
    _table(
        "Piecewise-linear: our time over a copy's",
        linear,
        lambda cell: f"{'16-bit' if cell.group == '16-bit' else _place(cell)}, {cell.part}",
        value=Row.over_copy.fget,
    )


def show(rows: list[Row]) -> None:
    def of(*groups: str) -> list[Row]:
        return [row for row in rows if row.cell.group in groups]

    print("Fastest peer's time over ours, that peer, our time, and our time over a copy's:")
    for row in sorted(rows, key=lambda row: row.ratio):
        print(row)
    _elementwise_tables(of("core"), of("16-bit"))
    _table("Way of calling", of("usage", "batches", "everyday"), lambda cell: cell.variant or cell.part or cell.group)
    _table("Own formulas", of("formulas"), lambda cell: f"{cell.size:,} elements")
    for place in ("in cache", "out of cache"):
        _table(f"Rows, {place}", [row for row in of("rows") if row.cell.variant == place], _function)
    _table("Softmax family, by shape", of("softmax"), lambda cell: cell.variant)
    _table("Other families", of("gated", "dense", "radial", "scaling", "outliers"), _family)
    lost = [row.ratio for row in rows if row.is_lost]
    print(f"\n{len(lost)} of {len(rows)} cells lost, {sum(ratio < 0.85 for ratio in lost)} of them below 0.85x.")


def chart(rows: list[Row], path: Path) -> None:
    from matplotlib import pyplot, ticker

    ratios: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        if row.cell.group == "core" and _place(row.cell) == "in cache" and row.cell.function not in PIECEWISE_LINEAR:
            ratios[row.cell.function][row.cell.part].append(row.ratio)
    names = sorted(ratios, key=lambda name: geometric_mean(ratios[name]["value"]))
    figure, ax = pyplot.subplots(figsize=(9, 4), layout="constrained")
    for shift, part in ((-0.2, "value"), (0.2, "backward")):
        means = [geometric_mean(ratios[name][part]) for name in names]
        ax.bar([i + shift for i in range(len(names))], means, 0.4, label=part)
    ax.axhline(1, color="black", linewidth=1, label="fastest peer")
    ax.set_xticks(range(len(names)), names, rotation=40, ha="right")
    ax.yaxis.set_major_formatter(ticker.FormatStrFormatter("%gx"))
    ax.set_title("Speed over the fastest of PyTorch, JAX, ONNX Runtime and NumPy, in the cache", fontsize=11)
    ax.legend(loc="upper left")
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="?", default=SAVED)
    parser.add_argument("--chart", type=Path, help="write a picture here")
    options = parser.parse_args()
    saved = load(options.results)
    show(saved)
    if options.chart:
        chart(saved, options.chart)
