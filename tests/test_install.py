"""The wheel, in a clean environment outside the checkout."""

import json
import os
import subprocess
import sys
import venv

import pytest

pytestmark = pytest.mark.wheel


def test_the_wheel_runs_the_reports_and_builds_the_book(root, tmp_path):
    venv.create(tmp_path / "env")
    scripts = tmp_path / "env" / ("Scripts" if os.name == "nt" else "bin")
    # Another environment's kernel, under the usual name, must not be picked up.
    decoy = tmp_path / "jupyter" / "kernels" / "python3"
    decoy.mkdir(parents=True)
    (decoy / "kernel.json").write_text(
        json.dumps({"argv": ["no-such-python"], "display_name": "x"})
    )
    environment = os.environ | {"JUPYTER_PATH": str(tmp_path / "jupyter")}

    def run(*line, succeeds=True):
        done = subprocess.run(line, cwd=tmp_path, env=environment, capture_output=True, text=True)
        assert (done.returncode == 0) == succeeds, done.stdout + done.stderr
        return done

    pip = [sys.executable, "-m", "pip"]
    run(*pip, "wheel", "--no-deps", root)
    (wheel,) = tmp_path.glob("*.whl")
    install = [
        *pip,
        "--python",
        tmp_path / "env",
        "install",
        "--no-compile",
        "-c",
        root / "requirements.txt",
    ]
    run(*install, wheel)

    command = scripts / "pai-adapt"
    for report, *options in [["pai", "--repeats", "2"], ["adapt"], ["probast"]]:
        run(command, report, *options)
        assert (tmp_path / f"{report}-results" / "report.html").exists()
    run(command, "notebooks", "copied")
    assert (tmp_path / "copied" / "pai" / "gain.ipynb").exists()
    assert 'pip install ".[book]"' in run(command, "book", succeeds=False).stderr
    assert (
        'pip install ".[shap]"'
        in run(command, "pai", "--shap", "--overwrite", succeeds=False).stderr
    )

    run(*install, f"{wheel}[book]")
    run(command, "book", "--quick")
    assert (tmp_path / "_build" / "html" / "notebooks" / "pai" / "gain.html").exists()
