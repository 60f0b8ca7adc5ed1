# ---
# jupyter:
#   book:
#     quick:
#       repeats: 3
#     seconds: 25
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # PAI report
#
# Does choosing a treatment for each patient beat giving everyone the best one? Fill in the
# parameters and run all cells, or pass them with papermill or `pai-adapt pai`. With no `data`, the
# notebook runs a simulated example. Lists are written with commas, as in `"age,bl_*"`.

# %% tags=["parameters"]
data: str = ""  # the trial's file, a row per patient, or the PAI authors' input folder
outcome: str = ""  # the outcome column
treatment: str = ""  # the column with the arm
predictors: str = ""  # baseline columns or patterns, such as age,bl_*
better: str = ""  # lower or higher; for a time to event, later or sooner
id: str = ""  # the column that identifies patients
event: str = ""  # the label of the event, unless 1/0 or yes/no; for a time, one or several
time: str = ""  # for a time to event: the column of follow-up times, or two of dates
horizon: float = None  # the time up to which event-free time counts
time_unit: str = ""  # what the times are in, such as days
censored: str = ""  # the labels for censoring, unless 0 or no
competing: str = ""  # the labels for endings that do no harm
visit: str = ""  # the column of visits, in a long file; name the patient with id
visits: str = ""  # the visits that count, in order from the baseline, if that is not plain
at: str = ""  # the visit whose score is the outcome
earlier: str = ""  # in a wide file, the columns of earlier scores, in order
arms: str = ""  # the arms to compare, if not all
control: str = ""  # the arm to give effects against, if not the first in the alphabet
categorical: str = ""  # predictors whose numbers are codes for categories
cluster: str = ""  # a column of clinics or therapists whose patients are not independent
strata: str = ""  # columns, such as the site, between which the allocation ratio differed
cost: str = ""  # an arm's burden in outcome units, such as surgery:0.01
randomised: bool = True  # false for observational records
scales: str = ""  # a file of scales to sum into a composite outcome, in place of outcome
diagnosis: str = ""  # the column of primary diagnoses, if a scale depends on it
pipeline: str = "direct"  # direct, simple, advanced, mixed or traditional
regressor: str = "ridge"  # for the advanced pipeline: ridge, tuned or forest
compare: str = ""  # further pipelines to set beside it, or all
folds: int = 5  # folds of cross-validation
repeats: int = 0  # repetitions; 0 means 100, or fewer for direct in larger trials
seed: int = 0  # fixes the folds and the imputation
shap: bool = False  # add SHAP values; needs the shap extra
validation_data: str = ""  # a second trial in which to test the fitted rule
new_patients: str = ""  # a file of patients to recommend an arm for
sheet: str = ""  # the sheet's name or number, in a workbook with several
second_sheet: str = ""  # the same for validation_data and new_patients
decimal: str = ""  # the decimal mark, if the file leaves it in doubt
encoding: str = ""  # the text encoding, if not Unicode or Western European
missing_codes: str = ""  # values that mean missing: -99 everywhere, or age:999 in one column
where: str = ""  # conditions that a row must meet to be kept
labels: str = ""  # a file that labels columns and their values
keep_codes: str = ""  # columns to read as numbers although they have value labels
keep_spellings: str = ""  # columns in which no spellings are to be merged
accept: str = ""  # columns that are right although they look like a mistake
n_jobs: int = -1  # processes to use; -1 is all
scheduler: str = ""  # the address of a Dask scheduler to run on
output_dir: str = "pai-results"  # the folder for the results
overwrite: bool = False  # replace earlier results in that folder

# %%
import numpy as np
import pandas as pd
from pai_adapt import (
    InputError,
    benefit_calibration,
    compare_pipelines,
    driver_table,
    fit_rule,
    on_cluster,
    rule_equation,
    rule_scores,
    rule_tree,
    shap_values,
)
from pai_adapt.pai import describe, narrative, plots
from pai_adapt.pai.inputs import read_inputs, with_ids
from pai_adapt.pai.measures.benefit import (
    balance,
    overlap,
    smallest_detectable_gain,
)
from pai_adapt.show.blocks import Csv, Facts, Figure, File, Heading, Table, Text
from pai_adapt.show.notebook import start
from pai_adapt.show.report import Report, reading_notes

settings = start(globals(), "pai")
report = Report("PAI", settings)

# %% [markdown]
# Every file is read and checked first, so that a mistake stops the run within seconds. The rule
# fitted to all patients is the one that a second trial tests, and that new patients get.

# %%
inputs = read_inputs(settings)
trial = inputs.trial
rule = fit_rule(trial, inputs.pipelines[pipeline], seed)
external = rule.validate(inputs.second_trial, seed, accept) if validation_data else None
advice = rule.recommend(inputs.new_patients, accept) if new_patients else None
own_advice = rule.recommend(trial.predictors, accept="*")

# %% [markdown]
# Whether such a rule helps is measured by cross-validation: it is learnt again in each training
# fold, and scored on the patients held out.

# %%
with on_cluster(scheduler):
    results = compare_pipelines(trial, inputs.pipelines, folds, repeats or None, seed, n_jobs)
result = results[pipeline]

# %% [markdown]
# The report opens with what goes into the paper: three answers, a table and a forest plot.

# %%
example = (
    "These data are simulated. No file was given, so this is an example in which the better arm "
    "depends on age and anxiety sensitivity (asi)."
)
digits, first = narrative.digits(result), trial.arms[0]
caption = (
    f"Results for {trial.kind.description}. The adjusted effect is for all analysed patients; the "
    "other measures are unadjusted, among those with an outcome."
)
if "competing" in " ".join(trial.attendance):
    caption += " Hazard ratios are cause-specific."
report.add(
    Text("" if data else example),
    Text(narrative.effect_text(result), True, "Which arm is better on average?"),
    Text(narrative.heterogeneity_text(result), True, "Does that differ between patients?"),
    Text(narrative.verdict_text(result), True, "Does personalising gain anything?"),
    Text(narrative.shares_text(own_advice)),
    Text(narrative.patients_text(result)),
    Text("" if randomised else "All of this assumes that the predictors hold every confounder."),
    Table(describe.results_table(result), caption, folded=len(trial.arms) > 3),
    Facts({**result.summary, "verdict": result.verdict, "simulated": not data}),
    Csv("effects", result.effects),
    Csv("effect_sizes", result.effect_sizes),
    Csv("modifiers", result.modifiers),
    Csv("arms", result.arms),
)
if len(result.modifiers):
    caption = (
        "How the effect changes with the leading predictors, each taken alone, with 95% intervals. "
        "The p-values allow for the search among all predictors."
    )
    report.add(Figure(plots.plot_modifiers(result), "modifiers", caption))
if time:
    report.add(Figure(plots.plot_survival(trial), "survival", "Freedom from the event, by arm."))

# %%
if validation_data:
    report.add(
        Text(
            narrative.verdict_text(external), True, "Does the final rule help in the second trial?"
        ),
        Facts({"external": {**external.summary, "verdict": external.verdict}}),
    )
    report.fold(
        "The second trial",
        Text(narrative.patients_text(external)),
        Table(describe.results_table(external), "Results in the second trial."),
        Figure(plots.plot_gain(external), "external_gain", "The gain there, with 90% intervals."),
    )
if new_patients:
    report.fold(
        "New patients",
        Text(narrative.advice_text(rule, advice)),
        Text(reading_notes(inputs.new_patients, trial.predictors)),
        Table(describe.advice_table(advice), "The advice. Its rows are in recommendations.csv."),
        Csv("recommendations", with_ids(advice, inputs.new_patients, id)),
    )

# %% [markdown]
# The rule to hand on is the one fitted to all patients. The `simple` pipeline's rule is a tree,
# which is printed whole. The others are printed as a short equation, with that tree beside them.

# %%
equation, agreement = rule_equation(rule, trial)
tree = rule_tree(trial, seed)
weights = equation.map(lambda w: np.format_float_positional(w, trim="-").replace("-", "−"))
scores = rule_scores(trial, [*tree["if"], *(equation.index if pipeline != "simple" else [])])
as_equation = [
    Text(
        "The apply command follows the full rule, which is too long to print. For a short form, "
        f"multiply each term by its weight and add up, to get an arm's advantage over {first!r}. "
        f"Give the arm with the largest, or {first!r} if none is above 0. A term in square "
        "brackets is 1 if true and 0 if not. Worked from these numbers, the short form gives the "
        f"same arm as the full rule to {agreement:.1%} of the patients who have all its values."
    ),
    Table(weights, f"The equation, {trial.kind.unit}."),
    Table(tree, "Another, simpler rule, as a tree.", digits),
    Text(f"Cross-validation of the tree gives: {narrative.verdict_text(results['simple'])}"),
]
as_tree = [
    Text("The apply command follows this tree exactly, after filling in any missing values."),
    Table(tree, "The rule, as a tree.", digits),
]
title = "The rule"
statement = [*(as_tree if pipeline == "simple" else as_equation), Table(scores, "The scores.")]
if own_advice["recommended"].nunique() == 1:
    statement = [Text(f"Give everyone {own_advice['recommended'].mode()[0]!r}.")]
elif result.verdict != "helps":
    title = "The rule: not shown to help, so no basis for treating anyone"
try:
    saved = [File("rule.json", rule.to_json()), Text("The rule is saved in rule.json.")]
except InputError as refusal:
    saved = [Text(str(refusal))]
report.fold(title, *statement, *saved, Text(narrative.dropped_text(result)))
report.add(Facts({"equation_agreement": agreement}), Csv("equation", equation), Csv("tree", tree))

# %%
if result.testable:
    smallest = smallest_detectable_gain(result)
    report.fold(
        "The gain in detail",
        Text(narrative.power_text(result, smallest)),
        Figure(plots.plot_gain(result), "gain", "The gain per patient, with 90% intervals."),
        Table(
            describe.arms_table(result),
            "Over all repetitions of cross-validation: the share of held-out patients recommended "
            "each arm, how often training found it best for all, and the gain over it.",
            digits,
        ),
        Facts({"smallest_detectable_gain": smallest}),
    )
if len(result.modifiers):
    caption = "The effect by quarter of baseline risk, with 95% intervals."
    report.fold(
        "The effect by baseline risk",
        Figure(plots.plot_effects_by_risk(result), "effects_by_risk", caption),
        Csv("effects_by_risk", result.effects_by_risk),
    )
if result.testable and len(trial) >= 20:
    fifths = {arm: benefit_calibration(result, arms=[first, arm]) for arm in trial.arms[1:]}
    figures = [
        Figure(
            plots.plot_effect_calibration(result, arm, table),
            f"calibration_{number}",
            f"The effect of {arm} by fifths of its prediction, with 90% intervals. Points near the "
            "diagonal mean that the predictions hold.",
        )
        for number, (arm, table) in enumerate(fifths.items(), 1)
    ]
    stacked = pd.concat(fifths, names=["arm", None]).droplevel(1)
    report.fold("Calibration of benefit", *figures, Csv("calibration", stacked))

# %%
columns, baseline = describe.column_table(result), describe.baseline_table(trial)
flow, patients = trial.flow.join(trial.attendance.astype(object)), result.patients
report.fold(
    "Patients and predictors",
    Text(reading_notes(inputs.table, [treatment, outcome, cluster, visit, *trial.predictors])),
    Table(
        flow.rename(columns={"left_out": "left out"}),
        "Patient flow. Those left out are not in a compared arm.",
    ),
    Table(
        baseline,
        "Baseline by arm, among analysed patients: mean (SD) or number (%). Figures that would "
        "tell of fewer than five patients are hidden.",
    ),
    Table(columns, "How each predictor was read, and why it was dropped if it was."),
    Csv("flow", flow),
    Csv("predictors", columns),
    Csv("baseline", baseline),
)
if not randomised:
    patients = pd.concat([patients, overlap(result)], axis=1)
    report.fold(
        "Overlap and balance",
        Text(narrative.confounding_text(result, patients["clipped"].sum())),
        Figure(
            plots.plot_overlap(patients[f"propensity_{trial.arms[-1]}"], trial.treatment),
            "overlap",
            "Overlap: where one group has no patients, the records cannot compare the arms.",
        ),
        Table(
            balance(result),
            "Balance: the largest gap between arms, in SDs, before and after weighting.",
        ),
        Facts({"n_clipped": patients["clipped"].sum()}),
    )
report.add(Csv("patients", with_ids(patients, inputs.table, id)))

# %%
report.add(Csv("drivers", driver_table(result)))
if shap:
    explained = shap_values(rule, trial.predictors, seed=seed)
    figures = [
        Figure(
            plots.plot_shap(values), f"shap_{k}", f"SHAP values for '{target}' in the final rule."
        )
        for k, (target, values) in enumerate(explained.items(), 1)
    ]
    stacked = pd.concat(explained, names=["target"])
    report.fold("What the model leans on", *figures, Csv("shap", stacked))

# %% [markdown]
# The PAI paper's own metrics are open for its own pipelines.

# %%
by_arm = {
    arm: result.summary[[f"cohens_d_arm_{arm}", f"share_significant_arm_{arm}"]].tolist()
    for arm in trial.arms
}
metrics = [
    Text(
        "These compare patients who happened to receive their predicted best arm with the rest. "
        "They differ also when one arm is better for all, and ignore confounding and clusters."
    ),
    Table(describe.paper_table(results), "Means over repetitions (SD). A dash is undefined."),
]
details = [
    Table(
        pd.DataFrame(by_arm, ["Cohen's d", "share significant"]),
        "The same comparison within each arm, where it also reflects prognosis.",
    ),
    Figure(plots.plot_pai(result), "pai", "The PAI. Below 0, the arm received was predicted best."),
    Figure(
        plots.plot_groups(result),
        "groups",
        "Outcomes of patients who did and did not receive their predicted best arm, on average "
        "over the repetitions, with 95% intervals.",
    ),
]
if pipeline in ("direct", "simple"):
    report.fold("The PAI paper's metrics", *metrics, *details)
else:
    report.add(Heading("The PAI paper's metrics"), *metrics)
    report.fold("Those metrics in detail", *details)
summaries = {name: {**each.measures, "verdict": each.verdict} for name, each in results.items()}
report.add(
    Csv("repetitions", result.repetitions),
    Csv("pipelines", pd.DataFrame(summaries).T.rename_axis("pipeline")),
)

# %%
report.fold(
    "For the manuscript",
    Text(narrative.methods_text(result)),
    Table(describe.probast_items(result), "PROBAST items that this run can answer."),
)
report.save()
