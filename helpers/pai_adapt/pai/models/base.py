"""What a model is given, and what it must offer."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator


@dataclass(frozen=True)
class Sample:
    """Preprocessed training patients. `y` is scaled to SD 8, and lower is better."""

    X: np.ndarray
    dimensional: np.ndarray
    arm: np.ndarray
    y: np.ndarray
    propensity: np.ndarray
    seed: int

    @property
    def n_arms(self) -> int:
        return self.propensity.shape[1]


class Model(BaseEstimator):
    """Selecting and fitting are separate calls, so that a leaky pipeline can select on everyone.

    After `fit`, `used_` (arms × predictors) marks what each arm selected, and `moderators_` what
    the advantage depends on. `description` goes into the methods paragraph.
    """

    used_: np.ndarray
    moderators_: np.ndarray
    additive = True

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
