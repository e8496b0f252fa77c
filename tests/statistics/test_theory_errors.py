"""Theory errors from the card to the χ²."""

import re
from pathlib import Path

import numpy as np
import pytest
import toy_pdfs
from toy_studies import SLAC_D, SLAC_P, SMALL

import partonfit
from partonfit import PartonfitError, load_card
from partonfit.cards import dump_card
from partonfit.data import covariance, load_data
from partonfit.runs.theories import open_theory
from partonfit.runs.theory_errors import TheoryCovariance
from partonfit.statistics.covariance_file import file_modes

pytestmark = pytest.mark.filterwarnings("ignore:.*does not match the")

CARD = SMALL | {"data": SMALL["data"][:2]}
FLAT = {"nodes": [0, 1], "errors": [0.3, 0.3]}


@pytest.fixture(scope="module")
def pdf(tmp_path_factory):
    return str(partonfit.write_set(toy_pdfs.toy(2), tmp_path_factory.mktemp("sets") / "toy"))


def test_all_sources_add_in_the_chi2(pdf, tmp_path):
    card = load_card(CARD)
    data = proton, deuteron = load_data(card.data, card.cuts, open_theory(card.theory).conditions)
    labels = [f"{SLAC_D}:{i}" for i in range(deuteron.size)]
    sizes = 0.01 + 1e-4 * np.arange(deuteron.size)
    rows = [[label, *map(str, size * sizes)] for label, size in zip(labels, sizes, strict=True)]
    (tmp_path / "nuclear.csv").write_text("\n".join(map(",".join, [["point", *labels], *rows])))
    errors = {
        "points": [3, "3f"],
        "power_corrections": {"proton": FLAT, "deuteron": FLAT, "exclude": ["SLACD"]},
        "file": tmp_path / "nuclear.csv",
        "file_factor": 4,
    }

    def predict(**theory):
        return partonfit.predict(CARD, pdf, overrides={"theory": theory}).prediction

    central = predict()
    modes = [(predict(xif=k, xir=r) - central) / np.sqrt(2) for k in (2, 0.5) for r in (k, 1)]
    x, q2 = proton.kinematics["x"], proton.kinematics["Q2"]
    modes += [np.pad(0.3 * h / q2, (0, deuteron.ndata)) * central for h in (x, 1 - x)]
    modes.append(np.pad(2 * sizes[deuteron.index], (proton.ndata, 0)))
    total = covariance(data, central) + np.transpose(modes) @ modes
    residuals = np.concatenate([m.central for m in data]) - central
    table = partonfit.chi2(CARD | {"theory_errors": errors}, pdf)
    expected = residuals @ np.linalg.solve(total, residuals) / len(central)
    assert table.total.t0_chi2_per_point == pytest.approx(expected)
    assert "3-point and 3f-point scale variations, plus power corrections, plus the" in table.t0


def test_the_file_is_among_the_inputs(tmp_path):
    card = load_card(CARD, {"theory_errors.file": tmp_path / "mine.csv"})
    with pytest.raises(PartonfitError, match=r"theory_errors\.file: there is no file .*mine\.csv"):
        TheoryCovariance(card, open_theory(card.theory), {})
    (tmp_path / "mine.csv").touch()
    assert TheoryCovariance(card, open_theory(card.theory), {}).files([]) == [tmp_path / "mine.csv"]


def test_a_file_beside_the_card_joins_the_inherited_prescriptions(tmp_path):
    (tmp_path / "base.yaml").write_text("theory_errors: [9, 3]")
    (tmp_path / "card.yaml").write_text("extends: base.yaml\ntheory_errors: {file: mine.csv}")
    errors = load_card(tmp_path).theory_errors
    assert (errors.points, errors.file) == ((9, 3), tmp_path / "mine.csv")


def test_the_files_of_the_manual_are_read(tmp_path):
    page = (Path(__file__).parents[2] / "docs/theory-errors.md").read_text("utf-8")
    ours, theirs = re.findall(r"```csv\n(.*?)```", page, re.DOTALL)
    data = load_data([f"CMS_TTBAR_{energy}TEV_TOT_X-SEC" for energy in (8, 7)])
    for text in (ours, theirs):
        (tmp_path / "top.csv").write_text(text)
        root = file_modes(tmp_path / "top.csv", data)
        np.testing.assert_allclose(root @ root.T, [[36, 18], [18, 16]])


def test_an_unknown_excluded_dataset_is_refused():
    power = {"proton": FLAT, "exclude": [SLAC_P[:-1]]}
    card = load_card(CARD, {"theory_errors.power_corrections": power})
    with pytest.raises(PartonfitError, match=f"exclude: .* Did you mean {SLAC_P}"):
        TheoryCovariance(card, open_theory(card.theory), {})


@pytest.mark.parametrize(
    "errors",
    [7, "5bar", [9, 3], {"points": 7, "pdf": "SET"}, {"power_corrections": {"jets": FLAT}}],
)
def test_a_run_folder_repeats_its_theory_errors(errors, tmp_path):
    card = load_card(CARD, {"theory_errors": errors})
    (tmp_path / "card.yaml").write_text(dump_card(card))
    assert load_card(tmp_path) == card


@pytest.mark.parametrize(
    ("errors", "message"),
    [
        (4, "give one of 3, 5, 7, 9, 3f, 3r, 3h, 5bar, or a list of them, not 4"),
        (True, "not True"),
        ([7, 7], "7 is named twice"),
        ({"pdf": "SET"}, "give points, incomplete, power_corrections or file"),
        ({"incomplete": "all"}, "incomplete: give true, false, splitting or massive"),
        ({"file": "a.csv", "pdf": "SET"}, "pdf goes with"),
        ({"points": 7, "file_factor": 2}, "file_factor needs a file"),
        ({"power_corrections": {"exclude": ["NMC"]}}, "at least one function"),
        ({"power_corrections": {"dijets_yb": FLAT}}, "needs dijets_ystar"),
        ({"power_corrections": {"jets": FLAT | {"errors": [1]}}}, "jets: there are 2 nodes, but 1"),
        ({"power_corrections": {"jets": FLAT | {"nodes": [1, 0]}}}, "nodes must increase"),
    ],
)
def test_bad_keys_are_named(errors, message):
    with pytest.raises(PartonfitError, match=message):
        load_card(CARD, {"theory_errors": errors})
