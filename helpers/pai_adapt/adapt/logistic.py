"""Logistic regression on a stack of data sets at once. One fit at a time is mostly overhead."""

from typing import Any

import numpy as np

MAX_STEPS = 50


def expit(log_odds: np.ndarray) -> np.ndarray:
    """The inverse logit, in a form that cannot overflow."""
    return 0.5 + 0.5 * np.tanh(0.5 * log_odds)


def fit_logistic(
    X: np.ndarray, y: np.ndarray, weight: Any = 1.0, offset: Any = 0.0
) -> tuple[np.ndarray, np.ndarray]:
    """Newton's method for X of shape (..., terms, rows). Returns slopes and information.

    The slopes are NaN for a data set without a finite maximum, as under perfect separation.

    >>> slopes, _ = fit_logistic(np.ones((1, 4)), np.array([1, 1, 1, 0]))
    >>> np.exp(slopes).round(6)
    array([3.])
    """
    slopes, longest = np.zeros(X.shape[:-1]), np.full(X.shape[:-2], 4.0)[..., None]
    last = slopes
    for _ in range(MAX_STEPS):
        fitted = expit((slopes[..., None, :] @ X)[..., 0, :] + offset)
        information = (X * (weight * fitted * (1 - fitted))[..., None, :]) @ X.mT
        score = X @ (weight * (y - fitted))[..., None]
        step = (np.linalg.pinv(information, hermitian=True) @ score)[..., 0]
        size = np.abs(step).max(axis=-1, keepdims=True)
        # Far from the maximum a full step overshoots, so long steps that turn back are shortened.
        longest = np.where(
            (np.vecdot(step, last)[..., None] < 0) & (size > longest), longest / 2, longest
        )
        last = step * longest / np.maximum(size, longest)
        slopes = slopes + last
        if size.max() < 1e-6:
            break
    determined = np.linalg.matrix_rank(information, hermitian=True) == X.shape[-2]
    return np.where((size < 1e-6) & determined[..., None], slopes, np.nan), information
