# ---
# jupyter:
#   book:
#     seconds: 3
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # What is the Personalized Advantage Index?
#
# A trial tells us which treatment is better on average. A patient wants to know which is better
# for *them*. We only ever see a patient under one treatment, so the other outcome has to be
# predicted. The PAI (DeRubeis et al. 2014) is the difference between the two predictions.

# %% tags=["parameters"]
individual_sd: float = 6.0  # how much the advantage of B differs between patients, in points
seed: int = 0

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import statsmodels.formula.api as smf
from pai_adapt import evaluate_pai, simulate_trial, stand_in
from pai_adapt.notebook import say, show, show_agreement, show_table, start
from pai_adapt.plots import line
from scipy import stats

settings = start(globals(), individual_sd=(0, 15))

# %% [markdown]
# ## Six patients
#
# We simulate a trial of two therapies for anxiety, A and B. The outcome is the Hamilton Anxiety
# Rating Scale (HAM-A) after treatment, where lower is better. Simulated scores are not held to the
# real scale's range of 0 to 56. Unless `individual_sd` is 0, B suits younger patients with high
# anxiety sensitivity, measured by `asi`. A regression with an interaction can capture the second
# part.

# %%
design = {"individual_sd": individual_sd, "n_predictors": 5, "missing": 0}
earlier = simulate_trial((300, 300), seed=[seed, 0], **design)
model = smf.ols("hama_post ~ hama_pre + arm * asi", earlier.table).fit()

# %% tags=["hide-input"]
grid = pd.DataFrame({"asi": np.linspace(10, 50), "hama_pre": earlier.table["hama_pre"].mean()})
figure, ax = plt.subplots()
for number, arm in enumerate("AB"):
    ax.plot(grid["asi"], model.predict(grid.assign(arm=arm)), label=f"under {arm}", **line(number))
ax.set(xlabel="Anxiety sensitivity (points)", ylabel="Predicted HAM-A (points)")
ax.legend()
show(figure, "Predictions from a simulated trial. The lower line is the better treatment.")

# %% [markdown]
# Now take patients from a second simulated trial, whom the model has never seen, and predict each
# of them under both arms. With $m(a)$ the outcome predicted under arm $a$,
#
# $$\text{PAI} = m(\text{received}) - m(\text{best other}).$$
#
# A negative PAI means that the patient received their predicted best, or *optimal*, treatment. For
# an outcome where higher is better we reverse the sign, so that this always holds.

# %%
later = simulate_trial((300, 300), seed=[seed, 1], **design)
patients = later.table


def advantage_index(under_a, under_b):
    return (under_a - under_b).where(patients["arm"] == "A", under_b - under_a)


under_a = model.predict(patients.assign(arm="A"))
under_b = model.predict(patients.assign(arm="B"))
pai = advantage_index(under_a, under_b)

# %% tags=["remove-input"]
# From the rounded predictions, so that the reader's own subtraction agrees.
worked = patients[["asi", "arm"]].assign(
    **{"under A": under_a.round(1), "under B": under_b.round(1)},
    PAI=advantage_index(under_a.round(1), under_b.round(1)),
    received=np.where(pai < 0, "optimal", "non-optimal"),
    observed=patients["hama_post"],
)
show_table(worked.head(6), "Six simulated patients: predicted and observed HAM-A.", digits=1)
first = worked.iloc[0]

# %%
say(f"""
The first patient is predicted to score {first["under A"]:.1f} under A and {first["under B"]:.1f}
under B. They were randomised to {first["arm"]}, so their PAI is {first["PAI"]:.1f} and they
received their {first["received"]} treatment.
""")

# %% [markdown]
# ## The paper's test
#
# Randomisation gave about half of the patients their optimal arm by chance. If the predictions are
# any good, those patients should have done better. PAI studies compare the two groups with a
# one-sided *t* test and Cohen's *d*. We call this *the paper's test*.


# %%
def papers_test(pai):
    non_optimal = patients.loc[pai > 0, "hama_post"]
    optimal = patients.loc[pai < 0, "hama_post"]
    t = stats.ttest_ind(non_optimal, optimal, alternative="greater").statistic
    return {"t": t, "d": t * np.sqrt(1 / len(non_optimal) + 1 / len(optimal))}


test = papers_test(pai)

# %%
say(f"""
Patients on their optimal arm averaged {patients.loc[pai < 0, "hama_post"].mean():.1f} points and
the others {patients.loc[pai > 0, "hama_post"].mean():.1f}: *d* = {test["d"]:.2f},
*t* = {test["t"]:.1f}.
""")

# %% [markdown]
# A fitted model that recommends an arm is a *rule*. The helper package learns rules of its own, as
# the next chapters show, and gives the same test. Its rule can use age too, so its *d* is not ours.
# We test its predictions both ways. Every chapter has such a check, and the book does not build if
# one fails.

# %%
result = evaluate_pai(later.trial, "mixed", repeats=1, n_jobs=1)
advice = result.patients
ours = papers_test(advantage_index(advice["predicted_A"], advice["predicted_B"]))
helper = result.measures
show_agreement(
    {"t": (ours["t"], helper["t"]), "Cohen's d": (ours["d"], helper["cohens_d"])},
    "The paper's test of the helper's regression, in the second simulated trial.",
)

# %% [markdown]
# ## Two stand-ins
#
# Real studies have one trial, not two, and dozens of predictors. Meinke and colleagues analysed
# PANIC-net and Protect-AD, which are not public. We use **simulated stand-ins** with the same arm
# sizes, a similar outcome, and correlated predictors with clinical names and gaps. They hold no
# data from either trial. In return we know every patient's outcome under both arms.

# %% tags=["hide-input"]
facts = {}
for name in ["PANIC-net", "Protect-AD"]:
    trial = stand_in(name, seed).trial
    facts[f"{name} stand-in"] = {
        "patients in A and B": " and ".join(map(str, trial.flow["analysed"])),
        "candidate predictors": trial.predictors.shape[1],
        "values missing": f"{trial.predictors.isna().mean(axis=None):.1%}",
        "final HAM-A, mean (SD)": f"{trial.outcome.mean():.1f} ({trial.outcome.std():.1f})",
    }
show_table(pd.DataFrame(facts), "The simulated stand-ins.")

# %% [markdown]
# Unless a chapter says otherwise, **the two arms of a stand-in are exactly equal for every
# patient**. There is nothing to personalise, so any advantage that a pipeline finds is false.
#
# ## What to conclude
#
# The PAI is a difference between two predictions, and it is only as good as they are. Its test was
# fair here because the model was built on one set of patients and tested on another. The next
# chapters are about what happens when one trial has to serve for both.
#
# ## Exercises
#
# **1.** Refit the model without the interaction. What does the PAI become, and who are the
# "optimal" patients then?

# %% tags=["solution"]
additive = smf.ols("hama_post ~ hama_pre + arm + asi", earlier.table).fit()
say(f"""
The predicted difference is the same for everyone: {abs(additive.params["arm[T.B]"]):.2f} points.
The "optimal" patients are just one arm of the trial, and the paper's test becomes the ordinary
comparison of arms. [A later chapter](gain.ipynb) shows why that matters.
""")

# %% [markdown]
# **2. Change the method.** Fit a separate regression in each arm, and give both `age` too. What
# happens to *d*?

# %% tags=["solution"]
by_arm = [
    smf.ols("hama_post ~ hama_pre + asi + age", rows).fit().predict(patients)
    for _, rows in earlier.table.groupby("arm")
]
d = papers_test(advantage_index(*by_arm))["d"]
say(f"""
It goes from {test["d"]:.2f} to {d:.2f}. A regression per arm is the same as one in which every
predictor interacts with the arm, so the rule can now use age.
""")
