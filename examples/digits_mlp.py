"""Train a small MLP on scikit-learn's bundled digits, with fastact for everything between the matmuls."""

from __future__ import annotations

import numpy as np
from sklearn.datasets import load_digits

import fastact as fa


def train(epochs: int = 30, rate: float = 0.1, batch: int = 32) -> float:
    """Returns the accuracy on digits that it did not train on."""
    rng = np.random.default_rng(0)
    images, labels = load_digits(return_X_y=True)
    held_out, seen = np.split(rng.permutation(len(labels)), [360])
    scaler = fa.preprocessing.minmax.fit(images[seen])
    x, targets = scaler(images).astype(np.float32), np.eye(10, dtype=np.float32)[labels]

    w1, w2 = (rng.standard_normal(shape, np.float32) * (2 / shape[0]) ** 0.5 for shape in ((64, 96), (96, 10)))
    b1, b2 = np.zeros(96, np.float32), np.zeros(10, np.float32)
    for _ in range(epochs):
        for rows in np.array_split(rng.permutation(seen), len(seen) // batch):
            hidden = fa.dense(x[rows], w1, b1, "gelu")
            dloss = -targets[rows] / len(rows)  # of the cross-entropy, with respect to the log-probabilities
            dhidden, dw2, db2 = fa.dense.backward(dloss, x=hidden, weights=w2, bias=b2, activation="log_softmax")
            _, dw1, db1 = fa.dense.backward(dhidden, x=x[rows], weights=w1, bias=b1, activation="gelu")
            for parameter, gradient in ((w1, dw1), (b1, db1), (w2, dw2), (b2, db2)):
                parameter -= rate * gradient

    print(fa.diagnose("gelu", fa.dense(x[seen], w1, b1)))
    probabilities = fa.dense(fa.dense(x[held_out], w1, b1, "gelu"), w2, b2, "softmax")
    return float(np.mean(probabilities.argmax(1) == labels[held_out]))


if __name__ == "__main__":
    print(f"held-out accuracy: {train():.1%}")
