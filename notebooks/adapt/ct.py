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
from pai_adapt import adapt_curve, adapt_index, best_ranges, load_data, rating_table, risk_metrics
from pai_adapt.adapt.plots import plot_adapt
from pai_adapt.show.notebook import say, show, show_table, start

settings = start(globals())
counts = load_data("adapt/ct_ratings")

# %% [markdown]
# ## From ratings to risks
#
# Nearly half of the images came from diseased patients, far more than in a clinic. So we take from
# the table only how each group is spread over the ratings, and supply the prevalence $\pi$
# ourselves. By Bayes' rule, a rating given to a share $s_1$ of the diseased and $s_0$ of the others
# has
#
# $$\text{share} = \pi s_1 + (1-\pi)s_0, \qquad \text{risk} = \frac{\pi s_1}{\text{share}}.$$

# %%
table = rating_table(counts["diseased"], counts["non_diseased"], prevalence)
table["deviation"] = (table["risk"] - threshold).abs()
shown = table.astype({"diseased": int, "non_diseased": int}).rename(
    columns={"non_diseased": "not diseased"}
)
show_table(
    shown,
    f"Hanley and McNeil's counts, at prevalence {prevalence} and threshold {threshold}.",
    digits=4,
)

index = adapt_index(table["risk"], threshold, weights=table["share"])
null = abs(prevalence - threshold)
perfect = prevalence * (1 - threshold) + (1 - prevalence) * threshold
products = " + ".join(f"{s:.4f} × {d:.4f}" for s, d in table[["share", "deviation"]].to_numpy())

# %%
say(f"""
ADAPT is the share-weighted sum of the deviations:

{products} = **{index:.4f}**.

The paper publishes 0.1911 at prevalence 0.1 and threshold 0.2. The null model scores {null:.2f} and
a perfect test {perfect:.2f}, so the scan achieves {(index - null) / (perfect - null):.0%} of what
is possible. That is its relative utility.
""")

# %% [markdown]
# ## The curve

# %%
grid = np.linspace(0, 1, 201)
curve = adapt_curve({"CT": table["risk"]}, weights=table["share"], thresholds=grid)
ax = plot_adapt(curve)
ax.plot(threshold, index, "o", color="black")
show(ax, "The ADAPT curve of the CT ratings. The dot is the chosen threshold.")

# %%
say(f"""
The curve bends at each rating's risk. Below {table["risk"].min():.3f} and above
{table["risk"].max():.3f} it runs along the lower edge: there no rating can change the decision.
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
# ## Exercise
#
# In a specialist clinic half of the patients have the disease. Over which thresholds does the scan
# help there?

# %% tags=["solution"]
clinic = rating_table(counts["diseased"], counts["non_diseased"], prevalence=0.5)
ranges = best_ranges(adapt_curve({"CT": clinic["risk"]}, weights=clinic["share"]))
show_table(ranges.set_axis(["best", "from", "to"], axis=1), "The best strategy at prevalence 0.5.")
say("The range moves up with the prevalence, although the scan and its AUC are unchanged.")
