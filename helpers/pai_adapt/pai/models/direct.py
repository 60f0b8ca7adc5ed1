"""The direct model: learn the advantage itself, as an R-learner (Nie and Wager 2021)."""

from typing import Self

import numpy as np

from pai_adapt.pai.models import bayes
from pai_adapt.pai.models.base import Model, Sample

STEP_QUANTILES = (0.2, 0.35, 0.5, 0.65, 0.8)
# A predictor's prior weight, shared among its straight line, its V shape and its steps.
LINE_WEIGHT, BEND_WEIGHT, STEPS_WEIGHT = 0.55, 0.1, 0.35
# The share of the prior on moderators that goes to predictors found to be prognostic.
PROGNOSTIC_WEIGHT = 0.4
# Below this log Bayes factor the rule gives everyone the best arm. It is under 0 because a missed
# moderator costs patients more than a switch between two equally good arms does.
MIN_EVIDENCE = -1.75


class DirectModel(Model):
    """One prognostic model for all arms, then a model of its residuals on arm × predictors.

    Both are additive in lines, V shapes and steps, shrunk by `bayes.average_regression`.
    The average effect is not shrunk.

    Attributes
    ----------
    used_ : ndarray of bool, arms × predictors
        The predictors more likely than not to stand out, as prognostic or as moderators.
    evidence_ : float
        The log Bayes factor for effects that differ between patients.
    """

    description = (
        "A prognostic model for all arms was fitted, and its residuals were regressed on centred "
        "treatment × predictors (an R-learner; Nie and Wager 2021). Both were additive models "
        "with Bayesian shrinkage, and the average treatment effect was not shrunk."
    )

    @property
    def inputs_(self) -> np.ndarray:
        return np.ones_like(self.moderators_)

    def fit(self, sample: Sample, selected: None = None) -> Self:
        terms = self._fit_terms(sample)
        n, n_arms = len(terms), sample.n_arms
        received = np.eye(n_arms)[sample.arm]
        rest_share = 1 - sample.propensity.mean(axis=0)
        # Each arm is set against the rest. With two arms, one contrast mirrors the other.
        contrasts = (received - sample.propensity).T[: 1 if n_arms == 2 else n_arms]
        moderation = [_Problem(terms, weights, sample.X.shape[1]) for weights in contrasts]
        prognosis = _Problem(terms, np.ones(n), sample.X.shape[1])

        self.slopes_ = np.zeros((n_arms, terms.shape[1]))
        self.intercepts_ = sample.y @ received / received.sum(axis=0)
        noise = sample.y.var()
        # The second pass refits each part knowing the other, and with a better noise estimate.
        for _ in range(2):
            arm_effect = (
                self.intercepts_[sample.arm] + (terms @ self.slopes_.T)[range(n), sample.arm]
            )
            shared = prognosis.solve(sample.y - arm_effect, noise, self.prior_)
            residuals = sample.y - terms @ shared.slopes
            residuals -= residuals.mean()
            prior = self._moderator_prior(shared.inclusion)
            effects = [problem.solve(residuals, noise, prior) for problem in moderation]
            self.evidence_ = max(effect.evidence for effect in effects)
            varies = self.evidence_ > MIN_EVIDENCE + np.log(len(effects))
            advantage = varies * np.array([effect.slopes for effect in effects])
            if n_arms == 2:
                advantage = np.vstack([advantage, -advantage])
            self.slopes_ = rest_share[:, None] * advantage
            left = sample.y[:, None] - terms @ (shared.slopes + self.slopes_).T
            self.intercepts_ = np.average(left, axis=0, weights=received / sample.propensity)
            noise = (left - self.intercepts_)[range(n), sample.arm].var()

        self.slopes_ += shared.slopes
        inclusion = varies * np.max([effect.inclusion for effect in effects], axis=0)
        self.moderators_ = self._by_predictor(inclusion) > 0.5
        prognostic = self._by_predictor(shared.inclusion) > 0.5
        self.used_ = np.tile(prognostic | self.moderators_, (n_arms, 1))
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        slopes = self.slopes_ / self.scale_
        return self.intercepts_ - slopes @ self.mean_ + self._terms(X) @ slopes.T

    def _fit_terms(self, sample: Sample) -> np.ndarray:
        """Choose the terms and their prior weights, and return them standardised."""
        self.curved_ = np.flatnonzero(sample.dimensional)
        self.cuts_ = np.quantile(sample.X, STEP_QUANTILES, axis=0)[:, self.curved_]
        lines = np.arange(sample.X.shape[1])
        self.owner_ = np.concatenate([lines, np.tile(self.curved_, 1 + len(STEP_QUANTILES))])
        self.prior_ = np.concatenate(
            [
                np.where(sample.dimensional, LINE_WEIGHT, 1.0),
                np.full(len(self.curved_), BEND_WEIGHT),
                np.full(self.cuts_.size, STEPS_WEIGHT / len(STEP_QUANTILES)),
            ]
        ) / max(len(lines), 1)
        terms = self._terms(sample.X)
        self.mean_ = terms.mean(axis=0)
        terms -= self.mean_
        sd = np.sqrt(np.einsum("ij,ij->j", terms, terms) / len(terms))
        self.scale_ = np.where(sd > 1e-9, sd, 1.0)
        terms /= self.scale_
        return terms

    def _terms(self, X: np.ndarray) -> np.ndarray:
        curved = X[:, self.curved_]
        # The margin keeps a value tied with a cut on one side, whatever the rounding.
        return np.hstack([X, np.abs(curved), *(curved > cut + 1e-9 for cut in self.cuts_)])

    def _by_predictor(self, values: np.ndarray) -> np.ndarray:
        return np.bincount(self.owner_, values)

    def _moderator_prior(self, prognostic_inclusion: np.ndarray) -> np.ndarray:
        """A moderator usually shifts the average outcome too, so prognostic ones count more."""
        favoured = self.prior_ * (self._by_predictor(prognostic_inclusion)[self.owner_] + 1e-9)
        return (1 - PROGNOSTIC_WEIGHT) * self.prior_ + PROGNOSTIC_WEIGHT * favoured / favoured.sum()


class _Problem:
    """A regression on weights × terms, beside an unpenalised coefficient on the weights."""

    def __init__(self, terms: np.ndarray, weights: np.ndarray, n_linear: int) -> None:
        self.terms, self.n_linear = terms, n_linear
        self.scale = np.sqrt(np.mean(weights**2))
        self.weights = weights / self.scale
        self.overlap = self.weights**2 @ terms / len(terms)
        weighted = terms * self.weights[:, None]
        self.gram = weighted.T @ weighted - len(terms) * np.outer(self.overlap, self.overlap)

    def solve(self, y: np.ndarray, noise: float, prior: np.ndarray) -> bayes.Posterior:
        if not self.n_linear:
            return bayes.Posterior(prior, prior, 0.0)
        moments = (self.weights * y) @ self.terms - self.overlap * (self.weights @ y)
        # The floor covers an outcome that the arm or a predictor fixes exactly.
        variance = max(y.var(), 1e-12)
        fit = bayes.average_regression(
            self.gram,
            moments,
            max(noise, 1e-4 * variance),
            variance * np.array(bayes.DENSE_SHARES) / self.n_linear,
            variance * np.array(bayes.SINGLE_SHARES),
            prior,
            self.n_linear,
        )
        return bayes.Posterior(fit.slopes / self.scale, fit.inclusion, fit.evidence)
