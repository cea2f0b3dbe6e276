"""Every public function that takes arrays, with an operand of each kind, for tests that go through all of them."""

from functools import partial
from typing import NamedTuple

import numpy as np

import fastact as fa
from examples.learnable_snake import snake
from fastact import preprocessing as pp

#: Every axis has one length, so that pairing by position fails on values rather than on shapes.
SIZE = 4


def length_of(axis):
    return 2 * SIZE if axis == "h" else SIZE


class Call(NamedTuple):
    """`operands` gives each operand's axes as letters, and `results` each result's."""

    name: str
    function: object
    operands: dict
    results: tuple

    def arrays(self, rng):
        """Mostly between 0 and 1, which suits every parameter."""
        arrays = {
            name: rng.uniform(0.1, 0.9, [length_of(axis) for axis in axes]) for name, axes in self.operands.items()
        }
        if "where" in arrays:
            arrays["where"] = np.tri(SIZE, dtype=bool) if len(self.operands["where"]) == 2 else np.arange(SIZE) != 1
        if (
            self.name.partition(".")[0] in fa.names()
            and not self.name.startswith(("logit", "log1mexp"))
            and "x" in arrays
        ):
            arrays["x"] = 3 * arrays["x"] - 1.5  # Most parameters matter only on one side.
        if self.name.startswith("classes"):
            arrays["targets"] = np.array([2, 0, 3, 3])
        if "min_val" in arrays:
            arrays["min_val"] -= 0.8
        if self.name in ("clean", "outliers"):
            arrays["x"][1, 2] = np.inf
        return arrays


def with_out(function):
    return lambda **operands: function(**operands, out=np.zeros((SIZE, SIZE)))


def activation_calls(activation):
    name, defaults = activation.name, activation.parameters
    slopes = {key: "j" for key, value in defaults.items() if isinstance(value, float)}
    shaping = {key: "j" for key in slopes if key != "at_zero" or name == "heaviside"}
    yield Call(name, activation, {"x": "ij", **shaping}, ("ij",))
    yield Call(f"{name}.derivative", activation.derivative, {"x": "ij", **slopes}, ("ij",))
    yield Call(f"{name}.backward", activation.backward, {"x": "ij", "dy": "ij", **slopes}, ("ij",))


def row_calls():
    yield Call("softmax with options", fa.softmax, {"x": "ij", "bias": "j", "temperature": "i"}, ("ij",))
    by_both, operands = partial(fa.softmax.backward, wrt=("bias", "x")), {"y": "ij", "dy": "ij", "bias": "j"}
    yield Call("softmax.backward by the bias", by_both, operands, ("j", "ij"))
    yield Call("logsumexp with b", partial(fa.logsumexp, axis=1, return_sign=True), {"x": "ij", "b": "j"}, ("i", "i"))
    by_both, operands = partial(fa.logsumexp.backward, axis=1, wrt=None), {"x": "ij", "dy": "i", "b": "j"}
    yield Call("logsumexp.backward with b", by_both, operands, ("ij", "j"))
    yield Call("sparsemax", fa.sparsemax, {"x": "ij", "where": "j"}, ("ij",))
    yield Call("sparsemax.backward", fa.sparsemax.backward, {"y": "ij", "dy": "ij"}, ("ij",))
    for norm, names in ((fa.layer_norm, ("weight", "bias")), (fa.rms_norm, ("weight",))):
        for axis, letter in enumerate("ij"):
            name, operands = f"{norm.__name__} along {axis}", {"x": "ij"} | dict.fromkeys(names, letter)
            yield Call(name, partial(norm, axis=axis), operands, ("ij",))
            backward = partial(norm.backward, axis=axis)
            yield Call(f"{name}, backward", backward, operands | {"dy": "ij"}, tuple(operands.values()))
    for name, loss, operands, each in (
        ("classes", fa.softmax_cross_entropy, {"logits": "ij", "targets": "i", "weight": "j"}, "i"),
        ("probabilities", fa.softmax_cross_entropy, {"logits": "ij", "targets": "ij"}, "i"),
        (
            "logistic",
            fa.sigmoid_cross_entropy,
            {"logits": "ij", "targets": "ij", "weight": "ij", "pos_weight": "j"},
            "ij",
        ),
    ):
        yield Call(f"{name} loss", partial(loss, reduction="none"), operands, (each,))
        yield Call(f"{name} loss and gradient", loss.value_and_grad, operands, ("", "ij"))
        yield Call(f"{name} loss, backward", partial(loss.backward, reduction="none"), operands | {"dy": each}, ("ij",))


def other_calls():
    yield Call("tanh.backward from y", fa.tanh.backward, {"y": "ij", "dy": "ij"}, ("ij",))
    yield Call("tanh.backward of a column", fa.tanh.backward, {"x": "i", "dy": "i"}, ("i",))
    yield Call("tanh.backward with out", with_out(fa.tanh.backward), {"x": "ij", "dy": "ij"}, ("ij",))
    yield Call("swish with where", with_out(fa.swish), {"x": "ij", "beta": "j", "where": "ij"}, ("ij",))
    yield Call("bound swish", lambda x, beta: fa.get("swish", beta=beta)(x), {"x": "ij", "beta": "j"}, ("ij",))
    for gated in (fa.swiglu, fa.geglu):
        for value in ("ij", "j"):
            operands = {"gate": "ij", "value": value}
            yield Call(f"{gated.__name__} by {value}", gated, operands, ("ij",))
            yield Call(f"{gated.__name__}.backward by {value}", gated.backward, operands | {"dy": "ij"}, ("ij", value))
            by_value = partial(gated.backward, wrt="value")
            yield Call(f"{gated.__name__}.backward by {value} alone", by_value, operands | {"dy": "ij"}, (value,))
    for function in (fa.softmax, fa.log_softmax):
        for axis in (0, 1):
            name, backward = f"{function.__name__} along {axis}", partial(function.backward, axis=axis)
            yield Call(name, partial(function, axis=axis), {"x": "ij", "where": "ij"}, ("ij",))
            yield Call(f"{name}, backward", backward, {"y": "ij", "dy": "ij", "where": "j"}, ("ij",))
    yield Call("logsumexp", partial(fa.logsumexp, axis=1), {"x": "ij", "where": "ij"}, ("i",))
    yield Call(
        "logsumexp.backward", partial(fa.logsumexp.backward, axis=1), {"x": "ij", "dy": "i", "where": "j"}, ("ij",)
    )
    yield from row_calls()
    yield Call("snake", snake, {"x": "ij", "a": "j"}, ("ij",))
    yield Call("second derivative", partial(fa.swish.derivative, order=2), {"x": "ij", "beta": "j"}, ("ij",))
    learning = lambda **operands: snake.backward(**operands, wrt=("x", "a"))  # noqa: E731
    yield Call("learning snake", learning, {"x": "ij", "dy": "ij", "a": "j"}, ("ij", "j"))
    yield Call("fused", fa.fuse(lambda p, q: (p * q, p - q)), {"p": "ij", "q": "j"}, ("ij", "ij"))
    layer = {"x": "ij", "weights": "jk", "bias": "k"}
    yield Call("dense", partial(fa.dense, activation="tanh"), layer, ("ik",))
    yield Call("dense.backward", partial(fa.dense.backward, activation="tanh"), layer | {"dy": "ik"}, ("ij", "jk", "k"))
    through_vjp = lambda dy, **layer: fa.dense.vjp(**layer, activation="tanh")[1](dy)  # noqa: E731
    yield Call("dense.vjp", lambda **layer: fa.dense.vjp(**layer, activation="tanh")[0], layer, ("ik",))
    yield Call("pullback", through_vjp, layer | {"dy": "ik"}, ("ij", "jk", "k"))
    with_swish = lambda beta, **layer: fa.dense(**layer, activation=fa.get("swish", beta=beta))  # noqa: E731
    yield Call("dense with a bound parameter", with_swish, layer | {"beta": "k"}, ("ik",))
    for radial, spread in ((fa.rbf.gaussian, "sigma"), (fa.rbf.multiquadric, "a"), (fa.rbf.inverse_multiquadric, "a")):
        operands = {"x": "ij", "centers": "kj", spread: "k"}
        yield Call(radial.__name__, radial, operands, ("ik",))
        yield Call(f"{radial.__name__}.backward", radial.backward, operands | {"dy": "ik"}, ("ij", "kj", "k"))
    for name in ("minmax", "zscore", "sigmoidal", "log"):
        normalizer, offset = getattr(pp, name), {"offset": "j"} if name == "log" else {}
        yield Call(name, normalizer, {"x": "ij", **offset}, ("ij",))
        yield Call(
            f"{name} scaler", lambda x, train, f=normalizer: f.fit(train)(x), {"x": "ij", "train": "kj"}, ("ij",)
        )
        inverse = lambda x, train, f=normalizer: f.fit(train).inverse(x)  # noqa: E731
        yield Call(f"{name} inverse", inverse, {"x": "ij", "train": "kj"}, ("ij",))
    yield Call("outliers", pp.outliers, {"x": "ij"}, ("ij",))
    yield Call("inlier_rows", partial(pp.inlier_rows, threshold=1), {"x": "ij"}, ("i",))
    yield Call("clean", pp.clean, {"x": "ij", "fill": "j"}, ("ij",))
    mean_output = lambda z, beta: fa.diagnose(fa.get("swish", beta=beta), z).mean_output  # noqa: E731
    yield Call("diagnose", mean_output, {"z": "ij", "beta": "j"}, ("",))
    # glu halves an axis of its own, which has twice the length.
    yield Call("glu", fa.glu, {"x": "ih"}, ("ig",))
    yield Call("glu.backward", fa.glu.backward, {"x": "ih", "dy": "ig"}, ("ih",))


CALLS = [call for name in fa.names() for call in activation_calls(fa.get(name))] + list(other_calls())
