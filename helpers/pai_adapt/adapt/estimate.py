"""True and false positives at each threshold, and the intervals for what is built from them.

Rows that are alike at every threshold are pooled into cells. An estimate's `influence` has a row
per threshold and a column per cell, scaled so that its cross-product is the covariance.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

import numpy as np
from scipy import sparse

from pai_adapt.adapt.cohort import Cohort
from pai_adapt.read.survival import CENSORED, EVENT, incidence

LEVEL = 0.95
Z = NormalDist().inv_cdf((1 + LEVEL) / 2)
# A risk this close to a threshold, relatively, is tied with it: the rounding error of float32.
TIE = 1.2e-7
# Imagined patients of each kind (true and false, positive and negative) added to a variance.
PSEUDO_PATIENTS = 0.5
# In a case-control sample, each class has at least the variance of this many misplaced patients.
LEAST_PATIENTS = 3
BAND_DRAWS = 20_000
# Thresholds are scored this many at a time, or fewer if the influences would number more than that.
AT_ONCE, MAX_INFLUENCES = 101, 25_000_000
# A curve's influences and standard errors.
Noise = tuple[np.ndarray, np.ndarray]


def thresholds_passed(risk: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """How many of the ascending thresholds each risk is strictly above."""
    return np.searchsorted(thresholds * (1 + TIE) + 1e-15, risk)


@dataclass(frozen=True)
class Positives:
    """Shares of the whole population. `worth` is (1 − t)·TP − t·FP."""

    true: np.ndarray
    false: np.ndarray
    worth: np.ndarray
    influence: np.ndarray


class Cells:
    """A cohort pooled by status, time and the thresholds passed under each of some models."""

    def __init__(self, cohort: Cohort, thresholds: np.ndarray, passed: list[np.ndarray]) -> None:
        assert cohort.status is not None
        self.thresholds, self.fixed_prevalence = thresholds, cohort.fixed_prevalence
        state, statuses = cohort.status, np.arange(2)
        if cohort.time is not None:
            new = np.append(True, (np.diff(cohort.time) != 0) | (np.diff(state) != 0))
            state, statuses = new.cumsum() - 1, state[new]
        shape = (len(statuses), *[len(thresholds) + 1] * len(passed))
        cell = np.ravel_multi_index((state, *passed), shape)
        keys = None
        if cohort.time is not None:
            keys, cell = np.unique(cell, return_inverse=True)
        weight = np.bincount(cell, cohort.weight)
        filled = np.flatnonzero(weight)
        state, *self.passed = np.unravel_index(filled if keys is None else keys, shape)
        self.status, self.weight = statuses[state], weight[filled]
        variance = np.bincount(cell, cohort.variance)[filled]
        self.scale, self.spread = np.sqrt(variance), None
        if cohort.cluster is not None:
            rows = np.arange(len(cell))
            self.spread = (sparse.csr_array((np.ones(len(cell)), (cell, rows))) @ cohort.spread)[
                filled
            ]
        self.event = self.status == EVENT
        self.censoring = bool((self.status == CENSORED).any())
        self.one_patient = [
            variance[k].sum() / self.weight[k].sum() for k in (~self.event, self.event)
        ]
        overall = incidence(self.status, self.weight)
        self.prevalence = overall.estimate
        influence = self._by_unit(overall.influence, np.array(overall.unresolved / 2))
        self.prevalence_influence = influence * (not self.fixed_prevalence)

    def positives(self, model: int) -> Positives:
        t, passed = self.thresholds, self.passed[model]
        positive = passed > np.arange(len(t))[:, None]
        share = tail_sums(passed, self.weight, len(t))
        by_cell, doubt = np.zeros((len(t), len(passed))), np.zeros(len(t))
        if self.censoring:
            true = np.zeros(len(t))
            for k in np.flatnonzero(share):
                rows = np.flatnonzero(positive[k])
                among = incidence(self.status[rows], self.weight[rows])
                true[k] = share[k] * among.estimate
                by_cell[k][rows] = among.estimate - t[k] + share[k] * among.influence
                doubt[k] = share[k] * among.unresolved / 2
        else:
            true = tail_sums(passed, self.weight * self.event, len(t))
            np.multiply(positive, self.event - t[:, None], out=by_cell)
        worth = true - t * share
        if self.fixed_prevalence:  # Cases and controls were sampled apart, each with its own mean.
            of_cases = (1 - t) * true / self.prevalence
            of_controls = -t * (share - true) / (1 - self.prevalence)
            by_cell -= np.where(self.event, of_cases[:, None], of_controls[:, None])
        else:
            by_cell -= worth[:, None]
        return Positives(true, share - true, worth, self._by_unit(by_cell, doubt))

    def _by_unit(self, by_cell: np.ndarray, doubt: np.ndarray) -> np.ndarray:
        """The last column is the doubt about positives who were all lost before the horizon."""
        scaled = by_cell * self.scale if self.spread is None else by_cell @ self.spread
        return np.concatenate([scaled, doubt[..., None]], axis=-1)

    def error(self, influence: np.ndarray, estimate: np.ndarray, counted: int = 1) -> np.ndarray:
        """The standard error of a mean to which a patient adds ±(1 − t), ±t or nothing.

        Imagined patients keep it above 0 where a sample happens to hold none of some kind.
        `counted` is how much the mean moves, in those steps, when a patient changes sides.
        """
        t, (control, case) = self.thresholds, self.one_patient
        if self.fixed_prevalence and self.spread is None:
            # Each class stands alone here, and may hold only a few patients on one side.
            variance = np.zeros(len(t))
            for members, one in [(self.event, case * (1 - t)), (~self.event, control * t)]:
                own = ((influence[:, :-1][:, members] / counted) ** 2).sum(axis=1)
                variance += np.maximum(own + PSEUDO_PATIENTS * one**2, LEAST_PATIENTS * one**2)
            return counted * np.sqrt(variance)
        imagined = case**2 * ((1 - t) ** 2 + estimate**2) + control**2 * (t**2 + estimate**2)
        return np.sqrt(np.vecdot(influence, influence) + 2 * PSEUDO_PATIENTS * imagined)


def tail_sums(passed: np.ndarray, values: np.ndarray, n_thresholds: int) -> np.ndarray:
    """At each threshold, the sum of the values of the rows above it."""
    return np.bincount(passed, values, n_thresholds + 1)[:0:-1].cumsum()[::-1]


def wilson(p: float, error: float, fallback: float) -> tuple[float, float]:
    """Wilson's interval, for as many patients as the error implies; `fallback` many if it is 0."""
    size = p * (1 - p) / error**2 if error > 1e-10 and 0 < p < 1 else fallback
    centre, margin = size * p + Z**2 / 2, Z * np.sqrt(size * p * (1 - p) + Z**2 / 4)
    return (centre - margin) / (size + Z**2), (centre + margin) / (size + Z**2)


def in_parts(
    score: Callable[[np.ndarray], tuple[np.ndarray, list[Noise]]],
    t: np.ndarray,
    cohort: Cohort,
    band: bool,
) -> tuple[np.ndarray, list[float]]:
    """`score`'s rows for all thresholds, and a band's multiplier for each curve's noise.

    Each part pools the rows afresh, so time grows with the thresholds, and memory does not.
    """
    unpooled = len(cohort.weight) * (cohort.time is not None or cohort.cluster is not None)
    size, parts = int(np.clip(MAX_INFLUENCES // (unpooled + 1), 20, AT_ONCE)), []
    for first in range(0, len(t), size):
        rows, noises = score(t[first : first + size])
        parts.append(rows)
    if band and len(t) > size:
        noises = score(t[np.linspace(0, len(t) - 1, size).round().astype(int)])[1]
    return np.concatenate(parts), [
        _band_multiplier(*noise, len(t)) if band else Z for noise in noises
    ]


def _band_multiplier(influence: np.ndarray, error: np.ndarray, n_thresholds: int) -> float:
    """How many standard errors cover all thresholds at once, from simulated normal curves."""
    correlation = influence @ influence.T / np.outer(error, error)
    np.fill_diagonal(correlation, 1)
    values, vectors = np.linalg.eigh(correlation)
    root = (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T
    draws = root.astype(np.float32) @ _normal_draws(len(error))
    # Siegmund's allowance for the peaks that a rough curve reaches between the simulated points.
    steps = np.sqrt(2 - 2 * correlation.diagonal(1).clip(max=1)).sum() / max(len(error) - 1, 1)
    between = 0.583 * steps * (1 - np.sqrt(len(error) / n_thresholds))
    return max(float(np.quantile(np.abs(draws).max(axis=0), LEVEL) + between), Z)


@lru_cache(maxsize=2)
def _normal_draws(size: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((size, BAND_DRAWS), dtype=np.float32)
