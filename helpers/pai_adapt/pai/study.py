"""Simulation studies: run pipelines on many trials whose truth is known, and score them."""

import re
import shutil
import zlib
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from joblib import Memory
from scipy import special

from pai_adapt.errors import InputError, require_choice, require_count
from pai_adapt.pai.crossval import compare_pipelines
from pai_adapt.pai.measures.paper import pick
from pai_adapt.pai.models import JointModel, PerArmModel
from pai_adapt.pai.pipelines import LEAKAGES, PIPELINES, VALIDATIONS, Pipeline
from pai_adapt.pai.result import PaiResult
from pai_adapt.pai.rule import fit_rule
from pai_adapt.pai.simulate import SimulatedTrial, simulate_trial
from pai_adapt.parallel import on_cluster, run_tasks
from pai_adapt.sources import PACKAGE, ROOT, fingerprint
from pai_adapt.stats.intervals import ALPHA

MODELS: dict[str, type] = {"one model": JointModel, "per arm": PerArmModel}
FACTORIAL = {
    " | ".join([validation, leakage, model, selector]): Pipeline(
        MODELS[model](selector), validation, leakage
    )
    for validation, leakage, model, selector in product(
        VALIDATIONS, LEAKAGES, MODELS, ["stepwise", "elastic_net"]
    )
}
# Three of the named pipelines are cells of the factorial design.
NAMED_CELLS = {
    "leave-one-out | selection | one model | stepwise": "traditional",
    "k-fold | none | one model | stepwise": "mixed",
    "k-fold | none | per arm | elastic_net": "advanced",
    "direct": "direct",
}
KEYS = ["design", "n", "allocation", "average_effect", "individual_sd", "pipeline"]
DESIGNS: dict[str, dict[str, Any]] = {
    "parallel": {},
    "binary": {},
    "clusters": {"cluster": "clinic"},
    "external": {},
    "ratio by site": {"strata": "site"},
    **{
        f"observational{how}": {"randomised": False}
        for how in ["", ", a curve", ", two conditions"]
    },
}
N_CLUSTERS, CLUSTER_SD = 30, 2.5


@dataclass(frozen=True)
class Scenario:
    """A kind of trial, the pipelines to run on it, and how many times. Effects are in points."""

    n: int
    pipelines: tuple[str, ...] = ("direct",)
    trials: int = 100
    average_effect: float = 0.0
    individual_sd: float = 0.0
    allocation: str = "1:1"
    design: str = "parallel"
    shape: str = "linear"
    n_predictors: int = 40
    missing: float = 0.0
    repeats: int = 3

    def __post_init__(self) -> None:
        require_choice(self.design, DESIGNS, "design")
        if not re.fullmatch(r"\d*\.?\d+(:\d*\.?\d+)+", self.allocation.replace(" ", "")):
            raise InputError(f"allocation must be a ratio such as 2:1, not {self.allocation!r}.")
        for name in self.pipelines:
            require_choice(name, PIPELINES | FACTORIAL, "pipeline")

    def simulate(self, number: int, cohort: int = 0) -> SimulatedTrial:
        """Trial `number`. Scenarios that differ only in pipelines or trials share their data."""
        ratio = np.array(self.allocation.split(":"), dtype=float)
        sizes = np.diff(np.round(self.n * ratio.cumsum() / ratio.sum()), prepend=0).astype(int)
        label = f"{self.design} {sizes.tolist()} {self.average_effect:g} {self.individual_sd:g}"
        rng = np.random.default_rng([zlib.crc32(label.encode()), number, cohort])
        simulated = simulate_trial(
            tuple(sizes),
            average_effect=self.average_effect,
            individual_sd=self.individual_sd,
            shape=self.shape,
            n_predictors=self.n_predictors,
            missing=self.missing,
            seed=rng,
        )
        return _redesign(simulated, self.design, rng)


def _stored_studies() -> dict[str, list[Scenario]]:
    factorial = [
        Scenario(n, (*FACTORIAL, "direct"), trials, *truth, n_predictors=20, missing=0.04)
        for n, trials in [(150, 250), (300, 150), (600, 100)]
        for truth in [(0, 0), (3, 0), (0, 4)]
    ]
    gain = []
    for allocation in ["1:1", "2:1"]:
        for pipeline, trials in [("advanced", 1000), ("direct", 400)]:
            small = Scenario(261, (pipeline,), trials, allocation=allocation)
            gain += [replace(small, average_effect=effect) for effect in (0, 0.8, 3.2)]
            gain.append(replace(small, trials=400, individual_sd=4))
        large = Scenario(614, ("advanced",), 400, 0, 4, allocation, repeats=10)
        gain += [large, replace(large, pipelines=("direct",), repeats=3)]
    gain.append(Scenario(614, ("advanced",), 400, average_effect=3.2))
    designs = []
    for design, effect in product(DESIGNS, (0, 3.2)):
        # Bias from confounding stays while chance shrinks, so larger samples are the harder test.
        n, repeats = (3000, 1) if "," in design else (300, 3)
        allocation = "1:1:1" if design == "parallel" else "1:1"
        kind = Scenario(n, ("advanced", "direct"), 400, effect, 0, allocation, design)
        trials = 1000 if "two conditions" in design and not effect else 400
        designs.append(replace(kind, trials=trials, n_predictors=12, repeats=repeats))
    return {"gain": gain, "designs": designs, "factorial": factorial}


STUDIES = _stored_studies()


def run_trial(scenario: Scenario, number: int) -> list[dict[str, object]]:
    """Simulate one trial, and return a row of scores for each pipeline."""
    simulated = scenario.simulate(number)
    pipelines = {name: (FACTORIAL | PIPELINES)[name] for name in scenario.pipelines}
    trial = simulated.with_outcome("hama_post", **DESIGNS[scenario.design])
    if scenario.design == "external":
        first = scenario.simulate(number, cohort=1).trial
        results = {name: fit_rule(first, p).validate(trial) for name, p in pipelines.items()}
    else:
        results = compare_pipelines(trial, pipelines, 5, scenario.repeats, number, n_jobs=1)
    keys = {key: getattr(scenario, key) for key in KEYS[:-1]}
    return [
        keys | {"pipeline": name, "trial": number} | _score(result, simulated)
        for name, result in results.items()
    ]


def run_study(
    scenarios: Iterable[Scenario],
    n_jobs: int = -1,
    run: Callable[[Scenario, int], list] = run_trial,
) -> pd.DataFrame:
    """A row per scenario, trial and pipeline. `run` may be a cached `run_trial`.

    Examples
    --------
    >>> rows = run_study([Scenario(80, ("mixed", "advanced"), trials=2, n_predictors=6)], n_jobs=1)
    >>> summarise(rows)[["pipeline", "trials"]].to_numpy().tolist()
    [['mixed', 2], ['advanced', 2]]
    """
    tasks = [(scenario, number) for scenario in scenarios for number in range(scenario.trials)]
    outputs = run_tasks(run, tasks, len(tasks), n_jobs, "trial")
    return pd.DataFrame([row for rows in outputs for row in rows])


def summarise(rows: pd.DataFrame) -> pd.DataFrame:
    """Each score's mean over trials, and its Monte Carlo standard error in `<score>_se`."""
    groups = rows.drop(columns="trial").groupby(KEYS, sort=False)
    parts = [groups.size().rename("trials"), groups.mean(), groups.sem().add_suffix("_se")]
    return pd.concat(parts, axis=1).reset_index()


def _score(result: PaiResult, simulated: SimulatedTrial) -> dict[str, float]:
    """What the analysis reported, beside the truth about the rules it fitted."""
    summary, expected = result.measures, simulated.expected.to_numpy()
    followed = np.mean([pick(expected, run.recommended).mean() for run in result.held_out])
    best_arm = np.mean([pick(expected, run.best_arm).mean() for run in result.held_out])
    others = (expected.mean(axis=0).sum() - followed) / (expected.shape[1] - 1)
    true_d = (others - followed) / np.sqrt(simulated.potential.var().mean())
    true_gain = best_arm - followed
    scores = {
        "paper_test": np.nan_to_num(summary["share_significant"]),
        "d": summary["cohens_d"],
        "d_bias": summary["cohens_d"] - true_d,
        "regret": followed - expected.min(axis=1).mean(),
    }
    if result.testable:
        scores |= {
            "gain": summary["gain"],
            "true_gain": true_gain,
            "gain_test": summary["gain_p"] < ALPHA,
            "helps": result.verdict == "helps",
            "covered": summary["gain_low"] - 1e-9 <= true_gain <= summary["gain_high"] + 1e-9,
        }
    return {name: float(value) for name, value in scores.items()}


def _redesign(simulated: SimulatedTrial, design: str, rng: np.random.Generator) -> SimulatedTrial:
    """Turn a parallel-group trial into one of the other designs."""
    table, potential, expected = simulated.table.copy(), simulated.potential, simulated.expected
    arm = potential.columns.get_indexer(table["arm"])
    if design == "binary":
        # The same outcomes read as non-response. Their realised values stand for the truth.
        potential = expected = (potential > 12).astype(float)
    elif design == "clusters":
        # Clinics of unequal size are randomised whole, and differ in intake and in outcome.
        sizes = rng.uniform(0.4, 1.6, N_CLUSTERS)
        table["clinic"] = clinic = rng.choice(N_CLUSTERS, len(table), p=sizes / sizes.sum())
        arm = rng.permutation(np.arange(N_CLUSTERS) % 2)[clinic]
        table["age"] += rng.normal(0, 4, N_CLUSTERS)[clinic]
        potential = potential.add(rng.normal(0, CLUSTER_SD, N_CLUSTERS)[clinic], axis=0)
    elif design == "observational":
        # Patients who are more anxious and more depressed tend to be given B.
        severity = (table["hama_pre"] - 24) / 6 + (table["bdi"].fillna(17) - 17) / 6
        arm = (rng.random(len(table)) < special.expit(0.6 * severity)).to_numpy(dtype=int)
    elif design != "parallel" and design != "external":
        # Whatever sways the treatment also worsens the outcome under either arm.
        age = (table["age"] - table["age"].mean()) / table["age"].std()
        severity = table["hama_pre"] - 24
        swayed = {
            "ratio by site": table["site"] == table["site"].mode()[0],
            "observational, a curve": (age**2 / 2).clip(upper=2),
            "observational, two conditions": (age > 0) & (severity > 0),
        }[design].astype(float)
        arm = (rng.random(len(table)) < special.expit(2 * swayed - 0.8)).to_numpy(dtype=int)
        potential = potential.add(6 * swayed.to_numpy(), axis=0)
    table["arm"], table["hama_post"] = potential.columns[arm], pick(potential.to_numpy(), arm)
    return replace(simulated, table=table, potential=potential, expected=expected)


def regenerate(output_dir: Path, trials: int | None, n_jobs: int, scheduler: str | None) -> None:
    """Write `simulation_<study>.csv`, and each scenario's first trial to compare a rerun with."""
    if trials is not None:
        require_count(trials, "trials", 1, 100_000)
    # Finished trials are reused only while the code that produced them is unchanged.
    inputs = [*PACKAGE.rglob("*.py"), *(ROOT / "data" / "simulated").rglob("*.csv")]
    unfinished = output_dir.resolve() / ".unfinished"
    cached = Memory(unfinished / fingerprint(inputs), verbose=0).cache(run_trial)
    tables, first_trials = {}, []
    with on_cluster(scheduler):
        for name, scenarios in STUDIES.items():
            scenarios = [replace(each, trials=trials or each.trials) for each in scenarios]
            rows = run_study(scenarios, n_jobs, cached)
            tables[name] = summarise(rows)
            first_trials.append(rows[rows["trial"] == 0].assign(study=name))
    for name, table in (tables | {"first_trials": pd.concat(first_trials)}).items():
        table.to_csv(output_dir / f"simulation_{name}.csv", index=False, float_format="%.6g")
    shutil.rmtree(unfinished)
