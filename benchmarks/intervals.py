"""How often the 95% intervals for ADAPT hold the truth: python benchmarks/intervals.py"""

import sys

import numpy as np
import pandas as pd
from pai_adapt import adapt_curve, adapt_difference
from pai_adapt.parallel import run_tasks
from scipy import special

N, SIMULATIONS = 500, 1000
THRESHOLDS = np.arange(1, 100) / 100
SHOWN = [0.01, 0.05, 0.1, 0.2, 0.5, 0.8, 0.99]
# The intercept of the true log odds.
DESIGNS = {
    "common outcome": -1.0,
    "rare outcome": -4.8,
    "case-control": -3.0,
    "competing risks": -1.0,
    "30 clusters": -1.0,
    "125 clusters": -1.0,
}


def risks_of(design: str, n: int, rng: np.random.Generator) -> pd.DataFrame:
    """Two models of simulated patients. The new one gives the true risk."""
    x, z = rng.standard_normal((2, n))
    return pd.DataFrame({"old": DESIGNS[design] + x, "new": DESIGNS[design] + x + z}).apply(
        special.expit
    )


def truth_of(design: str) -> tuple[dict, float]:
    risks = risks_of(design, 2_000_000, np.random.default_rng(0))
    p = risks["new"].to_numpy()
    old, new = (
        np.array([np.where(r > t, p - t, t - p).mean() for t in THRESHOLDS])
        for r in risks.to_numpy().T
    )
    null = np.abs(p.mean() - THRESHOLDS)
    return {"ADAPT": new, "new − old": new - old, "new − null": new - null}, p.mean()


def simulate(design: str, number: int, truths: dict, prevalence: float) -> list[dict]:
    rng, options = np.random.default_rng([1, number]), {}
    risks = risks_of(design, 20 * N if design == "case-control" else N, rng)
    y = rng.random(len(risks)) < risks["new"]
    if design.endswith("clusters"):  # Rows of a cluster share half of each predictor and of chance.
        cluster = np.arange(N) % int(design.split()[0])
        x, z, luck = (
            rng.standard_normal((3, N)) + rng.standard_normal((3, N))[:, cluster]
        ) / 2**0.5
        risks = pd.DataFrame({"old": x - 1, "new": x + z - 1}).apply(special.expit)
        y, options = special.ndtr(luck) < risks["new"], {"cluster": cluster}
    while not y.any():  # A sample without events is refused, so it has no interval to check.
        y = rng.random(len(risks)) < risks["new"]
    if design == "case-control":
        rows = y.groupby(y).head(N // 2).index
        risks, y, options = risks.loc[rows], y[rows], {"prevalence": prevalence}
    if design == "competing risks":
        ends, censored = (
            np.where(y, rng.uniform(0, 5, N), rng.exponential(15, N)),
            rng.uniform(0, 15, N),
        )
        y = np.where(censored < ends, 0, np.where(y, 1, 2))
        options = {"event": 1, "time": np.minimum(ends, censored), "horizon": 5}
    curve = adapt_curve(risks["new"], y, THRESHOLDS, band=True, **options)
    pairs = adapt_difference(risks, y, THRESHOLDS, band=True, **options).query("model == 'new'")
    tables = {"ADAPT": curve.rename(columns={"adapt_low": "low", "adapt_high": "high"})}
    tables |= {f"new − {name}": rows for name, rows in pairs.groupby("reference")}
    covered = []
    for name, table in tables.items():
        inside = (table["low"] <= truths[name]) & (truths[name] <= table["high"])
        band = ((table["band_low"] <= truths[name]) & (truths[name] <= table["band_high"])).all()
        at = dict(zip(THRESHOLDS, inside, strict=True))
        covered.append({"quantity": name, **{f"t = {t}": at[t] for t in SHOWN}, "band": band})
    return covered


if __name__ == "__main__":
    print(f"| Design | Quantity | {' | '.join(f't = {t}' for t in SHOWN)} | Band |\n{'|---' * 10}|")
    for design in sys.argv[1:] or DESIGNS:
        truths, prevalence = truth_of(design)
        tasks = [(design, number, truths, prevalence) for number in range(SIMULATIONS)]
        rows = [
            row for rows in run_tasks(simulate, tasks, len(tasks), -1, "sample") for row in rows
        ]
        for quantity, shares in pd.DataFrame(rows).groupby("quantity").mean().iterrows():
            cells = " | ".join(f"{100 * share:.1f}" for share in shares)
            print(f"| {design} ({prevalence:.0%}) | {quantity} | {cells} |", flush=True)
