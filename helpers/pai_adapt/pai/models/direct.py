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
    bounds_description = "The link was logistic."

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

    def fit(self, sample: Sample, selected: None = None) -> Self:
        """Fit the prognosis and the benefit in turn, each knowing the other."""
        self.bounds_, y = sample.bounds, sample.y
        if self.logistic_:
            y = (y - self.bounds_[0]) / np.ptp(self.bounds_)
        design = Design(sample.X, sample.features, y if self.logistic_ else None)
        received = np.eye(sample.n_arms)[sample.arm]
        contrasts, self.mixing_ = _contrasts(received, sample.propensity)
        self.gaps_, self.intercepts_ = design.gaps, self._arm_means(y, received)
        self.benefits_: list[Part] = []

        prognosis, effect = np.zeros(len(y)), self.intercepts_[sample.arm]
        working = Working(y, self.logistic_, effect)
        for search in working.passes(2):
            target, precision = working.step(prognosis + effect, prognosis)
            prognosis = self._fit_prognosis(design, target - effect, precision, search)

            target, precision = working.step(prognosis + effect, prognosis)
            self._fit_benefits(design, target - prognosis, precision, contrasts, search)
            varying = (self._varying(design.Z) * received).sum(axis=1)

            # What is still unexplained gives each arm's level, with no shrinkage.
            weights = received / sample.propensity * (precision[:, None] if self.logistic_ else 1)
            self.intercepts_ = (target - prognosis - varying) @ weights / weights.sum(axis=0)
            effect = self.intercepts_[sample.arm] + varying
            working.note(prognosis + effect)

        every, predictors = len(design.Z), slice(sample.X.shape[1])
        moderating = np.max([part.by_column(every) for part in self.benefits_], axis=0)
        self.moderators_ = self.belief_ * moderating[predictors] > 0.5
        prognostic = self.prognosis_.by_column(every)[predictors] > 0.5
        self.used_ = np.tile(prognostic | self.moderators_, (sample.n_arms, 1))
        return self

    def _arm_means(self, y: np.ndarray, received: np.ndarray) -> np.ndarray:
        totals, sizes = y @ received, received.sum(axis=0)
        if not self.logistic_:
            return totals / sizes
        # Stand-ins for missing outcomes can add up to less than no event.
        return logit((totals.clip(0, sizes) + 0.5) / (sizes + 1))

    def _fit_prognosis(
        self, design: Design, y: np.ndarray, precision: np.ndarray, search: bool
    ) -> np.ndarray:
        """Each patient's prognosis. Standardised, it becomes the design's last column."""
        earlier = self.prognosis_ if self.benefits_ else None  # The first pass has neither part.
        self.prognosis_: Part = design.solve(
            y, precision, np.ones(len(y)), MAIN_SHARES, design.weight, earlier, search
        )
        prognosis = self.prognosis_(design.Z)
        self.risk_ = np.array([prognosis.mean(), max(prognosis.std(), 1e-9)])
        design.Z[-1] = (prognosis - self.risk_[0]) / self.risk_[1]
        return prognosis

    def _fit_benefits(
        self,
        design: Design,
        residuals: np.ndarray,
        precision: np.ndarray,
        contrasts: np.ndarray,
        search: bool,
    ) -> None:
        """A part for each contrast, and the `belief_` that effects differ at all."""
        prior = _moderator_prior(design.weight, self.prognosis_.by_column(len(design.Z)))
        centred = residuals - np.average(residuals, weights=precision)
        self.benefits_ = [
            design.solve(centred, precision, contrast, BENEFIT_SHARES, prior, earlier, search)
            for contrast, earlier in zip_longest(contrasts, self.benefits_)
        ]
        evidence = max(part.evidence for part in self.benefits_) - np.log(len(contrasts))
        belief = expit(evidence + PRIOR_ODDS)
        self.belief_ = belief if belief > LEAST_BELIEF else 0.0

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


def _contrasts(received: np.ndarray, propensity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each arm against the rest; and arms × contrasts, which turns their effects into the arms'."""
    contrasts, mixing = (received - propensity).T, np.diag(1 - propensity.mean(axis=0))
    if len(contrasts) == 2:  # The second mirrors the first.
        return contrasts[:1], mixing @ [[1], [-1]]
    return contrasts, mixing


def _moderator_prior(weight: np.ndarray, prognostic: np.ndarray) -> np.ndarray:
    """A moderator usually shifts the average outcome too, so prognostic ones count more."""
    favoured = weight * (prognostic.clip(max=1) + 1e-9)
    total = max(favoured.sum(), 1e-300)
    prior = (1 - PROGNOSTIC_WEIGHT) * weight + PROGNOSTIC_WEIGHT * favoured / total
    return np.append(prior[:-1], RISK_WEIGHT)
