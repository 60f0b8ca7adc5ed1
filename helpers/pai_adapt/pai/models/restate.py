"""Turn a fitted model into a formula that predicts the same, and round its limits and cut-offs.

The conversions read attributes only, so they also serve for what rules of format 1 describe.
"""

import copy
import math
from dataclasses import replace
from typing import Any

import numpy as np

from pai_adapt.pai.models.features import ChainedCoding, Coding
from pai_adapt.pai.models.formula import Formula, Sums
from pai_adapt.pai.models.terms import Factor, Term, unpack
from pai_adapt.read.codebook import Codebook, round_end

# With fewer values than this, a cut-off is not drawn close to any of them.
ENOUGH_FOR_CUTS = 50
# In SDs. It keeps a value that equals a cut-off on its lower side, whatever the rounding.
MARGIN = 1e-9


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


def plain_cut(coding: Coding, recorded: np.ndarray, k: int, standard: float) -> float:
    """In column k's own units, the shortest number that parts the patients as this cut does."""
    values, cut = recorded[np.isfinite(recorded[:, k]), k], coding.in_own_units(k, standard)
    step = 10.0 ** math.floor(math.log10(np.ptp(values) or 1))
    if len(values) < ENOUGH_FOR_CUTS and coding.dimensional_[k] and np.any(values % 1):
        return float(f"{round(2 * cut / step) * step / 2:.12g}")
    low = values[values <= cut].max(initial=cut - step)
    high = values[values > cut].min(initial=cut + step)
    for digits in range(-int(math.log10(step)), 20):
        shortest = round(math.ceil(round(low * 10.0**digits, 6)) / 10.0**digits, digits)
        if low <= shortest < high:
            return shortest + 0.0
    return cut


def rounded(coding: Coding, formula: Formula, raw: np.ndarray) -> tuple[Coding, Formula]:
    """The same rule with no patient's value in it. Only those at the end of a range can tell."""
    recorded, plain = coding.recorded(raw), copy.copy(coding)
    plain.limits_ = coding.limits_.copy()
    for side, k in np.argwhere(np.isfinite(coding.limits_)):
        known = recorded[np.isfinite(recorded[:, k]), k].clip(*coding.limits_[:, k])
        shared = np.sum(recorded[:, k] == coding.limits_[side, k])
        plain.limits_[side, k] = round_end(
            coding.limits_[side, k], shared, np.ptp(known) / 10, up=not side
        )
    plain.shift_ = np.array([float(f"{shift:.2g}") for shift in coding.shift_])

    def moved(factor: Factor) -> Factor:
        k, how, at = factor
        if how not in ("above", "below"):
            return factor
        if k >= formula.width:  # A gap between two predictors, in SDs.
            return Factor(k, how, math.ceil(100 * at) / 100)
        cut = np.clip(plain_cut(coding, recorded, k, at), plain.limits_[0, k], None)
        logged = np.log(cut + plain.shift_[k]) if np.isfinite(plain.shift_[k]) else cut
        return Factor(k, how, float((logged - plain.mean_[k]) / plain.scale_[k] + MARGIN))

    cuts = {factor for sums in _all_sums(formula) for term in sums.terms for factor in term}
    new = {factor: moved(factor) for factor in cuts}

    def restated(sums: Sums) -> Sums:
        return sums._replace(terms=[tuple(map(new.__getitem__, term)) for term in sums.terms])

    doubt = formula.doubt and formula.doubt._replace(sums=restated(formula.doubt.sums))
    return plain, replace(formula, steps=[*map(restated, formula.steps)], doubt=doubt)


def _all_sums(formula: Formula) -> list[Sums]:
    return [*formula.steps, formula.doubt.sums] if formula.doubt else formula.steps
