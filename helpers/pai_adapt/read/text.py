"""The cells of a text file, whatever its separator."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
from bs4 import UnicodeDammit

from pai_adapt.errors import InputError
from pai_adapt.read.grids import as_grid

MAX_COLUMNS = 20_000
# In order of preference: a file with decimal commas splits evenly at commas too.
SEPARATORS = "\t;|, "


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
