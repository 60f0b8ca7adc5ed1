"""A treatment rule fitted to a whole trial, for new patients and for external validation."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pai_adapt.errors import InputError, listing, require_count, require_type
from pai_adapt.pai.models import chances
from pai_adapt.pai.models.fitting import Fitted, Training
from pai_adapt.pai.models.paper import Regressor
from pai_adapt.pai.models.preprocess import Preprocessor
from pai_adapt.pai.pipelines import Pipeline, make_pipeline
from pai_adapt.pai.result import FoldFit, HeldOut, PaiResult, prediction_table
from pai_adapt.pai.screen import screen_new_patients
from pai_adapt.pai.trial import Trial
from pai_adapt.parallel import on_one_thread
from pai_adapt.read import columns


@dataclass(frozen=True, eq=False, repr=False)
class Rule:
    """What `fit_rule` returns. It holds no patient rows."""

    preprocessor: Preprocessor
    fitted: Fitted
    arms: list[str]
    sign: int

    @property
    def best_arm(self) -> str:
        """The best single arm in the trial that the rule was fitted to."""
        return self.arms[self.fitted.best_arm]

    @property
    def dropped(self) -> pd.DataFrame:
        """The predictors and categories that preprocessing left out, and why."""
        return pd.DataFrame(self.preprocessor.dropped_, columns=["predictor", "rule", "reason"])

    def features(self, patients: pd.DataFrame) -> pd.DataFrame:
        """The patients' predictors as the model sees them: filled in, coded and scaled."""
        X = self.preprocessor.transform(self.preprocessor.schema.encode(patients))
        return pd.DataFrame(X, patients.index, self.preprocessor.features_)

    def recommend(self, patients: pd.DataFrame, accept: columns.Names = None) -> pd.DataFrame:
        """A prediction per arm, the recommended arm, and its advantage over the next best.

        Columns are found by name. Missing values are imputed, and a category that the trial
        never saw counts as its commonest one; `n_missing` and `n_unseen` count both per row.
        A row's result does not depend on the other rows. A missing code, or a binary predictor
        coded differently from the trial, is refused unless its column is named in `accept`.
        """
        raw = self._encode(patients, accept)
        predicted = self.fitted.predict(self.preprocessor.transform(raw))
        chosen = self.fitted.choose(predicted)
        return prediction_table(predicted, chosen, self.arms, self.sign, patients.index).assign(
            n_missing=np.isnan(raw).sum(axis=1), n_unseen=self.preprocessor.unseen(raw).sum(axis=1)
        )

    def validate(self, trial: Trial, seed: int = 0, accept: columns.Names = None) -> PaiResult:
        """Measure the rule, unchanged, in a second trial with the same arms and predictors."""
        require_type(trial, Trial, "trial", " Build one with Trial.from_frame.")
        if [*map(columns.same_label, trial.arms)] != [*map(columns.same_label, self.arms)]:
            raise InputError(
                f"The second trial's arms are {listing(trial.arms)}, but the rule chooses among "
                f"{listing(self.arms)}. Give the arms the same labels."
            )
        if trial.sign != self.sign:
            raise InputError("The second trial must have the same value for better as the first.")
        held_out = HeldOut.of(
            self.fitted, self.preprocessor.transform(self._encode(trial.predictors, accept)), None
        )
        if not trial.randomised:
            modelled = chances.cross_fitted_chances(
                trial.predictors, trial.arm, trial.cluster, seed
            )
            shares = np.bincount(trial.arm) / len(trial)
            held_out = replace(held_out, propensity=chances.clip(modelled, shares))
        fit = FoldFit.of(self.fitted, self.preprocessor)
        return PaiResult(trial, [held_out], [fit], Pipeline(self.fitted.model), seed)

    def _encode(self, patients: pd.DataFrame, accept: columns.Names) -> np.ndarray:
        raw = self.preprocessor.schema.encode(patients)
        screen_new_patients(patients, raw, self.preprocessor, accept)
        return raw

    def __repr__(self) -> str:
        return f"Rule({self.fitted.model!r}, arms {listing(self.arms)})"


def fit_rule(
    trial: Trial,
    pipeline: str | Pipeline = "direct",
    seed: int = 0,
    *,
    regressor: Regressor = "ridge",
    intercept: bool = True,
) -> Rule:
    """Fit a pipeline to all of a trial's patients. The options are those of `evaluate_pai`.

    Fitting says nothing about whether the rule helps: ask `evaluate_pai` first.

    Examples
    --------
    >>> from pai_adapt import simulate_trial
    >>> rule = fit_rule(simulate_trial((300, 300), average_effect=5, n_predictors=12).trial)
    >>> new_patients = simulate_trial((2, 2), n_predictors=12, seed=1).table
    >>> rule.recommend(new_patients)["recommended"].tolist()
    ['B', 'B', 'B', 'B']
    """
    require_type(trial, Trial, "trial", " Build one with Trial.from_frame.")
    require_count(seed, "seed", 0, 2**32 - 1)
    model = make_pipeline(pipeline, regressor, intercept).model
    training = on_one_thread(Training, trial.arrays(), np.arange(len(trial)), seed)
    return Rule(training.preprocessor, on_one_thread(training.fit, model), trial.arms, trial.sign)
