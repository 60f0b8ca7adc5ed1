"""From the ADAPT report's settings to its checked inputs."""

import re
from dataclasses import dataclass
from functools import partial
from typing import cast

import numpy as np
import pandas as pd
from scipy.special import expit

from pai_adapt.adapt.cohort import COLUMN_ROLES, Design, read_cohort, read_thresholds
from pai_adapt.adapt.markers import marker_risks
from pai_adapt.errors import InputError, Problems
from pai_adapt.read import columns
from pai_adapt.read.codebook import pool_rare
from pai_adapt.read.endings import MEANINGS, read_endings
from pai_adapt.read.files import read_table
from pai_adapt.read.labels import as_labels
from pai_adapt.read.patients import refuse_imputed_rows, refuse_recurring_rows, refuse_repeated_ids
from pai_adapt.show.notebook import Settings

# A conclusion about a range is checked at no fewer thresholds than this.
RANGE_POINTS = 21
# Where nearly all risks lie below this, finer thresholds are added and only those are drawn.
LOW_RISKS = 0.4


@dataclass(frozen=True)
class Inputs:
    """The file, read and checked. `chosen` holds no threshold, one, or the ends of a range."""

    table: pd.DataFrame
    risks: pd.DataFrame
    markers: pd.DataFrame
    outcome: pd.Series
    design: Design
    harm: dict[str, float]
    accepted: list[str]
    thresholds: np.ndarray
    chosen: np.ndarray
    top: float

    def endings(self) -> pd.DataFrame:
        """How each label of a time-to-event outcome is read, and in how many rows."""
        endings = read_endings(self.outcome, self.design.get("event"), self.design.get("censored"))
        meanings = pd.Series(endings).map(MEANINGS)
        counts = as_labels(self.outcome).value_counts()
        parts = {
            text: pool_rare(rows.to_frame("rows"), []) for text, rows in counts.groupby(meanings)
        }
        return pd.concat(parts, names=["read as", "ending"])


def read_inputs(settings: Settings) -> Inputs:
    """Read and check all that the settings name, and turn markers into risks."""
    table, given = _table(settings), settings.given()
    outcome = columns.get_column(table, settings["outcome"])
    roles = {
        key: columns.get_column(table, given[key])
        for key in COLUMN_ROLES
        if key in given and key != "time"
    }
    if "time" in given:
        roles["time"] = columns.as_times(table, given["time"])
    design = cast(
        Design, {key: given[key] for key in Design.__annotations__ if key in given} | roles
    )
    reserved = [column.name for column in [outcome, *roles.values()]]
    risks, markers = (
        table[columns.match_columns(table, settings[key], reserved)] for key in ["risks", "markers"]
    )
    if twice := [
        name for name in [*risks, *markers] if [*reserved, *risks, *markers].count(name) > 1
    ]:
        raise InputError(f"Column {twice[0]!r} is named twice. Give each column one role.")
    with Problems() as problems:
        exempt = [*columns.match_columns(table, settings["accept"]), *reserved[1:]]
        problems.attempt(refuse_imputed_rows, table, exempt)
        if not roles.keys() & {"counts", "cluster"}:
            problems.attempt(refuse_repeated_ids, table, None, [*exempt, outcome.name])
        # The rows of a named cluster are known to be alike, but not to be copies.
        if "counts" not in roles and outcome.name not in exempt:
            problems.attempt(
                refuse_recurring_rows, pd.concat([risks, markers], axis=1), outcome, None
            )
        for name, marker in markers.items():
            fit = partial(marker_risks, **design)
            risks[name] = problems.attempt(
                fit, marker, outcome, settings["seed"], settings["accept"]
            )
        unread = [name for name in markers if risks[name].isna().all()]
        if len(unread) < len(risks.columns):
            read_cohort(risks.drop(columns=unread), outcome, design)
    harm = columns.amounts_by_name(settings["harm"], risks, "harm")
    return Inputs(
        table, risks, markers, outcome, design, harm, exempt, *_thresholds(settings, risks)
    )


def _table(settings: Settings) -> pd.DataFrame:
    if settings["data"]:
        if not settings["outcome"] or not (settings["risks"] or settings["markers"]):
            raise InputError("Name the outcome column with outcome= and the models' with risks=.")
        return read_table(settings["data"], row_numbers=True, **settings.taken_by(read_table))
    if settings["outcome"] or settings["risks"] or settings["markers"]:
        raise InputError("Columns are named, but no data. Name the file.")
    settings.fill(outcome="died", risks="old,new", threshold="0.2")
    rng = np.random.default_rng(0)
    age, marker = rng.standard_normal((2, 2000))
    table = pd.DataFrame({"old": expit(-1.3 + 0.85 * age), "new": expit(-1.5 + age + marker)})
    return table.assign(died=rng.random(len(table)) < table["new"])


def _thresholds(settings: Settings, risks: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, float]:
    """Those to score, those to conclude at, and the highest that is worth drawing."""
    typed = ",".join(map(str, columns.as_list(settings["threshold"])))
    if typed.count(",") > 1 or re.match(r"0,\d+$", typed):
        raise InputError("Give one threshold, such as 0.2, or the two ends of a range: 0.1,0.3.")
    ends = (
        np.sort(read_thresholds(re.sub(r"(?<=\d)\s*(-|–|to)\s*", ",", typed)))
        if typed
        else np.empty(0)
    )
    grid = np.union1d(read_thresholds(settings["thresholds"] or None), ends)
    if len(read_thresholds(settings["thresholds"] or None)) == 2:
        grid = np.union1d(grid, np.linspace(grid[0], grid[-1], 2 * RANGE_POINTS - 1).round(12))
    top = (
        max([np.nanquantile(risks.apply(columns.as_numbers), 0.995), *(1.5 * ends)])
        if not settings["thresholds"]
        else 1
    )
    if 0 < top < LOW_RISKS:
        top = float(f"{1.1 * top:.2g}")
        grid = np.union1d(grid, (top * np.arange(1, 81) / 80).round(12))
    if len(ends) and ((grid >= ends[0]) & (grid <= ends[-1])).sum() < RANGE_POINTS:
        grid = np.union1d(grid, np.linspace(ends[0], ends[-1], RANGE_POINTS).round(12))
    return grid, ends, top if 0 < top < 1.2 * LOW_RISKS else 1.0
