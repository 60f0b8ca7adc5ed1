"""PROBAST 2019 ratings: read them, suggest judgements, audit them and compare two raters."""

import re

import numpy as np
import pandas as pd
from sklearn.metrics import cohen_kappa_score

from pai_adapt.errors import InputError, listing, refuse_rows, require_choice
from pai_adapt.read import columns
from pai_adapt.read.labels import label, same_label
from pai_adapt.sources import load_data

DOMAINS = ["participants", "predictors", "outcome", "analysis"]
QUESTIONS = load_data("review/questions").set_index("question")
# The PAI review's two additions are rated by level, and feed question 4.8.
ADDITIONS = ["q4.8.1", "q4.8.2"]
SIGNALLING = QUESTIONS.drop(ADDITIONS)
RISKS = [f"risk_{domain}" for domain in [*DOMAINS, "overall"]]
APPLICABILITY = [f"applicability_{domain}" for domain in [*DOMAINS[:3], "overall"]]
MAX_ANALYSES = 1_000

ANSWERS = {
    "Y": ["yes"],
    "PY": ["probably yes"],
    "PN": ["probably no"],
    "N": ["no"],
    "NI": ["no information", "no info", "unclear"],
    "NA": ["n/a", "not applicable"],
}
JUDGEMENTS = {"low": ["l", "+"], "unclear": ["u", "?"], "high": ["h", "-"]}
LEVELS = {"low": ["l"], "medium": ["m", "moderate"], "high": ["h"]}
LEVELS |= {answer: ANSWERS[answer] for answer in ["NI", "NA"]}
VOCABULARY = (
    dict.fromkeys(QUESTIONS.index, ANSWERS)
    | dict.fromkeys(ADDITIONS, LEVELS)
    | dict.fromkeys(RISKS + APPLICABILITY, JUDGEMENTS)
)


def blank_sheet() -> pd.DataFrame:
    """The columns of a rating sheet. Only `study` and the 20 signalling questions are needed.

    >>> list(blank_sheet())[:4]
    ['study', 'analysis', 'q1.1', 'q1.2']
    """
    return pd.DataFrame(columns=["study", "analysis", *VOCABULARY, "effect_size"])


def read_ratings(table: pd.DataFrame) -> pd.DataFrame:
    """A row per analysis, indexed by its label, with every rating in its standard spelling.

    Headers may read "q1.1", "1.1" or "Q1_1 Data sources"; answers "PY" or "probably yes".

    >>> read_ratings(load_data("review/probast")).loc["Bremer 2023", "q1.2"]
    'N'
    """
    if len(table) > MAX_ANALYSES:
        raise InputError(f"The sheet has {len(table):,} rows; the limit is {MAX_ANALYSES:,}.")
    table = table.rename(columns=_standard_name)
    if absent := [name for name in ["study", *SIGNALLING.index] if name not in table]:
        raise InputError(
            f"The sheet has no column for {listing(absent, 21)}. Start from the blank sheet."
        )
    for name in table.columns.drop(["study", "analysis"], errors="ignore"):
        if re.match(r"q\d|risk_|applicability", name) or re.search(
            "overall|bias|(^|_)rob(_|$)", name
        ):
            require_choice(name, VOCABULARY, "rating column")
    study = columns.get_column(table, "study")
    refuse_rows(study, study.isna(), "is missing. Name the study")
    labels = study.map(label).astype(object)
    if "analysis" in table:
        analysis = columns.get_column(table, "analysis")
        labels += (", " + analysis.map(label).astype(object)).where(analysis.notna(), "")
    advice = (
        "is rated twice. Tell the rows apart under 'analysis'; a second rater gets their own file"
    )
    refuse_rows(labels, labels.str.casefold().duplicated(), advice)
    ratings = {name: _read_answers(table, name, words) for name, words in VOCABULARY.items()}
    return pd.DataFrame(ratings, dtype=object).set_axis(pd.Index(labels, name="label"))


def suggest(ratings: pd.DataFrame, disregard: columns.Names = None) -> pd.DataFrame:
    """What the answers suggest for each domain, and what the judged domains suggest overall.

    Any N or PN suggests high risk; otherwise any NI unclear; otherwise low. A domain that would
    be low but has an unanswered question, or only NA, gets no suggestion. `disregard` lists
    questions to leave out, such as "3.5".

    >>> suggest(read_ratings(load_data("review/probast")), "3.5").loc["Loohuis 2022"].iloc[0]
    'unclear'
    """
    ignored = [_standard_name(name) for name in columns.as_list(disregard)]
    for name in ignored:
        require_choice(name, SIGNALLING.index, "question to disregard:")
    answers = ratings.assign(**{"q4.8": ratings["q4.8"].fillna(overfitting_answer(ratings))})
    suggested = pd.DataFrame(index=ratings.index)
    for domain in DOMAINS:
        asked = answers[SIGNALLING.index[SIGNALLING["domain"] == domain].difference(ignored)]
        asked = asked.mask(asked.eq("NA").all(axis=1), axis=0)
        suggested[f"risk_{domain}"] = _worst(asked, ["N", "PN"], ["NI"])
    judged = ratings[RISKS[:-1]].fillna(suggested)
    suggested["risk_overall"] = _worst(judged, ["high"], ["unclear"])
    applicability = ratings[APPLICABILITY[:-1]]
    return suggested.assign(applicability_overall=_worst(applicability, ["high"], ["unclear"]))


def overfitting_answer(ratings: pd.DataFrame) -> pd.Series:
    """Question 4.8 from the additions: Y if one is low and the other at most medium."""
    levels = ratings[ADDITIONS]
    passes = levels.eq("low").any(axis=1) & ~levels.eq("high").any(axis=1)
    rated = levels.isin(["low", "medium", "high"]).all(axis=1)
    return passes.map({True: "Y", False: "N"}).astype(object).where(rated)


def judge(ratings: pd.DataFrame, disregard: columns.Names = None) -> pd.DataFrame:
    """The final judgements: the assessor's where given, else the suggested ones, else unclear.

    Applicability is left out if nobody rated it.

    >>> set(judge(read_ratings(load_data("review/probast")))["risk_overall"])
    {'high'}
    """
    rated = RISKS + (APPLICABILITY if ratings[APPLICABILITY].notna().any(axis=None) else [])
    return ratings[rated].fillna(suggest(ratings, disregard)).fillna("unclear")


def audit(ratings: pd.DataFrame, disregard: columns.Names = None) -> pd.DataFrame:
    """The assessor's judgements that differ from the suggested ones. They need not be errors.

    >>> len(audit(read_ratings(load_data("review/probast")), disregard="3.5"))
    4
    """
    suggested = suggest(ratings, disregard).rename_axis(columns="judgement")
    both = pd.DataFrame(
        {"rated": ratings[suggested.columns].stack(), "suggested": suggested.stack()}
    ).dropna()
    return (
        both[both["rated"] != both["suggested"]].rename_axis(["label", "judgement"]).reset_index()
    )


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
    for item in first:
        pairs = pd.DataFrame({"first": first[item], "second": second[item]}).dropna().to_numpy(str)
        if len(pairs):
            kappa = cohen_kappa_score(*pairs.T) if len(np.unique(pairs)) > 1 else np.nan
            rows[item] = len(pairs), np.mean(pairs[:, 0] == pairs[:, 1]), kappa
    table = pd.DataFrame.from_dict(rows, orient="index", columns=["rated", "agreed", "kappa"])
    return table.rename_axis("item")


def _standard_name(name: object) -> str:
    text = same_label(name)
    if number := re.match(r"q? ?(\d(?:[._,]\d)+)(?!\d)", text):
        return "q" + re.sub("[_,]", ".", number[1])
    words = re.findall(r"[^\W_]+", text)
    domains = [domain for domain in [*DOMAINS, "overall"] if domain in words]
    if len(domains) == 1 and {"applicability", "risk", "rob", "bias"} & set(words):
        return f"{'applicability' if 'applicability' in words else 'risk'}_{domains[0]}"
    return "_".join(words)


def _read_answers(table: pd.DataFrame, name: str, words: dict[str, list[str]]) -> pd.Series:
    if name not in table:
        return pd.Series(np.nan, table.index, dtype=object)
    column = columns.get_column(table, name)
    spellings = {
        word: answer for answer, others in words.items() for word in [answer.lower(), *others]
    }
    plain = [re.sub(" (risk|concerns?)( of bias)?$", "", same_label(value)) for value in column]
    answers = pd.Series([spellings.get(word) for word in plain], column.index, dtype=object)
    refuse_rows(
        column, answers.isna() & column.notna(), f"is not one of {listing(words)}. Correct it"
    )
    return answers


def _worst(ratings: pd.DataFrame, high: list[str], unclear: list[str]) -> pd.Series:
    worst = pd.Series("low", ratings.index, dtype=object).where(ratings.notna().all(axis=1))
    return worst.mask(ratings.isin(unclear).any(axis=1), "unclear").mask(
        ratings.isin(high).any(axis=1), "high"
    )
