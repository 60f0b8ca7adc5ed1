"""Stop the mistakes that would give a plausible but wrong result."""

import re

import numpy as np
import pandas as pd
from scipy import special

from pai_adapt.errors import Problems, refuse_suspect
from pai_adapt.pai.outcomes import Outcome
from pai_adapt.read.mistakes import refuse_mistakes
from pai_adapt.read.patients import names_patients
from pai_adapt.stats.intervals import cluster_sums

ID_WORDS = {"id", "identifier", "nr", "code", "key", "index", "row", "mrn"}
DATE = r"\d{4}[-/]\d\d?[-/]\d\d?.*|\d\d?([-/.]\d\d?[-/.]|[- ]?[A-Za-z]{3}[a-z]*[- ]?)\d{2,4}( .*)?"
NAMES_TIME = r"(?i)(fu|surv|survival|follow.?up)?[_.]?(time|days|months)|(os|[pdre]fs|tte)([_.].*)?"
# Correlations at which a predictor is a copy. Honest baselines, such as weight, reach 0.99.
SAME_SCORE, SAME_BINARY = 0.995, 0.95
# The share of honestly randomised trials whose imbalance may stop the run.
BEYOND_CHANCE = 1e-3
# Fewer rows match by chance; more add time but no certainty.
MIN_ROWS, ENOUGH_ROWS = 20, 5_000


def check_columns(predictors: pd.DataFrame, arm: pd.Series, accepted: list[str]) -> None:
    """Stop at identifiers, slips and missing codes, each column taken alone."""
    with Problems() as problems:
        for _, column in predictors.drop(columns=accepted, errors="ignore").items():
            problems.attempt(_check_predictor, column)
        if arm.name not in accepted:
            refuse_mistakes(arm, decisive=True)


def check_outcome(kind: Outcome, history: pd.DataFrame, source: pd.Series) -> None:
    """Stop at a score that holds a mistake at any visit, or is named as survival times are."""
    if type(kind) is not Outcome:
        return
    if re.fullmatch(NAMES_TIME, str(kind.name)):
        refuse_suspect(
            kind.name,
            "looks like a time to an event. If some patients had none, name the column that says "
            f"so with outcome=, and pass time={kind.name!r} and horizon=",
        )
    for _, column in history.items():
        column.name, column.attrs = kind.name, source.attrs
        refuse_mistakes(column, decisive=True)


def check_links(predictors: pd.DataFrame, outcome: pd.Series, arm: pd.Series) -> None:
    """Stop at predictors that give away the outcome or the arm."""
    if len(outcome) < MIN_ROWS or predictors.empty:
        return
    # A sample that does not depend on the order of the rows.
    hashes = pd.util.hash_pandas_object(pd.concat([predictors, outcome, arm], axis=1), index=False)
    rows = hashes.argsort()[:ENOUGH_ROWS]
    predictors, outcome, arm = predictors.iloc[rows], outcome.iloc[rows], arm.iloc[rows]
    with Problems() as problems:
        for name, column in predictors.items():
            for role, target in {"outcome": outcome, "arm": arm}.items():
                if _restates(column, target):
                    problem = f"restates the {role} {target.name!r}. Remove it from predictors"
                    problems.attempt(refuse_suspect, name, problem)
    _check_sum(predictors, outcome)


def check_allocation(
    predictors: pd.DataFrame, arm: pd.Series, shares: np.ndarray, clusters: np.ndarray | None
) -> None:
    """Stop at a predictor on which the arm depends: by a trend in its ranks, or by its levels."""
    surplus = (pd.get_dummies(arm).to_numpy() - shares)[:, 1:]
    p_values: dict[str, float] = {}
    for name, column in predictors.items():
        ranked = column.dtype != "category"
        ranks = column.rank(pct=True) if ranked else column.cat.codes
        levels = np.ceil(8 * ranks) if ranked and column.nunique() > 20 else ranks
        levels = levels.where(levels.isin(levels.value_counts().index[:30]))
        trend = [ranks.fillna(0.5).to_frame()] if ranked else []
        for terms in [pd.get_dummies(levels, dummy_na=True), *trend]:
            terms = terms.to_numpy(float) - terms.to_numpy(float).mean(axis=0)
            scores = (terms[:, :, None] * surplus[:, None]).reshape(len(arm), -1)
            if clusters is not None:
                scores = cluster_sums(clusters).T @ scores
            solved, _, freedom, _ = np.linalg.lstsq(scores.T @ scores, scores.sum(axis=0), 1e-9)
            p = special.chdtrc(max(freedom, 1), max(scores.sum(axis=0) @ solved, 0))
            p_values[name] = min(p, p_values.get(name, 1))
    if p_values and 2 * len(p_values) * min(p_values.values()) < BEYOND_CHANCE:
        refuse_suspect(
            min(p_values, key=p_values.__getitem__),
            "foretells the arm beyond all chance. If the allocation ratio differed by it, name it "
            "with strata=. If it was measured after allocation, remove it. For observational "
            "records, pass randomised=False",
        )


def _check_predictor(column: pd.Series) -> None:
    """Stop at an identifier, a date or a mistake."""
    values, is_id = column.dropna(), False
    unique = len(values) >= 10 and values.nunique() >= 0.98 * len(values)
    if values.dtype == "category":
        labels = values.cat.categories.astype(str)
        if len(labels) and labels.str.fullmatch(DATE).mean() > 0.8:
            refuse_suspect(
                values.name, "holds dates. Turn it into a number, such as age, or remove it"
            )
        is_id |= unique
    elif unique and (values % 1 == 0).all():
        words = re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", str(values.name))
        steps = np.diff(np.sort(values))
        is_id |= np.mean(steps == np.median(steps)) >= 0.7 or names_patients(values.name)
        is_id |= bool(ID_WORDS & {word.lower() for word in words})
    if is_id:
        refuse_suspect(values.name, "looks like an identifier. Remove it from predictors")
    refuse_mistakes(column)


def _restates(column: pd.Series, target: pd.Series) -> bool:
    """Whether one is a copy, a transformation or a grouping of the other."""
    known = column.notna().to_numpy()
    x, y = (
        (each.cat.codes if each.dtype == "category" else each).to_numpy(float)[known]
        for each in (column, target)
    )
    (x_levels, x_codes), (y_levels, y_codes) = (np.unique(v, return_inverse=True) for v in (x, y))
    if len(x) < MIN_ROWS or min(len(x_levels), len(y_levels)) < 2:
        return False
    limit = SAME_BINARY if len(x_levels) == len(y_levels) == 2 else SAME_SCORE
    if max(abs(np.corrcoef(x, y)[0, 1]), abs(np.corrcoef(x_codes, y_codes)[0, 1])) >= limit:
        return True
    if target.dtype == "category" and len(x_levels) <= min(len(x) / 10, 2 * len(y_levels)):
        crossed = np.zeros((len(x_levels), len(y_levels)))
        np.add.at(crossed, (x_codes, y_codes), 1)
        misses = len(x) - crossed.max(axis=1).sum(), len(x) - crossed.sum(axis=0).max()
        if misses[1] >= 5 and misses[0] <= 0.05 * misses[1]:
            return True
    column_cuts_target = target.dtype != "category" and _cuts(x_codes, y)
    return column_cuts_target or (column.dtype != "category" and _cuts(y_codes, x))


def _cuts(groups: np.ndarray, values: np.ndarray) -> bool:
    """Whether the groups are separate ranges of the values, beyond any chance."""
    sizes = np.bincount(groups)
    if len(sizes) > 10:
        return False
    ranges = np.array(
        sorted((values[groups == g].min(), values[groups == g].max()) for g in range(len(sizes)))
    )
    log_orderings = special.gammaln(len(groups) + 1) - special.gammaln(sizes + 1).sum()
    return bool((ranges[1:, 0] > ranges[:-1, 1]).all() and log_orderings > np.log(1e6))


def _check_sum(predictors: pd.DataFrame, outcome: pd.Series) -> None:
    """Find two predictors that fix the outcome together, as a baseline and a change score do."""
    numeric = predictors.select_dtypes("number")
    # Correlations differ with each pair's missing rows, so they only nominate pairs to refit.
    both = pd.DataFrame(np.column_stack([outcome, numeric])).corr().fillna(0).to_numpy()
    with_y, between = both[0, 1:], both[1:, 1:]
    explained = with_y[:, None] ** 2 + with_y**2 - 2 * np.outer(with_y, with_y) * between
    explained = np.triu(explained / np.maximum(1 - between**2, 1e-3), 1)
    for flat in np.argsort(-explained, axis=None)[:10]:
        pair = numeric.iloc[:, list(divmod(flat, len(with_y)))]
        complete = pair.notna().all(axis=1).to_numpy()
        X, y = np.column_stack([np.ones(len(pair)), pair])[complete], outcome.to_numpy()[complete]
        if len(y) < MIN_ROWS or not np.ptp(y):
            continue
        if np.var(y - X @ np.linalg.lstsq(X, y)[0]) < 1e-4 * y.var():
            later, other = sorted(
                pair, key=lambda name: not re.search("(?i)change|diff|delta|post", str(name))
            )
            refuse_suspect(
                later,
                f"and {other!r} together restate the outcome {outcome.name!r}. Remove the one "
                "that was not known before treatment from predictors",
            )
