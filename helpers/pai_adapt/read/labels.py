"""Labels as people type them: which spellings are one answer, and which answers have an order."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from itertools import product

import numpy as np
import pandas as pd

from pai_adapt.errors import refuse_rows, refuse_suspect

# "None" is absent on purpose: it is a common name for an arm or a category.
MISSING_WORDS = frozenset({"", ".", "na", "n/a", "nan", "<na>", "#n/a", "#null!", "null"})
SYNONYMS = ["yes y true ja oui si sí", "no n false nein non", "male m man", "female f woman"]
SYNONYMS += ["positive pos", "negative neg", "dead died death deceased", "censored censor cens"]
MEANING = {word: group.split()[0] for group in SYNONYMS for word in group.split()}
SCALES = [
    "none absent normal minimal borderline slight mild moderate marked severe verysevere extreme",
    "none verylow low medium middle intermediate moderate high veryhigh",
    "never rarely seldom occasionally sometimes often frequently usually veryoften always",
    "stronglydisagree disagree neutral agree stronglyagree",
    "verypoor poor fair average good verygood excellent",
    "0 i ii iii iv v vi",
]
# A band such as 3+, <5 or 18-24. Its first number, and whether it lies below that, give its place.
BAND = re.compile(r"([<≤>≥]?)=? ?(\d+(?:\.\d+)?) ?(?:\+|(?:[-–]|to) ?\d+(?:\.\d+)?)?")


def label(value: object) -> str:
    """Spell a value as a label, so that 1, 1.0 and " 1 " are the same."""
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return " ".join(str(value).split())


def same_label(value: object) -> str:
    """The form in which two names are compared."""
    return unicodedata.normalize("NFKC", label(value)).casefold()


def answers(values: Iterable[object]) -> list[str]:
    """A key for each of one column's values. Spellings of one answer share a key.

    >>> answers(["Yes", "1", "TRUE", "no.", "Non-smoker", "non smoker"])
    ['yes', 'yes', 'yes', 'no', 'nonsmoker', 'nonsmoker']
    """
    noise = r"(?<=[^\W\d])[-_ ]+(?=[^\W\d])|(?<=\w)\.0*$"
    keys = [re.sub(noise, "", same_label(value)) for value in values]
    meanings = MEANING
    if {"yes", "no"} & {MEANING.get(key) for key in keys} and {*filter(str.isdigit, keys)} <= {
        *"01"
    }:
        meanings = MEANING | {"1": "yes", "t": "yes", "0": "no", "f": "no"}
    return [meanings.get(key, key) for key in keys]


def find(values: Iterable[object], levels: Sequence[object]) -> np.ndarray:
    """Each value's position among the levels, however it is spelt; -1 if it is none of them."""
    keys = answers([*levels, *values])
    places = {key: place for place, key in reversed([*enumerate(keys[: len(levels)])])}
    return np.array([places.get(key, -1) for key in keys[len(levels) :]], dtype=int)


def as_labels(column: pd.Series) -> pd.Series:
    """Categories under their commonest spelling, alphabetical unless they came in an order."""
    ordered = isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered
    codes, values = (
        (column.cat.codes.to_numpy(), column.cat.categories) if ordered else pd.factorize(column)
    )
    values = list(values)
    if errors := [
        k for k, value in enumerate(values) if re.fullmatch(r"#[A-Z/0_]+[!?]", str(value))
    ]:
        wrong = np.isin(codes, [k for k in errors if same_label(values[k]) not in MISSING_WORDS])
        refuse_rows(column, wrong, "is a spreadsheet error. Mend the formula, or empty the cell")
    keys, spelling = answers(values), {}
    for position in np.argsort(
        np.bincount(codes[codes >= 0], minlength=len(keys)) - np.arange(len(keys)) / (len(keys) + 1)
    ):
        spelling[keys[position]] = label(values[position])
    names = [
        name
        for name in dict.fromkeys(map(spelling.get, keys))
        if same_label(name) not in MISSING_WORDS
    ]
    levels = pd.Index(names if ordered else sorted(names, key=same_label))
    new_codes = np.append(levels.get_indexer([spelling[key] for key in keys]), -1)
    merged = pd.Categorical.from_codes(new_codes[codes], levels, ordered)
    return pd.Series(merged, index=column.index, name=column.name)


def recode(labels: pd.Series, values: Iterable[float]) -> pd.Series:
    """Numbers in place of categories, from a value per category."""
    return pd.Series(np.array([*values, np.nan])[labels.cat.codes], labels.index, name=labels.name)


def places(levels: Sequence[str]) -> np.ndarray:
    """Each level's place on the scale that holds most of them; NaN for one that is not on it.

    >>> places(["severe", "Mild", "other"]).tolist(), places(["10+", "<5", "5-9"]).tolist()
    ([9.0, 6.0, nan], [10.0, 4.5, 5.0])
    """
    keys = [re.sub(r"^(stage|grade|class|nyha|asa) ?", "", key) for key in answers(levels)]
    shifts = {"<": -0.5, "≤": -0.5, ">": 0.5}
    bands = [BAND.fullmatch(same_label(level)) for level in levels]
    options = [[float(band[2]) + shifts.get(band[1], 0) if band else np.nan for band in bands]]
    for scale in map(str.split, SCALES):
        options.append([scale.index(key) if key in scale else np.nan for key in keys])
    return np.array(max(options, key=lambda option: np.isfinite(option).sum()), dtype=float)


def refuse_near_misses(labels: pd.Series, likeness: float, rarity: float) -> None:
    """Stop at a label that is this like another and this rare beside it, or only adds an ending."""
    counts = labels.value_counts()[:200]
    for rare, common in product(counts.index[counts > 0], counts.index[counts >= 5]):
        (*start, typed) = same_label(rare).split()
        (*other_start, meant) = same_label(common).split()
        if start != other_start:
            typed, meant = same_label(rare), same_label(common)
        # "Type II" and "Type III", "site 1" and "site 11", "male" and "female" are honest pairs.
        honest = re.search(r"\d|^[ivx]+[abc]?$", typed + meant) or min(len(typed), len(meant)) < 3
        if (
            honest
            or rare == common
            or re.fullmatch(
                rf".{{2,}}{re.escape(min(typed, meant, key=len))}", max(typed, meant, key=len)
            )
        ):
            continue
        alike = (
            sorted(typed) == sorted(meant)
            or SequenceMatcher(None, typed, meant).ratio() >= likeness
        )
        if typed in (meant + "s", meant + "d", meant + "ed") or (
            alike and counts[rare] <= rarity * counts[common]
        ):
            row = labels.index[labels == rare][0]
            refuse_suspect(
                labels.name, f"holds {rare!r} in row {row}, which looks like {common!r}. Correct it"
            )
