"""A fitted rule as data: sums of weight × factors. The saved and the printed rule both use it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from pai_adapt.pai.models.base import Model
from pai_adapt.pai.models.terms import Term, pack, values


def evaluate(terms: list[Term], columns: np.ndarray) -> np.ndarray:
    """Patients × terms, from patients × columns."""
    return values(pack(terms), columns.T).T


class Sums(NamedTuple):
    """Weighted sums of the same terms. `weights` has a row per term and a column per name."""

    names: list[str]
    terms: list[Term]
    weights: np.ndarray

    def __call__(self, columns: np.ndarray) -> np.ndarray:
        return evaluate(self.terms, columns) @ self.weights


class Doubt(NamedTuple):
    """An arm's variance is the sum of the squares of the `sums`, each times its share for it."""

    sums: Sums
    shares: np.ndarray


@dataclass(repr=False)
class Formula(Model):
    """Each step adds its sums to the `width` coded predictors. The last gives one for each arm.

    With `logistic_range`, those are the log odds of a place within that range.
    """

    width: int
    steps: list[Sums]
    logistic_range: tuple[float, float] | None = None
    doubt: Doubt | None = None

    def __post_init__(self) -> None:
        factors = [factor for step in self.steps for term in step.terms for factor in term]
        used = np.isin(np.arange(self.width), [factor.column for factor in factors])
        self.used_ = np.tile(used, (len(self.steps[-1].names), 1))
        self.moderators_ = np.full(self.width, np.nan)
        self.additive = len(self.steps) == 1 and all(factor.how == "line" for factor in factors)

    @property
    def terms(self) -> list[Term]:
        """Those that are made of predictors alone."""
        every = (term for step in self.steps for term in step.terms)
        return [term for term in every if all(factor.column < self.width for factor in term)]

    def columns(self, X: np.ndarray) -> np.ndarray:
        """The coded predictors, and the sums of every step but the last."""
        for step in self.steps[:-1]:
            X = np.hstack([X, step(X)])
        return X

    def predict(self, X: np.ndarray, shifts: np.ndarray | float = 0.0) -> np.ndarray:
        """`shifts` move each arm's sum, before any link."""
        sums = self.steps[-1](self.columns(X)) + shifts
        if self.logistic_range is None:
            return sums
        return self.logistic_range[0] + np.ptp(self.logistic_range) * special.expit(sums)

    def variances(self, X: np.ndarray) -> np.ndarray:
        """Patients × arms. Those of two arms add up to the variance of the gap between them."""
        assert self.doubt
        return self.doubt.sums(self.columns(X)) ** 2 @ self.doubt.shares

    def __repr__(self) -> str:
        return f"Formula({sum(len(step.terms) for step in self.steps)} terms)"
