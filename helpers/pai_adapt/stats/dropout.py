"""Dropout: weights for those who stayed, and stand-ins for the final scores of those who left."""

import numpy as np
from scipy import special

from pai_adapt.stats.regression import LINEAR, LOGISTIC, fit_shrunken

# No patient stands in for more than about one over this many.
LEAST_CHANCE = 0.1


def staying_weights(
    stayed: np.ndarray, history: np.ndarray, X: np.ndarray, arm: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """Patients × visits: one over the chance of having stayed so long, or 0 for those who left.

    `history` (patients × visits × summaries) is what was known before each visit. One logistic
    model per arm serves all visits, and is fitted to the `rows`.
    """
    weights = 1.0 * stayed
    before = np.column_stack([np.ones(len(stayed), bool), stayed[:, :-1]])
    for members in (arm == each for each in np.unique(arm)):
        known = members & rows
        present, kept = before[known].sum(axis=0), stayed[known].sum(axis=0)
        losing = (kept < present) & (kept > 0)
        if not losing.any():
            continue
        patient, visit = np.nonzero(before & losing & members[:, None])
        design = np.column_stack([np.ones(len(visit)), history[patient, visit], X[patient]])
        usual, fitted = special.logit(kept[visit] / present[visit]), rows[patient]
        fit = fit_shrunken(
            design[fitted],
            stayed[patient, visit][fitted],
            LOGISTIC,
            1 + history.shape[2],
            offset=usual[fitted],
        )
        chance = np.ones(stayed.shape)
        chance[patient, visit] = special.expit(design @ fit.slopes + usual)
        raw = stayed / chance.cumprod(axis=1).clip(LEAST_CHANCE)
        # The model has not seen patients more extreme than its own, so none counts for more.
        raw = np.minimum(raw, raw[known].max(axis=0, initial=1))
        # At every visit, those who stayed stand for exactly their arm.
        weights[members] = raw[members] * known.sum() / np.maximum(raw[known].sum(axis=0), 1)
    return weights


def final_scores(
    scores: np.ndarray, X: np.ndarray, arm: np.ndarray, rows: np.ndarray
) -> np.ndarray:
    """For patients with any score, a stand-in for the last one that is unbiased despite dropout.

    With m(k) the final score expected from what was seen up to visit k, it is m(1) plus each later
    change m(k) − m(k − 1), weighted for staying. Either model may be wrong, but not both.
    """
    stayed = np.logical_or.accumulate(np.isfinite(scores)[:, ::-1], axis=1)[:, ::-1]
    history = _summaries(scores, rows)
    weights = staying_weights(stayed, history, X, arm, rows)
    received = np.eye(arm.max() + 1)[arm]
    n_free = received.shape[1] + history.shape[2]
    expected, total = np.nan_to_num(scores[:, -1]), np.zeros(len(scores))
    for visit in range(scores.shape[1] - 1, 0, -1):
        fitted = stayed[:, visit] & rows
        if (stayed[:, visit] == stayed[:, visit - 1]).all() or not fitted.any():
            continue
        design = np.column_stack([received, history[:, visit], X])
        level = expected[fitted].mean()
        fit = fit_shrunken(design[fitted], expected[fitted] - level, LINEAR, n_free)
        earlier = level + design @ fit.slopes
        earlier[fitted] = level + fit.left_out
        total += weights[:, visit] * (expected - earlier)
        expected = earlier
    return total + expected


def _summaries(scores: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Before each visit: the latest score and the mean so far, as deviations in SDs."""
    known = np.isfinite(scores)
    counted = known & rows[:, None]
    count = np.maximum(counted.sum(axis=0), 1)
    deviations = np.where(known, scores - np.where(counted, scores, 0).sum(axis=0) / count, 0)
    spread = np.sqrt((counted * deviations**2).sum(axis=0) / count)
    deviations /= np.where(spread > 0, spread, np.inf)
    last_seen = np.maximum.accumulate(known * np.arange(scores.shape[1]), axis=1)
    latest = np.take_along_axis(deviations, last_seen, axis=1)
    mean = deviations.cumsum(axis=1) / np.maximum(known.cumsum(axis=1), 1)
    after_each = np.stack([latest, mean], axis=2)
    return np.concatenate([0 * after_each[:, :1], after_each[:, :-1]], axis=1)
