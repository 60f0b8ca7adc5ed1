"""A fitted rule as data: sums of weight × factors. The saved and the printed rule both use it."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from pai_adapt.pai.models.base import Model
from pai_adapt.pai.models.terms import STEEPNESS


class Factor(NamedTuple):
    """A column less `at`; the size of that; a smooth step at `at`; whether it is above, or not."""

    column: int
    how: Literal["line", "size", "smooth", "above", "below"]
    at: float = 0.0


# The product of its factors. With none, it is the constant 1.
Term = tuple[Factor, ...]


def evaluate(terms: list[Term], columns: np.ndarray) -> np.ndarray:
    """Patients × terms. A term is NaN where one of its columns is.

    >>> evaluate([(), (Factor(0, "line", 1), Factor(1, "above", 0))], np.array([[4.0, 2.0]]))
    array([[1., 3.]])
    """
    products = np.ones((len(terms), len(columns)))
    for product, term in zip(products, terms, strict=True):
        for column, how, at in term:
            gap = columns[:, column] - at
            match how:
                case "line":
                    product *= gap
                case "size":
                    product *= np.abs(gap)
                case "smooth":
                    product *= np.tanh(STEEPNESS * gap)
                case "above":
                    product *= np.heaviside(gap, 0)
                case "below":
                    product *= np.heaviside(-gap, 1)
    return products.T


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
