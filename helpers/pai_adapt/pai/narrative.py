"""A result in words."""

import math
from collections import Counter
from collections.abc import Mapping

from pai_adapt.pai.describe import p_value
from pai_adapt.pai.measures.benefit import POWER, balance
from pai_adapt.pai.measures.gain import ALPHA
from pai_adapt.pai.models.fitting import CLIP_FRACTION
from pai_adapt.pai.result import PaiResult
from pai_adapt.show.style import number
from pai_adapt.sources import __version__


def amount(value: float, result: PaiResult) -> str:
    """A difference in outcome units, rounded to about a hundredth of the outcome's SD."""
    digits = max(0, 2 - math.floor(math.log10(result.trial.outcome.std())))
    return number(value, digits)


def interval(result: PaiResult, values: Mapping[str, float], key: str) -> str:
    """An estimate with its 90% interval and one-sided p-value."""
    shown, low, high = (amount(values[key + end], result) for end in ["", "_low", "_high"])
    return f"{shown} (90% interval {low} to {high}; one-sided {p_value(values[key + '_p'])})"


def verdict_text(result: PaiResult) -> str:
    """The verdict in plain words. It is about this rule, never about personalising as such.

    >>> from pai_adapt import evaluate_pai, simulate_trial
    >>> trial = simulate_trial((400, 400), individual_sd=6, n_predictors=12).trial
    >>> verdict_text(evaluate_pai(trial, repeats=2, n_jobs=1))[:16]
    'This rule helps.'
    """
    summary, trial = result.summary, result.trial
    if result.leaky:
        return (
            "No verdict: this pipeline is biased. It selects predictors on the patients it is then "
            "tested on, so it finds advantages that do not exist. Use the direct pipeline."
        )
    if not result.testable:
        return "No verdict: under leave-one-out, the test of the gain errs too often. Use k-fold."
    if summary["share_switched"] == 0:
        shares = result.arms["share_recommended"]
        arm = repr(shares.idxmax()) if shares.max() == 1 else "whichever did best in training"
        return (
            f"No gain is shown. The rule gave every patient the same arm ({arm}), so it did not "
            "personalise and there is no gain to test. That does not prove that all patients "
            "respond alike."
        )
    gain, unit = interval(result, summary, "gain"), trial.kind.unit
    measured = (
        f"Against giving everyone the best single arm, its gain per patient, {unit}, is {gain}."
    )
    moved = f"It moves {summary['share_switched']:.1%} of patients away from that arm."
    if result.verdict != "no gain shown":
        return f"This rule {result.verdict}. {measured} {moved}"
    caveat = "That does not prove that no rule could help."
    if summary["gain_low"] > 0:
        caveat = (
            f"But it is not estimated to beat giving everyone {result.arms['gain'].idxmin()!r}."
        )
    return f"No gain is shown for this rule. {measured} {moved} {caveat}"


def power_text(result: PaiResult, smallest: float) -> str:
    """What the smallest detectable gain means for this verdict."""
    moral = "If a smaller gain would be worth having, the trial may well have missed it."
    if result.verdict == "helps":
        moral = "A rule that moves fewer patients, or a lucky trial, can show less."
    return (
        f"The smallest gain that a trial of this size could have shown with {POWER:.0%} power is "
        f"about {amount(smallest, result)}, for a rule that moves half of the patients. {moral}"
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


def dropout_text(result: PaiResult, weighted: Mapping[str, float]) -> str:
    """Who had no outcome, and the gain weighted for that if it was computed."""
    flow = result.trial.flow.loc[result.trial.arms]
    lost = [f"{arm}: {n} ({n / of:.0%})" for arm, (of, n, _) in flow.iterrows()]
    text = f"This rests on the {len(result.trial)} patients with an outcome. "
    text += f"Without one: {'; '.join(lost)}."
    if weighted:
        text += (
            f" Weighted for dropout, the gain is {interval(result, weighted, 'gain_weighted')}. "
            "This assumes that dropout depends only on the arm and the predictors."
        )
    return text


def confounding_text(result: PaiResult, n_clipped: int) -> str:
    """What the analysis of observational records assumes."""
    worst = balance(result)["after"]
    return (
        "These are observational records, so all of this assumes no unmeasured confounding. After "
        f"weighting, the arms differ by at most {worst.max():.2f} SDs, in {worst.idxmax()}. For "
        f"{n_clipped} of {len(result.trial)} patients, the chance of an arm was clipped in at "
        f"least one repetition: raised to {CLIP_FRACTION:.0%} of that arm's share."
    )


def methods_text(result: PaiResult) -> str:
    """A methods paragraph for a manuscript."""
    trial, repeats, folds = result.trial, len(result.held_out), result.held_out[0].fold.max() + 1
    arms = ", ".join(f"{arm}: {trial.flow.loc[arm, 'analysed']}" for arm in trial.arms)
    sentences = [
        f"We analysed {len(trial)} patients with an observed outcome ({arms}); "
        f"{len(trial.lost)} without one were left out.",
        f"The outcome was {trial.kind.description} ({trial.better} is better), with "
        f"{trial.predictors.shape[1]} candidate baseline predictors.",
        result.pipeline.model.preprocessing(trial.codebook, 0, not trial.randomised).description(
            bool(trial.predictors.isna().any(axis=None))
        ),
        result.pipeline.model.description,
    ]
    if result.leaky:
        sentences.append(
            "Preprocessing and selection used all patients before leave-one-out validation, which "
            "biases the results in favour of the rule."
        )
    else:
        split, chances = "stratified by arm", "the allocation shares"
        if trial.clusters is not None:
            split = f"keeping each {trial.clusters.name} within one fold"
        if not trial.randomised:
            chances = f"cross-fitted propensities of at least {CLIP_FRACTION:.0%} of an arm's share"
        sentences += [
            f"Every step was fitted within the training folds of {repeats} × {folds}-fold "
            f"cross-validation, {split}.",
            "The gain is the mean difference in doubly robust scores between the recommended arm "
            f"and the best single arm of the training fold, using {chances}.",
            f"Estimates and {'' if trial.clusters is None else 'cluster-robust '}standard errors "
            "were averaged over repetitions, adding the variance due to the splits, for a "
            f"one-sided test at {ALPHA:.0%} and a two-sided {1 - 2 * ALPHA:.0%} interval.",
        ]
    sentences.append(
        "The Personalized Advantage Index (DeRubeis et al. 2014) is the predicted outcome under "
        "the arm received against that under the best other arm. "
        f"We used pai-adapt {__version__} with seed {result.seed}."
    )
    return " ".join(sentences)
