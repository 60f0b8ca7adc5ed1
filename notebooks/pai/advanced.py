# ---
# jupyter:
#   book:
#     quick:
#       repeats: 5
#     seconds: 15
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The advanced pipeline: how is leakage avoided?
#
# The cure for leakage is simple to state: split first. Everything that learns from data, from
# imputation to the final regression, may see only the training patients. Meinke and colleagues
# call this the advanced pipeline. We run it on a simulated stand-in whose arms are equal for every
# patient.

# %% tags=["parameters"]
name: str = "Protect-AD"  # which simulated stand-in: PANIC-net or Protect-AD
folds: int = 5
repeats: int = 100
seed: int = 0
n_jobs: int = -1  # processes to use; -1 is all
scheduler: str = ""  # the address of a Dask scheduler to run on

# %%
import matplotlib.pyplot as plt
import pandas as pd
from pai_adapt import evaluate_pai, on_cluster, stand_in
from pai_adapt.pai import describe
from pai_adapt.pai.models import PerArmModel
from pai_adapt.pai.pipelines import Pipeline
from pai_adapt.show.notebook import say, show, show_table, start
from pai_adapt.show.style import BLUE, GREY, PALE

settings = start(globals())
trial = stand_in(name, seed).trial

# %% [markdown]
# ## What sits inside the fold

# %% tags=["hide-input"]
figure, ax = plt.subplots(figsize=(6.8, 4.2))
ax.add_patch(plt.Rectangle((0.01, 0.17), 0.98, 0.66, fill=False, edgecolor=BLUE, linestyle="--"))
ax.text(0.03, 0.79, "inside each fold", color=BLUE, style="italic")
boxes = {
    "all": (0.5, 0.94, f"All patients, split into {folds} folds within each arm"),
    "train": (0.26, 0.7, "Training patients"),
    "prepare": (0.26, 0.56, "Drop, impute, prune, scale"),
    "select": (0.26, 0.42, "Per arm: elastic net selects"),
    "fit": (0.26, 0.26, "Per arm: ridge regression"),
    "test": (0.76, 0.7, "Held-out patients"),
    "apply": (0.76, 0.56, "Apply, without refitting"),
    "predict": (0.76, 0.26, "Predict under both arms"),
    "score": (0.62, 0.06, f"Pool the folds, test the PAI; repeat {repeats} times"),
}
style = {"boxstyle": "round,pad=0.45", "facecolor": PALE, "edgecolor": GREY}
drawn = {key: ax.text(*box, ha="center", va="center", bbox=style) for key, box in boxes.items()}
links = "all-train all-test train-prepare prepare-select select-fit test-apply apply-predict"
for link in f"{links} prepare-apply fit-predict predict-score".split():
    tail, head = link.split("-")
    ends = {"patchA": drawn[tail].get_bbox_patch(), "patchB": drawn[head].get_bbox_patch()}
    ax.annotate(
        "", boxes[head][:2], boxes[tail][:2], arrowprops={"arrowstyle": "->", "color": GREY, **ends}
    )
ax.set_axis_off()
show(figure, "The advanced pipeline. No arrow leads from the held-out patients to a fitted step.")

# %% [markdown]
# Two more things differ from the traditional pipeline. Each arm gets its own model, so no
# interaction terms are needed. And both steps are *penalised*: they pull coefficients towards zero,
# which steadies them when predictors are many. An elastic net keeps the predictors whose
# coefficient is of at least mean size, and a ridge regression is fitted to those.

# %%
with on_cluster(scheduler):
    result = evaluate_pai(trial, "advanced", folds, repeats, seed, n_jobs)

# %% [markdown]
# ## One repetition, fold by fold
#
# Each fold selects its own predictors. Here are those for arm A.

# %%
selected = {
    f"fold {number}": ", ".join(pd.Index(fit.features)[fit.used[0]])
    for number, fit in enumerate(result.fits[:folds], 1)
}
show_table(pd.Series(selected).to_frame("selected in arm A"), "The first repetition (simulated).")

# %% [markdown]
# The lists differ although the folds share most of their patients. That instability is part of
# the method, and it is what the traditional pipeline hides by selecting once.
#
# ## All repetitions
#
# A different split gives a different *d*, so we repeat the split.

# %% tags=["hide-input"]
figure, ax = plt.subplots(figsize=(6.4, 3))
ax.hist(result.repetitions["cohens_d"], bins=20, color=BLUE, edgecolor="white")
ax.axvline(0, color=GREY, linestyle="--", label="the truth")
ax.set(xlabel="Cohen's d", ylabel="Repetitions")
ax.legend()
show(figure, f"Cohen's d in {repeats} random splits of one simulated trial.")
show_table(
    describe.paper_table({"advanced": result}), "Simulated stand-in: means over repetitions (SD)."
)
summary, d = result.summary, result.repetitions["cohens_d"]

# %%
say(f"""
The mean *d* is {summary["cohens_d"]:.2f}, and {summary["share_significant"]:.0%} of repetitions
are significant. The split alone moves *d* from {d.min():.2f} to {d.max():.2f}. Held-out predictions
correlate {summary["correlation"]:.2f} with the outcome. That is real, but it is prognosis: knowing
who will do well is not knowing who will do better on which treatment.
""")

# %% [markdown]
# The histogram need not be centred on zero. Repetitions reuse the same patients, so they average
# out the luck of the split but not the luck of the sample. Their SD is not a standard error. The
# gain, at the foot of the table, has a proper interval and [its own chapter](gain.ipynb).
#
# ## What to conclude
#
# With every step inside the fold, held-out patients are a fair test. Repeat the split and report
# all repetitions, because a single one leaves room to be lucky.
#
# ## Exercise
#
# Keep this pipeline's models and its folds, but select predictors once, on all patients. Do
# penalties and k-fold validation protect against leakage?

# %% tags=["solution"]
leaky = Pipeline(PerArmModel(), leakage="selection")
leaked = evaluate_pai(trial, leaky, folds, repeats, seed).summary
say(f"""
The mean *d* goes from {summary["cohens_d"]:.2f} to {leaked["cohens_d"]:.2f}, with
{leaked["share_significant"]:.0%} of repetitions significant. The
[simulation study](simulation_study.ipynb) repeats this over many trials.
""")
