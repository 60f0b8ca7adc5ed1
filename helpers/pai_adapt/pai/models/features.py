"""The direct model's preprocessing. It keeps every predictor, and sees neither outcome nor arm."""

from dataclasses import dataclass

import numpy as np

from pai_adapt.pai.models.coding import Coding
from pai_adapt.read.codebook import MIN_PATIENTS

# A predictor more skewed than this is logged.
MAX_SKEW = 1.0
# Numbers are held within these quantiles, so that a long tail cannot steer the fit.
TAILS = (0.005, 0.995)
# Indicators go to a category's commonest levels, and to the predictors that are most often missing.
MAX_LEVELS, MAX_GAPPY = 100, 10
# All categories together get as many as one can, or one for every so many patients if that is more.
PATIENTS_PER_LEVEL = 5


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
        values, vectors = np.linalg.eigh(
            zeroed.T @ zeroed / np.maximum(known.T @ known, 0.05 * len(X))
        )
        self.filling_ = (
            vectors / (np.maximum(values, 0) + 0.02 + 2 * X.shape[1] / len(X)) @ vectors.T
        )


def _skew(X: np.ndarray) -> np.ndarray:
    centred = X - np.nanmean(X, axis=0)
    squares = centred * centred
    return (
        np.nanmean(squares * centred, axis=0)
        / np.maximum(np.nanmean(squares, axis=0), 1e-300) ** 1.5
    )
