"""Which model is better, by how much, and over which thresholds."""

from functools import partial
from itertools import combinations, groupby
from typing import Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pai_adapt.adapt import estimate
from pai_adapt.adapt.cohort import Cohort, Design, Risks, Thresholds, read_cohort
from pai_adapt.adapt.curve import Harm, ratio, read_harms
from pai_adapt.errors import InputError, require_choice
from pai_adapt.read.columns import as_thresholds

NULL = "null"


def adapt_difference(
    risks: Risks,
    outcome: ArrayLike,
    thresholds: Thresholds = None,
    *,
    reference: str | None = None,
    harm: Harm = 0.0,
    band: bool = False,
    **design: Unpack[Design],
) -> pd.DataFrame:
    """Paired differences in observed ADAPT, with 95% intervals. Positive favours `model`.

    `reference` is a model's name, or "null" for the better of treating all and treating none.
    By default each model is set against the null model and against each earlier model. The
    other arguments are those of `adapt_curve`.

    Examples
    --------
    >>> risks = {"old": [0.9, 0.3, 0.3, 0.1], "new": [0.9, 0.3, 0.1, 0.1]}
    >>> table = adapt_difference(risks, [1, 1, 0, 0], [0.2], reference="old")
    >>> table[["model", "difference"]].round(3).to_numpy().tolist()
    [['new', 0.1]]
    """
    if outcome is None:
        raise InputError("Differences are measured on outcomes. Pass the outcome.")
    cohort = read_cohort(risks, outcome, design)
    t, as_given = np.unique(as_thresholds(thresholds), return_inverse=True)
    harms, names = read_harms(harm, cohort), [NULL, *cohort.risks]
    if NULL in cohort.risks:
        raise InputError(f"The name {NULL!r} is taken by the null model. Rename that model.")
    pairs = list(combinations(names, 2))
    if reference is not None:
        require_choice(reference, names, "reference model")
        pairs = [(reference, name) for name in cohort.risks if name != reference]
    if not pairs:
        raise InputError(f"Pass a second model to set against {reference!r}.")

    tables = []
    for other, model in pairs:
        leads, multipliers = estimate.in_parts(
            partial(_leads, cohort, model, other, harms), t, cohort, band
        )
        contrasts = []
        for (lead, error), multiplier in zip(leads.transpose(1, 2, 0), multipliers, strict=True):
            widths = {"difference": 0.0, "low": -estimate.Z, "high": estimate.Z}
            if band:
                widths |= {"band_low": -multiplier, "band_high": multiplier}
            contrasts.append(2 * (lead[:, None] + np.outer(error, list(widths.values()))))
        # A lead over the better default is the smaller of the leads over the two defaults.
        values = np.min(contrasts, axis=0)
        table = {"model": model, "reference": other, "threshold": t}
        table |= dict(zip(widths, values.T, strict=True))
        table["net_benefit_difference"] = ratio(values[:, 0], 2 * (1 - t))
        tables.append(pd.DataFrame(table).iloc[as_given])
    return pd.concat(tables, ignore_index=True)


def best_ranges(curve: pd.DataFrame) -> pd.DataFrame:
    """The runs of thresholds over which each strategy has the highest estimate.

    `curve` comes from `adapt_curve`. Observed ADAPT is used if it is there. A model that only
    ties with treating all or none loses to it. Whether a lead is more than chance is a
    question for `adapt_difference`.

    Examples
    --------
    >>> from pai_adapt import adapt_curve
    >>> curve = adapt_curve([0.9, 0.3, 0.3, 0.1], [1, 1, 0, 0], [0.05, 0.2, 0.5, 0.95])
    >>> best_ranges(curve).to_numpy().tolist()
    [['treat all', 0.05, 0.05], ['model', 0.2, 0.5], ['treat none', 0.95, 0.95]]
    """
    score = "adapt_observed" if "adapt_observed" in curve else "adapt_predicted"
    winners = {}
    for threshold, rows in curve.groupby("threshold"):
        top = rows[rows[score] > rows[score].max() - 1e-12]
        if (top[score] > top["adapt_null"] + 1e-12).any():
            winners[threshold] = " = ".join(map(str, top["model"].unique()))
        else:
            winners[threshold] = f"treat {'all' if threshold < top['prevalence'].max() else 'none'}"
    runs = [(best, list(run)) for best, run in groupby(winners, winners.get)]
    ranges = [(best, run[0], run[-1]) for best, run in runs]
    return pd.DataFrame(ranges, columns=["best", "from_threshold", "to_threshold"])


def _leads(
    cohort: Cohort, model: str, other: str, harms: dict[str, float], t: np.ndarray
) -> tuple[np.ndarray, list[estimate.Noise]]:
    """Thresholds × rivals × (lead, error). The null model is two rivals: treating none, and all."""
    passed = [
        estimate.thresholds_passed(cohort.risks[name], t) for name in (model, other) if name != NULL
    ]
    cells = estimate.Cells(cohort, t, passed)
    rivals = [(0 * t, np.zeros(1)), (cells.prevalence - t, cells.prevalence_influence)]
    if other != NULL:
        rival = cells.positives(1)
        rivals = [(rival.worth - (1 - t) * harms[other], rival.influence)]
    own, leads, noises = cells.positives(0), [], []
    for worth, influence in rivals:
        lead, influence = own.worth - (1 - t) * harms[model] - worth, own.influence - influence
        noises.append((influence, cells.error(influence, lead)))
        leads.append([lead, noises[-1][1]])
    return np.transpose(leads, (2, 0, 1)), noises
