"""Whatever the real LHAPDF reads, we read with its values. The sets are drawn from a seed."""

import generated_sets as made
import numpy as np
import pytest

from partonfit import load_set, write_set
from partonfit.qcd.flavours import PIDS

XF = "[[[p.xfxQ(i, *point) for point in zip(x, q)] for i in pids] for p in pdfs]"
ALPHAS = "[[p.alphasQ(v) for v in q] for p in pdfs]"


def pick(rng, *options):
    return options[rng.integers(len(options))]


def layout(rng):
    """Draw the nodes: one to four subgrids, of which the lower ones may have only two nodes."""
    x = np.geomspace(10 ** rng.uniform(-8, -4), pick(rng, 1, 1, 0.9926), rng.integers(5, 12))
    edges = [rng.uniform(1, 1.3), *np.sort(rng.choice([1.6, 5, 170], rng.integers(4), False)), 2e4]
    sizes = [*rng.integers(2, 6, len(edges) - 2), 5]
    subgrids = [np.geomspace(a, b, n) for a, b, n in zip(edges, edges[1:], sizes, strict=False)]
    return {"x": x, "subgrids": [np.concatenate(subgrids)] if rng.random() < 0.2 else subgrids}


def compare_xf(folder, ask_lhapdf, rng):
    x = np.concatenate([10 ** rng.uniform(-9, -0.01, 60), rng.uniform(0.1, 0.99, 20)])
    q = np.concatenate([[1.6, 5, 170, 0.8, 5e4], np.exp(np.exp(rng.uniform(-2, 2.4, 75)))])
    expected = ask_lhapdf(folder, XF, x=x, q=q, pids=PIDS)
    np.testing.assert_allclose(load_set(folder).xf(x, q), expected, rtol=1e-8, atol=1e-11)
    return x, q, expected


@pytest.mark.parametrize("seed", range(16))
def test_layouts(tmp_path, ask_lhapdf, seed):
    rng = np.random.default_rng([1, seed])
    pids = rng.permutation(made.PIDS)[: rng.integers(5, 13)].tolist()
    shared = layout(rng)
    members = [
        made.member_lines(0, pids=pids, **shared),
        made.member_lines(1, pids=pids, **pick(rng, shared, layout(rng))),
        made.member_lines(2, pids=pids, header={"ForcePositive": pick(rng, None, 1)}, **shared),
    ]
    rules = {
        "Interpolator": (None, "LogCubic", "log", "linear")[seed % 4],
        "Extrapolator": pick(rng, None, "continuation", "nearest"),
        "ForcePositive": pick(rng, None, 0, 1, 2),
    }
    folder = made.write(tmp_path / "set", members, Flavors=pids, **rules)
    x, q, expected = compare_xf(folder, ask_lhapdf, rng)
    copy = write_set(load_set(folder), tmp_path / "copy")
    np.testing.assert_allclose(ask_lhapdf(copy, XF, x=x, q=q, pids=PIDS), expected, atol=1e-11)


def test_cubic_interpolation_without_logarithms(tmp_path, ask_lhapdf):
    folder = made.write(tmp_path / "set", 2, Interpolator="cubic", Extrapolator="nearest")
    compare_xf(folder, ask_lhapdf, np.random.default_rng(0))


@pytest.mark.parametrize("seed", range(12))
def test_whitespace_comments_and_notation(tmp_path, ask_lhapdf, seed):
    rng = np.random.default_rng([2, seed])
    form, gap = [
        *(("{:.7E}", " "), ("{:+.5e}", "\t"), ("{:.9g}", "   "), ("{:12.8f}", " ")),
        *(("{:14.7e}", ""), ("{:.17e}", " ")),
    ][seed % 6]
    indent, trail = pick(rng, "", " ", "   "), pick(rng, "", "  ")
    ending = pick(rng, "", "\t", "\r", " # a note")  # LHAPDF allows these only after numbers.
    members = []
    for number in range(2):
        plain = made.member_lines(number, form=form, gap=gap)
        text = plain[:3]
        for line in plain[3:]:
            text += ["# a note --- 1.5"] * (rng.random() < 0.02)
            text.append(indent + line + trail + ending * (line != "---"))
        members.append(text)
    note = pick(rng, "[1,\n2,]", "\n  - a\n  - b", "{a: [[1]]}", "\t'two\nlines'")
    folder = made.write(tmp_path / "set", members, Note=note, Other=note)
    if seed % 2:
        for file in folder.iterdir():
            file.write_bytes(file.read_bytes().rstrip(b"\n"))
    compare_xf(folder, ask_lhapdf, rng)


@pytest.mark.parametrize("seed", range(12))
def test_error_types(tmp_path, ask_lhapdf, seed):
    rng = np.random.default_rng([3, seed])
    terms = [pick(rng, "+", "+", "*") + pick(rng, "", "#", "$") + name for name in ("mc", "mB")]
    suffix = pick(rng, "", "+as", "+alphas" + terms[0], "+$as" + "".join(terms))
    core = ("replicas", "hessian", "SymmHessian")[seed % 3]
    extra = 2 * (suffix.count("+") + suffix.count("*")) - suffix.count("#") - suffix.count("$")
    level = pick(rng, None, 68, 90, 95.0)
    folder = made.write(tmp_path / "set", 5 + extra, ErrorType=core + suffix, ErrorConfLevel=level)
    pdf = load_set(folder)
    a = pdf.xf(0.01, 10, "g") * pdf.xf(0.3, 10, "u")
    question = "[(u := s.uncertainty(a)).central, u.errsymm_pdf, u.errminus_pdf, u.errplus_pdf]"
    found = [pdf.central(a), pdf.error(a), *pdf.rule.asymmetric(a)]
    copy = write_set(pdf, tmp_path / "copy")
    for each in (folder, copy):
        np.testing.assert_allclose(found, ask_lhapdf(each, question, a=a), rtol=1e-5)
    assert f"ErrorType: {core.lower()}{suffix}\n" in (copy / "copy.info").read_text()


def compare_alphas(tmp_path, ask_lhapdf, rng, headers, rtol, **entries):
    members = [made.member_lines(n, header=header) for n, header in enumerate([{}, *headers])]
    folder = made.write(tmp_path / "set", members, **entries)
    q = np.append(np.exp(np.exp(rng.uniform(-1, 2.4, 60))), 91.1876)
    pdf = load_set(folder)
    np.testing.assert_allclose(pdf.alphas(q), ask_lhapdf(folder, ALPHAS, q=q), rtol=rtol)
    copy = write_set(pdf, tmp_path / "copy")
    np.testing.assert_allclose(pdf.alphas(q), ask_lhapdf(copy, ALPHAS, q=q), rtol=1e-8)


def running(rng):
    fixed = rng.random() < 0.3
    entries = {"FlavorScheme": "fixed" if fixed else "variable", "NumFlavors": rng.integers(4, 6)}
    if rng.random() < 0.4:
        names = ("Down", "Up", "Strange", "Charm", "Bottom", "Top")
        scales = zip(names, (0.001, 0.002, 0.1, 1.7, 6.1, 200.5), strict=True)
        entries |= {f"Threshold{name}": scale for name, scale in scales}
    return entries


@pytest.mark.parametrize("seed", range(4))
def test_tables_of_alphas_in_the_members(tmp_path, ask_lhapdf, seed):
    rng = np.random.default_rng([4, seed])
    shared = np.concatenate(made.SUBGRIDS)
    other = np.append(np.geomspace(1, 5, rng.integers(3, 7)), np.geomspace(5, 3e4, 9))
    headers = [
        {"AlphaS_Vals": made.table(shared, 0.12)["AlphaS_Vals"]},
        made.table(other, 0.116),
    ]
    compare_alphas(tmp_path, ask_lhapdf, rng, headers, 1e-10)


@pytest.mark.parametrize("seed", range(10))
def test_analytic_alphas(tmp_path, ask_lhapdf, seed):
    rng = np.random.default_rng([5, seed])
    lambdas = {"AlphaS_Lambda3": pick(rng, None, 0.37), "AlphaS_Lambda4": 0.33}
    entries = running(rng) | lambdas | {"AlphaS_Lambda5": 0.23}
    entries |= {"AlphaS_Type": pick(rng, "analytic", None), "AlphaS_OrderQCD": seed % 5 or None}
    compare_alphas(tmp_path, ask_lhapdf, rng, [{"AlphaS_Lambda5": 0.2}], 2e-5, **entries)


@pytest.mark.parametrize("seed", range(7))
def test_alphas_from_the_differential_equation(tmp_path, ask_lhapdf, seed):
    """The set's table is stale, and LHAPDF's own solver is good to a few parts in 10⁴."""
    rng = np.random.default_rng([6, seed])
    entries = running(rng) | {
        "AlphaS_Type": "ODE",
        "AlphaS_OrderQCD": (1, 2, 3, 4, 5, None, 3)[seed],
    }
    # That solver is slow at high scales, which its default nodes reach.
    nodes = [1.2, 1.4, 1.4, 1.7, 3, 4.75, 4.75, 6.1, 12, 20] if seed < 6 else None
    entries |= made.table(nodes) if nodes else {"AlphaS_Qs": None, "AlphaS_Vals": None}
    entries |= {"MZ": 15, "AlphaS_MZ": 0.15, "AlphaS_MassReference": 15, "AlphaS_Reference": 0.15}
    headers = [{"AlphaS_Reference": 0.14}] if nodes else []
    compare_alphas(tmp_path, ask_lhapdf, rng, headers, 5e-4, **entries)
