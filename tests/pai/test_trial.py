"""Building a trial: bad input, the mistakes that stop it, and honest data that must not."""

import numpy as np
import pandas as pd
import pytest
from pai_adapt import InputError, composite_outcome, simulate_trial
from pytest import approx

NOISE = np.random.default_rng(0).normal(size=200)


def with_value(table, column, value):
    values = table[column].astype(object) if isinstance(value, str) else table[column]
    return table.assign(**{column: values.mask(table.index == 7, value)})


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda t: t, {"outcome": "hama_pst"}, "Did you mean 'hama_post'"),
        (lambda t: t, {"predictors": "age,bl_*"}, r"'bl_\*' matches no column"),
        (lambda t: t, {"predictors": "age,hama_post"}, "another role"),
        (lambda t: t, {"better": "smaller"}, "better"),
        (lambda t: t.assign(arm="A"), {}, "2 to 10 arms"),
        (lambda t: t.assign(hama_post=3), {}, "every patient"),
        (lambda t: with_value(t, "age", np.inf), {}, "'age', row 7.*infinite"),
        (lambda t: with_value(t, "hama_post", -np.inf), {}, "'hama_post', row 7.*infinite"),
        (lambda t: with_value(t, "age", "unknown"), {}, "'age', row 7: 'unknown' is not a number"),
    ],
)
def test_bad_input_is_refused(table, as_trial, change, options, message):
    with pytest.raises(InputError, match=message):
        as_trial(change(table), **options)


MISTAKES = {
    "unique text": ("name", lambda t: t.assign(name=[f"P{k}x" for k in t.index])),
    "a sequence": ("x", lambda t: t.assign(x=np.random.default_rng(0).permutation(200) + 1000)),
    "an id-like name": ("StudyID", lambda t: t.assign(StudyID=t.index**2)),
    "repeated ids": ("patient_id", lambda t: t.assign(patient_id=t.index // 2)),
    "dates": ("seen", lambda t: t.assign(seen=[f"{k % 9 + 1}.03.2020" for k in t.index])),
    "the outcome rescaled": ("x", lambda t: t.assign(x=3 - 2 * t["hama_post"])),
    "the outcome transformed": ("x", lambda t: t.assign(x=np.exp(t["hama_post"] / 5))),
    "the outcome cut in two": (
        "x",
        lambda t: t.assign(x=np.where(t["hama_post"] < 8, "well", "ill")),
    ),
    "a change score": ("change", lambda t: t.assign(change=t["hama_post"] - t["hama_pre"])),
    "the arm reversed": ("x", lambda t: t.assign(x=1 * (t["arm"] == "A"))),
    "a dose": ("x", lambda t: t.assign(x=(t["arm"] == "A") * (20 + NOISE))),
    "a sign of the arm": ("x", lambda t: t.assign(x=2 * (t["arm"] == "A") + NOISE)),
    **{
        f"code {c}": ("age", lambda t, c=c: with_value(t, "age", c)) for c in (-9, -99, 999, 777777)
    },
    "a code in the outcome": ("hama_post", lambda t: with_value(t, "hama_post", 999999)),
    "a code in a binary": ("female", lambda t: with_value(t, "female", 99)),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_stops_with_its_column_until_accepted(table, as_trial, mistake):
    column, change = MISTAKES[mistake]
    with pytest.raises(InputError, match=f"Column '{column}'.*accept='{column}'"):
        as_trial(change(table))
    assert len(as_trial(change(table), accept=column)) == 200


def test_observational_records_may_foretell_the_arm(table, as_trial):
    assert len(as_trial(MISTAKES["a sign of the arm"][1](table), randomised=False)) == 200


def test_honest_data_are_not_stopped(table, as_trial, real_trials):
    honest = table.assign(
        percent=np.arange(200) % 100,
        grams=np.append(999, (3000 + 700 * NOISE[1:]).round()),
        close_baseline=table["hama_post"] + 2 * NOISE,
        clinic_id=np.arange(200) % 12,
    )
    assert len(as_trial(honest)) == 200
    assert [len(trial) for trial in real_trials.values()] == [823, 899, 602]
    for seed in range(30):
        assert len(as_trial(simulate_trial((12, 12), n_predictors=30, seed=seed).table)) == 24


def test_every_row_is_counted(table, as_trial):
    table.loc[:9, "hama_post"], table.loc[10:12, "arm"], table.loc[13:20, "arm"] = np.nan, None, "C"
    trial = as_trial(table, arms="a,b")
    assert trial.flow["patients"].sum() == 200
    assert (len(trial), trial.outcome.count(), trial.arms) == (189, 179, ["A", "B"])


def test_labels_are_merged_and_none_is_a_label(table, as_trial):
    table["arm"] = table["arm"].map({"A": "None", "B": "CBT"}).mask(table.index == 0, " cbt ")
    trial = as_trial(table.assign(centre=np.arange(200) % 4), categorical="centre")
    assert trial.arms == ["CBT", "None"]
    assert list(trial.predictors["centre"].cat.categories) == ["0", "1", "2", "3"]


def test_a_count_with_an_open_band_is_categories(table, as_trial):
    trial = as_trial(table.assign(children=np.resize(["0", "1", "2", "3+", "1"], 200)))
    assert list(trial.predictors["children"].cat.categories) == ["0", "1", "2", "3+"]


def test_a_composite_takes_one_scale_by_diagnosis():
    scales = pd.DataFrame(
        [
            ("all", 0, 10, "higher", None),
            ("x", 1, 5, "lower", "panic"),
            ("y", 0, 2, "lower", "social"),
        ],
        columns=["name", "lowest", "highest", "better", "Diagnosis"],
    )
    table = pd.DataFrame(
        {
            "all": [8, 10, None, 5],
            "x": [2, None, 1, 1],
            "y": [2, 1, 1, 1],
            "dx": ["Panic", "social", "panic", None],
        }
    )
    assert list(composite_outcome(table, scales, "dx")) == approx(
        [0.45, 0.5, np.nan, np.nan], nan_ok=True
    )
    with pytest.raises(InputError, match="'social phobia' has no scale"):
        composite_outcome(table.replace("social", "social phobia"), scales, "dx")
    with pytest.raises(InputError, match="outside 0 to 2"):
        composite_outcome(table.assign(y=3), scales, "dx")
