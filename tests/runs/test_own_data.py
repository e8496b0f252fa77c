"""A user's table in a card: its theory, projections, and the check."""

import csv

import numpy as np
import pytest

from partonfit.cards import dump_card, load_card
from partonfit.cli import main
from partonfit.data import load_data, load_measurement
from partonfit.data.names import package_folder
from partonfit.errors import PartonfitError, PartonfitWarning
from partonfit.pdfs.lhapdf import load_set
from partonfit.runs.datacheck import check_data
from partonfit.runs.problem import load_problem
from partonfit.statistics.scale_variations import scale_modes, variations
from partonfit.support.csvfile import write_csv

SET = "NNPDF40_nnlo_as_01180"
BCDMS = "BCDMS_NC_NOTFIXED_P_EM-F2"
HERA, LHCB = "HERA_CC_318GEV_EP-SIGMARED", "LHCB_Z0_7TEV_DIELECTRON_Y"


def as_csv(name, path):
    m = load_measurement(name)
    names = [key for key in ("x", "Q2", "y") if key in m.kinematics]
    columns = [*(m.kinematics[key] for key in names), m.central, m.total_error]
    write_csv(path, [*names, "value", "stat"], np.transpose(columns).tolist())
    return path


def predictions(card):
    likelihood = load_problem(card, to_fit=False).likelihood
    data, tables = likelihood.data.measurements, likelihood.tables
    pdf = load_set(SET, central_only=True)
    return data, [table.predict(lambda x: pdf.evolution_basis(x, 1.65))[0] for table in tables]


def test_a_table_with_an_observable_or_a_grid_matches_the_theory_folder(reference, tmp_path):
    observable = {"kind": "reduced", "current": "CC", "beam": "positron"}
    grid = reference / "grids/LHCB_DY_7TEV_940PB.pineappl.lz4"
    factor = load_measurement(LHCB).recipe.conversion
    data = [
        {"dataset": "A", "path": as_csv(HERA, tmp_path / "a.csv"), "observable": observable},
        HERA,
        {
            "dataset": "B",
            "path": as_csv(LHCB, tmp_path / "b.csv"),
            "grid": grid,
            "conversion": 2 * factor,
        },
        LHCB,
    ]
    card = load_card({"data": data, "theory": {"id": 40000000}, "cuts": {"q2min": 1000}})
    with pytest.warns(PartonfitWarning, match="grids of B stop at NLO"):
        measurements, (a, hera, b, lhcb) = predictions(card)
    assert (measurements[0].process_type, measurements[0].ndata < 39) == ("DIS_CC", True)
    np.testing.assert_allclose(a, hera, rtol=0.01)
    np.testing.assert_allclose(b, 2 * lhcb, rtol=1e-3)

    data[0] = data[0] | {"observable": None, "grid": grid}
    with pytest.raises(PartonfitError, match=r"A: it has 39 points, but .* has 9 bins"):
        predictions(load_card({"data": data[:1]}))


def test_a_projection_takes_its_values_from_the_set(reference, tmp_path):
    with (reference / "expected/predictions.csv").open() as file:
        known = [row for row in csv.DictReader(file) if row["dataset"] == BCDMS][:2]
    kinematics = load_measurement({"dataset": BCDMS, "variant": "legacy"}).kinematics
    x, q2 = (kinematics[key][[int(row["index"]) for row in known]] for key in ("x", "Q2"))
    rows = np.column_stack([x, q2, [1, 3], [2, 2], [0.005, 0.005]]).tolist()
    write_csv(tmp_path / "eic.csv", ["x", "Q2", "stat %", "corr a %", "corr b"], rows)
    entry = f"{{dataset: EIC, path: eic.csv, observable: {{}}, projection: {SET}}}"
    (tmp_path / "card.yaml").write_text(f"data: [{entry}]")
    card = load_card(tmp_path)
    (m,), (predicted,) = predictions(card)
    np.testing.assert_array_equal(m.central, predicted)
    np.testing.assert_allclose(predicted, [float(row["prediction"]) for row in known], rtol=0.01)
    np.testing.assert_allclose(m.total_error**2, predicted**2 * [5e-4, 13e-4] + 0.005**2)
    (tmp_path / "card.yaml").write_text(dump_card(card))
    assert load_card(tmp_path) == card


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "needs an observable or a grid"),
        ({"observable": {}, "grid": "g"}, "not both"),
        ({"observable": {"kinds": "F2"}}, r"observable\.kinds: unknown key. Did you mean kind"),
        ({"observable": {}, "path": "absent.csv"}, "there is no .*absent.csv"),
    ],
)
def test_mistaken_entries(tmp_path, keys, message):
    with pytest.raises(PartonfitError, match=message):
        load_card({"add": {"dataset": "A", "path": as_csv(HERA, tmp_path / "a.csv")} | keys})


def test_the_check_reports_each_dataset_of_a_card(tmp_path):
    tables = {
        "NO_Y": ("x,Q2,value,stat\n0.1,20,1,0.1", {"kind": "reduced"}, "needs the column y"),
        "LOW": ("x,Q2,value,stat\n0.1,2,1,0.1", {}, "leave no point"),
        "BAD_Y": ("x,Q2,y,value,stat\n0.1,20,7,1,0.1", {"kind": "reduced"}, "0 ≤ y ≤ 1"),
        "TEXT": ("x,Q2,value,stat\n0.1,20,?,0.1", {}, "line 2"),
    }
    for name, (text, _, _) in tables.items():
        (tmp_path / name).write_text(text)
    data = [{"dataset": n, "path": tmp_path / n, "observable": t[1]} for n, t in tables.items()]
    *own, jets = check_data({"data": [*data, "CMS_2JET_7TEV_M12-Y"]})
    for check in own:
        assert tables[check.name][2] in check.problems[0]
    assert "has no observable" in jets.problems[0]


def test_each_table_is_a_process_of_its_own_unless_it_names_one(tmp_path):
    (path := tmp_path / "a.csv").write_text("pT,value,stat\n50,1,0.1")
    entries = {"TOPS": {}, "JETS13": {}, "MORE_TOPS": {"process": "top"}}
    data = [{"dataset": name, "path": path, "grid": path} | keys for name, keys in entries.items()]
    measurements = load_data(load_card({"data": [*data, "CMS_TTBAR_7TEV_TOT_X-SEC"]}).data)
    # Only the renormalisation scale moves the predictions, by ±1.
    shifts = {(xif, xir): np.full(4, np.log2(xir)) for xif, xir in variations(9)}
    modes = scale_modes(9, shifts, measurements)
    shared = modes @ modes.T != 0
    assert shared.tolist() == [[1, 0, 0, 0], [0, 1, 0, 0], [0, 0, 1, 1], [0, 0, 1, 1]]


def test_the_check_refuses_a_cut_that_a_fit_would_refuse():
    with pytest.raises(PartonfitError, match="unknown process DIS_C"):
        check_data({"data": [HERA], "cuts": {"rules": [{"process_type": "DIS_C", "rule": "x>0"}]}})


def test_the_check_takes_many_uncorrelated_points(tmp_path):
    write_csv(tmp_path / "a.csv", ["value", "stat"], [(i, 1) for i in range(30_000)])
    (check,) = check_data(tmp_path / "a.csv")
    assert check.problems == () and check.summary.startswith("30000 of 30000")


def test_the_check_lists_a_record_and_shows_each_column(reference):
    record = reference / "measurements/hepdata/ATLAS_TTBAR_8TEV_2L_DIF"
    (check,) = check_data(record)
    assert len(check.columns) == 36 and "Name one as `table`" in check.problems[0]
    (check,) = check_data(record, ["table=10"])
    assert "not stated" in dict(check.columns)["sys"] and "`errors: {" in check.problems[0]
    (check,) = check_data(record, ["table=10", "errors.sys=shared LUMI"])
    assert check.problems == () and dict(check.columns) == {
        "M_TTBAR [GEV]": "the variable M_TTBAR, 250 to 2700, with bin edges",
        "SQRT(S) [GeV]": "the variable sqrts, 8000",
        "DSIG/DM_TTBAR [PB/GEV]": "the values",
        "stat": "statistical, in percent, additive",
        "sys": "shared as LUMI, in percent, multiplicative",
    }


def test_the_check_notices_wrong_units_and_unshared_sources(tmp_path):
    (tmp_path / "a.csv").write_text("x,Q2,value,stat,shared lumy\n0.1,20,400,1,1\n0.2,20,350,1,1")
    own = {"dataset": "A", "path": tmp_path / "a.csv", "observable": {}}
    units, source = check_data({"data": [own, HERA]})[0].notes
    assert "units" in units and source.endswith("shares: LUMY.")


def test_the_check_takes_a_table_or_a_folder_alone(tmp_path):
    path = tmp_path / "my table.csv"
    path.write_text("value,stat,corr a\n1,5,0\n1,5,0")
    (check,) = check_data(path)
    assert check.problems == () and check.summary.startswith("2 of 2 points")
    assert [word in " ".join(check.notes) for word in ("percent", "repeat", "zero")] == [True] * 3
    path.write_text("value,stat,corr a\n1,0,0.1\n2,0,0.1")
    assert "singular" in check_data(path)[0].problems[0]
    (check,) = check_data(package_folder() / "commondata/LHCB_Z0_7TEV_DIELECTRON")
    assert (check.name, check.problems) == (LHCB, ())


@pytest.mark.parametrize(
    ("stat", "status", "words"), [(5, 0, "note: Most uncertainties"), (0, 2, "problem: The cov")]
)
def test_the_command(tmp_path, capsys, stat, status, words):
    (path := tmp_path / "mine.csv").write_text(f"value,stat\n1,{stat}")
    with pytest.raises(SystemExit) as stop:
        main(["data", "check", str(path)])
    output = capsys.readouterr().out
    assert stop.value.code == status
    assert output.startswith("mine: 1 of 1 points") and words in output
