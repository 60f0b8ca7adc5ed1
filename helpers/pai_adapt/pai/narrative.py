"""A result in words."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np
import pandas as pd

from pai_adapt.errors import listing
from pai_adapt.pai.describe import digits_for, exclusions, p_value
from pai_adapt.pai.measures.benefit import POWER, balance, patients_to_confirm
from pai_adapt.pai.measures.modifiers import DRAWS, one_odds_ratio_explains
from pai_adapt.pai.measures.sizes import effect_sizes
from pai_adapt.pai.models.training import CLIP_FRACTION
from pai_adapt.pai.outcomes import Binary, TimeToEvent
from pai_adapt.pai.result import PaiResult
from pai_adapt.pai.rule import Rule
from pai_adapt.pai.trial import Trial
from pai_adapt.show.style import number
from pai_adapt.sources import __version__
from pai_adapt.stats.intervals import ALPHA

# The best single arm is named if this share of the training folds chose it.
AGREED = 0.9
MAX_NAMED = 3


def digits(result: PaiResult) -> int:
    """The decimals that show about a hundredth of the outcome's SD."""
    return digits_for(result.trial.outcome)


def amount(value: float, result: PaiResult) -> str:
    """A value in outcome units, with the same digits everywhere."""
    return number(value, digits(result))


def interval(result: PaiResult, values: Mapping[str, float], key: str) -> str:
    """A gain with its 90% interval and one-sided p-value."""
    shown, low, high = (amount(values[key + end], result) for end in ["", "_low", "_high"])
    return f"{shown} (90% interval {low} to {high}; one-sided {p_value(values[key + '_p'])})"


def verdict_text(result: PaiResult) -> str:
    """The verdict in plain words. It is about this rule, never about personalising as such.

    >>> from pai_adapt import evaluate_pai, simulate_trial
    >>> trial = simulate_trial((400, 400), individual_sd=6, n_predictors=12).trial
    >>> verdict_text(evaluate_pai(trial, repeats=2, n_jobs=1))[:16]
    'This rule helps.'
    """
    if result.leaky:
        return (
            "No verdict: this pipeline is biased. It selects predictors on the patients it is then "
            "tested on, so it finds advantages that do not exist. Use the direct pipeline."
        )
    if not result.testable:
        return "No verdict: under leave-one-out, the test of the gain errs too often. Use k-fold."
    measures, arms = result.measures, result.arms
    best, folds = arms["share_best"].idxmax(), _best_in_folds(result)
    if measures["share_switched"] == 0:
        arm = repr(best) if arms["share_best"].max() == 1 else f"{folds} of the training folds"
        return (
            f"No gain is shown. The rule gave every patient the same arm ({arm}), so it did not "
            "personalise and there is no gain to test. That does not prove that all patients "
            "respond alike."
        )
    sentences = [
        "No gain is shown for this rule."
        if result.verdict == "no gain shown"
        else f"This rule {result.verdict}.",
        *_gain_sentences(result),
    ]
    if result.verdict == "no gain shown" and measures["gain_low"] > 0:
        sentences.append(f"It is not estimated to beat giving everyone {arms['gain'].idxmin()!r}.")
    elif result.verdict == "no gain shown":
        sentences.append("That does not prove that no rule could help.")
    return " ".join(sentences)


def _gain_sentences(result: PaiResult) -> Iterator[str]:
    measures, arms = result.measures, result.arms
    best, agreed = arms["share_best"].idxmax(), arms["share_best"].max() >= AGREED
    if amount(measures["gain_low"], result) == amount(measures["gain_high"], result):
        yield "It moved too few patients from the best single arm for a gain to be measured."
        return
    net = " and net of costs" if result.trial.cost.any() else ""
    per_patient = f"its gain per patient, {result.trial.kind.unit}{net}, is"
    if measures["gain"] > arms["gain"].max() + 1e-9:
        hardest = arms["gain"].idxmin()
        values = {
            f"gain{end}": measures[f"gain{end}_vs_{hardest}"] for end in ["", "_low", "_high", "_p"]
        }
        smaller = interval(result, values, "gain")
        yield f"Against giving everyone {hardest!r}, {per_patient} {smaller}."
        yield (
            "The verdict rests on the gain over the best arm in training, "
            f"{interval(result, measures, 'gain')}. That is larger because training folds differed "
            f"on the best arm ({_best_in_folds(result)}), and a fold's winner tends to lose among "
            "its held-out patients."
        )
        return
    rival = f"{best!r}, the best single arm" if agreed else "the best single arm in training"
    yield f"Against giving everyone {rival}, {per_patient} {interval(result, measures, 'gain')}."
    if not agreed:
        yield f"Training folds differed on the best ({_best_in_folds(result)})."


def _best_in_folds(result: PaiResult) -> str:
    shares = result.arms["share_best"]
    return ", ".join(f"{arm!r} in {share:.0%}" for arm, share in shares[shares > 0].items())


def effect_text(result: PaiResult) -> str:
    """Which arm is better on average: for every pair, or beyond three arms for the best two."""
    trial, adjusted = result.trial, result.adjusted
    pairs = list(combinations(range(len(trial.arms)), 2))
    if len(trial.arms) > 3:
        best_two = np.argsort(adjusted.scores.mean(axis=0))[:2]
        pairs = [(best_two.min(), best_two.max())]
    sentences = ["These two arms did best."] if len(trial.arms) > 3 else []
    for rival, arm in pairs:
        row, names = adjusted.effect(arm, rival), [repr(trial.arms[k]) for k in (arm, rival)]
        better, worse = names if trial.sign * row["effect"] < 0 else names[::-1]
        if row["p"] < ALPHA:
            sentences.append(f"{better} is better than {worse}.")
        else:
            sentences.append(f"Neither {names[0]} nor {names[1]} is shown to be better.")
        effect, low, high = (amount(row[key], result) for key in ["effect", "low", "high"])
        if isinstance(trial.kind, TimeToEvent):
            effect += f" {trial.kind.time_unit}"
        what = f" in {trial.kind.description}" if (rival, arm) == pairs[0] else ""
        sentences.append(
            f"The adjusted difference{what}, {' minus '.join(names)}, is {effect} (95% interval "
            f"{low} to {high})."
        )
        if isinstance(trial.kind, TimeToEvent):
            sentences.append(_at_the_horizon(result, arm, rival, trial.kind.until))
        elif isinstance(trial.kind, Binary) and row["p"] < ALPHA:
            sentences.append(f"The number needed to treat is {1 / abs(row['effect']):,.0f}.")
    return " ".join(sentences)


def _at_the_horizon(result: PaiResult, arm: int, rival: int, until: str) -> str:
    free, sizes = result.effects["event_free"], effect_sizes(result.trial, arm, rival)
    text = f"At {until}, {free.iloc[arm]:.1%} against {free.iloc[rival]:.1%} had had no event"
    if "hazard_ratio" in sizes:
        text += " (hazard ratio {:.2f}, {:.2f} to {:.2f})".format(*sizes["hazard_ratio"])
    return text + "."


def heterogeneity_text(result: PaiResult) -> str:
    """Whether the effect differs between patients, with what, and which way."""
    p, trial = result.summary["heterogeneity_p"], result.trial
    if math.isnan(p):
        return "There are too few patients or predictors to test whether the effect differs."
    named = result.modifiers.query("p_adjusted < @ALPHA")
    ways = [_which_way(result, name, row) for name, row in named[:MAX_NAMED].iterrows()]
    if len(named) > MAX_NAMED:
        ways.append(f"Further predictors that matter: {len(named) - MAX_NAMED}.")
    if p >= ALPHA:
        text = f"The effect is not shown to differ between patients ({p_value(p)})."
        if ways:
            return " ".join([text, "Single predictors hint that it does.", *ways])
        return " ".join([text, *_likeliest_modifier(result)])
    sentences = [f"The effect differs between patients ({p_value(p)})."]
    sentences += ways or [
        "No single predictor is shown to account for that.",
        *_likeliest_modifier(result),
    ]
    if isinstance(trial.kind, Binary) and one_odds_ratio_explains(result.adjusted, result.seed):
        sentences.append(
            "One odds ratio for all could explain this: it makes a larger difference in risk where "
            "the risk is nearer a half."
        )
    if result.verdict == "no gain shown":
        sentences.append(
            "An effect can differ in size while one arm stays best for nearly everyone."
        )
    return " ".join(sentences)


def _likeliest_modifier(result: PaiResult) -> Iterator[str]:
    for name, row in result.modifiers[:1].iterrows():
        yield (
            f"With the likeliest candidate, {_who(result, name, row)}, it changes by "
            f"{_change(result, row)}, which the search among predictors flatters."
        )


def _which_way(result: PaiResult, name: str, row: pd.Series) -> str:
    trial = result.trial
    better, worse = [row["arm"], trial.arms[0]][:: 1 if trial.sign * row["effect"] < 0 else -1]
    against = f" than on {worse!r}" if len(trial.arms) > 2 else ""
    return (
        f"Patients with {_who(result, name, row)} do relatively better on {better!r}{against}: "
        f"the difference changes by {_change(result, row)}."
    )


def _who(result: PaiResult, name: str, row: pd.Series) -> str:
    title = next(column.label for column in result.trial.codebook if column.name == name)
    if row["term"].startswith("per SD"):
        return f"higher {title}"
    return row["term"].replace(str(name), title, 1).removesuffix(", against the rest")


def _change(result: PaiResult, row: pd.Series) -> str:
    effect, low, high = (amount(row[key], result) for key in ["effect", "low", "high"])
    if isinstance(result.trial.kind, TimeToEvent):
        effect += f" {result.trial.kind.time_unit}"
    step = " per SD" if row["term"].startswith("per SD") else ""
    return f"{effect}{step} (95% interval {low} to {high})"


def power_text(result: PaiResult, smallest: float) -> str:
    """What this trial could have shown, or what a second one needs."""
    if result.verdict == "helps":
        whole, half = (_two_figures(patients_to_confirm(result, share)) for share in (1, 0.5))
        return (
            f"To confirm this gain with {POWER:.0%} power, a second trial of the same design needs "
            f"about {whole:,} patients. First estimates run high, and half this gain needs "
            f"{half:,}."
        )
    return (
        f"The smallest gain that a trial of this size could have shown with {POWER:.0%} power is "
        f"about {amount(smallest, result)}, for a rule that moves half of the patients. If a "
        "smaller gain would be worth having, the trial may well have missed it."
    )


def _two_figures(count: int) -> int:
    step = 10 ** max(len(str(count)) - 2, 0)
    return math.ceil(count / step) * step


def dropped_text(result: PaiResult) -> str:
    """What the pipeline never looked at, in most folds."""
    counts = Counter(
        name for fit in result.fits for name, step, _ in fit.dropped if step != "constant"
    )
    names = [name for name, count in counts.items() if count >= len(result.fits) / 2]
    return bool(names) * (
        f"This pipeline dropped {'; '.join(names)} as incomplete, rare or like another predictor, "
        "so it cannot find a benefit that depends on them. The direct pipeline keeps them."
    )


def patients_text(result: PaiResult) -> str:
    """Who was analysed and who was not."""
    trial = result.trial
    arms = ", ".join(f"{arm}: {trial.flow.loc[arm, 'analysed']:,}" for arm in trial.arms)
    units = ""
    if trial.clusters is not None:
        units = f" in {trial.clusters.nunique():,} clusters by {trial.clusters.name}"
        if alone := trial.clusters.isna().sum():
            units += f", or alone ({alone:,})"
    text = (
        f"We analysed {len(trial):,} patients ({arms}){units}. Left out: "
        f"{exclusions(trial) or 'none'}."
    )
    if unknown := trial.history.iloc[:, -1].isna().sum():
        text += f" The outcome is missing for {unknown:,} of them; similar patients stand in."
    return text


def shares_text(advice: pd.DataFrame) -> str:
    """Who gets which arm from `Rule.recommend`, and for how many the better arm is clear."""
    given = advice.dropna(subset="recommended")
    shares = given["recommended"].value_counts(normalize=True).sort_index()
    text = " and ".join(f"{arm!r} to {share:.1%}" for arm, share in shares.items())
    text = f"The final rule gives {text or 'no arm to any'} of these patients."
    if given["advantage_low"].notna().any():
        text += (
            f" For {(given['advantage_low'] > 0).mean():.1%} the better arm is clear: the 90% "
            "interval of their advantage lies above 0."
        )
    return text


def advice_text(rule: Rule, advice: pd.DataFrame) -> str:
    """What a set of recommendations rests on."""
    gaps, unseen = (advice[["n_missing", "n_unseen"]] > 0).sum()
    return (
        f"The rule chooses among {listing(rule.arms, 10)}, by {rule.kind.description}. Patients: "
        f"{len(advice):,}; with a missing predictor, which was filled in: {gaps:,}; with a "
        f"category that the first trial hardly saw: {unseen:,}. Unless the rule has been shown to "
        f"help, its advice is no basis for treating anyone. {shares_text(advice)}"
    )


def confounding_text(result: PaiResult, n_clipped: int) -> str:
    """What the analysis of observational records assumes."""
    worst = balance(result)["after"]
    return (
        "These are observational records, so all of this assumes no unmeasured confounding. After "
        f"weighting, the arms differ by at most {worst.max():.2f} SDs, in {worst.idxmax()}. For "
        f"{n_clipped} of {len(result.trial)} patients, the chance of an arm was clipped in at "
        f"least one repetition: raised to {CLIP_FRACTION:.0%} of that arm's share."
    )


def _follow_up_methods(trial: Trial) -> Iterator[str]:
    followed = trial.history.notna().any(axis=1)
    if isinstance(trial.kind, TimeToEvent):
        if trial.outcome[followed].isna().any():
            yield (
                "Censored times were replaced by doubly robust pseudo-values, from Cox models of "
                "censoring and of the event in each arm."
            )
    elif trial.outcome[followed].isna().any():
        yield (
            "Missing final outcomes were replaced by sequentially doubly robust pseudo-values, "
            "from the predictors and the earlier visits."
        )
    if not followed.all():
        yield "Those with follow-up were weighted to stand for those without."
    if trial.outcome.isna().any():
        yield "This assumes that leaving depended only on the arm and on what had been recorded."


def _validation_methods(result: PaiResult) -> Iterator[str]:
    clustered, repeats = result.trial.clusters is not None, len(result.held_out)
    scheme = f"cross-validation that left out one {'cluster' if clustered else 'patient'} at a time"
    if result.pipeline.validation == "k-fold":
        split = "keeping each cluster within one fold" if clustered else "stratified by arm"
        scheme = f"{repeats} × {result.held_out[0].fold.max() + 1}-fold cross-validation, {split}"
    if result.leaky:
        leaked = (
            "Preprocessing and selection"
            if result.pipeline.leakage == "selection"
            else "Preprocessing"
        )
        yield f"{leaked} used all patients before {scheme}."
        yield "That biases the results in favour of the rule."
        return
    yield f"Every step of the rule was fitted within the training folds of {scheme}."
    if result.testable:
        yield (
            "The gain is the mean difference in doubly robust scores between the recommended arm "
            f"and the best single arm of the training fold, with a one-sided test at {ALPHA:.0%} "
            f"and a two-sided {1 - 2 * ALPHA:.0%} interval."
        )
        if repeats > 1:
            yield "Its standard error was averaged over repetitions, adding that of the splits."
    if clustered:
        yield "Standard errors were cluster-robust, except in the PAI paper's metrics."


def methods_text(result: PaiResult) -> str:
    """A methods paragraph for a manuscript, true of this run."""
    trial, model = result.trial, result.pipeline.model
    design, chances = "a randomised trial", "the allocation shares"
    if trial.strata is not None:
        chances += f" within each {trial.strata.name}"
    if not trial.randomised:
        design = "observational records"
        chances = (
            f"cross-fitted flexible propensities of at least {CLIP_FRACTION:.0%} of an arm's share"
        )
    costs = ", ".join(
        f"{arm}: {cost:g}" for arm, cost in zip(trial.arms, trial.cost, strict=True) if cost
    )
    modifiers = (
        "Whether the effect differed was tested by score tests for single predictors, pairs and "
        f"baseline risk, calibrated together by {DRAWS:,} redraws."
    )
    sentences = [
        f"The data came from {design}. {patients_text(result)}",
        f"The outcome was {trial.kind.description} ({'lower' if trial.sign > 0 else 'higher'} is "
        f"better), with {trial.predictors.shape[1]} candidate baseline predictors.",
        *_follow_up_methods(trial),
        model.preprocessing(trial.codebook, 0, not trial.randomised).description(
            bool(trial.predictors.isna().any(axis=None))
        ),
        model.description,
        model.link(trial.kind.bounds),
        costs and f"Costs, in outcome units, were charged in the rule and in the gain ({costs}).",
        *_validation_methods(result),
        "Average effects were means of doubly robust scores, adjusted for the predictors. Those "
        f"scores used {chances}.",
        "" if math.isnan(result.summary["heterogeneity_p"]) else modifiers,
        "The Personalized Advantage Index (DeRubeis et al. 2014) is the predicted outcome under "
        "the arm received against that under the best other arm.",
        f"We used pai-adapt {__version__} with seed {result.seed}.",
    ]
    return " ".join(filter(None, sentences))
