"""Ordinary files that could give a wrong answer without a word. All data here are simulated."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from pai_adapt import (
    InputError,
    Trial,
    adapt_curve,
    evaluate_pai,
    fit_rule,
    marker_risks,
    read_table,
)
from pai_adapt.notebook import Report
from pai_adapt.read.mistakes import refuse_slips
from pytest import approx

N = 300
ROW = np.arange(N)


def simulate(seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {"arm": rng.choice(["CBT", "SSRI"], N), "smoker": rng.choice(["yes", "no"], N)}
    )
    table = table.assign(age=rng.normal(45, 10, N).round(), pre=rng.normal(24, 5, N).round())
    effect = 8 * ((table["arm"] == "CBT") == (table["smoker"] == "yes"))
    return table.assign(y=(0.5 * table["pre"] + effect + rng.normal(5, 4, N)).round().clip(0))


CLEAN = simulate()


def trial(table, **changes):
    roles = {"outcome": "y", "treatment": "arm", "predictors": "age,pre,smoker", "better": "lower"}
    return Trial.from_frame(table, **roles | changes)


def changed(column, value, rows=ROW == 7):
    values = CLEAN[column].astype(object) if isinstance(value, str) else CLEAN[column]
    return CLEAN.assign(**{column: values.mask(rows, value)})


@pytest.fixture
def through_spss(tmp_path):
    def save_and_read(table, labels, options=None, **about):
        pyreadstat.write_sav(table, tmp_path / "t.sav", variable_value_labels=labels, **about)
        return read_table(tmp_path / "t.sav", **options or {})

    return save_and_read


STOPS = {
    "1 and 2": (CLEAN.assign(y=1 + ROW % 2), "event="),
    "a 9 among 0 and 1": (CLEAN.assign(y=np.where(ROW == 7, 9, ROW % 2)), "'y' holds 9.*row 7"),
    "an 8 after 1 to 4": (CLEAN.assign(pre=np.where(ROW < 9, 8, 1 + ROW % 4)), "'pre' holds 8"),
    "a 2 among 0 and 1": (CLEAN.assign(y=np.where(ROW == 7, 2, ROW % 2)), "'y' holds 2 in row 7"),
    "yes, no and unknown": (CLEAN.assign(y=np.resize(["yes", "no", "?"], N)), "two values"),
    "-1 for missing": (changed("age", -1, ROW < 9), "'age' holds -1"),
    "single precision": (changed("y", float(np.float32(-99.9))), "y:-99.9'"),
    "a doubled digit": (changed("y", 222), "'y' holds 222 in row 7"),
    "a doubled number": (changed("pre", 2424), "'pre' holds 2424 in row 7"),
    "two slips": (changed("age", 450, np.isin(ROW, [7, 9])), "'age' holds 450 in row 7"),
    "metres among cm": (
        CLEAN.assign(pre=(CLEAN["age"] + 125).mask(ROW == 7, 1.75)),
        "1.75 in row 7",
    ),
    "a misspelt arm": (changed("arm", "SRRI", ROW < 6), "'SRRI'.*like 'SSRI'"),
    "a transposed arm": (changed("arm", "CTB"), "'CTB'.*like 'CBT'"),
    "a misspelt answer": (changed("smoker", "yse"), "'yse'.*like 'yes'"),
    "a unit": (CLEAN.assign(age=CLEAN["age"].map("{:.0f} y".format)), "'age', row 0.*not a number"),
    "two units": (
        CLEAN.assign(age=[f"{k} {['kg', 'lb'][k % 2]}" for k in ROW % 50]),
        "not a number",
    ),
    "money": (CLEAN.assign(age=CLEAN["age"].map("${:,.0f}00".format)), "not a number"),
    "per cent": (CLEAN.assign(pre=np.resize(["10%", "20 %", "30%"], N)), "not a number"),
    "several answers": (
        CLEAN.assign(pre=np.resize(["1", "2", "1,3", "3"], N)),
        "'1,3'.*categorical",
    ),
}


@pytest.mark.parametrize("case", STOPS)
def test_a_doubtful_column_stops_the_run(case):
    with pytest.raises(InputError, match=STOPS[case][1]):
        trial(STOPS[case][0])


@pytest.mark.parametrize(
    "spellings",
    [
        {"yes": ["yes", "Y", "1", "TRUE", "Yes."], "no": ["no", "n", "0", "FALSE"]},
        {"yes": ["male", "M", "Man"], "no": ["Female", "f"]},
        {"yes": ["ex-smoker", "Ex smoker", "ex_smoker"], "no": ["never"]},
    ],
)
def test_spellings_of_one_answer_are_one_answer(spellings):
    typed = [spellings[a][k % len(spellings[a])] for k, a in enumerate(CLEAN["smoker"])]
    read = trial(CLEAN.assign(smoker=typed)).predictors["smoker"]
    assert sorted(pd.crosstab(read, CLEAN["smoker"]).to_numpy().ravel())[:2] == [0, 0]
    assert read.nunique() == 2


@pytest.mark.parametrize(
    "levels",
    [
        ["1a", "1b", "2a", "3b"],
        ["Type II", "Type III"],
        ["male", "female"],
        ["A+", "A-", "AB+"],
        ["site 1", "site 11"],
    ],
)
def test_honest_labels_stay_apart(levels):
    values = np.where(ROW < 5, levels[0], np.resize(levels[1:], N))
    assert sorted(trial(CLEAN.assign(pre=values)).predictors["pre"].cat.categories) == sorted(
        levels
    )


def test_endings_are_read_like_other_answers():
    follow_up = {"risks": np.full(N, 0.3), "time": 1 + ROW % 5, "horizon": 5, "thresholds": [0.2]}
    plain = adapt_curve(outcome=np.resize([1, 1, 0], N), **follow_up)
    for endings, options in [
        (["Died", "dead", "censored"], {"event": "death"}),
        (["yes", "1", "N"], {}),
    ]:
        pd.testing.assert_frame_equal(
            adapt_curve(outcome=np.resize(endings, N), **options, **follow_up), plain
        )
    with pytest.raises(InputError, match="'relapsed'.*like 'relapse'"):
        adapt_curve(
            outcome=np.resize(["relapse", "relapsed", "0"], N), event="relapse", **follow_up
        )
    flag = pd.Series(np.resize([0, 0, 1], N), name="CNSR")
    with pytest.raises(InputError, match="event=0 and censored=1"):
        adapt_curve(outcome=flag, **follow_up)
    pd.testing.assert_frame_equal(
        adapt_curve(outcome=flag, event=0, censored=1, **follow_up), plain
    )


@pytest.mark.parametrize(
    "levels",
    [
        ["none", "Mild", "moderate", "severe"],
        ["<5", "5-9", "10-19", "20+"],
        ["I", "II", "III", "IV"],
    ],
)
def test_a_typed_scale_keeps_its_order(levels):
    read = trial(CLEAN.assign(pre=np.resize(levels[::-1], N)))
    assert list(read.arrays().raw[:4, 1]) == [3, 2, 1, 0]


@pytest.mark.parametrize("pipeline", ["direct", "advanced"])
def test_the_rare_top_of_a_labelled_scale_follows_its_neighbours(through_spss, pipeline):
    grade = np.random.default_rng(1).choice(
        range(1, 8), N, p=[0.1, 0.2, 0.3, 0.2, 0.12, 0.05, 0.03]
    )
    table = CLEAN.assign(
        pre=grade, y=CLEAN["age"] / 5 + 3 * (grade - 3.5) * (CLEAN["arm"] == "SSRI")
    )
    names = dict(enumerate(["well", "doubtful", "ill", "iller", "worse", "bad", "worst"], 1))
    table = through_spss(
        table,
        {"pre": names},
        variable_measure={"pre": "ordinal"},
        column_labels={"pre": "Severity"},
    )
    read = trial(table, predictors="pre")
    assert read.codebook.columns[0].label == "Severity"
    assert set(fit_rule(read, pipeline).recommend(table[grade > 5])["recommended"]) == {"CBT"}


@pytest.mark.parametrize("text", ["not assessed", "Refused", "Don't know", "unknown"])
def test_a_label_that_says_missing_asks_and_changes_nothing(through_spss, text):
    coded = changed("y", 55, ROW < 30), {"y": {55: text}}
    with pytest.raises(InputError, match=f"'y' holds .{text}.*missing_codes="):
        trial(through_spss(*coded))
    assert trial(through_spss(*coded), accept="y").outcome.count() == 300
    table = through_spss(*coded, {"missing_codes": f"y:{text}"})
    assert (trial(table).outcome.count(), table.attrs["blanked"]) == (270, {"y": 30})


def test_patients_who_declined_are_not_missing(through_spss):
    names = {"pre": {1: "Improved", 2: "Stable", 3: "Declined"}}
    read = trial(through_spss(CLEAN.assign(pre=1 + ROW % 3), names)).predictors["pre"]
    assert dict(read.value_counts()) == dict.fromkeys(names["pre"].values(), 100)


def test_letters_are_not_taken_for_answers():
    assert trial(CLEAN.assign(arm=np.resize(["C", "F", "N"], N))).arms == ["C", "F", "N"]
    genotypes = CLEAN.assign(pre=np.resize(["AA", "Aa", "aa"], N))
    with pytest.raises(InputError, match="spell them alike.*accept='pre'"):
        trial(genotypes)
    assert trial(genotypes, accept="pre").predictors["pre"].nunique() == 3
    with pytest.raises(InputError, match="'Y', first in row 2, and 'yes'"):
        trial(CLEAN.assign(smoker=np.resize(["yes", "no", "Y", "former"], N)))


def test_a_merge_is_listed_and_can_be_undone(tmp_path):
    changed("smoker", "Yes", (CLEAN["smoker"] == "yes") & (ROW < 60)).to_csv(tmp_path / "t.csv")
    report = Report("", {"data": "", "output_dir": tmp_path / "out"})
    report.text = (said := []).append
    table = read_table(tmp_path / "t.csv", keep_spellings="smoker")
    for each in (read_table(tmp_path / "t.csv"), table):
        report.reading_notes(each, ["smoker"])
    assert "'Yes' as 'yes' in smoker" in said[0] and said[1] == ""
    assert trial(table, accept="smoker").predictors["smoker"].nunique() == 3


def test_all_mistakes_come_in_one_stop():
    table = changed("age", "forty").assign(pre=changed("pre", -99)["pre"], y=changed("y", 222)["y"])
    with pytest.raises(InputError, match="3 things") as stop:
        trial(table)
    assert [item.split("'")[1] for item in stop.value.items] == ["age", "pre", "y"]


def test_a_rare_code_among_small_whole_numbers_is_no_slip():
    assert len(trial(CLEAN.assign(pre=np.where(ROW == 7, 4, ROW % 2)))) == N


def test_no_stop_depends_on_the_order_of_the_rows_or_on_an_unused_column():
    def stopped(table, **roles):
        try:
            trial(table, **roles)
        except InputError as error:
            return len(error.items)
        return 0

    rng, found = np.random.default_rng(0), []
    for number, table in enumerate(
        [CLEAN, CLEAN, changed("age", 450), *(make() for make in REPEATS.values())]
    ):
        roles = {"predictors": "smoker" if number == 1 else "age,pre,smoker"}
        extras = {
            "ward": np.arange(len(table)) // 4,
            "status": rng.integers(0, 2, len(table)),
            "note": "#REF!",
        }
        forms = [
            table,
            table.sort_values("arm"),
            table.sort_values("y"),
            table.sample(frac=1, random_state=rng),
            table.assign(**extras),
        ]
        (stops,) = {stopped(form, **roles) for form in forms}
        found.append(stops > 0)
    assert found == [False, False] + [True] * 6


def test_a_second_trial_of_other_patients_is_not_called_miscoded():
    sites = CLEAN.assign(smoker=np.resize(["Ulm", "Jena", "Kiel", "Bonn", "Trier", "Gera"], N))
    for table, first in [(CLEAN, CLEAN["age"] < 45), (sites, ROW % 6 < 3)]:
        assert (
            len(fit_rule(trial(table[first])).validate(trial(table[~first])).trial)
            == (~first).sum()
        )


def test_no_baseline_figure_tells_of_a_few_patients(report_functions):
    table = CLEAN.assign(pre=pd.Series({3: 346.2}), smoker=np.where(ROW < 3, "yes", "no"))
    read = trial(table, accept="pre")
    shown = report_functions("pai").baseline_table(read)
    assert set(shown.loc["pre"]) == {"hidden"}
    assert list(shown.loc["smoker = no"] == "hidden") == [
        arm in set(table["arm"][:3]) for arm in read.arms
    ]
    result = evaluate_pai(read, repeats=1, n_jobs=1)
    assert list(result.modifiers.index) == ["age"]
    assert "346" not in report_functions("pai").predictor_table(result).to_csv()


def test_a_saved_rule_does_not_tell_who_or_how_many_had_a_rare_yes():
    saved = {
        fit_rule(trial(CLEAN.assign(smoker=1 * (count > ROW)))).to_json() for count in (1, 2, 4)
    }
    rules = [json.loads(text)["rule"] | {"checksum_of_trial": ""} for text in saved]
    assert rules[0] == rules[1] == rules[2]


def test_a_declared_code_is_found_in_single_precision(tmp_path):
    changed("y", -99.9, ROW < 20).astype({"y": np.float32}).to_stata(tmp_path / "t.dta")
    assert trial(read_table(tmp_path / "t.dta", missing_codes=-99.9)).outcome.count() == 280


def test_a_later_file_is_read_through_the_first_ones_codebook(through_spss):
    coded = CLEAN.assign(smoker=np.where(CLEAN["smoker"] == "yes", 1, 2 + ROW % 2))
    names = {"smoker": {1: "Panic", 2: "Social", 3: "GAD"}}
    first = through_spss(coded, names)
    rule, coded.loc[0, "smoker"] = fit_rule(trial(first)), 4
    expected = rule.recommend(first)[1:]
    for later in (through_spss(coded, names), coded):
        pd.testing.assert_frame_equal(rule.recommend(later)[1:], expected)
        assert rule.validate(trial(later)).summary["gain"] == approx(4, abs=1.5)


def test_yes_and_no_match_1_and_0_in_a_later_file():
    numbers = CLEAN.assign(smoker=1 * (CLEAN["smoker"] == "yes"))
    for first, later in [(CLEAN, numbers), (numbers, CLEAN)]:
        rule = fit_rule(trial(first))
        pd.testing.assert_frame_equal(rule.recommend(later), rule.recommend(first))


@pytest.mark.parametrize(
    "change",
    [
        lambda t: t.assign(age=12 * t["age"]),
        lambda t: t.assign(age=12 * t["age"])[:4],
        lambda t: t.assign(pre=2.2 * t["pre"]),
        lambda t: t.assign(pre=t["pre"] / 10),
        lambda t: t.assign(smoker=1 + (t["smoker"] == "yes")),
        lambda t: t.assign(smoker=t["smoker"].map({"yes": "current", "no": "never"})),
    ],
)
def test_other_units_or_codes_stop_a_later_file(change):
    with pytest.raises(InputError, match="as in the trial"):
        fit_rule(trial(CLEAN)).recommend(change(simulate(1)))


def test_a_patient_unlike_any_in_the_trial_gets_a_reason():
    new = simulate(1)
    new.loc[0, "age"], new.loc[1, ["age", "pre", "smoker"]], new.loc[2, "age"] = 540, None, None
    advice = fit_rule(trial(CLEAN)).recommend(new)
    assert list(advice.index[advice["recommended"].isna()]) == [0, 1]
    assert list(advice["reason"][:3]) == [
        "age is far outside the trial's range",
        "hardly any predictor is known",
        "",
    ]


def test_validation_refuses_another_outcome_or_event():
    table = CLEAN.assign(y=np.where(CLEAN["y"] > 20, "ill", "well"), z=CLEAN["y"])
    rule = fit_rule(trial(table, event="ill"))
    renamed = trial(table[1:].rename(columns={"y": "state"}), outcome="state", event="ill")
    for second in [trial(table, event="well"), trial(table, outcome="z"), renamed]:
        with pytest.raises(InputError, match="not the rule's outcome"):
            rule.validate(second)
    assert rule.validate(renamed, accept="state").verdict == "helps"
    with pytest.raises(InputError, match="'y' is not as in the trial"):
        fit_rule(trial(CLEAN)).validate(replace(trial(CLEAN), outcome=10 * CLEAN["y"]))


def long_file(copies=4):
    long = pd.concat(
        [CLEAN.assign(visit=k, nummer=ROW + 1) for k in range(copies)], ignore_index=True
    )
    return long.assign(y=long["y"] + np.random.default_rng(0).integers(0, 9, len(long)))


REPEATS = {
    "stacked imputations": lambda: pd.concat(
        [changed("pre", 20 + k, ROW % 5 == 0) for k in range(5)], ignore_index=True
    ),
    "numbered imputations": lambda: long_file().rename(columns={"visit": ".imp"}),
    "visits with an id of any name": lambda: long_file().sample(frac=1, random_state=0),
    "visits without an id": lambda: long_file().drop(columns="nummer"),
    "a crossover trial": lambda: long_file(2).assign(arm=np.repeat(["A", "B"], N)),
}


@pytest.mark.parametrize("case", REPEATS)
def test_repeated_patients_are_found(case):
    with pytest.raises(InputError, match="one row.*where="):
        trial(REPEATS[case]())


def test_a_patient_is_no_cluster():
    with pytest.raises(InputError, match="300 patients with 1,200 rows"):
        trial(long_file(), cluster="nummer")


def test_sites_and_coarse_predictors_are_no_repeats():
    table = pd.concat(map(simulate, range(10)), ignore_index=True).assign(
        site=np.arange(3000) // 50 + 1
    )
    assert len(trial(table.assign(year=2020 - table["age"]), predictors="age,year,smoker")) == 3000


def test_a_slip_in_a_marker():
    with pytest.raises(InputError, match="holds 2424 in row 7"):
        marker_risks(changed("pre", 2424)["pre"], CLEAN["y"] > 20)


def test_long_tails_are_seldom_stopped():
    rng, stops = np.random.default_rng(0), 0
    for _ in range(200):
        for values in [
            rng.lognormal(0, 1.5, N),
            rng.pareto(1.5, N),
            rng.negative_binomial(0.3, 0.1, N),
            rng.standard_t(3, N),
            rng.lognormal(7, 2, N) * (rng.random(N) < 0.3),
        ]:
            try:
                refuse_slips(pd.Series(values))
            except InputError:
                stops += 1
    assert stops <= 2
