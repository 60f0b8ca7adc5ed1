"""Run the examples in the manual and the README, in reading order, in one folder.

Blocks that install, build or simulate are written as `console`. The tests of the wheel, the book
and the studies, and CI itself, run their equivalents.
"""

import re
import shlex
import subprocess
import sys

import yaml


def test_every_example_runs(root, environment, tmp_path):
    parts = yaml.safe_load((root / "_toc.yml").read_text())["parts"]
    names = [chapter["file"] for part in parts for chapter in part["chapters"]]
    pages = [root / f"{name}.md" for name in names if name.startswith("book/")]
    commands = 0
    for page in [*pages, root / "README.md"]:
        text = page.read_text(encoding="utf-8")
        for language, block in re.findall(r"^```(bash|python)\n(.*?)^```", text, re.M | re.S):
            lines = (
                [shlex.split(line, comments=True) for line in block.splitlines()]
                if language == "bash"
                else []
            )
            if language == "python":
                (tmp_path / "example.py").write_text(block, encoding="utf-8")
                lines = [[sys.executable, "example.py"]]
            for line in lines:
                done = subprocess.run(
                    line, cwd=tmp_path, env=environment, capture_output=True, text=True
                )
                assert done.returncode == 0, (page.name, line, done.stderr)
                commands += 1
    assert commands > 15
    assert "This rule helps" in (tmp_path / "out" / "report.html").read_text(encoding="utf-8")
