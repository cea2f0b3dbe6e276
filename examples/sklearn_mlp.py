"""scikit-learn's MLP on fastact. Its tables of activations are private, so this is an example, not API.

As a pytest plugin, this runs scikit-learn's own tests with the tables swapped:
    python -m pytest -p examples.sklearn_mlp -W default --pyargs sklearn.neural_network.tests.test_mlp
"""

import time
import warnings
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any
from unittest import mock

import numpy as np
from sklearn.datasets import load_digits
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, _base

import fastact

HIDDEN = {"relu": fastact.relu, "tanh": fastact.tanh, "logistic": fastact.sigmoid}


@contextmanager
def on_fastact() -> Iterator[None]:
    """Both tables hold functions that work in place; a derivative gets the layer's output."""
    values = {name: lambda x, f=f: f(x, out=x) for name, f in (HIDDEN | {"softmax": fastact.softmax}).items()}
    slopes = {name: lambda y, dy, f=f: f.backward(dy, y=y, out=dy) for name, f in HIDDEN.items()}
    with mock.patch.dict(_base.ACTIVATIONS, values), mock.patch.dict(_base.DERIVATIVES, slopes):
        yield


def pytest_configure(config: Any) -> None:
    stack = ExitStack()
    stack.enter_context(on_fastact())
    config.add_cleanup(stack.close)


def train(activation: str, use_fastact: bool, epochs: int = 20) -> tuple[float, float]:
    """Seconds, and the final loss."""
    x, y = load_digits(return_X_y=True)
    model = MLPClassifier((256, 256), activation, max_iter=epochs, random_state=0)
    with on_fastact() if use_fastact else nullcontext(), warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        start = time.perf_counter()
        model.fit(x / 16, y)
    return time.perf_counter() - start, model.loss_


if __name__ == "__main__":
    for name in HIDDEN:
        stock, swapped = np.median([[train(name, side) for side in (False, True)] for _ in range(7)], 0)
        print(
            f"{name:9}{stock[0]:.3f} s, with fastact {swapped[0]:.3f} s; final loss {stock[1]:.5f} and {swapped[1]:.5f}"
        )
