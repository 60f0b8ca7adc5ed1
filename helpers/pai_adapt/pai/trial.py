"""A validated trial: who got which treatment, what was known before, and how it ended."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self, Unpack

import numpy as np
import pandas as pd

from pai_adapt.errors import (
    InputError,
    Problems,
    listing,
    refuse_rows,
    require_choice,
    require_type,
)
from pai_adapt.pai import screen
from pai_adapt.pai.models.adjustment import Arrays
from pai_adapt.pai.models.features import MAX_LEVELS
from pai_adapt.pai.outcomes import Measurement, Outcome, TimeToEvent, kind_of
from pai_adapt.read import columns
from pai_adapt.read.codebook import Codebook, Column, interpret, pool_rare
from pai_adapt.read.columns import Label, Names
from pai_adapt.read.files import UNSELECTED
from pai_adapt.read.labels import as_labels, find, position_of, same_label
from pai_adapt.read.patients import (
    refuse_imputed_rows,
    refuse_patients_as_clusters,
    refuse_recurring_rows,
    refuse_repeated_ids,
    refuse_shared_patients,
)

MAX_PATIENTS = 1_000_000
MAX_PREDICTORS = 1_000
MAX_ARMS = 10
MIN_CLUSTERS = 10
NO_ARM = "(no arm recorded)"


@dataclass(frozen=True, eq=False, repr=False)
class Trial:
    """The patients of the compared arms, with or without an outcome. Build one with `from_frame`.

    Attributes
    ----------
    predictors : DataFrame
        Floats and categories, with NaN for missing.
    outcome, treatment : Series
        On the index of `predictors`. An outcome that is missing or censored is NaN.
    codebook, measure
        What each predictor is, and what the outcome is.
    better : {"lower", "higher", "later", "sooner"}
        The good direction of the outcome.
    flow : DataFrame
        Per arm, the patients in the table, those left out and those analysed.
    attendance : DataFrame
        Per arm, the patients seen at each visit, or how their follow-up ended.
    design : dict
        The columns that were given as `strata` and as `cluster`.
    """

    predictors: pd.DataFrame
    outcome: pd.Series
    treatment: pd.Series
    codebook: Codebook
    measure: Column
    kind: Outcome
    better: str
    flow: pd.DataFrame
    attendance: pd.DataFrame
    cost: np.ndarray
    history: pd.DataFrame
    n_unselected: int
    design: dict[str, list[str]]
    clusters: pd.Series | None = None
    strata: pd.Series | None = None
    randomised: bool = True

    @classmethod
    def from_frame(
        cls,
        table: pd.DataFrame,
        *,
        outcome: str,
        treatment: str,
        predictors: Names,
        better: str,
        categorical: Names = None,
        arms: Names = None,
        control: Label | None = None,
        cluster: str | None = None,
        strata: Names = None,
        cost: Mapping[Label, float] | Names = None,
        randomised: bool = True,
        id: str | None = None,
        accept: Names = None,
        **measurement: Unpack[Measurement],
    ) -> Self:
        """Check a table with one row per patient and pick its columns.

        Patients with no arm are left out and counted in `flow`. Those with no outcome stay in:
        similar patients stand in for them. Missing predictors are imputed in each training fold.

        Parameters
        ----------
        outcome, treatment : str
            Column names.
        predictors : list of str
            Baseline columns, by name or by a pattern such as ``"bl_*"``.
        better : {"lower", "higher", "later", "sooner"}
            The good direction of the outcome. For a binary one, "lower" means fewer events. A
            time to event takes "later" if the event is bad, and "sooner" if it is good.
        categorical : list of str, optional
            Predictors whose numbers are codes for categories.
        event : optional
            The label that counts as 1 in a binary outcome. Not needed for 1/0 or yes/no. For a
            time to event, the label or labels of the event: whichever comes first counts.
        time, horizon : optional
            For a time to event: the follow-up times, or two columns of dates with days between
            them; and the time up to which event-free time counts. `outcome` then says how
            follow-up ended.
        time_unit : str, optional
            What the times are in, such as "days", for the text and the figures.
        censored, competing : optional
            The labels for being lost from sight, if not just 0 or no; and for endings that do no
            harm. Where the event is bad, every label must be placed.
        visit, at : optional
            For a long file, with `id`: the column of visits, and the visit whose score counts.
            Predictors come from the baseline, or where it has none from a screening before it.
            They may include the outcome's own column.
        visits : list, optional
            The visits that count, in order from the baseline. Needed if their order is not plain.
        earlier : list of str, optional
            For a wide file: the earlier scores, in order. Like earlier visits, they correct for
            dropout.
        arms : list, optional
            The arms to compare. The default is all of them.
        control : optional
            The arm to put first, and so to give effects against. The default is alphabetical.
        cluster : str, optional
            A column of clinics or therapists whose patients are not independent. A patient with
            none stands alone.
        strata : list of str, optional
            Columns, such as the site or period, between which the allocation ratio differed.
        cost : mapping, optional
            An arm's burden in outcome units, such as ``{"surgery": 0.01}``. It is charged to that
            arm in the rule and in the gain.
        randomised : bool
            False for observational records, whose treatment probabilities are then modelled.
        id : str, optional
            The column that identifies patients. An id that repeats is refused.
        accept : list of str, optional
            Columns that are right although they look like a mistake: an identifier, a missing
            code, a slip, repeated patients, or a copy of the outcome or the arm.

        Examples
        --------
        >>> table = pd.DataFrame({"arm": list("AABBB"), "age": [31, 45, 52, 28, 60],
        ...                       "score": [12, 9, 15, None, 7]})
        >>> Trial.from_frame(table, outcome="score", treatment="arm", predictors=["age"],
        ...                  better="lower")
        Trial(5 patients in A (2) and B (3); predictors: 1; lower 'score' is better)
        """
        require_type(table, pd.DataFrame, "table", " Read a file with read_table.")
        require_choice(randomised, [True, False], "value for randomised:")
        if len(table) > MAX_PATIENTS:
            raise InputError(f"The table has {len(table):,} rows; the limit is {MAX_PATIENTS:,}.")
        treatment = columns.get_column(table, treatment).name
        id = id and columns.get_column(table, id).name
        cluster = cluster and columns.get_column(table, cluster).name
        kind = kind_of(table, outcome, id, measurement)
        kind.sign(better)  # Refuses a word that does not fit this kind.
        if kind.name == treatment:
            raise InputError(f"Column {outcome!r} cannot be both the outcome and the treatment.")
        accepted, source = columns.match_columns(table, accept), table[kind.name]
        strata = columns.match_columns(table, strata)
        design = {"strata": strata, "cluster": [cluster] if cluster else []}
        unchanging = [treatment, *design["cluster"], *strata]
        reserved = [treatment, id, cluster, *kind.later_columns]

        with Problems() as problems:
            problems.attempt(refuse_imputed_rows, table, accepted)

            # Read. What cannot be read is noted, so that one stop can name it with all the rest.
            follow_up = problems.attempt(kind.follow_up, table, unchanging, better)
            table = follow_up.table if follow_up else table
            names = _predictor_names(table, predictors, reserved, kind.name)
            baseline = _read_predictors(table, names, categorical, problems)
            recorded = as_labels(table[treatment])
            received = problems.attempt(_choose_arms, recorded, arms, control)
            kept = (recorded if received is None else received).notna().to_numpy()

            # Check each column that could be read.
            problems.attempt(screen.check_columns, baseline[kept], recorded, accepted)
            if follow_up and kind.name not in accepted:
                problems.attempt(screen.check_outcome, kind, follow_up.history, source)
            if follow_up is None or received is None or len(baseline.columns) < len(names):
                raise problems.error()

            # Build, and check the whole.
            stratum, compared = _read_strata(table, strata, received), list(received.cat.categories)
            trial = cls(
                predictors=baseline[kept],
                outcome=follow_up.values[kept],
                treatment=received[kept],
                codebook=Codebook([Column.of(baseline[name][kept], table[name]) for name in names]),
                measure=Column.of(follow_up.values[kept], source),
                kind=kind,
                better=better,
                flow=_flow(recorded, kept, compared),
                attendance=follow_up.marks.groupby(received.array, observed=False).sum(),
                cost=_read_cost(cost, compared),
                history=follow_up.history[kept],
                n_unselected=table.attrs.get("skipped", {}).get(UNSELECTED, 0),
                design=design,
                clusters=as_labels(table[cluster])[kept] if cluster else None,
                strata=None if stratum is None else stratum[kept],
                randomised=randomised,
            )
            trial._require_enough()
            trial._check_patients(table, id, accepted)
        return trial

    def _require_enough(self) -> None:
        """Stop if there is too little to analyse."""
        for arm in self.arms:
            if self.outcome[self.treatment == arm].count() < 2:
                raise InputError(
                    f"Arm {arm!r} of column {self.treatment.name!r} has fewer than 2 patients with "
                    "an outcome. Correct its spelling, or name the others with arms=."
                )
        if self.outcome.nunique() < 2:
            raise InputError(
                f"The outcome {self.outcome.name!r} is {self.outcome.max():g} for every patient. "
                "Choose an outcome that varies."
            )
        if self.cluster is not None and self.cluster.max() + 1 < MIN_CLUSTERS:
            assert self.clusters is not None
            raise InputError(
                f"Column {self.clusters.name!r} has {self.clusters.nunique()} clusters; a "
                f"cluster-robust interval needs at least {MIN_CLUSTERS}. If patients were "
                "randomised within them, name it as a predictor instead."
            )

    def _check_patients(self, table: pd.DataFrame, id: str | None, accepted: list[str]) -> None:
        """Stop at thin follow-up, repeated patients, or a predictor that gives something away."""
        arm, clusters, seen = self.treatment, self.clusters, self.outcome.notna().to_numpy()
        suspects = self.predictors.drop(columns=accepted, errors="ignore")
        exempt = [*accepted, arm.name, self.kind.name, getattr(clusters, "name", None)]
        with Problems() as problems:
            problems.attempt(refuse_repeated_ids, table, id, exempt)
            # Rows of one cluster may well be alike, and share an arm.
            if clusters is None and arm.name not in accepted:
                rows = self.predictors, self.outcome, arm
                problems.attempt(refuse_recurring_rows, *rows, self.randomised)
            if clusters is not None and clusters.name not in accepted:
                problems.attempt(refuse_patients_as_clusters, clusters, self.predictors)
            problems.attempt(screen.check_links, suspects[seen], self.outcome[seen], arm[seen])
            # A copy of the arm, or of the patients, would foretell the arm too.
            if self.randomised and not problems.found:
                problems.attempt(screen.check_allocation, suspects, arm, self.shares, self.cluster)
            for name, history in self.history.groupby(arm.array, observed=True):
                problems.attempt(self.kind.require_follow_up, history, name)

    @cached_property
    def arms(self) -> list[str]:
        """The arms' labels, in alphabetical order after any control."""
        return list(self.treatment.cat.categories)

    @cached_property
    def sign(self) -> int:
        """Multiplying the outcome by this makes lower better."""
        return self.kind.sign(self.better)

    @cached_property
    def arm(self) -> np.ndarray:
        """Each patient's arm, as a position in `arms`."""
        return self.treatment.cat.codes.to_numpy(dtype=int)

    @cached_property
    def cluster(self) -> np.ndarray | None:
        """Each patient's cluster, numbered from 0."""
        return None if self.clusters is None else _number_clusters(self.clusters)

    @cached_property
    def shares(self) -> np.ndarray:
        """For each patient, each arm's share of the trial, or of their stratum."""
        return _shares(self.treatment, self.strata)

    @property
    def digits(self) -> int:
        """The decimals that show about a hundredth of the outcome's SD."""
        return max(0, 2 - math.floor(math.log10(self.outcome.std() or 1)))

    @property
    def unit(self) -> str:
        """What a gain is measured in."""
        if isinstance(self.kind, TimeToEvent) and self.better == "sooner":
            return f"in {self.kind.time_unit} sooner"
        return self.kind.unit

    @property
    def n_without_arm(self) -> int:
        """The patients who were left out because no arm was recorded."""
        return self.flow["left_out"].get(NO_ARM, 0)

    @property
    def exclusions(self) -> str:
        """Everyone in the file who is not analysed, by reason."""
        reasons = {
            "with no arm recorded": self.n_without_arm,
            "in other arms": self.flow["left_out"].sum() - self.n_without_arm,
            "of the file's rows for not meeting the conditions": self.n_unselected,
        }
        return "; ".join(f"{count:,} {reason}" for reason, count in reasons.items() if count)

    def has_arms(self, arms: list[str]) -> bool:
        """Whether these are its arms, in its order, however they are spelt."""
        return list(find(self.arms, arms)) == list(range(len(arms)))

    def require_other_patients(self, second: "Trial") -> None:
        """Stop if a second trial with the same arms shares patients with this one."""
        if second.has_arms(self.arms):
            rows = (
                np.column_stack([self.codebook.encode(each.predictors), each.arm, each.history])
                for each in (self, second)
            )
            refuse_shared_patients(*rows)

    def arrays(self) -> Arrays:
        return Arrays(
            codebook=self.codebook,
            raw=self.codebook.encode(self.predictors),
            arm=self.arm,
            history=self.history.to_numpy(float),
            stand_ins=self.kind.stand_ins,
            bounds=self.kind.bounds,
            shares=self.shares,
            strata=np.empty((len(self), 0)) if self.strata is None else _indicators(self.strata),
            cost=self.cost,
            randomised=self.randomised,
            sign=self.sign,
        )

    def __len__(self) -> int:
        return len(self.outcome)

    def __repr__(self) -> str:
        arms = " and ".join(f"{arm} ({self.flow.loc[arm, 'analysed']})" for arm in self.arms)
        return (
            f"Trial({len(self)} patients in {arms}; predictors: {self.predictors.shape[1]}; "
            f"{self.better} {self.outcome.name!r} is better)"
        )


def _number_clusters(clusters: pd.Series) -> np.ndarray:
    codes = pd.factorize(clusters)[0]
    return pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), codes))[0]


def _shares(arm: pd.Series, strata: pd.Series | None) -> np.ndarray:
    groups = np.zeros(len(arm)) if strata is None else strata.to_numpy()
    return pd.get_dummies(arm, dtype=float).groupby(groups).transform("mean").to_numpy()


def _indicators(strata: pd.Series) -> np.ndarray:
    """Standardised, for the largest strata."""
    largest = strata.value_counts().index[:MAX_LEVELS]
    marks = 1.0 * (strata.to_numpy(object)[:, None] == largest.to_numpy(object))
    return (marks - marks.mean(axis=0)) / np.maximum(marks.std(axis=0), 1e-9)


def _read_strata(table: pd.DataFrame, names: list[str], arm: pd.Series) -> pd.Series | None:
    parts = [as_labels(table[name]) for name in names]
    if not parts:
        return None
    for part in parts:
        refuse_rows(part, part.isna() & arm.notna(), "is missing. Fill in the stratum")
    first, *others = (part.astype(object).fillna("") for part in parts)
    strata, known = first.str.cat(others, sep=", ") if others else first, arm.notna()
    strata.name = " and ".join(str(part.name) for part in parts)
    refuse_rows(
        strata[known],
        (_shares(arm[known], strata[known]) == 0).any(axis=1),
        "is a stratum without patients of every arm. Merge it with another that had the same "
        "allocation ratio, or leave it out with where=",
    )
    return strata


def _read_cost(cost: Mapping[Label, float] | Names, arms: list[str]) -> np.ndarray:
    entries = (
        [f"{arm}:{amount}" for arm, amount in cost.items()]
        if isinstance(cost, Mapping)
        else columns.as_list(cost)
    )
    amounts = np.zeros(len(arms))
    for arm, _, amount in (str(entry).rpartition(":") for entry in entries):
        position = position_of(arm, arms, "arm in cost, written as arm:amount:")
        amounts[position] = columns.as_numbers(pd.Series([amount], name="cost")).fillna(-1).item()
    if (amounts < 0).any():
        raise InputError("A cost is a burden of 0 or more, whichever direction is better.")
    return amounts


def _choose_arms(recorded: pd.Series, arms: Names, control: Label | None) -> pd.Series:
    known = sorted(recorded.dropna().unique(), key=same_label)
    what = f"arm in column {recorded.name!r}:"
    wanted = {position_of(arm, known, what) for arm in columns.as_list(arms) or known}
    compared = [known[k] for k in sorted(wanted)]
    if control is not None:
        compared.insert(0, compared.pop(position_of(control, compared, "control arm")))
    if not 2 <= len(compared) <= MAX_ARMS:
        raise InputError(
            f"Column {recorded.name!r} must hold 2 to {MAX_ARMS} arms, but holds {len(compared)}: "
            f"{listing(compared)}. Name the column with the treatment."
        )
    return recorded.cat.set_categories(compared, ordered=False)


def _flow(arms: pd.Series, kept: np.ndarray, compared: list[str]) -> pd.DataFrame:
    counts = pd.Series(kept).groupby(arms.astype(object).fillna(NO_ARM).to_numpy())
    flow = pd.DataFrame({"patients": counts.size(), "analysed": counts.sum()})
    flow.insert(1, "left_out", flow["patients"] - flow["analysed"])
    return pool_rare(flow, [*compared, NO_ARM]).rename_axis("arm")


def _predictor_names(
    table: pd.DataFrame, patterns: Names, reserved: list[str | None], outcome: str
) -> list[str]:
    names = columns.match_columns(table, patterns, [*reserved, outcome])
    if not 1 <= len(names) <= MAX_PREDICTORS:
        raise InputError(f"Name 1 to {MAX_PREDICTORS:,} predictors, not {len(names):,}.")
    if clash := [name for name in names if name in reserved]:
        raise InputError(
            f"Column {clash[0]!r} already has another role. Remove it from predictors."
        )
    return names


def _read_predictors(
    table: pd.DataFrame, names: list[str], categorical: Names, problems: Problems
) -> pd.DataFrame:
    """Those that can be read. The others are noted."""
    coded, read = columns.match_columns(table, categorical), {}
    for name in names:
        column = problems.attempt(interpret, columns.get_column(table, name), name in coded)
        if column is not None:
            read[name] = column.array
    baseline = pd.DataFrame(read, index=table.index)
    baseline.attrs = {"value_labels": table.attrs.get("value_labels", {})}
    return baseline
