"""The three reports, through the command and through papermill."""

import itertools
import json
import os
import re
import signal
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import psutil
import pytest
from pai_adapt import InputError, __version__, evaluate_pai, load_data
from pai_adapt.notebook.report import Report
from pai_adapt.notebook.settings import Settings
from pytest import approx

ROLES = ["--outcome", "hama_post", "--treatment", "arm", "--better", "lower", "--predictors"]
QUICK = ["--repeats", "2", "--n-jobs", "1"]
HOSTILE = ["<script>alert(1)</script>", "=SUM(A1)", r"$\frac{$ 'x' " + '"y"']


def summary_of(folder):
    return json.loads((folder / "summary.json").read_text())


def assert_stays_text(folder):
    html = (folder / "report.html").read_text(encoding="utf-8")
    assert "<script" not in html
    assert "&lt;script&gt;" in html
    for path in folder.glob("*.csv"):
        cells = pd.read_csv(path, header=None, dtype=str).stack().dropna()
        assert not cells.str.startswith("=").any(), path.name


def test_the_pai_report_matches_the_function(command, table, as_trial, tmp_path):
    folder = tmp_path / "Étude {une} fois"
    folder.mkdir()
    table.insert(0, "code", [f"secret{number}" for number in table.index])
    table.loc[:29, "hama_post"] = np.nan
    table.loc[[40, 41], "notes"] = ["a secret note", "works at the secret bakery"]
    table.loc[50:53, "site"] = "secret clinic"
    table.to_csv(folder / "my trial.csv", index=False)
    table.drop(columns=["hama_post", "arm"]).iloc[:5, ::-1].to_csv(folder / "new.csv", index=False)
    extras = [
        "--id",
        "code",
        "--compare",
        "all",
        "--new-patients",
        "new.csv",
        "--missing-codes",
        "-99,hama_post:999",
    ]
    command("pai", folder / "my trial.csv", *ROLES, "*", *QUICK, *extras, cwd=folder)

    out, result = (
        folder / "pai-results",
        evaluate_pai(as_trial(table, id="code"), repeats=2, n_jobs=1),
    )
    summary, html = summary_of(out), (out / "report.html").read_text(encoding="utf-8")
    assert {key: summary[key] for key in result.summary.dropna().index} == approx(
        dict(result.summary.dropna())
    )
    patients = pd.read_csv(out / "patients.csv")
    assert list(patients["code"]) == list(table["code"])
    assert list(patients["pai"]) == approx(list(result.patients["pai"]))
    assert list(pd.read_csv(out / "recommendations.csv")["code"]) == list(table["code"][:5])
    assert "The outcome is missing for 30 of them" in html
    assert "traditional (biased)" in html and "SHAP values" not in html
    assert summary["versions"]["pai-adapt"] == __version__
    for name in ["report.html", "report.ipynb", "summary.json"]:
        assert not re.search(f"secret|{tmp_path.name}", (out / name).read_text(encoding="utf-8"))


def test_hostile_labels_and_other_designs(command, table, tmp_path):
    table["arm"] = np.resize(HOSTILE, 200)
    table["hama_post"] = np.where(table["hama_post"] > 12, "ill", "well")
    table = table.rename(columns=dict(zip(["age", "asi", "site"], HOSTILE, strict=True)))
    table["clinic"] = np.arange(200) % 20
    table.to_csv(tmp_path / "t.csv", index=False)
    table.assign(bdi=table["bdi"] + 1).to_csv(tmp_path / "second.csv", index=False)
    design = [
        "--event",
        "ill",
        "--cluster",
        "clinic",
        "--no-randomised",
        "--validation-data",
        "second.csv",
        "--shap",
    ]
    command("pai", "t.csv", *ROLES, "*", *QUICK, *design, "--pipeline", "advanced", cwd=tmp_path)
    assert_stays_text(tmp_path / "pai-results")
    assert {"n_clipped", "external"} <= set(summary_of(tmp_path / "pai-results"))
    assert "SHAP values for" in (tmp_path / "pai-results/report.html").read_text(encoding="utf-8")


def test_a_composite_outcome(command, table, tmp_path):
    table.assign(gaf=np.arange(200) % 50).to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "scales.csv").write_text(
        "name,lowest,highest,better\nhama_post,-20,80,lower\ngaf,0,100,higher\n"
    )
    command(
        "pai",
        "t.csv",
        "--treatment",
        "arm",
        "--predictors",
        "*",
        "--scales",
        "scales.csv",
        *QUICK,
        cwd=tmp_path,
    )
    expected = (table["hama_post"] + 20) / 100 + 1 - np.arange(200) % 50 / 100
    assert list(pd.read_csv(tmp_path / "pai-results" / "patients.csv")["outcome"]) == approx(
        list(expected)
    )


def test_the_adapt_report_through_papermill(command, root, tmp_path):
    scores = pd.DataFrame(
        {"y": ["yes", "yes", "no", "no"]} | dict.fromkeys(HOSTILE, (0.9, 0.3, 0.3, 0.1))
    )
    scores.to_csv(tmp_path / "s.csv", index=False, sep=";", decimal=",")
    settings = {
        "data": "s.csv",
        "outcome": "y",
        "risks": "*",
        "threshold": 0.2,
        "overwrite": "false",
    }
    arguments = [root / "notebooks/reports/adapt.ipynb", "out.ipynb"]
    arguments += [part for pair in settings.items() for part in ("-p", *pair)]
    command(*arguments, program="papermill", cwd=tmp_path)
    curve = pd.read_csv(tmp_path / "adapt-results" / "curve.csv")
    assert list(curve.query("threshold == 0.2")["net_benefit"]) == approx([0.4375] * 3)
    assert_stays_text(tmp_path / "adapt-results")
    assert (
        "already holds"
        in command(*arguments, program="papermill", cwd=tmp_path, succeeds=False).stderr
    )


def test_the_probast_report(command, tmp_path):
    ratings = load_data("review/probast").assign(effect_size=0.3)
    ratings.loc[:2, "study"] = HOSTILE
    ratings.loc[:2, "risk_predictors"] = "high"
    ratings.to_csv(tmp_path / "first.csv", index=False)
    ratings.assign(**{"q2.1": "NI"}).to_csv(tmp_path / "second.csv", index=False)
    command(
        "probast", "first.csv", "--second-rater", "second.csv", "--disregard", "3.5", cwd=tmp_path
    )
    out = tmp_path / "probast-results"
    assert_stays_text(out)
    assert summary_of(out)["n_differing"] == 7
    assert summary_of(out)["n_unanswered"] == 1
    assert pd.read_csv(out / "agreement.csv", index_col=0).loc["q2.1", "agreed"] == 0


def test_a_misspelt_papermill_parameter_stops_the_run(command, root, tmp_path):
    arguments = root / "notebooks/reports/pai.ipynb", "out.ipynb", "-p", "dta", "trial.csv"
    done = command(*arguments, program="papermill", cwd=tmp_path, succeeds=False)
    assert "Did you mean 'data'" in done.stderr
    assert not (tmp_path / "pai-results").exists()


def test_bad_input_gives_the_message_alone(command, table, tmp_path):
    table.assign(age=table["age"].mask(table.index == 3, -99)).to_csv(
        tmp_path / "t.csv", index=False
    )
    done = command("pai", "t.csv", *ROLES, "age", cwd=tmp_path, succeeds=False)
    assert done.stderr.startswith("Column 'age' holds -99")
    assert done.stderr.endswith(
        "--missing-codes 'age:-99'. If the data are right, pass --accept 'age'.\n"
    )
    assert [path.name for path in tmp_path.iterdir()] == ["t.csv"]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no such signals")
@pytest.mark.parametrize("stop", ["SIGINT", "SIGHUP", "SIGKILL"])
def test_an_interrupted_run_leaves_nothing_behind(tmp_path, stop):
    line = [sys.executable, "-m", "pai_adapt", "pai", "--repeats", "1000", "--n-jobs", "2"]
    with subprocess.Popen(line, cwd=tmp_path, stderr=subprocess.PIPE) as process:
        shown = b""
        while b"fold" not in shown:
            shown += (byte := process.stderr.read(1))
            assert byte, shown
        family = psutil.Process(process.pid).children(recursive=True)
        process.send_signal(getattr(signal, stop))
        assert b"Traceback" not in process.communicate(timeout=60)[1]
    assert process.returncode == (-9 if stop == "SIGKILL" else 130)

    def alive():
        return [each for each in family if each.is_running() and each.status() != "zombie"]

    deadline = time.monotonic() + 10
    while alive() and time.monotonic() < deadline:
        time.sleep(0.1)
    assert len(family) >= 3
    assert not alive()
    assert not list(tmp_path.iterdir())


def save(folder, overwrite, names, data=""):
    report = Report("A title", Settings(data=data, output_dir=str(folder), overwrite=overwrite))
    report.csv(**dict.fromkeys(names, pd.DataFrame({"x": [1]})))
    report.save()


def test_overwriting_replaces_earlier_results_and_nothing_else(tmp_path):
    (tmp_path / "mine.csv").write_text("mine")
    save(tmp_path, False, ["first", "extra"])
    with pytest.raises(InputError, match="overwrite"):
        save(tmp_path, False, ["other"])
    save(tmp_path, True, ["first"])
    assert {path.name for path in tmp_path.iterdir()} == {
        "mine.csv",
        "first.csv",
        "report.html",
        "summary.json",
    }
    with pytest.raises(InputError, match="your own 'mine"):
        save(tmp_path, True, ["first", "mine"], str(tmp_path / "mine.csv"))
    assert (tmp_path / "mine.csv").read_text() == "mine"


@pytest.mark.parametrize("name", ["first.csv", "summary.json"])
def test_a_file_that_was_edited_is_never_replaced(tmp_path, name):
    save(tmp_path, False, ["first"])
    edited = (tmp_path / name).read_text().replace("1", "2")
    (tmp_path / name).write_text(edited)
    with pytest.raises(InputError, match=f"your own '{name}"):
        save(tmp_path, True, ["first"])
    assert (tmp_path / name).read_text() == edited


def test_results_of_the_first_release_are_told_from_later_edits(tmp_path):
    for name in ["first.csv", "sheet.csv"]:
        (tmp_path / name).write_text("old")
    (tmp_path / "summary.json").write_text('{"files": ["first.csv", "sheet.csv"]}')
    os.utime(tmp_path / "sheet.csv", (time.time() + 60,) * 2)
    with pytest.raises(InputError, match="your own 'sheet"):
        save(tmp_path, True, ["first", "sheet"])
    save(tmp_path, True, ["first"])
    assert (tmp_path / "sheet.csv").read_text() == "old" != (tmp_path / "first.csv").read_text()


@pytest.mark.parametrize("failure", [OSError(28, "No space left"), KeyboardInterrupt()])
@pytest.mark.parametrize(
    ("method", "call"), [("write_bytes", 2), *(("replace", call) for call in range(1, 8))]
)
def test_a_failure_at_any_step_keeps_the_earlier_results(
    tmp_path, monkeypatch, failure, method, call
):
    save(tmp_path, False, ["first"])
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    real, calls = getattr(type(tmp_path), method), itertools.count(1)

    def fail_once(*arguments):
        if next(calls) == call:
            raise failure
        return real(*arguments)

    monkeypatch.setattr(type(tmp_path), method, fail_once)
    with pytest.raises(InputError if isinstance(failure, OSError) else KeyboardInterrupt):
        save(tmp_path, True, ["first", "second"])
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_results_get_the_usual_permissions(tmp_path):
    (tmp_path / "usual").mkdir()
    (tmp_path / "usual" / "file").touch()
    save(tmp_path / "out", False, ["first"])
    for ours, usual in {"out": "usual", "out/first.csv": "usual/file"}.items():
        assert (tmp_path / ours).stat().st_mode == (tmp_path / usual).stat().st_mode


def test_a_console_that_cannot_print_the_folder(environment, tmp_path):
    line = [sys.executable, "-m", "pai_adapt", "notebooks", "試験"]
    ascii_only = environment | {"PYTHONIOENCODING": "ascii"}
    assert subprocess.run(line, cwd=tmp_path, env=ascii_only, capture_output=True).returncode == 0
