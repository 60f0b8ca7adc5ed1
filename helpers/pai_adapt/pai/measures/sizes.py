"""The effect sizes that a journal asks for: unadjusted, among the patients with an outcome."""

import numpy as np
import pandas as pd

from pai_adapt.pai.outcomes import Binary, TimeToEvent
from pai_adapt.pai.trial import Trial
from pai_adapt.stats.intervals import Estimate, cluster_sums, degrees_of_freedom, unseen_variance
from pai_adapt.stats.survival import EVENT, incidence

Size = tuple[float, ...]
Sizes = dict[str, Size]
# Cox's model takes long over more distinct times than this, and hardly changes.
MAX_TIMES = 1_000


def effect_sizes(trial: Trial, arm: int, rival: int) -> Sizes:
    """Each measure for that arm against its rival: the estimate, and its 95% interval."""
    known = trial.history.iloc[:, -1].notna().to_numpy() & np.isin(trial.arm, [arm, rival])
    pair = _Pair(trial, known, arm)
    if isinstance(trial.kind, TimeToEvent):
        return _of_times(pair, *trial.history[known].to_numpy().T)
    outcome = trial.outcome.to_numpy()[known]
    measure = _of_events if isinstance(trial.kind, Binary) else _of_scores
    return measure(pair, outcome)


class _Pair:
    """Two arms' patients. Weights undo an allocation ratio that differed between strata."""

    def __init__(self, trial: Trial, rows: np.ndarray, arm: int) -> None:
        self.treated = trial.arm[rows] == arm
        overall = np.bincount(trial.arm) / len(trial)
        self.weight = (overall / trial.shares)[rows, trial.arm[rows]]
        self.strata = None if trial.strata is None else pd.factorize(trial.strata[rows])[0]
        self.clusters = None if trial.cluster is None else pd.factorize(trial.cluster[rows])[0]
        self.simple = self.strata is None and self.clusters is None
        self.share = self.weight / np.bincount(self.treated, self.weight)[1 * self.treated]
        self.freedom = max(degrees_of_freedom(len(self.share), self.clusters) - 1, 1)

    def means(self, values: np.ndarray) -> np.ndarray:
        """For each patient, the mean of their arm."""
        return np.bincount(self.treated, self.share * values)[1 * self.treated]

    def error(self, parts: np.ndarray) -> float:
        """From each patient's part in an estimate."""
        if self.clusters is not None:
            # A cluster with both arms takes its part of each.
            mixed = pd.Series(self.treated).groupby(self.clusters).transform("nunique").to_numpy()
            parts = parts @ cluster_sums(self.clusters, self.share / mixed)
        return float(np.linalg.norm(parts))

    def difference(self, values: np.ndarray) -> Estimate:
        """The difference in means: Welch's error, or one that allows for the design."""
        from statsmodels.stats.weightstats import CompareMeans

        if self.simple:
            groups = CompareMeans.from_data(values[self.treated], values[~self.treated])
            error = groups.std_meandiff_separatevar
            freedom = groups.dof_satt() if error else self.freedom
            return Estimate(groups.d1.mean - groups.d2.mean, error, freedom)
        signed = np.where(self.treated, self.share, -self.share)
        error = self.error(signed * (values - self.means(values)))
        return Estimate(signed @ values, error, self.freedom)

    def risk_difference(self, risks: np.ndarray) -> Size:
        estimate = self.difference(risks)
        for own in (self.treated, ~self.treated):
            estimate = estimate.widened(unseen_variance(risks[own].var() / own.sum(), own.sum(), 1))
        return estimate.value, *np.clip(estimate.interval(), -1, 1)


def _ratio(logged: Estimate) -> Size:
    return tuple(np.exp([logged.value, *logged.interval()]))


def _of_scores(pair: _Pair, scores: np.ndarray) -> Sizes:
    from statsmodels.stats.meta_analysis import effectsize_smd

    difference = pair.difference(scores)
    first, second = scores[pair.treated], scores[~pair.treated]
    spreads = [(each.std(ddof=1), len(each)) for each in (first, second)]
    sizes: Sizes = {"mean_difference": (difference.value, *difference.interval())}
    if first.std() or second.std():
        per_unit, _ = effectsize_smd(1, *spreads[0], 0, *spreads[1])
        g = difference.value * per_unit
        # The doubt about the SD comes on top of that about the difference.
        error = np.sqrt((difference.error * per_unit) ** 2 + g**2 / (2 * len(scores)))
        sizes["hedges_g"] = (g, *Estimate(g, error, difference.freedom).interval())
    return sizes


def _of_events(pair: _Pair, events: np.ndarray) -> Sizes:
    from statsmodels.stats.contingency_tables import Table2x2
    from statsmodels.stats.proportion import confint_proportions_2indep

    counts = np.bincount(2 * ~pair.treated + (events == 0), pair.weight, 4).reshape(2, 2)
    sizes = {"risk_difference": pair.risk_difference(events)}
    if pair.simple:
        (first, second), (n_first, n_second) = counts[:, 0], counts.sum(axis=1)
        interval = confint_proportions_2indep(first, n_first, second, n_second, "newcomb")
        sizes["risk_difference"] = (first / n_first - second / n_second, *interval)
    if not counts.sum(axis=0).all():
        return sizes
    table, risk = Table2x2(counts + 0.5 * (counts == 0).any()), pair.means(events)
    for name, value, error, scale in [
        ("risk_ratio", table.log_riskratio, table.log_riskratio_se, risk),
        ("odds_ratio", table.log_oddsratio, table.log_oddsratio_se, risk * (1 - risk)),
    ]:
        logged = Estimate(value, error, np.inf if pair.simple else pair.freedom)
        if not pair.simple and counts.all():
            logged = logged._replace(error=pair.difference(events / scale).error)
        sizes[name] = _ratio(logged)
    return sizes


def _of_times(pair: _Pair, status: np.ndarray, time: np.ndarray) -> Sizes:
    from statsmodels.duration.hazard_regression import PHReg

    # Each patient's part in their arm's Kaplan–Meier estimate. The parts average to it.
    risk = np.empty(len(time))
    for own in (pair.treated, ~pair.treated):
        curve = incidence(time[own], status[own])
        risk[own] = curve.shares[-1] + curve.influence
    sizes = {"risk_difference": pair.risk_difference(risk)}

    events = status == EVENT
    last_at_risk = [time[own].max() for own in (pair.treated, ~pair.treated)]
    # Without events in each arm while the other is at risk, the ratio is 0 or infinite.
    if np.unique(pair.treated[events & (time <= min(last_at_risk))]).size == 2:
        if len(np.unique(time[events])) > MAX_TIMES:
            time = np.searchsorted(np.quantile(time[events], np.linspace(0, 1, MAX_TIMES)), time)
        cox = PHReg(time, 1.0 * pair.treated, 1 * events, strata=pair.strata, ties="efron").fit()
        logged = Estimate(cox.params[0], cox.bse[0], np.inf)
        if pair.clusters is not None:
            parts = _score_residuals(pair, time, events, logged.value) * logged.error**2
            logged = Estimate(logged.value, pair.error(parts), pair.freedom)
        sizes = {"hazard_ratio": _ratio(logged)} | sizes
    return sizes


def _score_residuals(pair: _Pair, time: np.ndarray, events: np.ndarray, slope: float) -> np.ndarray:
    """Each patient's part in the Cox model's score, as in Lin and Wei's robust variance."""
    residuals = np.empty(len(time))
    strata = np.zeros(len(time)) if pair.strata is None else pair.strata
    for rows in (strata == each for each in np.unique(strata)):
        treated, step = pair.treated[rows], np.unique(time[rows], return_inverse=True)[1]
        relative = np.exp(slope * treated)
        at_risk, treated_at_risk = (
            np.bincount(step, each)[::-1].cumsum()[::-1] for each in (relative, relative * treated)
        )
        share, hazard = treated_at_risk / at_risk, np.bincount(step, events[rows]) / at_risk
        expected = relative * (treated * hazard.cumsum()[step] - (share * hazard).cumsum()[step])
        residuals[rows] = events[rows] * (treated - share[step]) - expected
    return residuals
