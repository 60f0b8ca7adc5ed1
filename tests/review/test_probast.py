import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from pai_adapt import InputError, load_data, plots, probast
from pai_adapt.plots.review import COLOURS
from pai_adapt.plots.style import use_style
from pytest import approx
from sklearn.metrics import cohen_kappa_score


@pytest.fixture
def review():
    return load_data("review/probast").merge(load_data("review/effects"))


def sheet(**changes):
    return pd.DataFrame([{"study": "S"} | dict.fromkeys(probast.SIGNALLING.index, "Y") | changes])


def test_published_counts(review):
    studies, d = load_data("review/studies"), review["cohens_d"].dropna()
    published = load_data("review/published").set_index("figure")["published"]
    assert list(published[["articles found", "articles reviewed"]]) == [38, 36]
    assert (len(studies), len(review), studies["n"].sum()) == (19, 25, 6050)
    assert (
        studies.query("study != 'van Bronswijk 2021'")["n"].sum() == published["patients"] == 5699
    )
    assert (studies["condition"] == "depression").sum() == 10
    assert (len(d), d.min(), d.max(), round(d.mean(), 4)) == (21, 0.09, 0.57, 0.3209)
    assert (d.between(0.2, 0.5, inclusive="left").sum(), (d >= 0.5).sum()) == (14, 4)
    assert list(review["subsample_cohens_d"].agg(["count", "mean"])) == approx(
        [13, 0.550], abs=5e-4
    )
    ratings = probast.read_ratings(review)
    assert (probast.judge(ratings)["risk_overall"] == "high").sum() == 25
    assert list((ratings[["q4.1", "q4.4"]] == "N").sum()) == [20, 14]


@pytest.mark.parametrize(
    ("question", "means", "counts"),
    [("q4.8.1", [0.230, 0.308, 0.390], [6, 6, 9]), ("q4.8.2", [0.173, 0.330, 0.349], [3, 3, 15])],
)
def test_published_d_by_rating(review, question, means, counts):
    groups = (
        review.groupby(question)["cohens_d"].agg(["mean", "count"]).loc[["low", "medium", "high"]]
    )
    assert list(groups["mean"]) == approx(means, abs=5e-4)
    assert list(groups["count"]) == counts


def test_the_audit_finds_the_four_known_differences(review):
    audit = probast.audit(probast.read_ratings(review), disregard="3.5")
    assert audit[["label", "judgement"]].to_numpy().tolist() == [
        ["Deisenhofer 2018", "risk_outcome"],
        ["Loohuis 2022", "risk_participants"],
        ["van Bronswijk 2021, STEPd", "risk_participants"],
        ["van Bronswijk 2021, STEPd to FreqMech", "risk_participants"],
    ]


def test_question_4_8_follows_from_the_additions(review):
    ratings = probast.read_ratings(review[review["q4.8"] != "NA"])
    assert list(probast.overfitting_answer(ratings)) == list(ratings["q4.8"])


@pytest.mark.parametrize(
    ("changes", "overall"),
    [
        ({}, "low"),
        ({"q1.1": "NA", "q1.2": "NA"}, "not rated"),
        ({"RoB analysis": "high"}, "high"),
        ({"Overall risk of bias": "high"}, "high"),
        ({"q2.1": "probably yes", "q4.5": "N/A"}, "low"),
        ({"q2.1": " ni"}, "unclear"),
        ({"q2.1": None}, "not rated"),
        ({"D1": "High RoB"}, "high"),
        ({"Domain 2": "–"}, "high"),
        ({"Overall": "high", "Comments on bias": "small"}, "high"),
        ({"q2.1": "Y / PY", "Outcome": "death", "Participants": 120}, "low"),
        ({"q2.1": "N/PN"}, "high"),
        ({"q4.5": None, "q4.8": None, "q4.9": None, "Study type": "Validation"}, "low"),
        ({"q2.1": "NI", "q2.2": "PN"}, "high"),
        ({"q2.1": "No", "risk_predictors": "Low risk"}, "low"),
        ({"q2.1": "N", "Risk overall": "unclear"}, "unclear"),
    ],
)
def test_judgements(changes, overall):
    assert (
        probast.judge(probast.read_ratings(sheet(**changes)))["risk_overall"]
        .fillna("not rated")
        .item()
        == overall
    )


def test_applicability_is_the_worst_of_three_domains():
    rated = dict(zip(probast.APPLICABILITY, ["low", "high concern", "unclear"], strict=False))
    assert (
        probast.judge(probast.read_ratings(sheet(**rated)))["applicability_overall"].item()
        == "high"
    )


def test_kappa_agrees_with_scikit_learn(review):
    first = probast.read_ratings(review)
    second = first.assign(**{"q4.4": np.random.default_rng(0).choice(["Y", "N", "NI"], 25)})
    kappa = probast.agreement(first, second[::-1]).loc["q4.4", "kappa"]
    assert kappa == approx(cohen_kappa_score(list(first["q4.4"]), list(second["q4.4"])))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (sheet(**{"q1.1": "maybe"}), "q1.1.*row 0.*maybe"),
        (sheet(**dict.fromkeys(["q4.5", "q4.8", "q4.9"])), "validation study"),
        (sheet(**{"q1.3": "Y"}), "instrument="),
        (sheet().drop(columns="q3.2"), "q3.2"),
        (sheet(risk_analyis="high"), "Did you mean 'risk_analysis'"),
        (pd.concat([sheet(), sheet()], ignore_index=True), "rated twice"),
    ],
)
def test_bad_sheets_are_refused(table, message):
    with pytest.raises(InputError, match=message):
        probast.read_ratings(table)


def test_sixty_studies_stay_legible():
    use_style()
    table = pd.concat([sheet(study=f"$Study$ {number}") for number in range(60)], ignore_index=True)
    ax = plots.plot_traffic_lights(probast.read_ratings(table)[probast.SIGNALLING.index])
    ax.figure.canvas.draw()
    boxes = [label.get_window_extent() for label in ax.get_yticklabels()]
    assert not any(
        upper.overlaps(lower) for upper, lower in zip(boxes[::2], boxes[1::2], strict=True)
    )
    assert len({COLOURS[key] for key in ["Y", "N", "NI", "NA", "unclear"]}) == 5
    plt.close(ax.figure)


def test_a_rated_study_is_never_taken_for_a_legend_or_total(review):
    names = ["TOTAL", "Key (2019)", "SUM: a pilot", "dose = high"]
    ratings = probast.read_ratings(review[:4].assign(study=names))
    assert list(ratings.index) == names


def test_judgements_alone_with_a_legend_and_a_total():
    rows = [
        ["A", "+", "+", "+", "+"],
        ["B", "+", "+", "+", "−"],
        ["C", "?", "+", "+", "+"],
        ["Total", 3, 3, 3, 3],
        ["+ = low risk", None, None, None, None],
    ]
    table = pd.DataFrame(
        rows, columns=["Author", "Participants", "Predictors", "Outcome", "Analysis"]
    )
    ratings = probast.read_ratings(table.assign(Weight=1))
    assert dict(probast.judge(ratings)["risk_overall"]) == {"A": "low", "B": "high", "C": "unclear"}
    assert ratings.attrs["unused"] == ["Weight"]


def test_what_nobody_rated_is_neither_reported_nor_agreed_on():
    table = pd.concat([sheet(study=f"S{k}") for k in range(5)], ignore_index=True)
    table.loc[0, probast.APPLICABILITY] = "low"
    ratings = probast.read_ratings(table)
    assert probast.judge(ratings)["applicability_overall"].count() == 1
    assert probast.agreement(ratings, ratings).loc["applicability_overall", "rated"] == 1


def test_the_audit_names_the_question():
    ratings = probast.read_ratings(
        sheet(**{"q2.2": "PN", "q2.3": "NI", "D2": "low", "Overall": "high"})
    )
    assert list(probast.audit(ratings)["because"]) == ["q2.2: PN", "nothing raises a concern"]


@pytest.mark.parametrize(("instrument", "count"), [("ai-development", 16), ("ai-evaluation", 18)])
def test_probast_ai(instrument, count):
    blank = probast.blank_sheet(instrument)
    asked = list(blank.filter(regex="^q"))
    table = pd.DataFrame(
        [{"study": name} | dict.fromkeys(asked, "Y") for name in "AB"], columns=blank.columns
    )
    table.loc[1, "q2.4"] = "N"
    assert len(asked) == count
    assert list(probast.judge(probast.read_ratings(table, instrument))["risk_predictors"]) == [
        "low",
        "high",
    ]


def test_a_sheet_of_format_1_opens_whole():
    header = "study analysis q1.1 q1.2 q2.1 q2.2 q2.3 q3.1 q3.2 q3.3 q3.4 q3.5 q3.6 q4.1 q4.2 q4.3 "
    header += "q4.4 q4.5 q4.6 q4.7 q4.8.1 q4.8.2 q4.8 q4.9 risk_participants risk_predictors "
    header += "risk_outcome risk_analysis risk_overall applicability_participants "
    header += "applicability_predictors applicability_outcome applicability_overall effect_size"
    cells = [
        "Low",
        "high",
        *["Y", "PY", "PN", "N", "NI", "NA"] * 3,
        "medium",
        "low",
        "Y",
        "N",
        *["low", "unclear", "high"] * 3,
        0.3,
    ]
    row = dict(zip(header.split(), cells, strict=True))
    ratings = probast.read_ratings(pd.DataFrame([row]))
    assert dict(ratings.loc["Low, high"].drop("type")) == {
        key: row[key] for key in header.split()[2:-1]
    }
