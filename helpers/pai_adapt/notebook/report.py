"""A report: what its notebook shows goes into one page, which is saved with its files."""

import base64
import json
import os
import platform
import re
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from html import escape
from importlib.metadata import version
from pathlib import Path

import pandas as pd
from IPython.display import display
from matplotlib.axes import Axes

from pai_adapt.build.folder import FILES_MIME, FOR_THE_COMMAND, NOTEBOOK, SUMMARY, Folder, shareable
from pai_adapt.build.tables import NO_MATH
from pai_adapt.notebook import page
from pai_adapt.notebook.settings import Settings
from pai_adapt.notebook.treatment import advice_text
from pai_adapt.pai.rule import Rule
from pai_adapt.read.codebook import MIN_PATIENTS
from pai_adapt.read.columns import match_columns, present_in
from pai_adapt.read.labels import label, merges
from pai_adapt.sources import ROOT, __version__

LIBRARIES = ["numpy", "scipy", "pandas", "scikit-learn"]
NOTES = {"skipped": "Skipped when reading the file", "blanked": "Cells with a missing code"}
PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,"><title>{title}</title><style>{style}</style></head>
<body class="report"><main><h1>{title}</h1>{body}</main></body></html>
"""


class Report:
    """A report in the making. A folder that cannot take it is refused before the work starts."""

    def __init__(self, name: str, settings: Settings) -> None:
        self.title = f"{name} report: {Path(settings['data']).name or 'an example'}"
        self.settings, self.folder = settings, Folder(settings)
        self._for_the_command = FOR_THE_COMMAND in os.environ
        own = [SUMMARY, "report.html"]
        self.folder.check_room([*own, NOTEBOOK] if self._for_the_command else own)
        self._parts: list[str] = []
        self._folded: list[str] | None = None
        self._files: dict[str, bytes] = {}
        self._facts: dict[str, object] = {}

    def heading(self, text: str) -> None:
        """Start a section."""
        self._show({"text/html": f'<h2 class="{NO_MATH}">{escape(text)}</h2>', "text/plain": text})

    def text(self, text: str, lead: bool = False, question: str = "") -> None:
        """A paragraph, unless it is empty. A `lead` stands out, after its `question` in bold."""
        classes = f"{NO_MATH} lead" if lead else NO_MATH
        asked = f"<strong>{escape(question)}</strong> " if question else ""
        if text:
            html = f'<p class="{classes}">{asked}{escape(text)}</p>'
            self._show({"text/html": html, "text/plain": text})

    def table(
        self, table: pd.DataFrame, caption: str, digits: int = 2, folded: bool = False
    ) -> None:
        """A table, unless it is empty."""
        if not table.empty:
            self._show(page.as_table(table, caption, digits, folded))

    def figure(self, drawn: Axes, name: str, caption: str) -> None:
        """A figure, which is also saved as SVG and PNG under this name."""
        output, images = page.as_figure(drawn, caption, ["svg", "png"])
        self._files |= {f"{name}.{kind}": image for kind, image in images.items()}
        self._show(output)

    @contextmanager
    def fold(self, title: str) -> Iterator[None]:
        """What is added inside the `with` block stays hidden until the title is clicked."""
        self._folded = []
        try:
            yield
            html = page.as_fold(title, "".join(self._folded), "section")
        finally:
            self._folded = None
        self._show({"text/html": html, "text/plain": title})

    def reading_notes(self, table: pd.DataFrame, used: Iterable[object] = ()) -> None:
        """Say which rows were no data, and which codes and spellings in `used` columns changed."""
        notes, merged = [], []
        for key, topic in NOTES.items():
            if counts := [f"{name}: {n}" for name, n in table.attrs.get(key, {}).items() if n]:
                notes.append(f"{topic}: {'; '.join(counts)}.")
        for name in match_columns(table, present_in(table, list(used))):
            if not pd.api.types.is_numeric_dtype(table[name]):
                for typed, read, n in merges(table[name]).to_numpy():
                    pair = f"{typed!r} as {read!r}" if n >= MIN_PATIENTS else "two rare labels"
                    merged.append(f"{pair} in {name}")
        if merged:
            notes.append(f"Read as one: {'; '.join(merged)}.")
            notes.append("To undo that, name the column in keep_spellings.")
        self.text(" ".join(notes))

    def advice(self, rule: Rule, advice: pd.DataFrame, patients: pd.DataFrame) -> None:
        """What `Rule.recommend` gave these patients: in words, counted, and as a file."""
        given = advice["recommended"].fillna("none: " + advice["reason"])
        self.text(advice_text(rule, advice))
        caption = "The advice. Its rows are in recommendations.csv."
        self.table(given.value_counts().to_frame("patients"), caption)
        self.csv(recommendations=self.with_ids(advice, patients))

    def with_ids(self, rows: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
        """Put the patients' ids before their rows, if the table has the column set as `id`."""
        ids = table.loc[rows.index, match_columns(table, present_in(table, [self.settings["id"]]))]
        return pd.concat([ids.map(label, na_action="ignore"), rows], axis=1)

    def csv(self, **tables: pd.DataFrame) -> None:
        """Save each table under its keyword. A named index is written with it."""
        self._files |= {f"{name}.csv": _as_csv(table) for name, table in tables.items()}

    def file(self, name: str, text: str) -> None:
        """Save any other text."""
        self._files[name] = text.encode()

    def facts(self, **values: object) -> None:
        """Add entries to summary.json."""
        self._facts |= values

    def save(self) -> None:
        """Add the settings and versions, and write the folder."""
        versions = {"python": platform.python_version(), "pai-adapt": __version__}
        versions |= {name: version(name) for name in LIBRARIES}
        used = shareable(self.settings.given())
        recorded = pd.Series(used | versions, dtype=object).map(str).rename_axis("name")
        with self.fold("Settings and versions"):
            self.table(recorded.to_frame("value"), "Settings and versions.")
        body = "\n".join(self._parts)
        if page.NO_FONT in body:
            notice = "No font here has all the letters of your labels. Use the SVG files."
            print(notice, file=sys.stderr)
        style = (ROOT / "book" / "_static" / "computed.css").read_text(encoding="utf-8")
        self.file("report.html", PAGE.format(title=escape(self.title), style=style, body=body))
        self.facts(settings=used, versions=versions)
        self.file(SUMMARY, json.dumps(_as_json(self._facts)))
        if self._for_the_command:
            files = {name: base64.b64encode(each).decode() for name, each in self._files.items()}
            display({FILES_MIME: files}, raw=True)
        else:
            self.folder.write(self._files)

    def _show(self, output: page.Output) -> None:
        if self._folded is None:
            self._parts.append(output["text/html"])
            display(output, raw=True)
        else:
            self._folded.append(output["text/html"])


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
