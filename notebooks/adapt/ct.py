# ---
# jupyter:
#   book:
#     seconds: 3
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # How useful is a CT scan?
#
# Hanley and McNeil (1982) report how a reader rated 109 CT images, from 1 (definitely normal) to 5
# (definitely abnormal). The table is a classic example of the AUC. Lee and Wu use it as their first
# example, to ask what the scan is worth for a decision.

# %% tags=["parameters"]
prevalence: float = 0.1  # the share of the scanned population with the disease
threshold: float = 0.2  # finding a case is worth four times as much as clearing a healthy person

# %%
import numpy as np
import pandas as pd
from pai_adapt import adapt_curve, best_ranges, load_data, rating_table, risk_metrics
from pai_adapt.notebook import say, show, show_agreement, show_table, start
from pai_adapt.plots import plot_adapt

settings = start(globals(), prevalence=(0.001, 0.999), threshold=(0.001, 0.999))

# %% [markdown]
# ## From ratings to risks
#
# Nearly half of the images came from diseased patients, which need not hold in a clinic. So we take
# from the table only how each group is spread over the ratings, and supply the prevalence $\pi$
# ourselves. By Bayes' rule, a rating given to a share $s_1$ of the diseased and $s_0$ of the others
# has
#
# $$\begin{aligned}
# \text{share} &= \pi s_1 + (1-\pi)s_0, \\
# \text{risk} &= \pi s_1 / \text{share}.
# \end{aligned}$$

# %%
counts = load_data("adapt/ct_ratings")
diseased = counts["diseased"].to_numpy()
healthy = counts["non_diseased"].to_numpy()

cases = prevalence * diseased / diseased.sum()
share = cases + (1 - prevalence) * healthy / healthy.sum()
risk = cases / share

index = share @ np.abs(risk - threshold)
null = abs(prevalence - threshold)
perfect = prevalence * (1 - threshold) + (1 - prevalence) * threshold

# %% tags=["remove-input"]
deviation = np.abs(risk - threshold)
shown = counts.rename(columns={"non_diseased": "not diseased"})
show_table(
    shown.assign(share=share, risk=risk, deviation=deviation),
    f"Hanley and McNeil's counts, at prevalence {prevalence} and threshold {threshold}.",
    digits=4,
)
products = " + ".join(f"{s:.4f} × {d:.4f}" for s, d in zip(share, deviation, strict=True))

# %%
say(f"""
ADAPT is the share-weighted sum of the deviations:

{products} ≈ **{index:.4f}**.

The paper publishes 0.1911 at prevalence 0.1 and threshold 0.2. The null model scores {null:.4f} and
a perfect test {perfect:.4f}, so the scan achieves {(index - null) / (perfect - null):z.0%} of what
is possible. That is its relative utility.
""")

# %% [markdown]
# ## The curve
#
# The curve is the same sum at every threshold. The helper must draw the same one.

# %%
grid = np.linspace(0, 1, 201)
by_hand = np.abs(risk - grid[:, None]) @ share

table = rating_table(diseased, healthy, prevalence)
curve = adapt_curve({"CT": table["risk"]}, weights=table["share"], thresholds=grid)
np.testing.assert_allclose(by_hand, curve["adapt_predicted"])
show_agreement(
    {f"at {grid[k]:g}": (by_hand[k], curve.loc[k, "adapt_predicted"]) for k in [20, 40, 100]},
    "ADAPT of the CT ratings at three of the thresholds.",
    digits=4,
)

# %% tags=["hide-input"]
ax = plot_adapt(curve)
ax.plot(threshold, index, "o", color="black")
show(ax, "The ADAPT curve of the CT ratings. The dot is the chosen threshold.")

# %%
say(f"""
The curve bends at each rating's risk. Below {table["risk"].min():.3g} and above
{table["risk"].max():.3g} it runs along the lower edge: there no rating can change the decision.
""")

# %% [markdown]
# ## How sure are we?
#
# The paper gives no interval. We can get one by treating the table as a case-control sample: a row
# for each cell, with its count. The interval takes the risks, and so the cut-off, as given. They
# came from the same 109 images, which flatters the scan slightly.

# %%
cells = pd.DataFrame(
    {
        "CT": np.tile(table["risk"], 2),
        "diseased": np.repeat([1, 0], len(table)),
        "images": np.append(table["diseased"], table["non_diseased"]),
    }
)
design = {"counts": cells["images"], "prevalence": prevalence}
scores = adapt_curve(cells["CT"], cells["diseased"], [threshold], **design).iloc[0]
metrics = risk_metrics(cells["CT"], cells["diseased"], **design).iloc[0]

# %% tags=["remove-input"]
figures = {
    "ADAPT": scores["adapt_observed"],
    "its 95% interval, from": scores["adapt_low"],
    "to": scores["adapt_high"],
    "relative utility": scores["relative_utility"],
    "weighted accuracy": scores["weighted_accuracy"],
    "net benefit, positive": scores["net_benefit"],
    "net benefit, negative": scores["net_benefit_negative"],
    "Pietra": metrics["pietra"],
    "AUC": metrics["auc"],
}
show_table(pd.Series(figures).to_frame("CT"), "The scan at the chosen threshold.", digits=4)

# %% [markdown]
# ## What to conclude
#
# The AUC is one number for every use of the scan. ADAPT shows that its worth depends on the
# decision: much near the prevalence, nothing at the extremes. And 109 images leave that worth
# uncertain.
#
# ## Exercises
#
# **1.** In a specialist clinic half of the patients have the disease. Over which thresholds does
# the scan help there?

# %% tags=["solution"]
clinic = rating_table(counts["diseased"], counts["non_diseased"], prevalence=0.5)
ranges = best_ranges(adapt_curve({"CT": clinic["risk"]}, weights=clinic["share"]))
show_table(ranges.set_axis(["best", "from", "to"], axis=1), "The best strategy at prevalence 0.5.")
say("The range moves with the prevalence, although the scan and its AUC are unchanged.")

# %% [markdown]
# **2. Change the method.** Report the scan as just positive (ratings 4 and 5) or negative. At which
# thresholds is anything lost?

# %% tags=["solution"]
pooled = np.array([[1, 1, 1, 0, 0], [0, 0, 0, 1, 1]])
two_risks = (pooled @ cases) / (pooled @ share)
lost = by_hand - np.abs(two_risks - grid[:, None]) @ (pooled @ share)
say(f"""
Nothing is lost from {risk[:3].max():.3g} to {risk[3:].min():.3g}, where the five ratings would be
cut in that same place, nor below {risk.min():.3g} or above {risk.max():.3g}, where no rating
changes the decision. Elsewhere, the loss in ADAPT is up to {lost.max():.4f}, at a threshold of
{grid[lost.argmax()]:.3g}. A yes-or-no report builds somebody's threshold in.
""")
