"""Each number and claim of the PAI report, recomputed from the input or from its CSV files."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from pai_adapt import InputError, evaluate_pai, fit_rule, simulate_trial
from pai_adapt.pai import describe, narrative
from pai_adapt.pai.models import preprocess
from pytest import approx
from scipy import stats

ROLES = {"outcome": "hama_post", "treatment": "arm", "predictors": "*", "better": "lower"}
QUICK = {"repeats": 3, "n_jobs": 1}


@pytest.fixture(scope="module")
def data():
    table = simulate_trial((240, 260), individual_sd=8, n_predictors=12).table
    table.loc[:69, "hama_post"] = np.nan
    return table


@pytest.fixture(scope="module")
def ran(run_report, data):
    return run_report("pai", data=data, pipeline="advanced", **ROLES, **QUICK)


def test_the_verdict_follows_from_the_repetitions(ran):
    runs = ran.csv("repetitions")
    error = np.sqrt(runs["gain_se"].mean() ** 2 + runs["gain"].var() / 3)
    interval = stats.t.interval(0.9, 429, runs["gain"].mean(), error)
    assert ran.numbers("is # (90% interval # to #; one-sided p < 0.001)") == approx(
        [runs["gain"].mean(), *interval], abs=0.0051
    )
    assert ran.text.startswith("This rule helps.") or " This rule helps." in ran.text
    assert ran.numbers("with 80% power is about #") == approx(
        [ran.summary["smallest_detectable_gain"]], abs=0.0051
    )
    weighted = [ran.summary[f"gain_weighted{end}"] for end in ["", "_low", "_high"]]
    assert ran.numbers("dropout, the gain is # (90% interval # to #") == approx(
        weighted, abs=0.0051
    )


def test_the_flow_counts_the_file(ran, data):
    lost = data["hama_post"].isna().groupby(data["arm"])
    assert ran.table("Patient flow").to_numpy().tolist() == [
        [size, left, size - left] for size, left in zip(lost.size(), lost.sum(), strict=True)
    ]
    assert ran.numbers("A: # (#%); B: # (#%)") == [
        value for arm in "AB" for value in (lost.sum()[arm], round(100 * lost.mean()[arm]))
    ]
    assert ran.numbers("We analysed # patients") == [430]


def test_the_descriptive_tables_describe_the_analysed_patients(ran, data):
    analysed, baseline = data.dropna(subset="hama_post"), ran.csv("baseline", index_col=0)
    for arm, rows in analysed.groupby("arm"):
        mean, sd = map(float, baseline.loc["bdi", arm].strip(")").split(" ("))
        assert [mean, sd] == approx([rows["bdi"].mean(), rows["bdi"].std()], abs=0.051)
        women = rows["female"] == 1
        assert baseline.loc["female = 1", arm] == f"{women.sum()} ({women.mean():.0%})"
        for site, count in rows["site"].value_counts().items():
            assert baseline.loc[f"site = {site}", arm].startswith(f"{count} (")
    read = ran.csv("predictors", index_col=0)
    assert dict(read["missing"]) == dict(analysed[read.index].isna().sum())
    assert list(read.loc[["age", "female"], "read as"]) == ["number", "binary"]


def test_the_papers_table_summarises_the_repetitions(ran):
    runs, shown = ran.csv("repetitions"), ran.table("Means over repetitions")["advanced"]
    for key, label in {"cohens_d": "Cohen's d", "rmse": "RMSE", "mae": "MAE"}.items():
        mean, sd = map(float, shown[label].strip(")").split(" ("))
        assert [mean, sd] == approx([runs[key].mean(), runs[key].std()], abs=0.0051)
    assert shown["Student's test"] == f"{(runs['p'] < 0.05).mean():.0%} significant"
    assert ran.table("within each arm").loc["Cohen's d", "B"] == approx(
        runs["cohens_d_arm_B"].mean()
    )


def test_the_probast_items(ran, data):
    items = ran.table("PROBAST items").set_index("item")
    terms = pd.get_dummies(data.drop(columns=["arm", "hama_post"]), drop_first=True).shape[1]
    assert items.loc["4.1 sample size", "because"].startswith(f"{430 / terms:.1f} patients")
    assert items.loc["4.1 sample size", "rating"] == ("Y" if terms <= 430 / 20 else "N")
    assert items.loc["4.3 everyone analysed", "rating"] == "N"
    assert list(items["rating"][-3:]) == ["low", "low", "Y"]


def test_a_leaky_run_is_rated_and_described_as_such(table, as_trial):
    result = evaluate_pai(as_trial(table), "traditional")
    assert list(describe.probast_items(result)["rating"][-3:]) == ["high", "high", "N"]
    assert "biases the results" in narrative.methods_text(result)
    assert narrative.verdict_text(result).startswith("No verdict")


def test_a_rule_that_points_the_wrong_way_harms():
    first, second = (simulate_trial(individual_sd=8, n_predictors=6, seed=k) for k in (0, 1))
    swapped = replace(second, table=second.table.replace({"arm": {"A": "B", "B": "A"}}))
    result = fit_rule(first.trial).validate(swapped.trial)
    assert result.verdict == "harms"
    assert narrative.verdict_text(result).startswith("This rule harms.")


def test_the_methods_take_their_limits_from_the_code(table, as_trial, monkeypatch):
    result = evaluate_pai(as_trial(table), "advanced", folds=4, seed=7, **QUICK)
    for phrase in ["over 30% missing", "under 10% of", "than 0.75", "3 × 4-fold", "seed 7"]:
        assert phrase in narrative.methods_text(result)
    monkeypatch.setattr(preprocess, "MAX_MISSING", 0.4)
    assert "over 40% missing" in narrative.methods_text(result)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"outcome": "y"}, "no data"),
        ({"data": pd.DataFrame({"y": [1]}), "outcome": "y"}, "'treatment' setting has no default"),
        ({"compare": "mixd"}, "Did you mean 'mixed'"),
    ],
)
def test_settings_that_cannot_work_are_refused(run_report, settings, message):
    with pytest.raises(InputError, match=message):
        run_report("pai", **settings)
