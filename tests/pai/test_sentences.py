"""Each conditional sentence is there when it is true, and absent when it is not."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from pai_adapt import Trial, benefit_calibration, evaluate_pai, fit_rule
from pai_adapt.pai import describe, narrative, plots
from pai_adapt.pai.models import JointModel
from pai_adapt.pai.pipelines import Pipeline
from scipy.special import expit

ROLES = {"outcome": "y", "treatment": "arm", "predictors": "x*", "better": "lower", "accept": "*"}


def patients(n=240):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(n, 4)), columns=["x1", "x2", "y", "before"])
    return table.assign(arm=np.arange(n) % 2, group=np.arange(n) // 12, chance=rng.random(n))


def with_risk(log_odds):
    table = patients(4000)
    return table.assign(y=1 * (table["chance"] < expit(table.eval(log_odds))))


PLAIN = patients()
LOST = PLAIN.assign(y=PLAIN["y"].mask(PLAIN["chance"] < 0.2))
TIMED = {"time": "chance", "horizon": 0.7, "better": "later"}
# A table, what differs in its roles, and what in its analysis.
RUNS = {
    "plain": (PLAIN, {}, {}),
    "once": (PLAIN, {}, {"repeats": 1}),
    "tiny": (PLAIN[:18], {}, {"folds": 2}),
    "simple": (PLAIN, {}, {"pipeline": "simple"}),
    "traditional": (PLAIN[:60], {}, {"pipeline": "traditional"}),
    "leaky k-fold": (PLAIN, {}, {"pipeline": Pipeline(JointModel(), leakage="preprocessing")}),
    "leave-one-out": (PLAIN[:60], {}, {"pipeline": Pipeline(JointModel(), "leave-one-out")}),
    "gaps": (PLAIN.assign(x1=PLAIN["x1"].mask(PLAIN["chance"] < 0.1)), {}, {}),
    "dropout": (LOST, {}, {}),
    "visits": (LOST, {"earlier": "before"}, {}),
    "censored": (PLAIN.assign(y=1 * (PLAIN["y"] > 0)), TIMED, {}),
    "uncensored": (PLAIN.assign(y=1), TIMED, {}),
    "clusters": (PLAIN, {"cluster": "group"}, {}),
    "strata": (PLAIN, {"strata": "group"}, {}),
    "records": (PLAIN[:120], {"randomised": False}, {}),
    "cost": (PLAIN, {"cost": "1:0.1"}, {}),
    "B for all": (PLAIN.assign(y=PLAIN["y"] - 3 * PLAIN["arm"]), {}, {}),
    "crossing": (PLAIN.assign(y=PLAIN.eval("y - 2 * (arm - 0.5) * x1")), {}, {}),
    "one odds ratio": (with_risk("-2 + 1.5 * x1 - 1.2 * arm"), {}, {"repeats": 1}),
    "two odds ratios": (with_risk("-1 + 1.5 * x1 * (arm - 0.5)"), {}, {"repeats": 1}),
}


@cache
def run(name):
    table, roles, options = RUNS[name]
    return evaluate_pai(
        Trial.from_frame(table, **ROLES | roles), **{"repeats": 2, "n_jobs": 1} | options
    )


@cache
def said(name):
    parts = [
        narrative.effect_text,
        narrative.heterogeneity_text,
        narrative.verdict_text,
        narrative.methods_text,
    ]
    tables = [describe.probast_items, describe.results_table]
    return " ".join(
        [part(run(name)) for part in parts] + [table(run(name)).to_csv() for table in tables]
    )


@pytest.mark.parametrize(
    ("phrase", "true_in", "false_in"),
    [
        ("averaged over repetitions", "plain", "once"),
        ("calibrated together", "plain", "tiny"),
        ("too few patients or predictors", "tiny", "plain"),
        ("the tree cuts", "simple", "plain"),
        ("Preprocessing and selection used", "traditional", "leaky k-fold"),
        ("Preprocessing used all", "leaky k-fold", "plain"),
        ("left out one patient", "leave-one-out", "leaky k-fold"),
        ("high,leave-one-out", "leave-one-out", "leaky k-fold"),
        ("The gain is the mean", "plain", "leave-one-out"),
        ("within the training folds", "plain", "traditional"),
        ("Missing values were replaced", "gaps", "plain"),
        ("nothing was missing", "traditional", "gaps"),
        ("were weighted to stand", "dropout", "visits"),
        ("sequentially doubly robust", "visits", "dropout"),
        ("Censored times were replaced", "censored", "uncensored"),
        ("leaving depended only", "dropout", "plain"),
        ("The link was logistic", "censored", "plain"),
        ("cluster-robust", "clusters", "plain"),
        ("stratified by arm", "plain", "clusters"),
        ("within each group", "strata", "plain"),
        ("a randomised trial", "plain", "records"),
        ("flexible propensities", "records", "plain"),
        ("were charged", "cost", "plain"),
        ("'1' is better than '0'", "B for all", "plain"),
        ("gave every patient the same arm", "B for all", "crossing"),
        ("gain (90% interval)", "crossing", "B for all"),
        ("higher x1 do relatively better on '1'", "crossing", "plain"),
        ("number needed to treat", "one odds ratio", "B for all"),
        ("One odds ratio for all", "one odds ratio", "two odds ratios"),
    ],
)
def test_a_sentence_is_there_only_when_true(phrase, true_in, false_in):
    assert phrase in said(true_in)
    assert phrase not in said(false_in)


def test_a_gain_above_that_over_every_arm_comes_second():
    table = RUNS["crossing"][0]
    level = table["y"] - run("crossing").effects["effect"].iloc[1] * table["arm"]
    result = evaluate_pai(Trial.from_frame(table.assign(y=level), **ROLES), repeats=5, n_jobs=1)
    least, text = result.arms["gain"].min(), narrative.verdict_text(result)
    assert result.measures["gain"] > result.arms["gain"].max()
    assert text.index(f"is {narrative.amount(least, result)} (") < text.index(
        "The verdict rests on"
    )
    assert "The verdict rests on" not in said("B for all")


def test_no_interval_of_no_width_is_printed():
    result = run("B for all")
    first, *others = result.held_out
    moved = replace(
        first, recommended=np.where(np.arange(240) == 0, 0, 1), scores=first.scores / 1e4
    )
    text = narrative.verdict_text(replace(result, held_out=[moved, *others]))
    assert "too few patients" in text and "0.00 to" not in text


def test_one_patient_is_not_several():
    rule = fit_rule(run("plain").trial)
    assert "1 patients" not in narrative.advice_text(rule, rule.recommend(PLAIN[:1]))


@pytest.mark.parametrize(("better", "left"), [("lower", "1"), ("higher", "0")])
def test_the_sides_of_a_plot_name_their_arms(better, left):
    result = evaluate_pai(
        Trial.from_frame(PLAIN, **ROLES | {"better": better}), repeats=1, n_jobs=1
    )
    for plot in (plots.plot_modifiers, plots.plot_effects_by_risk):
        assert plot(result).get_title("left") == f"← favours {left}"


@pytest.mark.parametrize("better", ["lower", "higher"])
def test_calibration_is_drawn_with_the_sign_of_the_effect(better):
    trial = Trial.from_frame(RUNS["B for all"][0], **ROLES | {"better": better})
    result = evaluate_pai(trial, repeats=1, n_jobs=1)
    ax = plots.plot_effect_calibration(result, "1", benefit_calibration(result))
    assert ax.lines[-1].get_xydata().mean(axis=0) == pytest.approx([-3, -3], abs=0.4)
    assert ax.get_title("left") == f"← favours {'1' if better == 'lower' else '0'}"
