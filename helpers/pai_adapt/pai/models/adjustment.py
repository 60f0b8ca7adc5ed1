"""The fits that adjust for allocation, dropout and censoring, whatever the rule's model is."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from pai_adapt.pai.models.base import Preprocessing
from pai_adapt.pai.models.features import Features
from pai_adapt.pai.models.regression import Design, with_gaps
from pai_adapt.read.codebook import Codebook
from pai_adapt.stats.dropout import staying_weights
from pai_adapt.stats.regression import LINEAR, fit_shrunken

# A modelled chance of an arm is raised to at least this fraction of the arm's share.
CLIP_FRACTION = 0.1


@dataclass(frozen=True)
class Arrays:
    """A trial as plain arrays, cheap to send to a worker.

    `history` is all that was seen of the outcome, and `stand_ins` makes one value of it.
    `shares` are per patient and arm, and `strata` has a standardised column per stratum.
    Multiplying the outcome by `sign` makes it a loss.
    """

    codebook: Codebook
    raw: np.ndarray
    arm: np.ndarray
    history: np.ndarray
    stand_ins: Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], np.ndarray]
    bounds: tuple[float, float]
    shares: np.ndarray
    strata: np.ndarray
    cost: np.ndarray
    randomised: bool
    sign: int

    @cached_property
    def seen(self) -> np.ndarray:
        """The patients with any follow-up."""
        return np.isfinite(self.history).any(axis=1)


class Prepared(NamedTuple):
    """A fitted preprocessing, and its output for every patient."""

    preprocessor: Preprocessing
    X: np.ndarray


class Adjustment:
    """Learnt from the patients marked in `rows`, and applied to every patient.

    Each piece is worked out when it is first needed. `learners` are the rows with any follow-up.
    """

    def __init__(self, data: Arrays, rows: np.ndarray, seed: int) -> None:
        self.data, self.rows, self.seed = data, rows, seed
        self.learners = rows & data.seen
        self._prepared: dict[type, Prepared] = {}

    def prepared(self, preprocessing: type[Preprocessing]) -> Prepared:
        if preprocessing not in self._prepared:
            raw, rows = self.data.raw, self.learners
            preprocessor = preprocessing(self.data.codebook, self.seed, not self.data.randomised)
            trained = preprocessor.fit_transform(raw[rows])
            X = np.empty((len(rows), trained.shape[1]))
            X[rows], X[~rows] = trained, preprocessor.transform(raw[~rows])
            self._prepared[preprocessing] = Prepared(preprocessor, X)
        return self._prepared[preprocessing]

    @cached_property
    def X(self) -> np.ndarray:
        """Predictors and strata, for the fits that adjust for dropout, censoring and prognosis."""
        return np.hstack([self.prepared(Features).X, self.data.strata])

    @cached_property
    def loss(self) -> np.ndarray:
        """The training target, without costs. It is NaN for a patient with no follow-up."""
        data, seen = self.data, self.data.seen
        values = data.history[:, -1].copy()
        if data.history.shape[1] > 1:
            values[seen] = data.stand_ins(
                data.history[seen], self.X[seen], data.arm[seen], self.rows[seen]
            )
        return data.sign * values

    @cached_property
    def propensity(self) -> np.ndarray:
        """Each patient's chance of each arm. A modelled one is clipped, to bound their weight."""
        if self.data.randomised:
            return self.data.shares
        received = np.eye(len(self.data.cost))[self.data.arm]
        if received.shape[1] == 2:
            second = expit(self._flexible(received[:, 1], self.rows, logistic=True))
            chances = np.column_stack([1 - second, second])
        else:
            chances = expit([self._flexible(each, self.rows, True) for each in received.T]).T
        chances /= chances.sum(axis=1, keepdims=True)
        return np.maximum(chances, CLIP_FRACTION * received.mean(axis=0))

    @cached_property
    def weights(self) -> np.ndarray:
        """Patients × arms: one over the chance of getting that arm and being followed up, or 0."""
        data = self.data
        weights = np.eye(len(data.cost))[data.arm] / self.propensity
        if data.seen.all():
            return weights
        nothing_earlier = np.zeros((len(data.arm), 1, 0))
        return weights * staying_weights(
            data.seen[:, None], nothing_earlier, self.X, data.arm, self.rows
        )

    def scores(self, predicted: np.ndarray) -> np.ndarray:
        """Γ(a) = m(a) + weight(a) · (Y − m(a)): unbiased for the loss and cost under each arm a."""
        observed = np.nan_to_num(self.loss)[:, None] + self.data.cost
        return predicted + self.weights * (observed - predicted)

    def prognosis(self) -> tuple[np.ndarray, np.ndarray]:
        """If the effect is the same for all: what the predictors add, and the loss under each arm.

        In a randomised trial, neither rests on the patient's own outcome, even in training.
        """
        rows, arm = self.learners, self.data.arm
        weights = self.weights[rows]
        means = self.loss[rows] @ weights / np.maximum(weights.sum(axis=0), 1e-9)
        left = self.loss - means[arm]
        if not self.data.randomised:
            expected = self._flexible(left, rows, logistic=False)
            return expected - expected.mean(), expected[:, None] + means
        received = np.eye(len(means))[arm]
        design = np.column_stack([received, self.X])
        fit = fit_shrunken(design[rows], left[rows], LINEAR, len(means))
        levels, slopes = np.split(fit.slopes, [len(means)])
        expected = self.X @ slopes
        expected[rows] = fit.left_out - levels[arm[rows]]
        # Leaving a patient out moves their arm's mean away from their outcome. Undo that.
        level_shift = (expected - left) / np.maximum(received[rows].sum(axis=0), 1)[arm]
        return expected - np.where(rows, level_shift, 0), expected[:, None] + means + levels

    def _flexible(self, y: np.ndarray, rows: np.ndarray, logistic: bool) -> np.ndarray:
        """The expected y or its log odds, with the shapes that the direct model has."""
        features, X = self.prepared(Features)
        assert isinstance(features, Features)
        design = Design(X[rows], features, y[rows] if logistic else None)
        return design.regress(y[rows], 4)(with_gaps(X, design.gaps))
