"""A rating sheet as reviewers fill it in: its headers, spellings and lines that are no study."""

import re

import pandas as pd

from pai_adapt.errors import listing, refuse_rows, require_choice
from pai_adapt.read.labels import same_label

DOMAINS = ["participants", "predictors", "outcome", "analysis"]
ANSWERS = {
    "Y": ["yes"],
    "PY": ["probably yes"],
    "Y/PY": ["yes/probably yes"],
    "PN": ["probably no"],
    "N": ["no"],
    "N/PN": ["no/probably no", "pn/n"],
    "NI": ["no information", "no info", "unclear"],
    "NA": ["not applicable", "n/a"],
}
JUDGEMENTS = {"low": ["l", "+"], "unclear": ["u", "?"], "high": ["h", "-", "−", "–", "—"]}
LEVELS = {"low": ["l"], "medium": ["m", "moderate"], "high": ["h"]}
LEVELS |= {answer: ANSWERS[answer] for answer in ["NI", "NA"]}
NAMES_STUDY = r"study(_(id|name))?|(first_)?authors?(_(and_)?year)?|reference|citation|paper"
NAMES_COMMENT = r"comment|note|support|reason|rationale|justif|remark"
NO_STUDY = r"(?i)\W*(totals?|sum|legend|key|notes?|abbreviations?)\s*($|[:(])"
NO_STUDY += r"|.*=\s*(low|high|unclear|yes|no|probably|risk)\b"


def standard_names(table: pd.DataFrame) -> list[str]:
    """A column is known by what it holds only if no other's header already has that name."""
    by_header, names = [standard_name(header) for header in table], []
    for plain, (header, column) in zip(by_header, table.items(), strict=True):
        by_content = standard_name(header, column)
        name = plain if by_content in by_header else by_content
        names.append("type" if name in ("study_type", "type_of_study") else name)
    return names


def standard_name(name: object, values: pd.Series | None = None) -> str:
    """A header in the blank sheet's spelling. A bare "Outcome" is a rating if it holds ratings."""
    text = same_label(name)
    words = re.findall(r"[^\W_]+", text)
    if re.search(NAMES_COMMENT, text):
        return "comment: " + text
    if number := re.match(r"(?:s?q)? ?(\d(?:[._,]\d)+)(?!\d)", text):
        return "q" + re.sub("[_,]", ".", number[1])
    numbered = re.search(r"(?:^|[\W_])d(?:omain)?[ _]?([1-4])(?!\d)", text)
    domains = [each for each in [*DOMAINS, "overall"] if {each, each + "s", each[:-1]} & set(words)]
    if numbered:
        domains = [DOMAINS[int(numbered[1]) - 1]]
    holds_ratings = values is not None and spell(values.dropna(), JUDGEMENTS).notna().mean() > 0.5
    says_rating = re.search(r"applic|(^|_)(risk|rob|bias|quality|overall)($|_)", "_".join(words))
    if len(domains) == 1 and (numbered or holds_ratings or says_rating):
        return f"{'applicability' if 'applic' in text else 'risk'}_{domains[0]}"
    return "study" if re.fullmatch(NAMES_STUDY, "_".join(words)) else "_".join(words)


def spell(column: pd.Series, words: dict[str, list[str]]) -> pd.Series:
    """Each cell in its standard spelling; missing if it has none."""
    spellings = {word: key for key, others in words.items() for word in [key.lower(), *others]}
    plain = [
        re.sub(r" (risk|concerns?|rob)( of bias)?$| (?=/)|(?<=/) ", "", same_label(cell))
        for cell in column
    ]
    return pd.Series([spellings.get(word) for word in plain], column.index, dtype=object)


def read_answers(column: pd.Series, words: dict[str, list[str]]) -> pd.Series:
    answers = spell(column, words)
    unknown = answers.isna() & column.notna()
    refuse_rows(column, unknown, f"is not one of {listing(words)}. Correct it")
    return answers


def refuse_misspelt(name: str, known: list[str]) -> None:
    if re.match(r"q\d|risk_|applicability|rob_", name) and not name.endswith("_model"):
        require_choice(name, known, "rating column (for PROBAST+AI, pass instrument=)")
