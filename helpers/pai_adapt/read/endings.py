"""Which of a column's labels are the event, which mean censored, and which compete."""

import re

import numpy as np
import pandas as pd

from pai_adapt.errors import InputError, listing, require_choice
from pai_adapt.read import columns
from pai_adapt.read.columns import Names
from pai_adapt.read.labels import answers, as_labels, find, recode, refuse_near_misses, same_label
from pai_adapt.stats.survival import CENSORED, EVENT, NO_EVENT

LIKE_CENSORING = "lost|ltfu|withdr|drop|alive|censor|unknown|moved"
# In CDISC's CNSR and its kin, 1 means that there was no event.
FLAGS_CENSORING = r"(?i)cnsr|censor|(^|_)cens($|_)"
MEANINGS = {EVENT: "the event", NO_EVENT: "a competing event", CENSORED: "censored"}


def read_binary(column: pd.Series, event: Names) -> pd.Series:
    """1 for the event and 0 for the other label."""
    plain = isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf"
    if plain and event is None and ((column.values == 0) | (column.values == 1)).all():
        _refuse_censoring_flag(column)
        return column.astype(float)  # The usual case needs no labels, which cost time.
    labels = as_labels(column)
    levels = list(labels.cat.categories)
    if len(levels) > 2:
        raise InputError(
            f"Column {column.name!r} must have two values, but has {len(levels)}: "
            f"{listing(levels)}. Correct them, or declare one missing with missing_codes=."
        )
    if event is None and not set(answers([*levels, "yes"])) <= {"yes", "no"}:
        raise InputError(
            f"Column {column.name!r} holds {listing(levels)}. Say which one is the event, for "
            f"example event={levels[-1]!r}."
        )
    return recode(labels, _events(column, levels, event))


def read_endings(
    column: pd.Series, event: Names, censored: Names, competing: Names = None, strict: bool = False
) -> dict[str, int]:
    """What each label stands for. One that nobody placed competes, or stops a `strict` reading."""
    labels = as_labels(column)
    levels = list(labels.cat.categories)
    holds = f"Column {column.name!r} holds {listing(levels)}."
    is_event = _events(column, levels, event)
    competes = _named(column, levels, competing)
    if censored is None:
        ends = np.isin(answers(levels), ["0", "no", "censored"]) & ~is_event & ~competes
    else:
        ends = _named(column, levels, censored, optional="0")
    if (1 * is_event + ends + competes > 1).any():
        raise InputError(f"{holds} event, censored and competing must name different values.")
    others = np.array(levels)[~(is_event | ends | competes)].tolist()
    if others and event is None:
        raise InputError(f"{holds} Name the one or ones of interest with event=.")
    if others and strict:
        raise InputError(
            f"{holds} Say what {listing(others)} counts as. If it is bad too, as death is, add it "
            "to event=; otherwise an arm that causes it would seem to prevent the event. If the "
            "patient was only lost from sight, add it to censored=. If it ends the risk and does "
            "no harm, name it with competing=."
        )
    sounds_censored = re.search(LIKE_CENSORING, same_label(" ".join(others)))
    if others and censored is None and (sounds_censored or not ends.any()):
        raise InputError(
            f"{holds} Pass censored= with those that mean censored, or censored=0 if none does."
        )
    if others:
        refuse_near_misses(labels[~labels.isin(np.array(levels)[ends])], 0.8, 0.2)
    return dict(zip(levels, np.select([is_event, ends], [EVENT, CENSORED], NO_EVENT), strict=True))


def _events(column: pd.Series, levels: list[str], event: Names) -> np.ndarray:
    if event is None:
        _refuse_censoring_flag(column)
        return find(levels, ["yes"]) == 0
    return _named(column, levels, event)


def _refuse_censoring_flag(column: pd.Series) -> None:
    if re.search(FLAGS_CENSORING, str(column.name)):
        raise InputError(
            f"In a column called {column.name!r}, 1 usually means censored, as in CDISC files. "
            "If it does, pass event=0 and censored=1. If 1 is the event, pass event=1."
        )


def _named(column: pd.Series, levels: list[str], names: Names, optional: str = "") -> np.ndarray:
    """Mark the levels that are named, by their labels or by their codes."""
    marks, spelt = np.zeros(len(levels), dtype=bool), columns.value_labels(column)
    # One label may itself hold a comma.
    for value in [names] if names in levels else columns.as_list(names):
        found = find([value, spelt.get(same_label(value), value)], levels).max()
        if found >= 0:
            marks[found] = True
        elif same_label(value) != optional:
            require_choice(value, levels, f"value in column {column.name!r}:")
    return marks
