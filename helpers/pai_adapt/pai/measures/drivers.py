"""What the recommendations rest on. These describe the fitted models, not causes."""

import warnings

import numpy as np
import pandas as pd

from pai_adapt.errors import require_count, require_extra
from pai_adapt.pai.result import PaiResult
from pai_adapt.pai.rule import Rule

SHAP_BACKGROUND = 50
BASE = "(base value)"


def driver_table(result: PaiResult) -> pd.DataFrame:
    """How often each predictor was selected over the folds, and its mean weight.

    `target` is an arm's predicted outcome, or an arm's advantage over the first arm. A weight is
    the slope of that target, in outcome units per SD of the predictor, indicators included.
    A fold that did not use the predictor counts as 0. Folds overlap, so `weight_sd` shows
    stability and is not a standard error.

    A model can lean on a predictor that moderates nothing, and drop one that does. So the rows of
    an advantage are ranked by `p`, from `result.modifiers`. Their `selected` is NaN for the
    advanced pipeline, which selects for prognosis alone.

    Examples
    --------
    >>> from pai_adapt import evaluate_pai, simulate_trial
    >>> trial = simulate_trial((400, 400), individual_sd=6, n_predictors=12).trial
    >>> table = driver_table(evaluate_pai(trial, repeats=1, n_jobs=1))
    >>> sorted(table[table["target"] == "advantage of B over A"]["predictor"][:2])
    ['age', 'asi']
    """
    trial, fits = result.trial, result.fits
    tested = result.modifiers["p"].rename(str)
    owners = {
        name: name if name in tested else name.partition(" = ")[0]
        for fit in fits
        for name in fit.features
    }
    owners |= {name: name for name in tested.index.difference(list(owners.values()))}
    names = pd.Index(owners)
    targets = _targets(trial.arms)
    selected, weights = np.zeros((2, len(fits), len(targets), len(names)))
    for number, fit in enumerate(fits):
        where = names.get_indexer(fit.features)
        moderators = np.tile(fit.moderators, (len(trial.arms) - 1, 1))
        selected[number][:, where] = np.vstack([fit.used, moderators])
        weights[number][:, where] = _with_advantages(fit.weights.T, trial.sign).T
    values = {
        "selected": selected.mean(axis=0),
        "weight": weights.mean(axis=0),
        "weight_sd": weights.std(axis=0),
    }
    index = pd.MultiIndex.from_product([targets, names], names=["target", "predictor"])
    table = pd.DataFrame({name: array.ravel() for name, array in values.items()}, index)
    p = tested.reindex(list(owners.values())).to_numpy(float)
    table["p"] = np.concatenate([p * (np.nan if target in trial.arms else 1) for target in targets])
    by_target = np.arange(len(targets)).repeat(len(names))
    order = np.lexsort((-table["weight"].abs(), table["p"].fillna(1), by_target))
    return table.iloc[order].reset_index()


def shap_values(
    rule: Rule, patients: pd.DataFrame, most: int = 200, seed: int = 0
) -> dict[str, pd.DataFrame]:
    """SHAP values, patients × predictors, for each arm's prediction and each advantage.

    Needs the `shap` extra. At most `most` patients, drawn at random, are explained. With its
    last column, the base value, a row adds up to the prediction.

    Examples
    --------
    >>> from pai_adapt import fit_rule, simulate_trial
    >>> simulated = simulate_trial((100, 100), n_predictors=6)
    >>> list(shap_values(fit_rule(simulated.trial, "advanced"), simulated.table, most=5))
    ['A', 'B', 'advantage of B over A']
    """
    require_extra("shap", "shap")
    with warnings.catch_warnings(action="ignore"):  # About notebook widgets and colour maps.
        import shap

    require_count(most, "most", 1, 100_000)
    drawn = patients.sample(frac=1, random_state=seed)[: max(most, SHAP_BACKGROUND)]
    X, names = rule.features(drawn).to_numpy(), rule.fitted.preprocessor.features_

    def predict(rows: np.ndarray) -> np.ndarray:
        return _with_advantages(rule.fitted.predict(rows) - rule.fitted.cost, rule.sign)

    # One permutation and its reverse are exact for additive models; others get more.
    rounds = 1 if rule.fitted.model.additive else 3
    explainer = shap.PermutationExplainer(
        predict, X[:SHAP_BACKGROUND], feature_names=names, seed=seed
    )
    explained = explainer(X[:most], max_evals=rounds * (2 * len(names) + 1), silent=True)
    return {
        target: pd.DataFrame(explained.values[..., k], drawn.index[:most], names).assign(
            **{BASE: explained.base_values[:, k]}
        )
        for k, target in enumerate(_targets(rule.arms))
    }


def _targets(arms: list[str]) -> list[str]:
    return [*arms, *(f"advantage of {arm} over {arms[0]}" for arm in arms[1:])]


def _with_advantages(losses: np.ndarray, sign: int) -> np.ndarray:
    return np.hstack([sign * losses, losses[:, :1] - losses[:, 1:]])
