"""Probabilities modelled from the predictors: of receiving an arm, or of staying in the trial."""

import numpy as np
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from pai_adapt.pai.models.preprocess import Preprocessor
from pai_adapt.read.codebook import Codebook
from pai_adapt.read.splits import assign_folds

# A probability is raised to at least this fraction of its arm's overall share.
CLIP_FRACTION = 0.1
# The prior variance of the whole linear predictor, in squared log odds.
PRIOR_VARIANCE = 4.0


def fit_chances(X: np.ndarray, labels: np.ndarray) -> Pipeline | DummyClassifier:
    """A lightly penalised logistic regression; just the shares if there is nothing to fit."""
    if not X.shape[1] or labels.min() == labels.max():
        return DummyClassifier().fit(X, labels)
    # Scaled, so that the penalty does not bear hardest on rare categories.
    model = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    # The weights set the penalty, whose own option scikit-learn is renaming.
    weights = np.full(len(X), PRIOR_VARIANCE / X.shape[1])
    return model.fit(X, labels, logisticregression__sample_weight=weights)


def clip(chances: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Bound the weight that one unlikely patient can get."""
    return np.maximum(chances, CLIP_FRACTION * shares)


def cross_fitted_chances(
    codebook: Codebook, raw: np.ndarray, labels: np.ndarray, clusters: np.ndarray | None, seed: int
) -> np.ndarray:
    """Each row's probability of each label, from a model that did not see the row."""
    fold = assign_folds(labels, clusters, min(5, len(labels)), seed)
    chances = np.zeros((len(labels), labels.max() + 1))
    for test in (fold == number for number in np.unique(fold)):
        preprocessor = Preprocessor(codebook, seed, adjusting=True)
        model = fit_chances(preprocessor.fit_transform(raw[~test]), labels[~test])
        chances[np.ix_(test, model.classes_)] = model.predict_proba(
            preprocessor.transform(raw[test])
        )
    return chances
