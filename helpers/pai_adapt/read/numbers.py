"""Numbers as people write them: with either decimal mark, and with their thousands grouped."""

import re
from collections.abc import Collection
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pai_adapt.errors import InputError

OTHER_MARK = {".": ",", ",": "."}
# A number written with each decimal mark. Thousands may be grouped by the other, a space or '.
NUMBER = {
    mark: rf"[-+]?(([1-9]\d{{0,2}}([{other} ']\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)"
    r"([eE][-+]?\d+)?"
    for mark, other in OTHER_MARK.items()
}


class _Forms(NamedTuple):
    """A column of mostly numbers, and which of its cells can be read with each decimal mark."""

    text: pd.Series
    point: np.ndarray
    comma: np.ndarray

    @property
    def marks(self) -> set[str]:
        """Those that some cell leaves no doubt about."""
        only = {".": self.point & ~self.comma, ",": self.comma & ~self.point}
        return {mark for mark, cells in only.items() if cells.any()}


def is_number(cell: str) -> bool:
    return any(re.fullmatch(pattern, cell) for pattern in NUMBER.values())


def tidy_text(column: pd.Series, words: Collection[str]) -> pd.Series:
    """Remove padding from text, and make the words that mean missing missing."""
    if pd.api.types.infer_dtype(column) != "string":
        return column
    text = column.astype("string[pyarrow]").str.strip()
    return text.mask(text.str.lower().isin(list(words)))


def read_numbers(
    table: pd.DataFrame, separator: str, decimal: str | None, words: Collection[str]
) -> pd.DataFrame:
    """Each number shows its own decimal mark, or else follows its column, or else the file."""
    cells = dict(enumerate(column for _, column in table.items()))
    plain = {k: numbers for k, text in cells.items() if (numbers := _plain(text)) is not None}
    others = {k: tidy_text(text, words) for k, text in cells.items() if k not in plain}
    forms = {k: form for k, text in others.items() if (form := _forms(text, decimal))}
    has_commas = any(f.comma.any() and f.text.str.contains(",").any() for f in forms.values())
    if has_commas or separator == ";" or decimal == ",":
        # In such a file, even a plain 1.234 may group thousands.
        forms |= {k: form for k in plain if (form := _forms(tidy_text(cells[k], words), decimal))}
    in_file = set().union(*(form.marks for form in forms.values()))
    read = plain | others | {k: _read(f, in_file, separator, decimal) for k, f in forms.items()}
    return pd.DataFrame({k: read[k] for k in cells}, table.index).set_axis(table.columns, axis=1)


def _read(
    form: _Forms, in_file: set[str], separator: str, decimal: str | None
) -> np.ndarray | pd.Series:
    text, marks = form.text, {decimal} if decimal else form.marks or in_file
    # Outside files with semicolons or decimal commas, 1.234 has only one usual reading.
    nearby = form.marks or (set() if separator == "," else in_file)
    point_is_usual = separator != ";" and decimal != "," and "," not in nearby
    doubtful = text[form.point & form.comma]
    doubtful = doubtful[doubtful.str.contains("," if point_is_usual else "[.,]")]
    if len(doubtful) and len(marks) != 1:
        raise InputError(
            f"Column {text.name!r}, row {doubtful.index[0]}: in {doubtful.iloc[0]!r} the mark may "
            'be decimal or may group thousands. Name the decimal mark with decimal="," or '
            'decimal=".".'
        )
    comma = form.comma if len(doubtful) and marks == {","} else form.comma & ~form.point
    spelt = text.mask(form.point, text.str.replace("[, ']", "", regex=True))
    spelt = spelt.mask(comma, text.str.replace("[. ']", "", regex=True).str.replace(",", "."))
    # With a stray word the column stays text, so that using it names the word and its row.
    numbers = _plain(spelt)
    return spelt if numbers is None else numbers


def _plain(column: pd.Series) -> np.ndarray | None:
    """The numbers, if every cell is one as Python writes it. 007 and 20 digits are identifiers."""
    text = pa.array(column)
    with suppress(pa.ArrowInvalid):
        pc.cast(text[:100], pa.float64())  # Failing on a whole column of words is slow.
        numbers = pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False)
        digits = text.filter(pc.ascii_is_decimal(text))
        if not pc.any(pc.match_substring_regex(digits.unique(), r"^0\d|\d{16}")).as_py():
            return numbers
    return None


def _forms(text: pd.Series, decimal: str | None) -> _Forms | None:
    """None, unless the column is mostly numbers."""
    sample = text.dropna()[:1000]
    if sample.str.contains(r"^[-+−.,]?\d").sum() < len(sample) / 4:
        return None
    if not decimal and _lists_answers(text):
        return None
    text = text.str.replace("−", "-").str.replace("\u00a0", " ").str.replace("\u202f", " ")
    point, comma = (text.str.fullmatch(NUMBER[mark]).fillna(False).to_numpy(bool) for mark in ".,")
    return _Forms(text, point, comma) if 2 * (point | comma).sum() >= text.count() else None


def _lists_answers(text: pd.Series) -> bool:
    """Whether "1,3" may be answers 1 and 3: only small codes, ascending or each also seen alone."""
    values = text.dropna().unique()
    if len(values) > 500 or not all(re.fullmatch(r"[1-9]\d?(, ?[1-9]\d?)*", v) for v in values):
        return False
    lists = [[int(code) for code in value.split(",")] for value in values if "," in value]
    alone = {int(value) for value in values if "," not in value}
    possible = [len(set(c)) == len(c) and (c == sorted(c) or set(c) <= alone) for c in lists]
    return all(possible) and bool(alone) and any(c[1:] not in ([5], [25], [75]) for c in lists)
