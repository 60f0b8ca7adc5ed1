# ---
# jupyter:
#   book:
#     quick:
#       runs: 400
#     seconds: 6
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Which new marker is worth adding?
#
# A baseline model is sure about some patients and undecided about others. Those in between are its
# *gray zone*. An ordinary marker adds a little information about everyone. A *gray-zone resolving*
# marker adds a lot, but only about the undecided. Lee and Wu's third example compares the two on
# simulated patients.

# %% tags=["parameters"]
runs: int = 10_000
patients: int = 500  # to fit on, and as many again to validate on
seed: int = 0
n_jobs: int = 1  # processes to use; -1 is all

# %%
import matplotlib.pyplot as plt
import numpy as np
from pai_adapt.adapt.gray_zone import simulate_gray_zone
from pai_adapt.adapt.logistic import expit
from pai_adapt.adapt.plots import plot_adapt
from pai_adapt.notebook import say, show, show_table, start
from pai_adapt.style import GREY, line

start(globals())

# %% [markdown]
# ## The simulated patients
#
# The scheme is that of Wu and Lee (2014), as documented in Sahrmann's replication. Each patient has
# a standard normal baseline score $S$ and two yes-or-no markers, $M_1$ and $M_2$. Each marker is
# present with probability 0.85 if $S > 0$ and 0.75 otherwise. The true risk $p$ follows
#
# $$\operatorname{logit} p = -3 + 2S + 1.5\,M_1 + 2.2\,K(S)\,M_2, \qquad K(S) = e^{-S^2/0.5}.$$
#
# The weight $K$ is 1 in the middle of the score and fades to 0 at both ends.

# %% tags=["hide-input"]
score = np.linspace(-2.5, 2.5, 200)
boost = 2.2 * np.exp(-(score**2) / 0.5)
both = expit(-1.5 + 2 * score + boost)
figure, ax = plt.subplots(figsize=(6.4, 3.2))
ax.plot(score, both - expit(-3 + 2 * score + boost), label="M1, ordinary", **line(1))
ax.plot(score, both - expit(-1.5 + 2 * score), label="M2, gray-zone resolving", **line(2))
ax.set(xlabel="Baseline score (SDs)", ylabel="Risk added by the marker")
ax.legend()
show(figure, "What each marker adds to the true risk of a simulated patient who has the other.")

# %% [markdown]
# We fit three logistic models: the baseline model **B** (the paper's name) on $S$ alone, **B +
# M1**, and **B + M2**, which uses the term $K(S)\,M_2$. That last form is our inference. It
# reproduces the figure that the paper describes, and adding plain $M_2$ does not. Each model is
# fitted to one sample and scored on another.
#
# ## The paper's Figure 2

# %%
curves, indices = simulate_gray_zone(runs, patients, seed=seed, n_jobs=n_jobs)
adapt = curves.pivot_table("adapt_predicted", "threshold", "model")
error = curves.pivot_table("adapt_predicted_se", "threshold", "model")

# %% tags=["hide-input"]
figure, panels = plt.subplots(1, 2, figsize=(7.6, 3.6))
plot_adapt(curves, "predicted", panels[0]).legend(loc="upper left", ncols=2)
panels[0].set_ylim(0, 0.7)
panels[1].axhline(0, color=GREY, linewidth=0.8)
for number, model in enumerate(adapt.columns[1:], 1):
    lead, margin = adapt[model] - adapt["B"], 2 * (error[model] + error["B"])
    panels[1].plot(lead, label=model, **line(number))
    panels[1].fill_between(
        lead.index,
        lead - margin,
        lead + margin,
        color=line(number)["color"],
        alpha=0.25,
        linewidth=0,
    )
panels[1].set(xlabel="Threshold probability", ylabel="Predicted ADAPT minus that of B")
panels[1].legend()
show(
    figure,
    f"Mean ADAPT curves over {runs:,} simulations (left), and each marker's lead over B (right). "
    "The thin shading bounds two Monte Carlo standard errors.",
)
behind_m1, behind_b = (
    adapt.index[adapt["B + M2"] < adapt[model] - 1e-3] for model in ["B + M1", "B"]
)

# %%
say(f"""
The prevalence is {curves["prevalence"].mean():.2f}, and no point on the left has a Monte Carlo
standard error above {error.max(axis=None):.4f}. As in the paper, the ordinary marker helps a little
across the range. The gray-zone marker helps more at low and middle thresholds. From
{behind_m1.min():.2f} it falls behind the ordinary one, and from {behind_b.min():.2f} even behind
the baseline model.
""")

# %% [markdown]
# ## The one-number indices
#
# The AUC is measured on outcomes. The other three are computed from the spread of the predicted
# risks, relative to a perfect model: Gini from the mean gap between two patients' risks, Pietra
# from the mean gap to the prevalence, and scaled Brier from their variance.

# %%
labels = {"auc": "AUC", "gini": "Gini", "pietra": "Pietra", "scaled_brier": "scaled Brier"}
show_table(
    indices[list(labels)].rename(columns=labels),
    "Means over the simulations. Monte Carlo SEs are at most "
    f"{indices.filter(like='_se').max(axis=None):.4f}.",
    digits=3,
)

# %% [markdown]
# ## What to conclude
#
# The AUC and Gini rate the two markers almost alike. Pietra favours the gray-zone marker, because
# Pietra is ADAPT at a threshold equal to the prevalence, where that marker works. Only the curve
# shows that the choice depends on the threshold.
#
# One result should make you pause. How can *adding* a real marker make a model worse?
# [The next chapter](miscalibration.ipynb) finds that the fault lies with the index.
#
# ## Exercise
#
# Which marker would you pay for if you act at a risk of 0.2? And at 0.6?

# %% tags=["solution"]
show_table(adapt.loc[[0.2, 0.6]], "Predicted ADAPT in the simulation.", digits=3)
say(f"""
By this index, {adapt.loc[0.2].idxmax()} at 0.2 and {adapt.loc[0.6].idxmax()} at 0.6. Keep the
second answer in mind for the next chapter.
""")
