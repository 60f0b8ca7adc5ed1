# ---
# jupyter:
#   book:
#     search:
#     - probast
#     seconds: 5
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # What do published PAI studies show?
#
# A PAI study predicts each patient's outcome under two treatments. It then asks whether patients
# who happened to receive their predicted best treatment did better than the rest, and reports the
# difference as Cohen's *d*. Meinke and colleagues collected these studies and rated each for risk
# of bias. This chapter recomputes their review from the tables they released. The ratings are
# theirs. Some studies report several analyses, and each analysis is rated.

# %% tags=["parameters"]
disregard: str = "3.5"  # signalling questions to leave out of the audit

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from pai_adapt import load_data, probast
from pai_adapt.notebook import say, show, show_agreement, show_table, start
from pai_adapt.plots import (
    BLUE,
    GREY,
    PALE,
    RED,
    WIDTH,
    one_legend,
    plot_effects,
    plot_summary,
    plot_traffic_lights,
)

settings = start(globals())

# %% [markdown]
# ## The studies

# %%
studies = load_data("review/studies")
ratings = probast.read_ratings(load_data("review/probast"))
effects = load_data("review/probast").merge(load_data("review/effects")).set_axis(ratings.index)
published = load_data("review/published").set_index("figure")["published"]

# %% tags=["hide-input"]
found, reviewed = published[["articles found", "articles reviewed"]].astype(int)
steps = [
    f"{found} articles found in three databases",
    f"{reviewed} articles read in full",
    f"{len(studies)} studies included, with {len(ratings)} analyses",
]
notes = ["duplicates out, references in", f"{reviewed - len(studies)} excluded"]
figure, ax = plt.subplots(figsize=(WIDTH, 2.4))
box = {"boxstyle": "round,pad=0.5", "facecolor": PALE, "edgecolor": GREY}
for row, step in enumerate(steps):
    ax.text(0.36, row, step, ha="center", va="center", bbox=box)
for row, note in enumerate(notes):
    arrow = {"arrowstyle": "->", "color": GREY}
    ax.annotate("", (0.36, row + 0.72), (0.36, row + 0.28), arrowprops=arrow)
    ax.text(0.4, row + 0.5, note, va="center", style="italic")
ax.set(ylim=(2.4, -0.4))
ax.set_axis_off()
show(
    figure,
    "The flow of articles. The first two counts are as published; the rest are counted here.",
)
shown = ["study", "n", "feature_selection", "validation", "condition", "treatments"]
show_table(studies[shown].rename(columns={"feature_selection": "selection"}), "The studies.")

# %% [markdown]
# ## Rating one study
#
# The ratings follow PROBAST, the Prediction model Risk Of Bias Assessment Tool (Moons et al. 2019).
# It asks 20 *signalling questions* in four domains: participants, predictors, outcome and
# analysis. Each is answered yes (Y), probably yes (PY), probably no (PN), no (N) or no information
# (NI). A "no" flags its domain, and the assessor decides whether the risk of bias is high. One high
# domain makes the whole study high.
#
# The review added two questions about *cross-validation*, in which patients are split into k
# groups, or folds, and each fold is predicted from the others. Leave-one-out makes each patient a
# fold. One question rates the scheme: low risk for a separate sample or
# repeated k-fold cross-validation with over 100 patients tested, medium for other k-fold, high for
# leave-one-out. The other rates *leakage*, any influence of the test patients on the model: low if
# every step ran inside the validation, medium if imputation or scaling ran outside it, high if
# predictor selection did. Here is the analysis domain of the study that introduced the PAI.

# %%
show_table(
    probast.QUESTIONS.query("domain == 'analysis'")[["text"]].assign(
        answer=ratings.loc["DeRubeis 2014"]
    ),
    "The review's answers for DeRubeis et al. (2014). The questions are paraphrased. The review "
    "read 4.1 as asking for 20 patients per candidate predictor.",
)

# %% [markdown]
# ## Rating them all
#
# The answers suggest a judgement for each domain: high if any is a "no", otherwise unclear if any
# gives no information, otherwise low. For the outcome domain, questions 3.1 to 3.6:

# %%
answers = ratings.filter(like="q3.")
flagged = answers.isin(["N", "PN"]).any(axis=1)
doubtful = answers.eq("NI").any(axis=1)
suggested = np.select([flagged, doubtful], ["high", "unclear"], "low")

helper = probast.suggest(ratings)["risk_outcome"]
show_agreement(
    {risk: (sum(suggested == risk), sum(helper == risk)) for risk in ["low", "unclear", "high"]},
    "Analyses by the risk that their answers suggest for the outcome domain.",
    digits=0,
)

# %%
say(f"""
The assessors need not follow that. The answers suggest a high risk in this domain for
{sum(suggested == "high")} analyses, and they rated it high for
{(ratings["risk_outcome"] == "high").sum()}.
The first exercise shows where the gap comes from. These are their ratings.
""")

# %%
show(plot_summary(probast.judge(ratings)), "The assessors' judgements, by domain.")
show_table(
    probast.QUESTIONS[["text"]].rename(lambda name: name.removeprefix("q")),
    "The questions that head the next two figures, paraphrased.",
    folded=True,
)
show(
    plot_traffic_lights(ratings.filter(regex="^q[123]")),
    "The answers on participants (1), predictors (2) and the outcome (3).",
)
show(plot_traffic_lights(ratings.filter(like="q4")), "The answers on the analysis.")

# %%
say(f"""
{(ratings["risk_overall"] == "high").sum()} of the {len(ratings)} analyses are at high risk of bias,
and the trouble lies in the analysis domain. {(ratings["q4.1"] == "N").sum()} had fewer than 20
patients per candidate predictor, and {(ratings["q4.8.2"] == "high").sum()} selected their
predictors on patients who were later used for testing.
""")

# %% [markdown]
# ## Effect sizes
#
# Many studies also report *d* for the patients with the largest predicted advantage.

# %% tags=["hide-input"]
d = effects["cohens_d"].dropna().sort_values()
subsample = effects["subsample_cohens_d"][d.index]
figure, ax = plt.subplots(figsize=(WIDTH, 5.2))
ax.hlines(d.index, d, subsample.fillna(d), color=GREY, linewidth=0.8)
for values, label, colour, marker in [
    (d, "whole sample", BLUE, "o"),
    (subsample, "subsample", RED, "s"),
]:
    ax.plot(values, values.index, marker, color=colour, label=label)
    ax.axvline(values.mean(), color=colour, linestyle=":", linewidth=1)
ax.set(xlabel="Cohen's d", xlim=(0, None))
show(
    one_legend(figure),
    "Published d in whole samples and in subsamples. Dotted lines are the means.",
)

figure, panels = plt.subplots(1, 2, figsize=(WIDTH, 3), sharey=True)
for ax, question, topic in zip(panels, probast.ADDITIONS, ["validation", "leakage"], strict=True):
    plot_effects(effects["cohens_d"], ratings[question], ax)
    ax.set(xlabel=f"Risk from {topic}", ylabel="Cohen's d")
    ax.label_outer()
show(figure, "Published d by the two added ratings. Lines are unweighted means.")
by_leakage = effects["cohens_d"].groupby(ratings["q4.8.2"]).agg(["mean", "count"])

# %%
say(f"""
The mean *d* is {d.mean():.2f} in whole samples and {subsample.mean():.2f} in the
{subsample.count()} subsamples. It is {by_leakage.loc["high", "mean"]:.2f} where selection leaked
and {by_leakage.loc["low", "mean"]:.2f} where nothing did, though the latter rests on only
{by_leakage.loc["low", "count"]} analyses.
""")

# %% [markdown]
# ## Our counts beside the published ones

# %% tags=["hide-input"]
counted = {
    "studies included": len(studies),
    "analyses": len(ratings),
    "patients": studies["n"].sum(),
    "depression studies": (studies["condition"] == "depression").sum(),
    "analyses reporting d": len(d),
    "mean d": d.mean().round(2),
    "smallest d": d.min(),
    "largest d": d.max(),
    "small effects": d.between(0.2, 0.5, inclusive="left").sum(),
    "medium effects": d.between(0.5, 0.8, inclusive="left").sum(),
    "high overall risk": (ratings["risk_overall"] == "high").sum(),
    "too few patients (4.1)": (ratings["q4.1"] == "N").sum(),
    "missing data mishandled (4.4)": (ratings["q4.4"] == "N").sum(),
}
check = pd.Series(counted).to_frame("counted here").join(published)
show_table(check.map("{:,g}".format), "The review's figures.")
gap = counted["patients"] - published["patients"]

# %%
say(f"""
Only the number of patients differs. The gap of {gap:.0f} is the size of
{" and ".join(studies.loc[studies["n"] == gap, "study"])}, which the published total seems to omit.
""")

# %% [markdown]
# ## What to conclude
#
# Published PAI effects are mostly small, and they tend to be larger where the methods are weaker.
# That is an association across a few studies which differ in many other ways. To see whether the
# methods *cause* it, we have to apply them to data whose truth we know. The next chapters do.
#
# ## Exercises
#
# **1.** Almost every study has a "no" on question 3.5, whether the outcome was established without
# knowing the predictors. The assessors gave it little weight. Leaving out what `disregard` lists,
# which of their judgements differ from what the answers suggest?

# %% tags=["solution"]
audit = probast.audit(ratings, disregard)
say(f"""
With {disregard or "no question"} disregarded, {len(audit)} differ. If every question counts,
{len(probast.audit(ratings))} do. PROBAST leaves the judgement to the assessor, so these are not
errors. The [PROBAST report](../../book/probast-report.md) runs the same audit on your own
ratings.
""")
show_table(
    audit.replace("^risk_", "", regex=True), "Judgements that differ from the suggested one."
)

# %% [markdown]
# **2. Change the method.** The review's mean counts a small study as much as a large one. Weight
# each *d* by its study's patients instead.

# %% tags=["solution"]
reported = effects.merge(studies[["study", "n"]]).dropna(subset="cohens_d")
patients = reported["n"] / reported.groupby("study")["n"].transform("size")  # Each counts once.
weighted = np.average(reported["cohens_d"], weights=patients)
say(f"""
The mean goes from {d.mean():.2f} to {weighted:.2f}. The rank correlation between a study's size and
its *d* is {reported["n"].corr(reported["cohens_d"], method="spearman"):.2f}.
""")
