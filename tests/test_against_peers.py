"""Values and gradients agree with PyTorch's autograd and with JAX. These need the `bench` extra."""

from types import SimpleNamespace

import numpy as np
import pytest

import fastact as fa
from tests.random_formulas import NUMPY, SHARED, random_formula
from tests.support import normal, rearranged

torch = pytest.importorskip("torch")
jax = pytest.importorskip("jax")

from benchmarks.peers.jax import VALUES as IN_JAX  # noqa: E402
from benchmarks.peers.torch import VALUES  # noqa: E402

pytestmark = pytest.mark.peers
BOUNDED = ("logit", "log1mexp")  # in their domains
KINKS = np.array([-3, -1, -0.5, 0, 0.5, 1, 3, 6])
# PyTorch keeps the 1/6 of hard_sigmoid's slope in float32.
CLOSE = {"rtol": 1e-7, "atol": 1e-9}


def autograd(function, dy, *arrays):
    tensors = [torch.tensor(array, requires_grad=True) for array in arrays]
    y = function(*tensors)
    gradients = torch.autograd.grad(y, tensors, torch.tensor(dy)) if y.requires_grad else [torch.zeros_like(y)]
    return y.detach().numpy(), *(gradient.numpy() for gradient in gradients)


def assert_all_close(ours, theirs):
    for mine, other in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(mine, other, **CLOSE)


@pytest.mark.parametrize("name", fa.names())
def test_ordinary_inputs(name, rng):
    x, dy = rng.uniform(0.01, 0.99, 300) if name in BOUNDED else normal(rng, 300), normal(rng, 300)
    ours = fa.get(name)(x), fa.get(name).backward(dy, x=x)
    assert_all_close(ours, autograd(VALUES[name], dy, x))
    y, pull_back = jax.vjp(IN_JAX[name], x)
    assert_all_close(ours, (y, *pull_back(dy)))


@pytest.mark.parametrize("name", [name for name in fa.names() if name not in BOUNDED])
def test_kinks_follow_pytorch(name):
    options = {"relu": {"at_zero": 0}, "leaky_relu": {"at_zero": 0.01}}.get(name, {})
    ours = fa.get(name)(KINKS), fa.get(name).derivative(KINKS, **options)
    # PyTorch has no such function, and ours takes its slope from the right.
    theirs = (lambda x: (x >= 0) * x.tanh()) if name == "normalizable_sigmoid" else VALUES[name]
    assert_all_close(ours, autograd(theirs, np.ones(8), KINKS))


@pytest.mark.parametrize("axis", [0, 1])
def test_softmax_family(axis, rng):
    x, dy = normal(rng, (2, 5, 7))
    mask = rng.random(x.shape) < 0.6
    mask[0], mask[:, 0] = False, False
    for name in ("softmax", "log_softmax"):
        function = getattr(fa, name)
        y = function(x, axis, temperature=0.7)
        ours = y, function.backward(dy, y=y, axis=axis, temperature=0.7)
        assert_all_close(ours, autograd(lambda v, name=name: getattr(torch, name)(v / 0.7, axis), dy, x))
        assert_all_close([function(x, axis, where=mask)], [getattr(jax.nn, name)(x, axis, where=mask)])
    ours = fa.logsumexp(x, axis), fa.logsumexp.backward(dy.sum(axis), x=x, axis=axis)
    assert_all_close(ours, autograd(lambda v: v.logsumexp(axis), dy.sum(axis), x))


def test_gated_units_and_dense(rng):
    a, b, dy = normal(rng, (3, 6, 6), deviation=1)
    functional = torch.nn.functional
    assert_all_close((fa.glu(a), fa.glu.backward(dy[:, :3], x=a)), autograd(functional.glu, dy[:, :3], a))
    for function, gate in ((fa.swiglu, functional.silu), (fa.geglu, functional.gelu)):
        ours = function(a, b), *function.backward(dy, gate=a, value=b)
        assert_all_close(ours, autograd(lambda g, v, gate=gate: gate(g) * v, dy, a, b))
    ours = fa.dense(a, b, a[0], "mish"), *fa.dense.backward(dy, x=a, weights=b, bias=a[0], activation="mish")
    assert_all_close(ours, autograd(lambda x, w, c: functional.mish(x @ w + c), dy, a, b, a[0]))


@pytest.mark.parametrize(
    ("function", "name", "profile"),
    [
        (fa.rbf.gaussian, "sigma", lambda squared, s: (-squared / (2 * s * s)).exp()),
        (fa.rbf.multiquadric, "a", lambda squared, a: (squared + a * a).sqrt()),
        (fa.rbf.inverse_multiquadric, "a", lambda squared, a: (squared + a * a).rsqrt()),
    ],
)
def test_radial_functions(function, name, profile, rng):
    x, centers, spreads, dy = normal(rng, (9, 3)), normal(rng, (4, 3)), rng.uniform(1, 3, 4), normal(rng, (9, 4))
    ours = function(x, centers, spreads), *function.backward(dy, x=x, centers=centers, **{name: spreads})
    assert_all_close(
        ours, autograd(lambda p, c, s: profile((p[:, None] - c).square().sum(2), s), dy, x, centers, spreads)
    )


@pytest.mark.parametrize("axis", [(2,), (1, 2)])
def test_norms(axis, rng):
    x, dy = normal(rng, (2, 3, 5, 40))
    weight, bias = normal(rng, (2, *x.shape[axis[0] :]))
    ours = (
        fa.layer_norm(x, weight, bias, axis=axis),
        *fa.layer_norm.backward(dy, x=x, weight=weight, bias=bias, axis=axis),
    )
    assert_all_close(ours, autograd(lambda x, w, b: torch.layer_norm(x, w.shape, w, b), dy, x, weight, bias))
    ours = fa.rms_norm(x, weight, axis=axis), *fa.rms_norm.backward(dy, x=x, weight=weight, axis=axis)
    assert_all_close(ours, autograd(lambda x, w: torch.rms_norm(x, w.shape, w, 1e-6), dy, x, weight))


@pytest.mark.parametrize("function", ["softmax", "log_softmax"])
@pytest.mark.parametrize("queries", [3, 20])
def test_attention(function, queries, rng):
    (x, dy), bias, temperature = normal(rng, (2, 2, queries, 20)), normal(rng, 20), rng.uniform(0.5, 2, (2, queries, 1))
    options = {"temperature": temperature, "bias": bias, "causal": True}
    seen = torch.ones(queries, 20, dtype=bool).tril(20 - queries)
    y = getattr(fa, function)(x, **options)
    ours = y, *getattr(fa, function).backward(dy, y=y, wrt=("x", "bias"), **options)
    scores = lambda x, bias: (x / torch.tensor(temperature) + bias).masked_fill(~seen, -np.inf)  # noqa: E731
    assert_all_close(ours, autograd(lambda *a: getattr(torch, function)(scores(*a), -1), dy * seen.numpy(), x, bias))


def as_tensors(options):
    return {name: torch.tensor(value) if isinstance(value, np.ndarray) else value for name, value in options.items()}


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
@pytest.mark.parametrize("smoothing", [0.0, 0.1])
@pytest.mark.parametrize("is_weighted", [False, True])
@pytest.mark.parametrize("kind", ["classes", "ignoring", "probabilities"])
def test_softmax_cross_entropy(reduction, smoothing, is_weighted, kind, backend, rng):
    logits = normal(rng, (6, 40, 3))
    targets = rng.random(logits.shape) if kind == "probabilities" else rng.integers(40, size=(6, 3))
    options = {"reduction": reduction, "label_smoothing": smoothing, "weight": rng.random(40) if is_weighted else None}
    if kind == "ignoring":
        targets[1], options["ignore_index"] = -7, -7
    dy = normal(rng, (6, 3) if reduction == "none" else ())
    ours = fa.softmax_cross_entropy(logits, targets, 1, **options)
    gradient = fa.softmax_cross_entropy.backward(dy, logits=logits, targets=targets, axis=1, **options)
    theirs = lambda x: torch.nn.functional.cross_entropy(x, torch.tensor(targets), **as_tensors(options))  # noqa: E731
    assert_all_close((ours, gradient), autograd(theirs, dy, logits))


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_sigmoid_cross_entropy(reduction, backend, rng):
    logits, targets = normal(rng, (6, 40)), rng.random((6, 40))
    options = {"reduction": reduction, "weight": rng.random((6, 1)), "pos_weight": 3 * rng.random(40)}
    dy = normal(rng, logits.shape if reduction == "none" else ())
    ours = fa.sigmoid_cross_entropy(logits, targets, **options)
    gradient = fa.sigmoid_cross_entropy.backward(dy, logits=logits, targets=targets, **options)
    loss = torch.nn.functional.binary_cross_entropy_with_logits
    assert_all_close(
        (ours, gradient), autograd(lambda x: loss(x, torch.tensor(targets), **as_tensors(options)), dy, logits)
    )


JAX = SimpleNamespace(
    **{name: getattr(jax.numpy, name) for name in SHARED},
    **{name: getattr(jax.scipy.special, name) for name in ("erf", "erfc", "expit")},
    **{name: getattr(jax.nn, name) for name in ("silu", "mish", "elu", "softplus")},
    gelu_tanh=jax.nn.gelu,
)


@pytest.mark.parametrize("seed", range(40))
def test_derivatives_of_random_formulas(seed, rng):
    formula, x, a, dy = (
        random_formula(seed),
        normal(rng, (6, 9), deviation=1),
        rng.uniform(0.5, 2, 9),
        normal(rng, (6, 9)),
    )
    slope = jax.grad(lambda x: formula(JAX, x, a, 0.7).sum())
    by_parameters = jax.grad(lambda a, b: (formula(JAX, x, a, b) * dy).sum(), (0, 1))
    theirs = jax.jit(lambda: (slope(x), jax.grad(lambda x: slope(x).sum())(x), *by_parameters(a, 0.7)))()
    defined = fa.define(lambda x, a, b=0.7: formula(NUMPY, x, a, b))
    for backend in fa.available_backends():
        fa.set_backend(backend)
        held = rearranged(rng, x)
        slopes = [defined.derivative(held, a, order=order) for order in (1, 2)]
        assert_all_close([*slopes, *defined.backward(rearranged(rng, dy), x=held, a=a, wrt=("a", "b"))], theirs)
