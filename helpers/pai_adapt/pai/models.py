"""The paper's outcome models: one regression with interactions, or one per arm.

A model selects predictors and fits in separate calls, so that a leaky pipeline can select
on all patients. `predict` gives a column per arm. After `fit`, `used_` (arms × predictors) marks
what each arm selected, and `moderators_` what the advantage depends on.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, clone
from sklearn.model_selection import KFold

from pai_adapt.pai import selection
from pai_adapt.pai.preprocess import standardisation

NET_ALPHAS = (0.01, 0.1, 1.0, 10.0)
RIDGE_ALPHAS = (0.01, 0.1, 1.0, 10.0, 20.0, 30.0, 40.0, 50.0)


@dataclass(frozen=True)
class Sample:
    """Preprocessed training patients. `y` is scaled to SD 8, and lower is better."""

    X: np.ndarray
    dimensional: np.ndarray
    arm: np.ndarray
    y: np.ndarray
    propensity: np.ndarray
    seed: int

    @property
    def n_arms(self) -> int:
        return self.propensity.shape[1]


@dataclass(frozen=True)
class Linear:
    intercept: float
    slopes: np.ndarray

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.intercept + X @ self.slopes


def ridge(X: np.ndarray, y: np.ndarray, alpha: float = 1.0, intercept: bool = True) -> Linear:
    """scikit-learn's `Ridge`, without its input checks."""
    x_mean, y_mean = intercept * X.mean(axis=0), intercept * y.mean(axis=0)
    X = X - x_mean
    slopes = np.linalg.solve(X.T @ X + alpha * np.eye(X.shape[1]), X.T @ (y - y_mean))
    return Linear(y_mean - x_mean @ slopes, slopes)


class JointModel(BaseEstimator):
    """One OLS on arm, predictors and predictor × arm."""

    def __init__(self, selector: str = "stepwise") -> None:
        self.selector = selector

    @staticmethod
    def design(X: np.ndarray, arm: np.ndarray, n_arms: int) -> np.ndarray:
        """Arm contrasts (±0.5), then predictors, then their products with each contrast."""
        contrasts = (arm[:, None] == np.arange(1, n_arms)) - 0.5
        return np.hstack([contrasts, X, *(X * contrast[:, None] for contrast in contrasts.T)])

    def select(self, sample: Sample) -> np.ndarray:
        choose = selection.stepwise if self.selector == "stepwise" else selection.elastic_net
        terms = choose(self.design(sample.X, sample.arm, sample.n_arms), sample.y)
        # Restore the arm, and the main effect of every interaction that was kept.
        terms[: sample.n_arms - 1] = True
        by_predictor = terms[sample.n_arms - 1 :].reshape(sample.n_arms, -1)
        by_predictor[0] = by_predictor.any(axis=0)
        return terms

    def fit(self, sample: Sample, selected: np.ndarray) -> Self:
        n_arms = sample.n_arms
        fit = selection.least_squares(
            self.design(sample.X, sample.arm, n_arms)[:, selected], sample.y
        )
        slopes = np.zeros(len(selected))
        slopes[selected] = fit.slopes
        contrasts = np.eye(n_arms)[:, 1:] - 0.5
        main, *interactions = slopes[n_arms - 1 :].reshape(n_arms, -1)
        self.intercepts_ = fit.intercept + contrasts @ slopes[: n_arms - 1]
        self.slopes_ = main + contrasts @ np.array(interactions)
        self.used_ = self.slopes_ != 0
        self.moderators_ = np.any(interactions, axis=0)
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return self.intercepts_ + X @ self.slopes_.T


class PerArmModel(BaseEstimator):
    """Scale, select and regress separately in each arm.

    `regressor` is "ridge", "tuned", "ols" or a scikit-learn regressor.
    """

    def __init__(
        self, selector: str = "elastic_net", regressor: Any = "ridge", intercept: bool = True
    ) -> None:
        self.selector = selector
        self.regressor = regressor
        self.intercept = intercept

    def select(self, sample: Sample) -> list[tuple[np.ndarray, float]]:
        """Per arm, the chosen predictors and the ridge penalty that goes with them."""
        chosen = []
        for arm in range(sample.n_arms):
            X, y = sample.X[sample.arm == arm], sample.y[sample.arm == arm]
            net_alpha, ridge_alpha = 1.0, 1.0
            if self.regressor == "tuned":
                net_alpha, ridge_alpha = self._tune(X, y, sample)
            mean, scale = standardisation(X, sample.dimensional)
            chosen.append((self._choose((X - mean) / scale, y, net_alpha), ridge_alpha))
        return chosen

    def fit(self, sample: Sample, selected: list[tuple[np.ndarray, float]]) -> Self:
        self.used_ = np.array([used for used, _ in selected])
        self.moderators_ = self.used_.any(axis=0)
        self.arms_ = []
        for arm, (used, alpha) in enumerate(selected):
            X, y = sample.X[sample.arm == arm][:, used], sample.y[sample.arm == arm]
            mean, scale = standardisation(X, sample.dimensional[used])
            self.arms_.append(
                (used, mean, scale, self._regress((X - mean) / scale, y, alpha, sample))
            )
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.column_stack(
            [fit.predict((X[:, used] - mean) / scale) for used, mean, scale, fit in self.arms_]
        )

    def _choose(self, X: np.ndarray, y: np.ndarray, alpha: float) -> np.ndarray:
        if self.selector == "stepwise":
            return selection.stepwise(X, y)
        return selection.elastic_net(X, y, alpha, self.intercept)

    def _regress(self, X: np.ndarray, y: np.ndarray, alpha: float, sample: Sample) -> Any:
        if self.regressor in ("ridge", "tuned") or not X.size:
            return ridge(X, y, alpha, self.intercept)
        if self.regressor == "ols":
            fit = selection.least_squares(X, y)
            return Linear(fit.intercept, fit.slopes)
        regressor = clone(self.regressor)
        unseeded = [
            name
            for name, value in regressor.get_params().items()
            if name.endswith("random_state") and value is None
        ]
        return regressor.set_params(**dict.fromkeys(unseeded, sample.seed)).fit(X, y)

    def _tune(self, X: np.ndarray, y: np.ndarray, sample: Sample) -> tuple[float, float]:
        """The pair of penalties with the least MAE over five inner folds."""
        error = np.zeros((len(NET_ALPHAS), len(RIDGE_ALPHAS)))
        for train, test in KFold(min(5, len(y)), shuffle=True, random_state=sample.seed).split(X):
            mean, scale = standardisation(X[train], sample.dimensional)
            scaled = (X - mean) / scale
            for row, net_alpha in enumerate(NET_ALPHAS):
                used = scaled[:, self._choose(scaled[train], y[train], net_alpha)]
                for column, alpha in enumerate(RIDGE_ALPHAS):
                    fit = ridge(used[train], y[train], alpha, self.intercept)
                    error[row, column] += np.abs(fit.predict(used[test]) - y[test]).mean()
        row, column = divmod(int(error.round(9).argmin()), len(RIDGE_ALPHAS))
        return NET_ALPHAS[row], RIDGE_ALPHAS[column]
