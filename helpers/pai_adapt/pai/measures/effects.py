"""The trial's ordinary results: each arm's outcome and average effect. No rule is involved."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import special

from pai_adapt.pai.measures.gain import mean_and_error
from pai_adapt.pai.models.folds import cross_fit
from pai_adapt.pai.trial import Trial

LEVEL = 0.95


@dataclass(frozen=True)
class Adjusted:
    """Cross-fitted for each patient, in the outcome's own direction and without costs.

    `prognosis` is the outcome expected under the first arm if the effect is the same for all.
    """

    trial: Trial
    prognosis: np.ndarray
    residuals: np.ndarray
    scores: np.ndarray

    @classmethod
    def of(cls, trial: Trial, seed: int) -> Self:
        data, n = trial.arrays(), len(trial)
        prognosis, residuals = np.zeros((2, n))
        scores = np.zeros((n, len(trial.arms)))
        for training in cross_fit(data, trial.cluster, seed)[1]:
            rows, test = training.rows, ~training.rows
            weights = np.eye(len(trial.arms))[data.arm[rows]] / training.propensity[rows]
            means = training.loss[rows] @ weights / np.maximum(weights.sum(axis=0), 1e-9)
            expected = training.expected(training.loss - means[data.arm], False)
            predicted = expected[:, None] + means
            # A fold's training mean runs against its own outcomes, so it must not rank patients.
            prognosis[test] = expected[test] - expected.mean()
            residuals[test] = (training.loss - predicted[:, 0])[test]
            scores[test] = (training.scores(predicted + data.cost) - data.cost)[test]
        means = scores.mean(axis=0)
        residuals -= (means - means[0])[data.arm]
        parts = prognosis + means[0], residuals - residuals.mean(), scores
        return cls(trial, *(trial.sign * each for each in parts))

    def effect(self, arm: int, rows: np.ndarray | slice = slice(None)) -> dict[str, float]:
        """That arm minus the first, with a 95% interval and a two-sided p-value."""
        cluster, differences = self.trial.cluster, (self.scores[:, arm] - self.scores[:, 0])[rows]
        units = None if cluster is None else pd.factorize(cluster[rows])[0]
        return interval(
            *mean_and_error(differences, units),
            len(differences) - 1 if units is None else units.max(),
        )


def interval(effect: float, error: float, freedom: int) -> dict[str, float]:
    margin = special.stdtrit(freedom, (1 + LEVEL) / 2) * (error or np.nan)
    p = 2 * special.stdtr(freedom, -abs(effect) / (error or np.nan))
    return {"effect": effect, "low": effect - margin, "high": effect + margin, "p": p}


def average_effects(adjusted: Adjusted) -> pd.DataFrame:
    trial, rows = adjusted.trial, []
    for arm in range(len(trial.arms)):
        effect, members = adjusted.effect(arm), trial.arm == arm
        row = {
            "n": members.sum(),
            **trial.kind.summarise(trial.outcome[members], trial.history[members]),
        }
        rows.append(
            row
            | {"adjusted_mean": adjusted.scores[:, arm].mean()}
            | effect
            | trial.kind.restate(effect["effect"])
        )
    return pd.DataFrame(rows, pd.Index(trial.arms, name="arm"))


def effects_by_risk(adjusted: Adjusted) -> pd.DataFrame:
    trial = adjusted.trial
    # Folds have slightly different models, so equal patients are ordered by chance.
    quarter = pd.qcut(
        pd.Series(trial.sign * adjusted.prognosis).rank(method="first"), 4, labels=False
    ).to_numpy()
    rows = {
        (name, number + 1): {
            "n": (quarter == number).sum(),
            "first_arm": adjusted.scores[quarter == number, 0].mean(),
        }
        | adjusted.effect(arm, quarter == number)
        for arm, name in list(enumerate(trial.arms))[1:]
        for number in range(4)
    }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis(["arm", "quarter"])
