import csv
from xml.etree import ElementTree

import browser
import numpy as np
import pytest
from matplotlib.figure import Figure
from toy_pdfs import toy

from partonfit.data import Measurement, load_measurement
from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.report import curves, data_views, pdf_views
from partonfit.report.kinematics import coverage
from partonfit.report.page import Listing, Section, write_page
from partonfit.statistics.likelihood import Likelihood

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
    return Likelihood(measurements, (None,) * len(measurements))


def read_csv(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    data = likelihood(measurement(HOSTILE, [10]), measurement(HOSTILE.upper(), [5, 0, -5]))
    theories = [data_views.Predicted(HOSTILE, ErrorRule("none"), np.array([[8.0, 5, 0, -5]]))]
    sections = [
        data_views.quality_section(data, theories),
        data_views.data_section(data, theories),
        pdf_views.luminosity_section([toy(name=HOSTILE), toy(seed=1, name="_other")]),
        Section(HOSTILE, [HOSTILE, Listing(HOSTILE)]),
    ]
    folder = tmp_path_factory.mktemp("page")
    return write_page(folder, HOSTILE, sections, description=HOSTILE, figure_format="pdf")


def test_users_text_stays_text_in_figures_and_tables(page):
    figures = sorted(page.parent.glob("figures/*.svg"))
    assert len(figures) == len(list(page.parent.glob("figures/*.pdf"))) == 7
    assert {path.name for path in page.parent.iterdir()} == {
        "figures",
        "tables",
        "report.html",
        "written.json",
    }
    for path in figures:
        texts = [node.text or "" for node in ElementTree.parse(path).iterfind(".//{*}text")]
        assert any(text.startswith("=1.23456+$\\bad{$</text><") for text in texts), path.name
        assert ("_other" in texts) == path.name.startswith("luminosities")
    assert read_csv(page.parent / "tables/chi2-by-dataset.csv")[0]["dataset"] == f"'{HOSTILE}"
    assert page.read_text().count("<script>") == 1


def test_users_text_stays_text_in_a_browser(page):
    found = browser.inspect(page)
    assert (found["console"], found["requests"], found["broken"]) == ([], [], [])
    assert found["figures"] == 7
    assert HOSTILE in found["text"]


def test_the_browser_check_sees_faults(tmp_path):
    page = tmp_path / "faulty.html"
    page.write_text('<img src="absent.png" alt="i"><a href="#absent">a</a><script>x.y</script>')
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
    theory = data_views.Predicted("t", ErrorRule(), np.vstack([replicas.mean(axis=0), replicas]))
    (score,) = data_views.scores(data, [theory], lambda m: "all")
    chi2 = data.chi2(theory.predictions)
    assert score.phi == pytest.approx(np.sqrt((chi2[1:].mean() - chi2[0]) / 5))


@pytest.mark.parametrize("view", [curves.shift, curves.error_ratio])
def test_the_sampling_band_holds_two_thirds_of_chance_differences(view):
    rng = np.random.default_rng(0)
    x = np.arange(2000.0)
    sets = [curves.Curves("s", ErrorRule(), x, rng.normal(size=(n, 2000))) for n in (101, 201)]
    (line, _), (shade, _) = view(Figure().add_subplot(), sets)
    edges = shade.get_paths()[0].vertices[:, 1]
    low, high = edges[1:2001], edges[2002:4002][::-1]
    inside = (low < line.get_ydata()) & (line.get_ydata() < high)
    assert inside.mean() == pytest.approx(0.68, abs=0.04)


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
