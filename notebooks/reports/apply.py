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
cluster: str = ""  # a column of clinics or therapists whose patients are not independent
strata: str = ""  # columns, such as the site, between which the allocation ratio differed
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
from pai_adapt.pai import describe, narrative, plots
from pai_adapt.pai.inputs import read_saved, with_ids
from pai_adapt.show.blocks import Csv, Facts, Figure, Heading, Table, Text
from pai_adapt.show.notebook import start
from pai_adapt.show.report import Report, reading_notes

settings = start(globals(), "apply")
report = Report("Saved rule", settings)

# %% [markdown]
# The patients are read through the codebook that the rule carries. Nothing is refitted.

# %%
saved, table, patients, trial = read_saved(settings)
advice = saved.recommend(patients, accept)
report.add(Text("" if data else "These data are simulated. No files were given."))

# %%
validated = trial is not None and not saved.was_fitted_to(trial)
if not validated:
    why = (
        f"the file lacks arms ({saved.treatment}) or outcomes ({saved.kind.name})"
        if trial is None
        else "it was fitted to these very patients, and on them even a useless rule seems to help"
    )
    report.add(Text(f"The rule was not tested here: {why}."))
else:
    result = saved.validate(
        trial, accept=[*(accept.split(",") if isinstance(accept, str) else accept), outcome]
    )
    report.add(
        Heading("Validation"),
        Text(narrative.verdict_text(result), lead=True),
        Text(narrative.patients_text(result)),
        Text(narrative.effect_text(result)),
        Figure(plots.plot_gain(result), "gain", "The gain per patient, with 90% intervals."),
        Table(describe.results_table(result), f"Results for {trial.kind.description}."),
        Facts({**result.summary, "verdict": result.verdict}),
        Csv("arms", result.arms),
        Csv("effects", result.effects),
        Csv("effect_sizes", result.effect_sizes),
    )

# %%
report.add(
    Heading("Recommendations"),
    Text(narrative.advice_text(saved, advice)),
    Text(reading_notes(table, [saved.treatment, *(column.name for column in saved.codebook)])),
    Table(describe.advice_table(advice), "The rule's advice. The rows are in recommendations.csv."),
    Facts({"n_patients": len(advice), "validated": validated, "simulated": not data}),
    Csv("recommendations", with_ids(advice, patients, id)),
)
report.save()
