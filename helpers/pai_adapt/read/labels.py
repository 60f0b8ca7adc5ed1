"""Labels as people type them: which spellings are one answer, and which answers have an order."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher
from itertools import product

import numpy as np
import pandas as pd

from pai_adapt.errors import refuse_rows, refuse_suspect, require_choice

# "None" is absent on purpose: it is a common name for an arm or a category.
MISSING_WORDS = frozenset({"", ".", "na", "n/a", "nan", "<na>", "#n/a", "#null!", "null"})
SYNONYMS = ["yes true ja oui", "no false nein non", "male man", "female woman", "positive pos"]
SYNONYMS += ["negative neg", "dead died death deceased", "censored censor cens"]
MEANING = {word: group.split()[0] for group in SYNONYMS for word in group.split()}
# A letter or a digit stands for a word only if the whole column is that one question.
SHORT_ANSWERS = [
    {"y": "yes", "n": "no", "1": "yes", "0": "no"},
    {"t": "yes", "f": "no", "1": "yes", "0": "no"},
    {"m": "male", "f": "female"},
]
FULL_WIDTH_DIGITS = {ord("０") + digit: str(digit) for digit in range(10)}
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
    return " ".join(str(value).split()).translate(FULL_WIDTH_DIGITS)


def same_label(value: object) -> str:
    """The form in which two names are compared."""
    return unicodedata.normalize("NFKC", label(value)).casefold()


def answers(values: Iterable[object]) -> list[str]:
    """A key for each of one column's values. Those that are certainly one answer share a key.

    >>> answers(["Yes", "1", "TRUE", "no."]), answers(["Non-smoker", "non smoker", "F", "N"])
    (['yes', 'yes', 'yes', 'no'], ['nonsmoker', 'nonsmoker', 'F', 'N'])
    >>> answers(["AA", "Aa", "aa"])
    ['AA', 'Aa', 'aa']
    """
    spelt = [re.sub(r"(?<=\w)\.0*$", "", label(value)) for value in values]
    words = [re.sub(r"(?<=[^\W\d]{2})[-_ ]+(?=[^\W\d]{2})", "", same_label(each)) for each in spelt]
    words = [MEANING.get(word, word) for word in words]
    for short in SHORT_ANSWERS:
        keys, said = [short.get(word, word) for word in words], set(words) - MISSING_WORDS
        if {short.get(word, word) for word in said} <= set(short.values()) and said - {"0", "1"}:
            return keys
    # Case tells genotypes and short codes apart.
    cased = r"[^\W\d]{1,2}|(([a-z])\2)+"
    return [
        each if re.fullmatch(cased, word) and word not in ("yes", "no") else word
        for each, word in zip(spelt, words, strict=True)
    ]


def find(values: Iterable[object], levels: Sequence[object]) -> np.ndarray:
    """Each value's position among the levels, as typed or else as the only one alike; or -1."""
    values, found = list(values), []
    for spell in (label, same_label):
        found.append(_unique_places([*map(spell, values)], [*map(spell, levels)]))
    keys = answers([*levels, *values])
    found.append(_unique_places(keys[len(levels) :], keys[: len(levels)]))
    return np.select([each >= 0 for each in found], found, -1)


def position_of(value: object, levels: Sequence[object], what: str) -> int:
    """Where a value that must be among the levels is, however it is spelt."""
    (position,) = find([value], levels)
    if position < 0:
        require_choice(value, levels, what)
    return position


def _unique_places(keys: list[str], known: list[str]) -> np.ndarray:
    uses = Counter(known)
    places = {key: place for place, key in enumerate(known) if uses[key] == 1}
    return np.array([places.get(key, -1) for key in keys], dtype=int)


def merges(column: pd.Series) -> pd.DataFrame:
    """Each spelling that is read as another, with the patients who have that other."""
    read = as_labels(column)
    pairs = pd.DataFrame({"typed": column.astype(object), "read": read.astype(object)})
    pairs = pairs.dropna().drop_duplicates()
    pairs = pairs[pairs["typed"].map(label) != pairs["read"]]
    return pairs.assign(patients=pairs["read"].map(read.value_counts()))


def as_labels(column: pd.Series) -> pd.Series:
    """Categories under their commonest spelling, alphabetical unless they came in an order.

    Categories that were declared as such are never merged.
    """
    ordered = isinstance(column.dtype, pd.CategoricalDtype) and column.cat.ordered
    if ordered:
        codes, values = column.cat.codes.to_numpy(), column.cat.categories
    else:
        codes, values = pd.factorize(column)
    values = list(values)
    if errors := [k for k, value in enumerate(values) if _is_spreadsheet_error(value)]:
        problem = "is a spreadsheet error. Mend the formula, or empty the cell"
        refuse_rows(column, np.isin(codes, errors), problem)

    keys = [*map(label, values)] if column.dtype == "category" else answers(values)
    counts = np.bincount(codes[codes >= 0], minlength=len(keys))
    spelling: dict[str, str] = {}
    for position in np.argsort(-counts, kind="stable"):
        spelling.setdefault(keys[position], label(values[position]))
    names = [spelling[key] for key in dict.fromkeys(keys)]
    names = [name for name in dict.fromkeys(names) if same_label(name) not in MISSING_WORDS]
    levels = pd.Index(names if ordered else sorted(names, key=same_label))
    new_codes = np.append(levels.get_indexer([spelling[key] for key in keys]), -1)
    merged = pd.Categorical.from_codes(new_codes[codes], levels, ordered)
    return pd.Series(merged, index=column.index, name=column.name)


def _is_spreadsheet_error(value: object) -> bool:
    looks_so = re.fullmatch(r"#[A-Z/0_]+[!?]", str(value))
    return bool(looks_so) and same_label(value) not in MISSING_WORDS


def recode(labels: pd.Series, values: Iterable[float]) -> pd.Series:
    """Numbers in place of categories, from a value per category."""
    return pd.Series(np.array([*values, np.nan])[labels.cat.codes], labels.index, name=labels.name)


def places(levels: Sequence[str]) -> np.ndarray:
    """Each level's place on the scale that holds most of them; NaN for one that is not on it.

    >>> places(["severe", "Mild", "other"]).tolist(), places(["10+", "<5", "5-9"]).tolist()
    ([9.0, 6.0, nan], [10.0, 4.5, 5.0])
    """
    keys = [
        re.sub(r"^(stage|grade|class|nyha|asa) ?", "", key)
        for key in map(same_label, answers(levels))
    ]
    shifts = {"<": -0.5, "≤": -0.5, ">": 0.5}
    bands = [BAND.fullmatch(same_label(level)) for level in levels]
    options = [[float(band[2]) + shifts.get(band[1], 0) if band else np.nan for band in bands]]
    for scale in map(str.split, SCALES):
        options.append([scale.index(key) if key in scale else np.nan for key in keys])
    return np.array(max(options, key=lambda option: np.isfinite(option).sum()), dtype=float)


def refuse_doubtful_spellings(labels: pd.Series) -> None:
    """Stop at a label that differs from another only in case, or is short for it."""
    counts = labels.value_counts()[:200]
    for rare, common in product(counts.index[counts > 0], counts.index[counts >= 5]):
        short = [each.get(same_label(rare)) for each in SHORT_ANSWERS]
        abbreviates = len(common) > 1 and answers([common])[0] in short
        cased = same_label(rare) == same_label(common) and rare != common
        if abbreviates or (cased and counts[rare] <= counts[common]):
            refuse_suspect(
                labels.name,
                f"holds {rare!r}, first in row {labels.index[labels == rare][0]}, and {common!r}. "
                "If they mean the same, spell them alike",
            )


def refuse_near_misses(labels: pd.Series, likeness: float, rarity: float) -> None:
    """Stop at a label that is this like another and this rare beside it, or only adds an ending."""
    counts = labels.value_counts()[:200]
    for rare, common in product(counts.index[counts > 0], counts.index[counts >= 5]):
        (*start, typed) = same_label(rare).split()
        (*other_start, meant) = same_label(common).split()
        if start != other_start:
            typed, meant = same_label(rare), same_label(common)
        if _is_honest_pair(typed, meant):
            continue
        adds_ending = typed in (meant + "s", meant + "d", meant + "ed")
        swapped = sorted(typed) == sorted(meant)
        alike = swapped or SequenceMatcher(None, typed, meant).ratio() >= likeness
        if adds_ending or (alike and counts[rare] <= rarity * counts[common]):
            row = labels.index[labels == rare][0]
            refuse_suspect(
                labels.name, f"holds {rare!r} in row {row}, which looks like {common!r}. Correct it"
            )


def _is_honest_pair(first: str, second: str) -> bool:
    """Such as "Type II" and "Type III", "site 1" and "site 11", or "male" and "female"."""
    shorter, longer = sorted([first, second], key=len)
    numbered = re.search(r"\d|^[ivx]+[abc]?$", first + second)
    prefixed = len(longer) >= len(shorter) + 2 and longer.endswith(shorter)
    return first == second or len(shorter) < 3 or bool(numbered) or prefixed
