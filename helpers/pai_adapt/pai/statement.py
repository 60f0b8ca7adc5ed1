"""A rule in a form that a reader can apply by hand: a short equation, or a tree."""

import math
import unicodedata
import warnings

import numpy as np
import pandas as pd
from sklearn.linear_model import orthogonal_mp

from pai_adapt.pai.models.features import ChainedCoding, Coding, Features
from pai_adapt.pai.models.formula import Formula, evaluate
from pai_adapt.pai.models.restate import plain_cut
from pai_adapt.pai.models.terms import Factor, Term
from pai_adapt.pai.rule import Rule, fit_rule
from pai_adapt.pai.trial import Trial

MAX_TERMS, UNEXPLAINED = 12, 0.005


def rule_equation(rule: Rule, trial: Trial) -> tuple[pd.DataFrame, float]:
    """Each arm's advantage over the first, net of costs, as a weighted sum of a few terms.

    A term in square brackets is 1 if it is true and 0 if not, and `rule_scores` gives the score of
    an ordered scale. Give the arm with the largest advantage, or the first if none is above 0. The
    rule itself has hundreds of faint terms, so this is its closest short form in the `trial` that
    it was fitted to. Also returned is the share to whom the printed numbers and the rule give the
    same arm, among the patients who have every value that is needed.
    """
    losses = rule.fitted.predict(rule.features(trial.predictors).to_numpy())
    page, model = _Page(rule, trial), rule.fitted.model
    lines = [(Factor(k, "line"),) for k in range(page.width)]
    shapes = model.terms if isinstance(model, Formula) and not model.additive else []
    printed = {
        page.text(term): term for term in map(page.as_printed, [*lines, *filter(None, shapes)])
    }
    basis = pd.DataFrame(evaluate([*printed.values()], page.filled), columns=[*printed])
    advantages = zip(rule.arms[1:], (losses[:, :1] - losses[:, 1:]).T, strict=True)
    weights = {arm: _short_fit(basis, advantage, losses.std()) for arm, advantage in advantages}
    used = dict.fromkeys(term for each in weights.values() for term in each.index[:-1])
    table = pd.DataFrame(weights, [*used, "(constant)"]).fillna(0).rename_axis("term")

    terms = [printed[text] for text in used]
    needed = [factor.column for term in terms for factor in term]
    complete = np.isfinite(page.columns[:, needed]).all(axis=1)
    sums = evaluate([*terms, ()], page.columns[complete]) @ table.to_numpy()
    by_hand = np.argmax(np.c_[np.zeros(len(sums)), sums], axis=1)
    return table, float(pd.Series(by_hand == rule.fitted.choose(losses)[complete]).mean())


def rule_tree(trial: Trial, seed: int = 0) -> pd.DataFrame:
    """The `simple` pipeline's tree, fitted to all patients: a row per leaf."""
    rule, rows = fit_rule(trial, "simple", seed), []
    page, X = _Page(rule, trial), rule.features(trial.predictors).to_numpy()
    assert isinstance(rule.fitted.model, Formula)
    leaves = rule.fitted.model.terms
    for leaf, members in zip(leaves, evaluate(leaves, X).T == 1, strict=True):
        conditions = " and ".join(map(page.condition, page.as_printed(leaf))) or "everyone"
        losses = rule.fitted.predict(X[members][:1])
        arm = rule.arms[rule.fitted.choose(losses)[0]]
        rows.append((conditions, arm, members.sum(), np.diff(np.sort(losses[0]))[0]))
    return pd.DataFrame(rows, columns=["if", "give", "patients", "predicted advantage"])


def rule_scores(trial: Trial, texts: list[str]) -> pd.DataFrame:
    """The score of every level of each ordered scale that these terms or conditions name."""
    rows = [
        (column.name, level, score)
        for column in trial.codebook
        if any(f"score of {_isolated(column.term())}" in text for text in texts)
        for score, level in enumerate(column.levels)
    ]
    return pd.DataFrame(rows, columns=["scale", "level", "score"])


def _short_fit(basis: pd.DataFrame, advantage: np.ndarray, spread: float) -> pd.Series:
    """Rounded weights for the few columns that explain most, and then for the constant."""
    basis, centred = basis.loc[:, basis.std() > 1e-9], advantage - advantage.mean()
    chosen = basis.columns[:0]
    if centred.std() > 1e-9 * spread and basis.shape[1]:
        standard = ((basis - basis.mean()) / basis.std(ddof=0)).to_numpy() / np.sqrt(len(basis))
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):  # An exact fit.
            most = min(MAX_TERMS, basis.shape[1])
            path = orthogonal_mp(standard, centred, n_nonzero_coefs=most, return_path=True)
        path = path.reshape(basis.shape[1], -1)
        enough = (centred[:, None] - standard @ path).var(axis=0) < UNEXPLAINED * centred.var()
        slopes = pd.Series(path[:, enough.argmax() if enough.any() else -1], basis.columns)
        chosen = slopes[slopes != 0].abs().sort_values(ascending=False).index
    design = basis[chosen].assign(**{"(constant)": 1.0})
    weights = pd.Series(np.linalg.lstsq(design, advantage)[0], design.columns)
    return weights.map("{:.4g}".format).astype(float)


class _Page:
    """The columns that a reader has: each predictor as recorded, and then each as it is logged."""

    def __init__(self, rule: Rule, trial: Trial) -> None:
        coding, raw = rule.fitted.preprocessor, trial.codebook.encode(trial.predictors)
        if not isinstance(coding, Coding) or isinstance(coding, ChainedCoding):
            coding = Features(trial.codebook, logs=False)
            coding.fit_transform(raw)
        self.coding, self.width, self.recorded = coding, len(coding.source_), coding.recorded(raw)
        # A stray zero in a logged column counts as its lower limit.
        stray = np.fmin.reduce(self.recorded) + coding.shift_ <= 0
        self.floor = np.where(stray, coding.limits_[0], -np.inf)
        self.columns = np.hstack([self.recorded, coding.logged(self.recorded.clip(self.floor))])
        standard = coding.transform(raw)
        own = [coding.in_own_units(k, standard[:, k]) for k in range(self.width)]
        stand_ins = np.column_stack([*own, standard * coding.scale_ + coding.mean_])
        self.filled = np.where(np.isnan(self.columns), stand_ins, self.columns)

    def as_printed(self, term: Term) -> Term:
        """A term of the rule, in these columns and with the numbers that are printed."""
        factors = []
        for k, how, at in term:
            if how == "smooth":  # A reader gets a sharp step in its place, at a round number.
                values = self.recorded[:, k]
                digits = 1 - math.floor(math.log10(np.nanstd(values) * 3))
                factors.append(Factor(k, "above", round(self.coding.in_own_units(k, at), digits)))
            elif how in ("above", "below"):
                factors.append(Factor(k, how, plain_cut(self.coding, self.recorded, k, at)))
            else:
                centred = len(term) > 1 or how == "size"
                centre = float(f"{self.coding.mean_[k]:.3g}") if centred else 0
                factors.append(Factor(self.width + k, how, centre))
        return tuple(factors)

    def text(self, term: Term) -> str:
        texts = []
        for factor in term:
            k, how, at = factor
            if how in ("above", "below"):
                texts.append(f"[{self.condition(factor)}]")
                continue
            text = self._logged_name(k - self.width)
            if at:
                text += f" {'−' if at > 0 else '+'} {_digits(abs(at))}"
            texts.append(f"|{text}|" if how == "size" else f"({text})" if at else text)
        return " × ".join(texts)

    def condition(self, factor: Factor) -> str:
        k, how, at = factor
        if self.coding.dimensional_[k]:
            return f"{self._name(k)} {'>' if how == 'above' else '≤'} {_digits(at)}"
        column, level = self.coding.codebook.columns[self.coding.source_[k]], self.coding.level_[k]
        name = _isolated(column.term())
        if level == np.inf:
            return f"{name} is {'missing' if how == 'above' else 'known'}"
        value = column.term(level).removeprefix(f"{column.term()} = ")
        return f"{name} {'=' if how == 'above' else '≠'} {_isolated(value)}"

    def _name(self, k: int) -> str:
        column = self.coding.codebook.columns[self.coding.source_[k]]
        name = _isolated(column.term())
        return f"score of {name}" if column.kind == "ordered" else name

    def _logged_name(self, k: int) -> str:
        if not self.coding.dimensional_[k]:
            return f"[{self.condition(Factor(k, 'above'))}]"
        name, shift = self._name(k), self.coding.shift_[k]
        if np.isfinite(self.floor[k]):
            name = f"max({name}, {_digits(self.floor[k])})"
        if np.isnan(shift):
            return name
        return f"ln({name} + {_digits(shift)})" if shift else f"ln({name})"


def _digits(value: float) -> str:
    text = np.format_float_positional(value, precision=12, fractional=False, trim="-")
    return text.replace("-", "−")


def _isolated(text: str) -> str:
    """Without Unicode's isolates, a right-to-left name would turn a subtraction round."""
    right_to_left = any(unicodedata.bidirectional(letter) in ("R", "AL") for letter in text)
    return f"\u2068{text}\u2069" if right_to_left else text
