"""Regression that averages over how sparse and how dense the signal is.

The coefficients are a sum of two parts. The dense part spreads many small normal effects over
the linear terms, as ridge regression does. The sparse part is a sum of single effects (Wang,
Sarkar, Carbonetto and Stephens 2020), each of which picks one term or none. Each size of the
dense part gives one fit, and the fits are averaged by their marginal likelihood.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

# Prior variances, as shares of the response's variance.
DENSE_SHARES = (0.0, 0.03, 0.06, 0.12, 0.3)
SINGLE_SHARES = (0.03, 0.08)
# The prior probability that the first, second, ... single effect exists.
SINGLE_CHANCES = (0.9, 0.6, 0.3, 0.2, 0.1, 0.05)
SWEEPS = 3


@dataclass(frozen=True)
class Posterior:
    """Posterior means, inclusion probabilities and the log Bayes factor against no signal."""

    slopes: np.ndarray
    inclusion: np.ndarray
    evidence: float


def average_regression(
    gram: np.ndarray,
    moments: np.ndarray,
    noise: float,
    dense_variances: np.ndarray,
    single_variances: np.ndarray,
    prior: np.ndarray,
    n_linear: int,
    chances: tuple[float, ...] = SINGLE_CHANCES,
) -> Posterior:
    """Fit from Z'Z (`gram`), Z'y (`moments`) and the noise variance.

    The first `n_linear` terms carry the dense part, with each of `dense_variances` as the prior
    variance of a slope. A single effect picks its term with probabilities `prior`, and its
    variance from `single_variances`.
    """
    gram, moments = gram / noise, moments / noise
    values, vectors = np.linalg.eigh(gram[:n_linear, :n_linear])
    values = np.maximum(values, 0)
    rotated, projected = vectors.T @ gram[:n_linear], vectors.T @ moments[:n_linear]

    # Integrating the dense part out leaves a sparse problem for each of its sizes, a row each.
    shrink = dense_variances[:, None] / (1 + dense_variances[:, None] * values)
    evidence = 0.5 * (shrink @ projected**2 - np.log1p(dense_variances[:, None] * values).sum(1))
    information = np.maximum(gram.diagonal() - shrink @ rotated**2, 0)
    signal = moments - (shrink * projected) @ rotated

    def explained(slopes: np.ndarray) -> np.ndarray:
        return slopes @ gram - (shrink * (slopes @ rotated.T)) @ rotated

    spread = single_variances[:, None, None] / (1 + single_variances[:, None, None] * information)
    log_prior = np.log(prior / len(single_variances)) + 0.5 * np.log(
        spread / single_variances[:, None, None]
    )
    effects, fits, inclusion = np.zeros((3, len(chances), *signal.shape))
    bounds = np.zeros((len(chances), len(signal)))
    left = signal.copy()
    for _ in range(SWEEPS):
        for k, chance in enumerate(chances):
            left += fits[k]
            mean = spread * left
            log_odds = log_prior + 0.5 * mean * left
            top = np.maximum(log_odds.max(axis=(0, 2)), 0)
            weight = chance * np.exp(log_odds - top[:, None])
            total = weight.sum(axis=(0, 2)) + (1 - chance) * np.exp(-top)
            weight /= total[:, None]
            effects[k], inclusion[k] = (weight * mean).sum(axis=0), weight.sum(axis=0)
            fits[k] = explained(effects[k])
            bounds[k] = top + np.log(total) - (effects[k] * (left - 0.5 * fits[k])).sum(axis=1)
            left -= fits[k]

    # The variational lower bound stands in for the sparse part's marginal likelihood.
    slopes = effects.sum(axis=0)
    evidence += bounds.sum(axis=0) + 0.5 * (slopes * (signal + left)).sum(axis=1)
    slopes[:, :n_linear] += (shrink * (projected - slopes @ rotated.T)) @ vectors.T
    share = special.softmax(evidence)
    return Posterior(
        share @ slopes,
        share @ (1 - np.prod(1 - inclusion, axis=0)),
        float(special.logsumexp(evidence) - np.log(len(evidence))),
    )
