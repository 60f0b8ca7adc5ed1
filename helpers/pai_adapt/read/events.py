"""Which of a column's labels is the event, which mean censored, and which compete."""

import re

import numpy as np
import pandas as pd

from pai_adapt.errors import InputError, listing, require_choice
from pai_adapt.read import columns
from pai_adapt.read.columns import Label, Names
from pai_adapt.read.labels import as_labels, find, refuse_near_misses, same_label
from pai_adapt.read.survival import CENSORED, EVENT, NO_EVENT

LIKE_CENSORING = "lost|ltfu|withdr|drop|alive|censor|unknown|moved"
# In CDISC's CNSR and its kin, 1 means that there was no event.
FLAGS_CENSORING = r"(?i)cnsr|censor|(^|_)cens($|_)"


def read_endings(column: pd.Series, event: Label | None, censored: Names) -> dict[str, int]:
    """What each label in the column stands for."""
    labels = as_labels(column)
    levels = list(labels.cat.categories)
    holds = f"Column {column.name!r} holds {listing(labels.cat.categories)}."
    is_event, named = mark_event(column, levels, event), columns.as_list(censored)
    ends = (find(levels, ["0", "no", "censored"]) >= 0) & ~is_event
    if named:
        ends = _named(column, levels, [value for value in named if same_label(value) != "0"])
        ends |= (find(levels, ["0"]) == 0) & ("0" in map(same_label, named))
    others = " ".join(map(same_label, np.array(levels)[~is_event & ~ends]))
    if others and event is None:
        raise InputError(f"{holds} Pass event= with the one of interest; others then compete.")
    if (is_event & ends).any():
        raise InputError(f"{holds} event and censored must name different values.")
    if others and not named and (not ends.any() or re.search(LIKE_CENSORING, others)):
        raise InputError(
            f"{holds} Pass censored= with those that mean censored, or censored=0 if none does."
        )
    if others:
        refuse_near_misses(labels[~labels.isin(named)], 0.8, 0.2)
    return dict(zip(levels, np.select([is_event, ends], [EVENT, CENSORED], NO_EVENT), strict=True))


def mark_event(column: pd.Series, levels: list[str], event: Label | None) -> np.ndarray:
    if event is None:
        refuse_censoring_flag(column)
        return find(levels, ["yes"]) == 0
    return _named(column, levels, [event])


def refuse_censoring_flag(column: pd.Series) -> None:
    if re.search(FLAGS_CENSORING, str(column.name)):
        raise InputError(
            f"In a column called {column.name!r}, 1 usually means censored, as in CDISC files. "
            "If it does, pass event=0 and censored=1. If 1 is the event, pass event=1."
        )


def _named(column: pd.Series, levels: list[str], values: list[Label]) -> np.ndarray:
    """Mark the levels that the values name, by their labels or by their codes."""
    marks, spelt = np.zeros(len(levels), dtype=bool), columns.value_labels(column)
    for value in values:
        found = find([value, spelt.get(same_label(value), value)], levels).max()
        if found < 0:
            require_choice(value, levels, f"value in column {column.name!r}:")
        marks[found] = True
    return marks
