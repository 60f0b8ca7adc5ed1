# ---
# jupyter:
#   book:
#     quick:
#       repeats: 3
#     seconds: 12
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Does personalising beat one treatment for all?
#
# The paper's test sets a rule against its own opposite: giving everyone the arm predicted to be
# *worse*. No clinic would do that. The real alternative is to give everyone the treatment that is
# best on average. The **gain** measures a rule against that.

# %% tags=["parameters"]
average_effect: float = 3.0  # points by which B is better for everyone, in the first trial
individual_sd: float = 6.0  # SD of B's advantage between patients, in the second
repeats: int = 20
seed: int = 0
n_jobs: int = -1  # processes to use; -1 is all

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from pai_adapt import evaluate_pai, load_data, stand_in
from pai_adapt.pai import narrative, plots
from pai_adapt.show.notebook import say, show, show_table, start

settings = start(globals())
options = {"pipeline": "advanced", "repeats": repeats, "seed": seed, "n_jobs": n_jobs}

# %% [markdown]
# ## The paper's test, fooled
#
# In this simulated trial B is better than A by the same amount for every patient. Personalising
# cannot help. The pipeline has no leakage.

# %%
uniform = evaluate_pai(stand_in("Protect-AD", seed, average_effect=average_effect).trial, **options)

# %%
say(f"""
The paper's test gives *d* = {uniform.summary["cohens_d"]:.2f} and is significant in
{uniform.summary["share_significant"]:.0%} of repetitions. Yet the rule sends
{uniform.arms.loc["A", "share_recommended"]:.0%} of patients to A, and each of them loses
{average_effect:g} points by it.
""")

# %% [markdown]
# ## A score for each patient under each arm
#
# To value a rule we need every patient's outcome under the arm it recommends, which many did not
# receive. Start from the held-out prediction $m(a)$ for arm $a$. If the patient did receive $a$,
# correct it by their prediction error, scaled up by the chance $e(a)$ of receiving that arm:
#
# $$\Gamma(a) = m(a) + \mathbf{1}[W = a]\,\frac{Y - m(a)}{e(a)}.$$
#
# Here $W$ is the arm received and $Y$ the outcome. Take a patient predicted to score 10 under A
# and 12 under B, who received A in a 1:1 trial and scored 9.

# %%
predicted, received, outcome = np.array([[10.0, 12.0]]), np.array([[1, 0]]), 9.0
scores = predicted + received * (outcome - predicted) / 0.5
show_table(pd.DataFrame(scores, columns=["Γ(A)", "Γ(B)"]), "The patient's scores.", digits=0)

# %% [markdown]
# The error of −1 counts twice, once for this patient and once for a similar one who received B.
# A single score is noisy. But in a randomised trial their mean is unbiased however poor the
# predictions are, and good predictions make it more precise. This is the *doubly robust* score.
# With lower outcomes better,
#
# $$\text{gain} = \text{mean of }\;\Gamma(\text{best single arm}) - \Gamma(\text{recommended
# arm}).$$
#
# The best single arm is chosen in the training fold, like the rule, so both have learnt from the
# same data. The gain is in outcome units and is positive when personalising helps. We test it
# one-sided at 5% and give the matching 90% interval.
#
# Repetitions reuse the same patients, so we average their standard errors and never divide by
# their number. With only a few repetitions the estimate also depends on which splits were drawn,
# and we add that variance.
#
# ## Three verdicts
#
# A rule **helps** if its gain is significant and it is estimated to beat every fixed arm. It
# **harms** if the whole interval is below zero. Otherwise **no gain is shown**. For contrast, here
# is a second simulated trial in which the better arm really does differ between patients.

# %%
varied = evaluate_pai(stand_in("Protect-AD", seed, individual_sd=individual_sd).trial, **options)

figure, panels = plt.subplots(2, 1, figsize=(6.4, 3.8), sharex=True)
plots.plot_gain(uniform, panels[0]).set(title="B is better for everyone", xlabel="")
plots.plot_gain(varied, panels[1]).set(title="Patients differ", xlabel="Gain (HAM-A points)")
show(figure, "Gains with 90% intervals in two simulated trials.")

# %%
say(f"""
Where B is better for everyone:

> {narrative.verdict_text(uniform)}

Where patients differ:

> {narrative.verdict_text(varied)}
""")

# %% [markdown]
# ## Can the test be trusted?
#
# These stored results come from simulated trials with 40 complete predictors and an outcome SD of
# 8. They use 3 × 5-fold cross-validation, or 10 × 5-fold for advanced where 614 patients differ.
# For the paper's test we average each trial's share of significant repetitions.
# *Coverage* is how often the 90% interval held the true gain of the rules fitted in the folds. The
# *direct* pipeline is the subject of [the next chapter](direct.ipynb).


# %% tags=["hide-input"]
def rates(study: pd.DataFrame, keys: list[str], scores: dict[str, str]) -> pd.DataFrame:
    truth = study["average_effect"].map(lambda points: f"B better by {points / 8:g} SD")
    truth = truth.mask(study["average_effect"] == 0, "arms equal")
    table = study.assign(truth=truth.mask(study["individual_sd"] > 0, "patients differ"))
    for key, label in scores.items():
        table[label] = [
            f"{100 * x:.1f} ({100 * se:.1f})" for x, se in table[[key, f"{key}_se"]].to_numpy()
        ]
    return table.sort_values(keys)[[*keys, "trials", *scores.values()]]


study, designs = load_data("pai/simulation_gain"), load_data("pai/simulation_designs")
keys = ["pipeline", "n", "allocation", "truth"]
tests = {"paper_test": "paper's test", "gain_test": "gain test", "covered": "coverage"}
nulls, effects = study.query("individual_sd == 0"), study.query("individual_sd > 0")
show_table(
    rates(nulls, keys, tests),
    "False positives: per cent of simulated trials (Monte Carlo SE) with nothing to personalise.",
)
show_table(
    rates(effects, keys[:3], tests),
    "Power: the same when two predictors give individual effects of 0.5 SD and no average effect.",
)
designs["design"] = designs["design"].replace({"parallel": "three arms"})
by_design = rates(designs, ["design", "n", "pipeline", "truth"], {"helps": "helps"})
show_table(
    by_design.pivot(index=["design", "n", "truth"], columns="pipeline", values="helps"),
    "False verdicts of 'helps' in other designs: per cent of 400 simulated trials with 12 "
    "predictors. Clusters are 30 clinics randomised whole. In the observational designs, the "
    "treatment follows severity, the square of age, or two conditions at once.",
)

# %%
say(f"""
In the first table the gain test errs in at most {nulls["gain_test"].max():.1%} of trials, and the
paper's test in up to {nulls["paper_test"].max():.0%}. In the other designs the verdict errs in at
most {designs["helps"].max():.1%}. Coverage runs from {study["covered"].min():.0%} to
{study["covered"].max():.0%}. It can fall a little short of 90% because the folds share training
patients, which the standard error does not see.
""")

# %% [markdown]
# ## What to conclude
#
# Report the gain, with its interval, as the main result of a PAI study. The verdict is about one
# rule learnt from one trial, never about personalising as such. "No gain is shown" is not proof of
# absence: small trials usually miss real effects, as the power table shows.
#
# ## Exercise
#
# In the first trial, how does the rule compare with giving everyone A? Why would that be a
# misleading headline?

# %% tags=["solution"]
gained, low, high = uniform.arms.loc["A", ["gain", "gain_low", "gain_high"]]
say(f"""
It gains an estimated {gained:.2f} points (90% interval {low:.2f} to {high:.2f}). But that comes
from the average effect of B, which needs no model. By the same estimate, giving everyone B gains
{gained - uniform.arms.loc["B", "gain"]:.2f}. A rule has to beat *every* fixed arm.
""")
