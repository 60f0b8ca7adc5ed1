"""The kinds of outcome. Each reads its columns, and holds all that differs between kinds."""

from dataclasses import dataclass, field
from typing import NamedTuple, TypedDict

import numpy as np
import pandas as pd

from pai_adapt.errors import InputError, refuse_rows, require_choice, require_count
from pai_adapt.read import columns, visits
from pai_adapt.read.columns import Label, Names
from pai_adapt.read.endings import MEANINGS, read_binary, read_endings
from pai_adapt.read.labels import answers, as_labels, find, recode, same_label
from pai_adapt.stats import dropout, survival
from pai_adapt.stats.survival import CENSORED, EVENT, LEAST_FOLLOWED

SEEN = "with an outcome"


class Measurement(TypedDict, total=False):
    """How a trial's outcome was recorded. `Trial.from_frame` documents each option."""

    event: Names
    time: Names
    horizon: float | None
    time_unit: str | None
    censored: Names
    competing: Names
    visit: str | None
    visits: Names
    at: Label | None
    earlier: Names


class FollowUp(NamedTuple):
    """A row per patient: the baseline, the outcome if known, and all that was seen of it.

    `marks` has a column to add up for each line of the flow table.
    """

    table: pd.DataFrame
    values: pd.Series
    history: pd.DataFrame
    marks: pd.DataFrame


@dataclass(frozen=True)
class Outcome:
    """A score at the last of one or more visits. The other kinds override what differs."""

    name: str
    label: str = ""
    id: str | None = None
    options: Measurement = field(default_factory=Measurement)
    # The words for `better`: first the one that makes the outcome a loss.
    directions = ("lower", "higher")
    contrast = "mean difference"

    @property
    def bounds(self) -> tuple[float, float]:
        return -np.inf, np.inf

    @property
    def event_size(self) -> float:
        """By how much an event changes a patient's outcome, as a root mean square."""
        return 0.0

    @property
    def title(self) -> str:
        return self.label or str(self.name)

    @property
    def unit(self) -> str:
        """What a gain is measured in."""
        return f"in units of {self.title}"

    @property
    def description(self) -> str:
        return self.title + self._when

    @property
    def meaning(self) -> tuple[object, ...]:
        """What must be the same for two trials to measure the same thing, besides the name."""
        return type(self), same_label(self.options.get("at"))

    @property
    def later_columns(self) -> list[str]:
        """Those that cannot be predictors. In a long file, the outcome's holds the baseline."""
        earlier = columns.as_list(self.options.get("earlier"))
        return [] if "visit" in self.options else [self.name, *earlier]

    def sign(self, better: str) -> int:
        """Multiplying the outcome by this makes lower better."""
        require_choice(better, self.directions, "value for better:")
        return 1 if better == self.directions[0] else -1

    def read(self, column: pd.Series) -> pd.Series:
        if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered:
            codes = {text: code for code, text in columns.value_labels(column).items()}
            column = column.cat.rename_categories(codes)  # An ordered scale counts by its codes.
        return columns.as_numbers(column)

    def follow_up(self, table: pd.DataFrame, fixed: list[str], better: str) -> FollowUp:
        """Read the outcome. The `fixed` columns hold one value per patient."""
        final, visit = self.read(table[self.name]), self.options.get("visit")
        if self.id and visit:
            at, declared = self.options["at"], self.options.get("visits")
            table, history, others = visits.widen(table, final, self.id, visit, at, declared, fixed)
            marks = history.notna()
            if others.any():
                marks["rows at other visits, not used"] = others
        else:
            earlier = columns.as_list(self.options.get("earlier"))
            history = pd.concat([*(self._read_earlier(table, k) for k in earlier), final], axis=1)
            marks = history.notna() if earlier else final.notna().to_frame(SEEN)
        return FollowUp(table, history.iloc[:, -1].rename(self.name), history, marks)

    def new_patients(self, table: pd.DataFrame, id: str | None) -> pd.DataFrame:
        """A row for each patient, also if the file is as long as the trial's was."""
        visit = self.options.get("visit")
        if not visit or not columns.present_in(table, [visit]):
            return table
        if ids := columns.present_in(table, [name for name in (id, self.id) if name]):
            return visits.baseline_rows(table, ids[0], visit, self.options.get("visits"))
        if columns.get_column(table, visit).nunique() > 1:
            raise InputError(
                f"Column {visit!r} holds several visits, but there is no column {self.id!r}. Name "
                "the one that identifies patients with id=."
            )
        return table

    def is_recorded_in(self, table: pd.DataFrame) -> bool:
        """Whether any patient in a later file has reached the visit that counts."""
        if not (visit := self.options.get("visit")):
            return True
        if not columns.present_in(table, [visit]):
            return False
        held = list(as_labels(columns.get_column(table, visit)).cat.categories)
        return find([self.options["at"]], held)[0] >= 0

    def require_follow_up(self, history: pd.DataFrame, arm: str) -> None:
        """Refuse one arm's follow-up if it is too thin."""
        count = history.iloc[:, -1].count()
        if history.shape[1] > 1 and count < LEAST_FOLLOWED:
            raise InputError(
                f"Only {count} patients in arm {arm!r} have a final score; {LEAST_FOLLOWED} "
                "are needed. Choose an earlier visit."
            )

    def stand_ins(
        self, history: np.ndarray, X: np.ndarray, arm: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        """For patients with some follow-up, a value that is unbiased for the outcome."""
        return dropout.final_scores(history, X, arm, rows)

    def summarise(self, values: pd.Series, history: pd.DataFrame) -> dict[str, float]:
        """One group's outcome, unadjusted."""
        return {"mean": values.mean(), "sd": values.std()}

    def size(self, values: pd.Series) -> tuple[int, str]:
        """The count that limits how much can be learnt, and what it counts."""
        return values.count(), f"patients {SEEN}"

    @property
    def _when(self) -> str:
        visit = self.options.get("visit")
        return f" at {visit} {self.options['at']}" if visit else ""

    @property
    def event(self) -> str:
        events = columns.as_list(self.options.get("event"))
        return repr(f"{self.title} = {' or '.join(map(str, events))}" if events else self.title)

    @property
    def _event_keys(self) -> set[str]:
        events = columns.as_list(self.options.get("event")) or ["yes"]
        return {same_label(answers([event, "yes"])[0]) for event in events}

    def _read_earlier(self, table: pd.DataFrame, name: str) -> pd.Series:
        if pd.api.types.is_numeric_dtype(table[name]) or type(self) is Outcome:
            return columns.as_numbers(table[name])
        # An early visit may hold only one of the two labels.
        both = pd.concat([table[name].astype(object), table[self.name].astype(object)])
        return self.read(both.rename(name))[: len(table)]


class Binary(Outcome):
    """1 for the event and 0 for the other label."""

    contrast = "risk difference"

    @property
    def bounds(self) -> tuple[float, float]:
        return 0.0, 1.0

    @property
    def event_size(self) -> float:
        return 1.0

    @property
    def unit(self) -> str:
        return "in the probability of the good outcome"

    @property
    def description(self) -> str:
        return f"the probability of {self.event}{self._when}"

    @property
    def meaning(self) -> tuple[object, ...]:
        return *super().meaning, self._event_keys

    def read(self, column: pd.Series) -> pd.Series:
        return read_binary(column, self.options.get("event"))

    def summarise(self, values: pd.Series, history: pd.DataFrame) -> dict[str, float]:
        return {"events": int(values.sum()), "mean": values.mean()}

    def size(self, values: pd.Series) -> tuple[int, str]:
        return int(values.value_counts().min()), "patients with the rarer outcome"


class TimeToEvent(Outcome):
    """Event-free time up to the horizon. A competing event costs none of it."""

    directions = ("sooner", "later")
    contrast = "difference in restricted means"

    @property
    def horizon(self) -> float:
        return self.options["horizon"] or 0.0

    @property
    def bounds(self) -> tuple[float, float]:
        return 0.0, self.horizon

    @property
    def event_size(self) -> float:
        return self.horizon / 3**0.5

    @property
    def time_unit(self) -> str:
        return self.options.get("time_unit") or f"units of {self.options['time']}"

    @property
    def until(self) -> str:
        return f"{self.horizon:,g} {self.time_unit}"

    @property
    def unit(self) -> str:
        return f"in event-free {self.time_unit}"

    @property
    def description(self) -> str:
        return f"the restricted mean time free of {self.event} up to {self.until}"

    @property
    def meaning(self) -> tuple[object, ...]:
        return type(self), self._event_keys, self.horizon

    @property
    def later_columns(self) -> list[str]:
        time = self.options["time"]
        return [self.name, *(time if isinstance(time, list) else [str(time)])]

    def sign(self, better: str) -> int:
        if better in Outcome.directions:
            raise InputError(
                f"For a time to event, {better!r} could mean the time or the risk. If the event is "
                "bad, as death is, pass better='later'. If it is good, as recovery is, pass "
                "better='sooner'."
            )
        return super().sign(better)

    def follow_up(self, table: pd.DataFrame, fixed: list[str], better: str) -> FollowUp:
        endings = read_endings(
            table[self.name],
            self.options.get("event"),
            self.options.get("censored"),
            self.options.get("competing"),
            # After another ending, a good event never comes, which is right as it stands.
            strict=better == "later",
        )
        labels = as_labels(table[self.name])
        status = recode(labels, endings.values())
        time = columns.as_times(table, self.options["time"])
        refuse_rows(time, time < 0, "is negative. Correct it")
        known = status.notna() & time.notna()
        if not (status[known] == EVENT).any():
            raise InputError(f"Column {self.name!r} has no events. Name the event with event=.")
        history = pd.DataFrame(np.nan, table.index, ["status", "time"])
        history[known] = np.column_stack(
            survival.at_horizon(status[known].to_numpy(), time[known].to_numpy(), self.horizon)
        )
        free = history["time"].where(history["status"] == EVENT, self.horizon)
        free = free.where(known & (history["status"] != CENSORED)).rename(self.name)

        ended = (history["status"] == status) & (time <= self.horizon)
        marks = {
            f"{label} ({MEANINGS[meaning]})": ended & (labels == label)
            for label, meaning in endings.items()
        }
        marks["event-free at the horizon"] = known & ~ended
        return FollowUp(table, free, history, pd.DataFrame(marks))

    def require_follow_up(self, history: pd.DataFrame, arm: str) -> None:
        status, time = history.dropna().to_numpy().T
        survival.require_followed(status, time, self.horizon, f" in arm {arm!r}")

    def stand_ins(
        self, history: np.ndarray, X: np.ndarray, arm: np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        (status, time), free = history.T, np.empty(len(history))
        for own in (arm == each for each in np.unique(arm)):
            free[own] = self.horizon - survival.stand_ins(
                time[own], status[own], lambda at: self.horizon - at, X[own], 1.0 * rows[own]
            )
        return free

    def summarise(self, values: pd.Series, history: pd.DataFrame) -> dict[str, float]:
        status, time = history.dropna().to_numpy().T
        curve = survival.incidence(time, status)
        lost = np.diff(curve.shares, prepend=0) @ (self.horizon - curve.times)
        return {
            "events": int((status == EVENT).sum()),
            "mean": self.horizon - lost,
            "event_free": 1 - curve.shares[-1],
        }

    def size(self, values: pd.Series) -> tuple[int, str]:
        return int((values < self.horizon).sum()), "events"


def kind_of(table: pd.DataFrame, outcome: str, id: str | None, options: Measurement) -> Outcome:
    """The kind of a trial's outcome, with its columns' names as the table spells them."""
    for option in options:
        require_choice(option, Measurement.__annotations__, "option")
    column = columns.get_column(table, outcome)
    given: dict = {key: value for key, value in options.items() if value is not None}
    if "visit" in given:
        given["visit"] = columns.get_column(table, given["visit"]).name
    if "time" in given:
        whole = given["time"] in list(table.columns)
        names = columns.match_columns(table, [given["time"]] if whole else given["time"])
        require_count(len(names), "The number of columns in time=", 1, 2)
        given["time"] = names if names[1:] else names[0]
        if names[1:]:
            given["time_unit"] = "days"
    if "earlier" in given:
        given["earlier"] = columns.match_columns(table, given["earlier"], [column.name])

    schedule = given.keys() - {"event"}
    if schedule - {"censored", "competing", "time_unit"} == {"time", "horizon"}:
        kind: type[Outcome] = TimeToEvent
    elif schedule in (set(), {"earlier"}) or (schedule - {"visits"} == {"visit", "at"} and id):
        kind = Binary if "event" in given or _is_binary(column) else Outcome
    else:
        raise InputError(
            "A time to event needs time and horizon. Repeated visits need id, visit and at; or "
            "earlier alone, in a wide file."
        )
    label = table.attrs.get("labels", {}).get(column.name, "")
    return kind(column.name, label, id, Measurement(**given))


def _is_binary(column: pd.Series) -> bool:
    if pd.api.types.is_numeric_dtype(column):
        return column.nunique() == 2
    levels = list(as_labels(column).cat.categories)
    return len(levels) == 2 or {"yes", "no"} <= set(answers(levels))
