"""A comparison of a replica set and a Hessian set, used as a reader would."""

import io
import json
import re

import browser
import numpy as np
import pypdf
import pytest
import resvg_py
from PIL import Image
from toy_pdfs import toy

from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.report import paper, style
from partonfit.report.explorer import explorer_section
from partonfit.report.figure import Axis, Curve, Panel, Plot
from partonfit.report.labels import parton
from partonfit.report.page import Link, Listing, Section, Table, write_page
from partonfit.report.pdf_views import luminosity_section

SETS = [toy(12, name="replicas"), toy(6, ErrorRule("hessian", 90), seed=1, name="hessian")]
QUANTITIES = {
    "xg": lambda f: f("g"),
    "xd̄": lambda f: f("dbar"),
    "xT₃": lambda f: f("T3"),
    "xu_v": lambda f: f("u") - f("ubar"),
    "x(d̄ − u\u0304)": lambda f: f("dbar") - f("ubar"),
    "d/u": lambda f: f("d") / f("u"),
    "R_s = (s + s̄)/(u\u0304 + d̄)": lambda f: (f("s") + f("sbar")) / (f("ubar") + f("dbar")),
}
FRAME = ".explorer .frame > rect"
STEEP = Curve(np.arange(3.0), np.array([0, 5, 0]), "steep", style.series(0))


def lettered(label):
    return Plot(label, "Deep caption.", [Panel(Axis(label), Axis("", limits=(0, 1)), [STEEP])])


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    rows = [(Link("b", "d"), 10.0), ("c", None), ("a", -2.0), ("d", 9.0), ("e", 1e-5)]
    deep = Section("Inner fold", [lettered("d"), lettered(parton("dbar")), Listing("last: line")])
    sections = [
        Section("Summary", ["Long " * 3 + "1.25 ± 0.03", Table("t", "", ("name", "value"), rows)]),
        explorer_section(SETS),
        luminosity_section(SETS),
        Section("Folded", [Section("Outer fold", [deep])]),
    ]
    return write_page(tmp_path_factory.mktemp("page"), "Title", sections)


@pytest.fixture(scope="module")
def opened(page):
    with browser.opened(page) as tab:
        yield tab


@pytest.fixture
def tab(opened):
    opened.resize(1200)
    choose(opened, quantity="xg", view="values", axis="logarithmic")
    opened.run("""
        document.querySelectorAll("details").forEach(section => (section.open = false));
        document.querySelector(".explorer").scrollIntoView();""")
    opened.settle()
    yield opened
    assert not opened.console


def choose(tab, **choices):
    """Set the explorer's controls, and return the scale that it shows."""
    return tab.run(f"""
        const form = document.querySelector("form");
        for (const [name, choice] of Object.entries({json.dumps(choices)})) {{
          const control = form.elements[name];
          const option = [...(control.options ?? [])].find(option => option.text === choice);
          control.value = option?.value ?? choice;
          control.dispatchEvent(new Event("input", {{bubbles: true}}));
        }}
        parseFloat(form.elements.q.value)""")


def cells(tab, table=".explorer"):
    rows = f"[...document.querySelector({table!r}).querySelectorAll('tbody tr')]"
    return tab.run(rows + ".map(row => [...row.cells].map(cell => cell.textContent))")


def columns(tab):
    return np.array([[cell or "nan" for cell in row] for row in cells(tab)], float).T


def hover(tab, across):
    box = tab.box(FRAME)
    tab.mouse("Moved", box["x"] + across * box["width"], box["y"] + 200)
    return tab.run("[...document.querySelector('#tooltip').children].map(line => line.textContent)")


def saved(tab, button):
    """Click a button, and return the text of the file that it offers."""
    return tab.run(f"""
        const create = URL.createObjectURL, click = HTMLAnchorElement.prototype.click;
        let file;
        URL.createObjectURL = blob => create(file = blob);
        HTMLAnchorElement.prototype.click = () => {{}};
        document.querySelector({button!r}).click();
        [URL.createObjectURL, HTMLAnchorElement.prototype.click] = [create, click];
        file.text()""")


@pytest.mark.parametrize("quantity", QUANTITIES)
def test_the_explorers_table_agrees_with_the_ensembles(tab, quantity):
    scales = []
    for stop in (0, 3, 9, 10, 17, 28, 99):
        scales.append(q := choose(tab, quantity=quantity, scale=stop))
        x, *found = columns(tab)
        replicas, hessian = (
            QUANTITIES[quantity](lambda flavour, e=e, x=x, q=q: e.xf(x, q, flavour)) for e in SETS
        )
        expected = [SETS[0].central(replicas), SETS[0].error(replicas), hessian[0]]
        np.testing.assert_allclose(found, [*expected, *SETS[1].rule.asymmetric(hessian)], rtol=1e-3)
    assert (scales[0], scales[-1]) == (1.65, 1e4)
    assert len(set(scales) - set(SETS[0].grid.q)) >= 4


def test_the_explorers_views(tab):
    q = choose(tab, scale=12, view="ratio to the first set")
    x, *found = columns(tab)
    (a, da), (b, db) = ((e.central(g := e.xf(x, q, "g")), e.error(g)) for e in SETS)
    np.testing.assert_allclose(found[:3], [a / a, da / a, b / a], rtol=1e-3)
    choose(tab, view="relative error")
    np.testing.assert_allclose(columns(tab)[1:], [100 * da / a, 100 * db / b], rtol=1e-3)
    choose(tab, view="difference from the first set")
    np.testing.assert_allclose(columns(tab)[1], (b - a) / np.hypot(da, db), atol=2e-3)
    assert saved(tab, ".explorer .caption button").splitlines()[1] == ",".join(cells(tab)[0])


@pytest.mark.parametrize(("axis", "x"), [("logarithmic", 0.01), ("linear", 0.6)])
def test_pointing_shows_the_values(tab, axis, x):
    q = choose(tab, scale=15, axis=axis)
    where, replicas, hessian = hover(tab, 0.6)
    assert where == f"x = {x}"
    gluon = SETS[0].xf(x, q, "g")
    shown = re.fullmatch(r"replicas \(error from only 12 replicas\): (\S+) ± (\S+)", replicas)
    assert list(map(float, shown.groups())) == pytest.approx(
        [gluon[1:].mean(), gluon[1:].std(ddof=1)], rel=1e-3
    )
    assert float(hessian.split()[1]) == pytest.approx(SETS[1].xf(x, q, "g")[0], rel=1e-3)


def test_dragging_zooms_and_a_double_click_goes_back(tab):
    assert hover(tab, 0.2)[0] == "x = 0.0001"
    box = tab.box(FRAME)
    start, end = ((box["x"] + a * box["width"], box["y"] + 300 * a) for a in (0.4, 0.6))
    tab.mouse("Pressed", *start, clicks=1)
    tab.mouse("Moved", *end, clicks=1)
    tab.mouse("Released", *end, clicks=1)
    assert hover(tab, np.log10(5))[0] == "x = 0.005"
    for clicks in (1, 2):
        tab.mouse("Pressed", *start, clicks=clicks)
        tab.mouse("Released", *start, clicks=clicks)
    assert hover(tab, 0.2)[0] == "x = 0.0001"


def test_the_legend_switches_a_set_off_and_on(tab):
    for curves in (1, 2):
        tab.run("""document.querySelector(".explorer [aria-label=hessian]").click()""")
        assert tab.run("document.querySelectorAll('.explorer .frame .curve').length") == curves


def test_a_table_sorts_by_value_with_blanks_last(tab):
    for expected in ("aedbc", "bdeac"):
        tab.run("document.querySelector('th:nth-child(2) button').click()")
        assert "".join(row[0] for row in cells(tab, "table")) == expected


def test_a_link_unfolds_its_figure_which_marks_what_leaves_it(tab):
    tab.run("document.querySelector('td a').click()")
    tab.settle()
    frame, head = (tab.box(f"#figure-d {part}") for part in (".frame > rect", ".frame .arrowhead"))
    assert 0 < frame["top"] < 900
    assert head["x"] + 4 == pytest.approx(frame["x"] + frame["width"] / 2, abs=2)
    assert head["top"] == pytest.approx(frame["top"], abs=2)


def test_a_scrolled_page_prints_every_section_and_no_menu(tab):
    tab.run("scrollTo(0, 1500)")
    text = " ".join(
        sheet.extract_text() for sheet in pypdf.PdfReader(io.BytesIO(tab.printed())).pages
    )
    text = " ".join(text.split())
    titles = tab.run(
        "[...document.querySelectorAll('h2, summary')].map(title => title.textContent)"
    )
    for expected in (*titles, "Deep caption.", "last: line", "steep", "gg luminosity"):
        assert expected in text
    assert text.count("Summary") == 1
    assert tab.run("document.querySelectorAll('details[open]').length") == 0


def test_one_panel_prints_alone_with_its_scale(tab):
    q = choose(tab, scale=20)
    tab.run(
        "window.print = () => {}; document.querySelector('.explorer .save :last-child').click()"
    )
    (sheet,) = pypdf.PdfReader(io.BytesIO(tab.printed())).pages
    text = " ".join(sheet.extract_text().split())
    assert f"Q = {q:g} GeV" in text and "hessian" in text and "Title" not in text
    assert not tab.run("document.querySelector('#sheet')")


def ink(svg, zoom=6):
    """Render outside any browser, and return which pixels are dark."""
    png = bytes(
        resvg_py.svg_to_bytes(
            svg_string=svg, zoom=zoom, dpi=96, background="#fff", sans_serif_family="DejaVu Sans"
        )
    )
    return np.array(Image.open(io.BytesIO(png)).convert("L")) < 128


@pytest.mark.parametrize("source", ["page", "paper"])
def test_a_saved_svg_has_the_bar_above_its_letter(tab, source):
    tab.run(browser.DRAW_ALL)
    if source == "page":
        svgs = [saved(tab, f"#figure-{name} .save button") for name in ("d", "d_")]
    else:
        svgs = [paper.rendered(lettered(label))["svg"].decode() for label in ("d", parton("dbar"))]
    letter, barred = (ink(svg) for svg in svgs)
    rows, across = np.nonzero(letter != barred)
    near = barred[rows.min() - 6 : rows.min() + 90, across.min() - 30 : across.max() + 30]
    filled = np.flatnonzero(near.any(axis=1))
    (gap,) = filled[1:][np.diff(filled) > 1]
    bar, body = (np.flatnonzero(part.any(axis=0)) for part in (near[:gap], near[gap:]))
    assert len(bar) > 0.5 * len(body) > 10
    assert bar.mean() == pytest.approx(body.mean(), abs=0.25 * len(body))


def test_a_saved_svg_holds_its_scale_and_legend(tab):
    q = choose(tab, scale=5)
    svg = saved(tab, ".explorer .save button")
    assert f"Q = {q:g} GeV" in svg.replace("\xa0", " ") and "hessian" in svg
    assert ink(svg, 1).mean() > 0.005


def test_a_narrow_window_reflows_and_keeps_numbers_whole(tab):
    tab.resize(360)
    assert tab.run("document.documentElement.scrollWidth <= innerWidth")
    first, second = (tab.box(f"#figure-luminosities-ratio .panel:nth-child({k})") for k in (1, 2))
    assert second["top"] >= first["bottom"] and first["width"] > 250
    for width in range(120, 230, 10):
        assert tab.run(f"""
            const number = document.querySelector("p .unbroken");
            number.parentElement.style.width = "{width}px";
            [number.textContent, number.getClientRects().length]""") == ["1.25 ± 0.03", 1]
