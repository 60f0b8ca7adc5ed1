"""A pipeline is a model, a validation scheme, and what is fitted before the split."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from pai_adapt.errors import InputError, require_choice, require_type
from pai_adapt.pai.models import DirectModel, JointModel, PerArmModel, SimpleModel
from pai_adapt.pai.models.base import Model
from pai_adapt.pai.models.paper import Regressor
from pai_adapt.pai.trial import Trial

Validation = Literal["k-fold", "leave-one-out"]
Leakage = Literal["none", "preprocessing", "selection"]
VALIDATIONS, LEAKAGES = get_args(Validation), get_args(Leakage)


@dataclass(frozen=True)
class Pipeline:
    """One combination of steps.

    Attributes
    ----------
    model : JointModel, PerArmModel or DirectModel
    validation : {"k-fold", "leave-one-out"}
        Leave-one-out is for study only: it gets no gain or verdict, since that test
        would err too often.
    leakage : {"none", "preprocessing", "selection"}
        What sees the held-out patients: nothing; imputation, pruning and scaling; or those
        and predictor selection too.
    """

    model: Model
    validation: Validation = "k-fold"
    leakage: Leakage = "none"

    def __post_init__(self) -> None:
        require_type(self.model, Model, "model", " Pass one such as JointModel().")
        require_choice(self.validation, VALIDATIONS, "validation")
        require_choice(self.leakage, LEAKAGES, "leakage")

    @property
    def leaky(self) -> bool:
        return self.leakage != "none"

    @property
    def testable(self) -> bool:
        return not self.leaky and self.validation == "k-fold"

    def describe(self, trial: Trial) -> str:
        """Its preprocessing and its model, for a methods paragraph."""
        preprocessing = self.model.preprocessing(trial.codebook, adjusting=not trial.randomised)
        sentences = [preprocessing.description]
        if trial.predictors.isna().any(axis=None):
            sentences.append(preprocessing.filling_description)
        sentences.append(self.model.description)
        if np.isfinite(trial.kind.bounds).all():
            sentences.append(self.model.bounds_description)
        return " ".join(sentences)


PIPELINES = {
    "traditional": Pipeline(JointModel(), "leave-one-out", "selection"),
    "mixed": Pipeline(JointModel()),
    "advanced": Pipeline(PerArmModel()),
    "direct": Pipeline(DirectModel()),
    "simple": Pipeline(SimpleModel()),
}


def make_pipeline(
    pipeline: str | Pipeline, regressor: Regressor = "ridge", intercept: bool = True
) -> Pipeline:
    """A named pipeline, or a variant of the advanced one.

    Parameters
    ----------
    pipeline : {"direct", "simple", "advanced", "mixed", "traditional"}
    regressor : {"ridge", "tuned", "forest"} or a scikit-learn regressor
        The model of each arm in the advanced pipeline.
    intercept : bool
        False fits the elastic net and the ridge as the PAI authors' script does.

    Examples
    --------
    >>> make_pipeline("advanced", "tuned").model.regressor
    'tuned'
    """
    if not isinstance(pipeline, Pipeline):
        require_choice(pipeline, list(PIPELINES), "pipeline")
    if regressor == "ridge" and intercept is True:
        return pipeline if isinstance(pipeline, Pipeline) else PIPELINES[pipeline]
    if pipeline != "advanced":
        raise InputError(
            'regressor and intercept vary the advanced pipeline: set pipeline="advanced".'
        )
    if isinstance(regressor, str):
        require_choice(regressor, ["ridge", "tuned", "forest"], "regressor")
    if regressor == "forest":
        from sklearn.ensemble import RandomForestRegressor

        regressor = RandomForestRegressor(n_estimators=100, min_samples_split=5)
    return Pipeline(PerArmModel(regressor=regressor, intercept=intercept))
