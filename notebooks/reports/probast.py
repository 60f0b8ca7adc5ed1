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
from pathlib import Path

import pandas as pd
from pai_adapt import InputError, columns, load_data, read_table
from pai_adapt.notebook import read_parameters, start
from pai_adapt.report import Report
from pai_adapt.review import plots, probast

start(globals())
settings = read_parameters(globals())

# %%
title = f"PROBAST report: {Path(data).name if data else 'example, the published PAI review'}"
tables = ["judgements", "audit", "blank_sheet", "questions"]
report = Report(title, output_dir, overwrite, tables, [data, second_rater])
# In ratings, NA is an answer: not applicable.
reading = {"decimal": decimal or None, "encoding": encoding or None, "missing_words": ["", "."]}
if data:
    table = read_table(data, sheet=sheet or None, row_numbers=True, **reading)
elif second_rater or effect:
    raise InputError("A second rater or an effect is named, but no data. Name the first sheet.")
else:
    table = load_data("review/probast").merge(load_data("review/effects"))
    effect, disregard = "cohens_d", disregard or "3.5"
    report.text("No file was given. This example shows the ratings by Meinke and colleagues.")

ratings = probast.read_ratings(table)
judged, audit = probast.judge(ratings, disregard), probast.audit(ratings, disregard)
effect_columns = [effect] if effect else columns.present_in(table, ["effect_size", "effect size"])
effects = pd.Series(float("nan"), ratings.index)
if effect_columns:
    effects = columns.as_numbers(columns.get_column(table, effect_columns[0])).set_axis(
        ratings.index
    )
if second_rater:
    second = read_table(second_rater, sheet=second_sheet or None, row_numbers=True, **reading)
    second = probast.read_ratings(second)
    agreement = probast.agreement(
        ratings.fillna(judged), second.fillna(probast.judge(second, disregard))
    )

# %%
overall = judged["risk_overall"].value_counts().reindex(["low", "unclear", "high"], fill_value=0)
unanswered = ratings[probast.SIGNALLING.index].isna().sum().sum()
summary = {"n": len(ratings), "risk_overall": dict(overall), "n_differing": len(audit)}
summary |= {"n_unanswered": unanswered, "example": not data}

report.heading("Judgements")
report.text(
    f"Analyses rated: {len(ratings)}. The overall risk of bias is low in {overall['low']}, unclear "
    f"in {overall['unclear']} and high in {overall['high']}.",
    lead=True,
)
report.text(
    "The assessor's judgement stands wherever one was given; elsewhere it is suggested from the "
    f"answers. Signalling questions left empty: {unanswered}. A domain with an empty question is "
    "never suggested to be low."
)
report.skipped_rows(table)
report.figure(plots.plot_summary(judged), "summary", "Judgements by domain.")
if len(judged.columns) == len(probast.RISKS):
    report.text("Applicability was not rated.")

# %%
report.heading("Ratings by analysis")
answers = ratings[probast.QUESTIONS.index].dropna(axis=1, how="all")
rows_per_figure = 60
for page, first in enumerate(range(0, len(ratings), rows_per_figure), 1):
    rows = slice(first, first + rows_per_figure)
    for name, cells in {"judgements": judged, "answers": answers}.items():
        if cells.shape[1]:
            caption = f"{name.capitalize()} for each analysis."
            report.figure(plots.plot_traffic_lights(cells[rows]), f"{name}_{page}", caption)
if answers.shape[1]:
    report.figure(plots.plot_summary(answers), "questions", "Answers by signalling question.")
report.table(probast.QUESTIONS, "The signalling questions, paraphrased.")

# %%
report.heading("Audit")
ignored = ", ".join(map(str, columns.as_list(disregard))) or "none"
report.text(
    f"Judgements that differ from the suggested one: {len(audit)}. Questions disregarded: "
    f"{ignored}. A difference is the assessor's call and need not be an error, "
    "but it needs a reason."
)
if len(audit):
    report.table(audit, "Judgements that differ from the suggested one.")
if second_rater:
    report.heading("Agreement between raters")
    report.table(
        agreement, "The share agreed and Cohen's kappa, undefined if all answers are alike."
    )
    report.csv("agreement", agreement)
    summary["agreement"] = agreement.reset_index()

# %%
if effects.notna().any():
    report.heading("Effect size by risk of bias")
    report.text(f"Analyses with an effect size: {effects.notna().sum()}. This is descriptive only.")
    both = pd.concat([judged[probast.RISKS], ratings[probast.ADDITIONS]], axis=1)
    for name, rated in both.items():
        if name == "risk_overall" or rated[effects.notna()].nunique() > 1:
            caption = "Each analysis's effect size by its rating. Lines are unweighted means."
            report.figure(plots.plot_effects(effects, rated), f"effects_{name}", caption)

# %%
suggested = probast.suggest(ratings, disregard).add_prefix("suggested_")
report.csv("judgements", judged.join(suggested))
report.csv("audit", audit)
report.csv("blank_sheet", probast.blank_sheet())
report.csv("questions", probast.QUESTIONS)
report.save(summary, settings)
