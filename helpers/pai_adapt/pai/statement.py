"""A rule in a form that a reader can apply by hand: a short equation, or a tree."""

import warnings
from collections.abc import Iterator

import numpy as np
import pandas as pd
from sklearn.linear_model import orthogonal_mp

from pai_adapt.pai.models import terms
from pai_adapt.pai.models.features import Features
from pai_adapt.pai.rule import Rule, fit_rule
from pai_adapt.pai.trial import Trial

MAX_TERMS, UNEXPLAINED = 12, 0.005


def rule_equation(rule: Rule, trial: Trial) -> tuple[pd.DataFrame, float]:
    """Each arm's advantage over the first, net of costs, as a weighted sum of a few terms.

    A term in square brackets is 1 if it is true and 0 if not. Give the arm with the largest
    advantage, or the first if none is above 0. The fitted model has hundreds of faint terms, so
    this is its closest short form in the `trial` that it was fitted to. Also returned is the share
    of those patients to whom both give the same arm.
    """
    features, raw = Features(trial.codebook), trial.arrays().raw
    X = features.fit_transform(raw)
    losses = rule.fitted.predict(rule.features(trial.predictors).to_numpy())
    basis = pd.DataFrame(
        dict(_candidates(features, raw, X, rule.fitted.model.shapes_)), range(len(X))
    )
    basis = basis.loc[:, basis.std() > 1e-9]
    standard = ((basis - basis.mean()) / basis.std(ddof=0)).to_numpy() / np.sqrt(len(X))
    weights = {}
    for arm, advantage in zip(rule.arms[1:], (losses[:, :1] - losses[:, 1:]).T, strict=True):
        chosen, centred = basis.columns[:0], advantage - advantage.mean()
        if centred.std() > 1e-9 * losses.std() and basis.shape[1]:
            with warnings.catch_warnings(
                action="ignore", category=RuntimeWarning
            ):  # It fitted exactly.
                path = orthogonal_mp(
                    standard,
                    centred,
                    n_nonzero_coefs=min(MAX_TERMS, basis.shape[1]),
                    return_path=True,
                ).reshape(basis.shape[1], -1)
            enough = (centred[:, None] - standard @ path).var(axis=0) < UNEXPLAINED * centred.var()
            slopes = pd.Series(path[:, enough.argmax() if enough.any() else -1], basis.columns)
            chosen = slopes[slopes != 0].abs().sort_values(ascending=False).index
        design = basis[chosen].assign(**{"(constant)": 1.0})
        weights[arm] = (
            pd.Series(np.linalg.lstsq(design, advantage)[0], design.columns)
            .map("{:.4g}".format)
            .astype(float)
        )
    table = pd.DataFrame(
        weights, dict.fromkeys(term for each in weights.values() for term in each.index)
    ).fillna(0)
    scores = np.column_stack(
        [np.zeros(len(X)), basis.assign(**{"(constant)": 1.0})[table.index] @ table]
    )
    return table.rename_axis("term"), float(
        np.mean(scores.argmax(axis=1) == rule.fitted.choose(losses))
    )


def rule_tree(trial: Trial, seed: int = 0) -> pd.DataFrame:
    """The `simple` pipeline's tree, fitted to all patients: a row per leaf."""
    rule, rows = fit_rule(trial, "simple", seed), []
    features, X = rule.fitted.preprocessor, rule.features(trial.predictors).to_numpy()
    assert isinstance(features, Features)
    for leaf in vars(rule.fitted.model)["leaves_"]:
        conditions = (
            " and ".join(features.condition(*each) for each in leaf.conditions) or "everyone"
        )
        members = X[leaf.holds(X)]
        losses = rule.fitted.predict(members[:1])
        arm = rule.arms[rule.fitted.choose(losses)[0]]
        rows.append((conditions, arm, len(members), np.diff(np.sort(losses[0]))[0]))
    return pd.DataFrame(rows, columns=["if", "give", "patients", "predicted advantage"])


def _candidates(
    features: Features, raw: np.ndarray, X: np.ndarray, shapes: np.ndarray
) -> Iterator[tuple[str, np.ndarray]]:
    """Each term's text and values, in the predictors' own units."""
    values = np.where(
        np.isnan(recorded := features.unscaled(raw)), X * features.scale_ + features.mean_, recorded
    )

    def factor(k: int, how: float, cut: float) -> tuple[str, np.ndarray]:
        name, centre = features.spelt(k), float(f"{features.mean_[k]:.3g}")
        centred = f"{name} {'−' if centre >= 0 else '+'} {abs(centre):g}"
        if how >= terms.ABOVE:
            return f"[{features.condition(k, how == terms.ABOVE, cut)}]", (X[:, k] > cut) == (
                how == terms.ABOVE
            )
        if how == terms.SIZE:
            return f"|{centred}|", np.abs(values[:, k] - centre)
        return f"({centred})", values[:, k] - centre

    yield from ((features.spelt(k), values[:, k]) for k in range(X.shape[1]))
    # Terms in baseline risk, or in a gap, are made up for by those in the predictors themselves.
    for term in shapes[(shapes[:, [0, 3]] < X.shape[1]).all(axis=1) & ~terms.is_line(shapes)]:
        texts, factors = zip(
            *(
                factor(int(k), how, cut)
                for k, how, cut in term[:6].reshape(2, 3)
                if how != terms.ONE
            ),
            strict=True,
        )
        yield " × ".join(texts), np.prod(factors, axis=0, dtype=float)
