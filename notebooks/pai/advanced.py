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
import numpy as np
import pandas as pd
from pai_adapt import PerArmModel, Pipeline, Trial, evaluate_pai, load_data, on_cluster, stand_in
from pai_adapt.notebook import paper_table, say, show, show_agreement, show_table, start
from pai_adapt.plots import BLUE, GREY, PALE, WIDTH
from scipy import stats
from sklearn.base import clone
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.feature_selection import SelectFromModel
from sklearn.impute import IterativeImputer
from sklearn.linear_model import ElasticNet, Ridge
from sklearn.model_selection import PredefinedSplit, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

settings = start(globals(), folds=(2, 20), repeats=(2, 1000))

# %% [markdown]
# ## What sits inside the fold

# %% tags=["hide-input"]
figure, ax = plt.subplots(figsize=(WIDTH, 3.9))
ax.add_patch(plt.Rectangle((0.01, 0.17), 0.98, 0.66, fill=False, edgecolor=BLUE, linestyle="--"))
ax.text(0.03, 0.79, "inside each fold", color=BLUE, style="italic")
boxes = {
    "all": (0.5, 0.94, f"All patients, split into {folds} folds within each arm"),
    "train": (0.27, 0.7, "Training patients"),
    "prepare": (0.27, 0.56, "Drop, impute, prune, scale"),
    "select": (0.27, 0.42, "Per arm: elastic net selects"),
    "fit": (0.27, 0.26, "Per arm: ridge regression"),
    "test": (0.76, 0.7, "Held-out patients"),
    "apply": (0.76, 0.56, "Apply, without refitting"),
    "predict": (0.76, 0.26, "Predict under both arms"),
    "score": (0.55, 0.06, f"Pool the folds, test the PAI; repeat {repeats} times"),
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
model = make_pipeline(
    IterativeImputer(skip_complete=True),
    StandardScaler(),
    SelectFromModel(ElasticNet(alpha=1, l1_ratio=0.5, precompute=True), threshold="mean"),
    Ridge(alpha=1),
)

# %% [markdown]
# ## One repetition
#
# As in [the last chapter](traditional.ipynb), `patients` is the stand-in without gaps, `predictors`
# are its continuous scales, and `cohens_d` is the paper's measure.

# %% tags=["hide-input"]
patients = stand_in(name, seed, missing=0).table
scales = load_data("simulated/predictors").query("kind == 'dimensional' and loading < 0.8")
predictors = list(scales["name"])


def cohens_d(predicted):
    optimal = predicted.idxmin(axis=1).sort_index() == patients["arm"]
    outcome = patients["hama_post"]
    t = stats.ttest_ind(outcome[~optimal], outcome[optimal]).statistic
    return t * np.sqrt(1 / optimal.sum() + 1 / (~optimal).sum())


# %% [markdown]
# A scikit-learn pipeline learns all of its steps in `fit`, and only applies them in `predict`. So
# it cannot leak, as long as `fit` sees only training patients. We fit a fresh copy per fold and
# arm. A fixed penalty needs a fixed unit, so the outcome is scaled to an SD of 8 in the fold.


# %%
def cross_validate(model, splits):
    predicted = pd.DataFrame(np.nan, patients.index, ["A", "B"])
    models = {}
    for fold, (train, test) in enumerate(splits, 1):
        training, held_out = patients.iloc[train], patients.iloc[test]
        unit = training["hama_post"].std(ddof=0) / 8
        for arm, rows in training.groupby("arm"):
            fitted = clone(model).fit(rows[predictors], rows["hama_post"] / unit)
            predicted.loc[held_out.index, arm] = fitted.predict(held_out[predictors]) * unit
            models[fold, arm] = fitted
    return predicted, models


# %% [markdown]
# *Stratified* folds each hold the same share of both arms.

# %%
splitter = StratifiedKFold(folds, shuffle=True, random_state=seed)
splits = list(splitter.split(patients, patients["arm"]))
predicted, models = cross_validate(model, splits)

# %% tags=["remove-input"]
selected = {
    fold: ", ".join(fitted[:-1].get_feature_names_out())
    for (fold, arm), fitted in models.items()
    if arm == "A"
}
show_table(
    pd.Series(selected, name="selected in arm A").rename_axis("fold").to_frame(),
    "One repetition (simulated).",
)
say(f"""
This split gives *d* = {cohens_d(predicted):.2f}. Each fold selects its own predictors, although
the folds share patients. That instability is part of the method, and it is what the traditional
pipeline hides by selecting once.
""")

# %% [markdown]
# Given the helper's folds, our loop must reproduce its predictions for every patient. This case
# has no gaps. Where there are some, the helper fills them from both arms together and adds random
# noise, as the paper does, so the two would agree only roughly.

# %%
small = Trial.from_frame(
    patients, outcome="hama_post", treatment="arm", predictors=predictors, better="lower"
)
helper = evaluate_pai(small, "advanced", folds, repeats=1, seed=seed, n_jobs=1)
ours, _ = cross_validate(model, PredefinedSplit(helper.folds[0]).split())
np.testing.assert_allclose(ours, helper.patients[["predicted_A", "predicted_B"]])
show_agreement(
    {"Cohen's d": (cohens_d(ours), helper.measures["cohens_d"])},
    "The advanced pipeline on the helper's first split of the simulated patients.",
)

# %% [markdown]
# ## All repetitions
#
# A different split gives a different *d*, so we repeat the split. Now we use the full stand-in,
# with its gaps and categories.

# %%
trial = stand_in(name, seed).trial
with on_cluster(scheduler):
    result = evaluate_pai(trial, "advanced", folds, repeats, seed, n_jobs)

# %% tags=["hide-input"]
figure, ax = plt.subplots()
ax.hist(result.repetitions["cohens_d"], bins=20, color=BLUE, edgecolor="white")
ax.axvline(0, color=GREY, linestyle="--", label="the truth")
ax.set(xlabel="Cohen's d", ylabel="Repetitions")
ax.legend()
show(figure, f"Cohen's d in {repeats} random splits of one simulated trial.")
show_table(paper_table({"advanced": result}), "Simulated stand-in: means over repetitions (SD).")
measures, d = result.measures, result.repetitions["cohens_d"]

# %%
say(f"""
The mean *d* is {measures["cohens_d"]:.2f}, and {measures["share_significant"]:.0%} of repetitions
are significant. The split alone moves *d* from {d.min():.2f} to {d.max():.2f}. Held-out predictions
correlate {measures["correlation"]:.2f} with the outcome. That is prognosis: knowing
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
# ## Exercises
#
# **1.** Keep this pipeline's models and its folds, but select predictors once, on all patients. Do
# penalties and k-fold validation protect against leakage?

# %% tags=["solution"]
leaky = Pipeline(PerArmModel(), leakage="selection")
leaked = evaluate_pai(trial, leaky, folds, repeats, seed).measures
say(f"""
The mean *d* goes from {measures["cohens_d"]:.2f} to {leaked["cohens_d"]:.2f}, with
{leaked["share_significant"]:.0%} of repetitions significant. The
[simulation study](simulation_study.ipynb) repeats this over many trials.
""")

# %% [markdown]
# **2. Change the method.** Take the elastic net out of the scikit-learn pipeline. Does the
# selection improve the predictions?

# %% tags=["solution"]
unselected, _ = cross_validate(clone(model).set_params(selectfrommodel="passthrough"), splits)


def rmse(predicted):
    own_arm = predicted["B"].where(patients["arm"] == "B", predicted["A"])
    return np.sqrt(np.mean((own_arm - patients["hama_post"]) ** 2))


say(f"""
The root mean squared error is {rmse(predicted):.2f} with the selection and {rmse(unselected):.2f}
without it. A ridge penalty of 1 is slight, so the selection does nearly all of the shrinking.
Neither version leaks.
""")
