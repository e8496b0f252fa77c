import shutil

import numpy as np
import pytest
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
        "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
        CLEAN.replace("corr energy", "corr_energy").replace("shared lumi %", "shared:lumi%"),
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
        (CLEAN.partition("\n")[0], "0 rows"),
        (CLEAN.partition("\n")[2], "no line is a header"),
        pytest.param("value,stat\n" + "1,1\n" * 50_001, "1 to 50000", id="too long"),
    ],
)
def test_refusals_name_the_cause(read, text, message):
    with pytest.raises(PartonfitError, match=f"MINE.csv: .*{message}"):
        read(text)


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
    ],
)
def test_mistakes_in_a_commondata_folder(folder, file, old, new, message):
    (folder / file).write_text((folder / file).read_text().replace(old, new))
    with pytest.raises(PartonfitError, match=message):
        load_measurement({"dataset": "MINE_Y", "path": folder})
