"""The result of a treatment rule in sentences and in tables, fit for a manuscript."""

import math
from collections.abc import Iterator, Mapping
from itertools import combinations

import numpy as np
import pandas as pd

from pai_adapt.errors import listing
from pai_adapt.pai.measures.modifiers import one_odds_ratio_explains
from pai_adapt.pai.outcomes import Binary, TimeToEvent
from pai_adapt.pai.result import GAIN_LEVEL, PaiResult
from pai_adapt.pai.rule import Rule
from pai_adapt.plots.style import number
from pai_adapt.stats.intervals import ALPHA, Estimate

MAX_NAMED = 3


def verdict_text(result: PaiResult) -> str:
    """The verdict in plain words. It is about this rule, never about personalising as such.

    >>> from pai_adapt import evaluate_pai, simulate_trial
    >>> trial = simulate_trial((400, 400), individual_sd=6, n_predictors=12).trial
    >>> verdict_text(evaluate_pai(trial, repeats=2, n_jobs=1))[:16]
    'This rule helps.'
    """
    if result.leaky:
        return (
            "No verdict: this pipeline is biased. It selects predictors on the patients it is then "
            "tested on, so it finds advantages that do not exist. Use the direct pipeline."
        )
    if not result.testable:
        return "No verdict: under leave-one-out, the test of the gain errs too often. Use k-fold."
    measures, arms = result.measures, result.arms
    best, folds = arms["share_best"].idxmax(), _best_in_folds(result)
    if measures["share_switched"] == 0:
        arm = repr(best) if arms["share_best"].max() == 1 else f"{folds} of the training folds"
        return (
            f"No gain is shown. The rule gave every patient the same arm ({arm}), so it did not "
            "personalise and there is no gain to test. That does not prove that all patients "
            "respond alike."
        )
    sentences = [
        "No gain is shown for this rule."
        if result.verdict == "no gain shown"
        else f"This rule {result.verdict}.",
        *_gain_sentences(result),
    ]
    if result.verdict == "no gain shown" and measures["gain_low"] > 0:
        sentences.append(f"It is not estimated to beat giving everyone {arms['gain'].idxmin()!r}.")
    elif result.verdict == "no gain shown":
        sentences.append("That does not prove that no rule could help.")
    return " ".join(sentences)


def _gain_sentences(result: PaiResult) -> Iterator[str]:
    gain, arms, digits = result.gain(), result.arms, result.trial.digits
    if not _has_interval(result):
        yield "It moved too few patients from the best single arm for a gain to be measured."
        return
    net = " and net of costs" if result.trial.cost.any() else ""
    per_patient = f"its gain per patient, {result.trial.unit}{net}, is"
    hardest, split = arms["gain"].idxmin(), arms["share_best"].max() < 1
    headline, smallest = _gain(gain, digits), _gain(result.gain(hardest), digits)
    if _is_flattered(result):
        yield f"Against giving everyone {hardest!r}, {per_patient} {smallest}."
        if split:
            yield (
                f"The verdict rests on the gain over the best arm in training, {headline}. That is "
                f"larger because training folds differed on the best ({_best_in_folds(result)}), "
                "and a fold's winner tends to lose among its held-out patients."
            )
        else:
            yield (
                f"The verdict rests on the gain over {arms['share_best'].idxmax()!r}, which was "
                f"best where the rule was learnt but is not here: {headline}."
            )
    elif split:
        yield f"Against giving everyone the best single arm in training, {per_patient} {headline}."
        yield f"Training folds differed on the best ({_best_in_folds(result)})."
    else:
        best = arms["share_best"].idxmax()
        yield f"Against giving everyone {best!r}, the best single arm, {per_patient} {headline}."


def _is_flattered(result: PaiResult) -> bool:
    """Whether the gain over the best arm in training is, in print, above that over some arm."""
    smallest, digits = result.arms["gain"].min(), result.trial.digits
    return round(result.gain().value, digits) > round(smallest, digits)


def _has_interval(result: PaiResult) -> bool:
    """Whether the gain was tested, and the ends of its interval differ in print."""
    low, high = (number(end, result.trial.digits) for end in result.gain().interval(GAIN_LEVEL))
    return result.testable and low != high


def _gain(gain: Estimate, digits: int) -> str:
    value, low, high = (number(x, digits) for x in (gain.value, *gain.interval(GAIN_LEVEL)))
    return f"{value} (90% interval {low} to {high}; one-sided {p_value(gain.p_above_zero)})"


def _effect(result: PaiResult, row: Mapping[str, float], step: str = "") -> str:
    kind, digits = result.trial.kind, result.trial.digits
    effect, low, high = (number(row[key], digits) for key in ["effect", "low", "high"])
    unit = f" {kind.time_unit}" if isinstance(kind, TimeToEvent) else ""
    return f"{effect}{unit}{step} (95% interval {low} to {high})"


def _best_in_folds(result: PaiResult) -> str:
    shares = result.arms["share_best"].round(3)
    return ", ".join(f"{arm!r} in {100 * share:.4g}%" for arm, share in shares[shares > 0].items())


def effect_text(result: PaiResult) -> str:
    """Which arm is better on average: for every pair, or beyond three arms for the best two."""
    trial, adjusted = result.trial, result.adjusted
    pairs = list(combinations(range(len(trial.arms)), 2))
    if len(trial.arms) > 3:
        best_two = np.argsort(adjusted.scores.mean(axis=0))[:2]
        pairs = [(best_two.min(), best_two.max())]
    sentences = []
    if len(trial.arms) > 3:
        sentences.append("The table has every pair of arms; here are the two that did best.")
    for rival, arm in pairs:
        row, names = adjusted.effect(arm, rival), [repr(trial.arms[k]) for k in (arm, rival)]
        better, worse = names if trial.sign * row["effect"] < 0 else names[::-1]
        if row["p"] < ALPHA:
            sentences.append(f"{better} is better than {worse}.")
        else:
            sentences.append(f"Neither {names[0]} nor {names[1]} is shown to be better.")
        what = f" in {trial.kind.description}" if (rival, arm) == pairs[0] else ""
        sentences.append(
            f"The adjusted difference{what}, {' minus '.join(names)}, is {_effect(result, row)}."
        )
        if isinstance(trial.kind, TimeToEvent):
            sentences.append(_at_the_horizon(result, arm, rival, trial.kind.until))
        elif isinstance(trial.kind, Binary) and row["p"] < ALPHA:
            needed = math.ceil(round(1 / abs(row["effect"]), 9))
            sentences.append(f"The number needed to treat is {needed:,}.")
    if isinstance(trial.kind, TimeToEvent) and not trial.randomised:
        sentences.append("Those shares and ratios are crude, and confounding can reverse them.")
    elif isinstance(trial.kind, TimeToEvent) and trial.strata is not None:
        sentences.append("Those shares are crude: they ignore the strata.")
    return " ".join(sentences)


def _at_the_horizon(result: PaiResult, arm: int, rival: int, until: str) -> str:
    free, sizes = result.effects["event_free"], result.pairs[arm, rival]
    text = f"At {until}, {free.iloc[arm]:.1%} against {free.iloc[rival]:.1%} had had no event"
    if "hazard_ratio" in sizes:
        text += " (hazard ratio {:.2f}, {:.2f} to {:.2f})".format(*sizes["hazard_ratio"])
    return text + "."


def heterogeneity_text(result: PaiResult) -> str:
    """Whether the effect differs between patients, with what, and which way."""
    p, trial = result.summary["heterogeneity_p"], result.trial
    if math.isnan(p):
        return "There are too few patients or predictors to test whether the effect differs."
    named = result.modifiers.query("p_adjusted < @ALPHA")
    ways = [_which_way(result, name, row) for name, row in named[:MAX_NAMED].iterrows()]
    if len(named) > MAX_NAMED:
        ways.append(f"Further predictors that matter: {len(named) - MAX_NAMED}.")
    if p >= ALPHA:
        text = f"The effect is not shown to differ between patients ({p_value(p)})."
        if ways:
            return " ".join([text, "Single predictors hint that it does.", *ways])
        return " ".join([text, *_likeliest_modifier(result)])
    sentences = [f"The effect differs between patients ({p_value(p)})."]
    sentences += ways or [
        "No single predictor is shown to account for that.",
        *_likeliest_modifier(result),
    ]
    if isinstance(trial.kind, Binary) and one_odds_ratio_explains(result.adjusted, result.seed):
        sentences.append(
            "One odds ratio for all could explain this: it makes a larger difference in risk where "
            "the risk is nearer a half."
        )
    if result.verdict == "no gain shown":
        sentences.append(
            "An effect can differ in size while one arm stays best for nearly everyone."
        )
    return " ".join(sentences)


def _likeliest_modifier(result: PaiResult) -> Iterator[str]:
    first, *others = result.trial.arms
    for name, row in result.modifiers[:1].iterrows():
        what = f"the effect of {row['arm']!r} against {first!r}" if others[1:] else "it"
        yield (
            f"With the likeliest candidate, {_who(result, name, row)}, {what} changes by "
            f"{_change(result, row)}, which the search among predictors flatters."
        )


def _which_way(result: PaiResult, name: str, row: pd.Series) -> str:
    trial = result.trial
    better, worse = trial.arms[0], row["arm"]
    if trial.sign * row["effect"] < 0:
        better, worse = worse, better
    against = f" than on {worse!r}" if len(trial.arms) > 2 else ""
    return (
        f"Patients with {_who(result, name, row)} do relatively better on {better!r}{against}: "
        f"the difference changes by {_change(result, row)}."
    )


def _who(result: PaiResult, name: str, row: pd.Series) -> str:
    term = f"higher {name}" if row["term"].startswith("per SD") else row["term"]
    return result.trial.codebook.labelled(name, term)


def _change(result: PaiResult, row: pd.Series) -> str:
    if row["term"].startswith("per SD of ln("):
        return _effect(result, row, " per SD of its logarithm")
    return _effect(result, row, " per SD" if row["term"].startswith("per SD") else "")


def patients_text(result: PaiResult) -> str:
    """Who was analysed and who was not."""
    trial = result.trial
    arms = ", ".join(f"{arm}: {trial.flow.loc[arm, 'analysed']:,}" for arm in trial.arms)
    units = ""
    if trial.clusters is not None:
        units = f" in {trial.clusters.nunique():,} clusters by {trial.clusters.name}"
        if alone := trial.clusters.isna().sum():
            units += f", or alone ({alone:,})"
    text = (
        f"We analysed {len(trial):,} patients ({arms}){units}. Left out: "
        f"{trial.exclusions or 'none'}."
    )
    if unknown := trial.history.iloc[:, -1].isna().sum():
        text += f" The outcome is missing for {unknown:,} of them; similar patients stand in."
    return text


def shares_text(advice: pd.DataFrame) -> str:
    """Who gets which arm from `Rule.recommend`, and for how many the better arm is clear."""
    given = advice.dropna(subset="recommended")
    shares = given["recommended"].value_counts(normalize=True).sort_index()
    text = " and ".join(f"{arm!r} to {share:.1%}" for arm, share in shares.items())
    text = f"The final rule gives {text or 'no arm to any'} of these patients."
    if given["advantage_low"].notna().any():
        text += (
            f" For {(given['advantage_low'] > 0).mean():.1%} the better arm is clear: the 90% "
            "interval of their advantage lies above 0."
        )
    return text


def advice_text(rule: Rule, advice: pd.DataFrame) -> str:
    """What a set of recommendations rests on."""
    gaps, unseen = (advice[["n_missing", "n_unseen"]] > 0).sum()
    return (
        f"The rule chooses among {listing(rule.arms, 10)}, by {rule.kind.description}. Patients: "
        f"{len(advice):,}; with a missing predictor, which was filled in: {gaps:,}; with a "
        f"category that the first trial hardly saw: {unseen:,}. Unless the rule has been shown to "
        f"help, its advice is no basis for treating anyone. {shares_text(advice)}"
    )


def results_table(result: PaiResult) -> pd.DataFrame:
    """For a journal: each arm's outcome, every pair's effect sizes, and the gain."""
    trial, digits, rows = result.trial, result.trial.digits, {}
    timed = isinstance(trial.kind, TimeToEvent)
    names = {
        "mean_difference": "mean difference",
        "hedges_g": "Hedges' g",
        "risk_difference": "risk difference at the horizon" if timed else "risk difference",
        "risk_ratio": "risk ratio",
        "odds_ratio": "odds ratio",
        "hazard_ratio": "hazard ratio",
    }
    for position, (arm, row) in enumerate(result.effects.iterrows()):
        known = trial.history.iloc[:, -1][trial.arm == position].count()
        group = f"{arm} (n = {known:,})"
        if "events" in row:
            share = 1 - row["event_free"] if timed else row["mean"]
            rows[group, "events (risk)"] = f"{row['events']:,.0f} ({share:.1%})"
        if timed:
            rows[group, "restricted mean"] = number(row["mean"], digits)
        elif "sd" in row:
            mean, sd = number(row["mean"], digits), number(row["sd"], digits)
            rows[group, "mean (SD)"] = f"{mean} ({sd})"
    for rival, arm in combinations(range(len(trial.arms)), 2):
        pair = f"{trial.arms[arm]} against {trial.arms[rival]}"
        adjusted = pd.Series(result.adjusted.effect(arm, rival))[["effect", "low", "high"]]
        rows[pair, f"adjusted {trial.kind.contrast}"] = number(adjusted, digits)
        for measure, size in result.pairs[arm, rival].items():
            shown = {"mean_difference": digits, "risk_difference": 3}.get(measure, 2)
            if measure.endswith("ratio") and 0 < size[1] < 0.005:  # It must not print as 0.
                shown = 4
            rows[pair, names[measure]] = number(size, shown)
    if _has_interval(result):
        gain = result.measures[["gain", "gain_low", "gain_high"]]
        rows["the rule", "gain (90% interval)"] = number(gain, digits)
        if _is_flattered(result):
            hardest = result.arms["gain"].idxmin()
            gain = result.arms.loc[hardest, gain.index]
            rows["the rule", f"gain over {hardest} for all (90% interval)"] = number(gain, digits)
    cells = pd.Series(rows, name="estimate (95% interval)")
    table = cells.rename_axis(["group", "measure"]).reset_index()
    return table.assign(group=table["group"].mask(table["group"].duplicated(), ""))


def paper_table(results: dict[str, PaiResult]) -> pd.DataFrame:
    """The paper's Table 2, a column per result: means over repetitions, with SDs in brackets."""
    labels = {
        "mean_abs_pai": "mean |PAI|",
        "difference": "non-optimal − optimal",
        "cohens_d": "Cohen's d",
        "cohens_d_top50": "d, top half",
        "mae": "MAE",
        "rmse": "RMSE",
        "correlation": "r",
    }
    table = {}
    for name, result in results.items():
        runs, summary, cells = result.repetitions, result.measures, {}
        digits = result.trial.digits
        for key, label in labels.items():
            mean, sd = runs[key].mean(), runs[key].std()
            shown = 2 if key.startswith(("cohens_d", "corr")) else digits
            cells[label] = number(mean, shown) + ("" if pd.isna(sd) else f" ({number(sd, shown)})")
        for suffix, label in {"": "Student's test", "_welch": "Welch's test"}.items():
            share, p = summary[f"share_significant{suffix}"], runs[f"p{suffix}"].iloc[0]
            tested = p_value(p) if len(runs) == 1 else f"{share:.0%} significant"
            cells[label] = "–" if pd.isna(share) else tested
        gain, low, high = (number(summary[f"gain{end}"], digits) for end in ["", "_low", "_high"])
        interval = f"{low} to {high}"
        if not result.testable:
            interval = "–"
        elif not _has_interval(result):
            gain, interval = "none", "one arm for all"
        cells |= {"gain": gain, "its 90% interval": interval}
        table[f"{name} (biased)" if result.leaky else name] = cells
    return pd.DataFrame(table)


def p_value(p: float) -> str:
    """A p-value as journals print it.

    >>> p_value(0.0004), p_value(0.0312)
    ('p < 0.001', 'p = 0.031')
    """
    return "p < 0.001" if p < 0.001 else f"p = {p:.3f}"
