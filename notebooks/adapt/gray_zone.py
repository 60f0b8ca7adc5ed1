# ---
# jupyter:
#   book:
#     quick:
#       runs: 400
#     search:
#     - gray zone
#     - grey zone
#     seconds: 15
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The gray zone: which new marker is worth adding?
#
# A baseline model is sure about some patients and undecided about others. Those in between are its
# *gray zone*. An ordinary marker adds the same to everyone's log odds. A *gray-zone resolving*
# marker adds more, but only for the undecided. Lee and Wu's third example compares the two on
# simulated patients.

# %% tags=["parameters"]
runs: int = 10_000
patients: int = 500  # to fit on, and as many again to validate on
seed: int = 0

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from pai_adapt import adapt_curve
from pai_adapt.notebook import say, show, show_agreement, show_table, start
from pai_adapt.plots import GREY, WIDTH, line, one_legend, plot_adapt
from scipy.special import expit
from scipy.stats import rankdata

settings = start(globals(), runs=(200, 1_000_000), patients=(200, 20_000))

# %% [markdown]
# ## The simulated patients
#
# The scheme is that of Wu and Lee (2014), as documented in Sahrmann's replication. Each patient has
# a standard normal baseline score $S$ and two yes-or-no markers, $M_1$ and $M_2$. Each marker is
# present with probability 0.85 if $S > 0$ and 0.75 otherwise. The true risk $p$ follows
#
# $$\begin{aligned}
# \operatorname{logit} p = {} & -3 + 2S + 1.5\,M_1 \\
# & + 2.2\,K(S)\,M_2.
# \end{aligned}$$
#
# The weight $K(S) = e^{-S^2/0.5}$ is 1 in the middle of the score and fades to 0 at both ends. So
# $M_1$ adds the same for everyone only on the log-odds scale. As a risk, its step too is largest
# for patients near one half, but it fades more slowly.

# %% tags=["hide-input"]
score = np.linspace(-2.5, 2.5, 200)
boost = 2.2 * np.exp(-(score**2) / 0.5)
both = expit(-1.5 + 2 * score + boost)
figure, ax = plt.subplots()
ax.plot(score, both - expit(-3 + 2 * score + boost), label="M1, ordinary", **line(1))
ax.plot(score, both - expit(-1.5 + 2 * score), label="M2, gray-zone resolving", **line(2))
ax.set(xlabel="Baseline score (SDs)", ylabel="Risk added by the marker")
show(
    one_legend(figure),
    "What each marker adds to the true risk of a simulated patient who has the other.",
)

# %% [markdown]
# We fit three logistic models: the baseline model **B** (the paper's name) on $S$ alone, **B +
# M1**, and **B + M2**, which uses the term $K(S)\,M_2$. That last form is our inference. It
# reproduces the figure that the paper describes, and adding plain $M_2$ does not. Each model is
# fitted to one sample and scored on another. Here is one run.

# %%
rng = np.random.default_rng(seed)


def draw(n):
    score = rng.standard_normal(n)
    m1, m2 = 1.0 * (rng.random((2, n)) < np.where(score > 0, 0.85, 0.75))
    resolving = np.exp(-(score**2) / 0.5) * m2
    y = 1.0 * (rng.random(n) < expit(-3 + 2 * score + 1.5 * m1 + 2.2 * resolving))
    return pd.DataFrame({"score": score, "m1": m1, "m2": m2, "resolving": resolving, "y": y})


models = {"B": ["score"], "B + M1": ["score", "m1"], "B + M2": ["score", "resolving"]}
training, validation = draw(patients), draw(patients)
risks = {
    name: smf.logit("y ~ " + " + ".join(terms), training).fit(disp=False).predict(validation)
    for name, terms in models.items()
}

# %% [markdown]
# A model's curve is its mean distance from each threshold. The helper must give the same.

# %%
grid = np.arange(1, 100) / 100
one_run = {name: np.abs(p.to_numpy() - grid[:, None]).mean(axis=1) for name, p in risks.items()}

helper = adapt_curve(risks, thresholds=grid).pivot_table("adapt_predicted", "threshold", "model")
np.testing.assert_allclose(pd.DataFrame(one_run), helper)
show_agreement(
    {name: (one_run[name][grid == 0.4].item(), helper.loc[0.4, name]) for name in models},
    "ADAPT at a threshold of 0.4 in one simulated run.",
)

# %% [markdown]
# ## The paper's Figure 2
#
# One run is noisy, so the paper averages thousands. To save time we fit a hundred at once, by the
# same Newton steps that statsmodels takes, and check that they agree.


# %%
def predict_many(training, validation, terms):
    """A row of risks per run, from tables that hold one run's patients after another's."""
    X, new = (
        table[terms].assign(const=1.0).to_numpy().reshape(-1, patients, len(terms) + 1)
        for table in (training, validation)
    )
    y, slopes = training["y"].to_numpy().reshape(-1, patients, 1), np.zeros(X[:, 0, :, None].shape)
    for _ in range(10):
        p = expit(X @ slopes)
        slopes += np.linalg.solve(X.mT @ (p * (1 - p) * X), X.mT @ (y - p))
    return expit(new @ slopes)[..., 0]


np.testing.assert_allclose(predict_many(training, validation, ["score"])[0], risks["B"], 1e-6)

# %% [markdown]
# Each run also gets the paper's four one-number indices, to which we come below.


# %%
def spread_indices(risk, y):
    """The AUC, from ranks, and three indices from the spread of the risks; a row per run."""
    events, rank, mean = y.sum(axis=1), rankdata(risk, axis=1), risk.mean(axis=1, keepdims=True)
    scale = (mean * (1 - mean)).ravel()
    return {
        "auc": ((rank * y).sum(axis=1) - events * (events + 1) / 2) / events / (patients - events),
        "gini": (risk * (2 * rank - 1 - patients)).mean(axis=1) / patients / scale,
        "pietra": np.abs(risk - mean).mean(axis=1) / (2 * scale),
        "scaled_brier": risk.var(axis=1) / scale,
    }


# %% [markdown]
# Now draw, fit and score, a batch of runs at a time.

# %%
curves, indices = [], []
for batch in np.array_split(range(runs), max(2, runs // 100)):
    training, validation = draw(len(batch) * patients), draw(len(batch) * patients)
    risks = {name: predict_many(training, validation, terms) for name, terms in models.items()}
    outcome = validation["y"].to_numpy().reshape(-1, patients)
    curves.append(adapt_curve({name: p.ravel() for name, p in risks.items()}, outcome.ravel()))
    for name, p in risks.items():
        indices.append(pd.DataFrame(spread_indices(p, outcome)).assign(model=name))

# %% [markdown]
# The mean over runs is the result, and its standard error says whether there were enough of them.


# %%
def average(batches, keys):
    groups = pd.concat(batches).groupby(keys)
    return groups.mean().join(groups.sem().add_suffix("_se"))


curves = average(curves, ["model", "threshold"]).reset_index()
indices = average(indices, "model")
adapt = curves.pivot_table("adapt_predicted", "threshold", "model")
error = curves.pivot_table("adapt_predicted_se", "threshold", "model")

# %% tags=["hide-input"]
figure, panels = plt.subplots(2, 1, figsize=(WIDTH, 5.4), sharex=True)
plot_adapt(curves, "predicted", panels[0]).set(xlabel="", ylim=(0, None))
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
panels[1].set(xlabel="Threshold probability", ylabel="Lead over B")
show(
    one_legend(figure, 4),
    f"Mean ADAPT curves over {runs:,} simulations (top), and each marker's lead over B. "
    "The thin shading bounds two Monte Carlo standard errors.",
)
upper = adapt.loc[0.4:]
behind = {model: (upper["B + M2"] < upper[model]).idxmax() for model in ["B + M1", "B"]}

# %%
say(f"""
The prevalence is {curves["prevalence"].mean():.2f}, and no point in the top panel has a Monte Carlo
standard error above {error.max(axis=None):.4f}. As in the paper, the ordinary marker helps a little
across the range. The gray-zone marker helps more at low and middle thresholds. From
{behind["B + M1"]:.2f} it falls behind the ordinary one, and from {behind["B"]:.2f} even behind
the baseline model.
""")

# %% [markdown]
# ## The one-number indices
#
# The AUC is measured on outcomes. The other three are computed from the spread of the predicted
# risks, relative to a perfect model: Gini from the mean gap between two patients' risks,
# [Pietra](utilities.ipynb) from the mean gap to the prevalence, and scaled Brier from their
# variance.

# %% tags=["remove-input"]
labels = {"auc": "AUC", "gini": "Gini", "pietra": "Pietra", "scaled_brier": "scaled Brier"}
show_table(
    indices[list(labels)].rename(columns=labels),
    "Means over the simulations. Monte Carlo SEs are at most "
    f"{indices.filter(like='_se').max(axis=None):.4f}.",
    digits=3,
)

# %% [markdown]
# ## How can a real marker make a model worse?
#
# It may only seem to. ADAPT is computed from the risks alone, so it is a promise. To see whether it
# is kept, leave each decision as it is and score it on the outcome $y$: $y - t$ for a patient who
# is treated, and $t - y$ for one who is not. The mean is *observed* ADAPT.

# %% tags=["hide-input"]
figure, panels = plt.subplots(1, 2, figsize=(WIDTH, 3.2), sharey=True)
for ax, kind in zip(panels, ["predicted", "observed"], strict=True):
    shown = curves[curves["threshold"].between(0.3, 0.8)].drop(columns=["adapt_low", "adapt_high"])
    plot_adapt(shown, kind, ax).set_ylim(0.2, 0.45)
show(
    one_legend(figure, 4),
    f"The three models over {runs:,} simulations, at thresholds from 0.3 to 0.8.",
)
high = curves.query("threshold == 0.6").set_index("model")

# %%
say(f"""
At a threshold of 0.6, model B promises {high.loc["B", "adapt_predicted"]:.3f} and delivers
{high.loc["B", "adapt_observed"]:.3f}. A straight line in the score is the wrong shape for these
patients, so B is miscalibrated, and the index flattered it. B + M2 promises
{high.loc["B + M2", "adapt_predicted"]:.3f} and delivers {high.loc["B + M2", "adapt_observed"]:.3f}.
""")

# %% [markdown]
# ## What to conclude
#
# The AUC and Gini rate the two markers almost alike. Pietra favours the gray-zone marker. As
# computed here it is predicted ADAPT at a threshold equal to the prevalence $\pi$, divided by
# $2\pi(1-\pi)$, and that is where the marker works. So this Pietra is a promise too, and it matches
# the one from outcomes only for a calibrated model. Only the curve shows how each marker's worth
# changes with the threshold.
#
# The index also has a fault: it takes a model at its word. [The next chapter](miscalibration.ipynb)
# repairs it.
#
# ## Exercises
#
# **1.** Which marker would you pay for if you act at a risk of 0.2? And at 0.6?

# %% tags=["solution"]
show_table(adapt.loc[[0.2, 0.6]], "Predicted ADAPT in the simulation.", digits=3)
say(f"""
By the paper's index, {adapt.loc[0.2].idxmax()} at 0.2 and {adapt.loc[0.6].idxmax()} at 0.6. On
outcomes, the best at 0.6 is {high["adapt_observed"].idxmax()}.
""")

# %% [markdown]
# **2. Change the method.** Add the gray-zone marker as a plain term, without its weight $K$, as
# someone would who did not know where it works.

# %% tags=["solution"]
training, validation = draw(200 * patients), draw(200 * patients)
forms = {"none": ["score"], "plain": ["score", "m2"], "weighted": ["score", "resolving"]}
at_04 = {
    form: np.abs(predict_many(training, validation, terms) - 0.4).mean()
    for form, terms in forms.items()
}
say(f"""
Over 200 runs, predicted ADAPT at 0.4 is {at_04["none"]:.3f} without the marker,
{at_04["plain"]:.3f} with it as a plain term, and {at_04["weighted"]:.3f} with its weight. What a
marker is worth depends on how it is modelled.
""")
