"""Figures for treatment rules. Each takes `ax=` and returns the axes. None shows a patient."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from pai_adapt.pai.outcomes import Binary, TimeToEvent
from pai_adapt.pai.result import PaiResult
from pai_adapt.pai.trial import Trial
from pai_adapt.plots.style import (
    BLUE,
    GREY,
    axes,
    legend,
    line,
    mark_sides,
    number,
    plain,
    plot_intervals,
    row_labels,
)
from pai_adapt.stats.intervals import estimate_mean, proportion_interval
from pai_adapt.stats.survival import incidence


def plot_gain(result: PaiResult, ax: Axes | None = None) -> Axes:
    """The gain over the best single arm and over each fixed arm, with 90% intervals."""
    columns = ["gain", "gain_low", "gain_high"]
    table = result.arms[columns].rename(lambda arm: f"over {arm} for all")
    if result.arms["share_best"].max() < 1:
        table = pd.concat(
            [result.measures[columns].to_frame("over the best arm in training").T, table]
        )
    ax = plot_intervals(table, f"Gain, {result.trial.unit}", ax)
    return mark_sides(ax, "one arm is better", "the rule is better")


def plot_groups(result: PaiResult, ax: Axes | None = None) -> Axes:
    """The mean outcome of those given their optimal arm and of the rest, with 95% intervals."""
    ax, trial, pai = axes(ax, 2.6), result.trial, result.patients["pai"].round(9).to_numpy()
    outcome = trial.outcome.to_numpy()
    if isinstance(trial.kind, TimeToEvent):
        outcome = trial.sign * result.adjusted.loss
    groups = {"optimal": pai < 0, "non-optimal": pai > 0, "tied": pai == 0}
    groups = {name: outcome[rows & np.isfinite(outcome)] for name, rows in groups.items()}
    groups = {name: values for name, values in groups.items() if len(values)}
    for position, values in enumerate(groups.values()):
        ends = estimate_mean(values).interval()
        if isinstance(trial.kind, Binary):
            ends = proportion_interval(values.mean(), len(values))
        ax.vlines(position, *ends, color=BLUE)
        ax.plot(position, values.mean(), "o", color=BLUE)
    ax.set_xticks(range(len(groups)), [f"{name}\n(n = {len(v):,})" for name, v in groups.items()])
    ax.set(xlim=(-0.6, len(groups) - 0.4), xlabel="Arm received", ylabel="Mean outcome")
    return ax


def plot_survival(trial: Trial, ax: Axes | None = None) -> Axes:
    """Kaplan–Meier curves with numbers at risk; one minus the incidence if events compete."""
    assert isinstance(trial.kind, TimeToEvent)
    names, lines = row_labels((f"At risk: {arm}" for arm in trial.arms), 50)
    ax = axes(ax, 3.4 + 0.2 * (lines + 1) * len(names))
    horizon = trial.history["time"].max()
    ticks = [tick for tick in MaxNLocator(6).tick_values(0, horizon) if 0 <= tick <= horizon]
    ax.set(xlim=(0, horizon), ylim=(0, 1.02), xticks=ticks)
    ax.set(xlabel=plain(f"Time ({trial.kind.time_unit})"), ylabel="Share free of the event")
    for k, (arm, name) in enumerate(zip(trial.arms, names, strict=True)):
        status, time = trial.history[trial.arm == k].dropna().to_numpy().T
        times, shares, _ = incidence(time, status)
        free = 1 - np.append(0, shares)
        ax.step(np.append(0, times), free, where="post", label=plain(arm), **line(k))
        below = 40 + 14 * (lines + 1) * k
        _write_under(ax, name, 0, below, "left")
        for tick in ticks:
            _write_under(ax, f"{(time >= tick).sum():,}", tick, below + 13 * lines, "center")
    legend(ax)
    return ax


def plot_modifiers(result: PaiResult, most: int = 10, ax: Axes | None = None) -> Axes:
    """A forest plot of `result.modifiers`, with the adjusted p-values."""
    rows = result.modifiers[:most]
    names = [result.trial.codebook.labelled(name, term) for name, term in rows["term"].items()]
    if len(result.trial.arms) > 2:
        names = [f"{name}: {arm}" for name, arm in zip(names, rows["arm"], strict=True)]
    notes = rows["p_adjusted"].map(lambda p: "<0.001" if p < 0.001 else number(p, 3))
    table = rows[["effect", "low", "high"]].set_axis(names)
    label = f"Change in the effect{_contrast(result)}"
    ax = plot_intervals(table, label, ax, notes.rename("Adjusted p"))
    return _mark_arms(ax, result)


def plot_effects_by_risk(result: PaiResult, ax: Axes | None = None) -> Axes:
    """`result.effects_by_risk`, with 95% intervals."""
    rows, arms = result.effects_by_risk, result.trial.arms
    quarters = {1: "best prognosis", 2: "second quarter", 3: "third quarter", 4: "worst prognosis"}
    names = [f"{arm}: {quarters[k]}" if len(arms) > 2 else quarters[k] for arm, k in rows.index]
    table = rows[["effect", "low", "high"]].set_axis(names)
    return _mark_arms(plot_intervals(table, f"Effect{_contrast(result)}", ax), result)


def plot_pai(result: PaiResult, ax: Axes | None = None) -> Axes:
    """The distribution of the patients' PAI, averaged over repetitions."""
    ax = axes(ax)
    ax.hist(result.patients["pai"].round(9), bins=30, color=BLUE, edgecolor="white")
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.set(xlabel="PAI (outcome units)", ylabel="Patients")
    return ax


def plot_benefit_calibration(table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The output of `benefit_calibration`."""
    ax = axes(ax)
    ax.axhline(0, color=GREY, linewidth=0.8, linestyle=":")
    ends = [table["low"].min(), table["high"].max()]
    ax.plot(ends, ends, color=GREY, linewidth=0.8, label="perfect calibration")
    ax.vlines(table["predicted"], table["low"], table["high"], color=BLUE, linewidth=1)
    ax.plot(table["predicted"], table["observed"], "o", color=BLUE, label="groups of patients")
    ax.set(xlabel="Predicted benefit (outcome units)", ylabel="Observed benefit (outcome units)")
    legend(ax)
    return ax


def plot_shap(values: pd.DataFrame, most: int = 10, ax: Axes | None = None) -> Axes:
    """The largest mean absolute values in one table from `shap_values`."""
    sizes = values.iloc[:, :-1].abs().mean().nlargest(most)[::-1]
    labels, lines = row_labels(sizes.index)
    ax = axes(ax, height=1.1 + (0.13 + 0.17 * lines) * len(sizes))
    ax.barh(range(len(sizes)), sizes, color=BLUE, tick_label=labels)
    ax.set(xlabel="Mean |SHAP| (outcome units)")
    return ax


def _contrast(result: PaiResult) -> str:
    (first, *others), kind = result.trial.arms, result.trial.kind
    unit = f" ({kind.time_unit})" if isinstance(kind, TimeToEvent) else ""
    return f", {'the named arm' if others[1:] else others[0]} minus {first}{unit}"


def _mark_arms(ax: Axes, result: PaiResult) -> Axes:
    first, *others = result.trial.arms
    sides = [f"favours {'the named arm' if others[1:] else others[0]}", f"favours {first}"]
    return mark_sides(ax, *(sides if result.trial.sign > 0 else reversed(sides)))


def _write_under(ax: Axes, text: str, x: float, points: float, align: str) -> None:
    place = ("data", "axes fraction"), "offset points"
    ax.annotate(text, (x, 0), (0, -points), *place, ha=align, va="top", size="small")
