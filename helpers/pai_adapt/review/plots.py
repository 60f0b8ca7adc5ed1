"""Figures for PROBAST ratings. Each takes `ax=` and returns the axes."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from pai_adapt.style import BLUE, GREY, RED, SKY, axes, plain

# Every cell also carries its rating as text, so the colours are never the only cue.
COLOURS = {
    "low": "#5CC6A9",
    "Y": "#5CC6A9",
    "PY": "#BFE8DC",
    "medium": "#F5D58F",
    "unclear": "#F0E442",
    "PN": "#F2BFA0",
    "N": RED,
    "high": RED,
    "NI": SKY,
    "NA": "#C9C9C9",
    "not rated": "white",
}
SYMBOLS = {"low": "+", "medium": "o", "unclear": "?", "high": "−", "not rated": "·"}
NAMES = {
    "Y": "yes",
    "PY": "probably yes",
    "PN": "probably no",
    "N": "no",
    "NI": "no information",
    "NA": "not applicable",
}


def plot_traffic_lights(ratings: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """A cell per analysis and column. The figure grows with the table, so text keeps its size."""
    cells = ratings.astype(object).fillna("not rated")
    ax = axes(ax, height=2.3 + 0.23 * len(cells), width=max(6.4, 3.2 + 0.27 * cells.shape[1]))
    present = [rating for rating in COLOURS if cells.eq(rating).any(axis=None)]
    for rating in present:
        rows, columns = np.nonzero(cells.eq(rating).to_numpy())
        ax.bar(columns, 0.9, 0.92, rows - 0.45, color=COLOURS[rating], linewidth=0)
        ink = "white" if COLOURS[rating] == RED else "black"
        for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
            symbol = SYMBOLS.get(rating, rating)
            ax.text(
                column, row, symbol, ha="center", va="center", size=8, color=ink, in_layout=False
            )
    ax.set_xticks(range(cells.shape[1]), [_heading(name) for name in cells], rotation=90)
    ax.set_yticks(range(len(cells)), [plain(label) for label in cells.index])
    ax.set(xlim=(-0.5, cells.shape[1] - 0.5), ylim=(len(cells) - 0.5, -0.5), frame_on=False)
    ax.tick_params(length=0, labeltop=True, labelbottom=False)
    keys = [
        Patch(
            facecolor=COLOURS[rating],
            edgecolor=GREY,
            label=f"{SYMBOLS.get(rating, rating)}  {NAMES.get(rating, rating)}",
        )
        for rating in present
    ]
    ax.legend(handles=keys, loc="upper right", bbox_to_anchor=(1, 0), ncols=3)
    return ax


def plot_summary(ratings: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Per column, the share of analyses with each rating, labelled with their number."""
    cells = ratings.astype(object).fillna("not rated")
    ax, left = axes(ax, height=1.4 + 0.3 * cells.shape[1]), np.zeros(cells.shape[1])
    for rating, colour in COLOURS.items():
        counts = cells.eq(rating).sum().to_numpy()
        if counts.any():
            shares = 100 * counts / len(cells)
            label = NAMES.get(rating, rating)
            bars = ax.barh(
                range(len(left)),
                shares,
                left=left,
                color=colour,
                edgecolor=GREY,
                linewidth=0.4,
                label=label,
            )
            numbers = [
                str(count) if share >= 3 else ""
                for count, share in zip(counts, shares, strict=True)
            ]
            ax.bar_label(
                bars,
                numbers,
                label_type="center",
                size=8,
                color="white" if colour == RED else "black",
            )
            left += shares
    ax.set_yticks(range(len(left)), [_heading(name) for name in cells])
    ax.set(
        xlabel=f"Share of the {len(cells)} analyses (%)",
        xlim=(0, 100),
        ylim=(len(left) - 0.5, -0.5),
    )
    ax.legend(loc="lower right", bbox_to_anchor=(1, 1), ncols=4)
    return ax


def plot_effects(effects: pd.Series, ratings: pd.Series, ax: Axes | None = None) -> Axes:
    """Effect sizes by rating, with each rating's unweighted mean."""
    ax, known = axes(ax), effects.notna()
    present = [rating for rating in COLOURS if ratings[known].eq(rating).any()]
    labels = []
    for position, rating in enumerate(present):
        values = effects[known & ratings.eq(rating)]
        spread = np.linspace(-0.18, 0.18, len(values) + 2)[1:-1]
        ax.plot(position + spread, values, "o", color=BLUE, alpha=0.7)
        ax.hlines(values.mean(), position - 0.3, position + 0.3, color="black")
        labels.append(f"{rating}\n(n = {len(values)})")
    ax.set_xticks(range(len(present)), labels)
    ax.set(
        xlabel=_heading(str(ratings.name)).capitalize(),
        ylabel="Effect size",
        xlim=(-0.6, len(present) - 0.4),
    )
    return ax


def _heading(name: str) -> str:
    return name.removeprefix("q").replace("risk_", "bias: ").replace("_", ": ")
