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
# # PROBAST report
#
# Summarise and audit the risk-of-bias ratings of a review. Fill in the parameters and run all
# cells, or pass them with papermill or `pai-adapt probast`. With no `data`, the notebook shows the
# published ratings of the PAI review. Every run writes `blank_sheet.csv` to fill in, and
# `questions.csv`, which explains its columns.

# %% tags=["parameters"]
data: str = ""  # the filled-in sheet, a row per analysis
instrument: str = "probast"  # or for PROBAST+AI, ai-development or ai-evaluation
studies: str = ""  # development or validation, for rows with no type
second_rater: str = ""  # a second rater's sheet, to measure agreement
disregard: str = ""  # signalling questions to leave out of the suggestions, such as 3.5
effect: str = ""  # the column of effect sizes, if it is not called effect_size
sheet: str = ""  # the sheet's name or number, in a workbook with several
second_sheet: str = ""  # the same for second_rater
decimal: str = ""  # the decimal mark, if the file leaves it in doubt
encoding: str = ""  # the text encoding, if not Unicode or Western European
output_dir: str = "probast-results"  # the folder for the results
overwrite: bool = False  # replace earlier results in that folder

# %%
import math

import numpy as np
import pandas as pd
from pai_adapt import InputError, load_data, plots, probast
from pai_adapt.notebook import Report, columns, start

settings = start(globals(), "probast")
report = Report("PROBAST", settings)

# %% [markdown]
# ## Read and check
#
# The assessor's judgements stand; the answers fill in the rest.

# %%
only_blanks = ["", "."]  # In ratings, NA is an answer: not applicable.
if data:
    table = settings.read("data", missing_words=only_blanks)
elif second_rater or effect:
    raise InputError("A second rater or an effect is named, but no data. Name the first sheet.")
elif instrument != "probast":
    table = probast.blank_sheet(instrument).reindex([0]).assign(study="An empty row")
else:
    table = load_data("review/probast").merge(load_data("review/effects"))
    settings.fill(effect="cohens_d", disregard="3.5")
    effect, disregard = settings["effect"], settings["disregard"]

ratings = probast.read_ratings(table, instrument, studies or None)
judged, suggested = probast.judge(ratings, disregard), probast.suggest(ratings, disregard)
if second_rater:
    second = settings.read("second_rater", missing_words=only_blanks, sheet=second_sheet or None)
    second = probast.read_ratings(second, instrument, studies or None)

sizes = [effect] if effect else columns.present_in(table, "effect?size")
sizes = columns.match_columns(table, sizes)[:1]
effects = pd.Series(np.nan, ratings.index)
if sizes:
    effects[:] = columns.as_numbers(table.loc[ratings.attrs["rows"], sizes[0]]).to_numpy()
unused = [str(name) for name in ratings.attrs["unused"] if name not in sizes]

# %% [markdown]
# ## Judgements

# %%
overall = {key: (judged["risk_overall"] == key).sum() for key in ["low", "unclear", "high"]}
unanswered = probast.answers(ratings).isna().sum(axis=None)
from_answers = (judged.notna() & ratings[judged.columns].isna()).sum(axis=None)
subject = "concern about quality" if instrument == "ai-development" else "risk of bias"
counts = "low in {low}, unclear in {unclear} and high in {high}".format(**overall)
if unrated := judged["risk_overall"].isna().sum():
    counts += f"; {unrated} could not be rated"

if not data:
    report.text("No file was given. Any ratings here are by Meinke and colleagues.")
report.heading("Judgements")
report.text(f"Analyses rated: {len(ratings)}. The overall {subject} is {counts}.", lead=True)
report.text(
    "The assessor's judgement stands wherever one was given. Those that follow from the answers "
    f"or the domains instead: {from_answers}. Where neither settles one, it is shown as not rated. "
    f"Signalling questions left empty: {unanswered}."
)
report.text(
    f"Lines that are no study: {len(table) - len(ratings)}. Columns not used: "
    f"{', '.join(unused) or 'none'}."
)
report.reading_notes(table)
report.figure(plots.plot_summary(judged), "summary", "Judgements by domain.")
if "applicability_overall" not in judged:
    report.text("Applicability was not rated.")
report.facts(n=len(ratings), risk_overall=overall, n_unanswered=unanswered, example=not data)
report.csv(judgements=judged.join(suggested.add_prefix("suggested_")))

# %% [markdown]
# ## Ratings by analysis
#
# Two narrow figures of the answers stay readable on a phone and on paper, where one would not.


# %%
def pages(ratings):
    """The rows in as few parts as fit A4 pages, all of about one size."""
    longest = ratings.index.str.len().max()
    per_page = 30 if longest <= 28 else 25 if longest <= 48 else 12
    parts = np.array_split(np.arange(len(ratings)), math.ceil(len(ratings) / per_page))
    return [ratings.iloc[rows] for rows in parts]


asked = probast.questions(ratings)
given = ratings[asked.index].dropna(axis=1, how="all")
halves = [given.filter(regex=domains) for domains in ["^q[123]", "^q4"]]
answer_pages = [page for half in halves if not half.empty for page in pages(half)]

report.heading("Ratings by analysis")
for name, parts in {"judgements": pages(judged), "answers": answer_pages}.items():
    for k, page in enumerate(parts, 1):
        caption = f"{name.capitalize()} for each analysis."
        report.figure(plots.plot_traffic_lights(page), f"{name}_{k}", caption)
if not given.empty:
    report.figure(plots.plot_summary(given), "questions", "Answers by signalling question.")
report.table(asked[["domain", "text"]], "The signalling questions, paraphrased.", folded=True)
report.csv(blank_sheet=probast.blank_sheet(instrument), questions=asked)

# %% [markdown]
# ## Audit

# %%
audit = probast.audit(ratings, disregard)
report.heading("Audit")
report.text(
    f"Judgements that differ from the suggested one: {len(audit)}. Questions disregarded: "
    f"{disregard or 'none'}. A difference is the assessor's call and need not be an error, but it "
    "needs a reason."
)
report.table(
    audit.replace("_", ": ", regex=True).assign(label=audit["label"]),
    "Judgements that differ from the suggested one.",
    folded=len(audit) > 10,
)
report.facts(n_differing=len(audit))
report.csv(audit=audit)

# %%
if second_rater:
    agreement = probast.agreement(ratings, second)
    report.heading("Agreement between raters")
    caption = "Where both gave a rating: the share agreed, and Cohen's kappa if defined."
    report.table(agreement, caption)
    report.facts(agreement=agreement.reset_index())
    report.csv(agreement=agreement)

# %%
if effects.count():
    report.heading("Effect size by risk of bias")
    report.text(f"Analyses with an effect size: {effects.count()}. This is descriptive only.")
    for name, rated in judged[probast.RISKS].join(ratings.filter(probast.ADDITIONS)).items():
        if name == "risk_overall" or rated[effects.notna()].nunique() > 1:
            caption = "Each analysis's effect size by its rating. Lines are unweighted means."
            report.figure(plots.plot_effects(effects, rated), f"effects_{name}", caption)
report.save()
