"""Validated input for ADAPT: predicted risks, what happened, and how much each row counts."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from typing import Any, Literal, TypedDict

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse, special

from pai_adapt.errors import InputError, Problems, refuse_rows, require_choice
from pai_adapt.read import columns
from pai_adapt.read.endings import read_binary, read_endings
from pai_adapt.read.labels import as_labels, recode
from pai_adapt.stats.intervals import Z, cluster_sums, degrees_of_freedom, proportion_interval
from pai_adapt.stats.survival import CENSORED, EVENT, at_horizon, require_followed, stand_ins

Risks = ArrayLike | Mapping[str, ArrayLike]
Thresholds = columns.Names

COLUMN_ROLES = ["time", "weights", "counts", "cluster"]
MAX_ROWS = 20_000_000
MAX_MODELS = 50
MIN_CLUSTERS = 10
# Censoring may change with a risk along a line, and in steps at these SDs from its mean.
SOFT_STEPS = (-1.0, -0.33, 0.33, 1.0)


class Design(TypedDict, total=False):
    """How the rows were sampled and followed up. `adapt_curve` documents each option."""

    event: columns.Names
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
    """The complete rows, which `rows` picks from the input.

    `outcome` is 1 or 0. Under censoring it is a stand-in with the same expected value, and
    `followed` is the share of the time to the horizon for which each row's fate is known.
    `weight` sums to 1, and `counts` are how many patients each row stands for.
    """

    risks: dict[str, np.ndarray]
    outcome: np.ndarray | None
    followed: np.ndarray | None
    weight: np.ndarray
    counts: np.ndarray
    cluster: np.ndarray | None
    rows: np.ndarray | slice
    fixed_prevalence: bool
    n_left_out: float

    @property
    def y(self) -> np.ndarray:
        if self.outcome is None:
            raise InputError("These measures need outcomes. Pass the outcome.")
        return self.outcome

    @cached_property
    def variance(self) -> np.ndarray:
        """Each row's share in the variance of a mean."""
        return self.weight**2 / self.counts

    @cached_property
    def spread(self) -> sparse.csr_array:
        """Rows × clusters. The variance of a mean is the sum of (influence @ spread)².

        It is scaled up so that a normal interval is as wide as Student's for so many clusters.
        """
        assert self.cluster is not None
        t = special.stdtrit(degrees_of_freedom(len(self.cluster), self.cluster), 0.975)
        scale = t / Z * np.sqrt(1 - 1 / (self.cluster.max() + 1))
        return cluster_sums(self.cluster, self.weight) * (scale * self.weight[:, None])

    def by_unit(self, influence: np.ndarray) -> np.ndarray:
        """From derivatives by each row's weight, terms whose cross-product is the covariance."""
        if self.fixed_prevalence:  # Cases and controls were sampled apart: each has its own mean.
            for group in (self.y, 1 - self.y):
                mean = influence @ (group * self.weight) / (group @ self.weight)
                influence = influence - group * mean[..., None]
        if self.cluster is None:
            return influence * np.sqrt(self.variance)
        return influence @ self.spread

    def error(self, influence: np.ndarray) -> float:
        return float(np.linalg.norm(self.by_unit(influence)))

    def interval(self, name: str, estimate: float, influence: np.ndarray) -> dict[str, float]:
        margin = Z * self.error(influence)
        return {name: estimate, f"{name}_low": estimate - margin, f"{name}_high": estimate + margin}

    def proportion(self, part: np.ndarray, whole: np.ndarray) -> tuple[float, float, float]:
        """The ratio of two totals, with Wilson's interval for the size that its error implies."""
        total = self.weight @ whole
        ratio = self.weight @ part / total
        error = self.error((part - ratio * whole) / total)
        p, members = float(np.clip(ratio, 0, 1)), whole.clip(0, 1)
        size = (self.weight @ members) ** 2 / (self.variance @ members)
        implied = p * (1 - p) / error**2 if error > 1e-10 and 0 < p < 1 else size
        if self.followed is not None:  # Stand-ins for the censored are alike, but prove nothing.
            implied = min(implied, size * np.average(self.followed, weights=self.weight * members))
        return p, *proportion_interval(p, implied)


def read_cohort(risks: Risks, outcome: ArrayLike | None, design: Design) -> Cohort:
    """Check the arguments of `adapt_curve`."""
    _check_design(design, outcome is not None)
    predicted, roles = _read_columns(risks, outcome, design)
    incomplete = _incomplete([*predicted.values(), *roles.values()], design.get("missing"))
    counts = roles["counts"].to_numpy() if "counts" in roles else np.ones(len(incomplete))
    mass = counts * roles["weights"].to_numpy() if "weights" in roles else counts
    usable = ~incomplete & (mass > 0)
    if not usable.any():
        raise InputError("No row is complete with a weight above 0, so there is nothing to score.")

    rows = slice(None) if usable.all() else np.flatnonzero(usable)  # A slice copies nothing.
    kept = {role: column.to_numpy()[rows] for role, column in roles.items()}
    cohort = Cohort(
        risks={name: column.to_numpy()[rows] for name, column in predicted.items()},
        outcome=kept.get("outcome"),
        followed=None,
        weight=mass[rows] / mass[rows].sum(),
        counts=counts[rows],
        cluster=_number_clusters(kept["cluster"]) if "cluster" in kept else None,
        rows=rows,
        fixed_prevalence=design.get("prevalence") is not None,
        n_left_out=np.nan_to_num(counts[incomplete], nan=1).sum(),
    )
    if outcome is None:
        return cohort
    _require_event(cohort.y, roles["outcome"].name)
    if (horizon := design.get("horizon")) is not None:
        cohort = _by_horizon(cohort, kept["time"], horizon)
    return _with_prevalence(cohort, design.get("prevalence"))


def _read_columns(
    risks: Risks, outcome: ArrayLike | None, design: Design
) -> tuple[dict[str, pd.Series], dict[str, pd.Series]]:
    """Each model's risks, and the column for each role that was given, as numbers."""
    models = _named(risks)
    roles = {"outcome": outcome, **{role: design.get(role) for role in COLUMN_ROLES}}
    roles = {role: values for role, values in roles.items() if values is not None}
    series = iter(as_series([*models.items(), *roles.items()]))
    with Problems() as problems:
        predicted = {name: problems.attempt(_read_risks, next(series)) for name in models}
        read = {role: problems.attempt(_read_role, role, next(series), design) for role in roles}
    return predicted, read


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


def _read_role(role: str, column: pd.Series, design: Design) -> pd.Series:
    if role == "outcome" and design.get("time") is None:
        return read_binary(column, design.get("event"))
    if role == "outcome":
        endings = read_endings(column, design.get("event"), design.get("censored"))
        return recode(as_labels(column), endings.values())
    if role == "cluster":
        ids = as_labels(column)
        return recode(ids, range(len(ids.cat.categories)))
    amounts = columns.as_numbers(column)
    refuse_rows(column, amounts < 0, "is negative. Correct it")
    if role == "counts":
        refuse_rows(column, amounts % 1 > 0, "is not a whole count. Pass it as weights")
    return amounts


def _incomplete(read: list[pd.Series], missing: str | None) -> np.ndarray:
    incomplete = np.logical_or.reduce([np.isnan(column.to_numpy()) for column in read])
    if missing != "drop" and incomplete.any():
        advice = 'is missing. Fill it in, or pass missing="drop" to leave such rows out'
        with Problems() as problems:
            for column in read:
                problems.attempt(refuse_rows, column, column.isna(), advice)
    return incomplete


def _by_horizon(cohort: Cohort, time: np.ndarray, horizon: float) -> Cohort:
    """From how follow-up ended to whether the event came by the horizon."""
    status, time = at_horizon(cohort.y, time, horizon)
    if not (status == CENSORED).any():
        return replace(cohort, outcome=1.0 * (status == EVENT))
    patients = cohort.weight * cohort.counts.sum()
    require_followed(status, time, horizon, counts=patients)
    y = stand_ins(time, status, np.ones_like, _censoring_terms(cohort.risks), patients)
    return replace(cohort, outcome=y, followed=np.where(status == CENSORED, time / horizon, 1))


def _censoring_terms(risks: dict[str, np.ndarray]) -> np.ndarray:
    """What censoring may follow: any model's risk, as a log hazard."""
    risk = np.column_stack(list(risks.values()))
    log_hazard = np.log(-np.log1p(-risk.clip(1e-4, 1 - 1e-4)))
    log_hazard = (log_hazard - log_hazard.mean(axis=0)) / (log_hazard.std(axis=0) + 1e-9)
    X = np.hstack([log_hazard, *(np.tanh(3 * (log_hazard - place)) for place in SOFT_STEPS)])
    return X[:, np.ptp(X, axis=0) > 0]


def _number_clusters(ids: np.ndarray) -> np.ndarray:
    cluster = pd.factorize(ids)[0]
    if cluster.max() + 1 < MIN_CLUSTERS:
        raise InputError(f"There are {cluster.max() + 1} clusters; intervals need {MIN_CLUSTERS}.")
    return cluster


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


def _with_prevalence(cohort: Cohort, prevalence: float | None) -> Cohort:
    """Reweight the cases and the controls to their shares of the population."""
    if (cohort.y == 1).all():
        raise InputError("Every patient has the event. Pass both events and non-events.")
    if prevalence is None:
        return cohort
    require_prevalence(prevalence)
    wanted, sampled = float(prevalence), cohort.weight @ cohort.y
    factors = np.where(cohort.y, wanted / sampled, (1 - wanted) / (1 - sampled))
    return replace(cohort, weight=cohort.weight * factors)


def require_prevalence(prevalence: object) -> None:
    if not isinstance(prevalence, Real) or not 0 < float(prevalence) < 1:
        raise InputError(
            f"The prevalence must lie between 0 and 1, not {prevalence!r}. "
            "Divide a percentage by 100."
        )
