"""The direct model: learn the advantage itself, as an R-learner (Nie and Wager 2021)."""

from dataclasses import dataclass
from itertools import zip_longest
from typing import Self

import numpy as np
from scipy.special import expit, logit

from pai_adapt.pai.models.base import Model, Sample
from pai_adapt.pai.models.features import Features
from pai_adapt.pai.models.regression import MAIN_SHARES, Design, Part, Working, with_gaps

# Like `MAIN_SHARES`, but moderators are weaker.
BENEFIT_SHARES = np.array(
    [
        *[(lines, 0, 0) for lines in (0, 0.015, 0.04, 0.1)],
        *[(0, levels, 0) for levels in (0.04, 0.1)],
        (0.03, 0.03, 0),
        (0, 0, 0.09),
    ]
)
# The shares of the prior on moderators that go to prognostic predictors, and to baseline risk.
PROGNOSTIC_WEIGHT, RISK_WEIGHT = 0.3, 0.1
# The prior log odds that effects differ. They are high because a missed moderator costs patients
# more than a switch between equally good arms does. Below the least belief, nothing moderates.
PRIOR_ODDS, LEAST_BELIEF = 2.2, 0.4


@dataclass
class DirectModel(Model):
    """One prognostic model for all arms, then a model of its residuals on arm × predictors.

    The prognosis is itself offered as a moderator. The average effect is not shrunk. A bounded
    outcome is modelled on the log-odds scale.
    """

    preprocessing = Features
    additive = False

    @property
    def description(self) -> str:
        return (
            "A prognostic model for all arms was fitted, and its residuals were regressed on "
            "centred treatment × predictors (an R-learner; Nie and Wager 2021). Both models held "
            "lines, bends, steps and pairs of predictors under Bayesian shrinkage. For the "
            "benefit, baseline risk, three conditions at once and a smooth surface were further "
            "candidates. The average treatment effect was not shrunk."
        )

    @property
    def inputs_(self) -> np.ndarray:
        return np.ones_like(self.moderators_)

    def link(self, bounds: tuple[float, float]) -> str:
        return "The link was logistic." * bool(np.isfinite(bounds).all())

    def fit(self, sample: Sample, selected: None = None) -> Self:
        (n, width), n_arms, self.bounds_ = sample.X.shape, sample.n_arms, sample.bounds
        logistic, received = self.logistic_, np.eye(n_arms)[sample.arm]
        y = (sample.y - self.bounds_[0]) / np.ptp(self.bounds_) if logistic else sample.y
        design = Design(sample.X, sample.features, y if logistic else None)
        Z, self.gaps_ = design.Z, design.gaps
        # Each arm is set against the rest. With two arms, one contrast mirrors the other.
        contrasts = (received - sample.propensity).T[: 1 if n_arms == 2 else n_arms]
        self.mixing_ = np.diag(1 - sample.propensity.mean(axis=0))
        if n_arms == 2:
            self.mixing_ = self.mixing_ @ [[1], [-1]]

        totals, sizes = y @ received, received.sum(axis=0)
        self.intercepts_ = totals / sizes
        if logistic:  # Stand-ins for missing outcomes can add up to less than no event.
            self.intercepts_ = logit((totals.clip(0, sizes) + 0.5) / (sizes + 1))
        shared, effect = np.zeros(n), self.intercepts_[sample.arm]
        prognosis: Part | None = None
        self.benefits_: list[Part] = []
        # Each pass refits each part knowing the other, and with better weights.
        working = Working(y, logistic, effect)
        for search in working.passes(2):
            target, precision = working(shared + effect, shared)
            prognosis = design.solve(
                target - effect,
                precision,
                np.ones(n),
                MAIN_SHARES,
                design.weight,
                prognosis,
                search,
            )
            self.prognosis_, shared = prognosis, prognosis(Z)
            self.risk_ = np.array([shared.mean(), max(shared.std(), 1e-9)])
            Z[-1], prognostic = (
                (shared - self.risk_[0]) / self.risk_[1],
                prognosis.by_column(len(Z)),
            )
            prior = _moderator_prior(design.weight, prognostic)

            target, precision = working(shared + effect, shared)
            left = target - shared - np.average(target - shared, weights=precision)
            self.benefits_ = [
                design.solve(left, precision, contrast, BENEFIT_SHARES, prior, earlier, search)
                for contrast, earlier in zip_longest(contrasts, self.benefits_)
            ]
            evidence = max(part.evidence for part in self.benefits_) - np.log(len(contrasts))
            self.belief_ = expit(evidence + PRIOR_ODDS) * (
                expit(evidence + PRIOR_ODDS) > LEAST_BELIEF
            )
            varying = (self._varying(Z) * received).sum(axis=1)
            share = received / sample.propensity * (precision[:, None] if logistic else 1)
            self.intercepts_ = (target - shared - varying) @ share / share.sum(axis=0)
            effect = self.intercepts_[sample.arm] + varying
            working.note(shared + effect)

        inclusion = np.max([part.by_column(len(Z)) for part in self.benefits_], axis=0)
        self.moderators_ = self.belief_ * inclusion[:width] > 0.5
        self.used_ = np.tile((prognostic[:width] > 0.5) | self.moderators_, (n_arms, 1))
        return self

    @property
    def logistic_(self) -> bool:
        return bool(np.isfinite(self.bounds_).all())

    def predict(self, X: np.ndarray) -> np.ndarray:
        Z = with_gaps(X, self.gaps_)
        shared = self.prognosis_(Z)
        Z[-1] = (shared - self.risk_[0]) / self.risk_[1]
        linear = shared[:, None] + self.intercepts_ + self._varying(Z)
        return self.bounds_[0] + np.ptp(self.bounds_) * expit(linear) if self.logistic_ else linear

    def _varying(self, Z: np.ndarray) -> np.ndarray:
        return self.belief_ * (self.mixing_ @ [part(Z) for part in self.benefits_]).T


def _moderator_prior(weight: np.ndarray, prognostic: np.ndarray) -> np.ndarray:
    """A moderator usually shifts the average outcome too, so prognostic ones count more."""
    favoured = weight * (prognostic.clip(max=1) + 1e-9)
    prior = (1 - PROGNOSTIC_WEIGHT) * weight + PROGNOSTIC_WEIGHT * favoured / max(
        favoured.sum(), 1e-300
    )
    return np.append(prior[:-1], RISK_WEIGHT)
