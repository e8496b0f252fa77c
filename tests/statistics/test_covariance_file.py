import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from toy_data import toy

from partonfit.errors import PartonfitError
from partonfit.statistics.covariance_file import MAX_ROWS, file_modes

DATA = [toy("A", [1, 2], 1), toy("Other", 1, 1), toy("B", 1, 1, index=np.array([1]), size=2)]
PLAIN = """\
point,A:0,A:1,B:0,B:1
A:0,4,1,0,-0.5
A:1,1,9,0,2
B:0,0,0,7,0
B:1,-0.5,2,0,1
"""
VALIDPHYS = """\
group,,,DY,DY,DIS NC
dataset,,,A,A,B
id,,,0,1,1
group,dataset,id,,,
DY,A,0,4,1,-0.5
DY,A,1,1,9,2
DIS NC,B,1,-0.5,2,1
"""
EXPECTED = [[4, 1, 0, -0.5], [1, 9, 0, 2], [0, 0, 0, 0], [-0.5, 2, 0, 1]]


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read(text, data=DATA):
        path = tmp_path_factory.getbasetemp() / "covariance.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        root = file_modes(path, data, ["A", "B"])
        return root @ root.T

    return read


@pytest.mark.parametrize("text", [PLAIN, VALIDPHYS], ids=["before cuts", "validphys, after cuts"])
@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: text.replace(",", "\t"),
        lambda text: text.replace(",", ", "),
        lambda text: text.replace(",", ";").replace(".", ","),
        lambda text: "\ufeff" + text.replace("\n", ",,\r\n\r\n"),
        lambda text: "Nuclear errors, version 2\n\n# from my model\n" + text,
        lambda text: text.replace("point", "").replace("group,dataset,id,,,\n", ""),
    ],
)
def test_a_file_is_read_as_people_save_it(read, text, saved):
    np.testing.assert_allclose(read(saved(text)), EXPECTED, atol=1e-12)


def test_old_names_are_translated_and_other_packaged_datasets_skipped(read):
    text = PLAIN.replace("A:", "NMCPD:").replace("B:", "CHORUSNU:")
    matrix = read(text, [toy("NMC_NC_NOTFIXED_EM-F2", [1, 2], 1)])
    np.testing.assert_allclose(matrix, [[4, 1], [1, 9]])


@given(st.integers(0, 1000))
def test_a_rounded_matrix_of_low_rank_is_read_in_any_order_and_any_units(read, seed):
    rng = np.random.default_rng(seed)
    errors = 10.0 ** rng.uniform(-8, 8, 30)
    root = errors[:, None] * rng.normal(size=(30, 3))
    matrix, rows, columns = root @ root.T, rng.permutation(30), rng.permutation(30)
    lines = [["", *(f"A:{j}" for j in columns)]]
    lines += [[f"A:{i}", *(f"{matrix[i, j]:.6g}" for j in columns)] for i in rows]
    found = read("\n".join(map(",".join, lines)), [toy("A", np.ones(30), 1)])
    scale = np.sqrt(np.outer(np.diag(matrix), np.diag(matrix)))
    np.testing.assert_allclose(found / scale, matrix / scale, atol=1e-4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (PLAIN.replace("A:1,1,", "A:1,1.5,"), "not symmetric: for A:0 and A:1 .* 1 and 1.5"),
        (PLAIN.replace("A:0,4", "A:0,-4"), "not positive semi-definite: .* A:0 is -4"),
        (PLAIN.replace("A:0,4", "A:0,0"), "not positive semi-definite: A:0 and A:1 .* 100%"),
        (PLAIN.replace("-0.5", "-1.9"), "not positive semi-definite: .* eigenvalue -0"),
        (PLAIN.replace("A:0,4", "A:0,nan"), "A:0 and A:0 is nan"),
        (PLAIN.replace("B:", "Othr:"), "line 1: Othr is a dataset neither .* mean Other"),
        (PLAIN.replace("B:0", "B:2"), "no point B:2.* from 0 to 1"),
        (VALIDPHYS.replace("0,1,1", "0,1,0").replace("B,1", "B,0"), "lacks 1 of .* B:1"),
        (PLAIN.replace("A:", "NMC:").replace("B:", "NMCPD:"), "no dataset of which"),
        (PLAIN.replace("B:0", "B:1"), "two columns for B:1"),
        (PLAIN.replace("\nB:0", "\nB:1"), "line 5: B:1 has a row already"),
        (PLAIN.replace("\nB:0", "\nOther:0"), "line 4: Other:0 has no column"),
        (PLAIN.rpartition("B:1")[0], "B:1 has a column, but no row"),
        (PLAIN.replace("0,0,7,0", "0,0,7"), "line 4 has 3 numbers"),
        (PLAIN.replace("7", "seven"), "line 4: .*seven"),
        (PLAIN.replace("\nB:0", "\nB"), "line 4: 'B' names no point"),
        ("4,1\n1,9\n", "no line is a header"),
        ("", "no line is a header"),
        (b"\x93NUMPY\x01", "not CSV text"),
        pytest.param("point" + ",A:0" * (MAX_ROWS + 1), "limit is 10000", id="size"),
    ],
)
def test_a_fault_is_named(read, text, message):
    with pytest.raises(PartonfitError, match=message):
        read(text)


@given(
    st.sampled_from([PLAIN, VALIDPHYS]), st.integers(0, 130), st.text(',;\t\n"\0 a1:', max_size=4)
)
def test_any_damage_gives_a_matrix_or_a_message(read, text, position, noise):
    try:
        assert read(text[:position] + noise + text[position + 2 :]).shape == (4, 4)
    except PartonfitError as error:
        assert "covariance.csv" in str(error)
