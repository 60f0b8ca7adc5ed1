# ---
# jupyter:
#   book:
#     quick:
#       repeats: 3
#     seconds: 10
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Where the two papers meet
#
# Both halves of this book tell one story. A model makes a promise, computed from its own
# predictions, and outcomes show how much of it is kept. This chapter draws an ADAPT curve for a
# treatment rule, and finds the PAI's usual statistics on it.

# %% tags=["parameters"]
average_effect: float = 2.0  # points by which B is better on average, in both simulated trials
individual_sd: float = 6.0  # SD of B's advantage between patients, where they differ
pipeline: str = "advanced"  # advanced, mixed or direct
repeats: int = 20
seed: int = 0
n_jobs: int = -1  # processes to use; -1 is all

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from pai_adapt import benefit_curve, evaluate_pai, load_data, stand_in
from pai_adapt.notebook import say, show, show_agreement, show_table, start
from pai_adapt.plots import BLUE, GREY, RED, WIDTH, line, one_legend

settings = start(
    globals(),
    average_effect=(0, 15),
    individual_sd=(1, 15),
    pipeline=["advanced", "mixed", "direct"],
)

# %% [markdown]
# ## From risk to benefit
#
# Suppose that B costs more effort than A, and is worth it only for a benefit of at least
# $\delta$ = 2 points. A patient whose predicted benefit $\hat\tau$ is 5 points gets B, and the
# right decision is worth 3. One with a predicted benefit of 1 gets A, and the right decision is
# worth 1. That is $|\hat\tau - \delta|$: the ADAPT index, with benefit in place of risk.
#
# | | Risk model | Treatment rule |
# |---|---|---|
# | Prediction | risk $p$ | benefit $\hat\tau$ |
# | Threshold | $t$ | least benefit worth having, $\delta$ |
# | What happened | outcome $y$ | score $\Delta$ |
# | Predicted ADAPT | mean of $\lvert p - t \rvert$ | mean of $\lvert \hat\tau - \delta \rvert$ |
# | Observed ADAPT | mean of $\pm(y - t)$ | mean of $\pm(\Delta - \delta)$ |
# | Null model | $\lvert \pi - t \rvert$ | $\lvert \text{mean } \Delta - \delta \rvert$ |
#
# The sign is + for patients above the threshold, and $\Delta = \Gamma(\text{A}) - \Gamma(\text{B})$
# comes from the scores in [the chapter on the gain](../pai/gain.ipynb). Here is one repetition in a
# simulated trial in which patients differ.

# %%
trial = stand_in(
    "Protect-AD", seed, average_effect=average_effect, individual_sd=individual_sd
).trial
once = evaluate_pai(trial, pipeline, repeats=1, seed=seed, n_jobs=1)
predicted = once.patients[["predicted_A", "predicted_B"]].to_numpy()
received = pd.get_dummies(trial.treatment).to_numpy()
scores = predicted + received * (trial.outcome.to_numpy()[:, None] - predicted) / 0.5
promised = predicted[:, 0] - predicted[:, 1]
delivered = scores[:, 0] - scores[:, 1]


def adapt(promised, delta):
    sign = np.where(promised > delta, 1, -1)
    return {
        "predicted": np.mean(sign * (promised - delta)),
        "observed": np.mean(sign * (delivered - delta)),
    }


helper = benefit_curve(once, [2]).iloc[0]
show_agreement(
    {f"{kind} ADAPT": (value, helper[kind]) for kind, value in adapt(promised, 2).items()},
    "One repetition in the simulated trial at δ = 2, in HAM-A points.",
)

# %% [markdown]
# Now the whole curves over all repetitions, beside a trial in which B suits everyone equally.

# %%
truths = {"One effect for all": 0.0, "Patients differ": individual_sd}
results = {
    name: evaluate_pai(
        stand_in("Protect-AD", seed, average_effect=average_effect, individual_sd=sd).trial,
        pipeline,
        repeats=repeats,
        seed=seed,
        n_jobs=n_jobs,
    )
    for name, sd in truths.items()
}

# %% tags=["hide-input"]
deltas = average_effect + np.linspace(-6, 6, 49)
figure, panels = plt.subplots(1, 2, figsize=(WIDTH, 3.2), sharey=True)
for ax, (name, result) in zip(panels, results.items(), strict=True):
    curve = benefit_curve(result, deltas)
    ax.plot(deltas, curve["null"], color=GREY, linewidth=1, label="one arm for all")
    ax.fill_between(deltas, curve["low"], curve["high"], color=BLUE, alpha=0.15, linewidth=0)
    for k, kind in enumerate(["observed", "predicted"]):
        ax.plot(deltas, curve[kind], label=kind, **line(k))
    ax.set(title=name, xlabel="Least benefit δ", ylabel="ADAPT (HAM-A points)")
    ax.label_outer()
show(one_legend(figure), "ADAPT for treatment benefit in two simulated trials, with 90% intervals.")
left = benefit_curve(results["One effect for all"], deltas)

# %%
say(f"""
On the left there is nothing to personalise, yet the predicted curve rises as much as
{(left["predicted"] - left["null"]).max():.1f} points above the V of the null model. Noise in the
predictions counts as promise, just as overconfidence did for risks.
""")

# %% [markdown]
# ## The PAI statistics are points on these curves
#
# At $\delta = 0$, predicted ADAPT is the *mean absolute PAI* that studies report. Observed ADAPT
# is, in expectation and with 1:1 allocation, the difference between the non-optimal and optimal
# groups. And half its height above the null model is the rule's gain over the better fixed arm.

# %% tags=["hide-input"]
points = {}
for name, result in results.items():
    at_zero = benefit_curve(result, [0]).iloc[0]
    points[name] = {
        "predicted ADAPT": at_zero["predicted"],
        "mean |PAI|": result.measures["mean_abs_pai"],
        "observed ADAPT": at_zero["observed"],
        "non-optimal − optimal": result.measures["difference"],
        "null model": at_zero["null"],
        "(observed − null) / 2": (at_zero["observed"] - at_zero["null"]) / 2,
        "gain over the better fixed arm": result.arms["gain"].min(),
    }
show_table(pd.DataFrame(points), "The two simulated trials at δ = 0, in HAM-A points.")

# %% [markdown]
# This is why the paper's test can be fooled. It compares observed ADAPT with zero, where the fair
# comparison is with the null model, which already scores the average effect. The last row picks the
# better arm with hindsight, so it equals the gain that we report only when every training fold
# picks that arm.
#
# ## Promised and delivered, in the literature
#
# Some studies in [the review](../pai/review.ipynb) report both numbers.

# %% tags=["hide-input"]
both = load_data("review/effects").dropna(subset=["mean_abs_pai", "mean_difference"])
both = both.assign(kept=both["mean_difference"] / both["mean_abs_pai"]).sort_values("kept")
figure, ax = plt.subplots()
ax.hlines(both["study"], both["mean_abs_pai"], both["mean_difference"], color=GREY, linewidth=0.8)
ax.plot(both["mean_abs_pai"], both["study"], "s", color=RED, label="promised: mean |PAI|")
ax.plot(
    both["mean_difference"], both["study"], "o", color=BLUE, label="delivered: group difference"
)
ax.set(xlabel="Points on each study's scale", xlim=(0, None))
show(one_legend(figure, 1), "Published values. Scales differ, so compare within a row only.")

# %%
say(f"""
Of these {len(both)} analyses, {(both["kept"] < 1).sum()} promised more than they delivered. The
median one delivered {both["kept"].median():.0%} of its promise, and in most of them leakage will
have flattered even that.
""")

# %% [markdown]
# ## What to conclude
#
# Whether a model predicts a risk or a benefit, three rules decide if it improves decisions.
#
# 1. Score it on patients who had no part in building it.
# 2. Score it on what happened to them, not on what it predicted.
# 3. Compare it with the best that can be done without it.
#
# ## Exercises
#
# **1.** Where patients differ, let B be worth its effort only for a benefit of 4 points or more.
# Does the rule still beat one arm for all?

# %% tags=["solution"]
point = benefit_curve(results["Patients differ"], [4]).iloc[0].round(1)
say(f"""
Observed ADAPT is {point["observed"]:.1f} (90% interval {point["low"]:.1f} to {point["high"]:.1f}),
and one arm for all scores {point["null"]:.1f}. The estimated gain is half the difference:
{(point["observed"] - point["null"]) / 2:.2f} points per patient, net of the effort. The interval is
for the curve, not for this difference, since the null model's score is an estimate too.
""")

# %% [markdown]
# **2. Change the method.** Triple the predicted benefits of the single repetition. At δ = 0, what
# happens to the promise, and to the delivery?

# %% tags=["solution"]
before, after = adapt(promised, 0), adapt(3 * promised, 0)
say(f"""
Predicted ADAPT, the mean |PAI|, goes from {before["predicted"]:.2f} to {after["predicted"]:.2f}.
Observed ADAPT was {before["observed"]:.2f} and is {after["observed"]:.2f}, because no
recommendation has changed. A mean |PAI| measures a model's confidence, not its use.
""")
