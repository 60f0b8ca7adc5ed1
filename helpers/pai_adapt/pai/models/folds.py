"""What one fold gives: predictions for its held-out patients, and a note of what was fitted."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np

from pai_adapt.pai.models.base import Model
from pai_adapt.pai.models.fitting import OUTCOME_SD, TIE, Arrays, Fitted, Training
from pai_adapt.pai.models.selection import ridge
from pai_adapt.read.splits import assign_folds


@dataclass(frozen=True)
class HeldOut:
    """A row per patient, from models that did not see them. Arms are positions; costs are in."""

    predicted: np.ndarray
    scores: np.ndarray
    propensity: np.ndarray
    loss: np.ndarray
    recommended: np.ndarray
    best_arm: np.ndarray
    varies: np.ndarray
    fold: np.ndarray

    @classmethod
    def of(cls, training: Training, fitted: Fitted, predicted: np.ndarray) -> Self:
        """From predictions for all patients, the rows outside the training."""
        data, test = training.data, ~training.rows
        varies = np.ptp(predicted - predicted[:, :1], axis=0).max() > TIE * OUTCOME_SD * fitted.unit
        return cls(
            predicted=predicted[test],
            scores=training.scores(predicted, fitted.model)[test],
            propensity=training.propensity[test],
            loss=(training.loss + data.cost[data.arm])[test],
            recommended=fitted.choose(predicted[test]),
            best_arm=np.full(test.sum(), fitted.best_arm, dtype=np.int8),
            varies=np.full(test.sum(), varies),
            fold=np.zeros(test.sum(), dtype=np.int8),
        )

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
    data: Arrays, models: list[Model], leaks: list[tuple], test: np.ndarray, seed: int
) -> list[tuple[HeldOut, FoldFit]]:
    """Fit each model without the patients marked in `test`, and predict those."""
    training, outputs = Training(data, ~test, seed), []
    for model, (leaked, selected) in zip(models, leaks, strict=True):
        fitted, predicted = training.fit(model, leaked, selected)
        X = (leaked or training.prepared(model.preprocessing))[1]
        outputs.append(
            (
                HeldOut.of(training, fitted, predicted),
                FoldFit.of(fitted, X[~test], predicted[~test]),
            )
        )
    return outputs


def cross_fit(
    data: Arrays, clusters: np.ndarray | None, seed: int
) -> tuple[np.ndarray, Iterator[Training]]:
    """Each patient's fold, and a training without each fold, for nuisance fits."""
    fold = assign_folds(data.arm, clusters, min(5, len(data.arm)), seed)
    return fold, (Training(data, fold != number, seed) for number in np.unique(fold))
