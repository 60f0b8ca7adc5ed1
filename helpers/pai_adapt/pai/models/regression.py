"""Flexible regression for the direct model and the nuisance fits: find terms, then shrink them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from pai_adapt.pai.models import bayes, terms
from pai_adapt.pai.models.features import Features

# The sizes of the dense part, as prior variances in shares of the response's: of all lines
# together, of all levels together, and of a smooth surface.
MAIN_SHARES = np.array([(0, 0, 0), (0.04, 0, 0), (0.04, 0.04, 0), (0.15, 0.03, 0), (0.5, 0.1, 0)])
# A surface is laid over the columns that looked best in the pass before, which flatters it. So a
# size with one has less prior weight. Columns count by this power of their slopes.
SURFACE_WEIGHT, RELEVANCE_POWER = 0.22, 1.5
# The prior variances tried for one large effect, likewise.
SINGLE_SHARES = np.array([0.03, 0.09])
# Two predictors this closely correlated are also offered as the gap between them.
ALIKE, GAP_WEIGHT, MAX_GAPS = 0.6, 0.08, 10
# In a logistic fit, a bend, step or pair needs so many patients and expected events.
LEAST_PATIENTS, LEAST_EVENTS = 20, 2
# The prior SD of what a term adds to anyone's log odds is at most this, and at most one for every
# so many events in all.
MAX_LOG_ODDS_SD, EVENTS_PER_SD = 2.5, 30
# A pass moves the log odds by at most one step. The fit has settled when no risk moves by this.
MAX_STEP, SETTLED, MAX_FURTHER_PASSES = 1.0, 0.005, 8


@dataclass
class Part:
    """A sum of terms. `inclusion` is the probability that each stands out.

    `sizes` are the slopes times the terms' `scales`: their SDs, or more where few events hold a
    term back. `dense_shares` are the prior variances that the data support for the first terms,
    which are the lines and any surface.
    """

    terms: np.ndarray
    slopes: np.ndarray
    sizes: np.ndarray
    inclusion: np.ndarray
    dense_shares: np.ndarray
    scales: np.ndarray
    intercept: float = 0.0
    evidence: float = 0.0

    def __call__(self, Z: np.ndarray) -> np.ndarray:
        return self.intercept + self.slopes @ terms.values(self.terms, Z)

    def by_column(self, width: int) -> np.ndarray:
        return terms.by_column(self.terms, self.inclusion, width)


def with_gaps(X: np.ndarray, gaps: np.ndarray) -> np.ndarray:
    """Columns × patients: the predictors, their closest pairs' gaps, and room for baseline risk."""
    first, second, alike = X[:, gaps[:, 0].astype(int)], X[:, gaps[:, 1].astype(int)], gaps[:, 2]
    between = (first - np.sign(alike) * second) / np.sqrt(2 - 2 * np.abs(alike))
    return np.vstack([X.T, between.T, np.zeros(len(X))])


def max_log_odds_sd(events: np.ndarray) -> float:
    rarer = max(min(events.sum(), len(events) - events.sum()), 1)
    return min(MAX_LOG_ODDS_SD, rarer / EVENTS_PER_SD)


class Working:
    """The weighted least squares that stands in for the fit at each pass.

    A logistic fit is straightened around log odds that follow the fit in bounded steps, so that a
    few surprising patients cannot throw it off. Its passes go on until the two meet.
    """

    def __init__(self, y: np.ndarray, logistic: bool, start: np.ndarray) -> None:
        self.y, self.logistic, self.around, self.distance = y, logistic, start, np.inf
        self.events = np.isin(y, [0, 1]).all()

    def passes(self, searches: int) -> Iterator[bool]:
        """For each pass, whether it searches for new terms."""
        yield from [True] * searches
        for _ in range(MAX_FURTHER_PASSES if self.logistic else 0):
            if self.distance < SETTLED:
                return
            yield False

    def step(self, fitted: np.ndarray, prognosis: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Move towards the fit so far, and give the response and its precisions there."""
        if self.logistic:
            self.around = self.around + (fitted - self.around).clip(-MAX_STEP, MAX_STEP)
            risk = expit(self.around)
            variance = np.maximum(risk * (1 - risk), 0.002)
            # Shares of a time scatter less than events do, and stand-ins for events more.
            noise = 1 if self.events else np.sum((self.y - risk) ** 2) / variance.sum()
            return self.around + (self.y - risk) / variance, variance / max(noise, 0.01)
        # Costs and counts scatter more where they are high.
        size, centred = np.abs(self.y - fitted), prognosis - prognosis.mean()
        slope = size @ centred / max(centred @ centred, 1e-12)
        spread = (1 + slope * centred / max(size.mean(), 1e-12)).clip(0.5, 3)
        return self.y, 1 / spread**2 / max(np.mean((size / spread) ** 2), 1e-6)

    def note(self, fitted: np.ndarray) -> None:
        """Take in where a pass ended."""
        self.distance = np.abs(expit(fitted) - expit(self.around)).max()


class Design:
    """Training patients' columns, and the prior `weight` of each. `events` make fits logistic."""

    def __init__(self, X: np.ndarray, features: Features, events: np.ndarray | None = None) -> None:
        self.logistic, dimensional = events is not None, features.dimensional_
        if events is not None:
            self.max_log_odds_sd = max_log_odds_sd(events)
        norms = np.maximum(np.linalg.norm(X, axis=0), 1e-9)
        alike = np.triu(X.T @ X / np.outer(norms, norms) * np.outer(dimensional, dimensional), 1)
        pairs = np.argwhere((np.abs(alike) > ALIKE) & (np.abs(alike) < 0.999))
        pairs = np.column_stack([pairs, alike[tuple(pairs.T)]])
        self.gaps = pairs[np.argsort(-np.abs(pairs[:, 2]))[:MAX_GAPS]]
        self.Z, n_gaps = with_gaps(X, self.gaps), len(self.gaps)
        self.search = terms.Search(self.Z[:-1], np.append(dimensional, np.ones(n_gaps, bool)))
        # A predictor's weight is shared among its levels, whose effects are alike in size.
        sizes = np.bincount(features.source_)[features.source_]
        shared = 1 / sizes / max((1 / sizes).sum(), 1)
        self.weight = np.concatenate([shared, np.full(n_gaps, GAP_WEIGHT / max(n_gaps, 1)), [0]])
        levels = (sizes > 2) & ~dimensional
        blocks = [1.0 * ~levels, levels * features.scale_**2]
        self.blocks = np.array([block / max(block.sum(), 1) for block in blocks])

    def regress(self, y: np.ndarray, searches: int) -> Part:
        """The expected value of y, or its log odds."""
        level = logit((y.sum() + 0.5) / (len(y) + 1)) if self.logistic else y.mean()
        ones, fitted, part = np.ones(len(y)), np.full(len(y), level), None
        working = Working(y, self.logistic, fitted)
        for search in working.passes(searches):
            target, precision = working.step(fitted, fitted)
            part = self.solve(target, precision, ones, MAIN_SHARES, self.weight, part, search)
            fitted = part(self.Z)
            working.note(fitted)
        assert part is not None
        return part

    def solve(
        self,
        y: np.ndarray,
        precision: np.ndarray,
        contrast: np.ndarray,
        shares: np.ndarray,
        weight: np.ndarray,
        earlier: Part | None,
        search: bool,
    ) -> Part:
        """Regress y on contrast × terms, beside an unshrunk coefficient on the contrast."""
        Z, factor = self.Z, np.sqrt(precision) * contrast
        y, mass = np.sqrt(precision) * y, factor**2
        level = factor @ y / mass.sum()
        left = y - factor * level
        if len(Z) == 1:
            nothing = np.empty(0)
            return Part(terms.pack([]), nothing, nothing, nothing, nothing, nothing, level)
        if search or earlier is None:
            every = self._candidates(y, factor, contrast, weight, earlier, bool(shares[:, 2].any()))
        else:
            every = earlier.terms
        T = terms.values(every, Z)
        centre = T @ mass / mass.sum()
        T -= centre[:, None]
        reach = np.abs(T).max(axis=1) * np.abs(contrast).max() + 1e-9 if self.logistic else None
        T *= factor
        gram, variance = T @ T.T, max(left @ left / len(y), 1e-12)
        scale = np.sqrt(np.maximum(gram.diagonal(), 1e-9 * mass.sum()) / len(y))
        if reach is not None:
            # The most that a term adds to anyone's log odds has a prior SD that grows with the
            # events behind it, up to a limit. So a rare marker stays in, but must earn its size.
            events = len(y) * (scale / reach) ** 2
            allowed = np.minimum(events / LEAST_EVENTS, self.max_log_odds_sd)
            scale = np.maximum(scale, reach * np.sqrt(variance * SINGLE_SHARES.max()) / allowed)
        blocks = self._dense_blocks(every)
        # Without levels or a surface, several sizes are one and the same.
        distinct, which = np.unique(shares * blocks.any(axis=1), axis=0, return_inverse=True)
        fit = bayes.average_regression(
            gram / np.outer(scale, scale),
            T @ left / scale,
            variance * distinct @ blocks,
            np.bincount(which.ravel(), np.where(shares[:, 2], SURFACE_WEIGHT, 1)),
            variance * SINGLE_SHARES,
            every["prior"],
        )
        slopes, inclusion = fit.slopes / scale, fit.inclusion
        # A surface's terms count as included as far as the sizes that have a surface do.
        inclusion[: blocks.shape[1]] += fit.size_chances @ (distinct[:, 2] > 0) * blocks[2]
        dense = fit.size_chances @ distinct @ blocks
        intercept = level - slopes @ centre
        return Part(every, slopes, fit.slopes, inclusion, dense, scale, intercept, fit.evidence)

    def _candidates(
        self,
        y: np.ndarray,
        factor: np.ndarray,
        contrast: np.ndarray,
        weight: np.ndarray,
        earlier: Part | None,
        rich: bool,
    ) -> np.ndarray:
        """Every line, any surface, and the shapes that y or an earlier fit's errors hint at."""
        mass, columns = factor**2, np.flatnonzero(weight)
        least = 2 * mass.mean()
        if self.logistic:
            least = max(LEAST_PATIENTS * mass.mean(), LEAST_EVENTS * np.mean(contrast**2))
        lines = terms.make(terms.LINES * weight[columns], (columns, terms.LINE, 0))
        shapes = self.search(factor * y, mass, weight[:-1], least, rich and earlier is not None)
        if earlier is None:
            return np.concatenate([lines, shapes])
        errors = y - factor * earlier(self.Z)
        overlooked = self.search(factor * errors, mass, weight[:-1], least, False)
        promising = (earlier.inclusion > 0.01) & ~terms.is_line(earlier.terms)
        shapes = np.concatenate([shapes, overlooked, earlier.terms[promising]])
        latest = {factors.tobytes(): row for row, factors in enumerate(shapes["factors"])}
        sizes = terms.by_column(earlier.terms, np.abs(earlier.sizes), len(self.Z))[:-1]
        sizes *= self.search.curved & rich
        surface = terms.surface((sizes / max(sizes.max(), 1e-300)) ** RELEVANCE_POWER)
        return np.concatenate([lines, surface, shapes[list(latest.values())]])

    def _dense_blocks(self, every: np.ndarray) -> np.ndarray:
        """How the lines, the levels and the surface share their variance among the first terms."""
        smooth = terms.is_smooth(every)
        blocks = np.zeros((3, np.sum(smooth | terms.is_line(every))))
        blocks[:2, : self.blocks.shape[1]] = self.blocks
        blocks[2] = (smooth * every["prior"])[: blocks.shape[1]] / terms.SURFACE
        return blocks
