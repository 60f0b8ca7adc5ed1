"""Blocks as HTML, for a notebook's output and a report's page. Users' text is always escaped."""

import io
import re
import warnings
from html import escape

import matplotlib.pyplot as plt
import pandas as pd

from pai_adapt.show.blocks import Figure, Fold, Heading, Shown, Table, Text, is_empty
from pai_adapt.show.style import MISSING_LETTERS, number
from pai_adapt.sources import ROOT

# Keeps MathJax from reading a user's dollar signs as a formula.
NO_MATH = "tex2jax_ignore mathjax_ignore"
DPI = 300
NO_FONT = "No font here has all of its letters, so use the SVG file and not the PNG."
# On a phone, a table with more columns and more letters a line is shown a row at a time.
NARROW_COLUMNS, NARROW_LETTERS = 3, 42
PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,"><title>{title}</title><style>{style}</style></head>
<body class="report"><main><h1>{title}</h1>{body}</main></body></html>
"""


def render(block: Shown, files: dict[str, bytes] | None = None) -> dict[str, str]:
    """The block in each format that a notebook keeps. A figure is also added to any `files`."""
    match block:
        case Heading(text):
            return {"text/html": f'<h2 class="{NO_MATH}">{escape(text)}</h2>', "text/plain": text}
        case Text(text, lead, question):
            asked = f"<strong>{escape(question)}</strong> " if question else ""
            html = f'<p class="{NO_MATH}{" lead" if lead else ""}">{asked}{escape(text)}</p>'
            return {"text/html": html, "text/plain": text}
        case Table():
            return _table(block)
        case Figure():
            return _figure(block, files)
        case Fold(text, blocks):
            shown = [each for each in blocks if isinstance(each, Shown) and not is_empty(each)]
            inner = "".join(render(each, files)["text/html"] for each in shown)
            return {"text/html": _folded(text, inner, "section"), "text/plain": text}


def whole_page(title: str, parts: list[str]) -> str:
    style = (ROOT / "book" / "_static" / "computed.css").read_text(encoding="utf-8")
    return PAGE.format(title=escape(title), style=style, body="\n".join(parts))


def _figure(block: Figure, files: dict[str, bytes] | None) -> dict[str, str]:
    """SVG keeps its text as text, so the browser draws it in any script."""
    figure, caption = block.drawn.get_figure(root=True), escape(block.caption)
    assert figure is not None
    images = {kind: io.BytesIO() for kind in ["svg", "png"][: 1 + (files is not None)]}
    with warnings.catch_warnings(record=True) as complaints:
        warnings.filterwarnings("always", MISSING_LETTERS)
        for kind, image in images.items():
            figure.savefig(image, format=kind, dpi=DPI, facecolor="white", metadata={"Date": None})
            figure.set_layout_engine("none")
    plt.close(figure)
    if files is not None:
        files |= {f"{block.name}.{kind}": image.getvalue() for kind, image in images.items()}
        if any("Glyph" in str(each.message) for each in complaints):
            caption += f" {NO_FONT}"
    drawing = re.sub(
        r"(?s)^.*?<svg |<metadata>.*?</metadata>|<style.*?</style>| id=\"\w+_\d+\"",
        "",
        images["svg"].getvalue().decode(),
    )
    html = (
        f'<figure class="computed {NO_MATH}"><svg role="img" aria-label="{caption}" {drawing}'
        f"<figcaption>{caption}</figcaption></figure>"
    )
    return {"text/html": html, "text/plain": block.caption}


def _folded(text: str, html: str, kind: str = "table") -> str:
    summary = f"<summary>{escape(text)}</summary>"
    return f'<details class="computed folded-{kind} {NO_MATH}">{summary}{html}</details>'


def _breakable(cell: object) -> str:
    """Only a word too long for a narrow column may break, and never a number."""
    pieces = re.findall(r"(?s).*?(?:[^\s\d]{8}_|[^\s\d]{13})(?=[^\s\d]{3})|.+", str(cell))
    return "<wbr>".join(map(escape, pieces))


def _table(block: Table) -> dict[str, str]:
    table = block.data.astype(object)
    cells = table.map(lambda v: number(v, block.digits) if isinstance(v, float) else v).fillna("–")
    cells.columns = [
        " ".join(map(str, name)) if isinstance(name, tuple) else name for name in cells
    ]
    if table.index.names != [None] or not pd.api.types.is_integer_dtype(table.index):
        levels = [name or " " * (k + 1) for k, name in enumerate(table.index.names)]
        cells = cells.rename_axis(levels).reset_index(allow_duplicates=True)
    names = [escape(str(name)).strip() for name in cells]
    head = "".join(f'<th scope="col">{_breakable(name)}</th>' for name in cells)
    rows = (
        "".join(
            f'<td data-column="{name}">{_breakable(cell)}</td>'
            for name, cell in zip(names, row, strict=True)
        )
        for row in cells.to_numpy()
    )
    letters = sum(
        2 + max(len(str(text)) for text in ["", *str(name).split(), *column])
        for name, column in cells.items()
    )
    caption = escape(block.caption)
    wide = " wide" * (len(names) > NARROW_COLUMNS and letters > NARROW_LETTERS)
    body = f"<thead><tr>{head}</tr></thead><tbody><tr>{'</tr><tr>'.join(rows)}</tr></tbody>"
    html = f'<table class="computed{wide} {NO_MATH}"><caption>{caption}</caption>{body}</table>'
    if block.folded:
        html = _folded(block.caption, html)
    return {"text/html": html, "text/plain": f"{block.caption}\n{cells.to_string(index=False)}"}
