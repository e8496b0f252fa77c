"""The built-in theory on real datasets."""

import csv

import numpy as np
import pytest

from partonfit.data import CutSettings, DatasetSpec, catalogue, load_data
from partonfit.errors import PartonfitError, PartonfitWarning
from partonfit.pdfs.lhapdf import load_set
from partonfit.qcd.dis.observable import Observable, Points
from partonfit.qcd.flavours import EVOLUTION, TO_EVOLUTION
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.xgrid import FIT_GRID
from partonfit.theory.sources.builtin import dis as builtin
from partonfit.theory.sources.builtin.catalogue import OPERANDS
from partonfit.theory.sources.builtin.writing import build_builtin
from partonfit.theory.sources.folders.folder import find_theory, theory_card

FONLL = TheorySettings(scheme="fonll")
NUTEV = "NUTEV_CC_NOTFIXED_FE_NU-SIGMARED"


def load(*names, q2min=3.49, **fields):
    variant = {"variant": "legacy"}
    specs = [DatasetSpec(dataset=n, **({} if "NNPDF" in n else variant), **fields) for n in names]
    return load_data(specs, CutSettings(q2min=q2min))


def toy(x):
    """xf[1, evolution basis, x] of a proton-like PDF with no charm."""
    sea, valence = 0.15 * x**-0.15 * (1 - x) ** 7, x**0.7 * (1 - x) ** 3
    xf = np.zeros((14, len(x)))
    xf[4:11] = sea / 2, sea, sea, 2 * x**-0.1 * (1 - x) ** 5, sea, sea, sea / 2
    xf[8:10] += 2 * valence * (1 - x), 4 * valence
    return (TO_EVOLUTION @ xf)[None]


def predict(observable, x, q2, settings):
    kernel = builtin.kernel(observable, Points(*np.broadcast_arrays(x, q2, 0.0)), settings)
    return kernel.contract(toy(kernel.x))[0]


@pytest.fixture(scope="module")
def nnpdf40(reference):
    pdf = load_set("NNPDF40_nnlo_as_01180", central_only=True)
    return lambda x: pdf.evolution_basis(x, 1.65)


def test_the_catalogue_names_real_datasets():
    assert set(OPERANDS) <= {entry.name for entry in catalogue()}


def test_one_error_names_every_dataset_without_an_observable():
    names = ("NNPDF_POS_2P24GEV_DYU", "NNPDF_POS_2P24GEV_F2U", "NNPDF_POS_2P24GEV_DYD")
    measurements = load(*names)
    assert [builtin.has_observable(m) for m in measurements] == [False, True, False]
    with pytest.raises(PartonfitError, match=r"for NNPDF_POS_2P24GEV_DYU, NNPDF_POS_2P24GEV_DYD\."):
        builtin.tables(measurements, FONLL)


def test_tables_follow_the_cuts_and_the_theory_with_a_warm_cache():
    (loose,), (tight,) = (load(NUTEV, q2min=q2min) for q2min in (3.49, 10))
    wide, narrow = builtin.tables([loose, tight], FONLL)
    assert wide.ndata == loose.ndata > narrow.ndata == tight.ndata
    kept = wide.predict(toy)[:, np.isin(loose.index, tight.index)]
    np.testing.assert_allclose(narrow.predict(toy), kept, rtol=1e-10)
    np.testing.assert_array_equal(wide.operands[0].x, FIT_GRID.nodes)
    (heavier,) = builtin.tables([loose], FONLL.model_copy(update={"mc": 1.6}))
    assert np.all(heavier.predict(toy) < wide.predict(toy))


def test_integrability_has_its_own_node():
    (table,) = builtin.tables(load("NNPDF_INTEG_3GEV_XT8"), FONLL)
    expected = toy(np.array([1e-9]))[:, EVOLUTION.index("T8")]
    np.testing.assert_allclose(table.predict(toy), expected, rtol=1e-14)


def test_the_dimuon_cfactor_applies_at_nnlo_only():
    both = [*load(NUTEV), *load(NUTEV, cfac=["MAS"])]
    plain, corrected = (table.predict(toy)[0] for table in builtin.tables(both, FONLL))
    assert both[0].index[0] == 2
    assert corrected[0] / plain[0] == pytest.approx(0.8997)
    with pytest.warns(PartonfitWarning, match="MAS"):
        plain, corrected = builtin.tables(both, TheorySettings(scheme="fonll", order="NLO"))
    np.testing.assert_array_equal(corrected.predict(toy), plain.predict(toy))


def test_a_missing_cfactor_is_named():
    with pytest.raises(PartonfitError, match=f"{NUTEV}: .*CF_QCD_NUTEV_CC_NU_FE_SIGMARED.dat"):
        builtin.tables(load(NUTEV, cfac=["QCD"]), FONLL)


@pytest.mark.parametrize("order", ["NLO", "NNLO"])
def test_fonll_is_continuous_at_the_bottom_threshold(order):
    settings = TheorySettings(scheme="fonll", order=order)
    x = np.array([1e-3, 0.1, 0.6])
    below, above = (predict(Observable(), x, 4.92**2 + step, settings) for step in (-1e-6, 1e-6))
    np.testing.assert_allclose(above, below, rtol=5e-3)


@pytest.mark.parametrize("key", ["xir", "xif"])
def test_scale_variations_are_of_the_next_order(key):
    """Halving αs must shrink them by 2² at NLO and 2³ at NNLO."""

    def shift(order, alphas):
        theory = {"order": order, "alphas": alphas, "qref": 10, "scheme": "massless"}
        central, varied = (
            predict(Observable(), np.array([0.6]), 20.0, TheorySettings(**theory, **{key: xi}))
            for xi in (1, 2)
        )
        return varied / central - 1

    for order, power in (("NLO", 2), ("NNLO", 3)):
        assert np.log2(shift(order, 0.02) / shift(order, 0.01)) == pytest.approx(power, abs=0.2)


def test_nnpdfs_predictions_are_reproduced(reference, nnpdf40):
    expected = {}
    for name, column in (("predictions", "prediction"), ("published_chorus", "theory_400")):
        with (reference / "expected" / f"{name}.csv").open() as file:
            for row in csv.DictReader(file):
                if row["dataset"] in OPERANDS:
                    expected.setdefault(row["dataset"], {})[int(row["index"])] = float(row[column])
    measurements = [
        m for name in expected for m in load(name, cfac=["MAS"] if "NUTEV" in name else [])
    ]
    medians = {}
    for m, table in zip(measurements, builtin.tables(measurements, FONLL), strict=True):
        ratio = table.predict(nnpdf40)[0] / [expected[m.name][i] for i in m.index]
        medians[m.name] = np.median(np.abs(ratio - 1))
    assert len(medians) == 18
    # The reference has an older form of FONLL, and an older grid for one dataset.
    looser = ("CHARM", "BOTTOM", "NUTEV", "HERA_NC_318GEV_EP")
    for name, median in medians.items():
        assert median < (0.015 if any(word in name for word in looser) else 0.003), name


def test_positivity_matches_nnpdfs_tables(reference, nnpdf40):
    # F2C is near zero here and depends on the form of FONLL; yadism is its oracle.
    tolerances = {"F2U": 0.005, "F2D": 0.005, "F2S": 0.01, "FLL": 0.02}
    tolerances |= dict.fromkeys(("XUQ", "XUB", "XDQ", "XDB", "XSQ", "XSB", "XGL"), 2e-3)
    measurements = load(*(f"NNPDF_POS_2P24GEV_{name}" for name in tolerances))
    pairs = builtin.tables(measurements, FONLL), find_theory(40000000).tables(measurements)
    for m, tolerance, ours, theirs in zip(measurements, tolerances.values(), *pairs, strict=True):
        ratio = ours.predict(nnpdf40)[0] / theirs.predict(nnpdf40)[0]
        assert np.median(np.abs(ratio - 1)) < tolerance, m.name


def test_a_written_folder_gives_the_same_predictions(tmp_path):
    names = ["BCDMS_NC_NOTFIXED_D_EM-F2", "NMC_NC_NOTFIXED_EM-F2", "NNPDF_INTEG_3GEV_XT3"]
    out = build_builtin(theory_card(40000000), tmp_path / "theory", datasets=[*names, NUTEV])
    measurements = [*load(*names), *load(NUTEV, cfac=["MAS"])]
    written = find_theory(None, out).tables(measurements)
    for ours, read in zip(builtin.tables(measurements, FONLL), written, strict=True):
        np.testing.assert_allclose(read.predict(toy), ours.predict(toy), rtol=1e-9)


@pytest.mark.slow
def test_every_dataset_can_be_written_with_varied_scales(tmp_path):
    settings = TheorySettings(scheme="fonll", xir=0.5, xif=0.5)
    folder = find_theory(None, build_builtin(settings, tmp_path / "theory"))
    measurements = load("BCDMS_NC_NOTFIXED_P_EM-F2", "HERA_NC_300GEV_EP-SIGMARED")
    pairs = zip(builtin.tables(measurements, settings), folder.tables(measurements), strict=True)
    for ours, read in pairs:
        np.testing.assert_allclose(read.predict(toy), ours.predict(toy), rtol=1e-9)


@pytest.mark.parametrize(
    ("change", "physics"), [({"QED": 1}, "QED"), ({"PTO": 3}, "N3LO"), ({"DAMP": 1}, "damping")]
)
def test_missing_physics_is_refused_by_name(tmp_path, change, physics):
    with pytest.raises(PartonfitError, match=physics):
        build_builtin({**theory_card(40000000), **change}, tmp_path / "theory")
    assert not (tmp_path / "theory").exists()
