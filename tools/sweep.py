"""Check every float32 input of every activation and derivative against a float64 reference.

The reference is the fallback's textbook formulas with SciPy's erfc; the tests hold it to mpmath.
Finished functions are saved, so that a run resumes until the kernels are rebuilt.
"""

from __future__ import annotations

import argparse
import hashlib
import json
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import scipy.special
from tqdm import tqdm

import fastact
from fastact._fallback import formulas
from tools.ulp import BOUNDS, error_floor, ulp_error

RESULTS = Path("build/sweep.json")
PIECES = 64
BATCH = 2**15
#: Every activation at its defaults, and the choices that select another formula.
SUBJECTS = {name: fastact.get(name) for name in fastact.names()} | {
    "normalizable_sigmoid(sigmoid)": fastact.get("normalizable_sigmoid", base="sigmoid")
}


def function_of(subject: str, part: str) -> Any:
    return SUBJECTS[subject] if part == "value" else SUBJECTS[subject].derivative


def reference(function: Any, x: Any) -> Any:
    name, parameters = function._kernel.resolve()
    formula = getattr(formulas, name)
    return formula(x.astype(np.float64), *list(parameters.values())[: formula.__code__.co_argcount - 1])


def quick_exp(x: Any) -> Any:
    """np.exp, which is slow where it underflows, as nearly half of all floats make it do."""
    return np.zeros_like(x) if x[0] < -746 and x.max() < -746 else np.exp(x)


def fingerprint(backend: str) -> str:
    (module,) = Path(fastact.__file__).parent.glob(
        f"_kernels/elementwise32_{backend}.*{sys.implementation.cache_tag[-3:]}*"
    )
    return hashlib.sha256(module.read_bytes()).hexdigest()[:16]


@np.errstate(all="ignore")
@mock.patch.multiple(formulas, erfc=scipy.special.erfc, exp=quick_exp)
def check_piece(subject: str, part: str, strides: dict[str, int], piece: int) -> dict[str, tuple[float, float]]:
    """The worst error and its input on each backend. A value outside the output range is an infinite error."""
    fastact.set_num_threads(1)
    np.empty(2**21)  # Freeing a large block stops glibc from unmapping the heap after every batch.
    function, activation = function_of(subject, part), SUBJECTS[subject]
    low, high = map(np.float32, activation.properties.output_range if part == "value" else (-np.inf, np.inf))
    step = min(strides.values())
    first, end = (2**32 // PIECES * i for i in (piece, piece + 1))
    offsets = np.arange(BATCH, dtype=np.uint32) * np.uint32(step)
    worst = dict.fromkeys(strides, (0.0, 0.0))
    for start in range(first, end, BATCH * step):
        inputs = (offsets[: (end - start + step - 1) // step] + np.uint32(start)).view(np.float32)
        exact = reference(function, inputs)
        nearest = exact.astype(np.float32)
        for backend, stride in strides.items():
            fastact.set_backend(backend)
            chosen = slice(None, None, stride // step)
            result = function(x := inputs[chosen])
            differs = result != nearest[chosen]  # The rest are correctly rounded.
            if differs.any():
                x, result = x[differs], result[differs]
                errors = ulp_error(result, exact[chosen][differs], error_floor(activation.name, part, x))
                errors[(result < low) | (result > high)] = np.inf
                worst[backend] = max(worst[backend], (float(errors.max()), float(x[errors.argmax()])))
    return worst


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(SUBJECTS), help="activations (default: all)")
    parser.add_argument("--stride", type=int, default=1, help="check one input in this many, on the vector backends")
    parser.add_argument("--baseline-stride", type=int, default=17, help="thin the baseline's inputs by this again")
    options = parser.parse_args()
    strides = {
        backend: options.stride * (options.baseline_stride if backend == "baseline" else 1)
        for backend in fastact.available_backends()[:-1]
    }
    stamp = {backend: [stride, fingerprint(backend)] for backend, stride in strides.items()}
    saved = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    results = saved["results"] if saved.get("stamp") == stamp else {}
    jobs = [(subject, part) for subject in options.names for part in BOUNDS]
    failures = 0
    RESULTS.parent.mkdir(exist_ok=True)
    with ProcessPoolExecutor() as pool, tqdm(total=len(jobs) * PIECES, unit="piece", disable=None) as progress:
        for subject, part in jobs:
            if part not in results.setdefault(subject, {}):
                pieces = []
                for worst in pool.map(partial(check_piece, subject, part, strides), range(PIECES)):
                    pieces.append(worst)
                    progress.update()
                results[subject][part] = {backend: max(piece[backend] for piece in pieces) for backend in strides}
                RESULTS.write_text(json.dumps({"stamp": stamp, "results": results}, indent=1))
            else:
                progress.update(PIECES)
            worst = results[subject][part]
            failed = any(error > BOUNDS[part] for error, _ in worst.values())
            failures += failed
            cells = "  ".join(f"{backend} {error:4.2f} at {x:<15.9g}" for backend, (error, x) in worst.items())
            progress.write(f"{subject[:20]:21}{part:11}{cells}{'FAILS' * failed}")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
