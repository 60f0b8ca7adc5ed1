"""The reference values of Lee and Wu's three examples."""

import runpy

import numpy as np
import pytest
from pai_adapt import (
    InputError,
    adapt_curve,
    adapt_index,
    binary_test,
    load_data,
    rating_table,
    risk_metrics,
)
from pai_adapt.adapt.curve import bounds
from pytest import approx


def as_sample(counts, prevalence):
    risk = rating_table(counts["diseased"], counts["non_diseased"], prevalence)["risk"]
    return {
        "risks": np.tile(risk, 2),
        "outcome": np.repeat([1, 0], 5),
        "counts": np.append(counts["diseased"], counts["non_diseased"]),
        "prevalence": prevalence,
    }


def test_ct_table_and_index():
    counts = load_data("adapt/ct_ratings")
    table = rating_table(counts["diseased"], counts["non_diseased"], 0.1)
    assert list(table["share"]) == approx([0.5180, 0.0970, 0.0970, 0.1923, 0.0957], abs=5e-5)
    assert list(table["risk"]) == approx([0.0114, 0.0404, 0.0404, 0.1122, 0.6758], abs=5e-5)
    assert adapt_index(table["risk"], 0.2, table["share"]) == approx(0.191116, abs=5e-7)


def test_ct_companions():
    sample = as_sample(load_data("adapt/ct_ratings"), 0.1)
    expected = {
        "adapt_predicted": 0.191116,
        "adapt_observed": 0.191116,
        "adapt_null": 0.10,
        "adapt_perfect": 0.26,
        "relative_utility": 0.569473,
        "weighted_accuracy": 0.867530,
        "net_benefit": 0.056947,
        "net_benefit_negative": 0.727789,
    }
    row = adapt_curve(thresholds=[0.2], **sample).iloc[0]
    assert dict(row[list(expected)]) == approx(expected, abs=5e-7)
    metrics = risk_metrics(**sample).iloc[0]
    assert metrics["auc"] == approx(0.8932, abs=5e-5)
    assert metrics["pietra"] == approx(0.638607, abs=5e-7)


@pytest.mark.parametrize(
    ("prevalence", "expected", "digits"),
    [(0.005, [0.01881, 0.01562], 5), (0.02, [0.020776] * 2, 6), (0.1, [0.080, 0.093], 3)],
)
def test_constructed_mammography(prevalence, expected, digits):
    tests = load_data("adapt/constructed_mammography").groupby("test")
    for (_, counts), value in zip(tests, expected, strict=True):
        table = rating_table(counts["diseased"], counts["non_diseased"], prevalence)
        assert round(adapt_index(table["risk"], 0.02, table["share"]), digits) == value
        by_rating = as_sample(counts, prevalence) | {"risks": np.tile(counts["rating"], 2) / 10}
        assert round(risk_metrics(**by_rating)["auc"].item(), 2) == 0.83


def test_the_gray_zone_chapter(root):
    chapter = runpy.run_path(root / "notebooks" / "adapt" / "gray_zone.py")
    curves, indices = chapter["curves"].query("threshold in [0.2, 0.4, 0.6]"), chapter["indices"]
    predicted = [0.2617, 0.2338, 0.2907, 0.2753, 0.2510, 0.3016, 0.3069, 0.2734, 0.2765]
    assert list(curves["adapt_predicted"]) == approx(predicted, abs=0.002)
    assert list(curves["adapt_observed"].iloc[[2, 8]]) == approx([0.2507, 0.2706], abs=0.002)
    assert curves["prevalence"].iloc[0] == approx(0.401, abs=0.002)
    assert list(indices["auc"]) == approx([0.824, 0.841, 0.842], abs=0.002)
    assert list(indices["pietra"]) == approx([0.486, 0.522, 0.569], abs=0.002)
    risk = np.random.default_rng(0).beta(2, 5, (1, 500))
    scale = risk.mean() * (1 - risk.mean())
    spread = chapter["spread_indices"](risk, 1.0 * (risk > 0.3))
    assert spread["gini"] == approx([np.abs(risk - risk.T).mean() / (2 * scale)])
    assert spread["scaled_brier"] == approx([risk.var() / scale])


@pytest.mark.parametrize("threshold", [0.01, 0.05, 0.2, 0.3, 0.9])
def test_a_binary_test_helps_only_if_its_risks_flank_the_threshold(threshold):
    test = binary_test(0.8, 0.7, prevalence=0.1)
    lead = adapt_index(test["risk"], threshold, test["share"]) - bounds(0.1, threshold)[0]
    assert (lead > 1e-12) == (test["risk"].min() < threshold < test["risk"].max())


@pytest.mark.parametrize("risk", [[0.2, 1.2], [-0.1, 0.2], [0.2, np.inf], [0.2, np.nan], []])
def test_bad_risks_are_refused(risk):
    with pytest.raises(InputError):
        adapt_index(risk, 0.2)
