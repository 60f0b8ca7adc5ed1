"""SPSS, Stata and SAS files, with what they say about their columns."""

import re
import warnings
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from pai_adapt.errors import InputError, listing, require_choice, require_extra
from pai_adapt.read import labels

FORMATS = {".sav": "sav", ".zsav": "sav", ".dta": "dta", ".sas7bdat": "sas7bdat", ".xpt": "xport"}
DATE_FORMAT = r"[AEJS]?DATE|YMDHMS|MOYR|QYR|%-?t?[cCd]|YYMM|MMDDYY|DDMMYY|MONYY|[EB]8601D|IS8601D"


def read_statistical(path: Path, encoding: str | None) -> pd.DataFrame:
    """Codes as they are stored. Labels, and the columns marked as ordinal, go into `attrs`."""
    import pyreadstat

    kind = FORMATS[path.suffix.lower()]
    # pyreadstat gives up on the whole file at one impossible date, so dates are converted below.
    table, meta = getattr(pyreadstat, f"read_{kind}")(
        str(path), encoding=encoding, disable_datetime_conversion=True
    )
    for name, form in meta.original_variable_types.items():
        if re.match(DATE_FORMAT, form or "") and pd.api.types.is_numeric_dtype(table[name]):
            unit = 1.0 if kind == "sav" or re.search("TIME|AMPM|8601D[NTXZ]", form) else 86400
            if re.match("%-?t[cC]", form):
                unit = 0.001
            seconds = table[name] * unit - (12_219_379_200 if kind == "sav" else 315_619_200)
            table[name] = pd.to_datetime(seconds.where(seconds.abs() < 9e9), unit="s")
    coded = meta.variable_value_labels
    catalogues = [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")]
    if kind == "sas7bdat" and (present := [each for each in catalogues if each.exists()]):
        formats = pyreadstat.read_sas7bcat(str(present[0]))[1].value_labels
        coded = {name: formats.get(key, {}) for name, key in meta.variable_to_label.items()}
    table.attrs["labels"] = {
        name: text for name, text in meta.column_names_to_labels.items() if text
    }
    table.attrs["ordinal"] = [
        name for name, level in meta.variable_measure.items() if level == "ordinal"
    ]
    table.attrs["value_labels"] = {name: _distinct(pairs) for name, pairs in coded.items() if pairs}
    return table


def read_r(path: Path, name: str | int | None) -> pd.DataFrame:
    """The data frame in an R file. A factor keeps its levels, and an ordered one its order."""
    require_extra("rdata", "r")
    import rdata

    def dates(unit: str) -> Callable:
        return lambda values, _: pd.to_datetime(
            np.ma.filled(1.0 * values, np.nan), unit=unit
        ).to_numpy()

    classes = {**rdata.conversion.DEFAULT_CLASS_MAP, "Date": dates("D"), "POSIXct": dates("s")}
    with warnings.catch_warnings(action="ignore"):  # About classes such as a tibble's.
        found = rdata.read_rds(path, constructor_dict=classes)
    held = found if isinstance(found, dict) else {path.stem: found}
    tables = {str(key): each for key, each in held.items() if isinstance(each, pd.DataFrame)}
    if name is None and len(tables) != 1:
        raise InputError(
            f"{path.name!r} has the data frames {listing(tables)}. Choose one with sheet=."
        )
    require_choice(chosen := str(name or next(iter(tables))), tables, "data frame")
    table = tables[chosen].rename(columns=str).reset_index(drop=True)
    masked = [key for key, column in table.items() if str(column.dtype) in ("Int32", "boolean")]
    return table.astype(dict.fromkeys(masked, float))


def with_labels(column: pd.Series, names: dict[str, str], ordinal: bool) -> pd.Series:
    """Labels in place of codes, value by value, unless they only anchor a scale of numbers."""
    values = sorted(column.dropna().unique())
    labelled = np.array([labels.label(value) in names for value in values], dtype=bool)
    if pd.api.types.is_numeric_dtype(column):
        places = np.flatnonzero(labelled)
        if len(places) <= len(values) / 2 or (np.diff(places) > 1).any():
            return column
        values = sorted({*values, *pd.to_numeric(pd.Series(list(names)), errors="coerce").dropna()})
    levels = [names.get(labels.label(value), labels.label(value)) for value in values]
    steps = np.diff(pd.Series(labels.places(levels)).dropna())
    # The codes give the order if the file says so, or if most of the labels are a known scale.
    ordinal |= 2 * len(steps) >= len(levels) and bool((steps > 0).all() or (steps < 0).all())
    spelt = column.map(dict(zip(values, levels, strict=True)))
    ordered = ordinal and len(levels) > 2
    return spelt.astype(pd.CategoricalDtype(list(dict.fromkeys(levels)), ordered))


def _distinct(pairs: dict[object, str]) -> dict[str, str]:
    uses = Counter(pairs.values())
    spelt = {labels.label(code): text for code, text in pairs.items()}
    return {code: text if uses[text] == 1 else f"{text} ({code})" for code, text in spelt.items()}
