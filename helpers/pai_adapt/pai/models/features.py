"""The direct model's preprocessing. It keeps every predictor, and sees neither outcome nor arm."""

from dataclasses import dataclass, field

import numpy as np

from pai_adapt.read.codebook import MIN_PATIENTS, Codebook

# A predictor more skewed than this is logged, if that makes it less so.
MAX_SKEW = 1.0
# Numbers are held within these quantiles, so that a long tail cannot steer the fit.
TAILS = (0.005, 0.995)
# Indicators go to a category's commonest levels, and to the predictors that are most often missing.
MAX_LEVELS, MAX_GAPPY = 100, 10
FILLING_STEPS = 8
# So many rows stay in the processor's cache.
FILLED_AT_ONCE = 256


@dataclass
class Features:
    """Standardised numbers, then an indicator per category and per much-missing predictor.

    A gap gets its expected value given the patient's other predictors, with no random draw.

    Attributes
    ----------
    source_, level_ : ndarray
        Each output column's predictor, and the level it marks: NaN for none, inf for missing.
    shift_ : ndarray
        A logged column is log(x + shift); the others have NaN.
    """

    codebook: Codebook
    seed: int = 0
    adjusting: bool = False
    dropped_: list[tuple[str, str, str]] = field(default_factory=list)

    def fit_transform(self, raw: np.ndarray) -> np.ndarray:
        self._choose_columns(raw)
        X = self._expand(raw)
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
        self.shift_[~skewed] = np.nan
        X = self._logged(X)
        self.mean_, self.scale_ = np.nanmean(X, axis=0), np.nanstd(X, axis=0)
        self.scale_[self.scale_ < 1e-12 * (1 + np.abs(self.mean_))] = 1
        X = (X - self.mean_) / self.scale_
        self._fit_precision(X)
        return self._filled(X)

    def transform(self, raw: np.ndarray) -> np.ndarray:
        X = self._logged(self._expand(raw).clip(*self.limits_))
        return self._filled((X - self.mean_) / self.scale_)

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

    def unscaled(self, raw: np.ndarray) -> np.ndarray:
        """The columns before they are held within limits, filled in and standardised."""
        return self._logged(self._expand(raw).clip(self._floor))

    @property
    def _floor(self) -> np.ndarray:
        """A stray zero in a logged column counts as its lower limit."""
        least = [(self.codebook.columns[k].spread or [0])[0] for k in self.source_]
        return np.where(least + self.shift_ <= 0, self.limits_[0], -np.inf)

    def spelt(self, k: int) -> str:
        """What `unscaled` column k is."""
        name, shift = self.features_[k], self.shift_[k]
        if np.isfinite(shift):
            name = f"max({name}, {self._floor[k]:g})" if np.isfinite(self._floor[k]) else name
            return f"ln({name} + {shift:.4g})" if shift else f"ln({name})"
        if self.codebook.columns[self.source_[k]].kind == "ordered" and self.dimensional_[k]:
            return f"steps of {name} above its lowest"
        return name if self.dimensional_[k] else f"[{name}]"

    def condition(self, k: int, above: bool, cut: float) -> str:
        """In the predictor's own units, that output column k is above a cut, or not."""
        name, column = self.features_[k], self.codebook.columns[self.source_[k]]
        if not self.dimensional_[k]:
            return (
                name if above else name.replace(" = ", " ≠ ", 1).replace(" is missing", " is known")
            )
        value = cut * self.scale_[k] + self.mean_[k]
        value = np.exp(value) - self.shift_[k] if np.isfinite(self.shift_[k]) else value
        shown = column.levels[int(value + 1e-6)] if column.kind == "ordered" else f"{value:z.5g}"
        return f"{name} {'>' if above else '≤'} {shown}"

    def step(self, k: int) -> float:
        """An effect is given per SD of a number, and for an indicator's whole step."""
        return 1.0 if self.dimensional_[k] else self.scale_[k]

    def step_name(self, k: int) -> str:
        return (
            f"per SD of {self.spelt(k)}"
            if self.dimensional_[k]
            else f"{self.features_[k]}, against the rest"
        )

    def description(self, imputed: bool) -> str:
        filling = (
            " Missing values were replaced by their expected values given the other predictors."
        )
        return (
            "Every predictor was kept, and those with a long upper tail were logged."
            + filling * imputed
        )

    def _choose_columns(self, raw: np.ndarray) -> None:
        chosen, gappy = [], []
        # In the order of their names, so that not even rounding depends on the file's order.
        for k, column in sorted(enumerate(self.codebook), key=lambda pair: pair[1].term()):
            values = raw[np.isfinite(raw[:, k]), k]
            if column.kind == "category" or len(column.levels) == 2:
                levels, counts = np.unique(
                    values[(values >= 0) | (column.kind == "number")], return_counts=True
                )
                common = np.argsort(-counts, kind="stable")[:MAX_LEVELS]
                # Of two levels that cover everyone, one says it all.
                implied = int(len(common) < 3 and counts.sum() == len(values))
                chosen += [(k, level) for level in sorted(levels[common[implied:]])]
            elif len(values) and np.ptp(values):
                chosen.append((k, np.nan))
            if not chosen or chosen[-1][0] != k:
                self.dropped_.append((column.term(), "constant", "only one value"))
            if min(len(raw) - len(values), len(values)) >= max(0.1 * len(raw), MIN_PATIENTS):
                gappy.append((len(values), k))
        chosen += [(k, np.inf) for _, k in sorted(gappy, key=lambda pair: pair[0])[:MAX_GAPPY]]
        self.source_ = np.array([k for k, _ in chosen], dtype=int)
        self.level_ = np.array([level for _, level in chosen])

    def _expand(self, raw: np.ndarray) -> np.ndarray:
        X = raw[:, self.source_]
        gaps = np.isnan(X)
        X = np.where(self.dimensional_ | gaps, X, self.level_ == X)
        return np.where(self.level_ == np.inf, gaps, X)

    def _logged(self, X: np.ndarray) -> np.ndarray:
        logged = np.isfinite(self.shift_)
        X[:, logged] = np.log(X[:, logged] + self.shift_[logged])
        return X

    def _fit_precision(self, X: np.ndarray) -> None:
        """From pairwise correlations, made positive definite and shrunk as the width demands."""
        known, zeroed = 1.0 * np.isfinite(X), np.nan_to_num(X)
        values, vectors = np.linalg.eigh(
            zeroed.T @ zeroed / np.maximum(known.T @ known, 0.05 * len(X))
        )
        self.precision_ = (
            vectors / (np.maximum(values, 0) + 0.02 + 2 * X.shape[1] / len(X)) @ vectors.T
        )

    def _filled(self, X: np.ndarray) -> np.ndarray:
        gappy = np.flatnonzero(np.isnan(X).any(axis=1))
        for first in range(0, len(gappy), FILLED_AT_ONCE):
            rows = gappy[first : first + FILLED_AT_ONCE]
            X[rows] = self._conditional_means(X[rows])
        return X

    def _conditional_means(self, X: np.ndarray) -> np.ndarray:
        """By conjugate gradients, all rows at once."""
        gaps, filled = np.isnan(X), np.nan_to_num(X)
        direction = residual = -(filled @ self.precision_) * gaps
        size = np.vecdot(residual, residual) + 1e-20
        for _ in range(FILLING_STEPS):
            change = direction @ self.precision_ * gaps
            step = (size / (np.vecdot(direction, change) + 1e-20))[:, None]
            filled, residual = filled + step * direction, residual - step * change
            before, size = size, np.vecdot(residual, residual) + 1e-20
            direction = residual + (size / before)[:, None] * direction
        return filled


def _skew(X: np.ndarray) -> np.ndarray:
    centred = X - np.nanmean(X, axis=0)
    squares = centred * centred
    return (
        np.nanmean(squares * centred, axis=0)
        / np.maximum(np.nanmean(squares, axis=0), 1e-300) ** 1.5
    )
