"""The cells of one sheet of a workbook."""

from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa
from python_calamine import CalamineSheet, CalamineWorkbook, CellError, SheetVisibleEnum

from pai_adapt.errors import InputError, listing, require_choice
from pai_adapt.read.grids import as_grid
from pai_adapt.read.labels import same_label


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
