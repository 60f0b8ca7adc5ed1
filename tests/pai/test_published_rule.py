"""The rule as others get it: saved, as an equation, and as a tree."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from pai_adapt import (
    InputError,
    evaluate_pai,
    fit_rule,
    load_rule,
    rule_equation,
    rule_tree,
    simulate_trial,
)
from pai_adapt.pai.models import impute
from pytest import approx


@pytest.mark.parametrize("binary", [False, True])
@pytest.mark.parametrize("pipeline", ["direct", "simple", "advanced", "mixed"])
def test_a_loaded_rule_gives_the_same_numbers(table, as_trial, tmp_path, pipeline, binary):
    table = table.assign(hama_post=table["hama_post"] > 12) if binary else table
    table.loc[3, "site"] = "secret"
    rule = fit_rule(as_trial(table, cost="B:0.05"), pipeline)
    rule.save(tmp_path / "rule.json")
    new = simulate_trial((20, 20), n_predictors=12, missing=0.2, seed=1).table.assign(age=np.nan)
    loaded = load_rule(tmp_path / "rule.json")
    pd.testing.assert_frame_equal(loaded.recommend(new), rule.recommend(new), rtol=0, atol=1e-9)
    text = (tmp_path / "rule.json").read_text(encoding="utf-8")
    assert loaded.to_json() == text
    assert not re.search(r'secret|NaN|Infinity|"shape": \[200\b', text)


@pytest.mark.parametrize("version", [1, 2])
def test_a_rule_of_every_format_still_opens(root, version):
    """The rules were fitted to simulated trials. These files must never be regenerated."""
    folder = root / "tests" / "pai" / f"format-{version}"
    patients, expected = pd.read_csv(folder / "patients.csv"), pd.read_csv(folder / "advice.csv")
    for name, rows in expected.groupby("rule"):
        advice = load_rule(folder / f"{name}.json").recommend(patients)
        assert list(advice["predicted_B"]) == approx(list(rows["predicted_B"]), abs=1e-9)
        assert list(advice["recommended"]) == list(rows["recommended"])
        if version > 1:
            assert list(advice["advantage_low"]) == approx(list(rows["advantage_low"]), nan_ok=True)


def test_what_cannot_be_saved_or_loaded_is_refused(table, as_trial, tmp_path):
    path = tmp_path / "rule.json"
    with pytest.raises(InputError, match="RandomForestRegressor cannot be saved"):
        fit_rule(as_trial(table), "advanced", regressor="forest").save(path)
    assert not path.exists()
    text = fit_rule(as_trial(table)).to_json()
    for changed, message in [
        (text[:-500], "damaged"),
        (text.replace('"sign": 1', '"sign": -1'), "changed after"),
        ("[]", "no saved rule"),
        (json.dumps(json.loads(text) | {"version": 99}), "newer format"),
    ]:
        path.write_text(changed, encoding="utf-8")
        with pytest.raises(InputError, match=message):
            load_rule(path)


def by_hand(term, table):
    """Read a term as a reader would."""
    text = re.sub(r"(\w+) (=|≠) ([a-z]+)", r"\1 \2 '\3'", term.replace("(constant)", "1"))
    text = re.sub(r"\|(.*?)\|", r"abs(\1)", text)
    for printed, typed in {
        " = ": " == ",
        "≠": "!=",
        "≤": "<=",
        "−": "-",
        "×": "*",
        "[": "1.0 * (",
        "]": ")",
    }.items():
        text = text.replace(printed, typed)
    return eval(text, {"ln": np.log}, dict(table.items()))


@pytest.mark.parametrize("shape", ["linear", "step", "binary"])
@pytest.mark.parametrize("pipeline", ["direct", "advanced"])
def test_a_reader_who_applies_the_equation_gets_the_stated_agreement(shape, pipeline):
    simulated = simulate_trial(individual_sd=6, shape=shape, n_predictors=12, missing=0)
    rule = fit_rule(simulated.trial, pipeline)
    equation, agreement = rule_equation(rule, simulated.trial)
    advantage = sum(
        weight * by_hand(term, simulated.table) for term, weight in equation["B"].items()
    )
    same = (advantage > 0) == (rule.recommend(simulated.table)["recommended"] == "B")
    assert same.mean() == approx(agreement)
    assert agreement > 0.95
    assert len(equation) <= 13


def test_a_reader_who_follows_the_tree_gets_the_simple_pipelines_advice():
    simulated = simulate_trial((600, 600), individual_sd=6, n_predictors=12, missing=0)
    tree, advice = (
        rule_tree(simulated.trial),
        fit_rule(simulated.trial, "simple").recommend(simulated.table),
    )
    assert 2 < len(tree) <= 4
    for conditions, arm, count, _ in tree.to_numpy():
        rows = (
            np.prod(
                [by_hand(f"[{each}]", simulated.table) for each in conditions.split(" and ")],
                axis=0,
            )
            == 1
        )
        assert list(advice["recommended"][rows]) == [arm] * count
    gains = [
        evaluate_pai(simulated.trial, name, repeats=1, n_jobs=1) for name in ["simple", "direct"]
    ]
    assert gains[0].verdict == "helps"
    assert gains[0].measures["gain_se"] == approx(gains[1].measures["gain_se"], rel=0.1)


def test_a_rule_is_not_validated_on_its_own_patients(table, as_trial, tmp_path):
    fit_rule(as_trial(table)).save(tmp_path / "rule.json")
    rule = load_rule(tmp_path / "rule.json")
    with pytest.raises(InputError, match="these very patients"):
        rule.validate(as_trial(table.sample(frac=1, random_state=0).iloc[:, ::-1]))
    assert not rule.was_fitted_to(as_trial(table.assign(hama_post=table["hama_post"] + 1)))


def test_a_loaded_rule_fits_nothing_when_it_predicts(tmp_path, monkeypatch):
    simulated = simulate_trial((100, 100), individual_sd=6, n_predictors=12, missing=0)
    rule, new = fit_rule(simulated.trial, "advanced"), simulated.table.assign(age=np.nan)
    rule.save(tmp_path / "rule.json")
    expected = rule.recommend(new)
    monkeypatch.delattr(impute, "_Regression")
    pd.testing.assert_frame_equal(load_rule(tmp_path / "rule.json").recommend(new), expected)
