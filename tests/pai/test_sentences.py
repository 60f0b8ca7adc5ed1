"""Each conditional sentence is there when it is true, and absent when it is not."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from pai_adapt import (
    Trial,
    benefit_calibration,
    evaluate_pai,
    fit_rule,
    notebook,
    plots,
    smallest_detectable_gain,
)
from pai_adapt.notebook.treatment import advice_text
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
GAPPY = PLAIN.assign(x1=PLAIN["x1"].mask(PLAIN["chance"] < 0.1))
CROSSING = PLAIN.assign(y=PLAIN.eval("y - 2 * (arm - 0.5) * x1"))
THREE = PLAIN.assign(arm=np.arange(240) % 3)
WAITS = PLAIN.assign(y=1, chance=expit(CROSSING["y"]))
TWINS = PLAIN.assign(x3=PLAIN.eval("x1 + 0.1 * before"))
LONE = PLAIN.assign(group=PLAIN["group"].mask(PLAIN["chance"] < 0.1))
MANY = patients(1000).eval("x3 = before").assign(x4=lambda table: 3.5 * table["chance"])
LEAVE_ONE_OUT = Pipeline(JointModel(), "leave-one-out")
TIMED = {"time": "chance", "horizon": 0.7, "better": "later"}
# A table, what differs in its roles, and what in its analysis.
RUNS = {
    "plain": (PLAIN, {}, {}),
    "once": (PLAIN, {}, {"repeats": 1}),
    "tiny": (PLAIN[:18], {}, {"folds": 2}),
    "simple": (PLAIN, {}, {"pipeline": "simple"}),
    "traditional": (PLAIN[:60], {}, {"pipeline": "traditional"}),
    "leaky k-fold": (PLAIN, {}, {"pipeline": Pipeline(JointModel(), leakage="preprocessing")}),
    "leave-one-out": (PLAIN[:60], {}, {"pipeline": LEAVE_ONE_OUT}),
    "gaps": (GAPPY, {}, {}),
    "dropout": (LOST, {}, {}),
    "visits": (LOST, {"earlier": "before"}, {}),
    "censored": (PLAIN.assign(y=1 * (PLAIN["y"] > 0)), TIMED, {}),
    "censored records": (PLAIN.assign(y=1 * (PLAIN["y"] > 0)), TIMED | {"randomised": False}, {}),
    "censored strata": (PLAIN.assign(y=1 * (PLAIN["y"] > 0)), TIMED | {"strata": "group"}, {}),
    "uncensored": (PLAIN.assign(y=1), TIMED, {}),
    "clusters": (PLAIN, {"cluster": "group"}, {}),
    "strata": (PLAIN, {"strata": "group"}, {}),
    "records": (PLAIN[:120], {"randomised": False}, {}),
    "cost": (PLAIN, {"cost": "1:0.1"}, {}),
    "B for all": (PLAIN.assign(y=PLAIN["y"] - 3 * PLAIN["arm"]), {}, {}),
    "crossing": (CROSSING, {}, {}),
    "logged": (CROSSING.assign(x1=np.exp(CROSSING["x1"])), {}, {}),
    "sooner": (WAITS, TIMED | {"better": "sooner"}, {}),
    "later": (WAITS, TIMED, {}),
    "three arms": (THREE.assign(y=THREE.eval("y - 3 * (arm == 2) * x1")), {}, {}),
    "four arms": (PLAIN.assign(arm=np.arange(240) % 4), {}, {}),
    "many modifiers": (MANY.assign(y=MANY.eval("y + arm * (x1 + x2 + x3 + x4)")), {}, {}),
    "a product": (MANY.assign(y=MANY.eval("y + arm * x1 * x2")), {}, {}),
    "in size only": (PLAIN.assign(y=PLAIN.eval("y - arm * (6 + 1.5 * x1)")), {}, {}),
    "no arm": (PLAIN.assign(arm=PLAIN["arm"].mask(PLAIN["chance"] < 0.05)), {}, {}),
    "lone patients": (LONE, {"cluster": "group"}, {}),
    "cluster left out": (PLAIN, {"cluster": "group"}, {"pipeline": LEAVE_ONE_OUT}),
    "pruned": (TWINS, {}, {"pipeline": "advanced"}),
    "rare yes": (PLAIN.assign(x3=1 * (PLAIN.index < 3)), {}, {}),
    "leaky gaps": (GAPPY[:60], {}, {"pipeline": "traditional"}),
    "linear risks": (PLAIN.assign(y=1 * (PLAIN["y"] > 0)), {}, {"pipeline": "advanced"}),
    "crossing at a cost": (CROSSING, {"cost": "1:0.5"}, {}),
    "one odds ratio": (with_risk("-2 + 1.5 * x1 - 1.2 * arm"), {}, {"repeats": 1}),
    "two odds ratios": (with_risk("-1 + 1.5 * x1 * (arm - 0.5)"), {}, {"repeats": 1}),
}


@cache
def run(name):
    table, roles, options = RUNS[name]
    return evaluate_pai(
        Trial.from_frame(table, **ROLES | roles), **{"repeats": 2, "n_jobs": 1} | options
    )


@pytest.fixture(scope="module")
def said(report_functions):
    report = report_functions("pai")

    @cache
    def say(name):
        result = run(name)
        parts = [notebook.effect_text, notebook.heterogeneity_text, notebook.verdict_text]
        texts = [part(result) for part in [*parts, report.dropped_text]]
        texts += [*report.methods(result), *map(",".join, report.self_rating(result))]
        if result.testable:
            texts.append(report.power_text(result, smallest_detectable_gain(result)))
        return " ".join([*texts, notebook.results_table(result).to_csv()])

    return say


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
        ("Neither '1' nor '0' is shown", "plain", "B for all"),
        ("the two that did best", "four arms", "three arms"),
        ("better on '2' than on '0'", "three arms", "crossing"),
        ("had had no event", "censored", "plain"),
        ("confounding can reverse them", "censored records", "censored"),
        ("they ignore the strata", "censored strata", "strata"),
        ("per SD of its logarithm", "logged", "crossing"),
        ("in units of chance sooner", "sooner", "later"),
        ("in event-free units", "later", "sooner"),
        ("against '0' changes by", "four arms", "plain"),
        ("units of chance (95% interval", "censored", "plain"),
        ("is not shown to differ between", "plain", "crossing"),
        ("With the likeliest candidate", "plain", "crossing"),
        ("The effect differs between", "crossing", "plain"),
        ("Further predictors that matter: 1", "many modifiers", "crossing"),
        ("No single predictor is shown", "a product", "crossing"),
        ("An effect can differ in size", "in size only", "crossing"),
        ("this pipeline is biased", "traditional", "leave-one-out"),
        ("under leave-one-out, the test", "leave-one-out", "traditional"),
        ("This rule helps", "crossing", "plain"),
        ("net of costs", "crossing at a cost", "crossing"),
        ("To confirm this gain", "crossing", "plain"),
        ("The smallest gain that", "plain", "crossing"),
        ("with no arm recorded", "no arm", "plain"),
        ("4.3 everyone analysed,N", "no arm", "dropout"),
        ("similar patients stand in", "dropout", "plain"),
        ("or alone (", "lone patients", "clusters"),
        ("left out one cluster", "cluster left out", "leave-one-out"),
        ("This pipeline dropped", "pruned", "plain"),
        ("The direct pipeline keeps", "pruned", "rare yes"),
        ("dropped x3 as", "rare yes", "plain"),
        ("PN,predictors were imputed before", "leaky gaps", "gaps"),
        ("held within the possible range", "linear risks", "pruned"),
        ("4.1 sample size,N", "tiny", "plain"),
        ("4.8.1 validation,medium", "once", "plain"),
        ("One odds ratio for all", "one odds ratio", "two odds ratios"),
    ],
)
def test_a_sentence_is_there_only_when_true(said, phrase, true_in, false_in):
    assert phrase in said(true_in)
    assert phrase not in said(false_in)


def test_a_gain_above_that_over_every_arm_comes_second(said):
    table = RUNS["crossing"][0]
    level = table["y"] - run("crossing").effects["effect"].iloc[1] * table["arm"]
    result = evaluate_pai(Trial.from_frame(table.assign(y=level), **ROLES), repeats=5, n_jobs=1)
    least, text = result.arms["gain"].min(), notebook.verdict_text(result)
    assert result.measures["gain"] > result.arms["gain"].max()
    assert text.index(f"is {notebook.number(least)} (") < text.index("The verdict rests on")
    assert "for all (90% interval)" in notebook.results_table(result).to_csv()
    for phrase in ["The verdict rests on", "for all (90% interval)"]:
        assert phrase not in said("crossing at a cost")


def test_a_gain_is_named_after_an_arm_only_if_it_is_the_gain_over_that_arm():
    result = run("crossing at a cost")
    runs = [replace(run, best_arm=1 * (np.arange(240) < 12)) for run in result.held_out]
    runs = [replace(run, scores=run.scores + np.outer(run.best_arm, [0, 9])) for run in runs]
    result = replace(result, held_out=runs)
    over_it = notebook.number(result.arms.loc["0", "gain"])
    assert over_it != notebook.number(result.measures["gain"])
    assert f"everyone '0', its gain per patient, in units of y and net of costs, is {over_it}" in (
        notebook.verdict_text(result)
    )


@pytest.mark.parametrize(("first", "changed"), [(-1, False), (1, True)])
def test_a_second_trial_may_have_another_best_arm(first, changed):
    learnt = CROSSING.assign(y=CROSSING["y"] + first * CROSSING["arm"])
    second = CROSSING.assign(y=CROSSING["y"] - CROSSING["arm"] + CROSSING["before"] / 9)
    rule = fit_rule(Trial.from_frame(learnt, **ROLES))
    text = notebook.verdict_text(rule.validate(Trial.from_frame(second, **ROLES)))
    assert "Against giving everyone '1'," in text
    assert ("but is not here" in text) == changed != ("the best single arm" in text)


def test_the_number_needed_to_treat_is_rounded_up(said):
    exact = run("one odds ratio").effects["nnt"].iloc[1]
    assert f"needed to treat is {int(exact) + 1}." in said("one odds ratio")


def test_no_interval_of_no_width_is_printed():
    result = run("B for all")
    first, *others = result.held_out
    moved = replace(
        first, recommended=np.where(np.arange(240) == 0, 0, 1), scores=first.scores / 1e4
    )
    text = notebook.verdict_text(replace(result, held_out=[moved, *others]))
    assert "too few patients" in text and "0.00 to" not in text


def test_one_patient_is_not_several():
    rule = fit_rule(run("plain").trial)
    assert "1 patients" not in advice_text(rule, rule.recommend(PLAIN[:1]))


@pytest.mark.parametrize(("better", "left"), [("lower", "1"), ("higher", "0")])
def test_the_sides_of_a_plot_name_their_arms(better, left):
    result = evaluate_pai(
        Trial.from_frame(PLAIN, **ROLES | {"better": better}), repeats=1, n_jobs=1
    )
    for plot in (plots.plot_modifiers, plots.plot_effects_by_risk):
        assert plot(result).get_title("left") == f"← favours {left}"


@pytest.mark.parametrize("better", ["lower", "higher"])
def test_calibration_is_drawn_with_the_sign_of_the_effect(better, report_functions):
    trial = Trial.from_frame(RUNS["B for all"][0], **ROLES | {"better": better})
    result = evaluate_pai(trial, repeats=1, n_jobs=1)
    ax = report_functions("pai").plot_calibration(trial, "1", benefit_calibration(result))
    assert ax.lines[-1].get_xydata().mean(axis=0) == pytest.approx([-3, -3], abs=0.4)
    assert ax.get_title("left") == f"← favours {'1' if better == 'lower' else '0'}"


def with_scores(result, change):
    runs = [replace(run, scores=change(run)) for run in result.held_out]
    return notebook.verdict_text(replace(result, held_out=runs))


def test_the_reasons_for_no_gain():
    result = run("crossing")
    drowned = with_scores(result, lambda run: run.scores + 200 * PLAIN[["x2", "before"]].to_numpy())
    assert "does not prove that no rule" in drowned and "not estimated to beat" not in drowned
    # The folds' best arm is A, but B for everyone would beat the rule.
    runs = [replace(run, best_arm=0 * run.best_arm) for run in result.held_out]
    beaten = with_scores(replace(result, held_out=runs), lambda run: run.scores - [0, 5])
    assert "not estimated to beat giving everyone '1'" in beaten and "not prove" not in beaten


def test_folds_that_differ_are_named():
    result = run("crossing at a cost")
    agreed, split = (
        notebook.verdict_text(
            replace(result, held_out=[replace(run, best_arm=best) for run in result.held_out])
        )
        for best in (np.zeros(240, int), np.arange(240) // 120)
    )
    assert "'0' in 50%, '1' in 50%" in split and "folds differed" not in agreed


def test_a_single_predictor_may_hint_where_the_global_test_does_not():
    result = replace(run("crossing"))
    vars(result)["_modifiers"] = 0.2, run("crossing").modifiers
    assert "Single predictors hint" in notebook.heterogeneity_text(result)
    assert "Single predictors hint" not in notebook.heterogeneity_text(run("plain"))


@pytest.mark.parametrize(("pipeline", "clear"), [("direct", True), ("advanced", False)])
def test_the_share_with_a_clear_arm_needs_intervals(pipeline, clear):
    advice = fit_rule(run("crossing").trial, pipeline).recommend(CROSSING)
    assert ("the better arm is clear" in notebook.shares_text(advice)) == clear
