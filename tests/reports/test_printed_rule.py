"""The rule is read from the report's own page, worked out by hand, and compared with `apply`."""

import re

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from pai_adapt import InputError

ROLES = {"outcome": "y", "treatment": "arm", "predictors": "*", "better": "lower"}
QUICK = {"repeats": 2, "n_jobs": 1}
GRADES = ["none", "mild", "moderate", "severe"]


def simulate(benefit, n=900):
    """The lowest grade is too rare to be named in the baseline table."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"arm": rng.choice(["A", "B"], n), "age": rng.integers(20, 80, n)})
    table["crp"] = rng.lognormal(size=n).round(1)
    table["smoker"] = rng.choice(["no", "yes"], n)
    table["grade"] = pd.Categorical.from_codes(np.r_[0, 0, rng.integers(1, 4, n - 2)], GRADES, True)
    return table.assign(y=rng.normal(0, 5, n) - (table["arm"] == "B") * benefit(table))


def differs(table):
    return (
        5 * (table["grade"].cat.codes - 2)
        + 3 * np.log(table["crp"] + 0.1)
        + 6 * (table["age"] > 55)
        - 3
    )


def printed(ran, caption):
    page = BeautifulSoup(ran.html, "html.parser")
    (table,) = [each for each in page("table") if each.caption.text.startswith(caption)]
    head, *rows = ([cell.text for cell in row(["th", "td"])] for row in table("tr"))
    return pd.DataFrame(rows, columns=head)


def by_hand(text, table, ran):
    scores = printed(ran, "The scores").set_index("level")["score"].astype(int)
    known = dict(table.items()) | {"score": table["grade"].astype(str).map(scores)}
    text = re.sub(r"(\w+) (=|≠) ([a-z]+)", r"\1 \2 '\3'", text.replace("score of grade", "score"))
    text = re.sub(r"\|(.*?)\|", r"abs(\1)", text.replace("(constant)", "1"))
    for shown, typed in zip(
        [" = ", *"≠≤−×[]"], [" == ", "!=", "<=", "-", "*", "1.0 * (", ")"], strict=True
    ):
        text = text.replace(shown, typed)
    return eval(text, {"ln": np.log, "max": np.maximum}, known)


@pytest.fixture
def both(run_report, tmp_path):
    def run(table, **settings):
        table.to_parquet(tmp_path / "trial.parquet")
        ran = run_report("pai", data=str(tmp_path / "trial.parquet"), **ROLES | QUICK | settings)
        table.drop(columns=["y", "arm"]).to_parquet(tmp_path / "new.parquet")
        files = {"rule": str(ran.folder / "rule.json"), "data": str(tmp_path / "new.parquet")}
        return ran, run_report("apply", **files).csv("recommendations")

    return run


@pytest.mark.parametrize("pipeline", ["direct", "advanced"])
def test_the_equation_agrees_with_apply_as_often_as_the_page_says(both, pipeline):
    table = simulate(differs)
    ran, advice = both(table, pipeline=pipeline)
    terms = printed(ran, "The equation").to_numpy()
    advantage = sum(by_hand(f"{weight} × ({term})", table, ran) for term, weight in terms)
    same = np.mean((advantage > 0) == (advice["recommended"] == "B"))
    assert ran.numbers("same arm as the full rule to #%") == [round(100 * same, 1)]
    assert same > 0.95
    shares = (100 * advice["recommended"].value_counts(normalize=True)).round(1).sort_index()
    assert ran.numbers("final rule gives 'A' to #% and 'B' to #%") == list(shares)
    if pipeline == "direct":
        clear = round(100 * (advice["advantage_low"] > 0).mean(), 1)
        assert ran.numbers("For #% the better arm is clear") == [clear]
    else:
        assert "is clear" not in ran.text
    assert not any(re.search(r"\de-|[≤>] \d+\.\d\d", term) for term, _ in terms)


def test_the_simple_pipeline_prints_the_tree_that_apply_follows(both):
    table = simulate(differs)
    ran, advice = both(table, pipeline="simple")
    assert "The equation" not in ran.html
    given = pd.Series("", table.index)
    for conditions, arm in printed(ran, "The rule, as a tree")[["if", "give"]].to_numpy():
        given[by_hand(f"[{conditions.replace(' and ', '] × [')}]", table, ran) == 1] += arm
    assert list(given) == list(advice["recommended"])


def test_one_arm_for_everyone_is_said_and_no_more(both):
    ran, _ = both(simulate(lambda table: 8))
    assert "Give everyone 'B'." in ran.text
    assert "The equation" not in ran.html and "as a tree" not in ran.html


def test_a_rule_with_no_gain_is_folded_under_its_warning(both):
    ran, _ = both(simulate(lambda table: differs(table) / 4, 200), pipeline="advanced")
    page = BeautifulSoup(ran.html, "html.parser")
    (fold,) = [each for each in page("details") if "not shown to help" in each.summary.text]
    assert ran.summary["verdict"] != "helps"
    assert ran.html.count("The equation") == fold.text.count("The equation") == 1


def test_a_right_to_left_name_is_isolated(both):
    ran, _ = both(simulate(differs).rename(columns={"age": "גיל"}))
    terms = " ".join(printed(ran, "The equation")["term"])
    assert terms.count("גיל") == terms.count("\u2068גיל\u2069") > 0


def test_new_patients_who_lack_a_column_are_told_that_it_may_be_blank(run_report):
    table = simulate(differs, 200)
    with pytest.raises(InputError, match="rule needs 'crp'.*left blank"):
        run_report("pai", data=table, new_patients=table.drop(columns="crp"), **ROLES, **QUICK)
