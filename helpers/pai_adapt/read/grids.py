"""From the cells of a text file or a sheet to a table: find the header, the rows and the notes."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pai_adapt.errors import InputError
from pai_adapt.read.numbers import is_number, read_numbers

HEADER_SEARCH, MAX_HEADER_ROWS = 100, 3
TOTAL = r"(?i)(grand )?(totals?|sum|mean|average|summe|gesamt):?"
# A column of numbers with no more values than this holds codes, as of the arm or the event.
MAX_CODES = 10


class _Grid:
    """Rows of any lengths. Their cells lie end to end, and `starts` has the place of each row."""

    def __init__(self, rows: pa.Array) -> None:
        self.cells, self.starts = pc.ascii_trim_whitespace(rows.flatten()), rows.offsets.to_numpy()
        self.is_filled = pc.binary_length(self.cells).to_numpy() > 0
        self.filled_before = np.append(0, np.cumsum(self.is_filled))
        self.widths, self.n_filled = np.diff(self.starts), np.diff(self.filled_before[self.starts])

    def row(self, row: int) -> list[str]:
        return self.cells[self.starts[row] : self.starts[row + 1]].to_pylist()

    def column(self, position: int, rows: np.ndarray) -> pa.Array:
        """Null where a row is too short, or its cell is empty."""
        present = self.widths[rows] > position
        places = np.where(present, self.starts[rows] + position, 0)
        return self.cells.take(pa.array(places, mask=~(present & self.is_filled[places])))

    def is_filled_beyond(self, width: int, rows: np.ndarray) -> np.ndarray:
        ends = self.starts[rows + 1]
        limits = np.minimum(self.starts[rows] + width, ends)
        return self.filled_before[limits] < self.filled_before[ends]


def to_table(
    cells: pa.Array, separator: str, decimal: str | None, words: Collection[str]
) -> pd.DataFrame:
    """A table indexed by row number. A workbook has no `separator`. `words` mean missing."""
    grid = _Grid(cells)
    rows = np.flatnonzero(grid.n_filled)
    if not len(rows):
        return pd.DataFrame()
    heads = _header_rows({row: grid.row(row) for row in rows[:HEADER_SEARCH]}, words)
    notes_from = _first_note(grid, heads)
    body = rows[(rows > heads[-1]) & (rows < notes_from)]

    names = _names([grid.row(row) for row in heads])
    one_more = (grid.widths[body] == len(names) + 1).all()
    if separator and one_more and grid.is_filled_beyond(len(names), body).any():
        names = ["row", *names]  # R's write.table gives the row names no heading.
    n_named = max(position for position, name in enumerate(names) if name) + 1
    uneven = body[grid.is_filled_beyond(len(names), body) | (grid.widths[body] < n_named)]
    if len(uneven):
        raise InputError(
            f"Row {uneven[0] + 1} has {grid.widths[uneven[0]]} fields, but the header in row "
            f"{heads[0] + 1} has {len(names)}. Look for a missing {separator!r}, a stray quote, or "
            "a separator inside unquoted text or a number."
        )

    columns = {k: pd.array(grid.column(k, body), "string[pyarrow]") for k in range(len(names))}
    kept = [k for k, name in enumerate(names) if name or not columns[k].isna().all()]
    text = pd.DataFrame({k: columns[k] for k in kept}, body + 1)
    text.columns = [names[k] or f"column {k + 1}" for k in kept]
    table = read_numbers(text, separator, decimal, words)
    table.attrs["skipped"] = {
        "title rows": int((rows < heads[0]).sum()),
        "further header rows": len(heads) - 1,
        "empty rows": int((grid.n_filled[heads[0] : rows[-1]] == 0).sum()),
        "footnote rows": int((rows >= max(notes_from, heads[-1] + 1)).sum()),
    }
    return table


def _first_note(grid: _Grid, heads: list[int]) -> int:
    """Footnotes are lone cells at the very end, set off by an empty row. Totals count as such."""
    n_filled = np.append(grid.n_filled, 0)
    last_wide = np.flatnonzero(n_filled > 1)[-1] if n_filled[heads[0]] > 1 else len(n_filled) - 1
    first = int(last_wide + np.argmin(n_filled[last_wide:]))
    while first > heads[-1] + 2 and _is_total(grid, first - 1, heads[-1]):
        first -= 1
    return first


def _is_total(grid: _Grid, row: int, header: int) -> bool:
    """A patient too may have had a "total" operation, but shares a word with those above, or
    has only codes that they have.
    """
    cells, above = grid.row(row), np.arange(header + 1, row)
    if not re.fullmatch(TOTAL, next(filter(None, cells), "")):
        return False
    words_recur, codes_recur = [], []
    for k, cell in enumerate(cells):
        seen = pc.utf8_lower(grid.column(k, above)).drop_null().unique().to_pylist()
        if cell and not is_number(cell):
            words_recur.append(cell.lower() in seen)
        elif cell and len(seen) <= min(MAX_CODES, len(above) / 2):
            codes_recur.append(cell in seen)
    return not (any(words_recur) or (codes_recur and all(codes_recur)))


def _header_rows(top: dict[int, list[str]], words: Collection[str]) -> list[int]:
    """The first wide row, and those next to it that are no patients either."""
    n_filled = {row: sum(map(bool, cells)) for row, cells in top.items()}
    first, *wide = (row for row in top if n_filled[row] > max(n_filled.values()) / 2)
    for row in wide:  # A title can be wide too, but the names below it are wider still.
        if n_filled[row] <= n_filled[first] or any(map(is_number, top[row])):
            break
        first = row
    heads = [first]
    while len(heads) < MAX_HEADER_ROWS and _continues_header(top, first, heads[-1] + 1, words):
        heads.append(heads[-1] + 1)
    # Headings that span several columns leave most cells of their row empty.
    if n_filled.get(first - 1, 0) > 1 and len(top[first - 1]) == len(top[first]):
        heads.insert(0, first - 1)
    return heads


def _continues_header(
    top: dict[int, list[str]], first: int, row: int, words: Collection[str]
) -> bool:
    """Whether a row has only words that never recur, over numbers or where names are lacking."""
    seems_so = False
    for k, cell in enumerate(top.get(row, [])):
        if not cell or cell.lower() in words:
            continue
        under = [cells[k] for r, cells in top.items() if r > row and k < len(cells) and cells[k]]
        if re.match(r"[-+$€£]?\d", cell) or cell in under:
            return False
        over_numbers = 2 * sum(map(is_number, under)) > len(under)
        fills_a_gap = 0 < k < len(top[first]) and not top[first][k]
        seems_so = seems_so or over_numbers or fills_a_gap
    return seems_so


def _names(heads: list[list[str]]) -> list[str]:
    """The row with most distinct names. The others fill its gaps, and tell its repeats apart."""
    best = max(heads if all(heads[0]) else heads[::-1], key=lambda cells: len(set(cells) - {""}))
    spanning = pd.Series(heads[0] + [""] * len(best)).replace("", None).ffill().fillna("")
    names = []
    for k, name in enumerate(best):
        if name and best is not heads[0] and best.count(name) > 1 and spanning[k] != name:
            name = f"{spanning[k]} {name}".strip()
        others = [cells[k] for cells in heads if k < len(cells) and cells[k]]
        names.append(name or next(iter(others), ""))
    return names
