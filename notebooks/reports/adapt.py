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
thresholds: str = ""  # the thresholds to draw, if not 0.01 to 0.99
event: str = ""  # the label of the event, unless 1/0 or yes/no
prevalence: float = None  # the population's prevalence, for a case-control sample
weights: str = ""  # a column of sampling weights
counts: str = ""  # a column with the number of patients that each row stands for
cluster: str = ""  # the column of patients who have several rows, or of hospitals
time: str = ""  # the column of follow-up times, for a time-to-event outcome
horizon: float = None  # the time by which the risks predict the event
censored: str = ""  # the labels for censoring, unless 0 or no; further labels compete
harm: str = ""  # test harm in true positives per patient: 0.01 for all models, or new:0.01
missing: str = "refuse"  # refuse incomplete rows, or drop them for all models
seed: int = 0  # fixes the folds for markers
sheet: str = ""  # the sheet's name or number, in a workbook with several
decimal: str = ""  # the decimal mark, if the file leaves it in doubt
encoding: str = ""  # the text encoding, if not Unicode or Western European
missing_codes: str = ""  # values that mean missing: -99 everywhere, or new:999 in one column
where: str = ""  # keep only some rows, such as visit=0
keep_codes: str = ""  # columns to read as numbers although they have value labels
accept: str = ""  # columns that are right although they look like a mistake
output_dir: str = "adapt-results"  # the folder for the results
overwrite: bool = False  # replace earlier results in that folder

# %%
import pandas as pd
from pai_adapt import (
    adapt_curve,
    adapt_difference,
    best_ranges,
    calibration_table,
    risk_distribution,
    risk_metrics,
)
from pai_adapt.adapt import narrative, plots
from pai_adapt.adapt.inputs import read_inputs
from pai_adapt.show.blocks import Csv, Facts, Figure, Heading, Table, Text
from pai_adapt.show.notebook import start
from pai_adapt.show.report import Report, reading_notes

settings = start(globals(), "adapt")
report = Report("ADAPT", settings)

# %% [markdown]
# The file is read and checked, and any markers are turned into risks. Each model is then scored
# at each threshold, with a band that covers its whole curve.

# %%
inputs = read_inputs(settings)
models, y, design = inputs.risks, inputs.outcome, inputs.design
curve = adapt_curve(models, y, inputs.thresholds, harm=inputs.harm, band=True, **design)
ranges = best_ranges(curve)

# %%
conclusion = narrative.describe_ranges(ranges)
if len(inputs.chosen):
    chosen = curve[curve["threshold"].between(min(inputs.chosen), max(inputs.chosen))]
    conclusion = narrative.conclude(chosen, models, y, inputs.harm, **design)
    report.add(Facts({"chosen": chosen}))
shown = {
    "adapt_observed": "observed ADAPT",
    "adapt_low": "95% low",
    "adapt_high": "95% high",
    "adapt_null": "null model",
    "adapt_predicted": "predicted ADAPT",
    "net_benefit": "net benefit",
    "relative_utility": "relative utility",
}
at_ends = curve[curve["threshold"].isin(inputs.chosen)].set_index(["model", "threshold"])
report.add(
    Text("" if data else "These data are simulated. No file was given, so this is an example."),
    Heading("Conclusion"),
    Text(conclusion, lead=True),
    Text(narrative.cohort_text(curve, settings, design)),
    Text(
        "A patient is positive when their risk is above the threshold. If a model was fitted to "
        "these same patients, every figure here flatters it."
    ),
    Text(reading_notes(inputs.table)),
    Table(at_ends[list(shown)].rename(columns=shown), "At the chosen threshold.", digits=3),
    Table(
        ranges.set_axis(["best", "from", "to"], axis=1),
        "The highest estimate, by threshold. A short run is usually chance.",
        digits=3,
    ),
    Facts({**curve.loc[0, ["n", "n_left_out", "prevalence"]], "simulated": not data}),
    Facts({"conclusion": conclusion, "best_ranges": ranges}),
    Csv("curve", curve),
)
if time:
    report.add(Table(inputs.endings(), "How follow-up ended."))
if markers:
    note = "Markers became risks by 10-fold logistic regression. Intervals take the risks as given."
    report.add(Text(note))

# %% [markdown]
# Models are compared patient by patient: each with the null model, and the others with the first.

# %%
caption = (
    "Observed ADAPT with 95% simultaneous bands. A model is useful where it is above the "
    "triangle's lower edges, which are treating all and treating none."
)
report.add(Heading("Curves"), Figure(plots.plot_adapt(curve), "adapt", caption))
rivals = {"null": "the better of treating all and none"} | {
    name: name for name in models.columns[:-1][:1]
}
differences = []
for number, (name, rival) in enumerate(rivals.items(), 1):
    options = {"reference": name, "harm": inputs.harm, "band": True}
    differences.append(adapt_difference(models, y, inputs.thresholds, **options, **design))
    caption = f"Paired differences from {rival}, with 95% simultaneous bands."
    report.add(Figure(plots.plot_difference(differences[-1]), f"difference_{number}", caption))
for measure, caption in {
    "net_benefit": "The decision curve. It ranks the models exactly as observed ADAPT does.",
    "standardised_net_benefit": "Net benefit as a share of what a perfect model would give.",
    "interventions_avoided": "Interventions avoided against treating all, net of missed events.",
}.items():
    report.add(Figure(plots.plot_decision_curve(curve, measure), measure, caption))
report.add(Csv("differences", pd.concat(differences)))

# %%
metrics = risk_metrics(models, y, inputs.markers, **design)
groups, spread = calibration_table(models, y, **design), risk_distribution(models, y, **design)
report.add(
    Heading("Discrimination and calibration"),
    Table(narrative.metrics_table(metrics), "Measured on outcomes, with 95% intervals."),
    Figure(
        plots.plot_calibration(groups),
        "calibration",
        "Observed against predicted risk in up to ten groups by quantile, with 95% intervals.",
    ),
    Figure(
        plots.plot_distribution(spread),
        "distribution",
        "Predicted risks of patients with the event (above the line) and without it (below).",
    ),
    Facts({"metrics": metrics.reset_index()}),
    Csv("metrics", metrics),
    Csv("calibration", groups),
)
report.save()
