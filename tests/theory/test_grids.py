"""Grids against PineAPPL's own convolution, and against tables made with EKO."""

import functools

import numpy as np
import pytest
from les_houches import toy_pdf
from pineappl.boc import Order, ScaleFuncForm
from toy_grids import NLO, write_grid

from partonfit.errors import PartonfitError
from partonfit.qcd.coupling import alphas
from partonfit.qcd.evolution import Evolution
from partonfit.qcd.flavours import PIDS
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.xgrid import EXPORT_GRID
from partonfit.theory.sources.folders.fkfiles import read_pineappl
from partonfit.theory.sources.grids.evolve import evolve_grid
from partonfit.theory.sources.grids.grid import SUFFIX, read_grid
from partonfit.theory.sources.grids.predict import SEVEN_POINTS, convolve, varies_scales


def predict(kernel):
    return kernel.contract(toy_pdf(kernel.x, charm=0.5)[None])[0]


def pineappl(grid, xf, coupling, mask=None, scales=((1, 1),)):
    """Return [scale choice, bin] for xf(pid, x, q), from PineAPPL."""
    grid.raw.optimize()  # Else it asks for the PDFs at empty nodes too.
    values = grid.raw.convolve(
        pdg_convs=[
            type(hadron)(hadron.convolution_types, 2212) for hadron in grid.raw.convolutions
        ],
        xfxs=[lambda pid, x, q2: xf(pid, x, q2**0.5)] * grid.hadrons,
        alphas=lambda q2: coupling(q2**0.5),
        order_mask=mask,
        xi=[(*ratios, 1) for ratios in scales],
    )
    return values.reshape(grid.bins, -1).T


def made_up(pid, x, q, member=0):
    return (30 + pid + member) * x ** (0.01 * pid - 0.2) * (1 - x) ** 3 * np.log(2 + q / x)


def made_up_members(x, q):
    return np.array([[made_up(pid, x, q, member) for pid in PIDS] for member in range(3)])


def made_up_coupling(q):
    return (1 + np.arange(3)[:, None]) / np.log(10 + q)


def assert_convolves_as_pineappl(grid, pto):
    scales = SEVEN_POINTS if varies_scales(grid) else [(1, 1)]
    found = convolve(grid, made_up_members, made_up_coupling, pto=pto, scales=scales)
    mask = None if pto is None else Order.create_mask(grid.raw.orders(), pto + 1, 0, True)
    last = functools.partial(made_up, member=2)
    expected = pineappl(grid, last, lambda q: made_up_coupling(q)[2, 0], mask, scales)
    np.testing.assert_allclose(found[:, 2], expected, rtol=1e-9)


@pytest.mark.parametrize("beams", [(2212,), (2212, 2212), (2212, -2212), (-2212, 2212)])
@pytest.mark.parametrize("pto", [None, 0, 1])
def test_convolution_of_made_up_grids(tmp_path, beams, pto):
    grid = read_grid(write_grid(tmp_path / "grid.pineappl.lz4", beams))
    assert varies_scales(grid)
    assert_convolves_as_pineappl(grid, pto)


@pytest.mark.parametrize(
    ("name", "varies"),
    [
        ("HERA_CC_318GEV_EM_SIGMARED", True),
        ("CMS_TTB_5TEV_TOT", True),
        ("DYE906R_D_bin_0", True),
        ("ATLASWZRAP36PB-ATLAS-arXiv:1109.5141-Wplus_eta4", False),
    ],
)
def test_convolution_of_real_grids(reference, name, varies):
    grid = read_grid(reference / "grids" / (name + SUFFIX))
    assert varies_scales(grid) == varies
    assert_convolves_as_pineappl(grid, None)


@pytest.mark.parametrize(
    "forms",
    [
        (ScaleFuncForm.QuadraticSum(0, 1), ScaleFuncForm.QuadraticSum(0, 1)),
        (ScaleFuncForm.QuadraticMean(0, 1), ScaleFuncForm.Scale(0)),
        (ScaleFuncForm.Scale(0), ScaleFuncForm.Scale(1)),
    ],
)
def test_a_flexible_scale_grid(tmp_path, forms):
    grid = read_grid(write_grid(tmp_path / "jets.pineappl.lz4", (2212,), flexible=forms))
    assert_convolves_as_pineappl(grid, None)
    assert_table_predicts_as_pineappl(grid, TheorySettings())


@pytest.mark.parametrize(("name", "start"), [("a b.root", b"root\0"), ("a b.tab", b"1234567890\n")])
def test_applgrid_and_fastnlo_get_their_command(tmp_path, name, start):
    (tmp_path / name).write_bytes(start)
    with pytest.raises(PartonfitError, match=r"`pineappl import '.*' '.*a b\.pineappl\.lz4' SET`"):
        read_grid(tmp_path / name)


def test_variations_are_refused_without_their_logarithms(tmp_path):
    grid = read_grid(write_grid(tmp_path / "grid.pineappl.lz4", orders=NLO[:2]))
    with pytest.raises(PartonfitError, match="lacks the logarithms"):
        convolve(grid, made_up_members, made_up_coupling, scales=SEVEN_POINTS)


@pytest.mark.parametrize("beams", [(2212,), (2212, 2212), (2212, -2212)])
@pytest.mark.parametrize(
    "values", [{}, {"order": "LO"}, {"xir": 2}, {"xif": 2}, {"charm": "perturbative", "q0": 1}]
)
def test_table_predicts_what_the_grid_does_with_evolved_pdfs(tmp_path, beams, values):
    grid = read_grid(write_grid(tmp_path / "grid.pineappl.lz4", beams, scales=(3, 90)))
    assert_table_predicts_as_pineappl(grid, TheorySettings(**values))


def assert_table_predicts_as_pineappl(grid, settings):
    evolution, start = Evolution(settings, EXPORT_GRID), toy_pdf(EXPORT_GRID.nodes, 0.5)[None]
    evolved = functools.cache(lambda q: evolution.evolve(start, [q])[0, 0])
    expected = pineappl(
        grid,
        lambda pid, x, q: (EXPORT_GRID.matrix(x) @ evolved(q)[PIDS.index(pid)]).item(),
        lambda q: alphas(settings, q).item(),
        np.array([True, *[settings.pto > 0] * 3, False]),
        [(settings.xir, 1)],
    )
    # Interpolating f on 50 nodes costs up to 6e-4 for each hadron.
    np.testing.assert_allclose(predict(evolve_grid(grid, settings)), expected[0], rtol=2e-3)


@pytest.mark.parametrize(
    "name", ["HERA_CC_318GEV_EM_SIGMARED", "NMC_NC_EM_D_F2", "LHCB_DY_7TEV_940PB", "INTEGXT8"]
)
def test_tables_match_those_made_with_eko(reference, name):
    grid = read_grid(reference / "grids" / (name + SUFFIX))
    ours = predict(evolve_grid(grid, TheorySettings()))
    theirs, _ = read_pineappl(reference / "theories/theory_40000000/fastkernel" / (name + SUFFIX))
    kept = grid.limits[:, 0, 0] > 1.51**2 if grid.dis_card else slice(None)
    np.testing.assert_allclose(ours[kept], predict(theirs)[kept], rtol=4e-4)


def test_missing_renormalisation_logarithms_are_reconstructed(reference):
    path = reference / "grids" / ("CMS_TTB_5TEV_TOT" + SUFFIX)
    full, bare = read_grid(path), read_grid(path)
    bare.raw.delete_orders([i for i, order in enumerate(full.orders) if not order.central])
    central, held, derived = (
        predict(evolve_grid(grid, TheorySettings(xir=xir)))
        for grid, xir in ((full, 1), (full, 2), (bare, 2))
    )
    np.testing.assert_allclose(derived - central, held - central, rtol=0.02)


def test_longitudinal_structure_function_starts_at_nlo(reference):
    grid = read_grid(reference / "grids" / ("NNPDF_POS_FLL_40" + SUFFIX))
    assert not evolve_grid(grid, TheorySettings(order="LO")).weights.any()
    assert {grid.orders[i].alphas for i in grid.qcd_orders(1)} == {1}


def test_only_a_bin_below_the_landau_pole_has_no_prediction(tmp_path):
    grid = read_grid(write_grid(tmp_path / "grid.pineappl.lz4", (2212,), scales=(0.3, 10)))
    assert np.isnan(predict(evolve_grid(grid, TheorySettings()))).tolist() == [True, False]


@pytest.mark.parametrize(
    ("options", "message"),
    [({"polarised": True}, "polarised"), ({"beams": (2212, 211)}, "hadron 211")],
)
def test_grids_that_need_other_pdfs_are_refused(tmp_path, options, message):
    with pytest.raises(PartonfitError, match=message):
        read_grid(write_grid(tmp_path / "grid.pineappl.lz4", **options))
