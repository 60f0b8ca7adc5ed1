import numpy as np
import pytest
from pai_adapt import InputError, adapt_curve, risk_metrics
from pytest import approx
from sklearn.metrics import roc_auc_score
from statsmodels.duration.survfunc import CumIncidenceRight, SurvfuncRight

SMALL = {"risks": [0.9, 0.3, 0.3, 0.1], "outcome": [2, 2, 1, 0], "time": [1, 2, 3, 5]}


def simulate(competing, n=600):
    rng = np.random.default_rng(0)
    risk = rng.beta(2, 4, n)
    other = rng.exponential(15, n) if competing else np.full(n, np.inf)
    times = np.array([rng.uniform(0, 14, n), rng.exponential(-5 / np.log1p(-risk)), other])
    # Rounding makes ties among events, competing events, censorings and the horizon.
    return risk, times.argmin(axis=0), np.ceil(times.min(axis=0) * 2) / 2


def reference(status, time, competing):
    if competing:
        fit = CumIncidenceRight(time, status)
        return fit.cinc[0][fit.times <= 5][-1]
    fit = SurvfuncRight(time, status)
    return 1 - fit.surv_prob[fit.surv_times <= 5][-1]


@pytest.mark.parametrize("competing", [False, True])
def test_agrees_with_kaplan_meier_and_aalen_johansen(competing):
    risk, status, time = simulate(competing)
    timed = {"event": 1, "time": time, "horizon": 5}
    blind = adapt_curve(np.full(len(risk), 0.3), status, [0.1], **timed)
    assert blind["prevalence"][0] == approx(reference(status, time, competing), abs=1e-9)
    # Informative risks say something about the censored, so the estimates differ by a little.
    for row in adapt_curve(risk, status, [0.1, 0.3, 0.5], **timed).itertuples():
        positive, odds = risk > row.threshold, row.threshold / (1 - row.threshold)
        among = reference(status[positive], time[positive], competing)
        error = (row.net_benefit_high - row.net_benefit) / 1.96
        expected = positive.mean() * (among - (1 - among) * odds)
        assert row.net_benefit == approx(expected, abs=error / 3)


@pytest.mark.parametrize("whole_years", [False, True])
def test_a_perfect_model_scores_as_perfect_when_censoring_follows_the_risk(whole_years):
    rng, n = np.random.default_rng(0), 40_000
    x = rng.normal(size=n)
    event, leaves = rng.exponential(1 / np.array([0.08 * np.exp(x), 0.2 * np.exp(0.8 * x)]))
    if whole_years:
        event, leaves = np.ceil([event, leaves])
    risk, timed = 1 - np.exp(-0.4 * np.exp(x)), {"time": np.minimum(event, leaves), "horizon": 5}
    ours = risk_metrics(risk, event <= leaves, **timed).iloc[0]
    truth = {"calibration_slope": 1, "observed_expected": 1, "brier": np.mean(risk * (1 - risk))}
    truth["auc"] = roc_auc_score(
        np.arange(2 * n) < n, np.r_[x, x], sample_weight=np.r_[risk, 1 - risk]
    )
    for name, expected in truth.items():
        assert ours[name] == approx(expected, abs=1.5 * (ours[f"{name}_high"] - ours[name])), name
    for row in adapt_curve(risk, event <= leaves, [0.2, 0.4, 0.6], **timed).itertuples():
        margin = row.adapt_high - row.adapt_observed
        assert row.adapt_observed == approx(row.adapt_predicted, abs=1.5 * margin)


def test_no_interval_rests_on_one_patient():
    risk, status, time = simulate(competing=False)
    status, time = np.where(time > 2, 0, status), time.clip(max=2)
    time[0] = 5
    with pytest.raises(InputError, match="Only 1 .* followed to the horizon"):
        risk_metrics(risk, status, time=time, horizon=5)


def test_the_error_matches_the_jackknife():
    risk, status, time = simulate(competing=True, n=400)

    def curve(rows):
        return adapt_curve(risk[rows], status[rows], [0.3], event=1, time=time[rows], horizon=5)

    left_out = [curve(np.arange(400) != row)["adapt_observed"].item() for row in range(400)]
    whole = curve(slice(None)).iloc[0]
    assert (whole["adapt_high"] - whole["adapt_observed"]) / 1.96 == approx(
        np.std(left_out) * 399**0.5, rel=0.02
    )


def test_without_censoring_it_is_the_binary_analysis():
    risk, _, time = simulate(competing=False)
    timed = {"outcome": np.ones(len(risk)), "time": time, "horizon": 5}
    for score in (adapt_curve, risk_metrics):
        ours, binary = (
            table.select_dtypes("number")
            for table in (score(risk, **timed), score(risk, time <= 5))
        )
        np.testing.assert_allclose(ours, binary, atol=1e-9)


def test_a_competing_event_is_not_the_event():
    assert adapt_curve(**SMALL, event=1, horizon=4)["prevalence"][0] == approx(0.25)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"event": 1, "horizon": 2}, r"first event \(3\)"),
        ({"event": 1, "horizon": 6}, r"follow-up \(5\)"),
        ({"horizon": 4}, "event="),
        ({"event": 1}, "both time and horizon"),
        ({"outcome": [2, 2, 1, 1], "event": 2, "horizon": 4}, "censored="),
        ({"time": [1, -2, 3, 5], "event": 1, "horizon": 4}, "negative"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        adapt_curve(**SMALL | arguments)


def test_lost_patients_do_not_silently_compete():
    sample = SMALL | {"outcome": ["lost", "censored", "dead", "censored"]}
    sample = {name: 10 * values for name, values in sample.items()} | {
        "event": "dead",
        "horizon": 4,
    }
    with pytest.raises(InputError, match="censored="):
        adapt_curve(**sample)
    sample["risks"] = np.full(40, 0.3)
    assert adapt_curve(**sample, censored="lost,censored")["prevalence"][0] == approx(0.5)
