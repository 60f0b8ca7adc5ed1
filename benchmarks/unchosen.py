"""Simulated trials whose effects have shapes that the direct model has no single term for.

They are of the kinds on which papers compare forests and other learners: independent predictors, a
curved prognosis, and trees or smooth functions as effects. They were written down before the model
was last tuned, and it was not tuned on them. Each trial draws its own columns, cuts and sizes.
"""

import numpy as np
import pandas as pd
from generators import NEW_PATIENTS, Simulated
from scipy import special, stats

KINDS = [
    "three conditions at once",
    "a tree of depth three",
    "two smooth switches multiplied",
    "a sine of a product, and a square",
    "a line and a softplus",
    "hinges of two sums",
    "a bump in three predictors",
    "a small effect for all",
]


def tree(rng: np.random.Generator, X: np.ndarray, depth: int) -> np.ndarray:
    if not depth:
        return np.full(len(X), rng.normal())
    above = X[:, rng.integers(6)] > rng.uniform(-0.6, 0.6)
    return np.where(above, tree(rng, X, depth - 1), tree(rng, X, depth - 1))


def simulate(kind: str, n: int, number: int) -> Simulated:
    rng, size = np.random.default_rng([100 + KINDS.index(kind), n, number]), n + NEW_PATIENTS
    shape = size, rng.choice([6, 12, 20])
    X = rng.normal(size=shape) if number % 2 else rng.uniform(-1.73, 1.73, shape)
    a, b, c, d, e, f = X[:, rng.permutation(shape[1])[:6]].T
    u, v, w, x = X[:, rng.permutation(shape[1])[:4]].T
    prognosis = np.sin(u * v) + 0.5 * w**2 + x + 0.5 * np.maximum(u + x, 0)
    cuts, steep = rng.uniform(-0.8, 0.2, 3), rng.uniform(2, 6)
    shapes = {
        "three conditions at once": (a > cuts[0]) & (b > cuts[1]) & (-c > cuts[2]),
        "a tree of depth three": tree(rng, np.column_stack([a, b, c, d, e, f]), 3),
        "two smooth switches multiplied": (1 + special.expit(steep * (a - cuts[0])))
        * (1 + special.expit(steep * (b - cuts[1]))),
        "a sine of a product, and a square": np.sin(np.pi * special.ndtr(a) * special.ndtr(b))
        + 2 * (special.ndtr(c) - 0.5) ** 2,
        "a line and a softplus": a + np.logaddexp(0, 2 * b),
        "hinges of two sums": np.maximum(a + b + c, 0) - np.maximum(d + e, 0),
        "a bump in three predictors": np.exp(-((a - cuts[0]) ** 2 + (b + cuts[1]) ** 2 + c**2) / 3),
    }
    benefit = np.full(size, rng.uniform(0.7, 2))
    if kind in shapes:
        benefit = rng.uniform(-1, 1) + rng.uniform(2.5, 5) * stats.zscore(1.0 * shapes[kind])
    losses = 5 * stats.zscore(prognosis)[:, None] + np.outer(benefit, [0.5, -0.5])
    arm = rng.permutation(np.arange(n) % 2)
    y = losses[np.arange(n), arm] + rng.normal(0, 6, n)
    table = pd.DataFrame(X).add_prefix("x")
    return Simulated(table[:n], arm, y, table[n:], benefit[n:], losses)
