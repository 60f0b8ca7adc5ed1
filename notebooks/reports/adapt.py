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
from functools import partial

import pandas as pd
from pai_adapt import (
    InputError,
    accuracy_table,
    adapt_curve,
    adapt_difference,
    auc_difference,
    best_ranges,
    calibration_curve,
    calibration_table,
    risk_distribution,
    risk_metrics,
    roc_table,
)
from pai_adapt.adapt import narrative, plots
from pai_adapt.adapt.inputs import read_inputs
from pai_adapt.show.blocks import Csv, Facts, Figure, Table, Text
from pai_adapt.show.notebook import start
from pai_adapt.show.report import Report, reading_notes
from pai_adapt.show.style import number

settings = start(globals(), "adapt")
report = Report("ADAPT", settings)

# %% [markdown]
# The file is read and checked, and any markers are turned into risks. Each model is then scored
# at each threshold, with a band that covers its whole curve.

# %%
inputs = read_inputs(settings)
models, y, design = inputs.risks, inputs.outcome, inputs.design
curve = adapt_curve(models, y, inputs.thresholds, harm=inputs.harm, band=True, **design)
ranges, metrics = best_ranges(curve), risk_metrics(models, y, inputs.markers, **design)
digits = narrative.digits(curve)

# %% [markdown]
# Risks that clearly run against the outcome are nearly always the chance of no event.

# %%
for name in metrics.index[metrics["auc_high"] < 0.45].difference(inputs.markers.columns):
    if name not in inputs.accepted:
        raise InputError(
            f"Column {name!r} is higher in patients without the event (AUC "
            f"{metrics.loc[name, 'auc']:.2f}). If it holds survival probabilities, give one minus "
            f"them; or check event=. If the data are right, pass accept={name!r}."
        )

# %% [markdown]
# Models are compared patient by patient: each with the null model, and the others with the first.
# The figures draw the intervals that the conclusion uses: pointwise for one threshold, and the band
# of the chosen range for a range.

# %%
single = len(set(inputs.chosen)) == 1
drawn = inputs.thresholds[inputs.thresholds <= inputs.top]
conclusion, shaded, shading = narrative.describe_ranges(ranges), drawn, "95% simultaneous bands"
if len(inputs.chosen):
    chosen = curve[curve["threshold"].between(min(inputs.chosen), max(inputs.chosen))]
    conclusion = narrative.conclude(chosen, models, y, inputs.harm, **design)
    report.add(Facts({"chosen": chosen}))
    if single:
        shading = "95% pointwise intervals"
    else:
        shaded, shading = chosen["threshold"].unique(), "95% bands for the chosen range"
conclusion = f"{conclusion} {narrative.calibration_text(metrics)}".strip()

versus = partial(adapt_difference, models, y, harm=inputs.harm, **design)
rivals = {"null": "the better of treating all and none"}
rivals |= {name: name for name in models.columns[:-1][:1]}
leads = {name: versus(shaded, reference=name, band=not single) for name in rivals}
ends = ["low", "high"] if single else ["band_low", "band_high"]
decision = curve[curve["threshold"] <= inputs.top].drop(columns=["band_low", "band_high"])
decision = decision.merge(leads["null"][["model", "threshold", *ends]], how="left")
for end, lead in zip(["adapt_low", "adapt_high"], ends, strict=True):
    decision[end] = decision["adapt_null"] + decision.pop(lead)


def marked(ax, name, caption):
    return Figure(plots.mark_thresholds(ax, inputs.chosen), name, caption)


# %%
groups, smooth = calibration_table(models, y, **design), calibration_curve(models, y, **design)
measures = narrative.metrics_table(metrics)
short = measures.loc[measures.index.str.match("AUC|observed over|calibration slope")].T
at_ends = curve[curve["threshold"].isin(inputs.chosen)]
for t, rows in at_ends.groupby("threshold"):
    benefit = rows.set_index("model")[["net_benefit", "net_benefit_low", "net_benefit_high"]]
    cells = benefit.map(number, digits=digits).apply(
        lambda row: "{} ({} to {})".format(*row), axis=1
    )
    short[f"net benefit at {narrative.percent(t)}"] = cells
if len(metrics) > 6:
    shading = "no intervals, since there are over six models"
report.add(
    Text("" if data else "These data are simulated. No file was given, so this is an example."),
    Text(conclusion, lead=True),
    Text(
        f"{narrative.cohort_text(curve, settings, design)} If a model was fitted to these same "
        "patients, every figure here flatters it."
    ),
    marked(
        plots.plot_adapt(decision),
        "adapt",
        "A model is useful where it lies above the triangle's lower edges, which are treating all "
        f"and treating none. Its lead over them is shaded with {shading}.",
    ),
    Figure(
        plots.plot_calibration(groups, smooth=smooth),
        "calibration",
        "Observed against predicted risk: a smooth curve, and up to ten groups, with 95% "
        "intervals.",
    ),
    Table(short.rename_axis("model"), "Performance, with 95% intervals.", folded=len(short) > 4),
    Facts({**curve.loc[0, ["n", "n_left_out", "prevalence"]], "simulated": not data}),
    Facts({"conclusion": conclusion, "best_ranges": ranges, "metrics": metrics.reset_index()}),
    Csv("curve", curve),
    Csv("metrics", metrics),
    Csv("calibration", groups),
    Csv("calibration_curve", smooth),
)

# %%
if len(inputs.chosen):
    shown = {
        "adapt_observed": "observed ADAPT",
        "adapt_low": "95% low",
        "adapt_high": "95% high",
        "adapt_null": "null model",
        "adapt_predicted": "predicted ADAPT",
        "net_benefit": "net benefit",
        "relative_utility": "relative utility",
    }
    at_ends = at_ends.set_index(["model", at_ends["threshold"].map(narrative.percent)])
    accuracy = accuracy_table(models, y, inputs.chosen, **design)
    report.fold(
        "At the chosen threshold",
        Table(at_ends[list(shown)].rename(columns=shown), "At the chosen threshold.", digits),
        Table(
            narrative.accuracy_for_print(accuracy),
            "Accuracy, in per cent, with 95% intervals. PPV and NPV are the positive and negative "
            "predictive values.",
        ),
        Csv("accuracy", accuracy),
    )

# %%
figures = [
    marked(plots.plot_decision_curve(decision, measure), measure, caption)
    for measure, caption in {
        "net_benefit": "The decision curve. It ranks the models exactly as observed ADAPT does.",
        "standardised_net_benefit": "Net benefit as a share of what a perfect model would give.",
        "interventions_avoided": "Interventions avoided against treating all, net of misses.",
    }.items()
]
for k, (name, rival) in enumerate(rivals.items(), 1):
    caption = f"Paired differences from {rival}, with {shading}."
    figures.append(
        marked(plots.plot_difference(leads[name], models=models), f"difference_{k}", caption)
    )
whole = [versus(inputs.thresholds, reference=name, band=True) for name in rivals]
report.fold(
    "Decision curves and differences",
    Text(f"They are drawn at {len(drawn)} thresholds from {drawn[0]:g} to {drawn[-1]:g}."),
    *figures,
    Table(
        ranges.set_index("best").map(narrative.percent).set_axis(["from", "to"], axis=1),
        "The highest estimate, by threshold. A short run is usually chance.",
    ),
    Csv("differences", pd.concat(whole)),
)

# %%
spread = risk_distribution(models, y, top=inputs.top, **design)
roc, aucs = (
    measure(models, y, inputs.markers, **design) for measure in (roc_table, auc_difference)
)
report.fold(
    "Discrimination and calibration in detail",
    *(
        Table(measures.iloc[:, k : k + 3], "Measured on outcomes, with 95% intervals.")
        for k in range(0, len(metrics), 3)
    ),
    Table(aucs, "Paired differences in AUC, with 95% intervals.", 3),
    Figure(plots.plot_roc(roc), "roc", "ROC curves."),
    Figure(
        plots.plot_distribution(spread),
        "distribution",
        "Predicted risks of patients with the event (above the line) and without it (below).",
    ),
    Csv("auc_differences", aucs),
    Csv("roc", roc),
)
report.fold(
    "For the manuscript",
    Text(narrative.methods_text(curve, settings, design)),
    Text(reading_notes(inputs.table, [inputs.outcome.name, cluster])),
    *([Table(inputs.endings(), "How follow-up ended.")] if time else []),
)
report.save()
