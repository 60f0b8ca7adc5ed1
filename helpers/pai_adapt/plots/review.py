"""Figures for PROBAST ratings. Each takes `ax=` and returns the axes."""

import math
from typing import cast

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.container import BarContainer
from matplotlib.patches import Patch

from pai_adapt.plots.style import BLUE, GREY, RED, SKY, WIDTH, axes, row_labels
from pai_adapt.read.rating_sheet import ANSWERS

# Every cell also carries its rating as text, so the colours are never the only cue.
COLOURS = {"low": "#5CC6A9", "Y": "#5CC6A9", "PY": "#BFE8DC", "medium": "#F5D58F"}
COLOURS |= {"unclear": "#F0E442", "PN": "#F2BFA0", "N": RED, "high": RED, "NI": SKY}
COLOURS |= {"NA": "#C9C9C9", "Y/PY": "#8FD7C3", "N/PN": "#E58F50", "not rated": "white"}
SYMBOLS = {"low": "+", "medium": "o", "unclear": "?", "high": "−", "not rated": "·"}
NAMES = {key: words[0] for key, words in ANSWERS.items()}


def plot_traffic_lights(ratings: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """A cell per analysis and column. The figure grows with the table, so text keeps its size."""
    cells = ratings.astype(object).fillna("not rated")
    (labels, lines) = row_labels(ratings.index, 50 - 2 * min(cells.shape[1], 11))
    cells = cells.set_axis(labels).rename(columns=_heading)
    present = [key for key in COLOURS if cells.eq(key).any(axis=None)]
    headings, legend = 0.075 * max(map(len, cells.columns)), 0.22 * math.ceil(len(present) / 2)
    height = 0.7 + headings + legend + (0.07 + 0.14 * lines) * len(cells)
    ax = axes(ax, height, max(WIDTH, 2.3 + 0.245 * cells.shape[1]))
    sns.heatmap(
        cells.map(list(COLOURS).index),
        cmap=list(COLOURS.values()),
        vmin=-0.5,
        vmax=len(COLOURS) - 0.5,
        cbar=False,
        annot=cells.replace(SYMBOLS),
        fmt="",
        annot_kws={"size": 8.5, "in_layout": False},
        linewidths=1.5,
        xticklabels=True,
        yticklabels=True,
        ax=ax,
    )
    ax.tick_params(length=0, labeltop=True, labelbottom=False)
    ax.tick_params("x", rotation=90)
    ax.tick_params("y", rotation=0)
    ax.set(xlabel="", ylabel="")
    keys = [
        Patch(fc=COLOURS[key], ec=GREY, label=f"{SYMBOLS.get(key, key)}  {NAMES.get(key, key)}")
        for key in present
    ]
    ax.figure.legend(handles=keys, loc="outside lower center", ncols=2)
    return ax


def plot_summary(ratings: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Per column, the share of analyses with each rating, labelled with their number."""
    cells = ratings.astype(object).fillna("not rated").rename(columns=_heading)
    counts = pd.DataFrame({key: cells.eq(key).sum() for key in COLOURS})
    counts, ax = counts.loc[:, counts.any()], axes(ax, height=1.4 + 0.3 * len(counts))
    shares = 100 * counts / len(cells)
    shares.plot.barh(
        stacked=True, color=COLOURS, edgecolor=GREY, linewidth=0.4, width=0.8, legend=False, ax=ax
    )
    for bars, key in zip(ax.containers, counts, strict=True):
        numbers = counts[key].astype(str).where(shares[key] >= 3, "")
        ink = "white" if COLOURS[key] == RED else "black"
        ax.bar_label(cast(BarContainer, bars), numbers, label_type="center", size=8.5, color=ink)
    ax.set(xlabel=f"Share of the {len(cells)} analyses (%)", xlim=(0, 100))
    ax.invert_yaxis()
    keys = [Patch(fc=COLOURS[key], ec=GREY, lw=0.4, label=NAMES.get(key, key)) for key in counts]
    ax.figure.legend(handles=keys, loc="outside upper center", ncols=3)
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
    ax.set(xlabel=_heading(str(ratings.name)).capitalize(), ylabel="Effect size")
    ax.set_xlim(-0.6, len(present) - 0.4)
    return ax


def _heading(name: str) -> str:
    return name.removeprefix("q").replace("risk_", "bias: ").replace("_", ": ")
