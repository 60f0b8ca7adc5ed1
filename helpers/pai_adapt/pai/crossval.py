"""Cross-validate pipelines. Those run together share their folds and their preprocessing."""

from collections.abc import Iterable, Mapping
from itertools import islice

import numpy as np

from pai_adapt.errors import InputError, require_count, require_type
from pai_adapt.pai.models import DirectModel, SimpleModel
from pai_adapt.pai.models.adjustment import Arrays
from pai_adapt.pai.models.paper import Regressor
from pai_adapt.pai.models.training import FoldFit, HeldOut, Leak, Training, run_fold
from pai_adapt.pai.pipelines import Pipeline, make_pipeline
from pai_adapt.pai.result import PaiResult
from pai_adapt.pai.trial import Trial
from pai_adapt.parallel import on_one_thread, run_tasks
from pai_adapt.read.columns import as_list
from pai_adapt.stats.splits import assign_folds, derived_seed, held_out_rows

PAPER_REPEATS, LEAST_REPEATS, ENOUGH_HELD_OUT = 100, 10, 30_000
MAX_FOLDS = 100
MAX_REPEATS = 1_000
MAX_LEAVE_ONE_OUT = 5_000


def evaluate_pai(
    trial: Trial,
    pipeline: str | Pipeline = "direct",
    folds: int = 5,
    repeats: int | None = None,
    seed: int = 0,
    n_jobs: int = -1,
    *,
    regressor: Regressor = "ridge",
    intercept: bool = True,
) -> PaiResult:
    """Cross-validate a treatment rule, and measure what following it would have gained.

    Parameters
    ----------
    pipeline : {"direct", "simple", "advanced", "mixed", "traditional"}
        "simple" is a small tree that imitates "direct". "traditional" leaks and is there to show
        the bias. It uses leave-one-out, whatever `folds` and `repeats` say, and gets no gain.
    folds, repeats : int
        Repeated k-fold cross-validation, stratified by arm. By default the paper's pipelines get
        100 repetitions. Direct and simple get enough to hold out 30,000 patients, but 10 to 100.
    seed : int
        Fixes the folds and the imputation draws.
    n_jobs : int
        Processes to use, -1 for all. Results do not depend on it.
    regressor, intercept
        Variants of the advanced pipeline; see `make_pipeline`.

    Examples
    --------
    >>> from pai_adapt import simulate_trial
    >>> simulated = simulate_trial((400, 400), individual_sd=6, n_predictors=12)
    >>> evaluate_pai(simulated.trial, repeats=2, n_jobs=1).verdict
    'helps'
    """
    chosen = make_pipeline(pipeline, regressor, intercept)
    return compare_pipelines(trial, {"": chosen}, folds, repeats, seed, n_jobs)[""]


def compare_pipelines(
    trial: Trial,
    pipelines: Iterable[str] | Mapping[str, str | Pipeline],
    folds: int = 5,
    repeats: int | None = None,
    seed: int = 0,
    n_jobs: int = -1,
) -> dict[str, PaiResult]:
    """`evaluate_pai` for several pipelines, with the same results in less time.

    Examples
    --------
    >>> from pai_adapt import simulate_trial
    >>> trial = simulate_trial((60, 60), n_predictors=8).trial
    >>> list(compare_pipelines(trial, ["traditional", "advanced"], repeats=2, n_jobs=1))
    ['traditional', 'advanced']
    """
    require_type(trial, Trial, "trial", " Build one with Trial.from_frame.")
    require_count(folds, "folds", 2, MAX_FOLDS)
    if repeats is not None:
        require_count(repeats, "repeats", 1, MAX_REPEATS)
    require_count(seed, "seed", 0, 2**32 - 1)
    if not isinstance(pipelines, Mapping):
        pipelines = {name: name for name in as_list(pipelines)}
    chosen = {name: make_pipeline(pipeline) for name, pipeline in pipelines.items()}
    if trial.history.shape[1] > 1 and not all(each.testable for each in chosen.values()):
        raise InputError(
            "Times to event and repeated visits need a k-fold pipeline without leakage."
        )
    data, results = trial.arrays(), {}
    schemes = {
        name: (each.validation, repeats or _enough_repeats(each, len(trial)))
        for name, each in chosen.items()
    }
    for validation, times in dict.fromkeys(schemes.values()):
        group = {
            name: each for name, each in chosen.items() if schemes[name] == (validation, times)
        }
        plan = _plan_folds(trial, data.seen, validation, folds, times, seed)
        runs = _cross_validate(data, list(group.values()), plan, seed, n_jobs)
        for (name, pipeline), (held_out, fits) in zip(group.items(), runs, strict=True):
            results[name] = PaiResult(trial, held_out, fits, pipeline, seed)
    return {name: results[name] for name in chosen}


def _enough_repeats(pipeline: Pipeline, n: int) -> int:
    """The larger the trial, the less its folds' rules differ."""
    if not isinstance(pipeline.model, DirectModel | SimpleModel):
        return PAPER_REPEATS
    return min(max(round(ENOUGH_HELD_OUT / n), LEAST_REPEATS), PAPER_REPEATS)


def _leak(data: Arrays, pipelines: list[Pipeline], seed: int) -> list[Leak]:
    """What each pipeline fits on all patients, before any split: preprocessing, and selection."""
    everyone, leaks = Training(data, np.ones(len(data.arm), dtype=bool), seed), []
    for pipeline in pipelines:
        prepared = selected = None
        if pipeline.leaky:
            prepared = everyone.prepared(pipeline.model.preprocessing)
            if pipeline.leakage == "selection":
                selected = pipeline.model.select(everyone.sample(prepared))
        leaks.append(Leak(prepared, selected))
    return leaks


def _plan_folds(
    trial: Trial, seen: np.ndarray, validation: str, folds: int, repeats: int, seed: int
) -> list[np.ndarray]:
    """For each repetition, each patient's fold."""
    units = np.arange(len(trial)) if trial.cluster is None else trial.cluster
    least = max(folds, 4) if validation == "k-fold" else 3
    for position, arm in enumerate(trial.arms):
        if (size := len(np.unique(units[seen & (trial.arm == position)]))) < least:
            unit = "patients" if trial.cluster is None else "clusters"
            raise InputError(
                f"Arm {arm!r} of column {trial.treatment.name!r} has {size} {unit} with an "
                f"outcome; these folds need at least {least}. Use fewer folds or other arms."
            )
    if validation == "k-fold":
        seeds = [derived_seed(seed, repetition) for repetition in range(repeats)]
        return [_assign(trial, seen, folds, each) for each in seeds]
    if len(trial) > MAX_LEAVE_ONE_OUT:
        raise InputError(
            f"Leave-one-out refits once per patient and stops at {MAX_LEAVE_ONE_OUT:,} patients; "
            f"this trial has {len(trial):,}. Use the mixed pipeline."
        )
    # Patients with no follow-up teach nothing, so they can share the last fold.
    taught = np.isin(units, units[seen])
    return [np.unique(np.where(taught, units, len(trial)), return_inverse=True)[1]]


def _assign(trial: Trial, seen: np.ndarray, folds: int, seed: int) -> np.ndarray:
    """The folds of the patients with follow-up do not depend on the others."""
    if trial.cluster is not None:
        return assign_folds(trial.arm, trial.cluster, folds, seed)
    fold = np.empty(len(trial), dtype=np.int16)
    fold[seen] = assign_folds(trial.arm[seen], None, folds, seed)
    fold[~seen] = np.random.default_rng(seed).permutation((~seen).sum()) % folds
    return fold


def _cross_validate(
    data: Arrays, pipelines: list[Pipeline], plan: list[np.ndarray], seed: int, n_jobs: int
) -> list[tuple[list[HeldOut], list[FoldFit]]]:
    leaks = on_one_thread(_leak, data, pipelines, seed)
    models, n_folds = [pipeline.model for pipeline in pipelines], int(plan[0].max()) + 1
    tasks = ((data, models, leaks, *split) for split in held_out_rows(plan, seed))
    if all(pipeline.leakage == "selection" for pipeline in pipelines):
        n_jobs = 1  # Only small refits are left, which take less time than starting a worker.
    outputs = run_tasks(run_fold, tasks, len(plan) * n_folds, n_jobs, "fold")
    runs: list[tuple[list[HeldOut], list[FoldFit]]] = [([], []) for _ in pipelines]
    for fold in plan:
        by_pipeline = zip(*islice(outputs, n_folds), strict=True)
        for (held_out, fits), parts in zip(runs, by_pipeline, strict=True):
            held_out.append(HeldOut.join([part for part, _ in parts], fold))
            fits.extend(fit for _, fit in parts)
    next(outputs, None)  # Lets joblib and the progress bar finish.
    return runs
