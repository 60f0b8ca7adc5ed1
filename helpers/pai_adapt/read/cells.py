"""The cells of a text file, whatever its separator, or of one sheet of a workbook."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from bs4 import UnicodeDammit
from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetVisibleEnum

from pai_adapt.errors import InputError, listing, require_choice
from pai_adapt.read.labels import same_label

MAX_COLUMNS = 20_000
# In order of preference: a file with decimal commas splits evenly at commas too.
SEPARATORS = "\t;|, "


def as_grid(rows: Iterable[list[str]]) -> pa.Array:
    """Rows of any lengths. Small batches keep Python's strings from piling up."""
    rows, kind = iter(rows), pa.large_list(pa.large_string())
    batches = iter(lambda: list(islice(rows, 200)), [])
    return pa.concat_arrays([pa.array([], kind), *(pa.array(batch, kind) for batch in batches)])


def read_text(
    path: Path, encoding: str | None, separators: str = SEPARATORS
) -> tuple[pa.Array, str]:
    """The file's rows, and its separator."""
    allowed = [encoding.lower()] if encoding else ["utf-8", "windows-1252"]
    decoded = UnicodeDammit(path.read_bytes(), user_encodings=allowed)
    text, found = decoded.unicode_markup or "", decoded.original_encoding or ""
    if text and ("\0" in text or decoded.tried_encodings[len(allowed) :] or not found):
        raise InputError(
            f"{path.name!r} is not text in {' or '.join(allowed)}. Save it as CSV UTF-8, or name "
            "its encoding with encoding=."
        )

    def rows(separator: str, part: str = text) -> Iterator[list[str]]:
        return csv.reader(io.StringIO(part, newline=""), delimiter=separator, skipinitialspace=True)

    def evenness(separator: str) -> tuple[float, int]:
        """How many of the first rows have the commonest width, and that width."""
        try:
            widths = Counter(
                len(row) for row in islice(rows(separator, text[:500_000]), 200) if row[1:]
            )
        except csv.Error:  # Split at the wrong character, a row is one overlong cell.
            return 0, 1
        width, count = (widths.most_common(1) or [(1, 0)])[0]
        return count * (0.8 if separator == " " else 1), width

    found_widths = {separator: evenness(separator) for separator in separators}
    separator = max(separators, key=lambda each: found_widths[each][0])
    if (width := found_widths[separator][1]) > MAX_COLUMNS:
        raise InputError(f"{path.name!r} is over the limit of {MAX_COLUMNS:,} columns.")
    if '"' not in text and separator != " ":  # Arrow splits plain rows ten times faster.
        lines = text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\n").split("\n")
        return pc.split_pattern(pa.array(lines, pa.large_string()), separator), separator
    try:
        grid = as_grid(rows(separator))
    except csv.Error as error:
        raise InputError(f"{path.name!r} has a quote that is never closed ({error}).") from error
    _refuse_swallowed_rows(grid, separator, width)
    return grid, separator


def _refuse_swallowed_rows(grid: pa.Array, separator: str, width: int) -> None:
    """A quoted cell may span lines, but not lines that are rows of the table."""
    spans = pc.or_(*(pc.match_substring(grid.flatten(), end) for end in "\r\n"))
    rows = pc.list_parent_indices(grid).filter(spans).to_pylist()
    for row, cell in zip(rows, grid.flatten().filter(spans).to_pylist(), strict=True):
        # In prose, a space follows a comma.
        tight = len(re.findall(re.escape(separator) + "(?! )", cell)) if separator != " " else 0
        whole = sum(line.count(separator) == width - 1 for line in cell.splitlines()[1:])
        if width > 1 and (tight >= width - 1 or whole > (separator == ",")):
            raise InputError(f"Row {row + 1} opens a quote that runs over later rows. Remove it.")


def read_sheet(path: Path, sheet: str | int | None) -> pa.Array:
    """The named sheet's rows, or those of the only visible sheet that holds something."""
    with CalamineWorkbook.from_path(path) as workbook:
        shown = [
            each for each in workbook.sheets_metadata if each.visible == SheetVisibleEnum.Visible
        ]
        names = [each.name for each in shown]
        if sheet is not None:
            known = {str(number): name for number, name in enumerate(workbook.sheet_names, 1)}
            known |= {same_label(name): name for name in workbook.sheet_names}
            require_choice(same_label(sheet), reversed(known), "sheet")
            names = [known[same_label(sheet)]]
        merged = path.suffix.lower() != ".ods"
        sheets = [workbook.get_sheet_by_name(name, load_merged_cells=merged) for name in names]
    filled = [each for each in sheets if each.height]
    if len(filled) > 1:
        held = listing(each.name for each in filled)
        raise InputError(f"{path.name!r} has the sheets {held}. Choose one with sheet=.")
    return as_grid(_rows(filled[0]) if filled else [])


def _rows(sheet: CalamineSheet) -> Iterator[list[str]]:
    """A cell that is merged downwards holds its value in every row that it covers."""
    left, above = (sheet.start or (0, 0))[1], [""] * sheet.width
    continued: dict[int, list[int]] = {}
    for (top, column), (bottom, _) in sheet.merged_cell_ranges or []:
        for row in range(top + 1, bottom + 1) if 0 <= column - left < sheet.width else []:
            continued.setdefault(row, []).append(column - left)
    rows: Iterator[list] = sheet.iter_rows(preserve_errors=True)
    for row, cells in enumerate(rows):
        if cells.count("") == len(cells):
            yield []
            continue
        spelt = [_spell(cell) for cell in cells]
        for column in continued.get(row, []):
            spelt[column] = above[column]
        yield (above := spelt)


def _spell(cell: object) -> str:
    """A stored 1.234 gets a fourth decimal, to leave no doubt about its mark."""
    if not isinstance(cell, float):
        return cell.value if isinstance(cell, CellError) else str(cell)
    text = repr(cell).removesuffix(".0")
    return text + "0" if text[-4:-3] == "." and "e" not in text else text
