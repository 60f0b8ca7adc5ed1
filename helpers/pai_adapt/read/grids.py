"""From the cells of a text file or a sheet to a table: find the header, and read the numbers."""

from collections.abc import Collection
from itertools import pairwise

import numpy as np
import pandas as pd

from pai_adapt.errors import InputError

TEXT = "string[pyarrow]"
OTHER_MARK = {".": ",", ",": "."}
# A number written with each decimal mark. Thousands may be grouped by the other, a space or '.
NUMBER = {
    mark: rf"[-+]?(([1-9]\d{{0,2}}([{other} ']\d{{3}})+|\d+)([{mark}]\d*)?|[{mark}]\d+)"
    r"([eE][-+]?\d+)?"
    for mark, other in OTHER_MARK.items()
}
# Digits that must stay text: 007 and 20-digit numbers are identifiers.
IDENTIFIER = r"0\d+|\d{16,}"
HEADER_SEARCH = 100


def spell(cell: object) -> str:
    """A workbook's cell as text. A stored 1.234 gets a fourth decimal, to leave no doubt."""
    if not isinstance(cell, float):
        return str(cell)
    text = repr(cell).removesuffix(".0")
    return text + "0" if text[-4:-3] == "." and "e" not in text else text


def to_table(
    grid: pd.DataFrame, separator: str, decimal: str | None, words: Collection[str]
) -> pd.DataFrame:
    """A table indexed by row number. In `grid`, only cells that a short row lacks are missing."""
    grid.index += 1
    n_fields = grid.notna().sum(axis=1)
    cells = pd.DataFrame(
        {k: column.astype(TEXT).fillna("").str.strip() for k, column in grid.items()}
    )
    filled = (cells != "").astype(bool)
    counts = filled.sum(axis=1)
    rows = counts.index[counts > 0]
    if not len(rows):
        return pd.DataFrame()
    header = _find_header(cells, counts[rows[:HEADER_SEARCH]])
    body = rows[rows > header]
    # Footnotes are lone cells at the very end, set off by an empty row.
    last_wide = counts.index[counts > 1].max() if counts[header] > 1 else len(counts)
    gaps = counts.index[(counts == 0) & (counts.index > last_wide)]
    notes = body[body > gaps[0]] if len(gaps) else body[:0]
    body = body[: len(body) - len(notes)]

    named_width = int(np.flatnonzero(filled.loc[header])[-1]) + 1
    overlong = filled.loc[body].iloc[:, n_fields[header] :].any(axis=1)
    if len(uneven := body[overlong | (n_fields[body] < named_width)]):
        raise InputError(
            f"Row {uneven[0]} has {n_fields[uneven[0]]} fields, but the header in row {header} has "
            f"{n_fields[header]}. Look for a missing {separator!r}, or one inside unquoted text "
            "or a number."
        )
    cells = cells.loc[:, filled.loc[header] | filled.loc[body].any()]
    names = [name or f"column {position + 1}" for position, name in cells.loc[header].items()]
    table = _read_numbers(
        tidy_text(cells.loc[body].set_axis(names, axis=1), words), separator, decimal
    )
    table.attrs["skipped"] = {
        "title rows": int((rows < header).sum()),
        "empty rows": int((counts.loc[header : rows[-1]] == 0).sum()),
        "footnote rows": len(notes),
    }
    return table


def tidy_text(table: pd.DataFrame, words: Collection[str]) -> pd.DataFrame:
    """Remove padding from text, and make the words that mean missing missing."""
    tidied = []
    for _, column in table.items():
        if pd.api.types.infer_dtype(column) in ("string", "categorical"):
            text = column.astype(TEXT).str.strip()
            text = text.mask(text.str.lower().isin(list(words)))
            column = text.astype("category") if column.dtype == "category" else text
        tidied.append(column)
    tidy = pd.concat(tidied, axis=1) if tidied else table
    tidy.attrs = table.attrs
    return tidy


def _find_header(cells: pd.DataFrame, counts: pd.Series) -> int:
    """The first wide row, unless the next is wider still and also looks like names."""
    wide = counts.index[counts > counts.max() / 2]
    for row, below in pairwise(wide):
        names = cells.loc[below][cells.loc[below] != ""].astype(TEXT)
        is_names = names.is_unique and not names.str.fullmatch("|".join(NUMBER.values())).any()
        if not (is_names and counts[below] > counts[row]):
            return int(row)
    return int(wide[-1])


def _read_numbers(table: pd.DataFrame, separator: str, decimal: str | None) -> pd.DataFrame:
    """Each number shows its own decimal mark, or else follows its column, or else the file."""
    numeric = {}
    for position, (_, column) in enumerate(table.items()):
        text = column.str.replace("−", "-").str.replace("[\u00a0\u202f]", " ", regex=True)
        fits = {
            mark: text.str.fullmatch(NUMBER[mark]).fillna(False).to_numpy(bool) for mark in ".,"
        }
        if 2 * (fits["."] | fits[","]).sum() >= column.count():
            shown = {
                mark for mark, other in OTHER_MARK.items() if (fits[mark] & ~fits[other]).any()
            }
            numeric[position] = text, fits, shown
    in_file = set().union(*(shown for _, _, shown in numeric.values()))

    for position, (text, fits, shown) in numeric.items():
        marks = {decimal} if decimal else shown or in_file
        doubtful = text[fits["."] & fits[","]]
        # Outside files with semicolons or decimal commas, 1.234 has only one usual reading.
        usual = separator != ";" and "," not in (shown or (in_file if separator != "," else ""))
        doubtful = doubtful[doubtful.str.contains("," if usual else "[.,]")]
        if len(doubtful) and len(marks) != 1:
            raise InputError(
                f"Column {text.name!r}, row {doubtful.index[0]}: in {doubtful.iloc[0]!r} the mark "
                "may be decimal or may group thousands. Name the decimal mark with "
                'decimal="," or decimal=".".'
            )
        comma = fits[","] & (~fits["."] | (marks == {","} and bool(len(doubtful))))
        plain = table.iloc[:, position].mask(fits["."], text.str.replace("[, ']", "", regex=True))
        if comma.any():
            plain = plain.mask(
                comma, text.str.replace("[. ']", "", regex=True).str.replace(",", ".")
            )
        # With a stray word the column stays text, so that using it names the word and its row.
        if (fits["."] | fits[","]).sum() == plain.count() and not plain.str.fullmatch(
            IDENTIFIER
        ).any():
            plain = plain.astype("float64[pyarrow]").astype(float)
        table.isetitem(position, plain)
    return table
