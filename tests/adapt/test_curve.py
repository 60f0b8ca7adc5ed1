from functools import partial

import dcurves
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pai_adapt import (
    InputError,
    adapt_curve,
    adapt_difference,
    adapt_index,
    best_ranges,
    risk_metrics,
)
from pai_adapt.adapt import estimate
from pytest import approx
from scipy import special, stats

Y, P = [1, 1, 0, 0], [0.9, 0.3, 0.3, 0.1]


def net_benefit(risks=P, outcome=Y, t=0.2, **options):
    return adapt_curve(risks, outcome, [t], **options)["net_benefit"].item()


def simulate(rng, n, intercept=-1.0):
    x, z = rng.standard_normal((2, n))
    risks = {"old": special.expit(intercept + x), "new": special.expit(intercept + x + z)}
    return risks, rng.random(n) < risks["new"]


@given(
    st.lists(st.tuples(st.integers(0, 100), st.booleans(), st.integers(1, 9)), max_size=40),
    st.integers(1, 99),
)
def test_identities(rows, percent):
    p, y, w = np.array([(50, True, 1), (20, False, 1), *rows], dtype=float).T
    p, t, w = p / 100, percent / 100, w / w.sum()
    row = adapt_curve(p, y, [t], weights=w).iloc[0]
    positive, prevalence = p > t, w @ y
    tp, fp = w @ (positive * y), w @ (positive * (1 - y))
    fn, tn = prevalence - tp, 1 - prevalence - fp
    assert row["adapt_predicted"] == approx(w @ np.abs(p - t))
    assert row["adapt_predicted"] == approx(adapt_index(p, t, w))
    assert row["adapt_observed"] == approx(w @ (np.where(positive, 1, -1) * (y - t)))
    assert row["net_benefit"] == approx(tp - fp * t / (1 - t))
    assert row["net_benefit_negative"] == approx(tn - fn * (1 - t) / t)
    assert row["adapt_observed"] == approx(
        (1 - t) * row["net_benefit"] + t * row["net_benefit_negative"]
    )
    assert row["adapt_observed"] == approx(2 * (1 - t) * row["net_benefit"] - (prevalence - t))
    assert row["weighted_accuracy"] == approx(((1 - t) * tp + t * tn) / row["adapt_perfect"])
    assert row["adapt_low"] < row["adapt_observed"] <= row["adapt_perfect"] + 1e-12


@pytest.mark.parametrize("options", [{}, {"prevalence": 0.07}, {"harm": {"new": 0.02}}])
def test_net_benefit_agrees_with_dcurves(options):
    risks, y = simulate(np.random.default_rng(0), 800)
    thresholds = np.arange(1, 90) / 100
    theirs = dcurves.dca(
        pd.DataFrame(risks).assign(y=1 * y), "y", list(risks), thresholds, **options
    )
    ours = adapt_curve(risks, y, thresholds, **options)
    for model, rows in ours.groupby("model"):
        reference = theirs[theirs["model"] == model]
        assert list(rows["net_benefit"]) == approx(list(reference["net_benefit"]), abs=1e-9)
        avoided = 100 * reference["net_intervention_avoided"]
        assert list(rows["interventions_avoided"]) == approx(list(avoided), abs=1e-7)


def test_base_case_and_prevalence():
    assert net_benefit() == approx(0.4375)
    assert net_benefit(prevalence=0.1) == approx(-0.0125)


@pytest.mark.parametrize("t", [0.3, np.arange(0, 0.5, 0.1)[3], np.float32(0.3)])
@pytest.mark.parametrize("risks", [P, [0.9, 0.1 + 0.2, 0.1 + 0.2, 0.1], np.float32(P)])
def test_a_risk_at_the_threshold_is_negative(risks, t):
    assert net_benefit(risks, t=t) == approx(0.25)


def test_the_ends_are_finite_or_nan():
    curve = adapt_curve(P, Y, [0, 1], band=True).drop(columns="model")
    assert not np.isinf(curve).any(axis=None)
    assert list(curve["adapt_observed"]) == approx([0.5, 0.5])
    assert list(curve["net_benefit"].isna()) == [False, True]
    assert list(curve["net_benefit_negative"].isna()) == [True, False]


@pytest.mark.parametrize(
    "outcome",
    [
        ["yes", "Yes ", "no", "NO"],
        ["TRUE", "TRUE", "FALSE", "FALSE"],
        [True, True, False, False],
        pd.Series([1, 1, 0, 0], dtype="Int64"),
        pd.Series([True, True, False, False], dtype="boolean"),
        pd.Categorical(["yes", "yes", "no", "no"]),
    ],
)
def test_spellings_of_the_outcome(outcome):
    assert net_benefit(outcome=outcome) == approx(0.4375)


def test_a_named_event():
    assert net_benefit(outcome=[2, 2, 1, 1], event=2) == approx(0.4375)
    assert net_benefit(outcome=[0, 0, 1, 1], event=0) == approx(0.4375)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"prevalence": 10}, "between 0 and 1"),
        ({"risks": [0.9, np.nan, 0.3, 0.1]}, "row 1.*missing"),
        ({"outcome": [1, 1, None, 0]}, "row 2.*missing"),
        ({"outcome": [2, 2, 1, 1]}, "event="),
        ({"outcome": ["dead", "dead", "alive", "alive"], "event": "ded"}, "dead"),
        ({"outcome": [0, 0, 0, 0]}, "no events"),
        ({"outcome": [1, 1, 1, 1]}, "Every patient"),
        ({"outcome": [0, 1, 2, 1]}, "two values"),
        ({"risks": [90, 30, 30, 10]}, "percentages"),
        ({"risks": ["90%", "30%", "30%", "10%"]}, "percentages"),
        ({"risks": P[:3]}, "one value per patient"),
        ({"risks": np.ones((4, 2)) / 2}, "predict_proba"),
        ({"t": 20}, "percentages"),
        ({"weights": [1, -1, 1, 1]}, "negative"),
        ({"harm": {"modle": 0.1}}, "Did you mean 'model'"),
        ({"risks": pd.Series(P), "outcome": pd.Series(Y)[::-1]}, "indexes"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        net_benefit(**arguments)


def test_an_incomplete_row_is_left_out_for_all_models_and_counted():
    curve = adapt_curve({"a": [*P, 0.9], "b": [*P, np.nan]}, [*Y, 0], [0.2], missing="drop")
    assert list(curve["net_benefit"]) == approx([0.4375] * 2)
    assert curve[["n", "n_left_out"]].to_numpy().tolist() == [[4, 1]] * 2


def test_a_model_scores_the_same_alone_and_in_company():
    risks, y = simulate(np.random.default_rng(0), 300)
    together = adapt_curve(risks, y, band=True).query("model == 'new'").reset_index(drop=True)
    alone = adapt_curve({"new": risks["new"]}, y, band=True)
    pd.testing.assert_frame_equal(together, alone, check_exact=True)
    with pytest.raises(InputError, match="Did you mean 'old'"):
        adapt_difference(risks, y, reference="olde")


def test_counts_equal_repeated_rows():
    counts = [3, 1, 4, 2]
    repeated = adapt_curve(np.repeat(P, counts), np.repeat(Y, counts))
    pd.testing.assert_frame_equal(adapt_curve(P, Y, counts=counts), repeated)


def test_errors_match_those_of_the_patients_scores():
    risks, y = simulate(np.random.default_rng(0), 20_000)
    old, new = (np.where(risk > 0.3, 1, -1) * (y - 0.3) for risk in risks.values())
    row = adapt_curve(risks["new"], y, [0.3]).iloc[0]
    assert row["adapt_high"] - new.mean() == approx(1.96 * new.std() / 20_000**0.5, rel=0.002)
    pair = adapt_difference(risks, y, [0.3], reference="old").iloc[0]
    assert pair["difference"] == approx((new - old).mean())
    assert pair["high"] - pair["difference"] == approx(
        1.96 * (new - old).std() / 20_000**0.5, rel=0.002
    )


@pytest.mark.parametrize("case_control", [False, True])
def test_coverage(case_control):
    rng, thresholds = np.random.default_rng(0), [0.1, 0.3, 0.5]
    risks, y = simulate(rng, 1_000_000)
    truth = adapt_curve(risks["new"], y, thresholds)["adapt_observed"]
    cases, controls, covered = np.flatnonzero(y), np.flatnonzero(~y), []
    for _ in range(1000):
        rows, prevalence = rng.integers(len(y), size=500), None
        if case_control:
            rows, prevalence = (
                np.append(rng.choice(cases, 250), rng.choice(controls, 250)),
                y.mean(),
            )
        curve = adapt_curve(risks["new"][rows], y[rows], thresholds, prevalence=prevalence)
        covered.append(truth.between(curve["adapt_low"], curve["adapt_high"]))
    assert np.mean(covered, axis=0) == approx([0.95] * 3, abs=0.02)


def test_intervals_never_collapse():
    y = np.arange(500) < 3
    curve = adapt_curve(
        {"perfect": 1.0 * y, "silent": np.zeros(500)}, y, [0.01, 0.5, 0.99], band=True
    )
    assert (curve["adapt_high"] - curve["adapt_low"] > 1 / 500).all()
    assert (curve["band_high"] >= curve["adapt_high"]).all()
    versus_null = adapt_difference(np.zeros(500), y, [0.5]).iloc[0]
    assert versus_null["low"] < versus_null["difference"] == 0 < versus_null["high"]


def test_a_perfect_case_control_sample_has_the_variance_of_three_misplaced_patients():
    y, prevalence, t = np.arange(100) < 40, 0.2, 0.3
    one_case, one_control = (1 - t) * prevalence / 40, t * (1 - prevalence) / 60
    margin = stats.norm.ppf(0.975) * np.sqrt(3) * np.hypot(one_case, one_control)
    row = adapt_curve(1.0 * y, y, [t], prevalence=prevalence).iloc[0]
    assert row["adapt_high"] - row["adapt_observed"] == approx(2 * margin)
    assert row["net_benefit_high"] - row["net_benefit"] == approx(margin / (1 - t))


def test_half_a_patient_of_each_kind_is_added_to_the_variance():
    y, t = np.arange(50) < 10, 0.3
    worth = y * (1 - t)
    imagined = (1 - t) ** 2 + t**2 + 2 * worth.mean() ** 2
    margin = stats.norm.ppf(0.975) * np.sqrt(50 * worth.var() + imagined) / 50
    row = adapt_curve(1.0 * y, y, [t]).iloc[0]
    assert row["net_benefit_high"] - row["net_benefit"] == approx(margin / (1 - t))


def test_differences_and_ranges_follow_the_curve():
    risks, y = simulate(np.random.default_rng(0), 5000)
    curve = adapt_curve(risks, y, harm={"new": 0.01})
    leads = adapt_difference(risks, y, reference="null", harm={"new": 0.01})
    assert list(leads["difference"]) == approx(list(curve["adapt_observed"] - curve["adapt_null"]))
    at_30 = best_ranges(curve).query("from_threshold <= 0.3 <= to_threshold")
    assert at_30["best"].item() == "new"


def test_net_benefits_interval_and_its_rescalings():
    risks, y = simulate(np.random.default_rng(0), 20_000)
    each = (risks["new"] > 0.3) * (y - ~y * 0.3 / 0.7)
    row, margin = adapt_curve(risks["new"], y, [0.3]).iloc[0], 1.96 * each.std() / 20_000**0.5
    ends = row[["net_benefit_low", "net_benefit_high"]] - each.mean()
    assert list(ends) == approx([-margin, margin], rel=0.002)
    assert row["adapt_observed"] - row["adapt_low"] == approx(
        row["adapt_high"] - row["adapt_observed"]
    )
    assert row["standardised_net_benefit"] == approx(each.mean() / y.mean())
    assert row["net_benefit_all"] == approx(np.mean(y - ~y * 0.3 / 0.7))
    pair = adapt_difference(risks, y, [0.3], reference="old").iloc[0]
    old = (risks["old"] > 0.3) * (y - ~y * 0.3 / 0.7)
    assert pair["net_benefit_difference"] == approx((each - old).mean())


def test_the_band_is_as_wide_as_a_multiplier_bootstrap_makes_it():
    rng, t = np.random.default_rng(0), np.arange(1, 10) / 10
    risks, y = simulate(rng, 3000)
    old, new = (np.where(risk[:, None] > t, 1, -1) * (y[:, None] - t) for risk in risks.values())
    curve = adapt_curve(risks["new"], y, t, band=True).rename(columns={"adapt_high": "high"})
    pair = adapt_difference(risks, y, t, reference="old", band=True)
    for table, centre, scores in [(curve, "adapt_observed", new), (pair, "difference", new - old)]:
        draws = rng.standard_normal((4000, 3000)) @ stats.zscore(scores) / 3000**0.5
        widening = np.quantile(np.abs(draws).max(axis=1), 0.95) / 1.96
        margin = table["high"] - table[centre]
        assert list((table["band_high"] - table[centre]) / margin) == approx([widening] * 9, 0.02)
        assert list((table[centre] - table["band_low"]) / margin) == approx([widening] * 9, 0.02)


def test_the_case_control_error_treats_the_two_classes_apart():
    risks, y = simulate(np.random.default_rng(0), 20_000)
    positive = risks["new"] > 0.3
    parts = [0.4 * 0.7 * stats.sem(positive[y]), 0.6 * 0.3 * stats.sem(positive[~y])]
    row = adapt_curve(risks["new"], y, [0.3], prevalence=0.4).iloc[0]
    assert row["adapt_high"] - row["adapt_observed"] == approx(1.96 * 2 * np.hypot(*parts), 0.002)


def test_copies_within_a_cluster_add_no_precision():
    risks, y = simulate(np.random.default_rng(0), 2000)
    copies = {"risks": np.repeat(risks["new"], 8), "outcome": np.repeat(y, 8)}
    for score in (partial(adapt_curve, thresholds=[0.2, 0.4], band=True), risk_metrics):
        clustered = score(**copies, cluster=np.arange(16_000) // 8).filter(regex="low|high")
        assert clustered.to_numpy() == approx(
            score(risks["new"], y)[clustered.columns].to_numpy(), abs=2e-4
        )


def test_many_thresholds_are_scored_as_few_are(monkeypatch):
    risks, y = simulate(np.random.default_rng(0), 3000)
    t = np.linspace(0.1, 0.7, 400)
    in_parts = adapt_curve(risks, y, t, band=True), adapt_difference(risks, y, t, band=True)
    monkeypatch.setattr(estimate, "AT_ONCE", 400)
    for ours, whole in zip(
        in_parts,
        (adapt_curve(risks, y, t, band=True), adapt_difference(risks, y, t, band=True)),
        strict=True,
    ):
        bands = ["band_low", "band_high"]
        pd.testing.assert_frame_equal(ours.drop(columns=bands), whole.drop(columns=bands))
        assert list(ours[bands] @ [-1, 1]) == approx(list(whole[bands] @ [-1, 1]), rel=0.04)
