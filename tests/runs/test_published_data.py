"""Published tables with their theory, and the tools that hold a set against new data."""

import numpy as np
import pytest
from toy_grids import write_grid
from toy_pdfs import toy

import partonfit
from partonfit import PartonfitError, PartonfitWarning
from partonfit.cli import main
from partonfit.data import covariance, load_data
from partonfit.pdfs.uncertainty import ErrorRule

# The toy set is not much like a proton.
pytestmark = pytest.mark.filterwarnings(
    "ignore:.* does not match the", "ignore:The predictions for"
)
WIDTHS = np.array([1.0, 3, 5])
THEORY = {"order": "NLO"}


def predicted(spec):
    return partonfit.predict(
        {"data": [{"dataset": "A"} | spec], "theory": THEORY}, toy(2)
    ).prediction


@pytest.fixture
def spec(tmp_path):
    grid = write_grid(tmp_path / "grid.pineappl.lz4", (2212,), scales=(10, 30, 90))
    rows = "0,1,0.2,0.01,1.1\n1,4,0.1,0.01,1.2\n4,9,0.1,0.01,1.5\n"
    (tmp_path / "a.csv").write_text("m low,m high,value,stat,kfactor\n" + rows)
    return {"path": tmp_path / "a.csv", "grid": grid}


def test_kfactors_of_a_table_enter_a_normalised_prediction_and_its_integral(spec, tmp_path):
    (tmp_path / "b.csv").write_text("value,stat\n1,1\n2,1\n3,1")
    corrected = predicted(spec | {"path": tmp_path / "b.csv"}) * [1.1, 1.2, 1.5]
    np.testing.assert_allclose(predicted(spec), corrected)
    normalised = corrected / (corrected @ WIDTHS)
    np.testing.assert_allclose(predicted(spec | {"normalised": True}), normalised[:2])
    np.testing.assert_allclose(
        predicted(spec | {"normalised": True, "cut": "m > 1"}), normalised[1:]
    )
    with pytest.raises(PartonfitError, match="integrate to 1e\\+03"):
        predicted(spec | {"normalised": True, "scale": 1000})


def test_kfactors_from_a_second_column_of_hepdata(spec, tmp_path):
    block = "#: RE,x\nM,{},stat +,stat -\n1,{},1,-1\n2,{},1,-1\n3,{},1,-1\n"
    text = "#: name: T\n" + block.format("SIG", 5, 6, 7) + block.format("NP", 1.1, 1.2, 1.5)
    (tmp_path / "h.csv").write_text(text)
    keys = {"path": tmp_path / "h.csv", "column": "SIG", "kfactor_tables": {"column": "NP"}}
    np.testing.assert_allclose(predicted(spec | keys), predicted(spec))


def test_tables_in_another_order_than_the_grid_are_noticed(spec):
    lines = spec["path"].read_text().splitlines()
    spec["path"].write_text("\n".join([lines[0], *lines[:0:-1]]))
    with pytest.warns(PartonfitWarning, match="No variable of the grid .* runs as m does"):
        predicted(spec)


def test_a_card_finds_its_matrix_and_survives_being_saved(tmp_path):
    (tmp_path / "a.csv").write_text("x,Q2,value,stat\n0.1,20,1,0.1\n0.2,20,1,0.1")
    (tmp_path / "c.txt").write_text("1 0.5\n0.5 1")
    (tmp_path / "card.yaml").write_text(
        "data:\n- {dataset: A, path: a.csv, observable: {}, correlation: {path: c.txt, of: stat},"
        " variables: {x: x}}"
    )
    card = partonfit.load_card(tmp_path / "card.yaml")
    (tmp_path / "saved.yaml").write_text(partonfit.dump_card(card))
    assert partonfit.load_card(tmp_path / "saved.yaml") == card
    np.testing.assert_allclose(covariance(load_data(card.data)), [[0.01, 0.005], [0.005, 0.01]])


@pytest.fixture
def card(tmp_path):
    for name, row in (
        ("a", "0.01,20,1.5,0.02,0.03\n0.1,20,1,0.02,0.01"),
        ("b", "0.3,30,0.3,0.01,0.01"),
    ):
        (tmp_path / f"{name}.csv").write_text(f"x,Q2,value,stat,shared L\n{row}")
    entries = "".join(
        f"- {{dataset: {n.upper()}, path: {n}.csv, observable: {{}}}}\n" for n in "ab"
    )
    (tmp_path / "new.yaml").write_text(f"theory: {{scheme: massless}}\nadd:\n{entries}")
    (tmp_path / "alone.yaml").write_text(f"theory: {{scheme: massless}}\ndata:\n{entries}")
    return tmp_path / "alone.yaml"


def test_chi2_with_pdf_errors_adds_the_sets_covariance(card):
    pdf = toy(8, ErrorRule("hessian", 90))
    found = partonfit.predict(card, pdf)
    total = covariance(load_data(partonfit.load_card(card).data)) + pdf.rule.covariance(
        found.members
    )
    residuals = found.prediction - found.data
    expected = [
        residuals[s] @ np.linalg.solve(total[s, s], residuals[s]) / len(residuals[s])
        for s in (slice(2), slice(2, 3), slice(3))
    ]
    rows = partonfit.chi2(card, pdf, pdf_errors=True).rows
    np.testing.assert_allclose([row.chi2_with_pdf_errors for row in rows], expected)
    with pytest.raises(PartonfitError, match="no uncertainty"):
        partonfit.chi2(card, pdf.member(0), pdf_errors=True)


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main([*map(str, arguments)])
    return stop.value.code


def test_the_commands(card, tmp_path, capsys):
    hessian = partonfit.write_set(toy(8, ErrorRule("symmhessian")), tmp_path / "hessian")
    profile = "pdf", "profile", hessian, card.with_name("new.yaml"), "-o", tmp_path / "profiled"
    assert run(*profile) == 2 and "--tolerance" in capsys.readouterr().err
    assert run(*profile, "--tolerance", 2) == 0 and "on 3 points" in capsys.readouterr().out
    # At the minimum, the old and the new data together have the χ² with PDF errors.
    result = partonfit.profile(hessian, card, tolerance=1)
    expected = 3 * partonfit.chi2(card, hessian, pdf_errors=True).total.chi2_with_pdf_errors
    assert result.chi2_after + result.old_chi2_increase == pytest.approx(expected, rel=1e-6)

    assert run("pdf", "combine", hessian, tmp_path / "profiled", "-n", 9, "-o", tmp_path / "c") == 0
    assert len(partonfit.load_set(tmp_path / "c")) == 19
    assert run("pdf", "luminosity", hessian, "--mass", 125, "-o", tmp_path / "l.csv") == 0
    assert (tmp_path / "l.csv").read_text().startswith("mass,gg,gg_error,gq,")
    assert run("pdf", "luminosity", hessian, "--mass", 2) == 2
    assert "Ask for points in that range" in capsys.readouterr().err


def test_the_gluon_luminosity_is_its_integral():
    from scipy.integrate import quad

    pdf, tau = toy(2), (125 / 13000) ** 2
    integral, _ = quad(
        lambda t: pdf.xf([np.exp(t), tau / np.exp(t)], 125, "g")[1:].prod(axis=1).mean(),
        *(np.log(tau), 0),
        epsrel=1e-5,
    )
    assert partonfit.luminosity(pdf, 13000, [125])["gg"] == pytest.approx(
        integral / 125**2, rel=1e-3
    )
