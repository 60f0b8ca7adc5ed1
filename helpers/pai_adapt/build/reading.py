"""An executed chapter as the site shows it, and as a reader downloads it."""

import copy
import re
from typing import Any

from bs4 import BeautifulSoup
from nbformat import NotebookNode, v4

from pai_adapt.build.tables import table_html
from pai_adapt.errors import InputError

REDUCED = "This is a reduced run with fewer repetitions and simulations. Do not quote its figures."
# The calls that put a result on the page. A cell that opens with one holds no method.
PRESENTING = r"(?m)^(?:say|show_table)\("


def site_options(quick: bool, repository: str) -> dict[str, Any]:
    """The theme's options that depend on the build."""
    options: dict[str, Any] = {"announcement": REDUCED if quick else ""}
    if not repository:
        return options
    if not re.fullmatch(r"https://git(hub|lab)\.com/[\w.-]+/[\w.-]+", repository):
        raise InputError(
            f"The repository must read https://github.com/OWNER/NAME, not {repository!r}."
        )
    return options | {
        "repository_url": repository,
        "repository_branch": "main",
        "use_repository_button": True,
        "extra_footer": f'Get the project at <a href="{repository}">{repository}</a>.',
        "launch_buttons": {
            "binderhub_url": "https://mybinder.org",
            "notebook_interface": "jupyterlab",
        },
    }


def for_download(notebook: NotebookNode, repository: str) -> NotebookNode:
    """The chapter with a first cell that says what to install."""
    how = 'in the project\'s folder, run `pip install ".[book]"`'
    if repository:
        how = f'run `%pip install "pai-adapt[book] @ git+{repository}"` in a cell'
    note = f"*This notebook needs Python 3.11 or later and pai-adapt. To install that, {how}.*"
    noted = copy.deepcopy(notebook)
    noted.cells.insert(0, v4.new_markdown_cell(note, id="install"))
    return noted


def for_page(notebook: NotebookNode) -> NotebookNode:
    """The chapter with all but its method folded, and with the searches that should find it."""
    page = copy.deepcopy(notebook)
    title, _, opening = page.cells[0].source.partition("\n")
    terms = ", ".join(f"! {term}" for term in page.metadata["book"].get("search", []))
    entries = f"```{{index}} {terms}\n```\n" if terms else ""
    # A search quotes what follows the entries.
    page.cells[0].source = f"{title}\n\n{entries}{opening}"
    for cell in page.cells:
        if cell.cell_type == "code":
            _fold(cell)
    return page


def finished(page: str) -> str:
    """A rendered page, with its Markdown tables made like the computed ones."""

    def restyled(found: re.Match[str]) -> str:
        rows = BeautifulSoup(found[0], "html.parser")("tr")
        names, *body = ([cell.decode_contents() for cell in row(["th", "td"])] for row in rows)
        return table_html(names, body)

    return re.sub(r'(?s)<table class="table">.*?</table>', restyled, page)


def _fold(cell: NotebookNode) -> None:
    tags, folded = cell.metadata.setdefault("tags", []), "code"
    if "solution" in tags:
        # The answer comes first, then the code that it took.
        if code := re.split(PRESENTING, cell.source)[0].strip():
            listing = {"text/markdown": f"```python\n{code}\n```"}
            cell.outputs.append(v4.new_output("display_data", listing))
        tags += ["remove-input", "hide-output"]
        folded = "solution"
    elif re.match(PRESENTING, cell.source):
        tags.append("remove-input")
    elif re.match(r"(import|from) ", cell.source):
        tags.append("hide-input")
        folded = "imports"
    elif cell.source.startswith("show("):
        tags.append("hide-input")
    cell.metadata["mystnb"] = {
        "code_prompt_show": f"Show the {folded}",
        "code_prompt_hide": f"Hide the {folded}",
    }
