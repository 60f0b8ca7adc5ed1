"""A treatment rule fitted to a whole trial, for new patients and for external validation."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pai_adapt.errors import InputError, listing, refuse_suspect, require_count, require_type
from pai_adapt.pai import saving
from pai_adapt.pai.measures.effects import Adjusted
from pai_adapt.pai.models import DirectModel, JointModel, PerArmModel, SimpleModel, restate
from pai_adapt.pai.models.base import Model
from pai_adapt.pai.models.doubt import advantage_interval, direct_doubt, tree_doubt
from pai_adapt.pai.models.features import Coding, Features
from pai_adapt.pai.models.formula import Formula, Sums
from pai_adapt.pai.models.paper import Regressor
from pai_adapt.pai.models.training import Fitted, FoldFit, HeldOut, Training
from pai_adapt.pai.outcomes import Outcome, TimeToEvent
from pai_adapt.pai.pipelines import Pipeline, make_pipeline
from pai_adapt.pai.result import GAIN_LEVEL, PaiResult, prediction_table
from pai_adapt.pai.trial import Trial
from pai_adapt.parallel import on_one_thread
from pai_adapt.read import columns
from pai_adapt.read.codebook import Codebook, Column
from pai_adapt.read.codes import is_code
from pai_adapt.read.labels import as_labels, find, same_label
from pai_adapt.read.patients import hash_rows

# Events this many times faster or slower suggest other units. Weeks and months differ by 4.3.
MAX_PACE = 3


@dataclass(frozen=True, eq=False, repr=False)
class Rule:
    """What `fit_rule` returns. It holds no patient rows."""

    codebook: Codebook
    measure: Column
    kind: Outcome
    fitted: Fitted
    arms: list[str]
    sign: int
    treatment: str
    checksum_of_trial: str = ""
    design: dict[str, list[str]] = field(default_factory=lambda: {"strata": [], "cluster": []})

    @property
    def best_arm(self) -> str:
        """The best single arm in the trial that the rule was fitted to."""
        return self.arms[self.fitted.best_arm]

    @property
    def dropped(self) -> pd.DataFrame:
        """The predictors and categories that preprocessing left out, and why."""
        return pd.DataFrame(
            self.fitted.preprocessor.dropped_, columns=["predictor", "rule", "reason"]
        )

    def features(self, patients: pd.DataFrame) -> pd.DataFrame:
        """The patients' predictors as the model sees them: filled in, coded and scaled."""
        X = self.fitted.preprocessor.transform(self.codebook.encode(patients))
        return pd.DataFrame(X, patients.index, self.fitted.preprocessor.features_)

    def recommend(self, patients: pd.DataFrame, accept: columns.Names = None) -> pd.DataFrame:
        """A prediction per arm, the recommended arm, and its advantage over the next best.

        `advantage_low` and `advantage_high` give a 90% interval for this patient's advantage. They
        are empty for the paper's pipelines, and for a rule saved in format 1.

        Columns are found by name and read through the trial's codebook: other units or codes are
        refused, unless the column is named in `accept`. Missing values are imputed, and a category
        that the trial hardly saw gets no effect of its own; `n_missing` and `n_unseen` count both.
        A patient far outside the trial's range, or with hardly any predictor, gets no
        recommendation and a `reason`. A row's result does not depend on the other rows.
        """
        raw, reasons = self.codebook.read_later(patients, accept)
        X = self.fitted.preprocessor.transform(raw)
        predicted = self.fitted.predict(X)
        chosen = self.fitted.choose(predicted)
        table = prediction_table(
            predicted, chosen, self.arms, self.sign, self.fitted.cost, patients.index
        )
        low, high = self._interval(raw, X, predicted, chosen)
        table = table.assign(advantage_low=low, advantage_high=high)
        table.loc[reasons != ""] = np.nan
        unseen = [
            column.is_new(values) for column, values in zip(self.codebook, raw.T, strict=True)
        ]
        return table.assign(
            n_missing=np.isnan(raw).sum(axis=1), n_unseen=np.sum(unseen, axis=0), reason=reasons
        )

    def validate(self, trial: Trial, seed: int = 0, accept: columns.Names = None) -> PaiResult:
        """Measure the rule, unchanged, in a trial with the same arms, predictors and outcome.

        Patients for whom it has no recommendation get the best single arm. If the same outcome has
        another name there, put that name in `accept`.
        """
        self._require_like(trial, accept)
        raw, reasons = self.codebook.read_later(trial.predictors, accept)
        if self.was_fitted_to(trial):
            raise InputError(
                "The rule was fitted to these very patients, and on them even a useless rule seems "
                "to help. Give it a second trial, or go by the cross-validated verdict."
            )
        X = self.fitted.preprocessor.transform(raw)
        predicted, adjusted = self.fitted.predict(X), on_one_thread(Adjusted.of, trial, seed)
        cost = self.fitted.cost
        scores, loss = adjusted.scores + cost, adjusted.loss + cost[trial.arm]
        run = HeldOut.of(self.fitted, predicted, scores, adjusted.propensity, loss)
        run = replace(run, recommended=np.where(reasons == "", run.recommended, run.best_arm))
        fit, trial = FoldFit.of(self.fitted, X, predicted), replace(trial, cost=self.fitted.cost)
        return PaiResult(trial, [run], [fit], Pipeline(self.fitted.model), seed)

    def patients_in(self, table: pd.DataFrame, id: str | None = None) -> pd.DataFrame:
        """A row for each patient of a later file, which may be as long as the trial's was.

        `id` is the column that identifies patients, if it has another name there.
        """
        return self.kind.new_patients(table, id)

    def trial_in(self, table: pd.DataFrame, **changes: Any) -> Trial | None:
        """A later file read as the rule's own trial was; None if it has no arms or outcomes.

        `changes` are options of `Trial.from_frame`, such as another name for the outcome. The
        first trial's strata and clusters are used if the file has their columns.
        """
        roles: dict[str, Any] = {"outcome": self.kind.name, "treatment": self.treatment}
        if not changes.keys() & roles.keys():
            named = columns.present_in(table, list(roles.values()))
            filled = [name for name in named if columns.get_column(table, name).count()]
            if len(filled) < 2 or not self.kind.is_recorded_in(table):
                return None
        roles |= {"arms": self.arms, "control": self.arms[0]} | self.codebook.roles
        roles |= {"better": self.kind.directions[0 if self.sign > 0 else 1], **self.kind.options}
        if "visit" in roles:
            roles["id"] = self.kind.id
        roles["strata"] = columns.present_in(table, self.design["strata"])
        roles["cluster"] = next(iter(columns.present_in(table, self.design["cluster"])), None)
        roles |= changes
        self._require_arms(columns.get_column(table, roles["treatment"]))
        table = table.copy()
        declared = [(roles["outcome"], self.measure), *((c.name, c) for c in self.codebook)]
        for name, column in declared:
            values = columns.get_column(table, name)
            table[values.name] = values.mask(is_code(values, column.missing_codes))
        return Trial.from_frame(table, **roles)

    def was_fitted_to(self, trial: Trial) -> bool:
        """Whether these are exactly its own patients, in any order. A part of them goes unseen."""
        rows = np.column_stack([self.codebook.encode(trial.predictors), trial.outcome])
        followed = trial.history.notna().any(axis=1).to_numpy()
        # Rules of format 1 knew only the patients with follow-up.
        return self.checksum_of_trial in (_checksum(rows), _checksum(rows[followed]))

    def save(self, path: str | Path) -> None:
        """Write the rule as JSON, without any patient's row, for `load_rule` and the command."""
        Path(path).write_text(self.to_json(), encoding="utf-8")

    def to_json(self) -> str:
        """The text that `save` writes."""
        return saving.to_json(vars(self))

    def _interval(
        self, raw: np.ndarray, X: np.ndarray, predicted: np.ndarray, chosen: np.ndarray
    ) -> np.ndarray:
        fitted, marks = self.fitted, np.eye(len(self.arms))
        formula, coding = fitted.model, fitted.preprocessor
        if not (isinstance(formula, Formula) and isinstance(coding, Coding) and formula.doubt):
            return np.full((2, len(X)), np.nan)
        rival = np.where(marks[chosen], np.inf, predicted).argmin(axis=1)
        contrast, widest = marks[rival] - marks[chosen], np.ptp(fitted.bounds)
        ends = advantage_interval(formula, X, coding.unknown(raw), contrast, GAIN_LEVEL)
        return (fitted.unit * ends).clip(-widest, widest) + contrast @ fitted.cost

    def _require_arms(self, received: pd.Series) -> None:
        held = list(as_labels(received).cat.categories)
        if (find(self.arms, held) < 0).any():
            raise InputError(
                f"The rule chooses among {listing(self.arms)}, but column {received.name!r} holds "
                f"{listing(held)}. A test needs every arm, spelt as in the first trial; labels= "
                "can name codes. For advice alone, remove that column."
            )

    def _require_like(self, trial: Trial, accept: columns.Names) -> None:
        require_type(trial, Trial, "trial", " Build one with Trial.from_frame.")
        if not trial.has_arms(self.arms):
            raise InputError(
                f"The second trial's arms are {listing(trial.arms)}, but the rule chooses among "
                f"{listing(self.arms)}. Give the arms the same labels and the same control."
            )
        if trial.sign != self.sign:
            raise InputError("The second trial must have the same value for better as the first.")
        theirs = f"is not the rule's outcome, which is {self.kind.description}"
        if trial.kind.meaning != self.kind.meaning:
            raise InputError(f"The second trial's outcome, {trial.kind.description}, {theirs}.")
        if not columns.is_listed(trial.kind.name, accept):
            if same_label(trial.kind.name) != same_label(self.kind.name):
                refuse_suspect(trial.kind.name, theirs)
            if not isinstance(trial.kind, TimeToEvent):
                self.measure.refuse_other_coding(trial.outcome.to_numpy(), trial.outcome.index)
        if isinstance(trial.kind, TimeToEvent):
            self._require_like_times(trial, trial.kind.horizon, accept)

    def _require_like_times(self, trial: Trial, horizon: float, accept: columns.Names) -> None:
        """In other units, the horizon cuts off far more or far less of the time to the event."""
        units = [each.options.get("time_unit") for each in (self.kind, trial.kind)]
        if all(units) and same_label(units[0]) != same_label(units[1]):
            raise InputError(
                f"The rule's times are in {units[0]}, not in {units[1]}. Convert them."
            )
        there, here = self.measure.spread[-1] / horizon, trial.outcome.mean() / horizon
        pace, time = np.log(here) / np.log(there), trial.kind.later_columns[-1]
        if not 1 / MAX_PACE < pace < MAX_PACE and not columns.is_listed(time, accept):
            refuse_suspect(
                time,
                f"has its events much {'sooner' if pace > 1 else 'later'} than the first trial: "
                f"{1 - here:.1%} of the time up to {horizon:g} is spent after the event, against "
                f"{1 - there:.1%}. Give the times in that trial's unit",
            )

    def __repr__(self) -> str:
        return f"Rule({self.fitted.model!r}, arms {listing(self.arms)})"


def _checksum(patients: np.ndarray) -> str:
    """One number for all patients together, from which no patient can be read."""
    return f"{hash_rows(patients).sum():x}"


def load_rule(path: str | Path) -> Rule:
    """Read a rule that `Rule.save` or a report wrote. Nothing in the file is executed."""
    return Rule(**saving.from_json(Path(path).expanduser()))


def fit_rule(
    trial: Trial,
    pipeline: str | Pipeline = "direct",
    seed: int = 0,
    *,
    regressor: Regressor = "ridge",
    intercept: bool = True,
) -> Rule:
    """Fit a pipeline to all of a trial's patients. The options are those of `evaluate_pai`.

    Fitting says nothing about whether the rule helps: ask `evaluate_pai` first.

    Examples
    --------
    >>> from pai_adapt import simulate_trial
    >>> rule = fit_rule(simulate_trial((300, 300), average_effect=5, n_predictors=12).trial)
    >>> new_patients = simulate_trial((2, 2), n_predictors=12, seed=1).table
    >>> rule.recommend(new_patients)["recommended"].tolist()
    ['B', 'B', 'B', 'B']
    """
    require_type(trial, Trial, "trial", " Build one with Trial.from_frame.")
    require_count(seed, "seed", 0, 2**32 - 1)
    model = make_pipeline(pipeline, regressor, intercept).model
    training = Training(trial.arrays(), np.ones(len(trial), dtype=bool), seed)
    fitted = on_one_thread(_fit_and_restate, trial, training, model)
    return Rule(
        codebook=trial.codebook,
        measure=trial.measure,
        kind=trial.kind,
        fitted=fitted,
        arms=trial.arms,
        sign=trial.sign,
        treatment=trial.treatment.name,
        checksum_of_trial=_checksum(np.column_stack([training.data.raw, trial.outcome])),
        design=trial.design,
    )


def _fit_and_restate(trial: Trial, training: Training, model: Model) -> Fitted:
    """The fit as a formula. A forest or a user's own model has none, and stays as it is."""
    fitted = training.fit(model).fitted
    coding, arms = fitted.preprocessor, trial.arms
    if type(model) in (JointModel, PerArmModel) and model.additive:
        formula = restate.linear_formula(fitted.model, coding, arms)
        return replace(
            fitted, preprocessor=restate.chained_coding(coding, trial.codebook), model=formula
        )
    if type(model) not in (DirectModel, SimpleModel):
        return fitted
    direct, sample = training.direct.fitted.model, training.sample(training.prepared(Features))
    assert isinstance(direct, DirectModel) and isinstance(coding, Features)
    formula = restate.direct_formula(direct, sample.X.shape[1], arms)
    clusters = None if trial.cluster is None else trial.cluster[training.learners]
    formula.doubt = direct_doubt(direct, formula, sample, clusters)
    if isinstance(fitted.model, SimpleModel):
        tree = Formula(formula.width, [Sums(arms, fitted.model.leaves_, fitted.model.predicted_)])
        formula = replace(tree, doubt=tree_doubt(tree, formula, sample.X))
    coding, formula = restate.rounded(coding, formula, training.data.raw)
    return replace(fitted, preprocessor=coding, model=formula)
