"""The kinds of outcome. Each reads its column, and holds all that differs between kinds."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pai_adapt.errors import InputError, listing, require_choice
from pai_adapt.read import columns
from pai_adapt.read.columns import NO_WORDS, YES_WORDS, Label, Names, same_label
from pai_adapt.read.survival import CENSORED, EVENT, NO_EVENT

CENSORED_WORDS = NO_WORDS | {"censored", "censor"}
LIKE_CENSORING = "lost|ltfu|withdr|drop|alive|censor|unknown|moved"


@dataclass(frozen=True)
class Outcome:
    """A continuous outcome. The other kinds override what differs."""

    name: str
    bounds = (-np.inf, np.inf)

    def read(self, column: pd.Series) -> pd.Series:
        return columns.as_numbers(column)

    @property
    def unit(self) -> str:
        """What a gain is measured in."""
        return f"in units of {self.name!r}"

    @property
    def description(self) -> str:
        return self.name

    def size(self, values: pd.Series) -> tuple[int, str]:
        """The count that limits how much can be learnt, and what it counts."""
        return len(values), "patients"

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
            return column.astype(float)  # The usual case needs no labels, which cost time.
        labels = columns.as_labels(column)
        seen, held = [*map(same_label, labels.cat.categories)], listing(labels.cat.categories)
        if self.event is None and set(seen) <= YES_WORDS | NO_WORDS:
            events = YES_WORDS
        elif len(seen) > 2:
            raise InputError(
                f"Column {self.name!r} must have two values, but has {len(seen)}: {held}. "
                "Recode it as event or no event."
            )
        elif self.event is None:
            raise InputError(
                f"Column {self.name!r} holds {held}. Say which one is the event, for example "
                f"event={labels.cat.categories[-1]!r}."
            )
        else:
            require_choice(same_label(self.event), seen, f"event for column {self.name!r}:")
            events = {same_label(self.event)}
        return columns.recode(labels, [value in events for value in seen])

    @property
    def unit(self) -> str:
        return "in the probability of the good outcome"

    @property
    def description(self) -> str:
        return f"the rate of the event {self.name} = {self.event or '1 or yes'}"

    def size(self, values: pd.Series) -> tuple[int, str]:
        return int(values.value_counts().min()), "patients with the rarer outcome"


@dataclass(frozen=True)
class TimeToEvent(Binary):
    """How follow-up ended: `EVENT`, `CENSORED`, or `NO_EVENT` for an event that competes."""

    censored: Names = None

    def read(self, column: pd.Series) -> pd.Series:
        return columns.recode(columns.as_labels(column), list(self.endings(column).values()))

    def endings(self, column: pd.Series) -> dict[str, int]:
        """What each label in the column stands for."""
        labels = list(columns.as_labels(column).cat.categories)
        seen, holds = set(map(same_label, labels)), f"Column {self.name!r} holds {listing(labels)}."
        if self.event is None and not seen <= YES_WORDS | CENSORED_WORDS:
            raise InputError(f"{holds} Pass event= with the one of interest; others then compete.")
        events = YES_WORDS if self.event is None else {same_label(self.event)}
        named = set(map(same_label, columns.as_list(self.censored)))
        for value in [*(named - {"0"}), *([] if self.event is None else events)]:
            require_choice(value, sorted(seen), f"ending in column {self.name!r}:")
        if events & named:
            raise InputError(f"{holds} event and censored must name different values.")
        ends = named or CENSORED_WORDS - events
        others = " ".join(seen - events - ends)
        if others and not named and (not ends & seen or re.search(LIKE_CENSORING, others)):
            raise InputError(
                f"{holds} Pass censored= with those that mean censored, or censored=0 if none does."
            )
        roles = dict.fromkeys(ends, CENSORED) | dict.fromkeys(events, EVENT)
        return {label: roles.get(same_label(label), NO_EVENT) for label in labels}


def kind_of(column: pd.Series, event: Label | None) -> Outcome:
    """The kind of a trial's outcome."""
    if event is None and columns.as_labels(column).nunique() != 2:
        return Outcome(column.name)
    return Binary(column.name, event)
