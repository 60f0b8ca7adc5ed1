"""Blocks as HTML, for a notebook's output and a report's page. Users' text is always escaped."""

import base64
import io
import warnings
from html import escape

import matplotlib.pyplot as plt
import pandas as pd

from pai_adapt.show.blocks import Figure, Heading, Shown, Table, Text
from pai_adapt.show.style import number
from pai_adapt.sources import ROOT

# Keeps MathJax from reading a user's dollar signs as a formula.
NO_MATH = "tex2jax_ignore mathjax_ignore"
PAGE = """<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,"><title>{title}</title><style>{style}</style></head>
<body class="report"><main><h1>{title}</h1>{body}</main></body></html>
"""


def render(block: Shown) -> dict[str, str]:
    """The block in each format that a notebook keeps, by MIME type."""
    match block:
        case Heading(text):
            return {"text/html": f'<h2 class="{NO_MATH}">{escape(text)}</h2>', "text/plain": text}
        case Text(text, lead):
            html = f'<p class="{NO_MATH}{" lead" * lead}">{escape(text)}</p>'
            return {"text/html": html, "text/plain": text}
        case Table():
            return _table(block)
        case Figure():
            return _figure(block)


def whole_page(title: str, parts: list[str]) -> str:
    style = (ROOT / "book" / "_static" / "computed.css").read_text(encoding="utf-8")
    return PAGE.format(title=escape(title), style=style, body="\n".join(parts))


def _figure(block: Figure) -> dict[str, str]:
    figure, image, caption = block.drawn.get_figure(root=True), io.BytesIO(), escape(block.caption)
    assert figure is not None
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # Labels in scripts the font lacks.
        figure.savefig(image, format="png", dpi=150, facecolor="white")
    plt.close(figure)
    encoded = base64.b64encode(image.getvalue()).decode()
    html = (
        f'<figure class="computed {NO_MATH}"><img src="data:image/png;base64,{encoded}" '
        f'alt="{caption}" width="{figure.get_figwidth() * 100:.0f}">'
        f"<figcaption>{caption}</figcaption></figure>"
    )
    return {"text/html": html, "image/png": encoded, "text/plain": block.caption}


def _table(block: Table) -> dict[str, str]:
    table = block.data.rename_axis(columns=[None] * block.data.columns.nlevels).astype(object)
    cells = table.map(lambda v: number(v, block.digits) if isinstance(v, float) else v).fillna("–")
    if table.index.names != [None] or not pd.api.types.is_integer_dtype(table.index):
        levels = [name or " " * (k + 1) for k, name in enumerate(table.index.names)]
        cells = cells.rename_axis(levels).reset_index(allow_duplicates=True)
    with pd.option_context("display.max_colwidth", None):
        body = cells.to_html(index=False, border=0, justify="left")
    html = (
        f'<div class="computed {NO_MATH}"><p class="caption">{escape(block.caption)}</p>'
        f'<div class="scroll">{body}</div></div>'
    )
    return {"text/html": html, "text/plain": cells.to_string(index=False)}
