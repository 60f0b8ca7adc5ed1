"""Censoring and competing events: cumulative incidence, and time lost to the event.

Libraries give the incidence but not each row's influence, which paired intervals and bands need.
"""

from numbers import Real
from typing import NamedTuple, Protocol

import numpy as np

from pai_adapt.errors import InputError

# A row's status. By the horizon, a competing event counts as no event.
NO_EVENT, EVENT, CENSORED = 0, 1, 2
# No patient stands in for more than one over this many.
LEAST_CHANCE = 0.05
MAX_STEPS = 100


class Learner(Protocol):
    """Fits flexible regressions on the predictors, to the training `rows` among those given."""

    rows: np.ndarray

    @property
    def arms(self) -> list[np.ndarray]: ...

    def expected(
        self, y: np.ndarray, logistic: bool, among: np.ndarray, extra: np.ndarray
    ) -> np.ndarray: ...

    def rate(self, ended: np.ndarray, exposure: np.ndarray, among: np.ndarray) -> np.ndarray: ...


class Incidence(NamedTuple):
    """`mass` is each row's weight once the censored have passed theirs on to later rows.

    `influence` is the estimate's derivative by each row's weight. `unresolved` is the share
    left over when the last row is censored before the horizon.
    """

    estimate: float
    influence: np.ndarray
    mass: np.ndarray
    unresolved: float


def incidence(status: np.ndarray, weight: np.ndarray) -> Incidence:
    """The Aalen–Johansen estimate from rows in time order; 1 − Kaplan–Meier if nothing competes.

    Taking tied rows one by one, the censored last, gives the same estimate as pooling them.

    >>> incidence(np.array([CENSORED, EVENT, 0]), np.ones(3)).estimate
    0.5
    """
    is_event, ends = status == EVENT, status != CENSORED
    at_risk = weight[::-1].cumsum()[::-1]
    share = weight / at_risk
    free_after = np.cumprod(1 - share * ends)
    unit_mass = np.append(1.0, free_after[:-1]) / at_risk
    so_far = np.cumsum(unit_mass * weight * is_event)
    still_to_come = (so_far[-1] - so_far) / np.append(at_risk[1:], 1.0)
    own = unit_mass * is_event - still_to_come * ends
    influence = own - np.cumsum(share * own)
    return Incidence(float(so_far[-1]), influence, unit_mass * weight * ends, free_after[-1])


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


def event_curve(time: np.ndarray, status: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The times in order, and the share of patients who have the event at each."""
    order = np.lexsort((status, time))
    return time[order], incidence(status[order], np.ones(len(time))).mass * (status[order] == EVENT)


def time_lost(time: np.ndarray, status: np.ndarray, horizon: float, learner: Learner) -> np.ndarray:
    """For every patient, an unbiased stand-in for the time that the event took before the horizon.

    Those seen to the end are weighted by one over their chance of not being censored. The censored
    add what was still to be expected, and everyone pays for their own risk of having been censored.
    """
    ends = np.unique(
        np.quantile(time[time < horizon], np.linspace(0, 1, MAX_STEPS), method="higher")
    )
    ends, censored = np.append(ends, horizon), status == CENSORED
    step, lost = np.searchsorted(ends, time), (horizon - time) * (status == EVENT)
    steps, middles = np.arange(len(ends)), np.append(ends[0], (ends[1:] + ends[:-1]) / 2)
    for members in (each for each in learner.arms if censored[each].any()):
        # Within a step, events come before censoring.
        exposed = step - ~censored
        leaving = _hazards(exposed, censored, members, len(ends), learner, rounds=2)
        events = _hazards(step, status == EVENT, members, len(ends), learner, rounds=1)
        others = _hazards(step, status == NO_EVENT, members, len(ends), learner, rounds=0)
        to_come = np.zeros(events.shape)
        for k in steps[:0:-1]:
            free = (1 - events[:, k] - others[:, k]).clip(0)
            to_come[:, k - 1] = events[:, k] * (horizon - middles[k]) + free * to_come[:, k]
        weight = 1 / np.cumprod(1 - leaving, axis=1).clip(LEAST_CHANCE)
        entering = np.column_stack([np.ones(len(weight)), weight[:, :-1]])
        own = np.arange(len(weight)), step[members]
        paid = ((steps <= exposed[members, None]) * to_come * (weight - entering)).sum(axis=1)
        lost[members] = (
            np.where(censored[members], (to_come * weight)[own], lost[members] * entering[own])
            - paid
        )
    return lost


def _hazards(
    last: np.ndarray,
    ended: np.ndarray,
    members: np.ndarray,
    n_steps: int,
    learner: Learner,
    rounds: int,
) -> np.ndarray:
    """Members × steps, by Cox's model: Breslow's baseline and the relative hazard, in turn."""
    among, relative = members & learner.rows & (last >= 0), np.ones(len(last))
    for round_ in range(rounds + 1):
        at_risk = np.bincount(last[among], relative[among], n_steps)[::-1].cumsum()[::-1]
        baseline = np.bincount(last[among], ended[among], n_steps) / np.maximum(at_risk, 1e-9)
        if round_ < rounds and ended[among].any():
            relative = learner.rate(1.0 * ended, baseline.cumsum()[last], among)
    return np.outer(relative[members], baseline).clip(max=1)
