"""How sure a rule is of each patient's advantage.

The direct model's terms get normal priors, wider the likelier each is to belong, and this gives a
posterior variance. Added to it are the gap between that fit and the model's own, and an allowance
for shapes that no term has, which grows if similar patients still err alike.
"""

from itertools import product

import numpy as np
from scipy import linalg, spatial, special

from pai_adapt.pai.models.base import Sample
from pai_adapt.pai.models.direct import DirectModel
from pai_adapt.pai.models.formula import Doubt, Formula, Sums, evaluate
from pai_adapt.pai.models.regression import SINGLE_SHARES, Part, Working, max_log_odds_sd
from pai_adapt.pai.models.terms import by_column, is_line, is_smooth, unpack
from pai_adapt.stats.intervals import ALPHA, cluster_sums, proportion_interval

# However little the data support them, all lines together keep the variance of so many patients.
LINES_PATIENTS = 1.2
# The prior log odds that effects differ. Unlike the rule's, they ignore what is at stake.
PRIOR_ODDS = 1.5
# The share of the squared gap between the two fits that is added.
GAP_SHARE = 0.3
# The allowance: a share of the variance of the predicted advantages, and of the average effect's.
SHAPE_SHARE, UNSEEN_TERMS = 0.005, 0.5
# What the fit missed is sought among so many neighbours, in so many leading columns.
NEIGHBOURS, LEADING = 20, 4
# The covariance is kept in this many directions, and the rest as its mean.
DIRECTIONS = 40


def direct_doubt(
    model: DirectModel, formula: Formula, sample: Sample, clusters: np.ndarray | None
) -> Doubt:
    """Each arm's variance, on the scale of the formula's sums."""
    columns, received = formula.columns(sample.X), np.eye(sample.n_arms)[sample.arm]
    sums, logistic = formula.steps[-1](columns), formula.logistic_range is not None
    fitted = (sums * received).sum(axis=1)
    y = (sample.y - sample.bounds[0]) / np.ptp(sample.bounds) if logistic else sample.y
    target, precision = Working(y, logistic, fitted).step(fitted, columns[:, -1])
    residuals = np.sqrt(precision) * (target - fitted)

    every, blocks = [], []
    for arm, part in enumerate(model.benefits_):
        terms = [(), *unpack(part.terms)]
        factor = np.sqrt(precision) * (received - sample.propensity)[:, arm]
        values, slopes = evaluate(terms[1:], columns), model.belief_ * part.slopes
        shares, least_scales = _prior_shares(part, len(y)), part.scales if logistic else 0.0
        block = _directions(values, slopes, shares, least_scales, factor, residuals, clusters)
        missed = _missed(part, columns, factor, residuals)
        if logistic:  # Two of very few events may well be neighbours.
            missed = min(missed, max_log_odds_sd(y) ** 2)
        block[0, 0] = np.sqrt(block[0, 0] ** 2 + missed)
        blocks.append(block)
        every += terms
    weights = linalg.block_diag(*blocks)
    in_block = linalg.block_diag(*(np.ones((block.shape[1], 1)) for block in blocks))
    in_other_arms = 1 - sample.propensity.mean(axis=0)
    shares = in_block * in_other_arms
    if logistic:
        # The arms are pooled above, but one with few events is less certain than the others.
        least = ((evaluate(every, columns) @ weights) ** 2 @ shares).min(axis=0)
        lacking = (_level_variances(special.expit(fitted), received) - least).clip(0)
        every, weights = [*every, ()], linalg.block_diag(weights, np.sqrt(lacking))
        shares = np.vstack([shares, np.eye(sample.n_arms)])
    return Doubt(Sums(["doubt"] * len(shares), every, weights), shares)


def _level_variances(risks: np.ndarray, received: np.ndarray) -> np.ndarray:
    """Of each arm's log odds, from the end of Wilson's 90% interval that lies towards a half."""
    sizes, z = received.sum(axis=0), special.ndtri(1 - ALPHA)
    rarer = (0.5 - np.abs(risks @ received / sizes - 0.5)).clip(1e-6)
    ends = [proportion_interval(*pair, z)[1] for pair in zip(rarer, sizes, strict=True)]
    return ((special.logit(ends) - special.logit(rarer)) / z) ** 2


def tree_doubt(tree: Formula, direct: Formula, X: np.ndarray) -> Doubt:
    """Within each leaf: the direct model's doubt, and how much its predictions differ."""
    errors, predicted = np.sqrt(direct.variances(X)), direct.predict(X)
    variances = ((direct.predict(X, errors) - direct.predict(X, -errors)) / 2) ** 2
    advantages = predicted - predicted.mean(axis=1, keepdims=True)
    arms, leaves, _ = tree.steps[-1]
    by_leaf = [
        variances[rows].mean(axis=0) + 2 * advantages[rows].var(axis=0)
        for rows in evaluate(leaves, X).T == 1
    ]
    return Doubt(Sums(arms, leaves, np.sqrt(by_leaf)), np.eye(len(arms)))


def advantage_interval(
    formula: Formula, X: np.ndarray, unknown: np.ndarray, contrast: np.ndarray, level: float
) -> np.ndarray:
    """The least and the most that each patient's `contrast` of two arms' losses may be.

    `unknown` is the SD of each value in X that was filled in, and 0 for the others.
    """
    z, variances = special.ndtri((1 + level) / 2), formula.variances(X)
    error = np.sqrt(np.vecdot(variances, np.abs(contrast)))[:, None]
    shifts = z * contrast * variances / np.maximum(error, 1e-300)
    low, centre, high = (
        np.vecdot(formula.predict(X, way * shifts), contrast) for way in (-1, 0, 1)
    )
    from_gaps = np.zeros(len(X))
    for k, way in product(np.flatnonzero(unknown.any(axis=0) & formula.used_[0]), (-1, 1)):
        rows = unknown[:, k] > 0
        moved = X[rows]
        moved[:, k] += way * unknown[rows, k]
        change = np.vecdot(formula.predict(moved), contrast[rows]) - centre[rows]
        from_gaps[rows] += change**2 / 2
    below, above = np.hypot([centre - low, high - centre], z * np.sqrt(from_gaps))
    return np.array([centre - below, centre + above])


def _prior_shares(part: Part, n: int) -> np.ndarray:
    """Each term's prior variance, as a share of the noise."""
    shares = part.inclusion * SINGLE_SHARES.mean() * ~is_smooth(part.terms)
    shares[: len(part.dense_shares)] += part.dense_shares
    lines = is_line(part.terms)
    always = lines * LINES_PATIENTS / n / max(lines.sum(), 1)
    return special.expit(part.evidence + PRIOR_ODDS) * shares + always


def _missed(part: Part, columns: np.ndarray, factor: np.ndarray, residuals: np.ndarray) -> float:
    """The variance of the effect that the fit left out. It makes similar patients err alike."""
    sizes = by_column(part.terms, np.abs(part.sizes), columns.shape[1])
    leading = np.argsort(-sizes)[:LEADING]
    if not sizes.any() or len(columns) <= NEIGHBOURS:
        return 0.0
    # The jitter keeps patients with equal values from all having the same neighbours.
    jitter = np.random.default_rng(0).normal(0, 1e-6, (len(columns), len(leading)))
    places = columns[:, leading] * (sizes[leading] / sizes.max()) ** 0.5 + jitter
    near = spatial.KDTree(places).query(places, NEIGHBOURS + 1)[1][:, 1:]
    pull, mass = factor * residuals, factor**2
    return max(pull @ pull[near].sum(axis=1) / (mass @ mass[near].sum(axis=1)), 0.0)


def _directions(
    values: np.ndarray,
    slopes: np.ndarray,
    shares: np.ndarray,
    least_scales: np.ndarray | float,
    factor: np.ndarray,
    residuals: np.ndarray,
    clusters: np.ndarray | None,
) -> np.ndarray:
    """Weights for a constant and the terms. The squares of their sums add up to the variance."""
    n, mass = len(values), factor**2
    centre = mass @ values / mass.sum()
    values = values - centre
    weighted = values * factor[:, None]
    gram = weighted.T @ weighted
    scales = np.sqrt(np.maximum(gram.diagonal(), 1e-9 * mass.sum()) / n)
    prior = np.sqrt(shares) / np.maximum(scales, least_scales)
    strengths, vectors = np.linalg.eigh(prior[:, None] * gram * prior)
    strengths = strengths.clip(0)
    root = prior[:, None] * vectors / np.sqrt(1 + strengths)
    other_fit = root @ root.T @ (residuals @ weighted + gram @ slopes)

    # Eigenvalues ascend, so the directions that matter most to these patients come last.
    left_out = (strengths / (1 + strengths))[:-DIRECTIONS].sum()
    root, design_effects = root[:, -DIRECTIONS:], np.ones(1)
    if clusters is not None:
        parts = np.vstack([factor, (weighted @ root).T]) * residuals
        together = parts @ cluster_sums(clusters, mass / mass.sum())
        design_effects = np.fmax(
            np.vecdot(together, together) / (np.vecdot(parts, parts) + 1e-300), 1
        )
        root = root * np.sqrt(design_effects[1:])
    constant = (design_effects[0] + left_out + UNSEEN_TERMS) / mass.sum()
    constant += SHAPE_SHARE * (values @ slopes).var()
    directions = np.column_stack([root, (other_fit - slopes) * GAP_SHARE**0.5])
    return np.block(
        [[np.sqrt(constant), -centre @ directions], [np.zeros((len(slopes), 1)), directions]]
    )
