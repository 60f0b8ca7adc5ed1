"""Is each row another patient? Visits, lesions and stacked imputations look like more of them."""

import re
from collections.abc import Collection

import numpy as np
import pandas as pd

from pai_adapt.errors import listing, refuse_suspect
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
# Fewer repeats than this agree by chance. Larger groups than this are clinics, not patients.
MIN_REPEATS, MAX_ROWS_EACH = 20, 100


def names_patients(name: object) -> bool:
    return _is_named(name, PATIENT_ID)


def refuse_repeats(
    table: pd.DataFrame,
    used: pd.DataFrame,
    outcome: pd.Series,
    arm: pd.Series | None,
    id_column: str | None,
    exempt: Collection[object],
) -> None:
    """Stop if patients repeat, by the columns' names or by the data.

    `used` holds the predictors or risks. Without an `arm`, the outcome is what copies agree in.
    """
    for name, column in table.items():
        if name in exempt or name in (outcome.name, getattr(arm, "name", None)):
            continue
        named = name == id_column or (
            not id_column and names_patients(name) and column.nunique() > 5
        )
        if (
            _is_named(name, IMPUTATION)
            and 1 < column.nunique() <= 1.1 * len(column) / column.value_counts().max()
        ):
            refuse_suspect(name, f"numbers {column.nunique()} copies of the patients. {ADVICE}")
        if named or (name not in used and _groups_patients(column, table, arm)):
            repeated = column.dropna()[lambda ids: ids.duplicated(keep=False)]
            if len(repeated):
                shown, rows = label(repeated.iloc[0]), repeated.index[repeated == repeated.iloc[0]]
                refuse_suspect(
                    name, f"has repeated ids: {shown!r} is in rows {listing(rows)}. {ADVICE}"
                )
    # Rows that are alike by chance differ in their arm, or outcome, as often as any two.
    witness, least = (outcome, 0.98) if arm is None else (arm, 0.6)
    widest = used.iloc[:, np.argsort(-used.nunique().to_numpy(), kind="stable")[:3]]
    keys = [(used, 0.0), (widest, 0.0)]
    if arm is not None:  # The outcome tells of the arm too, so more of the rows must recur.
        keys.append((pd.concat([used, outcome], axis=1), 0.45))
    for key, share in [] if witness.name in exempt or used.empty else keys:
        first, second = _pairs(
            pd.util.hash_pandas_object(key, index=False)
            .astype(object)
            .where(key.notna().any(axis=1).to_numpy())
        )
        recurring = (
            len(first) >= share * len(key) and (~np.isin(first, second)).sum() >= MIN_REPEATS
        )
        if recurring and _agreement(witness, first, second) >= max(least, 2 * share):
            rows = listing(table.index[[first[0], second[0]]])
            problem = f"and the other columns recur in {len(first):,} rows, such as {rows}"
            refuse_suspect(witness.name, f"{problem}, as if patients repeated. {ADVICE}")


def refuse_patients_as_clusters(clusters: pd.Series, predictors: pd.DataFrame) -> None:
    """Stop if the rows of each cluster are one patient's, since they would count as patients."""
    first, second = _pairs(clusters)
    fixed = [
        _agreement(column, first, second) >= 0.9
        for _, column in predictors.items()
        if column.nunique() > 1
    ]
    if len(first) and (names_patients(clusters.name) or np.mean(fixed or [False]) > 0.6):
        refuse_suspect(
            clusters.name,
            f"seems to name {clusters.nunique():,} patients with {len(clusters):,} rows between "
            "them. Keep one row each, such as the last visit, with where=",
        )


def _is_named(name: object, pattern: str) -> bool:
    return bool(re.fullmatch(pattern, re.sub(r"[\W_]", "", str(name).lower())))


def _groups_patients(column: pd.Series, table: pd.DataFrame, arm: pd.Series | None) -> bool:
    """Whether the values look like ids, and their rows come together or agree with each other."""
    numeric = pd.api.types.is_numeric_dtype(column)
    if column.isna().mean() > 0.05 or (numeric and (column.dropna().astype(float) % 1).any()):
        return False
    ids = pd.Series(column.dropna().unique())
    if not max(MIN_REPEATS, len(column) / MAX_ROWS_EACH) <= len(ids) <= len(column) - MIN_REPEATS:
        return False
    if numeric:
        counted = (np.diff(np.sort(ids)) == 1).mean() > 0.7 and not 1 < ids.min() < 100
        if not (counted or ids.min() > 9999):
            return False
    elif not ids.astype(str).str.fullmatch(r"(?!\d+[-/.]\w+[-/.]\d+)\S*\d\S*").all():
        return False
    first, second = _pairs(column)
    if arm is not None and _agreement(arm, first, second) >= 0.95:
        return True
    fixed = [
        other.nunique()
        for _, other in table.iloc[:, :200].items()
        if _agreement(other, first, second) >= 0.9
    ]
    in_order = pd.Series(second - first).value_counts(normalize=True).max() > 0.95
    return (len(fixed) > 2 and sorted(fixed)[-2] >= 10) or (arm is None and in_order)


def _pairs(keys: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The positions of each row that is followed by one with its key, and of those."""
    codes = pd.factorize(keys)[0]
    order = np.argsort(codes, kind="stable")
    same = (np.diff(codes[order]) == 0) & (codes[order][1:] >= 0)
    return order[:-1][same], order[1:][same]


def _agreement(column: pd.Series, first: np.ndarray, second: np.ndarray) -> float:
    """Cohen's kappa between the paired rows; 0 if too few could have disagreed."""
    codes = pd.factorize(column)[0]
    known = (codes[first] >= 0) & (codes[second] >= 0)
    a, b = codes[first][known], codes[second][known]
    by_chance = len(a) - (np.bincount(a) ** 2).sum() / max(len(a), 1)
    return 1 - (a != b).sum() / by_chance if by_chance >= MIN_REPEATS * 0.75 else 0.0
