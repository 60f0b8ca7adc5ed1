import numpy as np
import pandas as pd
import pytest
from pai_adapt import InputError, fit_rule, shap_values, simulate_trial
from pytest import approx


@pytest.mark.parametrize("pipeline", ["mixed", "advanced", "direct"])
def test_a_recommendation_depends_only_on_the_patient(table, as_trial, pipeline):
    rule = fit_rule(as_trial(table), pipeline)
    patients = simulate_trial((10, 10), n_predictors=12, missing=0.3, seed=1).table
    patients.loc[0, ["site", "age"]] = ["new clinic", np.nan]
    together = rule.recommend(patients)
    one_by_one = pd.concat(rule.recommend(patients.iloc[[row], ::-1]) for row in range(20))
    pd.testing.assert_frame_equal(together, one_by_one)
    assert list(together["n_unseen"]) == [1] + [0] * 19
    lowest = together[["predicted_A", "predicted_B"]].idxmin(axis=1).str[-1]
    assert list(together["recommended"]) == list(lowest)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.drop(columns="age"), "'age'"),
        (lambda t: t[:1].assign(age=-99), "'age' holds -99"),
        (lambda t: t.assign(female=t["female"] + 1), "'female' is not coded as in the trial"),
    ],
)
def test_new_patients_are_checked(table, as_trial, change, message):
    with pytest.raises(InputError, match=message):
        fit_rule(as_trial(table)).recommend(change(table))


def test_external_validation_recovers_the_true_gain():
    design = {"individual_sd": 6, "n_predictors": 8}
    rule = fit_rule(simulate_trial(**design).trial)
    second = simulate_trial((10_000, 20_000), seed=1, **design)
    chosen = (rule.recommend(second.table)["recommended"] == "B").to_numpy(int)
    truth = second.regret(np.full(30_000, rule.arms.index(rule.best_arm))) - second.regret(chosen)
    summary = rule.validate(second.trial).summary
    assert summary["gain"] == approx(truth, abs=3 * summary["gain_se"])


def test_shap_values_of_a_linear_rule_have_a_closed_form(table, as_trial):
    rule = fit_rule(as_trial(table), "advanced")
    explained = shap_values(rule, table, most=50)
    values = explained["advantage of B over A"]
    patients = table.loc[values.index]
    advice, X = rule.recommend(patients), rule.features(patients).to_numpy()
    assert list(values.sum(axis=1)) == approx(list(advice["predicted_A"] - advice["predicted_B"]))
    assert list(explained["B"].sum(axis=1)) == approx(list(advice["predicted_B"]))
    at_zero, at_one = (rule.fitted.predict(x) @ [1, -1] for x in (0 * X[:1], np.eye(X.shape[1])))
    assert values.iloc[:, :-1].to_numpy() == approx(
        (X - X.mean(axis=0)) * (at_one - at_zero), abs=1e-8
    )
