"""The average effect under dropout, beside a mixed model: python benchmarks/dropout.py [trials]

All trials are simulated. It needs Rscript with lme4 on the path.
"""

import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from pai_adapt import Trial
from pai_adapt.pai.measures.effects import Adjusted
from pai_adapt.parallel import run_tasks
from scipy.special import expit

EFFECT = -2.0
# The effect at the last visit, with every predictor and a random intercept, or slope too.
R = """
library(lme4)
for (name in sort(list.files(pattern = "csv$"))) {{
  d <- read.csv(name); d$visit <- relevel(factor(d$month), as.character(max(d$month)))
  fit <- lmer(y ~ arm * visit + y0 + x0 + x1 + x2 + x3 + x4 + x5 + ({random} | id), d,
              control = lmerControl(calc.derivs = FALSE))
  cat(fixef(fit)["arm"], sqrt(vcov(fit)["arm", "arm"]), "\\n")
}}
"""


class Cell(NamedTuple):
    """`course` is how patients differ: by a level, a slope too, or as no mixed model here has."""

    n: int
    visits: int
    lost: float
    course: str = "level"
    missed: float = 0.1

    def simulate(self, number: int) -> pd.DataFrame:
        """Those whose latest recorded score is bad tend to leave, and more so in one arm."""
        rng, n = np.random.default_rng([self.n, self.visits, number]), self.n
        X, arm = rng.normal(size=(n, 6)), np.arange(n) % 2
        level, time = rng.normal(0, 3, n), np.arange(1, self.visits + 1) / self.visits
        baseline = 15 + level + X[:, 0] + rng.normal(0, 2.5, n)
        y = (15 + level + X[:, :2] @ [1, 0.7])[:, None] + np.outer(EFFECT * arm - 3, time**0.5)
        y += rng.normal(0, 2.5, y.shape)
        if self.course == "slope":
            y += np.outer(rng.normal(0, 2.5, n), time)
        if self.course == "wrong":  # Skewed drift, larger in one arm, and an effect that varies.
            steps = (rng.gamma(2, 1, y.shape) - 2) * (2 + arm[:, None]) / self.visits**0.5
            y += steps.cumsum(axis=1) + np.outer(2 * arm * X[:, 2] + X[:, 3] ** 2 - 1, time)
        y[rng.random(y.shape) < self.missed * (time < 1)] = np.nan
        before = pd.DataFrame(np.column_stack([baseline, y[:, :-1]])).ffill(axis=1).to_numpy()
        urge = (before - before.mean(axis=0)) / before.std(axis=0) * (0.3 + 0.5 * arm[:, None])
        usual = 1 - (1 - self.lost) ** (1 / self.visits)
        left = rng.random(y.shape) < expit(np.log(usual / (1 - usual)) + urge)
        y[left.cumsum(axis=1) > 0] = np.nan
        scores = pd.DataFrame(np.column_stack([baseline, y])).add_prefix("y")
        return pd.DataFrame(X).add_prefix("x").assign(arm=arm).join(scores)


CELLS = [
    Cell(100, 2, 0.2),
    Cell(100, 4, 0.5),
    Cell(100, 18, 0.5),
    Cell(250, 12, 0.45),
    Cell(250, 6, 0.3, "slope"),
    Cell(400, 18, 0.5, "slope"),
    Cell(1000, 2, 0.5),
    Cell(1000, 8, 0.5),
    Cell(400, 6, 0.4, "wrong"),
]


def ours(cell: Cell, number: int) -> list[float]:
    table = cell.simulate(number)
    roles = {"outcome": f"y{cell.visits}", "earlier": list(table.filter(regex="y[1-9]"))[:-1]}
    trial = Trial.from_frame(
        table, treatment="arm", predictors="x*,y0", better="lower", accept="*", **roles
    )
    effect = Adjusted.of(trial, number).effect(1, 0)
    return [effect["effect"], effect["low"] < EFFECT < effect["high"], table.iloc[:, -1].count()]


def mixed(cell: Cell, numbers: range) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        for number in numbers:
            wide = cell.simulate(number).reset_index(names="id")
            long = wide.melt(list(wide.loc[:, :"y0"]), var_name="month", value_name="y").dropna()
            long["month"] = long["month"].str[1:]
            long.to_csv(Path(folder, f"{number:05}.csv"), index=False)
        script = R.format(random="month" if cell.course == "slope" else 1)
        done = subprocess.run(
            ["Rscript", "-e", script], cwd=folder, capture_output=True, check=True
        )
    return np.array(done.stdout.split(), dtype=float).reshape(-1, 2)


if __name__ == "__main__":
    trials = int(sys.argv[1]) if sys.argv[1:] else 400
    print("Patients, visits, course, lost, SD and bias over the mixed model's SD, two coverages")
    for cell in CELLS:
        tasks = [(cell, number) for number in range(trials)]
        effect, covered, stayed = np.transpose([*run_tasks(ours, tasks, trials, -1, "trial")])
        batches = [(cell, range(first, trials, 10)) for first in range(10)]
        theirs, errors = np.vstack([*run_tasks(mixed, batches, 10, -1, "batch")]).T
        print(
            f"| {cell.n:,} | {cell.visits} | {cell.course} | {1 - stayed.mean() / cell.n:.0%} | "
            f"{effect.std() / theirs.std():.2f} | {(effect.mean() - EFFECT) / theirs.std():.2f} | "
            f"{covered.mean():.1%} | {np.mean(abs(theirs - EFFECT) < 1.96 * errors):.1%} |",
            flush=True,
        )
