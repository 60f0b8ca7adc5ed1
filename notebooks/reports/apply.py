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
# # Applying a saved rule
#
# A PAI report writes its rule to `rule.json`. This notebook needs only that file to recommend an
# arm for new patients. If their file also holds arms and outcomes, it tests the rule on them. Fill
# in the parameters and run all cells, or use `pai-adapt apply`. With no files, it runs a simulated
# example.

# %% tags=["parameters"]
rule: str = ""  # the saved rule
data: str = ""  # the patients' file
id: str = ""  # the column that identifies patients
outcome: str = ""  # the outcome column, if it has another name than in the first trial
treatment: str = ""  # the column with the arm, likewise
censored: str = ""  # for a time to event, the labels for censoring, if others than in the first
competing: str = ""  # the labels for endings that do no harm, likewise
cluster: str = ""  # a column of clinics or therapists, if not that of the first trial
strata: str = ""  # columns between which the allocation ratio differed, likewise
randomised: bool = True  # false for observational records
sheet: str = ""  # the sheet's name or number, in a workbook with several
decimal: str = ""  # the decimal mark, if the file leaves it in doubt
encoding: str = ""  # the text encoding, if not Unicode or Western European
missing_codes: str = ""  # values that mean missing, besides those of the first trial
labels: str = ""  # a file that labels columns and their values
where: str = ""  # conditions that a row must meet to be kept
keep_spellings: str = ""  # columns in which no spellings are to be merged
accept: str = ""  # columns that are right although they look like a mistake
output_dir: str = "apply-results"  # the folder for the results
overwrite: bool = False  # replace earlier results in that folder

# %%
from pai_adapt import InputError, Trial, fit_rule, load_rule, plots, simulate_trial
from pai_adapt.notebook import (
    Report,
    columns,
    effect_text,
    patients_text,
    results_table,
    start,
    verdict_text,
)

settings = start(globals(), "apply")
report = Report("Saved rule", settings)

# %% [markdown]
# The patients are read through the codebook that the rule carries. Nothing is refitted.

# %%
if bool(rule) != bool(data):
    raise InputError("Name both files: the saved rule, and then the patients.")
if rule:
    saved, table = load_rule(rule), settings.read("data")
else:
    first, second = (simulate_trial(individual_sd=6, n_predictors=12, seed=k) for k in (0, 1))
    saved, table = fit_rule(first.trial), second.table
    report.text("These data are simulated. No files were given.")

if not id and saved.kind.id and columns.present_in(table, [saved.kind.id]):
    settings["id"] = saved.kind.id
trial = saved.trial_in(table, **settings.taken_by(Trial.from_frame))
patients = saved.patients_in(table, id)
advice = saved.recommend(patients, accept)

# %% [markdown]
# If the file holds arms and outcomes of other patients, the rule is tested on them.

# %%
validated = trial is not None and not saved.was_fitted_to(trial)
if trial is None:
    report.text(
        f"The rule was not tested here: the file lacks arms ({saved.treatment}) or outcomes "
        f"({saved.kind.name})."
    )
elif not validated:
    report.text(
        "The rule was not tested here: it was fitted to these very patients, and on them even a "
        "useless rule seems to help."
    )
else:
    result = saved.validate(trial, accept=[*columns.as_list(accept), outcome])
    report.heading("Validation")
    report.text(verdict_text(result), lead=True)
    report.text(patients_text(result))
    if not randomised:
        report.text("All of this assumes that the predictors hold every confounder.")
    if trial.strata is not None:
        report.text(f"The analysis allows for allocation within each {trial.strata.name}.")
    for role, names in saved.design.items():
        if names and not trial.design[role]:
            report.text(
                f"The first trial had the setting {role}: {', '.join(map(str, names))}. This file "
                "has no such column, so the results hold only if this trial needed none."
            )
    report.text(effect_text(result))
    report.figure(plots.plot_gain(result), "gain", "The gain per patient, with 90% intervals.")
    report.table(results_table(result), f"Results for {trial.kind.description}.")
    report.facts(**result.summary, verdict=result.verdict)
    report.csv(arms=result.arms, effects=result.effects, effect_sizes=result.effect_sizes)

# %%
report.heading("Recommendations")
report.advice(saved, advice, patients)
report.reading_notes(table, [saved.treatment, *(column.name for column in saved.codebook)])
report.facts(n_patients=len(advice), validated=validated, simulated=not data)
report.save()
