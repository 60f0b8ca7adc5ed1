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
pipeline: str = "advanced"
repeats: int = 20
seed: int = 0
n_jobs: int = -1  # processes to use; -1 is all

# %%
import matplotlib.pyplot as plt
from pai_adapt import (
    benefit_calibration,
    driver_table,
    evaluate_pai,
    fit_rule,
    shap_values,
    stand_in,
)
from pai_adapt.pai import plots
from pai_adapt.show.notebook import say, show, show_table, start

settings = start(globals())
options = {"pipeline": pipeline, "repeats": repeats, "seed": seed, "n_jobs": n_jobs}
trial = stand_in("Protect-AD", seed, individual_sd=individual_sd).trial
result = evaluate_pai(trial, **options)
advantage = "advantage of B over A"

# %% [markdown]
# ## Selection and weight across folds
#
# Every fold fits its own model. We count how often each predictor was selected, and average its
# weight: the change in the prediction per SD of the predictor. But a model selects whatever
# predicts, moderator or not. So the advantage's predictors are ranked by
# [the test for moderators](who_benefits.ipynb).

# %%
drivers = driver_table(result)
figure, panels = plt.subplots(3, 1, figsize=(6.4, 6.6), sharex=True)
for ax, target in zip(panels, ["A", "B", advantage], strict=True):
    plots.plot_drivers(drivers, target, most=6, ax=ax).label_outer()
show(figure, "The leading weights for each arm and for the advantage, ± SD over folds (simulated).")
weights = drivers.pivot_table("weight", "predictor", "target")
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
# ## SHAP values
#
# SHAP values (Lundberg and Lee 2017) split one patient's prediction into a contribution from each
# predictor. They work for any model, a forest included. We compute them for the rule fitted to all
# patients: for each arm, and for the advantage itself.

# %%
explained = shap_values(fit_rule(trial, pipeline, seed), trial.predictors, seed=seed)
figure, panels = plt.subplots(3, 1, figsize=(6.4, 5.4), sharex=True)
for ax, (target, values) in zip(panels, explained.items(), strict=True):
    plots.plot_shap(values, most=5, ax=ax).set_title(target)
    ax.label_outer()
show(figure, "Mean absolute SHAP values in 200 simulated patients.")

one = explained[advantage].iloc[0]
largest = one.iloc[:-1].abs().nlargest(3).index
parts = one[largest].to_frame("points")
parts.loc["all other predictors"] = one.iloc[:-1].drop(largest).sum()
parts.loc["the average patient"], parts.loc["predicted advantage of B"] = one.iloc[-1], one.sum()
show_table(parts, "One simulated patient's predicted advantage, in parts.")

# %% [markdown]
# ## Are the predicted benefits the right size?
#
# Sort held-out patients by their predicted benefit from B, and estimate the real benefit in each
# fifth from the [doubly robust scores](gain.ipynb). Points on the diagonal mean that predictions
# can be taken at face value. A flatter pattern means that they are exaggerated.

# %%
calibration = benefit_calibration(result)
show(
    plots.plot_benefit_calibration(calibration),
    "Observed against predicted benefit of B in HAM-A points, with 90% intervals (simulated).",
)
bottom, top = calibration.iloc[0], calibration.iloc[-1]

# %%
say(f"""
The top fifth was predicted to benefit by {top["predicted"]:.1f} points and did by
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
# ## Exercise
#
# Repeat the first analysis on a trial whose arms are equal for every patient. Do the drivers go
# away?

# %% tags=["solution"]
null = evaluate_pai(stand_in("Protect-AD", seed).trial, **options)
first = driver_table(null).query("target == @advantage").iloc[0]
say(f"""
No. The leading "driver" is `{first["predictor"]}`, with *p* = {first["p"]:.3f}, and it moderates
nothing. Among so many predictors, one always stands out. Adjusted for the search, the smallest
*p*-value is {null.modifiers["p_adjusted"].min():.2f}, and the verdict is "{null.verdict}".
""")
