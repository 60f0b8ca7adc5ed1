"""The usual companions of a decision curve: discrimination and calibration."""

from collections.abc import Mapping
from typing import Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit

from pai_adapt.adapt.cohort import Cohort, Design, Risks, as_series, read_cohort
from pai_adapt.adapt.estimate import Z, thresholds_passed
from pai_adapt.adapt.logistic import fit_logistic
from pai_adapt.errors import InputError, require_count
from pai_adapt.read.columns import as_numbers
from pai_adapt.read.survival import EVENT, incidence

# Risks of exactly 0 or 1 are moved this far inwards to get log odds.
EDGE = 1e-6


def risk_metrics(
    risks: Risks,
    outcome: ArrayLike,
    markers: Mapping[str, ArrayLike] | None = None,
    **design: Unpack[Design],
) -> pd.DataFrame:
    """A row per model: AUC, Gini, Pietra, Brier scores, and calibration intercept and slope.

    All are measured on outcomes; `_low` and `_high` give 95% intervals. The intercept is fitted
    with the slope held at 1. Censored patients pass their weight on to those still followed,
    which assumes that censoring is unrelated to risk. The options are those of `adapt_curve`.

    `markers` maps a model from `marker_risks` to its marker, from which the AUC is then taken.

    Examples
    --------
    >>> metrics = risk_metrics([0.9, 0.3, 0.3, 0.1], [1, 1, 0, 0])
    >>> metrics.loc["model", ["auc", "brier"]].round(3).tolist()
    [0.875, 0.15]
    """
    cohort = read_cohort(risks, outcome, design)
    y, weight = _resolved(cohort)
    prevalence, rows = weight @ y, {}
    scale = prevalence * (1 - prevalence)
    for name, risk in cohort.risks.items():
        brier = weight @ (risk - y) ** 2
        sign = 2 * thresholds_passed(risk, np.array([prevalence])) - 1
        ranking = risk
        if markers is not None and name in markers:
            marker = as_series([("outcome", outcome), (name, markers[name])])[1]
            ranking = as_numbers(marker).to_numpy()[cohort.rows]
            ranking = ranking * np.sign(np.cov(ranking, risk)[0, 1])
        row = _auc(ranking, y, weight, cohort)
        row |= {
            "gini": 2 * row["auc"] - 1,
            "pietra": weight @ (sign * (y - prevalence)) / (2 * scale),
            "brier": brier,
            "scaled_brier": 1 - brier / scale,
            "mean_risk": cohort.weight @ risk,
            "prevalence": prevalence,
        }
        rows[name] = row | _calibration_line(risk, y, weight, cohort)
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("model")


def calibration_table(
    risks: Risks, outcome: ArrayLike, groups: int = 10, **design: Unpack[Design]
) -> pd.DataFrame:
    """Predicted and observed risk in quantile groups, with Wilson's 95% interval.

    >>> calibration_table([0.2] * 4 + [0.6] * 2, [0, 0, 0, 1, 0, 1])["observed"].round(2).tolist()
    [0.25, 0.5]
    """
    require_count(groups, "groups", 1, 1_000)
    cohort, rows = read_cohort(risks, outcome, design), []
    status, counts = _status(cohort), np.rint(cohort.weight**2 / cohort.variance)
    for name, risk in cohort.risks.items():
        # Quantiles of the sample, not of the population, so that every group has enough rows.
        cuts = np.quantile(
            risk, np.arange(1, groups) / groups, method="inverted_cdf", weights=counts
        )
        group = thresholds_passed(risk, cuts)
        for members in (group == number for number in np.flatnonzero(np.bincount(group))):
            weight, variance = cohort.weight[members], cohort.variance[members]
            fit = incidence(status[members], weight)
            influence = np.zeros(len(risk))
            influence[members] = fit.influence
            p, spread = min(fit.estimate, 1.0), cohort.error(influence) ** 2
            varies = spread > 1e-20
            size = p * (1 - p) / spread if varies else weight.sum() ** 2 / variance.sum()
            centre = (size * p + Z**2 / 2) / (size + Z**2)
            margin = Z * np.sqrt(size * p * (1 - p) + Z**2 / 4) / (size + Z**2)
            predicted = np.average(risk[members], weights=weight)
            rows.append(
                (name, int(counts[members].sum()), predicted, p, centre - margin, centre + margin)
            )
    return pd.DataFrame(rows, columns=["model", "patients", "predicted", "observed", "low", "high"])


def risk_distribution(risks: Risks, outcome: ArrayLike, **design: Unpack[Design]) -> pd.DataFrame:
    """The share of events, and of non-events, in each 0.025-wide band of predicted risk.

    >>> table = risk_distribution([0.9, 0.3, 0.3, 0.1], [1, 1, 0, 0])
    >>> table[["events", "non_events"]].sum().tolist()
    [1.0, 1.0]
    """
    cohort, edges, tables = read_cohort(risks, outcome, design), np.arange(41) / 40, []
    y, weight = _resolved(cohort)
    for name, risk in cohort.risks.items():
        table = {"model": name, "from_risk": edges[:-1], "to_risk": edges[1:]}
        for kind, mass in {"events": weight * y, "non_events": weight * (1 - y)}.items():
            table[kind] = np.bincount(thresholds_passed(risk, edges[1:-1]), mass, 40) / mass.sum()
        tables.append(pd.DataFrame(table))
    return pd.concat(tables, ignore_index=True)


def _status(cohort: Cohort) -> np.ndarray:
    if cohort.status is None:
        raise InputError("These measures need outcomes. Pass the outcome.")
    return cohort.status


def _resolved(cohort: Cohort) -> tuple[np.ndarray, np.ndarray]:
    """A binary outcome with weights; censored rows get weight 0."""
    status = _status(cohort)
    weight = cohort.weight if cohort.time is None else incidence(status, cohort.weight).mass
    return 1.0 * (status == EVENT), weight


def _auc(risk: np.ndarray, y: np.ndarray, weight: np.ndarray, cohort: Cohort) -> dict:
    """The AUC, with an interval from DeLong's placements on the log-odds scale."""
    rank = np.unique(risk.round(12), return_inverse=True)[1]
    totals = np.array([weight @ (1 - y), weight @ y])
    controls, cases = (np.bincount(rank, weight * (y == k)) / totals[k] for k in (0, 1))
    controls_below, cases_above = controls.cumsum() - controls / 2, 1 - cases.cumsum() + cases / 2
    auc = cases @ controls_below
    influence = (np.where(y, controls_below[rank], cases_above[rank]) - auc) / totals[y.astype(int)]
    low = high = np.nan
    if 1e-12 < auc < 1 - 1e-12:
        margin = Z * cohort.error(influence * weight / cohort.weight) / (auc * (1 - auc))
        low, high = expit(np.log(auc / (1 - auc)) + np.array([-margin, margin]))
    return {"auc": auc, "auc_low": low, "auc_high": high}


def _calibration_line(
    risk: np.ndarray, y: np.ndarray, weight: np.ndarray, cohort: Cohort
) -> dict[str, float]:
    risk = risk.clip(EDGE, 1 - EDGE)
    log_odds, ones, line = np.log(risk / (1 - risk)), np.ones(len(y)), {}
    designs = {"intercept": (ones[None], log_odds), "slope": (np.array([ones, log_odds]), 0.0)}
    for name, (X, offset) in designs.items():
        slopes, information = fit_logistic(X, y, weight, offset)
        influence = np.linalg.pinv(information)[-1] @ X * (y - expit(slopes @ X + offset))
        for group in (y == 0, y == 1) if cohort.fixed_prevalence else ():
            influence[group] -= np.average(influence[group], weights=weight[group])
        margin = Z * cohort.error(influence * weight / cohort.weight)
        for suffix, shift in {"": 0, "_low": -margin, "_high": margin}.items():
            line[f"calibration_{name}{suffix}"] = slopes[-1] + shift
    return line
