"""The photon channels and the electroweak orders of grids."""

import numpy as np
import pytest
from qed_oracles import with_photon
from toy_grids import write_grid

import partonfit
from partonfit.errors import PartonfitError
from partonfit.pdfs.export import export
from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.theorycard import from_nnpdf_card, missing_physics, to_nnpdf_card
from partonfit.qcd.xgrid import EXPORT_GRID
from partonfit.theory.sources.folders.folder import theory_card
from partonfit.theory.sources.grids.evolve import evolve_grid
from partonfit.theory.sources.grids.grid import read_grid
from partonfit.theory.sources.grids.predict import convolve_set

QED = TheorySettings(order="NLO", qed=True)


def through_table(grid, settings, xf_at=with_photon):
    kernel = evolve_grid(grid, settings)
    return kernel.contract(xf_at(kernel.x)[None])[0]


@pytest.fixture(scope="module")
def pdf():
    xf = np.tile(with_photon(EXPORT_GRID.nodes), (2, 1, 1))
    return export(xf, QED, ErrorRule(), name="toy")


@pytest.mark.parametrize(
    ("name", "effect"), [("ATLAS_DY_7TEV_49FB_HIMASS", 4e-3), ("CMS_TTB_5TEV_TOT", 5e-4)]
)
def test_a_table_holds_every_order_and_channel_that_direct_convolution_has(
    reference, pdf, name, effect
):
    """For top pairs, the photon and the electroweak correction nearly cancel."""
    grid = read_grid(reference / "grids" / f"{name}.pineappl.lz4")
    whole, qcd = (convolve_set(grid, pdf, pto, [(1, 1)])[0, 0] for pto in (None, 1))
    assert abs(whole / qcd - 1).max() > effect
    np.testing.assert_allclose(through_table(grid, QED), whole, rtol=effect / 4)

    def without_photon(x):
        return with_photon(x) * (np.arange(14) > 0)[:, None]

    assert abs(through_table(grid, QED, without_photon) / whole - 1).max() > 1.5e-3


def test_at_leading_order_there_is_no_electroweak_correction(tmp_path):
    grid = read_grid(write_grid(tmp_path / "toy.pineappl.lz4"))
    assert grid.electroweak_orders(0) == []
    assert [grid.orders[i][:2] for i in grid.electroweak_orders(2)] == [(1, 3)]


def test_each_power_of_alpha_gets_its_own_scale_logarithms(tmp_path):
    """In a grid without logarithms, αs·α³ is the first term of its series, and gets none."""
    qcd = ((1, 2, 0, 0), (2, 2, 0, 0))
    grids = [
        read_grid(write_grid(tmp_path / f"{i}.pineappl.lz4", orders=orders, scales=(50,)))
        for i, orders in enumerate((qcd, (*qcd, (1, 3, 0, 0))))
    ]
    central, varied = (
        through_table(grids[1], settings) - through_table(grids[0], settings)
        for settings in (QED, QED.model_copy(update={"xir": 2.0}))
    )
    low, high = partonfit.qcd.coupling.alphas(QED, [50, 100])
    np.testing.assert_allclose(varied / central, high / low, rtol=2e-3)


def test_electroweak_corrections_are_not_counted_twice(reference, pdf, tmp_path):
    name = "ATLAS_DY_7TEV_49FB_HIMASS"
    (tmp_path / f"CF_EWK_{name}.dat").write_text("**\n**\n" + "1.01 0\n" * 13)
    card = {
        "extends": None,
        "data": [{"dataset": "ATLAS_Z0_7TEV_49FB_HIMASS", "cfac": ["EWK"]}],
        "theory": {"grids": reference / "grids", "cfactors": tmp_path, "order": "NLO", "qed": True},
    }
    with pytest.raises(PartonfitError, match="count twice"):
        partonfit.chi2(card, pdf)


def test_nnpdfs_qed_theories_translate_both_ways():
    card = theory_card(702)
    settings = from_nnpdf_card(card)
    assert settings.qed and not missing_physics(card, dis=True)
    assert from_nnpdf_card(theory_card(41041001)).alphaqed == 0.00757
    assert from_nnpdf_card(to_nnpdf_card(settings)) == settings
    assert "Qedref" in missing_physics({**card, "Qedref": 1.777})[0]
