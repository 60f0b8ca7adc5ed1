# ---
# jupyter:
#   book:
#     quick:
#       live_trials: 2
#     seconds: 25
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Which choice inflates the PAI?
#
# The traditional pipeline breaks two rules at once: it uses leave-one-out validation, and it
# leaks. Two real trials cannot tell which matters, so Meinke and colleagues call for a simulation
# study. This is that study.

# %% tags=["parameters"]
patients: int = 300  # the trial size for the first figure and the tables: 150, 300 or 600
live_trials: int = 15  # simulated trials to rerun now, as a check on the stored results
n_jobs: int = -1  # processes to use; -1 is all
scheduler: str = ""  # the address of a Dask scheduler to run on

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from pai_adapt import (
    NAMED_CELLS,
    PerArmModel,
    Pipeline,
    Scenario,
    evaluate_pai,
    load_data,
    on_cluster,
    run_study,
    summarise,
)
from pai_adapt.notebook import say, show, show_agreement, show_table, start
from pai_adapt.plots import GREY, MARKERS, WIDTH, line, one_legend

settings = start(globals(), patients=[150, 300, 600], live_trials=(2, 250))

# %% [markdown]
# ## Score one trial
#
# In a simulated trial we know each patient's expected outcome under both arms. So we can set what
# a pipeline reports beside the truth about its advice. The true *d* is the one that the same advice
# would show in endless new patients, and the *bias* is the reported *d* minus that. *Regret* is the
# points lost per patient against their truly best arm.


# %%
def score(simulated, pipeline):
    result = evaluate_pai(simulated.trial, pipeline, repeats=1, n_jobs=1)
    truth, advised_b = simulated.expected, result.patients["recommended"] == "B"
    followed = truth["B"].where(advised_b, truth["A"])
    opposite = truth["A"].where(advised_b, truth["B"])
    true_d = (opposite - followed).mean() / np.sqrt(simulated.potential.var().mean())
    return {
        "d_bias": result.measures["cohens_d"] - true_d,
        "regret": (followed - truth.min(axis=1)).mean(),
    }


scenario = Scenario(patients, ("advanced",), trials=1, individual_sd=4, n_predictors=20, repeats=1)
ours = score(scenario.simulate(0), "advanced")
helper = run_study([scenario], n_jobs=1).iloc[0]
show_agreement(
    {
        "bias of d": (ours["d_bias"], helper["d_bias"]),
        "regret": (ours["regret"], helper["regret"]),
    },
    "The advanced pipeline in one simulated trial in which patients differ.",
)

# %% tags=["hide-input"]
stored = load_data("pai/simulation_factorial")
stored["truth"] = "arms equal"
stored.loc[stored["average_effect"] > 0, "truth"] = "one arm better"
stored.loc[stored["individual_sd"] > 0, "truth"] = "patients differ"
crossed = stored.query("pipeline != 'direct'").copy()
factors = ["validation", "leakage", "model", "selector"]
crossed[factors] = crossed["pipeline"].str.split(" | ", regex=False, expand=True)

# %% [markdown]
# ## The design
#
# The study repeats that over many trials. Four choices are crossed, which gives 24 pipelines built
# from the same steps. The direct pipeline runs beside them.
#
# | Choice | Levels |
# |---|---|
# | Validation | 3 × 5-fold; leave-one-out |
# | Leakage | none; imputation, pruning and scaling ("preprocessing"); those and selection |
# | Model | one regression with interactions; one ridge regression per arm |
# | Selector | stepwise; elastic net |
#
# Every pipeline sees the same simulated trials, with 20 predictors, 4% missing values and an
# outcome SD of 8. There are three truths: the arms are equal; one is better by 3 points for all; or
# patients differ, with individual effects of SD 4 through two predictors.

# %% tags=["remove-input"]
counts = stored.groupby("n")["trials"].first()
say(f"""
Each truth was simulated {", ".join(f"{k} times with {n} patients" for n, k in counts.items())}.
The results are stored with the book; `pai-adapt simulate --output-dir data/pai` recomputes them.
""")

# %% [markdown]
# ## False positives when the arms are equal

# %% tags=["hide-input"]
null = crossed.query("truth == 'arms equal'")
figure, panels = plt.subplots(3, 1, figsize=(WIDTH, 5.4), sharex=True)
for ax, (leakage, cells) in zip(
    panels, null.query("n == @patients").groupby("leakage"), strict=True
):
    for number, (validation, rows) in enumerate(cells.groupby("validation")):
        heights = [k + 0.24 * number - 0.12 for k in range(len(rows))]
        look = {"fmt": MARKERS[number], "color": line(number)["color"], "label": validation}
        ax.errorbar(100 * rows["paper_test"], heights, xerr=200 * rows["paper_test_se"], **look)
    ax.set_yticks(range(len(rows)), rows["model"] + ", " + rows["selector"].str.replace("_", " "))
    ax.axvline(5, color=GREY, linestyle="--", linewidth=1)
    ax.set(title=f"Leakage: {leakage}")
panels[2].set(xlabel="Paper's test significant (%)", xlim=(0, None))
show(
    one_legend(figure),
    f"False positives ± 2 Monte Carlo SE with {patients} simulated patients. Dashes mark 5%.",
)

effect = null.groupby(["leakage", "validation"])[["paper_test", "d_bias"]].mean()
show_table(
    effect.set_axis(["false-positive rate", "bias of d"], axis=1),
    "Arms equal: means over models, selectors and trial sizes.",
    digits=2,
)
rate = effect["paper_test"]

# %%
say(f"""
Start from k-fold validation without leakage, at {rate["none", "k-fold"]:.0%}. Switching to
leave-one-out gives {rate["none", "leave-one-out"]:.0%}. Leaking imputation and scaling gives
{rate["preprocessing", "k-fold"]:.0%}. Leaking selection gives
**{rate["selection", "k-fold"]:.0%}**, and both faults together
{rate["selection", "leave-one-out"]:.0%}.
""")

# %% [markdown]
# ## Bias of *d*
#
# Here are the four named pipelines, under each truth.

# %% tags=["hide-input"]
named = stored.assign(pipeline=stored["pipeline"].map(NAMED_CELLS)).dropna(subset="pipeline")
figure, panels = plt.subplots(1, 3, figsize=(WIDTH, 3.2), sharey=True)
for ax, (truth, cells) in zip(panels, named.groupby("truth"), strict=True):
    for number, (pipeline, rows) in enumerate(cells.groupby("pipeline")):
        look = {"marker": MARKERS[number], "label": pipeline, **line(number)}
        ax.errorbar(rows["n"], rows["d_bias"], 2 * rows["d_bias_se"], **look)
    ax.axhline(0, color=GREY, linewidth=0.8)
    ax.set(title=truth.capitalize(), xlabel="Patients", xticks=counts.index)
panels[0].set_ylabel("Bias of Cohen's d")
show(one_legend(figure, 2), "Bias of d ± 2 Monte Carlo SE, in simulated trials.")

# %% [markdown]
# ## Power and regret
#
# A significant result is power only where patients differ; elsewhere it misleads.
# For the paper's test we average the share of significant repetitions.


# %% tags=["hide-input"]
def with_errors(cells: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    labels = {
        "paper_test": "paper's test",
        "gain_test": "gain test",
        "d_bias": "bias of d",
        "regret": "regret",
    }
    table = cells[keys].copy()
    for key, label in labels.items():
        pairs = cells[[key, f"{key}_se"]].to_numpy()
        table[label] = [
            None if pd.isna(x) else f"{x:z.2f} ({se:.2f})".replace("-", "−") for x, se in pairs
        ]
    return table.sort_values(keys)


caption = (
    f"Simulated trials of {patients} patients: means (Monte Carlo SE); tests as shares significant."
)
show_table(with_errors(named.query("n == @patients"), ["truth", "pipeline"]), caption)

regret = named.query("n == @patients").set_index(["truth", "pipeline"])["regret"]

# %%
say(f"""
When one arm is better for all, direct has a regret of {regret["one arm better", "direct"]:.2f},
against {regret["one arm better", "advanced"]:.2f} for advanced. With two linear moderators among
only 20 predictors, which is what the paper's models assume, it has
{regret["patients differ", "direct"]:.2f} against {regret["patients differ", "advanced"]:.2f}.

Where patients differ, traditional has a regret of {regret["patients differ", "traditional"]:.2f}
and mixed of {regret["patients differ", "mixed"]:.2f}. The first learns from nearly all patients and
the second from four fifths. Fitted to a whole trial they give the same rule: leakage spoils the
test of a rule, not the rule.

The full table is folded below. It has no gain test for leave-one-out,
whose training sets are too alike for that test's standard error.
""")

# %% tags=["remove-input"]
cells = with_errors(crossed, ["truth", "n", *factors])
show_table(cells, "Every cell of the simulated design.", folded=True)

# %% [markdown]
# ## A live check
#
# Stored results can go stale, so we rerun the first few trials of one scenario now.

# %% tags=["hide-input"]
first = Scenario(150, tuple(NAMED_CELLS), live_trials, n_predictors=20, missing=0.04)
with on_cluster(scheduler):
    live = run_study([first], n_jobs)
same = "n == @first.n and average_effect == 0 and individual_sd == 0"
kept = stored.query(same).set_index("pipeline")
kept_first = load_data("pai/simulation_first_trials").query(f"study == 'factorial' and {same}")
check = pd.DataFrame(
    {
        "first trial, live": live.query("trial == 0").set_index("pipeline")["d"],
        "first trial, stored": kept_first.set_index("pipeline")["d"],
        "mean, live": summarise(live).set_index("pipeline")["d"],
        "mean, stored": kept["d"],
        "SE of the live mean": kept["d_se"] * np.sqrt(kept["trials"] / live_trials),
    }
).loc[list(NAMED_CELLS)]
show_table(
    check.rename(NAMED_CELLS), f"Cohen's d with equal arms and {first.n} simulated patients.", 3
)
unchanged = np.allclose(check["first trial, live"], check["first trial, stored"], atol=0.005)
gap = (check["mean, live"] - check["mean, stored"]).abs() / check["SE of the live mean"]

# %%
say(f"""
The first trial {"gives the stored values" if unchanged else "**differs: the store is stale**"}.
The live means rest on the first {live_trials} of the {kept["trials"].max()} stored trials, so they
need match only when all are rerun. Until then chance moves them, here by at most {gap.max():.1f}
standard errors.
""")

# %% [markdown]
# ## What to conclude
#
# **Leaky selection causes the inflation.** Leaking imputation and scaling does next to nothing
# here, since those steps never see the outcome; that could differ with far more missing data.
# Leave-one-out does not push *d* upwards, but it makes *d* more erratic, so the paper's test
# rejects more often. Even the sound pipelines exceed 5% on that test, which treats the patients'
# predictions as independent. So keep selection inside the fold, prefer repeated k-fold, and judge
# the result by the gain. [The next chapter](power.ipynb) asks how many patients that takes.
#
# ## Exercises
#
# **1.** Does a larger trial cure leaky selection?

# %% tags=["solution"]
leaky = named.query("pipeline == 'traditional' and truth == 'arms equal'").set_index("n")
show_table(
    leaky[["d_bias", "paper_test"]].set_axis(["bias of d", "false-positive rate"], axis=1),
    "The traditional pipeline in simulated trials with equal arms.",
)
say("""
The bias shrinks, but so does the standard error that it is judged against. The false-positive rate
stays far above 5%.
""")

# %% [markdown]
# **2. Change the method.** Add a pipeline that the study lacks: the elastic net's selection,
# followed by plain least squares in place of the ridge regression. Does the ridge penalty matter?

# %% tags=["solution"]
rivals = {"ridge": "advanced", "least squares": Pipeline(PerArmModel(regressor="ols"))}
regrets = pd.DataFrame(
    {name: score(scenario.simulate(k), pipeline)["regret"] for name, pipeline in rivals.items()}
    for k in range(live_trials)
)
say(f"""
Over {live_trials} simulated trials, the mean regret is {regrets["ridge"].mean():.2f} with it and
{regrets["least squares"].mean():.2f} without. Beside sums of squares over so many patients, a
penalty of 1 is slight.
""")
