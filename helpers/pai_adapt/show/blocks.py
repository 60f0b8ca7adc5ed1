"""What a chapter or a report is made of. Blocks hold data; `page` turns them into HTML."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd
from matplotlib import axes, figure


@dataclass(frozen=True)
class Heading:
    text: str


@dataclass(frozen=True)
class Text:
    """A `question` is set in bold before the text that answers it."""

    text: str
    lead: bool = False
    question: str = ""


@dataclass(frozen=True)
class Table:
    data: pd.DataFrame
    caption: str
    digits: int = 2
    folded: bool = False


@dataclass(frozen=True)
class Figure:
    drawn: axes.Axes | figure.Figure
    name: str
    caption: str


@dataclass(frozen=True)
class Fold:
    """Blocks that stay hidden under one line until it is clicked."""

    text: str
    blocks: "list[Block]"


@dataclass(frozen=True)
class Csv:
    """A table for a file only. A named index is written with it."""

    name: str
    data: pd.DataFrame


@dataclass(frozen=True)
class File:
    name: str
    text: str


@dataclass(frozen=True)
class Facts:
    """Entries for summary.json."""

    values: Mapping[str, object]


Shown = Heading | Text | Table | Figure | Fold
Block = Shown | Csv | File | Facts


def is_empty(block: Shown) -> bool:
    return block.data.empty if isinstance(block, Table) else block == Text("")
