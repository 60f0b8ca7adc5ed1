"""Small regressions, and the two ways to select predictors with them."""

from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.linalg import lapack

from pai_adapt.errors import InputError

STEPWISE_THRESHOLDS = (0.2, 0.1, 0.05)
# A column is aliased when earlier ones explain all but this share of its sum of squares.
ALIAS_TOLERANCE = 1e-9


@dataclass(frozen=True)
class Linear:
    intercept: float
    slopes: np.ndarray

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.intercept + X @ self.slopes


@dataclass(frozen=True)
class LeastSquares(Linear):
    """Aliased columns have slope 0 and p-value NaN."""

    p_values: np.ndarray


def ridge(X: np.ndarray, y: np.ndarray, alpha: float = 1.0, intercept: bool = True) -> Linear:
    """scikit-learn's `Ridge`, without its input checks."""
    x_mean, y_mean = X.mean(axis=0), y.mean(axis=0)
    if not intercept:
        x_mean, y_mean = np.zeros_like(x_mean), np.zeros_like(y_mean)
    X = X - x_mean
    slopes = np.linalg.solve(X.T @ X + alpha * np.eye(X.shape[1]), X.T @ (y - y_mean))
    return Linear(y_mean - x_mean @ slopes, slopes)


def least_squares(X: np.ndarray, y: np.ndarray) -> LeastSquares:
    """Fit OLS after dropping each column that earlier columns determine."""
    design = np.column_stack([np.ones(len(y)), X])
    gram = design.T @ design
    kept, factor = _independent_columns(gram)
    freedom = len(y) - len(kept)
    if freedom < 1:
        raise InputError(
            f"A regression with {X.shape[1]} terms cannot be fitted to {len(y)} patients: no "
            "degrees of freedom are left. Use fewer predictors, or the advanced or direct pipeline."
        )
    root = lapack.dtrtri(factor, lower=1)[0]
    slopes, p_values = np.zeros(len(gram)), np.full(len(gram), np.nan)
    slopes[kept] = root.T @ (root @ (y @ design)[kept])
    residuals = y - design @ slopes
    errors = np.sqrt(residuals @ residuals / freedom * (root**2).sum(axis=0))
    p_values[kept] = 2 * special.stdtr(freedom, -np.abs(slopes[kept]) / np.maximum(errors, 1e-12))
    return LeastSquares(slopes[0], slopes[1:], p_values[1:])


def _independent_columns(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The columns of a full-rank design, earliest first, and their Cholesky factor."""
    kept = np.arange(len(gram))
    while True:
        factor, failed_at = lapack.dpotrf(gram, lower=1)
        dependent = factor.diagonal() ** 2 <= ALIAS_TOLERANCE * gram.diagonal()
        if failed_at:
            dependent[failed_at - 1] = True
        if not dependent.any():
            return kept, factor
        others = np.arange(len(kept)) != dependent.argmax()
        kept, gram = kept[others], gram[others][:, others]


def stepwise(X: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Mark the columns that survive the rounds of OLS."""
    kept = np.ones(X.shape[1], dtype=bool)
    for threshold in STEPWISE_THRESHOLDS:
        kept[kept.copy()] = least_squares(X[:, kept], y).p_values < threshold
    return kept


def elastic_net(
    X: np.ndarray, y: np.ndarray, alpha: float = 1.0, intercept: bool = True
) -> np.ndarray:
    """Mark the columns whose elastic-net coefficient is not 0 and of at least mean size."""
    from sklearn import config_context  # Spares the other pipelines' workers its import.
    from sklearn.linear_model import enet_path

    if intercept:
        X, y = X - X.mean(axis=0), y - y.mean()
    if not X.size or not y.any():
        return np.zeros(X.shape[1], dtype=bool)
    # ElasticNet's own solver, without the estimator's input checks, which cost more than the fit.
    fast = {"precompute": X.T @ X, "Xy": y @ X, "check_input": False, "max_iter": 100_000}
    with config_context(skip_parameter_validation=True):
        path = enet_path(np.asfortranarray(X), y, l1_ratio=0.5, alphas=np.array([alpha]), **fast)
    size = np.abs(path[1][:, 0])
    return (size >= size.mean()) & (size > 0)
