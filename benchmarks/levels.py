"""How often the tests err, and their power, in simulated trials: python benchmarks/levels.py [word]

In every cell but the last three, everyone has the same effect. A number after the word sets the
repetitions of cross-validation. The default is one, which is the hardest case.
"""

import sys
from typing import NamedTuple

import numpy as np
import pandas as pd
from pai_adapt import Trial, compare_pipelines
from pai_adapt.parallel import run_tasks
from scipy.special import expit

TRIALS, POWER_TRIALS = 1000, 300


class Cell(NamedTuple):
    """With `risks`, the outcome is binary. `moderated` is the SD of the effect between patients."""

    n: int
    share_b: float = 0.5
    risks: tuple[float, float] | None = None
    noise_b: float = 1.0
    lost: float = 0.0
    therapists: int = 0
    moderated: float = 0.0

    def simulate(self, number: int) -> pd.DataFrame:
        """Ten scores, and ten conditions that 3% have."""
        rng, n = np.random.default_rng([self.n, number]), self.n
        X = np.hstack([rng.normal(size=(n, 10)), rng.random((n, 10)) < 0.03])
        arm = rng.permutation(np.arange(n) < self.share_b * n) * 1
        y = 0.5 * X[:, 0] + (arm - 0.5) * self.moderated * X[:, 1]
        y += (rng.gamma(2, 1, n) - 2) / 2**0.5 * np.where(arm, self.noise_b, 1)
        table = pd.DataFrame(X).add_prefix("x").assign(arm=arm)
        if self.therapists:
            seen_by = rng.integers(0, self.therapists, n)
            y += arm * rng.normal(0, 0.35, self.therapists)[seen_by]
            table["therapist"] = np.where(arm, seen_by, np.nan)
        if self.risks:
            risk = np.take(self.risks, arm) + (arm - 0.5) * self.moderated * np.sign(X[:, 1])
            y = 1.0 * (rng.random(n) < risk)
        leaves = rng.random(n) < 2 * self.lost * expit(np.where(arm, 1.5, -0.5) * X[:, 0])
        return table.assign(y=np.where(leaves, np.nan, y))


CELLS = {
    "risks of 5% and 30%, 1:2": Cell(600, 2 / 3, (0.05, 0.3)),
    "risks of 30% and 5%, 1:2": Cell(600, 2 / 3, (0.3, 0.05)),
    "a risk of 5% in both arms, 1:2": Cell(600, 2 / 3, (0.05, 0.05)),
    "three times the SD in the smaller arm, 3:1": Cell(400, 0.25, noise_b=3),
    "35% lost by prognosis and arm, 1:2": Cell(450, 2 / 3, lost=0.35),
    "ten therapists in one arm": Cell(300, therapists=10),
    "power: a score": Cell(400, moderated=0.4),
    "power: a score, 1:2": Cell(400, 2 / 3, moderated=0.4),
    "power: a risk of 25%": Cell(600, risks=(0.25, 0.25), moderated=0.14),
}


def findings(cell: Cell, number: int, repeats: int) -> list[bool]:
    roles = {"outcome": "y", "treatment": "arm", "predictors": "x*", "better": "lower"}
    cluster = "therapist" if cell.therapists else None
    trial = Trial.from_frame(cell.simulate(number), cluster=cluster, accept="*", **roles)
    results = compare_pipelines(trial, ["direct", "advanced"], 5, repeats, number, n_jobs=1)
    result = results["direct"]
    truth = np.diff(cell.risks or (0, 0)).item()
    return [
        *(each.verdict == "helps" for each in results.values()),
        result.summary["heterogeneity_p"] < 0.05,
        result.modifiers["p_adjusted"].min() < 0.05,
        result.effects["low"].iloc[1] < truth < result.effects["high"].iloc[1],
    ]


if __name__ == "__main__":
    word, repeats = "".join(sys.argv[1:2]), int("".join(sys.argv[2:]) or 1)
    print("| Design | Direct helps | Advanced helps | Global test | Any predictor | Coverage |")
    for name, cell in CELLS.items():
        if word in name:
            tasks = [
                (cell, number, repeats)
                for number in range(POWER_TRIALS if cell.moderated else TRIALS)
            ]
            rates = np.mean([*run_tasks(findings, tasks, TRIALS, -1, "trial")], axis=0)
            print(f"| {name} |", " | ".join(f"{100 * rate:.1f}" for rate in rates), "|", flush=True)
