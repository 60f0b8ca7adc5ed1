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
    "best_ranges": "adapt.compare",
    "compare_pipelines": "pai.crossval",
    "evaluate_pai": "pai.crossval",
    "fit_rule": "pai.rule",
    "load_data": "sources",
    "make_pipeline": "pai.pipelines",
    "on_cluster": "parallel",
    "read_table": "tables",
    "screen_trial": "pai.screen",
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
