# ---
# jupyter:
#   book:
#     quick:
#       forest_repeats: 1
#       repeats: 2
#     seconds: 60
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Would another model or outcome do better?
#
# When the advanced pipeline found no advantage, Meinke and colleagues tried a random forest, tuned
# penalties and two composite outcomes. They also looked at the half of patients with the largest
# PAI. We repeat each analysis on the larger simulated stand-in. Its arms are equal for every
# patient unless you change `individual_sd`.

# %% tags=["parameters"]
individual_sd: float = 0.0  # how much the advantage differs between patients, in points
repeats: int = 100  # repetitions of 5-fold cross-validation
forest_repeats: int = 20  # the same for the forest, which is slow
seed: int = 0
n_jobs: int = -1  # processes to use; -1 is all
scheduler: str = ""  # the address of a Dask scheduler to run on

# %%
import numpy as np
import pandas as pd
from pai_adapt import (
    compare_pipelines,
    composite_outcome,
    evaluate_pai,
    load_data,
    make_pipeline,
    on_cluster,
    stand_in,
)
from pai_adapt.notebook import paper_table, say, show, show_agreement, show_table, start
from pai_adapt.plots import RED, one_legend, plot_intervals
from scipy import stats
from sklearn.neighbors import KNeighborsRegressor

settings = start(globals(), individual_sd=(0, 15))

# %% [markdown]
# ## Other models
#
# The **tuned** variant chooses both penalties by a second cross-validation inside each training
# fold, by mean absolute error. The **forest** replaces the ridge regression with 100 trees, which
# can follow curves and interactions.

# %%
simulated = stand_in("Protect-AD", seed, individual_sd=individual_sd)
options = {"seed": seed, "n_jobs": n_jobs}
variants = {"ridge": "advanced", "ridge tuned": make_pipeline("advanced", regressor="tuned")}
with on_cluster(scheduler):
    results = compare_pipelines(simulated.trial, variants, repeats=repeats, **options)
    results["forest"] = evaluate_pai(
        simulated.trial, "advanced", repeats=forest_repeats, regressor="forest", **options
    )

# %% [markdown]
# ## Other outcomes
#
# A composite puts each scale on a range from 0 (best) to 1 (worst), using its theoretical limits,
# and adds them up. A HAM-A of 14 out of 56 contributes 0.25. Scales where higher is better are
# reversed, and a patient missing any scale has no index. The symptom index includes one scale
# chosen by the patient's primary diagnosis.

# %%
scales = load_data("simulated/scales")
functioning = scales.query("index == 'functioning'")
by_hand = 0
for scale in functioning.itertuples():
    share = (simulated.table[scale.name] - scale.lowest) / (scale.highest - scale.lowest)
    by_hand += share if scale.better == "lower" else 1 - share

helper = composite_outcome(simulated.table, functioning)
np.testing.assert_allclose(by_hand, helper)
show_agreement(
    {"mean": (by_hand.mean(), helper.mean()), "SD": (by_hand.std(), helper.std())},
    "The functioning index in the simulated stand-in.",
)

# %%
show_table(scales.drop(columns=["mean", "sd"]), "The simulated scales.", digits=0, folded=True)

# %%
# A simulated HAM-A can stray past the limits of the real scale.
bounded = simulated.table.assign(hama_post=simulated.table["hama_post"].clip(0, 56))
for index, parts in scales.groupby("index", sort=False):
    simulated.table[index] = composite_outcome(bounded, parts, diagnosis="diagnosis")
    with on_cluster(scheduler):
        results[f"{index.removesuffix('s')} index"] = evaluate_pai(
            simulated.with_outcome(index), "advanced", repeats=repeats, **options
        )

# %% [markdown]
# ## Results
#
# The *top half* are the patients whose |PAI| is above the median. It is not defined for a
# repetition in which the predicted advantage does not vary between patients. Welch's test is the
# *t* test without the assumption of equal variances.

# %%
show_table(
    paper_table(results),
    f"Simulated stand-in: means (SD) over {repeats} repetitions, or {forest_repeats} for the "
    "forest.",
)

# %% tags=["hide-input"]
summaries = pd.DataFrame({name: result.measures for name, result in results.items()}).T
published = load_data("pai/published_results").query("trial == 'Protect-AD'").set_index("analysis")
d, sd = summaries["cohens_d"], summaries["cohens_d_sd"].fillna(0)
ax = plot_intervals(pd.concat([d, d - sd, d + sd], axis=1), "Cohen's d")
ax.lines[-1].set_label("simulated stand-in")
ax.plot(
    published["cohens_d"][d.index],
    [k + 0.25 for k in range(len(d))],
    "D",
    color=RED,
    label="authors' draft",
)
show(
    one_legend(ax.figure),
    "Mean d ± SD in the simulated stand-in, beside the authors' draft Table 2 for Protect-AD.",
)
verdicts = pd.Series({name: result.verdict for name, result in results.items()})

# %%
say(f"""
Over the five analyses *d* runs from {d.min():.2f} to {d.max():.2f}. In the authors' draft table it
runs from {published["cohens_d"][d.index].min():.2f} to {published["cohens_d"][d.index].max():.2f}.
The paper's test is significant in at most {summaries["share_significant"].max():.0%} of an
analysis's repetitions. Repetitions share their patients, so
they repeat the sample's luck, and that share is no error rate. The gain test says that the rule
helps in {(verdicts == "helps").sum()} of the five.
""")

# %% [markdown]
# ## Within each arm
#
# The authors' script also compares optimal and non-optimal patients within an arm.

# %% tags=["remove-input"]
per_arm = summaries[["cohens_d_arm_A", "cohens_d_arm_B"]].set_axis(["in A", "in B"], axis=1)
show_table(per_arm, "Cohen's d within each arm of the simulated stand-in.")

# %% [markdown]
# Read these with care. Within arm A, the optimal patients are those recommended A and the others
# are those recommended B. They are different kinds of patient on the same treatment, so the
# comparison mixes any benefit with their prognosis. Prognosis pushes the two columns in opposite
# directions, and a real benefit raises both.
#
# ## What to conclude
#
# No model can find a difference between treatments that is not there, and each further analysis
# is a further chance of a false positive. Name one pipeline and one outcome in advance, and report
# the rest as exploratory.
#
# ## Exercises
#
# **1.** Any scikit-learn regressor can take the ridge regression's place. Try the mean of the 25
# most similar patients.

# %% tags=["solution"]
neighbours = KNeighborsRegressor(n_neighbors=25)
result = evaluate_pai(
    simulated.trial, "advanced", repeats=min(repeats, 10), regressor=neighbours, **options
)
show_table(paper_table({"25 neighbours": result}), "Simulated stand-in: means (SD).")

# %% [markdown]
# **2. Change the method.** Why stop at the top half? In one repetition, keep ever fewer of the
# patients with the largest |PAI|.

# %% tags=["solution"]
once = evaluate_pai(simulated.trial, "advanced", repeats=1, **options).patients
rows = {}
for share in [1, 0.5, 0.25, 0.1]:
    top = once[once["pai"].abs() >= once["pai"].abs().quantile(1 - share)]
    groups = top.loc[top["pai"] > 0, "outcome"], top.loc[top["pai"] < 0, "outcome"]
    error = np.sqrt(sum(1 / len(group) for group in groups))
    rows[f"top {share:.0%}"] = {"d": stats.ttest_ind(*groups).statistic * error, "its SE": error}
say("""
Each cut makes *d* less precise, so it can stray further by chance. Choosing the cut after
seeing this table would be one more route to a false positive.
""")
show_table(pd.DataFrame(rows).T, "One repetition in the simulated stand-in.")
