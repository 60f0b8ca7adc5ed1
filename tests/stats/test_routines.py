"""The numerical routines, against the libraries that they stand in for."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pai_adapt.stats import dropout, intervals, regression, survival
from pytest import approx
from sklearn.linear_model import LogisticRegression
from statsmodels.duration.survfunc import CumIncidenceRight, SurvfuncRight
from statsmodels.stats.proportion import proportion_confint


@pytest.mark.parametrize("n", [25, 400])
@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        (regression.LINEAR, sm.families.Gaussian),
        (regression.LOGISTIC, sm.families.Binomial),
        (regression.POISSON, sm.families.Poisson),
    ],
)
def test_regressions_agree_with_statsmodels(ours, theirs, n):
    rng = np.random.default_rng(0)
    X, y = sm.add_constant(rng.normal(size=(n, 2))), 1.0 * (rng.random(n) < 0.3)
    weight, offset = rng.uniform(1, 3, n), rng.normal(0, 0.5, n)
    fit = regression.fit_regression(X, y, ours, weight, offset)
    assert fit.converged
    expected = sm.GLM(y, X, theirs(), var_weights=weight, offset=offset).fit().params
    assert fit.slopes == approx(expected, abs=1e-6)


@pytest.mark.parametrize("events", [1, 20], ids=["sparse", "even"])
def test_separated_data_converge_only_under_a_prior(events):
    X, y = sm.add_constant(np.linspace(-2, 2, 40)), 1.0 * (np.arange(40) < events)
    assert not regression.fit_regression(X, y).converged
    expected = LogisticRegression(C=2, fit_intercept=False, tol=1e-10).fit(X, y).coef_[0]
    assert regression.fit_regression(X, y, penalty=0.5).slopes == approx(expected, abs=1e-5)


def test_leaving_a_row_out_is_refitting_without_it():
    rng = np.random.default_rng(0)
    X, y = sm.add_constant(rng.normal(size=(30, 3))), rng.normal(size=30)
    left_out = regression.fit_shrunken(X, y, regression.LINEAR, n_free=4).left_out
    assert y - left_out == approx(sm.OLS(y, X).fit().get_influence().resid_press, abs=1e-5)


def test_shrinkage_keeps_a_strong_predictor_and_damps_the_noise():
    rng = np.random.default_rng(0)
    X = sm.add_constant(rng.normal(size=(200, 40)))
    y = rng.normal(X[:, 1])
    ours, plain = (
        regression.fit_shrunken(X, y, regression.LINEAR, 1).slopes,
        sm.OLS(y, X).fit().params,
    )
    assert ours[1] == approx(sm.OLS(y, X[:, :2]).fit().params[1], abs=0.03)
    assert np.linalg.norm(ours[2:]) < np.linalg.norm(plain[2:]) / 2


def test_the_cluster_error_agrees_with_statsmodels():
    clusters, values = np.arange(200) % 20, np.random.default_rng(0).normal(size=200)
    fit = sm.OLS(values, np.ones(200)).fit(cov_type="cluster", cov_kwds={"groups": clusters})
    # With equal clusters, the leverage correction is G/(G − 1) once more.
    assert intervals.estimate_mean(values, clusters).error == approx(fit.bse[0] * np.sqrt(20 / 19))


@pytest.mark.parametrize(("count", "n"), [(0, 7), (3, 40), (40, 40)])
def test_the_interval_for_a_proportion_is_wilsons(count, n):
    expected = proportion_confint(count, n, method="wilson")
    assert intervals.proportion_interval(count / n, n) == approx(expected)


@pytest.fixture
def follow_up():
    """Tied times, competing events and censoring; a third reach the end."""
    rng = np.random.default_rng(0)
    time = rng.integers(1, 16, 300).clip(max=11).astype(float)
    return time, np.where(time == 11, survival.NO_EVENT, rng.integers(0, 3, 300))


def test_the_incidence_is_aalen_johansens_and_its_influence_the_jackknifes(follow_up):
    time, status = follow_up
    curve = survival.incidence(time, status)
    theirs = CumIncidenceRight(time, np.array([2, 1, 0])[status])
    assert curve.shares[-1] == approx(theirs.cinc[0][-1])
    left_out = [
        survival.incidence(np.delete(time, k), np.delete(status, k)).shares[-1] for k in range(300)
    ]
    assert curve.influence == approx(299 * (curve.shares[-1] - left_out), abs=0.01)


def test_without_predictors_the_stand_ins_average_to_the_incidence(follow_up):
    time, status = follow_up
    values = survival.stand_ins(time, status, np.ones_like, np.empty((300, 0)), np.ones(300))
    assert values.mean() == approx(survival.incidence(time, status).shares[-1])


def test_without_censoring_a_patients_influence_is_their_own_outcome():
    status = np.array([1, 0, 0, 1, 0, 0, 1])
    curve = survival.incidence(np.arange(7.0), status)
    assert curve.influence == approx(status - status.mean())


def test_without_predictors_the_hazards_are_kaplan_meiers():
    rng = np.random.default_rng(0)
    step, ended = rng.integers(0, 5, 80), rng.random(80) < 0.4
    hazard, _ = survival._cox(step, ended, np.empty((80, 0)), np.ones(80), 5)
    assert np.exp(-hazard.cumsum()) == approx(SurvfuncRight(step, ended).surv_prob)


def test_earlier_visits_are_summed_up_by_the_latest_score_and_the_mean():
    rng = np.random.default_rng(0)
    scores = pd.DataFrame(rng.normal(20, 5, (60, 4))).mask(rng.random((60, 4)) < 0.3)
    training = np.arange(60) < 40
    standard = (scores - scores[training].mean()) / scores[training].std(ddof=0)
    latest, mean = standard.ffill(axis=1), standard.T.expanding().mean().T
    expected = np.stack([each.shift(axis=1).fillna(0) for each in (latest, mean)], axis=2)
    assert dropout._summaries(scores.to_numpy(), training) == approx(expected)
