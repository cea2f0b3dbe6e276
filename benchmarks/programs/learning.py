"""Training an MLP and an LSTM with Adam. Each gives its loss at every step."""

from itertools import pairwise
from typing import Any

import numpy as np

from benchmarks.programs.with_numpy import Library

type Batches = list[tuple[Any, Any]]
RATE = 0.002


def first_weights(*widths: int) -> list[Any]:
    """Weights and a bias for each layer."""
    rng, parameters = np.random.default_rng(0), []
    for inputs, units in pairwise(widths):
        parameters += [rng.standard_normal((inputs, units), np.float32) * inputs**-0.5, np.zeros(units, np.float32)]
    return parameters


def mlp_gradients(library: Library, parameters: list[Any], x: Any, labels: Any) -> tuple[Any, list[Any]]:
    inputs, kept = [x], []
    for weights, bias in zip(parameters[:-2:2], parameters[1:-2:2], strict=True):
        x, needed = library.hidden_layer(x, weights, bias)
        inputs.append(x)
        kept.append(needed)
    loss, dz = library.cross_entropy(library.linear(x, *parameters[-2:]), labels)
    gradients = []
    for weights in parameters[-2::-2]:
        gradients[:0] = library.matmul(inputs.pop().T, dz), dz.sum(0)
        if kept:
            dz = library.hidden_backward(kept.pop(), library.matmul(dz, weights.T))
    return loss, gradients


def lstm_gradients(library: Library, parameters: list[Any], x: Any, labels: Any) -> tuple[Any, list[Any]]:
    weights, readout, bias = parameters
    hidden, pullback = library.lstm(x, weights)
    rows = hidden.reshape(len(labels), -1)
    loss, dlogits = library.cross_entropy(library.linear(rows, readout, bias), labels)
    dweights = pullback(library.matmul(dlogits, readout.T).reshape(hidden.shape))
    return loss, [dweights, library.matmul(rows.T, dlogits), dlogits.sum(0)]


def train(library: Library, gradients_of: Any, first: list[Any], batches: Batches) -> list[float]:
    parameters, losses = [library.array(value) for value in first], []
    moments = [(library.arrays.zeros_like(value), library.arrays.zeros_like(value)) for value in parameters]
    for step, batch in enumerate(batches, 1):
        loss, gradients = gradients_of(library, parameters, *batch)
        for value, gradient, (mean, square) in zip(parameters, gradients, moments, strict=True):
            library.adam(value, gradient, mean, square, step, RATE)
        losses.append(float(loss))
    return losses


def mlp(library: Library, width: int = 512, batch: int = 256, steps: int = 60) -> tuple[Any, ...]:
    """What `train` takes, to learn scikit-learn's bundled digits."""
    from sklearn.datasets import load_digits

    images, labels = load_digits(return_X_y=True)
    chosen = np.random.default_rng(0).integers(len(labels), size=(steps, batch))
    batches = [(library.array(np.float32(images[rows] / 16)), library.array(labels[rows])) for rows in chosen]
    return library, mlp_gradients, first_weights(64, width, width, 10), batches


def lstm(
    library: Library, text: str, units: int = 256, batch: int = 64, length: int = 32, steps: int = 10
) -> tuple[Any, ...]:
    """What `train` takes, to learn the next character of a text."""
    alphabet, codes = np.unique(list(text), return_inverse=True)
    starts = np.random.default_rng(0).integers(len(codes) - length, size=(steps, 1, batch))
    one_hot, windows = np.eye(len(alphabet), dtype=np.float32), codes[starts + np.arange(length + 1)[:, None]]
    batches = [(library.array(one_hot[window[:-1]]), library.array(window[1:].ravel())) for window in windows]
    first = [first_weights(len(alphabet) + 1 + units, 4 * units)[0], *first_weights(units, len(alphabet))]
    return library, lstm_gradients, first, batches
