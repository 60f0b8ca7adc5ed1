"""A comparison of risk models in words."""

from typing import Any

import pandas as pd

from pai_adapt.adapt.compare import NULL, adapt_difference


def conclude(curve: pd.DataFrame, risks: Any, outcome: Any, **options: Any) -> list[str]:
    """Sentences on the model that is best on average over the thresholds in `curve`.

    A claim about a range rests on the simultaneous band for that range.

    >>> from pai_adapt import adapt_curve
    >>> risks, y = {"m": [0.9, 0.1] * 50}, [1, 0] * 50
    >>> conclude(adapt_curve(risks, y, [0.2]), risks, y)[0]
    "At a threshold of 20%, 'm' does better than treating all or none."
    """
    t = curve["threshold"].unique()
    best = curve.groupby("model", sort=False)["adapt_observed"].mean().idxmax()
    where = f"At a threshold of {_percent(t[0])}"
    if len(t) > 1:
        where = f"At thresholds from {_percent(t.min())} to {_percent(t.max())}"
    options |= {"band": len(t) > 1}
    leads = adapt_difference(risks, outcome, t, reference=NULL, **options)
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
        others = adapt_difference(risks, outcome, t, reference=best, **options)
        for other, rows in others.groupby("model", sort=False):
            sentences.append(f"{other!r} {_compare(rows, repr(best))}.")
    return sentences


def describe_ranges(ranges: pd.DataFrame) -> str:
    """The three longest runs in the output of `best_ranges`."""
    lengths = ranges["to_threshold"] - ranges["from_threshold"]
    runs = ranges.loc[lengths.nlargest(3).index].sort_index().to_numpy()
    spans = [f"{best!r} from {_percent(low)} to {_percent(high)}" for best, low, high in runs]
    return f"The longest runs with the highest estimate are: {'; '.join(spans)}."


def with_interval(row: pd.Series, key: str) -> str:
    """An entry of `risk_metrics`, with its interval if it has one."""
    values = row.reindex([key, f"{key}_low", f"{key}_high"]).dropna()
    template = {0: "not defined", 1: "{:z.3f}", 3: "{:z.3f} ({:z.3f} to {:z.3f})"}[len(values)]
    return template.format(*values).replace("-", "−")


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
