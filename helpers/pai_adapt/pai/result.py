"""Held-out predictions, and the tidy tables computed from them."""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from pai_adapt.pai.measures import paper
from pai_adapt.pai.measures.effects import Adjusted, average_effects, effects_by_risk, unseen_by_arm
from pai_adapt.pai.measures.modifiers import find_modifiers
from pai_adapt.pai.measures.paper import Key, pick
from pai_adapt.pai.measures.sizes import Sizes, effect_sizes
from pai_adapt.pai.models.training import TIE, FoldFit, HeldOut
from pai_adapt.pai.outcomes import TimeToEvent
from pai_adapt.pai.pipelines import Pipeline
from pai_adapt.pai.trial import Trial
from pai_adapt.parallel import on_one_thread
from pai_adapt.stats.intervals import ALPHA, Estimate, estimate_mean, pool_repetitions

# The gain's test is one-sided, and its interval matches it.
GAIN_LEVEL = 1 - 2 * ALPHA
# The summary gives these with their SD over repetitions.
WITH_SD = [("cohens_d",), ("cohens_d", "top50"), ("mae",), ("rmse",), ("correlation",)]


@dataclass(frozen=True, eq=False, repr=False)
class PaiResult:
    """What `evaluate_pai` returns. Differences are in outcome units, and positive is good."""

    trial: Trial
    held_out: list[HeldOut]
    fits: list[FoldFit]
    pipeline: Pipeline
    seed: int

    @property
    def leaky(self) -> bool:
        return self.pipeline.leaky

    @property
    def testable(self) -> bool:
        """Whether there is a gain and a verdict: not with leakage, nor under leave-one-out."""
        return self.pipeline.testable

    @cached_property
    def repetitions(self) -> pd.DataFrame:
        """A row per repetition: the paper's metrics, the gain and the fixed-arm contrasts."""
        return pd.DataFrame(_named(self._runs)).rename_axis("repetition")

    def gain(self, over: str | None = None) -> Estimate:
        """The gain over giving everyone that arm; by default, the best arm in training."""
        gain, (run, *others) = pool_repetitions(self._gains[over]), self.held_out
        if others or over is not None:
            return gain
        # With one repetition, the luck of the splits shows only in the folds' best arms.
        luck = pick(run.scores, run.best_arm) - run.scores @ self._shares("best_arm")[0]
        return gain.widened(estimate_mean(luck, self.trial.cluster).error ** 2)

    @cached_property
    def summary(self) -> pd.Series:
        """Means over repetitions, the gain with its interval and p, and `heterogeneity_p`.

        The last tests whether the effect, as a difference in outcome units, differs at all.
        """
        return pd.concat([self.measures, pd.Series({"heterogeneity_p": self._modifiers[0]})])

    @cached_property
    def effects(self) -> pd.DataFrame:
        """A row per arm: its unadjusted `mean`, and its adjusted `effect` against the first arm.

        `low` and `high` give the 95% interval. A binary outcome adds `events` and the number
        needed to treat, `nnt`. Neither the pipeline nor costs enter.
        """
        return average_effects(self.adjusted)

    @cached_property
    def effect_sizes(self) -> pd.DataFrame:
        """The conventional effect sizes against the first arm, with 95% intervals.

        They are unadjusted, among the patients with an outcome, and allow for clusters and strata.
        A score gets `mean_difference` and `hedges_g`; a binary outcome `risk_difference`,
        `risk_ratio` and `odds_ratio`; a time `hazard_ratio`, and `risk_difference` at the horizon.
        With competing events, the hazard ratio is cause-specific.
        """
        rows = {
            (arm, measure): size
            for position, arm in enumerate(self.trial.arms[1:], 1)
            for measure, size in self.pairs[position, 0].items()
        }
        index = pd.MultiIndex.from_tuples(rows, names=["arm", "measure"])
        return pd.DataFrame(rows.values(), index, ["estimate", "low", "high"])

    @cached_property
    def pairs(self) -> dict[tuple[int, int], Sizes]:
        """The effect sizes of each arm against each earlier one, by their positions."""
        earlier_first = combinations(range(len(self.trial.arms)), 2)
        return {(arm, rival): effect_sizes(self.trial, arm, rival) for rival, arm in earlier_first}

    @cached_property
    def effects_by_risk(self) -> pd.DataFrame:
        """The effects by quarter of baseline risk, from the best prognosis to the worst."""
        return on_one_thread(effects_by_risk, self.adjusted)

    @property
    def modifiers(self) -> pd.DataFrame:
        """A row per predictor: by how much the `effect` of `arm` changes with `term`.

        The 95% interval and `p` take each predictor alone; `p_adjusted` allows for the search
        among them. With several arms or levels, the p-values cover all, and the row shows the
        one that stands out most, so its interval flatters it.
        """
        return self._modifiers[1]

    @cached_property
    def measures(self) -> pd.Series:
        """The part of `summary` that is about the rule."""
        runs = {key: pd.Series(values) for key, values in self._runs.items()}
        p_values = {key: runs.pop(key) for key in list(runs) if key[0] == "p"}
        summary: dict[Key, float] = {
            ("n",): len(self.trial),
            ("n_left_out",): self.trial.flow["left_out"].sum(),
            ("repeats",): len(self.held_out),
            **{key: values.mean() for key, values in runs.items()},
            **{(*key, "sd"): runs[key].std() for key in WITH_SD},
            ("p",): p_values["p",].median(),
        }
        for (_, *which), p in p_values.items():
            summary["share_significant", *which] = (p < ALPHA).mean() if p.count() else np.nan
        summary["repeats_without_top50",] = runs["cohens_d", "top50"].isna().sum()
        for rival in self._gains:
            gain = self.gain(rival)
            low, high = gain.interval(GAIN_LEVEL)
            parts = {"gain": gain.value, "gain_se": gain.error, "gain_low": low, "gain_high": high}
            parts["gain_p"] = gain.p_above_zero
            summary |= {(name, *_versus(rival)): value for name, value in parts.items()}
        return pd.Series(_named(summary), dtype=float)

    @cached_property
    def arms(self) -> pd.DataFrame:
        """A row per arm: the share recommended to it, and the rule's gain over giving it to all."""
        arms = self.trial.arms
        gains = [self.gain(arm) for arm in arms]
        low, high = np.transpose([gain.interval(GAIN_LEVEL) for gain in gains])
        table = {
            "share_recommended": self._shares("recommended").mean(axis=0),
            "gain": [gain.value for gain in gains],
            "gain_low": low,
            "gain_high": high,
            "cohens_d": [pd.Series(self._runs["cohens_d", "arm", arm]).mean() for arm in arms],
            "share_best": self._shares("best_arm").mean(axis=0),
        }
        return pd.DataFrame(table, pd.Index(arms, name="arm"))

    @cached_property
    def patients(self) -> pd.DataFrame:
        """A row per patient, from the held-out predictions averaged over repetitions."""
        trial, runs = self.trial, self.held_out
        predicted = sum(run.predicted for run in runs) / np.array(len(runs))
        votes = sum(np.eye(len(trial.arms))[run.recommended] for run in runs) / np.array(len(runs))
        recommended = (predicted - self._tie * votes).argmin(axis=1)
        table = prediction_table(
            predicted, recommended, trial.arms, trial.sign, trial.cost, trial.outcome.index
        )
        table.insert(0, "received", trial.treatment.array)
        table.insert(1, "outcome", trial.outcome.array)
        return table.assign(
            pai=paper.personalized_advantage(predicted, trial.arm),
            agreement=pick(votes, recommended),
            **{f"share_{arm}": shares for arm, shares in zip(trial.arms, votes.T, strict=True)},
        )

    @property
    def folds(self) -> pd.DataFrame:
        """The fold in which each patient was held out, with a column per repetition."""
        folds = np.transpose([run.fold for run in self.held_out])
        return pd.DataFrame(folds, self.trial.outcome.index)

    @property
    def verdict(self) -> str:
        """One of "helps", "harms", "no gain shown" or, without a gain, "biased" or "not tested"."""
        if not self.testable:
            return "biased" if self.leaky else "not tested"
        gain = self.gain()
        if gain.p_above_zero < ALPHA and all(self.gain(arm).value > 0 for arm in self.trial.arms):
            return "helps"
        return "harms" if gain.interval(GAIN_LEVEL)[1] < 0 else "no gain shown"

    def __repr__(self) -> str:
        gained, d = self.measures[["gain", "cohens_d"]]
        return f"PaiResult({self.verdict}: gain {gained:.3g}, d {d:.2f})"

    @cached_property
    def _tie(self) -> float:
        return TIE * np.nanstd(self.held_out[0].loss)

    @cached_property
    def adjusted(self) -> Adjusted:
        return on_one_thread(Adjusted.of, self.trial, self.seed)

    @cached_property
    def _modifiers(self) -> tuple[float, pd.DataFrame]:
        return on_one_thread(find_modifiers, self.adjusted, self.seed)

    @cached_property
    def _runs(self) -> dict[Key, list[float]]:
        """Each measure's value in each repetition."""
        metrics = [self._paper_metrics(run) for run in self.held_out]
        runs = {key: [each[key] for each in metrics] for key in metrics[0]}
        recommended, best = self._shares("recommended"), self._shares("best_arm")
        for position, arm in enumerate(self.trial.arms):
            runs["share_recommended", arm] = list(recommended[:, position])
            runs["share_best", arm] = list(best[:, position])
        for rival, gains in self._gains.items():
            runs["gain", *_versus(rival)] = [gain.value for gain in gains]
            runs["gain_se", *_versus(rival)] = [gain.error for gain in gains]
        runs["share_switched",] = [np.mean(r.recommended != r.best_arm) for r in self.held_out]
        return runs

    @cached_property
    def _gains(self) -> dict[str | None, list[Estimate]]:
        """Per repetition, the gain over the best arm in training (None) and over each arm."""
        gains: dict[str | None, list[Estimate]] = {rival: [] for rival in [None, *self.trial.arms]}
        for run in self.held_out:
            scores = run.scores if self.testable else np.nan * run.scores
            unseen = unseen_by_arm(self.trial, run.scores, run.loss)
            fixed = [np.full(len(scores), arm) for arm in range(len(self.trial.arms))]
            for rival, other in zip(gains, [run.best_arm, *fixed], strict=True):
                gained = pick(scores, other) - pick(scores, run.recommended)
                lacking = (unseen[other] + unseen[run.recommended]) * (other != run.recommended)
                gain = estimate_mean(gained, self.trial.cluster)
                gains[rival].append(gain.widened(lacking.mean()))
        return gains

    def _shares(self, choice: str) -> np.ndarray:
        """Repetitions × arms: how often each is `recommended`, or the `best_arm`."""
        chosen, n_arms = (getattr(run, choice) for run in self.held_out), len(self.trial.arms)
        return np.array([np.bincount(arm, minlength=n_arms) for arm in chosen]) / len(self.trial)

    def _paper_metrics(self, run: HeldOut) -> dict[Key, float]:
        """Among the patients with an outcome; for times, among all, by their pseudo-values."""
        trial, loss = self.trial, run.loss
        if not isinstance(trial.kind, TimeToEvent):
            loss = trial.sign * trial.outcome.to_numpy() + trial.cost[trial.arm]
        known, varies = np.isfinite(loss), bool(run.varies.mean() > 0.5)
        row = paper.paper_metrics(
            run.predicted[known], trial.arm[known], loss[known], varies, trial.arms, self._tie
        )
        row["mean", "optimal"] *= trial.sign
        row["mean", "non_optimal"] *= trial.sign
        return row


def _versus(rival: str | None) -> Key:
    return () if rival is None else ("vs", rival)


def _named(values: dict[Key, Any]) -> dict[str, Any]:
    """Keys become the tables' column names only here, and are never taken apart again."""
    return {"_".join(key): value for key, value in values.items()}


def prediction_table(
    predicted: np.ndarray,
    recommended: np.ndarray,
    arms: list[str],
    sign: int,
    cost: np.ndarray,
    index: pd.Index,
) -> pd.DataFrame:
    """A prediction per arm, the recommended arm, and its advantage net of costs."""
    table = pd.DataFrame(sign * (predicted - cost), index, [f"predicted_{arm}" for arm in arms])
    return table.assign(
        advantage=np.abs(paper.personalized_advantage(predicted, recommended)),
        recommended=np.array(arms, dtype=object)[recommended],
    )
