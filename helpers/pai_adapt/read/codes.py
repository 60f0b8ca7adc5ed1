"""Numbers that stand for "missing": declared by the user, or found by their looks."""

import re

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from pai_adapt.errors import InputError, refuse_suspect
from pai_adapt.read import columns, labels

CONVENTIONAL = re.compile(r"-[1-9]|[789]|-?(66+|77+|88+|9+[6789]|99+\.9+)")
SAYS_MISSING = re.compile(
    r"(?i)\b(missing|refus(ed|al)|declined to \w+|unknown|n\.?/?a|"
    r"no (answer|data|information|response)|"
    r"(do ?n.?t|do(es)? not|not) know\w*|prefer not|keine angabe|unbekannt|"
    r"not (assessed|applicable|answered|asked|available|collected|done|measured|recorded|stated))\b"
)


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


def is_code(column: pd.Series, codes: list[str]) -> np.ndarray:
    """Mark the cells that hold one of the codes, also if it was stored in single precision."""
    if pd.api.types.is_numeric_dtype(column):
        numbers = np.asarray(pd.to_numeric(codes, errors="coerce"), dtype=float)
        return (
            column.isin([*numbers, *numbers.astype(np.float32).tolist()]).to_numpy()
            & column.notna().to_numpy()
        )
    spellings, wanted = column.dropna().unique(), set(map(labels.same_label, codes))
    return column.isin([each for each in spellings if labels.same_label(each) in wanted]).to_numpy()


def refuse_said_missing(column: pd.Series) -> None:
    """Stop at a value that would count as a score or an arm, but is labelled as missing."""
    named = columns.value_labels(column)
    for value in column.dropna().unique() if named or column.dtype == "category" else []:
        code = labels.label(value)
        if SAYS_MISSING.match(text := named.get(code, code)):
            refuse_suspect(
                column.name,
                f"holds {text!r}, first in row {column.index[column == value][0]}. If that means "
                f"missing, read the file with missing_codes={f'{column.name}:{text}'!r}",
            )


def refuse_undeclared(column: pd.Series, genuine: ArrayLike = ()) -> None:
    """Stop at a conventional code that is far from the other values, and from `genuine` ones."""
    counts = column.value_counts()
    counts.index = pd.to_numeric(counts.index.astype(object), errors="coerce").astype(float)
    counts = counts[counts.index.notna() & (counts > 0)].sort_index()
    ends = {v: f"{v:.7g}" for v in [*counts.index[:9], *counts.index[-6:]]}
    found = {value: text for value, text in ends.items() if CONVENTIONAL.fullmatch(text)}
    among_words = column.dtype == "category" and len(found) == len(counts)
    for code, text in found.items():
        # Other codes do not count as values. Small numbers do, unless a few stand together.
        kin = [v for v in found if abs(v) <= 9 and v * code > 0 and (abs(v) > 6 or abs(code) < 7)]
        kin = kin if abs(code) <= 9 and len(kin) <= 3 else []
        rest = counts.drop(list({code, *kin, *(v for v in found if abs(v) > 9)}))
        others = np.concatenate([rest.index, np.ravel(genuine)])
        if among_words and abs(code) > 9:
            others = np.append(others, 0)
        if not len(others):
            continue
        gap, below_zero = max(code - others.max(), others.min() - code), code < 0 <= others.min()
        if 0 < code <= 9:  # A count tails off towards its largest values. A scale ends abruptly.
            suspect = (
                gap >= 3
                and counts[code] < counts.sum() / 4
                and rest[-1:].sum() >= max(10, 0.1 * counts.sum())
                and others.max() <= 5
                and others.min() >= 0
            )
        elif -7 < code < 0:
            labelled = text in columns.value_labels(column)
            heaped = len(rest) > 5 and (
                gap > 1 - code or counts[code] > max(4, rest.iloc[:3].sum())
            )
            suspect = below_zero and len(rest) > 3 and (labelled or heaped)
        else:
            # A lone 88 at the end of a long tail, as of days in hospital, is as likely a value.
            long_tail = 15 < others.max() > 4 * np.median(np.repeat(counts.index, counts))
            reach = 0.5 if abs(code) > 99 else 4 if long_tail and counts[code] == 1 else 1
            suspect = below_zero or gap > reach * np.ptp(others)
        if suspect:
            row = column.index[is_code(column, [text])][0]
            refuse_suspect(
                column.name,
                f"holds {text}, first in row {row}, far from all its other values. If that means "
                f"missing, read the file with missing_codes={f'{column.name}:{text}'!r}",
            )
