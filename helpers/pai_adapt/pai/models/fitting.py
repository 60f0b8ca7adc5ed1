"""Fit pipelines to one set of training patients. Cross-validation and `fit_rule` share this."""

import copy
from dataclasses import dataclass

import numpy as np

from pai_adapt.errors import InputError
from pai_adapt.pai.models import chances
from pai_adapt.pai.models.base import Model, Sample
from pai_adapt.pai.models.preprocess import Preprocessor
from pai_adapt.pai.models.selection import ridge
from pai_adapt.read.codebook import Codebook
from pai_adapt.read.outcomes import Outcome

# Fixed penalties need a fixed unit. This is about the SD of the HAM-A, which they were set for.
OUTCOME_SD = 8.0
# In outcome SDs: predictions closer than this are tied.
TIE = 1e-9


@dataclass(frozen=True)
class Arrays:
    """A trial as plain arrays, cheap to send to a worker."""

    codebook: Codebook
    raw: np.ndarray
    arm: np.ndarray
    loss: np.ndarray
    shares: np.ndarray
    randomised: bool
    kind: Outcome
    sign: int


class Training:
    """Preprocessed training patients, ready for any number of models."""

    def __init__(
        self,
        data: Arrays,
        rows: np.ndarray,
        seed: int,
        leaked: tuple[Preprocessor, np.ndarray] | None = None,
    ) -> None:
        """`leaked` is a preprocessor fitted on all patients, with its output."""
        arm, loss = data.arm[rows], data.loss[rows]
        if np.bincount(arm, minlength=len(data.shares)).min() < 2:
            raise InputError("A training fold has under 2 patients of one arm. Use more folds.")
        if leaked is None:
            self.preprocessor = Preprocessor(data.codebook, seed, adjusting=not data.randomised)
            X = self.preprocessor.fit_transform(data.raw[rows])
        else:
            self.preprocessor, X = leaked[0], leaked[1][rows]
        self.shares, self.kind = data.shares, data.kind
        self.bounds = [data.sign * bound for bound in data.kind.bounds]
        self.allocation = None if data.randomised else chances.fit_chances(X, arm)
        self.unit = (loss.std() or OUTCOME_SD) / OUTCOME_SD
        dimensional = self.preprocessor.dimensional_
        self.sample = Sample(X, dimensional, arm, loss / self.unit, self.propensity(X), seed)

    def propensity(self, X: np.ndarray) -> np.ndarray:
        """Each patient's probability of receiving each arm."""
        if self.allocation is None:
            return np.broadcast_to(self.shares, (len(X), len(self.shares)))
        return chances.clip(self.allocation.predict_proba(X), self.shares)

    def fit(self, model: Model, selected: object = None) -> "Fitted":
        """Fit a copy of the model. It selects its own predictors unless `selected` is given."""
        sample = self.sample
        model = copy.copy(model).fit(sample, model.select(sample) if selected is None else selected)
        predicted = model.predict(sample.X)
        scores = self.kind.scores(predicted, sample.arm, sample.y, sample.propensity)
        spread = np.ptp(predicted - predicted[:, :1], axis=0).max()
        active, weights = model.inputs_, np.zeros(model.used_.shape)
        weights[:, active] = ridge(sample.X[:, active], predicted, 1e-6).slopes.T * self.unit
        weights *= sample.X.std(axis=0)
        best_arm = int(np.round(scores.mean(axis=0), 9).argmin())
        return Fitted(model, self.unit, self.bounds, best_arm, spread > TIE * OUTCOME_SD, weights)


@dataclass(frozen=True)
class Fitted:
    """A fitted model, with the best single arm in its training patients.

    `varies` says whether its advantage differs between patients. `weights` (arms × predictors)
    are the slopes of its predictions per SD of each predictor.
    """

    model: Model
    unit: float
    bounds: list[float]
    best_arm: int
    varies: bool
    weights: np.ndarray

    def predict(self, X: np.ndarray) -> np.ndarray:
        """The predicted loss under each arm."""
        return (self.model.predict(X) * self.unit).clip(min(self.bounds), max(self.bounds))

    def choose(self, predicted: np.ndarray) -> np.ndarray:
        """The arm with the least predicted loss. A tie goes to the best single arm."""
        preference = TIE * OUTCOME_SD * self.unit * (np.arange(predicted.shape[1]) == self.best_arm)
        return (predicted - preference).argmin(axis=1).astype(np.int8)
