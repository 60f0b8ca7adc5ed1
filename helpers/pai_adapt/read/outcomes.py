"""The kinds of outcome. Each reads its column, and holds all that differs between kinds."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from pai_adapt.errors import InputError, listing, require_choice
from pai_adapt.read import columns
from pai_adapt.read.columns import Label, Names
from pai_adapt.read.labels import answers, as_labels, find, recode, refuse_near_misses, same_label
from pai_adapt.read.survival import CENSORED, EVENT, NO_EVENT

LIKE_CENSORING = "lost|ltfu|withdr|drop|alive|censor|unknown|moved"
# In CDISC's CNSR and its kin, 1 means that there was no event.
FLAGS_CENSORING = r"(?i)cnsr|censor|(^|_)cens($|_)"


@dataclass(frozen=True)
class Outcome:
    """A continuous outcome. The other kinds override what differs."""

    name: str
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
    def unit(self) -> str:
        """What a gain is measured in."""
        return f"in units of {self.name!r}"

    @property
    def description(self) -> str:
        return self.name

    @property
    def options(self) -> dict[str, Any]:
        """The arguments of `Trial.from_frame` that give this kind."""
        return {name: value for name, value in vars(self).items() if name != "name"}

    def better(self, sign: int) -> str:
        """The value of `better` for which multiplying by `sign` makes the outcome a loss."""
        return "lower" if sign * self.direction > 0 else "higher"

    def size(self, values: pd.Series) -> tuple[int, str]:
        """The count that limits how much can be learnt, and what it counts."""
        return len(values), "patients"

    def summarise(self, values: pd.Series, history: np.ndarray) -> dict[str, float]:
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
            self._refuse_censoring_flag()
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
        return recode(labels, self._is_event(column, levels))

    def _is_event(self, column: pd.Series, levels: list[str]) -> np.ndarray:
        if self.event is None:
            self._refuse_censoring_flag()
            return find(levels, ["yes"]) == 0
        return _named(column, levels, [self.event])

    def _refuse_censoring_flag(self) -> None:
        if re.search(FLAGS_CENSORING, str(self.name)):
            raise InputError(
                f"In a column called {self.name!r}, 1 usually means censored, as in CDISC files. "
                "If it does, pass event=0 and censored=1. If 1 is the event, pass event=1."
            )

    @property
    def meaning(self) -> tuple[object, ...]:
        return type(self), answers(["yes" if self.event is None else self.event, "yes"])[0]

    @property
    def unit(self) -> str:
        return "in the probability of the good outcome"

    @property
    def description(self) -> str:
        return (
            f"the probability of {self.name} = {'1 or yes' if self.event is None else self.event}"
        )

    def size(self, values: pd.Series) -> tuple[int, str]:
        return int(values.value_counts().min()), "patients with the rarer outcome"

    def summarise(self, values: pd.Series, history: np.ndarray) -> dict[str, float]:
        return {"events": int(values.sum()), "mean": values.mean()}

    def interval(self, values: np.ndarray) -> np.ndarray:
        """Jeffreys' interval, which stays between 0 and 1."""
        events = np.rint(values.sum())
        return special.betaincinv(events + 0.5, len(values) - events + 0.5, [0.025, 0.975])

    def restate(self, effect: float) -> dict[str, float]:
        return {"nnt": 1 / abs(effect) if effect else np.nan}


@dataclass(frozen=True)
class TimeToEvent(Binary):
    """How follow-up ended: `EVENT`, `CENSORED`, or `NO_EVENT` for an event that competes."""

    censored: Names = None

    def read(self, column: pd.Series) -> pd.Series:
        return recode(as_labels(column), self.endings(column).values())

    def endings(self, column: pd.Series) -> dict[str, int]:
        """What each label in the column stands for."""
        labels = as_labels(column)
        levels, holds = (
            list(labels.cat.categories),
            f"Column {self.name!r} holds {listing(labels.cat.categories)}.",
        )
        is_event, named = self._is_event(column, levels), columns.as_list(self.censored)
        ends = (find(levels, ["0", "no", "censored"]) >= 0) & ~is_event
        if named:
            ends = _named(column, levels, [value for value in named if same_label(value) != "0"])
            ends |= (find(levels, ["0"]) == 0) & ("0" in map(same_label, named))
        others = " ".join(map(same_label, np.array(levels)[~is_event & ~ends]))
        if others and self.event is None:
            raise InputError(f"{holds} Pass event= with the one of interest; others then compete.")
        if (is_event & ends).any():
            raise InputError(f"{holds} event and censored must name different values.")
        if others and not named and (not ends.any() or re.search(LIKE_CENSORING, others)):
            raise InputError(
                f"{holds} Pass censored= with those that mean censored, or censored=0 if none does."
            )
        if others:
            refuse_near_misses(labels[~labels.isin(named)], 0.8, 0.2)
        return dict(
            zip(levels, np.select([is_event, ends], [EVENT, CENSORED], NO_EVENT), strict=True)
        )


KINDS = [Outcome, Binary]


def kind_of(column: pd.Series, event: Label | None) -> Outcome:
    """The kind of a trial's outcome."""
    if pd.api.types.is_numeric_dtype(column):
        binary = column.nunique() == 2
    else:
        levels = list(as_labels(column).cat.categories)
        binary = len(levels) == 2 or {"yes", "no"} <= set(answers(levels))
    return Binary(column.name, event) if binary or event is not None else Outcome(column.name)


def _named(column: pd.Series, levels: list[str], values: list[Label]) -> np.ndarray:
    """Mark the levels that the values name, by their labels or by their codes."""
    marks, spelt = np.zeros(len(levels), dtype=bool), columns.value_labels(column)
    for value in values:
        found = find([value, spelt.get(same_label(value), value)], levels).max()
        if found < 0:
            require_choice(value, levels, f"value in column {column.name!r}:")
        marks[found] = True
    return marks
