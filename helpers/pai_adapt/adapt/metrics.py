"""The usual companions of a decision curve: discrimination, and accuracy at a threshold."""

from collections.abc import Mapping
from itertools import combinations, product
from typing import Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit, logit

from pai_adapt.adapt.calibration import calibration_measures
from pai_adapt.adapt.cohort import Cohort, Design, Risks, Thresholds, as_series, read_cohort
from pai_adapt.adapt.estimate import thresholds_passed
from pai_adapt.read.columns import as_numbers, as_thresholds

Markers = Mapping[str, ArrayLike] | None
ROC_POINTS = 500


def risk_metrics(
    risks: Risks, outcome: ArrayLike, markers: Markers = None, **design: Unpack[Design]
) -> pd.DataFrame:
    """A row per model: AUC, Gini, Pietra, Brier scores, and measures of calibration.

    All are measured on outcomes; `_low` and `_high` give 95% intervals. The calibration intercept
    is fitted with the slope held at 1. `ici` is the mean distance of the risks from
    `calibration_curve`. `n_certain` counts the risks of exactly 0 or 1, which for log odds are
    placed just beyond the others. The options are those of `adapt_curve`.

    `markers` maps a model from `marker_risks` to its marker, from which the AUC is then taken.

    Examples
    --------
    >>> metrics = risk_metrics([0.9, 0.3, 0.3, 0.1], [1, 1, 0, 0])
    >>> metrics.loc["model", ["auc", "brier"]].round(3).tolist()
    [0.875, 0.15]
    """
    cohort, rows = read_cohort(risks, outcome, design), {}
    y, weight = cohort.y, cohort.weight
    prevalence = weight @ y
    scale = prevalence * (1 - prevalence)
    ranks = _ranks(cohort, outcome, markers)
    for name, risk in cohort.risks.items():
        auc, influence = _auc(ranks[name], cohort)
        squared_error = y * (1 - risk) ** 2 + (1 - y) * risk**2
        brier = weight @ squared_error
        row = {"auc": auc, "auc_low": np.nan, "auc_high": np.nan}
        if 1e-12 < auc < 1 - 1e-12:  # On the log-odds scale, the interval stays under 1.
            log_odds = cohort.interval("auc", logit(auc), influence / (auc * (1 - auc)))
            row = {key: expit(value) for key, value in log_odds.items()}
        sign = 2 * thresholds_passed(risk, np.array([prevalence])) - 1
        row |= {"gini": 2 * auc - 1, "pietra": weight @ (sign * (y - prevalence)) / (2 * scale)}
        row |= cohort.interval("brier", brier, squared_error - brier)
        row["scaled_brier"] = 1 - brier / scale
        row |= {"mean_risk": weight @ risk, "prevalence": prevalence}
        rows[name] = row | calibration_measures(risk, cohort)
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")


def auc_difference(
    risks: Risks, outcome: ArrayLike, markers: Markers = None, **design: Unpack[Design]
) -> pd.DataFrame:
    """Each model's AUC minus each earlier one's, with DeLong's paired 95% interval."""
    cohort, rows = read_cohort(risks, outcome, design), []
    aucs = {name: _auc(ranks, cohort) for name, ranks in _ranks(cohort, outcome, markers).items()}
    for reference, model in combinations(aucs, 2):
        (auc, influence), (other_auc, other_influence) = aucs[model], aucs[reference]
        difference = cohort.interval("", auc - other_auc, influence - other_influence)
        rows.append((model, reference, *difference.values()))
    return pd.DataFrame(rows, columns=["model", "reference", "difference", "low", "high"])


def roc_table(
    risks: Risks, outcome: ArrayLike, markers: Markers = None, **design: Unpack[Design]
) -> pd.DataFrame:
    """The corners of each model's ROC curve, thinned to about 500."""
    cohort, tables = read_cohort(risks, outcome, design), []
    for name, ranks in _ranks(cohort, outcome, markers).items():
        # Stand-ins for censored outcomes can take a step back.
        reached = np.pad(np.fliplr(_by_class(ranks, cohort)).cumsum(axis=1), [(0, 0), (1, 0)])
        false, true = np.maximum.accumulate(reached, axis=1).clip(max=1)
        table = pd.DataFrame({"model": name, "sensitivity": true, "specificity": 1 - false})
        if len(table) > ROC_POINTS:
            stretch = np.ceil((false + true) * ROC_POINTS / 2)
            table = table.iloc[np.unique(stretch, return_index=True)[1]]
        tables.append(table)
    return pd.concat(tables, ignore_index=True)


def accuracy_table(
    risks: Risks, outcome: ArrayLike, thresholds: Thresholds, **design: Unpack[Design]
) -> pd.DataFrame:
    """Sensitivity, specificity and predictive values, with Wilson's 95% intervals."""
    cohort, rows = read_cohort(risks, outcome, design), []
    for (name, risk), t in product(cohort.risks.items(), as_thresholds(thresholds)):
        positive, y = 1.0 * thresholds_passed(risk, np.array([t])), cohort.y
        found, cleared = positive * y, (1 - positive) * (1 - y)
        shares = {"sensitivity": (found, y), "specificity": (cleared, 1 - y)}
        shares |= {"ppv": (found, positive), "npv": (cleared, 1 - positive)}
        for measure, (part, whole) in shares.items():
            if whole.any():
                rows.append((name, t, measure, *cohort.proportion(part, whole)))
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
        non_events, events = _by_class(thresholds_passed(risk, edges[1:-1]), cohort, 40).clip(0)
        bands = pd.DataFrame({"model": name, "from_risk": edges[:-1], "to_risk": edges[1:]})
        tables.append(bands.assign(events=events, non_events=non_events))
    return pd.concat(tables, ignore_index=True)


def _ranks(cohort: Cohort, outcome: ArrayLike, markers: Markers) -> dict[str, np.ndarray]:
    """The order in which each model, or else its marker, puts the rows."""
    ranks = {}
    for name, risk in cohort.risks.items():
        if markers is not None and name in markers:
            _, column = as_series([("outcome", outcome), (name, markers[name])])
            marker = as_numbers(column).to_numpy()[cohort.rows]
            risk = marker * np.sign(np.cov(marker, risk)[0, 1])
        ranks[name] = np.unique(risk.round(12), return_inverse=True)[1]
    return ranks


def _by_class(groups: np.ndarray, cohort: Cohort, size: int = 0) -> np.ndarray:
    """How the non-events, and the events, are shared among the groups."""
    masses = cohort.weight * (1 - cohort.y), cohort.weight * cohort.y
    return np.array([np.bincount(groups, mass / mass.sum(), size) for mass in masses])


def _auc(ranks: np.ndarray, cohort: Cohort) -> tuple[float, np.ndarray]:
    """The AUC, and each row's influence on it, from DeLong's placements."""
    y, (controls, cases) = cohort.y, _by_class(ranks, cohort)
    controls_below, cases_above = controls.cumsum() - controls / 2, 1 - cases.cumsum() + cases / 2
    auc, prevalence = cases @ controls_below, cohort.weight @ y
    as_case = y * (controls_below[ranks] - auc) / prevalence
    as_control = (1 - y) * (cases_above[ranks] - auc) / (1 - prevalence)
    return float(np.clip(auc, 0, 1)), as_case + as_control
