"""Time whole programs in plain NumPy, with fastact and in PyTorch, and check that their outputs agree."""

import argparse
import re
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

import numpy as np

from benchmarks.contestant import Contestant
from benchmarks.programs.workloads import PROGRAMS

LIBRARIES = {
    "numpy": "with_numpy:Library",
    "ours": "with_fastact:Library",
    "torch": "with_torch:Library",
    "fused": "with_torch:Fused",
}


class Times(NamedTuple):
    """Median seconds. The first two are for NumPy, fastact and PyTorch."""

    between: tuple[float, float, float]
    whole: tuple[float, float, float]
    #: The whole on fastact's default threads, over that on one. BLAS keeps its own.
    threads: float


def measure(name: str, contestants: dict[str, Contestant], rounds: int) -> Times:
    turns: dict[str, list[Any]] = {side: [] for side in ("numpy", "ours", "one thread", "torch", "fused")}
    for round_ in range(rounds):
        for side in list(turns)[:: -1 if round_ % 2 else 1]:
            *seconds, output = contestants.get(side, contestants["ours"]).ask(name, side == "one thread")
            if side == "numpy":
                expected = output
            np.testing.assert_allclose(output, expected, 1e-5, 2e-3, err_msg=f"{side} and NumPy disagree on {name}")
            turns[side].append(seconds)
    whole, between = ({side: float(np.median(seconds, 0)[k]) for side, seconds in turns.items()} for k in (0, 1))
    return Times(
        (between["numpy"], between["ours"], between["torch"]),
        (whole["numpy"], whole["ours"], min(whole["torch"], whole["fused"])),
        float(np.median(np.divide(turns["ours"], turns["one thread"])[:, 0])),
    )


def show(results: dict[str, Times]) -> None:
    print(
        "| Program | Between matmuls: fastact, ms | NumPy | PyTorch | Whole: fastact, ms | NumPy | PyTorch | Threads |"
    )
    print("|---|" + "--:|" * 7)
    ratios = []
    for name, times in results.items():
        ratios.append([seconds[side] / seconds[1] for seconds in (times.between, times.whole) for side in (0, 2)])
        a, b, c, d = (f"{ratio:.2f}x" for ratio in ratios[-1])
        between, whole = times.between[1] * 1e3, times.whole[1] * 1e3
        print(f"| {name} | {between:.1f} | {a} | {b} | {whole:.0f} | {c} | {d} | {times.threads:.2f} |")
    a, b, c, d = (f"{geometric_mean(column):.2f}x" for column in zip(*ratios, strict=True))
    print(f"| Geometric mean | | {a} | {b} | | {c} | {d} | |")


def chart(results: dict[str, Times], path: Path) -> None:
    from matplotlib import pyplot

    figure, grid = pyplot.subplots(1, 2, figsize=(9, 3.8), sharey=True, layout="constrained")
    for ax, field, title in zip(grid, ("between", "whole"), ("Between the matmuls", "Whole program"), strict=True):
        seconds = np.array([getattr(times, field) for times in results.values()])
        for row, (side, label, colour) in enumerate(
            ((0, "NumPy", "silver"), (2, "PyTorch", "C1"), (1, "NumPy with fastact", "C0"))
        ):
            bars = ax.barh(
                np.arange(len(results)) + 0.29 * (row - 1),
                seconds[:, side] / seconds[:, 0],
                0.29,
                color=colour,
                label=label,
            )
            ax.bar_label(bars, [f"{s * 1e3:.0f}" for s in seconds[:, side]], padding=2, fontsize=7)
        ax.set(title=f"{title}, ms", xticks=[], xmargin=0.08)
        ax.spines[["top", "right", "bottom"]].set_visible(False)
    grid[0].set_yticks(range(len(results)), list(results))
    grid[0].invert_yaxis()
    figure.legend(*grid[0].get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression that a program's name must contain")
    parser.add_argument("--rounds", type=int, default=9, help="turns for each side")
    parser.add_argument("--chart", type=Path, help="write a picture here")
    options = parser.parse_args()
    names = [name for name in PROGRAMS if re.search(options.only, name)]
    if not names or options.rounds < 1:
        parser.error("no program matches --only" if not names else "--rounds must be at least 1")
    with ExitStack() as stack:
        contestants = {
            side: stack.enter_context(closing(Contestant("benchmarks.programs.workloads", library)))
            for side, library in LIBRARIES.items()
        }
        results = {name: measure(name, contestants, options.rounds) for name in names}
    show(results)
    if options.chart:
        chart(results, options.chart)


if __name__ == "__main__":
    main()
