"""Regret and power beside grf and BCF: python benchmarks/regret.py

It needs stochtree, and Rscript with grf on the path.
"""

import os

import generators
import pandas as pd
import peers
from pai_adapt import Trial, evaluate_pai, fit_rule
from pai_adapt.parallel import run_tasks

TRIALS = {400: 15, 3000: 3}
ROLES = {"outcome": "y", "treatment": "arm", "predictors": "*", "better": "lower", "accept": "*"}


def scores(kind: str, n: int, number: int) -> dict:
    s = generators.simulate(kind, n, number)
    trial = Trial.from_frame(s.X.assign(y=s.y, arm=s.arm), **ROLES)
    advice = fit_rule(trial).recommend(s.new, accept="*")["recommended"]
    forest, _, forest_p = peers.grf(s.X, s.new, y=s.y, arm=s.arm)
    return {
        "kind": kind,
        "n": n,
        "direct": s.regret((advice == "1").to_numpy()),
        "grf": s.regret(forest < 0),
        "BCF": s.regret(peers.bcf(s.X, s.new, s.y, s.arm) < 0),
        "our test": evaluate_pai(trial, repeats=1, n_jobs=1).summary["heterogeneity_p"] < 0.05,
        "test_calibration": forest_p < 0.05,
    }


if __name__ == "__main__":
    os.environ["PYTHONWARNINGS"] = "ignore"
    tasks = [(kind, n, k) for n in TRIALS for kind in generators.KINDS for k in range(TRIALS[n])]
    rows = pd.DataFrame(run_tasks(scores, tasks, len(tasks), -1, "trial"))
    learners = ["direct", "grf", "BCF"]
    print(f"| What moderates the effect | {' | '.join(learners)} |\n{'|---' * 4}|")
    for kind, cell in [*rows.groupby("kind", sort=False), ("**all**", rows)]:
        means = cell.groupby("n")[learners].mean()
        print(f"| {kind} |", " | ".join("{:.2f} / {:.2f}".format(*means[k]) for k in learners), "|")
    for n, cell in rows.groupby("n"):
        ratio = cell["direct"].mean() / cell[learners[1:]].mean().min()
        error = (cell["direct"] - ratio * cell["grf"]).sem() / cell["grf"].mean()
        print(f"\nn = {n}: direct / the better peer = {ratio:.3f} (SE {error:.3f})")
        tests = cell.groupby(cell["kind"] != generators.KINDS[0])[["our test", "test_calibration"]]
        print(tests.mean().rename_axis("effects differ"))
