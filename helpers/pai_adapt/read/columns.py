"""Find columns by name or pattern, and read one as numbers."""

import fnmatch
import re
from collections.abc import Hashable, Iterable
from typing import Any

import numpy as np
import pandas as pd

from pai_adapt.errors import InputError, listing, refuse_rows, require_choice
from pai_adapt.read.labels import as_labels, recode, same_label

Label = str | float | bool
# One name, a list of them, or "a,b,c".
Names = Label | Iterable[Hashable] | None
MAX_THRESHOLDS = 2_001


def as_numbers(column: pd.Series, advice: str = "") -> pd.Series:
    """Floats with NaN for missing. Text and infinities are refused with their row."""
    if pd.api.types.is_numeric_dtype(column):
        numbers = column.astype(float)
    else:
        labels = as_labels(column)
        numbers = recode(labels, pd.to_numeric(labels.cat.categories, errors="coerce"))
        wrong = numbers.isna() & labels.notna()
        fix = "Keep only the number, or leave the cell empty if it is missing"
        if value_labels(column):
            fix = f"If it is a value label, read the file with keep_codes={column.name!r}"
        elif labels[wrong].astype(str).str.fullmatch(r"\d+,\d+").all():
            fix = 'If its comma is a decimal mark, read the file with decimal=","'
        refuse_rows(column, wrong, f"is not a number. {fix}{advice}")
    refuse_rows(column, np.isinf(numbers.to_numpy()), "is infinite. Correct it or empty the cell")
    return numbers


def as_dates(column: pd.Series) -> pd.Series:
    """Text such as 03/04/2020 is read only if some date in it shows which part is the day."""
    if pd.api.types.is_datetime64_any_dtype(column):
        return column
    text = as_labels(column).astype(object)
    parts = text.str.extract(r"^(\d\d?)([-/.])(\d\d?)\2\d{2,4}").dropna()
    day_first = (parts[0].astype(int) > 12).any() or (parts[1] == ".").any()
    if len(parts) and day_first == (parts[2].astype(int) > 12).any():
        row = parts.index[0]
        raise InputError(
            f"Column {column.name!r}, row {row}: in {text[row]!r} the day or the month may come "
            "first. Write the dates as 2020-12-31."
        )
    dates = pd.to_datetime(text, format="ISO8601", errors="coerce")
    dates = dates.fillna(
        pd.to_datetime(text[dates.isna()], format="mixed", dayfirst=day_first, errors="coerce")
    )
    bare_number = text.str.fullmatch(r"[-\d]{1,7}|[\d.]+e?", na=False)
    wrong = text.notna() & (dates.isna() | (bare_number & ~text.index.isin(parts.index)))
    refuse_rows(column, wrong, "is not a whole date. Write it as 2020-12-31")
    return dates


def as_times(table: pd.DataFrame, names: Any) -> pd.Series:
    """Follow-up times: one column of numbers, or the days from one column of dates to another."""
    start, *end = as_list([names] if names in list(table.columns) else names)
    if not end:
        return as_numbers(
            get_column(table, start), ". For two columns of dates, name both with time="
        )
    first, last = (get_column(table, name) for name in (start, end[0]))
    return ((as_dates(last) - as_dates(first)) / pd.Timedelta(days=1)).rename(last.name)


def as_thresholds(thresholds: Names) -> np.ndarray:
    """Probabilities, rounded so that 0.1 + 0.2 is 0.3. The default is 0.01 to 0.99."""
    if thresholds is None:
        return np.arange(1, 100) / 100
    try:
        values = np.asarray(as_list(thresholds), dtype=float).round(12)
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


def value_labels(column: pd.Series) -> dict[str, str]:
    """The label of each code, if the column's file gave any."""
    return column.attrs.get("value_labels", {}).get(column.name, {})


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
    if names is None:
        return []
    return list(names) if isinstance(names, Iterable) else [names]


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
