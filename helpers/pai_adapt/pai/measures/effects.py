"""The trial's ordinary results: each arm's outcome and average effect. No rule is involved."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from pai_adapt.pai.models.adjustment import Adjustment
from pai_adapt.pai.models.features import Features
from pai_adapt.pai.outcomes import Binary
from pai_adapt.pai.trial import Trial
from pai_adapt.stats.intervals import Estimate, estimate_mean, unseen_variance
from pai_adapt.stats.regression import LINEAR, fit_shrunken
from pai_adapt.stats.splits import assign_folds, derived_seed, held_out_rows

# Cross-fitting is repeated until it has held out about this many patients, within these limits.
ENOUGH_HELD_OUT, LEAST_REPEATS, MOST_REPEATS = 10_000, 2, 10
FOLDS = 10


@dataclass(frozen=True)
class Adjusted:
    """For each patient, from fits that did not see their outcome. Lower is better; costs are out.

    `prognosis` is what the predictors add to the loss that a patient can expect.
    """

    trial: Trial
    prognosis: np.ndarray
    scores: np.ndarray
    propensity: np.ndarray
    loss: np.ndarray

    @classmethod
    def of(cls, trial: Trial, seed: int, most_repeats: int = MOST_REPEATS) -> Self:
        prognosis, loss, times = np.zeros((3, len(trial)))
        scores, propensity = np.zeros((2, len(trial), len(trial.arms)))
        for adjustment, rows in _adjustments(trial, seed, most_repeats):
            added, predicted = adjustment.prognosis()
            prognosis[rows] += added[rows]
            scores[rows] += (adjustment.scores(predicted + trial.cost) - trial.cost)[rows]
            propensity[rows] += adjustment.propensity[rows]
            loss[rows] += adjustment.loss[rows]
            times[rows] += 1
        return cls(trial, *(total / times[0] for total in (prognosis, scores, propensity, loss)))

    def mean(self, arm: int, rows: np.ndarray | slice = slice(None)) -> float:
        """The outcome if all of these patients had got that arm."""
        mean = self.trial.sign * self.scores[rows, arm].mean()
        return float(np.clip(mean, *self.trial.kind.bounds))

    def effect(self, arm: int, rival: int, rows: np.ndarray | slice = slice(None)) -> dict:
        """That arm minus its rival, with a 95% interval and a two-sided p-value."""
        trial = self.trial
        clusters = None if trial.cluster is None else pd.factorize(trial.cluster[rows])[0]
        estimate = estimate_mean(self.scores[rows, arm] - self.scores[rows, rival], clusters)
        unseen = unseen_by_arm(trial, self.scores, self.loss, rows)
        estimate = estimate.widened(unseen[arm] + unseen[rival])
        difference = self.mean(arm, rows) - self.mean(rival, rows)
        return as_effect(estimate._replace(value=difference), np.ptp(trial.kind.bounds))


def unseen_by_arm(
    trial: Trial, scores: np.ndarray, loss: np.ndarray, rows: np.ndarray | slice = slice(None)
) -> np.ndarray:
    """What the variance of each arm's mean score lacks. It is 0 unless events are very few."""
    scores, followed = scores[rows], trial.arm[rows][np.isfinite(loss[rows])]
    sizes = np.bincount(followed, minlength=len(trial.arms))
    pairs = zip(scores.var(axis=0) / len(scores), sizes, strict=True)
    return np.array([unseen_variance(*pair, trial.kind.event_size) for pair in pairs])


def as_effect(estimate: Estimate, largest: float = np.inf) -> dict[str, float]:
    """The columns in which tables give an effect."""
    low, high = np.clip(estimate.interval(), -largest, largest)
    return {"effect": estimate.value, "low": low, "high": high, "p": estimate.p}


def average_effects(adjusted: Adjusted) -> pd.DataFrame:
    trial, rows = adjusted.trial, []
    for arm in range(len(trial.arms)):
        own = trial.arm == arm
        row = {"n": own.sum(), **trial.kind.summarise(trial.outcome[own], trial.history[own])}
        row["adjusted_mean"] = adjusted.mean(arm)
        rows.append(row | (adjusted.effect(arm, 0) if arm else {"effect": 0.0}))
    table = pd.DataFrame(rows, pd.Index(trial.arms, name="arm"))
    if isinstance(trial.kind, Binary):
        table["nnt"] = 1 / table["effect"].abs().replace(0, np.nan)
    return table


def effects_by_risk(adjusted: Adjusted) -> pd.DataFrame:
    quarter, rows = pd.qcut(_risk_ranks(adjusted), 4, labels=False) + 1, {}
    for arm, name in enumerate(adjusted.trial.arms[1:], 1):
        for number in range(1, 5):
            own = quarter == number
            about = {"n": own.sum(), "first_arm": adjusted.mean(0, own)}
            rows[name, number] = about | adjusted.effect(arm, 0, own)
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis(["arm", "quarter"])


def _risk_ranks(adjusted: Adjusted) -> np.ndarray:
    """Each patient's place among all, by a model that did not see them. Ties are split at random.

    Left-out predictions cannot be sorted instead: alike patients would be in the order of their
    own outcomes, since each prediction lacks just that one. Averaging over several splits would
    bring some of that back.
    """
    trial, seen = adjusted.trial, np.isfinite(adjusted.loss)
    data, n_arms = trial.arrays(), len(trial.arms)
    X = np.hstack([Features(trial.codebook).fit_transform(data.raw), data.strata])
    design = np.column_stack([np.eye(n_arms)[trial.arm], X])
    loss = adjusted.loss - adjusted.loss[seen].mean()
    luck, places = np.random.default_rng(0).random(len(trial)), np.zeros(len(trial))
    for test, _ in held_out_rows([assign_folds(trial.arm, trial.cluster, FOLDS, 0)]):
        slopes = fit_shrunken(design[seen & ~test], loss[seen & ~test], LINEAR, n_arms).slopes
        places[test] = np.lexsort((luck, X @ slopes[n_arms:])).argsort()[test]
    return np.lexsort((luck, places)).argsort()


def _adjustments(
    trial: Trial, seed: int, most_repeats: int
) -> Iterator[tuple[Adjustment, np.ndarray]]:
    """Each adjustment, with the patients whom it scores.

    Where patients were randomised and are independent, one fit leaves each of them out in turn,
    so that nothing depends on the seed.
    """
    data, everyone = trial.arrays(), np.ones(len(trial), dtype=bool)
    if trial.randomised and trial.cluster is None:
        yield Adjustment(data, everyone, seed), everyone
        return
    repeats = np.clip(ENOUGH_HELD_OUT // len(trial), LEAST_REPEATS, most_repeats)
    seeds = [derived_seed(seed, repetition) for repetition in range(repeats)]
    plan = [assign_folds(trial.arm, trial.cluster, FOLDS, each) for each in seeds]
    for test, _ in held_out_rows(plan):
        yield Adjustment(data, ~test, seed), test
