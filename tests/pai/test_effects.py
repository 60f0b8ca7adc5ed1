"""The average effect and its modifiers, against statsmodels and simulated truth."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from pai_adapt import (
    InputError,
    Trial,
    driver_table,
    evaluate_pai,
    fit_rule,
    load_rule,
    simulate_trial,
)
from pai_adapt.notebook import heterogeneity_text
from pai_adapt.pai.measures.effects import Adjusted
from pai_adapt.pai.measures.modifiers import find_modifiers
from pytest import approx

QUICK = {"repeats": 1, "n_jobs": 1}


@pytest.fixture(scope="module")
def table():
    """B is always better, more so for women. hama_pre is only prognostic."""
    table = simulate_trial((1500, 1500), average_effect=6, n_predictors=9, missing=0).table
    return table.assign(hama_post=table["hama_post"] - 3 * table["female"] * (table["arm"] == "B"))


@pytest.mark.parametrize("better", ["lower", "higher"])
def test_the_effects_agree_with_a_regression(table, as_trial, better):
    result = evaluate_pai(as_trial(table, better=better), **QUICK)
    adjusted = "hama_post ~ hama_pre + bdi + asi + whodas + mi_alone + age + comorbid_depression + "
    fit = smf.ols(adjusted + "female + arm", table).fit(cov_type="HC1")
    ours = result.effects.loc["B", ["effect", "low", "high"]]
    assert list(ours) == approx([fit.params["arm[T.B]"], *fit.conf_int().loc["arm[T.B]"]], abs=0.05)
    assert list(result.effects["mean"]) == approx(list(table.groupby("arm")["hama_post"].mean()))
    fit, term = smf.ols(adjusted + "female * arm", table).fit(cov_type="HC1"), "female:arm[T.B]"
    row = result.modifiers.iloc[0]
    assert (row.name, row["term"]) == ("female", "female = 0, against the rest")
    assert list(-row[["effect", "high", "low"]]) == approx(
        [fit.params[term], *fit.conf_int().loc[term]], abs=0.12
    )
    assert "while one arm stays best" in heterogeneity_text(result)
    quarters = result.effects_by_risk
    assert quarters["effect"].mean() == approx(ours["effect"])
    assert (np.sign(np.diff(quarters["first_arm"])) == (1 if better == "lower" else -1)).all()


@pytest.mark.parametrize("pipeline", ["direct", "advanced", "mixed"])
def test_a_modifier_outranks_a_prognostic_predictor(table, as_trial, pipeline):
    drivers = driver_table(evaluate_pai(as_trial(table), pipeline, **QUICK))
    assert (
        drivers.query("target == 'advantage of B over A'")["predictor"].iloc[0].startswith("female")
    )


def test_a_real_binary_trial(real_trials):
    row = evaluate_pai(real_trials["indo"], **QUICK).effects.iloc[1]
    assert (row["events"], row["n"]) == (27, 295)
    assert row["effect"] == approx(27 / 295 - 52 / 307, abs=0.005)
    assert row["nnt"] == approx(-1 / row["effect"])


def test_p_values_are_uniform_under_a_constant_effect():
    p_values = []
    for seed in range(60):
        trial = simulate_trial((70, 130), average_effect=4, n_predictors=6, seed=seed).trial
        p, modifiers = find_modifiers(Adjusted.of(trial, seed), seed)
        assert (modifiers["p_adjusted"] >= modifiers["p"]).all()
        p_values.append([p, modifiers["p_adjusted"].min()])
    assert np.mean(p_values, axis=0) == approx([0.5, 0.5], abs=3 * (12 * 60) ** -0.5)


def test_a_control_arm_turns_the_effect_round_and_travels_with_the_rule(tmp_path):
    table = simulate_trial((150, 150), average_effect=4, individual_sd=5, n_predictors=6).table
    roles = {"outcome": "hama_post", "treatment": "arm", "predictors": "*", "better": "lower"}
    usual, turned = (Trial.from_frame(table, control=arm, **roles) for arm in [None, "b"])
    first, second = (evaluate_pai(t, "advanced", repeats=1, n_jobs=1) for t in (usual, turned))
    assert list(second.effects.index) == ["B", "A"]
    assert second.effects.loc["A", "effect"] == pytest.approx(-first.effects.loc["B", "effect"])
    assert second.summary["gain"] == pytest.approx(first.summary["gain"])

    part = Trial.from_frame(table[:200], control="B", **roles)
    fit_rule(turned).save(tmp_path / "rule.json")
    assert load_rule(tmp_path / "rule.json").validate(part).trial.arms == ["B", "A"]
    with pytest.raises(InputError, match="same control"):
        fit_rule(turned).validate(usual)
    with pytest.raises(InputError, match="control arm 'C'"):
        Trial.from_frame(table, control="C", **roles)


def test_quarters_of_risk_do_not_sort_the_folds_when_nothing_predicts():
    """A fold's first arm does worst where its training mean is best, which would fake a trend."""
    roles = {"outcome": "y", "treatment": "arm", "predictors": "x*", "better": "lower"}
    rng, trends = np.random.default_rng(0), []
    for _ in range(60):
        table = pd.DataFrame(rng.normal(size=(120, 3)), columns=["x1", "x2", "y"])
        trial = Trial.from_frame(table.assign(arm=np.arange(120) % 2), accept="*", **roles)
        effects = evaluate_pai(trial, "advanced", repeats=1, n_jobs=1).effects_by_risk["effect"]
        trends.append(effects.iloc[-1] - effects.iloc[0])
    assert abs(np.mean(trends)) < 3 * pd.Series(trends).sem()


def with_one_useless_predictor(seed, balanced):
    rng, arm = np.random.default_rng(seed), np.arange(400) % 2
    table = pd.DataFrame({"arm": arm, "y": 1 * (rng.random(400) < 0.3 - 0.2 * arm)})
    table["sex"] = rng.integers(0, 2, 400)
    if balanced:
        table["sex"] = table.groupby(["arm", "y"]).cumcount() % 2
    trial = Trial.from_frame(table, outcome="y", treatment="arm", predictors="sex", better="lower")
    return evaluate_pai(trial, "advanced", repeats=1, n_jobs=1)


def test_alike_patients_are_not_sorted_into_quarters_by_their_own_outcomes():
    risks = [with_one_useless_predictor(k, False).effects_by_risk["first_arm"] for k in range(20)]
    assert list(np.mean(risks, axis=0)) == approx([0.3] * 4, abs=0.05)


def test_a_baseline_risk_that_foretells_nothing_shows_no_heterogeneity():
    """With exact balance, a left-out prediction holds nothing but the outcome that it lacks."""
    assert with_one_useless_predictor(0, True).summary["heterogeneity_p"] > 0.5
