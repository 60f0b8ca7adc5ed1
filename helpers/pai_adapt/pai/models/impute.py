"""Chained-equations imputation from one Gram matrix.

scikit-learn's `IterativeImputer` refits each regression from the rows. Here the cross-products
are kept up to date instead, so a regression costs one small Cholesky solve.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import blas, lapack

# Large, so that the ridge penalty leaves the intercept alone.
INTERCEPT_SCALE = 100.0
SWEEPS = 10
# Per row. The floor keeps exactly collinear columns solvable.
MIN_PENALTY, MAX_PENALTY = 1e-7, 1e3


class ChainedImputer:
    """Multivariate imputation by chained equations, with Bayesian ridge regressions.

    `fit_transform` fills the training rows with draws from the predictive distribution.
    `transform` fills new rows with predictive means from the training models, so a row's
    values depend neither on chance nor on the other rows.

    >>> imputer = ChainedImputer()
    >>> _ = imputer.fit_transform(np.outer(range(20), [1.0, 2.0]))
    >>> imputer.transform(np.array([[4.0, np.nan]])).round(2)
    array([[4., 8.]])
    """

    def __init__(self, sweeps: int = SWEEPS, seed: int = 0) -> None:
        self.sweeps, self.seed = sweeps, seed

    def fit_transform(self, X: np.ndarray) -> np.ndarray:
        missing = np.isnan(X)
        observed = np.maximum(len(X) - missing.sum(axis=0), 1)
        self.mean_ = np.where(missing, 0, X).sum(axis=0) / observed
        spread = np.sqrt((np.where(missing, 0, X - self.mean_) ** 2).sum(axis=0) / observed)
        self.scale_ = np.where(spread > 0, spread, 1.0)
        self.n_rows_ = len(X)

        rng = np.random.default_rng(self.seed)
        self.seed_ = int(rng.integers(2**32))
        filled = self._standardise(X, missing)
        self.gram_ = np.asfortranarray(filled.T @ filled)
        gaps = _gaps(missing)
        models = {column: _Regression(column, *filled.shape) for column in gaps}
        width = filled.shape[1]
        for _ in range(self.sweeps):
            for column, rows in gaps.items():
                block, model = filled.take(rows, axis=0), models[column]
                noise = rng.standard_normal(width + len(rows))
                without_block = blas.dsyrk(-1.0, block.T, 1.0, self.gram_, lower=1)
                slopes, sd = model.update(without_block, len(X) - len(rows), noise[:width])
                drawn = block.dot(slopes) + sd * noise[width:]
                change = drawn - block[:, column]
                shift = change.dot(block)
                shift[column] += change.dot(drawn)
                self.gram_[column] = self.gram_[:, column] = self.gram_[column] + shift
                filled[:, column][rows] = drawn
        self.slopes_ = {column: model.slopes() for column, model in models.items()}
        return self._restore(X, missing, filled)

    def transform(self, X: np.ndarray) -> np.ndarray:
        missing = np.isnan(X)
        filled = self._standardise(X, missing)
        return self._restore(X, missing, fill_chained(filled, missing, self.slopes, self.sweeps))

    def slopes(self, column: int) -> np.ndarray:
        """Those of one standardised column on the others, and last on the constant."""
        if column in self.slopes_:
            return self.slopes_[column]
        # Complete in training: fitted only when needed, still from the training rows alone.
        model = _Regression(column, self.n_rows_, len(self.gram_))
        rng = np.random.default_rng([self.seed_, column])
        for noise in rng.standard_normal((self.sweeps, len(self.gram_))):
            model.update(self.gram_.copy(order="F"), self.n_rows_, noise)
        return model.slopes()

    def _standardise(self, X: np.ndarray, missing: np.ndarray) -> np.ndarray:
        filled = np.full((len(X), X.shape[1] + 1), INTERCEPT_SCALE)
        filled[:, :-1] = np.where(missing, 0, (X - self.mean_) / self.scale_)
        return filled

    def _restore(self, X: np.ndarray, missing: np.ndarray, filled: np.ndarray) -> np.ndarray:
        return np.where(missing, filled[:, :-1] * self.scale_ + self.mean_, X)


def fill_chained(
    filled: np.ndarray,
    missing: np.ndarray,
    slopes_of: Callable[[int], np.ndarray],
    sweeps: int = SWEEPS,
) -> np.ndarray:
    """Predict each gap from the other columns in turn, in place."""
    steps = [(column, rows, slopes_of(column)) for column, rows in _gaps(missing).items()]
    for _ in range(sweeps):
        for column, rows, slopes in steps:
            filled[:, column][rows] = filled.take(rows, axis=0).dot(slopes)
    return filled


def _gaps(missing: np.ndarray) -> dict[int, np.ndarray]:
    """The missing rows of each incomplete column."""
    return {int(j): missing[:, j].nonzero()[0] for j in np.flatnonzero(missing.any(axis=0))}


class _Regression:
    """Bayesian ridge regression of one column on all the others."""

    def __init__(self, column: int, n_rows: int, width: int) -> None:
        self.column = column
        self.penalty = float(width)
        self.limits = (MIN_PENALTY * n_rows, MAX_PENALTY * n_rows)
        self.unit = np.zeros(width)
        self.unit[column] = 1.0

    def update(self, gram: np.ndarray, n_rows: int, noise: np.ndarray) -> tuple[np.ndarray, float]:
        """Refit from `gram`, which is overwritten. Return drawn slopes and the residual SD."""
        column, penalty = self.column, self.penalty
        gram.ravel(order="F")[:: len(gram) + 1] += penalty
        # The target's column of the inverse holds its slopes and its residual sum of squares.
        factor, self.inverse, _ = lapack.dposv(gram, self.unit, 1, 1)
        pivot = self.inverse.item(column)
        variance = max(1 / pivot - penalty, 0.0) / max(n_rows - 1, 1)
        sd = variance**0.5
        wobble = blas.dtrsv(factor, noise, 1, 0, 1, 1)
        along = wobble.item(column)
        wobble = blas.daxpy(self.inverse, wobble, len(noise), -along / pivot)

        # MacKay's evidence step, as in BayesianRidge. The draw gives an unbiased estimate of
        # the effective number of parameters, which saves inverting the matrix.
        effective = blas.ddot(noise, noise) - along**2 / pivot - penalty * blas.ddot(wobble, wobble)
        size = blas.ddot(self.inverse, self.inverse) / pivot**2 - 1
        self.penalty = min(
            max(effective * variance / max(size, 1e-12), self.limits[0]), self.limits[1]
        )

        drawn = blas.daxpy(self.inverse, blas.dscal(sd, wobble), len(noise), -1 / pivot)
        drawn[column] = 0.0
        return drawn, sd

    def slopes(self) -> np.ndarray:
        """The posterior mean of the latest fit."""
        return self.unit - self.inverse / self.inverse[self.column]
