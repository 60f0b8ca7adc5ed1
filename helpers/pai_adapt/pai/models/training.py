"""Fit models to one set of training patients. Cross-validation and `fit_rule` share this."""

import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from pai_adapt.errors import InputError
from pai_adapt.pai.models.adjustment import Adjustment, Arrays, Prepared
from pai_adapt.pai.models.base import Model, Sample
from pai_adapt.pai.models.direct import DirectModel
from pai_adapt.pai.models.features import Coding
from pai_adapt.pai.models.preprocess import Preprocessor
from pai_adapt.pai.models.selection import ridge

# Fixed penalties need a fixed unit. This is about the SD of the HAM-A, which they were set for.
OUTCOME_SD = 8.0
# In outcome SDs: predictions closer than this are tied.
TIE = 1e-9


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


class Leak(NamedTuple):
    """What a leaky pipeline fitted to all patients, in place of its own in each fold."""

    prepared: Prepared | None = None
    selected: object = None


NO_LEAK = Leak()


class Trained(NamedTuple):
    """A fit; and for every patient its columns, its predictions and the scores to judge it by."""

    fitted: Fitted
    X: np.ndarray
    predicted: np.ndarray
    scores: np.ndarray


class Training(Adjustment):
    """Several models can be fitted to the same rows, and share what they have in common."""

    def fit(self, model: Model, leak: Leak = NO_LEAK) -> Trained:
        """Fit a copy of the model."""
        if type(model) is DirectModel and leak.prepared is None:
            return self.direct
        prepared, selected = leak.prepared or self.prepared(model.preprocessing), leak.selected
        if model.imitates_direct:
            selected = self.direct.predicted[self.learners] / self._unit
        # A small tree predicts too coarsely for the scores, and lines leave confounding.
        rough = model.imitates_direct or not self.data.randomised
        return self._fit(model, prepared, selected, self.direct.scores if rough else None)

    @cached_property
    def direct(self) -> Trained:
        """The direct model, which other models and their scores need too."""
        return self._fit(DirectModel(), self.prepared(DirectModel.preprocessing), None, None)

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

    def _fit(
        self, model: Model, prepared: Prepared, selected: object, scores: np.ndarray | None
    ) -> Trained:
        """Unless they are given, the model makes its own selection and its own scores."""
        (preprocessor, X), sample = prepared, self.sample(prepared)
        model = copy.copy(model).fit(sample, model.select(sample) if selected is None else selected)
        fitted = Fitted(preprocessor, model, self._unit, self._bounds, self.data.cost, 0)
        predicted = fitted.predict(X)
        if scores is None:
            scores = self.scores(predicted)
        means = scores[self.rows].mean(axis=0) / self._unit
        return Trained(replace(fitted, best_arm=int(means.round(9).argmin())), X, predicted, scores)

    @cached_property
    def _unit(self) -> float:
        return (self.loss[self.learners].std() or OUTCOME_SD) / OUTCOME_SD

    @property
    def _bounds(self) -> np.ndarray:
        return np.sort(self.data.sign * np.array(self.data.bounds))


@dataclass(frozen=True)
class HeldOut:
    """A row per patient, from models that did not see them. Arms are positions; costs are in.

    `varies` is whether the fold's model predicts different advantages for different patients.
    """

    predicted: np.ndarray
    scores: np.ndarray
    propensity: np.ndarray
    loss: np.ndarray
    recommended: np.ndarray
    best_arm: np.ndarray
    varies: np.ndarray
    fold: np.ndarray

    @classmethod
    def of(
        cls,
        fitted: Fitted,
        predicted: np.ndarray,
        scores: np.ndarray,
        propensity: np.ndarray,
        loss: np.ndarray,
    ) -> Self:
        """One fold, for all patients."""
        spread = np.ptp(predicted - predicted[:, :1], axis=0).max()
        return cls(
            predicted=predicted,
            scores=scores,
            propensity=propensity,
            loss=loss,
            recommended=fitted.choose(predicted),
            best_arm=np.full(len(loss), fitted.best_arm, dtype=np.int8),
            varies=np.full(len(loss), spread > TIE * OUTCOME_SD * fitted.unit),
            fold=np.zeros(len(loss), dtype=np.int8),
        )

    def only(self, rows: np.ndarray) -> Self:
        return type(self)(**{name: values[rows] for name, values in vars(self).items()})

    @classmethod
    def join(cls, parts: list[Self], fold: np.ndarray) -> Self:
        """Put the folds' rows back in the trial's order."""
        order = np.argsort(np.argsort(fold, kind="stable"))
        joined = {
            name: np.concatenate([vars(p)[name] for p in parts])[order] for name in vars(parts[0])
        }
        return cls(**joined | {"fold": fold})


@dataclass(frozen=True)
class FoldFit:
    """What one training fold kept. `used` and `weights` have a row per arm.

    The weights are the slopes of the predictions per SD of each predictor.
    """

    features: list[str]
    dropped: list[tuple[str, str, str]]
    used: np.ndarray
    moderators: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, fitted: Fitted, X: np.ndarray, predicted: np.ndarray) -> Self:
        model, preprocessor = fitted.model, fitted.preprocessor
        weights = np.zeros(model.used_.shape)
        # The levels of a category add up to a constant, so the penalty must not vanish.
        weights[:, model.inputs_] = ridge(X[:, model.inputs_], predicted, 1e-6).slopes.T
        return cls(
            preprocessor.features_,
            preprocessor.dropped_,
            model.used_,
            model.moderators_,
            weights * X.std(axis=0),
        )


def run_fold(
    data: Arrays, models: list[Model], leaks: list[Leak], test: np.ndarray, seed: int
) -> list[tuple[HeldOut, FoldFit]]:
    """Fit each model without the patients marked in `test`, and predict those."""
    training, outputs = Training(data, ~test, seed), []
    loss, rows = training.loss + data.cost[data.arm], training.learners
    for model, leak in zip(models, leaks, strict=True):
        fitted, X, predicted, scores = training.fit(model, leak)
        everyone = HeldOut.of(fitted, predicted, scores, training.propensity, loss)
        outputs.append((everyone.only(test), FoldFit.of(fitted, X[rows], predicted[rows])))
    return outputs
