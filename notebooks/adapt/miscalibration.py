# ---
# jupyter:
#   book:
#     seconds: 6
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # What if the risks are wrong?
#
# The ADAPT index looks only at predicted risks and takes them at their word. Real models are often
# overconfident, above all in patients other than those they were fitted to. This chapter shows that
# the index then rewards the fault, and how outcomes repair it.

# %% tags=["parameters"]
exaggeration: float = 3.0  # the overconfident model multiplies the true log odds by this
threshold: float = 0.2
patients: int = 20_000
seed: int = 0

# %%
import matplotlib.pyplot as plt
import numpy as np
from pai_adapt import adapt_curve, calibration_table, marker_risks, risk_metrics
from pai_adapt.adapt import plots
from pai_adapt.show.notebook import say, show, show_table, start
from scipy.special import expit

settings = start(globals())
rng = np.random.default_rng(seed)
shown = {"adapt_predicted": "predicted ADAPT", "adapt_observed": "observed ADAPT"}

# %% [markdown]
# ## A coin with a perfect score
#
# Toss a coin for each patient and print a risk of 0 or 1. At a threshold of 0.5 every risk is 0.5
# from the threshold, exactly as for a perfect model. The index cannot tell them apart.
#
# The repair is to ask what happened. Let $s$ be +1 if the model calls a patient positive ($p > t$)
# and −1 if not. The paper's index is the mean of $s\,(p - t)$. Put the outcome $y$, 1 or 0, in
# place of the risk:
#
# $$\text{observed ADAPT} = \text{mean of } s\,(y - t).$$
#
# We call the original *predicted* ADAPT. For a calibrated model $y$ averages to $p$, and the two
# agree. Every identity of [the first chapter](utilities.ipynb) holds for the observed version with
# no assumption at all.

# %%
coin, disease = rng.integers(0, 2, (2, patients))
scores = adapt_curve({"coin": coin, "perfect": disease}, outcome=disease, thresholds=[0.5])
show_table(scores.set_index("model")[list(shown)].rename(columns=shown), "Simulated patients.")

# %% [markdown]
# ## An overconfident model
#
# Now two models that rank simulated patients identically. One gives the true risks. The other
# stretches them towards 0 and 1, as an overfitted regression does.

# %%
log_odds = rng.normal(-1, 1.2, patients)
outcome = rng.random(patients) < expit(log_odds)
risks = {"calibrated": expit(log_odds), "overconfident": expit(exaggeration * log_odds)}
show(
    plots.plot_calibration(calibration_table(risks, outcome)),
    "Calibration in simulated patients: the overconfident model's risks are too extreme.",
)

# %% tags=["hide-input"]
curve = adapt_curve(risks, outcome)
figure, panels = plt.subplots(1, 2, figsize=(7.4, 3.4), sharey=True)
for ax, kind in zip(panels, ["predicted", "observed"], strict=True):
    plots.plot_adapt(curve, kind, ax)
show(figure, "The same two models by predicted ADAPT and by observed ADAPT (simulated).")

table = (
    adapt_curve(risks, outcome, [threshold]).set_index("model")[list(shown)].rename(columns=shown)
)
table[["AUC", "calibration slope"]] = risk_metrics(risks, outcome)[["auc", "calibration_slope"]]
show_table(table, f"At threshold {threshold}.", digits=3)

# %%
say(f"""
The {table["predicted ADAPT"].idxmax()} model wins on the paper's index, and the
{table["observed ADAPT"].idxmax()} one wins on outcomes. The AUC sees no difference, since the
ranking is the same. A calibration slope below 1 shows that the
risks are too extreme. Decisions differ because a stretched risk can land on the wrong side of the
threshold.
""")

# %% [markdown]
# ## What to conclude
#
# Wherever outcomes exist, report observed ADAPT. Predicted ADAPT is a promise, and a gap between
# the two is a sign of miscalibration.
#
# ## Exercise
#
# Can the overconfident model be saved? Treat its log odds as a marker and turn them into new risks
# by cross-validation.

# %% tags=["solution"]
repaired = marker_risks(exaggeration * log_odds, outcome, seed)
scores = adapt_curve(risks | {"recalibrated": repaired}, outcome, [threshold]).set_index("model")
show_table(scores[list(shown)].rename(columns=shown), "Simulated patients.", digits=3)
say("Yes. Its ranking was sound, so recalibrating restores the benefit and the promise comes true.")
