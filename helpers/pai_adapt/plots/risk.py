"""Figures for risk models. Each takes a tidy table and `ax=`, and returns the axes."""

from collections.abc import Iterable

import pandas as pd
from matplotlib.axes import Axes

from pai_adapt.errors import require_choice
from pai_adapt.plots.style import GREY, MARKERS, PALE, axes, legend, line, plain

THRESHOLD = "Threshold probability"
# More intervals than this would hide the curves.
MAX_SHADED = 6


def plot_adapt(curve: pd.DataFrame, kind: str | None = None, ax: Axes | None = None) -> Axes:
    """ADAPT curves in the triangle between the null and the perfect model.

    `kind` is "observed", the default where there are outcomes, or "predicted". Observed curves
    are shaded with their simultaneous band if the table has one, else their pointwise interval.
    """
    ax, kind = axes(ax), kind or ("observed" if "adapt_observed" in curve else "predicted")
    require_choice(kind, [k for k in ("observed", "predicted") if f"adapt_{k}" in curve], "kind")
    first = _first_model(curve)
    limits = first["threshold"], first["adapt_null"], first["adapt_perfect"]
    ax.fill_between(*limits, facecolor=PALE, edgecolor=GREY, linewidth=0.8, label="null to perfect")
    shading = "band" if "band_low" in curve else "adapt"
    _draw_models(ax, curve, f"adapt_{kind}", f"{shading}_" if kind == "observed" else None)
    ax.set(xlabel=THRESHOLD, ylabel=f"{kind.capitalize()} ADAPT")
    return ax


def plot_decision_curve(
    curve: pd.DataFrame, measure: str = "net_benefit", ax: Axes | None = None
) -> Axes:
    """Plot `net_benefit`, `standardised_net_benefit` or `interventions_avoided`."""
    ax, first = axes(ax), _first_model(curve)
    t = first["threshold"]
    prevalence = first["prevalence"].max()
    treat_all = first["net_benefit_all"]
    avoided = 100 * (t - prevalence) / t.where(t > 0), 100 * (1 - prevalence)
    measures = {
        "net_benefit": ("Net benefit per patient", treat_all, 0 * t, prevalence),
        "standardised_net_benefit": ("Standardised net benefit", treat_all / prevalence, 0 * t, 1),
        "interventions_avoided": ("Net interventions avoided per 100", 0 * t, *avoided),
    }
    require_choice(measure, measures, "measure")
    label, everyone, nobody, top = measures[measure]
    ax.plot(t, everyone, color=GREY, linewidth=1, label="treat all")
    ax.plot(t, nobody, color=GREY, linewidth=1, linestyle=":", label="treat none")
    _draw_models(ax, curve, measure, None)
    ax.set(xlabel=THRESHOLD, ylabel=label, ylim=(-0.25 * top, 1.08 * top))
    return ax


def plot_difference(
    differences: pd.DataFrame, ax: Axes | None = None, models: Iterable[object] = ()
) -> Axes:
    """The output of `adapt_difference`, shaded with its band or else its pointwise interval.

    Given all the `models` in order, each keeps the colour that it has in the other figures.
    """
    ax = axes(ax)
    ax.axhline(0, color=GREY, linewidth=0.8)
    pairs = differences["model"].astype(str) + " − " + differences["reference"].astype(str)
    if differences["reference"].nunique() == 1 and pairs.str.len().max() > 40:
        pairs = differences["model"]
    shading = "band_" if "band_low" in differences else ""
    places = {model: place for place, model in enumerate(models)}
    numbers = dict(zip(pairs, differences["model"].map(places), strict=True)) if places else None
    _draw_models(ax, differences.assign(model=pairs), "difference", shading, numbers)
    ax.set(xlabel=THRESHOLD, ylabel="Difference in observed ADAPT")
    return ax


def plot_calibration(
    table: pd.DataFrame, ax: Axes | None = None, smooth: pd.DataFrame | None = None
) -> Axes:
    """The output of `calibration_table`, over that of `calibration_curve` if it is given."""
    ax = axes(ax)
    few = table["model"].nunique() <= MAX_SHADED
    top = min(1.0, 1.05 * table[["predicted", "high"]].to_numpy().max())
    ax.plot([0, top], [0, top], color=GREY, linewidth=0.8, label="perfect calibration")
    for number, (model, rows) in enumerate(table.groupby("model", sort=False)):
        look = line(number)
        ends = rows["low"], rows["high"]
        ax.vlines(rows["predicted"], *ends, color=look["color"], linewidth=0.8 if few else 0)
        marker, name = MARKERS[number % len(MARKERS)], plain(model, 48) if smooth is None else None
        if smooth is not None:
            x, observed, low, high = smooth[smooth["model"] == model].iloc[:, 1:].to_numpy().T
            ax.plot(x, observed, label=plain(model, 48), **look)
            ax.fill_between(
                x, low, high, color=look["color"], alpha=0.15 if few else 0, linewidth=0
            )
            look |= {"linestyle": "none", "markersize": 6 if few else 0}
        ax.plot(rows["predicted"], rows["observed"], marker=marker, label=name, **look)
    ax.set(xlabel="Predicted risk", ylabel="Observed risk")
    legend(ax)
    return ax


def _first_model(curve: pd.DataFrame) -> pd.DataFrame:
    return curve[curve["model"] == curve["model"].iloc[0]].sort_values("threshold")


def _draw_models(
    ax: Axes, table: pd.DataFrame, column: str, shading: str | None, numbers: dict | None = None
) -> None:
    shaded = shading is not None and table["model"].nunique() <= MAX_SHADED
    for number, (model, rows) in enumerate(table.groupby("model", sort=False)):
        rows, look = rows.sort_values("threshold"), line(numbers[model] if numbers else number)
        marker = "o" if len(rows) < 5 else None
        ax.plot(rows["threshold"], rows[column], label=plain(model, 48), marker=marker, **look)
        if shaded and f"{shading}low" in rows:
            ends = rows[f"{shading}low"], rows[f"{shading}high"]
            ax.fill_between(rows["threshold"], *ends, color=look["color"], alpha=0.15, linewidth=0)
    ax.margins(x=0)
    legend(ax)
