# ---
# jupyter:
#   book:
#     quick:
#       repeats: 2
#       trials: 3
#     seconds: 60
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
trials: int = 25  # simulated trials per kind of effect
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
from scipy.special import softmax
from sklearn.linear_model import LinearRegression, RidgeCV
from sklearn.model_selection import cross_val_predict
from sklearn.tree import DecisionTreeRegressor

settings = start(globals(), patients=(100, 100_000), trials=(2, 10_000))

# %% [markdown]
# ## Step 1: model the difference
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
# predictor. The helper fits other terms too, so its slopes can be larger or smaller than ours. In a
# trial this large, they must come within half a point.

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
# ## Step 2: shrink it
#
# A trial of ordinary size, with dozens of candidate predictors, cannot afford a free slope for
# each. Here is a simulated one in which the advantage of B jumps once anxiety sensitivity passes a
# cut-off. We standardise its numeric predictors, take out the prognosis, and keep 400 newcomers
# aside, whose true advantages we know.

# %%
sizes = patients // 2, patients - patients // 2
design = {"n_predictors": 40, "missing": 0}
effect = {"individual_sd": 4, "shape": "step"}
simulated = simulate_trial(sizes, seed=[seed, 0], **effect, **design)
newcomers = simulate_trial((200, 200), seed=[seed, 1], **effect, **design)
true_advantage = newcomers.expected["A"] - newcomers.expected["B"]

numbers = simulated.table[simulated.predictors].select_dtypes("number")
X, new_X = ((t[list(numbers)] - numbers.mean()) / numbers.std() for t in (numbers, newcomers.table))
y, given_b = simulated.table["hama_post"], simulated.table["arm"] == "B"
residual = (y - cross_val_predict(RidgeCV(np.logspace(0, 4)), X, y, cv=5)).to_numpy()
C = (given_b - given_b.mean()).to_numpy()

# %% [markdown]
# With $\tau$ in a model of its own, we can shrink it hard without shrinking the prognosis. Give
# each slope a normal prior around 0, and the average effect a prior so wide that it is left alone.
# That is ridge regression, and it has a closed form. It also yields each prediction's variance, and
# the *evidence*: the log of how probable the data are under that prior.


# %%
def explain(terms, new_terms, prior_sd):
    """The newcomers' advantages and their variances, and the evidence for these terms."""
    D, new = (np.column_stack([np.ones(len(t)), t]) for t in (terms, new_terms))
    D, sds = -C[:, None] * D, np.array([100] + [prior_sd] * (D.shape[1] - 1))
    precision = D.T @ D / residual.var() + np.diag(1 / sds**2)
    covariance = np.linalg.inv(precision)
    slopes = covariance @ D.T @ residual / residual.var()
    fit = slopes @ precision @ slopes - np.linalg.slogdet(precision).logabsdet
    return {
        "advantage": new @ slopes,
        "variance": (new @ covariance * new).sum(axis=1),
        "evidence": fit / 2 - np.log(sds).sum(),
    }


free, many_small = (explain(X, new_X, prior_sd) for prior_sd in (100, 0.5))

# %% [markdown]
# ## Step 3: offer other explanations
#
# Ridge regression expects many small effects. There may instead be one large one, along a line or
# as a step, or none at all. Each of these is the same regression with other terms.

# %%
cuts = [(name, cut) for name in X for cut in X[name].quantile(np.arange(1, 10) / 10).unique()]
explanations = {
    "no moderator": [explain(X[[]], new_X[[]], 0)],
    "many small effects": [many_small],
    "one line": [explain(X[name], new_X[name], 3) for name in X],
    "one step": [explain(X[name] > cut, new_X[name] > cut, 6) for name, cut in cuts],
}

# %% [markdown]
# ## Step 4: let the data weigh them
#
# Each kind of explanation starts with a quarter of our belief, shared among its members. That
# charges a step for having been picked from hundreds. Bayes' rule then multiplies each share by the
# probability of the data, and we average the predictions by the result.

# %%
fits = pd.DataFrame(
    {"kind": kind, "prior": 1 / 4 / len(members), **member}
    for kind, members in explanations.items()
    for member in members
)
fits["belief"] = softmax(np.log(fits["prior"]) + fits["evidence"])
advantages, variances = np.stack(fits["advantage"]), np.stack(fits["variance"])
averaged = fits["belief"].to_numpy() @ advantages

# %%
show_table(
    100 * fits.groupby("kind", sort=False)[["prior", "belief"]].sum(),
    "Belief in each kind of explanation, in per cent, before and after the simulated trial.",
    digits=0,
)

# %% [markdown]
# ## Step 5: an interval for each patient
#
# We are unsure of the slopes within each explanation, and unsure which explanation holds. The two
# variances add up.

# %%
variance = fits["belief"].to_numpy() @ (variances + (advantages - averaged) ** 2)
margin = 1.645 * np.sqrt(variance)

# %% [markdown]
# ## Beside the helper
#
# A rule gives B where the advantage is above 0. Because the truth is known, we can measure its
# **regret**: the points that a patient loses, on average, by following it and not getting their
# truly best arm. Zero is perfect.

# %%
rules = {name: fit_rule(simulated.trial, name, seed) for name in ["advanced", "direct"]}
advice = {name: rule.recommend(newcomers.table) for name, rule in rules.items()}
predicted = {
    "free slopes": free["advantage"],
    "ridge": many_small["advantage"],
    "averaged": averaged,
}
for name, table in advice.items():
    predicted[name] = (table["predicted_A"] - table["predicted_B"]).to_numpy()
regret = {name: newcomers.regret(1 * (values > 0)) for name, values in predicted.items()}

# %% tags=["hide-input"]
figure, panels = plt.subplots(2, 2, figsize=(WIDTH, 4.6), sharex=True, sharey=True)
asi = newcomers.table["asi"].to_numpy()
titles = {"ridge": "step 2", "averaged": "step 4", "advanced": "advanced", "direct": "direct"}
for ax, (name, title) in zip(panels.flat, titles.items(), strict=True):
    ax.plot(asi, predicted[name], ".", color=BLUE, alpha=0.5, label="predicted")
    ax.plot(true_advantage.set_axis(asi).sort_index(), color="black", linewidth=1.2, label="true")
    ax.set(title=title, xlabel="Anxiety sensitivity", ylabel="Advantage of B (points)")
    ax.label_outer()
show(one_legend(figure), "Predicted advantages for 400 new simulated patients.")

ours = (true_advantage - averaged).abs() <= margin
of_advised = true_advantage * np.where(advice["direct"]["recommended"] == "B", 1, -1)
low, high = advice["direct"][["advantage_low", "advantage_high"]].to_numpy().T

# %%
say(f"""
In this one trial, the regret is {regret["free slopes"]:.2f} points with free slopes,
{regret["ridge"]:.2f} after step 2 and {regret["averaged"]:.2f} after step 4. The helper's direct
pipeline has {regret["direct"]:.2f}, and the advanced one {regret["advanced"]:.2f}.

Our 90% intervals are {2 * margin.mean():.1f} points wide on average, and hold the truth for
{ours.mean():.0%} of the newcomers. The helper's are {(high - low).mean():.1f} wide, and hold it for
{of_advised.between(low, high).mean():.0%}. Ours assume that the true shape is on our short
list, as it is here. The patients of one trial share its luck, so these shares swing widely; the
[benchmarks](../../book/benchmarks.md#patients-intervals) average many.
""")

# %% [markdown]
# The helper takes the same five steps, with more on offer:
#
# 1. Its prognosis is itself built by steps 2 to 4, and is fitted in turn with $\tau$.
# 2. It tries several sizes of prior, and weighs them like the other explanations.
# 3. It allows up to six large effects at once (Wang et al. 2020). Besides lines and steps, they may
#    be bends, levels of a category, products, up to three conditions together, the gap between two
#    correlated scales, or the prognosis itself. A smooth surface is a further explanation.
# 4. If the data clearly favour no moderator, it gives everyone the better arm.
# 5. Its intervals also allow for shapes that no term has, and for values that were filled in.
#
# A risk, or a time as a share of the horizon, is modelled on the log-odds scale, so no prediction
# is impossible. There, a term may be only as large as the events behind it allow.

# %% [markdown]
# ## Many trials
#
# One trial proves little. So we compare the two pipelines in many, for five kinds of effect.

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

# %% tags=["remove-input"]
shown = ["recommended", "advantage", "advantage_low", "advantage_high"]
show_table(advice[shown], "Four new simulated patients, with 90% intervals, in HAM-A points.", 1)

# %%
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
