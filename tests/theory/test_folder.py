import csv
import shutil

import numpy as np
import pytest
from toy_data import toy

from partonfit.cards import load_card
from partonfit.data import Conditions, Recipe, covariance, load_data, load_measurement
from partonfit.errors import PartonfitError
from partonfit.pdfs.lhapdf import load_set
from partonfit.qcd.flavours import EVOLUTION_IDS, PARTONS, PIDS, TO_EVOLUTION, TO_PARTONS
from partonfit.theory.assembly import assemble
from partonfit.theory.fktable import Kernel
from partonfit.theory.sources.folders.fkfiles import read_legacy, read_pineappl
from partonfit.theory.sources.folders.folder import CARD_FILE, find_theory

pytestmark = pytest.mark.filterwarnings("ignore:These n3fit keys")


def f_equals_x(x):
    return np.broadcast_to(x**2, (1, 14, len(x)))


def write_table(path, weights, x=(1.0,), q0=1.65, channel=(21,), beams=(2212,)):
    """Write weights[bin, x(, x)], which multiply f, as an FK table. None is an empty bin."""
    from pineappl import boc, convolutions, fk_table, grid, interpolation, pids, subgrid

    n = len(channel)
    kind = convolutions.ConvType(polarized=False, time_like=False)
    one = boc.ScaleFuncForm.Scale(0)
    table = grid.Grid(
        pid_basis=pids.PidBasis.Evol if set(channel) <= set(EVOLUTION_IDS) else pids.PidBasis.Pdg,
        channels=[boc.Channel([(list(channel), 1.0)])],
        orders=[boc.Order(0, 0, 0, 0, 0)],
        bins=boc.BinsWithFillLimits.from_fill_limits(list(range(len(weights) + 1))),
        convolutions=[convolutions.Conv(kind, pid) for pid in beams],
        interpolations=[interpolation.Interp(min=1e-3, max=1.0)] * (n + 1),
        kinematics=[boc.Kinematics.Scale(0), *map(boc.Kinematics.X, range(n))],
        scale_funcs=boc.Scales(ren=one, fac=one, frg=boc.ScaleFuncForm.NoScale(0)),
    )
    for number, row in enumerate(weights):
        if row is None:
            continue
        values = np.array(row, float).reshape(1, *[len(x)] * n)
        nodes = [[q0**2], *[list(x)] * n]
        table.set_subgrid(0, number, 0, subgrid.ImportSubgridV1(values, nodes).into())
    fk_table.FkTable(table).write_lz4(str(path))


class Folder:
    def __init__(self, path):
        self.path = path
        (path / "fastkernel").mkdir()
        (path / "cfactor").mkdir()

    def table(self, name, weights, **options):
        write_table(self.path / "fastkernel" / f"{name}.pineappl.lz4", weights, **options)

    def cfactor(self, name, *values):
        rows = "".join(f"{value} 0.0\n" for value in values)
        (self.path / "cfactor" / f"CF_{name}.dat").write_text(f"****\n1 of a kind\n****\n{rows}")

    def predict(self, measurement):
        (table,) = find_theory(40000000, self.path).tables([measurement])
        return table.predict(f_equals_x)[0].tolist()


@pytest.fixture
def folder(tmp_path):
    return Folder(tmp_path)


def dataset(size, *recipe, cfac=(), **options):
    return toy("TOY", np.ones(size), 1, recipe=Recipe(*recipe, **options), cfac=cfac)


def test_predictions_and_chi2_match_validphys(reference):
    card, theory = load_card(reference / "cards/global.yaml"), find_theory(40000000)
    data = load_data(card.data, card.cuts, Conditions.from_card(theory.card))
    assert sum(m.ndata for m in data) == 2901
    data = [m for m in data if all(file.is_file() for file in theory.files(m))]
    assert len(data) == 24
    pdf = load_set("NNPDF40_nnlo_as_01180", central_only=True)
    with (reference / "expected/predictions.csv").open() as file:
        points = list(csv.DictReader(file))
    with (reference / "expected/chi2.csv").open() as file:
        chi2 = {row["dataset"]: row for row in csv.DictReader(file)}

    worst = {"prediction": 0, "chi2_per_point": 0, "t0_chi2_per_point": 0}
    for m, table in zip(data, theory.tables(data), strict=True):
        predicted = table.predict(lambda x: pdf.evolution_basis(x, theory.q0))[0]
        rows = [row for row in points if row["dataset"] == m.name]
        expected = {key: np.array([float(row[key]) for row in rows]) for key in list(rows[0])[1:]}
        np.testing.assert_array_equal(m.index, expected["index"])
        np.testing.assert_allclose(
            [m.central, m.total_error], [expected["data"], expected["total_error"]], rtol=1e-7
        )
        errors = {"prediction": np.abs(predicted / expected["prediction"] - 1).max()}
        residuals = m.central - predicted
        for key, t0 in (("chi2_per_point", None), ("t0_chi2_per_point", predicted)):
            found = residuals @ np.linalg.solve(covariance([m], t0), residuals) / m.ndata
            errors[key] = abs(found / float(chi2[m.name][key]) - 1)
        worst = {key: max(worst[key], errors[key]) for key in worst}
        assert all(error < 1e-5 for error in errors.values()), (m.name, errors)
    print("Largest relative differences:", worst)


def test_an_official_table_agrees_with_pineappl(reference):
    from pineappl.fk_table import FkTable

    def xf(pid, x, q2):
        return (1 + PIDS.index(pid)) * x**0.3 * (1 - x) ** 3

    for path in (reference / "official_fk").iterdir():
        kernel, q0 = read_pineappl(path)
        ours = kernel.contract(TO_EVOLUTION @ np.array([[xf(pid, kernel.x, 0) for pid in PIDS]]))[0]
        table = FkTable.read(path)
        np.testing.assert_allclose(ours, table.convolve(table.convolutions, [xf]), rtol=1e-9)
        assert q0 == pytest.approx(1.65)


def test_one_error_lists_all_that_is_missing(reference):
    with pytest.raises(PartonfitError) as error:
        find_theory(40000000).tables(load_data(load_card("global").data))
    for word in ("CHORUS_CC_NOTFIXED_PB_NB", "LHCB_Z0_13TEV_DIMUON-Y", "theory fetch 40000000"):
        assert word in str(error.value)


def test_a_ratio_with_cfactors(folder):
    ratio = dataset(1, (("N",), ("D",)), "RATIO", cfac=("QCD",))
    folder.table("N", [6])
    folder.table("D", [3])
    folder.cfactor("QCD_N", 1.1)
    with pytest.raises(PartonfitError, match=r"CF_QCD_D\.dat"):
        folder.predict(ratio)
    folder.cfactor("QCD_D", 1.2)
    assert folder.predict(ratio) == pytest.approx([1.8333], abs=1e-4)
    folder.cfactor("QCD_D", 1.2, 1.2)
    with pytest.raises(PartonfitError, match="has 2 rows"):
        folder.predict(ratio)


def test_stacked_tables_on_different_nodes_and_channels(folder):
    folder.table("A", [[1, 1]], x=(0.1, 0.2))
    folder.table("B", [[1, 1]], x=(0.5, 0.2 + 1e-16), channel=(100,))
    assert folder.predict(dataset(2, (("A", "B"),))) == pytest.approx([0.3, 0.7])


def test_shift_normalisation_and_conversion(folder):
    folder.table("A", [3])
    shifted = dataset(2, (("A",),), shifts={"A": 1}, normalisations={"A": 2})
    assert folder.predict(shifted.select(shifted.index == 1)) == pytest.approx([6])
    with pytest.raises(PartonfitError, match="do not cover the kept points of TOY"):
        folder.predict(shifted)
    assert folder.predict(dataset(1, (("A",),), conversion=1000)) == pytest.approx([3000])


@pytest.mark.parametrize("denominator", [[2], [2, 0, 0]])
def test_a_one_bin_denominator_is_broadcast_and_escapes_cuts(folder, denominator):
    folder.table("N", [2, 4, 6])
    folder.table("D", denominator)
    ratio = dataset(3, (("N",), ("D",)), "RATIO")
    assert folder.predict(ratio.select(ratio.index > 0)) == pytest.approx([2, 3])


@pytest.mark.parametrize(
    ("operation", "values", "expected"),
    [
        ("ADD", [5, 3], 8),
        ("ASY", [5, 3], 0.25),
        ("COM", range(1, 21), 55 / 155),
        ("SUBTRACT_ABS", [5, -3], 2),
        ("SUBTRACT_ABSPAIR", [5, 3, 1, -4], 5),
        ("SMN", [5, 3, 1, 3], 2),
        ("SMT", range(1, 11), 55),
    ],
)
def test_operations(operation, values, expected):
    m = dataset(1, tuple((str(value),) for value in values), operation)
    table = assemble(
        m, m.recipe, lambda v: Kernel(np.ones(1), np.array([2]), np.full((1, 1, 1), float(v)))
    )
    assert table.predict(f_equals_x).item() == pytest.approx(expected)


def test_hadronic_tables_keep_their_axes_and_conjugate_antiprotons(tmp_path):
    xf = np.random.default_rng(0).random((1, 14, 2))
    weights, x = np.array([[1.0, 2], [3, 4]]), np.array([0.5, 0.1])
    expected = (xf[0, 2, ::-1] / x) @ weights @ (xf[0, 3, ::-1] / x)
    for beam in (1, -1):
        write_table(tmp_path / "T", [weights], x, channel=(21, 200), beams=(2212, beam * 2212))
        assert read_pineappl(tmp_path / "T")[0].contract(xf).item() == pytest.approx(
            beam * expected
        )


def test_a_table_in_the_flavour_basis_is_rotated(tmp_path):
    write_table(tmp_path / "T", [1], channel=(-2,))
    kernel, _ = read_pineappl(tmp_path / "T")
    xf = np.random.default_rng(0).random((1, 14, 1))
    assert kernel.contract(xf).item() == pytest.approx(
        (TO_PARTONS @ xf[0])[PARTONS.index("ubar"), 0]
    )


def test_another_q0_is_refused_unless_the_folder_records_it(folder):
    folder.table("A", [3], q0=1.0)
    with pytest.raises(PartonfitError, match=r"Q0 = 1 GeV.*Q0 = 1\.65 GeV"):
        folder.predict(dataset(1, (("A",),)))
    (folder.path / CARD_FILE).write_text("{PTO: 1, FNS: FONLL-B, IC: 0, Q0: 1.0}")
    assert folder.predict(dataset(1, (("A",),))) == pytest.approx([3])
    assert find_theory(None, folder.path).card["PTO"] == 1


def test_a_replaced_or_damaged_table_is_noticed(folder):
    for value in (3, 4):
        folder.table("A", [value])
        assert folder.predict(dataset(1, (("A",),))) == pytest.approx([value])
    file = folder.path / "fastkernel/A.pineappl.lz4"
    file.write_bytes(file.read_bytes()[:50])
    with pytest.raises(PartonfitError, match=r"A\.pineappl\.lz4 is not a readable"):
        folder.predict(dataset(1, (("A",),)))


@pytest.mark.parametrize("beams", [1, 2])
def test_an_empty_table_predicts_zeros(folder, beams):
    shape = {"channel": (21,) * beams, "beams": (2212,) * beams}
    folder.table("A", [3, 4], **shape)
    folder.table("EMPTY", [None, None], **shape)
    assert folder.predict(dataset(2, (("EMPTY",),))) == [0, 0]
    assert folder.predict(dataset(2, (("A",), ("EMPTY",)), "ADD")) == pytest.approx([3, 4])
    assert folder.predict(dataset(4, (("EMPTY", "A"),))) == pytest.approx([0, 0, 3, 4])


def test_a_table_is_read_once_for_each_content_recipe_and_cut(folder, tmp_path, monkeypatch):
    reads = []
    monkeypatch.setenv("PARTONFIT_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(
        "partonfit.theory.sources.folders.folder.read_pineappl",
        lambda p: reads.append(p) or read_pineappl(p),
    )
    folder.table("A", [3, 4])
    folder.cfactor("QCD_A", 1, 1.5)
    both = dataset(2, (("A",),), cfac=("QCD",))
    assert folder.predict(both) == folder.predict(both) == pytest.approx([3, 6])
    assert len(reads) == 1
    assert folder.predict(both.select(both.index == 1)) == pytest.approx([6])
    assert folder.predict(dataset(2, (("A",),), conversion=10)) == pytest.approx([30, 40])
    folder.cfactor("QCD_A", 1, 3)
    assert folder.predict(both) == pytest.approx([3, 12])


def test_a_folder_is_not_read_with_the_card_of_another_theory(tmp_path):
    (tmp_path / "theory_717/fastkernel").mkdir(parents=True)
    assert find_theory(None, tmp_path / "theory_717").card["PTO"] == 1
    with pytest.raises(PartonfitError, match="named after theory 717"):
        find_theory(40000000, tmp_path / "theory_717")


@pytest.mark.parametrize("name", ["nnprofile.yaml", "nnprofile.yml"])
def test_nnpdfs_profile_is_found_under_both_names(tmp_path, monkeypatch, name):
    (tmp_path / "NNPDF").mkdir()
    (tmp_path / "NNPDF" / name).write_text(f"nnpdf_share: {tmp_path}/share\ntheories_path: mine")
    (tmp_path / "share/mine/theory_704/fastkernel").mkdir(parents=True)
    monkeypatch.delenv("NNPDF_PROFILE_PATH", raising=False)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    assert find_theory(704).path == tmp_path / "share/mine/theory_704"


def write_legacy(path, rows, x, bins):
    """Write rows of (bin, nodes..., channel, weight)."""
    beams = len(rows[0]) - 3
    width = 14**beams
    lines = [
        *("{GridDesc____", "a toy", "_VersionInfo____", "*APFEL: 3", "_GridInfo____"),
        *("*SETNAME: TOY", f"*HADRONIC: {beams - 1}", f"*NDATA: {bins}", f"*NX: {len(x)}"),
        *("{FlavourMap____", *["1 " * 14] * (width // 14), "_TheoryInfo____", "*Q0: 1.65"),
        *("{xGrid____", *map(str, x), "{FastKernel____"),
        *(
            " ".join(map(str, [*at, *weight * np.eye(width)[channel]]))
            for *at, channel, weight in rows
        ),
    ]
    path.write_text("\n".join(lines) + "\n")


def test_a_legacy_folder(folder):
    (folder.path / "compound").mkdir()
    compound = "# NMC\nFK: FK_NMCPD_D.dat\nFK: FK_NMCPD_P.dat\nOP: RATIO\n"
    (folder.path / "compound/FK_NMCPD-COMPOUND.dat").write_text(compound)
    nmc = load_measurement("NMCPD")
    nmc = nmc.select(nmc.index < 2)
    write_legacy(
        folder.path / "fastkernel/FK_NMCPD_P.dat", [(0, 0, 1, 2), (1, 0, 1, 1)], (0.1, 0.2), 260
    )
    for weight in (3, 5):
        rows = [(0, 1, 2, weight), (1, 0, 9, 7)]
        write_legacy(folder.path / "fastkernel/FK_NMCPD_D.dat", rows, (0.1, 0.2), 260)
        assert folder.predict(nmc) == pytest.approx([2 * weight, 7])


def test_a_legacy_hadronic_table(tmp_path):
    write_legacy(tmp_path / "FK_TOY.dat", [(1, 0, 1, 14 * 2 + 9, 3)], (0.1, 0.2), 2)
    xf = np.random.default_rng(0).random((1, 14, 2))
    found = read_legacy(tmp_path / "FK_TOY.dat")[0].contract(xf)
    np.testing.assert_allclose(found, [[0, 3 * xf[0, 2, 0] * xf[0, 9, 1]]])


def test_the_search_path(tmp_path, monkeypatch):
    (tmp_path / "profile.yaml").write_text(f"nnpdf_share: {tmp_path}/share")
    monkeypatch.setenv("NNPDF_PROFILE_PATH", str(tmp_path / "profile.yaml"))
    monkeypatch.setenv("PARTONFIT_THEORY_PATH", f"{tmp_path}/none:{tmp_path}/mine")
    monkeypatch.setenv("HOME", str(tmp_path))
    folders = [tmp_path / parent / "theory_708" for parent in ("mine", "share/theories")]
    for path in folders:
        (path / "fastkernel").mkdir(parents=True)
    for path in folders:
        assert find_theory(708).path == path
        shutil.rmtree(path)
    with pytest.raises(PartonfitError, match="`partonfit theory fetch 708`"):
        find_theory(708)
    with pytest.raises(PartonfitError, match="no theory 123456"):
        find_theory(123456)
