"""Check every float32 input of every activation and derivative against a float64 reference, and for order.

The reference is the fallback's textbook formulas with SciPy's erfc; the tests hold it to mpmath. With a
stride, it checks runs of adjacent inputs, and adds other parameters and the slopes from y.
Finished functions are saved, so that a run resumes until the kernels are rebuilt.
"""

import argparse
import hashlib
import json
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import numpy as np
import scipy.special
from tqdm import tqdm

import fastact
from fastact._backends.fallback import formulas
from tools.ulp import BOUNDS, allowed_error, count_inversions, error_floor, ulp_error

RESULTS = Path("build/sweep.json")
PIECES = 64
BATCH = 2**15
RUN = 16
#: Every activation at its defaults, and the choices that select another formula.
SUBJECTS = {name: fastact.get(name) for name in fastact.names()} | {
    "normalizable_sigmoid(sigmoid)": fastact.get("normalizable_sigmoid", base="sigmoid")
}
#: Each is a float32 number, so that the reference has the same parameter as the kernel.
OTHER_PARAMETERS = {
    f"{name}({value:.3g})": fastact.get(name, **{key: float(np.float32(value))})
    for name, key, values in [
        ("leaky_relu", "negative_slope", (0.2, -3)),
        ("hard_sigmoid", "slope", (0.2, -7)),
        ("hard_tanh", "max_val", (0.3,)),
        ("hard_shrink", "lambd", (0.1,)),
        ("soft_shrink", "lambd", (0.1,)),
        ("threshold", "threshold", (0.1,)),
        ("elu", "alpha", (0.3, 1e5)),
        ("celu", "alpha", (0.3, -1.7, 1e5)),
        ("softplus", "beta", (0.7, -10, 1e-5, 1e6)),
        ("squareplus", "b", (0.3, 1e-6, 1e6)),
        ("swish", "beta", (1.702, -0.01)),
    ]
    for value in values
}
#: What users' formulas are made of. Their derivatives are formulas too, so only their values are swept.
ELEMENTARY = {
    function.__name__: fastact.define(function)
    for function in (np.log, np.log1p, np.expm1, np.sin, np.cos, np.arctan, scipy.special.erf, scipy.special.erfc)
} | {"x**1.7": fastact.define(lambda x: x ** float(np.float32(1.7))), "x**-33": fastact.define(lambda x: x**-33)}
EVERY_SUBJECT = SUBJECTS | ELEMENTARY | OTHER_PARAMETERS


class Finding(NamedTuple):
    error: float = 0.0
    at: float = 0.0
    inversions: int = 0

    def __add__(self, other: Any) -> Finding:
        return Finding(*max(self[:2], other[:2]), self.inversions + other.inversions)

    def fails(self, part: str) -> bool:
        return self.error > bound_of(part) or self.inversions > 0

    def __str__(self) -> str:
        return f"{self.error:4.2f} at {self.at:<15.9g}" + f" {self.inversions} inversions" * bool(self.inversions)


def bound_of(part: str) -> int:
    return BOUNDS["value" if part == "value" else "derivative"]


def parts_of(subject: str, is_strided: bool) -> list[str]:
    if subject in ELEMENTARY:
        return ["value"]
    try:
        EVERY_SUBJECT[subject].backward(1.0, y=0.5)
    except TypeError, ValueError:
        return list(BOUNDS)
    return [*BOUNDS, *["from y"] * is_strided]


def function_of(activation: Any, part: str) -> Any:
    if part == "from y":
        return lambda y: activation.backward(np.ones_like(y), y=y)
    return activation if part == "value" else activation.derivative


def reference(function: Any, x: Any) -> Any:
    chosen = fastact.get_backend()
    fastact.set_backend("python")
    try:
        return function(x.astype(np.float64))
    finally:
        fastact.set_backend(chosen)


def unless_flat(function: Any, *plateaus: tuple[float, float, float | None]) -> Any:
    """Spares the C library where a float64 result is one number, or with None the input, as it is for most floats."""

    def quick(x: Any) -> Any:
        for low, high, value in plateaus if np.ndim(x) else ():
            if low <= x.flat[0] <= high and low <= x.min() and x.max() <= high:
                return x if value is None else np.full_like(x, value)
        return function(x)

    return quick


TINY = 2.0**-56
QUICK = {
    "exp": unless_flat(np.exp, (-np.inf, -746, 0), (-TINY, TINY, 1), (710, np.inf, np.inf)),
    "expm1": unless_flat(np.expm1, (-np.inf, -40, -1), (-TINY, TINY, None), (710, np.inf, np.inf)),
    "log1p": unless_flat(np.log1p, (-TINY, TINY, None)),
    "ERFC": unless_flat(scipy.special.erfc, (-np.inf, -7, 2), (-TINY, TINY, 1), (28, np.inf, 0)),
    "ERF": scipy.special.erf,
}


def fingerprint(backend: str) -> str:
    (module,) = Path(fastact.__file__).parent.glob(
        f"_kernels/elementwise32_{backend}.*{sys.implementation.cache_tag[-3:]}*"
    )
    return hashlib.sha256(module.read_bytes()).hexdigest()[:16]


def errors_of(subject: str, part: str, x: Any, result: Any, exact: Any) -> Any:
    """In ULP. A value outside the output range, or a subnormal that was rounded twice, is an infinite error."""
    activation = EVERY_SUBJECT[subject]
    floor = error_floor(activation.name, part, x * activation.parameters.get("beta", 1))
    errors = ulp_error(result, exact, floor)
    if subject in OTHER_PARAMETERS and activation.name in ("softplus", "swish", "celu", "hard_sigmoid"):
        # These round the product of x and their parameter, which is as if x had moved.
        nudged = [reference(function_of(activation, part), x.astype(float) * (1 + s * 2.0**-24)) for s in (-1, 1)]
        shift = np.fmax(*(np.abs(moved - exact) for moved in nudged))
        errors = np.fmin(errors, ulp_error(result, np.clip(result, exact - shift, exact + shift), floor))
    low, high = map(np.float32, activation.properties.output_range)
    if part == "value":
        errors[(result < low) | (result > high)] = np.inf
    elif part == "from y":
        errors[(x < low) | (x > high)] = 0
    if (tiny := np.abs(exact) < np.finfo(np.float32).smallest_normal).any():
        errors[tiny & (errors > allowed_error(bound_of(part), exact, np.float32))] = np.inf
    return errors


@np.errstate(all="ignore")
@mock.patch.multiple(formulas, **QUICK)
def check_piece(subject: str, part: str, stride: int, thinning: dict[str, int], piece: int) -> dict[str, Finding]:
    """What each backend does on one piece of the inputs. A backend takes one batch in `thinning` of them."""
    fastact.set_num_threads(1)
    np.empty(2**21)  # Freeing a large block stops glibc from unmapping the heap after every batch.
    activation = EVERY_SUBJECT[subject]
    function, keeps_order = function_of(activation, part), part == "value" and activation.properties.monotonic
    rises = not activation(1e3) < activation(-1e3)
    first, end = (2**32 // PIECES * i for i in (piece, piece + 1))
    places = np.arange(BATCH + 1, dtype=np.uint32)  # The last is the next batch's first.
    offsets = places // RUN * np.uint32(RUN * stride) + places % RUN
    findings = dict.fromkeys(thinning, Finding())
    for number, start in enumerate(range(first, end, BATCH * stride)):
        count = np.searchsorted(offsets, np.uint32(min(end - start, 2**32 - 1)), "right")
        inputs = (offsets[:count] + np.uint32(start)).view(np.float32)
        exact = reference(function, inputs)
        nearest, judged = exact.astype(np.float32), None
        for backend in (backend for backend, step in thinning.items() if number % step == 0):
            fastact.set_backend(backend)
            result = function(inputs)
            if (bits := result.tobytes()) != judged:  # Backends often agree.
                # Past the sign bit, inputs fall as their bits rise. NaN lies between the two halves.
                found = Finding(inversions=count_inversions(result, rises == (start < 2**31)) if keeps_order else 0)
                if (differs := np.flatnonzero(result != nearest)).size:  # The rest are correctly rounded.
                    x, *others = (array.take(differs) for array in (inputs, result, exact))
                    errors = errors_of(subject, part, x, *others)
                    found += Finding(float(errors.max()), float(x[errors.argmax()]))
            findings[backend], judged = findings[backend] + found, bits
    return findings


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="activations (default: all)")
    parser.add_argument("--stride", type=int, default=1, help="check one input in this many")
    parser.add_argument("--baseline-stride", type=int, default=17, help="thin the baseline's inputs by this again")
    options = parser.parse_args()
    backends, is_strided = fastact.available_backends()[:-1], options.stride > 1
    thinning = {backend: options.baseline_stride if backend == "baseline" else 1 for backend in backends}
    stamp = {backend: [options.stride, step, fingerprint(backend)] for backend, step in thinning.items()}
    saved = json.loads(RESULTS.read_text()) if RESULTS.exists() else {}
    results = saved["results"] if saved.get("stamp") == stamp else {}
    jobs = [
        (subject, part)
        for subject, activation in (EVERY_SUBJECT if is_strided else SUBJECTS | ELEMENTARY).items()
        if not options.names or {subject, activation.name} & set(options.names)
        for part in parts_of(subject, is_strided)
    ]
    failures = 0
    RESULTS.parent.mkdir(exist_ok=True)
    with ProcessPoolExecutor() as pool, tqdm(jobs, unit="function", disable=None) as progress:
        for subject, part in progress:
            if part not in results.setdefault(subject, {}):
                pieces = list(pool.map(partial(check_piece, subject, part, options.stride, thinning), range(PIECES)))
                results[subject][part] = {name: sum((piece[name] for piece in pieces), Finding()) for name in backends}
                RESULTS.write_text(json.dumps({"stamp": stamp, "results": results}, indent=1))
            findings = {backend: Finding(*finding) for backend, finding in results[subject][part].items()}
            failed = any(finding.fails(part) for finding in findings.values())
            failures += failed
            cells = "  ".join(f"{backend} {finding}" for backend, finding in findings.items())
            progress.write(f"{subject[:20]:21}{part:11}{cells}{' FAILS' * failed}")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
