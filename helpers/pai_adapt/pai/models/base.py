"""What a model is given, and what it must offer."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pai_adapt.pai.models.features import Features
from pai_adapt.pai.models.preprocess import Preprocessor

Preprocessing = Preprocessor | Features


@dataclass(frozen=True)
class Sample:
    """Preprocessed training patients. `y` is scaled to SD 8, within `bounds`; lower is better."""

    X: np.ndarray
    features: Any
    arm: np.ndarray
    y: np.ndarray
    propensity: np.ndarray
    bounds: np.ndarray
    cost: np.ndarray
    seed: int

    @property
    def dimensional(self) -> np.ndarray:
        return self.features.dimensional_

    @property
    def n_arms(self) -> int:
        return self.propensity.shape[1]


class Model:
    """Selecting and fitting are separate calls, so that a leaky pipeline can select on everyone.

    After `fit`, `used_` (arms × predictors) marks what each arm selected, and `moderators_` what
    the advantage depends on. `description` goes into the methods paragraph. One that
    `imitates_direct` is given that model's predictions.
    """

    used_: np.ndarray
    moderators_: np.ndarray
    additive = True
    imitates_direct = False
    bounds_description = "Predictions were held within the possible range."
    preprocessing: type[Preprocessing] = Preprocessor

    @property
    def description(self) -> str:
        return f"The model was {self!r}."

    @property
    def inputs_(self) -> np.ndarray:
        """The predictors that can change a prediction."""
        return self.used_.sum(axis=0) > 0

    def select(self, sample: Sample) -> Any:
        """Whatever `fit` needs to know of the selection."""

    def fit(self, sample: Sample, selected: Any) -> Self:
        raise NotImplementedError

    def predict(self, X: np.ndarray) -> np.ndarray:
        """A column per arm."""
        raise NotImplementedError
