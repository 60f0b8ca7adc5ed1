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
from pai_adapt.review import plots, probast
from pai_adapt.review.inputs import read_inputs
from pai_adapt.show.blocks import Csv, Facts, Figure, Heading, Table, Text
from pai_adapt.show.notebook import start
from pai_adapt.show.report import Report, reading_notes

settings = start(globals(), "probast")
report = Report("PROBAST", settings)

# %% [markdown]
# The sheet is read and checked. The assessor's judgements stand; the answers fill in the rest.

# %%
inputs = read_inputs(settings)
ratings, disregard = inputs.ratings, settings["disregard"]
judged, suggested = probast.judge(ratings, disregard), probast.suggest(ratings, disregard)

# %%
overall = {key: (judged["risk_overall"] == key).sum() for key in ["low", "unclear", "high"]}
asked, answers = probast.questions(ratings), probast.answers(ratings)
unanswered, unrated = answers.isna().sum(axis=None), judged["risk_overall"].isna().sum()
from_answers = (judged.notna() & ratings[judged.columns].isna()).sum(axis=None)
subject = "concern about quality" if instrument == "ai-development" else "risk of bias"
counts = "low in {low}, unclear in {unclear} and high in {high}".format(**overall)
counts += f"; {unrated} could not be rated" if unrated else ""
report.add(
    Text("" if data else "No file was given. Any ratings here are by Meinke and colleagues."),
    Heading("Judgements"),
    Text(f"Analyses rated: {len(ratings)}. The overall {subject} is {counts}.", lead=True),
    Text(
        f"The assessor's judgement stands wherever one was given; {from_answers} others follow "
        "from "
        f"the answers or the domains. Signalling questions left empty: {unanswered}. Where "
        "neither settles a judgement, it is shown as not rated."
    ),
    Text(
        f"Lines that are no study: {len(inputs.table) - len(ratings)}. Columns not used: "
        f"{', '.join(inputs.unused) or 'none'}. {reading_notes(inputs.table)}"
    ),
    Figure(plots.plot_summary(judged), "summary", "Judgements by domain."),
    Text("" if "applicability_overall" in judged else "Applicability was not rated."),
    Facts({"n": len(ratings), "risk_overall": overall, "n_unanswered": unanswered}),
    Facts({"example": not data}),
    Csv("judgements", judged.join(suggested.add_prefix("suggested_"))),
)

# %%
given = ratings[asked.index].dropna(axis=1, how="all")
# Two narrow figures stay readable on a phone and on paper, where one wide one would not.
halves = [given.filter(regex=domains) for domains in ["^q[123]", "^q4"]]
shown = {"judgements": [judged], "answers": [half for half in halves if not half.empty]}
report.add(Heading("Ratings by analysis"))
for name, tables in shown.items():
    pages = [part for table in tables for part in plots.pages(table)]
    for page, cells in enumerate(pages, 1):
        lights = plots.plot_traffic_lights(cells)
        report.add(Figure(lights, f"{name}_{page}", f"{name.capitalize()} for each analysis."))
if not given.empty:
    report.add(Figure(plots.plot_summary(given), "questions", "Answers by signalling question."))
report.add(
    Table(asked[["domain", "text"]], "The signalling questions, paraphrased.", folded=True),
    Csv("blank_sheet", probast.blank_sheet(instrument)),
    Csv("questions", asked),
)

# %%
audit = probast.audit(ratings, disregard)
report.add(
    Heading("Audit"),
    Text(
        f"Judgements that differ from the suggested one: {len(audit)}. Questions disregarded: "
        f"{disregard or 'none'}. A difference is the assessor's call and need not be an error, "
        "but it needs a reason."
    ),
    Table(
        audit.replace("_", ": ", regex=True).assign(label=audit["label"]),
        "Judgements that differ from the suggested one.",
        folded=len(audit) > 10,
    ),
    Facts({"n_differing": len(audit)}),
    Csv("audit", audit),
)
if second_rater:
    agreement = probast.agreement(ratings, inputs.second_rater)
    report.add(
        Heading("Agreement between raters"),
        Table(
            agreement, "Where both gave a rating: the share agreed, and Cohen's kappa if defined."
        ),
        Facts({"agreement": agreement.reset_index()}),
        Csv("agreement", agreement),
    )

# %%
if inputs.effects.count():
    report.add(
        Heading("Effect size by risk of bias"),
        Text(f"Analyses with an effect size: {inputs.effects.count()}. This is descriptive only."),
    )
    for name, rated in judged[probast.RISKS].join(ratings.filter(probast.ADDITIONS)).items():
        if name == "risk_overall" or rated[inputs.effects.notna()].nunique() > 1:
            caption = "Each analysis's effect size by its rating. Lines are unweighted means."
            report.add(
                Figure(plots.plot_effects(inputs.effects, rated), f"effects_{name}", caption)
            )
report.save()
