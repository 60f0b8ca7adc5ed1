"""Where the book's sources and data are: in the checkout, or inside an installed wheel."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd

PACKAGE = Path(__file__).resolve().parent
ROOT = PACKAGE / "_sources" if (PACKAGE / "_sources").is_dir() else PACKAGE.parents[1]
REPORTS = {
    "pai": "does choosing a treatment per patient beat one treatment for all?",
    "adapt": "does a risk model improve decisions?",
    "probast": "summarise and audit PROBAST ratings",
}


def load_data(name: str) -> "pd.DataFrame":
    """One of the tables in `data/`, by its path without ".csv".

    >>> len(load_data("review/studies"))
    19
    """
    import pandas as pd

    # In the ratings, NA means "not applicable".
    return pd.read_csv(ROOT / "data" / f"{name}.csv", keep_default_na=False, na_values=[""])


def fingerprint(paths: Iterable[Path], *extra: object) -> str:
    """A short hash that changes when any of the files, or anything extra, does."""
    digest = hashlib.sha256(repr(extra).encode())
    for content in sorted(path.name.encode() + path.read_bytes() for path in paths):
        digest.update(content)
    return digest.hexdigest()[:16]


def report_parameters(report: str) -> dict[str, dict[str, str]]:
    """The `default`, `inferred_type_name` and `help` of each parameter of a report."""
    import papermill

    # papermill reads braces in a path as placeholders.
    path = str(ROOT / "notebooks" / "reports" / f"{report}.ipynb")
    return papermill.inspect_notebook(path.replace("{", "{{").replace("}", "}}"))
