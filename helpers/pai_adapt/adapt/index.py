"""The ADAPT index of Lee and Wu (2016) and its relatives. All of these trust the risks."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pai_adapt.adapt.cohort import read_cohort
from pai_adapt.errors import InputError
from pai_adapt.read.columns import as_thresholds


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
    if not 0 < prevalence < 1:
        raise InputError(f"The prevalence must lie between 0 and 1, not {prevalence!r}.")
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
