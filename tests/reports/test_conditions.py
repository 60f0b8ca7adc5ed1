"""What a report says only in some runs is there when it is true, and absent when it is not.

The tables are constructed. tests/pai/test_sentences.py covers the sentences that need no page.
"""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from pai_adapt import Trial, fit_rule, load_data
from scipy.special import expit

pytestmark = pytest.mark.xdist_group("conditions")


def patients(seed):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(240, 3)), columns=["x1", "x2", "noise"])
    table = table.assign(arm=np.resize(["A", "B"], 240), years=rng.exponential(size=240))
    table["y"] = table["noise"] - 2 * np.where(table["arm"] == "B", 1, -1) * table["x1"]
    return table.assign(ending=rng.choice(["relapse", "censored", "moved on"], 240))


TRIAL, SECOND = patients(0), patients(1)
SITES = TRIAL.assign(site=TRIAL.index // 120)
SWAYED = TRIAL.assign(arm=np.where(2 * TRIAL["x2"] > SECOND["x1"], "B", "A"))
SCALES = pd.DataFrame({"name": ["y", "noise"], "lowest": -20, "highest": 20, "better": "lower"})
ROLES = {"outcome": "y", "treatment": "arm", "predictors": "x*", "better": "lower"}
PAI = ROLES | {"data": TRIAL, "repeats": 2, "n_jobs": 1}
TIMED = PAI | {"outcome": "ending", "time": "years", "horizon": 1, "better": "later"}
UNTIDY = TRIAL.assign(arm=["A.", *TRIAL["arm"][1:]])

RISK = expit(2 * TRIAL["x1"])
SCORED = pd.DataFrame({"y": 1 * (expit(1.7 * TRIAL["noise"]) < RISK), "good": RISK})
SCORED = SCORED.assign(**{f"low{k}": RISK / (3 + k) for k in range(7)})
ADAPT = {"data": SCORED, "outcome": "y", "risks": "good"}

RATINGS = load_data("review/probast")[:4]
JUDGED = RATINGS.filter(regex="^(study|analysis|risk_)")
HALF_RATED = JUDGED.assign(risk_analysis=None, risk_overall=None).replace("high", "low")
DISPUTED = RATINGS.assign(risk_overall="low", effect_size=0.3)

RUNS = {
    "pai example": ("pai", {"repeats": 1, "n_jobs": 1}),
    "plain": ("pai", PAI),
    "no gain": ("pai", PAI | {"outcome": "noise", "pipeline": "advanced"}),
    "B for all": ("pai", PAI | {"data": TRIAL.assign(y=TRIAL.eval("noise - 5 * (arm == 'B')"))}),
    "tiny": ("pai", PAI | {"data": TRIAL[:18], "folds": 2}),
    "tree": ("pai", PAI | {"pipeline": "simple"}),
    "forest": ("pai", PAI | {"pipeline": "advanced", "regressor": "forest", "repeats": 1}),
    "leaky": ("pai", PAI | {"data": TRIAL[:60], "pipeline": "traditional"}),
    "strata": ("pai", PAI | {"data": SITES, "cost": "B:0.1", "strata": "site"}),
    "records": ("pai", PAI | {"randomised": False, "repeats": 1}),
    "swayed": ("pai", PAI | {"data": SWAYED, "randomised": False, "repeats": 1}),
    "extras": ("pai", PAI | {"validation_data": SECOND, "new_patients": SECOND}),
    "untidy": ("pai", PAI | {"data": UNTIDY, "missing_codes": f"x2:{TRIAL['x2'][0]}"}),
    "summed": ("pai", PAI | {"outcome": "", "scales": SCALES}),
    "filtered": ("pai", PAI | {"where": "years>0.1"}),
    "competing": ("pai", TIMED | {"event": "relapse", "competing": "moved on"}),
    "recovery": ("pai", TIMED | {"event": "relapse", "censored": "censored", "better": "sooner"}),
    "composite": ("pai", TIMED | {"event": "relapse,moved on"}),
    "apply example": ("apply", {}),
    "second trial": ("apply", {"data": SECOND}),
    "second records": ("apply", {"data": SECOND, "randomised": False}),
    "same sites": ("apply", {"data": SECOND.assign(site=SECOND.index // 120)}),
    "first trial": ("apply", {"data": TRIAL}),
    "no outcomes": ("apply", {"data": SECOND[["x1", "x2"]]}),
    "adapt example": ("adapt", {}),
    "no threshold": ("adapt", ADAPT),
    "one run": ("adapt", ADAPT | {"thresholds": "0.4,0.6"}),
    "a range": ("adapt", ADAPT | {"threshold": "0.3,0.5"}),
    "seven models": ("adapt", ADAPT | {"risks": "low*", "threshold": "0.2"}),
    "probast example": ("probast", {}),
    "answers": ("probast", {"data": RATINGS, "disregard": "3.5"}),
    "judgements": ("probast", {"data": JUDGED}),
    "half rated": ("probast", {"data": HALF_RATED}),
    "applicability": ("probast", {"data": JUDGED.assign(applicability_overall="low")}),
    "two raters": ("probast", {"data": DISPUTED, "second_rater": RATINGS}),
    "development": ("probast", {"instrument": "ai-development"}),
}


@pytest.fixture(scope="module")
def page(run_report, tmp_path_factory):
    rule = tmp_path_factory.mktemp("rule") / "rule.json"
    fit_rule(Trial.from_frame(SITES, strata="site", **ROLES)).save(rule)

    @cache
    def text(name):
        report, settings = RUNS[name]
        if report == "apply" and settings:
            settings = settings | {"rule": str(rule)}
        return BeautifulSoup(run_report(report, **settings).html, "html.parser").main.get_text()

    return text


@pytest.mark.parametrize(
    ("phrase", "true_in", "false_in"),
    [
        ("These data are simulated", "pai example", "plain"),
        ("hold every confounder", "records", "plain"),
        ("After weighting, the arms differ", "records", "plain"),
        ("Hazard ratios are cause-specific", "competing", "composite"),
        ("Hazard ratios are cause-specific", "recovery", "plain"),
        ("do allow for the strata", "strata", "plain"),
        ("Weighting left the arms", "swayed", "records"),
        ("is charged the cost", "strata", "plain"),
        ("allocation within each site", "same sites", "second trial"),
        ("had the setting strata: site", "second trial", "same sites"),
        ("hold every confounder", "second records", "second trial"),
        ("noise (-20 to 20, lower is better)", "summed", "plain"),
        ("Freedom from the event", "composite", "plain"),
        ("How the effect changes", "plain", "tiny"),
        ("by quarter of baseline risk", "plain", "tiny"),
        ("by fifths of its prediction", "plain", "tiny"),
        ("by fifths of its prediction", "plain", "leaky"),
        ("The gain in detail", "plain", "leaky"),
        ("help in the second trial?", "extras", "plain"),
        ("Its rows are in recommendations.csv", "extras", "plain"),
        ("The rule: not shown to help", "no gain", "plain"),
        ("The rule: not shown to help", "leaky", "B for all"),
        ("Give everyone 'B'.", "B for all", "plain"),
        ("too long to print", "plain", "tree"),
        ("follows this tree exactly", "tree", "plain"),
        ("saved in rule.json", "plain", "forest"),
        ("cannot be saved", "forest", "plain"),
        ("Those metrics in detail", "no gain", "tree"),
        ("Read as one: 'A.' as 'A' in arm", "untidy", "plain"),
        ("name the column in keep_spellings", "untidy", "plain"),
        ("Cells with a missing code: x2: 1", "untidy", "plain"),
        ("Skipped when reading", "filtered", "plain"),
        ("These data are simulated", "apply example", "second trial"),
        ("This rule helps", "second trial", "first trial"),
        ("the file lacks arms", "no outcomes", "first trial"),
        ("these very patients", "first trial", "no outcomes"),
        ("was not tested here", "no outcomes", "second trial"),
        ("These data are simulated", "adapt example", "a range"),
        ("No threshold was chosen", "no threshold", "a range"),
        ("At the chosen threshold", "a range", "no threshold"),
        ("A short run is usually chance", "seven models", "one run"),
        ("95% simultaneous bands", "no threshold", "adapt example"),
        ("95% pointwise intervals", "adapt example", "a range"),
        ("95% bands for the chosen range", "a range", "no threshold"),
        ("there are over six models", "seven models", "adapt example"),
        ("Further such faults", "seven models", "adapt example"),
        ("Paired differences from old", "adapt example", "a range"),
        ("Paired differences in AUC", "adapt example", "a range"),
        ("No file was given", "probast example", "answers"),
        ("could not be rated", "half rated", "judgements"),
        ("Applicability was not rated", "judgements", "applicability"),
        ("Answers by signalling question", "answers", "judgements"),
        ("Questions disregarded: 3.5", "answers", "judgements"),
        ("differ from the suggested one.", "two raters", "judgements"),
        ("Agreement between raters", "two raters", "answers"),
        ("This is descriptive only", "two raters", "answers"),
        ("overall concern about quality", "development", "answers"),
    ],
)
def test_a_part_of_the_page_is_there_only_when_true(page, phrase, true_in, false_in):
    assert phrase in page(true_in)
    assert phrase not in page(false_in)
