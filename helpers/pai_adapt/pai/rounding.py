"""Round a rule's limits and cut-offs, so that they read well and none is one patient's value."""

import copy
import math
from dataclasses import replace

import numpy as np

from pai_adapt.pai.models.coding import Coding
from pai_adapt.pai.models.formula import Formula, Sums
from pai_adapt.pai.models.terms import Factor
from pai_adapt.read.codebook import round_end

# With fewer values than this, a cut-off is not drawn close to any of them.
ENOUGH_FOR_CUTS = 50
# In SDs. It keeps a value that equals a cut-off on its lower side, whatever the rounding.
MARGIN = 1e-9


def plain_cut(coding: Coding, recorded: np.ndarray, k: int, standard: float) -> float:
    """In column k's own units, the shortest number that parts the patients as this cut does."""
    values, cut = recorded[np.isfinite(recorded[:, k]), k], coding.in_own_units(k, standard)
    step = 10.0 ** math.floor(math.log10(np.ptp(values) or 1))
    if len(values) < ENOUGH_FOR_CUTS and coding.dimensional_[k] and np.any(values % 1):
        return float(f"{round(2 * cut / step) * step / 2:.12g}")
    low, high = (
        values[values <= cut].max(initial=cut - step),
        values[values > cut].min(initial=cut + step),
    )
    for digits in range(-int(math.log10(step)), 20):
        shortest = round(math.ceil(round(low * 10.0**digits, 6)) / 10.0**digits, digits)
        if low <= shortest < high:
            return shortest + 0.0
    return cut


def rounded(coding: Coding, formula: Formula, raw: np.ndarray) -> tuple[Coding, Formula]:
    """The same rule, but for the few patients at the ends of a predictor's range."""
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
