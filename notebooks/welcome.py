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
# # Does a prediction model improve clinical decisions?
#
# A model can predict well and still change nothing for patients. This book asks the harder
# question, whether acting on it helps, in two settings.
#
# - **Choosing a treatment.** The Personalized Advantage Index (PAI) names the treatment on which a
#   patient is predicted to do best. [Part one](pai/review.ipynb) follows Meinke and colleagues,
#   who showed how easily its benefit is overstated.
# - **Acting on a risk.** The average deviation about the probability threshold (ADAPT) scores a
#   risk model by the decisions it leads to. [Part two](adapt/utilities.ipynb) follows Lee and Wu
#   (2016).
#
# You need to know linear and logistic regression, and to read a little Python.

# %% tags=["parameters", "remove-cell"]
patients: int = 300  # the size of the simulated trials in the first figure: 150, 300 or 600
seed: int = 0

# %% tags=["remove-cell"]
import matplotlib.pyplot as plt
import numpy as np
from pai_adapt import NAMED_CELLS, adapt_curve, load_data
from pai_adapt.notebook import say, show, start
from pai_adapt.plots import BLUE, GREY, RED, WIDTH, one_legend, plot_adapt
from scipy.special import expit

settings = start(globals(), patients=[150, 300, 600])
study = load_data("pai/simulation_factorial").query("n == @patients")
study = study.assign(pipeline=study["pipeline"].map(NAMED_CELLS)).dropna(subset="pipeline")
rates = (
    100
    * study.set_index(["average_effect", "individual_sd", "pipeline"])[["paper_test", "gain_test"]]
)

# %% [markdown]
# ## Two findings
#
# ### The usual test of the PAI finds benefits that are not there
#
# In a randomised trial, some patients happen to get the treatment that the model predicts is best
# for them. [The usual test](pai/advantage.ipynb) is a *t* test of whether they did better than the
# rest.

# %% tags=["hide-input"]
truths = {"Arms are equal": (0, 0), "One arm is better for all": (3, 0), "Patients differ": (0, 4)}
tests = {
    "usual test, with leakage": ("traditional", "paper_test", RED),
    "usual test, no leakage": ("advanced", "paper_test", GREY),
    "gain test, no leakage": ("advanced", "gain_test", BLUE),
}
figure, panels = plt.subplots(3, 1, figsize=(WIDTH, 3.8), sharex=True)
for ax, (truth, key) in zip(panels, truths.items(), strict=True):
    for label, (pipeline, test, colour) in tests.items():
        ax.bar_label(
            ax.barh(label, rates.loc[(*key, pipeline), test], color=colour), fmt="%.0f", padding=3
        )
    ax.set(title=truth, xlim=(0, 120), xticks=[0, 50, 100], ylim=(2.5, -0.5))
panels[2].set_xlabel("Significant results (%)")
show(
    figure,
    f"Simulated trials of {patients} patients. Personalising can help only in the last "
    "panel, so every significant result in the other two misleads. Monte Carlo standard errors "
    f"are at most {100 * study.filter(like='test_se').max(axis=None):.0f} percentage points.",
)

# %%
say(f"""
Letting the test patients influence the model is called *leakage*. With it, the usual test reports
a benefit {rates.loc[(0, 0, "traditional"), "paper_test"]:.0f}% of the time in simulated trials in
which the two treatments are identical. Without it, the test still reports one
{rates.loc[(3, 0, "advanced"), "paper_test"]:.0f}% of the time when one treatment is simply better
for everyone. The [gain over the best single treatment](pai/gain.ipynb) asks the right question.
""")

# %% [markdown]
# ### A risk model must be scored on outcomes
#
# ADAPT as first proposed needs only the predicted risks, so it rewards a model for sounding sure.
# [Measured on outcomes](adapt/miscalibration.ipynb), it does not.

# %% tags=["hide-input"]
rng = np.random.default_rng(seed)
log_odds = rng.normal(-1, 1.2, 20_000)
outcome = rng.random(len(log_odds)) < expit(log_odds)
curve = adapt_curve({"calibrated": expit(log_odds), "overconfident": expit(3 * log_odds)}, outcome)
figure, panels = plt.subplots(1, 2, figsize=(WIDTH, 3), sharey=True)
for ax, kind in zip(panels, ["predicted", "observed"], strict=True):
    plot_adapt(curve, kind, ax)
show(
    one_legend(figure),
    "Simulated patients, and two models that rank them identically. At most thresholds, the "
    "overconfident model promises more (left) and delivers less (right).",
)

# %% [markdown]
# ## Three ways to use the book
#
# 1. **Read it.** Each chapter answers one question. It works its method in a few cells of pandas,
#    scikit-learn or statsmodels, checks the result against our helper package, and ends with two
#    exercises. The [glossary](../book/glossary.md) has the terms.
# 2. **Run it.** Each chapter is a notebook with its settings in the first code cell. Change one,
#    run it again, and the numbers in the text change with it.
# 3. **Use it on your data.** One command turns your file into a report. Start with
#    [a first analysis in five minutes](../book/first-analysis.md).
#
# The two trials in the PAI paper are not public, so some chapters use simulated stand-ins and say
# so. [What is reproduced](../book/reproduced.md) goes through both papers table by table.
