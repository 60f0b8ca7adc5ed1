"""Validated input for ADAPT: predicted risks, what happened, and how much each row counts."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from pai_adapt import columns
from pai_adapt.errors import InputError, listing, require_choice

MAX_ROWS = 20_000_000
MAX_MODELS = 50
MAX_THRESHOLDS = 2_001
DEFAULT_THRESHOLDS = np.arange(1, 100) / 100
# A row's status. By the horizon, a competing event counts as no event.
NO_EVENT, EVENT, CENSORED = 0, 1, 2
CENSORED_WORDS = columns.NO_WORDS | {"censored", "censor"}
LIKE_CENSORING = "lost|ltfu|withdr|drop|alive|censor|unknown|moved"


@dataclass(frozen=True)
class Cohort:
    """The complete rows. With event times they are in time order, the censored last in a tie.

    `weight` sums to 1. `variance` is each row's share in the variance of a mean: its squared
    weight, or less if the row stands for several patients. `time` stops at the horizon.
    `rows` picks these rows, in this order, from the input.
    """

    risks: dict[Any, np.ndarray]
    status: np.ndarray | None
    time: np.ndarray | None
    weight: np.ndarray
    variance: np.ndarray
    rows: Any
    fixed_prevalence: bool
    n: float
    n_left_out: float


def read_cohort(
    risks: Any,
    outcome: Any = None,
    *,
    event: Any = None,
    prevalence: float | None = None,
    weights: Any = None,
    counts: Any = None,
    time: Any = None,
    horizon: float | None = None,
    censored: Any = None,
    missing: str = "refuse",
) -> Cohort:
    """Check the arguments of `adapt_curve`, which documents them."""
    require_choice(missing, ["refuse", "drop"], "value for missing:")
    if outcome is None and any(option is not None for option in (event, prevalence, time)):
        raise InputError("event, prevalence and time describe outcomes. Pass the outcome too.")
    if (time is None) != (horizon is None) or (time is None and censored is not None):
        raise InputError("Time-to-event outcomes need both time and horizon. Pass both or neither.")
    if time is not None and prevalence is not None:
        raise InputError("A prevalence cannot be stated for event times. Pass weights instead.")
    models = _named(risks)
    given = {"outcome": outcome, "time": time, "weights": weights, "counts": counts}
    given = {role: values for role, values in given.items() if values is not None}
    series = as_series([*models.items(), *given.items()])
    read = [_read_risks(column) for column in series[: len(models)]]
    for role, column in zip(given, series[len(models) :], strict=True):
        if role != "outcome":
            read.append(_read_amounts(column, whole=role == "counts"))
        elif time is None:
            read.append(columns.as_events(column, event))
        else:
            read.append(_read_status(column, event, censored))

    arrays = [column.to_numpy() for column in read]
    incomplete = np.logical_or.reduce([np.isnan(values) for values in arrays])
    if missing == "refuse" and incomplete.any():
        advice = 'is missing. Fill it in, or pass missing="drop" to leave such rows out'
        for column in read:
            columns.refuse_rows(column, column.isna(), advice)
    by_role = dict(zip(given, arrays[len(models) :], strict=True))
    count = by_role.get("counts", np.ones(len(incomplete)))
    mass = count * by_role["weights"] if weights is not None else count
    rows: Any = ~incomplete & (mass > 0)
    if not rows.any():
        raise InputError("No row is complete with a weight above 0, so there is nothing to score.")
    n_left_out = np.nan_to_num(count[incomplete], nan=1).sum()
    rows = slice(None) if rows.all() else np.flatnonzero(rows)

    status, times = None, None
    if outcome is not None:
        status = by_role["outcome"][rows].astype(np.int8)
        _require_event(status, series[len(models)].name)
    if status is not None and horizon is not None:
        status, times = _at_horizon(status, by_role["time"][rows], horizon)
        order = np.lexsort((status, times))
        rows, status, times = np.arange(len(mass))[rows][order], status[order], times[order]
    weight = _normalise(mass[rows], status, prevalence)
    return Cohort(
        {name: values[rows] for name, values in zip(models, arrays, strict=False)},
        status,
        times,
        weight,
        weight**2 / count[rows],
        rows,
        prevalence is not None,
        count[rows].sum(),
        n_left_out,
    )


def read_thresholds(thresholds: Any) -> np.ndarray:
    """Probabilities, rounded so that 0.1 + 0.2 is 0.3."""
    if thresholds is None:
        return DEFAULT_THRESHOLDS
    try:
        values = np.asarray(columns.as_list(thresholds), dtype=float).round(12)
    except (TypeError, ValueError) as error:
        raise InputError(f"Thresholds must be numbers from 0 to 1, not {thresholds!r}.") from error
    if values.ndim != 1 or not 1 <= len(values) <= MAX_THRESHOLDS:
        raise InputError(f"Pass 1 to {MAX_THRESHOLDS:,} thresholds, not {values.size:,}.")
    if len(outside := values[~((values >= 0) & (values <= 1))]):
        raise InputError(
            f"A threshold is a probability from 0 to 1, not {outside[0]:g}. "
            "Divide percentages by 100."
        )
    return values


def as_series(named: list[tuple[Any, Any]]) -> list[pd.Series]:
    """One Series per input, after checking that their rows belong together."""
    indexed = [(name, values.index) for name, values in named if isinstance(values, pd.Series)]
    for name, index in indexed[1:]:
        if not index.equals(indexed[0][1]):
            raise InputError(
                f"The indexes of {indexed[0][0]!r} and {name!r} differ, so their rows cannot be "
                "paired. Take both from one table, or reorder one with .loc[other.index]."
            )
    series = []
    for name, values in named:
        if not isinstance(values, pd.Series):
            values = values if isinstance(values, pd.Categorical) else np.atleast_1d(values)
            if values.ndim != 1:
                raise InputError(
                    f"{name!r} must hold one value per row, but has shape {values.shape}. "
                    "From predict_proba take [:, 1]; pass several models as a mapping."
                )
        if len(values) > MAX_ROWS:
            raise InputError(f"{name!r} has {len(values):,} rows; the limit is {MAX_ROWS:,}.")
        column = pd.Series(values, copy=False)
        column.name = name if column.name is None else column.name
        series.append(column)
        if len(column) != len(series[0]):
            raise InputError(
                f"{name!r} has {len(column):,} rows, but {named[0][0]!r} has {len(series[0]):,}. "
                "Pass one value per patient in each."
            )
    return series


def _named(risks: Any) -> dict[Any, Any]:
    if isinstance(risks, pd.DataFrame):
        risks = {name: columns.get_column(risks, name) for name in risks.columns}
    elif not isinstance(risks, Mapping):
        name = getattr(risks, "name", None)
        risks = {"model" if name is None else name: risks}
    if not 1 <= len(risks) <= MAX_MODELS:
        raise InputError(f"Pass the risks of 1 to {MAX_MODELS} models, not {len(risks)}.")
    return dict(risks)


def _read_risks(column: pd.Series) -> pd.Series:
    advice = "If these are percentages, divide them by 100"
    if not pd.api.types.is_numeric_dtype(column):
        percent = column.astype(str).str.strip().str.endswith("%", na=False)
        columns.refuse_rows(column, percent, f"has a per cent sign. {advice}")
    risks = columns.as_numbers(column)
    values = risks.to_numpy()
    problem = f"is not a risk from 0 to 1. {advice}; if it is a marker, turn it into risks first"
    columns.refuse_rows(column, (values < -1e-12) | (values > 1 + 1e-12), problem)
    return risks


def _read_amounts(column: pd.Series, whole: bool) -> pd.Series:
    amounts = columns.as_numbers(column)
    columns.refuse_rows(column, amounts < 0, "is negative. Correct it")
    if whole:
        columns.refuse_rows(column, amounts % 1 > 0, "is not a whole count. Pass it as weights")
    return amounts


def status_roles(column: pd.Series, event: Any, censored: Any) -> dict[str, int]:
    """For each label in a column of endings: `EVENT`, `CENSORED`, or `NO_EVENT` if it competes."""
    labels = list(columns.as_labels(column).cat.categories)
    seen, holds = (
        set(map(columns.same_label, labels)),
        f"Column {column.name!r} holds {listing(labels)}.",
    )
    if event is None and not seen <= columns.YES_WORDS | CENSORED_WORDS:
        raise InputError(f"{holds} Pass event= with the one of interest; others then compete.")
    events = columns.YES_WORDS if event is None else {columns.same_label(event)}
    named = set(map(columns.same_label, columns.as_list(censored)))
    for value in [*(named - {"0"}), *([] if event is None else events)]:
        require_choice(value, sorted(seen), f"ending in column {column.name!r}:")
    if events & named:
        raise InputError(f"{holds} event and censored must name different values.")
    ends = named or CENSORED_WORDS - events
    others = seen - events - ends
    if others and not named and (not ends & seen or re.search(LIKE_CENSORING, " ".join(others))):
        raise InputError(
            f"{holds} Pass censored= with those that mean censored, or censored=0 if none does."
        )
    roles = dict.fromkeys(ends, CENSORED) | dict.fromkeys(events, EVENT)
    return {label: roles.get(columns.same_label(label), NO_EVENT) for label in labels}


def _read_status(column: pd.Series, event: Any, censored: Any) -> pd.Series:
    codes = np.array([*status_roles(column, event, censored).values(), np.nan])
    return pd.Series(codes[columns.as_labels(column).cat.codes], column.index, name=column.name)


def _require_event(status: np.ndarray, name: Any) -> None:
    if not (status == EVENT).any():
        raise InputError(
            f"Column {name!r} has no events. Pass an outcome with both events and non-events, "
            "and name the event with event= if it is not coded 1 or yes."
        )


def _at_horizon(status: np.ndarray, time: np.ndarray, horizon: Any) -> tuple[np.ndarray, ...]:
    first, last = time[status == EVENT].min(), time.max()
    if not isinstance(horizon, Real) or not first <= float(horizon) <= last:
        raise InputError(
            f"The horizon {horizon!r} must lie between the first event ({first:g}) and the end "
            f"of follow-up ({last:g}). Give it in the same unit as the times."
        )
    followed = (time > float(horizon)) | ((time == horizon) & (status == CENSORED))
    return np.where(followed, NO_EVENT, status), np.minimum(time, float(horizon))


def _normalise(mass: np.ndarray, status: np.ndarray | None, prevalence: Any) -> np.ndarray:
    if status is not None and (status == EVENT).all():
        raise InputError("Every patient has the event. Pass both events and non-events.")
    if status is None or prevalence is None:
        return mass / mass.sum()
    if not isinstance(prevalence, Real) or not 0 < float(prevalence) < 1:
        raise InputError(
            f"The prevalence must lie between 0 and 1, not {prevalence!r}. "
            "Divide a percentage by 100."
        )
    shares = np.array([1 - float(prevalence), float(prevalence)])
    return mass * (shares / np.bincount(status, mass))[status]
