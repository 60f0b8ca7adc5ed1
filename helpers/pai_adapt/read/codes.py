"""Numbers that stand for "missing": declared by the user, or found by their looks."""

import re

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pai_adapt.errors import InputError, refuse_suspect
from pai_adapt.read import columns

CONVENTIONAL = re.compile(r"-[789]|-?(66+|77+|88+|9+[6789]|99+\.9+)")


def parse_declared(entries: columns.Names) -> list[tuple[str, str]]:
    """A column pattern and a code for each entry.

    >>> parse_declared("-99,age:999")
    [('*', '-99'), ('age', '999')]
    """
    declared: list[tuple[str, str]] = []
    for entry in columns.as_list(entries):
        pattern, _, code = str(entry).rpartition(":")
        if not pattern and declared and declared[-1][0] != "*":
            raise InputError(
                f"The missing code {code} could be meant for {declared[-1][0]!r} or for every "
                f"column. Write {declared[-1][0]}:{code}, or list it first."
            )
        declared.append((pattern or "*", code))
    return declared


def blank_declared(table: pd.DataFrame, declared: list[tuple[str, str]]) -> None:
    """Make the declared codes missing, and count them per column in ``attrs["blanked"]``."""
    counts = dict(table.attrs.get("blanked", {}))
    for pattern, code in declared:
        for position, (name, column) in enumerate(table.items()):
            if not columns.fits_pattern(name, pattern):
                continue
            spellings = [pd.to_numeric(code, errors="coerce")]
            if not pd.api.types.is_numeric_dtype(column):
                wanted = columns.same_label(code)
                spellings = [v for v in column.dropna().unique() if columns.same_label(v) == wanted]
            if (is_code := column.isin(spellings) & column.notna()).any():
                table.isetitem(position, column.mask(is_code))
                counts[name] = counts.get(name, 0) + int(is_code.sum())
    if counts:
        table.attrs["blanked"] = counts


def refuse_undeclared(column: pd.Series, genuine: ArrayLike = ()) -> None:
    """Stop at a conventional code that is far from the other values, and from `genuine` ones."""
    values = pd.to_numeric(pd.Series(column.dropna().unique().tolist()), errors="coerce").dropna()
    values = values.to_numpy(dtype=float)
    is_code = np.abs(values * 100 - np.rint(values * 100)) < 1e-6
    is_code[is_code] = [bool(CONVENTIONAL.fullmatch(columns.label(v))) for v in values[is_code]]
    others = np.append(values[~is_code], genuine)
    if column.dtype == "category" and not len(others):
        others = np.zeros(1)  # A code among words.
    for code in values[is_code] if len(others) else []:
        gap = max(code - others.max(), others.min() - code)
        if gap > np.ptp(others) * (1 if abs(code) < 100 else 0.5) or code < 0 <= others.min():
            declaration = f"{column.name}:{columns.label(code)}"
            refuse_suspect(
                column.name,
                f"holds {columns.label(code)}, far from all its other values. If that means "
                f"missing, read the file with missing_codes={declaration!r}",
            )
