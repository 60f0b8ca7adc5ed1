"""Regret beside the PAI paper's models: python benchmarks/regret_paper.py

Nothing here comes from `simulate_trial`. Predictors are autocorrelated, some skewed and some
binary; prognosis is nonlinear; noise has heavy tails; moderators are drawn anew for each trial.
"""

import os
import sys

import numpy as np
import pandas as pd
from pai_adapt import Trial, fit_rule
from pai_adapt.parallel import run_tasks

WIDTH, BINARY, NEW_PATIENTS = 40, 10, 4000
KINDS = [
    "uniform",
    "sparse",
    "sparse with an average effect",
    "dense",
    "binary",
    "step",
    "curved",
    "interaction",
]


def simulate(kind: str, n: int, rng: np.random.Generator) -> tuple:
    """Predictors, prognosis, and the benefit of arm 1, for an outcome SD of about 8."""
    lags = np.abs(np.subtract.outer(range(WIDTH), range(WIDTH)))
    X = rng.multivariate_normal(np.zeros(WIDTH), 0.4**lags, n, method="cholesky")
    X[:, :BINARY] = X[:, :BINARY] > rng.uniform(-0.5, 0.5, BINARY)
    X[:, -5:] = np.exp(0.5 * X[:, -5:])
    Z = (X - X.mean(axis=0)) / X.std(axis=0)
    a, b, c = Z[:, rng.choice(range(BINARY, WIDTH), 3, replace=False)].T
    prognostic = Z[:, rng.choice(WIDTH, 6, replace=False)]
    prognosis = prognostic[:, :5] @ [2, 1.5, 1, 1, 0.5] + 1.5 * np.abs(prognostic[:, 5])
    shapes = {
        "sparse": a - 0.7 * b + 0.5 * c,
        "dense": Z @ rng.normal(size=WIDTH),
        "binary": Z[:, rng.integers(BINARY)],
        "step": 1.0 * (a > rng.uniform(-0.6, 0.6)),
        "curved": np.tanh(2 * a) + 0.5 * b**2,
        "interaction": 1.0 * ((a > -0.4) & (b > -0.4)),
    }
    if kind == "uniform":
        return X, 12 + prognosis, np.full(n, 2.5)
    shape = shapes[kind.split()[0]]
    return X, 12 + prognosis, 4 * (shape - shape.mean()) / shape.std() + 2 * ("average" in kind)


def regrets(kind: str, n: int, number: int) -> dict:
    rng = np.random.default_rng([KINDS.index(kind), n, number])
    X, prognosis, benefit = simulate(kind, n + NEW_PATIENTS, rng)
    arm = rng.permutation(np.arange(n) % 2)
    y = prognosis[:n] - (arm - 0.5) * benefit[:n] + 6.2 * rng.standard_t(8, n)
    table = pd.DataFrame(X).add_prefix("x")
    roles = {"outcome": "y", "treatment": "arm", "predictors": "x*", "better": "lower"}
    trial = Trial.from_frame(table[:n].assign(y=y, arm=arm), accept="*", **roles)
    rules = {
        "direct": fit_rule(trial),
        "advanced": fit_rule(trial, "advanced"),
        "authors' models": fit_rule(trial, "advanced", intercept=False),
    }
    treated = {
        name: rule.recommend(table[n:], accept="*")["recommended"] == "1"
        for name, rule in rules.items()
    }
    lost = {
        name: np.mean(np.abs(benefit[n:]) * (choice != (benefit[n:] > 0)))
        for name, choice in treated.items()
    }
    return {"effect": kind, "n": n} | lost


if __name__ == "__main__":
    os.environ["PYTHONWARNINGS"] = "ignore"
    trials = int(sys.argv[1]) if sys.argv[1:] else 30
    tasks = [(kind, n, number) for kind in KINDS for n in (261, 614) for number in range(trials)]
    rows = pd.DataFrame(run_tasks(regrets, tasks, len(tasks), -1, "trial")).set_index(
        ["effect", "n"]
    )
    print(rows.groupby(["effect", "n"], sort=False).mean().round(2), rows.mean().round(3), sep="\n")
