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
keep_codes: str = ""  # columns to read as numbers although they have value labels
accept: str = ""  # markers that are right although they seem to hold a missing code
output_dir: str = "adapt-results"  # the folder for the results
overwrite: bool = False  # replace earlier results in that folder

# %%
import re
from pathlib import Path

import numpy as np
import pai_adapt
import pandas as pd
from pai_adapt import InputError, adapt_curve, adapt_difference, best_ranges, columns, read_table
from pai_adapt.adapt import narrative, plots
from pai_adapt.adapt.cohort import read_thresholds, status_roles
from pai_adapt.adapt.logistic import expit
from pai_adapt.notebook import read_parameters, start
from pai_adapt.report import Report

start(globals())
settings = read_parameters(globals())

# %%
title = f"ADAPT report: {Path(data).name}" if data else "ADAPT report: simulated example"
report = Report(title, output_dir, overwrite, ["curve", "differences", "metrics"], [data])
if data:
    table = read_table(
        data,
        sheet=sheet or None,
        decimal=decimal or None,
        encoding=encoding or None,
        missing_codes=missing_codes,
        keep_codes=keep_codes,
        row_numbers=True,
    )
elif outcome or risks or markers:
    raise InputError("Columns are named, but no data. Name the file.")
else:
    rng = np.random.default_rng(0)
    age, marker = rng.standard_normal((2, 2000))
    table = pd.DataFrame({"old": expit(-1.3 + 0.85 * age), "new": expit(-1.5 + age + marker)})
    table["died"] = rng.random(len(table)) < table["new"]
    outcome, risks, threshold = "died", "old,new", threshold or "0.2"
    report.text("These data are simulated. No file was given, so this is an example.")
if not outcome or not (risks or markers):
    raise InputError("Name the outcome column with outcome= and the models' columns with risks=.")

y = columns.get_column(table, outcome)
roles = {"weights": weights, "counts": counts, "time": time}
roles = {role: columns.get_column(table, name) for role, name in roles.items() if name}
reserved = [column.name for column in [y, *roles.values()]]
models = table[columns.match_columns(table, risks, reserved)]
measured = table[columns.match_columns(table, markers, reserved)]
if clash := [
    name for name in [*models, *measured] if [*reserved, *models, *measured].count(name) > 1
]:
    raise InputError(f"Column {clash[0]!r} is named twice. Give each column one role.")
options = roles | {
    "event": event or None,
    "prevalence": prevalence,
    "horizon": horizon,
    "censored": censored or None,
    "missing": missing,
}
for name in measured:
    models = models.assign(
        **{name: pai_adapt.marker_risks(measured[name], y, seed, accept, **options)}
    )

harms = {}
for entry in columns.as_list(harm):
    pattern, _, amount = str(entry).rpartition(":")
    amount = columns.as_numbers(pd.Series([amount], name="harm")).item()
    harms |= dict.fromkeys(columns.match_columns(models, [pattern or "*"]), amount)

grid = read_thresholds(thresholds or None)
ends = re.sub(r"(?<=\d)\s*(-|–|to)\s*", ",", threshold) if isinstance(threshold, str) else threshold
ends = np.sort(read_thresholds(ends)) if threshold else grid[:0]
if len(ends) > 2 or (isinstance(threshold, str) and re.match(r"0,\d+$", threshold)):
    raise InputError("Give one threshold, such as 0.2, or the two ends of a range: 0.1,0.3.")
grid = np.union1d(grid, ends)
if len(ends) == 2 and ((grid >= ends[0]) & (grid <= ends[1])).sum() < 21:
    grid = np.union1d(grid, np.linspace(*ends, 21).round(12))

# %%
curve = adapt_curve(models, y, grid, harm=harms, band=True, **options)
references = ["null", *models.columns[:1]][: models.shape[1]]
differences = [
    adapt_difference(models, y, grid, reference=name, harm=harms, band=True, **options)
    for name in references
]
metrics, ranges = pai_adapt.risk_metrics(models, y, measured, **options), best_ranges(curve)
summary = {
    **curve.loc[0, ["n", "n_left_out", "prevalence"]],
    "simulated": not data,
    "best_ranges": ranges,
    "metrics": metrics.reset_index(),
}

report.heading("Conclusion")
if threshold:
    chosen = curve[curve["threshold"].between(ends[0], ends[-1])]
    conclusion = narrative.conclude(chosen, models, y, harm=harms, **options)
    summary["chosen"] = chosen
else:
    conclusion = [
        "No threshold was chosen, and the answer depends on it: name the risk at which you would "
        "act, or a plausible range, to get a conclusion.",
        narrative.describe_ranges(ranges),
    ]
summary["conclusion"] = " ".join(conclusion)
report.text(summary["conclusion"], lead=True)
source = "as stated" if prevalence else f"by time {horizon:g}" if time else "observed"
report.text(
    f"This rests on {summary['n']:,.0f} patients; {summary['n_left_out']:,.0f} incomplete ones "
    f"were left out. The risk of the event ({outcome}: {event or '1 or yes'}) is "
    f"{summary['prevalence']:.1%}, {source}. A patient is positive when their risk is above the "
    "threshold. If a model was fitted to these same patients, every figure here flatters it."
)
report.skipped_rows(table)
if time:
    meanings = ["a competing event", "the event", "censored"]
    endings = columns.as_labels(y).value_counts().to_frame("rows").rename_axis("ending")
    roles = status_roles(y, event or None, censored or None)
    endings["read as"] = [meanings[roles[label]] for label in endings.index]
    report.table(endings, "How follow-up ended.")
if markers:
    report.text(
        "Markers were turned into risks by logistic regression with 10-fold cross-validation. The "
        "intervals take those risks as given."
    )
if threshold:
    shown = {
        "adapt_observed": "observed ADAPT",
        "adapt_low": "95% low",
        "adapt_high": "95% high",
        "adapt_null": "null model",
        "adapt_predicted": "predicted ADAPT",
        "net_benefit": "net benefit",
        "relative_utility": "relative utility",
    }
    at_ends = chosen[chosen["threshold"].isin(ends)].set_index(["model", "threshold"])
    report.table(at_ends[list(shown)].rename(columns=shown), "At the chosen threshold.", digits=3)
report.table(
    ranges.rename(columns=lambda name: name.replace("_", " ")),
    "The strategy with the highest estimate, by threshold. A short run is usually chance.",
    digits=3,
)

# %%
report.heading("Curves")
report.figure(
    plots.plot_adapt(curve),
    "adapt",
    "Observed ADAPT with 95% simultaneous bands. A model is useful where it is above the "
    "triangle's lower edges, which are treating all and treating none.",
)
for number, (name, difference) in enumerate(zip(references, differences, strict=True), 1):
    rival = "the better of treating all and treating none" if name == "null" else name
    caption = f"Paired differences from {rival}, with 95% simultaneous bands."
    report.figure(plots.plot_difference(difference), f"difference_{number}", caption)
for measure, caption in {
    "net_benefit": "The decision curve. It ranks the models exactly as observed ADAPT does.",
    "standardised_net_benefit": "Net benefit as a share of what a perfect model would give.",
    "interventions_avoided": "Interventions avoided against treating all, net of missed events.",
}.items():
    report.figure(plots.plot_decision_curve(curve, measure), measure, caption)

# %%
report.heading("Discrimination and calibration")
labels = {
    "auc": "AUC",
    "calibration_intercept": "calibration intercept (ideal 0)",
    "calibration_slope": "calibration slope (ideal 1)",
    "gini": "Gini",
    "pietra": "Pietra",
    "brier": "Brier score",
    "scaled_brier": "scaled Brier score",
    "mean_risk": "mean predicted risk",
}
cells = {
    model: {label: narrative.with_interval(row, key) for key, label in labels.items()}
    for model, row in metrics.iterrows()
}
report.table(pd.DataFrame(cells), "Measured on outcomes, with 95% intervals.")
calibration = pai_adapt.calibration_table(models, y, **options)
report.figure(
    plots.plot_calibration(calibration),
    "calibration",
    "Observed against predicted risk in up to ten groups by quantile, with 95% intervals.",
)
report.figure(
    plots.plot_distribution(pai_adapt.risk_distribution(models, y, **options)),
    "distribution",
    "Predicted risks of patients with the event (above the line) and without it (below).",
)

# %%
report.csv("curve", curve)
report.csv("differences", pd.concat(differences))
report.csv("metrics", metrics)
report.csv("calibration", calibration)
report.save(summary, settings)
