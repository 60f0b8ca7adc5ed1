"""The model steps, each against the library that it stands in for."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pai_adapt import InputError, evaluate_pai, fit_rule, simulate_trial
from pai_adapt.pai.models import bayes, selection
from pai_adapt.pai.models import paper as models
from pai_adapt.pai.models.preprocess import Preprocessor
from pai_adapt.pai.models.training import Training
from pai_adapt.read.codebook import Codebook, Column
from pytest import approx
from scipy import special, stats
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.linear_model import ElasticNet, Ridge
from sklearn.model_selection import GridSearchCV, KFold


def sample_of(trial):
    training = Training(trial.arrays(), np.ones(len(trial), bool), 0)
    return training.sample(training.prepared(Preprocessor))


def statsmodels_stepwise(design, y):
    kept = np.arange(design.shape[1])
    for threshold in (0.2, 0.1, 0.05):
        kept = kept[sm.OLS(y, sm.add_constant(design[:, kept])).fit().pvalues[1:] < threshold]
    return kept


@pytest.mark.parametrize("name", ["opt", "jobs"])
def test_stepwise_agrees_with_statsmodels_on_a_design_of_full_rank(real_trials, name):
    sample = sample_of(real_trials[name])
    design = models.JointModel.design(sample.X, sample.arm, 2)
    assert np.linalg.matrix_rank(sm.add_constant(design)) == design.shape[1] + 1
    ours = np.flatnonzero(selection.stepwise(design, sample.y))
    assert list(ours) == list(statsmodels_stepwise(design, sample.y))


def test_leave_one_out_agrees_with_statsmodels_refits(table, as_trial):
    trial = as_trial(table)
    sample = sample_of(trial)
    width = sample.X.shape[1]
    designs = [np.column_stack([np.full(200, c), sample.X, c * sample.X]) for c in (-0.5, 0.5)]
    received = np.where(trial.arm[:, None], designs[1], designs[0])
    kept = statsmodels_stepwise(received, trial.outcome.to_numpy())
    kept = sorted({0, *kept, *(kept[kept > width] - width)})
    ours = evaluate_pai(trial, "traditional").patients[["predicted_A", "predicted_B"]].to_numpy()
    for row in range(0, 200, 7):
        others = np.arange(200) != row
        fit = sm.OLS(
            trial.outcome.to_numpy()[others], sm.add_constant(received[others][:, kept])
        ).fit()
        assert ours[row] == approx([fit.params @ np.append(1, d[row, kept]) for d in designs])


def test_aliased_columns_are_dropped_and_reported():
    X = np.random.default_rng(0).normal(size=(50, 4))
    fit = selection.least_squares(np.column_stack([X[:, :3], X[:, 0] - X[:, 1]]), X[:, 3])
    assert list(np.isnan(fit.p_values)) == [False, False, False, True]
    assert fit.p_values[:3] == approx(sm.OLS(X[:, 3], sm.add_constant(X[:, :3])).fit().pvalues[1:])
    with pytest.raises(InputError, match="degrees of freedom"):
        selection.least_squares(X[:4, :3], X[:4, 3])


class StockArm(RegressorMixin, BaseEstimator):
    def __init__(self, net=1.0, ridge=1.0, dimensional=None, intercept=True):
        self.net, self.ridge, self.dimensional, self.intercept = net, ridge, dimensional, intercept

    def fit(self, X, y):
        self.mean_ = np.where(self.dimensional, X.mean(axis=0), 0)
        self.sd_ = np.where(self.dimensional, X.std(axis=0), 1)
        X = (X - self.mean_) / self.sd_
        size = np.abs(ElasticNet(alpha=self.net, fit_intercept=self.intercept).fit(X, y).coef_)
        self.used_ = (size >= size.mean()) & (size > 0)
        self.model_ = Ridge(self.ridge, fit_intercept=self.intercept).fit(X * self.used_, y)
        return self

    def predict(self, X):
        return self.model_.predict((X - self.mean_) / self.sd_ * self.used_)


@pytest.mark.parametrize(
    ("regressor", "intercept"), [("ridge", True), ("ridge", False), ("tuned", True)]
)
def test_per_arm_models_agree_with_scikit_learn(table, as_trial, regressor, intercept):
    sample, ours = (
        sample_of(as_trial(table)),
        models.PerArmModel("elastic_net", regressor, intercept),
    )
    predicted = ours.fit(sample, ours.select(sample)).predict(sample.X)
    for arm in (0, 1):
        stock = StockArm(dimensional=sample.dimensional, intercept=intercept)
        if regressor == "tuned":
            grid = {"net": models.NET_ALPHAS, "ridge": models.RIDGE_ALPHAS}
            folds = KFold(5, shuffle=True, random_state=0)
            stock = GridSearchCV(stock, grid, scoring="neg_mean_absolute_error", cv=folds)
        stock.fit(sample.X[sample.arm == arm], sample.y[sample.arm == arm])
        assert predicted[:, arm] == approx(stock.predict(sample.X))


def test_model_averaging_is_exact_with_one_single_effect():
    """With one single effect, the posterior can be had by listing every model."""
    rng = np.random.default_rng(0)
    Z = rng.normal(size=(40, 6))
    y = 0.5 * Z[:, 4] + 0.2 * Z[:, 0] + rng.normal(size=40)
    dense, single, prior, chance = [0.0, 0.05], [0.1, 0.4], rng.dirichlet(np.ones(6)), 0.7
    log_weights, means = [], []
    options = [(1 - chance, np.zeros(6))]
    options += [(chance * prior[j] / 2, v * np.eye(6)[j]) for j in range(6) for v in single]
    for variance in dense:
        for probability, extra in options:
            spread = np.diag(variance * (np.arange(6) < 3) + extra)
            covariance = Z @ spread @ Z.T + 1.3 * np.eye(40)
            log_weights.append(
                np.log(probability / 2) + stats.multivariate_normal(cov=covariance).logpdf(y)
            )
            means.append(spread @ Z.T @ np.linalg.solve(covariance, y))
    moments = Z.T @ Z / 1.3, Z.T @ y / 1.3
    fit = bayes.average_regression(
        *moments, np.outer(dense, [1] * 3), np.ones(2), np.array(single), prior, (chance,)
    )
    assert fit.slopes == approx(special.softmax(log_weights) @ np.array(means))
    assert fit.evidence == approx(
        special.logsumexp(log_weights) - stats.norm(0, 1.3**0.5).logpdf(y).sum()
    )


@pytest.mark.parametrize("shape", ["linear", "dense", "binary", "step"])
def test_direct_learns_each_shape(shape):
    design = {"individual_sd": 4, "shape": shape, "n_predictors": 20}
    rule = fit_rule(simulate_trial((1500, 1500), **design).trial)
    future = simulate_trial((500, 500), seed=1, **design)
    regret = future.regret((rule.recommend(future.table)["recommended"] == "B").to_numpy(int))
    assert regret < 0.2 * future.regret(np.zeros(1000, int))


def test_direct_falls_back_on_the_best_arm():
    shares = []
    for seed in range(20):
        simulated = simulate_trial(average_effect=3, n_predictors=20, seed=seed)
        shares.append(
            (fit_rule(simulated.trial).recommend(simulated.table)["recommended"] == "B").mean()
        )
    assert np.median(shares) == 1
    assert np.mean(shares) > 0.97


def test_preprocessing_drops_what_the_paper_drops():
    rng = np.random.default_rng(0)
    x, flag = rng.normal(size=100), np.arange(100) < 30
    predictors = pd.DataFrame(
        {
            "x": x,
            "mirror": -x + rng.normal(0, 0.1, 100),
            "gappy": np.where(np.arange(100) < 31, np.nan, rng.normal(size=100)),
            "constant": 1.0,
            "rare": 1.0 * (np.arange(100) < 9),
            "flag": 1.0 * flag,
            "reversed_flag": 1.0 * ~flag,
            "site": pd.Categorical(rng.permutation(["a"] * 20 + ["b"] * 50 + ["c"] * 30)),
        }
    )
    codebook = Codebook([Column.of(values, values) for _, values in predictors.items()])
    preprocessor = Preprocessor(codebook)
    X = preprocessor.fit_transform(codebook.encode(predictors))
    assert preprocessor.features_ == ["x", "flag = 1", "site = a", "site = c"]
    assert [step for _, step, _ in preprocessor.dropped_] == [
        "missing",
        "constant",
        "rare",
        "similar",
        "similar",
    ]
    assert (X[:, 0].mean(), X[:, 0].std()) == approx((0, 1))
    assert set(X[:, 1:].ravel()) == {-0.5, 0.5}
