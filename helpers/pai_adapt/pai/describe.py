"""Tables that describe a trial and its analysis, for a manuscript."""

import math
from collections import Counter
from collections.abc import Iterable
from itertools import combinations

import pandas as pd

from pai_adapt.pai.measures.sizes import effect_sizes
from pai_adapt.pai.outcomes import TimeToEvent
from pai_adapt.pai.result import PaiResult
from pai_adapt.pai.trial import NO_ARM, Trial
from pai_adapt.read.codebook import MIN_PATIENTS, OTHER, Column
from pai_adapt.read.labels import as_labels
from pai_adapt.show.style import number

PATIENTS_PER_PREDICTOR = 20
HIDDEN = "hidden"


def column_table(result: PaiResult) -> pd.DataFrame:
    """How each predictor was read, and why it or a level of it was dropped in how many folds."""
    counts, reasons = Counter[tuple[str, str]](), {}
    for fit in result.fits:
        for name, step, reason in fit.dropped:
            counts[name, step] += 1
            reasons[name, step] = reason
    rows = []
    for column in result.trial.codebook:
        name = column.name
        kind = {"number": "number", "ordered": "ordered scale", "category": "categories"}[
            column.kind
        ]
        notes = [
            f"{'' if dropped == str(name) else dropped + ': '}{reasons[dropped, step]} "
            f"({count / len(result.fits):.0%} of folds)"
            for (dropped, step), count in counts.most_common()
            if dropped == str(name) or dropped.startswith(f"{name} = ")
        ]
        values = result.trial.predictors[name]
        kind = {0: "empty", 1: "constant", 2: "binary"}.get(values.nunique(), kind)
        ends = [f"{end:,.6g}" if abs(end) < 1e6 else f"{end:,.0f}" for end in column.spread[::4]]
        held = ", ".join(_levels(column, values)) if column.levels else " to ".join(ends)
        rows.append((name, column.label, kind, held, values.isna().sum(), "; ".join(notes[:3])))
    return pd.DataFrame(
        rows, columns=["predictor", "label", "read as", "values", "missing", "dropped"]
    )


def baseline_table(trial: Trial) -> pd.DataFrame:
    """Mean (SD) or count (%) per arm, among the analysed patients with a value.

    A figure that would tell of fewer than five patients is hidden, and so is one that would give
    it away by subtraction.
    """
    rows, arm = {}, trial.treatment.array
    for column in trial.codebook:
        values = trial.predictors[column.name]
        if column.kind == "number" and not column.levels:
            by_arm = values.groupby(arm, observed=False).agg(["count", "mean", "std"])
            shown = by_arm[["mean", "std"]].map(number, digits=digits_for(values, 1))
            cells = (shown["mean"] + " (" + shown["std"] + ")").where(
                by_arm["count"] >= MIN_PATIENTS, HIDDEN
            )
            rows[column.label] = list(cells)
            continue
        named = _levels(column, values)
        levels = (
            as_labels(values)
            .astype(object)
            .map(lambda level, named=named: level if level in named else OTHER, na_action="ignore")
        )
        counts = pd.crosstab(levels.array, arm).reindex(columns=trial.arms, fill_value=0)
        cells = counts.apply(_count_cells)
        for level in named[-1:] if len(counts) == 2 else [*named, *counts.index.difference(named)]:
            rows[f"{column.label} = {column.codes.get(level, level)}"] = list(cells.loc[level])
    return pd.DataFrame.from_dict(rows, orient="index", columns=trial.arms).rename_axis("predictor")


def _count_cells(counts: pd.Series) -> pd.Series:
    """One arm's counts. The smallest are hidden until they hide enough patients between them."""
    cells = pd.Series([f"{n} ({n / max(counts.sum(), 1):.0%})" for n in counts], counts.index)
    present = counts[counts > 0].sort_values(kind="stable")
    if (present < MIN_PATIENTS).any():
        enough = (present.cumsum() < MIN_PATIENTS).sum() + 1
        cells[present.index[: max(enough, (present < MIN_PATIENTS).sum())]] = HIDDEN
    return cells


def _levels(column: Column, values: pd.Series) -> list[str]:
    """The levels with enough patients to be named."""
    counts = as_labels(values).value_counts() if column.levels else {}
    return [level for level in column.levels if counts.get(level, 0) >= MIN_PATIENTS]


def exclusions(trial: Trial) -> str:
    """Everyone in the file who is not analysed, by reason."""
    left_out = trial.flow["left_out"]
    reasons = {
        "with no arm recorded": left_out.get(NO_ARM, 0),
        "in other arms": left_out.drop([*trial.arms, NO_ARM], errors="ignore").sum(),
        "rows that did not meet the conditions": trial.n_unselected,
    }
    return "; ".join(f"{count:,} {reason}" for reason, count in reasons.items() if count)


def effects_table(result: PaiResult) -> pd.DataFrame:
    """`result.effects` for print."""
    names = {
        "n": "patients",
        "sd": "SD",
        "event_free": "event-free at the horizon",
        "effect": "adjusted effect",
        "low": "95% low",
        "high": "95% high",
    }
    table = result.effects.drop(columns=["p", "adjusted_mean", "nnt"], errors="ignore")
    if "event_free" in table:
        table["event_free"] = table["event_free"].map("{:.1%}".format)
    return table.assign(effect=table["effect"].where(table["low"].notna())).rename(columns=names)


def results_table(result: PaiResult) -> pd.DataFrame:
    """For a journal: each arm's outcome, every pair's effect sizes, and the gain."""
    trial, digits, rows = result.trial, digits_for(result.trial.outcome), {}
    timed = isinstance(trial.kind, TimeToEvent)
    names = {
        "mean_difference": "mean difference",
        "hedges_g": "Hedges' g",
        "risk_difference": "risk difference at the horizon" if timed else "risk difference",
        "risk_ratio": "risk ratio",
        "odds_ratio": "odds ratio",
        "hazard_ratio": "hazard ratio",
    }

    def with_interval(values: Iterable[float], digits: int) -> str:
        return "{} ({} to {})".format(*(number(value, digits) for value in values))

    for position, (arm, row) in enumerate(result.effects.iterrows()):
        known = trial.history.iloc[:, -1][trial.arm == position].count()
        group = f"{arm} (n = {known:,})"
        if "events" in row:
            share = 1 - row["event_free"] if timed else row["mean"]
            rows[group, "events (risk)"] = f"{row['events']:,.0f} ({share:.1%})"
        if timed:
            rows[group, "restricted mean"] = number(row["mean"], digits)
        elif "sd" in row:
            rows[group, "mean (SD)"] = (
                f"{number(row['mean'], digits)} ({number(row['sd'], digits)})"
            )
    for rival, arm in combinations(range(len(trial.arms)), 2):
        pair, ours = (
            f"{trial.arms[arm]} against {trial.arms[rival]}",
            result.adjusted.effect(arm, rival),
        )
        rows[pair, f"adjusted {trial.kind.contrast}"] = with_interval(
            map(ours.__getitem__, ["effect", "low", "high"]), digits
        )
        for measure, size in effect_sizes(trial, arm, rival).items():
            shown = {"mean_difference": digits, "risk_difference": 3}.get(measure, 2)
            rows[pair, names[measure]] = with_interval(size, shown)
    gain = result.measures[["gain", "gain_low", "gain_high"]]
    if result.testable and number(gain["gain_low"], digits) != number(gain["gain_high"], digits):
        rows["the rule", "gain (90% interval)"] = with_interval(gain, digits)
    table = (
        pd.Series(rows, name="estimate (95% interval)")
        .rename_axis(["group", "measure"])
        .reset_index()
    )
    return table.assign(group=table["group"].mask(table["group"].duplicated(), ""))


def arms_table(result: PaiResult) -> pd.DataFrame:
    """Per arm: how often it is recommended, and the rule's gain over giving it to all."""
    arms = result.arms.copy()
    arms.loc[arms["share_recommended"] == 1, ["gain", "gain_low", "gain_high"]] = None
    shares = (
        arms[["share_recommended", "share_best"]]
        .map("{:.1%}".format)
        .set_axis(["recommended", "best in training"], axis=1)
    )
    return shares.join(
        arms[["gain", "gain_low", "gain_high"]].set_axis(
            ["gain over it", "90% low", "90% high"], axis=1
        )
    )


def advice_table(advice: pd.DataFrame) -> pd.DataFrame:
    """How many patients got each recommendation from `Rule.recommend`, or none and why."""
    given = advice["recommended"].fillna("none: " + advice["reason"])
    return given.value_counts().to_frame("patients")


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
        digits = digits_for(result.trial.outcome)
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


def probast_items(result: PaiResult) -> pd.DataFrame:
    """The PROBAST analysis items that a run can answer, by the rules of the PAI review."""
    trial, repeats, lost = result.trial, len(result.held_out), exclusions(result.trial)
    levels = trial.predictors.select_dtypes("category").nunique()
    terms = trial.predictors.shape[1] + (levels - 2).clip(lower=0).sum()
    size, unit = trial.kind.size(trial.outcome)
    enough = f"{size / terms:.1f} {unit} per candidate term; {PATIENTS_PER_PREDICTOR} are asked for"
    pipeline, scheme = result.pipeline, ("high", "leave-one-out")
    if pipeline.validation == "k-fold":
        scheme = (
            "low" if repeats > 1 and len(trial) > 100 else "medium",
            f"k-fold; repetitions: {repeats}",
        )
    leakage = (
        ("high", f"{pipeline.leakage} saw all patients")
        if result.leaky
        else ("low", "every step is fitted inside the fold")
    )
    handling = "Y", "no continuous predictor is cut into groups beforehand"
    if pipeline.model.imitates_direct:
        handling = "PN", "the tree cuts continuous predictors at points found in the data"
    gaps = []
    if trial.predictors.isna().any(axis=None):
        gaps.append(
            f"predictors were imputed {'before validation' if result.leaky else 'within each fold'}"
        )
    if trial.outcome.isna().any():
        gaps.append("missing or censored outcomes were modelled")
    missing = (
        ("PN" if result.leaky else "PY", "; ".join(gaps)) if gaps else ("Y", "nothing was missing")
    )
    rows = [
        ("4.1 sample size", _yes(size >= PATIENTS_PER_PREDICTOR * terms), enough),
        ("4.2 predictor handling", *handling),
        (
            "4.3 everyone analysed",
            _yes(NO_ARM not in trial.flow.index),
            f"left out: {lost or 'none'}",
        ),
        ("4.4 missing data", *missing),
        ("4.5 no univariable selection", "Y", "predictors are weighed jointly"),
        ("4.8.1 validation", *scheme),
        ("4.8.2 leakage", *leakage),
        (
            "4.8 overfitting",
            _yes("high" not in (scheme[0], leakage[0])),
            "follows from 4.8.1 and 4.8.2",
        ),
    ]
    return pd.DataFrame(rows, columns=["item", "rating", "because"])


def digits_for(values: pd.Series, figures: int = 2) -> int:
    """The decimals that show so many figures beyond the first of the values' SD."""
    return max(0, figures - math.floor(math.log10(values.std() if values.std() > 0 else 1)))


def p_value(p: float) -> str:
    """A p-value as journals print it.

    >>> p_value(0.0004), p_value(0.0312)
    ('p < 0.001', 'p = 0.031')
    """
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"


def _yes(passed: bool) -> str:
    return "Y" if passed else "N"
