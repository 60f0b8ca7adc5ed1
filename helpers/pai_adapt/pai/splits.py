"""Which fold each patient is held out in."""

from typing import TYPE_CHECKING

import numpy as np
from sklearn.model_selection import KFold, StratifiedKFold

from pai_adapt.errors import InputError

if TYPE_CHECKING:
    from pai_adapt.pai.trial import Trial

MAX_LEAVE_ONE_OUT = 5_000


def derived_seed(*keys: int) -> int:
    """A seed that depends only on the keys, so that no task depends on the order of tasks."""
    return int(np.random.SeedSequence([len(keys), *keys]).generate_state(1)[0])


def assign_folds(
    strata: np.ndarray, clusters: np.ndarray | None, folds: int, seed: int
) -> np.ndarray:
    """Random folds, balanced over the strata, with each cluster kept whole."""
    if clusters is not None:
        counts = np.zeros((clusters.max() + 1, strata.max() + 1))
        np.add.at(counts, (clusters, strata), 1)
        return assign_folds(counts.argmax(axis=1), None, folds, seed)[clusters]
    splitter = StratifiedKFold if np.bincount(strata)[strata].min() >= folds else KFold
    fold = np.empty(len(strata), dtype=np.int16)
    for number, (_, test) in enumerate(
        splitter(folds, shuffle=True, random_state=seed).split(strata, strata)
    ):
        fold[test] = number
    return fold


def plan_folds(
    trial: "Trial", validation: str, folds: int, repeats: int, seed: int
) -> list[np.ndarray]:
    """For each repetition, each patient's fold."""
    cluster = trial.cluster
    if validation == "leave-one-out":
        if len(trial) > MAX_LEAVE_ONE_OUT:
            raise InputError(
                f"Leave-one-out refits once per patient and stops at {MAX_LEAVE_ONE_OUT:,} "
                f"patients; this trial has {len(trial):,}. Use the mixed pipeline."
            )
        _require_arm_sizes(trial, 3)
        return [np.arange(len(trial)) if cluster is None else cluster]
    _require_arm_sizes(trial, max(folds, 4))
    return [assign_folds(trial.arm, cluster, folds, derived_seed(seed, r)) for r in range(repeats)]


def _require_arm_sizes(trial: "Trial", least: int) -> None:
    for position, arm in enumerate(trial.arms):
        members = np.flatnonzero(trial.arm == position)
        size = len(members) if trial.cluster is None else len(set(trial.cluster[members]))
        if size < least:
            unit = "patients" if trial.cluster is None else "clusters"
            raise InputError(
                f"Arm {arm!r} of column {trial.treatment.name!r} has {size} {unit} with an "
                f"outcome; these folds need at least {least}. Use fewer folds or other arms."
            )
