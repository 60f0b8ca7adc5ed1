# ---
# jupyter:
#   book:
#     quick:
#       repeats: 3
#       trials: 4
#     seconds: 45
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Is it the leakage, or the model?
#
# The traditional and advanced pipelines differ in their models as well as in their validation. To
# separate the two, Meinke and colleagues added a **mixed** pipeline: the traditional stepwise
# regression, run inside the folds of the advanced one. If the models were to blame, mixed would
# look like traditional. We run all three on both simulated stand-ins, whose arms are equal for
# every patient.

# %% tags=["parameters"]
repeats: int = 100  # repetitions of 5-fold cross-validation for the tables
trials: int = 30  # simulated trials for the spread, each with 2 repetitions
seed: int = 0
n_jobs: int = -1  # processes to use; -1 is all

# %%
import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
from pai_adapt import compare_pipelines, load_data, make_pipeline, stand_in
from pai_adapt.pai import describe
from pai_adapt.show.notebook import say, show, show_table, start
from pai_adapt.show.style import BLUE, GREY, RED

settings = start(globals())
names = ["PANIC-net", "Protect-AD"]
pipelines = {name: name for name in ["traditional", "mixed", "advanced"]}
pipelines["advanced, no intercept"] = make_pipeline("advanced", intercept=False)

# %% [markdown]
# The fourth pipeline is the advanced one as the authors' script fits it, without an intercept.
#
# ## One draw of each stand-in

# %%
results = {}
for name in names:
    results[name] = compare_pipelines(
        stand_in(name, seed).trial, pipelines, 5, repeats, seed, n_jobs
    )
    caption = f"Simulated stand-in for {name}: means (SD) over {repeats} × 5-fold cross-validation."
    show_table(describe.paper_table(results[name]), caption)

# %% tags=["hide-input"]
published = load_data("pai/published_results").query("analysis in ['traditional', 'ridge']")
published = published.replace({"ridge": "advanced, no intercept"}).set_index(["trial", "analysis"])
labels = {
    "cohens_d": "d",
    "cohens_d_top50": "d, top half",
    "mae": "MAE",
    "rmse": "RMSE",
    "correlation": "r",
}
rows = {}
for (name, analysis), figures in published.iterrows():
    rows[name, analysis, "published" if name == "PANIC-net" else "authors' draft"] = figures[
        list(labels)
    ]
    rows[name, analysis, "simulated stand-in"] = results[name][analysis].summary[list(labels)]
show_table(
    pd.DataFrame(rows).T.rename(columns=labels).rename_axis(["trial", "pipeline", "source"]),
    "Beside the published figures. Those for Protect-AD other than the traditional d come from a "
    "draft of Table 2 in the authors' repository. A dash marks a figure that we do not have.",
)

# %% [markdown]
# The arms are equal, so any gain interval above that excludes zero does so by chance, as about one
# 90% interval in ten will.
#
# ## The spread over simulated trials
#
# A stand-in is one random draw, and it could agree with the paper by luck. So we draw many, with
# 2 × 5-fold cross-validation each.

# %%
spread = pd.DataFrame(
    {"trial": name, "pipeline": pipeline, **result.summary}
    for name in names
    for k in range(trials)
    for pipeline, result in compare_pipelines(
        stand_in(name, seed + 1 + k).trial, pipelines, repeats=2, seed=k, n_jobs=n_jobs
    ).items()
)

# %% tags=["hide-input"]
figure, panels = plt.subplots(2, 1, figsize=(6.6, 5), sharex=True)
for ax, name in zip(panels, names, strict=True):
    draws = spread.query("trial == @name")
    sns.boxplot(
        draws, x="cohens_d", y="pipeline", whis=(0, 100), fill=False, color=BLUE, width=0.5, ax=ax
    )
    real = published.loc[name, "cohens_d"]
    ax.plot(
        real,
        [list(pipelines).index(key) for key in real.index],
        "D",
        color=RED,
        label="authors' result",
    )
    ax.axvline(0, color=GREY, linestyle="--", linewidth=1)
    ax.set(title=f"Simulated trials the size of {name}", xlabel="Cohen's d", ylabel="")
figure.legend(*ax.get_legend_handles_labels(), loc="outside upper right")
show(
    figure,
    f"Quartiles and range of d in {trials} simulated trials each (2 × 5-fold). The truth is 0.",
)
means = spread.groupby(["trial", "pipeline"]).mean()
d, rmse = means["cohens_d"], means.loc["Protect-AD", "rmse"]

# %%
say(f"""
With nothing to find, the traditional pipeline averages *d* = {d["PANIC-net", "traditional"]:.2f} in
the smaller trials and {d["Protect-AD", "traditional"]:.2f} in the larger. The published values are
{published.loc[("PANIC-net", "traditional"), "cohens_d"]} and
{published.loc[("Protect-AD", "traditional"), "cohens_d"]}. The mixed pipeline, with the same model,
averages {d["PANIC-net", "mixed"]:.2f} and {d["Protect-AD", "mixed"]:.2f}.

Leaving out the intercept costs accuracy: in the larger trials the RMSE is
{rmse["advanced, no intercept"]:.2f} without it and {rmse["advanced"]:.2f} with it, for an outcome
whose SD is 8.
""")

# %% [markdown]
# ## Where we depart from the authors' script
#
# | Their script | Ours | Why |
# |---|---|---|
# | No intercept in the elastic net and ridge | An intercept | Without one, an arm's mean is lost |
# | A fixed penalty in the outcome's units | Outcome scaled to SD 8 in the fold | Units drop out |
# | Simple matching, called Jaccard | Jaccard on the rarer level | As in the paper's text |
# | Only positive correlations keep pruning going | Absolute correlations | As in the paper's text |
# | A PAI of 0 or NaN counts as optimal | Ties are left out and counted | A tie favours no arm |
# | Population SD in Cohen's *d* | Sample SD | The usual definition |
# | Tuning on unselected predictors | Tuning of the pipeline that is fitted | Tune what is used |
#
# ## What to conclude
#
# The model is not to blame: stepwise regression behaves once it is kept inside the fold. Leaky
# selection alone can produce effects of the published size in trials where there is no effect.
# That does not show that the real trials hold none, only that the traditional result is no evidence
# of one.
#
# ## Exercise
#
# The traditional pipeline also seems to *predict* better. Compare its correlation with that of the
# mixed pipeline. Which should a paper report?

# %% tags=["solution"]
r = means.loc["PANIC-net", "correlation"]
say(f"""
In the smaller trials *r* averages {r["traditional"]:.2f} for traditional and {r["mixed"]:.2f} for
mixed. Both describe the same way of building a model, but only the second was measured on patients
who had no say in it. Report the second.
""")
