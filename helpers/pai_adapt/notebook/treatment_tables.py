"""Tables that describe a trial and its analysis, for a manuscript."""

from itertools import combinations

import pandas as pd

from pai_adapt.pai.outcomes import TimeToEvent
from pai_adapt.pai.result import PaiResult
from pai_adapt.plots.style import number


def results_table(result: PaiResult) -> pd.DataFrame:
    """For a journal: each arm's outcome, every pair's effect sizes, and the gain."""
    trial, digits, rows = result.trial, result.trial.digits, {}
    timed = isinstance(trial.kind, TimeToEvent)
    names = {
        "mean_difference": "mean difference",
        "hedges_g": "Hedges' g",
        "risk_difference": "risk difference at the horizon" if timed else "risk difference",
        "risk_ratio": "risk ratio",
        "odds_ratio": "odds ratio",
        "hazard_ratio": "hazard ratio",
    }
    for position, (arm, row) in enumerate(result.effects.iterrows()):
        known = trial.history.iloc[:, -1][trial.arm == position].count()
        group = f"{arm} (n = {known:,})"
        if "events" in row:
            share = 1 - row["event_free"] if timed else row["mean"]
            rows[group, "events (risk)"] = f"{row['events']:,.0f} ({share:.1%})"
        if timed:
            rows[group, "restricted mean"] = number(row["mean"], digits)
        elif "sd" in row:
            mean, sd = number(row["mean"], digits), number(row["sd"], digits)
            rows[group, "mean (SD)"] = f"{mean} ({sd})"
    for rival, arm in combinations(range(len(trial.arms)), 2):
        pair = f"{trial.arms[arm]} against {trial.arms[rival]}"
        adjusted = pd.Series(result.adjusted.effect(arm, rival))[["effect", "low", "high"]]
        rows[pair, f"adjusted {trial.kind.contrast}"] = number(adjusted, digits)
        for measure, size in result.pairs[arm, rival].items():
            shown = {"mean_difference": digits, "risk_difference": 3}.get(measure, 2)
            rows[pair, names[measure]] = number(size, shown)
    gain = result.measures[["gain", "gain_low", "gain_high"]]
    if result.testable and number(gain["gain_low"], digits) != number(gain["gain_high"], digits):
        rows["the rule", "gain (90% interval)"] = number(gain, digits)
    cells = pd.Series(rows, name="estimate (95% interval)")
    table = cells.rename_axis(["group", "measure"]).reset_index()
    return table.assign(group=table["group"].mask(table["group"].duplicated(), ""))


def paper_table(results: dict[str, PaiResult]) -> pd.DataFrame:
    """The paper's Table 2, a column per result: means over repetitions, with SDs in brackets."""
    labels = {
        "mean_abs_pai": "mean |PAI|",
        "difference": "non-optimal − optimal",
        "cohens_d": "Cohen's d",
        "cohens_d_top50": "d, top half",
        "mae": "MAE",
        "rmse": "RMSE",
        "correlation": "r",
    }
    table = {}
    for name, result in results.items():
        runs, summary, cells = result.repetitions, result.measures, {}
        digits = result.trial.digits
        for key, label in labels.items():
            mean, sd = runs[key].mean(), runs[key].std()
            shown = 2 if key.startswith(("cohens_d", "corr")) else digits
            cells[label] = number(mean, shown) + ("" if pd.isna(sd) else f" ({number(sd, shown)})")
        for suffix, label in {"": "Student's test", "_welch": "Welch's test"}.items():
            share, p = summary[f"share_significant{suffix}"], runs[f"p{suffix}"].iloc[0]
            tested = p_value(p) if len(runs) == 1 else f"{share:.0%} significant"
            cells[label] = "–" if pd.isna(share) else tested
        gain, low, high = (number(summary[f"gain{end}"], digits) for end in ["", "_low", "_high"])
        cells["gain"] = gain
        cells["its 90% interval"] = "–" if not result.testable else f"{low} to {high}"
        if low == high and result.testable:
            cells |= {"gain": "none", "its 90% interval": "one arm for all"}
        table[f"{name} (biased)" if result.leaky else name] = cells
    return pd.DataFrame(table)


def p_value(p: float) -> str:
    """A p-value as journals print it.

    >>> p_value(0.0004), p_value(0.0312)
    ('p < 0.001', 'p = 0.031')
    """
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
