import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from pai_adapt import load_data, plots, probast
from pai_adapt.plots.style import use_style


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


def test_every_count_of_studies_gives_even_pages_with_room_for_all(report_functions):
    pages = report_functions("probast").pages
    use_style()
    sheet = probast.read_ratings(load_data("review/probast"))
    judged, fourth = probast.judge(sheet), sheet.filter(regex="^q4")
    sizes = set()
    for count in range(1, 61):
        parts = [len(part) for part in pages(pd.DataFrame(index=[f"s{k}" for k in range(count)]))]
        assert (sum(parts), np.ptp(parts) <= 1, max(parts) <= 30) == (count, True, True)
        sizes |= set(parts)
    for size, table in [*((size, judged) for size in sizes), (1, fourth), (25, fourth)]:
        ax = plots.plot_traffic_lights(table.sample(size, replace=True, random_state=size))
        figure = ax.figure
        figure.draw_without_rendering()
        (legend,), whole = figure.legends, figure.bbox
        for box in (ax.get_tightbbox(), legend.get_window_extent()):
            assert whole.contains(*box.p0) and whole.contains(*box.p1), size
        assert legend.get_window_extent().y1 <= ax.bbox.y0
        assert ax.bbox.height / size >= ax.get_yticklabels()[0].get_window_extent().height
        plt.close(figure)
