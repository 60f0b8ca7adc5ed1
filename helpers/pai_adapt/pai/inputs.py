"""From the PAI report's settings to its checked inputs."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pai_adapt.errors import InputError, require_extra
from pai_adapt.pai.composite import composite_outcome
from pai_adapt.pai.outcomes import Measurement
from pai_adapt.pai.pipelines import PIPELINES, Pipeline, make_pipeline
from pai_adapt.pai.rule import Rule, fit_rule, load_rule
from pai_adapt.pai.simulate import simulate_trial, stand_in
from pai_adapt.pai.trial import Trial
from pai_adapt.read import columns
from pai_adapt.read.codebook import Codebook
from pai_adapt.read.codes import is_code
from pai_adapt.read.files import read_table
from pai_adapt.read.labels import label
from pai_adapt.read.patients import refuse_shared_patients
from pai_adapt.show.notebook import Settings

ROLES = ["outcome", "treatment", "predictors", "better"]


@dataclass(frozen=True)
class Inputs:
    """The files, read and checked. The first of `pipelines` is the main one."""

    table: pd.DataFrame
    trial: Trial
    pipelines: dict[str, Pipeline]
    second_trial: Trial | None
    new_patients: pd.DataFrame | None


def read_inputs(settings: Settings) -> Inputs:
    """Read and check all that the settings name. Roles that follow from them are filled in."""
    if settings["shap"]:
        require_extra("shap", "shap")
    main, compare = settings["pipeline"], settings["compare"]
    table = _first_table(settings)
    trial = _as_trial(table, settings, {})
    possible = [
        name for name, each in PIPELINES.items() if not (each.leaky and trial.history.shape[1] > 1)
    ]
    others = possible if compare == "all" else columns.as_list(compare)
    pipelines = {name: make_pipeline(name) for name in [main, *others, "simple"]}
    pipelines[main] = make_pipeline(main, settings["regressor"])
    options = settings.taken_by(read_table)
    options.update(sheet=settings["second_sheet"] or None, row_numbers=True, ignore_absent=True)
    second, new = (
        read_table(path, **options) if path else None
        for path in (settings["validation_data"], settings["new_patients"])
    )
    second_trial = None if second is None else _as_trial(second, settings, _like(trial.codebook))
    if second_trial is not None and second_trial.arms == trial.arms:
        rows = (
            np.column_stack([trial.codebook.encode(each.predictors), each.arm, each.history])
            for each in (trial, second_trial)
        )
        refuse_shared_patients(*rows)
    new = None if new is None else trial.kind.new_patients(new)
    return Inputs(table, trial, pipelines, second_trial, new)


def read_saved(settings: Settings) -> tuple[Rule, pd.DataFrame, pd.DataFrame, Trial | None]:
    """A saved rule, the file, a row per patient, and a trial if there are arms and outcomes."""
    if bool(settings["rule"]) != bool(settings["data"]):
        raise InputError("Name both files: the saved rule, and then the patients.")
    if settings["rule"]:
        rule = load_rule(settings["rule"])
        table = read_table(settings["data"], row_numbers=True, **settings.taken_by(read_table))
    else:
        first, second = (simulate_trial(individual_sd=6, n_predictors=12, seed=k) for k in (0, 1))
        rule, table = fit_rule(first.trial), second.table
    roles: dict[str, Any] = {
        "outcome": rule.kind.name,
        "treatment": rule.treatment,
        "id": rule.kind.id if "visit" in rule.kind.options else None,
    } | settings.taken_by(Trial.from_frame)
    named = [roles["outcome"], roles["treatment"]]
    if not (settings["outcome"] or settings["treatment"]) and not (
        len(columns.present_in(table, named)) == 2
        and all(columns.get_column(table, name).count() for name in named)
        and rule.kind.is_recorded_in(table)
    ):
        return rule, table, rule.kind.new_patients(table), None
    roles.update(
        _like(rule.codebook),
        **rule.kind.options | _measurement(settings),
        arms=rule.arms,
        control=rule.arms[0],
        better=rule.kind.directions[rule.sign < 0],
    )
    for column in (rule.measure, *rule.codebook):  # The outcome has its missing codes too.
        name = columns.get_column(
            table, roles["outcome"] if column is rule.measure else column.name
        ).name
        table[name] = table[name].mask(is_code(table[name], column.missing_codes))
    trial = Trial.from_frame(table, **roles)
    return rule, table, trial.kind.follow_up(table, [], trial.better).table, trial


def with_ids(rows: pd.DataFrame, table: pd.DataFrame, id_column: str) -> pd.DataFrame:
    """Put the patients' ids from a table, if it has that column, before their rows."""
    ids = table.loc[
        rows.index, columns.match_columns(table, columns.present_in(table, [id_column]))
    ]
    return pd.concat([ids.map(label, na_action="ignore"), rows], axis=1)


def _measurement(settings: Settings) -> Any:
    given = settings.given()
    return {key: given[key] for key in Measurement.__annotations__ if key in given}


def _like(codebook: Codebook) -> dict[str, list[str]]:
    categories = [column.name for column in codebook if column.kind != "number"]
    return {"predictors": [column.name for column in codebook], "categorical": categories}


def _first_table(settings: Settings) -> pd.DataFrame:
    if settings["data"]:
        table = read_table(settings["data"], row_numbers=True, **settings.taken_by(read_table))
        if Path(settings["data"]).is_dir():
            settings.fill(outcome="label", treatment="group", predictors="*")
    elif settings.given().keys() & {*ROLES, "scales", "validation_data", "new_patients"}:
        raise InputError("Columns or further files are named, but no data. Name the trial's file.")
    else:
        example = stand_in("Protect-AD", individual_sd=6)
        table = example.table[["arm", "hama_post", *example.predictors]]
        settings.update(outcome="hama_post", treatment="arm", predictors="*", better="lower")
    if settings["scales"]:
        if settings["outcome"] or settings["better"] == "higher":
            raise InputError("With scales, omit outcome and better: a lower composite is better.")
        settings.update(outcome="composite", better="lower")
    if absent := [name for name in ROLES if not settings[name]]:
        raise InputError(f"The {absent[0]!r} setting has no default. Pass it with {absent[0]}=.")
    return table


def _as_trial(table: pd.DataFrame, settings: Settings, changes: dict[str, list[str]]) -> Trial:
    if settings["scales"]:
        parts = read_table(settings["scales"])
        composite = composite_outcome(table, parts, settings["diagnosis"] or None)
        table = table.drop(columns=columns.match_columns(table, columns.get_column(parts, "name")))
        table = table.assign(composite=composite)
    roles = settings.taken_by(Trial.from_frame) | _measurement(settings)
    roles.update(changes, better=settings["better"].lower())
    roles.update(accept=columns.present_in(table, settings["accept"]))
    return Trial.from_frame(table, **roles)
