"""Train an LSTM (Hochreiter and Schmidhuber, 1997) to remember the first symbol of a sequence."""

from typing import Any

import numpy as np

import fastact as fa
from examples.adam import Adam

SYMBOLS, UNITS = 4, 24


@fa.fuse
def lstm_cell(i: Any, f: Any, g: Any, o: Any, c: Any) -> Any:
    c = fa.sigmoid(f) * c + fa.sigmoid(i) * fa.tanh(g)
    return fa.sigmoid(o) * fa.tanh(c), c


def train(steps: int = 250, length: int = 10, batch: int = 32) -> float:
    """Returns the accuracy on the last batch, which it has not seen before."""
    rng = np.random.default_rng(0)
    weights, readout = (
        rng.standard_normal(s, np.float32) / 4 for s in ((SYMBOLS + UNITS, 4 * UNITS), (UNITS, SYMBOLS))
    )
    bias = np.repeat(np.float32([0, 2, 0, 0]), UNITS)  # At first it forgets little.
    adam = Adam([weights, bias, readout], rate=0.02)
    for _ in range(steps):
        sequence, history = rng.integers(SYMBOLS, size=(length, batch)), []
        h = c = np.zeros((batch, UNITS), np.float32)
        for symbols in np.eye(SYMBOLS, dtype=np.float32)[sequence]:
            z, pullback = fa.dense.vjp(np.hstack([symbols, h]), weights, bias)
            inputs = dict(zip("ifgo", np.split(z, 4, axis=1), strict=True), c=c)
            history.append((inputs, pullback))
            h, c = lstm_cell(**inputs)
        logits, pullback = fa.dense.vjp(h, readout)
        dh, dreadout, _ = pullback(fa.softmax_cross_entropy.backward(1.0, logits=logits, targets=sequence[0]))
        dc, dweights, dbias = 0.0, 0.0, 0.0
        for inputs, pullback in reversed(history):
            *dgates, dc = lstm_cell.backward((dh, dc), **inputs)
            dinputs, dw, db = pullback(np.hstack(dgates))
            dh, dweights, dbias = dinputs[:, SYMBOLS:], dweights + dw, dbias + db
        adam.step([dweights, dbias, dreadout])
    return float(np.mean(logits.argmax(1) == sequence[0]))


if __name__ == "__main__":
    print(f"accuracy: {train():.0%}")
