"""Where the book's sources and data are: in the checkout, or inside an installed wheel."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from pai_adapt.errors import require_choice

if TYPE_CHECKING:
    import pandas as pd

__version__ = "0.3.0"
PACKAGE = Path(__file__).resolve().parent
ROOT = PACKAGE / "_sources" if (PACKAGE / "_sources").is_dir() else PACKAGE.parents[1]
REPORTS = {
    "pai": "does choosing a treatment per patient beat one treatment for all?",
    "apply": "recommend by a saved rule, and validate it if there are outcomes",
    "adapt": "does a risk model improve decisions?",
    "probast": "summarise and audit PROBAST ratings",
}


class Parameter(NamedTuple):
    kind: str
    default: str
    help: str


def load_data(name: str) -> "pd.DataFrame":
    """One of the tables in `data/`, by its path without ".csv".

    >>> len(load_data("review/studies"))
    19
    """
    import pandas as pd

    tables = {f"{path.parent.name}/{path.stem}": path for path in ROOT.glob("data/*/*.csv")}
    require_choice(name, sorted(tables), "table")
    # In the ratings, NA means "not applicable".
    return pd.read_csv(tables[name], keep_default_na=False, na_values=[""])


def fingerprint(paths: Iterable[Path], *extra: object) -> str:
    """A short hash that changes when any of the files, or anything extra, does."""
    digest = hashlib.sha256(repr(extra).encode())
    for content in sorted(path.name.encode() + path.read_bytes() for path in paths):
        digest.update(content)
    return digest.hexdigest()[:16]


def notebook_sources(root: Path = ROOT) -> list[Path]:
    paths = (root / "notebooks").rglob("*.py")
    return sorted(path for path in paths if ".ipynb_checkpoints" not in path.parts)


def report_parameters(report: str) -> dict[str, Parameter]:
    """The parameters that a report's notebook declares."""
    source = (ROOT / "notebooks" / "reports" / f"{report}.py").read_text(encoding="utf-8")
    lines = re.findall(r'^(\w+): (\w+) = "?(.*?)"?  # (.*)$', source, re.MULTILINE)
    return {name: Parameter(*about) for name, *about in lines}
