"""A rule as JSON: names and numbers. Loading runs nothing. The manual describes the format."""

import hashlib
import json
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from pai_adapt.errors import InputError
from pai_adapt.pai import format_1
from pai_adapt.pai.models.features import ChainedCoding, Coding
from pai_adapt.pai.models.formula import Doubt, Formula, Sums
from pai_adapt.pai.models.terms import Factor
from pai_adapt.pai.models.training import Fitted
from pai_adapt.pai.outcomes import Binary, Outcome, TimeToEvent
from pai_adapt.read.codebook import Codebook, Column
from pai_adapt.sources import __version__

FORMAT = 2
KINDS = {"score": Outcome, "yes or no": Binary, "time to event": TimeToEvent}
FILLS = {"conditional mean": Coding, "chained equations": ChainedCoding}
AS_THEY_ARE = ["arms", "sign", "treatment", "design", "checksum_of_trial"]
# What the file calls each array of a coding, and its type.
CODING = {
    "predictor": ("source_", int),
    "level": ("level_", float),
    "limits": ("limits_", float),
    "log_shift": ("shift_", float),
    "mean": ("mean_", float),
    "sd": ("scale_", float),
    "filling": ("filling_", float),
    "kept": ("kept_", int),
}


def to_json(fields: dict[str, Any]) -> str:
    fitted, kind = fields["fitted"], fields["kind"]
    coding, formula = fitted.preprocessor, fitted.model
    if not isinstance(formula, Formula):
        raise InputError(
            f"A rule that uses {type(getattr(formula, 'regressor', formula)).__name__} cannot be "
            "saved as plain numbers. Use the direct, simple, mixed or advanced pipeline with its "
            "ridge regression."
        )
    arrays = {name: vars(coding)[own] for name, (own, _) in CODING.items() if own in vars(coding)}
    rule = _plain(
        {name: fields[name] for name in AS_THEY_ARE}
        | {
            "outcome": {
                "kind": _name_in(KINDS, kind),
                **asdict(kind),
                "column": asdict(fields["measure"]),
            },
            "codebook": [asdict(column) for column in fields["codebook"]],
            "coding": {"fill": _name_in(FILLS, coding), "dropped": coding.dropped_, **arrays},
            "steps": [step._asdict() for step in formula.steps],
            "logistic_range": formula.logistic_range,
            "doubt": formula.doubt
            and formula.doubt.sums._asdict() | {"shares": formula.doubt.shares},
            "unit": fitted.unit,
            "bounds": fitted.bounds,
            "cost": fitted.cost,
            "best_arm": fitted.best_arm,
        }
    )
    head = {"format": "pai-adapt rule", "version": FORMAT, "written_by": __version__}
    text = json.dumps(
        head | {"checksum": _checksum(rule), "rule": rule}, indent=1, ensure_ascii=False
    )
    # A row of numbers, or a factor, reads better on one line.
    row = r'\[(?:[-+\d\s.,eE]|"(?:line|size|smooth|above|below|nan|-?inf)")+\](?=,?\n)'
    return re.sub(row, lambda found: json.dumps(json.loads(found[0])), text) + "\n"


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
        return (format_1.read if record["version"] == 1 else _read)(record["rule"])
    except InputError:
        raise
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(
            f"{path.name!r} is missing, damaged or no saved rule ({error}). Get a fresh copy."
        ) from error


def _read(rule: dict[str, Any]) -> dict[str, Any]:
    codebook, outcome = Codebook([Column(**column) for column in rule["codebook"]]), rule["outcome"]
    coding = FILLS[rule["coding"]["fill"]](codebook, dropped_=rule["coding"]["dropped"])
    for name in CODING.keys() & rule["coding"].keys():
        setattr(coding, CODING[name][0], np.array(rule["coding"][name], CODING[name][1]))
    doubt = rule["doubt"] and Doubt(_sums(rule["doubt"]), np.array(rule["doubt"]["shares"]))
    steps = [_sums(step) for step in rule["steps"]]
    formula = Formula(len(coding.features_), steps, rule["logistic_range"], doubt)
    bounds, cost = (np.array(rule[name], float) for name in ("bounds", "cost"))
    return {name: rule[name] for name in AS_THEY_ARE} | {
        "codebook": codebook,
        "measure": Column(**outcome.pop("column")),
        "kind": KINDS[outcome.pop("kind")](**outcome),
        "fitted": Fitted(coding, formula, rule["unit"], bounds, cost, rule["best_arm"]),
    }


def _sums(saved: dict[str, Any]) -> Sums:
    terms = [tuple(Factor(*factor) for factor in term) for term in saved["terms"]]
    return Sums(saved["names"], terms, np.array(saved["weights"], float))


def _name_in(names: dict[str, Any], value: object) -> str:
    return next(name for name in reversed(names) if isinstance(value, names[name]))


def _plain(value: Any) -> Any:
    """JSON has no NaN or infinity, so they are written as text."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    return str(value) if isinstance(value, float) and not np.isfinite(value) else value


def _checksum(rule: object) -> str:
    return hashlib.sha256(json.dumps(rule, sort_keys=True).encode()).hexdigest()[:16]
