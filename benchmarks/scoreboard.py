"""Time fastact beside NumPy, PyTorch, JAX and ONNX Runtime, and print the fastest peer's time over ours."""

import argparse
import json
import math
import re
import sys
from contextlib import ExitStack, closing
from pathlib import Path

from numpy._core._multiarray_umath import __cpu_dispatch__ as NUMPY_TARGETS
from tqdm import tqdm

import fastact
from benchmarks import everyday, report
from benchmarks.cells import HUGE, LARGE, MEDIUM, Cell, all_cells, is_quick
from benchmarks.contestant import Contestant

# Likely winners go first, which spares the others their turn at a large cell.
PEERS = ("onnxruntime", "jax", "inductor", "torch", "numpy", "numexpr")
# Peers, and the settings that hold them. ONNX Runtime has no such setting.
HOLDS: dict[str | None, tuple[tuple[str, ...], dict[str, str]]] = {
    None: (PEERS, {}),
    "avx2": (
        ("jax", "inductor", "torch", "numpy"),
        {
            "FASTACT_BACKEND": "avx2",
            "ATEN_CPU_CAPABILITY": "avx2",
            "ONEDNN_MAX_CPU_ISA": "AVX2",
            "MKL_ENABLE_INSTRUCTIONS": "AVX2",
            "NPY_DISABLE_CPU_FEATURES": " ".join(t for t in NUMPY_TARGETS if "512" in t or t == "X86_V4"),
            # Its cache ignores the instruction set, and would hand back loops that skip half the elements.
            "TORCHINDUCTOR_CACHE_DIR": str(Path("build/inductor-avx2").resolve()),
            "XLA_FLAGS": "--xla_cpu_max_isa=AVX2",
        },
    ),
    "baseline": (("numpy",), {"FASTACT_BACKEND": "baseline", "NPY_DISABLE_CPU_FEATURES": " ".join(NUMPY_TARGETS)}),
    # glibc then never returns memory to the system, so that nobody pays for fresh pages.
    "memory": (PEERS, {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(2**40), "MALLOC_ARENA_MAX": "1"}),
}


def _is_held(cell: Cell, hold: str) -> bool:
    if cell.group != "core" or cell.threads != "one":
        return False
    # Heaps that never shrink fragment, and in float64 outgrow 24 GB.
    return (cell.size, cell.dtype) == (HUGE, "float32") if hold == "memory" else cell.size in (MEDIUM, LARGE)


def measure(cell: Cell, contestants: dict[str, Contestant]) -> dict[str, float]:
    """Everyone has a turn; then we and the fastest peer have another, in case noise hit either."""
    seconds, summaries, to_beat = {}, {}, math.inf
    for name, contestant in contestants.items():
        if answer := contestant.ask(cell, to_beat if name in PEERS and cell.group != "batches" else math.inf):
            seconds[name], summaries[name] = answer
            to_beat = min(to_beat, seconds[name]) if name in PEERS else to_beat
    for name, found in summaries.items():
        if not all(math.isclose(summary, summaries["ours"][0], rel_tol=0.03) for summary in found):
            sys.exit(f"{name} and fastact disagree on {cell}: {found} and {summaries['ours'][0]}")
    for name in ("ours", report.fastest_peer(seconds)):
        seconds[name] = min(seconds[name], contestants[name].ask())
    return seconds


def run(cells: list[Cell], hold: str | None, path: Path) -> None:
    """Each cell is a line of the file as soon as it is timed, so a run that is cut short can still be reported."""
    peers, environment = HOLDS[hold]
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as saved, tqdm(total=len(cells), unit="cell", disable=None) as progress:
        for threads in sorted({cell.threads for cell in cells}):
            with ExitStack() as stack:
                contestants = {
                    name: stack.enter_context(closing(Contestant("benchmarks.turns", name, threads, environment)))
                    for name in ("ours", *peers, "copy")
                }
                tqdm.write("; ".join(f"{name} {contestants[name].version}" for name in ("ours", *peers)))
                for cell in (cell for cell in cells if cell.threads == threads):
                    print(json.dumps([cell, measure(cell, contestants)]), file=saved, flush=True)
                    progress.update()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--quick", action="store_true", help="a sample of every group of cells")
    parser.add_argument("--only", default="", help="a regular expression that '<group> <cell>' must contain")
    parser.add_argument(
        "--hold",
        choices=tuple(filter(None, HOLDS)),
        help="hold everyone to an instruction set, or to the memory that they have had",
    )
    parser.add_argument("--save", type=Path, default=report.SAVED, help="where the times go")
    options = parser.parse_args()
    cells = [
        cell for cell in all_cells(fastact.names(), everyday.calls()) if re.search(options.only, f"{cell.group} {cell}")
    ]
    if options.quick:
        cells = list(filter(is_quick, cells))
    if options.hold:
        cells = [cell for cell in cells if _is_held(cell, options.hold)]
    if not cells:
        parser.error("no cell matches")
    run(cells, options.hold, options.save)
    report.show(report.load(options.save))


if __name__ == "__main__":
    main()
