"""Mistakes in one column: missing codes, misspelt labels and slips of the finger."""

import numpy as np
import pandas as pd

from pai_adapt.errors import refuse_suspect
from pai_adapt.read import codes, labels
from pai_adapt.read.labels import label

# How often a tail as heavy as Pareto's may open so wide a gap, judged from this many values.
CHANCE, TAIL = 1e-4, 25
MAX_CODE = 20


def refuse_mistakes(column: pd.Series, decisive: bool = False) -> None:
    """Stop at a missing code or a slip. A `decisive` column, as the arm is, forgives less."""
    nominal = column.dtype == "category" and not column.cat.ordered
    if decisive or not nominal:
        codes.refuse_said_missing(column)
    codes.refuse_undeclared(column)
    if nominal:
        labels.refuse_doubtful_spellings(column)
        likeness, rarity = (0.66, 0.2) if decisive else (0.85, 0.03)
        labels.refuse_near_misses(column, likeness, rarity)
    elif column.dtype != "category":
        refuse_slips(column)
        if decisive:
            refuse_third_value(column)


def refuse_slips(column: pd.Series) -> None:
    """Stop at one or two values that lie further from the rest than the rest spreads."""
    values = np.sort(column.dropna().to_numpy(float))
    distinct = np.unique(values)
    # Small whole numbers are codes or grades, and one of them may well be rare.
    are_codes = np.isin(distinct, range(-MAX_CODE, MAX_CODE + 1)).all()
    if len(values) < 20 or len(distinct) < 3 or are_codes:
        return
    step = float(np.median(np.diff(distinct)[: max(len(distinct) // 2, 1)]))
    for sign, outliers in [(1, 1), (-1, 1), (1, 2)]:
        x = sign * values[::sign]
        rest, value = x[:-outliers], x[-outliers]
        if value - rest[-1] < np.ptp(rest) or not np.ptp(rest):
            continue
        # Zeros say nothing about the tail of costs or counts.
        body = sign * rest[rest != 0]
        origin = abs(np.median(body)) if body.min() < 0 else step / 2
        stretched = sign * np.arcsinh(np.append(body[-TAIL - 1 :], sign * value) / origin)
        blur = abs(np.arcsinh((sign * rest[-1] + step / 2) / origin) - sign * stretched[-2])
        k, gap = max(len(stretched) - 2, 1), outliers * (stretched[-1] - stretched[-2])
        excess = max((stretched[1:-1] - stretched[0]).sum() / k, blur)
        if (1 + gap / excess / k) ** -k < CHANCE / outliers**3:
            row, ends = column.index[column == sign * value][0], np.sort(sign * rest[[0, -1]])
            refuse_suspect(
                column.name,
                f"holds {label(sign * value)} in row {row}, while the others run from "
                f"{ends[0]:g} to {ends[1]:g}. Correct it, or empty the cell",
            )


def refuse_third_value(column: pd.Series) -> None:
    """Stop if a stray value or two would turn a yes-or-no outcome into a score."""
    counts = column.value_counts()
    if len(counts) == 3 and counts.iloc[2] <= 2 and counts.iloc[1] >= 10:
        refuse_suspect(
            column.name,
            f"holds {label(counts.index[2])} in row {column.index[column == counts.index[2]][0]}, "
            "and otherwise only two values. Correct it, or empty the cell",
        )
