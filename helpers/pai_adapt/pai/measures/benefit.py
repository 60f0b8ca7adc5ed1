"""Further questions put to held-out predictions. Each averages over the repetitions."""

import math

import numpy as np
import pandas as pd
from scipy import special

from pai_adapt.errors import InputError, require_count
from pai_adapt.pai.measures.paper import pick
from pai_adapt.pai.models.adjustment import CLIP_FRACTION
from pai_adapt.pai.models.features import Features
from pai_adapt.pai.models.training import HeldOut
from pai_adapt.pai.result import GAIN_LEVEL, PaiResult
from pai_adapt.read import columns
from pai_adapt.read.labels import position_of
from pai_adapt.stats.intervals import ALPHA, estimate_mean, pool_repetitions

POWER = 0.8


def benefit_calibration(
    result: PaiResult, groups: int = 5, arms: columns.Names = None
) -> pd.DataFrame:
    """Predicted and observed benefit by quantile of predicted benefit, with 90% intervals.

    The benefit is that of the second of `arms` over the first; by default, of the last arm over
    the first. Patients are ranked within their fold, so that folds are not compared. Ties, as
    when a model predicts one benefit for all, are split at random.

    Examples
    --------
    >>> from pai_adapt import evaluate_pai, simulate_trial
    >>> trial = simulate_trial((400, 400), individual_sd=6, n_predictors=12).trial
    >>> table = benefit_calibration(evaluate_pai(trial, repeats=1, n_jobs=1), groups=3)
    >>> table["observed"].is_monotonic_increasing
    True
    """
    require_count(groups, "groups", 2, max(2, len(result.trial) // 4))
    rows, rng, cluster = [], np.random.default_rng(0), result.trial.cluster
    for run in result.held_out:
        predicted, observed = _benefits(result, run, arms)
        shuffled = pd.Series(predicted.round(9)).sample(frac=1, random_state=rng)
        ranks = shuffled.groupby(run.fold[shuffled.index])
        place = (ranks.rank(method="first") - rng.random(len(shuffled))) / ranks.transform("size")
        group = (groups * place.sort_index().to_numpy()).astype(int)
        for number in np.unique(group):
            members = group == number
            own = None if cluster is None else pd.factorize(cluster[members])[0]
            estimate = estimate_mean(observed[members], own)
            rows.append((number + 1, predicted[members].mean(), estimate))
    return _average(rows, "group")


def benefit_curve(
    result: PaiResult, least_benefits: columns.Names, arms: columns.Names = None
) -> pd.DataFrame:
    """The ADAPT curve for treatment benefit, over the least benefit δ worth having.

    `predicted` is the mean of \\|predicted benefit − δ\\|, and `observed` the mean of ±(doubly
    robust benefit − δ), with a 90% interval. `null` is what one arm for everyone scores.

    Examples
    --------
    >>> from pai_adapt import evaluate_pai, simulate_trial
    >>> trial = simulate_trial((400, 400), individual_sd=6, n_predictors=12).trial
    >>> curve = benefit_curve(evaluate_pai(trial, repeats=1, n_jobs=1), [0])
    >>> bool(curve["low"][0] > curve["null"][0])
    True
    """
    rows, averages = [], []
    for run in result.held_out:
        predicted, observed = _benefits(result, run, arms)
        averages.append(observed.mean())
        for least in map(float, columns.as_list(least_benefits)):
            worth = np.where(predicted > least, 1, -1) * (observed - least)
            estimate = estimate_mean(worth, result.trial.cluster)
            rows.append((least, np.abs(predicted - least).mean(), estimate))
    table = _average(rows, "least_benefit")
    return table.assign(null=np.abs(np.mean(averages) - table["least_benefit"]))


def smallest_detectable_gain(result: PaiResult) -> float:
    """The gain that this trial would show with 80% power, if a rule moved half its patients.

    It is a floor: it takes the rule as given, and learning the rule costs further patients.
    """
    errors, rng = [], np.random.default_rng(0)
    for run in result.held_out:
        scores, n_arms = run.scores, len(result.trial.arms)
        other = (run.best_arm + rng.integers(1, n_arms, len(scores))) % n_arms
        contrast = pick(scores, run.best_arm) - pick(scores, other)
        moved = rng.random(len(scores)) < 0.5
        errors += [
            estimate_mean(half * contrast, result.trial.cluster).error for half in (moved, ~moved)
        ]
    return float(special.stdtrit(result.gain().freedom, [1 - ALPHA, POWER]).sum() * np.mean(errors))


def patients_to_confirm(result: PaiResult, share: float = 1.0) -> int:
    """The size of a second trial, of the same design, that shows the gain with 80% power.

    It takes the true gain over the best fixed arm to be this `share` of the estimated one.
    """
    arm = result.arms["gain"].idxmin() if result.testable else None
    if arm is None or not result.arms.loc[arm, "gain"] > 0:
        raise InputError("This rule has no estimated gain over the best arm to confirm.")
    ratio = result.gain(arm).error / (share * result.arms.loc[arm, "gain"])
    return math.ceil(len(result.trial) * (special.ndtri([1 - ALPHA, POWER]).sum() * ratio) ** 2)


def overlap(result: PaiResult) -> pd.DataFrame:
    """Each patient's mean modelled chance of each arm, and whether one was ever clipped."""
    trial = result.trial
    floor = CLIP_FRACTION * np.bincount(trial.arm) / len(trial)
    runs = [run.propensity for run in result.held_out]
    table = pd.DataFrame(sum(runs) / np.array(len(runs)), trial.outcome.index, trial.arms)
    clipped = sum((run <= floor).any(axis=1) for run in runs)
    return table.add_prefix("propensity_").assign(clipped=np.greater(clipped, 0))


def balance(result: PaiResult) -> pd.DataFrame:
    """Per predictor, the largest gap between two arms' means, in SDs, before and after weighting.

    A gap above 0.1 after weighting is usually taken as a sign of remaining confounding.
    """
    trial, features = result.trial, Features(result.trial.codebook)
    X, received = features.fit_transform(trial.arrays().raw), np.eye(len(trial.arms))[trial.arm]
    weighted = sum(received / run.propensity for run in result.held_out)
    gaps = {
        name: np.ptp(X.T @ w / np.sum(w, axis=0), axis=1)
        for name, w in {"before": received, "after": weighted}.items()
    }
    table = pd.DataFrame(gaps, pd.Index(features.features_, name="predictor"))
    return table.sort_values("before", ascending=False)


def _benefits(
    result: PaiResult, run: HeldOut, arms: columns.Names
) -> tuple[np.ndarray, np.ndarray]:
    if not result.testable:
        raise InputError("This needs k-fold validation without leakage. Use another pipeline.")
    known = result.trial.arms
    pair = [position_of(arm, known, "arm") for arm in columns.as_list(arms)] or [0, len(known) - 1]
    if len(pair) != 2 or pair[0] == pair[1]:
        raise InputError("A benefit is that of one arm over another. Name two arms.")
    first, second = pair
    scores = run.scores
    return run.predicted[:, first] - run.predicted[:, second], scores[:, first] - scores[:, second]


def _average(rows: list[tuple], key: str) -> pd.DataFrame:
    averaged = []
    for value, runs in pd.DataFrame(rows, columns=[key, "predicted", "observed"]).groupby(key):
        pooled = pool_repetitions(list(runs["observed"]))
        low, high = pooled.interval(GAIN_LEVEL)
        averaged.append((value, runs["predicted"].mean(), pooled.value, low, high))
    return pd.DataFrame(averaged, columns=[key, "predicted", "observed", "low", "high"])
