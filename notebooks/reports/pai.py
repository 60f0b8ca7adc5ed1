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
better: str = ""  # lower or higher: the good direction of the outcome
id: str = ""  # the column that identifies patients
event: str = ""  # the label that counts as 1 in a binary outcome, unless 1/0 or yes/no
arms: str = ""  # the arms to compare, if not all
categorical: str = ""  # predictors whose numbers are codes for categories
cluster: str = ""  # a column of clinics or therapists whose patients are not independent
randomised: bool = True  # false for observational records
scales: str = ""  # a file of scales to sum into a composite outcome, in place of outcome
diagnosis: str = ""  # the column of primary diagnoses, if a scale depends on it
pipeline: str = "direct"  # direct, advanced, mixed or traditional
regressor: str = "ridge"  # for the advanced pipeline: ridge, tuned or forest
compare: str = ""  # further pipelines to set beside it, or all
folds: int = 5  # folds of cross-validation
repeats: int = 100  # repetitions of cross-validation
seed: int = 0  # fixes the folds and the imputation
shap: bool = False  # add SHAP values; needs the shap extra
validation_data: str = ""  # a second trial in which to test the fitted rule
new_patients: str = ""  # a file of patients to recommend an arm for
sheet: str = ""  # the sheet's name or number, in a workbook with several
second_sheet: str = ""  # the same for validation_data and new_patients
decimal: str = ""  # the decimal mark, if the file leaves it in doubt
encoding: str = ""  # the text encoding, if not Unicode or Western European
missing_codes: str = ""  # values that mean missing: -99 everywhere, or age:999 in one column
keep_codes: str = ""  # columns to read as numbers although they have value labels
accept: str = ""  # columns that are right although they look like a mistake
n_jobs: int = -1  # processes to use; -1 is all
scheduler: str = ""  # the address of a Dask scheduler to run on
output_dir: str = "pai-results"  # the folder for the results
overwrite: bool = False  # replace earlier results in that folder

# %%
from pathlib import Path

import pandas as pd
from pai_adapt import InputError, Trial, columns, compare_pipelines, fit_rule, read_table
from pai_adapt.errors import require_extra
from pai_adapt.notebook import read_parameters, start
from pai_adapt.pai import benefit, describe, drivers, narrative, plots
from pai_adapt.pai.composite import composite_outcome
from pai_adapt.pai.pipelines import PIPELINES, make_pipeline
from pai_adapt.pai.simulate import stand_in
from pai_adapt.parallel import on_cluster
from pai_adapt.report import Report

start(globals())
settings = read_parameters(globals())

# %% [markdown]
# Everything is read and checked first, so that a mistake stops the run within seconds.

# %%
title = f"PAI report: {Path(data).name}" if data else "PAI report: simulated example"
tables = ["patients", "repetitions", "arms", "predictors", "baseline", "drivers"]
report = Report(title, output_dir, overwrite, tables, [data, validation_data, new_patients, scales])
if shap:
    require_extra("shap", "shap")

reading = {"decimal": decimal or None, "encoding": encoding or None, "row_numbers": True}
codes = {"missing_codes": missing_codes, "keep_codes": keep_codes}
if data:
    table = read_table(data, sheet=sheet or None, **reading, **codes)
    if Path(data).is_dir():
        outcome, treatment, predictors = outcome or "label", treatment or "group", predictors or "*"
elif outcome or treatment or predictors or better or scales or validation_data or new_patients:
    raise InputError("Columns or further files are named, but no data. Name the trial's file.")
else:
    example = stand_in("Protect-AD", individual_sd=6)
    table, predictors = example.table, example.predictors
    outcome, treatment, better = "hama_post", "arm", "lower"
    report.text(
        "These data are simulated. No file was given, so this is an example in which the better "
        "arm depends on age and anxiety sensitivity (asi)."
    )
if scales:
    if outcome or better == "higher":
        raise InputError("With scales, omit outcome and better: a lower composite is better.")
    outcome, better = "composite", "lower"
for name in ["outcome", "treatment", "predictors", "better"]:
    if not globals()[name]:
        raise InputError(f"The {name!r} setting has no default. Pass it with {name}=.")


def as_trial(table: pd.DataFrame, predictors: str | list[str]) -> Trial:
    if scales:
        parts = read_table(scales)
        table = table.assign(composite=composite_outcome(table, parts, diagnosis or None))
        table = table.drop(columns=columns.match_columns(table, list(parts["name"])))
    return Trial.from_frame(
        table,
        outcome=outcome,
        treatment=treatment,
        predictors=predictors,
        better=better.lower(),
        categorical=categorical,
        event=event or None,
        arms=arms,
        cluster=cluster or None,
        randomised=randomised,
        id=id or None,
        accept=columns.present_in(table, accept),
    )


def read_second(path: str) -> pd.DataFrame:
    return read_table(path, sheet=second_sheet or None, **reading, **codes, ignore_absent=True)


def with_ids(results: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    ids = table[columns.match_columns(table, columns.present_in(table, [id] if id else []))]
    return pd.concat([ids.loc[results.index], results], axis=1)


trial = as_trial(table, predictors)
others = list(PIPELINES) if compare == "all" else columns.as_list(compare)
chosen = {pipeline: make_pipeline(pipeline, regressor)}
chosen |= {name: make_pipeline(name) for name in others if name != pipeline}
if validation_data or new_patients or shap:
    rule = fit_rule(trial, chosen[pipeline], seed)
if validation_data:
    second_trial = as_trial(read_second(validation_data), list(trial.predictors))
    external = rule.validate(second_trial, seed, accept)
if new_patients:
    newcomers = read_second(new_patients)
    recommendations = rule.recommend(newcomers, accept)

# %%
with on_cluster(scheduler):
    results = compare_pipelines(trial, chosen, folds, repeats, seed, n_jobs)
result = results[pipeline]
summary = {**result.summary, "verdict": result.verdict, "simulated": not data}

# %%
report.heading("Verdict")
report.text(narrative.verdict_text(result), lead=True)
if not result.leaky:
    summary["smallest_detectable_gain"] = smallest = benefit.smallest_detectable_gain(result)
    moral = "If a smaller gain would be worth having, the trial may well have missed it."
    if result.verdict == "helps":
        moral = "A rule that moves fewer patients, or a lucky trial, can show less."
    report.text(
        "The smallest gain that a trial of this size could have shown with 80% power is about "
        f"{narrative.amount(smallest, result)}, for a rule that moves half of the patients. {moral}"
    )
flow = trial.flow.loc[trial.arms]
loss = flow["left_out"] / flow["patients"]
by_arm = "; ".join(f"{arm}: {flow['left_out'][arm]} ({loss[arm]:.0%})" for arm in trial.arms)
report.text(f"This rests on the {len(trial)} patients with an outcome. Without one: {by_arm}.")
if loss.max() > 0.1 and not result.leaky and summary["share_switched"]:
    summary |= benefit.dropout_weighted_gain(result, seed)
    weighted = [summary[f"gain_weighted{suffix}"] for suffix in ["", "_low", "_high", "_p"]]
    report.text(
        f"Weighted for dropout, the gain is {narrative.interval(result, *weighted)}. This assumes "
        "that dropout depends only on the arm and the predictors."
    )
elif loss.max() > 0.1 and not result.leaky:
    report.text("A rule that gives everyone one arm has no gain when weighted for dropout either.")
if not randomised:
    unadjusted = {
        name for fit in result.fits for name, step, _ in fit.dropped if step in ("missing", "rare")
    }
    report.text(
        "These are observational records, so all of this assumes no unmeasured confounding. Too "
        f"incomplete or too rare to adjust for: {', '.join(sorted(unadjusted)) or 'nothing'}."
    )
if not result.leaky:
    caption = "What following the rule gains per patient, with 90% intervals. Positive is good."
    report.figure(plots.plot_gain(result), "gain", caption)
    report.table(
        result.arms.drop(columns="cohens_d").rename(columns=lambda name: name.replace("_", " ")),
        "The share of patients recommended each arm, and the gain over giving that arm to all.",
        digits=3,
    )

# %%
report.heading("Patients and predictors")
report.skipped_rows(table)
report.table(
    trial.flow.rename(columns={"left_out": "left out"}),
    "Patient flow. Patients are left out if they lack an outcome or are not in a compared arm.",
)
if trial.binary:
    label = repr(event) if event else f"{trial.outcome.max():g} (or yes)"
    report.text(f"The outcome is binary: the event is {label}, and a {better} rate is better.")
predictor_table, baseline = describe.column_table(result), describe.baseline_table(trial)
report.table(predictor_table, "How each predictor was read, and why it was dropped if it was.")
report.table(baseline, "Baseline by arm, among analysed patients: mean (SD) or number (%).")
patients = result.patients
if not randomised:
    chances = benefit.overlap(result)
    patients, summary["n_clipped"] = (
        pd.concat([patients, chances], axis=1),
        chances["clipped"].sum(),
    )
    report.figure(
        plots.plot_overlap(chances[f"propensity_{trial.arms[-1]}"], trial.treatment),
        "overlap",
        "Overlap: where one group has no patients, the records cannot compare the arms.",
    )
    report.text(
        f"For {summary['n_clipped']} of {len(trial)} patients, the chance of an arm was clipped in "
        "at least one repetition: raised to a tenth of that arm's share."
    )

# %%
report.heading("The PAI paper's metrics")
report.text(
    "These compare patients who happened to receive their predicted best arm with those who did "
    "not. The comparison also comes out significant when one arm is better for everyone, so it "
    "does not show that personalising helps."
)
comparison = describe.paper_table(results)
report.table(comparison, "Means over repetitions (SD). A dash marks a figure that is not defined.")
if not randomised or cluster:
    report.text("Unlike the gain, the paper's tests and d ignore confounding and clusters.")
by_arm = {
    arm: result.summary[[f"cohens_d_arm_{arm}", f"share_significant_arm_{arm}"]].tolist()
    for arm in trial.arms
}
report.table(
    pd.DataFrame(by_arm, ["Cohen's d", "share significant"]),
    "The same comparison within each arm, where it also reflects prognosis.",
)
report.figure(
    plots.plot_pai(result), "pai", "The PAI. Below 0, the arm received was predicted best."
)
report.figure(
    plots.plot_groups(result),
    "groups",
    "Outcomes of patients who did and did not receive their predicted best arm.",
)

# %%
if not result.leaky and len(trial) >= 20:
    report.heading("Calibration of benefit")
    calibrations = {}
    for number, arm in enumerate(trial.arms[1:], 1):
        calibrations[arm] = benefit.benefit_calibration(result, arms=[trial.arms[0], arm])
        report.figure(
            plots.plot_benefit_calibration(calibrations[arm]),
            f"calibration_{number}",
            f"The benefit of {arm} over {trial.arms[0]}, by fifths of predicted benefit, with 90% "
            "intervals. Points near the diagonal mean that the predictions hold.",
        )
    report.csv("calibration", pd.concat(calibrations, names=["arm", None]).droplevel(1))

# %%
report.heading("What drives the recommendation")
report.text(
    "These describe the fitted models, not causes. Unless the verdict is that the rule helps, they "
    "may be noise. The direct pipeline weighs every predictor a little, and counts one as "
    "selected if it more likely than not stands out."
)
driver_table = drivers.driver_table(result)
for number, (target, rows) in enumerate(driver_table.groupby("target", sort=False), 1):
    subject = f"the predicted outcome under {target}" if target in trial.arms else f"the {target}"
    if rows["weight"].abs().max() < 1e-6 * trial.outcome.std():
        report.text(f"No predictor changes {subject}.")
        continue
    caption = f"The largest weights in {subject}: mean ± SD over folds."
    report.figure(plots.plot_drivers(driver_table, target), f"drivers_{number}", caption)
if shap:
    explained = drivers.shap_values(rule, trial.predictors, seed=seed)
    for number, (target, values) in enumerate(explained.items(), 1):
        caption = f"SHAP values for '{target}' in the rule fitted to all patients."
        report.figure(plots.plot_shap(values), f"shap_{number}", caption)
    report.csv("shap", pd.concat(explained, names=["target"]))

# %%
if validation_data:
    report.heading("External validation")
    report.text(f"The rule fitted to all patients was tested in {Path(validation_data).name}.")
    report.text(narrative.verdict_text(external), lead=True)
    report.table(second_trial.flow, "Patient flow in the second trial.")
    report.figure(plots.plot_gain(external), "external_gain", "The gain there, with 90% intervals.")
    summary["external"] = {**external.summary, "verdict": external.verdict}
if new_patients:
    report.heading("New patients")
    report.skipped_rows(newcomers)
    counts = recommendations["recommended"].value_counts().to_frame("patients")
    report.table(counts, "Recommendations by the rule fitted to all patients.")
    report.text(
        f"{(recommendations['n_missing'] > 0).sum()} of {len(newcomers)} patients had a missing "
        f"predictor, which was imputed, and {(recommendations['n_unseen'] > 0).sum()} had a "
        "category unknown to the trial, which counts as the commonest. The rows are in "
        "recommendations.csv."
    )
    if result.verdict != "helps":
        report.text("The rule was not shown to help, so these are no basis for treating anyone.")
    report.csv("recommendations", with_ids(recommendations, newcomers))

# %%
report.heading("For the manuscript")
report.table(describe.probast_items(result, pipeline), "PROBAST items that this run can answer.")
report.text(narrative.methods_text(result, pipeline, regressor, folds, seed))

report.csv("patients", with_ids(patients, table))
report.csv("repetitions", result.repetitions)
report.csv("arms", result.arms)
report.csv("predictors", predictor_table)
report.csv("baseline", baseline)
report.csv("drivers", driver_table)
if len(results) > 1:
    summaries = {name: {**each.summary, "verdict": each.verdict} for name, each in results.items()}
    report.csv("pipelines", pd.DataFrame(summaries).T.rename_axis("pipeline"))
report.save(summary, settings | {"pipeline": pipeline, "seed": seed})
