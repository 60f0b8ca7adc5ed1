"""The kinds of outcome. Each reads its column, and holds all that differs between kinds."""

import re
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypedDict

import numpy as np
import pandas as pd
from scipy import special

from pai_adapt.errors import InputError, listing, refuse_rows, refuse_suspect, require_choice
from pai_adapt.read import columns, survival, visits
from pai_adapt.read.columns import Label, Names
from pai_adapt.read.events import mark_event, read_endings, refuse_censoring_flag
from pai_adapt.read.labels import answers, as_labels, recode, same_label
from pai_adapt.read.survival import CENSORED, EVENT, NO_EVENT, Learner

LEAST_FOLLOWED = 10
NAMES_TIME = r"(?i)time|days|weeks|months|years|surv|follow|(^|[_.])(os|[pdre]fs|tte|aval)($|[_.])"
NAMES_ENDING = r"(?i)status|event|cens|cnsr|death|dead|died|relapse|recur|progress"


class FollowUp(NamedTuple):
    """A row per patient: the outcome if it is known, what else was seen of it, and who counts."""

    table: pd.DataFrame
    values: pd.Series
    history: pd.DataFrame
    analysable: np.ndarray


@dataclass(frozen=True)
class Outcome:
    """A continuous outcome. The other kinds override what differs."""

    name: str
    label: str = field(default="", kw_only=True)
    bounds = (-np.inf, np.inf)
    method = ""
    direction = 1

    def read(self, column: pd.Series) -> pd.Series:
        if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
            codes = {text: code for code, text in columns.value_labels(column).items()}
            column = column.cat.rename_categories(codes)  # An ordered scale counts by its codes.
        return columns.as_numbers(column)

    @property
    def meaning(self) -> tuple[object, ...]:
        """What must be the same for two trials to measure the same thing, besides the name."""
        return (type(self),)

    @property
    def title(self) -> str:
        return self.label or self.name

    @property
    def unit(self) -> str:
        """What a gain is measured in."""
        return f"in units of {self.title}"

    @property
    def description(self) -> str:
        return self.title

    @property
    def options(self) -> dict[str, Any]:
        """The arguments of `Trial.from_frame` that give this kind."""
        return {name: value for name, value in vars(self).items() if name not in ("name", "label")}

    def better(self, sign: int) -> str:
        """The value of `better` for which multiplying by `sign` makes the outcome a loss."""
        return "lower" if sign * self.direction > 0 else "higher"

    def size(self, values: pd.Series) -> tuple[int, str]:
        """The count that limits how much can be learnt, and what it counts."""
        return len(values), "patients"

    def follow_up(self, table: pd.DataFrame, fixed: list[str]) -> FollowUp:
        """Read the outcome. The `fixed` columns hold one value per patient."""
        values = self.read(table[self.name])
        return FollowUp(table, values, table[[]], values.notna().to_numpy())

    @property
    def later_columns(self) -> list[str]:
        """The columns that cannot be predictors."""
        return [self.name]

    def scored(self, values: pd.Series, history: pd.DataFrame) -> list[pd.Series]:
        """The numbers to check for slips and missing codes."""
        return [values, *(column.rename(self.name) for _, column in history.items())]

    def check(self, history: pd.DataFrame, arm: pd.Series) -> None:
        """Refuse follow-up that is too thin in some arm."""

    def target(self, values: np.ndarray, history: np.ndarray, learner: Learner) -> np.ndarray:
        """What models learn from and are scored on: for every patient, unbiased for the outcome."""
        return values

    def attendance(self, history: pd.DataFrame) -> pd.DataFrame:
        """For the flow table: which patients were seen at each point of follow-up."""
        return history.notna()

    def summarise(self, values: pd.Series, history: pd.DataFrame) -> dict[str, float]:
        """One group's outcome, unadjusted."""
        return {"mean": values.mean(), "sd": values.std()}

    def interval(self, values: np.ndarray) -> np.ndarray:
        """A 95% interval for a group's mean."""
        return values.mean() + special.ndtri([0.025, 0.975]) * values.std() / np.sqrt(
            max(len(values) - 1, 1)
        )

    def restate(self, effect: float) -> dict[str, float]:
        """Other ways to give an average effect."""
        return {}

    def scores(
        self, predicted: np.ndarray, arm: np.ndarray, y: np.ndarray, propensity: np.ndarray
    ) -> np.ndarray:
        """Γ(a) = m(a) + 1[A = a] (Y − m(a)) / e(a): unbiased for the outcome under each arm a.

        >>> Outcome("y").scores(np.array([[10.0, 12.0]]), np.array([0]), np.array([9.0]), 0.5)
        array([[ 8., 12.]])
        """
        received = arm[:, None] == np.arange(predicted.shape[1])
        return predicted + received * (y[:, None] - predicted) / propensity


@dataclass(frozen=True)
class Binary(Outcome):
    """1 for the event and 0 for the other label."""

    event: Label | None = None
    bounds = (0.0, 1.0)

    def read(self, column: pd.Series) -> pd.Series:
        plain = isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf"
        if plain and self.event is None and ((column.values == 0) | (column.values == 1)).all():
            refuse_censoring_flag(column)
            return column.astype(float)  # The usual case needs no labels, which cost time.
        labels = as_labels(column)
        levels = list(labels.cat.categories)
        if len(levels) > 2:
            raise InputError(
                f"Column {self.name!r} must have two values, but has {len(levels)}: "
                f"{listing(levels)}. Correct them, or declare one missing with missing_codes=."
            )
        if self.event is None and not set(answers([*levels, "yes"])) <= {"yes", "no"}:
            raise InputError(
                f"Column {self.name!r} holds {listing(levels)}. Say which one is the event, for "
                f"example event={levels[-1]!r}."
            )
        return recode(labels, mark_event(column, levels, self.event))

    @property
    def meaning(self) -> tuple[object, ...]:
        return type(self), answers(["yes" if self.event is None else self.event, "yes"])[0]

    @property
    def unit(self) -> str:
        return "in the probability of the good outcome"

    @property
    def description(self) -> str:
        return f"the probability of {_happening(self.title, self.event)}"

    def size(self, values: pd.Series) -> tuple[int, str]:
        return int(values.value_counts().min()), "patients with the rarer outcome"

    def summarise(self, values: pd.Series, history: pd.DataFrame) -> dict[str, float]:
        return {"events": int(values.sum()), "mean": values.mean()}

    def interval(self, values: np.ndarray) -> np.ndarray:
        """Jeffreys' interval, which stays between 0 and 1."""
        events = np.rint(values.sum())
        return special.betaincinv(events + 0.5, len(values) - events + 0.5, [0.025, 0.975])

    def restate(self, effect: float) -> dict[str, float]:
        return {"nnt": 1 / abs(effect) if effect else np.nan}


@dataclass(frozen=True)
class TimeToEvent(Outcome):
    """Event-free time up to the horizon. A competing event costs none of it.

    `read` gives how follow-up ended: `EVENT`, `CENSORED`, or `NO_EVENT` if something competed.
    """

    event: Label | None = None
    censored: Names = None
    time: str = ""
    horizon: float = np.inf
    direction = -1  # Fewer events are more time.
    method = (
        "Censored times were replaced by doubly robust pseudo-values, from flexible Cox models of "
        "censoring and of the event, fitted by arm within the training folds."
    )

    @property
    def unit(self) -> str:
        return f"in event-free time ({self.time}) up to {self.horizon:g}"

    @property
    def description(self) -> str:
        return f"the time free of {_happening(self.title, self.event)} up to {self.horizon:g}"

    @property
    def meaning(self) -> tuple[object, ...]:
        return type(self), *Binary(self.name, self.event).meaning, self.horizon

    def follow_up(self, table: pd.DataFrame, fixed: list[str]) -> FollowUp:
        status, time = self.read(table[self.name]), columns.as_numbers(table[self.time])
        refuse_rows(time, time < 0, "is negative. Correct it")
        known = (status.notna() & time.notna()).to_numpy()
        if not (status[known] == EVENT).any():
            raise InputError(f"Column {self.name!r} has no events. Name the event with event=.")
        history = pd.DataFrame(np.nan, table.index, ["status", "time"])
        history[known] = np.column_stack(
            survival.at_horizon(status.to_numpy()[known], time.to_numpy()[known], self.horizon)
        )
        free = (
            history["time"]
            .where(history["status"] == EVENT, self.horizon)
            .where(known & (history["status"] != CENSORED))
        )
        return FollowUp(table, free.rename(self.name), history, known)

    @property
    def later_columns(self) -> list[str]:
        return [self.name, self.time]

    def scored(self, values: pd.Series, history: pd.DataFrame) -> list[pd.Series]:
        return []  # Times stop at the horizon, so a slip cannot go far.

    def check(self, history: pd.DataFrame, arm: pd.Series) -> None:
        for name, rows in history.groupby(arm.array, observed=True):
            reached = (rows["time"] == self.horizon).sum()
            if reached < LEAST_FOLLOWED and (rows["status"] == CENSORED).any():
                raise InputError(
                    f"Only {reached} patients in arm {name!r} were followed to the horizon of "
                    f"{self.horizon:g}; "
                    f"{LEAST_FOLLOWED} are needed. Choose an earlier horizon=."
                )

    def target(self, values: np.ndarray, history: np.ndarray, learner: Learner) -> np.ndarray:
        return self.horizon - survival.time_lost(
            history[:, 1], history[:, 0], self.horizon, learner
        )

    def attendance(self, history: pd.DataFrame) -> pd.DataFrame:
        endings = {
            "event": history["status"] == EVENT,
            "censored early": history["status"] == CENSORED,
        }
        competing = (history["status"] == NO_EVENT) & (history["time"] < self.horizon)
        return pd.DataFrame(endings | ({"competing event": competing} if competing.any() else {}))

    def size(self, values: pd.Series) -> tuple[int, str]:
        return int((values < self.horizon).sum()), "events"

    def summarise(self, values: pd.Series, history: pd.DataFrame) -> dict[str, float]:
        time, share = survival.event_curve(history["time"].to_numpy(), history["status"].to_numpy())
        return {
            "events": int((history["status"] == EVENT).sum()),
            "mean": self.horizon - share @ (self.horizon - time),
        }

    def read(self, column: pd.Series) -> pd.Series:
        return recode(as_labels(column), self.endings(column).values())

    def endings(self, column: pd.Series) -> dict[str, int]:
        """What each label in the column stands for."""
        return read_endings(column, self.event, self.censored)


@dataclass(frozen=True)
class Repeated(Outcome):
    """A score at the last of several visits, in a long file or after the `earlier` columns."""

    id: str | None = None
    visit: str | None = None
    at: Label | None = None
    earlier: Names = None
    method = (
        "Predictors came from the first visit. Missing final scores were replaced by sequentially "
        "doubly robust pseudo-values, fitted by arm within the training folds. This assumes that "
        "dropout depended only on the arm, the predictors and the earlier scores."
    )

    @property
    def description(self) -> str:
        return f"{self.title} at {self.visit} {self.at}" if self.visit else self.title

    @property
    def meaning(self) -> tuple[object, ...]:
        return type(self), same_label(self.at)

    def follow_up(self, table: pd.DataFrame, fixed: list[str]) -> FollowUp:
        if self.id and self.visit and self.at is not None:
            table, scores = visits.widen(table, self.name, self.id, self.visit, self.at, fixed)
        else:
            scores = table[[*columns.as_list(self.earlier), self.name]].apply(columns.as_numbers)
        return FollowUp(
            table, scores.iloc[:, -1].rename(self.name), scores, np.ones(len(table), bool)
        )

    @property
    def later_columns(self) -> list[str]:
        """In a long file, the outcome's own column holds the first visit's score."""
        return [] if self.visit else [self.name, *columns.as_list(self.earlier)]

    def check(self, history: pd.DataFrame, arm: pd.Series) -> None:
        for name, count in history.iloc[:, -1].groupby(arm.array, observed=True).count().items():
            if count < LEAST_FOLLOWED:
                raise InputError(
                    f"Only {count} patients in arm {name!r} have a final score; {LEAST_FOLLOWED} "
                    "are needed. Choose an earlier visit."
                )

    def target(self, values: np.ndarray, history: np.ndarray, learner: Learner) -> np.ndarray:
        return visits.final_scores(history, learner)

    def size(self, values: pd.Series) -> tuple[int, str]:
        return values.count(), "patients with a final score"


KINDS = [Outcome, Binary, TimeToEvent, Repeated]


class Measurement(TypedDict, total=False):
    """How a trial's outcome was recorded. `Trial.from_frame` documents each option."""

    event: Label | None
    time: str | None
    horizon: float | None
    censored: Names
    visit: str | None
    at: Label | None
    earlier: Names


def kind_of(table: pd.DataFrame, outcome: str, id: str | None, options: Measurement) -> Outcome:
    """The kind of a trial's outcome."""
    for option in options:
        require_choice(option, Measurement.__annotations__, "option")
    given: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
    column = columns.get_column(table, outcome)
    given |= {
        key: columns.get_column(table, given[key]).name for key in given.keys() & {"time", "visit"}
    }
    if given.keys() - {"event", "censored"} == {"time", "horizon"}:
        return TimeToEvent(column.name, **given)
    if given.keys() == {"visit", "at"} and id:
        return Repeated(column.name, id, **given)
    if given.keys() == {"earlier"}:
        return Repeated(
            column.name, earlier=columns.match_columns(table, given["earlier"], [column.name])
        )
    if given.keys() - {"event"}:
        raise InputError(
            "A time to event needs time and horizon. Repeated visits need id, visit and at; or "
            "earlier alone, in a wide file."
        )
    if pd.api.types.is_numeric_dtype(column):
        binary = column.nunique() == 2
    else:
        levels = list(as_labels(column).cat.categories)
        binary = len(levels) == 2 or {"yes", "no"} <= set(answers(levels))
    return Binary(column.name, **given) if binary or given else Outcome(column.name)


def refuse_censored_times(kind: Outcome, table: pd.DataFrame) -> None:
    """Stop at an ordinary outcome named like a time, beside a column that says how it ended."""
    if type(kind) is Outcome and re.search(NAMES_TIME, str(kind.name)):
        for name, column in table.items():
            if re.search(NAMES_ENDING, str(name)) and 2 <= column.nunique() <= 4:
                refuse_suspect(
                    kind.name,
                    f"looks like a time that {name!r} censors. If so, pass outcome={name!r}, "
                    f"time={kind.name!r} and horizon=",
                )


def _happening(title: str, event: Label | None) -> str:
    return repr(title if event is None else f"{title} = {event}")
