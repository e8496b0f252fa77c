import re
import shutil
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from toy_pdfs import toy

from partonfit.errors import PartonfitError
from partonfit.pdfs.checks import check
from partonfit.pdfs.lhapdf import load_set, set_files
from partonfit.pdfs.numbers import format_rows, parse_rows
from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.pdfs.writing import write_set
from partonfit.qcd.flavours import PIDS
from partonfit.qcd.settings import TheorySettings

XF = "[[[p.xfxQ(i, *point) for point in zip(x, q)] for i in pids] for p in pdfs]"
HOSTILE = '=1+1 <script>alert("x")</script> $\\frac$ é😀\n---\nNumMembers: 7\r\u2028: #'


def test_interpolation_matches_lhapdf(reference, nnpdf40, ask_lhapdf):
    rng = np.random.default_rng(1)
    x = np.concatenate([10 ** rng.uniform(-9, 0, 900), rng.uniform(0.1, 1, 296), [1e-9, 1] * 2])
    q = np.exp(np.exp(rng.uniform(*np.log(np.log([1.65, 1e5])), len(x))))
    q[-60:] = np.resize([1.65, 4.92, 1e5, 4.9199, 4.9201], 60)
    folder = reference / "lhapdf" / nnpdf40.name
    xf, alphas = ask_lhapdf(
        folder, f"[{XF}, [[p.alphasQ(v) for v in q] for p in pdfs]]", x=x, q=q, pids=PIDS
    )
    np.testing.assert_allclose(nnpdf40.xf(x, q), xf, rtol=1e-10, atol=1e-14)
    np.testing.assert_allclose(nnpdf40.alphas(q), alphas, rtol=1e-10)


def test_continuation_matches_lhapdf(reference, nnpdf40, ask_lhapdf):
    x, q = (a.ravel() for a in np.meshgrid([1e-11, 5e-10, 1e-4, 0.3, 0.9], [0.5, 1.6, 10, 3e5]))
    folder = reference / "lhapdf" / nnpdf40.name
    xf, alphas = ask_lhapdf(
        folder, f"[{XF}, [[p.alphasQ(v) for v in q] for p in pdfs]]", x=x, q=q, pids=PIDS
    )
    np.testing.assert_allclose(nnpdf40.xf(x, q), xf, rtol=1e-9, atol=1e-14)
    np.testing.assert_allclose(nnpdf40.alphas(q), alphas, rtol=1e-10)


@pytest.mark.parametrize("positive", [0, 1, 2])
def test_short_subgrids_and_forced_positivity_match_lhapdf(tmp_path, ask_lhapdf, positive):
    ensemble = toy(1, q=np.array([1, 1.5, 1.5, 3, 5, 5, 10, 50, 100]), force_positive=positive)
    ensemble.grid.values[..., 0] -= 0.5
    folder = write_set(ensemble, tmp_path / "short")
    x, q = (a.ravel() for a in np.meshgrid([2e-7, 0.013, 0.97], [1.2, 1.5, 2, 4, 7, 70]))
    expected = ask_lhapdf(folder, XF, x=x, q=q, pids=PIDS)
    np.testing.assert_allclose(load_set(folder).xf(x, q), expected, rtol=1e-10, atol=1e-14)


@pytest.mark.parametrize(
    "rule",
    [
        ErrorRule("replicas"),
        ErrorRule("hessian"),
        ErrorRule("hessian", 90),
        ErrorRule("symmhessian"),
        ErrorRule("symmhessian", 68),
        ErrorRule("hessian", variations="+as"),
        ErrorRule("replicas", variations="+as"),
    ],
)
def test_errors_match_lhapdf(tmp_path, ask_lhapdf, rule):
    folder = write_set(toy(8, rule), tmp_path / "errors")
    ensemble = load_set(folder)
    a, b = ensemble.xf(0.01, 10, "g"), ensemble.xf(0.2, 10, 2) ** 2
    expected = ask_lhapdf(
        folder,
        "[(u := s.uncertainty(a)).central, u.errsymm_pdf, u.errminus_pdf, u.errplus_pdf,"
        " s.correlation(a, b)]",
        a=a,
        b=b,
    )
    found = [ensemble.central(a), ensemble.error(a), *rule.asymmetric(a)]
    assert ensemble.rule == rule
    np.testing.assert_allclose(found, expected[:4], rtol=1e-6)
    if not rule.extra:
        assert ensemble.correlation(a, b) == pytest.approx(expected[4], rel=1e-9)


def test_symmetric_hessian_at_two_confidence_levels():
    values = [1.0, 1.03, 1.04]
    assert ErrorRule("symmhessian").error(values) == pytest.approx(0.05)
    assert ErrorRule("symmhessian", 90).error(values) == pytest.approx(0.0304, abs=5e-6)


@pytest.mark.parametrize("kind", ["replicas", "hessian", "symmhessian", "none"])
def test_one_member_has_no_error(kind):
    rule = ErrorRule(kind)
    assert (rule.central([3.0]), rule.error([3.0]), rule.correlation([3.0])) == (3, 0, 0)


@given(st.lists(st.floats(-1e90, 1e90), min_size=1, max_size=30))
def test_numbers_survive_writing(numbers):
    rows = np.array([[*numbers, 9.999999996, 9.999999994e-5, 1e-99, 0.1, -1000.0]])
    text = format_rows(rows)
    by_python = np.array([float(word) for word in text.split()])
    np.testing.assert_allclose(by_python, rows[0], rtol=5.01e-9, atol=1e-99)
    np.testing.assert_allclose(parse_rows(text), by_python, rtol=1e-15)


@pytest.mark.parametrize(
    "text",
    [
        "1.50e+00 -2.25e-03\n3.00e+10 0.00e+00",
        "1.50E+00 -2.25E-03\r\n3.00E+10 +1.00E+00",
        "1.50e+00 12.25e-03\n3.00e+10 0",
        "1.50e+00 2.25e-103\n3.00e+10 1.125e+00",
        "0.5 -2\n3e1 .25",
    ],
)
def test_any_notation_is_read(text):
    assert parse_rows(f"\n{text}".encode()).tolist() == [float(word) for word in text.split()]


@pytest.mark.parametrize("name", ["my fit", "fit.v1.2", "[a]*"])
def test_a_written_set_reads_back_from_any_folder(tmp_path, monkeypatch, ask_lhapdf, name):
    ensemble = toy(3, SetDesc=HOSTILE)
    folder = write_set(ensemble, tmp_path / name / "lhapdf" / name)
    assert ask_lhapdf(folder, "[s.size, pdfs[2].xfxQ(21, 0.1, 10)]") == [
        4,
        pytest.approx(ensemble.xf(0.1, 10, 21)[2], rel=1e-8),
    ]
    renamed = shutil.copytree(tmp_path / name, tmp_path / "renamed")
    monkeypatch.setenv("LHAPDF_DATA_PATH", f"{tmp_path / 'absent'}:{folder.parent}")
    for source in (folder, tmp_path / name, renamed, name):
        loaded = load_set(source)
        assert (loaded.name, loaded.description, len(loaded)) == (name, HOSTILE, 4)
        np.testing.assert_allclose(loaded.grid.values, ensemble.grid.values, rtol=1e-8)
    assert load_set(f"{name}/2").xf(0.1, 10, 21) == pytest.approx(ensemble.xf(0.1, 10, 21)[2])
    assert len(load_set(name, central_only=True)) == 1
    assert set_files(f"{name}/2") == [folder / f"{name}.info", folder / f"{name}_0002.dat"]


@pytest.mark.parametrize("keep", [0, 10, 0.5, -200, -6, "subgrid"])
@pytest.mark.parametrize("number", [0, 2])
def test_a_member_file_cut_short_is_refused_by_name(tmp_path, keep, number):
    folder = write_set(toy(3), tmp_path / "cut")
    path = folder / f"cut_{number:04d}.dat"
    text = path.read_bytes()
    ends = {0.5: len(text) // 2, "subgrid": text.rindex(b"---", 0, -10) + 4}
    path.write_bytes(text[: ends.get(keep, keep)])
    for source in (folder, f"{folder}/{number}"):
        with pytest.raises(PartonfitError, match=rf"{path.name}.*(cut short|Key)"):
            load_set(source)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("bad.info", b"NumMembers: 4", b"NumMembers: REPLACE_NREP", "NumMembers"),
        ("bad.info", b"NumMembers: 4", b"NumMembers: 5", "bad_0004.dat"),
        ("bad.info", b"AlphaS_Qs: [", b"AlphaS_Qs: [1, ", "differ in length"),
        ("bad.info", b"Format", b"[", "bad.info"),
        ("bad_0001.dat", b"0.00000000e+00", b"nan", "bad_0001.dat: a value is not finite"),
        ("bad_0001.dat", b"0.00000000e+00", b"0.0000000xe+00", "bad_0001.dat"),
        ("bad_0001.dat", b"1.65 2.2", b"2.2 1.65", "ascending"),
    ],
)
def test_a_damaged_set_is_refused(tmp_path, file, old, new, message):
    folder = write_set(toy(3), tmp_path / "bad")
    (folder / file).write_bytes((folder / file).read_bytes().replace(old, new, 1))
    with pytest.raises(PartonfitError, match=message):
        load_set(folder)


def test_a_missing_set_or_member_gives_the_remedy(reference, tmp_path):
    with pytest.raises(
        PartonfitError, match=r"mean NNPDF40_nnlo_as_01180.*pdf fetch NNPDF40_nlo_as"
    ):
        load_set("NNPDF40_nlo_as_01180/1")
    with pytest.raises(PartonfitError, match="members 0 to 2, not 3"):
        load_set("NNPDF40_nnlo_as_01180/3")
    with pytest.raises(PartonfitError, match="is not a PDF set"):
        load_set(tmp_path)


def test_a_failed_write_keeps_the_old_set(tmp_path):
    folder = write_set(toy(2), tmp_path / "kept")
    broken = toy(3)
    broken.grid.values[3, 3, 2] = np.nan
    with pytest.raises(PartonfitError, match="Member 2"):
        write_set(broken, folder, overwrite=True)
    assert len(load_set(folder)) == 3


def test_only_a_set_is_replaced_and_only_when_asked(tmp_path):
    folder = write_set(toy(3), tmp_path / "set")
    with pytest.raises(PartonfitError, match="--overwrite"):
        write_set(toy(2), folder)
    assert len(list(write_set(toy(2), folder, overwrite=True).iterdir())) == 4
    (folder / "notes.txt").touch()
    for target in (folder, tmp_path, folder / "notes.txt"):
        with pytest.raises(PartonfitError, match="other files"):
            write_set(toy(2), target, overwrite=True)


def test_selected_replicas_have_their_own_mean_and_count(tmp_path, ask_lhapdf):
    ensemble = toy(6)
    alphas = np.linspace(0.115, 0.121, 7)
    coupling = replace(
        ensemble.coupling, mz=alphas, values=ensemble.coupling.values * alphas[:, None] / 0.118
    )
    folder = write_set(replace(ensemble, coupling=coupling).select([1, 2, 6]), tmp_path / "kept")
    gluon, stated = ask_lhapdf(
        folder, "[[p.xfxQ(21, 0.1, 10) for p in pdfs], [p.alphasQ(10) for p in pdfs]]"
    )
    kept = ensemble.xf(0.1, 10, "g")[[1, 2, 6]]
    np.testing.assert_allclose(gluon, [kept.mean(), *kept], rtol=1e-8)
    np.testing.assert_allclose(load_set(folder).alphas(10), stated, rtol=1e-10)
    np.testing.assert_allclose(load_set(folder).alphas_mz, [0.118, 0.116, 0.117, 0.121])


def test_flavours_shapes_and_bad_points():
    ensemble = toy(2)
    x, q = np.array([[0.01], [0.1]]), np.array([2, 10, 100])
    xf = dict(zip(PIDS, ensemble.xf(x, q).swapaxes(0, 1), strict=True))
    assert xf[21].shape == (3, 2, 3)
    assert not xf[6].any()
    np.testing.assert_allclose(ensemble.xf(x, q, "T3"), xf[2] + xf[-2] - xf[1] - xf[-1])
    np.testing.assert_allclose(ensemble.evolution_basis(x, q)[:, 2], xf[21])
    for point in [(0, 10), (1.1, 10), (np.nan, 10), (0.1, 0), (0.1, np.inf), (0.1, 10, "gluon")]:
        with pytest.raises(PartonfitError):
            ensemble.xf(*point)


def test_differences_from_a_theory(nnpdf40):
    assert nnpdf40.differences(TheorySettings()) == []
    found = nnpdf40.differences(TheorySettings(order="NLO", alphas=0.119, mb=4.5))
    assert [line.split()[0] for line in found] == ["order", "αs", "mb"]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """The files of a small set whose members have their own αs, and so a header each."""
    ensemble = toy(2, q=np.array([1.65, 3, 4.92, 4.92, 100]))
    ensemble.coupling.mz[1] = 0.119
    folder = write_set(ensemble, tmp_path_factory.mktemp("written") / "set")
    return {path.name: path.read_bytes() for path in folder.iterdir()}


WORDS = [
    b"",
    b"0",
    b"-1",
    b"nan",
    b".inf",
    b"1e999",
    b"null",
    b"true",
    b"[]",
    b"[1]",
    b"{a: 1}",
    b"x",
]


@settings(max_examples=300)
@given(
    st.sampled_from(["set.info", "set_0000.dat", "set_0001.dat"]),
    st.integers(0, 220),
    st.sampled_from(WORDS)
    | st.sampled_from([b"\n", b"\n---\n", b"#", b"*a"])
    | st.binary(max_size=4),
    st.booleans(),
)
def test_any_damage_gives_a_usable_set_or_a_message(
    written, tmp_path_factory, name, position, noise, whole_line
):
    """A word is replaced, among the keys, the axes or the first values."""
    text = written[name]
    words = list(re.finditer(rb"[^\s,\[\]]+", text[:4000]))
    start, end = words[position % len(words)].span()
    end = text.index(b"\n", start) if whole_line else end
    folder = tmp_path_factory.mktemp("damaged")
    for file, content in (written | {name: text[:start] + noise + text[end:]}).items():
        (folder / file).write_bytes(content)
    with suppress(PartonfitError):
        ensemble = load_set(folder)
        assert np.isfinite(ensemble.error(ensemble.xf(0.1, 10))).all()
        assert ensemble.facts and check(ensemble)
        assert np.isfinite(ensemble.alphas(10)).all()
        ensemble.differences(TheorySettings())
        assert len(load_set(write_set(ensemble, folder / "again"))) == len(ensemble)
