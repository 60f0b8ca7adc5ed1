"""Each number and claim of the ADAPT report, recomputed from the input."""

import numpy as np
import pandas as pd
import pytest
from pai_adapt import InputError, adapt_curve, adapt_difference, risk_metrics
from pai_adapt.notebook import conclude
from pai_adapt.notebook.risk import _runs
from pytest import approx
from scipy.special import expit, logit
from sklearn.metrics import brier_score_loss, roc_auc_score
from statsmodels.duration.survfunc import CumIncidenceRight


@pytest.fixture(scope="module")
def data():
    rng = np.random.default_rng(0)
    x, z = rng.standard_normal((2, 3000))
    table = pd.DataFrame({"old": expit(x - 1), "new": expit(x + 1.5 * z - 1), "level": 50 + 9 * z})
    table["y"] = 1 * (rng.random(3000) < table["new"])
    ends = np.array(
        [
            rng.uniform(0, 4000, 3000),
            rng.exponential(-1825 / np.log1p(-table["new"])),
            rng.exponential(9000, 3000),
        ]
    )
    return table.assign(status=ends.argmin(axis=0), days=ends.min(axis=0).round() + 1)


def benefits(risk, y, t):
    return (risk > t) * (y - (1 - y) * t / (1 - t))


def test_the_conclusion_and_tables_with_a_harm(run_report, data):
    ran = run_report(
        "adapt", data=data, outcome="y", risks="old,new", threshold="0.4", harm="new:0.01"
    )
    own = benefits(data["new"], data["y"], 0.4) - 0.01
    margin = 1.96 * own.sem()
    assert ran.numbers(
        "those two is # true positives per 100 patients (95% interval # to #)"
    ) == approx(100 * (own.mean() + np.array([0, -margin, margin])), abs=0.011)
    assert "'new' does better than treating all or none" in ran.text
    behind = benefits(data["old"], data["y"], 0.4) - own
    assert ran.numbers(
        "'old' does worse than 'new': # true positives per 100 patients (95% interval # to"
    ) == approx([100 * behind.mean(), 100 * (behind.mean() - 1.96 * behind.sem())], abs=0.011)
    assert "Test harms were subtracted (new:0.01)" in ran.text
    assert ran.numbers("rests on # patients. Left out as incomplete: #") == [3000, 0]
    assert ran.numbers("is #%, observed") == approx([100 * data["y"].mean()], abs=0.051)
    shown = ran.table("At the chosen")["net benefit"]
    assert list(shown) == approx([benefits(data["old"], data["y"], 0.4).mean(), own.mean()])
    measures = ran.table("Measured on outcomes")["old"]
    assert measures["AUC"].startswith(f"{roc_auc_score(data['y'], data['old']):.3f} (")
    assert measures["Brier score"].startswith(f"{brier_score_loss(data['y'], data['old']):.3f}")
    assert measures["mean predicted risk"] == f"{data['old'].mean():.3f}"


def test_a_time_and_a_horizon_typed_into_the_cell(run_report, data):
    edit = "horizon: float = None", "horizon: float = 5 * 365"
    ran = run_report(
        "adapt", edit, data=data, outcome="status", event="1", risks="new", time="days"
    )
    reference = CumIncidenceRight(data["days"], data["status"])
    risk = reference.cinc[0][reference.times <= 1825][-1]
    assert ran.numbers("is #%, by time #") == approx(
        [100 * ran.csv("curve")["prevalence"][0], 1825], abs=0.051
    )
    error = np.sqrt(risk * (1 - risk) / len(data))
    assert ran.csv("curve")["prevalence"][0] == approx(risk, abs=error / 3)
    endings = ran.table("How follow-up ended")
    readings = [("censored", "0"), ("the event", "1"), ("a competing event", "2")]
    assert list(endings["rows"][readings]) == list(np.bincount(data["status"]))
    assert ran.summary["settings"]["horizon"] == 1825
    assert ran.table("Settings").loc["horizon", "value"] == "1825.0"
    assert "No threshold was chosen" in ran.text


def test_a_marker_over_a_range(run_report, data):
    edit = "seed: int = 0", "seed = 3"
    ran = run_report("adapt", edit, data=data, outcome="y", markers="level", threshold="0.3 to 0.4")
    assert ran.csv("metrics")["auc"].item() == approx(roc_auc_score(data["y"], data["level"]))
    assert "from 30% to 40%, 'level' does better than treating all or none at all 21" in ran.text
    assert ran.summary["settings"]["seed"] == 3


@pytest.mark.parametrize(
    ("risk", "thresholds", "claim"),
    [
        (lambda d: 1 - d["new"], [0.4], "does worse than treating all or none."),
        (lambda d: 0 * d["new"], [0.6], "ties exactly with treating all or none."),
        (lambda d: 1 - d["new"], [0.6], "that 'm' beats the default, which is to treat none."),
        (lambda d: 1 - d["new"], [0.1], "that 'm' beats the default, which is to treat all."),
        (lambda d: d["new"], [0.4], "So treat those whose risk by 'm' is above"),
        (lambda d: 0.61 * (d.index < 3), [0.6], "is not shown to differ from treating all"),
        (lambda d: d["new"], [0.4, 0.5, 0.999], "at 2 of the 3 checked (40% to 50%); elsewhere"),
    ],
)
def test_each_kind_of_conclusion(data, risk, thresholds, claim):
    risks = {"m": risk(data)}
    assert claim in conclude(adapt_curve(risks, data["y"], thresholds), risks, data["y"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"threshold": "0,2"}, "one threshold"),
        ({"threshold": "0.1,0.2,0.3"}, "one threshold"),
        ({"markers": "new"}, "named twice"),
        ({"harm": "nwe:0.1"}, "Did you mean 'new'"),
    ],
)
def test_settings_that_cannot_work_are_refused(run_report, data, settings, message):
    with pytest.raises(InputError, match=message):
        run_report("adapt", data=data, outcome="y", risks="new", **settings)


@pytest.mark.parametrize("name", ["patient_id", "USUBJID"])
def test_several_lesions_need_a_cluster(run_report, data, name):
    settings = {
        "data": data[:800].assign(**{name: np.arange(800) // 8 + 1}),
        "outcome": "y",
        "risks": "new",
    }
    with pytest.raises(InputError, match="repeated ids.*cluster="):
        run_report("adapt", **settings)
    assert "800 rows in 100 clusters" in run_report("adapt", cluster=name, **settings).text


def test_copies_are_found_without_an_id(run_report, data):
    with pytest.raises(InputError, match="as if patients repeated"):
        run_report("adapt", data=pd.concat([data[:200]] * 5), outcome="y", risks="new")


def test_a_rare_outcome_gets_its_own_range_and_digits(run_report):
    rng = np.random.default_rng(0)
    risk = rng.beta(1, 999, 100_000)
    table = pd.DataFrame({"y": 1 * (rng.random(100_000) < risk), "double": 2 * risk})
    ran = run_report("adapt", data=table, outcome="y", risks="double", threshold="0.002")
    count, _, top = ran.numbers("Thresholds drawn: #, from # to #")
    assert count > 50
    assert top < 0.02
    gained, patients = ran.numbers("those two is # true positives per # patients")
    assert gained / patients == approx(
        benefits(table["double"], table["y"], 0.002).mean(), rel=0.02
    )
    assert "The risks of 'double' are too high" in ran.text


def test_two_thresholds_to_draw_are_a_range(run_report, data):
    ran = run_report("adapt", data=data, outcome="y", risks="new", thresholds="0.05,0.4")
    assert ran.numbers("Thresholds drawn: #, from # to #") == [41, 0.05, 0.4]


@pytest.mark.parametrize("threshold", ["0.3", "0.3,0.5"])
def test_the_page_is_short_and_draws_what_the_text_uses(run_report, data, threshold):
    ran = run_report(
        "adapt", drawn=True, data=data[:400], outcome="y", risks="old,new", threshold=threshold
    )
    words, count = ran.unfolded()
    assert len(words.split()) <= 400 and count <= 4 and "Gini" not in words
    figures = ran.figures
    used = pd.DataFrame(ran.summary["chosen"]).query("model == 'old'")
    lead = adapt_difference(
        data[:400]["old"], data[:400]["y"], used["threshold"], band=len(used) > 1
    )
    edge = figures["adapt"].collections[1].get_paths()[0].vertices
    low = lead.get("band_low", lead["low"])[0] + used["adapt_null"].iloc[0]
    assert edge[np.isclose(edge[:, 0], 0.3), 1].min() == approx(low)
    colours = {
        line.get_color()
        for ax in figures.values()
        for line in ax.lines
        if line.get_label().startswith("new")
    }
    assert len(colours) == 1


@pytest.mark.parametrize(("factor", "said"), [(1, False), (1 / 1.2, True)])
def test_the_conclusion_names_a_clear_miscalibration(run_report, data, factor, said):
    ran = run_report("adapt", data=data.assign(new=factor * data["new"]), outcome="y", risks="new")
    assert ("are too low" in ran.summary["conclusion"]) == said


def test_survival_probabilities_are_not_taken_for_risks(run_report, data):
    with pytest.raises(InputError, match="survival probabilities.*accept='new'"):
        run_report("adapt", data=data.assign(new=1 - data["new"]), outcome="y", risks="new")


@pytest.mark.parametrize(
    ("log_odds", "fault"),
    [
        (lambda x: x + 1, "too high"),
        (lambda x: x - 1, "too low"),
        (lambda x: 2 * x, "too extreme"),
        (lambda x: x / 2, "too close to their mean"),
        (lambda x: x.mask(x > 4, np.inf), "exactly 0 or 1"),
    ],
)
def test_each_fault_of_calibration(report_functions, data, log_odds, fault):
    risks = {"right": data["new"], "wrong": expit(log_odds(logit(data["new"])))}
    said = list(report_functions("adapt").calibration_faults(risk_metrics(risks, data["y"])))
    assert any(fault in each for each in said) and not any("right" in each for each in said)


def test_each_clause_of_the_methods_needs_its_setting(run_report, data):
    table = data[:600].assign(w=1 + data["old"], clinic=data.index[:600] % 20)
    plain = run_report("adapt", data=table, outcome="y", risks="new", prevalence=0.3)
    timed = {"outcome": "status", "event": "1", "time": "days", "horizon": 1825}
    options = {"weights": "w", "cluster": "clinic", "harm": "0.01", "markers": "level"}
    full = run_report("adapt", data=table, time_unit="days", threshold="0.3", **timed, **options)
    for phrase in ["Markers became", "sampling weights", "pseudo-values", "Test harms", "robust."]:
        assert phrase in full.text and phrase not in plain.text
    for phrase in ["as stated", "to the stated prevalence", "No threshold was chosen"]:
        assert phrase in plain.text and phrase not in full.text
    assert "by 1825 days" in full.text


def test_the_methods_count_only_what_was_analysed(run_report, data):
    table = data[:600].assign(
        clinic=data.index[:600] % 20, days=np.where(data["y"], 100, 500)[:600]
    )
    table["new"] = table["new"].where(table["clinic"] < 15)
    options = {"cluster": "clinic", "missing": "drop", "time": "days", "horizon": 365}
    text = run_report("adapt", data=table, outcome="y", risks="new", **options).text
    assert "450 rows in 15 clusters" in text
    assert "Nobody was censored" in text and "pseudo-values" not in text


def test_only_three_rivals_are_named(data):
    for count, summed_up in [(4, False), (5, True)]:
        risks = {f"m{k}": data["new"] ** (1 + k / 9) for k in range(count)}
        text = conclude(adapt_curve(risks, data["y"], [0.3]), risks, data["y"])
        assert ("have lower estimates still" in text) == summed_up


def test_markers_are_fitted_to_the_rows_that_are_scored(run_report, data):
    table = data[:900].assign(old=data["old"].mask((data["y"] == 0) & (data["old"] < 0.2)))
    settings = {"outcome": "y", "risks": "old", "markers": "level", "missing": "drop"}
    dropped, absent = (run_report("adapt", data=t, **settings) for t in (table, table.dropna()))
    pd.testing.assert_frame_equal(dropped.csv("metrics"), absent.csv("metrics"))


def test_a_gap_among_the_clear_thresholds_is_not_papered_over():
    thresholds = pd.Series([0.2, 0.3, 0.5, 0.6, 0.7])
    clear = pd.Series([True, True, False, True, False])
    assert _runs(thresholds, clear) == "20% to 30%, 60%"
    assert _runs(thresholds[::-1], clear[::-1]) == "20% to 30%, 60%"


def test_a_model_that_is_clearly_useful_is_named_although_another_has_the_higher_estimate():
    """Constructed: one finds 12 sure cases, and the other 150 among 270 patients."""
    y, rows = np.arange(1000) < 300, np.arange(1000)
    risks = {"sure": 0.9 * (rows < 12), "wide": 0.9 * ((rows >= 150) & (rows < 420))}
    text = conclude(adapt_curve(risks, y, [0.5]), risks, y)
    assert "do not show that 'wide' beats" in text
    assert "But 'sure' does better than treating all or none." in text
    risks["wide"] = 0.9 * y
    assert "But" not in conclude(adapt_curve(risks, y, [0.5]), risks, y)
