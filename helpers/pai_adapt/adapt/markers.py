"""Turn a marker, such as a blood value or a rating, into risks that can be scored honestly."""

from typing import Unpack

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import expit

from pai_adapt.adapt.cohort import Design, as_series, read_cohort
from pai_adapt.errors import InputError, require_count
from pai_adapt.read import columns
from pai_adapt.read.mistakes import refuse_mistakes
from pai_adapt.stats.regression import fit_regression
from pai_adapt.stats.splits import assign_folds, held_out_rows

FOLDS = 10


def marker_risks(
    marker: ArrayLike,
    outcome: ArrayLike,
    seed: int = 0,
    accept: columns.Names = None,
    **design: Unpack[Design],
) -> pd.Series:
    """Each patient's risk from a logistic regression on the marker, fitted without that patient.

    Ten folds are used. The fits allow for a stated prevalence, weights and censoring;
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
    # Ranks stand in for the risks, to find the complete rows and what censoring may follow.
    ranks = values.rank() / (len(values) + 1)
    ranked = {values.name: ranks if isinstance(marker, pd.Series) else ranks.to_numpy()}
    cohort = read_cohort(ranked, outcome, design)
    rows, y = np.arange(len(values))[cohort.rows], cohort.y
    if min(y.sum(), (1 - y).sum()) < FOLDS:
        raise InputError(
            f"Turning marker {values.name!r} into risks needs at least {FOLDS} events and "
            f"{FOLDS} non-events. Pass risks from an existing model instead."
        )
    x, risks = values.to_numpy()[rows], np.full(len(values), np.nan)
    X = np.column_stack([np.ones(len(x)), (x - x.mean()) / (x.std() or 1)])
    fold = assign_folds(1 * (y > 0.5), cohort.cluster, FOLDS, seed)
    for test, _ in held_out_rows([fold]):
        # Just enough penalty to keep the fit finite under perfect separation.
        fit = fit_regression(X[~test], y[~test], weight=cohort.weight[~test], penalty=1e-4 / len(y))
        risks[rows[test]] = expit(X[test] @ fit.slopes)
    return pd.Series(risks, values.index, name=values.name)
