"""A result in words."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping

import pandas as pd

from pai_adapt.errors import listing
from pai_adapt.pai.describe import digits_for, exclusions, p_value
from pai_adapt.pai.measures.benefit import POWER, balance, patients_to_confirm
from pai_adapt.pai.measures.modifiers import DRAWS
from pai_adapt.pai.models.training import CLIP_FRACTION
from pai_adapt.pai.outcomes import TimeToEvent
from pai_adapt.pai.result import PaiResult
from pai_adapt.pai.rule import Rule
from pai_adapt.pai.trial import Trial
from pai_adapt.show.style import number
from pai_adapt.sources import __version__
from pai_adapt.stats.intervals import ALPHA

# The best single arm is named if this share of the training folds chose it.
AGREED = 0.9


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
    best, agreed = arms["share_best"].idxmax(), arms["share_best"].max() >= AGREED
    folds = ", ".join(f"{arm!r} in {share:.0%}" for arm, share in arms["share_best"].items())
    if measures["share_switched"] == 0:
        arm = repr(best) if arms["share_best"].max() == 1 else f"{folds} of the training folds"
        return (
            f"No gain is shown. The rule gave every patient the same arm ({arm}), so it did not "
            "personalise and there is no gain to test. That does not prove that all patients "
            "respond alike."
        )
    rival = "the best single arm in training" + (f", {best!r}" if agreed else "")
    shares = " and ".join(
        f"{arm!r} for {share:.1%}" for arm, share in arms["share_recommended"].items()
    )
    net = " and net of costs" if result.trial.cost.any() else ""
    sentences = [
        "No gain is shown for this rule."
        if result.verdict == "no gain shown"
        else f"This rule {result.verdict}.",
        f"Against giving everyone {rival}, its gain per patient, {result.trial.kind.unit}{net}, "
        f"is {interval(result, measures, 'gain')}.",
        f"It recommends {shares} of patients."
        if len(result.fits) == 1
        else f"The rules learnt in cross-validation recommended {shares} of held-out patients.",
    ]
    if not agreed or not arms["gain"].min() - 1e-9 <= measures["gain"] <= arms["gain"].max() + 1e-9:
        sentences.append(
            f"The arms are close, and training folds differed on the best ({folds}). The winner in "
            "training then tends to lose among the held-out patients, so this gain can exceed "
            "the gain over each fixed arm."
        )
    if result.verdict == "no gain shown":
        unbeaten = f"But it is not estimated to beat giving everyone {arms['gain'].idxmin()!r}."
        sentences.append(
            unbeaten if measures["gain_low"] > 0 else "That does not prove that no rule could help."
        )
    return " ".join(sentences)


def effect_text(result: PaiResult) -> str:
    """The adjusted average effect of each arm against the first."""
    trial, sentences = result.trial, []
    for arm, row in result.effects[1:].iterrows():
        effect, low, high = (amount(row[key], result) for key in ["effect", "low", "high"])
        favoured = arm if trial.sign * row["effect"] < 0 else trial.arms[0]
        reading = f"favours {favoured!r}" if row["p"] < ALPHA else "does not show which is better"
        needed = (
            f" The number needed to treat is {row['nnt']:,.0f}."
            if "nnt" in row and row["p"] < ALPHA
            else ""
        )
        sentences.append(
            f"On average, {arm!r} changes {trial.kind.description} by {effect} against "
            f"{trial.arms[0]!r} (95% interval {low} to {high}), which {reading}.{needed}"
        )
    return " ".join(sentences)


def heterogeneity_text(result: PaiResult) -> str:
    """Whether the effect differs between patients, and with what."""
    p, modifiers = result.summary["heterogeneity_p"], result.modifiers
    scale = f"as a difference in {result.trial.kind.description}"
    if math.isnan(p):
        return "There are too few patients or predictors to test whether the effect differs."
    titles = {column.name: column.label for column in result.trial.codebook}
    names = ", ".join(titles[name] for name in modifiers.index[modifiers["p_adjusted"] < ALPHA])
    clear = f"Allowing for the search, it depends on: {names}." if names else ""
    if p >= ALPHA:
        text = f"The effect, {scale}, is not shown to differ between patients ({p_value(p)})."
        return f"{text} {clear}".strip()
    clear = clear or "No single predictor is shown to account for that."
    text = f"The effect, {scale}, differs between patients ({p_value(p)}). {clear}"
    if result.verdict == "no gain shown":
        text += (
            " Yet no gain is shown: an effect can differ in size while the same arm stays best for "
            "nearly everyone, and a rule needs more patients than this test does."
        )
    return text


def power_text(result: PaiResult, smallest: float) -> str:
    """What this trial could have shown, or what a second one needs."""
    if result.verdict == "helps":
        whole, half = (patients_to_confirm(result, share) for share in (1, 0.5))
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
        f"The rule chooses among {listing(rule.arms, 10)}, by {rule.kind.description}. Of "
        f"{len(advice):,} patients, {gaps:,} had a missing predictor, which was filled in, and "
        f"{unseen:,} had a category that the first trial hardly saw. Unless the rule has been "
        f"shown to help, its advice is no basis for treating anyone. {shares_text(advice)}"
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


def methods_text(result: PaiResult) -> str:
    """A methods paragraph for a manuscript, true of this run."""
    trial, model, repeats = result.trial, result.pipeline.model, len(result.held_out)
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
    split = (
        "stratified by arm" if trial.clusters is None else "keeping each cluster within one fold"
    )
    validation = (
        f"Every step was fitted within the training folds of {repeats} × "
        f"{result.held_out[0].fold.max() + 1}-fold "
        f"cross-validation, {split}. The gain is the mean difference in doubly robust scores "
        "between the "
        "recommended arm and the best single arm of the training fold. Estimates and "
        f"{'' if trial.clusters is None else 'cluster-robust '}standard errors were averaged over "
        "repetitions, adding the "
        f"variance due to the splits, for a one-sided test at {ALPHA:.0%} and a two-sided "
        f"{1 - 2 * ALPHA:.0%} interval."
    )
    if result.leaky:
        validation = (
            "Preprocessing and selection used all patients before validation, which biases the "
            "results in favour of the rule."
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
        validation,
        "Average effects were adjusted for the predictors. All doubly robust scores used "
        f"{chances}.",
        "Whether the effect differed was tested by score tests for single predictors, pairs and "
        f"baseline risk, calibrated together by {DRAWS:,} redraws.",
        "The Personalized Advantage Index (DeRubeis et al. 2014) is the predicted outcome under "
        "the arm received against that under the best other arm.",
        f"We used pai-adapt {__version__} with seed {result.seed}.",
    ]
    return " ".join(filter(None, sentences))
