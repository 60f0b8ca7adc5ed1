"""Figures for treatment rules. Each takes `ax=` and returns the axes. None shows a patient."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pai_adapt.errors import require_choice
from pai_adapt.pai.result import PaiResult
from pai_adapt.show.style import BLUE, GREY, PALE, axes, line, plain, plot_intervals


def plot_gain(result: PaiResult, ax: Axes | None = None) -> Axes:
    """The gain over the best single arm and over each fixed arm, with 90% intervals."""
    columns = ["gain", "gain_low", "gain_high"]
    table = result.arms[columns].rename(lambda arm: f"over {arm} for all")
    table = pd.concat([result.summary[columns].to_frame("over the best single arm").T, table])
    return plot_intervals(table, f"Gain, in units of {plain(result.trial.outcome.name, 30)}", ax)


def plot_groups(result: PaiResult, ax: Axes | None = None) -> Axes:
    """Mean outcomes of those given their optimal arm and of the rest, ± one SD."""
    ax, summary, groups = axes(ax), result.summary, ["optimal", "non_optimal"]
    means, sds, sizes = (
        summary[[f"{key}_{group}" for group in groups]] for key in ["mean", "sd", "n"]
    )
    ax.errorbar([0, 1], means, sds, fmt="o", capsize=4, color=BLUE)
    ax.set_xticks([0, 1], map("{}\n(n = {:.0f})".format, ["optimal", "non-optimal"], sizes))
    ax.set(xlim=(-0.6, 1.6), xlabel="Arm received")
    ax.set_ylabel(f"{plain(result.trial.outcome.name, 30)} (mean ± SD)")
    return ax


def plot_pai(result: PaiResult, ax: Axes | None = None) -> Axes:
    """The distribution of the patients' PAI, averaged over repetitions."""
    ax = axes(ax)
    ax.hist(result.patients["pai"].round(9), bins=30, color=BLUE, edgecolor="white")
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.set(xlabel=f"PAI, in units of {plain(result.trial.outcome.name, 30)}", ylabel="Patients")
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
    ax.legend()
    return ax


def plot_benefit_curve(curve: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """The output of `benefit_curve`."""
    ax, least = axes(ax), curve["least_benefit"]
    ax.plot(least, curve["null"], color=GREY, linewidth=1, label="one arm for all")
    ax.fill_between(least, curve["low"], curve["high"], color=BLUE, alpha=0.15, linewidth=0)
    for number, kind in enumerate(["observed", "predicted"]):
        ax.plot(least, curve[kind], label=kind, **line(number))
    ax.set(xlabel="Least benefit worth having (outcome units)", ylabel="ADAPT (outcome units)")
    ax.legend()
    return ax


def plot_drivers(table: pd.DataFrame, target: str, most: int = 10, ax: Axes | None = None) -> Axes:
    """One target's largest weights in `driver_table`, ± their SD over folds."""
    require_choice(target, table["target"].unique(), "target")
    rows = table[table["target"] == target][:most].set_index("predictor")
    weight, sd = rows["weight"], rows["weight_sd"]
    ax = plot_intervals(
        pd.concat([weight, weight - sd, weight + sd], axis=1), "Weight (outcome units per SD)", ax
    )
    shares = ax.secondary_yaxis("right")
    shares.set_yticks(range(len(rows)), [f"{share:.0%}" for share in rows["selected"]])
    shares.set_ylabel("Folds that selected it")
    ax.set_title(plain(target, 60))
    return ax


def plot_shap(values: pd.DataFrame, most: int = 10, ax: Axes | None = None) -> Axes:
    """The largest mean absolute values in one table from `shap_values`."""
    sizes = values.iloc[:, :-1].abs().mean().nlargest(most)[::-1]
    ax = axes(ax, height=1.1 + 0.3 * len(sizes))
    ax.barh(range(len(sizes)), sizes, color=BLUE, tick_label=[plain(name) for name in sizes.index])
    ax.set(xlabel="Mean |SHAP| (outcome units)")
    return ax


def plot_overlap(chance: pd.Series, received: pd.Series, ax: Axes | None = None) -> Axes:
    """The modelled chance of one arm, among the patients who received each arm."""
    ax, edges = axes(ax), np.linspace(0, 1, 26)
    for number, arm in enumerate(received.cat.categories):
        counts = np.histogram(chance[(received == arm).to_numpy()], edges)[0]
        ax.stairs(counts, edges, fill=True, color=PALE, zorder=0)
        ax.stairs(counts, edges, label=plain(f"received {arm}"), linewidth=1.8, **line(number))
    arm = str(chance.name).removeprefix("propensity_")
    ax.set(xlabel=f"Modelled chance of {plain(arm)}", ylabel="Patients")
    ax.legend()
    return ax
