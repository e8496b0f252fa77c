"""Datasets with a grid or an observable of their own."""

from dataclasses import replace

import numpy as np
import pytest
import toy_pdfs
from toy_grids import write_grid

import partonfit
from partonfit import PartonfitError, PartonfitWarning, load_card
from partonfit.cards import dump_card
from partonfit.data import load_measurement

pytestmark = pytest.mark.filterwarnings("ignore:.*does not match the")

GRID, OBSERVABLE = "grid: top.pineappl.lz4", "observable: {}"


@pytest.fixture(scope="module")
def pdf():
    return toy_pdfs.toy(2)


@pytest.fixture
def card(tmp_path):
    write_grid(tmp_path / "top.pineappl.lz4", scales=(10, 30, 90))
    rows = "".join(f"{x},20,1,0.1\n" for x in (0.01, 0.1, 0.2))
    (tmp_path / "top.csv").write_text("x,Q2,value,stat\n" + rows)
    (tmp_path / "k.dat").write_text("1.1\n1.2\n1.3\n")

    def write(keys, order="NLO"):
        entry = f"{{dataset: MINE, path: top.csv, cut: x > 0.05, {keys}}}"
        (tmp_path / "card.yaml").write_text(f"data: [{entry}]\ntheory: {{order: {order}}}")
        return tmp_path / "card.yaml"

    return write


@pytest.mark.parametrize("theory", [GRID, OBSERVABLE])
@pytest.mark.parametrize(
    ("given", "kept"), [("1.5", 1.5), ("[1.1, 1.2, 1.3]", [1.2, 1.3]), ("k.dat", [1.2, 1.3])]
)
def test_kfactors_multiply_the_points_that_the_cuts_keep(card, pdf, theory, given, kept):
    plain = partonfit.predict(card(theory), pdf).prediction
    path = card(f"{theory}, kfactors: {given}")
    np.testing.assert_allclose(partonfit.predict(path, pdf).prediction, plain * kept)
    loaded = load_card(path)
    path.write_text(dump_card(loaded))
    assert load_card(path) == loaded


def test_a_missing_order_is_stated_until_kfactors_supply_it(card, pdf):
    path = card(GRID, "NNLO")
    with pytest.warns(PartonfitWarning, match="MINE stop at NLO, but the theory is NNLO.*kfactors"):
        plain = partonfit.predict(path, pdf).prediction
    assert any("stop at NLO" in note for note in partonfit.check_data(path)[0].notes)
    corrected = partonfit.predict(card(f"{GRID}, kfactors: 1.1", "NNLO"), pdf).prediction
    np.testing.assert_allclose(corrected, 1.1 * plain)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("kfactors: [1.1, 1.2]", "3 points before cuts, but 2 kfactors"),
        ("kfactors: -1", "kfactors: give a positive number"),
        ("kfactors: absent.dat", "no file .*absent.dat"),
        ("cfac: [QCD]", "as kfactors"),
    ],
)
def test_mistaken_factors(card, pdf, keys, message):
    with pytest.raises(PartonfitError, match=message):
        partonfit.predict(card(f"{GRID}, {keys}"), pdf)


def test_the_top_mass_cannot_act_on_a_grid(card, pdf):
    with pytest.raises(PartonfitError, match=r"MINE: theory\.mt cannot act"):
        partonfit.predict(card(GRID), pdf, overrides=["theory.mt=165"])


def test_a_projection_stays_within_its_set(card, pdf, tmp_path):
    grid, inside = pdf.grid, pdf.grid.x >= 0.15
    short = replace(pdf, grid=replace(grid, x=grid.x[inside], values=grid.values[inside]))
    path = card(f"{OBSERVABLE}, projection: {partonfit.write_set(short, tmp_path / 'short')}")
    with pytest.raises(PartonfitError, match=r"need x below .* where short ends"):
        partonfit.predict(path, pdf)


def test_a_process_that_the_card_gives_is_kept(card):
    for keys, process in (("", "DIS NC"), (", process: EIC", "EIC")):
        (spec,) = load_card(card(OBSERVABLE + keys)).data
        measurement = load_measurement(spec)
        assert (measurement.process, measurement.process_type) == (process, "DIS_NC")
