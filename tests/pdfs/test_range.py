"""A set is never used outside its range, or for another particle."""

from dataclasses import replace

import generated_sets as made
import numpy as np
import pytest
from toy_grids import write_grid
from toy_pdfs import toy

import partonfit
from partonfit import PartonfitError, PartonfitWarning, check_set, load_set, predict_grid
from partonfit.cli import main
from partonfit.pdfs.export import export
from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.qcd.evolution import Evolution
from partonfit.qcd.flavours import PIDS, TO_EVOLUTION, TO_PARTONS
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.xgrid import EXPORT_GRID
from partonfit.report.pdf_views import luminosity_section, overview, pdf_section
from partonfit.report.property_views import property_blocks

X = EXPORT_GRID.nodes
INNER = (X > 1e-5) & (X < 0.5)


def cropped(pdf, x_min=0.0, q_min=0.0):
    grid = pdf.grid
    x, q = grid.x >= x_min, grid.q >= q_min
    return replace(pdf, grid=replace(grid, x=grid.x[x], q=grid.q[q], values=grid.values[x][:, q]))


def proton():
    """Return xf[1, 14, x] that obeys the valence and momentum sum rules."""
    from scipy.special import beta

    xf = dict.fromkeys(PIDS, 0 * X) | dict.fromkeys((-3, -2, -1, 1, 2, 3), 0.1 * (1 - X) ** 7)
    momentum = 0.6 / 8
    for pid, number, power in ((2, 2, 3), (1, 1, 4)):
        xf[pid] = xf[pid] + number * X**0.4 * (1 - X) ** power / beta(0.4, power + 1)
        momentum += number * beta(1.4, power + 1) / beta(0.4, power + 1)
    xf[21] = 6 * (1 - momentum) * (1 - X) ** 5
    return (TO_EVOLUTION @ np.array(list(xf.values())))[None]


LOW = TheorySettings(order="NLO", q0=1.0, charm="perturbative")


@pytest.fixture(scope="module")
def evolved():
    return export(proton(), LOW, ErrorRule("none"), name="evolved")


@pytest.mark.parametrize("q_min", [1.2, 2, 6])
def test_a_set_is_evolved_back_to_where_it_started(evolved, q_min):
    found = cropped(evolved, q_min=q_min).at_q0(X[INNER], LOW)
    np.testing.assert_allclose(found, proton()[..., INNER], atol=3e-3)


def test_a_set_gets_the_theorys_flavour_number(evolved):
    theory = LOW.model_copy(update={"q0": 1.6, "nf0": 3})
    start = evolved.at_q0(X, theory)
    assert abs(evolved.xf(0.01, 1.6, "c")) > 1e-3
    assert abs((TO_PARTONS @ start)[:, PIDS.index(4)]).max() < 1e-12
    again = Evolution(theory, EXPORT_GRID).evolve(start, [10.0])[:, 0]
    np.testing.assert_allclose(again[..., INNER], evolved.xf(X[INNER], 10), rtol=5e-3, atol=1e-3)


def test_chi2_does_not_depend_on_a_q0_below_the_set(nnpdf40):
    card = {"extends": "dis", "positivity": [], "integrability": []}
    card["data"] = [{"dataset": "SLAC_NC_NOTFIXED_P_EM-F2", "variant": "legacy_dw"}]
    usual, low = (
        partonfit.predict(card, nnpdf40, overrides={"theory.q0": q0, "theory.scheme": "massless"})
        for q0 in (1.65, 1.0)
    )
    np.testing.assert_allclose(low.members, usual.members, rtol=0.01)


def test_predictions_that_need_smaller_x_are_refused():
    pdf, x, theory = cropped(toy(2), x_min=1e-4), np.array([1e-5, 0.1]), TheorySettings()
    found = pdf.predict(lambda xf_at: xf_at(x)[:, 2] @ [[1e-9], [1]], theory)
    assert found[:, 0] == pytest.approx(pdf.xf(0.1, 1.65, "g"))
    with pytest.raises(PartonfitError, match="1 of the 2 predictions need x below"):
        pdf.predict(lambda xf_at: xf_at(x)[:, 2], theory)


@pytest.mark.parametrize(
    ("info", "what"),
    [
        ({"Particle": 1000822080}, "nucleus with Z = 82 and A = 208"),
        ({"Particle": 211}, "particle 211"),
        ({"Particle": -2212}, "particle -2212"),
        ({"SetType": "fragfn"}, "fragmentation"),
        ({"Polarized": "true"}, "polarised"),
        ({"SetDesc": "A polarized NLO fit"}, "polarised"),
    ],
)
def test_another_particle_or_kind_is_refused(tmp_path, info, what):
    folder = made.write(tmp_path / "set", 1, **info)
    with pytest.raises(PartonfitError, match=what):
        predict_grid(write_grid(tmp_path / "pp.pineappl.lz4"), folder)
    with pytest.raises(PartonfitError, match=what):
        load_set(folder).at_q0(X, TheorySettings())
    assert not luminosity_section([load_set(folder)]).blocks


def test_a_proton_may_mention_polarised_data(evolved):
    assert replace(evolved, info={"SetDesc": "With polarised beams"}).other_particle is None


def test_bins_outside_the_range_are_not_predicted(tmp_path):
    grid, pdf = write_grid(tmp_path / "pp.pineappl.lz4", scales=(1, 2.5, 90)), toy(2)
    with pytest.warns(PartonfitWarning) as caught:
        result = predict_grid(grid, pdf)
    assert "1 of 3 bins are NaN" in str(caught[0].message)
    assert np.isnan(result.prediction).tolist() == [True, False, False]
    assert np.isnan(result.scale_error[0]).tolist() == [True, True, False]
    with pytest.raises(PartonfitError, match="Every bin"):
        predict_grid(grid, cropped(pdf, x_min=0.2))


@pytest.mark.parametrize(
    ("pattern", "first"),
    [("theories/*/fastkernel/CMSTTBARTOT7TEV*", 157.3576), ("official_fk/SLAC*", 0.309795)],
)
def test_an_fk_table_is_predicted_without_a_scale_error(reference, nnpdf40, pattern, first):
    (path,) = reference.glob(pattern)
    result = predict_grid(path, nnpdf40)
    assert result.prediction[0] == pytest.approx(first, rel=2e-6)
    assert result.scale_error is None
    from_above = predict_grid(path, cropped(nnpdf40, q_min=2.5))
    assert from_above.prediction[0] == pytest.approx(first, rel=5e-3)
    with pytest.raises(PartonfitError, match="FK table"):
        predict_grid(path, nnpdf40, order="LO")


def test_a_grids_table_replaces_that_of_another_grid(reference, tmp_path, capsys):
    (table,), out = reference.glob("theories/*/fastkernel/CMSTTBARTOT7TEV*"), tmp_path / "out.csv"
    for path in (write_grid(tmp_path / "pp.pineappl.lz4"), table):
        with pytest.raises(SystemExit, match="0"):
            main(["predict", str(path), "--pdf", "NNPDF40_nnlo_as_01180", "-o", str(out)])
        assert ("scale_up" in out.read_text()) == (path != table)
        assert ("An FK table holds one choice" in capsys.readouterr().err) == (path == table)


def test_sum_rules_are_checked_inside_the_grid(evolved):
    from scipy.special import betainc

    pdf = cropped(evolved, x_min=1e-5)
    findings = {finding.check: finding for finding in check_set(pdf)}
    inside = 2 * (1 - betainc(0.4, 4, pdf.x_min))
    assert inside < 1.98
    assert float(findings["u valence at 1 GeV"].detail.split()[0]) == pytest.approx(inside, 1e-4)
    assert all(finding.passed for finding in findings.values())


def test_a_published_set_with_one_subgrid_passes(reference):
    assert all(finding.passed for finding in check_set("CT18NNLO_central"))


def test_figures_and_conversions_stay_inside_the_range():
    """These sets raise an error if they are read outside their range."""
    narrow = cropped(toy(6, q=np.array([2, 5, 10, 30, 60])), x_min=5e-4)
    narrow = replace(narrow, grid=replace(narrow.grid, extrapolator="error"))
    both = [toy(6), narrow]
    assert "Q = 60 GeV" in pdf_section(both).blocks[-1].title
    assert "none for toy" in property_blocks(both)[-1]
    assert not luminosity_section(both).blocks
    assert overview(narrow).panels[0].marks[0].x.min() >= narrow.x_min
    assert len(partonfit.to_hessian(narrow, 3)) == 4
    assert check_set(narrow)[0].passed
