"""A fitted rule as JSON. Loading builds only the classes listed here, and runs nothing.

The attributes of these classes are the format. To rename one, raise `FORMAT` and convert old files.
"""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

import numpy as np

from pai_adapt.errors import InputError
from pai_adapt.pai.models import DirectModel, JointModel, PerArmModel, SimpleModel
from pai_adapt.pai.models.features import Features
from pai_adapt.pai.models.impute import ChainedImputer
from pai_adapt.pai.models.preprocess import Preprocessor
from pai_adapt.pai.models.regression import Part
from pai_adapt.pai.models.selection import LeastSquares, Linear
from pai_adapt.pai.models.simple import Leaf
from pai_adapt.pai.models.training import Fitted
from pai_adapt.pai.outcomes import Binary, Measurement, Outcome, TimeToEvent
from pai_adapt.read.codebook import Codebook, Column
from pai_adapt.sources import __version__

FORMAT = 2
MODELS = [DirectModel, JointModel, PerArmModel, SimpleModel, Part, Leaf, Linear, LeastSquares]
PARTS = [
    Codebook,
    Column,
    Fitted,
    Features,
    Preprocessor,
    ChainedImputer,
    Outcome,
    Binary,
    TimeToEvent,
    *MODELS,
]
CLASSES: dict[str, Any] = {each.__name__: each for each in PARTS}


def to_json(fields: dict[str, object]) -> str:
    rule = {name: _plain(value) for name, value in fields.items()}
    head = {"format": "pai-adapt rule", "version": FORMAT, "written_by": __version__}
    text = json.dumps(
        head | {"checksum": _checksum(rule), "rule": rule}, indent=1, ensure_ascii=False
    )
    # A row of numbers on one line reads better than a number a line.
    return (
        re.sub(r"\[[-+\d\s.,eE]+\](?=,?\n)", lambda row: json.dumps(json.loads(row[0])), text)
        + "\n"
    )


def from_json(path: Path) -> dict[str, Any]:
    try:
        record = json.loads(path.read_bytes())
        if record["version"] > FORMAT:
            raise InputError(
                f"{path.name!r} was saved by pai-adapt {record['written_by']}, in a newer format. "
                "Upgrade."
            )
        if record["checksum"] != _checksum(record["rule"]):
            raise ValueError("it was changed after it was saved")
        if record["version"] == 1:
            return _from_format_1(record["rule"])
        return _fields(record["rule"])
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path.name!r} is missing, damaged or no saved rule ({error}). Get a fresh copy."
        ) from error


def _fields(rule: dict[str, Any]) -> dict[str, Any]:
    codebook = _built(rule["codebook"], None)
    return {name: _built(value, codebook) for name, value in rule.items()}


def _from_format_1(rule: dict[str, Any]) -> dict[str, Any]:
    """It held an outcome's options as attributes, and left part of the imputer to be fitted."""
    options = {name: value for name, value in rule.pop("kind").items() if value is not None}
    kind = {"Binary": Binary, "TimeToEvent": TimeToEvent}.get(options.pop("type"), Outcome)
    fields = _fields(rule)
    fields["kind"] = kind(
        options.pop("name"), options.pop("label"), options.pop("id", None), Measurement(**options)
    )
    if isinstance(fields["fitted"].preprocessor, Preprocessor):
        fields["fitted"].preprocessor.imputer_.finish()
    return fields


def _plain(value: Any) -> object:
    if isinstance(value, np.ndarray):
        cells = (
            value
            if value.dtype != float
            else np.where(np.isfinite(value), value.astype(object), value.astype(str))
        )
        return {"type": value.dtype.name, "shape": list(value.shape), "values": cells.tolist()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {"type": "pairs", "values": _plain(list(value.items()))}
    if type(value) in PARTS:  # The codebook is written once, at the top.
        fields = {
            name: None if name == "codebook" else _plain(item) for name, item in vars(value).items()
        }
        return {"type": type(value).__name__} | fields
    if value is None or isinstance(value, str | int | float | np.generic):
        return value.item() if isinstance(value, np.generic) else value
    raise InputError(
        f"A rule that uses {type(value).__name__} cannot be saved as plain numbers. Use the "
        "direct, simple, mixed or advanced pipeline with its ridge regression."
    )


def _built(value: Any, codebook: object) -> Any:
    if isinstance(value, list):
        return [_built(item, codebook) for item in value]
    if not isinstance(value, dict):
        return value
    if value["type"] == "pairs":
        return dict(_built(value["values"], codebook))
    if value["type"] in ("float64", "int64", "bool"):
        return np.array(value["values"], dtype=value["type"]).reshape(value["shape"])
    built = object.__new__(CLASSES[value["type"]])
    vars(built).update(
        {
            name: codebook if name == "codebook" else _built(item, codebook)
            for name, item in value.items()
            if name != "type"
        }
    )
    return built


def _checksum(rule: object) -> str:
    return hashlib.sha256(json.dumps(rule, sort_keys=True).encode()).hexdigest()[:16]
