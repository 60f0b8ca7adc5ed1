"""Times to event and repeated visits, all simulated: python benchmarks/follow_up.py [word]

The regret part needs Rscript with grf on the path.
"""

import sys
import time
from collections.abc import Callable

import generators
import numpy as np
import pandas as pd
import peers
from pai_adapt import Trial, evaluate_pai, fit_rule
from pai_adapt.parallel import run_tasks
from scipy.special import expit

TRIALS, N, HORIZON = 400, 400, 3.0
ROLES = {"treatment": "arm", "predictors": "*", "better": "lower", "accept": "*"}
TIMED = {"outcome": "status", "time": "time", "horizon": HORIZON, "better": "later"}
# Rates of censoring that hide about this share of all event times.
CENSORING = {"30%": 0.13, "70%": 1.1}
KINDS = [
    "three linear moderators",
    "a rare marker",
    "the site",
    "a product",
    "two conditions at once",
    "a step",
    "a U shape",
]


def false_help(level: str, dependent: bool, number: int) -> tuple[bool, float]:
    """The arms are equal. Censoring may be twice as fast in one, and follow the prognosis."""
    rng = np.random.default_rng([number, dependent, 1])
    X, arm = pd.DataFrame(rng.normal(size=(N, 10))).add_prefix("x"), np.arange(N) % 2
    event = rng.exponential(np.exp(-0.7 * X["x0"] - 0.4 * X["x1"]) / 0.4)
    rate = CENSORING[level] * (np.where(arm, 1.3 * np.exp(0.6 * X["x0"]), 0.65) if dependent else 1)
    leaves = rng.exponential(1 / rate, N)
    table = X.assign(arm=arm, status=1 * (event < leaves), time=np.minimum(event, leaves))
    horizon = table.groupby("arm")["time"].quantile(0.9).min().clip(max=HORIZON)
    trial = Trial.from_frame(table, **ROLES | TIMED | {"horizon": horizon})
    return evaluate_pai(trial, repeats=1, seed=number, n_jobs=1).verdict == "helps", 1 - table[
        "status"
    ].mean()


def regret(kind: str, number: int) -> list[float]:
    """The regret benchmark's patients, with its benefit on the log hazard and 35% censored."""
    s, rng = generators.simulate(kind, N, number), np.random.default_rng([number, 2])
    rates = 0.35 * np.exp((s.losses - s.losses.mean()) / 8)
    event, leaves = rng.exponential(1 / rates[range(N), s.arm]), rng.uniform(0.5, 8, N)
    ended, seen = 1 * (event < leaves), np.minimum(event, leaves)
    free = (1 - np.exp(-HORIZON * rates[N:])) / rates[N:]
    trial = Trial.from_frame(s.X.assign(arm=s.arm, status=ended, time=seen), **ROLES | TIMED)
    start = time.perf_counter()
    rule = fit_rule(trial)
    ours = time.perf_counter() - start
    effects, theirs, _ = peers.grf(s.X, s.new, horizon=HORIZON, y=seen, arm=s.arm, event=ended)
    chosen = [rule.recommend(s.new, accept="*")["recommended"] == "1", effects > 0]
    return [
        *(np.mean(free.max(axis=1) - free[range(len(free)), 1 * each]) for each in chosen),
        ours,
        theirs,
    ]


def dropout(number: int) -> list[float]:
    """Errors of the effect and of the gain, and whether their intervals hold the truth."""
    rng = np.random.default_rng([number, 3])
    X, arm = pd.DataFrame(rng.normal(size=(N, 5))).add_prefix("x"), np.arange(N) % 2
    benefit = 1 + 4 * X["x0"].to_numpy()
    scores = (
        20
        + 2 * X[["x1"]].to_numpy()
        + rng.normal(0, 3, (N, 3)).cumsum(axis=1)
        - np.outer(arm * benefit, [0.4, 0.8, 1])
    )
    leaves = rng.random((N, 2)) < 0.04 + 0.55 * arm[:, None] * expit((scores[:, :2] - 21) / 2.5)
    scores[:, 1:][leaves.cumsum(axis=1) > 0] = np.nan
    table, row = X.assign(arm=arm, y1=scores[:, 0], y2=scores[:, 1], y3=scores[:, 2]), []
    for earlier in ("y1,y2", None):
        trial = Trial.from_frame(
            table, outcome="y3", earlier=earlier, **ROLES | {"predictors": "x*"}
        )
        result = evaluate_pai(trial, repeats=1, seed=number, n_jobs=1)
        # The truth is that of the rules as fitted, in all patients, whether they stayed or not.
        moved = result.held_out[0].recommended - result.held_out[0].best_arm
        gain, effect, measures = np.mean(moved * benefit), result.effects.iloc[1], result.measures
        row += [effect["effect"] + 1, effect["low"] < -1 < effect["high"]]
        row += [
            measures["gain"] - gain,
            measures["gain_low"] - 1e-9 < gain < measures["gain_high"] + 1e-9,
        ]
    return row


def table_of(function: Callable, tasks: list[tuple]) -> np.ndarray:
    return np.array([*run_tasks(function, tasks, len(tasks), -1, "trial")], dtype=float)


if __name__ == "__main__":
    parts = sys.argv[1:] or ["regret", "verdicts", "visits"]
    if "regret" in parts:
        rows = table_of(regret, [(kind, k) for kind in KINDS for k in range(9)])
        print(
            pd.DataFrame(rows[:, :2], np.repeat(KINDS, 9), ["direct", "grf"])
            .groupby(level=0, sort=False)
            .mean()
            .round(3)
        )
        means = rows.mean(axis=0)
        print(
            means[:2].round(4),
            f"regret {means[0] / means[1]:.2f} times grf's; {means[3] / means[2]:.0f} times as "
            "fast",
            flush=True,
        )
    for level in CENSORING if "verdicts" in parts else []:
        for dependent in (False, True):
            helps, censored = table_of(
                false_help, [(level, dependent, k) for k in range(TRIALS)]
            ).mean(axis=0)
            print(
                f"{censored:.0%} censored, dependent {dependent}: helps in {helps:.1%}", flush=True
            )
    if "visits" in parts:
        rows = table_of(dropout, [(k,) for k in range(TRIALS)])
        names = ["bias of effect", "its coverage", "bias of gain", "its coverage"]
        print(
            pd.DataFrame(
                np.r_[rows.mean(axis=0), rows.std(axis=0) / TRIALS**0.5].reshape(4, 4),
                ["all visits", "last visit alone", "SE", "SE"],
                names,
            ).round(3)
        )
