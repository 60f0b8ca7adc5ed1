"""Several visits: a row per patient from a long file."""

import re

import numpy as np
import pandas as pd

from pai_adapt.errors import InputError, listing, refuse_rows, require_choice
from pai_adapt.read import columns
from pai_adapt.read.labels import as_labels, find

MAX_VISITS = 30


def widen(
    table: pd.DataFrame, score: pd.Series, id: str, visit: str, at: object, fixed: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A row per patient with what the first visit recorded, and the scores up to the visit `at`.

    Only the `fixed` columns, such as the arm, may come from a later row.
    """
    patient, when = (as_labels(columns.get_column(table, name)) for name in (id, visit))
    for column in (patient, when):
        refuse_rows(column, column.isna(), "is missing. Fill it in")
    refuse_rows(
        when,
        pd.concat([patient, when], axis=1).duplicated(),
        "is there twice for one patient. Keep one row",
    )
    order = _in_order(when)
    (last,) = find([at], order)
    require_choice(order[last] if last >= 0 else at, order[1:], "later visit for at:")
    is_first = (when == order[0]).to_numpy()
    rows = np.sort(pd.Series(is_first).groupby(patient.cat.codes.to_numpy()).idxmax())
    wide = table.iloc[rows].mask(np.outer(~is_first[rows], table.columns != patient.name))
    ids = patient.iloc[rows]
    for name in fixed:
        labels = as_labels(table[name]).groupby(patient, observed=True)
        refuse_rows(
            table[name],
            labels.transform("nunique") > 1,
            "changes within a patient, as in a crossover trial. That is not supported",
        )
        wide[name] = labels.first()[ids].array
    long = pd.DataFrame({"id": patient, "visit": when, "score": score})
    scores = long.pivot(index="id", columns="visit", values="score").loc[ids, order[: last + 1]]
    return wide.drop(columns=when.name), scores.set_axis(wide.index).set_axis(
        [f"{score.name} at {each}" for each in scores], axis=1
    )


def _in_order(when: pd.Series) -> list[str]:
    """Visits are numbers, or named alike with a number, after at most one such as "baseline"."""
    names = list(when.cat.categories)
    parts = [re.fullmatch(r"(\D*?)(-?\d+\.?\d*)(\D*)", name) for name in names]
    unnumbered = [name for name, part in zip(names, parts, strict=True) if not part]
    starts = all(re.match("(?i)base|bl|pre|screen|intake", name) for name in unnumbered)
    if len(names) > MAX_VISITS:
        raise InputError(
            f"Column {when.name!r} has {len(names)} visits; the limit is {MAX_VISITS}. Give the "
            "planned visit, not the day."
        )
    if when.cat.ordered:
        return [name for name in names if (when == name).any()]
    if len({part.group(1, 3) for part in parts if part}) > 1 or len(unnumbered) > 1 or not starts:
        raise InputError(
            f"The order of the visits {listing(names)} is not plain. Number them in column "
            f"{when.name!r}."
        )
    return unnumbered + [
        part[0] for part in sorted(filter(None, parts), key=lambda part: float(part[2]))
    ]
