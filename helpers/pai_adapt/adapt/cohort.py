"""Validated input for ADAPT: predicted risks, what happened, and how much each row counts."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real
from typing import Any, Literal, TypedDict

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse, special

from pai_adapt.errors import InputError, refuse_rows, require_choice
from pai_adapt.read import columns
from pai_adapt.read.labels import as_labels, recode
from pai_adapt.read.outcomes import Binary, TimeToEvent
from pai_adapt.read.survival import EVENT, at_horizon, incidence

Risks = ArrayLike | Mapping[str, ArrayLike]
Thresholds = columns.Names

MAX_ROWS = 20_000_000
MAX_MODELS = 50
MIN_CLUSTERS = 10
MAX_THRESHOLDS = 2_001
DEFAULT_THRESHOLDS = np.arange(1, 100) / 100


class Design(TypedDict, total=False):
    """How the rows were sampled and followed up. `adapt_curve` documents each option."""

    event: columns.Label | None
    prevalence: float | None
    weights: ArrayLike | None
    counts: ArrayLike | None
    cluster: ArrayLike | None
    time: ArrayLike | None
    horizon: float | None
    censored: columns.Names
    missing: Literal["refuse", "drop"]


@dataclass(frozen=True)
class Cohort:
    """The complete rows. With event times they are in time order, the censored last in a tie.

    `weight` sums to 1. `variance` is each row's share in the variance of a mean: its squared
    weight, or less if the row stands for several patients. `time` stops at the horizon.
    `rows` picks these rows, in this order, from the input.
    """

    risks: dict[str, np.ndarray]
    status: np.ndarray | None
    time: np.ndarray | None
    weight: np.ndarray
    variance: np.ndarray
    rows: np.ndarray | slice
    fixed_prevalence: bool
    n: float
    n_left_out: float
    cluster: np.ndarray | None

    @cached_property
    def spread(self) -> sparse.csr_array:
        """Rows × independent units. The variance of a mean is the sum of (influence @ spread)².

        Clusters get the jackknife's correction for leverage, and a widening from z to t.
        """
        assert self.cluster is not None
        share = np.bincount(self.cluster, self.weight)
        widening = special.stdtrit(len(share) - 1, 0.975) / special.ndtri(0.975)
        scale = widening * np.sqrt(1 - 1 / len(share)) / (1 - share)
        rows = np.arange(len(self.cluster))
        return sparse.csr_array((self.weight * scale[self.cluster], (rows, self.cluster)))

    @property
    def endings(self) -> np.ndarray:
        if self.status is None:
            raise InputError("These measures need outcomes. Pass the outcome.")
        return self.status

    @cached_property
    def counts(self) -> np.ndarray:
        return np.rint(self.weight**2 / self.variance)

    @cached_property
    def resolved(self) -> tuple[np.ndarray, np.ndarray]:
        """A binary outcome with weights. The censored have passed theirs on to later rows."""
        weight = self.weight if self.time is None else incidence(self.endings, self.weight).mass
        return 1.0 * (self.endings == EVENT), weight

    def size(self, members: np.ndarray) -> float:
        """How many equally weighted patients these rows are worth."""
        return self.weight[members].sum() ** 2 / self.variance[members].sum()

    def by_unit(self, influence: np.ndarray) -> np.ndarray:
        """From derivatives by each row's weight, terms whose cross-product is the covariance."""
        for group in (self.status == 0, self.status == 1) if self.fixed_prevalence else ():
            # Cases and controls were sampled apart, so each has its own mean.
            influence = influence - group * (influence @ (group * self.weight))[..., None] / (
                group @ self.weight
            )
        return (
            influence * np.sqrt(self.variance) if self.cluster is None else influence @ self.spread
        )

    def error(self, influence: np.ndarray) -> float:
        return float(np.linalg.norm(self.by_unit(influence)))

    def interval(self, name: str, estimate: float, influence: np.ndarray) -> dict[str, float]:
        margin = special.ndtri(0.975) * self.error(influence)
        return {name: estimate, f"{name}_low": estimate - margin, f"{name}_high": estimate + margin}


def read_cohort(risks: Risks, outcome: ArrayLike | None, design: Design) -> Cohort:
    """Check the arguments of `adapt_curve`."""
    _check_design(design, outcome is not None)
    models, event, horizon = _named(risks), design.get("event"), design.get("horizon")
    given = {"outcome": outcome} | {
        key: design.get(key) for key in ("time", "weights", "counts", "cluster")
    }
    given = {role: values for role, values in given.items() if values is not None}
    series = as_series([*models.items(), *given.items()])
    read = [_read_risks(column) for column in series[: len(models)]]
    for role, column in zip(given, series[len(models) :], strict=True):
        if role == "cluster":
            ids = as_labels(column)
            read.append(recode(ids, range(len(ids.cat.categories))))
        elif role != "outcome":
            read.append(_read_amounts(column, whole=role == "counts"))
        elif horizon is None:
            read.append(Binary(column.name, event).read(column))
        else:
            read.append(TimeToEvent(column.name, event, design.get("censored")).read(column))

    arrays = [column.to_numpy() for column in read]
    incomplete = np.logical_or.reduce([np.isnan(values) for values in arrays])
    if design.get("missing") != "drop" and incomplete.any():
        advice = 'is missing. Fill it in, or pass missing="drop" to leave such rows out'
        for column in read:
            refuse_rows(column, column.isna(), advice)
    by_role = dict(zip(given, arrays[len(models) :], strict=True))
    count = by_role.get("counts", np.ones(len(incomplete)))
    mass = count * by_role["weights"] if "weights" in given else count
    usable = ~incomplete & (mass > 0)
    if not usable.any():
        raise InputError("No row is complete with a weight above 0, so there is nothing to score.")
    n_left_out = np.nan_to_num(count[incomplete], nan=1).sum()
    rows: np.ndarray | slice = slice(None) if usable.all() else np.flatnonzero(usable)

    status, times = None, None
    if outcome is not None:
        status = by_role["outcome"][rows].astype(np.int8)
        _require_event(status, series[len(models)].name)
    if status is not None and horizon is not None:
        status, times = at_horizon(status, by_role["time"][rows], horizon)
        order = np.lexsort((status, times))
        rows, status, times = np.arange(len(mass))[rows][order], status[order], times[order]
    cluster = pd.factorize(by_role["cluster"][rows])[0] if "cluster" in given else None
    if cluster is not None and cluster.max() + 1 < MIN_CLUSTERS:
        raise InputError(f"There are {cluster.max() + 1} clusters; intervals need {MIN_CLUSTERS}.")
    prevalence = design.get("prevalence")
    weight, count = _normalise(mass[rows], status, prevalence), count[rows]
    kept = {name: values[rows] for name, values in zip(models, arrays, strict=False)}
    variance, fixed = weight**2 / count, prevalence is not None
    return Cohort(
        kept, status, times, weight, variance, rows, fixed, count.sum(), n_left_out, cluster
    )


def read_thresholds(thresholds: Thresholds) -> np.ndarray:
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


def as_series(named: list[tuple[str, Any]]) -> list[pd.Series]:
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


def _named(risks: Risks) -> dict[str, ArrayLike]:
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
        refuse_rows(column, percent, f"has a per cent sign. {advice}")
    risks = columns.as_numbers(column)
    values = risks.to_numpy()
    problem = f"is not a risk from 0 to 1. {advice}; if it is a marker, turn it into risks first"
    refuse_rows(column, (values < -1e-12) | (values > 1 + 1e-12), problem)
    return risks


def _read_amounts(column: pd.Series, whole: bool) -> pd.Series:
    amounts = columns.as_numbers(column)
    refuse_rows(column, amounts < 0, "is negative. Correct it")
    if whole:
        refuse_rows(column, amounts % 1 > 0, "is not a whole count. Pass it as weights")
    return amounts


def _check_design(design: Design, has_outcome: bool) -> None:
    for name in design:
        require_choice(name, Design.__annotations__, "option")
    require_choice(design.get("missing", "refuse"), ["refuse", "drop"], "value for missing:")
    given = {name for name, value in design.items() if value is not None}
    if not has_outcome and given & {"event", "prevalence", "time"}:
        raise InputError("event, prevalence and time describe outcomes. Pass the outcome too.")
    if given & {"time", "horizon", "censored"} and not given >= {"time", "horizon"}:
        raise InputError("Time-to-event outcomes need both time and horizon. Pass both or neither.")
    if given >= {"time", "prevalence"}:
        raise InputError("A prevalence cannot be stated for event times. Pass weights instead.")


def _require_event(status: np.ndarray, name: Hashable) -> None:
    if not (status == EVENT).any():
        raise InputError(
            f"Column {name!r} has no events. Pass an outcome with both events and non-events, "
            "and name the event with event= if it is not coded 1 or yes."
        )


def _normalise(mass: np.ndarray, status: np.ndarray | None, prevalence: float | None) -> np.ndarray:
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
