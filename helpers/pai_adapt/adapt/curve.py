"""The ADAPT index of Lee and Wu (2016), and ADAPT and decision curves from the same counts."""

from collections.abc import Mapping
from functools import partial
from numbers import Real
from typing import Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pai_adapt.adapt import estimate
from pai_adapt.adapt.cohort import (
    Cohort,
    Design,
    Risks,
    Thresholds,
    read_cohort,
    require_prevalence,
)
from pai_adapt.errors import InputError, require_choice
from pai_adapt.read.columns import as_thresholds

Harm = float | Mapping[str, float]


def adapt_index(risk: ArrayLike, threshold: float, weights: ArrayLike | None = None) -> float:
    """The average deviation about the probability threshold: the mean of \\|risk − threshold\\|.

    It assumes that the risks are calibrated, and rewards overconfidence if they are not. Where
    outcomes are known, use `adapt_curve`. A missing risk is refused.

    Parameters
    ----------
    risk : array-like
        One model's predicted probabilities.
    threshold : float
        The risk at which acting and not acting are equally good.
    weights : array-like, optional
        The share of the population that each risk stands for.

    Examples
    --------
    >>> round(adapt_index([0.05, 0.6], threshold=0.2, weights=[0.9, 0.1]), 3)
    0.175
    """
    cohort, thresholds = read_cohort(risk, None, {"weights": weights}), as_thresholds([threshold])
    if len(cohort.risks) > 1:
        raise InputError("adapt_index scores one model. For several, use adapt_curve.")
    (risks,) = cohort.risks.values()
    return float(cohort.weight @ np.abs(risks - thresholds[0]))


def bounds(prevalence: float, threshold: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """ADAPT for the null model and for a perfect one.

    >>> np.round(bounds(0.1, 0.2), 2).tolist()
    [0.1, 0.26]
    """
    perfect = prevalence * (1 - threshold) + (1 - prevalence) * threshold
    return np.abs(prevalence - threshold), perfect


def rating_table(diseased: ArrayLike, non_diseased: ArrayLike, prevalence: float) -> pd.DataFrame:
    """Each rating's share of the population and its risk, by Bayes' rule.

    The first two arguments count the patients per rating, with and without the disease. Score
    the result with ``adapt_curve(table["risk"], weights=table["share"])``. The risks come from
    the same counts that score them, so a table with many small cells flatters the test.

    Examples
    --------
    >>> rating_table([1, 9], [8, 2], prevalence=0.5)["risk"].round(3).tolist()
    [0.111, 0.818]
    """
    sick, well = np.asarray(diseased, dtype=float), np.asarray(non_diseased, dtype=float)
    if sick.shape != well.shape or not all(c.min() >= 0 and c.sum() > 0 for c in (sick, well)):
        raise InputError("Pass two equally long lists of counts: none negative, and not all 0.")
    require_prevalence(prevalence)
    cases = prevalence * sick / sick.sum()
    share = cases + (1 - prevalence) * well / well.sum()
    risk = np.divide(cases, share, out=np.full(len(share), prevalence), where=share > 0)
    table = {"non_diseased": well, "diseased": sick, "share": share, "risk": risk}
    return pd.DataFrame(table, index=pd.RangeIndex(1, len(share) + 1, name="rating"))


def binary_test(sensitivity: float, specificity: float, prevalence: float) -> pd.DataFrame:
    """The `rating_table` of a test with a negative and a positive result.

    >>> binary_test(0.9, 0.8, prevalence=0.1)["risk"].round(3).to_dict()
    {'negative': 0.014, 'positive': 0.333}
    """
    if not (0 <= sensitivity <= 1 and 0 <= specificity <= 1):
        raise InputError("Sensitivity and specificity run from 0 to 1. Divide percentages by 100.")
    table = rating_table([1 - sensitivity, sensitivity], [specificity, 1 - specificity], prevalence)
    return table.set_axis(pd.Index(["negative", "positive"], name="result"))


def adapt_curve(
    risks: Risks,
    outcome: ArrayLike | None = None,
    thresholds: Thresholds = None,
    *,
    harm: Harm = 0.0,
    band: bool = False,
    **design: Unpack[Design],
) -> pd.DataFrame:
    """Score risk models at each threshold t. A patient is positive when risk > t.

    Predicted ADAPT (Lee and Wu 2016) is the mean of \\|risk − t\\|. Observed ADAPT is the mean of
    ±(outcome − t), with + for positives. Wherever outcomes exist, report the observed one.

    Parameters
    ----------
    risks : array-like, mapping or DataFrame
        The predicted probabilities of one model or several, for patients they were not fitted to.
    outcome : array-like, optional
        What happened. With `time`, how each patient's follow-up ended.
    thresholds : array-like, optional
        The default is 0.01, 0.02, ..., 0.99.
    event : optional
        The label of the event; with `time`, one or several. Not needed for 1/0 or yes/no.
    prevalence : float, optional
        The population's prevalence, for a case-control sample. The risks are used as given.
    weights, counts : array-like, optional
        Sampling weights; and how many identical patients a row stands for.
    cluster : array-like, optional
        The patient, where each has several rows, or the hospital. Intervals then allow for it.
    time, horizon : optional
        Follow-up times, and the time by which the risks predict the event, in the same unit.
        Censoring may depend on the risks.
    censored : optional
        The labels for censoring, if not just 0 or no. All further labels are competing events.
    missing : {"refuse", "drop"}
        "drop" leaves an incomplete row out for all models and counts it in `n_left_out`.
    harm : float or mapping
        The harm of obtaining a model's inputs, in true positives per patient.
    band : bool
        Add `band_low` and `band_high`, which cover the whole observed curve at once.

    Returns
    -------
    DataFrame
        A row per model and threshold. Intervals are 95%, and an undefined ratio is NaN.

    Examples
    --------
    >>> curve = adapt_curve([0.9, 0.3, 0.3, 0.1], outcome=[1, 1, 0, 0], thresholds=[0.2])
    >>> curve[["adapt_observed", "net_benefit"]].round(4).to_numpy().tolist()
    [[0.4, 0.4375]]
    """
    cohort = read_cohort(risks, outcome, design)
    t, as_given = np.unique(as_thresholds(thresholds), return_inverse=True)
    harms = read_harms(harm, cohort)
    parts = [
        estimate.in_parts(partial(_score, cohort, risk, harms[name]), t, cohort, band)
        for name, risk in cohort.risks.items()
    ]
    rows = np.concatenate([rows[as_given] for rows, _ in parts])
    table = pd.DataFrame(rows.view(float).reshape(len(rows), -1), columns=rows.dtype.names)
    if band and cohort.outcome is not None:
        centre = table["adapt_observed"]
        multipliers = np.repeat([each for _, (each,) in parts], len(as_given))
        margin = (table["adapt_high"] - centre) * multipliers / estimate.Z
        table = table.assign(band_low=centre - margin, band_high=centre + margin)
    table.insert(0, "model", [name for name in cohort.risks for _ in as_given])
    return table


def read_harms(harm: Harm, cohort: Cohort) -> dict[str, float]:
    """Each model's harm, from one number for all or from a mapping that names some."""
    harms = dict(harm) if isinstance(harm, Mapping) else dict.fromkeys(cohort.risks, harm)
    for name, value in harms.items():
        require_choice(name, cohort.risks, "model in harm:")
        if not isinstance(value, Real) or not 0 <= float(value) < 1:
            raise InputError(f"A harm must be at least 0 and under 1, not {value!r}.")
    if cohort.outcome is None and any(harms.values()):
        raise InputError("A harm is subtracted from observed benefit. Pass the outcome too.")
    return dict.fromkeys(cohort.risks, 0.0) | harms


def ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """NaN where the denominator is 0."""
    return numerator / np.where(np.abs(denominator) > 1e-13, denominator, np.nan)


def _score(
    cohort: Cohort, risk: np.ndarray, harm: float, t: np.ndarray
) -> tuple[np.ndarray, list[estimate.Noise]]:
    passed, weighted = estimate.thresholds_passed(risk, t), cohort.weight * risk
    cells = None if cohort.outcome is None else estimate.Cells(cohort, t, [passed])
    bins, weight = (passed, cohort.weight) if cells is None else (cells.passed[0], cells.weight)
    share_positive = estimate.tail_sums(bins, weight, len(t))
    promised = estimate.tail_sums(passed, weighted, len(t)) - t * share_positive
    prevalence = weighted.sum() if cells is None else cells.prevalence
    null, perfect = bounds(prevalence, t)
    scores = {
        "threshold": t,
        "adapt_predicted": 2 * promised - (weighted.sum() - t),
        "adapt_null": null,
        "adapt_perfect": perfect,
    }
    observed, noises = ({}, []) if cells is None else _observed(cells, harm)
    scores |= observed | {
        "prevalence": prevalence,
        "n": cohort.counts.sum(),
        "n_left_out": cohort.n_left_out,
    }
    rows = np.empty(len(t), [(name, float) for name in scores])
    for name, values in scores.items():
        rows[name] = values
    return rows, noises


def _observed(
    cells: estimate.Cells, harm: float
) -> tuple[dict[str, np.ndarray], list[estimate.Noise]]:
    t, prevalence, positives = cells.thresholds, cells.prevalence, cells.positives(0)
    worth = positives.worth - (1 - t) * harm
    worth_margin = estimate.Z * cells.error(positives.influence, positives.worth)
    adapt = 2 * worth - (prevalence - t)
    influence = 2 * positives.influence - cells.prevalence_influence
    error = cells.error(influence, 2 * positives.worth - (prevalence - t), counted=2)
    null, perfect = bounds(prevalence, t)
    net_benefit, avoided = ratio(worth, 1 - t), ratio(worth - (prevalence - t), t)
    scores = {
        "adapt_observed": adapt,
        "adapt_low": adapt - estimate.Z * error,
        "adapt_high": adapt + estimate.Z * error,
        "net_benefit": net_benefit,
        "net_benefit_low": ratio(worth - worth_margin, 1 - t),
        "net_benefit_high": ratio(worth + worth_margin, 1 - t),
        "net_benefit_negative": avoided,
        "net_benefit_all": ratio(prevalence - t, 1 - t),
        "standardised_net_benefit": net_benefit / prevalence,
        "interventions_avoided": 100 * avoided,
        "relative_utility": ratio(adapt - null, perfect - null),
        "weighted_accuracy": 0.5 + ratio(adapt, 2 * perfect),
        "true_positives": positives.true,
        "false_positives": positives.false,
    }
    called, cleared = positives.true + positives.false, 1 - prevalence - positives.false
    shares = {"sensitivity": positives.true / prevalence, "specificity": cleared / (1 - prevalence)}
    shares |= {"ppv": ratio(positives.true, called), "npv": ratio(cleared, 1 - called)}
    return scores | {name: share.clip(0, 1) for name, share in shares.items()}, [(influence, error)]
