"""What each used column is. It is worked out from the first file; later files are read by it."""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np
import pandas as pd

from pai_adapt.errors import InputError, Problems, listing, refuse_suspect
from pai_adapt.read import codes, columns, labels
from pai_adapt.read.columns import Names
from pai_adapt.read.labels import as_labels, recode

# A category with fewer patients is never named, since its label could identify them.
MIN_PATIENTS = 5
OTHER = "(rare or unknown)"
# A number with a currency or a unit, several answers, or a number that the file could not read.
NUMBER_LIKE = (
    r"(?!\d+\.\d+\.\d+$)[<>≤≥~]?=? ?[-+]?([$€£¥₹]|USD|EUR|GBP|CHF)? ?"
    r"[-+]?\d[\d.,;' ]*( ?[^\d_]{1,12}[23]?)?"
)
MAX_BANDS = 12
NAMES_PLACE = "(?i)site|cent(er|re)|clinic|hospital|country|region|year|period"
# How far past the trial's range a new patient may lie, as a share of that range.
REACH = 0.3


def round_end(value: float, patients: int, span: float, up: bool) -> float:
    """A value that few `patients` have, moved on to the next round number.

    The step is the power of ten below the `span`, or below the value if that is smaller.

    >>> round_end(83.4, 1, 65, up=True), round_end(0.32, 1, 28, up=False), round_end(0, 9, 5, False)
    (90.0, 0.3, 0.0)
    """
    if patients >= MIN_PATIENTS or not value or not span:
        return float(value)
    step = 10.0 ** math.floor(math.log10(min(span, abs(value)) * 0.999))
    steps = round(value / step, 9)
    return float(f"{(math.floor(steps) + 1 if up else math.ceil(steps) - 1) * step:.12g}")


def _spread(known: np.ndarray) -> list[float]:
    if not len(known):
        return []
    return [*np.quantile(known, [0, 0.025, 0.5, 0.975, 1]).tolist(), float(known.mean())]


@dataclass(frozen=True)
class Column:
    """`spread` is a number's least, 2.5%, median, 97.5% and greatest value, and its mean.

    They are rounded, the ends outwards, so that none is one patient's value.

    `known` is the share of patients with a value, and `codes` maps codes to value labels.
    """

    name: str
    kind: Literal["number", "ordered", "category"]
    label: str
    levels: list[str]
    spread: list[float]
    known: float
    codes: dict[str, str]
    missing_codes: list[str]

    @classmethod
    def of(cls, values: pd.Series, source: pd.Series) -> Self:
        """Describe the output of `interpret`, with what its file said about the `source`."""
        name, notes = source.name, source.attrs
        column = cls(
            name=name,
            kind="number",
            label=notes.get("labels", {}).get(name) or str(name),
            levels=[],
            spread=[],
            known=values.count() / len(values),
            codes=columns.value_labels(source),
            missing_codes=notes.get("missing_codes", {}).get(name, []),
        )
        if values.dtype == "category":
            counts, ordered = values.value_counts(sort=False), values.cat.ordered
            named = counts.index[ordered | (counts >= MIN_PATIENTS)]
            return replace(column, kind="ordered" if ordered else "category", levels=list(named))
        known = values.dropna().to_numpy()
        distinct, counts = np.unique(known, return_counts=True)
        are_codes = np.isin(distinct, range(-9, 10)).all() or counts.min() >= MIN_PATIENTS
        if len(distinct) <= 2 and are_codes:
            levels = [labels.label(value) for value in distinct]
            # The mean of a rare yes would give its count away.
            counts = counts.clip(MIN_PATIENTS, max(len(known) - MIN_PATIENTS, MIN_PATIENTS))
            return replace(column, levels=levels, spread=_spread(np.repeat(distinct, counts)))
        if len(known) < MIN_PATIENTS:
            return column
        span, spread = np.ptp(known), _spread(known)
        middle = [
            round_end(value, np.sum(known == value), span / 10, True) for value in spread[1:4]
        ]
        least = round_end(distinct[0], counts[0], span, up=False)
        greatest = round_end(distinct[-1], counts[-1], span, up=True)
        return replace(column, spread=[least, *middle, greatest, spread[-1]])

    def encode(self, column: pd.Series) -> np.ndarray:
        """Numbers as they are; a label's place in `levels`, or -1 if it has none."""
        if self.missing_codes:
            column = column.mask(codes.is_code(column, self.missing_codes))
        if self.kind == "number" and pd.api.types.is_numeric_dtype(column):
            return columns.as_numbers(column).to_numpy()
        own, read = columns.value_labels(column), as_labels(column)
        seen = list(read.cat.categories)
        if self.kind != "number":
            spelt = [(own or self.codes).get(value, value) for value in seen]
            found = np.maximum(labels.find(spelt, self.levels), labels.find(seen, self.levels))
            return recode(read, found).to_numpy()
        numbers = {text: code for code, text in (self.codes | own).items()}
        found = labels.find(seen, self.levels)
        numbers |= {value: self.levels[k] for value, k in zip(seen, found, strict=True) if k >= 0}
        return columns.as_numbers(read.astype(object).replace(numbers)).to_numpy()

    def term(self, value: float | None = None) -> str:
        """The column's name, or that of the indicator for one encoded value."""
        if value is None:
            return str(self.name)
        if self.kind == "number":
            return f"{self.name} = {labels.label(value)}"
        return f"{self.name} = {self.levels[int(value)] if value >= 0 else OTHER}"

    def is_new(self, values: np.ndarray) -> np.ndarray:
        """Mark the categories that the first file did not have, or hardly."""
        if self.kind != "number":
            return values < 0
        return ~np.isin(values, [*self.spread[::4]]) & np.isfinite(values) & bool(self.levels)

    def is_far(self, values: np.ndarray) -> np.ndarray:
        """Mark the numbers far outside the first file's range. A long tail may run on further."""
        if self.kind != "number" or self.levels or not self.spread:
            return np.zeros(len(values), dtype=bool)
        least, *_, greatest, mean = self.spread
        shift = mean if least >= 0 else greatest - 2 * least
        low, high = np.log([least + shift, greatest + shift])
        low, high = np.exp([low - REACH * (high - low), high + REACH * (high - low)]) - shift
        return (values < min(low, least - 1e-9)) | (values > high)

    def refuse_other_coding(self, values: np.ndarray, rows: pd.Index) -> None:
        """Stop if a later file has missing codes, other units or other codes in this column."""
        known = values[np.isfinite(values)]
        if self.kind == "number":
            codes.refuse_undeclared(pd.Series(values, rows, name=self.name), self.spread[::4])
        if self._has_other_codes(known):
            self._refuse_coding()
        if not self.levels and self.spread and len(known) > 2 and self._has_other_units(known):
            refuse_suspect(
                self.name,
                f"is not as in the trial: it runs from {known.min():g} to {known.max():g} here, "
                f"and from about {self.spread[0]:g} to {self.spread[4]:g} there. Use the trial's "
                "units and codes",
            )

    def refuse_codes_for_words(self, table: pd.DataFrame, values: np.ndarray) -> None:
        """Stop if the trial had words where a later file has unknown numbers, or the reverse."""
        if self.kind == "category" and self.levels and np.mean(values < 0) > 0.5:
            theirs = as_labels(columns.get_column(table, self.name)).cat.categories
            if all(map(str.isdigit, theirs)) != all(map(str.isdigit, self.levels)):
                self._refuse_coding()

    def _refuse_coding(self) -> None:
        problem = f"is not coded as in the trial ({listing(self.levels)}). Recode it"
        refuse_suspect(self.name, problem)

    def _has_other_codes(self, known: np.ndarray) -> bool:
        """New values are honest, as of other sites, unless they stand in place of an answer."""
        new = self.is_new(known)
        if new.sum() < 3 or new.mean() < 0.2 or re.search(NAMES_PLACE, str(self.name)):
            return False
        if self.kind == "number":
            return len(self.levels) == len(np.unique(known)) == 2 and self.spread[4] <= 2
        return self.kind == "ordered" or len(np.unique(known[~new])) < len(self.levels) == 2

    def _has_other_units(self, known: np.ndarray) -> bool:
        """Other patients move the middle. Another unit moves both ends with it, by one factor."""
        least, low, middle, high, greatest, _ = self.spread
        if greatest - least < MAX_BANDS and not (np.append(known, [least, greatest]) % 1).any():
            # A scale that starts at 1 in place of 0, or the reverse.
            starts_differ = {known.min(), least} == {0, 1}
            return starts_differ and len(known) >= 20 and np.ptp(known) == greatest - least
        ends = np.quantile(known, [0.025, 0.5, 0.975])
        if min(middle, ends[1]) <= 0 or low == high:
            return False
        factor, stretch = ends[1] / middle, np.ptp(ends) / (high - low)
        size = max(factor, 1 / factor)
        if low <= ends[1] <= high or len(known) < 20:
            # Skewed values and a handful of patients say less.
            alike = 1 / 3 < stretch / factor < 3 or len(known) < 20
            return bool(size > 6 and alike and (len(known) >= 20 or self.is_far(known).all()))
        # Trials of the young and of the old differ this much. Months and years differ more.
        least_factor = 6 if re.fullmatch("(?i)age", str(self.name)) else 1.9
        return size > 6 or (size > least_factor and 0.6 < stretch / factor < 1.5)


@dataclass(frozen=True)
class Codebook:
    """The predictors' columns."""

    columns: list[Column]

    def __iter__(self) -> Iterator[Column]:
        return iter(self.columns)

    @property
    def roles(self) -> dict[str, list[str]]:
        """The options of `Trial.from_frame` that read a later file's predictors in the same way."""
        categories = [column.name for column in self if column.kind != "number"]
        return {"predictors": [column.name for column in self], "categorical": categories}

    def labelled(self, name: str, term: str) -> str:
        """A term made from that predictor, with its label in place of its name."""
        label = next(column.label for column in self if column.name == name)
        return term.replace(str(name), label, 1).removesuffix(", against the rest")

    def encode(self, table: pd.DataFrame) -> np.ndarray:
        return np.column_stack([each.encode(columns.get_column(table, each.name)) for each in self])

    def read_later(self, table: pd.DataFrame, accept: Names) -> tuple[np.ndarray, np.ndarray]:
        """A later file encoded, and for each row why it should get no advice, if it should not."""
        names = [column.name for column in self]
        if absent := [name for name in names if not columns.present_in(table, [name])]:
            raise InputError(
                f"The rule needs {listing(absent, 20)}, which this file lacks. Add each as a "
                "column. Where a value is unknown, it may be left blank and is filled in."
            )
        raw, reasons = self.encode(table), np.full(len(table), "", dtype=object)
        with Problems() as problems:
            for column, values in zip(self, raw.T, strict=True):
                if not columns.is_listed(column.name, accept):
                    problems.attempt(column.refuse_other_coding, values, table.index)
                    problems.attempt(column.refuse_codes_for_words, table, values)
                    far = column.is_far(values)
                    reasons[far] = f"{column.name} is far outside the trial's range"
        usual = sum(column.known for column in self)
        reasons[np.isfinite(raw).sum(axis=1) < usual / 4] = "hardly any predictor is known"
        return raw, reasons


def interpret(column: pd.Series, categorical: bool = False) -> pd.Series:
    """Decide what a predictor is, and read it as floats, an ordered scale or categories."""
    if pd.api.types.is_datetime64_any_dtype(column):
        raise InputError(
            f"Column {column.name!r} holds dates. Turn it into a number, or remove it."
        )
    if pd.api.types.is_numeric_dtype(column) and not categorical:
        return columns.as_numbers(column)
    read = as_labels(column)
    counts, place = read.value_counts(sort=False), labels.places(list(read.cat.categories))
    names = counts.index.astype(str)
    if categorical or (len(counts) <= 2 and names.str.contains(r"[^\d.]").all()):
        return read.cat.as_unordered()
    plain = pd.to_numeric(names, errors="coerce").notna()
    if read.cat.ordered or (column.dtype == "category" and plain.any()):
        return read
    banded = len(counts) <= MAX_BANDS and (counts[~plain] > 1).all() and not plain.all()
    if np.isfinite(place).all() and len(set(place)) == len(place) and banded:
        return read.cat.reorder_categories(names[np.argsort(place)], ordered=True)
    numeric = plain | [bool(re.fullmatch(NUMBER_LIKE, name)) for name in names]
    # Stages such as 1a and 2b are few and end differently. Measurements share a unit, or are many.
    units = {re.sub(r"[\d.,;' ]", "", name) for name in names[numeric]}
    is_measurement = len(units) == 1 or numeric.sum() > MAX_BANDS
    mostly_numbers = counts[numeric if is_measurement else plain].sum() > counts.sum() / 2
    yes_or_no = set(labels.answers(names)) <= {"yes", "no"}
    if mostly_numbers and not yes_or_no and column.dtype != "category":
        return columns.as_numbers(column, f". For categories, pass categorical={column.name!r}")
    return read


def pool_rare(counts: pd.DataFrame, keep: list[str]) -> pd.DataFrame:
    """Add up the rows whose first count is too small to name, except those in `keep`."""
    named = (counts.iloc[:, 0] >= MIN_PATIENTS) | counts.index.isin(keep)
    return counts.groupby(counts.index.astype(object).where(named, OTHER), sort=False).sum()
