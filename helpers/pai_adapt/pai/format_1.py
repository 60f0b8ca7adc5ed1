"""Open a rule of format 1, which listed the attributes of that release's objects."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from pai_adapt.pai.models import restate, terms
from pai_adapt.pai.models.features import Coding
from pai_adapt.pai.models.formula import Formula, Sums
from pai_adapt.pai.models.impute import ChainedImputer
from pai_adapt.pai.models.terms import Factor
from pai_adapt.pai.models.training import Fitted
from pai_adapt.pai.outcomes import Binary, Measurement, Outcome, TimeToEvent
from pai_adapt.read.codebook import Codebook, Column


def read(rule: dict[str, Any]) -> dict[str, Any]:
    """The fields of a `Rule` that predicts as before. It has no intervals."""
    old = {name: _built(value) for name, value in rule.items()}
    codebook, fitted = Codebook(old["codebook"].columns), old["fitted"]
    before, model, arms = fitted.preprocessor, fitted.model, old["arms"]
    if before.type == "Preprocessor":
        coding = restate.chained_coding(before, codebook)
        formula = restate.linear_formula(model, before, arms)
    else:
        coding = Coding(codebook, dropped_=before.dropped_)
        for name in ("source_", "level_", "limits_", "shift_", "mean_", "scale_"):
            setattr(coding, name, getattr(before, name))
        coding.filling_ = before.precision_
        convert = restate.direct_formula if model.type == "DirectModel" else _tree_formula
        formula = convert(model, len(coding.source_), arms)

    options: Any = {name: value for name, value in vars(old["kind"]).items() if value is not None}
    kind = {"Binary": Binary, "TimeToEvent": TimeToEvent}.get(options.pop("type"), Outcome)
    about = options.pop("name"), options.pop("label"), options.pop("id", None)
    return old | {
        "codebook": codebook,
        "kind": kind(*about, Measurement(**options)),
        "fitted": Fitted(coding, formula, fitted.unit, fitted.bounds, fitted.cost, fitted.best_arm),
    }


def _tree_formula(model: Any, width: int, arms: list[str]) -> Formula:
    leaves = [
        tuple(Factor(k, "above" if above else "below", at) for k, above, at in leaf.conditions)
        for leaf in model.leaves_
    ]
    predicted = np.array([leaf.predicted for leaf in model.leaves_])
    return Formula(width, [Sums(arms, leaves, predicted)])


def _built(value: Any) -> Any:
    if isinstance(value, list):
        return [_built(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value["type"] == "pairs":
        return dict(_built(value["values"]))
    if value["type"] in ("float64", "int64", "bool"):
        return np.array(value["values"], dtype=value["type"]).reshape(value["shape"])
    fields = {name: _built(item) for name, item in value.items() if name != "type"}
    if value["type"] == "Column":
        return Column(**fields)
    if "terms" in fields:  # A row held two factors, and then the prior.
        rows = fields["terms"].reshape(-1, 7).T
        fields["terms"] = terms.make(rows[6], tuple(rows[:3]), tuple(rows[3:6]))
    built = ChainedImputer() if value["type"] == "ChainedImputer" else SimpleNamespace()
    vars(built).update(fields, type=value["type"])
    return built
