"""Several visits: a row per patient from a long file."""

import re
from typing import NamedTuple

import numpy as np
import pandas as pd

from pai_adapt.errors import InputError, listing, refuse_rows
from pai_adapt.read import columns
from pai_adapt.read.labels import as_labels, position_of, same_label

MAX_VISITS = 30
DAYS = {
    "d": 1,
    "day": 1,
    "w": 7,
    "wk": 7,
    "week": 7,
    "m": 30.4,
    "mo": 30.4,
    "month": 30.4,
    "year": 365,
}
# Visits that are named by a word, in their order. Numbered visits come after the baseline.
SCREENING, BASELINE, NUMBERED = 0, 1, 2
STAGES = ["screen|enrol", "base|bl$|pre|intake", "$^", "mid", "post|end|final", "follow"]
# A hyphen straight after a letter is no minus sign.
NUMBER = r"(.*?)((?<![^\W\d])-\d+\.?\d*|\d+\.?\d*)(\D*)"
ADVICE = "List those that count with visits=, in order, starting with the baseline"


class Widened(NamedTuple):
    """A row per patient. `others` counts their rows at visits that play no part."""

    table: pd.DataFrame
    scores: pd.DataFrame
    others: pd.Series


def widen(
    table: pd.DataFrame,
    score: pd.Series,
    id: str,
    visit: str,
    at: object,
    declared: columns.Names,
    fixed: list[str],
) -> Widened:
    """What was known at baseline, and the scores from then to the visit `at`.

    Only the `fixed` columns, such as the arm, may come from a later row.
    """
    patient, when = _patients_and_visits(table, id, visit)
    screening, order = _schedule(when, declared)
    last = 1 + position_of(at, order[1:], "later visit for at:")
    used = when.isin([*screening, *order[: last + 1]])
    twice = pd.concat([patient, when], axis=1).duplicated() & used
    refuse_rows(when, twice, "is there twice for one patient. Keep one row")
    if patient[when == order[0]].nunique() < patient[used].nunique() / 2:
        raise InputError(
            f"Most patients lack the first visit, {order[0]!r}, in column {when.name!r}. {ADVICE}."
        )

    wide, ids = _at_baseline(table, patient, when, [order[0], *screening[::-1]])
    for name in fixed:
        labels = as_labels(table[name]).groupby(patient, observed=True)
        refuse_rows(
            table[name],
            labels.transform("nunique") > 1,
            "changes within a patient, as in a crossover trial. That is not supported",
        )
        wide[name] = labels.first()[ids].array
    long = pd.DataFrame({"id": patient, "visit": when, "score": score})[used].astype({"visit": str})
    scores = long.pivot(index="id", columns="visit", values="score")
    scores = scores.reindex(index=ids, columns=order[: last + 1]).set_axis(wide.index)
    scores = scores.add_prefix(f"{score.name} at ").rename_axis(columns=None)
    others = (~used).groupby(patient, observed=True).sum()[ids].set_axis(wide.index)
    return Widened(wide, scores, others)


def baseline_rows(
    table: pd.DataFrame, id: str, visit: str, declared: columns.Names
) -> pd.DataFrame:
    """A row for each new patient of a long file, who may have had no later visit yet."""
    patient, when = _patients_and_visits(table, id, visit)
    screening, order = _schedule(when, columns.as_list(declared)[:1])
    return _at_baseline(table, patient, when, [order[0], *screening[::-1]])[0]


def _patients_and_visits(table: pd.DataFrame, id: str, visit: str) -> tuple[pd.Series, pd.Series]:
    patient, when = (as_labels(columns.get_column(table, name)) for name in (id, visit))
    for column in (patient, when):
        refuse_rows(column, column.isna(), "is missing. Fill it in")
    return patient, when


def _at_baseline(
    table: pd.DataFrame, patient: pd.Series, when: pd.Series, before: list[str]
) -> tuple[pd.DataFrame, pd.Series]:
    """Each column's first value at these visits, in that order; and the patients' ids."""
    rank = when.astype(object).map({name: place for place, name in enumerate(before)}).astype(float)
    order = np.argsort(rank.to_numpy(), kind="stable")
    rows = np.sort(order[~patient.iloc[order].duplicated().to_numpy()])
    ids, early = patient.iloc[rows], order[: rank.count()]
    wide = table.iloc[early].groupby(patient.iloc[early].array, observed=True).first().reindex(ids)
    wide = wide.set_axis(ids.index).drop(columns=when.name)
    wide[patient.name], wide.attrs = table[patient.name].iloc[rows].array, table.attrs
    return wide, ids


def _schedule(when: pd.Series, declared: columns.Names) -> tuple[list[str], list[str]]:
    """The visits before the baseline, and those from it on. Unscheduled ones are in neither."""
    names = list(when.cat.remove_unused_categories().cat.categories)
    if wanted := columns.as_list(declared):
        found = [position_of(name, names, f"visit in {when.name!r}:") for name in wanted]
        names = [names[place] for place in dict.fromkeys(found)]
    else:
        names = [name for name in names if not re.search("unsched|unplanned", same_label(name))]
    if not 0 < len(names) <= MAX_VISITS:
        raise InputError(
            f"Column {when.name!r} has {when.nunique()} visits; the limit is {MAX_VISITS}. Give "
            "the planned visit, not the day."
        )
    if wanted:
        return [], names
    places = _places(names)
    if not when.cat.ordered:
        if len(set(places.values())) < len(names):
            raise InputError(
                f"The order of the visits {listing(names)} in column {when.name!r} is not plain. "
                f"{ADVICE}."
            )
        names.sort(key=places.__getitem__)
    starts = [(BASELINE, 0), (NUMBERED, 0)]
    first = next((k for k, name in enumerate(names) if places.get(name) in starts), 0)
    return names[:first], names[first:]


def _places(names: list[str]) -> dict[str, tuple[int, float]]:
    """A stage and a time for each name that plainly has one.

    >>> _places(["Week-4", "6 months", "Day -7", "pre"])
    {'Week-4': (2, 28.0), '6 months': (2, 182.39999999999998), 'Day -7': (0, -7.0), 'pre': (1, 0)}
    """
    places: dict[str, tuple[int, float]] = {}
    units = set()
    for name in names:
        text = re.sub(r"_arm_\d+$", "", same_label(name))
        stage = next((k for k, words in enumerate(STAGES) if re.match(words, text)), None)
        parts = re.fullmatch(NUMBER, text)
        if parts and not re.search(r"\d", parts[1]) and stage not in (SCREENING, BASELINE):
            words = re.findall(r"[^\W\d_]+", f"{parts[1]} {parts[3]}")
            words = [word.removesuffix("s") for word in words]
            days = [DAYS[word] for word in words if word in DAYS]
            units.add("time" if len(days) == 1 else " ".join(words))
            time = float(parts[2]) * (days[0] if days else 1)
            places[name] = (SCREENING if time < 0 else NUMBERED), time
        elif stage is not None:
            places[name] = stage, 0
    # Numbers in unlike units have no order, and neither have they and a word such as "post".
    mixed = units and any(stage > NUMBERED for stage, _ in places.values())
    return {} if len(units) > 1 or mixed else places
