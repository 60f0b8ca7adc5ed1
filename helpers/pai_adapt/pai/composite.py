"""One outcome from several scales."""

import pandas as pd

from pai_adapt.errors import InputError, listing, refuse_rows, require_choice
from pai_adapt.read import columns
from pai_adapt.read.labels import same_label


def composite_outcome(
    table: pd.DataFrame, scales: pd.DataFrame, diagnosis: str | None = None
) -> pd.Series:
    """The sum of scales, each rescaled to run from 0 (best) to 1 (worst). Lower is better.

    A patient who lacks any of their scales gets NaN. A diagnosis that has no scale is refused.

    Parameters
    ----------
    scales : DataFrame
        A row per scale: its column's `name`, its theoretical `lowest` and `highest` score, and
        whether "lower" or "higher" is `better`. A scale with an entry under `diagnosis` counts
        only for patients with that primary diagnosis.
    diagnosis : str, optional
        The column of `table` with the primary diagnosis.

    Examples
    --------
    >>> scales = pd.DataFrame({"name": ["hama", "gaf"], "lowest": 0, "highest": [56, 100],
    ...                        "better": ["lower", "higher"]})
    >>> composite_outcome(pd.DataFrame({"hama": [14], "gaf": [75]}), scales).tolist()
    [0.5]
    """
    names, lowest, highest, better = (
        columns.get_column(scales, key) for key in ["name", "lowest", "highest", "better"]
    )
    only_for = pd.Series(None, scales.index, dtype=object)
    if diagnosis is not None or columns.present_in(scales, ["diagnosis"]):
        only_for = columns.get_column(scales, "diagnosis")
    total, matched = pd.Series(0.0, table.index, name="composite"), pd.Series(False, table.index)
    ranges = zip(columns.as_numbers(lowest), columns.as_numbers(highest), strict=True)
    for name, (low, high), good, group in zip(
        names, ranges, better.map(same_label), only_for, strict=True
    ):
        require_choice(good, ["lower", "higher"], f"value for better in scale {name!r}:")
        if not low < high:
            raise InputError(
                f"Scale {name!r} runs from {low:g} to {high:g}. Give its lowest score first."
            )
        scores = columns.as_numbers(columns.get_column(table, name))
        refuse_rows(
            scores, (scores < low) | (scores > high), f"is outside {low:g} to {high:g}. Correct it"
        )
        share = (scores - low if good == "lower" else high - scores) / (high - low)
        if pd.notna(group):
            if diagnosis is None:
                raise InputError(
                    f"Scale {name!r} is for one diagnosis. Name its column with diagnosis=."
                )
            applies = columns.get_column(table, diagnosis).map(same_label) == same_label(group)
            share, matched = share.where(applies, 0), matched | applies
        total += share
    if only_for.isna().all():
        return total
    diagnoses = columns.get_column(table, diagnosis)
    advice = "Spell it as the scales do, give it a scale, or leave it out with where="
    problem = f"has no scale; {listing(only_for.dropna().unique())} have. {advice}"
    refuse_rows(diagnoses, diagnoses.notna() & ~matched, problem)
    return total.where(matched)
