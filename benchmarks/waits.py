"""Everything else that a user waits for, and how it grows: python benchmarks/waits.py [word]"""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pai_adapt
import pandas as pd
from measure import measure
from pai_adapt.sources import ROOT

ROLES = {"outcome": "y", "treatment": "arm", "predictors": "x*", "better": "lower"}


def records(n: int, width: int, missing: float = 0.04, levels: int = 0) -> pd.DataFrame:
    """Simulated records from a generator that nothing was tuned on."""
    rng = np.random.default_rng(2)
    X = (rng.normal(size=(n, width)) + rng.normal(size=(n, 1))).round(3)
    arm = rng.integers(0, 2, n)
    y = (X[:, 0] + 0.3 * arm * X[:, 1] + 2 * rng.normal(size=n)).round(3)
    table = pd.DataFrame(np.where(rng.random(X.shape) < missing, np.nan, X)).add_prefix("x")
    if levels:
        table = table.assign(
            **{f"xc{k}": "c" + rng.integers(0, levels, n).astype(str) for k in range(10)}
        )
    return table.assign(arm=arm, y=y)


def analysis(
    n: int, width: int, missing: float, levels: int, repeats: int | None, part: str = "summary"
) -> tuple:
    table, evaluate = records(n, width, missing, levels), pai_adapt.evaluate_pai

    def work() -> object:
        return getattr(evaluate(pai_adapt.Trial.from_frame(table, **ROLES), repeats=repeats), part)

    return work, 1


def reading(suffix: str) -> tuple:
    import pyreadstat

    table, path = records(20_000, 50), Path(f"table.{suffix}")
    writers = {
        "csv": partial(table.to_csv, index=False),
        "xlsx": partial(table.to_excel, index=False),
        "parquet": table.to_parquet,
        "sav": partial(pyreadstat.write_sav, table),
        "dta": partial(pyreadstat.write_dta, table),
        "xpt": partial(pyreadstat.write_xport, table),
    }
    writers[suffix](path)
    return partial(pai_adapt.read_table, path), 1


def explaining() -> tuple:
    table = records(614, 57)
    rule = pai_adapt.fit_rule(pai_adapt.Trial.from_frame(table, **ROLES))
    return partial(pai_adapt.shap_values, rule, table), 1


def thresholds(count: int, timed: bool) -> tuple:
    rng = np.random.default_rng(2)
    risks = dict(zip(["old", "new"], rng.beta(2, 5, (2, 20_000)), strict=True))
    options = {"time": rng.exponential(5, 20_000), "horizon": 4} if timed else {}
    y, t = rng.random(20_000) < risks["new"], np.linspace(0.01, 0.9, count)
    return partial(pai_adapt.adapt_difference, risks, y, t, band=True, **options), 1


def command(*arguments: str) -> tuple:
    return partial(subprocess.run, [sys.executable, *arguments], check=True, capture_output=True), 1


def report(name: str, n: int, through_papermill: bool) -> tuple:
    settings = ROLES
    if name == "pai":
        records(n, 57 if n < 1000 else 15).to_csv("data.csv", index=False)
    elif name == "adapt":
        rng, settings = (
            np.random.default_rng(2),
            {"outcome": "y", "risks": "old,new", "threshold": "0.2"},
        )
        old, new = rng.beta(2, 5, (2, n))
        pd.DataFrame({"old": old, "new": new, "y": 1 * (rng.random(n) < new)}).to_csv(
            "data.csv", index=False
        )
    else:
        ratings, settings = pai_adapt.load_data("review/probast"), {}
        ratings.sample(n, replace=True, random_state=0).assign(study=range(n)).to_csv(
            "data.csv", index=False
        )
    if through_papermill:
        pairs = (settings | {"data": "data.csv", "overwrite": "True"}).items()
        notebook = str(ROOT / "notebooks" / "reports" / f"{name}.ipynb")
        return command(
            "-m", "papermill", notebook, "out.ipynb", *[w for pair in pairs for w in ("-p", *pair)]
        )
    return command(
        "-m",
        "pai_adapt",
        name,
        "data.csv",
        "--overwrite",
        *[f"--{k}={v}" for k, v in settings.items()],
    )


ROWS = [
    ("`import pai_adapt`", command, "-c", "import pai_adapt"),
    ("`pai-adapt --help`", command, "-m", "pai_adapt", "--help"),
    ("`pai-adapt pai --help`", command, "-m", "pai_adapt", "pai", "--help"),
    *[
        (f"reading 20,000 × 52 as {s}", reading, s)
        for s in ["csv", "xlsx", "sav", "dta", "xpt", "parquet"]
    ],
    ("SHAP for 200 patients, with its import", explaining),
    *[
        (f"{name} report, {n:,} rows, {how}", report, name, n, how == "papermill")
        for name, n in [
            ("pai", 614),
            ("pai", 30_000),
            ("adapt", 1_000),
            ("adapt", 1_000_000),
            ("probast", 60),
        ]
        for how in ("command", "papermill")
    ],
    *[
        (
            f"differences with bands, 20,000 rows, {count:,} thresholds"
            + (", event times" if timed else ""),
            thresholds,
            count,
            timed,
        )
        for timed in (False, True)
        for count in (100, 1000)
    ],
    ("direct, 100 × 5, 614 × 57", analysis, 614, 57, 0.04, 0, 100),
    ("direct, 614 × 20 and ten categories of 200 levels", analysis, 614, 20, 0.04, 200, None),
    ("direct, 2 × 5, 614 × 300, 20% missing", analysis, 614, 300, 0.2, 0, 2),
    ("the same, for the verdict alone", analysis, 614, 300, 0.2, 0, 2, "verdict"),
    ("direct, 2 × 5, 10,000 × 100", analysis, 10_000, 100, 0.04, 0, 2),
    ("direct, 20 × 5, 10,000 × 100", analysis, 10_000, 100, 0.04, 0, 20),
    ("direct, 2 × 5, 100,000 × 100", analysis, 100_000, 100, 0.04, 0, 2),
]

if __name__ == "__main__":
    os.environ["TQDM_DISABLE"] = "1"
    print("| Work | Seconds | Peak MB |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for name, prepare, *arguments in ROWS:
            if " ".join(sys.argv[1:]) in name:
                seconds, peak = measure(prepare, *arguments)
                print(f"| {name} | {seconds:.3g} | {peak:,.0f} |", flush=True)
        os.chdir(ROOT)
