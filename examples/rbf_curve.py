"""Fit an RBF network to a noisy curve: least squares for the weights, gradient steps for centres and widths."""

from typing import Any

import numpy as np

import fastact as fa


def curve(x: Any) -> Any:
    return (np.sin(2 * x) + np.exp(-20 * (x - 1) ** 2))[:, 0]


def fit(steps: int = 300, rate: float = 0.5) -> tuple[float, float]:
    """Returns the RMS distance from the true curve, before and after the centres and widths have moved."""
    rng = np.random.default_rng(0)
    x, grid = rng.uniform(-3, 3, (400, 1)), np.linspace(-2.9, 2.9, 500)[:, None]
    y = curve(x) + 0.05 * rng.standard_normal(len(x))
    centers, sigma, errors = np.linspace(-3, 3, 10)[:, None], np.full(10, 0.4), []
    for _ in range(steps):
        features = fa.rbf.gaussian(x, centers, sigma)
        weights = np.linalg.solve(features.T @ features + 0.01 * np.eye(10), features.T @ y)
        errors.append(float(np.sqrt(np.mean((fa.rbf.gaussian(grid, centers, sigma) @ weights - curve(grid)) ** 2))))
        dfeatures = np.outer(features @ weights - y, weights) / len(x)
        _, dcenters, dsigma = fa.rbf.gaussian.backward(dfeatures, x=x, centers=centers, sigma=sigma)
        centers, sigma = centers - rate * dcenters, sigma * np.exp(-rate * dsigma / sigma)
    return errors[0], errors[-1]


if __name__ == "__main__":
    print("RMS error: {:.3f} with even centres, {:.3f} once they are trained".format(*fit()))
