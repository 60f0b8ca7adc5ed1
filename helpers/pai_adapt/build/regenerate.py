"""Recompute the stored simulation results, resuming where an earlier run stopped."""

import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
from joblib import Memory

from pai_adapt.errors import require_count
from pai_adapt.pai import study
from pai_adapt.parallel import on_cluster
from pai_adapt.sources import PACKAGE, ROOT, fingerprint


def regenerate(output_dir: Path, trials: int | None, n_jobs: int, scheduler: str | None) -> None:
    """Write `simulation_<study>.csv`, and each scenario's first trial to compare a rerun with."""
    if trials is not None:
        require_count(trials, "trials", 1, 100_000)
    # Finished trials are reused only while the code that produced them is unchanged.
    inputs = [*PACKAGE.rglob("*.py"), *(ROOT / "data" / "simulated").rglob("*.csv")]
    unfinished = output_dir.resolve() / ".unfinished"
    cached = Memory(unfinished / fingerprint(inputs), verbose=0).cache(study.run_trial)
    tables, first_trials = {}, []
    with on_cluster(scheduler):
        for name, scenarios in study.STUDIES.items():
            scenarios = [replace(each, trials=trials or each.trials) for each in scenarios]
            rows = study.run_study(scenarios, n_jobs, cached)
            tables[name] = study.summarise(rows)
            first_trials.append(rows[rows["trial"] == 0].assign(study=name))
    for name, table in (tables | {"first_trials": pd.concat(first_trials)}).items():
        table.to_csv(output_dir / f"simulation_{name}.csv", index=False, float_format="%.6g")
    shutil.rmtree(unfinished)
