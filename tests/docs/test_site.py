"""The site that `make docs` builds, and the files around the manual."""

import re
import subprocess
import sys
import tomllib

import pytest
import yaml
from manual import PAGES, ROOT

import partonfit


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Sphinx warns of a broken link or anchor, and of a page that the navigation lacks."""
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "sphinx", "-q", "-W", ROOT / "docs", folder]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return folder


def test_formulas_are_mathml_and_no_page_loads_from_a_server(site):
    assert "<mfrac>" in (site / "fitting.html").read_text("utf-8")
    for page in site.glob("*.html"):
        assert not re.search(r'<(script|link|img)[^>]*="(https?:)?//', page.read_text("utf-8"))


def test_the_search_finds_a_term_and_a_function(site):
    index = (site / "searchindex.js").read_text("utf-8")
    assert '"postfit"' in index and '"predict_grid"' in index


def test_the_reference_has_every_public_name(site):
    page = (site / "python.html").read_text("utf-8")
    assert [name for name in partonfit.__all__ if f'id="partonfit.{name}"' not in page] == []


@pytest.mark.parametrize("name", ["README.md", "CONTRIBUTING.md", "CHANGELOG.md"])
def test_the_links_into_the_manual_lead_somewhere(name):
    links = re.findall(r"\]\((?!https?:)([^)#]+)#?([^)]*)\)", (ROOT / name).read_text("utf-8"))
    assert links
    for path, anchor in links:
        assert (ROOT / path).exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", (ROOT / path).read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_pages_that_messages_name_exist():
    sources = "".join(path.read_text("utf-8") for path in ROOT.glob("src/**/*.py"))
    assert set(re.findall(r"docs/([\w-]+\.md)", sources)) <= set(PAGES)


def test_the_citation_is_of_this_version():
    citation = yaml.safe_load((ROOT / "CITATION.cff").read_text("utf-8"))
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    assert (citation["version"], citation["license"]) == (project["version"], project["license"])
