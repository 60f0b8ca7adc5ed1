"""Linear, logistic and Poisson regression with weights, an offset and a normal prior.

scikit-learn has no offset, and statsmodels takes no outcome outside 0 to 1, as a stand-in for a
censored one can be.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special

MAX_STEPS, MAX_HALVINGS = 50, 30
# The sizes of prior tried for a shrunken column, as multiples of its slope's sampling variance.
PRIOR_SIZES = np.geomspace(0.01, 100, 17)
# A column whose z² is this much beyond what a search among noise gives is not shrunk.
STANDS_OUT, MAX_RELEASES = 4.0, 4


class Family(NamedTuple):
    """The log likelihood is y · η − cumulant(η). The cumulant's two derivatives follow it."""

    cumulant: Callable[[np.ndarray], np.ndarray]
    mean: Callable[[np.ndarray], np.ndarray]
    variance: Callable[[np.ndarray], np.ndarray]


def _bounded_exp(linear: np.ndarray) -> np.ndarray:
    return np.exp(np.minimum(linear, 50))


LINEAR = Family(lambda linear: linear**2 / 2, lambda linear: linear, np.ones_like)
LOGISTIC = Family(lambda linear: np.logaddexp(0, linear), special.expit, lambda p: p * (1 - p))
POISSON = Family(_bounded_exp, _bounded_exp, lambda mean: mean)


class Fit(NamedTuple):
    """`information` includes the prior's. Without a finite maximum, `converged` is False."""

    slopes: np.ndarray
    information: np.ndarray
    converged: bool


class Shrunken(NamedTuple):
    """`left_out` is each row's linear predictor as if the fit had not seen that row."""

    slopes: np.ndarray
    left_out: np.ndarray


def fit_regression(
    X: np.ndarray,
    y: np.ndarray,
    family: Family = LOGISTIC,
    weight: np.ndarray | float = 1.0,
    offset: np.ndarray | float = 0.0,
    penalty: np.ndarray | float = 0.0,
    start: np.ndarray | None = None,
) -> Fit:
    """Newton's method, halving any step that would make the fit worse.

    `penalty` is the precision of each slope's normal prior.

    >>> fit = fit_regression(np.ones((4, 1)), np.array([1, 0, 0, 0]))
    >>> special.expit(fit.slopes).round(6)
    array([0.25])
    """
    prior = np.diag(penalty * np.ones(X.shape[1]))

    def merit(slopes: np.ndarray, linear: np.ndarray) -> float:
        return np.sum(weight * (y * linear - family.cumulant(linear))) - slopes @ prior @ slopes / 2

    slopes = np.zeros(X.shape[1]) if start is None else start
    linear = X @ slopes + offset
    best = merit(slopes, linear)
    for _ in range(MAX_STEPS):
        mean = family.mean(linear)
        rooted = X * np.sqrt(weight * family.variance(mean))[:, None]
        information = rooted.T @ rooted + prior
        try:
            step = np.linalg.solve(information, (weight * (y - mean)) @ X - prior @ slopes)
        except np.linalg.LinAlgError:
            break
        change = X @ step
        if family is LINEAR or np.abs(change).max() < 1e-4:
            return Fit(slopes + step, information, True)
        for _ in range(MAX_HALVINGS):
            reached = merit(slopes + step, linear + change)
            if reached >= best:
                break
            step, change = step / 2, change / 2
        slopes, linear, best = slopes + step, linear + change, reached
    return Fit(slopes, information, False)


def fit_shrunken(
    X: np.ndarray,
    y: np.ndarray,
    family: Family,
    n_free: int,
    weight: np.ndarray | float = 1.0,
    offset: np.ndarray | float = 0.0,
) -> Shrunken:
    """Ridge regression on standardised columns, with the penalty that the data support.

    The first `n_free` columns are hardly shrunk, and neither is one that stands out.
    """
    weak = 1e-6 if family is LINEAR else 0.1
    base = fit_regression(X[:, :n_free], y, family, weight, offset, weak)
    mean = family.mean(X[:, :n_free] @ base.slopes + offset)
    rooted = X * np.sqrt(weight * family.variance(mean))[:, None]
    noise = np.sum(weight * (y - mean) ** 2) if family is LINEAR else None
    penalty = _choose_penalty(
        rooted.T @ rooted, (weight * (y - mean)) @ X, n_free, weak, noise, len(y)
    )
    start = np.append(base.slopes, np.zeros(X.shape[1] - n_free))
    fit = fit_regression(X, y, family, weight, offset, penalty, start)

    linear = X @ fit.slopes
    mean = family.mean(linear + offset)
    reach = np.vecdot(X @ np.linalg.inv(fit.information), X)
    leverage = np.minimum(reach * weight * family.variance(mean), 0.9)
    return Shrunken(fit.slopes, linear - reach * weight * (y - mean) / (1 - leverage))


def _choose_penalty(
    gram: np.ndarray, score: np.ndarray, n_free: int, weak: float, noise: float | None, n: int
) -> np.ndarray:
    """Average the sizes of prior by their marginal likelihood; free what stands out; repeat.

    `noise` is the residual sum of squares if the variance is unknown.
    """
    free = np.arange(len(score)) < n_free
    penalty = np.full(len(score), weak)
    for release in range(MAX_RELEASES + 1):
        if free.all():
            break
        between = gram[np.ix_(free, ~free)]
        inverse = np.linalg.inv(gram[np.ix_(free, free)] + weak * np.eye(free.sum()))
        values, vectors = np.linalg.eigh(gram[np.ix_(~free, ~free)] - between.T @ inverse @ between)
        values = np.maximum(values, 0)
        rotated = (score[~free] - score[free] @ inverse @ between) @ vectors
        variances = PRIOR_SIZES[:, None] / max(values.mean(), 1e-3)
        explained = (rotated**2 / (values + 1 / variances)).sum(axis=1)
        fit, dispersion = explained, np.ones(len(explained))
        if noise is not None:
            freedom = max(n - free.sum(), 1)
            left = noise - score[free] @ inverse @ score[free] - explained
            dispersion = np.maximum(left, 1e-12 * noise + 1e-300) / freedom
            fit = -freedom * np.log(dispersion)
        belief = special.softmax((fit - np.log1p(variances * values).sum(axis=1)) / 2)
        variance = np.exp(belief @ np.log(variances[:, 0]))
        penalty[~free] = 1 / variance

        damping = 1 / (1 + variance * values)
        information = np.maximum(vectors**2 @ (values * damping), 1e-9) * (belief @ dispersion)
        surprise = (vectors @ (rotated * damping)) ** 2 / information
        if release == MAX_RELEASES or surprise.max() < 2 * np.log(len(surprise)) + STANDS_OUT:
            break
        free[np.flatnonzero(~free)[surprise.argmax()]] = True
        penalty[free] = weak
    return penalty
