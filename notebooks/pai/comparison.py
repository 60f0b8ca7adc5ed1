# ---
# jupyter:
#   book:
#     quick:
#       repeats: 3
#       trials: 4
#     seconds: 70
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
trials: int = 20  # simulated trials for the spread, each with 2 repetitions
seed: int = 0
n_jobs: int = -1  # processes to use; -1 is all
scheduler: str = ""  # the address of a Dask scheduler to run on

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
import statsmodels.api as sm
from pai_adapt import (
    Trial,
    compare_pipelines,
    evaluate_pai,
    load_data,
    make_pipeline,
    on_cluster,
    stand_in,
)
from pai_adapt.notebook import paper_table, say, show, show_agreement, show_table, start
from pai_adapt.plots import BLUE, GREY, RED, WIDTH, one_legend
from scipy import stats
from sklearn.model_selection import PredefinedSplit, StratifiedKFold

settings = start(globals(), trials=(2, 10_000))

# %% [markdown]
# ## Move one line
#
# `patients`, `predictors` and the functions `select`, `predict` and `cohens_d` are those of
# [the traditional pipeline](traditional.ipynb).

# %% tags=["hide-input"]
patients = stand_in("PANIC-net", seed, missing=0).table
scales = load_data("simulated/predictors").query("kind == 'dimensional' and loading < 0.8")
predictors = list(scales["name"])


def terms(patients):
    arm = np.where(patients["arm"] == "B", 0.5, -0.5)
    X = patients[predictors]
    return X.join(X.mul(arm, axis=0).add_suffix(":arm")).assign(arm=arm, const=1.0)


def select(patients, thresholds=(0.2, 0.1, 0.05)):
    centred = patients[predictors] - patients[predictors].mean()
    X = terms(centred.assign(arm=patients["arm"]))
    kept = X.columns.drop("const")
    for threshold in thresholds:
        p_values = sm.OLS(patients["hama_post"], X[["const", *kept]]).fit().pvalues
        kept = kept[p_values[kept] < threshold]
    return sorted({"const", "arm", *kept, *kept.str.removesuffix(":arm")})


def predict(training, held_out, kept):
    fit = sm.OLS(training["hama_post"], terms(training)[kept]).fit()
    return pd.DataFrame({arm: fit.predict(terms(held_out.assign(arm=arm))[kept]) for arm in "AB"})


def cohens_d(predicted):
    optimal = predicted.idxmin(axis=1).sort_index() == patients["arm"]
    outcome = patients["hama_post"]
    t = stats.ttest_ind(outcome[~optimal], outcome[optimal]).statistic
    return t * np.sqrt(1 / optimal.sum() + 1 / (~optimal).sum())


# %%
def leaky(splits):
    predicted = []
    kept = select(patients)  # <- Outside the loop: it sees the held-out patients.
    for train, test in splits:
        predicted.append(predict(patients.iloc[train], patients.iloc[test], kept))
    return pd.concat(predicted).sort_index()


def mixed(splits):
    predicted = []
    for train, test in splits:
        kept = select(patients.iloc[train])  # <- Inside the loop: it does not.
        predicted.append(predict(patients.iloc[train], patients.iloc[test], kept))
    return pd.concat(predicted).sort_index()


splitter = StratifiedKFold(5, shuffle=True, random_state=seed)
splits = list(splitter.split(patients, patients["arm"]))

# %%
say(f"""
On the same five folds, *d* is {cohens_d(leaky(splits)):.2f} with the line outside the loop and
{cohens_d(mixed(splits)):.2f} with it inside. One split of one trial is noisy, so we will
compare whole pipelines over many. First we check our loop against the helper, on its own folds.
""")

# %%
small = Trial.from_frame(
    patients, outcome="hama_post", treatment="arm", predictors=predictors, better="lower"
)
helper = evaluate_pai(small, "mixed", repeats=1, seed=seed, n_jobs=1)
ours = mixed(PredefinedSplit(helper.folds[0]).split())
np.testing.assert_allclose(ours, helper.patients[["predicted_A", "predicted_B"]])
show_agreement(
    {"Cohen's d": (cohens_d(ours), helper.measures["cohens_d"])},
    "The mixed pipeline on the helper's first split of the simulated patients.",
)

# %% [markdown]
# ## One draw of each stand-in
#
# We add a fourth pipeline: the advanced one as the authors' script fits it, without an intercept.

# %%
names = ["PANIC-net", "Protect-AD"]
pipelines = {name: name for name in ["traditional", "mixed", "advanced"]}
pipelines["advanced, no intercept"] = make_pipeline("advanced", intercept=False)
with on_cluster(scheduler):
    results = {
        name: compare_pipelines(stand_in(name, seed).trial, pipelines, 5, repeats, seed, n_jobs)
        for name in names
    }

# %% tags=["remove-input"]
for name in names:
    show_table(
        paper_table(results[name]),
        f"Simulated stand-in for {name}. Traditional is one run of leave-one-out; the others are "
        f"means (SD) over {repeats} × 5-fold cross-validation.",
    )

# %% [markdown]
# The arms are equal, so any of these intervals for the gain that excludes zero does so by chance,
# as about one 90% interval in ten will. [The gain](gain.ipynb) has its own chapter.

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
    rows[name, analysis, "simulated stand-in"] = results[name][analysis].measures[list(labels)]
show_table(
    pd.DataFrame(rows).T.rename(columns=labels).rename_axis(["trial", "pipeline", "source"]),
    "Beside the published figures. Those for Protect-AD other than the traditional d come from a "
    "draft of Table 2 in the authors' repository. A dash marks a figure that we do not have.",
)

# %% [markdown]
# ## The spread over simulated trials
#
# A stand-in is one random draw, and it could agree with the paper by luck. So we draw many. The
# traditional pipeline keeps its leave-one-out, and the others get 2 × 5-fold cross-validation.
# Leave-one-out makes *d* erratic, so it can also stray far below zero.

# %%
with on_cluster(scheduler):
    spread = pd.DataFrame(
        {"trial": name, "pipeline": pipeline, **result.measures}
        for name in names
        for k in range(trials)
        for pipeline, result in compare_pipelines(
            stand_in(name, seed + 1 + k).trial, pipelines, repeats=2, seed=k, n_jobs=n_jobs
        ).items()
    )

# %% tags=["hide-input"]
figure, panels = plt.subplots(2, 1, figsize=(WIDTH, 4.6), sharex=True)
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
    ax.set(title=f"The size of {name}", xlabel="Cohen's d", ylabel="")
show(
    one_legend(figure),
    f"Quartiles and range of d in {trials} simulated trials each. The truth is 0.",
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

The intercept matters for accuracy. In the larger trials the RMSE is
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
# The model is not to blame: stepwise regression behaves once it is kept inside the fold. The
# traditional pipeline can produce effects of the published size in trials where there is none, and
# [the simulation study](simulation_study.ipynb) shows that its leaky selection is the cause. That
# does not show that the real trials hold no effect, only that this result is no evidence of one.
#
# ## Exercises
#
# **1.** The traditional pipeline also seems to *predict* better. Compare its correlation with that
# of the mixed pipeline. Which should a paper report?

# %% tags=["solution"]
r = means.loc["PANIC-net", "correlation"]
say(f"""
In the smaller trials *r* averages {r["traditional"]:.2f} for traditional and {r["mixed"]:.2f} for
mixed. Both describe the same way of building a model, but only the second was measured on patients
who had no say in it. Report the second.
""")

# %% [markdown]
# **2. Change the method.** Avoid the leak more simply: select and fit on one half of the patients,
# and predict the other half, and then swap. What does that cost?


# %% tags=["solution"]
def mean_error(folds):
    splitter = StratifiedKFold(folds, shuffle=True, random_state=seed)
    predicted = mixed(splitter.split(patients, patients["arm"]))
    own_arm = predicted["B"].where(patients["arm"] == "B", predicted["A"])
    return (own_arm - patients["hama_post"]).abs().mean()


say(f"""
The mean absolute error is {mean_error(2):.2f} with two folds and {mean_error(5):.2f} with five.
Both are fair tests. But two folds test a model learnt from half of the trial, which is usually
worse than the one you would publish.
""")
