"""Collect a report's blocks while its notebook runs, and save them."""

import base64
import json
import os
import platform
import re
import sys
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from pathlib import Path

import pandas as pd
from IPython.display import display

from pai_adapt.read.codebook import MIN_PATIENTS
from pai_adapt.read.columns import match_columns, present_in
from pai_adapt.read.labels import merges
from pai_adapt.show import page
from pai_adapt.show.blocks import Block, Csv, Facts, File, Fold, Shown, Table, is_empty
from pai_adapt.show.folder import FILES_MIME, FOR_THE_COMMAND, NOTEBOOK, SUMMARY, Folder, shareable
from pai_adapt.show.notebook import Settings

LIBRARIES = ["pai-adapt", "numpy", "scipy", "pandas", "scikit-learn"]
NOTES = {"skipped": "Skipped when reading the file", "blanked": "Cells with a missing code"}


class Report:
    """A report in the making. A folder that cannot take it is refused before the work starts."""

    def __init__(self, name: str, settings: Settings) -> None:
        self.title = f"{name} report: {Path(settings['data']).name or 'an example'}"
        self.settings = settings
        self.folder = Folder(settings)
        self.folder.check_room(
            [SUMMARY, "report.html", *[NOTEBOOK] * (FOR_THE_COMMAND in os.environ)]
        )
        self.blocks: list[Block] = []
        self.parts: list[str] = []
        self.files: dict[str, bytes] = {}
        self.facts: dict[str, object] = {}

    def add(self, *blocks: Block) -> None:
        """Show the blocks in the notebook, and keep them. Empty text or tables are left out."""
        for block in blocks:
            self._keep(block)
            if isinstance(block, Shown) and not is_empty(block):
                display(rendered := page.render(block, self.files), raw=True)
                self.parts.append(rendered["text/html"])

    def fold(self, title: str, *blocks: Block) -> None:
        """Add the blocks under a title that must be clicked."""
        self.add(Fold(title, list(blocks)))

    def _keep(self, block: Block) -> None:
        self.blocks.append(block)
        if isinstance(block, Facts):
            self.facts |= block.values
        elif isinstance(block, File):
            self.files[block.name] = block.text.encode()
        elif isinstance(block, Csv):
            self.files[f"{block.name}.csv"] = _as_csv(block.data)
        elif isinstance(block, Fold):
            for each in block.blocks:
                self._keep(each)

    def save(self) -> None:
        """Add the settings and versions, and write the folder."""
        versions = {"python": platform.python_version()} | {key: version(key) for key in LIBRARIES}
        used = shareable(self.settings.given())
        recorded = (
            pd.Series(used | versions, dtype=object).map(str).to_frame("value").rename_axis("name")
        )
        self.fold("Settings and versions", Table(recorded, "Settings and versions."))
        if any(page.NO_FONT in part for part in self.parts):
            print(
                "No font here has all the letters of your labels. Use the SVG files.",
                file=sys.stderr,
            )
        self.files["report.html"] = page.whole_page(self.title, self.parts).encode()
        record = _as_json(self.facts | {"settings": used, "versions": versions})
        self.files[SUMMARY] = json.dumps(record).encode()
        if FOR_THE_COMMAND in os.environ:
            files = {
                name: base64.b64encode(content).decode() for name, content in self.files.items()
            }
            display({FILES_MIME: files}, raw=True)
        else:
            self.folder.write(self.files)


def reading_notes(table: pd.DataFrame, used: Iterable[object] = ()) -> str:
    """Rows that were no data, cells with a missing code, and merged spellings in `used` columns."""
    notes, merged = [], []
    for key, topic in NOTES.items():
        if counts := [f"{name}: {n}" for name, n in table.attrs.get(key, {}).items() if n]:
            notes.append(f"{topic}: {'; '.join(counts)}.")
    for name in match_columns(table, present_in(table, list(used))):
        if not pd.api.types.is_numeric_dtype(table[name]):
            for typed, read, patients in merges(table[name]).to_numpy():
                pair = f"{typed!r} as {read!r}" if patients >= MIN_PATIENTS else "two rare labels"
                merged.append(f"{pair} in {name}")
    if merged:
        notes.append(
            f"Read as one: {'; '.join(merged)}. To undo that, name the column in keep_spellings."
        )
    return " ".join(notes)


def _as_csv(table: pd.DataFrame) -> bytes:
    table = table.reset_index(drop=table.index.names == [None], allow_duplicates=True)
    for position, dtype in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            table.isetitem(position, table.iloc[:, position].astype(object).map(_as_text))
    text = table.rename(columns=_as_text).to_csv(index=False, lineterminator="\n")
    # Excel needs the byte-order mark to read anything but ASCII.
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def _as_text(value: object) -> object:
    """Keep a spreadsheet from running a label as a formula."""
    is_formula = isinstance(value, str) and re.match(r"(?![-+]?[\d.]+$)\s*[=+\-@]", value)
    return f"'{value}" if is_formula else value


def _as_json(value: object) -> object:
    if isinstance(value, pd.DataFrame):
        value = value.to_dict("records")
    if isinstance(value, Mapping):
        return {str(key): _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    value = value.item() if hasattr(value, "item") else value
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return None if pd.isna(value) else value
