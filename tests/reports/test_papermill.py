"""Every parameter goes through papermill's own inspection, typing and injection."""

import papermill
import pytest
from pai_adapt import InputError
from pai_adapt.notebook.settings import start
from pai_adapt.sources import REPORTS, report_parameters
from papermill.cli import _resolve_type
from papermill.iorw import load_notebook_node
from papermill.parameterize import parameterize_notebook

TYPED = {"str": ("12", "12"), "int": ("3", 3), "float": ("1e3", 1000.0), "bool": ("false", False)}


@pytest.fixture
def settings(root):
    def run(report, **given):
        notebook = load_notebook_node(str(root / "notebooks" / "reports" / f"{report}.ipynb"))
        namespace = {}
        for cell in parameterize_notebook(notebook, given).cells:
            if {"parameters", "injected-parameters"} & set(cell.metadata.tags):
                exec(cell.source, namespace)
        return start(namespace, report)

    return run


@pytest.mark.parametrize("report", REPORTS)
def test_papermill_knows_every_parameter_and_each_arrives_with_its_type(root, settings, report):
    declared = report_parameters(report)
    known = papermill.inspect_notebook(str(root / "notebooks" / "reports" / f"{report}.ipynb"))
    assert list(known) == list(declared)
    cases = {name: TYPED[about.kind] for name, about in declared.items()} | {
        "output_dir": ("x", "x")
    }
    arrived = settings(report, **{name: _resolve_type(typed) for name, (typed, _) in cases.items()})
    assert arrived == {name: meant for name, (_, meant) in cases.items()}


@pytest.mark.parametrize(
    ("name", "values", "meant"),
    [
        ("predictors", [["age", "bl_*"], "[age, bl_*]"], ["age", "bl_*"]),
        ("cost", [{"B": 0.5}, "{B: 0.5}"], ["B:0.5"]),
        ("where", [{"site": ["A", "B"], "DTYPE": None}], ["site=A", "site=B", "DTYPE="]),
        ("outcome", ["[mg] dose"], "[mg] dose"),
    ],
)
def test_yaml_lists_and_mappings(settings, name, values, meant):
    assert [settings("pai", **{name: value})[name] for value in values] == [meant] * len(values)


def test_a_folder_that_lost_its_zeros_stops(settings):
    with pytest.raises(InputError, match="with -r"):
        settings("pai", output_dir=_resolve_type("007"))
    assert settings("pai", output_dir="007")["output_dir"] == "007"
