"""The wheel, in a clean environment outside the checkout."""

import json
import os
import subprocess
import sys
import venv
from functools import partial

import pytest

pytestmark = pytest.mark.wheel


@pytest.fixture
def installed(root, tmp_path):
    """Functions that install the wheel with some extras, and that run its command."""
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
    return (lambda extras="": run(*install, f"{wheel}{extras}")), partial(
        run, scripts / "pai-adapt"
    )


def test_the_wheel_runs_the_reports(installed, root, tmp_path):
    install, command = installed
    install()
    for report, *options in [["pai", "--repeats", "2"], ["apply"], ["adapt"], ["probast"]]:
        command(report, *options)
        assert (tmp_path / f"{report}-results" / "report.html").exists()
    command("notebooks", "copied")
    assert (tmp_path / "copied" / "pai" / "gain.ipynb").exists()
    assert 'pip install ".[book]"' in command("book", succeeds=False).stderr
    assert 'pip install ".[shap]"' in command("pai", "--shap", "--overwrite", succeeds=False).stderr
    (sources,) = (tmp_path / "env").rglob("pai_adapt/_sources")
    for pattern in ["_*.yml", "book/**/*.*", "data/*/*.csv", "notebooks/**/*.py"]:
        assert all((sources / path.relative_to(root)).exists() for path in root.glob(pattern))


def test_the_wheel_builds_the_book(installed, tmp_path):
    install, command = installed
    install("[book]")
    command("book", "--quick")
    assert (tmp_path / "_build" / "html" / "notebooks" / "pai" / "gain.html").exists()
