from pai_adapt import load_data


def test_the_counts_are_those_of_the_sheet(run_report):
    sheet = load_data("review/probast").assign(effect_size=[0.3] * 20 + [None] * 5)
    sheet.loc[:2, "risk_overall"] = ["low", "unclear", "unclear"]
    ran = run_report("probast", data=sheet, disregard="3.5")
    assert ran.numbers(
        "rated: #. The overall risk of bias is low in #, unclear in # and high in #"
    ) == [25, 1, 2, 22]
    assert ran.numbers("left empty: #") == [1]
    assert ran.numbers("the suggested one: #") == [4 + 3] == [len(ran.csv("audit"))]
    assert ran.numbers("with an effect size: #") == [20]
