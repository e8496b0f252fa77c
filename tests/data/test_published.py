"""HEPData records and xFitter files, against their twins in nnpdf-data and on toy files."""

import shutil

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from partonfit.data import covariance, load_data, load_measurement
from partonfit.errors import PartonfitError, PartonfitWarning


@pytest.fixture
def published(reference):
    def read(path, **keys):
        return load_measurement({"dataset": "A", "path": reference / "measurements" / path, **keys})

    return read


def assert_same_covariance(a, b, tolerance=1e-8):
    """The twins store nine digits."""
    first, second = covariance([a]), covariance([b])
    scale = np.outer(b.total_error, b.total_error)
    np.testing.assert_allclose(first / scale, second / scale, atol=tolerance, rtol=0)


TOPS = "hepdata/ATLAS_TTBAR_8TEV_2L_DIF"


@pytest.mark.parametrize(
    ("twin", "table", "matrix", "scale"),
    [
        ("MTTBAR", 10, 22, None),
        ("MTTBAR-NORM", 4, 16, 1e-3),
        ("YTTBAR", "Table 12", "table_24", None),
        ("YTTBAR-NORM", 6, 18, None),
    ],
)
def test_top_pairs_with_their_covariance(published, twin, table, matrix, scale):
    ours = published(TOPS, table=table, scale=scale, covariance={"table": matrix, "of": "*"})
    theirs = load_measurement(f"ATLAS_TTBAR_8TEV_2L_DIF_{twin}")
    np.testing.assert_allclose(ours.central, theirs.central, rtol=1e-12)
    assert_same_covariance(ours, theirs)


def test_statistical_correlations(published, reference):
    m = published(TOPS, table=10, correlation={"table": 34, "of": "stat"}, errors={"sys": "skip"})
    table = yaml.safe_load((reference / "measurements" / TOPS / "Table_34.yaml").read_text())
    entries = [row["value"] for row in table["dependent_variables"][0]["values"]]
    stat = m.central * [0.011, 0.011, 0.016, 0.025, 0.036, 0.066]
    np.testing.assert_allclose(covariance([m]) / np.outer(stat, stat), np.reshape(entries, (6, 6)))


def test_dijets_from_five_tables(published):
    ours = published("hepdata/CMS_2JET_7TEV", table=[6, 7, 8, 9, 10], errors={"sys": "corr"})
    theirs = load_measurement("CMS_2JET_7TEV_M12-Y")
    np.testing.assert_allclose(ours.central, theirs.central, rtol=1e-12)
    np.testing.assert_allclose(ours.kinematics["M_2JET"], theirs.kinematics["m_jj"])
    np.testing.assert_allclose(ours.kinematics["ABS_YRAP"], theirs.kinematics["ymax"])
    # The twin has the statistical correlations and each systematic, which the record lacks.
    modes = theirs.systematics[:, np.char.startswith(theirs.source_names, "art_sys")]
    np.testing.assert_allclose(ours.stat, np.linalg.norm(modes, axis=1), rtol=1e-3)


def test_drell_yan_at_born_level(published):
    path, keys = "hepdata/ATLAS_Z0_7TEV_49FB", {"errors": {"sys": "corr"}, "scale": 1000}
    ours, theirs = (
        published(path, column="born", **keys),
        load_measurement("ATLAS_Z0_7TEV_49FB_HIMASS"),
    )
    np.testing.assert_allclose([ours.central, ours.stat], [theirs.central, theirs.stat], rtol=1e-9)
    with pytest.raises(PartonfitError, match=r"`column`: 1 \(.*BORN\), 2 \(.*DRESSED\)"):
        published(path, **keys)


def test_bcdms_from_csv(published):
    ours = published("hepdata/hepdata_bcdms.csv", errors={"sys": "corr", "sys,There*": "corr"})
    theirs = load_measurement({"dataset": "BCDMS_NC_NOTFIXED_P_EM-F2-HEPDATA", "variant": "rzero"})
    theirs = theirs.select(theirs.kinematics["x"] == 0.55)
    for name in ("x", "Q2"):
        np.testing.assert_allclose(ours.kinematics[name], theirs.kinematics[name])
    np.testing.assert_allclose([ours.central, ours.stat], [theirs.central, theirs.stat])
    np.testing.assert_allclose(ours.systematics[:, 0], theirs.systematics[:, 0])
    # The twin's normalisation error is 3 times the value, where the record has 3%.
    np.testing.assert_allclose(ours.systematics[:, 1], 0.03 * theirs.central)


def test_hera_from_xfitter(published):
    ours, theirs = (
        published("xfitter/HERA_NCem-thexp.dat"),
        load_measurement("HERA_NC_318GEV_EM-SIGMARED"),
    )
    for name in ("x", "Q2", "y"):
        np.testing.assert_allclose(ours.kinematics[name], theirs.kinematics[name], rtol=1e-4)
    np.testing.assert_allclose(ours.central, theirs.central, rtol=1e-12)
    assert_same_covariance(ours, theirs, 1e-4)
    assert ours.multiplicative.all() and "sysHZComb1001" in ours.correlation


TABLE = """\
independent_variables:
- header: {name: PT, units: TeV}
  values:
  - {low: 0, high: 0.1}
  - {low: 0.1, high: 0.3}
  - {low: 0.3, high: 0.4}
dependent_variables:
- header: {name: SIG, units: pb}
  qualifiers:
  - {name: SQRT(S), value: 13 TeV}
  values:
  - value: 10
    errors:
    - {symerror: 1, label: stat}
    - {asymerror: {plus: 3, minus: -1}, label: jes}
    - {symerror: 2%, label: lumi}
  - value: 2e1
    errors:
    - {symerror: 10%, label: stat}
    - {asymerror: {plus: -2, minus: ''}, label: jes}
    - {symerror: 2%, label: lumi}
  - value: 5
    errors:
    - {symerror: 2%, label: lumi}
    - {symerror: 3, label: stat}
"""
CSV_FILES = {
    "Spectrum.csv": """\
#: table_doi: 10.17182/hepdata.1.v1/t1
#: name: Spectrum
#: description: Two lines,
with a " in them

#: data_file: data0.yaml
#: SQRT(S),,,13 TeV
PT [TeV],PT [TeV] LOW,PT [TeV] HIGH,SIG [pb],stat +,stat -,jes +,jes -,lumi +,lumi -
0.05,0,0.1,10,1,-1,3,-1,2%,-2%
0.2,0.1,0.3,20,10%,-10%,-2,,2%,-2%
0.35,0.3,0.4,5,3,-3,0,0,2%,-2%

""",
    "Correlations.csv": "#: name: Correlations\nbin,bin,C\n"
    "1,1,1\n1,2,0.5\n1,3,0.1\n2,2,1\n2,3,-0.2\n3,3,1\n",
}
ERRORS = {"jes": "corr", "lumi": "shared LUMI"}
CORRELATION = np.array([[1, 0.5, 0.1], [0.5, 1, -0.2], [0.1, -0.2, 1]])
STAT = CORRELATION * np.outer([1, 2, 3], [1, 2, 3])


def entries_table(matrix, pairs):
    bins = [{"low": 0, "high": 100}, {"low": 100, "high": 300}, {"low": 300, "high": 400}]
    axes = [{"header": {"name": "PT"}, "values": [dict(bins[p[k]]) for p in pairs]} for k in (0, 1)]
    values = {"header": {"name": "C"}, "values": [{"value": float(matrix[p])} for p in pairs]}
    return yaml.dump({"independent_variables": axes, "dependent_variables": [values]})


@pytest.fixture
def record(tmp_path):
    (folder := tmp_path / "HEPData-ins1-v1-yaml").mkdir()
    shuffled = [(2, 2), (1, 0), (0, 0), (2, 0), (1, 1), (2, 1)]
    files = {"Spectrum": TABLE, "Correlations": entries_table(100 * CORRELATION, shuffled)}
    index = [{"comment": "A toy."}]
    for number, (name, text) in enumerate(files.items()):
        (folder / f"data{number}.yaml").write_text(text)
        about = {"description": 'Two lines,\nwith a " in them\n', "keywords": []}
        index.append({"name": name, "data_file": f"data{number}.yaml", **about})
    (folder / "submission.yaml").write_text(yaml.dump_all(index))
    return folder


def read(path, **keys):
    return load_measurement({"dataset": "A", "path": path, "errors": ERRORS} | keys)


def test_a_table(record):
    m = read(record, table="spectrum")
    assert {k: v.tolist() for k, v in m.kinematics.items()} == {
        "pT": [50, 200, 350],
        "sqrts": [13000] * 3,
    }
    assert (m.central.tolist(), m.stat.tolist()) == ([10, 20, 5], [1, 2, 3])
    assert m.systematics.T.tolist() == [[2, -1, 0], [0.2, 0.4, 0.1]]
    assert (m.correlation.tolist(), m.multiplicative.tolist()) == (["CORR", "LUMI"], [False, True])
    spec = {"dataset": "A", "path": record, "table": 1, "errors": ERRORS, "cut": "pT_low > 50"}
    assert load_data([spec])[0].index.tolist() == [1, 2]


@pytest.mark.parametrize(
    ("rule", "value", "variance"),
    [("average", 10, 4), ("largest", 10, 9), ("separate", 10, 5), ("shifted", 11, 6)],
)
def test_asymmetric_errors(record, rule, value, variance):
    m = read(record, table=1, asymmetric=rule, errors={"*": "skip", "jes": "corr"})
    assert (m.central[0], m.total_error[0] ** 2) == pytest.approx((value, variance))


@pytest.mark.parametrize("form", ["zip", "gztar", "index", "one file", "csv", "csv archive"])
def test_every_download_gives_the_same(record, tmp_path, form):
    path = record / "submission.yaml"
    if "csv" in form:
        (path := tmp_path / "csv").mkdir()
        for name, text in CSV_FILES.items():
            (path / name).write_text(text)
        if form == "csv archive":
            path = shutil.make_archive(tmp_path / "all", "gztar", tmp_path, "csv")
    elif form == "one file":
        index = list(yaml.safe_load_all(path.read_text()))[1:]
        tables = [e | yaml.safe_load((record / e.pop("data_file")).read_text()) for e in index]
        (path := tmp_path / "all.yaml").write_text(yaml.dump_all(tables))
    elif form != "index":
        path = shutil.make_archive(tmp_path / "all", form, tmp_path, record.name)
    keys = {"table": "Spectrum", "correlation": {"table": "Correlations", "of": "stat"}}
    shifts = np.array([[2, -1, 0], [0.2, 0.4, 0.1]])
    np.testing.assert_allclose(covariance([read(path, **keys)]), STAT + shifts.T @ shifts)


@pytest.mark.parametrize(
    "text",
    [
        "1,1,0.3\n1,4,-1.2\n0.3,-1.2,9\n",
        "# covariance\n1  1   0.3\n1 4 -1.2\n3e-1 -1.2 9",
        "1\n1 4\n0.3 -1.2 9\n",
        "1;1;0,3\n;4;-1,2\n;;9\n",
        ",0,1,2\n0,1,1,0.3\n1,1,4,-1.2\n2,0.3,-1.2,9\n",
        "Covariance\nbin\ta\tb\tc\na\t1\t1\t0.3\nb\t1\t4\t-1.2\nc\t0.3\t-1.2\t9\n",
        entries_table(STAT, list(np.ndindex(3, 3))),
        "&StatCorr\n NIdColumns1 = 1\n IdColumns1 = 'pT1'\n NCorr = 6\n&End\n"
        "0 0 1\n100 100 4\n300 300 9\n0 100 1\n300 0 0.3\n100 300 -1.2\n",
    ],
)
def test_the_layouts_of_a_matrix(tmp_path, text):
    (tmp_path / "a.csv").write_text("pT low,pT high,value\n0,100,10\n100,300,20\n300,400,5\n")
    (tmp_path / "c.txt").write_text(text)
    m = read(tmp_path / "a.csv", errors={}, covariance=tmp_path / "c.txt")
    np.testing.assert_allclose(covariance([m]), STAT)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"table": None}, "2 tables: Spectrum, Correlations"),
        ({"table": "Spektrum"}, "Did you mean Spectrum"),
        ({"errors": {}}, 'does not say how.*`errors: {"jes": ..., "lumi": ...}`'),
        ({"errors": ERRORS | {"lumy": "corr"}}, "'lumy', which is none.*lumi"),
        ({"errors": {"*": "shared ALL"}}, "cannot all be ALL"),
        ({"variables": {"ETA": "eta"}}, "'ETA', which is no variable"),
        ({"column": 2}, "0 columns match 2"),
        ({"covariance": {"table": 2}}, "say which of its uncertainties the covariance stands for"),
        ({"correlation": {"table": 2, "of": "jes"}}, "names 'jes' twice"),
        ({"covariance": {"table": 2, "of": "stat"}}, "are 5 times those"),
        ({"correlation": {"table": 1, "of": "stat"}}, "1 columns of bins"),
    ],
)
def test_what_is_open_or_wrong_is_asked(record, keys, message):
    with pytest.raises(PartonfitError, match=message):
        read(record, **{"table": 1} | keys)


def test_a_damaged_bin_does_not_drop_its_variable_and_its_cuts(tmp_path):
    (path := tmp_path / "a.csv").write_text("#: name: T\n#: X,0.5\nQ**2;F2\n10;1\n20;2\n")
    assert read(path, errors={}).process_type == "DIS_NC"
    path.write_text(path.read_text().replace("20", "n/a"))
    with pytest.raises(PartonfitError, match=r"row 2 of 'Q\*\*2', 'n/a', is no number"):
        read(path, errors={})


def test_the_matrix_of_other_bins_is_refused(published):
    with pytest.raises(PartonfitError, match="are not those of the 5 points"):
        published(TOPS, table=12, covariance={"table": 19, "of": "*"})


@pytest.mark.parametrize("digits", [3, 16])
def test_a_normalised_distribution_loses_its_last_bin(tmp_path, digits):
    widths, counts = np.array([1.0, 2, 1, 4]), np.array([400.0, 300, 200, 100])
    shares, edges = counts / counts.sum(), np.append(0, widths.cumsum())
    multinomial = (np.diag(shares) - np.outer(shares, shares)) / 1000 / np.outer(widths, widths)
    rows = np.column_stack([edges[:-1], edges[1:], shares / widths])
    np.savetxt(tmp_path / "a.csv", rows, delimiter=",", header="m_min,m_max,value")
    np.savetxt(tmp_path / "c.txt", multinomial, fmt=f"%.{digits}g")
    spec = {"dataset": "A", "path": tmp_path / "a.csv", "covariance": tmp_path / "c.txt"}
    with pytest.warns(PartonfitWarning, match="points 3 .* `normalised: true`"):
        assert load_data([spec])[0].ndata == 3
    (m,) = load_data([spec | {"normalised": True}])
    theory = np.array([0.38, 0.31, 0.22, 0.09])
    residual = (theory / widths)[:3] - m.central
    pearson = 1000 * ((theory - shares) ** 2 / shares).sum()
    assert residual @ np.linalg.solve(covariance([m]), residual) == pytest.approx(pearson, rel=0.01)
    assert load_data([spec | {"normalised": True, "cut": "m > 1"}])[0].index.tolist() == [1, 2, 3]


def test_asymmetric_errors_and_kfactors_in_our_own_csv(tmp_path):
    header = (
        "kin y* low,kin y* high,value,stat+,stat-,corr jes up %,corr jes down %,kfactor,K-factor EW"
    )
    (path := tmp_path / "a.csv").write_text(f"{header}\n0,1,10,2,1,30,-10,1.1,2\n")
    m = read(path, errors={}, asymmetric="average")
    assert (m.stat.tolist(), m.systematics.tolist(), m.kfactors.tolist()) == ([1.5], [[2]], [2.2])
    assert m.kinematics["y*"] == 0.5
    with pytest.warns(PartonfitWarning, match="count as two sources"):
        assert read(path, errors={}).systematics.tolist() == [[3, -1]]
    path.write_text(path.read_text().replace("-10", "10"))
    with pytest.raises(PartonfitError, match="both variations of 'corr jes' are positive"):
        read(path, errors={}, asymmetric="average")
    assert read(path, errors={"jes": "corr unsigned"}, asymmetric="average").systematics == 2


XFITTER = """\
* A toy
&Data
  Name = 'W asymmetry'  ! with a comment
  NData = 3
  NColumn = 11
  ColumnType = 'Flag', 2*'Bin', 'Sigma', 'Dummy', 6*'Error'
  ColumnName = 'binFlag', 'eta1', 'eta2', 'A', 'old', 'stat', 'uncor const', 'total',
               'lumi:A', 'jes+', 'jes-'
  Percent = F, 5*T
  SystScales(4) = 0.5
&End
1 0 1 10  7  1 10 99 4  30 -10
* A comment
0 1 2 20  7  1 10 99 4  30 -10
1 2 4 1D2 7  2 10 99 4 -10  10
"""


def test_an_xfitter_file(tmp_path):
    (path := tmp_path / "a.dat").write_text(XFITTER)
    m = read(path, errors={})
    assert (m.size, m.index.tolist(), m.kinematics["eta"].tolist()) == (3, [0, 2], [0.5, 3])
    assert (m.central.tolist(), m.stat.tolist()) == ([10, 100], [1, 2])
    assert m.systematics.T.tolist() == [[1, 10], [0.2, 2], [2, -10]]
    assert m.correlation.tolist() == ["UNCORR", "lumi", "jes"]
    assert m.multiplicative.tolist() == [False, False, True]


@settings(max_examples=150)
@given(
    st.sampled_from([TABLE, XFITTER]),
    st.floats(0, 1),
    st.integers(0, 9),
    st.text(",:{'%*\n e9-", max_size=3),
)
def test_any_damage_gives_numbers_or_a_message(tmp_path_factory, text, share, removed, noise):
    path, position = tmp_path_factory.getbasetemp() / "damaged", int(share * len(text))
    path.write_text(text[:position] + noise + text[position + removed :])
    try:
        assert np.isfinite(read(path, errors={"*": "uncorr"}).total_error).all()
    except PartonfitError as error:
        assert "damaged" in str(error)
