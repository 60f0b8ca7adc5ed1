# ---
# jupyter:
#   book:
#     quick:
#       trials: 8
#     seconds: 8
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
from pai_adapt import evaluate_pai, fit_rule, stand_in
from pai_adapt.pai import describe
from pai_adapt.show.notebook import say, show, show_table, start
from pai_adapt.show.style import BLUE, GREY

settings = start(globals())
trial = stand_in(name, seed).trial

# %% [markdown]
# ## Step 1: prepare the predictors
#
# All pipelines in this book share these rules. None of them looks at the outcome or the arm.
#
# 1. Drop predictors with over 30% missing.
# 2. Fill gaps in categories with the commonest one, and code the others as indicators of ±0.5.
# 3. Fill gaps in continuous predictors by chained equations: predict each from the others, add
#    noise, and repeat ten times.
# 4. Drop constants, and indicators that mark under 10% of patients.
# 5. While two predictors are more alike than 0.75, drop the one that is more like the rest.
# 6. Standardise the continuous predictors.

# %%
rule = fit_rule(trial, pipeline="traditional", seed=seed)
X = rule.features(trial.predictors)
show_table(rule.dropped, "What was dropped from the simulated stand-in, and why.")

# %% tags=["hide-input"]
gappy = X["bdi"]
recorded = trial.predictors["bdi"].notna()
figure, ax = plt.subplots(figsize=(6.4, 3.2))
for rows, label, look in [
    (recorded, "recorded", {"c": "#BBBBBB", "s": 12}),
    (~recorded, "imputed", {"c": BLUE, "marker": "D"}),
]:
    ax.scatter(trial.predictors["bsi_depression"][rows], gappy[rows], label=label, **look)
ax.set(xlabel="BSI depression subscale (points)", ylabel="BDI (standardised)")
ax.legend()
show(figure, "Imputed depression scores follow a related scale (simulated).")

# %%
say(f"""
{trial.predictors.isna().sum().sum()} gaps were filled or dropped with their column. The
{trial.predictors.shape[1]} predictors have become {X.shape[1]} complete columns, since a predictor
with several categories needs several.
""")

# %% [markdown]
# ## Step 2: select predictors
#
# One regression holds the arm, every predictor, and every predictor × arm interaction. Three
# rounds keep the terms with *p* below 0.2, then 0.1, then 0.05. The package also drops any
# *aliased* term, one that the others determine exactly, since its *p*-value would mean nothing.
# Afterwards the arm is put back, and so is the main effect of each surviving interaction.

# %%
arm = pd.Series(np.where(trial.treatment == "B", 0.5, -0.5), X.index, name="arm")
design = pd.concat([arm, X, X.mul(arm, axis=0).add_suffix(" × arm")], axis=1)
kept, rounds = design.columns, []
for threshold in [0.2, 0.1, 0.05]:
    p_values = sm.OLS(trial.outcome, sm.add_constant(design[kept])).fit().pvalues
    kept = kept[p_values[kept] < threshold]
    rounds.append((threshold, len(kept), ", ".join(kept[kept.str.contains("×")])))
rounds = pd.DataFrame(rounds, columns=["p below", "terms kept", "interactions kept"])
show_table(rounds, f"Selection among {design.shape[1]} terms. Every interaction is truly zero.")

# %% [markdown]
# ## Step 3: leave one out, and test
#
# Each patient is now predicted from a regression on the selected terms, fitted without them.

# %%
result = evaluate_pai(trial, pipeline="traditional", seed=seed)
show_table(describe.paper_table({"traditional": result}), "The result on the simulated stand-in.")

# %% [markdown]
# The *top half* are the patients with the largest |PAI|. MAE and RMSE are the mean absolute and
# root mean squared prediction errors, and *r* correlates predictions with outcomes. Welch's test is
# a *t* test that allows unequal variances. The gain is [a better test](gain.ipynb), which a leaky
# pipeline does not get.
#
# One trial could be luck. Here is the same analysis of further simulated trials.

# %%
runs = pd.DataFrame(
    evaluate_pai(stand_in(name, seed + 1 + k).trial, "traditional").summary for k in range(trials)
)
figure, ax = plt.subplots(figsize=(6.4, 3))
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
# ## Exercise
#
# Fit the traditional model to the whole stand-in, and test it on fresh simulated trials. What
# happens to *d*?

# %% tags=["solution"]
fresh = pd.Series(
    rule.validate(stand_in(name, seed + 1 + k).trial).summary["cohens_d"] for k in range(trials)
)
say(f"""
In {trials} fresh trials the mean *d* is {fresh.mean():.2f} (standard error {fresh.sem():.2f}),
against {result.summary["cohens_d"]:.2f} by leave-one-out in the trial that chose the predictors.
""")
