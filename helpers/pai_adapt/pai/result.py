"""Held-out predictions, and the tidy tables computed from them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from pai_adapt.pai.measures import gain, paper
from pai_adapt.pai.measures.effects import Adjusted, average_effects, effects_by_risk
from pai_adapt.pai.measures.modifiers import find_modifiers
from pai_adapt.pai.models.fitting import TIE
from pai_adapt.pai.models.folds import FoldFit, HeldOut
from pai_adapt.pai.pipelines import Pipeline
from pai_adapt.pai.trial import Trial
from pai_adapt.parallel import on_one_thread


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
        return not self.leaky and self.pipeline.validation == "k-fold"

    @cached_property
    def repetitions(self) -> pd.DataFrame:
        """A row per repetition: the paper's metrics, the gain and the fixed-arm contrasts."""
        rows = [self._metrics(run) for run in self.held_out]
        return pd.DataFrame(rows).rename_axis("repetition")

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
        return average_effects(self._adjusted)

    @cached_property
    def effects_by_risk(self) -> pd.DataFrame:
        """The effects by quarter of baseline risk, from the best prognosis to the worst."""
        return effects_by_risk(self._adjusted)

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
        runs, trial = self.repetitions, self.trial
        p_values = runs.filter(regex="^p(_|$)")
        means = runs.drop(columns=p_values.columns).mean()
        significant = (p_values < gain.ALPHA).mean().where(p_values.notna().any())
        spread = runs[["cohens_d", "cohens_d_top50", "mae", "rmse", "correlation"]].std()
        summary = {
            "n": len(trial),
            "n_left_out": trial.flow["left_out"].sum(),
            "repeats": len(runs),
            **means,
            **spread.add_suffix("_sd"),
            "p": p_values["p"].median(),
            **significant.rename(lambda name: "share_significant" + name[1:]),
            "repeats_without_top50": runs["cohens_d_top50"].isna().sum(),
        }
        for rival in ["", *(f"_vs_{arm}" for arm in trial.arms)]:
            estimates, errors = runs[[f"gain{rival}", f"gain_se{rival}"]].to_numpy().T
            inference = gain.infer(estimates, errors, self.freedom)
            summary |= {f"gain{suffix}{rival}": value for suffix, value in inference.items()}
        return pd.Series(summary, dtype=float)

    @cached_property
    def arms(self) -> pd.DataFrame:
        """A row per arm: the share recommended to it, and the rule's gain over giving it to all."""
        keys = {
            "share_recommended": "share_recommended_{}",
            "gain": "gain_vs_{}",
            "gain_low": "gain_low_vs_{}",
            "gain_high": "gain_high_vs_{}",
            "cohens_d": "cohens_d_arm_{}",
            "share_best": "share_best_{}",
        }
        arms = pd.Index(self.trial.arms, name="arm")
        table = {name: self.measures[arms.map(key.format)].to_numpy() for name, key in keys.items()}
        return pd.DataFrame(table, index=arms)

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
            agreement=gain.pick(votes, recommended),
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
        if self.measures["gain_p"] < gain.ALPHA and (self.arms["gain"] > 0).all():
            return "helps"
        return "harms" if self.measures["gain_high"] < 0 else "no gain shown"

    @property
    def freedom(self) -> int:
        """Degrees of freedom: independent patients or clusters, less one."""
        cluster = self.trial.cluster
        return len(self.trial) - 1 if cluster is None else int(cluster.max())

    def __repr__(self) -> str:
        gained, d = self.measures[["gain", "cohens_d"]]
        return f"PaiResult({self.verdict}: gain {gained:.3g}, d {d:.2f})"

    @cached_property
    def _tie(self) -> float:
        return TIE * self.held_out[0].loss.std()

    @cached_property
    def _adjusted(self) -> Adjusted:
        return on_one_thread(Adjusted.of, self.trial, self.seed)

    @cached_property
    def _modifiers(self) -> tuple[float, pd.DataFrame]:
        return on_one_thread(find_modifiers, self._adjusted, self.seed)

    def _metrics(self, run: HeldOut) -> dict[str, float]:
        trial = self.trial
        varies = bool(run.varies.mean() > 0.5)
        row = paper.paper_metrics(run.predicted, trial.arm, run.loss, varies, trial.arms, self._tie)
        row["mean_optimal"] *= trial.sign
        row["mean_non_optimal"] *= trial.sign
        scores = run.scores * (1.0 if self.testable else np.nan)
        followed = gain.pick(scores, run.recommended)
        alternatives = {"": gain.pick(scores, run.best_arm)}
        for position, arm in enumerate(trial.arms):
            alternatives[f"_vs_{arm}"] = scores[:, position]
            row[f"share_recommended_{arm}"] = np.mean(run.recommended == position)
            row[f"share_best_{arm}"] = np.mean(run.best_arm == position)
        for rival, alternative in alternatives.items():
            row[f"gain{rival}"], row[f"gain_se{rival}"] = gain.mean_and_error(
                alternative - followed, trial.cluster
            )
        row["share_switched"] = np.mean(run.recommended != run.best_arm)
        return row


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
