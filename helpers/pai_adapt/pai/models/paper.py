"""The paper's outcome models: one regression with interactions, or one per arm."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, Self, TypeAlias

import numpy as np

from pai_adapt.errors import require_choice
from pai_adapt.pai.models import selection
from pai_adapt.pai.models.base import Model, Sample
from pai_adapt.pai.models.preprocess import standardisation
from pai_adapt.pai.models.selection import Linear, ridge
from pai_adapt.stats.splits import assign_folds, held_out_rows

if TYPE_CHECKING:
    from sklearn.base import BaseEstimator

Selector = Literal["stepwise", "elastic_net"]
Regressor: TypeAlias = "str | BaseEstimator"
SELECTORS = {
    "stepwise": "three rounds of least squares (p < {}, {} and {})".format(
        *selection.STEPWISE_THRESHOLDS
    ),
    "elastic_net": "an elastic net",
}
REGRESSORS = {
    "ridge": "ridge regression",
    "tuned": "ridge regression, with both penalties tuned by inner cross-validation",
    "ols": "least squares",
}
NET_ALPHAS = (0.01, 0.1, 1.0, 10.0)
RIDGE_ALPHAS = (0.01, 0.1, 1.0, 10.0, 20.0, 30.0, 40.0, 50.0)


@dataclass
class JointModel(Model):
    """One OLS on arm, predictors and predictor × arm. `selector` is "stepwise" or "elastic_net"."""

    selector: Selector = "stepwise"

    def __post_init__(self) -> None:
        require_choice(self.selector, SELECTORS, "selector")

    @property
    def description(self) -> str:
        return (
            "One linear regression held treatment, predictors and their interactions, reduced by "
            f"{SELECTORS[self.selector]}."
        )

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


@dataclass
class PerArmModel(Model):
    """Scale, select and regress separately in each arm.

    `regressor` is "ridge", "tuned", "ols" or a scikit-learn regressor.
    """

    selector: Selector = "elastic_net"
    regressor: Regressor = "ridge"
    intercept: bool = True

    def __post_init__(self) -> None:
        require_choice(self.selector, SELECTORS, "selector")
        require_choice(self.intercept, [True, False], "value for intercept:")
        if not hasattr(self.regressor, "predict") or hasattr(self.regressor, "predict_proba"):
            require_choice(self.regressor, REGRESSORS, "regressor")
        self.additive = self.regressor in REGRESSORS

    @property
    def description(self) -> str:
        method = REGRESSORS.get(self.regressor) or f"scikit-learn's {self.regressor!r}"
        return (
            f"In each arm, predictors were selected by {SELECTORS[self.selector]}, and the outcome "
            f"was predicted by {method}."
        )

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
        self.moderators_ = np.full(self.used_.shape[1], np.nan)  # It never selects for that.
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

    def _regress(
        self, X: np.ndarray, y: np.ndarray, alpha: float, sample: Sample
    ) -> "Linear | BaseEstimator":
        if self.regressor in ("ridge", "tuned") or not X.size:
            return ridge(X, y, alpha, self.intercept)
        if self.regressor == "ols":
            return selection.least_squares(X, y)
        from sklearn.base import clone

        regressor = clone(self.regressor)
        unset = [name for name, value in regressor.get_params().items() if value is None]
        unseeded = [name for name in unset if name.endswith("random_state")]
        return regressor.set_params(**dict.fromkeys(unseeded, sample.seed)).fit(X, y)

    def _tune(self, X: np.ndarray, y: np.ndarray, sample: Sample) -> tuple[float, float]:
        """The pair of penalties with the least MAE over five inner folds."""
        error = np.zeros((len(NET_ALPHAS), len(RIDGE_ALPHAS)))
        no_strata = np.arange(len(y))
        for test, _ in held_out_rows([assign_folds(no_strata, None, min(5, len(y)), sample.seed)]):
            train = ~test
            mean, scale = standardisation(X[train], sample.dimensional)
            scaled = (X - mean) / scale
            for row, net_alpha in enumerate(NET_ALPHAS):
                used = scaled[:, self._choose(scaled[train], y[train], net_alpha)]
                for column, alpha in enumerate(RIDGE_ALPHAS):
                    fit = ridge(used[train], y[train], alpha, self.intercept)
                    error[row, column] += np.abs(fit.predict(used[test]) - y[test]).mean()
        row, column = divmod(int(error.round(9).argmin()), len(RIDGE_ALPHAS))
        return NET_ALPHAS[row], RIDGE_ALPHAS[column]
