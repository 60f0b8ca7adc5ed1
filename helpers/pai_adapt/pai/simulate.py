"""Simulated anxiety trials in which every patient's outcome under every arm is known."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from pai_adapt.errors import InputError, require_choice, require_count
from pai_adapt.pai.trial import Trial
from pai_adapt.sources import load_data

STAND_INS = {"PANIC-net": (119, 142), "Protect-AD": (307, 307)}
OUTCOME_MEAN, OUTCOME_SD, PROGNOSIS_SD = 12.8, 8.0, 3.4
# The correlation between two themes, such as anxiety and mood.
THEME_CORRELATION = 0.35
ALWAYS_RECORDED = ["hama_pre", "age", "female", "site", "diagnosis"]
OFTEN_MISSING = {"heart_rate_variability": 0.38}
SHAPES = ("linear", "dense", "binary", "step")

_catalogue = cache(load_data)


@dataclass(frozen=True, eq=False, repr=False)
class SimulatedTrial:
    """A simulated trial and the truth behind it.

    Attributes
    ----------
    table : DataFrame
        What a researcher would have: `arm`, the outcome `hama_post`, and the predictors.
    expected, potential : DataFrame
        Each patient's expected and realised outcome under each arm.
    """

    table: pd.DataFrame
    predictors: list[str]
    expected: pd.DataFrame
    potential: pd.DataFrame

    @cached_property
    def trial(self) -> Trial:
        return self.with_outcome("hama_post")

    def with_outcome(self, outcome: str, better: str = "lower", **design: Any) -> Trial:
        """The trial with another column of `table` as its outcome."""
        roles = {"outcome": outcome, "treatment": "arm", "predictors": self.predictors}
        return Trial.from_frame(self.table, better=better, accept="*", **roles, **design)  # type: ignore[arg-type]

    def regret(self, arm: np.ndarray) -> float:
        """The mean outcome lost by giving these arms (as positions), against each one's best."""
        expected = self.expected.to_numpy()
        return float(np.mean(expected[np.arange(len(arm)), arm] - expected.min(axis=1)))


def simulate_trial(
    arm_sizes: tuple[int, ...] = (307, 307),
    *,
    average_effect: float = 0.0,
    individual_sd: float = 0.0,
    shape: str = "linear",
    n_predictors: int = 57,
    missing: float = 0.04,
    seed: int | Sequence[int] | np.random.Generator = 0,
) -> SimulatedTrial:
    """Simulate a randomised trial of arms A, B, ... with a skewed outcome of mean 12.8 and SD 8.

    Parameters
    ----------
    average_effect : float
        By how many points the last arm is better than the others, on average.
    individual_sd : float
        The SD, in points, of that effect between patients.
    shape : {"linear", "dense", "binary", "step"}
        What moderates it: `age` and `asi`; all predictors a little; `female`; or a cut in `asi`.
    n_predictors : int
        How many of the predictors in `data/simulated/predictors.csv` exist, from the top.
    missing : float
        The share missing, completely at random, in most predictors.

    Examples
    --------
    >>> simulate_trial((50, 70), n_predictors=10).trial
    Trial(120 patients in A (50) and B (70); predictors: 10; lower 'hama_post' is better)
    """
    catalogue = _catalogue("simulated/predictors")
    require_count(n_predictors, "n_predictors", 5, len(catalogue))
    require_choice(shape, SHAPES, "shape")
    for size in arm_sizes:
        require_count(size, "An arm's size", 1, 10**6)
    if individual_sd < 0 or not 0 <= missing < 1:
        raise InputError("individual_sd cannot be negative, and missing is a share under 1.")
    catalogue = catalogue[:n_predictors]
    rng, n = np.random.default_rng(seed), sum(arm_sizes)
    latent, correlation = _latent_traits(catalogue, n, rng)

    def combination(weights: np.ndarray) -> np.ndarray:
        weights = np.asarray(weights, dtype=float)
        return latent @ weights / np.sqrt(weights @ correlation @ weights)

    trait = dict(zip(catalogue["name"], latent.T, strict=True))
    columns = {row.name: _measure(row, trait[row.name]) for row in catalogue.itertuples()}
    if shape in ("linear", "dense"):
        sparse = 1.0 * (catalogue["name"] == "asi") - (catalogue["name"] == "age")
        moderator = combination(sparse if shape == "linear" else (-1) ** np.arange(n_predictors))
    else:
        group = columns["female"] if shape == "binary" else trait["asi"] > 0.5
        moderator = (group - group.mean()) / (group.std() or 1)
    benefit = average_effect + individual_sd * moderator

    arms = [chr(ord("A") + position) for position in range(len(arm_sizes))]
    effect = np.outer(benefit, 0.5 - (np.arange(len(arms)) == len(arms) - 1))
    prognosis = np.maximum(OUTCOME_MEAN + PROGNOSIS_SD * combination(catalogue["prognosis"]), 1)
    # Gamma noise in proportion to the prognosis: skewed and positive, like a symptom score.
    noise = (OUTCOME_SD**2 - PROGNOSIS_SD**2) / (OUTCOME_MEAN**2 + PROGNOSIS_SD**2)
    potential = (prognosis * rng.gamma(1 / noise, noise, n))[:, None] + effect
    arm = rng.permutation(np.repeat(range(len(arms)), arm_sizes))

    for name, values in columns.items():
        if missing and name not in ALWAYS_RECORDED:
            values[rng.random(n) < OFTEN_MISSING.get(name, missing)] = np.nan
    observed = {"arm": np.array(arms)[arm], "hama_post": potential[np.arange(n), arm]}
    return SimulatedTrial(
        pd.DataFrame(observed | columns).rename_axis("patient"),
        list(columns),
        pd.DataFrame(prognosis[:, None] + effect, columns=arms),
        pd.DataFrame(potential, columns=arms),
    )


def stand_in(name: str, seed: int = 0, **effects: Any) -> SimulatedTrial:
    """A simulated trial the size of "PANIC-net" or "Protect-AD". It holds none of their data.

    By default the arms are equally good for every patient; `effects` go to `simulate_trial`.
    The larger one also has the further outcome scales in `data/simulated/scales.csv`.

    Examples
    --------
    >>> len(stand_in("PANIC-net").trial)
    261
    """
    require_choice(name, STAND_INS, "stand-in")
    simulated = simulate_trial(STAND_INS[name], seed=seed, **effects)
    if name == "Protect-AD":
        table, rng = simulated.table, np.random.default_rng([seed, 1])
        severity = (table["hama_post"] - OUTCOME_MEAN) / OUTCOME_SD
        for scale in _catalogue("simulated/scales").dropna(subset="mean").itertuples():
            score = 0.7 * severity + np.sqrt(1 - 0.7**2) * rng.standard_normal(len(table))
            score = scale.mean + scale.sd * score * (1 if scale.better == "lower" else -1)
            recorded = rng.random(len(table)) > 0.01
            table[scale.name] = score.clip(scale.lowest, scale.highest).round(2).where(recorded)
    return simulated


def _latent_traits(
    catalogue: pd.DataFrame, n: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """A standard normal trait behind each predictor, and the traits' correlation matrix."""
    theme, loading = pd.factorize(catalogue["theme"])[0], catalogue["loading"].to_numpy()
    correlation = np.outer(loading, loading) * np.where(
        theme == theme[:, None], 1, THEME_CORRELATION
    )
    np.fill_diagonal(correlation, 1)
    return rng.standard_normal((n, len(theme))) @ np.linalg.cholesky(correlation).T, correlation


def _measure(predictor: Any, trait: np.ndarray) -> np.ndarray:
    if predictor.kind == "dimensional":
        return np.maximum(predictor.mean + predictor.sd * trait, 0).round(2)
    shares = np.array(predictor.shares.split(";"), dtype=float)
    if predictor.kind == "binary":
        return (special.ndtr(trait) > 1 - shares[0]).astype(float)
    levels = np.array(predictor.levels.split(";"), dtype=object)
    return levels[np.searchsorted(shares.cumsum()[:-1], special.ndtr(trait))]
