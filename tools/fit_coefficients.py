"""Fit the kernels' polynomials and write them to fastact/_kernels/math/coefficients.pxd.

Each fit is a weighted least-squares problem on Chebyshev nodes, reweighted towards the minimax
solution (Lawson's algorithm; Sanathanan and Koerner's iteration for a denominator).
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from pathlib import Path

from mpmath import mp, mpf

TARGET = Path(__file__).parents[1] / "fastact" / "_kernels" / "math" / "coefficients.pxd"
PRECISIONS = (24, 53)
NODES = 96
ROUNDS = 12
MILLS_SLOPE = 2.506591796875  # a short number near sqrt(2 pi), the true slope far out

Function = Callable[[mpf], mpf]


@dataclass(frozen=True)
class Fit:
    """Approximate `target`, keeping `weight` times the error small. Pairs are (float32, float64)."""

    name: str
    meaning: str
    target: Function
    weight: Function
    low: float
    high: tuple[float, float]
    degree: tuple[int, int]
    denominator_degree: tuple[int, int] = (0, 0)


def inverse_mills(t: mpf) -> mpf:
    return mp.exp(-t * t / 2) / mp.ncdf(-t)


def doubled_atanh(z: mpf) -> mpf:
    return 2 * mp.atanh(mp.sqrt(z) / 2) / mp.sqrt(z)


FITS = (
    Fit(
        "exp_remainder",
        "(exp(v) - 1 - v) / v**2 for |v| <= ln(2)/2",
        lambda r: (mp.expm1(r) - r) / r**2,
        lambda r: r**2 / abs(mp.expm1(r)),
        -0.3467, (0.3467, 0.3467), (4, 9),
    ),
    Fit(
        "coth_remainder",
        "(r coth(r/2) - 2) / r**2 for v = r**2 <= (ln(2)/2)**2",
        lambda z: (mp.sqrt(z) * mp.coth(mp.sqrt(z) / 2) - 2) / z,
        lambda z: z / 2,
        0, (0.1202, 0.1202), (1, 4),
    ),
    Fit(
        "atanh_remainder",
        "(2 atanh(s/2) - s) / s**3 for v = s**2 <= 4/9",
        lambda z: (doubled_atanh(z) - 1) / z,
        lambda z: z,
        0, (0.4445, 0.4445), (3, 9),
    ),
    Fit(
        "wide_atanh_remainder",
        "(2 atanh(s/2) - s) / s**3 for v = s**2 <= 4/3",
        lambda z: (doubled_atanh(z) - 1) / z,
        lambda z: z,
        0, (1.3334, 1.3334), (6, 14),
    ),
    Fit(
        "atanh_tail",
        "(2 atanh(s/2) - s - s**3/12) / s**5 for v = s**2 <= 0.118",
        lambda z: (doubled_atanh(z) - 1 - z / 12) / z**2,
        lambda z: z**2,
        0, (0.118, 0.118), (2, 7),
    ),
    Fit(
        "sine_remainder",
        "(sin(r) - r) / r**3 for v = r**2, up to a little over (pi/2)**2",
        lambda z: (mp.sinc(mp.sqrt(z)) - 1) / z,
        lambda z: z / mp.sinc(mp.sqrt(z)),
        0, (2.5, 2.5), (3, 7),
    ),
    Fit(
        "arctan_remainder",
        "(arctan(t) - t) / t**3 for v = t**2 <= 1/4",
        lambda z: (mp.atan(mp.sqrt(z)) / mp.sqrt(z) - 1) / z,
        lambda z: z,
        0, (0.25, 0.25), (4, 11),
    ),
    Fit(
        "erf_remainder",
        "erf(x) / x - 1 for v = x**2 <= 1",
        lambda z: mp.erf(mp.sqrt(z)) / mp.sqrt(z) - 1,
        lambda z: mpf(1),
        0, (1, 1), (6, 11),
    ),
    Fit(
        "shrink_remainder",
        "(x**3 / (x - tanh(x)) - 3) / x**2 for v = x**2 <= 1",
        lambda z: (z**1.5 / (mp.sqrt(z) - mp.tanh(mp.sqrt(z))) - 3) / z,
        lambda z: z / (3 + 1.2 * z),
        0, (1, 1), (3, 7),
    ),
    Fit(
        "mills_remainder",
        "w in exp(-v**2/2) / Phi(-v) = 2 + c v - v w, with c = mills_slope(), from 0 to where GELU underflows",
        lambda t: (2 + MILLS_SLOPE * t - inverse_mills(t)) / t,
        lambda t: t / inverse_mills(t),
        0, (14.6, 38.8), (3, 9), (4, 9),
    ),
)  # fmt: skip


def rounded(value: mpf, bits: int) -> mpf:
    with mp.workprec(bits):
        return +value


def value_at(coefficients: list[mpf], x: mpf) -> mpf:
    """Lowest degree first. mpmath's polyval takes that order only from version 1.4, which warns at the other."""
    return reduce(lambda total, coefficient: total * x + coefficient, reversed(coefficients))


def solve_rounded(matrix: mp.matrix, right: mp.matrix, bits: int) -> list[mpf]:
    """Round one unknown at a time, so that the later ones make up for it."""
    fixed: list[mpf] = []
    for i in range(len(right)):
        fixed.append(rounded(mp.lu_solve(matrix[i:, i:], right[i:, 0])[0], bits))
        right = right - matrix[:, i] * fixed[i]
    return fixed


def fit(spec: Fit, precision: int) -> tuple[list[mpf], list[mpf]]:
    """Return the numerator's and the denominator's coefficients, lowest degree first."""
    terms, extra = spec.degree[precision] + 1, spec.denominator_degree[precision]
    shares = [mp.sin(mp.pi * (i + 0.5) / (2 * NODES)) ** 2 for i in range(NODES)]
    if extra:  # A rational's error swings fastest near zero.
        shares = [share / (4 - 3 * share) for share in shares]
    nodes = [spec.low + (spec.high[precision] - spec.low) * share for share in shares]
    values, weights = [spec.target(x) for x in nodes], [spec.weight(x) for x in nodes]
    columns = [[x**j for x in nodes] for j in range(terms)]
    columns += [[-y * x**j for x, y in zip(nodes, values, strict=True)] for j in range(extra)]
    # The denominator leads with 1, which saves a multiplication.
    leading = [y * x**extra for x, y in zip(nodes, values, strict=True)]

    emphasis, denominators = [mpf(1)] * NODES, [mpf(1)] * NODES
    for round_number in range(ROUNDS):
        squares = [emphasis[i] * (weights[i] / denominators[i]) ** 2 for i in range(NODES)]
        weighted = [[c * s for c, s in zip(column, squares, strict=True)] for column in columns]
        matrix = mp.matrix([[mp.fdot(row, column) for column in columns] for row in weighted])
        right = mp.matrix([mp.fdot(row, leading) for row in weighted])
        solution = list(mp.lu_solve(matrix, right))
        denominators = [value_at([*solution[terms:], mpf(1)], x) for x in nodes]
        if round_number >= 3:  # The denominator has settled by now.
            for i, x in enumerate(nodes):
                error = value_at(solution[:terms], x) / denominators[i] - values[i]
                emphasis[i] *= abs(error) * weights[i]
    solution = solve_rounded(matrix, right, PRECISIONS[precision])
    return solution[:terms], [*solution[terms:], mpf(1)]


def horner(variable: str, coefficients: list[mpf], argument: str = "v") -> list[str]:
    top, *rest = (repr(float(c)) for c in reversed(coefficients))
    start = f"{argument} + {rest.pop(0)}" if coefficients[-1] == 1 else top
    return [f"{variable} = {start}", *(f"{variable} = fma({variable}, {argument}, {c})" for c in rest)]


def polynomial(coefficients: list[mpf]) -> list[str]:
    """A long polynomial takes its terms in pairs (Estrin), which halves the wait for its result."""
    if len(coefficients) < 9:
        return horner("p", coefficients)
    numbers = [repr(float(c)) for c in coefficients]
    pairs = [f"fma(v, {odd}, {even})" for even, odd in zip(numbers[::2], numbers[1::2], strict=False)]
    top, *rest = reversed(pairs + numbers[2 * len(pairs) :])
    return [f"p = {top}", *(f"p = fma(p, v * v, {pair})" for pair in rest)]


def function_source(spec: Fit) -> str:
    is_rational = spec.denominator_degree[0] > 0
    body = []
    for precision, branch in enumerate(("    if SINGLE:", "    else:")):
        numerator, denominator = fit(spec, precision)
        steps = horner("p", numerator) + horner("q", denominator) if is_rational else polynomial(numerator)
        body += [branch, *(f"        {step}" for step in steps)]
    head = [
        f"cdef inline vector {spec.name}(vector v) noexcept nogil:",
        f'    """{spec.meaning}."""',
        "    cdef vector p, q" if is_rational else "    cdef vector p",
    ]
    return "\n".join([*head, *body, "    return p / q" if is_rational else "    return p"])


def constant_source(name: str, pair: list[mpf]) -> str:
    single, double = (float(rounded(value, bits)) for value, bits in zip(pair, PRECISIONS, strict=True))
    return f"cdef inline vector {name}() noexcept nogil:\n    return by_precision({single!r}, {double!r})"


def constant_sources() -> list[str]:
    """Constants in two parts. A short high part has an exact product with an exponent."""
    cubic = mpf("0.044715")
    cubic_factor = 2 * mp.sqrt(2 / mp.pi) * cubic
    split = {
        "ln2": (mp.ln2, (15, 40)),
        "cubic_offset": (1 / cubic, (18, 44)),
        "cubic_period": (mp.ln2 / cubic_factor, (15, 40)),
        "quick_period": (mp.ln2 / mpf("1.702"), (15, 40)),
        "selu_floor": (mpf("1.0507009873554805") * mpf("1.6732632423543772"), PRECISIONS),
    }
    sources = [
        constant_source("cubic_factor", [cubic_factor] * 2),
        constant_source("mills_slope", [mpf(MILLS_SLOPE)] * 2),
    ]
    for name, (value, lengths) in split.items():
        highs = [rounded(+value, bits) for bits in lengths]
        sources.append(constant_source(f"{name}_high", highs))
        sources.append(constant_source(f"{name}_low", [value - high for high in highs]))
    rests = [+mp.pi] * 2
    for name in ("pi_high", "pi_middle", "pi_low"):
        sources.append(constant_source(name, rests))
        rests = [rest - rounded(rest, bits) for rest, bits in zip(rests, PRECISIONS, strict=True)]
    return sources


def source() -> str:
    header = (
        '"""Written by tools/fit_coefficients.py: change that, not this."""\n\n'
        "from fastact._kernels.simd.vector cimport SINGLE, by_precision, fma, vector"
    )
    with mp.workdps(120):
        return "\n\n\n".join([header, *constant_sources(), *map(function_source, FITS)]) + "\n"


if __name__ == "__main__":
    TARGET.write_text(source())
