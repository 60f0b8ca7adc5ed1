"""Build a reduced book, which executes every notebook, and read it in a browser."""

import runpy
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urldefrag

import jupytext
import nbformat
import pytest
from pai_adapt import InputError
from pai_adapt.build import publish
from playwright.sync_api import expect, sync_playwright

pytestmark = pytest.mark.xdist_group("book")
REPOSITORY = "https://github.com/example/pai-adapt"


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def built(command, tmp_path_factory):
    folder = tmp_path_factory.mktemp("book")
    command("book", "--quick", "--repository", REPOSITORY, "--output-dir", folder, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def site(built):
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=built / "html")) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


@pytest.fixture
def page(site):
    """A page that may load nothing but the book, and fails the test on any error."""
    problems = []

    def only_the_book(route):
        if route.request.url.startswith(site):
            route.continue_()
        else:
            problems.append(f"asks for {route.request.url}")
            route.abort()

    with sync_playwright() as playwright:
        chromium = shutil.which("chromium") or shutil.which("chromium-browser")
        assert chromium, "Install Chromium and put it on the path."
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        page.route("**/*", only_the_book)
        page.on("pageerror", lambda error: problems.append(f"{page.url}: {error}"))
        page.on(
            "console",
            lambda line: line.type == "error" and problems.append(f"{page.url}: {line.text}"),
        )
        page.on("response", lambda reply: reply.status >= 400 and problems.append(reply.url))
        yield page
    assert not problems


def test_each_pair_of_notebooks_agrees_and_has_no_output(root):
    scripts = sorted((root / "notebooks").rglob("*.py"))
    assert len(scripts) == len(list((root / "notebooks").glob("**/[!.]*.ipynb"))) > 20
    for script in scripts:
        pair = jupytext.read(script), nbformat.read(script.with_suffix(".ipynb"), 4)
        cells = [
            [(c.source, c.metadata.get("tags"), c.get("outputs")) for c in nb.cells] for nb in pair
        ]
        assert cells[0] == cells[1], script.name
        assert pair[0].metadata["book"] == pair[1].metadata["book"]
        assert sum("parameters" in (tags or []) for _, tags, _ in cells[0]) == 1


def test_every_page_renders_offline(page, site, built, root):
    html, links, anchors, too_wide = built / "html", set(), set(), []
    check_cut_off, cut_off = runpy.run_path(root / "tests" / "browser.py")["cut_off"], {}
    paths = [
        p for folder in ("book", "notebooks", "examples") for p in (html / folder).rglob("*.html")
    ]
    assert len(paths) > 35
    for path in paths:
        url = site + path.relative_to(html).as_posix()
        page.goto(url)
        if page.locator(".math").count():
            page.wait_for_function("!document.querySelector('.math:not(:has(mjx-container))')")
        assert not page.locator(
            "mjx-merror, .output.stderr, .output.text_plain, .output.traceback, img:not([alt])"
        ).count(), url
        is_report = path.parent.name == "examples"
        text = page.locator("main").evaluate("main => main.innerText")
        for stray in [
            str(root),
            str(built),
            "\\frac",
            "$$",
            "Warning",
            "fold/s",
            " nan ",
            "np.float",
        ]:
            assert stray not in text, (url, stray)
        assert is_report or "reduced run" in page.content()
        links |= set(page.eval_on_selector_all("a[href]", "all => all.map(a => a.href)"))
        anchors |= {
            f"{url}#{name}"
            for name in page.eval_on_selector_all("[id]", "all => all.map(e => e.id)")
        }
        cut_off[url] = check_cut_off(page)
        page.set_viewport_size({"width": 375, "height": 700})
        if page.evaluate("document.documentElement.scrollWidth") > 375:
            too_wide.append(url)
        page.set_viewport_size({"width": 1280, "height": 720})
    assert not too_wide
    assert not {url: lost for url, lost in cut_off.items() if lost}
    for link in (link for link in links if link.startswith(site)):
        address, fragment = urldefrag(link)
        assert (html / address.removeprefix(site)).exists(), link
        assert not fragment or link in anchors, link


@pytest.mark.parametrize(
    ("query", "teaching"),
    [
        ("net benefit", "adapt/utilities"),
        ("gray zone", "adapt/gray_zone"),
        ("sample size", "pai/power"),
        ("cluster", "book/cluster"),
        ("leakage", "pai/traditional"),
        ("dropout", "pai/follow_up"),
        ("missing data", "pai/follow_up"),
    ],
)
def test_search_puts_the_teaching_page_first(page, site, query, teaching):
    page.goto(f"{site}search.html?q={query}")
    first = page.locator("#search-results li").first
    assert teaching in first.locator("a").get_attribute("href")
    first.locator("p.context").wait_for()
    page.get_by_text("Search finished").wait_for()
    found = page.eval_on_selector_all("#search-results li > a", "all => all.map(a => a.pathname)")
    assert len(found) == len(set(found))
    snippets = " ".join(page.locator("p.context").all_text_contents())
    assert not [
        code for code in ["import numpy", "plt.", "Show the code", "\\("] if code in snippets
    ]


def test_on_a_phone_the_contents_close_when_a_section_is_chosen(page, site):
    page.set_viewport_size({"width": 375, "height": 700})
    page.goto(site + "notebooks/pai/gain.html")
    page.locator(".bd-header-article .secondary-toggle").click()
    drawer = page.locator(".bd-sidebar-secondary")
    drawer.get_by_text("What to conclude").click()
    drawer.wait_for(state="hidden")
    expect(page.get_by_role("heading", name="What to conclude")).to_be_in_viewport()


def test_only_the_method_is_shown_and_a_solution_opens_on_its_answer(page, site):
    page.goto(site + "notebooks/pai/advanced.html")
    text = page.locator("article").inner_text()
    assert "StratifiedKFold(folds" in text
    assert not [each for each in ["import ", "say(", "plt.", "The root mean"] if each in text]
    solution = page.locator("details:has-text('Show the solution')").last
    solution.locator("summary").click()
    opened = solution.inner_text()
    assert opened.index("The root mean squared error is") < opened.index("passthrough")
    assert "say(" not in opened


def test_the_site_leads_to_its_repository(page, site):
    page.goto(site + "notebooks/adapt/ct.html")
    links = page.eval_on_selector_all("a[href]", "all => all.map(a => a.href)")
    binder = "https://mybinder.org/v2/gh/example/pai-adapt/main"
    assert {REPOSITORY, f"{binder}?urlpath=lab/tree/notebooks/adapt/ct.ipynb"} <= set(links)
    with pytest.raises(InputError, match="OWNER/NAME"):
        publish.build_book(None, repository='https://github.com/a/b"><script>')


def test_a_downloaded_notebook_runs(page, site, command, tmp_path):
    page.goto(site + "notebooks/adapt/ct.html")
    address = page.locator("a.btn-download-source-button").first.evaluate("a => a.href")
    (tmp_path / "ct.ipynb").write_bytes(page.request.get(address).body())
    assert f"git+{REPOSITORY}" in nbformat.read(tmp_path / "ct.ipynb", 4).cells[0].source
    command("ct.ipynb", "out.ipynb", "-p", "prevalence", "0.3", program="papermill", cwd=tmp_path)
    assert "at prevalence 0.3 and" in (tmp_path / "out.ipynb").read_text(encoding="utf-8")


def test_editing_one_chapter_executes_it_alone(built, root, tmp_path, capsys):
    for name in ["book", "data", "notebooks"]:
        shutil.copytree(root / name, tmp_path / name)
    for name in ["_config.yml", "_toc.yml"]:
        shutil.copy(root / name, tmp_path)
    shutil.copytree(built, tmp_path / "out")
    with (tmp_path / "notebooks/adapt/ct.py").open("a") as chapter:
        chapter.write("\n# %% [markdown]\n# A new paragraph.\n")
    html = publish.build_book(tmp_path / "out", True, tmp_path, REPOSITORY).parent
    executed = [line for line in capsys.readouterr().err.splitlines() if "Executed" in line]
    assert executed == ["Executed notebooks/adapt/ct"]
    assert "A new paragraph." in (html / "notebooks/adapt/ct.html").read_text(encoding="utf-8")
    assert '"missing data"' in (html / "searchindex.js").read_text(encoding="utf-8")


def test_a_build_never_replaces_other_files(tmp_path):
    (tmp_path / "html").mkdir()
    with pytest.raises(InputError, match="not this book's"):
        publish.build_book(tmp_path)
