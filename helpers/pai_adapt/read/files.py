"""A user's file, as it was really saved, into a DataFrame."""

from collections.abc import Collection
from itertools import zip_longest
from pathlib import Path
from typing import Self

import pandas as pd

from pai_adapt.errors import InputError, listing, require_choice
from pai_adapt.read import codes, columns, grids
from pai_adapt.read.cells import as_grid, read_sheet, read_text
from pai_adapt.read.labels import MISSING_WORDS, as_labels, label, same_label
from pai_adapt.read.numbers import tidy_text
from pai_adapt.read.statistical import FORMATS, read_r, read_statistical, with_labels
from pai_adapt.read.where import rows_where

MAX_BYTES = 500_000_000
UNSELECTED = "rows left out by where"
TEXT = (".csv", ".tsv", ".txt", ".tab", ".dat")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
R_FILES = (".rds", ".rda", ".rdata")


class Shared(dict):
    """Notes on a table's columns, which pandas would otherwise copy at every step."""

    def __deepcopy__(self, memo: dict) -> Self:
        return self


def read_table(
    path: str | Path,
    *,
    sheet: str | int | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    missing_codes: columns.Names = None,
    keep_codes: columns.Names = None,
    keep_spellings: columns.Names = None,
    labels: str | Path | None = None,
    where: columns.Names = None,
    row_numbers: bool = False,
    ignore_absent: bool = False,
    missing_words: Collection[str] = MISSING_WORDS,
) -> pd.DataFrame:
    """Read CSV, TSV, Excel, SPSS, Stata, SAS, R or Parquet, or the PAI authors' input folder.

    The separator, decimal mark and header row are found from the file. Titles, footnotes and
    empty rows are skipped, and ``table.attrs["skipped"]`` counts them and what `where` leaves out.

    Parameters
    ----------
    sheet : str or int, optional
        A sheet's name, or its number from 1. Needed if several sheets hold something, or
        an R file holds several data frames.
    decimal : {".", ","}, optional
        Needed only if no number in the file tells how to read one such as 1,234.
    encoding : str, optional
        For text that is not UTF-8, UTF-16 or Western European Windows; for example "cp1251".
    missing_codes : list, optional
        Further values that mean missing: ``-99`` in every column, or ``"age:999"`` in one.
    keep_codes : list of str, optional
        Columns whose numbers are wanted in place of their value labels, such as rating scales.
    keep_spellings : list of str, optional
        Columns in which each spelling is a category of its own, even "Yes" beside "yes".
    labels : str, optional
        A file with the columns `column`, `value` and `label`. With no value, it labels the column.
    where : str, optional
        Keep only some rows: ``"visit=8"``, or ``"visit=8,site=A,site=B"`` for either site. Also
        ``!=``, ``<``, ``<=``, ``>`` and ``>=``. Nothing after ``=`` means an empty cell.
    row_numbers : bool
        Index the rows as a spreadsheet numbers them, not from 0.
    ignore_absent : bool
        Let `missing_codes`, `keep_codes` and `where` name columns that this file does not have.
    missing_words : collection of str
        The lower-case words that mean missing.

    Examples
    --------
    >>> from pai_adapt.sources import ROOT
    >>> read_table(ROOT / "data" / "review" / "studies.csv").shape
    (19, 8)
    """
    path, suffix = Path(str(path)).expanduser(), Path(str(path)).suffix.lower()
    require_choice(decimal, [None, ".", ","], "decimal mark")
    declared = codes.parse_declared(missing_codes)
    if not path.exists():
        raise InputError(f"There is no file {str(path)!r}. Check the name and the folder.")
    if path.is_dir():
        table = _read_folder(path, decimal, encoding, missing_words)
    else:
        require_choice(suffix, [*TEXT, *WORKBOOKS, *FORMATS, *R_FILES, ".parquet"], "file type")
        if path.stat().st_size > MAX_BYTES:
            limit = f"the limit of {MAX_BYTES // 10**6} MB"
            raise InputError(f"{path.name!r} is over {limit}. Save only the columns needed.")
        try:
            table = _read_file(path, sheet, decimal, encoding, missing_words)
        except InputError:
            raise
        except Exception as error:  # Each format's library has errors of its own.
            raise InputError(
                f"{path.name!r} cannot be read as a {suffix} file ({error}). Save it again."
            ) from error
    if table.empty:
        raise InputError(f"{path.name!r} has no rows below its header. Check that it is the data.")
    if not ignore_absent:
        columns.match_columns(
            table, [*columns.as_list(keep_codes), *columns.as_list(keep_spellings), *dict(declared)]
        )
    if labels:
        _add_labels(table, read_table(labels, missing_words=[""]), ignore_absent)
    table = _apply_codes(table, declared, keep_codes)
    for name in columns.match_columns(table, columns.present_in(table, keep_spellings)):
        table[name] = table[name].astype("category")
    if where:
        kept = rows_where(table, where, ignore_absent)
        table.attrs["skipped"][UNSELECTED] = int((~kept).sum())
        table = table[kept]
    return table.rename_axis("row") if row_numbers else table.reset_index(drop=True)


def _read_file(
    path: Path,
    sheet: str | int | None,
    decimal: str | None,
    encoding: str | None,
    words: Collection[str],
) -> pd.DataFrame:
    suffix = path.suffix.lower()
    if suffix in TEXT:
        return grids.to_table(*read_text(path, encoding), decimal, words)
    if suffix in WORKBOOKS:
        return grids.to_table(read_sheet(path, sheet), "", decimal, words)
    if suffix in FORMATS:
        table = read_statistical(path, encoding)
    else:
        table = read_r(path, sheet) if suffix in R_FILES else pd.read_parquet(path)
    notes, table.attrs = table.attrs, {}
    table = table.reset_index(drop=table.index.names == [None]).apply(tidy_text, words=words)
    table.index, table.attrs = table.index + 1, notes
    return table


def _add_labels(table: pd.DataFrame, given: pd.DataFrame, ignore_absent: bool) -> None:
    names, values, texts = (columns.get_column(given, key) for key in ["column", "value", "label"])
    for name, value, text in zip(names.map(label), values, texts.map(label), strict=True):
        if not ignore_absent or columns.present_in(table, [name]):
            name = columns.get_column(table, name).name
            if pd.isna(value):
                table.attrs.setdefault("labels", {})[name] = text
            else:
                table.attrs.setdefault("value_labels", {}).setdefault(name, {})[label(value)] = text


def _apply_codes(
    table: pd.DataFrame, declared: list[tuple[str, str]], keep_codes: columns.Names
) -> pd.DataFrame:
    """Blank the declared missing codes, by value or by label, and apply the other labels."""
    notes, table.attrs = table.attrs, {}
    blanked, missing, named = Shared(), Shared(), notes.get("value_labels", {})
    for position, name in enumerate(table.columns if declared or named else []):
        column, names = table.iloc[:, position], named.get(name, {})
        unknown = [code for pattern, code in declared if columns.fits_pattern(name, pattern)]
        spelt = set(map(same_label, unknown))
        unknown += [code for code, text in names.items() if same_label(text) in spelt]
        if unknown:
            hits = codes.is_code(column, unknown)
            column, missing[name], blanked[name] = column.mask(hits), unknown, int(hits.sum())
        names = {code: text for code, text in names.items() if code not in unknown}
        if names and not columns.is_listed(name, keep_codes):
            column = with_labels(column, names, name in notes.get("ordinal", []))
        table.isetitem(position, column)
    table.attrs = {key: Shared(notes.get(key, {})) for key in ["skipped", "labels", "value_labels"]}
    table.attrs |= {"blanked": blanked, "missing_codes": missing}
    return table


def _read_folder(
    folder: Path, decimal: str | None, encoding: str | None, words: Collection[str]
) -> pd.DataFrame:
    """Rows are matched by position, so an empty line is a missing value and must stay."""
    parts = []
    for name in ["features.txt", "labels.txt", "groups.txt"]:
        if not (folder / name).exists():
            raise InputError(f"The folder {str(folder)!r} has no {name}. Name a data file instead.")
        parts.append(read_text(folder / name, encoding, "\t")[0].to_pylist())
    filled = [
        max((row for row, cells in enumerate(part) if any(cells)), default=0) for part in parts
    ]
    if min(map(len, parts)) <= max(filled):
        raise InputError(
            f"features.txt, labels.txt and groups.txt have {listing(filled)} rows below their "
            "headers. Each needs one row per patient, in the same order."
        )
    rows = ([cell for part in row for cell in part or [""]] for row in zip_longest(*parts))
    table = grids.to_table(as_grid(rows), "\t", decimal, words)
    if (listed := folder / "categorical_vars.txt").exists():
        names = read_text(listed, encoding, "\t")[0].flatten().to_pylist()
        for name in columns.match_columns(table, [name for name in names if name.strip()]):
            table[name] = as_labels(table[name])
    return table
