import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pai_adapt import (
    InputError,
    accuracy_table,
    adapt_curve,
    auc_difference,
    calibration_curve,
    calibration_table,
    marker_risks,
    risk_distribution,
    risk_metrics,
    roc_table,
)
from pytest import approx
from scipy import special
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import brier_score_loss, confusion_matrix, roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from statsmodels.stats.proportion import proportion_confint


@pytest.fixture
def sample():
    rng = np.random.default_rng(0)
    log_odds = rng.normal(-1, 1, 500)
    return special.expit(1.5 * log_odds).round(2).clip(0.01, 0.99), rng.random(500) < special.expit(
        log_odds
    )


def test_discrimination_agrees_with_scikit_learn(sample):
    risk, y = sample
    weights = np.random.default_rng(1).uniform(1, 3, 500)
    row = risk_metrics(risk, y, weights=weights).iloc[0]
    assert row["auc"] == approx(roc_auc_score(y, risk, sample_weight=weights))
    assert row["brier"] == approx(brier_score_loss(y, risk, sample_weight=weights))


@pytest.mark.parametrize("shift", [0, 7])
def test_calibration_agrees_with_statsmodels(sample, shift):
    log_odds, y = special.logit(sample[0]) - shift, 1.0 * sample[1]
    row, family = risk_metrics(special.expit(log_odds), y).iloc[0], sm.families.Binomial()
    slope = sm.GLM(y, sm.add_constant(log_odds), family).fit(cov_type="HC0")
    intercept = sm.GLM(y, np.ones(500), family, offset=log_odds).fit(cov_type="HC0")
    for name, fit in {"slope": slope, "intercept": intercept}.items():
        ours = row[[f"calibration_{name}{end}" for end in ["", "_low", "_high"]]]
        assert list(ours) == approx([fit.params[-1], *fit.conf_int()[-1]], abs=1e-5)


def test_a_slope_that_does_not_exist_is_nan():
    metrics = risk_metrics({"flat": [0.3] * 4, "separating": [0.9, 0.8, 0.2, 0.1]}, [1, 1, 0, 0])
    assert metrics["calibration_slope"].isna().all()


def test_calibration_groups_have_wilson_intervals(sample):
    table = calibration_table(*sample)
    low, high = proportion_confint(
        (table["observed"] * table["patients"]).round(), table["patients"], method="wilson"
    )
    assert table["patients"].sum() == 500
    assert [*table["low"], *table["high"]] == approx([*low, *high], abs=1e-9)


def test_the_aucs_interval_matches_the_jackknife(sample):
    risk, y = sample
    left_out = [roc_auc_score(np.delete(y, k), np.delete(risk, k)) for k in range(500)]
    auc, low, high = risk_metrics(risk, y).iloc[0][["auc", "auc_low", "auc_high"]]
    margin = 1.96 * np.std(left_out) * 499**0.5 / (auc * (1 - auc))
    assert list(special.logit([low, high]) - special.logit(auc)) == approx([-margin, margin], 0.01)


def test_the_other_indices_follow_their_definitions(sample):
    risk, y = sample
    row, scale = risk_metrics(risk, y).iloc[0], y.var()
    youden = (risk[y] > y.mean()).mean() - (risk[~y] > y.mean()).mean()
    expected = [2 * roc_auc_score(y, risk) - 1, youden, 1 - brier_score_loss(y, risk) / scale]
    assert list(row[["gini", "pietra", "scaled_brier"]]) == approx(expected)
    assert list(row[["mean_risk", "prevalence"]]) == approx([risk.mean(), y.mean()])


def test_the_distribution_is_a_histogram(sample):
    risk, y = sample[0] + 0.001, sample[1]
    table = risk_distribution(risk, y)
    for column, rows in {"events": y, "non_events": ~y}.items():
        assert list(table[column]) == approx(np.histogram(risk[rows], 40, (0, 1))[0] / rows.sum())


def test_marker_risks_are_cross_validated(sample):
    marker, y = special.logit(sample[0]), sample[1]
    folds, model = (
        StratifiedKFold(10, shuffle=True, random_state=0),
        LogisticRegression(C=1e9, tol=1e-9),
    )
    held_out = cross_val_predict(model, marker[:, None], y, cv=folds, method="predict_proba")[:, 1]
    assert list(marker_risks(marker, y)) == approx(list(held_out), abs=1e-4)


def test_marker_risks_keep_their_rows_and_follow_the_prevalence(sample):
    marker = pd.Series(special.logit(sample[0]), index=np.arange(500)[::-1])
    marker.iloc[3] = np.nan
    risks = marker_risks(marker, sample[1], missing="drop", prevalence=0.02)
    assert risks.isna().equals(marker.isna())
    assert risks.corr(marker, method="spearman") > 0.98
    by_outcome = risks.groupby(sample[1]).mean()
    assert by_outcome @ [0.98, 0.02] == approx(0.02, abs=0.002)


def test_a_markers_auc_is_its_own(sample):
    marker, y = -1.0 * (sample[0] > 0.2), sample[1]
    metrics = risk_metrics({"m": marker_risks(marker, y)}, y, markers={"m": marker})
    assert metrics["auc"].item() == approx(roc_auc_score(y, -marker))


def test_a_missing_code_in_a_marker_is_refused(sample):
    marker = np.append(999, sample[0][1:])
    with pytest.raises(InputError, match="holds 999"):
        marker_risks(marker, sample[1])
    assert marker_risks(marker, sample[1], accept="marker").notna().all()


def test_counts_give_the_same_calibration_as_repeated_rows(sample):
    counts = 1 + 9 * (sample[0] < 0.1)
    repeated = calibration_table(*(np.repeat(values, counts) for values in sample))
    pd.testing.assert_frame_equal(calibration_table(*sample, counts=counts), repeated)


def test_the_intercepts_error_under_a_stated_prevalence():
    rng, y, rows = np.random.default_rng(0), np.arange(400) < 200, []
    for _ in range(300):
        risk = special.expit(special.logit(0.1) + rng.normal(y - 0.5))
        rows.append(risk_metrics(risk, y, prevalence=0.1).iloc[0])
    estimate, high = pd.DataFrame(rows)[
        ["calibration_intercept", "calibration_intercept_high"]
    ].T.to_numpy()
    assert (high - estimate).mean() / 1.96 == approx(estimate.std(), rel=0.12)


@pytest.mark.parametrize("design", ["plain", "weights", "prevalence"])
def test_the_further_measures_agree_with_their_references(sample, design):
    (risk, y), rng = sample, np.random.default_rng(2)
    options, w = {}, np.ones(500)
    if design == "weights":
        options = {"weights": (w := rng.uniform(1, 3, 500))}
    if design == "prevalence":
        options, w = {"prevalence": 0.1}, np.where(y, 0.1 / y.mean(), 0.9 / (~y).mean())
    row = risk_metrics(risk, y, **options).iloc[0]
    assert row["observed_expected"] == approx(
        np.average(y, weights=w) / np.average(risk, weights=w)
    )
    assert row["brier"] == approx(brier_score_loss(y, risk, sample_weight=w))
    x = special.logit(risk)
    knots = np.quantile(x, [0.05, 0.35, 0.65, 0.95], method="inverted_cdf")

    def basis(at):
        cubes = (at[:, None] - knots).clip(0) ** 3
        steps = (cubes[:, :-1] - cubes[:, -1:]) / (knots[-1] - knots[:-1])
        return np.column_stack([np.ones(len(at)), at, steps[:, :2] - steps[:, 2:]])

    fit = sm.GLM(1 * y[w > 0], basis(x[w > 0]), sm.families.Binomial(), var_weights=w[w > 0]).fit(
        cov_type="HC0"
    )
    assert row["ici"] == approx(
        np.average(np.abs(fit.predict(basis(x)) - risk), weights=w), abs=1e-6
    )
    smooth = calibration_curve(risk, y, **options)
    reference = fit.get_prediction(basis(special.logit(smooth["predicted"].to_numpy())))
    assert list(smooth["observed"]) == approx(reference.predicted_mean, abs=1e-6)
    if design in ("plain", "weights"):
        assert smooth[["low", "high"]].to_numpy() == approx(reference.conf_int(), abs=1e-5)
    roc = roc_table(risk, y, **options)
    assert np.trapezoid(roc["sensitivity"], 1 - roc["specificity"]) == approx(
        roc_auc_score(y, risk, sample_weight=w)
    )
    (tn, fp), (fn, tp) = confusion_matrix(y, risk > 0.305, sample_weight=w)
    expected = [tp / (tp + fn), tn / (tn + fp), tp / (tp + fp), tn / (tn + fn)]
    ours = adapt_curve(risk, y, [0.305], **options).loc[
        0, ["sensitivity", "specificity", "ppv", "npv"]
    ]
    assert list(accuracy_table(risk, y, 0.305, **options)["estimate"]) == approx(list(ours))
    assert list(ours) == approx(expected, abs=1e-9)


def test_the_further_intervals(sample):
    risk, y = sample
    other = special.expit(special.logit(risk) + np.random.default_rng(1).normal(size=500))
    row, errors = risk_metrics(risk, y).iloc[0], (risk - y) ** 2
    assert row["brier_high"] - row["brier"] == approx(1.96 * errors.std() / 500**0.5, rel=1e-3)
    left_out = [np.log(np.delete(y, k).mean() / np.delete(risk, k).mean()) for k in range(500)]
    assert np.log(row["observed_expected_high"] / row["observed_expected"]) == approx(
        1.96 * np.std(left_out) * 499**0.5, rel=0.01
    )
    pair = auc_difference({"a": risk, "b": other}, y).iloc[0]
    wins = [np.sign(each[y, None] - each[~y]) / 2 for each in (other, risk)]
    placed = wins[0] - wins[1]
    margin = 1.96 * np.sqrt(
        placed.mean(axis=1).var() / y.sum() + placed.mean(axis=0).var() / (~y).sum()
    )
    assert [pair["difference"], pair["high"] - pair["difference"]] == approx(
        [placed.mean(), margin], rel=1e-3
    )
    ours = accuracy_table(risk, y, 0.305).set_index("measure")
    for measure, (part, of) in {
        "sensitivity": (risk > 0.305, y),
        "npv": (~y, risk < 0.305),
    }.items():
        assert list(ours.loc[measure, ["low", "high"]]) == approx(
            proportion_confint(part[of].sum(), of.sum(), method="wilson")
        )


def test_a_few_risks_of_zero_do_not_drag_the_slope(sample):
    risk, y = sample
    zeroed = np.where(risk < 0.025, 0, risk)
    plain, row = risk_metrics({"plain": risk, "zeroed": zeroed}, y).to_dict("records")
    assert row["n_certain"] == (risk < 0.025).sum() > 10
    assert row["calibration_slope"] == approx(plain["calibration_slope"], rel=0.03)
