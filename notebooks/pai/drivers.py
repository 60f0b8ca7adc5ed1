# ---
# jupyter:
#   book:
#     quick:
#       repeats: 3
#     seconds: 18
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # What drives the recommendation?
#
# A clinician who is handed a recommendation will ask why. A *prognostic* predictor tells us how
# well a patient will do on any treatment. A *moderator* tells us which treatment suits them, and
# only moderators should drive the choice. In this simulated trial we know the answer: B suits
# younger patients (`age`) with high anxiety sensitivity (`asi`). Baseline anxiety (`hama_pre`) is
# only prognostic.

# %% tags=["parameters"]
individual_sd: float = 6.0  # how much the advantage differs between patients, in points
pipeline: str = "advanced"  # advanced, mixed, direct or simple
repeats: int = 20
seed: int = 0
n_jobs: int = -1  # processes to use; -1 is all

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from pai_adapt import (
    benefit_calibration,
    driver_table,
    evaluate_pai,
    fit_rule,
    shap_values,
    simulate_trial,
    stand_in,
)
from pai_adapt.notebook import say, show, show_agreement, show_table, start
from pai_adapt.plots import WIDTH, plot_benefit_calibration, plot_intervals, plot_shap
from sklearn.linear_model import LinearRegression

settings = start(
    globals(), individual_sd=(2, 15), pipeline=["advanced", "mixed", "direct", "simple"]
)

# %% [markdown]
# ## One patient's advantage, in parts
#
# In a linear model, a predictor's part in a prediction is its slope times the patient's distance
# from the mean. The parts add up to the patient's lead over the average patient. We take a rule
# from a simulated trial with five predictors, and read its slopes off its predictions for 50
# patients.

# %%
small = simulate_trial(individual_sd=individual_sd, n_predictors=5, missing=0, seed=seed)
linear_rule = fit_rule(small.trial, "advanced")
X = small.table[small.predictors].head(50)


def advantage_of_b(rule, patients):
    advice = rule.recommend(patients)
    return advice["predicted_A"] - advice["predicted_B"]


slopes = LinearRegression().fit(X, advantage_of_b(linear_rule, X)).coef_
parts = (X - X.mean()) * slopes

# %% [markdown]
# These parts are the *SHAP values* (Lundberg and Lee 2017). The helper finds them by swapping
# predictors between patients, which works for any model, a forest included.

# %%
advantage = "advantage of B over A"
helper = shap_values(linear_rule, X)[advantage].sort_index()
show_agreement(
    {name: (parts.loc[0, name], helper.loc[0, name]) for name in ["age", "asi", "hama_pre"]},
    "Three parts of the first simulated patient's advantage of B, in points.",
    digits=2,
)

# %% [markdown]
# Now the full stand-in. The mean size of a predictor's parts says how much it matters: for each
# arm's outcome, and for the advantage itself.

# %%
trial = stand_in("Protect-AD", seed, individual_sd=individual_sd).trial
rule = fit_rule(trial, pipeline, seed)
explained = shap_values(rule, trial.predictors, seed=seed)

# %% tags=["hide-input"]
figure, panels = plt.subplots(3, 1, figsize=(WIDTH, 5), sharex=True)
for ax, (target, values) in zip(panels, explained.items(), strict=True):
    plot_shap(values, most=5, ax=ax).set_title(target)
    ax.label_outer()
show(figure, "Mean absolute SHAP values in 200 simulated patients.")

# %% [markdown]
# ## Selection and weight across folds
#
# Every fold fits its own model. We count how often each predictor was selected, and average its
# weight: the change in the prediction per SD of the predictor. But a model selects whatever
# predicts, moderator or not. So the advantage's predictors are ranked by
# [the test for moderators](who_benefits.ipynb).

# %%
options = {"pipeline": pipeline, "repeats": repeats, "seed": seed, "n_jobs": n_jobs}
result = evaluate_pai(trial, **options)
drivers = driver_table(result)

# %% tags=["hide-input"]
figure, panels = plt.subplots(3, 1, figsize=(WIDTH, 6.2), sharex=True)
for ax, target in zip(panels, ["A", "B", advantage], strict=True):
    rows = drivers[drivers["target"] == target].head(6).set_index("predictor")
    weight, sd = rows["weight"], rows["weight_sd"]
    notes = rows["selected"].map("{:.0%}".format).rename("Folds that selected it")
    if target == advantage:
        notes = rows["p"].map(lambda p: "<0.001" if p < 0.001 else f"{p:.3f}")
        notes.name = "Interaction p"
    spans = pd.concat([weight, weight - sd, weight + sd], axis=1)
    plot_intervals(spans, "Change per SD", ax, notes).set_title(target)
    ax.label_outer()
show(figure, "The leading weights for each arm and for the advantage, ± SD over folds (simulated).")
weights = drivers.pivot_table("weight", "predictor", "target").round(1)
weights[advantage] = weights["A"] - weights["B"]  # So that the printed figures subtract exactly.
leading = drivers.query("target == @advantage")["predictor"].head(2).tolist()

# %%
say(f"""
`hama_pre` has weight {weights.loc["hama_pre", "A"]:.1f} in A and
{weights.loc["hama_pre", "B"]:.1f} in B, which leaves {weights.loc["hama_pre", advantage]:.1f} for
the advantage. `asi` has {weights.loc["asi", "A"]:.1f} and {weights.loc["asi", "B"]:.1f}, which
leaves {weights.loc["asi", advantage]:.1f}. The two leading drivers of the advantage are
`{leading[0]}` and `{leading[1]}`.
""")

# %% [markdown]
# ## Are the predicted benefits the right size?
#
# Sort held-out patients by their predicted benefit from B, and estimate the real benefit in each
# fifth from the [doubly robust scores](gain.ipynb). Points on the diagonal mean that predictions
# can be taken at face value. A flatter pattern means that they are exaggerated.

# %%
calibration = benefit_calibration(result)

# %%
show(
    plot_benefit_calibration(calibration),
    "Observed against predicted benefit of B in HAM-A points, with 90% intervals (simulated).",
)
bottom, top = calibration.iloc[0], calibration.iloc[-1]

# %%
say(f"""
The top fifth had a predicted benefit of {top["predicted"]:.1f} points and an observed one of
{top["observed"]:.1f} ({top["low"]:.1f} to {top["high"]:.1f}). For the bottom fifth the figures are
{bottom["predicted"]:.1f} and {bottom["observed"]:.1f} ({bottom["low"]:.1f} to
{bottom["high"]:.1f}).
""")

# %% [markdown]
# ## What to conclude
#
# Explain the advantage, not the two outcome models. And remember that these tools describe a
# model. Correlated predictors stand in for each other, and none of this shows that changing a
# predictor would change the benefit.
#
# ## Exercises
#
# **1.** Rank the drivers again in a trial whose arms are equal for every patient. Do the drivers
# go away?

# %% tags=["solution"]
null = evaluate_pai(stand_in("Protect-AD", seed).trial, **options)
first = driver_table(null).query("target == @advantage").iloc[0]
say(f"""
No. The leading "driver" is `{first["predictor"]}`, with *p* = {first["p"]:.3f}, and it moderates
nothing. Among so many predictors, one always stands out. Adjusted for the search, the smallest
*p*-value is {null.modifiers["p_adjusted"].min():.2f}, and the verdict is "{null.verdict}".
""")

# %% [markdown]
# **2. Change the method.** Measure a predictor by the advice itself: shuffle it between patients,
# and count how many recommendations change.

# %% tags=["solution"]
rng = np.random.default_rng(seed)
advice = rule.recommend(trial.predictors)["recommended"]
changed = {}
for name, values in trial.predictors.items():
    shuffled = trial.predictors.assign(**{name: rng.permutation(values)})
    changed[name] = 100 * np.mean(rule.recommend(shuffled)["recommended"] != advice)
most = pd.Series(changed).nlargest(4)
say(f"""
`{most.index[0]}` and `{most.index[1]}` change the most. A predictor can move the advantage, and so
have large SHAP values, without moving it across zero. This measure counts only what alters a
decision.
""")
show_table(most.to_frame("recommendations changed (%)"), "The simulated stand-in.", digits=0)
