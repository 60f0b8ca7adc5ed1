# ---
# jupyter:
#   book:
#     search:
#     - net benefit
#     - decision curve
#     - pietra
#     seconds: 3
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # From utilities to net benefit and ADAPT
#
# A risk model is used to make a decision: biopsy or not, treat or not. The area under the ROC
# curve (AUC) says how well the model ranks patients, but not whether those decisions get better.
# For that we need to know what is at stake. This chapter builds the index of Lee and Wu (2016) from
# the stakes, and ties it to the other indices in use.

# %% tags=["parameters"]
true_positive: float = 80.0  # the utility of treating someone with the disease
false_negative: float = 40.0  # of not treating them
true_negative: float = 100.0  # of not treating someone without it
false_positive: float = 90.0  # of treating them

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from pai_adapt import InputError, adapt_curve, adapt_index, binary_test
from pai_adapt.notebook import say, show, show_agreement, show_table, start
from pai_adapt.plots import GREY, line, plot_adapt

utilities = ["true_positive", "false_negative", "true_negative", "false_positive"]
settings = start(globals(), **dict.fromkeys(utilities, (-(10**9), 10**9)))
if true_positive <= false_negative or true_negative <= false_positive:
    raise InputError(
        f"There is no decision to make unless true_positive ({true_positive:g}) exceeds "
        f"false_negative ({false_negative:g}), and true_negative ({true_negative:g}) exceeds "
        f"false_positive ({false_positive:g})."
    )

# %% [markdown]
# ## Four utilities, one threshold
#
# A *utility* $U$ is a number for how good a result is: a true or false positive (TP, FP), or a true
# or false negative (TN, FN). Deciding correctly is worth
# $B = U_{TP} - U_{FN}$ for a patient with the disease, and $\bar B = U_{TN} - U_{FP}$ for one
# without. At risk $p$, treating is better when $pB > (1-p)\bar B$, that is, when $p$ exceeds the
# **threshold**
#
# $$t = \frac{\bar B}{B + \bar B}.$$


# %%
def utility(risk, treated):
    if_treated = risk * true_positive + (1 - risk) * false_positive
    return np.where(treated, if_treated, risk * false_negative + (1 - risk) * true_negative)


benefit_sick = true_positive - false_negative
benefit_well = true_negative - false_positive
t = benefit_well / (benefit_sick + benefit_well)

# %% tags=["hide-input"]
grid = np.linspace(0, 1)
figure, ax = plt.subplots()
for number, (label, treated) in enumerate({"treat": True, "do not treat": False}.items()):
    ax.plot(grid, utility(grid, treated), label=label, **line(number))
ax.axvline(t, color=GREY, linewidth=0.8)
ax.set(xlabel="Risk of disease", ylabel="Expected utility")
ax.legend()
show(figure, f"The two choices are equally good at the threshold, here {t:.2f}.")

# %% [markdown]
# ## The index
#
# The gap between the two lines is what the right choice is worth, and it grows in proportion to
# $|p - t|$. So a model is useful to the extent that it moves risks away from the threshold. The
# **average deviation about the probability threshold** measures exactly that:
#
# $$\text{ADAPT} = \text{mean of } |p - t|.$$
#
# Take a constructed population of 1,000 in five groups. In each, the number with the disease is
# exactly what the model predicts. Such a model is *calibrated*, as the index assumes.

# %%
groups = pd.DataFrame({"patients": [400, 250, 200, 100, 50], "diseased": [8, 25, 50, 50, 40]})
risk = groups["diseased"] / groups["patients"]
share = groups["patients"] / groups["patients"].sum()
adapt = share @ (risk - t).abs()
np.testing.assert_allclose(adapt, adapt_index(risk, threshold=t, weights=share))

prevalence = share @ risk
null = abs(prevalence - t)
perfect = prevalence * (1 - t) + (1 - prevalence) * t

# %%
show_table(groups.assign(risk=risk, deviation=(risk - t).abs()), "The constructed population.")
say(f"""
The weighted mean of the last column is ADAPT = {adapt:.4f}. With prevalence $\\pi$ =
{prevalence:.3f}, the **null model**, which gives everyone the risk $\\pi$, scores $|\\pi - t|$ =
{null:.4f}. A **perfect model** scores $\\pi(1-t) + (1-\\pi)t$ = {perfect:.4f}. Every calibrated
model lies between them. Plotted against $t$, those bounds form a triangle.
""")

# %% tags=["hide-input"]
curve = adapt_curve({"the five groups": risk}, weights=share, thresholds=np.linspace(0, 1, 201))
show(plot_adapt(curve), "The ADAPT curve of the constructed population, inside its triangle.")

# %% [markdown]
# ## Net benefit
#
# Write TP, FP, TN and FN for the shares of all patients who are true or false positives or
# negatives. The *net benefits* of a positive and of a negative result are
#
# $$\begin{aligned}
# \text{NB}^P &= \text{TP} - \text{FP}\,\frac{t}{1-t}, \\[1ex]
# \text{NB}^N &= \text{TN} - \text{FN}\,\frac{1-t}{t}.
# \end{aligned}$$
#
# The first is the quantity in a decision curve: the true positives, less the false ones at the
# exchange rate that the threshold sets.

# %%
positive = risk > t
tp = share @ (risk * positive)
fp = share @ ((1 - risk) * positive)
fn = prevalence - tp
tn = 1 - prevalence - fp
nb_positive = tp - fp * t / (1 - t)
nb_negative = tn - fn * (1 - t) / t

counts = np.append(groups["diseased"], groups["patients"] - groups["diseased"])
helper = adapt_curve(np.tile(risk, 2), np.repeat([1, 0], 5), [t], counts=counts).iloc[0]
show_agreement(
    {
        "ADAPT": (adapt, helper["adapt_predicted"]),
        "net benefit, positive": (nb_positive, helper["net_benefit"]),
        "net benefit, negative": (nb_negative, helper["net_benefit_negative"]),
    },
    "The constructed population at the threshold.",
    digits=4,
)

# %% [markdown]
# ## One index behind many
#
# Four more indices are in use. *Expected utility* is the mean utility of the decisions. *Relative
# utility* rescales it, from 0 for the null model to 1 for a perfect one. *Weighted accuracy* is the
# share of correct decisions, each counted by what is at stake. The *Pietra index* is the largest
# sensitivity + specificity − 1 over all cut-offs. For a calibrated model, each follows from ADAPT:
#
# | Index | From ADAPT |
# |---|---|
# | Expected utility | $\tfrac12(B + \bar B)$ × ADAPT + that of tossing a coin |
# | Relative utility | (ADAPT − null) / (perfect − null) |
# | Weighted accuracy | ½ + ADAPT / (2 × perfect) |
# | Both net benefits | $(1-t)\,\text{NB}^P + t\,\text{NB}^N$ = ADAPT |
# | Net benefit alone | $\text{NB}^P$ = (ADAPT $+\ \pi - t$) / $(2 - 2t)$ |
# | Pietra | ADAPT at $t = \pi$, divided by $2\pi(1-\pi)$ |
#
# We check each by computing it twice: from its own definition, and from ADAPT.

# %% tags=["hide-input"]
eu = share @ utility(risk, positive)
eu_null = utility(prevalence, prevalence > t)
eu_perfect = prevalence * true_positive + (1 - prevalence) * true_negative
eu_coin = (utility(prevalence, True) + utility(prevalence, False)) / 2
at_stake = prevalence * benefit_sick + (1 - prevalence) * benefit_well
youden = ((share * risk) / prevalence - share * (1 - risk) / (1 - prevalence))[::-1].cumsum().max()

identities = {
    "expected utility": (eu, (benefit_sick + benefit_well) / 2 * adapt + eu_coin),
    "relative utility": (
        (eu - eu_null) / (eu_perfect - eu_null),
        (adapt - null) / (perfect - null),
    ),
    "weighted accuracy": (
        (tp * benefit_sick + tn * benefit_well) / at_stake,
        0.5 + adapt / (2 * perfect),
    ),
    "both net benefits, weighted": ((1 - t) * nb_positive + t * nb_negative, adapt),
    "net benefit, positive": (nb_positive, (adapt + prevalence - t) / (2 * (1 - t))),
    "net benefit, negative": (nb_negative, (adapt - prevalence + t) / (2 * t)),
    "Pietra": (youden, adapt_index(risk, prevalence, share) / (2 * prevalence * (1 - prevalence))),
}
table = pd.DataFrame(identities, index=["by definition", "from ADAPT"]).T.astype(float)
np.testing.assert_allclose(table["by definition"], table["from ADAPT"], atol=1e-6)
show_table(table, "Each index, computed in two ways.", digits=6)

# %% [markdown]
# The net-benefit rows matter most. In one population at one threshold, $\pi$ and $t$ are the same
# for every model, so **ADAPT and net benefit rank calibrated models alike**, and all models alike
# once ADAPT is [measured on outcomes](miscalibration.ipynb). Lee and Wu leave net
# benefit off their list of indices that do, but it belongs there. An ADAPT curve and a decision
# curve are two drawings of the same information.
#
# ## When is a yes-or-no test of any use?
#
# A binary test gives one of two risks. It beats the null model only if they *flank* the threshold,
# one below and one above. Otherwise both results lead to the same decision.

# %%
test = binary_test(sensitivity=0.8, specificity=0.7, prevalence=0.1)
low, high = test["risk"]
flanking = adapt_curve(test["risk"], weights=test["share"], thresholds=[0.02, 0.1, 0.2, 0.3])
flanking["flanked"] = flanking["threshold"].between(low, high).map({True: "yes", False: "no"})

# %%
show_table(
    flanking.rename(columns={"adapt_predicted": "ADAPT", "adapt_null": "null model"})[
        ["threshold", "flanked", "ADAPT", "null model"]
    ],
    f"A test whose negative and positive results mean risks of {low:.3f} and {high:.3f}.",
    digits=3,
)

# %% [markdown]
# ## What to conclude
#
# You never need all four utilities, only the threshold: the risk at which you would be undecided.
# Read a model's ADAPT as its height above the null model. If you are unsure of the threshold, read
# the curve over the plausible range.
#
# ## Exercises
#
# **1.** A clinician would do up to 20 biopsies to find one cancer. What is the threshold, and is
# the binary test above of any use there?

# %% tags=["solution"]
threshold = 1 / 20
score = adapt_index(test["risk"], threshold, test["share"])
say(f"""
One cancer is worth 19 needless biopsies, so $t$ = 1/(1 + 19) = {threshold}. The risks {low:.3f} and
{high:.3f} flank it, so the test helps: ADAPT is {score:.3f}, against
{abs(0.1 - threshold):.3f} for biopsying everyone.
""")

# %% [markdown]
# **2. Change the method.** Why the absolute deviation? Square it instead, and score the binary test
# at a threshold of 0.3, which its risks do not flank.

# %% tags=["solution"]
squared = test["share"] @ (test["risk"] - 0.3) ** 2
say(f"""
The test scores {squared:.3f} and the null model {(0.1 - 0.3) ** 2:.3f}, so the squared index calls
it useful. Yet both results lead to the same decision, and no patient is better off. Squaring
rewards any spread in the risks. The absolute deviation rewards only risks that cross the threshold.
""")
