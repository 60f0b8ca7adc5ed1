import numpy as np
import pandas as pd
import pytest
from pai_adapt import benefit_calibration, benefit_curve, driver_table, evaluate_pai, simulate_trial
from pai_adapt.pai.measures import benefit
from pai_adapt.pai.study import Scenario
from pytest import approx
from scipy import special


@pytest.fixture(scope="module")
def large():
    simulated = simulate_trial(
        (4000, 4000), average_effect=1, individual_sd=4, n_predictors=8, missing=0
    )
    return simulated, evaluate_pai(simulated.trial, repeats=1, n_jobs=1)


def test_calibration_recovers_the_true_benefit(large):
    simulated, result = large
    truth = np.sort(simulated.expected["A"] - simulated.expected["B"]).reshape(5, -1).mean(axis=1)
    table = benefit_calibration(result)
    assert (np.abs(table["observed"] - truth) < table["high"] - table["low"]).all()


def test_the_benefit_curve_at_zero_holds_the_pai_statistics(large):
    result = large[1]
    point = benefit_curve(result, [0]).iloc[0]
    assert point["predicted"] == approx(result.summary["mean_abs_pai"])
    assert (point["observed"] - point["null"]) / 2 == approx(result.arms["gain"].min())


def test_drivers_recover_the_true_moderators(large):
    simulated, result = large
    weights = driver_table(result).query("target == 'advantage of B over A'").set_index("predictor")
    true_slope = np.polyfit(simulated.table["asi"], simulated.expected @ [1, -1], 1)[0]
    assert set(weights.index[weights["selected"] > 0.5]) == {"age", "asi"}
    assert set(weights.index[:2]) == {"age", "asi"}
    assert weights.loc["age", "weight"] < 0 < true_slope * weights.loc["asi", "weight"]


def test_the_smallest_detectable_gain_matches_its_closed_form(large):
    result = large[1]
    expected = (1.645 + 0.842) * result.summary["rmse"] * np.sqrt(2 / 8000)
    assert benefit.smallest_detectable_gain(result) == approx(expected, rel=0.06)


def test_weighting_undoes_dropout_that_depends_on_a_moderator(as_trial):
    simulated = simulate_trial(
        (10_000, 10_000), average_effect=3, individual_sd=6, n_predictors=6, missing=0
    )
    table, expected = simulated.table.copy(), simulated.expected
    leaves = special.expit((30 - table["asi"]) / 7 + (table["arm"] == "A") - 1)
    table.loc[np.random.default_rng(0).random(20_000) < leaves, "hama_post"] = np.nan
    result = evaluate_pai(as_trial(table), repeats=1, n_jobs=1)
    truth = (expected["B"] - expected.min(axis=1)).mean()
    assert result.summary["gain"] == approx(truth, abs=3 * result.summary["gain_se"])
    stayed = evaluate_pai(
        as_trial(table.dropna(subset="hama_post"), accept="asi"), repeats=1, n_jobs=1
    ).summary
    assert stayed["gain"] < truth - 3 * stayed["gain_se"]


def test_propensities_undo_confounding():
    simulated = Scenario(10_000, design="observational", n_predictors=6).simulate(0)
    result = evaluate_pai(
        simulated.with_outcome("hama_post", randomised=False), repeats=1, n_jobs=1
    )
    naive = simulated.table.groupby("arm")["hama_post"].mean()
    assert naive["B"] - naive["A"] > 1.5
    assert np.ptp(result.arms["gain"]) < 0.5
    chances = benefit.overlap(result)
    assert chances["propensity_B"].corr(simulated.table["hama_pre"]) > 0.5
    assert chances["propensity_B"].min() >= 0.04


@pytest.mark.parametrize("kind", ["a rare condition", "many sites"])
def test_rare_confounders_are_adjusted_for(as_trial, kind):
    rng = np.random.default_rng(0)
    site = rng.integers(0, 16, 6000)
    frail = site == 0 if kind == "a rare condition" else site % 2 == 0
    arm = rng.random(6000) < np.where(frail, 0.8, 0.35)
    table = pd.DataFrame({"arm": np.where(arm, "B", "A"), "x": rng.normal(size=6000)})
    table["confounder"] = frail if kind == "a rare condition" else "s" + site.astype(str)
    table["hama_post"] = 15 * frail - 1.5 * arm + rng.normal(0, 5, 6000)
    summary = evaluate_pai(as_trial(table, randomised=False), repeats=1, n_jobs=1).summary
    assert summary["gain_vs_A"] == approx(1.5, abs=3 * summary["gain_se_vs_A"])
    assert summary["share_recommended_B"] > 0.95
