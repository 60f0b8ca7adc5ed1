"""What every notebook uses: checked parameters, computed prose, captioned figures and tables."""

import ast
import base64
import io
import re
import warnings
from html import escape
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
from IPython.display import Markdown, display

from pai_adapt import columns
from pai_adapt.errors import InputError, require_choice
from pai_adapt.style import use_style

# Keeps MathJax from reading a user's dollar signs as a formula.
NO_MATH = "tex2jax_ignore mathjax_ignore"


def start(namespace: dict[str, Any]) -> None:
    """Call with `globals()` after the parameter cell, to check it and set the figure style."""
    read_parameters(namespace)
    use_style()


def read_parameters(namespace: dict[str, Any]) -> dict[str, Any]:
    """Give each parameter its declared type, and return those that differ from their defaults.

    A parameter that the notebook does not have stops the run, where papermill would only warn.
    """
    declared: dict[str, ast.AnnAssign] = {}
    passed: list[str] = []
    for cell in namespace.get("In", []):
        injected = cell.startswith("# Parameters\n")
        if not injected and not re.match(r"\w+: (str|int|float|bool) = ", cell):
            continue
        for statement in ast.parse(cell).body:
            if isinstance(statement, ast.AnnAssign):
                declared[ast.unparse(statement.target)] = statement
            elif isinstance(statement, ast.Assign) and injected:
                passed.append(ast.unparse(statement.targets[0]))
    for name in passed:
        require_choice(name, declared, "parameter")
    changed = {}
    for name, statement in declared.items():
        default = ast.literal_eval(statement.value or "None")
        namespace[name] = _convert(
            name, namespace[name], ast.unparse(statement.annotation), default
        )
        if namespace[name] != default:
            changed[name] = namespace[name]
    return changed


def say(text: str) -> None:
    """Show Markdown prose whose numbers were computed."""
    text = re.sub(r"(?<=[\s(])-(?=0\.0+\b)", "", text)
    display(Markdown(re.sub(r"(?<=[\s(])-(?=\d)", "−", text)))


def show(drawn: Any, caption: str) -> None:
    """Show a figure, or the figure of some axes, with a caption that is also its alt text."""
    display(render_figure(drawn, caption), raw=True)


def show_table(table: pd.DataFrame, caption: str, digits: int = 2) -> None:
    """Show a table under its caption. An unnamed index of row numbers is left out."""
    display(render_table(table, caption, digits), raw=True)


def render_figure(drawn: Any, caption: str) -> dict[str, str]:
    figure, image = drawn.figure, io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # Labels in scripts the font lacks.
        figure.savefig(image, format="png", dpi=150, facecolor="white")
    plt.close(figure)
    encoded = base64.b64encode(image.getvalue()).decode()
    html = (
        f'<figure class="computed {NO_MATH}"><img src="data:image/png;base64,{encoded}" '
        f'alt="{escape(caption)}" width="{figure.get_figwidth() * 100:.0f}">'
        f"<figcaption>{escape(caption)}</figcaption></figure>"
    )
    return {"text/html": html, "image/png": encoded, "text/plain": caption}


def render_table(table: pd.DataFrame, caption: str, digits: int) -> dict[str, str]:
    def spell(value: Any) -> Any:
        if pd.isna(value):
            return "–"
        return f"{value:z.{digits}f}".replace("-", "−") if isinstance(value, float) else value

    numbered = table.index.names == [None] and pd.api.types.is_integer_dtype(table.index)
    cells = table.astype(object).map(spell).rename_axis(columns=[None] * table.columns.nlevels)
    if not numbered:
        levels = [name or " " * (k + 1) for k, name in enumerate(table.index.names)]
        cells = cells.rename_axis(levels).reset_index(allow_duplicates=True)
    with pd.option_context("display.max_colwidth", None):
        body = cells.to_html(index=False, border=0, justify="left")
    html = (
        f'<div class="computed {NO_MATH}"><p class="caption">{escape(caption)}</p>'
        f'<div class="scroll">{body}</div></div>'
    )
    return {"text/html": html, "text/plain": cells.to_string(index=False)}


def _convert(name: str, value: Any, kind: str, default: Any) -> Any:
    """papermill guesses types from spelling, so "false" arrives as text and a column "1" as 1."""
    if value is None and kind != "str":
        return default
    if kind == "str":
        return value if isinstance(value, list) else "" if value is None else str(value)
    word = columns.same_label(value)
    if kind == "bool":
        require_choice(word, sorted(columns.YES_WORDS | columns.NO_WORDS), f"value for {name}:")
        return word in columns.YES_WORDS
    try:
        return int(word) if kind == "int" else float(word)
    except ValueError as error:
        wanted = "a whole number" if kind == "int" else "a number with a decimal point"
        raise InputError(f"{name} must be {wanted}, not {value!r}.") from error
