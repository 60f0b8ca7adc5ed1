# ---
# jupyter:
#   book:
#     quick:
#       repeats: 3
#     search:
#     - gain
#     - doubly robust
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
from pai_adapt.notebook import say, show, show_agreement, show_table, start, verdict_text
from pai_adapt.plots import WIDTH, plot_gain
from scipy import stats

settings = start(globals(), average_effect=(1, 15), individual_sd=(1, 15))

# %% [markdown]
# ## The paper's test, fooled
#
# In this simulated trial B is better than A by the same amount for every patient. Personalising
# cannot help. The pipeline has no leakage.

# %%
options = {"pipeline": "advanced", "repeats": repeats, "seed": seed, "n_jobs": n_jobs}
uniform = evaluate_pai(stand_in("Protect-AD", seed, average_effect=average_effect).trial, **options)

# %%
say(f"""
The paper's test gives *d* = {uniform.measures["cohens_d"]:.2f} and is significant in
{uniform.measures["share_significant"]:.0%} of repetitions. Yet all that the rule can add to "B for
everyone" is harm. It sends {uniform.arms.loc["A", "share_recommended"]:.1%} of patients to A, and
anyone sent there loses {average_effect:g} points.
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
# Here $W$ is the arm received and $Y$ the outcome. Take five constructed patients from a 1:1 trial,
# where $e$ is ½. The first received A and scored 1 point below their prediction, so
# $\Gamma(\text{A}) = 10 - 1/0.5 = 8$. The error counts twice: once for this patient, and once for
# a similar one who received B. For the arm not received, the score is just the prediction.
#
# | Patient | m(A), m(B) | Received, scored | Γ(A), Γ(B) | Rule gives | Γ(B) − Γ(rule) |
# |---|---|---|---|---|---|
# | 1 | 10, 12 | A, 9 | 8, 12 | A | 4 |
# | 2 | 14, 9 | B, 10 | 14, 11 | B | 0 |
# | 3 | 11, 8 | A, 13 | 15, 8 | B | 0 |
# | 4 | 7, 10 | B, 11 | 7, 12 | A | 5 |
# | 5 | 15, 12 | B, 10 | 15, 8 | B | 0 |
#
# A single score is noisy. But in a randomised trial their mean is unbiased however poor the
# predictions are, and good predictions make it more precise. This is the *doubly robust* score.
# With lower outcomes better, the **gain** is the mean of
#
# $$\Gamma(\text{best single arm}) - \Gamma(\text{rule's arm}).$$
#
# If B is the best single arm, the five patients gain (4 + 5) / 5 = 1.8 points each. In code, that
# takes three lines.


# %%
def gains_over_b(predicted, received, outcome, recommended):
    scores = predicted + np.eye(2)[received] * (outcome[:, None] - predicted) / 0.5
    followed = np.where(recommended == 1, scores[:, 1], scores[:, 0])
    return scores[:, 1] - followed


predicted = np.array([[10, 12], [14, 9], [11, 8], [7, 10], [15, 12]])
received = np.array([0, 1, 0, 1, 1])  # A is 0 and B is 1.
outcome = np.array([9, 10, 13, 11, 10])
gains = gains_over_b(predicted, received, outcome, predicted.argmin(axis=1))
np.testing.assert_allclose(gains, [4, 0, 0, 5, 0])

# %% [markdown]
# The gain is a mean over patients, so it has an ordinary standard error. Here is one repetition
# in a second simulated trial, in which the better arm really does differ between patients.

# %%
trial = stand_in("Protect-AD", seed, individual_sd=individual_sd).trial
once = evaluate_pai(trial, "advanced", repeats=1, seed=seed, n_jobs=1)
predicted = once.patients[["predicted_A", "predicted_B"]].to_numpy()
received = (trial.treatment == "B").to_numpy(int)
gains = gains_over_b(predicted, received, trial.outcome.to_numpy(), predicted.argmin(axis=1))
margin = stats.t.ppf(0.95, len(gains) - 1) * stats.sem(gains)

helper = once.arms.loc["B"]
show_agreement(
    {
        "gain over B for all": (gains.mean(), helper["gain"]),
        "90% interval, from": (gains.mean() - margin, helper["gain_low"]),
        "to": (gains.mean() + margin, helper["gain_high"]),
    },
    "One repetition in the second simulated trial, in HAM-A points.",
)

# %% [markdown]
# The helper chooses the best single arm in the training fold, like the rule, so both have learnt
# from the same data. The gain is positive when personalising helps. We test it
# one-sided at 5% and give the matching 90% interval.
#
# Repetitions reuse the same patients, so we average their standard errors and never divide by
# their number. With only a few repetitions the estimate also depends on which splits were drawn,
# and we add that variance.
#
# ## Three verdicts
#
# A rule **helps** if its gain is significant and it is estimated to beat every fixed arm. It
# **harms** if the whole interval is below zero. Otherwise **no gain is shown**.

# %%
varied = evaluate_pai(trial, **options)

# %% tags=["hide-input"]
figure, panels = plt.subplots(2, 1, figsize=(WIDTH, 3.6), sharex=True)
plot_gain(uniform, panels[0]).set(title="B is better for everyone", xlabel="")
plot_gain(varied, panels[1]).set(title="Patients differ", xlabel="Gain (HAM-A points)")
show(figure, "Gains with 90% intervals in two simulated trials.")

# %%
say(f"""
Where B is better for everyone:

> {verdict_text(uniform)}

Where patients differ:

> {verdict_text(varied)}
""")

# %% [markdown]
# ## Can the test be trusted?
#
# These stored results come from simulated trials with 40 complete predictors and an outcome SD of
# 8. They use 3 × 5-fold cross-validation, or 10 × 5-fold for advanced in the power table's trials
# of 614. For the paper's test we average each trial's share of significant repetitions.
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
    folded=True,
)
designs["design"] = designs["design"].replace({"parallel": "three arms"})
by_design = rates(designs, ["design", "n", "pipeline", "truth"], {"helps": "helps"})
show_table(
    by_design.pivot(index=["design", "n", "truth"], columns="pipeline", values="helps"),
    "False verdicts of 'helps' in other designs: per cent of 400 to 1,000 simulated trials with "
    "12 predictors. Binary is a yes-or-no outcome, external tests the rule in a second trial, "
    "and in ratio by site the allocation differs between sites. Clusters are 30 clinics "
    "randomised whole. In the observational designs, the "
    "treatment follows severity, the square of age, or two conditions at once.",
    folded=True,
)
worst = designs.groupby("pipeline").agg({"helps": "max", "covered": "min"})

# %%
say(f"""
In the first table the gain test errs in at most {nulls["gain_test"].max():.1%} of trials. With
equal arms, the paper's test errs in up to
{nulls.query("average_effect == 0")["paper_test"].max():.1%}.
Where B is better for all, it is significant in up to {nulls["paper_test"].max():.1%}, although
personalising cannot help. Coverage in the first two tables runs from {study["covered"].min():.0%}
to {study["covered"].max():.0%}. It can fall a little short of 90% because the folds share training
patients, which the standard error does not see.

In the other designs, the verdict errs in at most {worst.loc["direct", "helps"]:.1%} of trials with
direct and {worst.loc["advanced", "helps"]:.1%} with advanced. The lowest coverage there is
{worst.loc["direct", "covered"]:.0%} with direct and {worst.loc["advanced", "covered"]:.0%} with
advanced, whose worst cases are observational.
""")

# %% [markdown]
# ## What to conclude
#
# Report the gain, with its interval, as the main result of a PAI study. The verdict is about one
# rule learnt from one trial, never about personalising as such. "No gain is shown" is not proof of
# absence: small trials usually miss real effects, as the power table shows.
#
# ## Exercises
#
# **1.** In the first trial, how does the rule compare with giving everyone A? Why would that be a
# misleading headline?

# %% tags=["solution"]
gained, low, high = uniform.arms.loc["A", ["gain", "gain_low", "gain_high"]].round(2)
say(f"""
Its estimated gain is {gained:.2f} points (90% interval {low:.2f} to {high:.2f}). But any gain
there comes from the average effect of B, which needs no model.
By the same estimate, giving everyone B gains
{gained - uniform.arms.loc["B", "gain"].round(2):.2f}. A rule has to beat *every* fixed arm.
""")

# %% [markdown]
# **2. Change the method.** Keep the rule's advice in the second trial, but spoil the predictions
# inside the scores: set them all to 0. Is the gain now wrong?

# %% tags=["solution"]
spoilt = gains_over_b(0 * predicted, received, trial.outcome.to_numpy(), predicted.argmin(axis=1))
say(f"""
It is {spoilt.mean():.2f} with a standard error of {stats.sem(spoilt):.2f}, where it was
{gains.mean():.2f} with {stats.sem(gains):.2f}. So it is noisier, but not biased: the shift has a
standard error of its own, {stats.sem(spoilt - gains):.2f}, and averages 0 over many trials.
Randomisation makes the estimate right, and the predictions only make it precise. With none, this is
plain inverse-probability weighting.
""")
