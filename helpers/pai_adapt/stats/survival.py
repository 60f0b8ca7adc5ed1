"""Censoring and competing events: cumulative incidence, and stand-ins for censored outcomes.

Libraries give the incidence but not each row's influence, and have no doubly robust stand-ins.
"""

from collections.abc import Callable
from numbers import Real
from typing import NamedTuple

import numpy as np

from pai_adapt.errors import InputError
from pai_adapt.stats.regression import POISSON, fit_shrunken

# How a row's follow-up ended. By the horizon, a competing event counts as no event.
NO_EVENT, EVENT, CENSORED = 0, 1, 2
# No patient stands in for more than one over this many.
LEAST_CHANCE = 0.05
MAX_STEPS, COX_PASSES = 40, 3
# With fewer patients at the end of follow-up, the result would rest on each of them.
LEAST_FOLLOWED = 10


class Incidence(NamedTuple):
    """The share of patients with the event by each time."""

    times: np.ndarray
    shares: np.ndarray
    influence: np.ndarray


def incidence(time: np.ndarray, status: np.ndarray) -> Incidence:
    """The Aalen–Johansen estimate; 1 − Kaplan–Meier if nothing competes.

    `influence` is each row's on the last share. Taking tied rows one by one, the censored last,
    gives the same estimate as pooling them.

    >>> incidence(np.arange(3), np.array([CENSORED, EVENT, NO_EVENT])).shares.tolist()
    [0.0, 0.5, 0.5]
    """
    order = np.lexsort((status, time))
    is_event, ends = status[order] == EVENT, status[order] != CENSORED
    at_risk = np.arange(len(order), 0, -1.0)
    mass = np.append(1.0, np.cumprod(1 - ends / at_risk)[:-1]) / at_risk
    shares = np.cumsum(mass * is_event)
    own = mass * is_event - ends * (shares[-1] - shares) / np.maximum(at_risk - 1, 1)
    influence = np.empty(len(order))
    influence[order] = len(order) * (own - np.cumsum(own / at_risk))
    return Incidence(time[order], shares, influence)


def at_horizon(status: np.ndarray, time: np.ndarray, horizon: float) -> tuple[np.ndarray, ...]:
    """Each row's status and time if follow-up had stopped at the horizon."""
    first, last = time[status == EVENT].min(), time.max()
    if not isinstance(horizon, Real) or not first <= horizon <= last:
        raise InputError(
            f"The horizon {horizon!r} must lie between the first event ({first:g}) and the end "
            f"of follow-up ({last:g}). Give it in the same unit as the times."
        )
    followed = (time > horizon) | ((time == horizon) & (status == CENSORED))
    return np.where(followed, NO_EVENT, status), np.minimum(time, float(horizon))


def require_followed(
    status: np.ndarray,
    time: np.ndarray,
    horizon: float,
    where: str = "",
    counts: np.ndarray | int = 1,
) -> None:
    """Refuse a horizon that censoring let too few patients reach."""
    reached = np.sum(counts * (time >= horizon))
    if reached < LEAST_FOLLOWED and (status == CENSORED).any():
        raise InputError(
            f"Only {reached:g} patients{where} were followed to the horizon of {horizon:g}; "
            f"{LEAST_FOLLOWED} are needed. Choose an earlier horizon=."
        )


def stand_ins(
    time: np.ndarray,
    status: np.ndarray,
    cost: Callable[[np.ndarray], np.ndarray],
    X: np.ndarray,
    weight: np.ndarray,
) -> np.ndarray:
    """For every row, an unbiased stand-in for the `cost` of its event's time, or 0 for no event.

    Those seen to the end are weighted by one over their chance of not being censored. The censored
    add what was still to be expected, and everyone pays for their own risk of having been
    censored. Cox models on `X` give both, and either may be wrong. They are fitted to the rows
    with a `weight`, in a few dozen steps of time. Follow-up must already stop at the horizon.
    """
    censored, values = status == CENSORED, cost(time) * (status == EVENT)
    if not weight[censored].any():
        return values
    fitted, last = weight > 0, time.max()
    shares = np.linspace(0, 1, MAX_STEPS)
    ends = np.unique([*np.quantile(time[fitted & (time < last)], shares, method="higher"), last])
    middles = np.append(ends[0], (ends[1:] + ends[:-1]) / 2)
    # Censoring moves to the nearest end of a step, and comes after that step's events.
    step = np.where(censored, np.searchsorted(middles[1:], time), np.searchsorted(ends, time))
    exposed = step - ~censored
    leaving, leaver = _cox(exposed, censored, X, weight, len(ends))
    events, frailty = _cox(step, status == EVENT, X, weight, len(ends), left_out=True)
    others, _ = _cox(step, (status == NO_EVENT) & (time < last), X[:, :0], weight, len(ends))
    mean_cost = np.bincount(step, weight * values, len(ends)) / np.maximum(
        np.bincount(step, weight * (status == EVENT), len(ends)), 1e-300
    )

    left_before = np.append(0, leaving.cumsum())
    to_come, total = np.zeros((2, len(time)))
    after = np.exp(np.minimum(left_before[-1] * leaver, -np.log(LEAST_CHANCE)))
    for k in reversed(range(len(ends))):
        before = np.exp(np.minimum(left_before[k] * leaver, -np.log(LEAST_CHANCE)))
        total += (step == k) * np.where(censored, to_come * after, values * before)
        total -= (k <= exposed) * to_come * (after - before)
        spared = np.exp(-events[k] * frailty)
        to_come = (1 - spared) * mean_cost[k] + (spared + np.expm1(-others[k])).clip(0) * to_come
        after = before
    return total


def _cox(
    last: np.ndarray,
    ended: np.ndarray,
    X: np.ndarray,
    weight: np.ndarray,
    n_steps: int,
    left_out: bool = False,
) -> tuple[np.ndarray, np.ndarray]:
    """The baseline hazard of each step, and each row's multiple of it, fitted in turn.

    With no columns, they give Kaplan–Meier's curve. `last` is the last step at risk.
    """
    rows, relative = (weight > 0) & (last >= 0), np.ones(len(last))
    last, weight, ended = last[rows], weight[rows], 1.0 * ended[rows]

    def at_risk(amounts: np.ndarray) -> np.ndarray:
        return np.bincount(last, weight * amounts, n_steps)[::-1].cumsum()[::-1] + 1e-12

    def unspent(hazard: np.ndarray) -> np.ndarray:
        """The part of its last step for which a row that ended there was no longer at risk."""
        rate = (hazard[last] * relative[rows]).clip(1e-6, 50)
        return ended * (1 - 1 / rate + 1 / np.expm1(rate))

    endings = np.bincount(last, weight * ended, n_steps)
    hazard = -np.log1p(-np.minimum(endings / at_risk(relative[rows]), 1 - 1e-9))
    if not X.size or not ended.any():
        return hazard, relative
    design = np.column_stack([np.ones(len(X)), X])
    for _ in range(COX_PASSES):
        exposure = hazard.cumsum()[last] - hazard[last] * unspent(hazard)
        fit = fit_shrunken(design[rows], ended, POISSON, 1, weight, np.log(exposure + 1e-9))
        relative = POISSON.mean(design @ fit.slopes)
        spared = np.bincount(last, weight * relative[rows] * unspent(hazard), n_steps)
        hazard = endings / (at_risk(relative[rows]) - spared)
    if left_out:
        relative[rows] = POISSON.mean(fit.left_out)
    return hazard, relative
