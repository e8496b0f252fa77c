import csv
from dataclasses import replace
from xml.etree import ElementTree

import browser
import numpy as np
import pytest
from matplotlib.figure import Figure
from toy_pdfs import toy

import partonfit
from partonfit.api.compare import MAX_SETS
from partonfit.data import Measurement, load_measurement
from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.report import curves, data_views, paper, pdf_views, quality_views, style
from partonfit.report.explorer import explorer_section
from partonfit.report.figure import Axis, Curve, Panel, Plot
from partonfit.report.kinematics import coverage
from partonfit.report.page import Listing, Section, write_page
from partonfit.statistics.combined_data import CombinedData

HOSTILE = '=1.23456+$\\bad{$</text><script>console.log("x")</script>\n../\x01漢'


def measurement(name, values, process=HOSTILE):
    n = len(values)
    return Measurement(
        name=name,
        central=np.array(values, dtype=float),
        stat=np.ones(n),
        systematics=np.ones((n, 1)),
        source_names=np.array(["luminosity"]),
        multiplicative=np.array([False]),
        correlation=np.array(["CORR"]),
        kinematics={"x": np.linspace(0.1, 0.2, n), "Q2": np.full(n, 10.0)},
        index=np.arange(n),
        size=n,
        process=process,
        description=HOSTILE,
    )


def likelihood(*measurements):
    return CombinedData(measurements)


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    data = likelihood(measurement(HOSTILE, [10]), measurement(HOSTILE.upper(), [5, 0, -5]))
    theories = [quality_views.Predicted(HOSTILE, ErrorRule("none"), np.array([[8.0, 5, 0, -5]]))]
    sections = [
        quality_views.quality_section(data, theories),
        data_views.data_section(data, theories),
        pdf_views.luminosity_section([toy(name=HOSTILE), toy(seed=1, name="_other")]),
        explorer_section([toy(3, name=HOSTILE)]),
        Section(HOSTILE, [HOSTILE, Listing(HOSTILE)]),
    ]
    folder = tmp_path_factory.mktemp("page")
    return write_page(folder, HOSTILE, sections, description=HOSTILE, figure_format="pdf")


def test_users_text_stays_text_in_figures_and_tables(page):
    figures = sorted(page.parent.glob("figures/*.svg"))
    assert len(figures) == len(list(page.parent.glob("figures/*.pdf"))) == 9
    assert {path.name for path in page.parent.iterdir()} == {
        "figures",
        "tables",
        "report.html",
        "written.json",
    }
    for path in figures:
        texts = [node.text or "" for node in ElementTree.parse(path).iterfind(".//{*}text")]
        assert any("=1.23456+$\\bad{$</text><" in text for text in texts), path.name
        assert any(text.startswith("_other") for text in texts) == path.name.startswith(
            "luminosities"
        )
    assert read_csv(page.parent / "tables/chi2-by-dataset.csv")[0]["dataset"] == f"'{HOSTILE}"
    assert "<script>console" not in page.read_text()


def test_users_text_stays_text_in_a_browser(page):
    found = browser.inspect(page)
    assert (found["console"], found["requests"], found["broken"]) == ([], [], [])
    assert len(found["figures"]) == 10
    assert HOSTILE in found["text"]


def test_the_browser_check_sees_faults(tmp_path):
    page = tmp_path / "faulty.html"
    page.write_text(
        '<figure id="i"><img src="absent.png"></figure><a href="#absent">a</a><script>x.y</script>'
    )
    found = browser.inspect(page)
    assert found["broken"] == ["i", "a"]
    assert found["requests"] == [(tmp_path / "absent.png").as_uri()]
    assert "ReferenceError" in str(found["console"])


def test_the_table_of_points_has_the_shifted_theory(page):
    point = read_csv(page.parent / "tables/data-and-theory.csv")[0]
    assert [float(point[key]) for key in ("data", "prediction", "shifted_prediction")] == [10, 8, 9]
    assert float(read_csv(page.parent / "tables/chi2-by-dataset.csv")[0]["χ²/N"]) == pytest.approx(
        2
    )


def test_phi_is_the_excess_of_the_replicas_mean_chi2():
    data = likelihood(measurement("a", [1, 2, 3]), measurement("b", [4, 5]))
    replicas = data.central + np.random.default_rng(0).normal(0.5, 0.3, (7, 5))
    theory = quality_views.Predicted("t", ErrorRule(), np.vstack([replicas.mean(axis=0), replicas]))
    (score,) = quality_views.scores(data, [theory], lambda m: "all")
    chi2 = data.chi2(theory.predictions)
    assert score.phi == pytest.approx(np.sqrt((chi2[1:].mean() - chi2[0]) / 5))


def test_the_experimental_chi2_and_errors_are_unweighted():
    plain = measurement("a", [1, 2, 3])
    theories = [quality_views.Predicted("t", ErrorRule("none"), np.array([[2.0, 2, 5]]))]
    both = [likelihood(plain), likelihood(replace(plain, weight=4.0))]
    first, second = (quality_views.dataset_scores(data, theories)[0].chi2 for data in both)
    assert first == second == pytest.approx((5 - 9 / 4) / 3)
    first, second = (data_views.data_section(data, theories).blocks[-1].rows for data in both)
    assert first == second


@pytest.mark.parametrize("view", [curves.difference, curves.error_ratio])
def test_the_sampling_band_holds_two_thirds_of_chance_differences(view):
    rng = np.random.default_rng(0)
    x = np.arange(2000.0)
    sets = [curves.Curves("s", ErrorRule(), x, rng.normal(size=(n, 2000))) for n in (101, 201)]
    (shade, *_, line), _ = view(sets, "")
    assert ((shade.lower < line.y) & (line.y < shade.upper)).mean() == pytest.approx(0.68, abs=0.04)


def test_a_difference_is_in_units_of_both_errors():
    rule, x = ErrorRule("symmhessian"), np.array([0.1, 0.2])
    sets = [curves.Curves("s", rule, x, np.outer(values, [1, 1])) for values in ([0, 3], [6, 10])]
    marks, _ = curves.difference(sets, "")
    assert marks[-1].y == pytest.approx([6 / 5] * 2)
    assert [mark.y for mark in marks if mark.label == "±1σ"] == [-1, 1]


def test_the_legend_warns_of_few_replicas():
    assert curves.set_label("a", ErrorRule(), 11) == "a (error from only 10 replicas)"
    assert curves.set_label("a", ErrorRule(), 101) == "a"
    assert curves.set_label("a", ErrorRule("hessian"), 11) == "a"


def test_the_most_sets_that_compare_differ_in_grey():
    looks = [style.series(number) for number in range(MAX_SETS)]
    assert len({look.dashes for look in looks}) == len({look.marker for look in looks}) == MAX_SETS


def test_a_comparison_stays_inside_every_range(tmp_path):
    """The narrow set raises an error if it is read outside its range."""
    wide, narrow = toy(4), toy(4, q=np.array([2, 5, 10, 30, 60]), name="narrow")
    kept = narrow.grid.x > 5e-3
    grid = {"x": narrow.grid.x[kept], "values": narrow.grid.values[kept], "extrapolator": "error"}
    partonfit.compare([wide, replace(narrow, grid=replace(narrow.grid, **grid))], tmp_path)
    assert read_csv(tmp_path / "tables/distances.csv")[0]["set"] == "narrow"


def test_paper_marks_what_leaves_a_frame():
    curve = Curve(np.arange(5.0), np.array([0, 9, 0, -9, 0]))
    for limits, expected in (((-1, 1), [(0.75, 0), (0.25, 1)]), ((-10, 10), [])):
        panel = Panel(Axis("x", limits=(0, 4)), Axis("y", limits=limits), [curve])
        (ax,) = paper.draw(Plot("", "", [panel])).axes
        assert [tuple(line.get_xydata()[0]) for line in ax.lines[1:]] == expected


def test_coverage_of_z_production_follows_its_rapidity():
    z = load_measurement("LHCB_Z0_7TEV_DIELECTRON_Y")
    x, q2 = (values.reshape(2, -1) for values in coverage(z))
    np.testing.assert_allclose(x[0] * x[1] * 7000**2, q2[0])
    np.testing.assert_allclose(np.log(x[0] / x[1]) / 2, z.kinematics["y"])
    np.testing.assert_allclose(q2, 91.19**2, rtol=1e-3)


def test_an_ensemble_plots_on_a_users_axes():
    ensemble, ax = toy(name="$\\bad{$"), Figure().add_subplot()
    x = np.geomspace(1e-3, 0.5, 9)
    assert ensemble.plot("ubar", 10, ax, x=x, ratio_to=ensemble, color="red") is ax
    ax.legend()
    ax.figure.draw_without_rendering()
    values = ensemble.xf(x, 10, -2)
    relative = values[1:].std(axis=0, ddof=1) / values[0]
    np.testing.assert_allclose(ax.lines[0].get_ydata(), 1)
    np.testing.assert_allclose(ax.collections[0].get_paths()[0].vertices[1:10, 1], 1 - relative)
