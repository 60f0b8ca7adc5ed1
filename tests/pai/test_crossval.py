import numpy as np
import pandas as pd
import pytest
from pai_adapt import InputError, compare_pipelines, evaluate_pai, simulate_trial
from pai_adapt.notebook import verdict_text
from pai_adapt.pai.models import PerArmModel
from pai_adapt.pai.pipelines import Pipeline
from pytest import approx
from scipy import stats
from sklearn.tree import DecisionTreeRegressor

LINEAR = ["traditional", "mixed", "advanced", "direct"]
QUICK = {"repeats": 2, "n_jobs": 1}


@pytest.mark.parametrize("changed", ["outcome", "predictors"])
@pytest.mark.parametrize("pipeline", LINEAR)
def test_only_the_traditional_pipeline_leaks(table, as_trial, pipeline, changed):
    altered = table.copy()
    if changed == "outcome":
        altered.loc[0, "hama_post"] += 300
    else:
        altered.loc[0, ["age", "bdi", "asi"]] = [250, np.nan, 170]
    before, after = (
        evaluate_pai(as_trial(each, accept="*"), pipeline, **QUICK) for each in (table, altered)
    )
    fold = before.held_out[0].fold
    same = np.array_equal(before.fits[fold[0]].weights, after.fits[fold[0]].weights)
    assert same == (pipeline != "traditional")
    if same:
        mates = (fold == fold[0]) & (np.arange(len(fold)) > 0)
        assert before.held_out[0].predicted[mates] == approx(
            after.held_out[0].predicted[mates], abs=1e-10
        )
        assert not np.array_equal(before.held_out[0].predicted, after.held_out[0].predicted)


def test_results_depend_on_neither_n_jobs_nor_company(table, as_trial):
    together = compare_pipelines(as_trial(table), LINEAR, repeats=2, n_jobs=2)
    for name, result in together.items():
        alone = evaluate_pai(as_trial(table), name, **QUICK)
        pd.testing.assert_series_equal(result.summary, alone.summary, check_exact=True)
        pd.testing.assert_frame_equal(result.patients, alone.patients, check_exact=True)


@pytest.mark.parametrize(("scale", "shift"), [(1000, 0), (0.001, 50), (-1, 0)])
@pytest.mark.parametrize("pipeline", LINEAR)
def test_unit_origin_and_direction_change_nothing(table, as_trial, pipeline, scale, shift):
    moved = table.assign(hama_post=scale * table["hama_post"] + shift)
    first = evaluate_pai(as_trial(table), pipeline, **QUICK)
    second = evaluate_pai(
        as_trial(moved, better="lower" if scale > 0 else "higher"), pipeline, **QUICK
    )
    assert list(first.patients["recommended"]) == list(second.patients["recommended"])
    keys = ["cohens_d", "cohens_d_top50", "p", "gain_p"]
    assert list(second.summary[keys]) == approx(list(first.summary[keys]), abs=1e-6, nan_ok=True)
    assert second.summary["gain"] == approx(abs(scale) * first.summary["gain"], nan_ok=True)


def test_the_papers_metrics_agree_with_scipy(table, as_trial):
    result = evaluate_pai(as_trial(table), "advanced", repeats=1, n_jobs=1)
    rows, run = result.patients, result.repetitions.iloc[0]
    a_minus_b = rows["predicted_A"] - rows["predicted_B"]
    assert list(rows["pai"]) == approx(list(a_minus_b.where(rows["received"] == "A", -a_minus_b)))
    top = rows["pai"].abs() > rows["pai"].abs().median()
    for suffix, subset in {
        "": rows,
        "_top50": rows[top],
        "_arm_B": rows[rows["received"] == "B"],
    }.items():
        worse, better = subset["outcome"][subset["pai"] > 0], subset["outcome"][subset["pai"] < 0]
        student = stats.ttest_ind(worse, better, alternative="greater")
        welch = stats.ttest_ind(worse, better, equal_var=False, alternative="greater")
        d = student.statistic * np.sqrt(1 / len(worse) + 1 / len(better))
        ours = run[[f"p{suffix}", f"p_welch{suffix}", f"cohens_d{suffix}"]]
        assert list(ours) == approx([student.pvalue, welch.pvalue, d])


def test_the_gain_follows_its_formula(table, as_trial):
    result = evaluate_pai(as_trial(table), "advanced", repeats=1, n_jobs=1)
    rows, scores = result.patients, {}
    for arm, share in {"A": 0.45, "B": 0.55}.items():
        predicted = rows[f"predicted_{arm}"]
        scores[arm] = predicted + (rows["received"] == arm) * (rows["outcome"] - predicted) / share
    followed = scores["A"].where(rows["recommended"] == "A", scores["B"])
    best = scores["A"].where(result.held_out[0].best_arm == 0, scores["B"])
    # Folds that differ on the best arm add the variance of that choice.
    share_a = np.mean(result.held_out[0].best_arm == 0)
    choice = stats.sem(best - share_a * scores["A"] - (1 - share_a) * scores["B"])
    for name, rival, doubt in [("", best, choice), ("_vs_A", scores["A"], 0)]:
        gain, error = (rival - followed).mean(), np.hypot(stats.sem(rival - followed), doubt)
        ours = result.summary[[f"gain{name}", f"gain_p{name}", f"gain_low{name}"]]
        expected = stats.t(199, gain, error)
        assert list(ours) == approx([gain, expected.cdf(0), expected.ppf(0.05)])


def test_more_repetitions_do_not_shrink_the_interval(table, as_trial):
    result = evaluate_pai(as_trial(table), "advanced", repeats=20, n_jobs=1)
    assert 1 <= result.summary["gain_se"] / result.repetitions["gain_se"].mean() < 1.05


def test_a_uniform_effect_fools_the_papers_test_but_not_the_gain():
    result = evaluate_pai(simulate_trial(average_effect=8, n_predictors=10).trial, **QUICK)
    assert result.summary["share_significant"] == 1
    assert list(result.summary[["gain", "gain_p"]]) == [0, 1]
    assert "every patient the same arm ('B')" in verdict_text(result)


def test_a_leaky_pipeline_gets_no_gain(table, as_trial):
    result = evaluate_pai(as_trial(table), "traditional")
    assert result.summary.filter(like="gain").isna().all()
    assert result.verdict == "biased"


def test_the_top_half_is_undefined_when_the_advantage_is_constant(table, as_trial):
    result = evaluate_pai(as_trial(table.assign(flat=1), predictors="flat"), "traditional")
    assert np.isnan(result.summary["cohens_d_top50"])
    assert result.summary["repeats_without_top50"] == 1


@pytest.mark.parametrize("regressor", ["forest", "tuned", DecisionTreeRegressor(max_features=1)])
def test_variants_are_reproducible(table, as_trial, regressor):
    first, second = (
        evaluate_pai(as_trial(table), "advanced", 2, 1, n_jobs=1, regressor=regressor) for _ in "12"
    )
    assert first.summary.equals(second.summary)
    assert (
        first.summary["rmse"]
        != evaluate_pai(as_trial(table), "advanced", 2, 1, n_jobs=1).summary["rmse"]
    )


def test_clusters_stay_whole(table, as_trial):
    clinics = np.arange(200) % 20
    result = evaluate_pai(as_trial(table.assign(clinic=clinics), cluster="clinic"), **QUICK)
    assert all(pd.Series(run.fold).groupby(clinics).nunique().max() == 1 for run in result.held_out)
    assert result.gain().freedom == 19


def test_two_instances_of_a_subclass_do_not_share_a_fit(table, as_trial):
    class Shifted(PerArmModel):
        def __init__(self, shift):
            super().__init__()
            self.shift = shift

        def predict(self, X):
            return super().predict(X) + np.array([0, self.shift])

    pipelines = {"A": Pipeline(Shifted(100)), "B": Pipeline(Shifted(-100))}
    assert repr(pipelines["A"].model) == repr(pipelines["B"].model)
    for arm, result in compare_pipelines(as_trial(table), pipelines, **QUICK).items():
        assert set(result.patients["recommended"]) == {arm}


@pytest.mark.parametrize("pipeline", LINEAR[1:])
def test_three_arms(pipeline):
    simulated = simulate_trial((400, 400, 400), individual_sd=8, n_predictors=8)
    result = evaluate_pai(simulated.trial, pipeline, **QUICK)
    assert result.verdict == "helps"
    assert result.arms["share_recommended"].sum() == approx(1)


def test_a_binary_outcome_is_predicted_as_a_probability(real_trials):
    trial = real_trials["indo"]
    assert list(trial.outcome.groupby(trial.arm).sum()) == [52, 27]
    predicted = evaluate_pai(trial, **QUICK).patients.filter(like="predicted").stack()
    assert predicted.between(0, 1).all()


ODD_TABLES = {
    "only binary": lambda t: t[["arm", "hama_post", "female", "medication"]],
    "only categorical": lambda t: t[["arm", "hama_post", "site"]],
    "an empty column": lambda t: t.assign(age=np.nan),
    "no usable predictor": lambda t: t[["arm", "hama_post"]].assign(age=np.nan),
    "empty rows": lambda t: t.mask(np.outer(t.index < 5, np.arange(t.shape[1]) > 1)),
    "tiny": lambda t: t.groupby("arm").head(5),
    "lopsided": lambda t: pd.concat([t[t["arm"] == "A"], t[t["arm"] == "B"].head(5)]),
    "wide": lambda t: t[:30].join(pd.DataFrame(np.random.default_rng(0).normal(size=(30, 60)))),
    "a repeated index": lambda t: t.set_axis(t.index // 2),
}


@pytest.mark.parametrize("pipeline", ["advanced", "direct"])
@pytest.mark.parametrize("kind", ODD_TABLES)
def test_odd_but_honest_tables_run(table, as_trial, kind, pipeline):
    odd = ODD_TABLES[kind](table)
    result = evaluate_pai(as_trial(odd), pipeline, **QUICK)
    assert np.isfinite(result.summary[["gain", "gain_p", "rmse"]]).all()
    assert result.patients.index.equals(odd.index)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folds": 95}, "Arm 'A'.*90 patients"),
        ({"repeats": 0}, "repeats"),
        ({"pipeline": "advnced"}, "Did you mean 'advanced'"),
        ({"regressor": "forest"}, "advanced"),
    ],
)
def test_bad_options_are_refused(table, as_trial, options, message):
    with pytest.raises(InputError, match=message):
        evaluate_pai(as_trial(table), **options)


def test_arm_names_do_not_change_results(table, as_trial):
    plain = evaluate_pai(as_trial(table), **QUICK).arms
    for suffix in ["low", "high", "se", "p"]:
        renamed = table.replace({"arm": {"B": f"A_{suffix}"}})
        np.testing.assert_array_equal(evaluate_pai(as_trial(renamed), **QUICK).arms, plain)
