"""Train a small MLP on scikit-learn's bundled digits, with fastact for everything between the matmuls."""

import numpy as np
from sklearn.datasets import load_digits

import fastact as fa


def train(epochs: int = 30, rate: float = 0.1, batch: int = 32) -> float:
    """Returns the accuracy on digits that it did not train on."""
    rng = np.random.default_rng(0)
    images, labels = load_digits(return_X_y=True)
    held_out, seen = np.split(rng.permutation(len(labels)), [360])
    scaler = fa.preprocessing.minmax.fit(images[seen])
    x = scaler(images).astype(np.float32)

    w1, w2 = (rng.standard_normal(shape, np.float32) * (2 / shape[0]) ** 0.5 for shape in ((64, 96), (96, 10)))
    b1, b2 = np.zeros(96, np.float32), np.zeros(10, np.float32)
    for _ in range(epochs):
        for rows in np.array_split(rng.permutation(seen), len(seen) // batch):
            hidden, through_first = fa.dense.vjp(x[rows], w1, b1, "gelu")
            logits, through_second = fa.dense.vjp(hidden, w2, b2)
            _, dlogits = fa.softmax_cross_entropy.value_and_grad(logits, labels[rows], out=logits)
            dhidden, dw2, db2 = through_second(dlogits)
            dw1, db1 = through_first(dhidden, wrt=("weights", "bias"))  # Nothing needs the images' gradient.
            for parameter, gradient in ((w1, dw1), (b1, db1), (w2, dw2), (b2, db2)):
                parameter -= rate * gradient

    print(fa.diagnose("gelu", fa.dense(x[seen], w1, b1)))
    probabilities = fa.dense(fa.dense(x[held_out], w1, b1, "gelu"), w2, b2, "softmax")
    return float(np.mean(probabilities.argmax(1) == labels[held_out]))


if __name__ == "__main__":
    print(f"held-out accuracy: {train():.1%}")
