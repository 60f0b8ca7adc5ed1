"""Fit models to one set of training patients. Cross-validation and `fit_rule` share this."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

import numpy as np
import pandas as pd
from scipy.special import expit

from pai_adapt.errors import InputError
from pai_adapt.pai.models.base import Model, Preprocessing, Sample
from pai_adapt.pai.models.direct import DirectModel
from pai_adapt.pai.models.features import Features
from pai_adapt.pai.models.regression import MAX_LOG_RATE, Design, with_gaps
from pai_adapt.read.codebook import Codebook
from pai_adapt.read.outcomes import Outcome

# Fixed penalties need a fixed unit. This is about the SD of the HAM-A, which they were set for.
OUTCOME_SD = 8.0
# In outcome SDs: predictions closer than this are tied.
TIE = 1e-9
# A modelled chance is raised to at least this fraction of its overall share.
CLIP_FRACTION = 0.1
P = TypeVar("P", bound=Preprocessing)
Prepared = tuple[Preprocessing, np.ndarray]


@dataclass(frozen=True)
class Arrays:
    """A trial as plain arrays, cheap to send to a worker. `shares` are per patient and arm."""

    codebook: Codebook
    raw: np.ndarray
    arm: np.ndarray
    outcome: np.ndarray
    history: np.ndarray
    shares: np.ndarray
    cost: np.ndarray
    randomised: bool
    kind: Outcome
    sign: int


@dataclass(frozen=True)
class Fitted:
    """A fitted model with its preprocessing, and the best single arm in its training patients."""

    preprocessor: Preprocessing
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
    """All that is learnt from the patients marked in `rows`, applied to every patient."""

    def __init__(self, data: Arrays, rows: np.ndarray, seed: int) -> None:
        self.data, self.rows, self.seed = data, rows, seed
        self._prepared: dict[type, tuple[Any, np.ndarray]] = {}
        self._fits: dict[str, tuple[Fitted, np.ndarray]] = {}

    def prepared(self, preprocessing: type[P]) -> tuple[P, np.ndarray]:
        """The fitted preprocessing, and its output."""
        if preprocessing not in self._prepared:
            preprocessor = preprocessing(self.data.codebook, self.seed, not self.data.randomised)
            trained = preprocessor.fit_transform(self.data.raw[self.rows])
            X = np.empty((len(self.rows), trained.shape[1]))
            X[self.rows], X[~self.rows] = trained, preprocessor.transform(self.data.raw[~self.rows])
            self._prepared[preprocessing] = preprocessor, X
        return self._prepared[preprocessing]

    @property
    def arms(self) -> list[np.ndarray]:
        return [self.data.arm == position for position in range(len(self.data.cost))]

    def expected(
        self,
        y: np.ndarray,
        logistic: bool,
        among: np.ndarray | bool = True,
        extra: np.ndarray | None = None,
    ) -> np.ndarray:
        """A nuisance fit: a flexible regression of y on the predictors and `extra` columns."""
        (features, X), rows = self.prepared(Features), self.rows & among
        if extra is not None:
            known = pd.DataFrame(extra[rows])
            scaled = (extra - known.mean().to_numpy()) / (known.std().to_numpy() + 1e-9)
            X = np.hstack([X, np.nan_to_num(scaled)])
        design = Design(X[rows], features)
        fitted = design.regress(y[rows], logistic, 4 if extra is None else 2 + logistic)(
            with_gaps(X, design.gaps)
        )
        return expit(fitted) if logistic else fitted

    def rate(self, ended: np.ndarray, exposure: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Likewise a Poisson regression: each patient's endings per unit of exposure."""
        (features, X), rows = self.prepared(Features), self.rows & among & (exposure > 0)
        design = Design(X[rows], features)
        fitted = design.regress_rate(ended[rows], exposure[rows])(with_gaps(X, design.gaps))
        return np.exp(fitted.clip(-MAX_LOG_RATE, MAX_LOG_RATE))

    def chances(self, labels: np.ndarray) -> np.ndarray:
        """Each patient's modelled chance of each label, clipped to bound their weight."""
        marks = np.eye(labels.max() + 1)[labels]
        fitted = [self.expected(mark, True) for mark in marks.T[int(marks.shape[1] == 2) :]]
        chances = np.column_stack([1 - fitted[0], *fitted] if marks.shape[1] == 2 else fitted)
        return np.maximum(
            chances / chances.sum(axis=1, keepdims=True), CLIP_FRACTION * marks.mean(axis=0)
        )

    @cached_property
    def propensity(self) -> np.ndarray:
        return self.data.shares if self.data.randomised else self.chances(self.data.arm)

    @cached_property
    def loss(self) -> np.ndarray:
        """The training target, oriented so that lower is better, without costs."""
        return self.data.sign * self.data.kind.target(self.data.outcome, self.data.history, self)

    @cached_property
    def unit(self) -> float:
        return (self.loss[self.rows].std() or OUTCOME_SD) / OUTCOME_SD

    def sample(self, prepared: Prepared) -> Sample:
        (preprocessor, X), rows, arm = prepared, self.rows, self.data.arm[self.rows]
        if np.bincount(arm, minlength=len(self.data.cost)).min() < 2:
            raise InputError("A training fold has under 2 patients of one arm. Use more folds.")
        y, bounds = self.loss[rows] / self.unit, self._bounds / self.unit
        return Sample(
            X[rows],
            preprocessor,
            arm,
            y,
            self.propensity[rows],
            bounds,
            self.data.cost / self.unit,
            self.seed,
        )

    def fit(
        self, model: Model, leaked: Prepared | None = None, selected: object = None
    ) -> tuple[Fitted, np.ndarray]:
        """A fitted copy of the model, and its predictions. `selected` skips its own selection."""
        if leaked is None and repr(model) in self._fits:
            return self._fits[repr(model)]
        prepared = leaked or self.prepared(model.preprocessing)
        sample, key = self.sample(prepared), repr(model) if leaked is None else ""
        if model.teacher:
            selected = self.fit(model.teacher)[1][self.rows] / self.unit
        model = copy.copy(model).fit(sample, model.select(sample) if selected is None else selected)
        fitted = Fitted(prepared[0], model, self.unit, self._bounds, self.data.cost, 0)
        predicted = fitted.predict(prepared[1])
        self._fits[key] = fitted, predicted  # The scores may need these predictions.
        means = self.scores(predicted, model)[self.rows].mean(axis=0) / self.unit
        self._fits[key] = replace(fitted, best_arm=int(means.round(9).argmin())), predicted
        return self._fits[key]

    def scores(self, predicted: np.ndarray, model: Model | None = None) -> np.ndarray:
        """Doubly robust losses. The direct model predicts for them where the given would not do."""
        data = self.data
        if not data.randomised or (model and model.teacher):
            predicted = self.fit(DirectModel())[1]
        return data.kind.scores(
            predicted, data.arm, self.loss + data.cost[data.arm], self.propensity
        )

    @cached_property
    def _bounds(self) -> np.ndarray:
        return np.sort(self.data.sign * np.array(self.data.kind.bounds))
