import numpy as np
import pytest
from pai_adapt import InputError, adapt_curve, risk_metrics
from pai_adapt.read.survival import incidence
from pytest import approx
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
    curve = adapt_curve(risk, status, [0.1, 0.3, 0.5], event=1, time=time, horizon=5)
    assert curve["prevalence"][0] == approx(reference(status, time, competing), abs=1e-12)
    for t, ours in zip(curve["threshold"], curve["net_benefit"], strict=True):
        positive = risk > t
        among = reference(status[positive], time[positive], competing)
        assert ours == approx(positive.mean() * (among - (1 - among) * t / (1 - t)), abs=1e-12)


def test_influence_is_the_derivative_by_each_weight():
    rng = np.random.default_rng(0)
    status, weight = rng.integers(0, 3, 30), rng.uniform(0.5, 2, 30)
    fit = incidence(status, weight)
    slopes = [
        (incidence(status, weight + step).estimate - fit.estimate) / 1e-7
        for step in 1e-7 * np.eye(30)
    ]
    assert fit.influence == approx(np.array(slopes), abs=1e-6)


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
    sample = SMALL | {
        "outcome": ["lost", "censored", "dead", "censored"],
        "event": "dead",
        "horizon": 4,
    }
    with pytest.raises(InputError, match="censored="):
        adapt_curve(**sample)
    assert adapt_curve(**sample, censored="lost,censored")["prevalence"][0] == approx(0.5)
