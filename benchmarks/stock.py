"""The baselines: the same analyses, put together from stock libraries in the usual way."""

import numpy as np
import pandas as pd
import statsmodels.api as sm
from pai_adapt.pai.models.paper import NET_ALPHAS, RIDGE_ALPHAS
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import RandomForestRegressor
from sklearn.experimental import enable_iterative_imputer  # noqa: F401
from sklearn.feature_selection import SelectFromModel
from sklearn.impute import IterativeImputer, SimpleImputer
from sklearn.linear_model import ElasticNet, Ridge
from sklearn.metrics import pairwise_distances
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler


def prune(similarity: np.ndarray) -> np.ndarray:
    keep = np.ones(len(similarity), dtype=bool)
    np.fill_diagonal(similarity, 0)
    while similarity.max() > 0.75:
        pair = np.unravel_index(similarity.argmax(), similarity.shape)
        drop = max(pair, key=lambda column: similarity[column].sum())
        keep[drop], similarity[drop], similarity[:, drop] = False, 0, 0
    return keep


def preprocess(train: pd.DataFrame, test: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    usable = train.columns[train.isna().mean() <= 0.3]
    discrete = [c for c in usable if train[c].dtype == "category" or train[c].nunique() <= 2]
    numeric = [c for c in usable if c not in discrete]
    encoder = OneHotEncoder(drop="first", sparse_output=False)
    indicators = make_pipeline(SimpleImputer(strategy="most_frequent"), encoder)
    steps = [ColumnTransformer([("n", "passthrough", numeric), ("d", indicators, discrete)])]
    if train[numeric].isna().any(axis=None):
        steps.append(IterativeImputer(sample_posterior=True, skip_complete=True, random_state=0))
    prepare = make_pipeline(*steps, StandardScaler())
    X = prepare.fit_transform(train)
    flags = X[:, len(numeric) :] > 0
    common = np.abs(flags.mean(axis=0) - 0.5) <= 0.4
    keep = np.append(
        prune(np.abs(np.corrcoef(X[:, : len(numeric)].T))),
        prune(1 - pairwise_distances(flags.T, metric="jaccard")) & common,
    )
    return X[:, keep], prepare.transform(test)[:, keep]


def fold(
    predictors: pd.DataFrame, arm: np.ndarray, y: np.ndarray, number: int, variant: str
) -> list:
    """One fold's predictions under each arm."""
    test = np.arange(len(y)) % 5 == number % 5
    X, new = preprocess(predictors[~test], predictors[test])
    arm, y = arm[~test], y[~test]
    if variant == "mixed":

        def design(rows: np.ndarray, contrast: np.ndarray) -> np.ndarray:
            return np.column_stack([np.ones(len(rows)), contrast, rows, rows * contrast[:, None]])

        full = design(X, arm - 0.5)
        kept = np.arange(full.shape[1])
        for threshold in (0.2, 0.1, 0.05):
            kept = kept[(sm.OLS(y, full[:, kept]).fit().pvalues < threshold) | (kept == 0)]
        kept = sorted({1, *kept, *(kept[kept >= 2 + X.shape[1]] - X.shape[1])})
        fit = sm.OLS(y, full[:, kept]).fit()
        return [fit.predict(design(new, np.full(len(new), c))[:, kept]) for c in (-0.5, 0.5)]

    regressor = RandomForestRegressor(min_samples_split=5) if variant == "forest" else Ridge()
    model = make_pipeline(
        StandardScaler(), SelectFromModel(ElasticNet(), threshold="mean"), regressor
    )
    if variant == "tuned":
        grid = {"selectfrommodel__estimator__alpha": NET_ALPHAS, "ridge__alpha": RIDGE_ALPHAS}
        model = GridSearchCV(model, grid, scoring="neg_mean_absolute_error")
    return [model.fit(X[arm == each], y[arm == each]).predict(new) for each in (0, 1)]
