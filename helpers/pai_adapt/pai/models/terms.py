"""The shapes that an effect may take, and a quick search for those that the data hint at.

A term is a product of up to three factors. A rule keeps a list of them. The search packs them into
an array, with each one's prior, so as to work on many at once.
"""

import math
from functools import cached_property
from itertools import combinations, product
from typing import Literal, NamedTuple, get_args

import numpy as np

How = Literal["one", "line", "size", "above", "below", "smooth"]
HOWS = get_args(How)
ONE, LINE, SIZE, ABOVE, BELOW, SMOOTH = range(len(HOWS))
SIDES = np.array([BELOW, ABOVE])
FACTOR = np.dtype([("column", int), ("how", int), ("at", float)])
PACKED = np.dtype([("factors", FACTOR, 3), ("prior", float)])
# A smooth step is tanh(STEEPNESS · (column − cut)). Saved rules rely on this number.
STEEPNESS = 1.7
# The prior weight of each family. Within one, it is shared out by the columns' weights.
LINES, BENDS, STEPS, PRODUCTS, CONDITIONS, SURFACE = 0.6, 0.08, 0.2, 0.1, 0.2, 0.01
# A third condition multiplies a pair's prior by this, and by the share of its own column and cut.
THIRD_CONDITION = 0.75
# How many terms of each family one search keeps, among how many columns it pairs conditions, and
# how many of those pairs it tries with a third.
KEPT, PAIRED, GROWN = 12, 6, 2
# Cuts lie between this many equal groups, in small and in large trials.
FEW_BINS, MANY_BINS, LARGE_TRIAL = 16, 40, 1000
# A surface spans so many columns. Its steps lie at these SDs, for one column and for two.
SURFACE_COLUMNS, KNOTS = 3, [(-1.2, -0.4, 0.4, 1.2), (-0.9, 0.0, 0.9)]


class Factor(NamedTuple):
    """With d = column − `at`: a line is d, a size |d|, above d > 0, below d ≤ 0, smooth a tanh."""

    column: int
    how: How
    at: float = 0.0


# With no factor, a term is the constant 1.
Term = tuple[Factor, ...]


def pack(terms: list[Term]) -> np.ndarray:
    packed = np.zeros(len(terms), PACKED)
    for factors, term in zip(packed["factors"], terms, strict=True):
        factors[: len(term)] = [(column, HOWS.index(how), at) for column, how, at in term]
    return packed


def unpack(packed: np.ndarray) -> list[Term]:
    return [
        tuple(Factor(column, HOWS[how], at) for column, how, at in factors if how != ONE)
        for factors in packed["factors"].tolist()
    ]


def make(prior: np.ndarray, *factors: tuple) -> np.ndarray:
    """A packed term for each prior. A factor is a column, a how and an at, or arrays of them."""
    packed = np.zeros(len(prior), PACKED)
    packed["prior"] = prior
    for slot, (column, how, at) in zip(packed["factors"].T, factors, strict=False):
        slot["column"], slot["how"], slot["at"] = column, how, at
    return packed


def is_line(packed: np.ndarray) -> np.ndarray:
    first, second, _ = packed["factors"]["how"].T
    return (first == LINE) & (second == ONE)


def is_smooth(packed: np.ndarray) -> np.ndarray:
    return (packed["factors"]["how"] == SMOOTH).any(axis=1)


def by_column(packed: np.ndarray, amounts: np.ndarray, width: int) -> np.ndarray:
    """For each column, the total amount of the terms that it is in."""
    factors = packed["factors"]
    present = factors["how"] != ONE
    return np.bincount(factors["column"].ravel(), (present * amounts[:, None]).ravel(), width)


def values(packed: np.ndarray, Z: np.ndarray) -> np.ndarray:
    """Terms × patients, from columns × patients.

    >>> values(pack([(), (Factor(0, "line", 1), Factor(1, "above", 0))]), np.array([[4.0], [2.0]]))
    array([[1.],
           [3.]])
    """
    products = np.ones((len(packed), Z.shape[1]))
    for slot in packed["factors"].T:
        for how in set(slot["how"].tolist()) - {ONE}:
            rows = np.flatnonzero(slot["how"] == how)
            x = Z[slot["column"][rows]]
            x -= slot["at"][rows, None]
            if how == SMOOTH:
                x = np.tanh(STEEPNESS * x)
            elif how == SIZE:
                x = np.abs(x)
            elif how != LINE:
                x = x > 0 if how == ABOVE else x <= 0
            products[rows] *= x
    return products


def surface(relevance: np.ndarray) -> np.ndarray:
    """Smooth steps in the most relevant columns, alone and in pairs. Together they fit a curve."""
    leading = np.argsort(-relevance, kind="stable")[:SURFACE_COLUMNS]
    found = [pack([])]
    for order, knots in enumerate(KNOTS, 1):
        cuts = np.array(list(product(knots, repeat=order))).T
        for columns in combinations(leading[relevance[leading] > 0], order):
            prior = np.full(cuts.shape[1], relevance[list(columns)].prod() / cuts.shape[1])
            found.append(
                make(prior, *((k, SMOOTH, at) for k, at in zip(columns, cuts, strict=True)))
            )
    packed = np.concatenate(found)
    packed["prior"] *= SURFACE / max(packed["prior"].sum(), 1e-300)
    return packed


class Search:
    """Ranks terms by their moments alone, without building them."""

    def __init__(self, Z: np.ndarray, curved: np.ndarray) -> None:
        self.Z, self.curved = Z, curved
        self.n_bins = MANY_BINS if Z.shape[1] >= LARGE_TRIAL else FEW_BINS

    @cached_property
    def cuts(self) -> np.ndarray:
        """The margin keeps a value tied with a cut on one side, whatever the rounding."""
        return np.sort(self.Z)[:, np.arange(1, self.n_bins) * self.Z.shape[1] // self.n_bins] + 1e-9

    @cached_property
    def bins(self) -> np.ndarray:
        return np.array([np.searchsorted(*pair) for pair in zip(self.cuts, self.Z, strict=True)])

    @cached_property
    def cut_shares(self) -> np.ndarray:
        """Equal cuts, as in a count, pass their share of the prior to the first of them."""
        shares = (self.cuts[:, :, None] == self.cuts[:, None]).mean(axis=2)
        return shares * (np.diff(self.cuts, prepend=-np.inf) > 0)

    def __call__(
        self, pull: np.ndarray, mass: np.ndarray, weight: np.ndarray, least: float, triples: bool
    ) -> np.ndarray:
        """The likeliest terms. A term's score is Σ pull · term, and its variance Σ mass · term².

        For each patient, `mass` is their weight and `pull` their weighted residual. A term with
        less variance than `least` rests on too few patients.
        """
        Z, cuts, n_bins, total = self.Z, self.cuts, self.n_bins, mass.sum()
        pull = pull - mass * pull.sum() / total

        def best(
            score: np.ndarray, sums: np.ndarray, squares: np.ndarray, prior: np.ndarray
        ) -> tuple:
            """The places of the best terms, the best first, and the merit of all."""
            variance = squares - sums * sums / total
            with np.errstate(divide="ignore"):
                merit = score * score / (2 * np.maximum(variance, least)) + np.log(prior)
            merit[variance <= least] = -np.inf
            top = np.argpartition(-merit, min(KEPT, merit.size - 1), axis=None)[:KEPT]
            top = top[np.argsort(-merit.flat[top])]
            return np.unravel_index(top[np.isfinite(merit.flat[top])], merit.shape), merit

        def up_to(cells: np.ndarray, *shape: int, rows: np.ndarray | slice = slice(None)) -> list:
            """For each row of `cells`, the pull and the mass up to each of its bins."""
            size = math.prod(shape)
            places = (cells[:, rows] + size * np.arange(len(cells))[:, None]).ravel()
            sums = (
                np.bincount(places, np.tile(v[rows], len(cells)), size * len(cells))
                for v in (pull, mass)
            )
            return [each.reshape(-1, *shape).cumsum(axis=1) for each in sums]

        # Bends. A product of an array with its own transpose takes half the time.
        rooted = Z * np.sqrt(mass)
        squares = rooted * Z
        sizes = np.abs(Z)
        prior = BENDS * weight * self.curved
        (k,), _ = best(sizes @ pull, sizes @ mass, np.vecdot(rooted, rooted), prior)
        found = [make(prior[k], (k, SIZE, 0))]

        # Steps.
        score, share = (_sides(each)[1] for each in up_to(self.bins, n_bins))
        prior = weight[:, None] * self.cut_shares
        _, alone = best(score, share, share, prior)
        (k, c), _ = best(score, share, share, prior * self.curved[:, None])
        found.append(make(STEPS * prior[k, c], (k, ABOVE, cuts[k, c])))

        # Products and squares.
        pairs = PRODUCTS * np.triu(2 * np.outer(weight, weight), 1)
        pairs += np.diag(BENDS * weight * self.curved)
        (i, j), _ = best((Z * pull) @ Z.T, rooted @ rooted.T, squares @ squares.T, pairs)
        found.append(make(pairs[i, j], (i, LINE, 0), (j, LINE, 0)))
        if len(Z) == 1:
            return np.concatenate(found)

        # Two conditions. Those that matter together also show one by one.
        leading = np.sort(np.argsort(-alone.max(axis=1), kind="stable")[:PAIRED])
        i, j = np.array(list(combinations(leading, 2))).T
        score, share = map(_corners, up_to(self.bins[i] * n_bins + self.bins[j], n_bins, n_bins))
        pairs = CONDITIONS / 2 * prior[i][:, :, None] * prior[j][:, None]
        (a, b, p, c, d), _ = best(score, share, share, pairs)
        sides = (i[p], SIDES[a], cuts[i[p], c]), (j[p], SIDES[b], cuts[j[p], d])
        found.append(make(pairs[p, c, d], *sides))

        # A third condition, within the best pairs.
        grown = found[-1][: GROWN if triples else 0]
        for pair, inside in zip(grown, values(grown, Z), strict=True):
            score, share = map(_sides, up_to(self.bins, n_bins, rows=np.flatnonzero(inside)))
            thirds = THIRD_CONDITION * pair["prior"] * prior
            (a, k, c), _ = best(score, share, share, thirds)
            first, second, _ = pair["factors"].tolist()
            third = k, SIDES[a], cuts[k, c]
            found.append(make(thirds[k, c], first, second, third)[: KEPT // 3])
        return np.concatenate(found)


def _sides(total: np.ndarray) -> np.ndarray:
    """From running totals over the bins, the sums below and above each cut."""
    return np.array([total[:, :-1], total[:, -1:] - total[:, :-1]])


def _corners(cells: np.ndarray) -> np.ndarray:
    """Likewise for each two cuts, from pairs × bins × bins that run on along the first bins."""
    total = cells.cumsum(axis=2)
    both, first, second = total[:, :-1, :-1], total[:, :-1, -1:], total[:, -1:, :-1]
    return np.array(
        [[both, first - both], [second - both, total[:, -1:, -1:] - first - second + both]]
    )
