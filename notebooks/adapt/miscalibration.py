# ---
# jupyter:
#   book:
#     search:
#     - calibration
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
# the index can then reward the fault, and how outcomes repair it.

# %% tags=["parameters"]
exaggeration: float = 3.0  # the overconfident model multiplies the true log odds by this
threshold: float = 0.2
patients: int = 20_000
seed: int = 0

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from pai_adapt import adapt_curve, calibration_table, marker_risks, risk_metrics
from pai_adapt.notebook import say, show, show_agreement, show_table, start
from pai_adapt.plots import WIDTH, one_legend, plot_adapt, plot_calibration
from scipy.special import expit

settings = start(globals(), exaggeration=(1.2, 10), threshold=(0.01, 0.99), patients=(1_000, 10**7))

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
# agree.


# %%
def adapt(risk, y, t):
    s = np.where(risk > t, 1, -1)
    return {"predicted ADAPT": np.mean(s * (risk - t)), "observed ADAPT": np.mean(s * (y - t))}


rng = np.random.default_rng(seed)
coin, disease = rng.integers(0, 2, (2, patients))
scores = {"coin": adapt(coin, disease, 0.5), "perfect": adapt(disease, disease, 0.5)}

# %%
show_table(pd.DataFrame(scores).T, "Simulated patients, at a threshold of 0.5.")

# %% [markdown]
# ## An overconfident model
#
# Now two models that rank simulated patients identically. One gives the true risks. The other
# stretches them towards 0 and 1, as an overfitted regression does.

# %%
log_odds = rng.normal(-1, 1.2, patients)
outcome = rng.random(patients) < expit(log_odds)
risks = {"calibrated": expit(log_odds), "overconfident": expit(exaggeration * log_odds)}

# %%
show(
    plot_calibration(calibration_table(risks, outcome)),
    "Calibration in simulated patients: the overconfident model's risks are too extreme.",
)

# %% tags=["hide-input"]
curve = adapt_curve(risks, outcome)
figure, panels = plt.subplots(1, 2, figsize=(WIDTH, 3.2), sharey=True)
for ax, kind in zip(panels, ["predicted", "observed"], strict=True):
    plot_adapt(curve, kind, ax)
show(one_legend(figure), "The same two models by predicted and by observed ADAPT (simulated).")

table = pd.DataFrame({name: adapt(risk, outcome, threshold) for name, risk in risks.items()}).T
table[["AUC", "calibration slope"]] = risk_metrics(risks, outcome)[["auc", "calibration_slope"]]
show_table(table, f"The simulated patients at threshold {threshold}.", digits=3)


def winner(column):
    scores = table[column].round(3)
    return "they tie" if scores.nunique() == 1 else f"the {scores.idxmax()} model leads"


# %%
say(f"""
On the paper's index {winner("predicted ADAPT")}, and on outcomes {winner("observed ADAPT")}. The
AUC sees no difference, since the ranking is the same. The overconfident model's calibration slope
is {table.loc["overconfident", "calibration slope"]:.2f}, and a slope below 1 means that the risks
are too extreme. It loses only where a stretched risk lands on the wrong side of the threshold.
""")

# %% [markdown]
# ## Which identities survive?
#
# With true and false positives counted from outcomes, observed ADAPT gives the net benefits, the
# utilities and the weighted accuracy by the formulas of [the first chapter](utilities.ipynb),
# however wrong the risks are. The formula for Pietra does not survive: the prevalence is the best
# cut-off only for a calibrated model. We check the overconfident model.

# %%
ours = adapt(risks["overconfident"], outcome, threshold)
net_benefit = (ours["observed ADAPT"] + outcome.mean() - threshold) / (2 * (1 - threshold))

helper = adapt_curve(risks["overconfident"], outcome, [threshold]).iloc[0]
show_agreement(
    {
        "predicted ADAPT": (ours["predicted ADAPT"], helper["adapt_predicted"]),
        "observed ADAPT": (ours["observed ADAPT"], helper["adapt_observed"]),
        "net benefit": (net_benefit, helper["net_benefit"]),
    },
    "The overconfident model in simulated patients. Our net benefit comes from observed ADAPT.",
    tolerance=1e-5,
)

# %% [markdown]
# ## What to conclude
#
# Wherever outcomes exist, report observed ADAPT. Predicted ADAPT is a promise, and a gap between
# the two is a sign of miscalibration.
#
# ## Exercises
#
# **1.** Can the overconfident model be saved? Treat its log odds as a marker and turn them into new
# risks by cross-validation.

# %% tags=["solution"]
repaired = marker_risks(exaggeration * log_odds, outcome, seed)
scores = pd.DataFrame(
    {
        name: adapt(risk, outcome, threshold)
        for name, risk in [*risks.items(), ("repaired", repaired)]
    }
)
say("Yes. Its ranking was sound, so recalibrating restores the benefit and the promise comes true.")
show_table(scores.T, "Simulated patients.", digits=3)

# %% [markdown]
# **2. Change the method.** Make the model timid instead: divide the true log odds by the same
# factor. Does predicted ADAPT still mislead? Try a threshold of 0.5.

# %% tags=["solution"]
timid = adapt(expit(log_odds / exaggeration), outcome, 0.5)
say(f"""
It promises {timid["predicted ADAPT"]:.3f} and delivers {timid["observed ADAPT"]:.3f}. At 0.5 it
makes exactly the decisions of the calibrated model, so the paper's index now sells a model short.
""")
