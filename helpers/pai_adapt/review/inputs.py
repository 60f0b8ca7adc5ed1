"""From the PROBAST report's settings to its checked inputs."""

from dataclasses import dataclass

import pandas as pd

from pai_adapt.errors import InputError
from pai_adapt.read import columns
from pai_adapt.read.files import read_table
from pai_adapt.review import probast
from pai_adapt.show.notebook import Settings
from pai_adapt.sources import load_data


@dataclass(frozen=True)
class Inputs:
    """The sheets, read and checked."""

    table: pd.DataFrame
    ratings: pd.DataFrame
    second_rater: pd.DataFrame | None
    effects: pd.Series
    unused: list[str]


def read_inputs(settings: Settings) -> Inputs:
    """Read and check the sheets that the settings name."""
    # In ratings, NA is an answer: not applicable.
    options = settings.taken_by(read_table)
    options.update(missing_words=["", "."], row_numbers=True)
    if settings["data"]:
        table = read_table(settings["data"], **options)
    elif settings["second_rater"] or settings["effect"]:
        raise InputError("A second rater or an effect is named, but no data. Name the first sheet.")
    elif settings["instrument"] != "probast":
        table = (
            probast.blank_sheet(settings["instrument"]).reindex([0]).assign(study="An empty row")
        )
    else:
        table = load_data("review/probast").merge(load_data("review/effects"))
        settings.fill(effect="cohens_d", disregard="3.5")
    kind = settings.taken_by(probast.read_ratings)
    second, options["sheet"] = None, settings["second_sheet"] or None
    if settings["second_rater"]:
        second = probast.read_ratings(read_table(settings["second_rater"], **options), **kind)
    ratings, usual = probast.read_ratings(table, **kind), columns.present_in(table, "effect?size")
    names = columns.match_columns(table, [settings["effect"]] if settings["effect"] else usual)
    effects = (
        columns.as_numbers(table.loc[ratings.attrs["rows"], names[0]]).to_numpy()
        if names
        else float("nan")
    )
    unused = [str(name) for name in ratings.attrs["unused"] if name not in names[:1]]
    return Inputs(table, ratings, second, pd.Series(effects, ratings.index), unused)
