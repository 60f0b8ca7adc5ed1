"""Regret, intervals and power beside grf: python benchmarks/regret.py [bcf]

It needs Rscript with grf on the path. With the word, stochtree's BCF is run too.
"""

import os
import sys

import generators
import numpy as np
import pandas as pd
import peers
import unchosen
from pai_adapt import Trial, fit_rule
from pai_adapt.pai.measures.effects import Adjusted
from pai_adapt.pai.measures.modifiers import find_modifiers
from pai_adapt.parallel import run_tasks

# For each set of kinds, the trials of each size.
TRIALS = {generators: {400: 15, 3000: 3}, unchosen: {400: 20, 2000: 3}}
ROLES = {"outcome": "y", "treatment": "arm", "predictors": "*", "better": "lower", "accept": "*"}


def simulate(kind: str, n: int, number: int) -> generators.Simulated:
    return (unchosen if kind in unchosen.KINDS else generators).simulate(kind, n, number)


def interval_scores(name: str, low: np.ndarray, high: np.ndarray, truth: np.ndarray) -> dict:
    """Coverage, and the interval score: the width plus 20 times any miss."""
    miss = pd.Series(np.maximum(low - truth, 0) + np.maximum(truth - high, 0)).dropna()
    return {f"{name} covers": np.mean(miss == 0), f"{name} score": (high - low + 20 * miss).mean()}


def scores(kind: str, n: int, number: int, with_bcf: bool) -> dict:
    s, row = simulate(kind, n, number), {"kind": kind}
    trial = Trial.from_frame(s.X.assign(y=s.y, arm=s.arm), **ROLES)
    points = 18 if kind == "a binary outcome" else 1
    for name in ("direct", "simple"):
        advice = fit_rule(trial, name).recommend(s.new, accept="*")
        treated = (advice["recommended"] == "1").to_numpy()
        low, high = points * advice[["advantage_low", "advantage_high"]].to_numpy().T
        row[name] = s.regret(treated)
        row |= interval_scores(name, low, high, np.where(treated, s.benefit, -s.benefit))
    forest, _, forest_p = peers.grf(s.X, s.new, variances=True, y=s.y, arm=s.arm)
    effect, variance = forest.reshape(2, -1)
    low, high = points * (-effect + np.outer([-1.645, 1.645], np.sqrt(variance)))
    row |= {"grf": s.regret(effect < 0)} | interval_scores("grf", low, high, s.benefit)
    if with_bcf:
        row["BCF"] = s.regret(peers.bcf(s.X, s.new, s.y, s.arm) < 0)
    p, _ = find_modifiers(Adjusted.of(trial, 0), 0)
    return row | {"our test": p < 0.05, "test_calibration": forest_p < 0.05}


if __name__ == "__main__":
    os.environ["PYTHONWARNINGS"] = "ignore"
    for source, sizes in TRIALS.items():
        for n, trials in sizes.items():
            tasks = [
                (kind, n, k, "bcf" in sys.argv) for kind in source.KINDS for k in range(trials)
            ]
            rows = pd.DataFrame(run_tasks(scores, tasks, len(tasks), -1, "trial"))
            table = rows.groupby("kind", sort=False).mean()
            table.loc["all"] = table.mean()
            ratio = rows["direct"].mean() / rows["grf"].mean()
            error = (rows["direct"] - ratio * rows["grf"]).sem() / rows["grf"].mean()
            print(f"\nn = {n}: regret {ratio:.3f} times grf's (SE {error:.3f})")
            print(table.round(3).to_string(), flush=True)
