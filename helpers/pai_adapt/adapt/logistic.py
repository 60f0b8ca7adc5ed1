"""Weighted logistic regression with an offset, which scikit-learn lacks."""

import numpy as np
from scipy.special import expit

MAX_STEPS = 50


def fit_logistic(
    X: np.ndarray, y: np.ndarray, weight: np.ndarray, offset: np.ndarray | float = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """Newton's method for X of shape (terms, rows). Returns the slopes and their information.

    The slopes are NaN if there is no finite maximum, as under perfect separation.
    """
    slopes, last, longest = np.zeros(len(X)), np.zeros(len(X)), 4.0
    for _ in range(MAX_STEPS):
        fitted = expit(slopes @ X + offset)
        information = (X * (weight * fitted * (1 - fitted))) @ X.T
        step = np.linalg.pinv(information, hermitian=True) @ (X @ (weight * (y - fitted)))
        size = np.abs(step).max()
        # Far from the maximum a full step overshoots, so long steps that turn back are shortened.
        longest /= 2 if step @ last < 0 and size > longest else 1
        last = step * longest / max(size, longest)
        slopes = slopes + last
        if size < 1e-6:
            break
    determined = size < 1e-6 and np.linalg.matrix_rank(information, hermitian=True) == len(X)
    return np.where(determined, slopes, np.nan), information
