"""Standard errors, with or without clusters, and the intervals made from them."""

from typing import NamedTuple

import numpy as np
from scipy import sparse, special

ALPHA = 0.05
Z = float(special.ndtri(1 - ALPHA / 2))
# Unequal clusters count as fewer. This correlation within them decides by how much.
WORKING_CORRELATION = 0.1
# No group is taken to be more certain than it would be with this many events.
LEAST_EVENTS = 2


class Estimate(NamedTuple):
    """An estimate, its standard error, and the degrees of freedom of that."""

    value: float
    error: float
    freedom: float

    def interval(self, level: float = 1 - ALPHA) -> tuple[float, float]:
        margin = special.stdtrit(self.freedom, (1 + level) / 2) * self.error
        return self.value - margin, self.value + margin

    @property
    def p_above_zero(self) -> float:
        """The one-sided p-value."""
        return special.stdtr(self.freedom, -self.value / self.error) if self.error else 1.0

    @property
    def p(self) -> float:
        """The two-sided p-value."""
        return 2 * special.stdtr(self.freedom, -abs(self.value) / self.error) if self.error else 1.0

    def widened(self, variance: float) -> "Estimate":
        return self._replace(error=float(np.sqrt(self.error**2 + variance)))


def unseen_variance(variance: float, n: int, event_size: float) -> float:
    """A mean of n patients with hardly any events looks certain. This tops up its variance.

    `event_size` is by how much an event changes a patient's outcome.

    >>> unseen_variance(0.0, 50, 1.0), unseen_variance(0.005, 50, 1.0)
    (0.0008, 0.0)
    """
    return max(LEAST_EVENTS * event_size**2 / max(n, 1) ** 2 - variance, 0.0)


def cluster_sums(clusters: np.ndarray, leverage: np.ndarray | None = None) -> sparse.csr_array:
    """Rows × clusters. For rows' parts in an error, the variance is the sum of (parts @ this)².

    Given each row's `leverage`, it is the jackknife's, which keeps few or unequal clusters honest.
    """
    scale = np.ones(len(clusters))
    if leverage is not None:
        scale /= np.maximum(1 - np.bincount(clusters, leverage), 0.1)[clusters]
    return sparse.csr_array((scale, (np.arange(len(clusters)), clusters)))


def degrees_of_freedom(n: int, clusters: np.ndarray | None) -> float:
    """The independent units less one. Unequal clusters are counted by Satterthwaite's rule.

    >>> degrees_of_freedom(60, np.arange(60) % 12)
    11.0
    """
    if clusters is None:
        return max(n - 1.0, 1.0)
    sizes = np.bincount(clusters)
    variances = sizes * (1 + (sizes - 1) * WORKING_CORRELATION)
    return max(round(float(variances.sum() ** 2 / (variances**2).sum()) - 1, 9), 1.0)


def estimate_mean(values: np.ndarray, clusters: np.ndarray | None = None) -> Estimate:
    """A mean, with a cluster-robust standard error if clusters are given."""
    n, mean = len(values), float(values.mean())
    parts = (values - mean) / n
    if clusters is None:
        parts *= np.sqrt(n / max(n - 1, 1))
    else:
        parts = parts @ cluster_sums(clusters, np.full(n, 1 / n))
    return Estimate(mean, float(np.linalg.norm(parts)), degrees_of_freedom(n, clusters))


def pool_repetitions(estimates: list[Estimate]) -> Estimate:
    """One estimate from repetitions of cross-validation.

    They reuse the same patients, so their errors are averaged and never divided by their number.
    The luck of the splits is added.

    >>> round(pool_repetitions([Estimate(1.0, 0.4, 99), Estimate(1.0, 0.6, 99)]).error, 3)
    0.5
    """
    values, errors, freedom = np.transpose(estimates)
    between = values.var(ddof=1) if len(values) > 1 else 0.0
    pooled = Estimate(float(values.mean()), errors.mean(), float(freedom.mean()))
    return pooled.widened(between / len(values))


def proportion_interval(p: float, size: float, z: float = Z) -> tuple[float, float]:
    """Wilson's interval, by default at 95%.

    >>> np.round(proportion_interval(0.0, 10), 4).tolist()
    [0.0, 0.2775]
    """
    centre = size * p + z**2 / 2
    margin = z * np.sqrt(size * p * (1 - p) + z**2 / 4)
    return max(centre - margin, 0) / (size + z**2), (centre + margin) / (size + z**2)
