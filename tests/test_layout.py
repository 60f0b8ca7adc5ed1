"""One way through the package, typed public names, and notebooks that use only those."""

import ast
import graphlib
import re
import subprocess
import sys

import pai_adapt
import pytest
from pai_adapt import (
    InputError,
    adapt_curve,
    evaluate_pai,
    fit_rule,
    load_data,
    notebook,
    plots,
    simulate_trial,
)
from pai_adapt.pai.models import JointModel, PerArmModel
from pai_adapt.pai.pipelines import Pipeline
from pai_adapt.pai.study import Scenario
from pai_adapt.sources import PACKAGE, fingerprint, notebook_sources


def imported(path):
    """The dotted names that a file imports from the package, wherever in the file."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("pai_adapt"):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names if alias.name.startswith("pai_adapt"))


@pytest.fixture(scope="module")
def graph():
    paths = {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(
            ".__init__"
        ): path
        for path in PACKAGE.rglob("*.py")
    }
    return {
        module: {name if name in paths else name.rpartition(".")[0] for name in imported(path)}
        for module, path in paths.items()
    }


def test_there_is_no_import_cycle(graph):
    assert len(list(graphlib.TopologicalSorter(graph).static_order())) == len(graph)
    assert not any("pai_adapt" in needs for needs in graph.values())


def test_each_part_imports_only_what_lies_below_it(graph):
    below = {"errors", "parallel", "sources", "stats", "read"}
    allowed = dict.fromkeys(["pai", "adapt", "probast", "read"], below) | {"stats": {"errors"}}
    for module, needs in graph.items():
        part = [*module.split("."), ""][1]
        if part in allowed:
            assert {name.split(".")[1] for name in needs} <= allowed[part] | {part}, module
        if module.startswith("pai_adapt.pai.models"):
            from_pai = [name for name in needs if name.startswith("pai_adapt.pai")]
            assert all(name.startswith("pai_adapt.pai.models") for name in from_pai), module


def test_notebooks_use_only_the_four_public_paths(root):
    words = set(re.findall(r"\w+", (root / "book" / "api.md").read_text(encoding="utf-8")))
    assert set(pai_adapt.__all__) - {"__version__"} <= words
    public = {f"pai_adapt.{name}" for name in [*pai_adapt.__all__, "plots", "probast"]}
    for module in (plots, notebook):
        public |= {f"{module.__name__}.{name}" for name in vars(module)}
    for path in notebook_sources():
        assert set(imported(path)) <= public, path.name
        source = path.read_text(encoding="utf-8")
        assert set(re.findall(r"(?<![.\w/])(?:probast|columns)\.(\w+)", source)) <= words


def test_a_type_checker_sees_the_public_names(root, tmp_path):
    script = tmp_path / "use.py"
    script.write_text(
        "import pai_adapt\n"
        "reveal_type(pai_adapt.evaluate_pai(pai_adapt.simulate_trial().trial))\n"
        "pai_adapt.adapt_curve([0.5], [1], horizn=5)\n"
    )
    line = [sys.executable, "-m", "mypy", script]
    said = subprocess.run(line, cwd=root, capture_output=True, text=True).stdout
    assert "pai_adapt.pai.result.PaiResult" in said
    assert 'did you mean "horizon"' in said


@pytest.mark.parametrize(
    "call",
    [
        lambda: JointModel(selector="Stepwise"),
        lambda: PerArmModel(regressor="lasso"),
        lambda: PerArmModel(intercept="no"),
        lambda: Pipeline("direct"),
        lambda: Scenario(100, design="crossover"),
        lambda: evaluate_pai(simulate_trial().table),
        lambda: fit_rule(simulate_trial().table),
        lambda: simulate_trial(missing=4),
        lambda: load_data("review/study"),
        lambda: adapt_curve([0.2, 0.4], [0, 1], weight=[1, 2]),
        lambda: plots.plot_adapt(adapt_curve([0.2]), "observed"),
        lambda: plots.plot_decision_curve(adapt_curve([0.2, 0.4], [0, 1]), "benefit"),
    ],
)
def test_a_wrong_argument_is_refused(call):
    with pytest.raises(InputError):
        call()


def test_a_fingerprint_follows_content_and_not_place(tmp_path):
    for folder in "ab":
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "x.py").write_text("1")
    first, second = tmp_path / "a" / "x.py", tmp_path / "b" / "x.py"
    assert fingerprint([first]) == fingerprint([second])
    second.write_text("2")
    assert fingerprint([first]) != fingerprint([second])
