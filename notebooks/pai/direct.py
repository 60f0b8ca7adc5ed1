# ---
# jupyter:
#   book:
#     quick:
#       repeats: 2
#       trials: 3
#     seconds: 20
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Can we learn a better rule?
#
# The advanced pipeline predicts the outcome in each arm and subtracts. Most of each model is
# prognosis, which should cancel. Its estimation errors do not, so the difference is largely noise.
# The **direct** pipeline, the default in this book's reports, models the advantage itself.

# %% tags=["parameters"]
patients: int = 614  # the size of each simulated trial
trials: int = 40  # simulated trials per kind of effect
repeats: int = 10
seed: int = 0
n_jobs: int = -1  # processes to use; -1 is all

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from pai_adapt import evaluate_pai, fit_rule, simulate_trial
from pai_adapt.notebook import say, show, show_agreement, show_table, start, verdict_text
from pai_adapt.plots import BLUE, GREY, RED, WIDTH, one_legend
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_predict
from sklearn.tree import DecisionTreeRegressor

settings = start(globals(), patients=(100, 100_000), trials=(2, 10_000))

# %% [markdown]
# ## The idea
#
# Write the outcome as a prognosis $\mu(x)$ that all arms share, less a benefit $\tau(x)$ of arm B,
# where $x$ are the predictors, $W$ is the arm received and $e$ is the chance of receiving B:
#
# $$\begin{aligned}
# Y &= \mu(x) - C\,\tau(x) + \text{noise}, \\
# C &= \mathbf{1}[W = \text{B}] - e.
# \end{aligned}$$
#
# First fit $\mu$ to all patients. Then regress what is left on the centred arm $C$ times the
# predictors. This is the R-learner of Nie and Wager (2021). We try it on a large simulated trial in
# which B suits younger patients with high anxiety sensitivity (`asi`). Predictors that change the
# effect in this way are *moderators*. We use the trial's four continuous predictors.

# %%
large = simulate_trial((3000, 3000), individual_sd=6, n_predictors=5, missing=0, seed=seed)
predictors = ["hama_pre", "age", "bdi", "asi"]


def residuals_and_centred_arm(table):
    prognosis = cross_val_predict(LinearRegression(), table[predictors], table["hama_post"], cv=5)
    given_b = table["arm"] == "B"
    return table["hama_post"] - prognosis, given_b - given_b.mean()


residuals, centred_arm = residuals_and_centred_arm(large.table)
X = large.table[predictors]
X = ((X - X.mean()) / X.std()).assign(average=1.0)
benefit = LinearRegression(fit_intercept=False).fit(X.mul(centred_arm, axis=0), -residuals)

# %% [markdown]
# The coefficients are those of $\tau$: the advantage of B on average, and its change per SD of each
# predictor. The helper shrinks them, so it does not match exactly. In a trial this large, the
# slopes of its predictions must come within half a point of ours.

# %%
advice = fit_rule(large.trial, "direct").recommend(large.table)
helper = LinearRegression(fit_intercept=False).fit(X, advice["predicted_A"] - advice["predicted_B"])
show_agreement(
    dict(zip(X, zip(benefit.coef_, helper.coef_, strict=True), strict=True)),
    "The advantage of B in the simulated trial, in HAM-A points.",
    digits=1,
    tolerance=0.5,
)

# %% [markdown]
# ## What the helper adds
#
# With $\tau$ in a model of its own, we can shrink it hard without shrinking the prognosis, and
# leave the average effect alone. A trial of ordinary size needs that.
#
# We do not know the shape of $\tau$ in advance either. So no predictor is dropped, and the model
# gets lines, bends, steps, each level of a category, products and pairs of conditions, the gap
# between closely correlated scales, and the prognosis itself. A second pass tries a third
# condition on the best pairs, and a smooth surface over the three leading predictors. The model
# averages over two explanations: many small effects, as in ridge regression, and a few large ones
# (Wang et al. 2020). Each is weighted by how well it accounts for the training data. If the data
# clearly favour one effect for all, the rule gives everyone the better arm.
#
# A risk, or a time as a share of the horizon, is modelled on the log-odds scale, so no prediction
# is impossible. There, a term may be only as large as the events behind it allow.
#
# ## One trial
#
# In this simulated trial the advantage of B jumps once anxiety sensitivity passes a cut-off.

# %%
sizes = patients // 2, patients - patients // 2
design = {"n_predictors": 40, "missing": 0}
effect = {"individual_sd": 4, "shape": "step"}
simulated = simulate_trial(sizes, seed=[seed, 0], **effect, **design)
newcomers = simulate_trial((200, 200), seed=[seed, 1], **effect, **design)
rules = {name: fit_rule(simulated.trial, name, seed) for name in ["advanced", "direct"]}

# %% tags=["hide-input"]
truth = (newcomers.expected["A"] - newcomers.expected["B"]).set_axis(newcomers.table["asi"])
figure, panels = plt.subplots(1, 2, figsize=(WIDTH, 3.2), sharey=True)
for ax, (name, rule) in zip(panels, rules.items(), strict=True):
    advice = rule.recommend(newcomers.table)
    ax.plot(
        truth.index,
        advice["predicted_A"] - advice["predicted_B"],
        ".",
        color=BLUE,
        alpha=0.5,
        label="predicted",
    )
    ax.plot(truth.sort_index(), color="black", linewidth=1.2, label="true")
    ax.set(title=name, xlabel="Anxiety sensitivity")
panels[0].set_ylabel("Advantage of B (points)")
show(one_legend(figure), "Predicted advantages for 400 new simulated patients.")

# %% [markdown]
# ## Many trials
#
# Because the truth is known, we can measure a rule's **regret**: the points that a patient loses,
# on average, by following it and not getting their truly best arm. Zero is perfect.

# %%
kinds = {
    "one arm better for all": {"average_effect": 3},
    "two linear moderators": {"individual_sd": 4},
    "many small moderators": {"individual_sd": 4, "shape": "dense"},
    "a binary moderator": {"individual_sd": 4, "shape": "binary"},
    "a step": effect,
}
rows = []
for kind, truth in kinds.items():
    future = simulate_trial((500, 500), seed=[seed, 1], **truth, **design)
    for k in range(trials):
        trial = simulate_trial(sizes, seed=[seed, 2, k], **truth, **design).trial
        for name in rules:
            chosen = fit_rule(trial, name).recommend(future.table)["recommended"]
            regret = future.regret((chosen == "B").to_numpy(dtype=int))
            rows.append((kind, name, regret, chosen.nunique() == 1))
regrets = pd.DataFrame(rows, columns=["kind", "pipeline", "regret", "one_arm"])

# %% tags=["hide-input"]
figure, ax = plt.subplots()
look = {"palette": [RED, BLUE], "markers": ["s", "o"], "linestyle": "none", "dodge": 0.25}
sns.pointplot(regrets, x="regret", y="kind", hue="pipeline", errorbar=("se", 2), ax=ax, **look)
ax.axvline(0, color=GREY, linewidth=0.8)
ax.set(xlabel="Regret (HAM-A points)", ylabel="")
show(
    one_legend(figure),
    f"Mean regret ± 2 SE over {trials} simulated trials of {patients} patients per row.",
)
mean = regrets.groupby("pipeline")["regret"].mean()
fallback = regrets.query("kind == 'one arm better for all'").groupby("pipeline")["one_arm"].mean()

# %%
say(f"""
Over these kinds of effect the mean regret is {mean["direct"]:.2f} points for direct and
{mean["advanced"]:.2f} for advanced. When one arm is better for all, direct gives everyone one arm
in {fallback["direct"]:.0%} of trials, and advanced in {fallback["advanced"]:.0%}.
""")

# %% [markdown]
# These shapes are among those that the direct model looks for. The
# [benchmarks](../../book/benchmarks.md#regret) repeat the comparison on real patients' predictors,
# against a causal forest and a Bayesian causal forest.
#
# ## Using a rule
#
# First ask whether the rule helps, by cross-validation. Only then apply it to new patients.
# Where the interval of a patient's advantage includes 0, the trial cannot say which arm is better
# for them.

# %%
result = evaluate_pai(simulated.trial, "direct", repeats=repeats, seed=seed, n_jobs=n_jobs)
advice = rules["direct"].recommend(newcomers.table.head(4))

# %%
shown = ["recommended", "advantage", "advantage_low", "advantage_high"]
show_table(advice[shown], "Four new simulated patients, with 90% intervals, in HAM-A points.", 1)
say(f"> {verdict_text(result)}")

# %% [markdown]
# ## What to conclude
#
# Model the difference, not the two outcomes, and let the data decide how much to personalise. A
# rule that can say "the same for everyone" loses little when that is the truth. The price is that
# in a very small trial it may dismiss a real but faint effect.
#
# ## Exercises
#
# **1.** A new patient has no anxiety-sensitivity score. What does the rule do?

# %% tags=["solution"]
blank = rules["direct"].recommend(newcomers.table.head(4).assign(asi=float("nan")))
show_table(
    blank[[*shown, "n_missing"]],
    "The same four patients without that score.",
    digits=1,
)
say("""
It predicts the score from the patient's other answers and counts the gap in `n_missing`. No random
draw is involved, so the same patient always gets the same advice. The interval allows for the
gap, so it is wider where the missing score matters. Then it is worth measuring.
""")

# %% [markdown]
# **2. Change the method.** Any regression can learn $\tau$, from the residuals divided by the
# centred arm. On the trial with a step, try a straight line and a tree with one split.

# %% tags=["solution"]
residuals, centred_arm = residuals_and_centred_arm(simulated.table)
regret = {}
for name, model in {"line": LinearRegression(), "tree": DecisionTreeRegressor(max_depth=1)}.items():
    model.fit(simulated.table[predictors], -residuals / centred_arm, centred_arm**2)
    regret[name] = newcomers.regret(np.where(model.predict(newcomers.table[predictors]) > 0, 1, 0))
say(f"""
In new patients the regret is {regret["line"]:.2f} with the line and {regret["tree"]:.2f} with the
tree. The tree has the right shape here, and would have the wrong one in the first trial. That is
why the helper offers both.
""")
