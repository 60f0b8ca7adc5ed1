"""Does the effect differ between patients, and with what? This needs no rule.

For each term, residual × centred arm × term is summed and studentised. Redrawing the arms shows
how large the best of many such sums gets by chance.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse, special, stats

from pai_adapt.pai.measures.effects import Adjusted, interval
from pai_adapt.pai.models.features import Features
from pai_adapt.pai.models.regression import Design

DRAWS = 1999
# Pairs are formed among this many of the most prognostic columns.
MAX_PAIRED = 25
# More independent units than this are pooled at random, which saves time and loses nothing.
MAX_UNITS = 4000
# Adjusting for confounders leaves a little bias that no redraw shows, so the redraws are widened.
CONFOUNDING_MARGIN = 1.1


def find_modifiers(adjusted: Adjusted, seed: int) -> tuple[float, pd.DataFrame]:
    """The global p-value, and a row per predictor."""
    trial, features = adjusted.trial, Features(adjusted.trial.codebook)
    raw = trial.arrays().raw
    X, tested = features.fit_transform(raw), features.level_ != np.inf
    if not tested.any() or len(trial) < 20:
        return np.nan, pd.DataFrame(
            columns=["term", "arm", "effect", "low", "high", "p", "p_adjusted"]
        ).rename_axis("predictor")
    draws = _Draws(adjusted, np.random.default_rng(seed))
    # A predictor's own line rests on the patients who have it.
    lines = np.where(np.isnan(raw[:, features.source_]), np.nan, X)
    lines = np.nan_to_num(lines - np.nanmean(lines, axis=0))
    z = draws.statistics(lines)
    sources = np.unique(features.source_[tested])
    members = [np.flatnonzero((features.source_ == k) & tested) for k in sources]
    by_predictor = np.column_stack(
        [special.chdtrc(len(z) * len(m), (z[:, :, m] ** 2).sum(axis=(0, 2))) for m in members]
    )
    families = [-by_predictor.min(axis=1), (z[:, :, tested] ** 2).sum(axis=(0, 2))]
    families += [
        np.abs(draws.statistics(terms)).max(axis=(0, 2), initial=0)
        for terms in _shapes(X, features, adjusted.prognosis)
    ]
    smallest = stats.rankdata(-np.array(families), "max", axis=1).min(axis=0)

    rows = {}
    for source, own, chance in zip(sources, members, by_predictor[0], strict=True):
        arm, column = np.unravel_index(np.abs(z[:, 0, own]).argmax(), (len(z), len(own)))
        k = int(own[column])
        row = draws.slope(int(arm), lines[:, k] * features.step(k))
        row["p"] = row["p"] if len(z) * len(own) == 1 else chance
        row["p_adjusted"] = max(row["p"], np.mean(by_predictor.min(axis=1) <= chance))
        rows[trial.codebook.columns[source].name] = {
            "term": features.step_name(k),
            "arm": trial.arms[arm + 1],
        } | row
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("predictor")
    return float(np.mean(smallest <= smallest[0])), table.sort_values(["p_adjusted", "p"])


def _shapes(X: np.ndarray, features: Features, prognosis: np.ndarray) -> Iterator[np.ndarray]:
    """The further families: baseline risk; single terms of any shape; pairs."""
    yield prognosis[:, None]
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
    """Sums over independent units, each with a multiplier. The first draw is what happened.

    Where patients or whole clusters were randomised, their arms are shuffled within the strata.
    Otherwise each unit's doubly robust score gets a random sign.
    """

    def __init__(self, adjusted: Adjusted, rng: np.random.Generator) -> None:
        trial, n = adjusted.trial, len(adjusted.trial)
        unit = np.arange(n) if trial.cluster is None else trial.cluster
        first = np.unique(unit, return_index=True)[1]
        contrasts = np.eye(len(trial.arms))[trial.arm] / trial.shares
        self.differences = (adjusted.scores[:, 1:] - adjusted.scores[:, :1]).T
        self.differences -= self.differences.mean(axis=1, keepdims=True)
        self.totals = pooled = _totals(unit)
        if (
            trial.randomised
            and len(first) <= MAX_UNITS
            and (trial.arm[first][unit] == trial.arm).all()
        ):
            order = np.tile(np.arange(len(first)), (DRAWS + 1, 1))
            strata = pd.factorize(np.zeros(n) if trial.strata is None else trial.strata)[0][first]
            for stratum in np.unique(strata):
                order[1:, strata == stratum] = rng.permuted(order[1:, strata == stratum], axis=1)
            self.multipliers = (contrasts[first, 1:] - contrasts[first, :1]).T.astype(np.float32)[
                :, order
            ]
            values = np.tile(adjusted.residuals, (len(self.differences), 1))
        else:
            pooled = _totals(rng.permutation(len(first))[unit] % MAX_UNITS)
            values = self.differences
            signs = np.vstack(
                [np.ones(pooled.shape[0]), rng.choice([-1, 1], (DRAWS, pooled.shape[0]))]
            )
            self.multipliers = np.tile(signs.astype(np.float32), (len(values), 1, 1))
        self.widening = np.append(1, np.full(DRAWS, 1 if trial.randomised else CONFOUNDING_MARGIN))
        self.sums = [pooled * (each / (each.std() or 1)) for each in values]

    def statistics(self, terms: np.ndarray) -> np.ndarray:
        """Arms × draws × terms."""
        terms = terms - terms.mean(axis=0)
        by_unit = np.array([each @ terms for each in self.sums], dtype=np.float32)
        errors = np.sqrt(self.multipliers**2 @ by_unit**2 + 1e-12)
        return self.multipliers @ by_unit / errors * self.widening[:, None]

    def slope(self, arm: int, term: np.ndarray) -> dict[str, float]:
        """How that arm's effect changes with a centred term, with a leverage-corrected error."""
        size, differences = max(term @ term, 1e-300), self.differences[arm]
        slope, leverage = differences @ term / size, self.totals @ term**2 / size
        influence = (
            self.totals
            @ (term * (differences - slope * term))
            / np.maximum(1 - leverage, 0.1)
            / size
        )
        return interval(slope, np.sqrt(influence @ influence), len(influence) - 2)


def _totals(unit: np.ndarray) -> sparse.csr_array:
    return sparse.csr_array((np.ones(len(unit)), (unit, np.arange(len(unit)))))
