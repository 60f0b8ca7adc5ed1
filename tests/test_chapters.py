"""Run each chapter at other values than its own. It must stay true, or refuse clearly."""

import re

import jupytext
import pytest
from pai_adapt import InputError
from pai_adapt.notebook import page, show_agreement
from pai_adapt.sources import ROOT, notebook_sources

CHAPTERS = {path.stem: path for path in notebook_sources() if path.parent.name != "reports"}
SMALL = {"seed": 7, "n_jobs": 1, "repeats": 2, "trials": 2}
# The values, and a phrase that is true of them.
OTHER_VALUES = {
    "welcome": ({"patients": 600}, "trials of 600 patients"),
    "review": ({"disregard": "4.1,4.9"}, "With 4.1,4.9 disregarded"),
    "advantage": ({"individual_sd": 0}, "The first patient"),
    "traditional": ({}, "in 2 simulated trials"),
    "advanced": ({"name": "PANIC-net", "folds": 3}, "in 2 random splits"),
    "comparison": ({}, "over 2 × 5-fold"),
    "real_trials": ({}, "over 2 × 5 folds"),
    "gain": ({"average_effect": 9, "individual_sd": 1}, "loses 9 points"),
    "direct": ({"patients": 151}, "trials of 151 patients"),
    "who_benefits": ({}, "0.0915 − 0.1694 =\n−0.0779"),
    "follow_up": ({"horizon": 365}, "of the first 365"),
    "exploratory": ({"individual_sd": 8, "forest_repeats": 1}, "helps in 5 of the five"),
    "drivers": ({"pipeline": "mixed", "individual_sd": 9}, "`asi`"),
    "simulation_study": ({"patients": 150, "live_trials": 2}, "gives the stored values"),
    "power": (
        {"individual_effect": 1, "allocation": "2:1", "sizes": "200", "pipeline": "advanced"},
        "takes\n63 patients",
    ),
    "utilities": ({"false_positive": 0, "true_positive": 41}, "threshold, here 0.99"),
    "ct": ({"prevalence": 0.6, "threshold": 0.005}, "achieves 0% of"),
    "mammography": ({"threshold": 0.3, "prevalences": 0.3}, "neither"),
    "gray_zone": ({"runs": 200, "patients": 300}, "over 200 simulations"),
    "miscalibration": ({"exaggeration": 1.5, "threshold": 0.5}, "on outcomes they tie"),
    "real_models": (
        {"diabetes_threshold": 0.97, "recurrence_threshold": 0.05, "horizon_years": 2},
        "by 2 years",
    ),
    "benefit": ({"pipeline": "direct", "average_effect": 0}, "nothing to personalise"),
}


def run(name, values, monkeypatch):
    """All that the chapter says, without starting a kernel."""
    said, names = [], {}

    def display(shown, raw=False):
        said.append(shown["text/plain"] if raw else shown.data)

    monkeypatch.setattr(page, "display", display)
    for cell in jupytext.read(CHAPTERS[name]).cells:
        if cell.cell_type == "code":
            exec(cell.source, names)
            if "parameters" in cell.metadata.get("tags", []):
                names |= {key: value for key, value in SMALL.items() if key in names} | values
    return "\n".join(said)


@pytest.mark.parametrize("name", CHAPTERS)
def test_a_chapter_stays_true_at_other_values(name, monkeypatch):
    values, phrase = OTHER_VALUES[name]
    text = run(name, values, monkeypatch)
    assert phrase in text
    assert not re.findall(r"(?i)\b(?:nan|inf)\b|loses −|−0\.0+\b", text)


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("welcome", {"patients": 200}),
        ("simulation_study", {"patients": 200}),
        ("advantage", {"seed": -1}),
        ("traditional", {"name": "STAR*D"}),
        ("gain", {"average_effect": -3}),
        ("drivers", {"pipeline": "traditional"}),
        ("power", {"individual_effect": 0}),
        ("power", {"sizes": "150;300"}),
        ("power", {"allocation": "2 to 1"}),
        ("utilities", {"true_positive": 30}),
        ("ct", {"threshold": 20}),
        ("ct", {"prevalence": None}),
        ("mammography", {"prevalences": "5%"}),
        ("miscalibration", {"exaggeration": 0.5}),
    ],
)
def test_a_chapter_refuses_values_that_its_text_does_not_fit(name, values, monkeypatch):
    (wrong,) = values.values()
    with pytest.raises(InputError, match=re.escape(str(wrong))):
        run(name, values, monkeypatch)


@pytest.mark.parametrize("name", sorted(CHAPTERS.keys() - {"welcome"}))
def test_a_chapter_checks_its_method_and_sets_two_exercises(name):
    source = CHAPTERS[name].read_text(encoding="utf-8")
    assert "show_agreement(" in source
    assert source.count('tags=["solution"]') == 2


def test_a_disagreement_stops_a_chapter():
    with pytest.raises(AssertionError, match="The gain"):
        show_agreement({"gain": (1.0, 1.001)}, "The gain.")


def test_the_cluster_page_names_the_chapters_that_take_a_scheduler():
    page = (ROOT / "book" / "cluster.md").read_text(encoding="utf-8")
    taking = {
        name for name, path in CHAPTERS.items() if b"on_cluster(scheduler)" in path.read_bytes()
    }
    assert set(re.findall(r"`(\w+)`", page)) & set(CHAPTERS) == taking
