"""Sets that are unusual, ambiguous or too large."""

import generated_sets as made
import numpy as np
import pytest

from partonfit import PartonfitError, check_set, load_set, open_set, write_set

GLUON = np.array([made.xf(member, 0.1, 10, 21) for member in range(3)])
ERROR = np.hypot(*(GLUON[1:] - GLUON[0]))


def test_line_ends_and_indented_separators_change_nothing(tmp_path):
    members = [[f"\t{line} " for line in made.member_lines(n)[2:]] + [""] for n in range(3)]
    pdf = load_set(made.write(tmp_path / "set", members, newline="\r\n"))
    assert pdf.xf(0.1, 10, "g") == pytest.approx(GLUON)
    assert pdf.error(pdf.xf(0.1, 10, "g")) == pytest.approx(ERROR)


def test_xf_is_zero_above_the_last_node(tmp_path):
    x = np.append(made.X[:-1], 0.99)
    pdf = load_set(made.write(tmp_path / "set", [made.member_lines(0, x)], ForcePositive=2))
    assert pdf.xf([0.99, 0.995, 1], 10, "g")[0] == pytest.approx([made.xf(0, 0.99, 10, 21), 0, 0])
    assert check_set(pdf)[0].passed


def test_alphas_may_be_in_the_members_alone(tmp_path):
    q = np.concatenate(made.SUBGRIDS)
    tables = [made.table(q, value)["AlphaS_Vals"] for value in (0.118, 0.12)]
    members = [made.member_lines(0, header={"AlphaS_Vals": values}) for values in tables]
    pdf = load_set(made.write(tmp_path / "set", members, AlphaS_Vals=None))
    assert pdf.alphas(100) == pytest.approx([values[-3] for values in tables])


@pytest.mark.parametrize("kind", [None, "custom", "none", "hessian", "replicas+as+$mc"])
def test_an_error_type_that_gives_no_error_still_gives_values(tmp_path, kind):
    folder = made.write(tmp_path / "set", 4, ErrorType=kind)
    for pdf in (load_set(folder), load_set(write_set(load_set(folder), tmp_path / "copy"))):
        gluon = pdf.xf(0.1, 10, "g")
        assert gluon[:3] == pytest.approx(GLUON)
        for ask in (pdf.error, pdf.correlation, pdf.rule.asymmetric):
            with pytest.raises(PartonfitError, match="gives no error: its ErrorType"):
                ask(gluon)
        assert not check_set(pdf)[0].passed
    assert load_set(folder / "2").error([1.0]) == 0


@pytest.mark.parametrize("level", [0.9, 0.68, 1, 100])
def test_a_confidence_level_must_be_in_percent(tmp_path, level):
    with pytest.raises(PartonfitError, match=r"ErrorConfLevel.*ambiguous"):
        load_set(made.write(tmp_path / "set", 3, ErrorConfLevel=level))


def test_a_set_may_forbid_extrapolation(tmp_path):
    pdf = load_set(made.write(tmp_path / "set", 1, Extrapolator="error"))
    assert pdf.xf(0.1, 10, "g") == pytest.approx(GLUON[0])
    with pytest.raises(PartonfitError, match="covers x from 1e-06"):
        pdf.xf(1e-7, 10)


ALIASES = {"a0": "&a0 [1, 1, 1]"} | {
    f"a{n}": f"&a{n} [{', '.join([f'*a{n - 1}'] * 9)}]" for n in range(1, 15)
}


@pytest.mark.parametrize("extra", [ALIASES, {"Note": "[" * 10**5}, {"Note": "a" * 10**6}])
def test_entries_past_the_limits_are_refused(tmp_path, extra):
    in_member = made.write(tmp_path / "member", [made.member_lines(0, header=extra)])
    for folder in (made.write(tmp_path / "info", 1, **extra), in_member):
        with pytest.raises(PartonfitError, match="exceed"):
            load_set(folder)


def test_the_home_of_an_unknown_user_is_no_set(monkeypatch):
    monkeypatch.setenv("LHAPDF_DATA_PATH", "~nobody-of-this-name/sets")
    with pytest.raises(PartonfitError, match="is not a PDF set"):
        open_set("~nobody-of-this-name/x")
    with pytest.raises(PartonfitError, match="pdf fetch absent"):
        open_set("absent")
