# ---
# jupyter:
#   book:
#     quick:
#       runs: 400
#     seconds: 15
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

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import statsmodels.api as sm
from pai_adapt import adapt_curve
from pai_adapt.adapt.plots import plot_adapt
from pai_adapt.show.notebook import say, show, show_table, start
from pai_adapt.show.style import GREY, line
from scipy.special import expit
from scipy.stats import rankdata

settings = start(globals())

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
# fitted to one sample and scored on another. Here is one run.

# %%
rng = np.random.default_rng(seed)


def draw(shape):
    """Each model's terms, and the outcomes, for patients along the last axis of `shape`."""
    score = rng.standard_normal(shape)
    m1, m2 = rng.random((2, *shape)) < np.where(score > 0, 0.85, 0.75)
    resolving = np.exp(-(score**2) / 0.5) * m2
    outcome = rng.random(shape) < expit(-3 + 2 * score + 1.5 * m1 + 2.2 * resolving)
    extras = {"B": [], "B + M1": [m1], "B + M2": [resolving]}
    terms = {name: np.stack([np.ones(shape), score, *x], axis=-1) for name, x in extras.items()}
    return terms, 1.0 * outcome


(training, y), (validation, _) = draw((patients,)), draw((patients,))
fits = {name: sm.Logit(y, terms).fit(disp=False) for name, terms in training.items()}
one_run = {name: np.abs(fit.predict(validation[name]) - 0.4).mean() for name, fit in fits.items()}
show_table(pd.DataFrame(one_run, ["ADAPT at 0.4"]), "One simulated run.", digits=3)

# %% [markdown]
# ## The paper's Figure 2
#
# One run is noisy, so the paper averages thousands. To save time we fit a hundred at once, by the
# same Newton steps that statsmodels takes, and check that they agree.


# %%
def fit_many(X, y):
    slopes = np.zeros((len(X), X.shape[-1], 1))
    for _ in range(10):
        p = expit(X @ slopes)
        slopes += np.linalg.solve(X.mT @ (p * (1 - p) * X), X.mT @ (y[..., None] - p))
    return slopes


np.testing.assert_allclose(fit_many(training["B"][None], y[None]).ravel(), fits["B"].params, 1e-6)


# %% tags=["hide-input"]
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


def average(batches, keys):
    groups = pd.concat(batches).groupby(keys)
    return groups.mean().join(groups.sem().add_suffix("_se"))


curves, indices = [], []
for batch in np.array_split(range(runs), max(2, runs // 100)):
    (training, y), (validation, outcome) = (draw((len(batch), patients)) for _ in range(2))
    risks = {name: expit(validation[name] @ fit_many(X, y))[..., 0] for name, X in training.items()}
    curves.append(adapt_curve({name: p.ravel() for name, p in risks.items()}, outcome.ravel()))
    for name, p in risks.items():
        indices.append(pd.DataFrame(spread_indices(p, outcome)).assign(model=name))
curves = average(curves, ["model", "threshold"]).reset_index()
indices = average(indices, "model")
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
# ## How can a real marker make a model worse?
#
# It cannot. ADAPT is computed from the risks alone, so it is a promise. We can see whether the
# promise is kept by putting each patient's outcome in place of their risk. The result is *observed*
# ADAPT.

# %% tags=["hide-input"]
figure, panels = plt.subplots(1, 2, figsize=(7.4, 3.4), sharey=True)
for ax, kind in zip(panels, ["predicted", "observed"], strict=True):
    shown = curves[curves["threshold"].between(0.3, 0.8)].drop(columns=["adapt_low", "adapt_high"])
    plot_adapt(shown, kind, ax).set_ylim(0.2, 0.45)
show(figure, f"The three models over {runs:,} simulations, at thresholds from 0.3 to 0.8.")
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
# The AUC and Gini rate the two markers almost alike. Pietra favours the gray-zone marker, because
# Pietra is ADAPT at a threshold equal to the prevalence $\pi$, divided by $2\pi(1-\pi)$, and that
# is where the marker works. Only the curve shows that the choice depends on the threshold.
#
# The index also has a fault: it takes a model at its word. [The next chapter](miscalibration.ipynb)
# repairs it.
#
# ## Exercise
#
# Which marker would you pay for if you act at a risk of 0.2? And at 0.6?

# %% tags=["solution"]
show_table(adapt.loc[[0.2, 0.6]], "Predicted ADAPT in the simulation.", digits=3)
say(f"""
By the paper's index, {adapt.loc[0.2].idxmax()} at 0.2 and {adapt.loc[0.6].idxmax()} at 0.6. On
outcomes, the best at 0.6 is {high["adapt_observed"].idxmax()}.
""")
