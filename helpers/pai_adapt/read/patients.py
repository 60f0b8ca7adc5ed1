"""Is each row another patient? Visits, lesions and stacked imputations look like more of them."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd
from scipy import special

from pai_adapt.errors import InputError, Problems, listing, refuse_suspect
from pai_adapt.read.labels import label

PATIENT = r"(pat(ient)?|subj(ect)?|participant|record|case|person|proband|pt?|u|usubj|mi)"
PATIENT_ID = (
    rf"{PATIENT}?(id|identifier)|{PATIENT}(no|nr|num|number|code)|patient|subject|participant|mrn"
)
IMPUTATION = r"(mi)?imp(utation)?(no|nr|num|number)?|mim|mj"
ADVICE = (
    "Give each patient one row: keep one visit or imputation with where=, or save visits as "
    "columns. For several lesions a patient, or patients in clinics, name the column with cluster="
)
# Fewer repeats than this agree by chance.
MIN_REPEATS = 20


def names_patients(name: object) -> bool:
    return _is_named(name, PATIENT_ID)


def refuse_imputed_rows(table: pd.DataFrame, exempt: Collection[object]) -> None:
    """Stop at a column that marks rows as carried forward, or numbers copies of the patients."""
    for name, column in table.items():
        if name not in exempt and _is_named(name, "dtype") and column.count():
            marks = listing(column.dropna().unique(), 3)
            refuse_suspect(
                name,
                f"marks {column.count():,} rows as derived ({marks}), so they are no observations. "
                f"Leave them out with where={f'{name}='!r}",
            )
        if name not in exempt and _is_named(name, IMPUTATION):
            counts = column.value_counts()
            if 1 < len(counts) <= 1.1 * len(column) / counts.max():
                refuse_suspect(name, f"numbers {len(counts)} copies of the patients. {ADVICE}")


def refuse_repeated_ids(
    table: pd.DataFrame, id_column: str | None, exempt: Collection[object]
) -> None:
    """Stop if the patients' ids repeat. Without an `id_column`, they are known by its name."""
    for name, column in table.items():
        named = name == id_column if id_column else names_patients(name) and column.nunique() > 5
        if not named or name in exempt:
            continue
        repeated = column[column.notna() & column.duplicated(keep=False)]
        if len(repeated):
            shown, rows = label(repeated.iloc[0]), repeated.index[repeated == repeated.iloc[0]]
            refuse_suspect(
                name, f"has repeated ids: {shown!r} is in rows {listing(rows)}. {ADVICE}"
            )


def refuse_recurring_rows(
    used: pd.DataFrame, outcome: pd.Series, arm: pd.Series | None, randomised: bool = False
) -> None:
    """Stop if rows that are alike in the predictors or risks are no strangers to each other.

    Those alike by chance differ in their arm, or else their outcome, as often as any two. Only in a
    randomised trial is that sure; elsewhere, nearly all must agree.
    """
    witness, least = outcome if arm is None else arm, 0.6 if randomised else 0.98
    widest = used.iloc[:, np.argsort(-used.nunique().to_numpy(), kind="stable")[:3]]
    keys = [(used, 0.0), (widest, 0.0)] if randomised or arm is None else [(used, 0.45)]
    if arm is not None:  # The outcome tells of the arm too, so more of the rows must recur.
        keys.append((pd.concat([used, outcome], axis=1), 0.45))
    for key, share in keys:
        groups = _fingerprints(key).where(key.notna().any(axis=1).to_numpy())
        sizes = groups.value_counts()
        repeats = (sizes - 1).sum()
        recurring = repeats >= share * len(key) and (sizes > 1).sum() >= MIN_REPEATS
        # In a crossover trial, a patient's rows never share their arm.
        if recurring and abs(_agreement(witness, groups)) >= max(least, 2 * share):
            rows = listing(used.index[groups == sizes.index[0]][:2])
            problem = f"and the other columns recur in {repeats:,} rows, such as {rows}"
            refuse_suspect(witness.name, f"{problem}, as if patients repeated. {ADVICE}")


def refuse_repeated_patients(
    table: pd.DataFrame,
    used: pd.DataFrame,
    outcome: pd.Series,
    design: Collection[str],
    exempt: Collection[object],
) -> None:
    """Stop if rows of risks are not one patient each, unless the `design` options allow for it."""
    with Problems() as problems:
        problems.attempt(refuse_imputed_rows, table, exempt)
        if "counts" not in design and "cluster" not in design:
            problems.attempt(refuse_repeated_ids, table, None, [*exempt, outcome.name])
        # The rows of a named cluster are known to be alike, but not to be copies.
        if "counts" not in design and outcome.name not in exempt:
            refuse_recurring_rows(used, outcome, None)


def refuse_patients_as_clusters(clusters: pd.Series, predictors: pd.DataFrame) -> None:
    """Stop if the rows of each cluster are one patient's, since they would count as patients."""
    varying = [column for _, column in predictors.items() if column.nunique() > 1]
    fixed = np.mean([_agreement(column, clusters) >= 0.9 for column in varying] or [False])
    if clusters.nunique() < clusters.count() and (names_patients(clusters.name) or fixed > 0.6):
        refuse_suspect(
            clusters.name,
            f"seems to name {clusters.nunique():,} patients with {len(clusters):,} rows between "
            "them. Keep one row each, such as the last visit, with where=",
        )


def refuse_shared_patients(first: np.ndarray, second: np.ndarray) -> None:
    """Stop if more rows of a second trial are in the first than its own twins make likely."""
    own, others = pd.Series(hash_rows(first)), pd.Series(hash_rows(second))
    shared, by_chance = others.isin(own).sum(), (own.duplicated(False).sum() + 1) / len(own)
    if shared and special.bdtrc(shared - 1, len(others), min(1.25 * by_chance, 1)) < 1e-4:
        raise InputError(
            f"{shared:,} patients of the second trial have the same predictors, arm and outcome as "
            "one in the first. On its own patients even a useless rule seems to help. Remove them."
        )


def hash_rows(rows: np.ndarray) -> np.ndarray:
    """A number for each row, the same wherever the row's values are."""
    # Equal numbers must have equal bits, which −0.0 and the kinds of NaN do not.
    rounded = pd.DataFrame(rows.round(6) + 0.0).fillna(np.inf)
    return pd.util.hash_pandas_object(rounded, index=False).to_numpy()


def _is_named(name: object, pattern: str) -> bool:
    return bool(re.fullmatch(pattern, re.sub(r"[\W_]", "", str(name).lower())))


def _fingerprints(rows: pd.DataFrame) -> pd.Series:
    return pd.util.hash_pandas_object(rows, index=False).astype(object)


def _agreement(column: pd.Series, groups: pd.Series) -> float:
    """Kappa between a row and the others of its group; 0 if too few could have disagreed."""
    rows = pd.DataFrame({"group": pd.factorize(groups)[0], "value": pd.factorize(column)[0]})
    rows = rows[(rows >= 0).all(axis=1)]
    others = rows.groupby("group").transform("size") - 1
    rows, others = rows[others > 0], others[others > 0]
    disagreeing = 1 - (rows.groupby(["group", "value"]).transform("size") - 1) / others
    by_chance = 1 - (rows["value"].value_counts(normalize=True) ** 2).sum()
    repeats = len(rows) - rows["group"].nunique()
    return 1 - disagreeing.mean() / by_chance if by_chance * repeats >= MIN_REPEATS * 0.75 else 0.0
