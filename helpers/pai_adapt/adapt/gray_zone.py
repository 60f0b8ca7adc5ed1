"""Wu and Lee's (2014) simulation of an ordinary marker and a gray-zone resolving marker."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import rankdata

from pai_adapt.adapt.curve import adapt_curve
from pai_adapt.adapt.index import spread_indices
from pai_adapt.adapt.logistic import expit, fit_logistic
from pai_adapt.errors import require_count
from pai_adapt.parallel import run_tasks

MODELS = ("B", "B + M1", "B + M2")
BATCH = 100


def draw_patients(rng: np.random.Generator, shape: tuple[int, ...]) -> tuple[dict, np.ndarray]:
    """Each model's design, of shape (..., terms, patients), and the outcomes."""
    score = rng.standard_normal(shape)
    ordinary, resolving = rng.random((2, *shape)) < np.where(score > 0, 0.85, 0.75)
    in_gray_zone = np.exp(-(score**2) / 0.5) * resolving
    outcome = rng.random(shape) < expit(-3 + 2 * score + 1.5 * ordinary + 2.2 * in_gray_zone)
    extras: list[list[np.ndarray]] = [[], [ordinary], [in_gray_zone]]
    designs = [np.stack([np.ones(shape), score, *extra], axis=-2) for extra in extras]
    return dict(zip(MODELS, designs, strict=True)), 1.0 * outcome


def simulate_gray_zone(
    runs: int = 10_000, patients: int = 500, thresholds: Any = None, seed: int = 0, n_jobs: int = 1
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Fit on `patients`, validate on as many, `runs` times. Returns mean curves and mean indices.

    Monte Carlo standard errors, in columns ending in `_se`, come from batches of runs.

    Examples
    --------
    >>> curves, indices = simulate_gray_zone(runs=200, thresholds=[0.4])
    >>> indices["auc"].round(1).tolist()
    [0.8, 0.8, 0.8]
    """
    require_count(runs, "runs", 2, 1_000_000)
    require_count(patients, "patients", 200, 20_000)
    sizes = [len(part) for part in np.array_split(range(runs), max(2, -(-runs // BATCH)))]
    tasks = [((size, patients), thresholds, [seed, batch]) for batch, size in enumerate(sizes)]
    curves, indices = zip(*run_tasks(_run_batch, tasks, len(tasks), n_jobs, "batch"), strict=True)
    return _average(curves, ["model", "threshold"]).reset_index(), _average(indices, ["model"])


def _run_batch(shape: tuple[int, int], thresholds: Any, seed: list[int]) -> tuple[Any, Any]:
    rng = np.random.default_rng(seed)
    (training, trained_on), (validation, y) = draw_patients(rng, shape), draw_patients(rng, shape)
    risks, indices, events = {}, [], y.sum(axis=1)
    for model in MODELS:
        slopes, _ = fit_logistic(training[model], trained_on)
        risk = expit((slopes[:, None] @ validation[model])[:, 0])
        above = np.vecdot(rankdata(risk, axis=1), y) - events * (events + 1) / 2
        by_run = {"auc": above / (events * (shape[1] - events))} | spread_indices(risk)
        indices.append({"model": model} | {name: values.mean() for name, values in by_run.items()})
        risks[model] = risk.ravel()
    curve = adapt_curve(risks, y.ravel(), thresholds)
    kept = ["adapt_predicted", "adapt_observed", "adapt_null", "adapt_perfect", "prevalence"]
    return curve[["model", "threshold", *kept]], pd.DataFrame(indices)


def _average(batches: Any, keys: list[str]) -> pd.DataFrame:
    groups = pd.concat(batches).groupby(keys)
    return groups.mean().join(groups.sem().add_suffix("_se"))
