"""The default rule on the kinds of trial that a simpler one gets wrong. All data are simulated."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pai_adapt import InputError, Trial, evaluate_pai, fit_rule
from pai_adapt.pai.measures.benefit import balance
from pai_adapt.pai.models import PerArmModel, terms
from pai_adapt.pai.models.features import Features
from pai_adapt.pai.pipelines import Pipeline
from pytest import approx
from scipy.special import expit

QUICK = {"repeats": 1, "n_jobs": 1}


def patients(n=2000, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(n, 4)), columns=["a", "b", "c", "noise"])
    table["twin"] = 0.9 * table["a"] + 0.44 * rng.normal(size=n)
    table["crp"], table["marker"] = rng.lognormal(size=n), 1 * (rng.random(n) < 0.07)
    table["dx"] = [f"F{k}" for k in rng.integers(0, 15, n)]
    return table.assign(arm=rng.choice(["A", "B"], n), chance=rng.random(n))


def trial(table, y, **design):
    table = table.drop(columns=["noise", "chance"]).assign(y=y)
    return Trial.from_frame(
        table, outcome="y", treatment="arm", predictors="*", better="lower", **design
    )


def with_benefit(table, benefit):
    return 3 * table["c"] + 6 * table["noise"] - ((table["arm"] == "B") - 0.5) * benefit


BENEFITS = {
    "a rare marker": lambda t: 2 - 20 * t["marker"],
    "many diagnoses": lambda t: 8 * t["dx"].isin(["F1", "F4", "F7", "F8", "F9", "F12"]) - 4,
    "a gap": lambda t: 9 * (t["a"] - t["twin"]),
    "a product": lambda t: 4 * t["a"] * t["b"],
    "two conditions": lambda t: 9 * ((t["a"] > 0) & (t["b"] < 0.5)) - 3,
    "three conditions": lambda t: 16 * ((t["a"] > -0.3) & (t["b"] < 0.5) & (t["c"] > -0.4)) - 4,
    "a smooth hill": lambda t: 18 * np.exp(-((t["b"] - 0.5) ** 2 + t["c"] ** 2) / 2) - 8,
    "skew": lambda t: 4 * np.log(t["crp"]),
}


@pytest.mark.parametrize("kind", BENEFITS)
def test_it_finds_what_is_there(kind):
    table, new = patients(), patients(seed=1)
    rule = fit_rule(trial(table, with_benefit(table, BENEFITS[kind](table))))
    benefit = BENEFITS[kind](new)
    regret = (benefit.abs() * ((rule.recommend(new)["recommended"] == "B") != (benefit > 0))).mean()
    assert regret < 0.15 * min(benefit.clip(lower=0).mean(), -benefit.clip(upper=0).mean())


def test_a_much_missing_moderator_is_kept_and_the_papers_pipeline_says_it_is_not(report_functions):
    table = patients()
    y = with_benefit(table, 5 * table["b"])
    gappy = trial(table.assign(b=table["b"].mask(table["chance"] < 0.4)), y)
    direct, advanced = (evaluate_pai(gappy, name, **QUICK) for name in ["direct", "advanced"])
    assert (direct.verdict, report_functions("pai").dropped_text(direct)) == ("helps", "")
    assert " b;" in report_functions("pai").dropped_text(advanced)
    assert "marker = 1" in report_functions("pai").dropped_text(advanced)


def test_the_order_of_columns_changes_nothing():
    table = patients(400)
    y, table = (
        with_benefit(table, BENEFITS["a gap"](table)),
        table.assign(a=table["a"].mask(table["chance"] < 0.1)),
    )
    first, second = (evaluate_pai(trial(each, y), **QUICK) for each in (table, table.iloc[:, ::-1]))
    pd.testing.assert_frame_equal(first.patients, second.patients, check_exact=True)


def test_a_binary_outcome_follows_the_logistic_model():
    table = patients(20_000)
    treated = 1.0 * (table["arm"] == "B")
    y = 1 * (table["chance"] < expit(-2.5 + 1.3 * table["c"] - 0.6 * treated))
    advice = fit_rule(trial(table, y)).recommend(table)
    reference = sm.Logit(y, np.c_[np.ones(len(y)), table["c"], treated]).fit(disp=0)
    for arm, b in {"A": 0, "B": 1}.items():
        expected = expit(reference.params @ [1, 0, b] + reference.params.iloc[1] * table["c"])
        assert (advice[f"predicted_{arm}"] - expected).abs().mean() < 0.005
    assert advice["predicted_B"].min() > 0
    benefit = (
        (advice["predicted_A"] - advice["predicted_B"])
        .groupby(pd.qcut(table["c"], 4, False))
        .mean()
    )
    assert benefit[3] > 8 * benefit[0] > 0


def test_a_cost_is_charged_in_the_rule_and_in_the_gain():
    table = patients()
    y = with_benefit(table, 3 + 4 * table["b"])
    charged = evaluate_pai(trial(table, y, cost={"B": 3}), **QUICK)
    added = evaluate_pai(trial(table, y + 3 * (table["arm"] == "B")), **QUICK)
    assert charged.arms.to_numpy() == approx(added.arms.to_numpy(), abs=0.02)
    assert list(charged.patients["predicted_B"] + 3) == approx(
        list(added.patients["predicted_B"]), abs=0.05
    )
    for cost, message in {"C:1": "Unknown arm", "B:-1": "0 or more", "1": "arm:amount"}.items():
        with pytest.raises(InputError, match=message):
            trial(table, y, cost=cost)


def test_an_allocation_ratio_that_differs_needs_strata():
    table = patients(3000).assign(site=np.resize(["north", "south"], 3000))
    table["arm"] = np.where(
        table["chance"] < np.where(table["site"] == "north", 0.5, 0.67), "B", "A"
    )
    y = with_benefit(table, 0) + 10 * (table["site"] == "north")
    with pytest.raises(InputError, match="'site' foretells the arm.*strata="):
        trial(table, y)
    stratified = trial(table, y, strata="site")
    assert stratified.shares[:2, 1] == approx((table["arm"] == "B").groupby(table["site"]).mean())
    with pytest.raises(InputError, match="without patients of every arm"):
        trial(table.assign(site=table["site"].mask(table.index == 5, "east")), y, strata="site")


@pytest.mark.parametrize(
    "sway", [lambda t: t["a"] ** 2 / 2, lambda t: 1.0 * ((t["a"] > 0) & (t["b"] > 0))]
)
def test_propensities_follow_curves_and_conditions(sway):
    table = patients(4000)
    truth = expit(2 * sway(table).clip(upper=1.5) - 1)
    table["arm"] = np.where(table["chance"] < truth, "B", "A")
    result = evaluate_pai(
        trial(table, with_benefit(table, 0) + 6 * sway(table), randomised=False), **QUICK
    )
    assert np.abs(result.held_out[0].propensity[:, 1] - truth).mean() < 0.04
    assert np.ptp(result.arms["gain"]) < 0.6
    gaps = balance(result)
    by_arm = table["b"].groupby(table["arm"]).mean()
    assert gaps.loc["b", "before"] == approx(np.ptp(by_arm) / table["b"].std(), abs=0.01)
    assert gaps["after"].max() < 0.1


def test_leave_one_out_gets_no_verdict():
    table = patients(100)
    result = evaluate_pai(
        trial(table, with_benefit(table, 0)), Pipeline(PerArmModel(), "leave-one-out"), n_jobs=1
    )
    assert result.verdict == "not tested"
    assert result.summary.filter(like="gain").isna().all()


def test_gaps_are_filled_with_the_conditional_mean():
    table = patients(5000)
    data = trial(table, table["noise"]).arrays()
    features, raw = Features(data.codebook), data.raw.copy()
    X, names = features.fit_transform(data.raw), features.features_
    raw[:, 0] = np.nan
    reference = sm.OLS(X[:, names.index("a")], X[:, names.index("twin")]).fit().predict()
    assert np.abs(features.transform(raw)[:, names.index("a")] - reference).mean() < 0.05


def test_the_search_ranks_terms_as_building_them_all_would():
    rng = np.random.default_rng(0)
    Z, mass = rng.normal(size=(3, 200)), rng.uniform(0.5, 2, 200)
    pull, search = rng.normal(size=200), terms.Search(Z, np.ones(3, bool))
    sides = [
        terms.Factor(j, how, cut)
        for j in range(3)
        for how in ("above", "below")
        for cut in search.cuts[j]
    ]
    every = [(a, b) for a in sides for b in sides if a.column < b.column]
    built = terms.values(terms.pack(every), Z)
    built -= (built @ mass / mass.sum())[:, None]
    variance = built**2 @ mass
    best = every[
        np.argmax((built @ pull) ** 2 / np.where(variance > 2 * mass.mean(), variance, np.inf))
    ]
    assert best in terms.unpack(search(pull, mass, np.full(3, 1 / 3), 2 * mass.mean(), False))
