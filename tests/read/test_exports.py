"""Files as REDCap, CDISC, R and SAS write them. All data are simulated."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from pai_adapt import InputError, Trial, load_rule, read_table

N = 60
LONG = {"outcome": "y", "treatment": "arm", "predictors": "age,y", "better": "lower", "id": "id"}


def long_file(names):
    """Each score is the visit's place in time times 10, plus a little."""
    rng = np.random.default_rng(0)
    base = pd.DataFrame(
        {"id": range(N), "arm": np.resize(["A", "B"], N), "age": rng.integers(20, 80, N)}
    )
    rows = [
        base.assign(visit=name, y=10 * k + rng.uniform(0, 9, N)) for k, name in enumerate(names)
    ]
    return pd.concat(rows).sample(frac=1, random_state=0, ignore_index=True)


def places(table, **roles):
    trial = Trial.from_frame(table, visit="visit", **LONG | roles)
    assert trial.predictors.notna().all(axis=None)
    return [trial.predictors["y"].median() // 10, *trial.history.median() // 10]


@pytest.mark.parametrize(
    "names",
    [
        ["Baseline", "Week-4", "Week-8", "Week-12"],
        ["baseline", "2 weeks", "1 month", "6 months"],
        ["pre", "post"],
        ["baseline_arm_1", "month_3_arm_1", "month_12_arm_1"],
        ["V1", "V2", "V10"],
    ],
)
def test_plain_orders_are_read(names):
    assert places(long_file(names), at=names[-1]) == [0, *range(len(names))]


def test_other_visits_are_declared():
    table = long_file(["Intake", "Halfway", "Discharge"])
    with pytest.raises(InputError, match="not plain.*visits="):
        places(table, at="Discharge")
    assert places(table, at="discharge", visits="Intake,Halfway,Discharge") == [0, 0, 1, 2]


@pytest.mark.parametrize("names", [["Screening", "Baseline", "Week 4"], [-1, 0, 4]])
def test_screening_fills_what_the_baseline_lacks_and_no_more(names):
    table = long_file(names)
    screened = table["visit"] == names[0]
    assert places(table.assign(age=table["age"].where(screened)), at=names[2]) == [1, 1, 2]
    assert places(table[~screened | (table["id"] == 0)], at=names[2]) == [1, 1, 2]


def test_a_first_visit_that_few_had_stops():
    table = long_file([1, 2, 3]).query("visit > 1 or id < 3")
    with pytest.raises(InputError, match="Most patients lack the first visit.*visits="):
        places(table, at=3)


def test_unscheduled_visits_are_counted_and_not_used():
    table = long_file(["Baseline", "Unscheduled", "Unscheduled", "Week 4"])
    assert places(table, at="Week 4") == [0, 0, 3]
    trial = Trial.from_frame(table, visit="visit", at="Week 4", **LONG)
    assert trial.attendance["rows at other visits, not used"].sum() == 2 * N


def test_rows_carried_forward_are_no_observations(tmp_path):
    table = long_file([0, 4, 8]).assign(
        DTYPE=lambda t: np.where((t["visit"] == 8) & (t["id"] < 20), "LOCF", "")
    )
    table.to_csv(tmp_path / "t.csv", index=False)
    with pytest.raises(InputError, match="20 rows as derived.*where='DTYPE='"):
        places(read_table(tmp_path / "t.csv"), at=8)
    trial = Trial.from_frame(
        read_table(tmp_path / "t.csv", where="DTYPE="), visit="visit", at=8, **LONG
    )
    assert trial.outcome.count() == N - 20


@pytest.mark.parametrize(
    ("where", "rows"),
    [
        ("age>=18,age<40", [1, 2]),
        ("site!=A", [1, 2, 3]),
        ("site!=", [0, 1, 3]),
        ("site=,site=A", [0, 2]),
        ("site=<5", [3]),
        ("seen>2020-02-01", [2, 3]),
    ],
)
def test_conditions(tmp_path, where, rows):
    text = "row,age,site,seen\n0,9,A,1.1.2020\n1,18,B,1.2.2020\n2,39,,2.2.2020\n3,40,<5,1.3.2020\n"
    (tmp_path / "t.csv").write_text(text)
    assert list(read_table(tmp_path / "t.csv", where=where)["row"]) == rows


@pytest.mark.parametrize("form", [None, "%Y-%m-%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d%b%Y"])
def test_a_time_to_event_from_two_dates(form):
    days = 1 + 7 * np.arange(N)
    start = pd.Series(pd.date_range("2020-01-01", periods=N, freq="5D"))
    table = long_file([0]).assign(
        y=1, days=days, start=start, end=start + pd.to_timedelta(days, "D")
    )
    if form:
        table[["start", "end"]] = table[["start", "end"]].apply(
            lambda dates: dates.dt.strftime(form)
        )
    roles = LONG | {"predictors": "age", "better": "later", "horizon": 300}
    by_dates, by_days = (
        Trial.from_frame(table, time=time, **roles) for time in ("start,end", "days")
    )
    pd.testing.assert_frame_equal(by_dates.history, by_days.history)
    with pytest.raises(InputError, match="the day or the month may come first"):
        Trial.from_frame(
            table.assign(start="01/02/2020", end="03/04/2021"), time="start,end", **roles
        )


def test_r_files_keep_factors_and_their_order(root):
    """R wrote these three made-up rows, since the rdata package cannot write an ordered factor."""
    folder = root / "tests" / "read" / "by-r"
    with pytest.raises(InputError, match="'first', 'second'.*sheet="):
        read_table(folder / "t.rda")
    for read in (read_table(folder / "t.rds"), read_table(folder / "t.rda", sheet="second")):
        assert (list(read["grade"].cat.codes), read["grade"].cat.ordered) == ([2, 0, -1], True)
        np.testing.assert_array_equal(read[["x", "n"]], [[1.5, 1], [np.nan, np.nan], [3, 3]])
        assert list(read["seen"].dropna().dt.strftime("%F")) == ["2020-01-02", "2021-01-01"]


@pytest.mark.parametrize("form", ["DATETIME20", "DATEAMPM22", "E8601DZ20", "E8601DT19"])
def test_sas_date_times(tmp_path, form):
    seconds = (pd.Timestamp("2021-03-04 05:06") - pd.Timestamp("1960-01-01")).total_seconds()
    pyreadstat.write_xport(
        pd.DataFrame({"T": [seconds]}), tmp_path / "t.xpt", variable_format={"T": form}
    )
    assert read_table(tmp_path / "t.xpt")["T"][0] == pd.Timestamp("2021-03-04 05:06")


def test_full_width_digits_keep_their_labels(tmp_path):
    (tmp_path / "t.csv").write_text("x,arm\n1,１\n2,２\n3,1\n", encoding="utf-8")
    (tmp_path / "labels.csv").write_text(
        "column,value,label\narm,1,CBT\narm,２,SSRI\n", encoding="utf-8"
    )
    assert list(read_table(tmp_path / "t.csv", labels=tmp_path / "labels.csv")["arm"]) == [
        "CBT",
        "SSRI",
        "CBT",
    ]


def test_a_deeply_nested_rule_is_refused(tmp_path):
    (tmp_path / "rule.json").write_text("[" * 100_000 + "]" * 100_000)
    with pytest.raises(InputError, match="no saved rule"):
        load_rule(tmp_path / "rule.json")
