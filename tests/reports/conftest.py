import json
import re
from unittest.mock import patch

import jupytext
import matplotlib.pyplot as plt
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from pai_adapt import notebook


class Recording(notebook.Report):
    """Also keeps the texts, tables and figures as they were given."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.texts, self.tables, self.figures = [], {}, {}

    def text(self, text, *arguments, **options):
        self.texts.append(text)
        super().text(text, *arguments, **options)

    def table(self, table, caption, *arguments, **options):
        self.tables[caption] = table
        super().table(table, caption, *arguments, **options)

    def figure(self, drawn, name, caption):
        self.figures[name] = drawn
        super().figure(drawn, name, caption)


class Undrawn(Recording):
    """Gives only a figure's caption, since drawing takes most of a report's time."""

    def figure(self, drawn, name, caption):
        plt.close(drawn.figure)
        self.figures[name] = drawn
        self.text(caption)


class Ran:
    """What a report printed and wrote."""

    def __init__(self, report):
        self.folder, self.tables, self.figures = report.folder.path, report.tables, report.figures
        self.text = " ".join(report.texts)
        self.summary = json.loads((self.folder / "summary.json").read_text(encoding="utf-8"))
        self.html = (self.folder / "report.html").read_text(encoding="utf-8")

    def unfolded(self):
        """The words and the number of figures that show before anything is clicked."""
        page = BeautifulSoup(self.html, "html.parser").main
        for fold in page.select(":scope > details"):
            fold.replace_with(fold.summary.text)
        figures = [drawing.extract() for drawing in page("svg")]
        return page.get_text(" "), len(figures)

    def table(self, caption):
        (table,) = [table for text, table in self.tables.items() if caption in text]
        return table

    def csv(self, name, **options):
        return pd.read_csv(self.folder / f"{name}.csv", **options)

    def numbers(self, pattern):
        """The numbers that the text has where the pattern has #."""
        number = r"([-−+]?\d[\d,]*(?:\.\d+)?)"
        found = re.search(re.escape(pattern).replace(r"\#", number), self.text)
        assert found, self.text
        return [float(text.replace("−", "-").replace(",", "")) for text in found.groups()]


@pytest.fixture(scope="session")
def run_report(root, tmp_path_factory):
    """Run a report's cells in this process. Tables among the settings are saved as files."""

    def run(name, edit=("", ""), drawn=False, **settings):
        folder, namespace = tmp_path_factory.mktemp(name), {}
        for key, value in settings.items():
            if isinstance(value, pd.DataFrame):
                settings[key] = str(folder / f"{key}.csv")
                value.to_csv(settings[key], index=False)
        for cell in jupytext.read(root / "notebooks" / "reports" / f"{name}.py").cells:
            if "parameters" in cell.metadata.get("tags", []):
                exec(cell.source.replace(*edit), namespace)
                namespace |= {"output_dir": str(folder / "out")} | settings
            elif cell.cell_type == "code":
                with patch.object(notebook, "Report", Recording if drawn else Undrawn):
                    exec(cell.source, namespace)
        return Ran(namespace["report"])

    return run
