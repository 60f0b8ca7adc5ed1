import json
import re

import jupytext
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from pai_adapt.show.blocks import Table, Text


class Ran:
    """What a report printed and wrote."""

    def __init__(self, report):
        self.folder = report.folder.path
        self.blocks = report.blocks
        self.text = " ".join(block.text for block in self.blocks if isinstance(block, Text))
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
        (block,) = [b for b in self.blocks if isinstance(b, Table) and caption in b.caption]
        return block.data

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

    def run(name, edit=("", ""), **settings):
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
                exec(cell.source, namespace)
        return Ran(namespace["report"])

    return run
