"""A rule that fits on a card: a small tree that imitates the direct model."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from pai_adapt.pai.models.base import Model, Sample
from pai_adapt.pai.models.direct import DirectModel
from pai_adapt.pai.models.features import Features
from pai_adapt.pai.models.formula import evaluate
from pai_adapt.pai.models.terms import Factor, Term

MAX_LEAVES, LEAST_SHARE = 4, 0.03


@dataclass
class SimpleModel(Model):
    """The tree sorts patients by their best arm, each weighted by how much the choice matters."""

    preprocessing = Features
    additive = False
    imitates_direct = True
    bounds_description = DirectModel.bounds_description

    @property
    def description(self) -> str:
        return (
            f"{DirectModel().description} A tree of at most {MAX_LEAVES} leaves was then fitted to "
            "the predicted benefits."
        )

    def fit(self, sample: Sample, selected: np.ndarray) -> Self:
        """`selected` holds the teacher's predicted losses, costs included."""
        from sklearn.tree import DecisionTreeClassifier

        X, best, stakes = sample.X, selected.argmin(axis=1), np.ptp(selected, axis=1) + 1e-9
        self.leaves_: list[Term] = [()]
        if np.ptp(best) and X.size:
            least = max(5, round(LEAST_SHARE * len(X)))
            tree = DecisionTreeClassifier(
                max_leaf_nodes=MAX_LEAVES, min_samples_leaf=least, random_state=0
            ).fit(X, best, stakes)
            self.leaves_ = list(_leaves(tree.tree_, X, tree.predict(X)))
        members = evaluate(self.leaves_, X).T == 1
        self.predicted_ = np.array([selected[rows].mean(axis=0) for rows in members]) - sample.cost
        split = [factor.column for leaf in self.leaves_ for factor in leaf]
        self.moderators_ = np.isin(np.arange(X.shape[1]), split)
        self.used_ = np.tile(self.moderators_, (sample.n_arms, 1))
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return evaluate(self.leaves_, X) @ self.predicted_


def _leaves(
    nodes: Any, X: np.ndarray, advice: np.ndarray, node: int = 0, path: Term = ()
) -> Iterator[Term]:
    """The conditions of each leaf under a node. A split that changes no advice is not made."""
    if nodes.children_left[node] < 0 or not np.ptp(advice[evaluate([path], X)[:, 0] == 1]):
        yield path
        return
    column, cut = int(nodes.feature[node]), float(nodes.threshold[node])
    below, above = Factor(column, "below", cut), Factor(column, "above", cut)
    yield from _leaves(nodes, X, advice, nodes.children_left[node], (*path, below))
    yield from _leaves(nodes, X, advice, nodes.children_right[node], (*path, above))
