"""The gain: how much better patients do under the rule than under the best single arm."""

import numpy as np
from scipy import special

ALPHA = 0.05


def pick(by_arm: np.ndarray, arm: np.ndarray) -> np.ndarray:
    """Each row's entry for that row's arm."""
    return by_arm[np.arange(len(arm)), arm]


def mean_and_error(
    values: np.ndarray, clusters: np.ndarray | None = None, weights: np.ndarray | None = None
) -> tuple[float, float]:
    """A mean and its standard error, cluster-robust if clusters are given."""
    weights = np.full(len(values), 1 / len(values)) if weights is None else weights / weights.sum()
    mean = weights @ values
    influence = weights * (values - mean)
    if clusters is not None:
        # Dividing by one minus leverage (the jackknife) keeps few or unequal clusters honest.
        leverage = np.bincount(clusters, weights)
        influence = np.bincount(clusters, influence) / np.maximum(1 - leverage, 1e-12)
        return float(mean), float(np.sqrt(influence @ influence))
    variance = influence @ influence * len(values) / max(len(values) - 1, 1)
    return float(mean), float(np.sqrt(variance))


def infer(estimates: np.ndarray, errors: np.ndarray, freedom: int) -> dict[str, float]:
    """Pool repetitions into a two-sided 90% interval and a one-sided p-value, keyed by suffix.

    Repetitions reuse the same patients, so their errors are averaged and never divided by their
    number. With few repetitions the mean also depends on the luck of the splits, which is added.

    >>> round(infer([1.0, 1.0], [0.4, 0.6], freedom=99)["_se"], 3)
    0.5
    """
    estimate, repeats = float(np.mean(estimates)), len(estimates)
    split_variance = np.var(estimates, ddof=1) / repeats if repeats > 1 else 0.0
    error = float(np.sqrt(np.mean(errors) ** 2 + split_variance))
    margin = special.stdtrit(freedom, 1 - ALPHA) * error
    return {
        "": estimate,
        "_se": error,
        "_low": estimate - margin,
        "_high": estimate + margin,
        "_p": 1.0 if error == 0 else special.stdtr(freedom, -estimate / error),
    }
