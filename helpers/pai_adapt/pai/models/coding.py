"""From encoded predictors to a model's columns: hold within limits, log, standardise, fill in."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pai_adapt.pai.models.impute import INTERCEPT_SCALE, fill_chained
from pai_adapt.read.codebook import Codebook

FILLING_STEPS = 8
# So many rows stay in the processor's cache.
FILLED_AT_ONCE = 256


@dataclass
class Coding:
    """A gap gets its expected value given the patient's other predictors, with no random draw.

    Attributes
    ----------
    source_, level_ : ndarray
        Each column's predictor, and the level it marks: NaN for none, inf for missing.
    limits_ : ndarray
        The least and the greatest value that each column is held to.
    shift_ : ndarray
        A logged column is log(x + shift); the others have NaN.
    filling_ : ndarray
        The precision matrix of the standardised columns.
    """

    codebook: Codebook
    seed: int = 0
    adjusting: bool = False
    dropped_: list[tuple[str, str, str]] = field(default_factory=list)
    source_: np.ndarray = field(init=False)
    level_: np.ndarray = field(init=False)
    limits_: np.ndarray = field(init=False)
    shift_: np.ndarray = field(init=False)
    mean_: np.ndarray = field(init=False)
    scale_: np.ndarray = field(init=False)
    filling_: np.ndarray = field(init=False)

    def transform(self, raw: np.ndarray) -> np.ndarray:
        return self._filled(self.standardised(self.recorded(raw).clip(*self.limits_)))

    def recorded(self, raw: np.ndarray) -> np.ndarray:
        """The columns in their own units, with their gaps."""
        X = raw[:, self.source_]
        gaps = np.isnan(X)
        X = np.where(self.dimensional_ | gaps, X, self.level_ == X)
        return np.where(self.level_ == np.inf, gaps, X)

    def unknown(self, raw: np.ndarray) -> np.ndarray:
        """For each gap, the SD of the true value around the one filled in; 0 elsewhere."""
        return np.isnan(self.recorded(raw)) / np.sqrt(self.filling_.diagonal()).clip(1)

    def logged(self, X: np.ndarray) -> np.ndarray:
        X, logged = X.copy(), np.isfinite(self.shift_)
        X[:, logged] = np.log(X[:, logged] + self.shift_[logged])
        return X

    def standardised(self, X: np.ndarray) -> np.ndarray:
        return (self.logged(X) - self.mean_) / self.scale_

    def in_own_units(self, k: int, standard: Any) -> Any:
        value = standard * self.scale_[k] + self.mean_[k]
        return np.exp(value) - self.shift_[k] if np.isfinite(self.shift_[k]) else value

    @property
    def features_(self) -> list[str]:
        columns = [self.codebook.columns[k] for k in self.source_]
        return [
            f"{column.term()} is missing"
            if level == np.inf
            else column.term(None if np.isnan(level) else level)
            for column, level in zip(columns, self.level_.tolist(), strict=True)
        ]

    @property
    def dimensional_(self) -> np.ndarray:
        return np.isnan(self.level_)

    def _filled(self, X: np.ndarray) -> np.ndarray:
        gappy = np.flatnonzero(np.isnan(X).any(axis=1))
        for first in range(0, len(gappy), FILLED_AT_ONCE):
            rows = gappy[first : first + FILLED_AT_ONCE]
            X[rows] = self._conditional_means(X[rows])
        return X

    def _conditional_means(self, X: np.ndarray) -> np.ndarray:
        """By conjugate gradients, all rows at once."""
        gaps, filled = np.isnan(X), np.nan_to_num(X)
        direction = residual = -(filled @ self.filling_) * gaps
        size = np.vecdot(residual, residual) + 1e-20
        for _ in range(FILLING_STEPS):
            change = direction @ self.filling_ * gaps
            step = (size / (np.vecdot(direction, change) + 1e-20))[:, None]
            filled, residual = filled + step * direction, residual - step * change
            before, size = size, np.vecdot(residual, residual) + 1e-20
            direction = residual + (size / before)[:, None] * direction
        return filled


class ChainedCoding(Coding):
    """The paper's: a missing category is the commonest, and numbers come from chained equations.

    `filling_` has a row of slopes for each column. Only the `kept_` columns are handed on.
    """

    kept_: np.ndarray

    def transform(self, raw: np.ndarray) -> np.ndarray:
        X = self.recorded(raw)
        X = self.standardised(np.where(self.dimensional_, X, np.nan_to_num(X)))
        filled = np.column_stack([np.nan_to_num(X), np.full(len(X), INTERCEPT_SCALE)])
        return fill_chained(filled, np.isnan(X), self.filling_.__getitem__)[:, self.kept_]

    @property
    def features_(self) -> list[str]:
        names = super().features_
        return [names[k] for k in self.kept_]
