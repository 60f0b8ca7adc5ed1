"""A comparison of risk models in sentences and in tables."""

import math
from functools import partial
from typing import Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pai_adapt.adapt.cohort import Design, Risks
from pai_adapt.adapt.compare import NULL, adapt_difference
from pai_adapt.adapt.curve import Harm
from pai_adapt.plots.style import number
from pai_adapt.read.codebook import pool_rare
from pai_adapt.read.columns import Names
from pai_adapt.read.endings import MEANINGS, read_endings
from pai_adapt.read.labels import as_labels

METRICS = {
    "auc": "AUC",
    "calibration_intercept": "calibration intercept (ideal 0)",
    "calibration_slope": "calibration slope (ideal 1)",
    "observed_expected": "observed over expected (ideal 1)",
    "ici": "integrated calibration index (ideal 0)",
    "gini": "Gini",
    "pietra": "Pietra",
    "brier": "Brier score",
    "scaled_brier": "scaled Brier score",
    "mean_risk": "mean predicted risk",
}
TIED, MAX_NAMED = 1e-12, 3


def conclude(
    curve: pd.DataFrame,
    risks: Risks,
    outcome: ArrayLike,
    harm: Harm = 0.0,
    **design: Unpack[Design],
) -> str:
    """Sentences on the model that is best on average over the thresholds in `curve`.

    A claim about a range rests on the simultaneous band for that range.

    >>> from pai_adapt import adapt_curve
    >>> risks, y = {"m": [0.9, 0.1] * 50}, [1, 0] * 50
    >>> conclude(adapt_curve(risks, y, [0.2]), risks, y).split('. ')[0]
    "At a threshold of 20%, 'm' does better than treating all or none"
    """
    t = curve["threshold"].unique()
    means = curve.groupby("model", sort=False)["adapt_observed"].mean()
    best, one_threshold = means.idxmax(), len(t) == 1 and t[0] < 1
    where = f"At a threshold of {percent(t[0])}"
    if len(t) > 1:
        where = f"At thresholds from {percent(t.min())} to {percent(t.max())}"
    versus = partial(adapt_difference, risks, outcome, t, harm=harm, band=len(t) > 1, **design)
    leads = versus(reference=NULL)
    lead = leads[leads["model"] == best]
    sentences = [f"{where}, {best!r} {_compare(lead, 'treating all or none')}."]
    if one_threshold:
        sentences.append(
            f"Its lead in net benefit over the better of those two is {_per_patients(lead, curve)}."
        )
    sentences.append(_advice(lead, best, curve["prevalence"].max()))
    rivals = means.drop(best).nlargest(MAX_NAMED)
    for other in rivals.index:
        own = leads[leads["model"] == other]
        if (_is_clear(own).to_numpy() & ~_is_clear(lead).to_numpy()).any():
            sentences.append(f"But {other!r} {_compare(own, 'treating all or none')}.")
    others = versus(reference=best) if len(rivals) else leads[:0]
    for other in rivals.index:
        rows = others[others["model"] == other]
        sentence = f"{other!r} {_compare(rows, repr(best))}"
        if one_threshold and rows["difference"].abs().max() > TIED:
            sentence += f": {_per_patients(rows, curve)}"
        sentences.append(sentence + ".")
    if rest := curve["model"].nunique() - 1 - len(rivals):
        sentences.append(f"Further models, which have lower estimates still: {rest}.")
    return " ".join(sentences)


def risk_digits(curve: pd.DataFrame) -> int:
    """The decimals that show about a hundredth of the most that a model could achieve."""
    return max(3, 2 - math.floor(math.log10(curve["prevalence"].max())))


def metrics_table(metrics: pd.DataFrame) -> pd.DataFrame:
    """The output of `risk_metrics` for print: a column per model, with intervals in brackets."""

    def spell(row: pd.Series, key: str) -> str:
        values = row.reindex([key, f"{key}_low", f"{key}_high"]).dropna()
        if values.empty:
            return "not defined"
        shown = risk_digits(metrics) if key in ("ici", "brier", "mean_risk") else 3
        return number(values if len(values) == 3 else values[key], shown)

    cells = {model: [spell(row, key) for key in METRICS] for model, row in metrics.iterrows()}
    return pd.DataFrame(cells, list(METRICS.values()))


def endings_table(
    outcome: pd.Series, early: pd.Series, event: Names, censored: Names
) -> pd.DataFrame:
    """How each label of a time to event is read, with its rows in all and among the `early`."""
    meanings = pd.Series(read_endings(outcome, event, censored)).map(MEANINGS)
    counts = early.groupby(as_labels(outcome), observed=True).agg(["size", "sum"])
    counts.columns = ["rows", "before the horizon"]
    parts = {meaning: pool_rare(rows, []) for meaning, rows in counts.groupby(meanings)}
    return pd.concat(parts, names=["read as", "ending"])


def _compare(rows: pd.DataFrame, rival: str) -> str:
    if (rows["difference"].abs() < TIED).all():
        return f"ties exactly with {rival}"
    low, high = (rows.get(f"band_{end}", rows[end]) for end in ("low", "high"))
    claims = []
    for word, clear in {"better": low > 0, "worse": high < 0}.items():
        if clear.all():
            where = f" at all {len(rows)} checked" if len(rows) > 1 else ""
            return f"does {word} than {rival}{where}"
        if clear.any():
            where = f"{clear.sum()} of the {len(rows)} checked ({_runs(rows['threshold'], clear)})"
            claims.append(f"{word} than {rival} at {where}")
    if claims:
        return f"does {' and '.join(claims)}; elsewhere no difference is shown"
    return f"is not shown to differ from {rival}"


def _runs(thresholds: pd.Series, marked: pd.Series) -> str:
    """The marked thresholds, with neighbours joined."""
    marked = marked[thresholds.sort_values().index]
    runs = thresholds[marked].groupby((~marked).cumsum()).agg(["min", "max"]).to_numpy()
    return ", ".join(" to ".join(map(percent, np.unique(ends))) for ends in runs)


def _is_clear(lead: pd.DataFrame) -> pd.Series:
    return lead.get("band_low", lead["low"]) > 0


def _advice(lead: pd.DataFrame, model: str, prevalence: float) -> str:
    """What to do, from the best model's lead over the better default."""
    t, clear = lead["threshold"], _is_clear(lead)
    default = f"treat all at thresholds under {percent(prevalence)}, and none above"
    if t.max() < prevalence:
        default = "treat all"
    elif t.min() >= prevalence:
        default = "treat none"
    if clear.all():
        return f"So treat those whose risk by {model!r} is above the threshold."
    if clear.any():
        return (
            f"So use {model!r} where it does better; elsewhere, it is not shown to beat the "
            f"default: {default}."
        )
    return f"So these data do not show that {model!r} beats the default, which is to {default}."


def _per_patients(difference: pd.DataFrame, curve: pd.DataFrame) -> str:
    patients, t = 10 ** (risk_digits(curve) - 1), difference["threshold"].iloc[0]
    benefits = difference[["difference", "low", "high"]].iloc[0] / (2 * (1 - t))
    gained, low, high = map(number, patients * benefits)
    return f"{gained} true positives per {patients:,} patients (95% interval {low} to {high})"


def percent(threshold: float) -> str:
    """A threshold as the reports print it."""
    return f"{100 * threshold:.4g}%"
