"""The usual companions of a decision curve: discrimination, and accuracy at a threshold."""

from collections.abc import Iterator, Mapping
from itertools import combinations, product
from typing import Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from pai_adapt.adapt.calibration import calibration_measures
from pai_adapt.adapt.cohort import (
    Cohort,
    Design,
    Risks,
    Thresholds,
    as_series,
    read_cohort,
    read_thresholds,
)
from pai_adapt.adapt.estimate import thresholds_passed, wilson
from pai_adapt.read.columns import as_numbers
from pai_adapt.read.survival import incidence

Markers = Mapping[str, ArrayLike] | None
ROC_POINTS = 500


def risk_metrics(
    risks: Risks, outcome: ArrayLike, markers: Markers = None, **design: Unpack[Design]
) -> pd.DataFrame:
    """A row per model: AUC, Gini, Pietra, Brier scores, and measures of calibration.

    All are measured on outcomes; `_low` and `_high` give 95% intervals. The calibration intercept
    is fitted with the slope held at 1. `ici` is the mean distance of the risks from
    `calibration_curve`. `n_certain` counts the risks of exactly 0 or 1, which for log odds are
    placed just beyond the others. Censored patients pass their weight on to those still followed,
    which assumes that censoring is unrelated to risk. The options are those of `adapt_curve`.

    `markers` maps a model from `marker_risks` to its marker, from which the AUC is then taken.

    Examples
    --------
    >>> metrics = risk_metrics([0.9, 0.3, 0.3, 0.1], [1, 1, 0, 0])
    >>> metrics.loc["model", ["auc", "brier"]].round(3).tolist()
    [0.875, 0.15]
    """
    cohort, rows = read_cohort(risks, outcome, design), {}
    y, weight = cohort.resolved
    prevalence = weight @ y
    scale = prevalence * (1 - prevalence)
    for (name, risk), ranks in zip(
        cohort.risks.items(), _ranks(cohort, outcome, markers), strict=True
    ):
        (auc, influence), brier = _auc(ranks, cohort), weight @ (risk - y) ** 2
        row = {"auc": auc, "auc_low": np.nan, "auc_high": np.nan}
        if 1e-12 < auc < 1 - 1e-12:  # On the log-odds scale, the interval stays under 1.
            row = {
                key: expit(value)
                for key, value in cohort.interval(
                    "auc", logit(auc), influence / (auc * (1 - auc))
                ).items()
            }
        sign = 2 * thresholds_passed(risk, np.array([prevalence])) - 1
        row |= {"gini": 2 * auc - 1, "pietra": weight @ (sign * (y - prevalence)) / (2 * scale)}
        row |= cohort.interval("brier", brier, ((risk - y) ** 2 - brier) * weight / cohort.weight)
        row |= {
            "scaled_brier": 1 - brier / scale,
            "mean_risk": cohort.weight @ risk,
            "prevalence": prevalence,
        }
        rows[name] = row | calibration_measures(risk, cohort)
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")


def auc_difference(
    risks: Risks, outcome: ArrayLike, markers: Markers = None, **design: Unpack[Design]
) -> pd.DataFrame:
    """Each model's AUC minus each earlier one's, with DeLong's paired 95% interval."""
    cohort = read_cohort(risks, outcome, design)
    aucs = zip(
        cohort.risks,
        (_auc(ranks, cohort) for ranks in _ranks(cohort, outcome, markers)),
        strict=True,
    )
    rows = [
        (model, reference, *cohort.interval("", own[0] - other[0], own[1] - other[1]).values())
        for (reference, other), (model, own) in combinations(aucs, 2)
    ]
    return pd.DataFrame(rows, columns=["model", "reference", "difference", "low", "high"])


def roc_table(
    risks: Risks, outcome: ArrayLike, markers: Markers = None, **design: Unpack[Design]
) -> pd.DataFrame:
    """The corners of each model's ROC curve, thinned to about 500."""
    cohort, tables = read_cohort(risks, outcome, design), []
    for name, ranks in zip(cohort.risks, _ranks(cohort, outcome, markers), strict=True):
        false, true = (np.append(0, shares[::-1].cumsum()) for shares in _by_class(ranks, cohort))
        kept = (
            np.unique(np.ceil((false + true) * ROC_POINTS / 2), return_index=True)[1]
            if len(true) > ROC_POINTS
            else slice(None)
        )
        tables.append(
            pd.DataFrame({"model": name, "sensitivity": true[kept], "specificity": 1 - false[kept]})
        )
    return pd.concat(tables, ignore_index=True)


def accuracy_table(
    risks: Risks, outcome: ArrayLike, thresholds: Thresholds, **design: Unpack[Design]
) -> pd.DataFrame:
    """Sensitivity, specificity and predictive values, with Wilson's 95% intervals."""
    cohort, rows = read_cohort(risks, outcome, design), []
    y, everyone = cohort.resolved[0] > 0, incidence(cohort.endings, cohort.weight)
    for (name, risk), t in product(cohort.risks.items(), read_thresholds(thresholds)):
        positive = thresholds_passed(risk, np.array([t])) > 0
        # Each share of the population is kept as its value, followed by each row's influence on it.
        whole, true = np.append(1, np.zeros(len(y))), np.zeros(len(y) + 1)
        called = np.append(cohort.weight @ positive, positive - cohort.weight @ positive)
        events = np.append(*everyone[:2])
        if positive.any():
            among = incidence(cohort.endings[positive], cohort.weight[positive])
            true = among.estimate * called
            true[1:][positive] += called[0] * among.influence
        cleared = whole - events - called + true
        shares = {"sensitivity": (true, events, y), "specificity": (cleared, whole - events, ~y)}
        shares |= {"ppv": (true, called, positive), "npv": (cleared, whole - called, ~positive)}
        for measure, (part, of, members) in shares.items():
            if members.any():
                p = np.clip(part[0] / of[0], 0, 1)
                rows.append(
                    (
                        name,
                        t,
                        measure,
                        p,
                        *wilson(p, cohort.error((part - p * of)[1:] / of[0]), cohort.size(members)),
                    )
                )
    return pd.DataFrame(rows, columns=["model", "threshold", "measure", "estimate", "low", "high"])


def risk_distribution(
    risks: Risks, outcome: ArrayLike, *, top: float = 1.0, **design: Unpack[Design]
) -> pd.DataFrame:
    """The share of events, and of non-events, in 40 bands of risk up to `top`. The last is open.

    >>> table = risk_distribution([0.9, 0.3, 0.3, 0.1], [1, 1, 0, 0])
    >>> table[["events", "non_events"]].sum().tolist()
    [1.0, 1.0]
    """
    cohort, edges, tables = read_cohort(risks, outcome, design), top * np.arange(41) / 40, []
    for name, risk in cohort.risks.items():
        non_events, events = _by_class(thresholds_passed(risk, edges[1:-1]), cohort, 40)
        table = {
            "from_risk": edges[:-1],
            "to_risk": edges[1:],
            "events": events,
            "non_events": non_events,
        }
        tables.append(pd.DataFrame({"model": name} | table))
    return pd.concat(tables, ignore_index=True)


def _ranks(cohort: Cohort, outcome: ArrayLike, markers: Markers) -> Iterator[np.ndarray]:
    for name, risk in cohort.risks.items():
        if markers is not None and name in markers:
            marker = as_numbers(
                as_series([("outcome", outcome), (name, markers[name])])[1]
            ).to_numpy()[cohort.rows]
            risk = marker * np.sign(np.cov(marker, risk)[0, 1])
        yield np.unique(risk.round(12), return_inverse=True)[1]


def _by_class(groups: np.ndarray, cohort: Cohort, size: int = 0) -> list[np.ndarray]:
    """How the non-events, and the events, are shared among the groups."""
    y, weight = cohort.resolved
    return [np.bincount(groups, mass / mass.sum(), size) for mass in (weight * (1 - y), weight * y)]


def _auc(ranks: np.ndarray, cohort: Cohort) -> tuple[float, np.ndarray]:
    """The AUC, and each row's influence on it, from DeLong's placements."""
    (y, weight), (controls, cases) = cohort.resolved, _by_class(ranks, cohort)
    controls_below, cases_above = controls.cumsum() - controls / 2, 1 - cases.cumsum() + cases / 2
    auc, prevalence = cases @ controls_below, weight @ y
    placed = np.where(
        y, (controls_below[ranks] - auc) / prevalence, (cases_above[ranks] - auc) / (1 - prevalence)
    )
    return auc, placed * weight / cohort.weight
