"""Whatever the design, every estimate is finite and possible. The designs are drawn at random."""

import numpy as np
import pandas as pd
import pytest
from pai_adapt import Trial, evaluate_pai
from scipy.special import expit


def draw_design(rng):
    n, n_arms = int(np.exp(rng.uniform(np.log(60), np.log(500)))), rng.choice([2, 2, 3, 4])
    ratio = rng.integers(1, 4, n_arms)
    arm = rng.permutation(np.repeat(range(n_arms), 35 + n * ratio // ratio.sum()))
    table = pd.DataFrame(rng.normal(size=(len(arm), rng.integers(1, 12)))).add_prefix("x")
    prognosis = rng.uniform(0, 1.5) * table["x0"].to_numpy()
    table["x_rare"] = 1.0 * (rng.random(len(arm)) < rng.uniform(0.01, 0.1))
    table = table.mask(rng.random(table.shape) < rng.choice([0, 0.15])).assign(arm=arm)
    roles = {"treatment": "arm", "predictors": "x*", "accept": "*"}
    if rng.random() < 0.25:
        table["therapist"] = np.where(arm > 0, rng.integers(0, 15, len(arm)), np.nan)
        roles["cluster"] = "therapist"
    return table, prognosis + rng.normal(0, 0.4, n_arms)[arm], roles


def add_visits(rng, table, linear, binary):
    shape = len(table), rng.choice([1, 2, 5, 18])
    latent = linear[:, None] + rng.normal(size=(len(table), 1)) + rng.normal(size=shape)
    y = (
        1.0 * (latent > np.quantile(latent[:, -1], rng.uniform(0.5, 0.97)))
        if binary
        else (13 + 4 * latent).round().clip(0, 27)
    )
    leaves = rng.random(shape) < 2 * rng.uniform(0, 0.6) / shape[1] * expit(np.roll(latent, 1, 1))
    y[(leaves.cumsum(axis=1) > 0) | (rng.random(shape) < rng.uniform(0, 0.1))] = np.nan
    scores = pd.DataFrame(y).add_prefix("y")
    roles = {"outcome": scores.columns[-1], "earlier": list(scores)[:-1] or None, "better": "lower"}
    return table.join(scores), roles, (0, 1 if binary else 27)


def add_times(rng, table, linear):
    rates = [
        rng.uniform(0, 0.8) * np.exp(0.4 * linear),
        rng.uniform(0.04, 0.6) * np.exp(linear),
        np.full(len(table), rng.choice([1e-9, 0.15])),
    ]
    ends = rng.exponential(1 / np.array(rates))
    ties = rng.choice([4, 365])
    table = table.assign(status=ends.argmin(axis=0), time=np.ceil(ends.min(axis=0) * ties) / ties)
    roles = {"outcome": "status", "time": "time", "event": 1, "horizon": 0.75, "better": "later"}
    return table, roles | {"competing": 2 if (table["status"] == 2).any() else None}, (0, 0.75)


@pytest.mark.parametrize("seed", range(15))
@pytest.mark.parametrize("kind", ["score", "binary", "time"])
def test_every_estimate_is_finite_and_possible(kind, seed):
    rng = np.random.default_rng([seed, len(kind)])
    table, linear, design = draw_design(rng)
    if kind == "time":
        table, roles, (least, most) = add_times(rng, table, linear)
    else:
        table, roles, (least, most) = add_visits(rng, table, linear, kind == "binary")
    result = evaluate_pai(Trial.from_frame(table, **design, **roles), repeats=1, n_jobs=1)

    assert result.effects[["mean", "adjusted_mean"]].stack().between(least, most).all()
    for effects in (result.effects[1:], result.effects_by_risk, result.modifiers):
        assert np.isfinite(effects[["effect", "low", "high"]].to_numpy(float)).all()
        assert effects["effect"].between(effects["low"], effects["high"], "neither").all()
        assert effects["p"].between(0, 1).all()
    assert result.effects[1:][["low", "high"]].abs().stack().le(most).all()
    sizes = result.effect_sizes
    assert np.isfinite(sizes).all(axis=None)
    assert sizes["estimate"].between(sizes["low"], sizes["high"], "neither").all()
    assert result.summary[["gain", "gain_low", "gain_high"]].abs().le(most).all()
    assert result.summary[["gain_p", "heterogeneity_p"]].between(0, 1).all()
    if kind != "score":
        assert result.patients.filter(like="predicted").stack().between(least, most).all()
