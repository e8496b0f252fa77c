import csv
import json
import os
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from les_houches import toy_pdf
from toy_data import toy
from toy_grids import NLO, write_grid

from partonfit.cards import load_card
from partonfit.data import Recipe, central_values, covariance, load_data
from partonfit.errors import PartonfitError, PartonfitWarning
from partonfit.pdfs.lhapdf import load_set
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.theorycard import from_nnpdf_card
from partonfit.runs.datacheck import flag_off_scale
from partonfit.theory.fktable import Kernel
from partonfit.theory.sources.folders.build import build_folder, write_table
from partonfit.theory.sources.folders.fkfiles import read_pineappl
from partonfit.theory.sources.folders.folder import find_theory, theory_card
from partonfit.theory.sources.grids.evolve import evolve_grid
from partonfit.theory.sources.grids.grid import SUFFIX, read_grid
from partonfit.theory.sources.grids.tables import GridSource

pytestmark = pytest.mark.filterwarnings("ignore:These n3fit keys")

SETTINGS = TheorySettings(order="NLO", alphas=0.117, q0=2.0)


def grid_tables(grids, settings, measurements):
    return GridSource(grids, settings).tables(measurements)


def dataset(name="A", size=2, **fields):
    return toy(name, np.ones(size), 0.1, recipe=Recipe(((name,),)), **fields)


def predict(table):
    return table.predict(lambda x: toy_pdf(x)[None])[0]


@pytest.fixture
def grids(tmp_path):
    write_grid(tmp_path / "grids" / f"A{SUFFIX}", (2212, -2212))
    write_grid(tmp_path / "grids" / f"B{SUFFIX}", (2212,))
    (tmp_path / "cfactor").mkdir()
    (tmp_path / "cfactor/CF_QCD_A.dat").write_text("*\nheader\n*\n1.1 0\n1.2 0\n")
    return tmp_path / "grids"


def test_a_built_folder_holds_tables_cfactors_and_its_own_settings(grids, tmp_path):
    folder = find_theory(40000000, build_folder(grids, SETTINGS, tmp_path / "theory_40000000"))
    assert from_nnpdf_card(folder.card) == SETTINGS
    tables = folder.tables([dataset("A", cfac=("QCD",)), dataset("B")])
    for name, table, factors in zip("AB", tables, ([1.1, 1.2], 1), strict=True):
        kernel = evolve_grid(read_grid(grids / (name + SUFFIX)), SETTINGS)
        expected = kernel.contract(toy_pdf(kernel.x)[None])[0] * factors
        np.testing.assert_allclose(predict(table), expected, rtol=1e-10)


def test_a_table_of_zeros_can_be_read_back(tmp_path):
    kernel = Kernel(np.array([0.1, 0.5]), np.array([1, 2]), np.zeros((3, 2, 2)))
    write_table(kernel, 1.65, tmp_path / "zero.lz4")
    kernel, q0 = read_pineappl(tmp_path / "zero.lz4")
    assert q0 == pytest.approx(1.65)
    assert kernel.contract(toy_pdf(kernel.x)[None]).tolist() == [[0, 0, 0]]


def test_nothing_is_overwritten_unasked_or_lost(grids, tmp_path):
    out = build_folder(grids, SETTINGS, tmp_path / "theory")
    with pytest.raises(PartonfitError, match="exists"):
        build_folder(grids, TheorySettings(), out)
    with pytest.raises(PartonfitError, match="holds the grids"):
        build_folder(out / "fastkernel", TheorySettings(), out, overwrite=True)
    (grids / f"C{SUFFIX}").write_text("not a grid")
    with pytest.raises(PartonfitError, match=f"C{SUFFIX} is not a readable"):
        build_folder(grids, TheorySettings(), out, overwrite=True)
    assert find_theory(None, out).q0 == 2.0
    assert {path.name for path in tmp_path.iterdir()} == {"grids", "cfactor", "theory"}
    build_folder(grids / f"A{SUFFIX}", TheorySettings(), out, overwrite=True)
    assert find_theory(None, out).q0 == 1.65
    (out / "notes.txt").touch()
    with pytest.raises(PartonfitError, match=r"notes\.txt"):
        build_folder(grids, TheorySettings(), out, overwrite=True)


def test_bad_requests_are_refused_before_any_work(grids, tmp_path):
    out = tmp_path / "theory"
    with pytest.raises(PartonfitError, match=r"older N3LO.*, QED"):
        build_folder(grids, theory_card(40000000) | {"PTO": 3, "use_fhmruvv": False, "QED": 1}, out)
    with pytest.raises(PartonfitError, match="not a folder of grids"):
        build_folder(tmp_path / "cfactor", SETTINGS, out)
    with pytest.raises(PartonfitError, match="not a folder of C-factors"):
        build_folder(grids, SETTINGS, out, cfactors=grids)
    with pytest.raises(PartonfitError, match="not perturbative"):
        build_folder(grids, TheorySettings(alphas=0.3), out)
    assert not out.exists()


def own_cfactor(out, name, value=1.3):
    (out / "cfactor" / name).write_text(f"{value}\n{value}\n")
    return out / "cfactor" / name


def test_overwriting_keeps_the_users_cfactors_and_drops_only_ours(grids, tmp_path):
    out = build_folder(grids, SETTINGS, tmp_path / "theory")
    mine = own_cfactor(out, "CF_EWK_A.dat")
    build_folder(grids, SETTINGS, out, cfactors=out, overwrite=True)
    (tmp_path / "cfactor/CF_QCD_A.dat").unlink()
    build_folder(grids / f"B{SUFFIX}", SETTINGS, out, overwrite=True)
    assert {path.name for path in out.glob("*/*")} == {mine.name, f"B{SUFFIX}"}
    assert mine.read_text() == "1.3\n1.3\n"


@pytest.mark.parametrize("name", ["cfactor/CF_QCD_A.dat", f"fastkernel/A{SUFFIX}", "theory.yaml"])
def test_a_file_that_the_user_changed_is_not_overwritten(grids, tmp_path, name):
    out = build_folder(grids, SETTINGS, tmp_path / "theory")
    (out / name).write_text("mine")
    with pytest.raises(PartonfitError, match=rf"{name}.* as it is now"):
        build_folder(grids, SETTINGS, out, overwrite=True)
    assert (out / name).read_text() == "mine"


def test_without_a_record_our_tables_are_told_from_others(grids, tmp_path):
    out = build_folder(grids, SETTINGS, tmp_path / "theory")
    (out / "written.json").unlink()
    mine = own_cfactor(out, "CF_EWK_A.dat")
    build_folder(grids, TheorySettings(), out, overwrite=True)
    assert (find_theory(None, out).q0, mine.exists()) == (1.65, True)
    (out / "written.json").unlink()
    write_grid(out / f"fastkernel/OFFICIAL{SUFFIX}")
    with pytest.raises(PartonfitError, match="OFFICIAL"):
        build_folder(grids, SETTINGS, out, overwrite=True)


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """The evolved grids are kept apart, while the evolution's own tables stay shared."""
    from partonfit.support import cache

    shared = cache.cache_dir()
    (tmp_path / "cache").mkdir()
    for path in shared.glob("*"):
        if not path.name.startswith("grid-"):
            (tmp_path / "cache" / path.name).symlink_to(path)
    monkeypatch.setenv("PARTONFIT_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_a_truncated_table_in_the_cache_heals(grids, cache):
    first = predict(grid_tables(grids, SETTINGS, [dataset()])[0])
    (entry,) = (cache / "grid-tables").iterdir()
    size = entry.stat().st_size
    entry.write_bytes(entry.read_bytes()[: size // 2])
    np.testing.assert_array_equal(predict(grid_tables(grids, SETTINGS, [dataset()])[0]), first)
    assert entry.stat().st_size == size


def test_a_cache_that_cannot_be_written_still_gives_the_table(grids, cache):
    for name in ("grid-tables", "grid-summaries"):
        (cache / name).touch()  # A file in the folder's place stops even the superuser.
    kernel = evolve_grid(read_grid(grids / f"A{SUFFIX}"), SETTINGS)
    np.testing.assert_allclose(
        predict(grid_tables(grids, SETTINGS, [dataset()])[0]),
        kernel.contract(toy_pdf(kernel.x)[None])[0],
    )


def test_a_total_padded_with_empty_bins_divides_every_point(grids):
    write_grid(grids / f"TOTAL{SUFFIX}", scales=(30, None, None, None, None))
    ratio = toy("R", np.ones(2), 0.1, recipe=Recipe((("A",), ("TOTAL",)), "RATIO"))
    a, total = (evolve_grid(read_grid(grids / (n + SUFFIX)), SETTINGS) for n in ("A", "TOTAL"))
    a, total = (kernel.contract(toy_pdf(kernel.x)[None])[0] for kernel in (a, total))
    np.testing.assert_allclose(predict(grid_tables(grids, SETTINGS, [ratio])[0]), a / total[0])
    write_grid(grids / f"TOTAL{SUFFIX}", scales=(30, None, None, 30, None))
    with pytest.raises(PartonfitError, match="5 bins, but R has 2"):
        grid_tables(grids, SETTINGS, [ratio])


def test_an_empty_grid_predicts_zeros(grids):
    write_grid(grids / f"A{SUFFIX}", scales=(None, None))
    assert predict(grid_tables(grids, SETTINGS, [dataset()])[0]).tolist() == [0, 0]


@pytest.mark.parametrize(
    "change",
    [{"mt": 165}, {"mw": 81}, {"mz": 92}, {"sin2tw": 0.25}, {"gf": 1e-5}, {"ckm": [1] * 9}],
)
def test_a_parameter_that_a_grid_has_fixed_is_refused(grids, change):
    with pytest.raises(PartonfitError, match=f"theory.{next(iter(change))} cannot act on .* A"):
        grid_tables(grids, TheorySettings(order="NLO", **change), [dataset()])


def test_usual_parameters_and_those_that_do_not_matter_pass(grids):
    newer = from_nnpdf_card(theory_card(41000000) | {"PTO": 1})
    assert len(grid_tables(grids, newer, [dataset()])) == 1
    light, heavy = (
        predict(
            grid_tables(grids, SETTINGS.model_copy(update={"mt": mt}), [dataset(process="DY NC")])[
                0
            ]
        )
        for mt in (165, 172.5)
    )
    np.testing.assert_array_equal(light, heavy)


@pytest.mark.parametrize(
    "change", [{"mc": 1.4}, {"mp": 1.0}, {"mw": 81.0}, {"tmc": False}, {"scheme": "massless"}]
)
def test_a_dis_grid_holds_the_theory_to_its_record(grids, change):
    record = {"PTO": 1, "FNS": "FONLL-B", "mc": 1.51, "mb": 4.92, "MP": 0.938, "MW": 80.4, "TMC": 1}
    write_grid(grids / f"B{SUFFIX}", (2212,), dis_card=record | {"nf0": None})
    fitting = {"order": "NLO", "scheme": "fonll", "mw": 80.4}
    grid_tables(grids, TheorySettings(**fitting), [dataset("B")])
    with pytest.raises(PartonfitError, match=f"B was computed with .*{next(iter(change))}"):
        grid_tables(grids, TheorySettings(**fitting | change), [dataset("B")])


def test_a_cards_grids_are_built_once_for_each_content_and_theory(grids, cache, monkeypatch):
    built = []

    def evolve(grid, settings):
        built.append(grid.path.name)
        return evolve_grid(grid, settings)

    monkeypatch.setattr("partonfit.theory.sources.grids.tables.evolve_grid", evolve)

    def first(*datasets, settings=SETTINGS):
        return predict(grid_tables(grids, settings, datasets)[0])

    plain = first(dataset("A"))
    (grids.parent / "cfactor/CF_QCD_A.dat").rename(grids.parent / "cfactor/CF_EWK_A.dat")
    np.testing.assert_allclose(first(dataset("A", cfac=("EWK",)), dataset("B")), plain * [1.1, 1.2])
    assert built == [f"A{SUFFIX}", f"B{SUFFIX}"]
    assert np.all(first(dataset("A"), settings=TheorySettings(order="LO")) != plain)
    write_grid(grids / f"A{SUFFIX}", (2212, -2212), seed=1)
    assert np.all(first(dataset("A")) != plain)


def test_all_missing_grids_and_cfactors_are_listed_at_once(grids):
    with pytest.raises(PartonfitError, match=r"(?s)B: CF_QCD_B\.dat.*C: C\.pineappl"):
        grid_tables(grids, SETTINGS, [dataset(name, cfac=("QCD",)) for name in "ABC"])


def test_grids_with_other_bins_than_the_data_are_refused(grids):
    with pytest.raises(PartonfitError, match="2 bins, but A has 1"):
        grid_tables(grids, SETTINGS, [dataset(size=1)])
    with pytest.raises(PartonfitError, match="do not cover"):
        grid_tables(grids, SETTINGS, [dataset(size=3)])


def test_a_lower_order_is_flagged_unless_a_cfactor_supplies_it(grids):
    write_grid(grids / f"A{SUFFIX}", orders=NLO[:1])
    with pytest.warns(PartonfitWarning, match="A stop at LO"):
        grid_tables(grids, SETTINGS, [dataset()])
    grid_tables(grids, SETTINGS, [dataset(cfac=("QCD",))])


def test_a_cfactor_beyond_the_theorys_order_is_flagged(grids):
    with pytest.warns(PartonfitWarning, match="adds a further order"):
        grid_tables(grids, SETTINGS, [dataset(cfac=("QCD",))])


@pytest.mark.parametrize("name", ["plots/a.png", "fastkernel/old/a.txt", "written.json"])
def test_a_users_folder_is_not_taken_for_a_theory(grids, tmp_path, name):
    (file := tmp_path / "mine" / name).parent.mkdir(parents=True)
    file.write_text("{}")
    with pytest.raises(PartonfitError, match="would be lost"):
        build_folder(grids, SETTINGS, tmp_path / "mine", overwrite=True)
    assert file.read_text() == "{}"


def test_real_grids_are_flagged_for_bin_order_masses_and_units(reference):
    (hera,) = load_data(["HERA_CC_318GEV_EM-SIGMARED"])
    fonll = TheorySettings(scheme="fonll")
    (table,) = grid_tables(reference / "grids", fonll, [hera])
    flag_off_scale(hera, table)
    with pytest.warns(PartonfitWarning, match="Check the units"):
        flag_off_scale(hera.with_central(1000 * hera.central), table)
    backwards = replace(hera, kinematics={k: v[::-1] for k, v in hera.kinematics.items()})
    with pytest.warns(PartonfitWarning, match="in the data's order"):
        grid_tables(reference / "grids", fonll, [backwards])
    with pytest.raises(PartonfitError, match=r"mc = 1\.51"):
        grid_tables(reference / "grids", TheorySettings(mc=1.4), [hera])


@pytest.fixture(scope="module")
def global_fit(reference, tmp_path_factory):
    """The folder built from every reference grid, global.yaml's data, and their predictions."""
    out = tmp_path_factory.mktemp("share") / "theories" / "theory_40000000"
    cfactors = reference / "theories/theory_40000000"
    build_folder(reference / "grids", theory_card(40000000), out, cfactors=cfactors)
    card, pdf = load_card(reference / "cards/global.yaml"), load_set("NNPDF40_nnlo_as_01180/0")
    data = load_data(card.data, card.cuts)
    tables = find_theory(None, out).tables(data)
    theory = [table.predict(lambda x: pdf.evolution_basis(x, 1.65))[0] for table in tables]
    for measurement, table in zip(data, tables, strict=True):
        flag_off_scale(measurement, table)
    return out, data, np.concatenate(theory)


def chi2_per_point(data, theory):
    residuals = central_values(data) - theory
    return residuals @ np.linalg.solve(covariance(data), residuals) / len(theory)


@pytest.mark.slow
def test_global_predictions_match_validphys_on_ekos_tables(reference, global_fit):
    _, data, theory = global_fit
    with (reference / "expected/predictions.csv").open() as file:
        rows = {(row["dataset"], int(row["index"])): row for row in csv.DictReader(file)}
    rows = [rows[m.name, index] for m in data for index in m.index]
    expected, errors = np.array([(row["prediction"], row["total_error"]) for row in rows], float).T
    with (reference / "expected/chi2.csv").open() as file:
        totals = {row["dataset"]: float(row["chi2_per_point"]) for row in csv.DictReader(file)}
    worst, chi2 = np.abs((theory - expected) / errors).max(), chi2_per_point(data, theory)
    print(f"largest shift {worst:.4f} σ; χ²/N {chi2:.5f}, expected {totals['TOTAL_global']:.5f}")
    assert len(theory) == 2901
    assert worst < 0.02
    assert chi2 == pytest.approx(totals["TOTAL_global"], abs=0.002)


VALIDPHYS = """
import sys
from ruamel.yaml import YAML
from validphys.api import API
card = YAML(typ="safe").load(open(sys.argv[1]))
chi2 = API.dataset_inputs_abs_chi2_data(
    dataset_inputs=card["dataset_inputs"], theoryid=40000000, use_cuts="internal",
    pdf="NNPDF40_nnlo_as_01180", use_t0=False,
)
with open(sys.argv[2], "w") as file:
    print([float(chi2.central_result), int(chi2.ndata)], file=file)
"""


@pytest.mark.slow
def test_validphys_reads_the_folder_and_gets_our_chi2(reference, global_fit, tmp_path):
    if not (python := os.environ.get("PARTONFIT_NNPDF_PYTHON")):
        pytest.skip("PARTONFIT_NNPDF_PYTHON is not set")
    out, data, theory = global_fit
    servers = ("fit", "hyperscan", "theory", "eko", "photon_qed", "lhapdf", "nnpdf_pdfs")
    profile = {"nnpdf_share": str(out.parents[1])} | {f"{name}_urls": [] for name in servers}
    (tmp_path / "profile.yaml").write_text(json.dumps(profile))
    subprocess.check_call(
        [python, "-c", VALIDPHYS, reference / "cards/global.yaml", tmp_path / "chi2.json"],
        env=os.environ | {"NNPDF_PROFILE_PATH": str(tmp_path / "profile.yaml")},
    )
    chi2, points = json.loads((tmp_path / "chi2.json").read_text())
    print(f"χ²/N: validphys {chi2 / points:.8f}, ours {chi2_per_point(data, theory):.8f}")
    assert points == len(theory)
    assert chi2 / points == pytest.approx(chi2_per_point(data, theory), rel=1e-6)
