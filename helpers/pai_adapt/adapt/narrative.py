"""A comparison of risk models in words."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any, Unpack

import pandas as pd
from numpy.typing import ArrayLike

from pai_adapt.adapt.cohort import Design, Risks
from pai_adapt.adapt.compare import NULL, adapt_difference
from pai_adapt.adapt.curve import Harm
from pai_adapt.show.style import number
from pai_adapt.sources import __version__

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
# Calibration is markedly off beyond this ratio, either way.
MARKED, TIED = 1.1, 1e-12
MAX_NAMED = 3
FAULTS = {
    "observed_expected": ("high", "low"),
    "calibration_slope": ("extreme", "close to their mean"),
}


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
    best = curve.groupby("model", sort=False)["adapt_observed"].mean().idxmax()
    where = f"At a threshold of {percent(t[0])}"
    if len(t) > 1:
        where = f"At thresholds from {percent(t.min())} to {percent(t.max())}"
    versus = partial(adapt_difference, risks, outcome, t, harm=harm, band=len(t) > 1, **design)
    leads = versus(reference=NULL)
    lead = leads[leads["model"] == best]
    sentences = [f"{where}, {best!r} {_compare(lead, 'treating all or none')}."]
    if len(t) == 1 and t[0] < 1:
        sentences.append(
            f"Its lead in net benefit over the better of those two is {_per_patients(lead, curve)}."
        )
    sentences.append(_advice(lead, best, curve["prevalence"].max()))
    rivals = (
        curve.groupby("model", sort=False)["adapt_observed"].mean().drop(best).nlargest(MAX_NAMED)
    )
    others = versus(reference=best) if len(rivals) else leads[:0]
    for other in rivals.index:
        rows = others[others["model"] == other]
        single = len(t) == 1 and t[0] < 1 and rows["difference"].abs().max() > TIED
        sentences.append(
            f"{other!r} "
            f"{_compare(rows, repr(best))}{f': {_per_patients(rows, curve)}' if single else ''}."
        )
    if rest := curve["model"].nunique() - 1 - len(rivals):
        sentences.append(f"The other {rest} have lower estimates still.")
    return " ".join(sentences)


def digits(curve: pd.DataFrame) -> int:
    """The decimals that show about a hundredth of the most that a model could achieve."""
    return max(3, 2 - math.floor(math.log10(curve["prevalence"].max())))


def calibration_text(metrics: pd.DataFrame) -> str:
    """A warning for each model of `risk_metrics` whose risks are markedly, and clearly, off."""
    sentences = []
    for model, row in metrics.iterrows():
        for key, words in FAULTS.items():
            if (row[key] > MARKED and row[f"{key}_low"] > 1) or (
                row[key] < 1 / MARKED and row[f"{key}_high"] < 1
            ):
                sentences.append(
                    f"The risks of {model!r} are too {words[int(row[key] > 1)]} "
                    f"({METRICS[key].partition(' (')[0]} {number(row[key])})."
                )
        if row["n_certain"]:
            sentences.append(f"{model!r} gives {row['n_certain']:,.0f} risks of exactly 0 or 1.")
    more = len(sentences) - 2 * MAX_NAMED
    return " ".join(
        sentences[: 2 * MAX_NAMED] + [f"metrics.csv holds {more} more such faults."] * (more > 0)
    )


def methods_text(curve: pd.DataFrame, settings: Mapping[str, Any], design: Design) -> str:
    """A methods paragraph for a manuscript, true of this run."""
    sentences = {
        "": "Models were scored by observed ADAPT (after Lee and Wu 2016) and net benefit, "
        "counting a risk above the threshold as positive.",
        "markers": "Markers became risks by logistic regression with 10-fold cross-validation; "
        "intervals take those risks as given.",
        "prevalence": "Cases and controls were weighted to the stated prevalence.",
        "weights": "Rows were weighted by their sampling weights.",
        "time": "Outcomes by the horizon were replaced by doubly robust pseudo-values, from Cox "
        "models of censoring and of the event given the predicted risks.",
        "harm": f"Test harms were subtracted ({settings['harm']}).",
        "cluster": "All intervals were cluster-robust.",
    }
    return " ".join(
        [
            cohort_text(curve, settings, design),
            *(text for key, text in sentences.items() if not key or settings[key]),
            "The 95% intervals and paired differences rest on each patient's influence, and "
            "claims about a range on a simultaneous band. "
            "Discrimination is the AUC, with DeLong's variance. Calibration is shown by observed "
            "over expected events, the logistic "
            "intercept and slope, and a natural cubic spline with four knots. We used pai-adapt "
            f"{__version__}.",
        ]
    )


def cohort_text(curve: pd.DataFrame, settings: Mapping[str, Any], design: Design) -> str:
    """What a report's figures rest on."""
    n, left_out, prevalence = curve.loc[0, ["n", "n_left_out", "prevalence"]]
    units = "patients"
    if "cluster" in design:
        units = (
            f"rows in {pd.Series(design['cluster']).nunique():,} clusters ({settings['cluster']})"
        )
    source = "observed"
    if settings["time"]:
        horizon, unit = f"{settings['horizon']:g}", settings["time_unit"]
        source = f"by {horizon} {unit}" if unit else f"by time {horizon}"
    return (
        f"This rests on {n:,.0f} {units}; {left_out:,.0f} incomplete ones were left out. The risk "
        f"of the event ({settings['outcome']}: {settings['event'] or '1 or yes'}) is "
        f"{prevalence:.{digits(curve) - 2}%}, {'as stated' if settings['prevalence'] else source}."
    )


def describe_ranges(ranges: pd.DataFrame) -> str:
    """The three longest runs in the output of `best_ranges`."""
    lengths = ranges["to_threshold"] - ranges["from_threshold"]
    runs = ranges.loc[lengths.nlargest(3).index].sort_index().to_numpy()
    spans = [f"{best!r} from {percent(low)} to {percent(high)}" for best, low, high in runs]
    return (
        "No threshold was chosen, and the answer depends on it: name the risk at which you would "
        "act, or a plausible range, to get a conclusion. The longest runs with the highest "
        f"estimate are: {'; '.join(spans)}."
    )


def metrics_table(metrics: pd.DataFrame) -> pd.DataFrame:
    """The output of `risk_metrics` for print: a column per model, with intervals in brackets."""

    def spell(row: pd.Series, key: str) -> str:
        values = [
            number(v, digits(metrics) if key in ("ici", "brier", "mean_risk") else 3)
            for v in row.reindex([key, f"{key}_low", f"{key}_high"]).dropna()
        ]
        return {0: "not defined", 1: "{}", 3: "{} ({} to {})"}[len(values)].format(*values)

    cells = {model: [spell(row, key) for key in METRICS] for model, row in metrics.iterrows()}
    return pd.DataFrame(cells, list(METRICS.values()))


def accuracy_for_print(accuracy: pd.DataFrame) -> pd.DataFrame:
    """The output of `accuracy_table` for print: a row per model and threshold, in per cent."""
    percents = (100 * accuracy[["estimate", "low", "high"]]).to_numpy()
    cells = accuracy.assign(
        threshold=accuracy["threshold"].map(percent),
        cell=["{:.1f} ({:.1f} to {:.1f})".format(*row) for row in percents],
    )
    table = cells.pivot_table("cell", ["model", "threshold"], "measure", "first", sort=False)
    return table.rename(columns={"ppv": "PPV", "npv": "NPV"})


def _compare(rows: pd.DataFrame, rival: str) -> str:
    if (rows["difference"].abs() < TIED).all():
        return f"ties exactly with {rival}"
    low, high = (rows.get(f"band_{end}", rows[end]) for end in ("low", "high"))
    clear = {"better": rows["threshold"][low > 0], "worse": rows["threshold"][high < 0]}
    claims = []
    for word, thresholds in clear.items():
        if len(thresholds) == len(rows):
            return f"does {word} than {rival}" + f" at all {len(rows)} checked" * (len(rows) > 1)
        if len(thresholds):
            span = f"{percent(thresholds.min())} to {percent(thresholds.max())}"
            claims.append(
                f"{word} than {rival} at {len(thresholds)} of the {len(rows)} checked ({span})"
            )
    if claims:
        return f"does {' and '.join(claims)}; elsewhere no difference is shown"
    return f"is not shown to differ from {rival}"


def _advice(lead: pd.DataFrame, model: str, prevalence: float) -> str:
    """What to do, from the best model's lead over the better default."""
    t, low = lead["threshold"], lead.get("band_low", lead["low"])
    default = (
        "treat all"
        if t.max() < prevalence
        else "treat none"
        if t.min() >= prevalence
        else f"treat all at thresholds under {percent(prevalence)}, and none above"
    )
    if (low > 0).all():
        return f"So treat those whose risk by {model!r} is above the threshold."
    if (low > 0).any():
        return (
            f"So use {model!r} where it does better; elsewhere, nothing is shown to beat the "
            f"default: {default}."
        )
    return f"So these data do not show that a model beats the default, which is to {default}."


def _per_patients(difference: pd.DataFrame, curve: pd.DataFrame) -> str:
    patients, t = 10 ** (digits(curve) - 1), difference["threshold"].iloc[0]
    gained, low, high = (
        number(x)
        for x in patients * difference[["difference", "low", "high"]].iloc[0] / (2 * (1 - t))
    )
    return f"{gained} true positives per {patients:,} patients (95% interval {low} to {high})"


def percent(threshold: float) -> str:
    """A threshold as the reports print it."""
    return f"{100 * threshold:.4g}%"
