"""True and false positives at each threshold, and the intervals for what is built from them.

Rows that are alike at every threshold are pooled into cells. An estimate's `influence` has a row
per threshold and a column per cell, scaled so that its cross-product is the covariance.
"""

from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist

import numpy as np
from scipy import sparse

from pai_adapt.adapt.cohort import Cohort
from pai_adapt.errors import InputError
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
MAX_INFLUENCES = 200_000_000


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
        if len(filled) * len(thresholds) > MAX_INFLUENCES:
            most = MAX_INFLUENCES // len(filled)
            raise InputError(f"With this many distinct rows, use at most {most} thresholds.")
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


def band_multiplier(influence: np.ndarray, error: np.ndarray) -> float:
    """How many standard errors cover all thresholds at once, from simulated normal curves."""
    correlation = influence @ influence.T / np.outer(error, error)
    np.fill_diagonal(correlation, 1)
    values, vectors = np.linalg.eigh(correlation)
    root = (vectors * np.sqrt(np.maximum(values, 0))) @ vectors.T
    draws = root.astype(np.float32) @ _normal_draws(len(error))
    return max(float(np.quantile(np.abs(draws).max(axis=0), LEVEL)), Z)


@lru_cache(maxsize=2)
def _normal_draws(size: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((size, BAND_DRAWS), dtype=np.float32)
