"""Read one column, however it was typed, as numbers or as labels."""

import fnmatch
import re
import unicodedata
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from pai_adapt.errors import InputError, listing, require_choice

Label = str | float | bool
# One name, a list of them, or "a,b,c".
Names = Label | Iterable[Hashable] | None

# "None" is absent on purpose: it is a common name for an arm or a category.
MISSING_WORDS = {"", ".", "na", "n/a", "nan", "<na>", "#n/a", "#null!", "null"}
YES_WORDS = {"1", "yes", "y", "true"}
NO_WORDS = {"0", "no", "n", "false"}
# A short count whose last answer is open, such as 0, 1, 2, 3+, is a set of categories.
OPEN_BAND, MAX_BANDS = r"[<>≤≥]=? ?\d+|\d+ ?\+", 12


def label(value: object) -> str:
    """Spell a value as a label, so that 1, 1.0 and " 1 " are the same."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return " ".join(str(value).split())


def same_label(value: object) -> str:
    """The form in which two labels are compared."""
    return unicodedata.normalize("NFKC", label(value)).casefold()


def as_labels(column: pd.Series) -> pd.Series:
    """Categories in alphabetical order, with spellings that differ in case or padding merged."""
    codes, values = pd.factorize(column)
    commonest_first = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")
    spelling: dict[str, str] = {}
    for position in commonest_first:
        spelling.setdefault(same_label(values[position]), label(values[position]))
    keys = sorted(spelling.keys() - MISSING_WORDS)
    new_codes = np.append(pd.Index(keys).get_indexer([same_label(v) for v in values]), -1)
    labels = pd.Categorical.from_codes(new_codes[codes], [spelling[key] for key in keys])
    return pd.Series(labels, index=column.index, name=column.name)


def as_numbers(column: pd.Series) -> pd.Series:
    """Floats with NaN for missing. Text and infinities are refused with their row."""
    if types.is_numeric_dtype(column):
        numbers = column.astype(float)
    else:
        labels = as_labels(column).astype(object)
        numbers = pd.to_numeric(labels, errors="coerce").astype(float)
        advice = "Correct it, or leave the cell empty if it is missing"
        if isinstance(column.dtype, pd.CategoricalDtype):
            advice = f"If it is a value label, read the file with keep_codes={column.name!r}"
        refuse_rows(column, numbers.isna() & labels.notna(), f"is not a number. {advice}")
    refuse_rows(
        column, np.isinf(numbers.to_numpy()), "is infinite. Correct it or leave the cell empty"
    )
    return numbers


def holds_numbers(column: pd.Series) -> bool:
    """Whether a column is meant to be numeric, stray words notwithstanding."""
    if types.is_numeric_dtype(column):
        return True
    if isinstance(column.dtype, pd.CategoricalDtype):
        return False
    counts = as_labels(column).value_counts()
    numeric = pd.to_numeric(counts.index.astype(str).str.replace(",", "."), errors="coerce").notna()
    words = counts[~numeric]
    bands = words.index.astype(str).str.fullmatch(OPEN_BAND) & (words > 1)
    if len(words) and bands.all() and len(counts) <= MAX_BANDS:
        return False
    return bool(counts[numeric].sum() > counts.sum() / 2)


def recode(labels: pd.Series, values: Sequence[float]) -> pd.Series:
    """Numbers in place of categories, from a value per category."""
    return pd.Series(np.array([*values, np.nan])[labels.cat.codes], labels.index, name=labels.name)


def refuse_rows(column: pd.Series, bad: np.ndarray | pd.Series, problem: str) -> None:
    """Raise for the first bad row, naming the column, the row and the value."""
    positions = np.flatnonzero(bad)
    if len(positions):
        row, value = column.index[positions[0]], column.iloc[positions[0]]
        shown = "the value" if pd.isna(value) else listing([value])
        more = f" The same goes for {len(positions) - 1} more." if len(positions) > 1 else ""
        raise InputError(f"Column {column.name!r}, row {row}: {shown} {problem}.{more}")


def get_column(table: pd.DataFrame, name: Hashable) -> pd.Series:
    """The column with this name; case and padding are ignored if no name matches exactly."""
    matches = [column for column in table.columns if column == name] or [
        column for column in table.columns if same_label(column) == same_label(name)
    ]
    if not matches:
        require_choice(name, table.columns, "column")
    if len(matches) > 1:
        raise InputError(
            f"{len(matches)} columns are called {name!r}. Rename or remove the others."
        )
    return table[matches[0]]


def as_list(names: Names) -> list[Any]:
    """A list from a list, from "a,b,c" or from one value."""
    if isinstance(names, str):
        return [name.strip() for name in names.split(",") if name.strip()]
    return [] if names is None else list(names) if isinstance(names, Iterable) else [names]


def fits_pattern(name: object, pattern: object) -> bool:
    """Only * and ? are wildcards: brackets are common in real column names."""
    return fnmatch.fnmatchcase(same_label(name), same_label(pattern).replace("[", "[[]"))


def is_listed(name: object, patterns: Names) -> bool:
    return any(fits_pattern(name, pattern) for pattern in as_list(patterns))


def present_in(table: pd.DataFrame, patterns: Names) -> list[Any]:
    """Those of the names and patterns that match a column."""
    return [each for each in as_list(patterns) if any(fits_pattern(name, each) for name in table)]


def match_columns(
    table: pd.DataFrame, patterns: Names, reserved: Iterable[Hashable] = ()
) -> list[Any]:
    """Expand names and patterns such as "bl_*". A pattern never takes a reserved column."""
    free = [column for column in table.columns if column not in set(reserved)]
    matched = []
    for pattern in as_list(patterns):
        if pattern in table.columns or not re.search(r"[*?]", str(pattern)):
            matched.append(get_column(table, pattern).name)
            continue
        found = [name for name in free if fits_pattern(name, pattern)]
        if not found:
            raise InputError(
                f"The pattern {pattern!r} matches no column. Correct or remove it. "
                f"The columns are: {listing(free, 20)}."
            )
        matched += found
    return list(dict.fromkeys(matched))


def amounts_by_name(entries: Names, table: pd.DataFrame, what: str) -> dict[str, float]:
    """Read "0.01" as an amount for every column, and "new:0.01" as one for some."""
    amounts: dict[str, float] = {}
    for entry in as_list(entries):
        pattern, _, amount = str(entry).rpartition(":")
        number = as_numbers(pd.Series([amount], name=what)).item()
        amounts |= dict.fromkeys(match_columns(table, [pattern or "*"]), number)
    return amounts
