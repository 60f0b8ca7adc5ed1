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
# # Two tests with the same AUC: which is better?
#
# Lee and Wu's second example has two hypothetical tests for breast cancer. Both have an AUC of
# 0.83, above the 0.79 published for mammography. The AUC cannot choose between them. ADAPT can,
# once we say where the test will be used.
#
# **The ratings here are constructed.** We could not obtain the original table, so these stand-ins
# were built to have every property that the paper reports. The pattern is the paper's; the exact
# values are not.

# %% tags=["parameters"]
threshold: float = 0.02  # finding a cancer is worth about 50 times as much as clearing a woman
prevalences: str = "0.005,0.02,0.1"

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from pai_adapt import adapt_curve, adapt_index, load_data, rating_table
from pai_adapt.notebook import say, show, show_agreement, show_table, start
from pai_adapt.plots import GREY, WIDTH, line, one_legend, plot_adapt
from sklearn.metrics import roc_auc_score, roc_curve

settings = start(globals(), threshold=(0.001, 0.999), prevalences=(0.0001, 0.999))

# %% [markdown]
# ## The tests

# %%
ratings = load_data("adapt/constructed_mammography")
tests = {f"test {name}": rows for name, rows in ratings.groupby("test")}

# %% tags=["hide-input"]
wide = ratings.rename(columns={"non_diseased": "not diseased"}).melt(
    ["test", "rating"], var_name="women"
)
wide = wide.pivot_table("value", ["test", "women"], "rating").add_prefix("rating ")
show_table(wide, "Constructed ratings, per 100 women in each row.", digits=0)

figure, ax = plt.subplots(figsize=(WIDTH, 4))
ax.plot([0, 1], [0, 1], color=GREY, linewidth=0.8)
for number, (name, rows) in enumerate(tests.items()):
    sample = {"y_true": np.repeat([1, 0], 5), "y_score": np.tile(rows["rating"], 2)}
    sample["sample_weight"] = np.append(rows["diseased"], rows["non_diseased"])
    ax.plot(
        *roc_curve(**sample)[:2], label=f"{name}, AUC {roc_auc_score(**sample):.2f}", **line(number)
    )
ax.set(xlabel="1 − specificity", ylabel="Sensitivity", aspect="equal")
ax.legend(loc="lower right")
show(figure, "ROC curves of the constructed tests. They cross, and enclose the same area.")

# %% [markdown]
# Test A's top rating is almost never given to a healthy woman, so it is good at ruling cancer *in*.
# Test B is its mirror image: its bottom rating is almost never given to a woman with cancer, so it
# is good at ruling cancer *out*.
#
# ## Their ADAPT curves
#
# As [for the CT scan](ct.ipynb), Bayes' rule turns counts into shares and risks.


# %%
def shares_and_risks(rows, prevalence):
    cases = prevalence * rows["diseased"] / rows["diseased"].sum()
    share = cases + (1 - prevalence) * rows["non_diseased"] / rows["non_diseased"].sum()
    return share.to_numpy(), (cases / share).to_numpy()


def adapt(rows, prevalence, thresholds):
    share, risk = shares_and_risks(rows, prevalence)
    return np.abs(risk - np.c_[thresholds]) @ share


populations = sorted({float(value) for value in prevalences.split(",") if value.strip()})

# %% [markdown]
# The helper draws the curves, and we check each against ours.

# %%
curves = {}
for prevalence in populations:
    grid = np.linspace(0, min(1, max(4 * prevalence, 1.5 * threshold)), 241)
    for name, rows in tests.items():
        table = rating_table(rows["diseased"], rows["non_diseased"], prevalence)
        curve = adapt_curve({name: table["risk"]}, weights=table["share"], thresholds=grid)
        np.testing.assert_allclose(adapt(rows, prevalence, grid), curve["adapt_predicted"])
        curves[prevalence, name] = curve

pairs = {}
for name, rows in tests.items():
    table = rating_table(rows["diseased"], rows["non_diseased"], populations[0])
    helper = adapt_index(table["risk"], threshold, table["share"])
    pairs[name] = adapt(rows, populations[0], [threshold])[0], helper
show_agreement(pairs, "ADAPT at the chosen threshold and the lowest prevalence.", digits=5)

# %% tags=["hide-input"]
figure, panels = plt.subplots(
    len(populations), 1, figsize=(WIDTH, 0.5 + 1.9 * len(populations)), squeeze=False
)
for ax, prevalence in zip(panels.flat, populations, strict=True):
    plot_adapt(pd.concat(curves[prevalence, name] for name in tests), ax=ax)
    ax.axvline(threshold, color="black", linewidth=0.8)
    ax.set(title=f"Prevalence {100 * prevalence:g}%", xlabel="", ylabel="ADAPT")
ax.set_xlabel("Threshold probability")
show(
    one_legend(figure),
    "The constructed tests at each prevalence. The vertical line is the chosen threshold.",
)

# %% [markdown]
# In every panel the curves cross where the threshold equals the prevalence. To the right of that
# point the default is to do nothing, and a test earns its keep by ruling cancer in. To the left the
# default is to investigate everyone, and it earns its keep by ruling cancer out.

# %% tags=["hide-input"]
table = pd.DataFrame(
    {name: [adapt(rows, p, [threshold])[0] for p in populations] for name, rows in tests.items()},
    pd.Index([f"{100 * p:g}%" for p in populations], name="prevalence"),
)
lead = (table["test A"] - table["test B"]).round(9)
table["null model"] = np.abs(np.array(populations) - threshold)
table["better"] = np.select([lead > 0, lead < 0], ["test A", "test B"], "neither")
show_table(table, f"ADAPT of the constructed tests at threshold {threshold}.", digits=5)

# %% [markdown]
# ## What to conclude
#
# Test A is at least as good where the prevalence is below the threshold, as in screening, and test
# B where it is above, as in a clinic. Far from the threshold, neither helps. "Which test is
# better?" has no answer until we name the population and the stakes.
#
# ## Exercises
#
# **1.** At a screening prevalence of 0.5%, above which threshold does each test stop being of any
# use?

# %% tags=["solution"]
highest = {name: shares_and_risks(rows, 0.005)[1].max() for name, rows in tests.items()}
say(f"""
A test is useless once the threshold exceeds the highest risk that it can give. That is
{highest["test A"]:.1%} for test A and only {highest["test B"]:.1%} for test B.
""")

# %% [markdown]
# **2. Change the method.** ADAPT lets each test use its best cut. Suppose instead that a screening
# programme recalls every rating of 3 or more, at a prevalence of 0.5% and a threshold of 0.02.

# %% tags=["solution"]
recalled = np.where(np.arange(1, 6) >= 3, 1, -1)
fixed = {}
for name, rows in tests.items():
    share, risk = shares_and_risks(rows, 0.005)
    fixed[name] = share @ (recalled * (risk - 0.02))
say(f"""
Test A then scores {fixed["test A"]:.4f} and test B {fixed["test B"]:.4f}, against
{0.02 - 0.005:.4f} for recalling nobody. With the wrong cut, a good test does worse than none.
""")
