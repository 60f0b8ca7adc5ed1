"""Turn a fitted model into a formula that predicts the same.

These read attributes only, so they serve for the objects that rules of format 1 describe too.
"""

from typing import Any

import numpy as np

from pai_adapt.pai.models.coding import ChainedCoding, Coding
from pai_adapt.pai.models.formula import Formula, Sums
from pai_adapt.pai.models.terms import Factor, Term, unpack
from pai_adapt.read.codebook import Codebook


def direct_formula(model: Any, width: int, arms: list[str]) -> Formula:
    """The steps are gaps between alike predictors, baseline risk, and each arm's sum."""
    gaps = []
    for first, second, alike in model.gaps_.tolist():
        weights = np.array([[1], [-np.sign(alike)]]) / np.sqrt(2 - 2 * abs(alike))
        gaps.append(Sums(["a gap"], [_line(int(first)), _line(int(second))], weights))
    mean, sd = model.risk_
    weights = np.append(model.prognosis_.intercept - mean, model.prognosis_.slopes) / sd
    risk = Sums(["baseline risk"], [(), *unpack(model.prognosis_.terms)], weights[:, None])

    mixing = model.belief_ * model.mixing_
    levels = mean + model.intercepts_ + mixing @ [part.intercept for part in model.benefits_]
    every, rows = [(), _line(width + len(gaps))], [levels, np.full(len(arms), sd)]
    for part, shares in zip(model.benefits_, mixing.T, strict=True):
        if shares.any():
            every += unpack(part.terms)
            rows += list(np.outer(part.slopes, shares))
    bounds = tuple(model.bounds_.tolist()) if np.isfinite(model.bounds_).all() else None
    return Formula(width, [*gaps, risk, Sums(arms, every, np.array(rows))], bounds)


def linear_formula(model: Any, preprocessor: Any, arms: list[str]) -> Formula:
    """One line for each arm, in the columns of `chained_coding`."""
    kept, imputer = preprocessor.kept_, preprocessor.imputer_
    if hasattr(model, "arms_"):
        intercepts, slopes = np.zeros(len(arms)), np.zeros((len(arms), len(kept)))
        for arm, (used, mean, scale, fit) in enumerate(model.arms_):
            slopes[arm, used] = fit.slopes / scale
            intercepts[arm] = fit.intercept - slopes[arm, used] @ mean
    else:
        intercepts, slopes = model.intercepts_, model.slopes_
    slopes = slopes / preprocessor.scale_
    levels = intercepts + slopes @ (imputer.mean_[kept] - preprocessor.mean_)
    used = np.flatnonzero(slopes.any(axis=0))
    weights = np.vstack([levels, (slopes * imputer.scale_[kept]).T[used]])
    return Formula(len(kept), [Sums(arms, [(), *map(_line, used.tolist())], weights)])


def chained_coding(preprocessor: Any, codebook: Codebook) -> Coding:
    """The paper's preprocessing, with every regression of its imputer fitted."""
    coding, imputer = ChainedCoding(codebook, dropped_=preprocessor.dropped_), preprocessor.imputer_
    marked = [(k, np.nan) for k in preprocessor.numeric_] + list(preprocessor.indicators_)
    coding.source_ = np.array([k for k, _ in marked], dtype=int)
    coding.level_ = np.array([level for _, level in marked])
    coding.limits_ = np.outer([-np.inf, np.inf], np.ones(len(marked)))
    coding.shift_, coding.kept_ = np.full(len(marked), np.nan), preprocessor.kept_
    coding.mean_, coding.scale_ = imputer.mean_ + 0.5 * ~coding.dimensional_, imputer.scale_
    coding.filling_ = np.array([imputer.slopes(k) for k in np.flatnonzero(coding.dimensional_)])
    return coding


def _line(column: int) -> Term:
    return (Factor(column, "line"),)
