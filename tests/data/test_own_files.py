import itertools
import shutil

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from partonfit.data import covariance, load_data, load_measurement
from partonfit.data.names import package_folder
from partonfit.errors import PartonfitError

CLEAN = """\
x,Q2,value,stat,uncorr,corr energy mult,shared lumi %
0.01,10,0.5,0.01,0.02,-0.03,2
0.1,1500.5,0.25,2e-2,0,0.01,2
"""


@pytest.fixture
def read(tmp_path):
    def read(text, name="MINE", encoding="utf-8"):
        (path := tmp_path / f"{name}.csv").write_bytes(text.encode(encoding))
        return load_measurement({"dataset": name, "path": path})

    return read


def test_the_columns(read):
    m = read(CLEAN)
    assert {k: v.tolist() for k, v in m.kinematics.items()} == {
        "x": [0.01, 0.1],
        "Q2": [10, 1500.5],
    }
    assert (m.central.tolist(), m.stat.tolist()) == ([0.5, 0.25], [0.01, 0.02])
    assert m.systematics.tolist() == [[0.02, -0.03, 0.01], [0, 0.01, 0.005]]
    assert m.multiplicative.tolist() == [False, True, True]
    assert m.correlation.tolist() == ["UNCORR", "CORR", "lumi"]
    assert read("kin mass,value,stat %\n3,-50,10").stat.tolist() == [5]


def test_tables_share_a_source_in_any_letter_case(read):
    both = [read(CLEAN), read(CLEAN.upper(), "OTHER")]
    np.testing.assert_allclose(covariance(both)[:2, 2:], np.outer([0.01, 0.005], [0.01, 0.005]))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , ").replace("-0", "−0").replace(", 2\n", ", 2 %\n"),
        "Table 3: F2, 2026\n# value, stat\n" + CLEAN.replace("\n", "\n\n,,,\n"),
        CLEAN.upper(),
        CLEAN.replace("\n", ",notes\n") + "# 0.2,10,1,1,0,0,0",
        CLEAN.replace("\n", ",,\n"),
        CLEAN.replace("\n", ",Remarks\n"),
        "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
        CLEAN.replace("corr energy", "corr_energy").replace("shared lumi %", "shared:lumi%"),
        CLEAN.replace("0.01,10", "1.0E-002,1.0D+01"),
        "# value, in pb\n# " + CLEAN,
        "#" + CLEAN + "#checked twice",
        *(CLEAN.replace(" %", mark) for mark in (" (%)", "[%]", " percent", "_pct", " in %")),
        CLEAN.replace(" mult", "_multiplicative").replace(" %", " mult (%)"),
        CLEAN.replace("Q2", "Q^2 [GeV^2]"),
        CLEAN.replace("%\n", "%,note\n").replace(",2\n", ',2,"6"" target,\nrun 2"\n'),
        'note,{}\n"# 1",{}\n#2,{}'.format(*CLEAN.splitlines()),
    ],
)
def test_other_spellings_give_the_clean_result(read, text):
    clean, found = read(CLEAN), read(text)
    for key in ("central", "stat", "systematics", "multiplicative"):
        np.testing.assert_array_equal(getattr(found, key), getattr(clean, key))
    assert found.kinematics["Q2"].tolist() == [10, 1500.5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace(".", ","), "line 2 has more cells"),
        (CLEAN.replace("1500.5", '"1,500"'), "line 3, column 'Q2': '1,500'.*thousands"),
        (CLEAN.replace(",", ";").replace(".", ",").replace("1500,5", "1.500"), "thousands"),
        (CLEAN.replace(",0.02,", ",,"), "line 2, column 'uncorr': '' is not a number"),
        (CLEAN.replace("0.25", "nan"), "'nan' is not a number"),
        (CLEAN.replace("0.25", "25%"), "'25%' is not a number"),
        (CLEAN.replace("0.1,", "#N/A,"), "'#N/A' is not a number"),
        (CLEAN + "Total,1", "line 4"),
        (CLEAN.replace("uncorr", "sys"), "what the column 'sys' is"),
        (CLEAN.replace("uncorr", "STAT"), "'stat' appears twice"),
        (CLEAN.replace("uncorr", ""), "under no heading"),
        (CLEAN.replace("value", "value %"), "what the column 'value %' is"),
        (CLEAN.replace("value", "y"), "no column `value`"),
        (CLEAN.replace("2e-2", "-1"), "stat is negative at point 1"),
        (CLEAN.replace("%\n", "%,note\n").replace(",2\n", ',2,"6 inch\n'), "line 2 .* quote"),
        ('{},note\n{},"6 inch\n{},12"'.format(*CLEAN.splitlines()), "line 2 .* quote"),
        ("note,{}\n# 1,{}\nb,{}".format(*CLEAN.splitlines()), "line 2 may be a comment"),
        ("{1}\n{0}\n{2}".format(*CLEAN.splitlines()), "line 1 is a row"),
        ("# x,Q2,stat,value\n# x,Q2,value,stat\n0.1,9,1,2", "lines 1 and 2 could both"),
        *(
            (CLEAN.replace(" %", mark), "unit of the column .* is unclear")
            for mark in (" rel", " (fraction)", " permille", "Percent", " add %", " % 2012")
        ),
        (CLEAN.replace("lumi", "uncorrelated"), "needs a name other than uncorrelated"),
        (CLEAN.replace("0.1,", "10,"), "line 3 has x = 10"),
        (CLEAN.replace(",10,", ",-10,"), "line 2 has x = 0.01 and Q2 = -10"),
        (CLEAN.replace("0.25", "1e999"), "line 3, column 'value'.* exceeds"),
        (CLEAN.partition("\n")[0], "0 rows"),
        (CLEAN.partition("\n")[2], "no line is a header"),
        pytest.param("value,stat\n" + "1,1\n" * 50_001, "1 to 50000", id="too long"),
    ],
)
def test_refusals_name_the_cause(read, text, message):
    with pytest.raises(PartonfitError, match=f"MINE.csv: .*{message}"):
        read(text)


@pytest.mark.parametrize("separator", [",", "\t", " "])
def test_a_table_that_numpy_wrote(tmp_path, separator):
    rows = np.array([[0.01, 10, 0.5, 0.01, 2], [0.1, 20, 0.25, 0.02, 4]])
    header = separator.join(["x", "Q2", "value", "stat", "corr_lumi%"])
    np.savetxt(tmp_path / "a.txt", rows, delimiter=separator, header=f"The value of F2\n{header}")
    m = load_measurement({"dataset": "A", "path": tmp_path / "a.txt"})
    assert (m.central.tolist(), m.systematics.tolist()) == ([0.5, 0.25], [[0.01], [0.01]])


@pytest.mark.parametrize(
    ("text", "kind"),
    [
        ("root\0\0\xf4\x8c\0\0\0d", "a ROOT file"),
        ('{"name": "Table 1", "qualifiers": {}}', "HEPData's JSON"),
        ("PK\x03\x04\x14\xff", "a workbook"),
    ],
)
def test_the_file_of_another_program_is_named(read, text, kind):
    with pytest.raises(PartonfitError, match=f"MINE.csv is {kind}"):
        read(text, encoding="latin-1")


def test_another_encoding_is_named(read):
    with pytest.raises(PartonfitError, match="not UTF-8"):
        read(CLEAN, encoding="utf-16")


@settings(max_examples=200)
@given(st.integers(0, len(CLEAN)), st.integers(0, 9), st.text(',;."%#\n\r\t\0 e9-x', max_size=3))
def test_any_damage_gives_numbers_or_a_message(tmp_path_factory, position, removed, noise):
    path = tmp_path_factory.getbasetemp() / "damaged.csv"
    path.write_text(CLEAN[:position] + noise + CLEAN[position + removed :])
    try:
        assert np.isfinite(load_measurement({"dataset": "A", "path": path}).total_error).all()
    except PartonfitError as error:
        assert "damaged.csv" in str(error)


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(
        package_folder() / "commondata/LHCB_Z0_7TEV_DIELECTRON", tmp_path / "mine"
    )


def test_a_commondata_folder_is_read_afresh_when_it_changes(folder):
    spec = {"dataset": "MINE_Y", "path": folder}
    (mine,), (theirs,) = load_data([spec]), load_data(["LHCB_Z0_7TEV_DIELECTRON_Y"])
    np.testing.assert_array_equal(covariance([mine]), covariance([theirs]))
    assert mine.recipe == theirs.recipe
    (folder / "data.yaml").write_text("\ufeffdata_central: [1e-3, 2, 3, 4, 5, 6, 7, 8, 9]\r\n")
    assert load_measurement(spec).central[0] == 0.001


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("metadata.yaml", "ndata: 9", "ndata: 8", "9 points, but ndata is 8"),
        ("metadata.yaml", "ndata", "Ndata", "metadata.yaml lacks the key 'ndata'"),
        ("metadata.yaml", "data.yaml", "gone.yaml", "gone.yaml: No such file"),
        ("metadata.yaml", '_name: "Y"', "_name: Z", "must end in .* _Z"),
        ("data.yaml", ".", ",", "data.yaml does not follow"),
        ("kinematics.yaml", "bins:", "bins: [", "kinematics.yaml is not valid YAML"),
        ("uncertainties.yaml", "ADD", "add", "must be ADD or MULT"),
        ("uncertainties.yaml", "type: UNCORR", "type: uncorr", "capitals"),
        ("uncertainties.yaml", "type: UNCORR", "type: UNCORRELATED", "UNCORRELATED, which would"),
        ("uncertainties.yaml", "type: UNCORR", "type: Un-corr", "fully correlated"),
        ("uncertainties.yaml", "type: UNCORR", "type: null", "fully correlated"),
        ("metadata.yaml", "conversion_factor", "conversion", "the key conversion is not one"),
        ("metadata.yaml", "ndata: 9", "ndata: 9\n  ndata: 9", "ndata appears twice"),
    ],
)
def test_mistakes_in_a_commondata_folder(folder, file, old, new, message):
    (folder / file).write_text((folder / file).read_text().replace(old, new))
    with pytest.raises(PartonfitError, match=message):
        load_measurement({"dataset": "MINE_Y", "path": folder})


def test_an_edit_of_the_theory_is_seen_with_a_warm_cache(folder):
    spec, path = {"dataset": "MINE_Y", "path": folder}, folder / "metadata.yaml"
    assert load_measurement(spec).recipe.operation == "NULL"
    meta = yaml.safe_load(path.read_text())
    meta["implemented_observables"][0]["theory"] |= {"operation": "add", "conversion_factor": 7}
    path.write_text(yaml.safe_dump(meta))
    recipe = load_measurement(spec).recipe
    assert (recipe.operation, recipe.conversion) == ("ADD", 7)


def test_nested_aliases_are_refused(folder):
    lines = ["a0: &a0 [1, 1]", *(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]" for i in range(40))]
    (folder / "data.yaml").write_text("\n".join([*lines, "data_central: *a40"]))
    with pytest.raises(PartonfitError, match="aliases stand for more than"):
        load_measurement({"dataset": "MINE_Y", "path": folder})


def two_points(folder, bins, x=0.1):
    """Write and read a folder that defines the uncertainties stat, scale and lumi."""
    observable = {"observable_name": "F2", "process_type": "dis_nc", "ndata": 2}
    files = {"kinematics": {"file": "k"}, "data_central": "d", "data_uncertainties": ["u"]}
    kinds = {"stat": "UNCORR", "scale": "CORR", "lumi": "LUMI"}
    contents = {
        "metadata.yaml": {"implemented_observables": [observable | files]},
        "k": {"bins": [{"x": {"mid": x}, "Q2": {"mid": q2}} for q2 in (2, 20)]},
        "d": {"data_central": [10, 20]},
        "u": {"definitions": {name: {"treatment": "ADD", "type": t} for name, t in kinds.items()}},
    }
    contents["u"]["bins"] = [dict(point) for point in bins]
    for name, content in contents.items():
        (folder / name).write_text(yaml.safe_dump(content, sort_keys=False))
    return load_data([{"dataset": "MINE_F2", "path": folder}])[0]


ORDERED = [("stat", 1), ("scale", 2), ("lumi", 3)]


@pytest.mark.parametrize(
    "bins",
    [
        *([order, order] for order in itertools.permutations(ORDERED)),
        [ORDERED[::-1], ORDERED],
        [[("LUMI", 3), ("Scale", 2), ("stat", 1)]] * 2,
        [[("stat", 1), ("sys_1", 2), ("sys_2", 3)]] * 2,
    ],
)
def test_uncertainties_pair_with_their_definitions_by_name(tmp_path, bins):
    m = two_points(tmp_path, bins)
    assert (m.stat.tolist(), m.systematics.tolist()) == ([1], [[2, 3]])


def test_uncertainties_in_another_order_under_other_names_are_refused(tmp_path):
    with pytest.raises(PartonfitError, match=r"another order .* lack scale, lumi"):
        two_points(tmp_path, [[("a", 2), ("b", 3), ("stat", 1)]] * 2)


def test_a_commondata_point_beyond_x_of_one_is_refused(tmp_path):
    with pytest.raises(PartonfitError, match=r"point 0 .* x = 10"):
        two_points(tmp_path, [ORDERED] * 2, x=10)


def test_packaged_uncertainties_pair_by_position_as_in_the_fits_of_nnpdf():
    path = package_folder() / "commondata/CMS_1JET_7TEV/uncertainties_R07.yaml"
    content = yaml.load(path.read_text(), yaml.CSafeLoader)
    position = list(content["definitions"]).index("stat")
    key, value = list(content["bins"][0].items())[position]
    assert key != "stat"
    assert load_measurement("CMS_1JET_7TEV_R07-PTY").stat[0] == abs(float(value))
