"""Prose, tables and figures as HTML, in a chapter or a report. Users' text is always escaped."""

import io
import re
import warnings
from collections.abc import Mapping
from html import escape

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from IPython.display import Markdown, display
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from pai_adapt.build.tables import NO_MATH, table_html
from pai_adapt.plots.style import MISSING_LETTERS, number

DPI = 300
NO_FONT = "No font here has all of its letters, so use the SVG file and not the PNG."
# What a notebook keeps of an output: its HTML and its plain text.
Output = dict[str, str]


def say(text: str) -> None:
    """Show Markdown prose whose numbers were computed."""
    text = re.sub(r"(?<=[\s(])-(?=0\.0+\b)", "", text)
    display(Markdown(re.sub(r"(?<=[\s(])-(?=\d)", "−", text)))


def show(drawn: Axes | Figure, caption: str) -> None:
    """Show a figure, or the figure of some axes, with a caption that is also its alt text."""
    display(as_figure(drawn, caption, ["svg"])[0], raw=True)


def show_table(table: pd.DataFrame, caption: str, digits: int = 2, folded: bool = False) -> None:
    """Show a table under its caption. An unnamed index of row numbers is left out."""
    display(as_table(table, caption, digits, folded), raw=True)


def show_agreement(
    pairs: Mapping[str, tuple[float, float]], caption: str, digits: int = 3, tolerance: float = 1e-6
) -> None:
    """Show figures worked in a chapter beside the helper's. The notebook stops if they differ."""
    table = pd.DataFrame(pairs, ["worked here", "helper"], dtype=float).T
    ours, theirs = table.T.to_numpy()
    np.testing.assert_allclose(ours, theirs, 0, tolerance, equal_nan=False, err_msg=caption)
    show_table(table, caption, digits)


def as_figure(
    drawn: Axes | Figure, caption: str, formats: list[str]
) -> tuple[Output, dict[str, bytes]]:
    """The output, and an image in each format. SVG keeps text as text, in any script."""
    figure, shown = drawn.get_figure(root=True), escape(caption)
    assert figure is not None
    images = {}
    with warnings.catch_warnings(record=True) as complaints:
        warnings.filterwarnings("always", MISSING_LETTERS)
        for kind in formats:
            image = io.BytesIO()
            figure.savefig(image, format=kind, dpi=DPI, facecolor="white", metadata={"Date": None})
            figure.set_layout_engine("none")  # The layout is settled, and takes long.
            images[kind] = image.getvalue()
    plt.close(figure)
    if "png" in formats and any("Glyph" in str(each.message) for each in complaints):
        shown += f" {NO_FONT}"
    not_for_a_page = r"(?s)^.*?<svg |<metadata>.*?</metadata>|<style.*?</style>| id=\"\w+_\d+\""
    drawing = re.sub(not_for_a_page, "", images["svg"].decode())
    html = (
        f'<figure class="computed {NO_MATH}"><svg role="img" aria-label="{shown}" {drawing}'
        f"<figcaption>{shown}</figcaption></figure>"
    )
    return {"text/html": html, "text/plain": caption}, images


def as_table(table: pd.DataFrame, caption: str, digits: int, folded: bool) -> Output:
    cells = table.astype(object).map(lambda v: number(v, digits) if isinstance(v, float) else v)
    cells = cells.fillna("–")
    cells.columns = [" ".join(map(str, key)) if isinstance(key, tuple) else key for key in cells]
    if table.index.names != [None] or not pd.api.types.is_integer_dtype(table.index):
        # Levels with no name get blank ones, which must differ.
        levels = [name or " " * (k + 1) for k, name in enumerate(table.index.names)]
        cells = cells.rename_axis(levels).reset_index(allow_duplicates=True)
    rows = [[_breakable(cell) for cell in row] for row in cells.to_numpy()]
    html = table_html([_breakable(name) for name in cells], rows, escape(caption))
    if folded:
        html = as_fold(caption, html, "table")
    return {"text/html": html, "text/plain": f"{caption}\n{cells.to_string(index=False)}"}


def as_fold(title: str, html: str, kind: str) -> str:
    summary = f"<summary>{escape(title)}</summary>"
    return f'<details class="computed folded-{kind} {NO_MATH}">{summary}{html}</details>'


def _breakable(cell: object) -> str:
    """Only a word too long for a narrow column may break, and never a number."""
    pieces = re.findall(r"(?s).*?(?:[^\s\d]{8}_|[^\s\d]{13})(?=[^\s\d]{3})|.+", str(cell))
    return "<wbr>".join(map(escape, pieces))
