"""One look for every table, computed or written in the manual."""

import re
from html import escape, unescape

# Keeps MathJax from reading a user's dollar signs as a formula.
NO_MATH = "tex2jax_ignore mathjax_ignore"
# On a phone, a table with more columns and more letters a line is shown as a card per row.
NARROW_COLUMNS, NARROW_LETTERS = 3, 42


def table_html(names: list[str], rows: list[list[str]], caption: str = "") -> str:
    """From the HTML of each heading and cell. Only the manual's tables have no caption."""
    titles = [_text(name).strip() for name in names]
    letters = sum(
        2 + max(map(len, ["", *title.split(), *(_text(row[k]) for row in rows)]))
        for k, title in enumerate(titles)
    )
    classes = "computed"
    if len(names) > NARROW_COLUMNS and letters > NARROW_LETTERS:
        classes += " wide"
    if caption:
        classes, caption = f"{classes} {NO_MATH}", f"<caption>{caption}</caption>"
    head = "".join(f'<th scope="col">{name}</th>' for name in names)
    cells = [f'<td data-column="{escape(title)}">' for title in titles]
    body = "</tr><tr>".join(
        "".join(f"{start}{cell}</td>" for start, cell in zip(cells, row, strict=True))
        for row in rows
    )
    return (
        f'<table class="{classes}">{caption}<thead><tr>{head}</tr></thead>'
        f"<tbody><tr>{body}</tr></tbody></table>"
    )


def _text(html: str) -> str:
    return unescape(re.sub("<[^>]*>", "", html))
