"""Cumulative incidence with censoring and competing events, and each row's influence on it.

Libraries give the estimate but not the influences, which paired intervals and bands need.
"""

from typing import NamedTuple

import numpy as np

from pai_adapt.adapt.cohort import CENSORED, EVENT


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
