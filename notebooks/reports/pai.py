# ---
# jupyter:
#   book:
#     quick:
#       repeats: 3
#     seconds: 25
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # PAI report
#
# Does choosing a treatment for each patient beat giving everyone the best one? Fill in the
# parameters and run all cells, or pass them with papermill or `pai-adapt pai`. With no `data`, the
# notebook runs a simulated example. Lists are written with commas, as in `"age,bl_*"`.

# %% tags=["parameters"]
data: str = ""  # the trial's file, a row per patient, or the PAI authors' input folder
outcome: str = ""  # the outcome column
treatment: str = ""  # the column with the arm
predictors: str = ""  # baseline columns or patterns, such as age,bl_*
better: str = ""  # lower or higher; for a time to event, later or sooner
id: str = ""  # the column that identifies patients
event: str = ""  # the label of the event, unless 1/0 or yes/no; for a time, one or several
time: str = ""  # for a time to event: the column of follow-up times, or two of dates
horizon: float = None  # the time up to which event-free time counts
time_unit: str = ""  # what the times are in, such as days
censored: str = ""  # the labels for censoring, unless 0 or no
competing: str = ""  # the labels for endings that do no harm
visit: str = ""  # the column of visits, in a long file; name the patient with id
visits: str = ""  # the visits that count, in order from the baseline, if that is not plain
at: str = ""  # the visit whose score is the outcome
earlier: str = ""  # in a wide file, the columns of earlier scores, in order
arms: str = ""  # the arms to compare, if not all
control: str = ""  # the arm to give effects against, if not the first in the alphabet
categorical: str = ""  # predictors whose numbers are codes for categories
cluster: str = ""  # a column of clinics or therapists whose patients are not independent
strata: str = ""  # columns, such as the site, between which the allocation ratio differed
cost: str = ""  # an arm's burden in outcome units, such as surgery:0.01
randomised: bool = True  # false for observational records
scales: str = ""  # a file of scales to sum into a composite outcome, in place of outcome
diagnosis: str = ""  # the column of primary diagnoses, if a scale depends on it
pipeline: str = "direct"  # direct, simple, advanced, mixed or traditional
regressor: str = "ridge"  # for the advanced pipeline: ridge, tuned or forest
compare: str = ""  # further pipelines to set beside it, or all
folds: int = 5  # folds of cross-validation
repeats: int = 0  # repetitions; 0 means 100, or fewer for direct in larger trials
seed: int = 0  # fixes the folds and the imputation
shap: bool = False  # add SHAP values; needs the shap extra
validation_data: str = ""  # a second trial in which to test the fitted rule
new_patients: str = ""  # a file of patients to recommend an arm for
sheet: str = ""  # the sheet's name or number, in a workbook with several
second_sheet: str = ""  # the same for validation_data and new_patients
decimal: str = ""  # the decimal mark, if the file leaves it in doubt
encoding: str = ""  # the text encoding, if not Unicode or Western European
missing_codes: str = ""  # values that mean missing: -99 everywhere, or age:999 in one column
where: str = ""  # conditions that a row must meet to be kept
labels: str = ""  # a file that labels columns and their values
keep_codes: str = ""  # columns to read as numbers although they have value labels
keep_spellings: str = ""  # columns in which no spellings are to be merged
accept: str = ""  # columns that are right although they look like a mistake
n_jobs: int = -1  # processes to use; -1 is all
scheduler: str = ""  # the address of a Dask scheduler to run on
output_dir: str = "pai-results"  # the folder for the results
overwrite: bool = False  # replace earlier results in that folder

# %%
import math
from collections import Counter
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from pai_adapt import (
    InputError,
    Trial,
    __version__,
    balance,
    benefit_calibration,
    compare_pipelines,
    composite_outcome,
    driver_table,
    fit_rule,
    make_pipeline,
    on_cluster,
    overlap,
    patients_to_confirm,
    plots,
    read_table,
    rule_equation,
    rule_scores,
    rule_tree,
    shap_values,
    smallest_detectable_gain,
    stand_in,
)
from pai_adapt.notebook import (
    Report,
    columns,
    effect_text,
    heterogeneity_text,
    number,
    paper_table,
    patients_text,
    results_table,
    shares_text,
    start,
    verdict_text,
)

settings = start(globals(), "pai")
report = Report("PAI", settings)

# %% [markdown]
# ## Read and check
#
# Every file is read and checked first, so that a mistake stops the run within seconds.

# %%
ROLES = ["outcome", "treatment", "predictors", "better"]
if data:
    table = settings.read("data")
    if Path(data).is_dir():  # The PAI authors' input folder.
        settings.fill(outcome="label", treatment="group", predictors="*")
elif settings.given().keys() & {*ROLES, "scales", "validation_data", "new_patients"}:
    raise InputError("Columns or further files are named, but no data. Name the trial's file.")
else:
    example = stand_in("Protect-AD", individual_sd=6)
    table = example.table[["arm", "hama_post", *example.predictors]]
    settings.update(outcome="hama_post", treatment="arm", predictors="*", better="lower")

if scales:
    if outcome or better == "higher":
        raise InputError("With scales, omit outcome and better: a lower composite is better.")
    settings.update(outcome="composite", better="lower")
for role in ROLES:
    if not settings[role]:
        raise InputError(f"The {role!r} setting has no default. Pass it with {role}=.")


# %%
def as_trial(table, **changes):
    if scales:
        parts = read_table(scales)
        composite = composite_outcome(table, parts, diagnosis or None)
        summed = columns.match_columns(table, columns.get_column(parts, "name"))
        table = table.drop(columns=summed).assign(composite=composite)
    roles = settings.taken_by(Trial.from_frame) | changes
    roles.update(better=settings["better"].lower(), accept=columns.present_in(table, accept))
    return Trial.from_frame(table, **roles)


trial = as_trial(table)
later_file = {"sheet": second_sheet or None, "ignore_absent": True}
if validation_data:
    second_trial = as_trial(settings.read("validation_data", **later_file), **trial.codebook.roles)
    trial.require_other_patients(second_trial)

others = columns.as_list(compare)
if compare == "all":
    # The traditional pipeline takes neither times nor visits.
    others = ["mixed", "advanced", "direct"]
    if trial.history.shape[1] == 1:
        others.insert(0, "traditional")
pipelines = {name: make_pipeline(name) for name in [pipeline, *others, "simple"]}
pipelines[pipeline] = make_pipeline(pipeline, regressor)

# %% [markdown]
# ## Fit and cross-validate
#
# The rule fitted to all patients is the one that a second trial tests, and that new patients get.

# %%
rule = fit_rule(trial, pipelines[pipeline], seed)
own_advice = rule.recommend(trial.predictors, accept="*")
if validation_data:
    external = rule.validate(second_trial, seed, accept)
if new_patients:
    newcomers = rule.patients_in(settings.read("new_patients", **later_file))
    advice = rule.recommend(newcomers, accept)
if shap:
    explained = shap_values(rule, trial.predictors, seed=seed)

# %% [markdown]
# Whether such a rule helps is measured by cross-validation: it is learnt again in each training
# fold, and scored on the patients held out.

# %%
with on_cluster(scheduler):
    results = compare_pipelines(trial, pipelines, folds, repeats or None, seed, n_jobs)
result, first = results[pipeline], trial.arms[0]

# %% [markdown]
# ## What goes into the paper
#
# Three answers, a table and a forest plot.

# %%
if not data:
    report.text(
        "These data are simulated. No file was given, so this is an example in which the better "
        "arm depends on age and anxiety sensitivity (asi)."
    )
report.text(effect_text(result), True, "Which arm is better on average?")
report.text(heterogeneity_text(result), True, "Does that differ between patients?")
report.text(verdict_text(result), True, "Does personalising gain anything?")
report.text(shares_text(own_advice))
report.text(patients_text(result))
if not randomised:
    gaps = balance(result)
    report.text("All of this assumes that the predictors hold every confounder.")
    if gaps["after"].max() > 0.1:  # The usual limit.
        report.text(
            f"Weighting left the arms {gaps['after'].max():.2f} SDs apart in "
            f"{gaps['after'].idxmax()}, so the results also lean on the model of the outcome."
        )

caption = (
    f"Results for {trial.kind.description}. The adjusted effect is for all analysed patients; the "
    "other measures are unadjusted, among those with an outcome."
)
if strata:
    caption += " But those that compare two arms do allow for the strata."
if any(ending.endswith("(a competing event)") for ending in trial.attendance):
    caption += " Hazard ratios are cause-specific."
report.table(results_table(result), caption, folded=len(trial.arms) > 3)
if len(result.modifiers):
    report.figure(
        plots.plot_modifiers(result),
        "modifiers",
        "How the effect changes with the leading predictors, each taken alone, with 95% intervals. "
        "The p-values allow for the search among all predictors.",
    )
if time:
    report.figure(plots.plot_survival(trial), "survival", "Freedom from the event, by arm.")
report.facts(**result.summary, verdict=result.verdict, simulated=not data)
report.csv(effects=result.effects, effect_sizes=result.effect_sizes)
report.csv(modifiers=result.modifiers, arms=result.arms)

# %%
if validation_data:
    report.text(verdict_text(external), True, "Does the final rule help in the second trial?")
    report.facts(external={**external.summary, "verdict": external.verdict})
    with report.fold("The second trial"):
        report.text(patients_text(external))
        report.table(results_table(external), "Results in the second trial.")
        caption = "The gain there, with 90% intervals."
        report.figure(plots.plot_gain(external), "external_gain", caption)
if new_patients:
    with report.fold("New patients"):
        report.advice(rule, advice, newcomers)
        report.reading_notes(newcomers, trial.predictors)

# %% [markdown]
# ## The rule
#
# The rule to hand on is the one fitted to all patients. The `simple` pipeline's rule is a tree,
# which is printed whole. The others are printed as a short equation, with that tree beside them.


# %%
def dropped_text(result):
    """What the pipeline never looked at, in most folds."""
    dropped = (name for fit in result.fits for name, step, _ in fit.dropped if step != "constant")
    names = [name for name, count in Counter(dropped).items() if count >= len(result.fits) / 2]
    if not names:
        return ""
    text = (
        f"This pipeline dropped {'; '.join(names)} as incomplete, rare or like another predictor, "
        "so it cannot find a benefit that depends on them."
    )
    if result.pipeline not in (make_pipeline("direct"), make_pipeline("simple")):
        text += " The direct pipeline keeps all that at least five patients differ in."
    return text


def state_the_equation():
    report.text(
        "The full rule, which gives the advice, is too long to print. For a short form, "
        f"multiply each term by its weight and add up, to get an arm's advantage over {first!r}. "
        f"Give the arm with the largest, or {first!r} if none is above 0. A term in square "
        "brackets is 1 if true and 0 if not. Worked from these numbers, the short form gives the "
        f"same arm as the full rule to {agreement:.1%} of the patients who have all its values."
    )
    weights = equation.map(lambda w: np.format_float_positional(w, trim="-").replace("-", "−"))
    report.table(weights, f"The equation, {trial.unit}.")
    report.table(tree, "Another, simpler rule, as a tree.", trial.digits)
    report.text(f"Cross-validation of the tree gives: {verdict_text(results['simple'])}")
    report.table(rule_scores(trial, [*tree["if"], *equation.index]), "The scores.")


def state_the_tree():
    report.text("The apply command follows this tree exactly, after filling in any missing values.")
    report.table(tree, "The rule, as a tree.", trial.digits)
    report.table(rule_scores(trial, list(tree["if"])), "The scores.")


# %%
equation, agreement = rule_equation(rule, trial)
tree = rule_tree(trial, seed)
one_arm = own_advice["recommended"].nunique() == 1
title = "The rule: not shown to help, so no basis for treating anyone"
with report.fold("The rule" if one_arm or result.verdict == "helps" else title):
    if one_arm:
        report.text(f"Give everyone {own_advice['recommended'].mode()[0]!r}.")
    elif pipeline == "simple":
        state_the_tree()
    else:
        state_the_equation()
    try:
        report.file("rule.json", rule.to_json())
        report.text("The whole rule is saved in rule.json, and the apply command follows that.")
    except InputError as refusal:  # A forest cannot be written down.
        report.text(str(refusal))
    report.text(dropped_text(result))
report.facts(equation_agreement=agreement)
report.csv(equation=equation, tree=tree, drivers=driver_table(result))

# %% [markdown]
# ## The gain and the effect in detail


# %%
def up_to_two_figures(count):
    step = 10 ** max(len(str(count)) - 2, 0)
    return math.ceil(count / step) * step


def power_text(result, smallest):
    """What a second trial needs, or what this one could have shown."""
    if result.verdict == "helps":
        whole, half = (up_to_two_figures(patients_to_confirm(result, share)) for share in (1, 0.5))
        return (
            "To confirm this gain with 80% power, a second trial of the same design needs about "
            f"{whole:,} patients. First estimates run high, and half this gain needs {half:,}."
        )
    return (
        "The smallest gain that a trial of this size could have shown with 80% power is about "
        f"{number(smallest, result.trial.digits)}, for a rule that moves half of the patients. If "
        "a smaller gain would be worth having, the trial may well have missed it."
    )


def arms_table(arms):
    shares = {"share_recommended": "recommended", "share_best": "best in training"}
    gains = {"gain": "gain over it", "gain_low": "90% low", "gain_high": "90% high"}
    # A rule that gives everyone one arm is not compared with itself.
    others = arms[arms["share_recommended"] < 1]
    shown = arms[list(shares)].map("{:.1%}".format).join(others[list(gains)])
    return shown.rename(columns=shares | gains)


if result.testable:
    smallest = smallest_detectable_gain(result)
    report.facts(smallest_detectable_gain=smallest)
    with report.fold("The gain in detail"):
        report.text(power_text(result, smallest))
        report.figure(plots.plot_gain(result), "gain", "The gain per patient, with 90% intervals.")
        report.table(
            arms_table(result.arms),
            "Over all repetitions of cross-validation: the share of held-out patients recommended "
            "each arm, how often training found it best for all, and the gain over it.",
            trial.digits,
        )
if len(result.modifiers):
    with report.fold("The effect by baseline risk"):
        caption = "The effect by quarter of baseline risk, with 95% intervals."
        report.figure(plots.plot_effects_by_risk(result), "effects_by_risk", caption)
    report.csv(effects_by_risk=result.effects_by_risk)


# %%
def plot_calibration(trial, arm, benefits):
    """Benefits are drawn as effects against the first arm, like those in the other figures."""
    effects = benefits[["predicted", "observed", "low", "high"]]
    sides = [f"favours {trial.arms[0]}", f"favours {arm}"]
    if trial.better in ("lower", "sooner"):
        effects = -effects.rename(columns={"low": "high", "high": "low"})
        sides.reverse()
    unit = f" ({trial.kind.time_unit})" if trial.better in ("later", "sooner") else ""
    net = ", net of costs" if trial.cost.any() else ""
    ax = plots.plot_benefit_calibration(effects)
    ax.set_xlabel(plots.plain(f"Predicted effect, {arm} minus {trial.arms[0]}{net}{unit}"))
    ax.set_ylabel(plots.plain(f"Observed effect{unit}"))
    return plots.mark_sides(ax, *sides)


if result.testable and len(trial) >= 20:
    fifths = {arm: benefit_calibration(result, arms=[first, arm]) for arm in trial.arms[1:]}
    with report.fold("Calibration of benefit"):
        for k, (arm, benefits) in enumerate(fifths.items(), 1):
            report.figure(
                plot_calibration(trial, arm, benefits),
                f"calibration_{k}",
                f"The effect of {arm} by fifths of its prediction, with 90% intervals. Points near "
                "the diagonal mean that the predictions hold.",
            )
    report.csv(calibration=pd.concat(fifths, names=["arm", None]).droplevel(1))

# %% [markdown]
# ## Patients and predictors
#
# The report is meant to be passed on. So a figure that would tell of fewer than five patients is
# hidden, and so is one that would give it away by subtraction.

# %%
FEWEST = 5


def level_counts(column, trial):
    """Levels × arms. Those with too few patients to be named are pooled in the last row."""
    place = column.encode(trial.predictors[column.name])
    names = dict(enumerate(column.levels))
    if column.kind == "number":
        names = {float(level): level for level in column.levels}
    levels = pd.Series(place).dropna().map(names)
    named = [level for level in column.levels if (levels == level).sum() >= FEWEST]
    levels = levels.where(levels.isin(named), "(rare or unknown)")
    counts = pd.crosstab(levels, pd.Series(trial.treatment.array))
    return counts.reindex(dict.fromkeys([*named, *counts.index]), columns=trial.arms, fill_value=0)


def count_cells(counts):
    """One arm's counts. The smallest are hidden until they hide enough patients between them."""
    cells = counts.map(lambda n: f"{n} ({n / max(counts.sum(), 1):.0%})")
    present = counts[counts > 0].sort_values(kind="stable")
    if (present < FEWEST).any():
        enough = (present.cumsum() < FEWEST).sum() + 1
        cells[present.index[: max(enough, (present < FEWEST).sum())]] = "hidden"
    return cells


def mean_cells(values, trial):
    digits = max(0, 1 - math.floor(math.log10(values.std() if values.std() > 0 else 1)))
    return [
        f"{number(own.mean(), digits)} ({number(own.std(), digits)})"
        if own.count() >= FEWEST
        else "hidden"
        for _, own in values.groupby(trial.treatment.array, observed=False)
    ]


def baseline_table(trial):
    rows = {}
    for column in trial.codebook:
        if column.kind == "number" and not column.levels:
            rows[column.label] = mean_cells(trial.predictors[column.name], trial)
            continue
        cells = level_counts(column, trial).apply(count_cells)
        if len(cells) == 2:  # One of two levels says it all.
            cells = cells[cells.index.isin(column.levels)][-1:]
        for level, row in cells.iterrows():
            rows[f"{column.label} = {column.codes.get(level, level)}"] = list(row)
    return pd.DataFrame.from_dict(rows, orient="index", columns=trial.arms).rename_axis("predictor")


# %%
def why_dropped(name, fits):
    """The commonest reasons for which a predictor, or one of its levels, was left out."""
    own = [each for fit in fits for each in fit.dropped if f"{each[0]} = ".startswith(f"{name} = ")]
    reasons = {(term, step): reason for term, step, reason in own}
    notes = []
    for (term, step), count in Counter((term, step) for term, step, _ in own).most_common(3):
        which = "" if term == str(name) else f"{term}: "
        notes.append(f"{which}{reasons[term, step]} ({count / len(fits):.0%} of folds)")
    return "; ".join(notes)


def predictor_table(result):
    kinds = {"number": "number", "ordered": "ordered scale", "category": "categories"}
    trial, rows = result.trial, []
    for column in trial.codebook:
        values = trial.predictors[column.name]
        kind = {0: "empty", 1: "constant", 2: "binary"}.get(values.nunique(), kinds[column.kind])
        ends = [f"{end:,.6g}" if abs(end) < 1e6 else f"{end:,.0f}" for end in column.spread[::4]]
        held = " to ".join(ends)
        if column.levels:
            held = ", ".join(level_counts(column, trial).index.intersection(column.levels))
        dropped = why_dropped(column.name, result.fits)
        rows.append((column.name, column.label, kind, held, values.isna().sum(), dropped))
    headings = ["predictor", "label", "read as", "values", "missing", "dropped"]
    return pd.DataFrame(rows, columns=headings)


# %%
flow = trial.flow.join(trial.attendance.astype(object))
baseline, read_as = baseline_table(trial), predictor_table(result)
with report.fold("Patients and predictors"):
    report.reading_notes(table, [treatment, outcome, cluster, visit, *trial.predictors])
    report.table(
        flow.rename(columns={"left_out": "left out"}),
        "Patient flow. Those left out are not in a compared arm.",
    )
    report.table(
        baseline,
        "Baseline by arm, among analysed patients: mean (SD) or number (%). Figures that would "
        "tell of fewer than five patients are hidden.",
    )
    report.table(read_as, "How each predictor was read, and why it was dropped if it was.")
report.csv(flow=flow, predictors=read_as, baseline=baseline)

# %% [markdown]
# Observational records can compare arms only where similar patients got each of them.


# %%
def plot_overlap(chance, received):
    _, ax = plt.subplots(figsize=(plots.WIDTH, 3.4))
    edges, arms = np.linspace(0, 1, 26), received.cat.categories
    for k, arm in enumerate(arms):
        counts = np.histogram(chance[(received == arm).to_numpy()], edges)[0]
        ax.stairs(counts, edges, fill=True, color=plots.PALE, zorder=0)
        label = plots.plain(f"received {arm}")
        ax.stairs(counts, edges, label=label, linewidth=1.8, **plots.line(k))
    ax.set(xlabel=plots.plain(f"Modelled chance of {arms[-1]}", 48), ylabel="Patients")
    plots.legend(ax)
    return ax


patients = result.patients
if not randomised:
    patients = pd.concat([patients, overlap(result)], axis=1)
    n_clipped = patients["clipped"].sum()
    report.facts(n_clipped=n_clipped)
    with report.fold("Overlap and balance"):
        report.text(
            "These are observational records, so all of this assumes no unmeasured confounding. "
            f"After weighting, the arms differ by at most {gaps['after'].max():.2f} SDs, in "
            f"{gaps['after'].idxmax()}. For {n_clipped} of {len(trial)} patients, the chance of an "
            "arm was clipped in at least one repetition: raised to 10% of that arm's share."
        )
        report.figure(
            plot_overlap(patients[f"propensity_{trial.arms[-1]}"], trial.treatment),
            "overlap",
            "Overlap: where one group has no patients, the records cannot compare the arms.",
        )
        caption = "Balance: the largest gap between arms, in SDs, before and after weighting."
        report.table(gaps, caption)
report.csv(patients=report.with_ids(patients, table))

# %%
if shap:
    with report.fold("What the model leans on"):
        for k, (target, values) in enumerate(explained.items(), 1):
            caption = f"SHAP values for '{target}' in the final rule."
            report.figure(plots.plot_shap(values), f"shap_{k}", caption)
    report.csv(shap=pd.concat(explained, names=["target"]))

# %% [markdown]
# ## The PAI paper's metrics
#
# They are open for the paper's own pipelines, and folded for the others.


# %%
def show_metrics():
    report.text(
        "These compare patients who happened to receive their predicted best arm with the rest. "
        "They differ also when one arm is better for all, and ignore confounding and clusters."
    )
    if trial.cost.any():
        report.text("In these metrics, each outcome is charged the cost of the arm received.")
    report.table(paper_table(results), "Means over repetitions (SD). A dash is undefined.")


def show_details():
    by_arm = {
        arm: result.summary[[f"cohens_d_arm_{arm}", f"share_significant_arm_{arm}"]].tolist()
        for arm in trial.arms
    }
    report.table(
        pd.DataFrame(by_arm, ["Cohen's d", "share significant"]),
        "The same comparison within each arm, where it also reflects prognosis.",
    )
    caption = "The PAI. Below 0, the arm received was predicted best."
    report.figure(plots.plot_pai(result), "pai", caption)
    report.figure(
        plots.plot_groups(result),
        "groups",
        "Outcomes of patients who did and did not receive their predicted best arm, on average "
        "over the repetitions, with 95% intervals.",
    )


if pipeline in ("direct", "simple"):
    with report.fold("The PAI paper's metrics"):
        show_metrics()
        show_details()
else:
    report.heading("The PAI paper's metrics")
    show_metrics()
    with report.fold("Those metrics in detail"):
        show_details()
summaries = {name: {**each.measures, "verdict": each.verdict} for name, each in results.items()}
report.csv(repetitions=result.repetitions)
report.csv(pipelines=pd.DataFrame(summaries).T.rename_axis("pipeline"))

# %% [markdown]
# ## For the manuscript
#
# A methods paragraph in which every clause is true of this run.


# %%
def follow_up_methods(trial):
    followed = trial.history.notna().any(axis=1)
    if trial.outcome[followed].isna().any():
        if trial.better in ("later", "sooner"):
            yield (
                "Censored times were replaced by doubly robust pseudo-values, from Cox models of "
                "censoring and of the event in each arm."
            )
        else:
            yield (
                "Missing final outcomes were replaced by sequentially doubly robust pseudo-values, "
                "from the predictors and the earlier visits."
            )
    if not followed.all():
        yield "Those with follow-up were weighted to stand for those without."
    if trial.outcome.isna().any():
        yield "This assumes that leaving depended only on the arm and on what had been recorded."


def validation_methods(result):
    clustered, repeats = result.trial.clusters is not None, len(result.repetitions)
    scheme = f"cross-validation that left out one {'cluster' if clustered else 'patient'} at a time"
    if result.pipeline.validation == "k-fold":
        split = "keeping each cluster within one fold" if clustered else "stratified by arm"
        scheme = f"{repeats} × {result.folds[0].nunique()}-fold cross-validation, {split}"
    if result.leaky:
        also = " and selection" if result.pipeline.leakage == "selection" else ""
        yield f"Preprocessing{also} used all patients before {scheme}."
        yield "That biases the results in favour of the rule."
        return
    yield f"Every step of the rule was fitted within the training folds of {scheme}."
    if result.testable:
        yield (
            "The gain is the mean difference in doubly robust scores between the recommended arm "
            "and the best single arm of the training fold, with a one-sided test at 5% and a "
            "two-sided 90% interval."
        )
        if repeats > 1:
            yield "Its standard error was averaged over repetitions, adding that of the splits."
    if clustered:
        yield "Standard errors were cluster-robust, except in the PAI paper's metrics."


def effect_methods(result):
    trial, chances = result.trial, "the allocation shares"
    if not trial.randomised:
        chances = "cross-fitted flexible propensities of at least 10% of an arm's share"
    elif trial.strata is not None:
        chances += f" within each {trial.strata.name}"
    yield "Average effects were means of doubly robust scores, adjusted for the predictors."
    yield f"Those scores used {chances}."
    if pd.notna(result.summary["heterogeneity_p"]):
        yield (
            "Whether the effect differed was tested by score tests for single predictors, pairs "
            "and baseline risk, calibrated together by 1,999 redraws."
        )


def composite_methods(parts):
    fields = [columns.get_column(parts, key) for key in ["name", "lowest", "highest", "better"]]
    only_for = [""] * len(parts)
    if diagnosis:
        groups = columns.get_column(parts, "diagnosis")
        only_for = ["" if pd.isna(group) else f", only for {group}" for group in groups]
    listed = "; ".join(
        f"{name} ({float(low):g} to {float(high):g}, {good} is better{group})"
        for name, low, high, good, group in zip(*fields, only_for, strict=True)
    )
    return f"The composite is the sum of these scales, each rescaled to 0 (best) to 1: {listed}."


def methods(result):
    trial = result.trial
    design = "a randomised trial" if trial.randomised else "observational records"
    yield f"The data came from {design}. {patients_text(result)}"
    yield (
        f"The outcome was {trial.kind.description} ({'lower' if trial.sign > 0 else 'higher'} is "
        f"better), with {trial.predictors.shape[1]} candidate baseline predictors."
    )
    yield from follow_up_methods(trial)
    yield result.pipeline.describe(trial)
    if trial.cost.any():
        burdens = pd.Series(trial.cost, trial.arms)[trial.cost > 0]
        costs = ", ".join(f"{arm}: {cost:g}" for arm, cost in burdens.items())
        yield f"Costs, in outcome units, were charged to the rule and all its measures ({costs})."
    yield from validation_methods(result)
    yield from effect_methods(result)
    yield (
        "The Personalized Advantage Index (DeRubeis et al. 2014) is the predicted outcome under "
        "the arm received against that under the best other arm."
    )
    yield f"We used pai-adapt {__version__} with seed {result.seed}."


# %% [markdown]
# The run also rates itself on PROBAST's analysis domain, by the rules of the PAI review.


# %%
def rate_missing_data(result):
    trial, gaps = result.trial, []
    if trial.predictors.isna().any(axis=None):
        when = "before validation" if result.leaky else "within each fold"
        gaps.append(f"predictors were imputed {when}")
    if trial.outcome.isna().any():
        gaps.append("missing or censored outcomes were modelled")
    if not gaps:
        return "Y", "nothing was missing"
    return "PN" if result.leaky else "PY", "; ".join(gaps)


def self_rating(result):
    trial, repeats = result.trial, len(result.repetitions)
    levels = trial.predictors.select_dtypes("category").nunique()
    terms = trial.predictors.shape[1] + (levels - 2).clip(lower=0).sum()
    size, unit = trial.kind.size(trial.outcome)
    enough = f"{size / terms:.1f} {unit} per candidate term; 20 are asked for"
    yield "4.1 sample size", "Y" if size >= 20 * terms else "N", enough

    handling = "Y", "no continuous predictor is cut into groups beforehand"
    if result.pipeline == make_pipeline("simple"):
        handling = "PN", "the tree cuts continuous predictors at points found in the data"
    yield "4.2 predictor handling", *handling
    everyone = "N" if trial.n_without_arm else "Y"
    yield "4.3 everyone analysed", everyone, f"left out: {trial.exclusions or 'none'}"
    yield "4.4 missing data", *rate_missing_data(result)
    yield "4.5 no univariable selection", "Y", "predictors are weighed jointly"

    if result.pipeline.validation == "k-fold":
        risk = "low" if repeats > 1 and len(trial) > 100 else "medium"
        yield "4.8.1 validation", risk, f"k-fold; repetitions: {repeats}"
    else:
        yield "4.8.1 validation", "high", "leave-one-out"
    if result.leaky:
        yield "4.8.2 leakage", "high", f"{result.pipeline.leakage} saw all patients"
    else:
        yield "4.8.2 leakage", "low", "every step is fitted inside the fold"
    yield "4.8 overfitting", "Y" if result.testable else "N", "follows from 4.8.1 and 4.8.2"


with report.fold("For the manuscript"):
    report.text(" ".join(methods(result)))
    if scales:
        report.text(composite_methods(read_table(scales)))
    rating = pd.DataFrame(self_rating(result), columns=["item", "rating", "because"])
    report.table(rating, "PROBAST items that this run can answer.")
report.save()
