"""Fit models to one set of training patients. Cross-validation and `fit_rule` share this."""

import copy
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import expit

from pai_adapt.errors import InputError
from pai_adapt.pai.models.base import Model, Preprocessing, Sample
from pai_adapt.pai.models.coding import Coding
from pai_adapt.pai.models.direct import DirectModel
from pai_adapt.pai.models.features import Features
from pai_adapt.pai.models.preprocess import Preprocessor
from pai_adapt.pai.models.regression import Design, with_gaps
from pai_adapt.read.codebook import Codebook
from pai_adapt.stats.dropout import staying_weights
from pai_adapt.stats.regression import LINEAR, fit_shrunken

# Fixed penalties need a fixed unit. This is about the SD of the HAM-A, which they were set for.
OUTCOME_SD = 8.0
# In outcome SDs: predictions closer than this are tied.
TIE = 1e-9
# A modelled chance of an arm is raised to at least this fraction of the arm's share.
CLIP_FRACTION = 0.1
Prepared = tuple[Preprocessing, np.ndarray]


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


@dataclass(frozen=True)
class Fitted:
    """A fitted model with its preprocessing, and the best single arm in its training patients."""

    preprocessor: Preprocessor | Coding
    model: Model
    unit: float
    bounds: np.ndarray
    cost: np.ndarray
    best_arm: int

    def predict(self, X: np.ndarray) -> np.ndarray:
        """The predicted loss under each arm, its cost included."""
        return (self.model.predict(X) * self.unit).clip(*self.bounds) + self.cost

    def choose(self, predicted: np.ndarray) -> np.ndarray:
        """The arm with the least predicted loss. A tie goes to the best single arm."""
        preference = TIE * OUTCOME_SD * self.unit * (np.arange(predicted.shape[1]) == self.best_arm)
        return (predicted - preference).argmin(axis=1).astype(np.int8)


class Training:
    """All that is learnt from the patients marked in `rows`, applied to every patient.

    Each piece is worked out when it is first needed, and shared among the models.
    """

    def __init__(self, data: Arrays, rows: np.ndarray, seed: int) -> None:
        self.data, self.rows, self.seed = data, rows, seed
        self.learners = rows & data.seen
        self._prepared: dict[type, Prepared] = {}

    def prepared(self, preprocessing: type[Preprocessing]) -> Prepared:
        """The fitted preprocessing, and its output."""
        if preprocessing not in self._prepared:
            raw, rows = self.data.raw, self.learners
            preprocessor = preprocessing(self.data.codebook, self.seed, not self.data.randomised)
            trained = preprocessor.fit_transform(raw[rows])
            X = np.empty((len(rows), trained.shape[1]))
            X[rows], X[~rows] = trained, preprocessor.transform(raw[~rows])
            self._prepared[preprocessing] = preprocessor, X
        return self._prepared[preprocessing]

    @cached_property
    def X(self) -> np.ndarray:
        """Predictors and strata, for the fits that adjust for dropout, censoring and prognosis."""
        return np.hstack([self.prepared(Features)[1], self.data.strata])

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
        # An arm's level without the patient runs against their outcome, so it must not rank them.
        level_shift = (expected - left) / np.maximum(received[rows].sum(axis=0), 1)[arm]
        return expected - np.where(rows, level_shift, 0), expected[:, None] + means + levels

    def sample(self, prepared: Prepared) -> Sample:
        """What a model is given."""
        (preprocessor, X), rows, arm = prepared, self.learners, self.data.arm[self.learners]
        if np.bincount(arm, minlength=len(self.data.cost)).min() < 2:
            raise InputError("A training fold has under 2 patients of one arm. Use more folds.")
        return Sample(
            X=X[rows],
            features=preprocessor,
            arm=arm,
            y=self.loss[rows] / self._unit,
            propensity=self.propensity[rows],
            bounds=self._bounds / self._unit,
            cost=self.data.cost / self._unit,
            seed=self.seed,
        )

    def fit(
        self, model: Model, leaked: Prepared | None = None, selected: object = None
    ) -> tuple[Fitted, np.ndarray, np.ndarray]:
        """A fitted copy of the model, its predictions and the scores to judge it by.

        `leaked` and `selected` replace its own preprocessing and selection.
        """
        if type(model) is DirectModel and leaked is None:
            fitted, predicted = self.direct
        else:
            if model.imitates_direct:
                selected = self.direct[1][self.learners] / self._unit
            fitted, predicted = self._fit(model, leaked, selected)
        # A small tree predicts too coarsely for the scores, and lines leave confounding.
        rough = model.imitates_direct or not self.data.randomised
        scores = self.scores(self.direct[1] if rough else predicted)
        means = scores[self.rows].mean(axis=0) / self._unit
        return replace(fitted, best_arm=int(means.round(9).argmin())), predicted, scores

    @cached_property
    def direct(self) -> tuple[Fitted, np.ndarray]:
        """The direct model and its predictions, which other models and their scores need too."""
        return self._fit(DirectModel(), None, None)

    def _fit(
        self, model: Model, leaked: Prepared | None, selected: object
    ) -> tuple[Fitted, np.ndarray]:
        preprocessor, X = leaked or self.prepared(model.preprocessing)
        sample = self.sample((preprocessor, X))
        model = copy.copy(model).fit(sample, model.select(sample) if selected is None else selected)
        fitted = Fitted(preprocessor, model, self._unit, self._bounds, self.data.cost, 0)
        return fitted, fitted.predict(X)

    def _flexible(self, y: np.ndarray, rows: np.ndarray, logistic: bool) -> np.ndarray:
        features, X = self.prepared(Features)
        assert isinstance(features, Features)
        design = Design(X[rows], features, y[rows] if logistic else None)
        return design.regress(y[rows], 4)(with_gaps(X, design.gaps))

    @cached_property
    def _unit(self) -> float:
        return (self.loss[self.learners].std() or OUTCOME_SD) / OUTCOME_SD

    @property
    def _bounds(self) -> np.ndarray:
        return np.sort(self.data.sign * np.array(self.data.bounds))
