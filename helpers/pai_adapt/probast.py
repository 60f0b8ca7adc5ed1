"""PROBAST ratings: read them, suggest judgements, audit them and compare two raters."""

from itertools import product

import numpy as np
import pandas as pd
from sklearn.metrics import cohen_kappa_score

from pai_adapt.errors import InputError, listing, refuse_rows, require_choice
from pai_adapt.read import columns, rating_sheet
from pai_adapt.read.labels import label
from pai_adapt.read.rating_sheet import ANSWERS, DOMAINS, JUDGEMENTS, LEVELS
from pai_adapt.sources import load_data

FILES = {
    "probast": "questions",
    "ai-development": "questions_ai_development",
    "ai-evaluation": "questions_ai_evaluation",
}
INSTRUMENTS = {
    name: load_data(f"review/{file}").set_index("question") for name, file in FILES.items()
}
QUESTIONS = INSTRUMENTS["probast"]
# The PAI review's two additions are rated by level, and feed question 4.8.
ADDITIONS = ["q4.8.1", "q4.8.2"]
SIGNALLING = QUESTIONS.drop(ADDITIONS)
RISKS = [f"risk_{domain}" for domain in [*DOMAINS, "overall"]]
APPLICABILITY = [f"applicability_{domain}" for domain in [*DOMAINS[:3], "overall"]]
TYPES = {
    "development": ["dev", "both", "development and validation"],
    "validation": ["val", "external validation", "validation only", "evaluation"],
}
MAX_ANALYSES = 1_000
FLAGS, DOUBTS = ["N", "PN", "N/PN", "high"], ["NI", "unclear"]


def blank_sheet(instrument: str = "probast") -> pd.DataFrame:
    """The columns of a rating sheet. It needs `study`, and answers or judgements or both.

    >>> list(blank_sheet())[:4]
    ['study', 'analysis', 'q1.1', 'q1.2']
    """
    return pd.DataFrame(columns=["study", "analysis", *_vocabulary(instrument), "effect_size"])


def read_ratings(
    table: pd.DataFrame, instrument: str = "probast", studies: str | None = None
) -> pd.DataFrame:
    """A row per analysis, indexed by its label, with every rating in its standard spelling.

    Headers may read "q1.1", "1.1 Data sources", "D1" or "Participants"; answers "PY" or "probably
    yes". `instrument` is "probast", "ai-development" or "ai-evaluation". `studies` is "development"
    or "validation", for rows with no `type`. ``attrs`` has the `unused` columns, and the table's
    `rows` that are studies and not legends or totals.

    >>> read_ratings(load_data("review/probast")).loc["Bremer 2023", "q1.2"]
    'N'
    """
    if len(table) > MAX_ANALYSES:
        raise InputError(f"The sheet has {len(table):,} rows; the limit is {MAX_ANALYSES:,}.")
    vocabulary, headers = _vocabulary(instrument), list(table)
    table = table.set_axis(rating_sheet.standard_names(table), axis=1)
    for name in table:
        rating_sheet.refuse_misspelt(name, list(vocabulary))
    asked = INSTRUMENTS[instrument].query("studies == 'all'").index.difference(ADDITIONS)
    if asked.isin(table.columns).any():
        needed = list(asked)
    else:  # A sheet of judgements alone needs only one of them.
        needed = [] if table.columns.isin(RISKS).any() else RISKS
    if absent := [name for name in ["study", *needed] if name not in table]:
        raise InputError(
            f"The sheet has no column for {listing(absent, 21)}. Start from the blank sheet."
        )
    labels = columns.get_column(table, "study").astype(object).fillna("").map(str)
    rated = [
        rating_sheet.spell(columns.get_column(table, name), vocabulary[name]).notna()
        for name in needed
    ]
    # A trial may be called TOTAL, and an author Key. Their rows hold ratings.
    rows = ~labels.str.match(rating_sheet.NO_STUDY) | (sum(rated) > len(rated) / 2)
    table = table[rows]
    read = pd.DataFrame(np.nan, table.index, list(vocabulary), dtype=object)
    for name in read.columns.intersection(table.columns):
        read[name] = rating_sheet.read_answers(columns.get_column(table, name), vocabulary[name])
    read = read.set_axis(_labels(table))
    if "type" in read:
        read["type"] = read["type"].fillna(_type_of_all(read, studies))
    used = [*vocabulary, "study", "analysis"]
    read.attrs = {
        "rows": list(table.index),
        "unused": [h for h, name in zip(headers, table, strict=True) if name not in used],
    }
    return read


def questions(ratings: pd.DataFrame) -> pd.DataFrame:
    """The questions of the instrument that the ratings were read with."""
    asked = set(ratings.filter(regex=r"^q\d"))
    return next(each for each in INSTRUMENTS.values() if set(each.index) == asked)


def answers(ratings: pd.DataFrame) -> pd.DataFrame:
    """The signalling answers, with NA for what is not asked of a validation study."""
    asked = questions(ratings).drop(ADDITIONS, errors="ignore")
    given = ratings[asked.index].copy()
    if "q4.8" in given:
        given["q4.8"] = given["q4.8"].fillna(overfitting_answer(ratings))
    for question in asked.index[asked["studies"] == "development"]:
        not_asked = given[question].isna() & (ratings["type"] == "validation")
        given[question] = given[question].mask(not_asked, "NA")
    return given


def suggest(ratings: pd.DataFrame, disregard: columns.Names = None) -> pd.DataFrame:
    """What the answers suggest for each domain, and what the judged domains suggest overall.

    Any N or PN suggests high risk; otherwise any NI unclear; otherwise low. A domain that would
    be low but has an unanswered question, or only NA, gets no suggestion. `disregard` lists
    questions to leave out, such as "3.5".

    >>> suggest(read_ratings(load_data("review/probast")), "3.5").loc["Loohuis 2022"].iloc[0]
    'unclear'
    """
    grounds = _grounds(ratings, disregard)
    return pd.DataFrame({name: _worst(given) for name, given in grounds.items()})


def overfitting_answer(ratings: pd.DataFrame) -> pd.Series:
    """Question 4.8 from the additions: Y if one is low and the other at most medium."""
    levels = ratings[ADDITIONS]
    passes = levels.eq("low").any(axis=1) & ~levels.eq("high").any(axis=1)
    rated = levels.isin(["low", "medium", "high"]).all(axis=1)
    return passes.map({True: "Y", False: "N"}).astype(object).where(rated)


def judge(ratings: pd.DataFrame, disregard: columns.Names = None) -> pd.DataFrame:
    """The final judgements: the assessor's where given, else the suggested ones, else missing.

    Applicability is left out if nobody rated it.

    >>> set(judge(read_ratings(load_data("review/probast")))["risk_overall"])
    {'high'}
    """
    rated = RISKS + (APPLICABILITY if ratings[APPLICABILITY].notna().any(axis=None) else [])
    return ratings[rated].fillna(suggest(ratings, disregard))


def audit(ratings: pd.DataFrame, disregard: columns.Names = None) -> pd.DataFrame:
    """The assessor's judgements that differ from the suggested ones, and why. None need be wrong.

    >>> len(audit(read_ratings(load_data("review/probast")), disregard="3.5"))
    4
    """
    grounds, suggestions, rows = _grounds(ratings, disregard), suggest(ratings, disregard), []
    for study, name in product(ratings.index, grounds):
        rated, suggested = ratings.at[study, name], suggestions.at[study, name]
        if pd.notna(rated) and pd.notna(suggested) and rated != suggested:
            given = grounds[name].loc[study]
            behind = given[given.isin(FLAGS if suggested == "high" else DOUBTS)]
            because = "; ".join(f"{item}: {answer}" for item, answer in behind.items())
            rows.append((study, name, rated, suggested, because or "nothing raises a concern"))
    return pd.DataFrame(rows, columns=["label", "judgement", "rated", "suggested", "because"])


def agreement(first: pd.DataFrame, second: pd.DataFrame) -> pd.DataFrame:
    """Per item: the analyses that both raters rated, the share agreed, and Cohen's kappa.

    Kappa is NaN where both raters gave one and the same answer throughout.

    >>> ratings = read_ratings(load_data("review/probast"))
    >>> agreement(ratings, ratings).loc["q1.2"].tolist()
    [25.0, 1.0, 1.0]
    """
    first, second = (each.set_axis(each.index.str.casefold()) for each in (first, second))
    if len(lone := first.index.symmetric_difference(second.index)):
        raise InputError(
            f"Only one rater rated {listing(lone)}. Give both sheets the same studies."
        )
    rows = {}
    for item in first.columns.drop("type", errors="ignore"):
        pairs = pd.DataFrame({"first": first[item], "second": second[item]}).dropna().to_numpy(str)
        if len(pairs):
            kappa = cohen_kappa_score(*pairs.T) if len(np.unique(pairs)) > 1 else np.nan
            rows[item] = len(pairs), np.mean(pairs[:, 0] == pairs[:, 1]), kappa
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["rated", "agreed", "kappa"])
    return table.rename_axis("item")


def _vocabulary(instrument: str) -> dict[str, dict[str, list[str]]]:
    require_choice(instrument, INSTRUMENTS, "instrument")
    asked = INSTRUMENTS[instrument]
    words = {name: LEVELS if name in ADDITIONS else ANSWERS for name in asked.index}
    words |= dict.fromkeys(RISKS + APPLICABILITY, JUDGEMENTS)
    return words | ({"type": TYPES} if (asked["studies"] != "all").any() else {})


def _labels(table: pd.DataFrame) -> pd.Index:
    refuse_rows(table["study"], table["study"].isna(), "is missing. Name the study")
    labels = table["study"].map(label).astype(object)
    if "analysis" in table:
        analysis = columns.get_column(table, "analysis")
        labels += (", " + analysis.map(label).astype(object)).where(analysis.notna(), "")
    advice = "Tell the rows apart under 'analysis'; a second rater gets their own file"
    refuse_rows(labels, labels.str.casefold().duplicated(), f"is rated twice. {advice}")
    return pd.Index(labels, name="label")


def _type_of_all(ratings: pd.DataFrame, studies: str | None) -> str:
    """The type of the rows that name none. Gaps at just the development questions leave it open."""
    require_choice(studies or "development", TYPES, "value for studies:")
    given = answers(ratings).loc[ratings["type"].isna() & ratings["risk_analysis"].isna()].notna()
    skipped = given.eq(SIGNALLING["studies"] == "all").all(axis=1)
    if skipped.any() and not studies:
        raise InputError(
            f"{skipped.idxmax()!r} leaves 4.5, 4.8 and 4.9 empty, which are for development "
            "studies. Is it a validation study? Say so in a column 'type', or for all with "
            "studies='validation' or studies='development'."
        )
    return studies or "development"


def _grounds(ratings: pd.DataFrame, disregard: columns.Names) -> dict[str, pd.DataFrame]:
    """For each judgement that can be suggested, the answers or judgements that it rests on."""
    given = answers(ratings)
    ignored = [rating_sheet.standard_name(name) for name in columns.as_list(disregard)]
    for name in ignored:
        require_choice(name, given.columns, "question to disregard:")
    domains = questions(ratings)["domain"].drop(ignored)
    grounds = {
        f"risk_{domain}": given.filter(domains.index[domains == domain]) for domain in DOMAINS
    }
    suggested = pd.DataFrame({name: _worst(each) for name, each in grounds.items()})
    judged = ratings[RISKS[:-1]].fillna(suggested)
    return grounds | {"risk_overall": judged, "applicability_overall": ratings[APPLICABILITY[:-1]]}


def _worst(ratings: pd.DataFrame) -> pd.Series:
    complete = ratings.notna().all(axis=1) & ~ratings.eq("NA").all(axis=1)
    worst = pd.Series("low", ratings.index, dtype=object).where(complete)
    worst = worst.mask(ratings.isin(DOUBTS).any(axis=1), "unclear")
    return worst.mask(ratings.isin(FLAGS).any(axis=1), "high")
