"""A rule that fits on a card: a small tree that imitates the direct model."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from pai_adapt.pai.models.base import Model, Sample
from pai_adapt.pai.models.direct import DirectModel
from pai_adapt.pai.models.features import Features

MAX_LEAVES, LEAST_SHARE = 4, 0.03


@dataclass
class Leaf:
    """Each condition is a column, whether it lies above a cut, and that cut."""

    conditions: list[tuple[int, bool, float]]
    predicted: np.ndarray

    def holds(self, X: np.ndarray) -> np.ndarray:
        return np.all(
            [
                np.ones(len(X), bool),
                *((X[:, k] > cut) == above for k, above, cut in self.conditions),
            ],
            axis=0,
        )


@dataclass
class SimpleModel(Model):
    """The tree sorts patients by their best arm, each weighted by how much the choice matters."""

    preprocessing = Features
    additive = False
    imitates_direct = True

    @property
    def description(self) -> str:
        return (
            f"{DirectModel().description} A tree of at most {MAX_LEAVES} leaves was then fitted to "
            "the predicted benefits."
        )

    def link(self, bounds: tuple[float, float]) -> str:
        return DirectModel().link(bounds)

    def fit(self, sample: Sample, selected: np.ndarray) -> Self:
        """`selected` holds the teacher's predicted losses, costs included."""
        from sklearn.tree import DecisionTreeClassifier

        X, best, stakes = sample.X, selected.argmin(axis=1), np.ptp(selected, axis=1) + 1e-9
        self.leaves_ = [Leaf([], selected.mean(axis=0) - sample.cost)]
        if np.ptp(best) and X.size:
            least = max(5, round(LEAST_SHARE * len(X)))
            tree = DecisionTreeClassifier(
                max_leaf_nodes=MAX_LEAVES, min_samples_leaf=least, random_state=0
            ).fit(X, best, stakes)
            nodes = tree.tree_
            chosen = tree.predict(X)
            pending = [(0, self.leaves_[0])]
            self.leaves_ = []
            while pending:
                node, leaf = pending.pop()
                rows = leaf.holds(X)
                if nodes.children_left[node] < 0 or not np.ptp(
                    chosen[rows]
                ):  # No further split changes the advice.
                    self.leaves_.append(
                        Leaf(leaf.conditions, selected[rows].mean(axis=0) - sample.cost)
                    )
                    continue
                for child, above in [
                    (nodes.children_right[node], True),
                    (nodes.children_left[node], False),
                ]:
                    condition = int(nodes.feature[node]), above, float(nodes.threshold[node])
                    pending.append((child, Leaf([*leaf.conditions, condition], leaf.predicted)))
        split = [k for leaf in self.leaves_ for k, _, _ in leaf.conditions]
        self.moderators_ = np.isin(np.arange(X.shape[1]), split)
        self.used_ = np.tile(self.moderators_, (sample.n_arms, 1))
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        return np.sum([np.outer(leaf.holds(X), leaf.predicted) for leaf in self.leaves_], axis=0)
