"""True and false positives at each threshold, and the intervals for what is built from them.

Rows that are alike at every threshold are pooled into cells. An estimate's `influence` has a row
per threshold and a column per cell, scaled so that its cross-product is the covariance.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy import sparse

from pai_adapt.adapt.cohort import Cohort
from pai_adapt.stats.intervals import ALPHA, Z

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
    """A cohort pooled by the thresholds passed under each of some models.

    Each such group has a cell for non-events and, in the second half, one for events. A row puts
    1 − y of its weight into the first and y into the second.
    """

    def __init__(self, cohort: Cohort, thresholds: np.ndarray, passed: list[np.ndarray]) -> None:
        self.cohort, self.thresholds, y = cohort, thresholds, cohort.y
        shape = [len(thresholds) + 1] * len(passed)
        self.group = passed[0] if len(passed) == 1 else np.ravel_multi_index(passed, shape)
        everyone = np.bincount(self.group, cohort.weight)
        self.filled = np.flatnonzero(everyone)
        self.passed = [np.tile(each, 2) for each in np.unravel_index(self.filled, shape)]
        self.event = np.repeat([False, True], len(self.filled))
        events = self._totals(cohort.weight * y)
        self.weight = np.append(everyone[self.filled] - events, events)
        self.prevalence = float(events.sum())

        # The rows' variances times 1, y and y², by group.
        self.variance = self._totals(cohort.variance)
        self.of_events = self.squares = of_events = self._totals(cohort.variance * y)
        if cohort.followed is not None:
            self.squares = self._totals(cohort.variance * y**2)
        self.one_patient = (
            (self.variance.sum() - of_events.sum()) / (1 - self.prevalence),
            of_events.sum() / self.prevalence,
        )
        everybody = np.ones((1, len(self.event)), dtype=bool)
        influence = self._by_unit(self.event[None] - self.prevalence, everybody)[0]
        self.prevalence_influence = 0 * influence if cohort.fixed_prevalence else influence

    def positives(self, model: int) -> Positives:
        t, passed = self.thresholds, self.passed[model]
        positive = passed > np.arange(len(t))[:, None]
        share = tail_sums(passed, self.weight, len(t))
        true = tail_sums(passed, self.weight * self.event, len(t))
        if self.cohort.followed is not None:  # A few stand-ins can add up to the impossible.
            least = np.maximum(share + self.prevalence - 1, 0)
            true = true.clip(least, share.clip(0, self.prevalence))
        by_cell, worth = positive * (self.event - t[:, None]), true - t * share
        if self.cohort.fixed_prevalence:  # Cases and controls each have their own mean.
            of_cases = (1 - t) * true / self.prevalence
            of_controls = -t * (share - true) / (1 - self.prevalence)
            by_cell -= np.where(self.event, of_cases[:, None], of_controls[:, None])
        else:
            by_cell -= worth[:, None]
        return Positives(true, share - true, worth, self._by_unit(by_cell, positive))

    def _totals(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.group, values)[self.filled]

    @cached_property
    def _spread(self) -> sparse.csr_array:
        """Cells × clusters."""
        y, at = self.cohort.y, (self.group, np.arange(len(self.group)))
        halves = [sparse.csr_array((part, at))[self.filled] for part in (1 - y, y)]
        return sparse.vstack(halves) @ self.cohort.spread

    def _by_unit(self, by_cell: np.ndarray, members: np.ndarray) -> np.ndarray:
        if self.cohort.cluster is not None:
            parts = by_cell @ self._spread
        else:  # Cholesky's factor of each group's two cells. Only stand-ins join them.
            root = np.sqrt(self.squares)
            joint = (self.of_events - self.squares) / np.maximum(root, 1e-300)
            rest = self.variance - 2 * self.of_events + self.squares - joint**2
            without, with_event = np.split(by_cell, 2, axis=1)
            parts = np.hstack(
                [without * np.sqrt(rest.clip(0)), with_event * root + without * joint]
            )
        return np.column_stack([parts, self._doubt(members[:, self.event])])

    def _doubt(self, members: np.ndarray) -> np.ndarray:
        """What the error lacks, if it is less than that among as many as were really followed."""
        if self.cohort.followed is None:
            return np.zeros(len(members))
        without, events = self.weight.reshape(2, -1) @ members.T
        share, variance = without + events + 1e-300, members @ self.variance
        risk = (events / share).clip(0, 1)
        followed = members @ self._totals(self.cohort.weight * self.cohort.followed)
        least = risk * (1 - risk) * np.minimum(variance * share / (followed + 1e-300), share**2)
        found = members @ self.squares - 2 * risk * (members @ self.of_events) + risk**2 * variance
        return np.sqrt((least - found).clip(0))

    def error(self, influence: np.ndarray, estimate: np.ndarray, counted: int = 1) -> np.ndarray:
        """The standard error of a mean to which a patient adds ±(1 − t), ±t or nothing.

        Imagined patients keep it above 0 where a sample happens to hold none of some kind.
        `counted` is how much the mean moves, in those steps, when a patient changes sides.
        """
        t, (control, case) = self.thresholds, self.one_patient
        if self.cohort.fixed_prevalence and self.cohort.cluster is None:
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


def in_parts(
    score: Callable[[np.ndarray], tuple[np.ndarray, list[Noise]]],
    t: np.ndarray,
    cohort: Cohort,
    band: bool,
) -> tuple[np.ndarray, list[float]]:
    """`score`'s rows for all thresholds, and a band's multiplier for each curve's noise.

    Each part pools the rows afresh, so time grows with the thresholds, and memory does not.
    """
    unpooled = 0 if cohort.cluster is None else cohort.cluster.max()
    size, parts = int(np.clip(MAX_INFLUENCES // (unpooled + 1), 20, AT_ONCE)), []
    for first in range(0, len(t), size):
        rows, noises = score(t[first : first + size])
        parts.append(rows)
    if band and len(t) > size:
        noises = score(t[np.linspace(0, len(t) - 1, size).round().astype(int)])[1]
    multipliers = [_band_multiplier(*noise, len(t)) if band else Z for noise in noises]
    return np.concatenate(parts), multipliers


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
    return max(float(np.quantile(np.abs(draws).max(axis=0), 1 - ALPHA) + between), Z)


@lru_cache(maxsize=2)
def _normal_draws(size: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((size, BAND_DRAWS), dtype=np.float32)
