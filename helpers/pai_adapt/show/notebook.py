"""What every notebook uses: checked parameters, computed prose, captioned figures and tables."""

import re
from collections.abc import Callable, Mapping
from inspect import signature
from typing import Any

import numpy as np
import pandas as pd
import yaml
from IPython.display import Markdown, display
from matplotlib import axes, figure

from pai_adapt.errors import InputError, require_choice
from pai_adapt.read.columns import as_list
from pai_adapt.read.labels import answers, same_label
from pai_adapt.show.blocks import Figure, Table
from pai_adapt.show.page import render
from pai_adapt.show.style import use_style
from pai_adapt.sources import report_parameters


class Settings(dict[str, Any]):
    """A notebook's parameters, as the run uses them."""

    def given(self) -> dict[str, Any]:
        return {name: value for name, value in self.items() if value not in ("", None)}

    def fill(self, **values: object) -> None:
        """Set those that were left empty."""
        self.update(values | self.given())

    def taken_by(self, function: Callable[..., object]) -> dict[str, Any]:
        """The given settings that are also arguments of a function."""
        taken = signature(function).parameters
        return {name: value for name, value in self.given().items() if name in taken}


def start(
    namespace: dict[str, Any], report: str | None = None, **allowed: list | tuple[float, float]
) -> Settings:
    """Call with `globals()` after the parameter cell. It checks the parameters and sets the style.

    Each parameter gets its declared type. One that the notebook does not have stops the run,
    where papermill would only warn. A `report` names itself, and then needs no declared types.
    `allowed` gives a parameter a list of choices, or a tuple with its least and greatest value.
    """
    known = report_parameters(report) if report else {}
    kinds = {name: about.kind for name, about in known.items() if name in namespace}
    for name, kind in namespace.get("__annotations__", {}).items():
        if kind in (str, int, float, bool):
            kinds[name] = kind.__name__
    for cell in namespace.get("In", []):
        if cell.startswith("# Parameters\n"):  # papermill's own cell
            for name in re.findall(r"^(\w+) = ", cell, re.MULTILINE):
                require_choice(name, [*namespace.get("__annotations__", kinds)], "parameter")
    used = {name: _convert(name, namespace[name], kind) for name, kind in kinds.items()}
    if "seed" in used:
        allowed["seed"] = 0, 2**32 - 1
    for name, limits in allowed.items():
        _require_within(name, used[name], limits)
    namespace.update(used)
    use_style()
    # A copy made from an earlier version lacks the parameters added since.
    lacking = {name: _convert(name, about.default, about.kind) for name, about in known.items()}
    return Settings(lacking | used)


def say(text: str) -> None:
    """Show Markdown prose whose numbers were computed."""
    text = re.sub(r"(?<=[\s(])-(?=0\.0+\b)", "", text)
    display(Markdown(re.sub(r"(?<=[\s(])-(?=\d)", "−", text)))


def show(drawn: axes.Axes | figure.Figure, caption: str) -> None:
    """Show a figure, or the figure of some axes, with a caption that is also its alt text."""
    display(render(Figure(drawn, "", caption)), raw=True)


def show_table(table: pd.DataFrame, caption: str, digits: int = 2, folded: bool = False) -> None:
    """Show a table under its caption. An unnamed index of row numbers is left out."""
    display(render(Table(table, caption, digits, folded)), raw=True)


def show_agreement(
    pairs: Mapping[str, tuple[float, float]], caption: str, digits: int = 3, tolerance: float = 1e-6
) -> None:
    """Show figures worked in a chapter beside the helper's. The notebook stops if they differ."""
    table = pd.DataFrame(pairs, ["worked here", "helper"], dtype=float).T
    ours, theirs = table.T.to_numpy()
    np.testing.assert_allclose(ours, theirs, 0, tolerance, equal_nan=False, err_msg=caption)
    show_table(table, caption, digits)


def _require_within(name: str, value: Any, limits: list | tuple[float, float]) -> None:
    if isinstance(limits, list):
        require_choice(value, limits, f"value for {name}:")
        return
    numbers = pd.to_numeric(pd.Series(as_list(value) or [None]), errors="coerce")
    if not numbers.between(*limits).all():
        raise InputError(f"{name} must be from {limits[0]:,} to {limits[1]:,} here, not {value!r}.")


def _convert(name: str, value: object, kind: str) -> object:
    """papermill guesses types from spelling, so "false" arrives as text and a column "1" as 1."""
    if kind == "str":
        return _as_text_or_list(name, value)
    word = same_label(value)
    if kind == "bool":
        answer = answers([value, "yes"])[0]
        require_choice(answer, ["yes", "no"], f"value for {name}:")
        return answer == "yes"
    try:
        return int(word) if kind == "int" else None if word in ("", "none") else float(word)
    except ValueError as error:
        wanted = "a whole number" if kind == "int" else "a number with a decimal point"
        raise InputError(f"{name} must be {wanted}, not {value!r}.") from error


def _as_text_or_list(name: str, value: object) -> str | list[str]:
    """A YAML list or mapping arrives as such from papermill's -y, and as text from its -p."""
    if name == "output_dir" and isinstance(value, int | float):
        raise InputError(
            f"papermill read output_dir as the number {value}, which may have lost zeros. Pass it "
            "with -r in place of -p."
        )
    if isinstance(value, str) and re.fullmatch(r"\[[^][]*\]|\{.*:.*\}", value):
        try:
            value = yaml.load(value, yaml.BaseLoader)  # It builds only text, lists and mappings.
        except yaml.YAMLError as error:
            raise InputError(f"{name} looks like YAML, but is none: {value!r}.") from error
    if isinstance(value, dict):
        sign = "=" if name == "where" else ":"
        return [
            f"{key}{sign}{'' if each is None else each}"
            for key, items in value.items()
            for each in (items if isinstance(items, list) else [items])
        ]
    if isinstance(value, list):
        return [str(item) for item in value]
    return "" if value is None else str(value)
