import pandas as pd
import pytest
from pai_adapt import load_data
from pai_adapt.pai import study
from pai_adapt.pai.pipelines import PIPELINES


def test_stored_and_live_results_agree(command, tmp_path):
    """If this fails, rerun `pai-adapt simulate --output-dir data/pai`."""
    command("simulate", "--trials", 1, "--output-dir", "trial-run", cwd=tmp_path)
    live = pd.read_csv(tmp_path / "trial-run" / "simulation_first_trials.csv")
    stored = load_data("pai/simulation_first_trials")
    pd.testing.assert_frame_equal(live, stored[live.columns], rtol=1e-4, atol=1e-6)
    for name, scenarios in study.STUDIES.items():
        summary, first = load_data(f"pai/simulation_{name}"), stored.query("study == @name")
        assert summary[study.KEYS].to_numpy().tolist() == first[study.KEYS].to_numpy().tolist()
        assert list(summary["trials"]) == [one.trials for one in scenarios for _ in one.pipelines]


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
