"""What one fold gives: predictions for its held-out patients, and a note of what was fitted."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pai_adapt.pai.models.base import Model
from pai_adapt.pai.models.selection import ridge
from pai_adapt.pai.models.training import OUTCOME_SD, TIE, Arrays, Fitted, Prepared, Training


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
        model = fitted.model
        preprocessor = fitted.preprocessor
        weights = np.zeros(fitted.model.used_.shape)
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
    data: Arrays,
    models: list[Model],
    leaks: list[tuple[Prepared | None, object]],
    test: np.ndarray,
    seed: int,
) -> list[tuple[HeldOut, FoldFit]]:
    """Fit each model without the patients marked in `test`, and predict those."""
    training, outputs = Training(data, ~test, seed), []
    loss, rows = training.loss + data.cost[data.arm], training.learners
    for model, (leaked, selected) in zip(models, leaks, strict=True):
        fitted, predicted, scores = training.fit(model, leaked, selected)
        _, X = leaked or training.prepared(model.preprocessing)
        everyone = HeldOut.of(fitted, predicted, scores, training.propensity, loss)
        outputs.append((everyone.only(test), FoldFit.of(fitted, X[rows], predicted[rows])))
    return outputs
