"""Each piece of work beside its baseline, on the same cores: python benchmarks/speed.py [word]"""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import generators
import numpy as np
import pai_adapt
import pandas as pd
import peers
from joblib import Parallel, cpu_count, delayed
from measure import Seconds, measure

THRESHOLDS = np.arange(100) / 100


def trial_of(n: int, missing: float) -> Any:
    return pai_adapt.simulate_trial((n // 2, n - n // 2), missing=missing, seed=1).trial


def cross_validation(ours: bool, variant: str, n: int, missing: float, warm: bool = False) -> tuple:
    """Ours runs all 500 folds, starting its workers unless `warm`. The baseline is scaled up."""
    trial = trial_of(n, missing)
    if ours:
        regressor = variant if variant in ("tuned", "forest") else "ridge"
        pipeline, evaluate = "mixed" if variant == "mixed" else "advanced", pai_adapt.evaluate_pai
        if warm:
            evaluate(trial, pipeline, repeats=2)
        return lambda: evaluate(trial, pipeline, regressor=regressor).summary, 1
    import stock

    def run(folds: int) -> None:
        task = delayed(stock.fold)
        Parallel(-1)(
            task(trial.predictors, trial.arm, trial.outcome.to_numpy(), k, variant)
            for k in range(folds)
        )

    folds = cpu_count() * (4 if missing or variant == "tuned" else 50)
    run(2 * cpu_count())
    return lambda: run(folds), 500 / folds


def rule(ours: bool, n: int) -> tuple:
    """R reports grf's own fitting time, so that starting R is not counted."""
    s = generators.simulate("a step", n, 0)
    if ours:
        roles = {"outcome": "y", "treatment": "arm", "predictors": "*", "better": "lower"}
        trial = pai_adapt.Trial.from_frame(s.X.assign(y=s.y, arm=s.arm), accept="*", **roles)
        return lambda: pai_adapt.fit_rule(trial), 1
    return lambda: Seconds(peers.grf(s.X, s.new[:5], cpu_count(), y=s.y, arm=s.arm)[1]), 1


def reading(ours: bool) -> tuple:
    path = Path(tempfile.gettempdir(), "pai-adapt-benchmark.csv")
    trial_of(50_000, 0.04).predictors.iloc[:, :40].to_csv(path, index=False)
    read = pai_adapt.read_table if ours else pd.read_csv
    return lambda: read(path), 1


def curve(ours: bool, n: int, timed: bool) -> tuple:
    rng = np.random.default_rng(1)
    risk = rng.beta(2, 5, n)
    event, end = rng.exponential(-5 / np.log1p(-risk)), rng.uniform(0, 15, n) if timed else 5
    table = pd.DataFrame({"risk": risk, "y": 1 * (event < end), "time": np.minimum(event, end)})
    if ours:
        options = {"time": table["time"], "horizon": 5} if timed else {}
        adapt_curve = pai_adapt.adapt_curve
        return lambda: adapt_curve(table["risk"], table["y"], THRESHOLDS, **options), 1
    import dcurves

    options = {"time": 5, "time_to_outcome_col": "time"} if timed else {}
    return lambda: dcurves.dca(table, "y", ["risk"], THRESHOLDS, **options), 1


ROWS = [
    *[
        (f"{variant}, 100 × 5, n = {n}", "stock pipeline", 100, cross_validation, variant, n, 0.04)
        for variant in ("advanced", "mixed")
        for n in (261, 614)
    ],
    *[
        (
            f"{variant}, n = 614, workers running",
            "stock pipeline",
            100,
            cross_validation,
            variant,
            614,
            0.04,
            True,
        )
        for variant in ("advanced", "mixed")
    ],
    ("advanced, complete data", "stock `Pipeline`", 2, cross_validation, "ridge", 614, 0),
    ("tuned ridge, complete data", "`GridSearchCV`", 5, cross_validation, "tuned", 614, 0),
    ("forest, 4% missing", "stock pipeline", 5, cross_validation, "forest", 614, 0.04),
    *[(f"`fit_rule`, n = {n:,}", "grf", 10, rule, n) for n in (400, 3000)],
    ("`read_table`, 50,000 × 40", "`pandas.read_csv`", 0.2, reading),
    *[
        (f"`adapt_curve`, {10**k:,} rows", "`dcurves.dca`", 20, curve, 10**k, False)
        for k in range(3, 7)
    ],
    ("time to event, 100,000 rows", "`dcurves.dca`", 20, curve, 100_000, True),
]

if __name__ == "__main__":
    os.environ |= {"PYTHONWARNINGS": "ignore", "TQDM_DISABLE": "1"}
    print(
        "| Work | Baseline | Ours (s) | Baseline (s) | Ratio | Target | Peak MB, ours / baseline |"
    )
    print("|---|---|---|---|---|---|---|")
    for name, baseline, target, prepare, *arguments in ROWS:
        if " ".join(sys.argv[1:]) in name:
            (ours, our_peak), (theirs, their_peak) = (
                measure(prepare, side, *arguments) for side in (True, False)
            )
            print(
                f"| {name} | {baseline} | {ours:.3g} | {theirs:.3g} | {theirs / ours:.3g}× | "
                f"{target}× | {our_peak:,.0f} / {their_peak:,.0f} |",
                flush=True,
            )
