"""Turn a marker, such as a blood value or a rating, into risks that can be scored honestly."""

from typing import Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.linear_model import LogisticRegression

from pai_adapt.adapt.cohort import Design, as_series, read_cohort
from pai_adapt.errors import InputError, require_count
from pai_adapt.read import columns
from pai_adapt.read.codebook import refuse_mistakes
from pai_adapt.read.splits import assign_folds
from pai_adapt.read.survival import EVENT, incidence

FOLDS = 10


def marker_risks(
    marker: ArrayLike,
    outcome: ArrayLike,
    seed: int = 0,
    accept: columns.Names = None,
    **design: Unpack[Design],
) -> pd.Series:
    """Each patient's risk from a logistic regression on the marker, fitted without that patient.

    Ten folds are used. A stated prevalence, weights and censoring enter the fits as weights;
    the options are those of `adapt_curve`. A row that is left out gets NaN. A value that looks
    like a missing code or a slip is refused, unless `accept` names the marker.

    Pass the marker itself to `risk_metrics` too: folds break its ties against the outcome, so
    these risks understate its AUC.

    Examples
    --------
    >>> level = np.random.default_rng(0).normal(size=200)
    >>> risks = marker_risks(level, outcome=level + np.random.default_rng(1).normal(size=200) > 0)
    >>> bool(risks[level > 1].mean() > 0.8)
    True
    """
    require_count(seed, "seed", 0, 2**32 - 1)
    if design.get("counts") is not None:
        raise InputError("Cross-validating a marker needs a row per patient, without counts.")
    values = columns.as_numbers(as_series([("marker", marker), ("outcome", outcome)])[0])
    if not columns.is_listed(values.name, accept):
        refuse_mistakes(values)
    # Any risks will do to find the complete rows and their weights.
    blank = 0 * (values if isinstance(marker, pd.Series) else values.to_numpy())
    cohort = read_cohort({values.name: blank}, outcome, design)
    rows = np.arange(len(values))[cohort.rows]
    assert cohort.status is not None
    x, y = values.to_numpy()[rows, None], cohort.status == EVENT
    if min(y.sum(), (cohort.status == 0).sum()) < FOLDS:
        raise InputError(
            f"Turning marker {values.name!r} into risks needs at least {FOLDS} events and "
            f"{FOLDS} non-events. Pass risks from an existing model instead."
        )
    risks = np.full(len(values), np.nan)
    fold = assign_folds(cohort.status, cohort.cluster, FOLDS, seed)
    for test, train in ((fold == k, np.flatnonzero(fold != k)) for k in range(FOLDS)):
        scaled = (x - x[train].mean()) / (x[train].std() or 1)
        mass = incidence(cohort.status[train], cohort.weight[train]).mass
        # Large weights leave just enough penalty to keep the fit finite under perfect separation.
        model = LogisticRegression(tol=1e-8).fit(scaled[train], y[train], 1e4 * len(train) * mass)
        risks[rows[test]] = model.predict_proba(scaled[test])[:, 1]
    return pd.Series(risks, values.index, name=values.name)
