# ---
# jupyter:
#   book:
#     seconds: 5
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # ADAPT report
#
# Does a risk model improve decisions? Fill in the parameters and run all cells, or pass them with
# papermill or `pai-adapt adapt`. With no `data`, the notebook runs a simulated example. The risks
# must come from models that were not fitted to these patients.

# %% tags=["parameters"]
data: str = ""  # the file, a row per patient
outcome: str = ""  # the column with what happened, or with how follow-up ended
risks: str = ""  # columns of predicted probabilities, such as old,new
markers: str = ""  # columns of measurements to turn into risks by cross-validation
threshold: str = ""  # the threshold to conclude at, such as 0.2, or a range such as 0.1,0.3
thresholds: str = ""  # the thresholds to draw, as a list or the two ends of a range
event: str = ""  # the label of the event, unless 1/0 or yes/no
prevalence: float = None  # the population's prevalence, for a case-control sample
weights: str = ""  # a column of sampling weights
counts: str = ""  # a column with the number of patients that each row stands for
cluster: str = ""  # the column of patients who have several rows, or of hospitals
time: str = ""  # the column of follow-up times, for a time-to-event outcome
horizon: float = None  # the time by which the risks predict the event
time_unit: str = ""  # what the times are in, such as days
censored: str = ""  # the labels for censoring, unless 0 or no; further labels compete
harm: str = ""  # test harm in true positives per patient: 0.01 for all models, or new:0.01
missing: str = "refuse"  # refuse incomplete rows, or drop them for all models
seed: int = 0  # fixes the folds for markers
sheet: str = ""  # the sheet's name or number, in a workbook with several
decimal: str = ""  # the decimal mark, if the file leaves it in doubt
encoding: str = ""  # the text encoding, if not Unicode or Western European
missing_codes: str = ""  # values that mean missing: -99 everywhere, or new:999 in one column
where: str = ""  # conditions that a row must meet to be kept
labels: str = ""  # a file that labels columns and their values
keep_codes: str = ""  # columns to read as numbers although they have value labels
keep_spellings: str = ""  # columns in which no spellings are to be merged
accept: str = ""  # columns that are right although they look like a mistake
output_dir: str = "adapt-results"  # the folder for the results
overwrite: bool = False  # replace earlier results in that folder

# %%
import re
from functools import partial

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from pai_adapt import (
    InputError,
    __version__,
    accuracy_table,
    adapt_curve,
    adapt_difference,
    auc_difference,
    best_ranges,
    calibration_curve,
    calibration_table,
    marker_risks,
    plots,
    risk_distribution,
    risk_metrics,
    roc_table,
)
from pai_adapt.notebook import (
    Problems,
    Report,
    columns,
    conclude,
    endings_table,
    metrics_table,
    number,
    percent,
    refuse_repeated_patients,
    risk_digits,
    start,
)
from scipy.special import expit

settings = start(globals(), "adapt")
report = Report("ADAPT", settings)

# %% [markdown]
# ## Read and check

# %%
if data:
    if not outcome or not (risks or markers):
        raise InputError("Name the outcome column with outcome= and the models' with risks=.")
    table = settings.read("data")
elif outcome or risks or markers:
    raise InputError("Columns are named, but no data. Name the file.")
else:
    rng = np.random.default_rng(0)
    age, level = rng.standard_normal((2, 2000))
    table = pd.DataFrame({"old": expit(-1.3 + 0.85 * age), "new": expit(-1.5 + age + level)})
    table["died"] = rng.random(len(table)) < table["new"]
    settings.fill(outcome="died", risks="old,new", threshold="0.2")

# %% [markdown]
# `design` says how the rows were sampled and followed up. Every measure below is given it.

# %%
given = settings.given()
y = columns.get_column(table, settings["outcome"])
roles = [role for role in ["weights", "counts", "cluster"] if role in given]
design = {role: columns.get_column(table, given[role]) for role in roles}
if time:
    design["time"] = columns.as_times(table, time)
design_columns = [column.name for column in design.values()]
options = ["event", "prevalence", "horizon", "censored", "missing"]
design |= {option: given[option] for option in options if option in given}

taken = [y.name, *design_columns]
models = table[columns.match_columns(table, settings["risks"], taken)]
measured = table[columns.match_columns(table, markers, taken)]
for name in [*models, *measured]:
    if [*taken, *models, *measured].count(name) > 1:
        raise InputError(f"Column {name!r} is named twice. Give each column one role.")

# %% [markdown]
# Markers are turned into risks by cross-validation, among the rows that will be scored. All that is
# wrong comes in one message.

# %%
accepted = [*columns.match_columns(table, accept), *design_columns]
with Problems() as problems:
    used = pd.concat([models, measured], axis=1)
    problems.attempt(refuse_repeated_patients, table, used, y, design, accepted)
    scored = used.notna().all(axis=1) | (missing != "drop")
    for name, values in measured.where(scored, axis=0).items():
        fitted = problems.attempt(partial(marker_risks, values, y, seed, accept, **design))
        if fitted is not None:
            models[name] = fitted
    if len(models.columns):
        metrics = risk_metrics(models, y, measured, **design)
harms = columns.amounts_by_name(harm, models, "harm")

# Risks that clearly run against the outcome are nearly always the chance of no event.
for name in metrics.index[metrics["auc_high"] < 0.45].difference([*measured, *accepted]):
    raise InputError(
        f"Column {name!r} is higher in patients without the event (AUC "
        f"{metrics.loc[name, 'auc']:.2f}). If it holds survival probabilities, give one minus "
        f"them; or check event=. If the data are right, pass accept={name!r}."
    )

# %% [markdown]
# ## Thresholds
#
# `chosen` holds no threshold, one, or the two ends of a range. A conclusion about a range is
# checked at 21 thresholds or more. Where nearly all risks are low, finer thresholds are added, and
# only those up to `top` are drawn.

# %%
typed = ",".join(map(str, columns.as_list(settings["threshold"])))
if typed.count(",") > 1 or re.match(r"0,\d+$", typed):
    raise InputError("Give one threshold, such as 0.2, or the two ends of a range: 0.1,0.3.")
typed = re.sub(r"(?<=\d)\s*(-|–|to)\s*", ",", typed)
chosen = np.sort(columns.as_thresholds(typed)) if typed else np.empty(0)


def between(low, high, count):
    return np.linspace(low, high, count).round(12)


listed = columns.as_thresholds(thresholds or None)
grid, top = np.union1d(listed, chosen), 1.0
if len(listed) == 2:
    grid = np.union1d(grid, between(grid[0], grid[-1], 41))
if not thresholds:
    highest = max([np.nanquantile(models.apply(columns.as_numbers), 0.995), *(1.5 * chosen)])
    if 0 < highest < 0.4:
        top = float(f"{1.1 * highest:.2g}")
        grid = np.union1d(grid, between(0, top, 81)[1:])
    elif 0 < highest < 0.48:
        top = highest
if len(chosen) and ((grid >= chosen[0]) & (grid <= chosen[-1])).sum() < 21:
    grid = np.union1d(grid, between(chosen[0], chosen[-1], 21))
drawn = grid[grid <= top]

# %% [markdown]
# ## The conclusion
#
# Each model is scored at each threshold, with a band that covers its whole curve.

# %%
curve = adapt_curve(models, y, grid, harm=harms, band=True, **design)
ranges, digits = best_ranges(curve), risk_digits(curve)


def ranges_text(ranges):
    lengths = ranges["to_threshold"] - ranges["from_threshold"]
    longest = ranges.loc[lengths.nlargest(3).index].sort_index().to_numpy()
    spans = [f"{best!r} from {percent(low)} to {percent(high)}" for best, low, high in longest]
    return (
        "No threshold was chosen, and the answer depends on it: name the risk at which you would "
        "act, or a plausible range, to get a conclusion. The longest runs with the highest "
        f"estimate are: {'; '.join(spans)}."
    )


def calibration_faults(metrics):
    """Risks that are off by over a tenth, and clearly so."""
    faults = {
        "observed_expected": ("observed over expected", "high", "low"),
        "calibration_slope": ("calibration slope", "extreme", "close to their mean"),
    }
    for model, row in metrics.iterrows():
        for key, (measure, if_under, if_over) in faults.items():
            shown = f"{measure} {number(row[key])}"
            if row[key] > 1.1 and row[f"{key}_low"] > 1:
                yield f"The risks of {model!r} are too {if_over} ({shown})."
            elif row[key] < 1 / 1.1 and row[f"{key}_high"] < 1:
                yield f"The risks of {model!r} are too {if_under} ({shown})."
        if row["n_certain"]:
            yield f"Risks of exactly 0 or 1 from {model!r}: {row['n_certain']:,.0f}."


conclusion = ranges_text(ranges)
if len(chosen):
    at_chosen = curve[curve["threshold"].between(chosen[0], chosen[-1])]
    conclusion = conclude(at_chosen, models, y, harms, **design)
    report.facts(chosen=at_chosen)
faults = list(calibration_faults(metrics))
if len(faults) > 6:
    faults[6:] = [f"Further such faults, which are in metrics.csv: {len(faults) - 6}."]
conclusion = " ".join([conclusion, *faults])

# %%
n, n_left_out, risk = curve.loc[0, ["n", "n_left_out", "prevalence"]]
complete = pd.concat([models, y, *(design[role] for role in roles)], axis=1).notna().all(axis=1)
if time:
    complete &= design["time"].notna()
units, source = "patients", "as stated" if prevalence else "observed"
if cluster:
    units = f"rows in {design['cluster'][complete].nunique():,} clusters ({cluster})"
if time:
    source = f"by {horizon:g} {time_unit}" if time_unit else f"by time {horizon:g}"
cohort = (
    f"This rests on {n:,.0f} {units}. Left out as incomplete: {n_left_out:,.0f}. The risk of "
    f"the event ({settings['outcome']}: {event or '1 or yes'}) is {risk:.{digits - 2}%}, {source}."
)

if not data:
    report.text("These data are simulated. No file was given, so this is an example.")
report.text(conclusion, lead=True)
report.text(
    f"{cohort} If a model was fitted to these same patients, every figure here flatters it."
)
report.facts(n=n, n_left_out=n_left_out, prevalence=risk, simulated=not data)
report.facts(conclusion=conclusion, best_ranges=ranges, metrics=metrics.reset_index())
report.csv(curve=curve, metrics=metrics)

# %% [markdown]
# Models are compared patient by patient: each with the null model, and the others with the first.
# The figures draw the intervals that the conclusion uses: pointwise for one threshold, and the band
# of the chosen range for a range.

# %%
single = len(set(chosen)) == 1
shaded, shading = drawn, "95% pointwise intervals" if single else "95% simultaneous bands"
if len(set(chosen)) == 2:
    shaded, shading = at_chosen["threshold"].unique(), "95% bands for the chosen range"
if len(metrics) > 6:
    shading = "no intervals, since there are over six models"

versus = partial(adapt_difference, models, y, harm=harms, **design)
rivals = {"null": "the better of treating all and none"}
if len(models.columns) > 1:
    rivals[models.columns[0]] = models.columns[0]
leads = {name: versus(shaded, reference=name, band=not single) for name in rivals}
ends = ["low", "high"] if single else ["band_low", "band_high"]
decision = curve[curve["threshold"] <= top].drop(columns=["band_low", "band_high"])
decision = decision.merge(leads["null"][["model", "threshold", *ends]], how="left")
for end, lead in zip(["adapt_low", "adapt_high"], ends, strict=True):
    decision[end] = decision["adapt_null"] + decision.pop(lead)


def marked(ax):
    for t in chosen:
        ax.axvline(t, color="black", linewidth=0.7, linestyle=(0, (2, 3)))
    return ax


report.figure(
    marked(plots.plot_adapt(decision)),
    "adapt",
    "A model is useful where it lies above the triangle's lower edges, which are treating all and "
    f"treating none. Its lead over them is shaded with {shading}.",
)

# %%
groups, smooth = calibration_table(models, y, **design), calibration_curve(models, y, **design)
report.figure(
    plots.plot_calibration(groups, smooth=smooth),
    "calibration",
    "Observed against predicted risk: a smooth curve, and up to ten groups, with 95% intervals.",
)
report.csv(calibration=groups, calibration_curve=smooth)

measures = metrics_table(metrics)
short = measures.loc[measures.index.str.match("AUC|observed over|calibration slope")].T
at_ends = curve[curve["threshold"].isin(chosen)]
for t, rows in at_ends.groupby("threshold"):
    benefit = rows.set_index("model")[["net_benefit", "net_benefit_low", "net_benefit_high"]]
    short[f"net benefit at {percent(t)}"] = benefit.apply(number, axis=1, digits=digits)
report.table(short.rename_axis("model"), "Performance, with 95% intervals.", folded=len(short) > 4)

# %% [markdown]
# ## The rest, folded

# %%
if len(chosen):
    shown = {
        "adapt_observed": "observed ADAPT",
        "adapt_low": "95% low",
        "adapt_high": "95% high",
        "adapt_null": "null model",
        "adapt_predicted": "predicted ADAPT",
        "net_benefit": "net benefit",
        "relative_utility": "relative utility",
    }
    at_ends = at_ends.set_index(["model", at_ends["threshold"].map(percent)])
    accuracy = accuracy_table(models, y, chosen, **design)
    cells = accuracy.assign(
        threshold=accuracy["threshold"].map(percent),
        measure=accuracy["measure"].replace({"ppv": "PPV", "npv": "NPV"}),
        cell=(100 * accuracy[["estimate", "low", "high"]]).apply(number, axis=1, digits=1),
    )
    with report.fold("At the chosen threshold"):
        report.table(at_ends[list(shown)].rename(columns=shown), "At the chosen threshold.", digits)
        report.table(
            cells.pivot_table("cell", ["model", "threshold"], "measure", "first", sort=False),
            "Accuracy, in per cent, with 95% intervals. PPV and NPV are the positive and negative "
            "predictive values.",
        )
    report.csv(accuracy=accuracy)

# %%
captions = {
    "net_benefit": "The decision curve. It ranks the models exactly as observed ADAPT does.",
    "standardised_net_benefit": "Net benefit as a share of what a perfect model would give.",
    "interventions_avoided": "Interventions avoided against treating all, net of misses.",
}
with report.fold("Decision curves and differences"):
    report.text(f"Thresholds drawn: {len(drawn)}, from {drawn[0]:g} to {drawn[-1]:g}.")
    for measure, caption in captions.items():
        report.figure(marked(plots.plot_decision_curve(decision, measure)), measure, caption)
    for k, (name, rival) in enumerate(rivals.items(), 1):
        ax = marked(plots.plot_difference(leads[name], models=models))
        report.figure(ax, f"difference_{k}", f"Paired differences from {rival}, with {shading}.")
    runs = ranges.set_index("best").map(percent).set_axis(["from", "to"], axis=1)
    caution = " A short run is usually chance." if len(runs) > 1 else ""
    report.table(runs, f"The highest estimate, by threshold.{caution}")
report.csv(differences=pd.concat(versus(grid, reference=name, band=True) for name in rivals))


# %%
def plot_roc(roc):
    _, ax = plt.subplots(figsize=(plots.WIDTH, 4.2))
    ax.plot([0, 1], [0, 1], color=plots.GREY, linewidth=0.8)
    for k, (model, rows) in enumerate(roc.groupby("model", sort=False)):
        label = plots.plain(model, 48)
        ax.plot(1 - rows["specificity"], rows["sensitivity"], label=label, **plots.line(k))
    ax.set(xlabel="1 − specificity", ylabel="Sensitivity")
    plots.legend(ax)
    return ax


def plot_distribution(spread):
    _, ax = plt.subplots(figsize=(plots.WIDTH, 3.4))
    ax.axhline(0, color=plots.GREY, linewidth=0.8)
    for k, (model, rows) in enumerate(spread.groupby("model", sort=False)):
        edges, look = np.append(rows["from_risk"], rows["to_risk"].max()), plots.line(k)
        ax.stairs(rows["events"], edges, label=plots.plain(model, 48), linewidth=1.5, **look)
        ax.stairs(-rows["non_events"], edges, linewidth=1.5, **look)
    ax.yaxis.set_major_formatter(lambda share, _: f"{100 * abs(round(share, 6)):g}%")
    ax.set(xlabel="Predicted risk", ylabel="Non-events below, events above")
    plots.legend(ax)
    return ax


roc, aucs = roc_table(models, y, measured, **design), auc_difference(models, y, measured, **design)
with report.fold("Discrimination and calibration in detail"):
    for k in range(0, len(metrics), 3):
        report.table(measures.iloc[:, k : k + 3], "Measured on outcomes, with 95% intervals.")
    report.table(aucs, "Paired differences in AUC, with 95% intervals.", 3)
    report.figure(plot_roc(roc), "roc", "ROC curves.")
    report.figure(
        plot_distribution(risk_distribution(models, y, top=top, **design)),
        "distribution",
        "Predicted risks of patients with the event (above the line) and without it (below).",
    )
report.csv(auc_differences=aucs, roc=roc)

# %% [markdown]
# ## For the manuscript
#
# A clause goes into the methods paragraph only if its setting was used.

# %%
clauses = {
    "markers": "Markers became risks by logistic regression with 10-fold cross-validation; "
    "intervals take those risks as given.",
    "prevalence": "Cases and controls were weighted to the stated prevalence.",
    "weights": "Rows were weighted by their sampling weights.",
    "time": "Outcomes by the horizon were replaced by doubly robust pseudo-values, from Cox "
    "models of censoring and of the event given the predicted risks.",
    "harm": f"Test harms were subtracted ({harm}).",
    "cluster": "All intervals were cluster-robust.",
}
if time:
    early = complete & (design["time"] < horizon)
    endings = endings_table(y, early, event or None, censored or None)
    if not endings.query("`read as` == 'censored'")["before the horizon"].any():
        clauses["time"] = "Nobody was censored before the horizon."
methods = [
    cohort,
    "Models were scored by observed ADAPT (after Lee and Wu 2016) and net benefit, counting a risk "
    "above the threshold as positive.",
    *(clause for setting, clause in clauses.items() if settings[setting]),
    "The 95% intervals and paired differences rest on each patient's influence, and claims about a "
    "range on a simultaneous band. Discrimination is the AUC, with DeLong's variance. Calibration "
    "is shown by observed over expected events, the logistic intercept and slope, and a natural "
    f"cubic spline with up to four knots. We used pai-adapt {__version__}.",
]
with report.fold("For the manuscript"):
    report.text(" ".join(methods))
    report.reading_notes(table, [y.name, cluster])
    if time:
        report.table(endings, "How follow-up ended.")
report.save()
