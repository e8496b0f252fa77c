"""C-factor files as people save them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from partonfit.errors import PartonfitError
from partonfit.theory.cfactors import bin_factors, read_cfactor

HEADER = "*****\nSetName: 2 bins\nAuthor: Ångström\n*****\n"


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "CF.dat").write_bytes(text.encode(encoding))
    return read_cfactor(tmp_path / "CF.dat").tolist()


@pytest.mark.parametrize(
    "rows",
    [
        "1.05 0.0\n0.98 0.01\n",
        "1.05\n\n0.98",
        "1.05,0\r\n0.98,0\r\n,\r\n",
        "1.05, 0.0\n0.98, 0.0\n",
        "1,05;0,01\n0,98;0,01\n",
        '"1.05"\t"0"\n"0.98"\t"0"\n',
        "1.05D+00 0\n9.8d-1 0\n",
        "K dK\n1.05 0 # first\n# 7\n0.98 0\n",
    ],
)
@pytest.mark.parametrize("header", [HEADER, ""])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "latin-1"])
def test_usual_forms_are_read(tmp_path, header, rows, encoding):
    assert read(tmp_path, header + rows, encoding) == [1.05, 0.98]


@given(st.lists(st.floats(0.01, 0.99) | st.floats(1.01, 20), min_size=1), st.sampled_from(" ,\t;"))
def test_what_numpy_saves_is_read(tmp_path_factory, factors, separator):
    path = tmp_path_factory.mktemp("factors") / "CF.dat"
    np.savetxt(path, [(k, 0.01) for k in factors], delimiter=separator, header="k error")
    assert read_cfactor(path).tolist() == factors


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("0 1.05\n1 0.98\n", "index column"),
        ("1 0.02\n2 0.03\n", "index column"),
        ("0 1.12\n", "index column"),
        ("1 1.12 0.0\n", "index column"),
        ("0.25 1.05\n0.75 0.98\n", "bin edges"),
        ("1,05\n0,98\n", "decimal commas"),
        ("1.05 0\nn/a 0\n", "line 6"),
        ("", "no rows"),
    ],
)
def test_other_columns_are_refused_by_their_cause(tmp_path, rows, cause):
    with pytest.raises(PartonfitError, match=cause):
        read(tmp_path, HEADER + rows)


@pytest.mark.parametrize("factor", ["-1.1", "nan"])
def test_an_unsound_factor_is_refused_unless_it_is_cut(tmp_path, factor):
    (file := tmp_path / "CF.dat").write_text(f"{HEADER}1.2 0\n{factor} 0\n", "utf-8")
    assert bin_factors([file], 2, np.array([0]))[0, 0] == 1.2
    with pytest.raises(PartonfitError, match=f"factor {factor} in row 2.*not negative"):
        bin_factors([file], 2, np.arange(2))
