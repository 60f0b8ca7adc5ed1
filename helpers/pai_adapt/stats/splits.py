"""Which fold each row is held out in."""

from collections.abc import Iterable, Iterator

import numpy as np


def derived_seed(*keys: int) -> int:
    """A seed that depends only on the keys, so that no task depends on the order of tasks."""
    return int(np.random.SeedSequence([len(keys), *keys]).generate_state(1)[0])


def held_out_rows(plan: Iterable[np.ndarray], seed: int = 0) -> Iterator[tuple[np.ndarray, int]]:
    """From each repetition's folds: the rows that each fit must not see, and a seed of its own."""
    for repetition, fold in enumerate(plan):
        for number in np.unique(fold).tolist():
            yield fold == number, derived_seed(seed, repetition, number)


def assign_folds(
    strata: np.ndarray, clusters: np.ndarray | None, folds: int, seed: int
) -> np.ndarray:
    """Random folds, with each cluster kept whole, and balanced if every stratum is large enough."""
    # Imported here because most workers never split, and would wait a second for scikit-learn.
    from sklearn.model_selection import KFold, StratifiedKFold

    if clusters is not None:
        counts = np.zeros((clusters.max() + 1, strata.max() + 1))
        np.add.at(counts, (clusters, strata), 1)
        return assign_folds(counts.argmax(axis=1), None, folds, seed)[clusters]
    splitter = StratifiedKFold if np.bincount(strata)[strata].min() >= folds else KFold
    splits = splitter(folds, shuffle=True, random_state=seed).split(strata, strata)
    fold = np.empty(len(strata), dtype=np.int16)
    for number, (_, test) in enumerate(splits):
        fold[test] = number
    return fold
