"""Does a prediction model improve clinical decisions? Helpers for the pai-adapt book."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Imported on first use, so that the command starts at once and ADAPT needs no scikit-learn.
_HOMES = {
    "InputError": "errors",
    "Trial": "pai.trial",
    "adapt_curve": "adapt.curve",
    "adapt_difference": "adapt.compare",
    "adapt_index": "adapt.index",
    "benefit_calibration": "pai.benefit",
    "benefit_curve": "pai.benefit",
    "best_ranges": "adapt.compare",
    "binary_test": "adapt.index",
    "calibration_table": "adapt.metrics",
    "compare_pipelines": "pai.crossval",
    "composite_outcome": "pai.composite",
    "driver_table": "pai.drivers",
    "evaluate_pai": "pai.crossval",
    "fit_rule": "pai.rule",
    "load_data": "sources",
    "make_pipeline": "pai.pipelines",
    "marker_risks": "adapt.markers",
    "on_cluster": "parallel",
    "rating_table": "adapt.index",
    "read_table": "tables",
    "risk_distribution": "adapt.metrics",
    "risk_metrics": "adapt.metrics",
    "shap_values": "pai.drivers",
    "simulate_trial": "pai.simulate",
    "stand_in": "pai.simulate",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
