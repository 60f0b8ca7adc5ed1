"""The reports in a browser, with long and non-Latin labels, on a phone, a desktop and A4."""

import runpy
import shutil

import numpy as np
import pandas as pd
import pytest
from pai_adapt import load_data, simulate_trial
from PIL import Image
from playwright.sync_api import sync_playwright

LONG = "The multivariable logistic regression model 1, {} validation, with every predictor"
NAMES = [
    LONG.format("internal"),
    LONG.format("external"),
    "認知行動療法と薬物療法の併用による治療群",
    "표준 치료",
    "सामान्य देखभाल",
]


@pytest.fixture(scope="module")
def reports(run_report):
    rng = np.random.default_rng(0)
    trial = simulate_trial((150, 150, 150), individual_sd=8, n_predictors=9).table
    trial = trial.assign(
        arm=trial["arm"].map({"A": 0, "B": 1, "C": 2}),
        site=[f"s{k % 12}" for k in range(450)],
        income=rng.normal(40_000, 13_000, 450).round(),
    )
    labels = pd.DataFrame(
        {
            "column": ["arm"] * 3 + ["hama_post", "asi"],
            "value": [0, 1, 2, None, None],
            "label": [NAMES[0], NAMES[2], NAMES[4], "Anxiety at the end", NAMES[1]],
        }
    )
    roles = {"outcome": "hama_post", "treatment": "arm", "predictors": "*", "better": "lower"}
    risks = pd.DataFrame(rng.beta(2, 5, (500, 22)), columns=[*NAMES, *range(17)])
    ratings = load_data("review/probast").sample(40, replace=True, random_state=0)
    ratings["study"] = [f"{NAMES[k % 5]} {k}" for k in range(40)]
    return {
        "pai": run_report(
            "pai",
            drawn=True,
            data=trial,
            labels=labels,
            compare="all",
            repeats=2,
            n_jobs=1,
            **roles,
        ),
        "adapt": run_report(
            "adapt",
            drawn=True,
            data=risks.assign(y=rng.random(500) < risks[0]),
            outcome="y",
            risks="*",
            threshold="0.2",
        ),
        "probast": run_report("probast", drawn=True, data=ratings),
    }


@pytest.fixture(scope="module")
def page():
    with sync_playwright() as playwright:
        chromium = shutil.which("chromium") or shutil.which("chromium-browser")
        yield playwright.chromium.launch(executable_path=chromium).new_page()


pytestmark = pytest.mark.xdist_group("pages")


@pytest.mark.parametrize("name", ["pai", "adapt", "probast"])
def test_nothing_is_cut_off(reports, page, root, name):
    page.goto((reports[name].folder / "report.html").as_uri())
    assert not runpy.run_path(root / "tests" / "browser.py")["cut_off"](page)
    drawn = "".join(page.locator("figure svg text").all_text_contents())
    assert "internal" in drawn
    assert "認知行動療法" in drawn
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.locator(".lead").first.bounding_box()["y"] < 400
    for path in reports[name].folder.glob("*.png"):
        assert Image.open(path).info["dpi"][0] > 299.9
        assert "<text" in path.with_suffix(".svg").read_text(encoding="utf-8")


def test_the_check_notices_a_loss(page, root):
    page.set_content(
        '<div style="overflow: auto"><table><td style="min-width: 700px">lost</table></div>'
    )
    assert set(runpy.run_path(root / "tests" / "browser.py")["cut_off"](page)) == {"phone", "A4"}


def test_labels_digits_and_counts(reports):
    ran = reports["pai"]
    baseline = ran.table("Baseline by arm")
    assert "difference in Anxiety at the end," in ran.text
    assert NAMES[1] in baseline.index
    assert baseline.loc["income"].str.fullmatch(r"\d\d,\d{3} \(1\d,\d{3}\)").all()
    sites = baseline.filter(like="site =", axis=0).map(lambda cell: int(cell.split()[0]))
    assert (len(sites), list(sites.sum())) == (12, [150] * 3)
    assert f" {ran.table('Means over repetitions').loc['gain', 'direct']} (90% interval" in ran.text


@pytest.mark.parametrize(("label", "lines"), [("arm", 0), ("\U00010000\U00010001", 1)])
def test_letters_that_no_font_has_give_one_line(run_report, capsys, label, lines):
    rng = np.random.default_rng(0)
    risk = rng.beta(2, 5, 200)
    table = pd.DataFrame({label: risk, "y": rng.random(200) < risk})
    ran = run_report("adapt", drawn=True, data=table, outcome="y", risks=label)
    assert len(capsys.readouterr().err.splitlines()) == lines
    assert ("No font here" in ran.html) == bool(lines)
