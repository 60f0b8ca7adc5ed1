"""Collect a report while its notebook runs, and write all of it or none of it."""

import base64
import json
import os
import platform
import re
import tempfile
from collections.abc import Iterable, Mapping
from html import escape
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
from IPython.display import display

from pai_adapt.errors import InputError, listing
from pai_adapt.notebook import NO_MATH, render_figure, render_table
from pai_adapt.sources import ROOT

LIBRARIES = ["pai-adapt", "numpy", "scipy", "pandas", "scikit-learn"]
ALWAYS_WRITTEN = ["summary.json", "report.html", "report.ipynb"]
PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,"><title>{title}</title><style>{style}</style></head>
<body class="report"><main>{body}</main></body></html>
"""


class Report:
    """Each call shows its block in the notebook and keeps it. Users' text is always escaped.

    `tables` names the CSV files to come, so that a clash is found before the work is done.
    `inputs` are never overwritten.
    """

    def __init__(
        self,
        title: str,
        output_dir: str,
        overwrite: bool,
        tables: Iterable[str],
        inputs: Iterable[str],
    ) -> None:
        self.title, self.overwrite = title, overwrite
        self.folder = Path(output_dir).expanduser().resolve()
        self.inputs = [Path(path).expanduser() for path in inputs if path]
        self.blocks = [f"<h1>{escape(title)}</h1>"]
        self.files: dict[str, bytes] = {}
        self._check_room([*ALWAYS_WRITTEN[:2], *(f"{name}.csv" for name in tables)])

    def heading(self, text: str) -> None:
        self._add({"text/html": f'<h2 class="{NO_MATH}">{escape(text)}</h2>', "text/plain": text})

    def text(self, text: str, lead: bool = False) -> None:
        html = f'<p class="{NO_MATH}{" lead" if lead else ""}">{escape(text)}</p>'
        self._add({"text/html": html, "text/plain": text})

    def table(self, table: pd.DataFrame, caption: str, digits: int = 2) -> None:
        self._add(render_table(table, caption, digits))

    def figure(self, drawn: Any, name: str, caption: str) -> None:
        rendered = render_figure(drawn, caption)
        self.files[f"{name}.png"] = base64.b64decode(rendered["image/png"])
        self._add(rendered)

    def csv(self, name: str, table: pd.DataFrame) -> None:
        """Keep a table for a file only. A named index is written with it."""
        table = table.reset_index(drop=table.index.names == [None], allow_duplicates=True)
        for position, dtype in enumerate(table.dtypes):
            if not pd.api.types.is_numeric_dtype(dtype):
                table.isetitem(position, table.iloc[:, position].astype(object).map(_as_text))
        text = table.rename(columns=_as_text).to_csv(index=False, lineterminator="\n")
        # Excel needs the byte-order mark to read anything but ASCII.
        self.files[f"{name}.csv"] = text.encode("ascii" if text.isascii() else "utf-8-sig")

    def skipped_rows(self, table: pd.DataFrame) -> None:
        """Say which rows of a file were not data, and which cells held a missing code."""
        counts = [f"{kind}: {n}" for kind, n in table.attrs.get("skipped", {}).items() if n]
        if counts:
            self.text(f"Skipped when reading the file: {'; '.join(counts)}.")
        if blanked := [f"{name}: {n}" for name, n in table.attrs.get("blanked", {}).items()]:
            self.text(f"Cells with a declared missing code: {'; '.join(blanked)}.")

    def save(self, summary: Mapping[str, Any], settings: Mapping[str, Any]) -> None:
        """Add the settings and versions, and write the folder."""
        versions = {"python": platform.python_version()} | {
            name: version(name) for name in LIBRARIES
        }
        # A report is made to be shared, so it names files but not where they lie.
        paths = {str(path) for path in self.inputs}
        settings = {
            name: Path(value).name
            if isinstance(value, str) and str(Path(value).expanduser()) in paths
            else value
            for name, value in sorted(settings.items())
            if name not in ("output_dir", "overwrite", "scheduler", "n_jobs")
        }
        self.heading("Settings and versions")
        changed = "; ".join(f"{name}: {value}" for name, value in settings.items())
        self.text(
            f"{changed}. All other settings are at their defaults."
            if changed
            else "All settings are at their defaults."
        )
        self.text(", ".join(f"{name} {number}" for name, number in versions.items()) + ".")
        style = (ROOT / "book" / "_static" / "computed.css").read_text(encoding="utf-8")
        page = PAGE.format(title=escape(self.title), style=style, body="\n".join(self.blocks))
        self.files["report.html"] = page.encode()
        record = {
            **summary,
            "settings": settings,
            "versions": versions,
            "files": sorted(self.files),
        }
        self.files["summary.json"] = json.dumps(_as_json(record), indent=2).encode()
        self._write()

    def _add(self, rendered: dict[str, str]) -> None:
        self.blocks.append(rendered["text/html"])
        display(rendered, raw=True)

    def _check_room(self, names: Iterable[str]) -> None:
        existing = next(path for path in [self.folder, *self.folder.parents] if path.exists())
        if not existing.is_dir() or not os.access(existing, os.W_OK):
            raise InputError(
                f"{str(existing)!r} is not a folder you can write to. Choose another output_dir=."
            )
        taken = [name for name in names if (self.folder / name).exists()]
        for name in taken:
            if self._is_input(name) or (self.folder / name).is_dir():
                raise InputError(
                    f"The results would replace your own {name!r}. Choose another output_dir=."
                )
        if taken and not self.overwrite:
            raise InputError(
                f"{str(self.folder)!r} already holds {listing(taken)}. Choose another "
                "output_dir=, or pass overwrite=True to replace them."
            )

    def _is_input(self, name: str) -> bool:
        return any(path.exists() and path.samefile(self.folder / name) for path in self.inputs)

    def _earlier_files(self) -> set[str]:
        """What an earlier run wrote here, which must not be left to pass for this run's."""
        try:
            listed = json.loads((self.folder / "summary.json").read_bytes())["files"]
        except (OSError, ValueError, KeyError, TypeError):
            return set()
        present = {path.name for path in self.folder.iterdir() if path.is_file()}
        return {
            name
            for name in present
            if name in [*listed, *ALWAYS_WRITTEN] and not self._is_input(name)
        }

    def _write(self) -> None:
        self._check_room(self.files)
        stale = self._earlier_files() - set(self.files)
        home = self.folder if self.folder.exists() else self.folder.parent
        home.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".unfinished-", dir=home) as temporary:
            staged = Path(temporary, "results")
            staged.mkdir()
            for name, content in self.files.items():
                (staged / name).write_bytes(content)
            if home != self.folder:
                staged.rename(self.folder)
                return
            # summary.json goes first and comes last, so a folder that has one is whole.
            for name in ["summary.json", *stale]:
                (self.folder / name).unlink(missing_ok=True)
            for name in self.files:
                (staged / name).replace(self.folder / name)


def _as_text(value: Any) -> Any:
    """Keep a spreadsheet from running a label as a formula."""
    is_formula = isinstance(value, str) and re.match(r"\s*[=+\-@]", value)
    return f"'{value}" if is_formula and not re.fullmatch(r"[-+]?[\d.]+", value) else value


def _as_json(value: Any) -> Any:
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
