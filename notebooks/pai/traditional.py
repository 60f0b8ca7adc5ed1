# ---
# jupyter:
#   book:
#     quick:
#       trials: 8
#     search:
#     - leakage
#     seconds: 15
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The traditional pipeline: what goes wrong?
#
# Early PAI studies cleaned the data, chose their predictors, and then predicted each patient from
# a regression fitted to all the others. That last step, leave-one-out cross-validation, looks like
# a fair test. We follow the pipeline step by step on a simulated stand-in whose arms are equal for
# every patient, so the right answer is "no advantage".

# %% tags=["parameters"]
name: str = "PANIC-net"  # which simulated stand-in: PANIC-net or Protect-AD
trials: int = 40  # further simulated trials, to show the spread
seed: int = 0

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import statsmodels.api as sm
from pai_adapt import Trial, evaluate_pai, fit_rule, load_data, stand_in
from pai_adapt.notebook import paper_table, say, show, show_agreement, show_table, start
from pai_adapt.plots import BLUE, GREY
from scipy import stats
from sklearn.model_selection import LeaveOneOut

settings = start(globals(), trials=(2, 10_000))

# %% [markdown]
# ## Select predictors
#
# To keep the code short, we start with the stand-in before any value goes missing, and with only
# its continuous predictors, leaving out the few that nearly copy another. In the simulation's
# catalogue, those have a `loading` of 0.8 or more.

# %%
patients = stand_in(name, seed, missing=0).table
scales = load_data("simulated/predictors").query("kind == 'dimensional' and loading < 0.8")
predictors = list(scales["name"])

# %% [markdown]
# One regression holds the arm, coded ±0.5, every predictor, and every predictor × arm interaction.
# Three rounds keep the terms with *p* below 0.2, then 0.1, then 0.05. Afterwards the arm is put
# back, and so is the main effect of each surviving interaction.


# %%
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


# %% [markdown]
# ## Leave one out
#
# Each patient is predicted under both arms, from a regression that was fitted to all the others.
# Look at the marked line.


# %%
def predict(training, held_out, kept):
    fit = sm.OLS(training["hama_post"], terms(training)[kept]).fit()
    return pd.DataFrame({arm: fit.predict(terms(held_out.assign(arm=arm))[kept]) for arm in "AB"})


kept = select(patients)  # <- THE LEAK: every patient helps to choose the terms.
predicted = []
for train, test in LeaveOneOut().split(patients):
    predicted.append(predict(patients.iloc[train], patients.iloc[test], kept))
predicted = pd.concat(predicted)

# %% [markdown]
# Then comes [the paper's test](advantage.ipynb). The helper's `"traditional"` pipeline must give
# every patient the same predictions.


# %%
def cohens_d(predicted):
    optimal = predicted.idxmin(axis=1).sort_index() == patients["arm"]
    outcome = patients["hama_post"]
    t = stats.ttest_ind(outcome[~optimal], outcome[optimal]).statistic
    return t * np.sqrt(1 / optimal.sum() + 1 / (~optimal).sum())


small = Trial.from_frame(
    patients, outcome="hama_post", treatment="arm", predictors=predictors, better="lower"
)
helper = evaluate_pai(small, "traditional")
np.testing.assert_allclose(predicted, helper.patients[["predicted_A", "predicted_B"]])
show_agreement(
    {"Cohen's d": (cohens_d(predicted), helper.measures["cohens_d"])},
    "The traditional pipeline on the simulated stand-in's continuous predictors. The truth is 0.",
)

# %% tags=["remove-input"]
moderators = [f"`{term.removesuffix(':arm')}`" for term in kept if term.endswith(":arm")]
say(f"""
Every one of the {len(predictors)} interactions is truly zero. The selection kept
{"those with " + ", ".join(moderators) if moderators else "none this time"}.
""")

# %% [markdown]
# ## The full stand-in
#
# Real predictors have gaps, categories and near copies. The paper's pipelines all prepare them by
# these rules, none of which looks at the outcome or the arm.
#
# 1. Drop predictors with over 30% missing.
# 2. Fill gaps in categories with the commonest one, and code the others as indicators of ±0.5.
# 3. Fill gaps in continuous predictors by chained equations: predict each from the others, add
#    noise, and repeat ten times.
# 4. Drop constants, and indicators that mark under 10% of patients.
# 5. While two predictors are more alike than 0.75, drop the one that is more like the rest. Scales
#    are compared by their correlation, and indicators by their overlap (Jaccard's index).
# 6. Standardise the continuous predictors.
#
# The helper also drops any *aliased* term, one that the others determine exactly, since its
# *p*-value would mean nothing.

# %%
trial = stand_in(name, seed).trial
rule = fit_rule(trial, "traditional", seed)
result = evaluate_pai(trial, "traditional", seed=seed)

# %%
show_table(rule.dropped, "What was dropped from the simulated stand-in, and why.", folded=True)
show_table(paper_table({"traditional": result}), "The result on the simulated stand-in.")

# %% [markdown]
# The *top half* are the patients with the largest |PAI|. MAE and RMSE are the mean absolute and
# root mean squared prediction errors, and *r* correlates predictions with outcomes. Welch's test is
# a *t* test that allows unequal variances. The gain is [a better test](gain.ipynb), which a leaky
# pipeline does not get.
#
# One trial could be luck. Here is the same analysis of further simulated trials.

# %%
runs = pd.DataFrame(
    evaluate_pai(stand_in(name, seed + 1 + k).trial, "traditional").measures for k in range(trials)
)

# %% tags=["hide-input"]
figure, ax = plt.subplots()
ax.hist(runs["cohens_d"], bins=15, color=BLUE, edgecolor="white")
ax.axvline(0, color=GREY, linestyle="--", label="the truth")
ax.set(xlabel="Cohen's d", ylabel="Simulated trials")
ax.legend()
show(figure, f"The traditional pipeline in {trials} simulated trials with nothing to find.")

# %%
say(f"""
The mean *d* is {runs["cohens_d"].mean():.2f}, and {runs["share_significant"].mean():.0%} of the
trials are significant. A sound test would give about 5%.
""")

# %% [markdown]
# ## What to conclude
#
# The held-out patient was left out of the last regression, but not out of the selection. Among
# dozens of interactions, a few fit these particular patients by chance. They were kept for that
# reason, and then tested on the same patients. This is **leakage**, and no later cross-validation
# can undo it.
#
# ## Exercises
#
# **1.** Fit the traditional model to the whole stand-in, and test it on fresh simulated trials.
# What happens to *d*?

# %% tags=["solution"]
fresh = pd.Series(
    rule.validate(stand_in(name, seed + 1 + k).trial).measures["cohens_d"] for k in range(trials)
)
say(f"""
In {trials} fresh trials the mean *d* is {fresh.mean():.2f} (standard error {fresh.sem():.2f}),
against {result.measures["cohens_d"]:.2f} by leave-one-out in the trial that chose the predictors.
What is left is chance, and in arms of unequal size [a little imbalance](real_trials.ipynb).
""")

# %% [markdown]
# **2. Change the method.** Select more leniently, in one round at *p* < 0.3. Does a larger model
# leak more or less?

# %% tags=["solution"]
lenient = select(patients, thresholds=[0.3])
refitted = pd.concat(
    predict(patients.iloc[train], patients.iloc[test], lenient)
    for train, test in LeaveOneOut().split(patients)
)
say(f"""
With {len(lenient)} terms in place of {len(kept)}, *d* is {cohens_d(refitted):.2f} in place of
{cohens_d(predicted):.2f}. Every term that is chosen for fitting these patients can leak, whatever
the threshold. The cure is to move the marked line, as [a later chapter](comparison.ipynb) does.
""")
