"""One figure style: colour-blind safe, and told apart by line and marker in grey."""

from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes

# Okabe and Ito's palette.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"]
BLUE, RED, GREEN, PURPLE, ORANGE, SKY = COLOURS
GREY, PALE = "#555555", "#EEEEEE"
DASHES = ["-", "--", "-.", ":", (0, (5, 1, 1, 1, 1, 1))]
MARKERS = "osD^vPX"


def use_style() -> None:
    """Apply the book's style to all later figures."""
    settings = {
        "figure.figsize": (6.4, 4),
        "figure.constrained_layout.use": True,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "legend.frameon": False,
        "lines.linewidth": 1.8,
    }
    sns.set_theme("notebook", "ticks", COLOURS, font="DejaVu Sans", font_scale=0.85, rc=settings)


def axes(ax: Axes | None, height: float = 4, width: float = 6.4) -> Axes:
    """The given axes, or those of a new figure."""
    return ax or plt.subplots(figsize=(width, height), layout="constrained")[1]


def line(n: int) -> dict[str, Any]:
    """The colour and dashes of the nth series."""
    return {"color": COLOURS[n % len(COLOURS)], "linestyle": DASHES[n % len(DASHES)]}


def plain(text: object, width: int = 45) -> str:
    """A user's label as matplotlib must get it: `$` would start a formula, `_` hide it."""
    text = str(text)
    text = text if len(text) <= width else f"{text[: width - 13]}…{text[-12:]}"
    return (" " + text if text.startswith("_") else text).replace("$", r"\$")


def number(value: float, digits: int = 2) -> str:
    """A number with a true minus sign, or a dash if it is undefined."""
    return "–" if pd.isna(value) else f"{value:z.{digits}f}".replace("-", "−")


def plot_intervals(table: pd.DataFrame, label: str, ax: Axes | None = None) -> Axes:
    """A row per index entry, from three columns: an estimate and the ends of its interval."""
    ax = axes(ax, height=1.1 + 0.36 * len(table))
    estimate, low, high = table.to_numpy(dtype=float).T
    rows = range(len(table))
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.hlines(rows, low, high, color=BLUE)
    ax.plot(estimate, rows, "o", color=BLUE)
    ax.set_yticks(rows, [plain(name) for name in table.index])
    ax.set(xlabel=label, ylim=(len(table) - 0.5, -0.5))
    return ax
