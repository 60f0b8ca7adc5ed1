"""A user's file, as it was really saved, into a DataFrame."""

import csv
import io
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import islice, zip_longest
from pathlib import Path

import charset_normalizer
import pandas as pd

from pai_adapt.errors import InputError, listing, require_choice
from pai_adapt.read import codes, columns, grids

MAX_BYTES = 500_000_000
MAX_COLUMNS = 20_000
# In order of preference: a file with decimal commas splits evenly at commas too.
SEPARATORS = "\t;|,"
TEXT = (".csv", ".tsv", ".txt", ".tab", ".dat")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
STATISTICAL = {
    ".sav": "sav",
    ".zsav": "sav",
    ".dta": "dta",
    ".sas7bdat": "sas7bdat",
    ".xpt": "xport",
}


def read_table(
    path: str | Path,
    *,
    sheet: str | int | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    missing_codes: columns.Names = None,
    keep_codes: columns.Names = None,
    row_numbers: bool = False,
    ignore_absent: bool = False,
    missing_words: Collection[str] = frozenset(columns.MISSING_WORDS),
) -> pd.DataFrame:
    """Read CSV, TSV, Excel, SPSS, Stata, SAS or Parquet, or the PAI authors' input folder.

    The separator, decimal mark and header row are found from the file. Titles, footnotes and
    empty rows are skipped, and ``table.attrs["skipped"]`` counts them.

    Parameters
    ----------
    sheet : str or int, optional
        A sheet's name, or its number from 1. Needed if several sheets hold something.
    decimal : {".", ","}, optional
        Needed only if no number in the file tells how to read one such as 1,234.
    encoding : str, optional
        For text that is not UTF-8, UTF-16 or Western European Windows; for example "cp1251".
    missing_codes : list, optional
        Further values that mean missing: ``-99`` in every column, or ``"age:999"`` in one.
    keep_codes : list of str, optional
        Columns whose numbers are wanted in place of their value labels, such as rating scales.
    row_numbers : bool
        Index the rows as a spreadsheet numbers them, not from 0.
    ignore_absent : bool
        Let `missing_codes` and `keep_codes` name columns that this file does not have.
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
    elif suffix in TEXT:
        table = grids.to_table(*_read_text(path, encoding), decimal, missing_words)
    else:
        require_choice(suffix, [*TEXT, *WORKBOOKS, *STATISTICAL, ".parquet"], "file type")
        stored = _read_binary(path, suffix, sheet, encoding, keep_codes, declared)
        if suffix in WORKBOOKS:
            table = grids.to_table(stored, "", decimal, missing_words)
        else:
            table = grids.tidy_text(stored.set_axis(range(1, len(stored) + 1)), missing_words)
    if table.empty:
        raise InputError(f"{path.name!r} has no rows below its header. Check that it is the data.")
    if not ignore_absent:
        columns.match_columns(table, [*columns.as_list(keep_codes), *dict(declared)])
    codes.blank_declared(table, declared)
    return table.rename_axis("row") if row_numbers else table.reset_index(drop=True)


def _require_small(path: Path) -> None:
    if path.stat().st_size > MAX_BYTES:
        raise InputError(
            f"{path.name!r} is over the limit of {MAX_BYTES // 10**6} MB. "
            "Save only the columns needed."
        )


def _read_text(
    path: Path, encoding: str | None, separators: str = SEPARATORS
) -> tuple[pd.DataFrame, str]:
    """The file's cells, missing where a row ends early, and its separator."""
    _require_small(path)
    allowed = [encoding] if encoding else ["utf_8", "utf_16", "cp1252"]
    try:
        decoded = charset_normalizer.from_bytes(
            path.read_bytes(), threshold=1e9, cp_isolation=allowed
        ).best()
        if decoded is None or "\0" in (text := str(decoded)):
            raise InputError(
                f"{path.name!r} is not text in {listing(allowed)}. Save it as CSV UTF-8, or name "
                "its encoding with encoding=."
            )

        def rows(separator: str) -> Iterator[list[str]]:
            return csv.reader(
                io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True
            )

        def evenness(separator: str) -> int:
            widths = Counter(len(row) for row in islice(rows(separator), 200) if len(row) > 1)
            if max(widths, default=0) > MAX_COLUMNS:
                raise InputError(f"{path.name!r} is over the limit of {MAX_COLUMNS:,} columns.")
            return max(widths.values(), default=0)

        separator = max(separators, key=evenness)
        cells = enumerate(zip_longest(*rows(separator)))
        return pd.DataFrame({k: pd.array(column, grids.TEXT) for k, column in cells}), separator
    except (OSError, csv.Error) as error:
        raise InputError(f"{path.name!r} cannot be read: {error}. Check its quotes.") from error


def _read_binary(
    path: Path,
    suffix: str,
    sheet: str | int | None,
    encoding: str | None,
    keep_codes: columns.Names,
    declared: list,
) -> pd.DataFrame:
    _require_small(path)
    try:
        if suffix in WORKBOOKS:
            return _read_sheet(path, sheet)
        if suffix in STATISTICAL:
            return _read_statistical(path, suffix, encoding, keep_codes, declared)
        table = pd.read_parquet(path)
        return table.reset_index(drop=table.index.names == [None])
    except InputError:
        raise
    except Exception as error:  # Each format's library has errors of its own.
        raise InputError(
            f"{path.name!r} cannot be read as a {suffix} file ({error}). Save it again, or as CSV."
        ) from error


def _read_sheet(path: Path, sheet: str | int | None) -> pd.DataFrame:
    with pd.ExcelFile(path, engine="calamine") as workbook:
        names = workbook.sheet_names
        if sheet is not None:
            known = {str(number): name for number, name in enumerate(names, 1)}
            known |= {columns.same_label(name): name for name in names}
            require_choice(columns.same_label(sheet), reversed(known), "sheet")
            names = [known[columns.same_label(sheet)]]
        sheets = pd.read_excel(workbook, names, header=None, dtype=object, na_filter=False)
    filled = [name for name in names if not sheets[name].empty] or names[:1]
    if len(filled) > 1:
        raise InputError(f"{path.name!r} has the sheets {listing(filled)}. Choose one with sheet=.")
    return sheets[filled[0]].map(grids.spell)


def _read_statistical(
    path: Path, suffix: str, encoding: str | None, keep_codes: columns.Names, declared: list
) -> pd.DataFrame:
    """Declared missing codes become NaN. Labels replace codes if every value has one."""
    import pyreadstat

    options = {"encoding": encoding}
    if suffix == ".sas7bdat":
        catalogues = [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")]
        catalogue = next((str(each) for each in catalogues if each.exists()), None)
        sas_labels = pyreadstat.read_sas7bcat(catalogue)[1].value_labels if catalogue else {}
    table, meta = getattr(pyreadstat, f"read_{STATISTICAL[suffix]}")(str(path), **options)
    labelled = meta.variable_value_labels
    if suffix == ".sas7bdat":
        labelled = {name: sas_labels.get(key, {}) for name, key in meta.variable_to_label.items()}
    codes.blank_declared(table, declared)
    kept = columns.match_columns(table, columns.present_in(table, keep_codes))
    for name, labels in labelled.items():
        if name not in kept and table[name].dropna().isin(list(labels)).all():
            uses = Counter(labels.values())
            distinct = {
                code: text if uses[text] == 1 else f"{text} ({columns.label(code)})"
                for code, text in labels.items()
            }
            table[name] = table[name].map(distinct).astype("category")
    return table


def _read_folder(
    folder: Path, decimal: str | None, encoding: str | None, words: Collection[str]
) -> pd.DataFrame:
    """Rows are matched by position, so an empty line is a missing value and must stay."""
    parts = []
    for name in ["features.txt", "labels.txt", "groups.txt"]:
        if not (folder / name).exists():
            raise InputError(f"The folder {str(folder)!r} has no {name}. Name a data file instead.")
        parts.append(_read_text(folder / name, encoding, "\t")[0])
    filled = [
        int(part.fillna("").ne("").any(axis=1).to_numpy().nonzero()[0].max(initial=0))
        for part in parts
    ]
    if min(map(len, parts)) <= max(filled):
        raise InputError(
            f"features.txt, labels.txt and groups.txt have {listing(filled)} rows below their "
            "headers. Each needs one row per patient, in the same order."
        )
    parts[1:] = [part.fillna("") for part in parts[1:]]
    table = grids.to_table(pd.concat(parts, axis=1, ignore_index=True), "\t", decimal, words)
    if (listed := folder / "categorical_vars.txt").exists():
        names = _read_text(listed, encoding, "\t")[0].fillna("").to_numpy().ravel()
        for name in columns.match_columns(table, [name for name in names if name.strip()]):
            table[name] = columns.as_labels(table[name])
    return table
