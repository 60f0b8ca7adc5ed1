"""A notebook's parameters, checked and given their declared types."""

import re
from collections.abc import Callable
from inspect import Parameter, signature
from typing import Any, get_args

import pandas as pd
import yaml

from pai_adapt.errors import InputError, require_choice
from pai_adapt.plots.style import use_style
from pai_adapt.read.columns import as_list
from pai_adapt.read.files import read_table
from pai_adapt.read.labels import answers, same_label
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
        taken = dict(signature(function).parameters)
        for options in [each for each in taken.values() if each.kind is Parameter.VAR_KEYWORD]:
            taken |= get_args(options.annotation)[0].__annotations__  # An unpacked TypedDict.
        return {name: value for name, value in self.given().items() if name in taken}

    def read(self, name: str, **options: Any) -> pd.DataFrame:
        """The file that this setting names, read as the other settings say."""
        return read_table(self[name], row_numbers=True, **self.taken_by(read_table) | options)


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
    return Settings(used)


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
