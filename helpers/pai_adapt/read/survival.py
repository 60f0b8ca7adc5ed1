"""Cumulative incidence with censoring and competing events, and each row's influence on it.

Libraries give the estimate but not the influences, which paired intervals and bands need.
"""

from numbers import Real
from typing import NamedTuple

import numpy as np

from pai_adapt.errors import InputError

# A row's status. By the horizon, a competing event counts as no event.
NO_EVENT, EVENT, CENSORED = 0, 1, 2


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
