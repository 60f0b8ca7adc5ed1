"""A comparison of risk models in words."""

from collections.abc import Mapping
from functools import partial
from typing import Any, Unpack

import pandas as pd
from numpy.typing import ArrayLike

from pai_adapt.adapt.cohort import Design, Risks
from pai_adapt.adapt.compare import NULL, adapt_difference
from pai_adapt.adapt.curve import Harm
from pai_adapt.show.style import number

METRICS = {
    "auc": "AUC",
    "calibration_intercept": "calibration intercept (ideal 0)",
    "calibration_slope": "calibration slope (ideal 1)",
    "gini": "Gini",
    "pietra": "Pietra",
    "brier": "Brier score",
    "scaled_brier": "scaled Brier score",
    "mean_risk": "mean predicted risk",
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
    where = f"At a threshold of {_percent(t[0])}"
    if len(t) > 1:
        where = f"At thresholds from {_percent(t.min())} to {_percent(t.max())}"
    versus = partial(adapt_difference, risks, outcome, t, harm=harm, band=len(t) > 1, **design)
    leads = versus(reference=NULL)
    lead = leads[leads["model"] == best]
    sentences = [f"{where}, {best!r} {_compare(lead, 'treating all or none')}."]
    if len(t) == 1 and t[0] < 1:
        gained, low, high = 100 * lead[["difference", "low", "high"]].iloc[0] / (2 * (1 - t[0]))
        sentences.append(
            f"Against the better of those two, its net benefit is {gained:+z.2f} true positives "
            f"per 100 patients (95% interval {low:z.2f} to {high:z.2f})."
        )
    if curve["model"].nunique() > 1:
        sentences.append(
            f"{best!r} has the highest {'average ' * (len(t) > 1)}estimate among the models."
        )
        for other, rows in versus(reference=best).groupby("model", sort=False):
            sentences.append(f"{other!r} {_compare(rows, repr(best))}.")
    return " ".join(sentences)


def cohort_text(curve: pd.DataFrame, settings: Mapping[str, Any], design: Design) -> str:
    """What a report's figures rest on."""
    n, left_out, prevalence = curve.loc[0, ["n", "n_left_out", "prevalence"]]
    units = "patients"
    if "cluster" in design:
        units = (
            f"rows in {pd.Series(design['cluster']).nunique():,} clusters ({settings['cluster']})"
        )
    source = f"by time {settings['horizon']:g}" if settings["time"] else "observed"
    return (
        f"This rests on {n:,.0f} {units}; {left_out:,.0f} incomplete ones were left out. The risk "
        f"of the event ({settings['outcome']}: {settings['event'] or '1 or yes'}) is "
        f"{prevalence:.1%}, {'as stated' if settings['prevalence'] else source}."
    )


def describe_ranges(ranges: pd.DataFrame) -> str:
    """The three longest runs in the output of `best_ranges`."""
    lengths = ranges["to_threshold"] - ranges["from_threshold"]
    runs = ranges.loc[lengths.nlargest(3).index].sort_index().to_numpy()
    spans = [f"{best!r} from {_percent(low)} to {_percent(high)}" for best, low, high in runs]
    return (
        "No threshold was chosen, and the answer depends on it: name the risk at which you would "
        "act, or a plausible range, to get a conclusion. The longest runs with the highest "
        f"estimate are: {'; '.join(spans)}."
    )


def metrics_table(metrics: pd.DataFrame) -> pd.DataFrame:
    """The output of `risk_metrics` for print: a column per model, with intervals in brackets."""

    def spell(row: pd.Series, key: str) -> str:
        values = [number(v, 3) for v in row.reindex([key, f"{key}_low", f"{key}_high"]).dropna()]
        return {0: "not defined", 1: "{}", 3: "{} ({} to {})"}[len(values)].format(*values)

    cells = {model: [spell(row, key) for key in METRICS] for model, row in metrics.iterrows()}
    return pd.DataFrame(cells, list(METRICS.values()))


def _compare(rows: pd.DataFrame, rival: str) -> str:
    low, high = (rows.get(f"band_{end}", rows[end]) for end in ("low", "high"))
    clear = {"better": rows["threshold"][low > 0], "worse": rows["threshold"][high < 0]}
    claims = []
    for word, thresholds in clear.items():
        if len(thresholds) == len(rows):
            return f"does {word} than {rival}" + f" at all {len(rows)} checked" * (len(rows) > 1)
        if len(thresholds):
            span = f"{_percent(thresholds.min())} to {_percent(thresholds.max())}"
            claims.append(
                f"{word} than {rival} at {len(thresholds)} of the {len(rows)} checked ({span})"
            )
    if claims:
        return f"does {' and '.join(claims)}; elsewhere no difference is shown"
    return f"is not shown to differ from {rival}"


def _percent(threshold: float) -> str:
    return f"{100 * threshold:.4g}%"
