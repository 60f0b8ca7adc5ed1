"""Regression that averages over how sparse and how dense the signal is.

The coefficients are a sum of two parts. The dense part spreads many small normal effects over
the linear terms, as ridge regression does. The sparse part is a sum of single effects (Wang,
Sarkar, Carbonetto and Stephens 2020), each of which picks one term or none. Each size of the
dense part gives one fit, and the fits are averaged by their marginal likelihood.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.linalg import blas, lapack

# The prior probability that the first, second, ... single effect exists.
SINGLE_CHANCES = (0.9, 0.6, 0.3, 0.2, 0.1, 0.05)
SWEEPS = 3


@dataclass(frozen=True)
class Posterior:
    """Posterior means, inclusion probabilities and the log Bayes factor against no signal."""

    slopes: np.ndarray
    inclusion: np.ndarray
    evidence: float
    size_chances: np.ndarray


def average_regression(
    gram: np.ndarray,
    moments: np.ndarray,
    dense_variances: np.ndarray,
    size_weights: np.ndarray,
    single_variances: np.ndarray,
    prior: np.ndarray,
    chances: tuple[float, ...] = SINGLE_CHANCES,
) -> Posterior:
    """Fit from Z'Z (`gram`) and Z'y (`moments`), where the noise has variance 1.

    Each row of `dense_variances` is one size of the dense part: a prior variance for each of the
    first terms. The sizes have prior `size_weights`. A single effect picks its term with
    probabilities `prior`, and its variance from `single_variances`.
    """
    # Integrating the dense part out leaves a sparse problem for each of its sizes, a row each.
    n_sizes, n_dense = dense_variances.shape
    both = np.column_stack([gram[:n_dense], moments[:n_dense]])
    solved, evidence, factors = np.zeros((n_sizes, *both.shape)), np.zeros(n_sizes), {}
    for k, used in enumerate(map(np.flatnonzero, dense_variances)):
        if len(used):
            penalised = gram[np.ix_(used, used)] + np.diag(1 / dense_variances[k, used])
            factor = lapack.dpotrf(penalised, lower=1)[0]
            factors[k] = used, factor
            solved[k, used] = blas.dtrsm(1.0, factor, both[used].T, side=1, lower=1, trans_a=1).T
            evidence[k] = -np.log(factor.diagonal() * np.sqrt(dense_variances[k, used])).sum()
    rotated, projected = solved[..., :-1], solved[..., -1]
    evidence += 0.5 * np.vecdot(projected, projected)
    information = np.maximum(gram.diagonal() - np.einsum("kij,kij->kj", rotated, rotated), 0)
    signal = moments - (projected[:, None] @ rotated)[:, 0]

    def explained(slopes: np.ndarray) -> np.ndarray:
        return slopes @ gram - ((rotated @ slopes[..., None]).mT @ rotated)[:, 0]

    variances = single_variances[:, None, None]
    spread = variances / (1 + variances * information)
    log_prior = np.log(prior / len(variances)) + 0.5 * np.log(spread / variances)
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
    unexplained = projected - (rotated @ slopes[..., None])[..., 0]
    for k, (used, factor) in factors.items():
        slopes[k, used] += blas.dtrsv(factor, unexplained[k, used], lower=1, trans=1)
    evidence += np.log(size_weights / size_weights.sum())
    share = special.softmax(evidence)
    return Posterior(
        share @ slopes,
        share @ (1 - np.prod(1 - inclusion, axis=0)),
        float(np.logaddexp.reduce(evidence)),
        share,
    )
