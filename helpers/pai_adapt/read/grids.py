"""From the cells of a text file or a sheet to a table: find the header, and read the numbers."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from itertools import islice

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
HEADER_SEARCH, MAX_HEADER_ROWS = 100, 3


def as_grid(rows: Iterable[list[str]]) -> pa.Array:
    """Rows of any lengths. Small batches keep Python's strings from piling up."""
    rows, kind = iter(rows), pa.large_list(pa.large_string())
    batches = iter(lambda: list(islice(rows, 200)), [])
    return pa.concat_arrays([pa.array([], kind), *(pa.array(batch, kind) for batch in batches)])


def to_table(
    grid: pa.Array, separator: str, decimal: str | None, words: Collection[str]
) -> pd.DataFrame:
    """A table indexed by row number. A workbook has no `separator`."""
    cells, starts = pc.ascii_trim_whitespace(grid.flatten()), grid.offsets.to_numpy()
    widths, lengths = np.diff(starts), pc.binary_length(cells).to_numpy()
    filled_before = np.append(0, np.cumsum(lengths > 0))
    counts = np.diff(filled_before[starts])
    if not len(rows := np.flatnonzero(counts)):
        return pd.DataFrame()
    top = {row: cells[starts[row] : starts[row + 1]].to_pylist() for row in rows[:HEADER_SEARCH]}
    heads = _header_rows(top, words)
    names, body = _names([top[row] for row in heads]), rows[rows > heads[-1]]
    # Footnotes are lone cells at the very end, set off by an empty row. Totals count as such.
    last_wide = rows[counts[rows] > 1].max() if counts[heads[0]] > 1 else len(counts)
    gap = last_wide + np.argmin(np.append(counts[last_wide:], 0))
    while gap > heads[-1] + 2 and _is_total(cells[starts[gap - 1] : starts[gap]].to_pylist()):
        gap -= 1
    body, notes = body[body < gap], body[body >= gap]

    if (
        separator
        and len(body)
        and (widths[body] == len(names) + 1).all()
        and lengths[starts[body + 1] - 1].any()
    ):
        names = ["row", *names]  # R's write.table gives the row names no heading.
    named = max(position for position, name in enumerate(names) if name) + 1
    starts, ends, widths_below = starts[body], starts[body + 1], widths[body]
    overlong = filled_before[np.minimum(starts + len(names), ends)] < filled_before[ends]
    if len(uneven := body[overlong | (widths_below < named)]):
        raise InputError(
            f"Row {uneven[0] + 1} has {widths[uneven[0]]} fields, but the header in row "
            f"{heads[0] + 1} has {len(names)}. Look for a missing {separator!r}, a stray quote, or "
            "a separator inside unquoted text or a number."
        )
    columns = {}
    for position, name in enumerate(names):
        present = widths_below > position
        places = np.where(present, starts + position, 0)
        present &= lengths[places] > 0
        if name or present.any():
            columns[position] = cells.take(pa.array(places, mask=~present))
    table = _read_numbers(columns, names, pd.Index(body + 1), separator, decimal, words)
    table.attrs["skipped"] = {
        "title rows": int((rows < heads[0]).sum()),
        "further header rows": len(heads) - 1,
        "empty rows": int((counts[heads[0] : rows[-1]] == 0).sum()),
        "footnote rows": len(notes),
    }
    return table


def tidy_text(column: pd.Series, words: Collection[str]) -> pd.Series:
    """Remove padding from text, and make the words that mean missing missing."""
    if pd.api.types.infer_dtype(column) != "string":
        return column
    text = column.astype("string[pyarrow]").str.strip()
    return text.mask(text.str.lower().isin(list(words)))


def _is_number(cell: str) -> bool:
    return any(re.fullmatch(pattern, cell) for pattern in NUMBER.values())


def _is_total(cells: list[str]) -> bool:
    return bool(
        re.fullmatch(
            r"(?i)(grand )?(totals?|sum|mean|average|summe|gesamt):?", next(filter(None, cells), "")
        )
    )


def _header_rows(top: dict[int, list[str]], words: Collection[str]) -> list[int]:
    """The first wide row, and those next to it that are no patients either."""
    counts = {row: sum(map(bool, cells)) for row, cells in top.items()}
    rows = list(top)
    first, *wide = (row for row in rows if counts[row] > max(counts.values()) / 2)
    for row in wide:  # A title can be wide too, but the names below it are wider still.
        if counts[row] <= counts[first] or any(map(_is_number, top[row])):
            break
        first = row
    heads = [first]
    while len(heads) < MAX_HEADER_ROWS and heads[-1] + 1 in top:
        cells, below = top[heads[-1] + 1], [top[row] for row in rows if row > heads[-1] + 1]
        worded = [k for k, cell in enumerate(cells) if cell and cell.lower() not in words]
        under = [[other[k] for other in below if k < len(other) and other[k]] for k in worded]
        recurs = any(cells[k] in others for k, others in zip(worded, under, strict=True))
        over_numbers = any(2 * sum(map(_is_number, others)) > len(others) for others in under)
        fills_gaps = any(top[first][k : k + 1] == [""] for k in worded if k)
        if (
            any(re.match(r"[-+$€£]?\d", cells[k]) for k in worded)
            or recurs
            or not (over_numbers or fills_gaps)
        ):
            break
        heads.append(heads[-1] + 1)
    # Headings that span several columns leave most cells of their row empty.
    return [first - 1] * (
        counts.get(first - 1, 0) > 1 and len(top[first - 1]) == len(top[first])
    ) + heads


def _names(heads: list[list[str]]) -> list[str]:
    """The row with most distinct names. The others fill its gaps, and tell its repeats apart."""
    best = max(heads if all(heads[0]) else heads[::-1], key=lambda cells: len(set(cells) - {""}))
    spanning = pd.Series(heads[0] + [""] * len(best)).replace("", None).ffill().fillna("")
    names = []
    for k, name in enumerate(best):
        if name and best is not heads[0] and best.count(name) > 1 and spanning[k] != name:
            name = f"{spanning[k]} {name}".strip()
        names.append(name or next((cells[k] for cells in heads if cells[k : k + 1] > [""]), ""))
    return names


def _read_numbers(
    cells: dict[int, pa.Array],
    names: list[str],
    rows: pd.Index,
    separator: str,
    decimal: str | None,
    words: Collection[str],
) -> pd.DataFrame:
    """Each number shows its own decimal mark, or else follows its column, or else the file."""

    def as_text(k: int) -> pd.Series:
        return tidy_text(
            pd.Series(pd.array(cells[k], "string[pyarrow]"), rows, name=names[k]), words
        )

    plain = {k: numbers for k, text in cells.items() if (numbers := _plain(text)) is not None}
    read = {k: as_text(k) for k in cells if k not in plain}
    forms = {k: form for k, text in read.items() if (form := _forms(text, decimal))}
    if (
        separator == ";"
        or decimal == ","
        or any(fits[","].any() and text.str.contains(",").any() for text, fits, _ in forms.values())
    ):
        forms |= {k: form for k in plain if (form := _forms(as_text(k), decimal))}
    in_file = set().union(*(shown for _, _, shown in forms.values()))
    for k, (text, fits, shown) in forms.items():
        marks = {decimal} if decimal else shown or in_file
        doubtful = text[fits["."] & fits[","]]
        # Outside files with semicolons or decimal commas, 1.234 has only one usual reading.
        usual = separator != ";" and "," not in (shown or (in_file if separator != "," else ""))
        doubtful = doubtful[doubtful.str.contains("," if usual and decimal != "," else "[.,]")]
        if len(doubtful) and len(marks) != 1:
            raise InputError(
                f"Column {text.name!r}, row {doubtful.index[0]}: in {doubtful.iloc[0]!r} the mark "
                "may be decimal or may group thousands. Name the decimal mark with "
                'decimal="," or decimal=".".'
            )
        comma = fits[","] & (~fits["."] | (marks == {","} and bool(len(doubtful))))
        spelt = text.mask(fits["."], text.str.replace("[, ']", "", regex=True))
        spelt = spelt.mask(comma, text.str.replace("[. ']", "", regex=True).str.replace(",", "."))
        # With a stray word the column stays text, so that using it names the word and its row.
        numbers = _plain(pa.array(spelt))
        read[k] = spelt if numbers is None else numbers
    table = pd.DataFrame({k: read[k] if k in read else plain[k] for k in cells}, rows)
    return table.set_axis([names[k] or f"column {k + 1}" for k in cells], axis=1)


def _plain(text: pa.Array) -> np.ndarray | None:
    """The numbers, if every cell is one as Python writes it. 007 and 20 digits are identifiers."""
    with suppress(pa.ArrowInvalid):
        pc.cast(text[:100], pa.float64())  # Failing on a whole column of words is slow.
        numbers = pc.cast(text, pa.float64()).to_numpy(zero_copy_only=False)
        digits = text.filter(pc.ascii_is_decimal(text))
        if not pc.any(pc.match_substring_regex(digits.unique(), r"^0\d|\d{16}")).as_py():
            return numbers
    return None


def _forms(
    text: pd.Series, decimal: str | None
) -> tuple[pd.Series, dict[str, np.ndarray], set[str]] | None:
    """For a column of mostly numbers: which cells fit each decimal mark, and the marks it shows."""
    sample = text.dropna()[:1000]
    if sample.str.contains(r"^[-+−.,]?\d").sum() < len(sample) / 4 or (
        not decimal and _lists_answers(text)
    ):
        return None
    text = text.str.replace("−", "-").str.replace("\u00a0", " ").str.replace("\u202f", " ")
    fits = {mark: text.str.fullmatch(NUMBER[mark]).fillna(False).to_numpy(bool) for mark in ".,"}
    shown = {mark for mark, other in OTHER_MARK.items() if (fits[mark] & ~fits[other]).any()}
    return (text, fits, shown) if 2 * (fits["."] | fits[","]).sum() >= text.count() else None


def _lists_answers(text: pd.Series) -> bool:
    """Whether "1,3" may be answers 1 and 3: only small codes, ascending or each also seen alone."""
    values = text.dropna().unique()
    if len(values) > 500 or not all(re.fullmatch(r"[1-9]\d?(, ?[1-9]\d?)*", v) for v in values):
        return False
    lists = [[int(code) for code in value.split(",")] for value in values if "," in value]
    alone = {int(value) for value in values if "," not in value}
    possible = [len(set(c)) == len(c) and (c == sorted(c) or set(c) <= alone) for c in lists]
    return all(possible) and bool(alone) and any(c[1:] not in ([5], [25], [75]) for c in lists)
