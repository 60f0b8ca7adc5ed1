from dataclasses import replace

import pandas as pd
import pytest
from pai_adapt import load_data
from pai_adapt.pai import study
from pai_adapt.pai.pipelines import PIPELINES


@pytest.mark.parametrize("name", study.STUDIES)
def test_stored_and_live_results_agree(name):
    """If this fails, rerun `pai-adapt simulate --output-dir data/pai`."""
    scenarios = study.STUDIES[name]
    live = study.run_study([replace(each, trials=1) for each in scenarios], n_jobs=1)
    stored = load_data("pai/simulation_first_trials").query("study == @name").reset_index()
    pd.testing.assert_frame_equal(
        live, stored[live.columns], check_dtype=False, rtol=1e-4, atol=1e-6
    )
    summary = load_data(f"pai/simulation_{name}")
    pd.testing.assert_frame_equal(summary[study.KEYS], stored[study.KEYS], check_dtype=False)
    assert list(summary["trials"]) == [each.trials for each in scenarios for _ in each.pipelines]


def test_the_gain_test_meets_its_stated_error_rates():
    stored, designs = load_data("pai/simulation_gain"), load_data("pai/simulation_designs")
    assert stored.query("individual_sd == 0")["gain_test"].max() <= 0.065
    assert designs.query("pipeline == 'direct'")["helps"].max() <= 0.065
    assert designs[~designs["design"].str.startswith("observational")]["helps"].max() <= 0.065
    assert (
        stored.query("individual_sd > 0 and n == 614 and allocation == '1:1'")["gain_test"].min()
        >= 0.85
    )


def test_the_named_pipelines_are_cells_of_the_design():
    for cell, name in study.NAMED_CELLS.items():
        if name != "direct":
            assert repr(study.FACTORIAL[cell]) == repr(PIPELINES[name])


def test_an_interrupted_study_resumes(tmp_path, monkeypatch):
    scenario = study.Scenario(60, ("advanced",), trials=4, n_predictors=5)
    monkeypatch.setattr(study, "STUDIES", {"small": [scenario]})
    simulate, calls = study.Scenario.simulate, []

    def interrupt_once(self, number):
        calls.append(number)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return simulate(self, number)

    monkeypatch.setattr(study.Scenario, "simulate", interrupt_once)
    with pytest.raises(KeyboardInterrupt):
        study.regenerate(tmp_path, None, 1, None)
    assert not list(tmp_path.glob("*.csv"))
    study.regenerate(tmp_path, None, 1, None)
    assert calls == [0, 1, 2, 2, 3]
    assert pd.read_csv(tmp_path / "simulation_small.csv")["trials"].item() == 4
