import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from les_houches import columns, toy_pdf
from scipy.optimize import brentq

from partonfit.errors import PartonfitError
from partonfit.qcd.coupling import alphas
from partonfit.qcd.evolution import Evolution
from partonfit.qcd.flavours import EVOLUTION, PIDS, TO_EVOLUTION, TO_PARTONS
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.xgrid import EXPORT_GRID, FIT_GRID

X = EXPORT_GRID.nodes
GLUON = PIDS.index(21)
LIGHT = [PIDS.index(pid) for pid in (-3, -2, -1, 1, 2, 3)]
TABLES = [
    ("table2_lo_ffns", 1),
    ("table2_lo_vfns", 1),
    *(
        (f"{table}_mur2_{ratio}", ratio)
        for table in [
            "table3_nlo_ffns",
            "table4_nlo_vfns",
            "table14_nnlo_ffns",
            "table15_nnlo_vfns",
        ]
        for ratio in (0.5, 1, 2)
    ),
]


def evolved(settings, q, nf=None, xf=None):
    """Return [q, parton, x] on the export grid."""
    xf = toy_pdf(X) if xf is None else xf
    return Evolution(settings, EXPORT_GRID).evolve(xf[None], q, nf)[0]


def integral(values):
    """Return ∫ values dx/x over the export grid."""
    roots, weights = np.polynomial.legendre.leggauss(4)
    widths = np.diff(EXPORT_GRID.logs)[:, None]
    x = np.exp(EXPORT_GRID.logs[:-1, None] + widths * (roots + 1) / 2)
    return values @ EXPORT_GRID.matrix(x.ravel()).T @ (widths * weights / 2).ravel()


@pytest.mark.parametrize(("name", "ratio"), TABLES)
def test_les_houches_tables(reference, name, ratio):
    table = np.genfromtxt(reference / "les_houches" / f"{name}.csv", delimiter=",", names=True)
    table = table[table["x"] <= 0.7]
    if name == "table15_nnlo_vfns_mur2_2":
        assert table["g"][3] == 87.550
        table["g"][3] = 87.750  # A misprint in one digit: its neighbours agree to 2e-5.
    fixed = "ffns" in name
    settings = TheorySettings(
        order=name.split("_")[1],
        alphas=0.35,
        **dict.fromkeys(("qref", "q0", "mc"), 2**0.5),
        **dict.fromkeys(("nf0", "nfref"), 4 if fixed else 3),
        mb=4.5,
        mt=175,
        solution="exact",
        xif=ratio**0.5,
        variation="exponentiated",
    )
    values = evolved(settings, [100.0], 4 if fixed else None)[0] @ EXPORT_GRID.matrix(table["x"]).T
    ours = columns(dict(zip(PIDS, values, strict=True)))
    for column in table.dtype.names[1:]:
        tolerance = 5e-4 if ratio == 1 else 1e-3
        np.testing.assert_allclose(ours[column], table[column], rtol=tolerance, err_msg=column)


@pytest.fixture(scope="module")
def nnpdf40(reference):
    """The scales and xf[q, parton, x] of each subgrid of the published central member."""
    path = reference / "lhapdf/NNPDF40_nnlo_as_01180/NNPDF40_nnlo_as_01180_0000.dat"
    subgrids = []
    for block in path.read_text().split("---")[1:3]:
        x, q, pids, *rows = (np.array(line.split(), float) for line in block.strip().splitlines())
        np.testing.assert_allclose(x, X, rtol=1e-7)
        xf = np.zeros((len(q), 14, len(x)))
        xf[:, [PIDS.index(pid) for pid in pids]] = np.reshape(rows, (len(x), len(q), -1)).transpose(
            1, 2, 0
        )
        subgrids.append((q, xf))
    return subgrids


def test_truncated_solution_reproduces_nnpdf40(nnpdf40):
    (q4, xf4), (q5, xf5) = nnpdf40
    # The set's two nodes at mb hold neither flavour number's PDFs: see the next test.
    q, published = np.concatenate([q4[:-1], q5[1:]]), np.concatenate([xf4[:-1], xf5[1:]])
    ours = evolved(TheorySettings(), q[q <= 1000], xf=TO_EVOLUTION @ xf4[0])
    inside = (X >= 1e-6) & (X <= 0.3)
    select = np.ix_(range(len(ours)), [GLUON, *LIGHT], inside)
    deviation = np.abs(ours[select] / published[select] - 1)
    # Two gluon values just above mb are further off: the set jitters that much between scales.
    assert np.argwhere(deviation > 1e-3).tolist() == [[len(q4) - 1, 0, x] for x in (0, 1)]
    assert deviation.max() < 1.2e-3


def test_nnpdf40_at_mb_has_four_flavours_at_the_five_flavour_coupling(nnpdf40):
    (_, xf4), (_, xf5) = nnpdf40
    settings = TheorySettings()
    np.testing.assert_array_equal(xf4[-1], xf5[0])
    q = brentq(lambda q: alphas(settings, q, 4) - alphas(settings, settings.mb, 5), 4, 6)
    ours = evolved(settings, [q], 4, TO_EVOLUTION @ xf4[0])[0]
    select = np.ix_(LIGHT, (X >= 1e-6) & (X <= 0.3))
    np.testing.assert_allclose(ours[select], xf4[-1][select], rtol=1e-3)


def test_nothing_changes_at_q0():
    xf = toy_pdf(X, charm=0.5)
    found = evolved(TheorySettings(), [1.65], xf=xf)[0]
    np.testing.assert_allclose(found, TO_PARTONS @ xf, rtol=1e-9, atol=1e-12)


@given(
    order=st.sampled_from(["LO", "NLO", "NNLO", "N3LO"]),
    solution=st.sampled_from(["truncated", "exact"]),
    variation=st.sampled_from(["expanded", "exponentiated"]),
    xif=st.sampled_from([0.8, 1, 2]),
    ratio=st.sampled_from([1, 1.5]),
    nf=st.integers(3, 6),
    q=st.floats(1.5, 100),
)
def test_momentum_and_quark_numbers_are_conserved(order, solution, variation, xif, ratio, nf, q):
    most = 5 if order == "N3LO" else 6
    choices = {"solution": solution, "variation": variation, "xif": xif, "kc": ratio, "kb": ratio}
    settings, nf = TheorySettings(order=order, max_nf=most, **choices), min(nf, most)
    start = toy_pdf(X, charm=2.0)
    end = TO_EVOLUTION @ evolved(settings, [q], nf, start)[0]
    np.testing.assert_allclose(integral(X * end[1:3]).sum(), integral(X * start[1:3]).sum(), 5e-4)
    np.testing.assert_allclose(integral(end[3:9]), [3, 1, 3, 3, 3, 3], rtol=5e-4)


@pytest.mark.parametrize(("charm", "q0"), [("fitted", 1.65), ("perturbative", 1.0)])
def test_only_active_quarks_and_fitted_charm_are_not_zero(charm, q0):
    xf = evolved(TheorySettings(charm=charm, q0=q0), [1.2, 4.92, 4.92, 1e3], [3, 4, 5, 5])
    heaviest = [4 if charm == "fitted" else 3, 4, 5, 5]
    expected = [[abs(pid) <= top or pid == 21 for pid in PIDS] for top in heaviest]
    assert xf.any(axis=2).tolist() == expected


@pytest.mark.parametrize(("charm", "q0", "count"), [("fitted", 1.65, 9), ("perturbative", 1, 7)])
def test_absent_quarks_are_folded_into_the_singlet(charm, q0, count):
    evolution = Evolution(TheorySettings(charm=charm, q0=q0))
    used = np.flatnonzero(evolution.operator(100.0).any(axis=(0, 1, 3)))
    assert used.tolist() == evolution.channels.tolist()
    assert len(used) == count
    assert EVOLUTION.index("T24") not in used


def round_trip_error(coupling, **values):
    low = TheorySettings(alphas=coupling, q0=1.3, **values)
    start = toy_pdf(X, charm=0.5)
    there = TO_EVOLUTION @ evolved(low, [4.0], xf=start)[0]
    back = evolved(low.model_copy(update={"q0": 4.0}), [1.3], xf=there)[0]
    return np.abs(back - TO_PARTONS @ start)[:, X > 1e-3].max()


def test_backward_evolution_undoes_forward():
    assert round_trip_error(0.118, solution="exact", kc=0.8) < 1e-5


@pytest.mark.parametrize("solution", ["truncated", "exact"])
@pytest.mark.parametrize(("order", "power"), [("NNLO", 3), ("N3LO", 4)])
def test_backward_matching_undoes_forward_to_its_order(solution, order, power):
    errors = [round_trip_error(a, order=order, solution=solution, kc=1.5) for a in (0.06, 0.03)]
    assert np.log2(errors[0] / errors[1]) > power


@pytest.mark.parametrize(
    "change",
    [
        {"xif": 2},
        {"xif": 2, "variation": "exponentiated"},
        {"kb": 1.5},
        {"kc": 0.8, "nf0": 3},
        {"solution": "exact"},
    ],
)
@pytest.mark.parametrize(
    ("order", "power", "small"), [("NLO", 2, 0.005), ("NNLO", 3, 0.005), ("N3LO", 4, 0.02)]
)
def test_arbitrary_choices_matter_only_beyond_the_order(change, order, power, small):
    """Below αs = 0.02, the N3LO shift drowns in the 0.1% error of the NNLO splitting functions."""

    def shift(coupling):
        plain = {"order": order, "alphas": coupling, "nf0": change.get("nf0")}
        xf = toy_pdf(X, charm=0.5 * (order == "NLO" or "kc" not in change))
        a, b = (evolved(TheorySettings(**(plain | c)), [30.0], xf=xf) for c in ({}, change))
        return np.abs(a - b)[..., X > 1e-2].max()

    assert np.log2(shift(2 * small) / shift(small)) > power - 0.2


@pytest.mark.parametrize(("order", "power"), [("NLO", 3), ("NNLO", 4), ("N3LO", 5)])
def test_the_last_splitting_function_has_all_its_scale_logarithms(order, power):
    def shift(coupling):
        plain = {"order": order, "alphas": coupling, "solution": "exact", "max_nf": 4}
        changes = ({}, {"xif": 2, "variation": "exponentiated"})
        a, b = (evolved(TheorySettings(**plain, **change), [30.0]) for change in changes)
        return np.abs(a - b)[..., X > 1e-2].max()

    assert np.log2(shift(0.02) / shift(0.01)) > power - 0.2


@pytest.mark.parametrize("solution", ["truncated", "exact"])
def test_all_ways_to_evolve_agree(solution):
    evolution = Evolution(TheorySettings(solution=solution, xif=2))
    q, nf = np.array([1.2, 1.65, 4.0, 4.92, 300.0, 6000.0]), np.array([4, 4, 5, 5, 3, 5])
    xf = toy_pdf(FIT_GRID.nodes, charm=0.5)
    direct = evolution.evolve(xf[None], q, nf)[0]
    single = [np.tensordot(evolution.operator(*point), xf, 2) for point in zip(q, nf, strict=True)]
    np.testing.assert_allclose(single, direct, rtol=1e-9, atol=1e-10)
    interpolated = np.tensordot(evolution.operators(q, nf), xf[evolution.channels], 2)
    np.testing.assert_allclose(interpolated, direct, rtol=1e-6, atol=1e-7)
    weights = np.random.default_rng(0).uniform(size=direct.shape)
    pulled = np.tensordot(evolution.pull_back(weights, q, nf), xf, 2)
    np.testing.assert_allclose(pulled, (weights * direct).sum(axis=(1, 2)), rtol=1e-7)


def test_targets_between_the_nodes_match_a_finer_grid():
    x = X[30:150:7]
    coarse = np.tensordot(Evolution(TheorySettings()).operator(50, x=x), toy_pdf(FIT_GRID.nodes), 2)
    fine = evolved(TheorySettings(), [50.0])[0, :, 30:150:7]
    np.testing.assert_allclose(coarse, fine, rtol=1e-3, atol=2e-6)


def test_members_do_not_depend_on_their_batch():
    xf = np.random.default_rng(1).normal(size=(300, 14, 50))
    evolution = Evolution(TheorySettings())
    alone = evolution.evolve(xf[-1:], [10.0])
    np.testing.assert_allclose(evolution.evolve(xf, [10.0])[-1:], alone, atol=1e-9)


def test_impossible_requests_are_refused():
    evolution = Evolution(TheorySettings())
    with pytest.raises(PartonfitError, match=r"not perturbative at 0\.2 GeV"):
        evolution.operator(0.2)
    with pytest.raises(PartonfitError, match="max_nf"):
        evolution.operator(10.0, nf=6)
    with pytest.raises(PartonfitError, match="below the x grid"):
        evolution.operator(10.0, x=[1e-8])
