# ---
# jupyter:
#   book:
#     quick:
#       trials: 6
#     search:
#     - sample size
#     - power
#     seconds: 110
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Sample size: how many patients does a PAI study need?
#
# A PAI study spends its patients twice: to learn a rule, and to show that it helps. No formula
# covers the first, so we simulate the whole study. Set the parameters to the trial that you plan.
# Effects are in SDs of the outcome.

# %% tags=["parameters"]
individual_effect: float = 0.5  # the SD of the treatment effect between patients
average_effect: float = 0.0  # by how much one arm is better on average
shape: str = "linear"  # linear (two moderators), dense, binary or step
n_predictors: int = 20  # candidate predictors, from 5 to 57
allocation: str = "1:1"
sizes: str = "150,300,450"  # total numbers of patients to try
pipeline: str = "direct"  # direct, simple, advanced or mixed
target_power: float = 0.8
trials: int = 100  # simulated trials per size
n_jobs: int = -1  # processes to use; -1 is all
scheduler: str = ""  # the address of a Dask scheduler to run on

# %%
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from pai_adapt import Scenario, evaluate_pai, on_cluster, run_study, summarise
from pai_adapt.notebook import say, show, show_agreement, show_table, start
from pai_adapt.plots import BLUE, GREY
from scipy import stats

settings = start(
    globals(),
    individual_effect=(0.01, 3),
    average_effect=(-3, 3),
    sizes=(40, 200_000),
    pipeline=["direct", "simple", "advanced", "mixed"],
    target_power=(0.5, 0.999),
    trials=(2, 100_000),
)

# %% [markdown]
# ## A floor: if the rule were known
#
# Suppose that individual effects are normal with SD $s$ and mean zero. A perfect rule moves half
# of the patients and gains $s/\sqrt{2\pi} \approx 0.4\,s$. In a 1:1 trial of $n$ patients, the
# standard error of the gain is about $\sigma\sqrt{2/n}$, where $\sigma$ is the SD of the outcome
# around its prediction. A one-sided test at 5% then needs
#
# $$n = 2\left(\frac{(z_{0.95} + z_{\text{power}})\,\sigma}{\text{gain}}\right)^2.$$


# %%
def patients_needed(gain: float, residual_sd: float = 0.9) -> float:
    return 2 * (stats.norm.ppf([0.95, target_power]).sum() * residual_sd / gain) ** 2


best_gain = individual_effect / np.sqrt(2 * np.pi)

# %%
say(f"""
With normal effects of $s$ = {individual_effect:g} and no average effect, a perfect rule gains
{best_gain:.2g} SDs.
With $\\sigma$ = 0.9, as in our simulated trials, showing that with {target_power:.0%} power takes
{patients_needed(best_gain):,.0f} patients.
""")

# %% [markdown]
# ## The full study, simulated
#
# A learnt rule gains less than a perfect one, and needs more patients. The floor is for normal
# effects, though: with a binary moderator or a step, a perfect rule gains up to $s/2$. Each
# simulated study uses 3 × 5-fold cross-validation, and counts as a success if its verdict is that
# the rule helps.

# %%
OUTCOME_SD = 8  # of the simulated trials, in points
scenarios = [
    Scenario(
        n,
        (pipeline,),
        trials,
        average_effect=average_effect * OUTCOME_SD,
        individual_sd=individual_effect * OUTCOME_SD,
        allocation=allocation,
        shape=shape,
        n_predictors=n_predictors,
    )
    for n in sorted({int(float(size)) for size in sizes.split(",") if size.strip()})
]


def simulate_study(scenario, number):
    trial = scenario.simulate(number).trial
    result = evaluate_pai(trial, pipeline, repeats=3, seed=number, n_jobs=1)
    return {"helps": result.verdict == "helps", "gain": result.measures["gain"]}


middle = scenarios[len(scenarios) // 2]
few = pd.DataFrame(simulate_study(middle, number) for number in range(min(trials, 10)))

# %% [markdown]
# Power is the share of successes. The helper runs the same loop for every size, on all cores.

# %%
with on_cluster(scheduler):
    studies = run_study(scenarios, n_jobs)
power = summarise(studies).set_index("n")

helper = studies.query("n == @middle.n").head(len(few))
show_agreement(
    {
        "share of successes": (few["helps"].mean(), helper["helps"].mean()),
        "mean estimated gain (points)": (few["gain"].mean(), helper["gain"].mean()),
    },
    f"The first {len(few)} simulated studies of {middle.n:,} patients.",
    digits=2,
)

# %% tags=["hide-input"]
figure, ax = plt.subplots()
ax.errorbar(power.index, 100 * power["helps"], 200 * power["helps_se"], marker="o", color=BLUE)
ax.axhline(100 * target_power, color=GREY, linestyle="--", linewidth=1)
ax.set(xlabel="Patients in all", ylabel="Power (%)", ylim=(0, 105))
show(figure, f"Power ± 2 Monte Carlo SE, from {trials} simulated trials at each size.")
table = power[["helps", "helps_se"]].set_axis(["power", "Monte Carlo SE"], axis=1)
table["true gain of the learnt rule (SDs)"] = power["true_gain"] / OUTCOME_SD
show_table(table, "The simulated studies.")
enough = power.index[power["helps"] >= target_power]
short = power.index[power.index < (enough[0] if len(enough) else np.inf)]
limits = [f"more than {size:,}" for size in short[-1:]]
limits += [f"at most {size:,}" for size in enough[:1]]
needed = " and ".join(limits)

# %%
say(f"""
With the {pipeline} pipeline and {n_predictors} candidate predictors, {target_power:.0%} power takes
**{needed} patients**. Where the power is close to the target, simulate more trials.
""")

# %% [markdown]
# ## What to conclude
#
# Individual effects of half an SD are large: as large as a medium treatment effect. Even they take
# hundreds of patients, and most studies in [the review](review.ipynb) had fewer than 300. An
# average effect makes it harder still, since fewer patients then gain from switching. Count only
# patients who will have an outcome, and fix a short list of predictors in advance.
#
# ## Exercises
#
# **1.** What happens to the floor if individual effects are half as large?

# %% tags=["solution"]
say(f"""
The gain halves, so the floor quadruples to about {4 * round(patients_needed(best_gain)):,}
patients. The rule also gets harder to learn; rerun this notebook with a smaller `individual_effect`
and larger `sizes` to see by how much.
""")

# %% [markdown]
# **2. Change the method.** At the middle size, learn the rule with another pipeline. How much
# power does the choice of method buy?

# %% tags=["solution"]
other = "direct" if pipeline == "advanced" else "advanced"
with on_cluster(scheduler):
    rival = run_study([replace(middle, pipelines=(other,))], n_jobs)["helps"]
say(f"""
In the same {trials} simulated trials of {middle.n:,} patients, the power is
{power.loc[middle.n, "helps"]:.0%} with {pipeline} and {rival.mean():.0%} with {other}. Plan the
sample size for the pipeline that you will use.
""")
