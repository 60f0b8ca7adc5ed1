"""One figure style: colour-blind safe, and told apart by line and marker in grey."""

import re
import textwrap
import warnings
from collections.abc import Iterable
from typing import Any
from unicodedata import east_asian_width

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager

# Okabe and Ito's palette.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"]
BLUE, RED, *_, SKY = COLOURS
GREY, PALE = "#555555", "#EEEEEE"
DASHES = ["-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1))]
MARKERS = "osD^vPX"
# In inches. Shrunk to the width of a phone, such a figure still has text of 9 pixels.
WIDTH = 5.0
# Fonts that Linux, Windows and macOS have for the scripts that DejaVu Sans lacks.
OTHER_SCRIPTS = (
    "Noto Sans (CJK|Devanagari$|Bengali$|Tamil$|Thai$)|WenQuanYi Micro Hei$|Lohit|Microsoft YaHei$|"
    "Malgun Gothic$|Yu Gothic$|Nirmala UI$|Arial Unicode MS$"
)
MISSING_LETTERS = ".*(Glyph .* missing|does not support)"


def use_style() -> None:
    """Apply the book's style to all later figures."""
    installed = sorted(
        {font.name for font in fontManager.ttflist if re.match(OTHER_SCRIPTS, font.name)}
    )
    settings = {
        "figure.figsize": (WIDTH, 3.2),
        "figure.constrained_layout.use": True,
        "figure.constrained_layout.w_pad": 0.1,
        "font.family": ["DejaVu Sans", *installed, "sans-serif"],
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
        "lines.linewidth": 1.8,
        "svg.fonttype": "none",
        "svg.hashsalt": "pai-adapt",
        "text.parse_math": False,  # A user's dollar sign starts no formula.
    }
    # A report says this once, where matplotlib would for every letter.
    warnings.filterwarnings("ignore", MISSING_LETTERS)
    sns.set_theme("notebook", "ticks", COLOURS, font_scale=0.85, rc=settings)


def axes(ax: Axes | None, height: float = 3.4, width: float = WIDTH) -> Axes:
    """The given axes, or those of a new figure."""
    return ax or plt.subplots(figsize=(width, height), layout="constrained")[1]


def line(n: int) -> dict[str, Any]:
    """The colour and dashes of the nth series."""
    return {"color": COLOURS[n % len(COLOURS)], "linestyle": DASHES[n % len(DASHES)]}


def plain(text: object, width: int = 45) -> str:
    """A user's label, wrapped to so many letters. East Asian ones count twice."""
    doubled = "".join(c + "\0" if east_asian_width(c) in "WF" else c for c in str(text))
    wrapped = textwrap.fill(doubled, width).replace("\0", "")
    # matplotlib keeps a label that starts with an underscore out of legends.
    return " " + wrapped if wrapped.startswith("_") else wrapped


def row_labels(names: Iterable[object], width: int = 28) -> tuple[list[str], int]:
    """Wrapped labels for a figure's rows, and the lines that the longest takes."""
    labels = [plain(name, width) for name in names]
    return labels, max((label.count("\n") + 1 for label in labels), default=1)


def legend(ax: Axes) -> None:
    """Inside the axes if it is small. Otherwise the figure grows, and it goes underneath."""
    labels, figure = ax.get_legend_handles_labels()[1], ax.get_figure(root=True)
    longest = max(map(len, labels), default=0)
    if figure is None or len(figure.axes) > 1 or (len(labels) <= 4 and longest <= 20):
        ax.legend()
        return
    columns = 1 if longest > 22 else 2 if longest > 8 else 4
    lines = sum(label.count("\n") + 1.4 for label in labels) / columns
    figure.set_figheight(figure.get_figheight() + 0.16 * lines + 0.2)
    figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=columns)


def one_legend(figure: Figure, columns: int = 3) -> Figure:
    """Replace the legends of a figure's panels by one above them all."""
    handles: dict[str, Any] = {}
    for ax in figure.axes:
        drawn, labels = ax.get_legend_handles_labels()
        handles |= dict(zip(labels, drawn, strict=True))
        if own := ax.get_legend():
            own.remove()
    figure.legend(handles.values(), list(handles), loc="outside upper center", ncols=columns)
    return figure


def number(value: float | Iterable[float], digits: int = 2) -> str:
    """A number with a true minus sign, or a dash if it is undefined; or one with its interval.

    >>> number(-0.5), number([2, 1.04, 2.96], 1)
    ('−0.50', '2.0 (1.0 to 3.0)')
    """
    if isinstance(value, Iterable):
        return "{} ({} to {})".format(*(number(each, digits) for each in value))
    return "–" if pd.isna(value) else f"{value:z,.{digits}f}".replace("-", "−")


def plot_intervals(
    table: pd.DataFrame, label: str, ax: Axes | None = None, notes: pd.Series | None = None
) -> Axes:
    """A row per index entry, from three columns: an estimate and the ends of its interval.

    `notes` are written at the right of the rows, under their name.
    """
    labels, lines = row_labels(table.index)
    ax = axes(ax, height=1.2 + (0.14 + 0.17 * lines) * len(table))
    estimate, low, high = table.to_numpy(dtype=float).T
    rows = range(len(table))
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.hlines(rows, low, high, color=BLUE)
    ax.plot(estimate, rows, "o", color=BLUE)
    ax.set_yticks(rows, labels)
    ax.locator_params("x", nbins=5)
    ax.set(xlabel=plain(label, 28), ylim=(len(table) - 0.5, -0.5))
    if notes is not None:
        side = ax.secondary_yaxis("right")
        side.set_yticks(rows, notes)
        side.set_ylabel(str(notes.name))
    return ax


def mark_sides(ax: Axes, left: str, right: str) -> Axes:
    """Say above the plot what each side of zero means, and make room for both sides."""
    low, high = ax.get_xlim()
    ax.set_xlim(min(low, -0.25 * high), max(high, -0.25 * low))
    ax.set_title(plain(f"← {left}", 15), loc="left", size="small")
    ax.set_title(plain(f"{right} →", 15), loc="right", size="small")
    return ax
