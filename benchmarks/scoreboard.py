"""Time fastact beside NumPy, PyTorch, JAX and ONNX Runtime, and print the fastest peer's time over ours."""

from __future__ import annotations

import argparse
import json
import math
import re
import sys
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from numpy._core._multiarray_umath import __cpu_dispatch__ as NUMPY_TARGETS
from tqdm import tqdm

import fastact
from benchmarks import everyday, report
from benchmarks.cells import LARGE, MEDIUM, Cell, all_cells, is_quick
from benchmarks.contestant import Contestant

PEERS = ("numpy", "torch", "jax", "onnxruntime", "numexpr")
# Peers, and the settings that hold them. ONNX Runtime has no such setting.
HOLDS: dict[str | None, tuple[tuple[str, ...], dict[str, str]]] = {
    None: (PEERS, {}),
    "avx2": (
        ("numpy", "torch", "jax"),
        {
            "FASTACT_BACKEND": "avx2",
            "ATEN_CPU_CAPABILITY": "avx2",
            "ONEDNN_MAX_CPU_ISA": "AVX2",
            "MKL_ENABLE_INSTRUCTIONS": "AVX2",
            "NPY_DISABLE_CPU_FEATURES": " ".join(t for t in NUMPY_TARGETS if "512" in t or t == "X86_V4"),
            "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
        },
    ),
    "baseline": (("numpy",), {"FASTACT_BACKEND": "baseline", "NPY_DISABLE_CPU_FEATURES": " ".join(NUMPY_TARGETS)}),
}


def measure(cell: Cell, contestants: dict[str, Contestant]) -> dict[str, float]:
    """Everyone has a turn; then we and the fastest peer have another, in case noise hit either."""
    answers = {name: answer for name, one in contestants.items() if (answer := one.time(cell))}
    seconds = {name: answer[0] for name, answer in answers.items()}
    for name in answers.keys() & set(PEERS):
        if not math.isclose(answers[name][1], answers["ours"][1], rel_tol=0.03):
            tqdm.write(
                f"{name} and fastact disagree on {cell}: {answers[name][1]} and {answers['ours'][1]}", sys.stderr
            )
    for name in ("ours", report.fastest_peer(seconds)):
        seconds[name] = min(seconds[name], contestants[name].time(cell)[0])
    return seconds


def run(cells: list[Cell], hold: str | None) -> dict[str, Any]:
    peers, environment = HOLDS[hold]
    rows, versions = [], {}
    with tqdm(total=len(cells), unit="cell", disable=None) as progress:
        for threads in sorted({cell.threads for cell in cells}):
            with ExitStack() as stack:
                contestants = {
                    name: stack.enter_context(closing(Contestant(name, threads, environment)))
                    for name in ("ours", *peers, "copy")
                }
                versions = {name: one.version for name, one in contestants.items()}
                for cell in (cell for cell in cells if cell.threads == threads):
                    rows.append((cell, measure(cell, contestants)))
                    progress.update()
    return {"versions": versions, "rows": rows}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a sample of the cells, in under five minutes")
    parser.add_argument("--only", default="", help="a regular expression that '<group> <cell>' must contain")
    parser.add_argument("--hold", choices=("avx2", "baseline"), help="hold everyone to an instruction set")
    parser.add_argument("--save", type=Path, default=Path("build/scoreboard.json"), help="where the times go")
    options = parser.parse_args()
    cells = [
        cell for cell in all_cells(fastact.names(), everyday.calls()) if re.search(options.only, f"{cell.group} {cell}")
    ]
    if options.quick:
        cells = list(filter(is_quick, cells))
    if options.hold:
        cells = [
            cell for cell in cells if cell.group == "core" and cell.size in (MEDIUM, LARGE) and cell.threads == "one"
        ]
    if not cells:
        parser.error("no cell matches")
    results = run(cells, options.hold)
    options.save.parent.mkdir(parents=True, exist_ok=True)
    options.save.write_text(json.dumps(results))
    report.show(report.load(options.save))


if __name__ == "__main__":
    main()
