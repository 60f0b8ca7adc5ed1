"""The paper's metrics for one repetition: did patients given their optimal arm do better?"""

import warnings

import numpy as np
from scipy import stats

# SciPy's p-value is unreliable above this size.
MAX_SHAPIRO = 5_000


def pick(by_arm: np.ndarray, arm: np.ndarray) -> np.ndarray:
    """Each row's entry for that row's arm."""
    return by_arm[np.arange(len(arm)), arm]


def personalized_advantage(predicted: np.ndarray, arm: np.ndarray) -> np.ndarray:
    """Predicted loss under `arm` minus that under the best other arm. Negative is optimal.

    >>> personalized_advantage(np.array([[10.0, 13.0], [10.0, 13.0]]), np.array([0, 1]))
    array([-3.,  3.])
    """
    others = np.where(arm[:, None] == np.arange(predicted.shape[1]), np.inf, predicted)
    return pick(predicted, arm) - others.min(axis=1)


def compare_groups(non_optimal: np.ndarray, optimal: np.ndarray) -> dict[str, float]:
    """Cohen's d (pooled SD) and one-sided Student and Welch tests that non-optimal did worse."""
    sizes = np.array([len(non_optimal), len(optimal)])
    if sizes.min() < 2 or not (np.ptp(non_optimal) or np.ptp(optimal)):
        return dict.fromkeys(["difference", "cohens_d", "t", "p", "p_welch"], np.nan)
    moments = [
        x for each in (non_optimal, optimal) for x in (each.mean(), each.std(ddof=1), len(each))
    ]
    t, p = stats.ttest_ind_from_stats(*moments, alternative="greater")
    p_welch = stats.ttest_ind_from_stats(*moments, equal_var=False, alternative="greater").pvalue
    difference, d = non_optimal.mean() - optimal.mean(), t * np.sqrt((1 / sizes).sum())
    return {"difference": difference, "cohens_d": d, "t": t, "p": p, "p_welch": p_welch}


def paper_metrics(
    predicted: np.ndarray,
    arm: np.ndarray,
    loss: np.ndarray,
    varies: bool,
    arms: list[str],
    tie: float,
) -> dict[str, float]:
    """All of the paper's figures. The top half is NaN unless the advantage `varies`."""
    pai = personalized_advantage(predicted, arm)
    size, optimal, non_optimal = np.abs(pai), pai < -tie, pai > tie
    subsets = {
        "": np.ones(len(pai), dtype=bool),
        "_top50": varies & (size > np.median(size) + tie),
        **{f"_arm_{name}": arm == position for position, name in enumerate(arms)},
    }
    metrics: dict[str, float] = {}
    for suffix, subset in subsets.items():
        comparison = compare_groups(loss[subset & non_optimal], loss[subset & optimal])
        comparison["mean_abs_pai"] = size[subset].mean() if subset.any() else np.nan
        metrics |= {name + suffix: value for name, value in comparison.items()}
    for name, group in {"optimal": loss[optimal], "non_optimal": loss[non_optimal]}.items():
        metrics[f"n_{name}"] = len(group)
        metrics[f"mean_{name}"] = group.mean() if len(group) else np.nan
        metrics[f"sd_{name}"] = group.std(ddof=1) if len(group) > 1 else np.nan
    metrics["n_tied"] = int((size <= tie).sum())
    factual = pick(predicted, arm)
    metrics |= _assumptions(loss[optimal], loss[non_optimal])
    return metrics | {
        "mae": np.abs(factual - loss).mean(),
        "rmse": np.sqrt(np.mean((factual - loss) ** 2)),
        "correlation": np.corrcoef(factual, loss)[0, 1] if np.ptp(factual) > tie else np.nan,
    }


def _assumptions(optimal: np.ndarray, non_optimal: np.ndarray) -> dict[str, float]:
    checks = dict.fromkeys(["p_levene", "p_shapiro_optimal", "p_shapiro_non_optimal"], np.nan)
    if all(len(group) > 2 and np.ptp(group) for group in (optimal, non_optimal)):
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            checks["p_levene"] = stats.levene(optimal, non_optimal).pvalue
        if max(len(optimal), len(non_optimal)) <= MAX_SHAPIRO:
            checks["p_shapiro_optimal"] = stats.shapiro(optimal).pvalue
            checks["p_shapiro_non_optimal"] = stats.shapiro(non_optimal).pvalue
    return checks
