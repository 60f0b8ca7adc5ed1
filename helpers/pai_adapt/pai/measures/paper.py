"""The paper's metrics for one repetition: did patients given their optimal arm do better?"""

import warnings

import numpy as np
from scipy import stats

# SciPy's p-value is unreliable above this size.
MAX_SHAPIRO = 5_000
# A measure, and then what it is of: ("p", "welch", "arm", "A") is Welch's p-value within arm A.
Key = tuple[str, ...]
COMPARISON: list[Key] = [("difference",), ("cohens_d",), ("t",), ("p",), ("p", "welch")]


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


def compare_groups(non_optimal: np.ndarray, optimal: np.ndarray) -> dict[Key, float]:
    """Cohen's d (pooled SD) and one-sided Student and Welch tests that non-optimal did worse."""
    if min(len(non_optimal), len(optimal)) < 2 or not (np.ptp(non_optimal) or np.ptp(optimal)):
        return dict.fromkeys(COMPARISON, np.nan)
    first, second = ((each.mean(), each.std(ddof=1), len(each)) for each in (non_optimal, optimal))
    student = stats.ttest_ind_from_stats(*first, *second, alternative="greater")
    welch = stats.ttest_ind_from_stats(*first, *second, equal_var=False, alternative="greater")
    d = student.statistic * np.sqrt(1 / len(non_optimal) + 1 / len(optimal))
    values = non_optimal.mean() - optimal.mean(), d, student.statistic, student.pvalue, welch.pvalue
    return dict(zip(COMPARISON, values, strict=True))


def paper_metrics(
    predicted: np.ndarray,
    arm: np.ndarray,
    loss: np.ndarray,
    varies: bool,
    arms: list[str],
    tie: float,
) -> dict[Key, float]:
    """All of the paper's figures. The top half is NaN unless the advantage `varies`."""
    pai = personalized_advantage(predicted, arm)
    size, optimal, non_optimal = np.abs(pai), pai < -tie, pai > tie
    subsets: dict[Key, np.ndarray] = {
        (): np.ones(len(pai), dtype=bool),
        ("top50",): varies & (size > np.median(size) + tie),
        **{("arm", name): arm == position for position, name in enumerate(arms)},
    }
    metrics: dict[Key, float] = {}
    for which, subset in subsets.items():
        comparison = compare_groups(loss[subset & non_optimal], loss[subset & optimal])
        metrics |= {(*key, *which): value for key, value in comparison.items()}
        metrics["mean_abs_pai", *which] = size[subset].mean() if subset.any() else np.nan
    for name, group in {"optimal": loss[optimal], "non_optimal": loss[non_optimal]}.items():
        metrics["n", name] = len(group)
        metrics["mean", name] = group.mean() if len(group) else np.nan
        metrics["sd", name] = group.std(ddof=1) if len(group) > 1 else np.nan
    metrics["n", "tied"] = int((size <= tie).sum())
    factual = pick(predicted, arm)
    metrics |= _assumptions(loss[optimal], loss[non_optimal])
    return metrics | {
        ("mae",): np.abs(factual - loss).mean(),
        ("rmse",): np.sqrt(np.mean((factual - loss) ** 2)),
        ("correlation",): np.corrcoef(factual, loss)[0, 1] if np.ptp(factual) > tie else np.nan,
    }


def _assumptions(optimal: np.ndarray, non_optimal: np.ndarray) -> dict[Key, float]:
    levene, shapiro = np.nan, [np.nan, np.nan]
    if all(len(group) > 2 and np.ptp(group) for group in (optimal, non_optimal)):
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            levene = stats.levene(optimal, non_optimal).pvalue
        if max(len(optimal), len(non_optimal)) <= MAX_SHAPIRO:
            shapiro = [stats.shapiro(group).pvalue for group in (optimal, non_optimal)]
    return {
        ("p", "levene"): levene,
        ("p", "shapiro", "optimal"): shapiro[0],
        ("p", "shapiro", "non_optimal"): shapiro[1],
    }
