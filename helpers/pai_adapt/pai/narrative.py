"""A result in words."""

import math

from pai_adapt import __version__
from pai_adapt.pai.describe import p_value
from pai_adapt.pai.result import PaiResult

MODELS = {
    "direct": "A prognostic model for all arms was fitted, and its residuals were regressed on "
    "centred treatment × predictors (an R-learner; Nie and Wager 2021). Both were additive "
    "models with Bayesian shrinkage, and the average treatment effect was not shrunk.",
    "advanced": "In each arm, predictors were selected by an elastic net, and the outcome was "
    "predicted by {regressor}.",
    "mixed": "One linear regression held treatment, predictors and their interactions, reduced "
    "in three rounds (p < 0.2, 0.1 and 0.05).",
}
MODELS["traditional"] = MODELS["mixed"]
REGRESSORS = {
    "ridge": "ridge regression",
    "tuned": "ridge regression, with both penalties tuned by inner cross-validation",
    "forest": "a random forest of 100 trees",
}


def amount(value: float, result: PaiResult) -> str:
    """A difference in outcome units, rounded to about a hundredth of the outcome's SD."""
    digits = max(0, 2 - math.floor(math.log10(result.trial.outcome.std())))
    return f"{value:z.{digits}f}".replace("-", "−")


def interval(result: PaiResult, estimate: float, low: float, high: float, p: float) -> str:
    """An estimate with its 90% interval and one-sided p-value."""
    shown = [amount(value, result) for value in (estimate, low, high)]
    return f"{shown[0]} (90% interval {shown[1]} to {shown[2]}; one-sided {p_value(p)})"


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
    if summary["share_switched"] == 0:
        shares = result.arms["share_recommended"]
        arm = (
            repr(shares.idxmax())
            if shares.max() == 1
            else "whichever did best in the training patients"
        )
        return (
            f"No gain is shown. The rule gave every patient the same arm ({arm}), so it did not "
            "personalise and there is no gain to test. That does not prove that all patients "
            "respond alike."
        )
    gain = interval(result, *summary[["gain", "gain_low", "gain_high", "gain_p"]])
    unit = f"in units of {trial.outcome.name!r}"
    if trial.binary and trial.outcome.max() - trial.outcome.min() == 1:
        unit = "in the probability of the good outcome"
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


def methods_text(result: PaiResult, pipeline: str, regressor: str, folds: int, seed: int) -> str:
    """A methods paragraph for a manuscript."""
    trial, repeats = result.trial, len(result.held_out)
    arms = ", ".join(f"{arm}: {trial.flow.loc[arm, 'analysed']}" for arm in trial.arms)
    pruned = "indicators under 10% and one of each pair more similar than 0.75"
    if not trial.randomised:
        pruned = "very small categories and one of each pair more similar than 0.99"
    sentences = [
        f"We analysed {len(trial)} patients with an observed outcome ({arms}); "
        f"{len(trial.lost)} without one were left out.",
        f"The outcome was {trial.outcome.name} ({trial.better} is better), with "
        f"{trial.predictors.shape[1]} candidate baseline predictors.",
        f"Predictors with over 30% missing values, constants, {pruned} were dropped. Missing "
        "values were imputed by the mode or, for continuous predictors, by chained equations.",
        MODELS[pipeline].format(regressor=REGRESSORS[regressor]),
    ]
    if result.leaky:
        sentences.append(
            "Preprocessing and selection used all patients before leave-one-out validation, which "
            "biases the results in favour of the rule."
        )
    else:
        split = (
            "stratified by arm"
            if trial.clusters is None
            else f"keeping each {trial.clusters.name} within one fold"
        )
        chances = (
            "the allocation shares"
            if trial.randomised
            else "cross-fitted logistic propensities, raised to at least a tenth of the arm's share"
        )
        sentences += [
            f"Every step was fitted within the training folds of {repeats} × {folds}-fold "
            f"cross-validation, {split}.",
            "The gain is the mean difference in doubly robust scores between the recommended arm "
            f"and the best single arm of the training fold, using {chances}.",
            f"Estimates and {'' if trial.clusters is None else 'cluster-robust '}standard errors "
            "were averaged over repetitions, adding the variance due to the splits, for a "
            "one-sided test at 5% and a two-sided 90% interval.",
        ]
    sentences.append(
        "The Personalized Advantage Index (DeRubeis et al. 2014) is the predicted outcome under "
        "the arm received against that under the best other arm. "
        f"We used pai-adapt {__version__} with seed {seed}."
    )
    return " ".join(sentences)
