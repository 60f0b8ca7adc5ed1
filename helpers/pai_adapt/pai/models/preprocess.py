"""The preprocessing that all pipelines share. It sees neither outcome nor arm."""

import numpy as np

from pai_adapt.pai.models.impute import ChainedImputer
from pai_adapt.read.codebook import Codebook

MAX_MISSING = 0.30
MIN_LEVEL_SHARE = 0.10
MAX_SIMILARITY = 0.75
# When adjusting for confounding, only near copies and very small categories may go.
CONFOUNDER_SIMILARITY, CONFOUNDER_PATIENTS, CONFOUNDER_LEVELS = 0.99, 5, 100


class Preprocessor:
    """Drop, impute, encode, prune and standardise the output of `Codebook.encode`.

    `adjusting` keeps the rare and the correlated predictors, since they may be confounders.

    Attributes
    ----------
    features_ : list of str
        The names of the output columns.
    dimensional_ : ndarray of bool
        Which of them are standardised. The rest are indicators, coded ±0.5.
    dropped_ : list of (name, step, reason)
        What was dropped, and why.
    """

    filling_description = (
        "Missing categories were imputed by the mode, and numbers by chained equations."
    )

    def __init__(self, codebook: Codebook, seed: int = 0, adjusting: bool = False) -> None:
        self.codebook, self.seed, self.adjusting = codebook, seed, adjusting

    def fit_transform(self, X: np.ndarray) -> np.ndarray:
        self.dropped_: list[tuple[str, str, str]] = []
        names = self._choose_columns(X)
        self.imputer_ = ChainedImputer(seed=self.seed)
        filled = self.imputer_.fit_transform(self._expand(X))

        split = len(self.numeric_)
        keep = self._prune(_correlation(filled[:, :split]), names[:split], "correlation")
        keep += self._prune(_jaccard(filled[:, split:] > 0), names[split:], "Jaccard similarity")
        self.kept_ = np.flatnonzero(keep)
        self.features_ = [names[position] for position in self.kept_]
        self.dimensional_ = self.kept_ < split
        filled = filled[:, self.kept_]
        self.mean_, self.scale_ = standardisation(filled, self.dimensional_)
        return (filled - self.mean_) / self.scale_

    def transform(self, X: np.ndarray) -> np.ndarray:
        filled = self.imputer_.transform(self._expand(X))
        return (filled[:, self.kept_] - self.mean_) / self.scale_

    @property
    def description(self) -> str:
        rare, alike = f"under {MIN_LEVEL_SHARE:.0%} of", MAX_SIMILARITY
        if self.adjusting:
            rare, alike = f"under {CONFOUNDER_PATIENTS}", CONFOUNDER_SIMILARITY
        return (
            f"Predictors with over {MAX_MISSING:.0%} missing values, constants, categories with "
            f"{rare} patients and one of each pair more similar than {alike} were dropped."
        )

    def _choose_columns(self, X: np.ndarray) -> list[str]:
        """Decide each predictor's kind, and name the dimensional columns and indicators."""
        self.numeric_: list[int] = []
        self.indicators_: list[tuple[int, float]] = []
        gaps = np.isnan(X).sum(axis=0)
        inner = (np.fmin.reduce(X) < X) & (np.fmax.reduce(X) > X)
        for position, many_valued in enumerate(inner.sum(axis=0)):
            name, share = self.codebook.columns[position].term(), gaps[position] / len(X)
            if share > MAX_MISSING:
                self.dropped_.append((name, "missing", f"{share:.0%} missing"))
            elif many_valued and self.codebook.columns[position].kind != "category":
                self.numeric_.append(position)
            else:
                self._choose_indicators(position, X[:, position])
        numeric = [self.codebook.columns[position].term() for position in self.numeric_]
        return numeric + [self.codebook.columns[k].term(level) for k, level in self.indicators_]

    def _choose_indicators(self, position: int, values: np.ndarray) -> None:
        """One indicator per level but the mode. A gap sets none, which imputes the mode."""
        levels, counts = np.unique(values[values == values], return_counts=True)
        if len(levels) == 1:
            self.dropped_.append(
                (self.codebook.columns[position].term(), "constant", "only one value")
            )
        if self.codebook.columns[position].kind != "number":
            counts[levels < 0] = 0  # These are several categories, each too small to name.
        others = np.arange(len(levels)) != counts.argmax()
        common, reason = counts / len(values) >= MIN_LEVEL_SHARE, f"{MIN_LEVEL_SHARE:.0%} of"
        if self.adjusting:
            least = int(np.sort(counts + 1)[:-CONFOUNDER_LEVELS].max(initial=CONFOUNDER_PATIENTS))
            common, reason = common | (counts >= least), str(least)
        self.indicators_ += [(position, level) for level in levels[others & common].tolist()]
        # Rare levels go before imputation, so that many levels do not slow it down.
        if rare := levels[others & ~common].tolist():
            name = self.codebook.columns[position].term(rare[0])
            name += f" and {len(rare) - 1} more" if len(rare) > 1 else ""
            self.dropped_.append((name, "rare", f"under {reason} patients"))

    def _expand(self, X: np.ndarray) -> np.ndarray:
        positions = [position for position, _ in self.indicators_]
        levels = np.array([level for _, level in self.indicators_])
        return np.hstack([X[:, self.numeric_], (X[:, positions] == levels) - 0.5])

    def _prune(self, similarity: np.ndarray, names: list[str], measure: str) -> list[bool]:
        """While a pair is too alike, drop its member that is more like the remaining rest."""
        keep = [True] * len(names)
        # Rounded so that exact ties are settled by column order, not by rounding error.
        similarity = similarity.round(12)
        np.fill_diagonal(similarity, 0)
        limit = CONFOUNDER_SIMILARITY if self.adjusting else MAX_SIMILARITY
        while similarity.size and similarity.max() > limit:
            first, second = divmod(int(similarity.argmax()), len(names))
            first_is_worse = similarity[first].sum() > similarity[second].sum() + 1e-9
            drop, stay = (first, second) if first_is_worse else (second, first)
            reason = f"{measure} {similarity[drop, stay]:.2f} with {names[stay]}"
            self.dropped_.append((names[drop], "similar", reason))
            keep[drop] = False
            similarity[drop] = similarity[:, drop] = 0
        return keep


def standardisation(X: np.ndarray, dimensional: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The means and SDs that standardise dimensional columns and leave indicators as they are."""
    mean = np.where(dimensional, X.mean(axis=0), 0.0)
    sd = X.std(axis=0)
    return mean, np.where(dimensional & (sd > 1e-12 * np.abs(mean)), sd, 1.0)


def _correlation(X: np.ndarray) -> np.ndarray:
    centred = X - X.mean(axis=0)
    products = centred.T @ centred
    norms = np.sqrt(products.diagonal())
    return np.abs(products) / np.outer(norms, norms)


def _jaccard(present: np.ndarray) -> np.ndarray:
    # An indicator never marks the mode, so it is always the rarer of its two levels.
    both = present.T.astype(float) @ present
    return both / (np.add.outer(both.diagonal(), both.diagonal()) - both)
