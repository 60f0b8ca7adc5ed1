"""Intervals for patients, and risks with nothing to find: python benchmarks/advantage.py

All outcomes are simulated. It needs Rscript with grf on the path.
"""

import generators
import numpy as np
import pandas as pd
import peers
from pai_adapt import Trial, fit_rule
from pai_adapt.parallel import run_tasks

TRIALS, NEW = {400: 10, 3000: 2}, 500
ROLES = {"outcome": "y", "treatment": "arm", "predictors": "*", "better": "lower", "accept": "*"}


def scored(low: np.ndarray, high: np.ndarray, truth: np.ndarray) -> list[float]:
    """Coverage, and the interval score: the width plus 20 times any miss."""
    miss = np.maximum(low - truth, 0) + np.maximum(truth - high, 0)
    return [np.mean(miss == 0), np.mean(high - low + 20 * miss)]


def intervals(kind: str, n: int, number: int) -> list[float]:
    s = generators.simulate(kind, n, number)
    trial, unit = Trial.from_frame(s.X.assign(y=s.y, arm=s.arm), **ROLES), 18 ** ("binary" in kind)
    new, truth, row = s.new[:NEW], s.benefit[:NEW], []
    for pipeline in ("direct", "simple"):
        advice = fit_rule(trial, pipeline).recommend(new, accept="*")
        low, high = unit * advice[["advantage_low", "advantage_high"]].to_numpy().T
        row += scored(low, high, np.where(advice["recommended"] == "1", truth, -truth))
    effect, variance = peers.grf(s.X, new, variances=True, y=s.y, arm=s.arm)[0].reshape(2, -1)
    margin = 1.645 * np.sqrt(variance)
    return row + scored(unit * (-effect - margin), unit * (-effect + margin), truth)


def highest_risk(number: int) -> float:
    """600 real patients' predictors, and a risk of 5% for everyone."""
    s = generators.simulate("nothing to find", 600, number)
    y = 1 * (np.random.default_rng([number, 5]).random(600) < 0.05)
    rule = fit_rule(Trial.from_frame(s.X.assign(y=y, arm=s.arm), **ROLES))
    return rule.recommend(s.X, accept="*").filter(like="predicted").max(axis=None)


if __name__ == "__main__":
    risks = [*run_tasks(highest_risk, [(k,) for k in range(400)], 400, -1, "trial")]
    print("The highest risk: median and greatest", np.quantile(risks, [0.5, 1]), flush=True)
    for n, trials in TRIALS.items():
        tasks = [(kind, n, k) for kind in generators.KINDS for k in range(trials)]
        names = pd.MultiIndex.from_product([["direct", "simple", "grf"], ["covered", "score"]])
        rows = [*run_tasks(intervals, tasks, len(tasks), -1, "trial")]
        table = pd.DataFrame(rows, [kind for kind, _, _ in tasks], names)
        table = table.groupby(level=0, sort=False).mean()
        table.loc["all"] = table.mean()
        print(n, table.round(3).to_string(), sep="\n", flush=True)
