"""Does the effect differ between patients, and with what? This needs no rule.

For each term, the patients' doubly robust effects × the term are summed and studentised. Giving
the effects random signs shows how large the best of many such sums gets by chance.
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special, stats

from pai_adapt.pai.measures.effects import Adjusted, as_effect
from pai_adapt.pai.models.features import Features
from pai_adapt.pai.models.regression import Design
from pai_adapt.read.codebook import MIN_PATIENTS
from pai_adapt.stats.intervals import ALPHA, Estimate, cluster_sums, degrees_of_freedom
from pai_adapt.stats.regression import LOGISTIC, fit_shrunken

DRAWS = 1999
COLUMNS = ["term", "arm", "effect", "low", "high", "p", "p_adjusted"]
# Pairs are formed among this many of the most prognostic columns.
MAX_PAIRED = 25
# More independent units than this are pooled at random, which saves time and loses nothing.
MAX_UNITS = 4000
# Adjusting for confounders leaves a little bias that no redraw shows, so the redraws are widened.
CONFOUNDING_MARGIN = 1.1
# A few patients who happen to have no event look very certain. So a sum is given at least a share
# of the variance that it would have among any patients of the same arms: this share, plus so many
# over the number of patients that it rests on.
LEAST_SHARE, FEW_PATIENTS = 0.7, 8


def find_modifiers(adjusted: Adjusted, seed: int) -> tuple[float, pd.DataFrame]:
    """The global p-value, and a row per predictor."""
    trial, features = adjusted.trial, Features(adjusted.trial.codebook)
    raw = trial.arrays().raw
    X, tested = features.fit_transform(raw), features.level_ != np.inf
    if not tested.any() or len(trial) < 20:
        return np.nan, pd.DataFrame(columns=COLUMNS).rename_axis("predictor")
    draws = _Draws(adjusted, np.random.default_rng(seed))
    # A predictor's own line rests on the patients who have it.
    lines = np.where(np.isnan(raw[:, features.source_]), np.nan, X)
    lines = np.nan_to_num(lines - np.nanmean(lines, axis=0))
    z = draws.statistics(lines)
    sources = np.unique(features.source_[tested])
    members = [np.flatnonzero((features.source_ == k) & tested) for k in sources]
    squares = np.column_stack([(z[:, :, own] ** 2).sum(axis=(0, 2)) for own in members])
    freedom = len(z) * np.array([len(own) for own in members])
    # Wilson and Hilferty's cube root puts sums of more and of fewer squares on one scale.
    surprise = (np.cbrt(squares / freedom) - 1 + 2 / (9 * freedom)) * np.sqrt(freedom)
    families = [surprise.max(axis=1), squares.sum(axis=1)]
    families.append(np.abs(draws.statistics_of_risk()).max(axis=(0, 2)))
    families += [
        np.abs(draws.statistics(terms)).max(axis=(0, 2), initial=0)
        for terms in _shapes(X, features, adjusted.prognosis)
    ]
    smallest = stats.rankdata(-np.array(families), "max", axis=1).min(axis=0)

    rows, recorded = {}, features.recorded(raw)
    for position, (source, own) in enumerate(zip(sources, members, strict=True)):
        arm, column = np.unravel_index(np.abs(z[:, 0, own]).argmax(), (len(z), len(own)))
        k = int(own[column])
        if _fewest(recorded[:, k]) < MIN_PATIENTS:
            continue  # Its effect would tell of these few patients' outcomes.
        row = draws.slope(int(arm), lines[:, k] * features.step(k))
        if freedom[position] > 1:
            row["p"] = special.chdtrc(freedom[position], squares[0, position])
        row["p_adjusted"] = max(row["p"], np.mean(families[0] >= surprise[0, position]))
        rows[trial.codebook.columns[source].name] = {
            "term": features.step_name(k),
            "arm": trial.arms[arm + 1],
        } | row
    table = pd.DataFrame.from_dict(rows, orient="index").reindex(columns=COLUMNS)
    table = table.rename_axis("predictor")
    return float(np.mean(smallest <= smallest[0])), table.sort_values(["p_adjusted", "p"])


def one_odds_ratio_explains(adjusted: Adjusted, seed: int) -> bool:
    """Whether no difference is shown beyond what one odds ratio implies for differing risks."""
    trial, seen = adjusted.trial, np.isfinite(adjusted.loss)
    X, n_arms = Features(trial.codebook).fit_transform(trial.arrays().raw), len(trial.arms)
    design = np.column_stack([np.eye(n_arms)[trial.arm], X])[seen]
    slopes = fit_shrunken(design, trial.sign * adjusted.loss[seen], LOGISTIC, n_arms).slopes
    implied = trial.sign * special.expit((X @ slopes[n_arms:])[:, None] + slopes[:n_arms])
    return find_modifiers(replace(adjusted, scores=adjusted.scores - implied), seed)[0] >= ALPHA


def _fewest(values: np.ndarray) -> int:
    """The patients who have a value other than the commonest."""
    counts = np.unique(values[np.isfinite(values)], return_counts=True)[1]
    return counts.sum() - counts.max()


def _shapes(X: np.ndarray, features: Features, prognosis: np.ndarray) -> Iterator[np.ndarray]:
    """The further families: single terms of any shape; pairs."""
    curved, gaps = X[:, features.dimensional_], Design(X, features).Z[X.shape[1] : -1].T
    steps = (
        [curved > cut for cut in np.quantile(curved, [0.25, 0.5, 0.75], axis=0)]
        if curved.size
        else []
    )
    yield np.hstack([X, gaps, np.abs(curved), *steps])
    # A product with a rare indicator would rest on a handful of patients.
    common = X[:, features.dimensional_ | (features.scale_ > 0.35)]
    leading = common[
        :, np.argsort(-np.abs((prognosis - prognosis.mean()) @ common))[:MAX_PAIRED]
    ].astype(np.float32)
    first, second = np.triu_indices(leading.shape[1], 1)
    yield leading[:, first] * leading[:, second]


class _Draws:
    """Sums over independent units, each with a random sign. The first draw is what happened."""

    def __init__(self, adjusted: Adjusted, rng: np.random.Generator) -> None:
        self.adjusted, trial = adjusted, adjusted.trial
        self.units = np.arange(len(trial)) if trial.cluster is None else trial.cluster
        self.freedom = degrees_of_freedom(len(trial), trial.cluster) - 1
        self.effects = trial.sign * (adjusted.scores[:, 1:] - adjusted.scores[:, :1]).T
        self.effects -= self.effects.mean(axis=1, keepdims=True)
        alike = 2 * trial.arm + np.isfinite(adjusted.loss)
        self.usual = pd.DataFrame(self.effects.T**2).groupby(alike).transform("mean").to_numpy().T
        self.pooled = cluster_sums(rng.permutation(self.units.max() + 1)[self.units] % MAX_UNITS).T
        self.signs = rng.choice(np.array([-1, 1], np.float32), (DRAWS, self.pooled.shape[0]))
        self.signs *= 1 if trial.randomised else CONFOUNDING_MARGIN

    def statistics(self, terms: np.ndarray) -> np.ndarray:
        """Arms × draws × terms."""
        terms = terms - terms.mean(axis=0)
        parts = np.array([(self.pooled * each) @ terms for each in self.effects])
        variance = (parts**2).sum(axis=1, keepdims=True) + 1e-300
        least = self._least_variance(terms)[:, None]
        observed = parts.sum(axis=1, keepdims=True) / np.sqrt(np.maximum(variance, least))
        return np.hstack([observed, self.signs @ np.float32(parts / np.sqrt(variance))])

    def statistics_of_risk(self) -> np.ndarray:
        """Baseline risk is learnt from the other patients' outcomes, so each outcome counts twice.

        That cancels between arms that scatter alike. Otherwise it adds a squared correlation.
        """
        loss, prognosis = pd.Series(self.adjusted.loss), self.adjusted.prognosis
        left = loss - loss.groupby(self.adjusted.trial.arm).transform("mean") - prognosis
        residuals = left.fillna(0).to_numpy()
        sizes = np.vecdot(self.effects, self.effects) * (residuals @ residuals) + 1e-300
        z = self.statistics(prognosis[:, None])
        z[:, 0, 0] /= np.sqrt(1 + (self.effects @ residuals) ** 2 / sizes)
        # A risk that foretells nothing holds little but the outcome that it left out.
        return z if (left + prognosis).fillna(0) @ prognosis > 0 else np.zeros_like(z)

    def slope(self, arm: int, term: np.ndarray) -> dict[str, float]:
        """How that arm's effect changes with a centred term."""
        share = term / max(term @ term, 1e-300)
        slope = share @ self.effects[arm]
        parts = share * (self.effects[arm] - slope * term) @ cluster_sums(self.units, share * term)
        least = self._least_variance(share[:, None])[arm, 0]
        return as_effect(Estimate(slope, np.sqrt(max(parts @ parts, least)), max(self.freedom, 1)))

    def _least_variance(self, terms: np.ndarray) -> np.ndarray:
        """Arms × terms."""
        squares = terms**2
        thinness = np.vecdot(squares.T, squares.T) / np.maximum(squares.sum(axis=0) ** 2, 1e-30)
        return np.minimum(LEAST_SHARE + FEW_PATIENTS * thinness, 1.5) * (self.usual @ squares)
