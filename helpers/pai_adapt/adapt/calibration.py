"""Are the risks the right size? A line, a smooth curve, and groups."""

from collections.abc import Callable
from typing import Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.interpolate import CubicSpline
from scipy.special import expit, logit

from pai_adapt.adapt.cohort import Cohort, Design, Risks, read_cohort
from pai_adapt.adapt.estimate import thresholds_passed
from pai_adapt.errors import require_count
from pai_adapt.stats.intervals import Z
from pai_adapt.stats.regression import fit_regression

KNOTS = [0.05, 0.35, 0.65, 0.95]


def calibration_table(
    risks: Risks, outcome: ArrayLike, groups: int = 10, **design: Unpack[Design]
) -> pd.DataFrame:
    """Predicted and observed risk in quantile groups, with Wilson's 95% interval.

    >>> calibration_table([0.2] * 4 + [0.6] * 2, [0, 0, 0, 1, 0, 1])["observed"].round(2).tolist()
    [0.25, 0.5]
    """
    require_count(groups, "groups", 1, 1_000)
    cohort, rows = read_cohort(risks, outcome, design), []
    for name, risk in cohort.risks.items():
        group = thresholds_passed(risk, _quantiles(risk, np.arange(1, groups) / groups, cohort))
        for members in (group == number for number in np.flatnonzero(np.bincount(group))):
            predicted = np.average(risk[members], weights=cohort.weight[members])
            observed = cohort.proportion(cohort.y * members, 1.0 * members)
            rows.append((name, int(cohort.counts[members].sum()), predicted, *observed))
    return pd.DataFrame(rows, columns=["model", "patients", "predicted", "observed", "low", "high"])


def calibration_curve(risks: Risks, outcome: ArrayLike, **design: Unpack[Design]) -> pd.DataFrame:
    """The observed risk as a smooth function of the predicted one, with a pointwise 95% band.

    It is a logistic regression on a natural cubic spline of the log odds, with knots at the 5th,
    35th, 65th and 95th percentiles. It is NaN where that has no finite fit.
    """
    cohort, tables = read_cohort(risks, outcome, design), []
    for name, risk in cohort.risks.items():
        x = log_odds(risk)
        grid = np.unique(_quantiles(x, np.linspace(0.005, 0.995, 100), cohort))
        spline = _spline(x, cohort)
        slopes, influence = _regress(spline(x), cohort)
        basis, units = spline(grid), cohort.by_unit(influence)
        fitted = slopes @ basis
        errors = np.sqrt(np.einsum("ip,ij,jp->p", basis, units @ units.T, basis))
        ends = {"observed": fitted, "low": fitted - Z * errors, "high": fitted + Z * errors}
        tables.append(pd.DataFrame({"predicted": grid} | ends).apply(expit).assign(model=name))
    return pd.concat(tables, ignore_index=True)[["model", "predicted", "observed", "low", "high"]]


def calibration_measures(risk: np.ndarray, cohort: Cohort) -> dict[str, float]:
    x, ones = log_odds(risk), np.ones(len(risk))
    measures: dict[str, float] = {}
    designs = {"intercept": (ones[None], x), "slope": (np.array([ones, x]), 0 * x)}
    for name, (X, offset) in designs.items():
        slopes, influence = _regress(X, cohort, offset)
        measures |= cohort.interval(f"calibration_{name}", slopes[-1], influence[-1])
    observed, expected = cohort.weight @ cohort.y, max(cohort.weight @ risk, 1e-300)
    influence = cohort.y / observed - risk / expected
    ratio = cohort.interval("observed_expected", np.log(observed / expected), influence)
    basis = _spline(x, cohort)(x)
    smooth = expit(_regress(basis, cohort)[0] @ basis)
    measures |= {name: np.exp(value) for name, value in ratio.items()}
    return measures | {
        "ici": cohort.weight @ np.abs(smooth - risk),
        "n_certain": cohort.counts[_is_certain(risk)].sum(),
    }


def log_odds(risk: np.ndarray) -> np.ndarray:
    """A risk of 0 counts as half the 1st percentile of the others, and 1 likewise.

    Moved to some tiny number, a few such rows would outweigh all the rest.
    """
    certain = _is_certain(risk)
    if certain.any():
        low, high = np.quantile(np.append(risk[~certain], 0.5), [0.01, 0.99])
        risk = np.where(certain, np.where(risk < 0.5, low / 2, (1 + high) / 2), risk)
    return logit(risk)


def _is_certain(risk: np.ndarray) -> np.ndarray:
    return np.minimum(risk, 1 - risk) < 1e-12


def _quantiles(values: np.ndarray, shares: ArrayLike, cohort: Cohort) -> np.ndarray:
    """Those of the sample, not of the population, so that every part has enough rows."""
    weights = cohort.counts if cohort.counts.max() > 1 else None
    return np.quantile(values, np.asarray(shares), method="inverted_cdf", weights=weights)


def _spline(x: np.ndarray, cohort: Cohort) -> Callable[[np.ndarray], np.ndarray]:
    """The basis of a natural cubic spline for x, which runs straight beyond its outer knots."""
    knots = np.unique(_quantiles(x, KNOTS, cohort))
    if len(knots) < 2:
        powers = [0, 1] if np.ptp(x) else [0]
        return lambda at: np.array([at**power for power in powers])
    spline = CubicSpline(knots, np.eye(len(knots)), bc_type="natural")
    end_slopes = spline(knots[[0, -1]], 1)

    def basis(at: np.ndarray) -> np.ndarray:
        inside = at.clip(knots[0], knots[-1])
        return (spline(inside) + (at - inside)[:, None] * end_slopes[1 * (at > inside)]).T

    return basis


def _regress(
    X: np.ndarray, cohort: Cohort, offset: np.ndarray | float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """Logistic slopes, or NaN if there is no finite fit, and each row's influence on them."""
    fit = fit_regression(X.T, cohort.y, weight=cohort.weight, offset=offset)
    determined = fit.converged and np.linalg.matrix_rank(fit.information) == len(X)
    slopes = np.where(determined, fit.slopes, np.nan)
    return slopes, np.linalg.pinv(fit.information) @ X * (cohort.y - expit(slopes @ X + offset))
