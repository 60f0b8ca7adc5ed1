"""From encoded predictors to a model's columns: hold within limits, log, standardise, fill in.

`Coding` applies those steps, as a saved rule does. `Features` learns them for the direct model. It
keeps every predictor, and sees neither outcome nor arm.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pai_adapt.pai.models.impute import INTERCEPT_SCALE, fill_chained
from pai_adapt.read.codebook import MIN_PATIENTS, Codebook

FILLING_STEPS = 8
# So many rows stay in the processor's cache.
FILLED_AT_ONCE = 256
# A predictor more skewed than this is logged.
MAX_SKEW = 1.0
# Numbers are held within these quantiles, so that a long tail cannot steer the fit.
TAILS = (0.005, 0.995)
# Indicators go to a category's commonest levels, and to the predictors that are most often missing.
MAX_LEVELS, MAX_GAPPY = 100, 10
# All categories together get as many as one can, or one for every so many patients if that is more.
PATIENTS_PER_LEVEL = 5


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


@dataclass
class Features(Coding):
    """Standardised numbers, then an indicator per category and per much-missing predictor."""

    logs: bool = True
    description = (
        f"Every predictor that at least {MIN_PATIENTS} patients differed in was kept, and any with "
        "a long upper tail was logged."
    )
    filling_description = (
        "Missing values were replaced by their expected values given the other predictors."
    )

    def fit_transform(self, raw: np.ndarray) -> np.ndarray:
        self._choose_columns(raw)
        X = self.recorded(raw)
        ordered, known = np.sort(X, axis=0), np.isfinite(X).sum(axis=0)
        ranks = np.rint(np.outer([TAILS[0], 0.5, TAILS[1]], known - 1)).astype(int)
        low, middle, high = np.take_along_axis(ordered, ranks, axis=0)
        self.limits_ = np.where(
            self.dimensional_ & (low < high), [low, high], [[-np.inf], [np.inf]]
        )
        X = X.clip(*self.limits_)
        # Zeros are shifted by the least value there is, or by a tenth of the median.
        self.shift_ = np.where(low > 0, 0.0, np.fmin.reduce(np.where(X > 0, X, np.inf)))
        self.shift_ = np.maximum(self.shift_, 0.1 * middle * (low <= 0))
        skewed = self.dimensional_ & (low >= 0) & (low < high) & (_skew(X) > MAX_SKEW)
        self.shift_[~(skewed & self.logs)] = np.nan
        X = self.logged(X)
        self.mean_, self.scale_ = np.nanmean(X, axis=0), np.nanstd(X, axis=0)
        self.scale_[self.scale_ < 1e-12 * (1 + np.abs(self.mean_))] = 1
        X = (X - self.mean_) / self.scale_
        self._fit_precision(X)
        return self._filled(X)

    def step(self, k: int) -> float:
        """An effect is given per SD of a number, and for an indicator's whole step."""
        return 1.0 if self.dimensional_[k] else self.scale_[k]

    def step_name(self, k: int) -> str:
        name = self.features_[k]
        if not self.dimensional_[k]:
            return f"{name}, against the rest"
        return f"per SD of ln({name})" if np.isfinite(self.shift_[k]) else f"per SD of {name}"

    def _choose_columns(self, raw: np.ndarray) -> None:
        chosen, gappy, level_counts = [], [], dict[tuple, int]()
        # In the order of their names, so that not even rounding depends on the file's order.
        for k, column in sorted(enumerate(self.codebook), key=lambda pair: pair[1].term()):
            values = raw[np.isfinite(raw[:, k]), k]
            if column.kind == "category" or len(column.levels) == 2:
                levels, counts = np.unique(
                    values[(values >= 0) | (column.kind == "number")], return_counts=True
                )
                if 0 < len(values) - counts.max(initial=0) < MIN_PATIENTS:
                    # A saved rule would tell of these few patients, and learn nothing from them.
                    self.dropped_.append((column.term(), "rare", f"under {MIN_PATIENTS} differ"))
                    continue
                common = np.argsort(-counts, kind="stable")[:MAX_LEVELS]
                # Of two levels that cover everyone, one says it all.
                implied = int(len(common) < 3 and counts.sum() == len(values))
                chosen += [(k, level) for level in sorted(levels[common[implied:]])]
                if not implied:
                    level_counts |= {(k, levels[j]): counts[j] for j in common}
            elif len(values) < MIN_PATIENTS:
                self.dropped_.append((column.term(), "missing", f"under {MIN_PATIENTS} values"))
                continue
            elif np.ptp(values):
                chosen.append((k, np.nan))
            if not chosen or chosen[-1][0] != k:
                self.dropped_.append((column.term(), "constant", "only one value"))
            if min(len(raw) - len(values), len(values)) >= max(0.1 * len(raw), MIN_PATIENTS):
                gappy.append((len(values), k))
        most = max(MAX_LEVELS, len(raw) // PATIENTS_PER_LEVEL)
        rarest = set(sorted(level_counts, key=lambda pair: -level_counts[pair])[most:])
        chosen = [pair for pair in chosen if pair not in rarest]
        chosen += [(k, np.inf) for _, k in sorted(gappy, key=lambda pair: pair[0])[:MAX_GAPPY]]
        self.source_ = np.array([k for k, _ in chosen], dtype=int)
        self.level_ = np.array([level for _, level in chosen])

    def _fit_precision(self, X: np.ndarray) -> None:
        """From pairwise correlations, made positive definite and shrunk as the width demands."""
        known, zeroed = 1.0 * np.isfinite(X), np.nan_to_num(X)
        correlation = zeroed.T @ zeroed / np.maximum(known.T @ known, 0.05 * len(X))
        values, vectors = np.linalg.eigh(correlation)
        shrunk = np.maximum(values, 0) + 0.02 + 2 * X.shape[1] / len(X)
        self.filling_ = vectors / shrunk @ vectors.T


def _skew(X: np.ndarray) -> np.ndarray:
    centred = X - np.nanmean(X, axis=0)
    squares = centred * centred
    variance = np.maximum(np.nanmean(squares, axis=0), 1e-300)
    return np.nanmean(squares * centred, axis=0) / variance**1.5
