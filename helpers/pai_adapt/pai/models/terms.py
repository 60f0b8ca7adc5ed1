"""The shapes that an effect may take, and a quick search for those that the data hint at.

A term is a product of two factors. A factor is 1, a column, its size, or whether it lies above or
below a cut. Terms are rows of (column, operation, cut, column, operation, cut, prior).
"""

from functools import cached_property
from itertools import combinations

import numpy as np

ONE, LINE, SIZE, ABOVE, BELOW = range(5)
# The prior weight of each family. Within one, it is shared out by the columns' weights.
LINES, BENDS, STEPS, PRODUCTS, CONDITIONS = 0.6, 0.08, 0.2, 0.1, 0.2
# How many terms of each family one search keeps, and among how many columns it pairs conditions.
KEPT, PAIRED = 12, 6
# Cuts lie between this many equal groups, in small and in large trials.
BINS = 16, 40


def make(first: np.ndarray, how: int | np.ndarray, *rest: float | np.ndarray) -> np.ndarray:
    return np.column_stack(np.broadcast_arrays(first, how, *rest))


def lines(columns: np.ndarray, weight: np.ndarray) -> np.ndarray:
    return make(columns, LINE, 0, 0, ONE, 0, LINES * weight)


def is_line(terms: np.ndarray) -> np.ndarray:
    return (terms[:, 1] == LINE) & (terms[:, 4] == ONE)


def values(terms: np.ndarray, Z: np.ndarray) -> np.ndarray:
    """Terms × patients, from columns × patients."""
    product = np.ones((len(terms), Z.shape[1]))
    for column, how, cut in (terms[:, :3].T, terms[:, 3:6].T):
        for operation in np.unique(how[how != ONE]):
            rows = np.flatnonzero(how == operation)
            x = Z[column[rows].astype(int)]
            if operation >= ABOVE:
                x = (x > cut[rows, None]) == (operation == ABOVE)
            product[rows] *= np.abs(x) if operation == SIZE else x
    return product


class Search:
    """Ranks terms by their moments alone, without building them."""

    def __init__(self, Z: np.ndarray, curved: np.ndarray) -> None:
        self.Z, self.curved = Z, curved
        self.n_bins = BINS[Z.shape[1] >= 1000]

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
        self, pull: np.ndarray, mass: np.ndarray, weight: np.ndarray, least: float
    ) -> np.ndarray:
        """The likeliest terms. A term's score is Σ pull · term, and its variance Σ mass · term².

        One with less variance than `least` rests on too few patients.
        """
        Z, cuts, n_bins, width = self.Z, self.cuts, self.n_bins, len(self.Z)
        pull = pull - mass * pull.sum() / mass.sum()

        def best(
            score: np.ndarray, first: np.ndarray, second: np.ndarray, prior: np.ndarray
        ) -> tuple:
            variance = second - first * first / mass.sum()
            possible = (variance > least) & (prior > 0)
            merit = np.full(score.shape, -np.inf)
            merit[possible] = score[possible] ** 2 / variance[possible] / 2 + np.log(
                prior[possible]
            )
            top = np.argpartition(-merit, min(KEPT, merit.size - 1), axis=None)[:KEPT]
            return np.unravel_index(top[possible.flat[top]], merit.shape), merit

        def totals(cells: np.ndarray, *shape: int) -> list[np.ndarray]:
            """For each row of `cells`, the pull and the mass in each of its cells."""
            size = int(np.prod(shape))
            sums = ([np.bincount(row, v, size) for row in cells] for v in (pull, mass))
            return [np.reshape(each, (-1, *shape)) for each in sums]

        # A product of an array with its own transpose takes half the time.
        rooted = Z * np.sqrt(mass)
        squares = rooted * Z
        sizes = np.abs(Z)
        prior = BENDS * weight * self.curved
        (k,), _ = best(sizes @ pull, sizes @ mass, np.vecdot(rooted, rooted), prior)
        found = [make(k, SIZE, 0, 0, ONE, 0, prior[k])]

        score, share = (
            each[:, :0:-1].cumsum(axis=1)[:, ::-1] for each in totals(self.bins, n_bins)
        )
        prior = weight[:, None] * self.cut_shares
        _, alone = best(score, share, share, prior)
        (k, c), _ = best(score, share, share, prior * self.curved[:, None])
        found.append(make(k, ABOVE, cuts[k, c], 0, ONE, 0, STEPS * prior[k, c]))

        pairs = np.triu(2 * np.outer(weight, weight), 1) * PRODUCTS + np.diag(
            BENDS * weight * self.curved
        )
        (i, j), _ = best((Z * pull) @ Z.T, rooted @ rooted.T, squares @ squares.T, pairs)
        found.append(make(i, LINE, 0, j, LINE, 0, pairs[i, j]))

        # Two conditions that matter together also show one by one.
        if width > 1:
            leading = np.sort(np.argsort(-alone.max(axis=1), kind="stable")[:PAIRED])
            i, j = np.array(list(combinations(leading, 2))).T
            score, share = map(
                _corners, totals(self.bins[i] * n_bins + self.bins[j], n_bins, n_bins)
            )
            pairs = np.broadcast_to(
                CONDITIONS / 2 * prior[i][:, :, None] * prior[j][:, None], score.shape
            )
            (a, b, p, c, d), _ = best(score, share, share, pairs)
            found.append(
                make(
                    i[p],
                    BELOW - a,
                    cuts[i[p], c],
                    j[p],
                    BELOW - b,
                    cuts[j[p], d],
                    pairs[a, b, p, c, d],
                )
            )
        return np.vstack(found)


def _corners(cells: np.ndarray) -> np.ndarray:
    """From pairs × bins × bins, the sums on each side of each two cuts: below first, then above."""
    total = cells.cumsum(axis=1).cumsum(axis=2)
    both, first, second = total[:, :-1, :-1], total[:, :-1, -1:], total[:, -1:, :-1]
    return np.array(
        [[both, first - both], [second - both, total[:, -1:, -1:] - first - second + both]]
    )
