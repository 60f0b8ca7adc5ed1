"""Keep the rows that meet some conditions."""

import operator
import re

import numpy as np
import pandas as pd

from pai_adapt.errors import InputError, require_choice
from pai_adapt.read import columns
from pai_adapt.read.labels import as_labels, find

COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def rows_where(table: pd.DataFrame, where: columns.Names, ignore_absent: bool) -> np.ndarray:
    """Several values after = for one column are alternatives. All other conditions must hold."""
    kept, alternatives = np.ones(len(table), bool), dict[object, np.ndarray]()
    for condition in columns.as_list(where):
        if not (parts := re.fullmatch(r"(.+?) *(!=|<=|>=|==?|<|>) *(.*)", str(condition))):
            raise InputError(
                f"Write each condition of where= like site=A or age>=18, not {condition!r}."
            )
        name, sign, value = parts.groups()
        if ignore_absent and not columns.present_in(table, [name]):
            continue
        column = columns.get_column(table, name)
        if sign in COMPARISONS:
            typed = pd.Series([value], name=f"where {name}")
            read = columns.as_dates if re.match(r"\d{4}-\d", value) else columns.as_numbers
            kept &= COMPARISONS[sign](read(column), read(typed).iloc[0]).to_numpy()
        elif sign == "!=":
            kept &= ~_holds(column, value)
        else:
            alternatives[column.name] = alternatives.get(column.name, False) | _holds(column, value)
    kept = np.logical_and.reduce([kept, *alternatives.values()])
    if not kept.any():
        raise InputError("No row meets all the conditions of where=.")
    return kept


def _holds(column: pd.Series, value: str) -> np.ndarray:
    """No value stands for an empty cell."""
    read = as_labels(column)
    if not value:
        return read.isna().to_numpy()
    spellings = [value, columns.value_labels(column).get(value, value)]
    found = find(spellings, list(read.cat.categories)).max()
    if found < 0:
        require_choice(value, read.cat.categories, f"value in column {column.name!r}:")
    return (read.cat.codes == found).to_numpy()
