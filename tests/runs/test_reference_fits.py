"""Whole fits at full size, against n3fit, LHAPDF and training on the exact tables."""

import numpy as np
import pytest

import partonfit
from partonfit.pdfs.n3fit import read_replicas
from partonfit.qcd.flavours import PARTONS, TO_PARTONS
from partonfit.qcd.xgrid import EXPORT_GRID
from partonfit.runs.fitter import Fitter, build_model
from partonfit.runs.problem import load_problem

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:These n3fit keys")]

SUM_RULES = """[
    [[sum(w * f(p, x, q) for x, w in nodes) for f in (
        lambda p, x, q: x * sum(p.xfxQ(x, q).values()),
        lambda p, x, q: (p.xfxQ(2, x, q) - p.xfxQ(-2, x, q)) / 2,
        lambda p, x, q: p.xfxQ(1, x, q) - p.xfxQ(-1, x, q),
    )] for q in (1.65, 100.0)] for p in pdfs
]"""
"""Momentum and valence numbers over their true values, as [member, scale, rule]."""


def compare(ours, theirs):
    """Return the mean squared distance and the median ratio of errors, from xf[replica, 14, x]."""
    flavours = [PARTONS.index(name) for name in ("g", "u", "d", "ubar", "dbar", "s")]
    wanted = np.array([0.001, 0.003, 0.01, 0.03, 0.1, 0.2, 0.3, 0.5])
    nodes = abs(EXPORT_GRID.nodes - wanted[:, None]).argmin(axis=1)
    a, b = ((TO_PARTONS @ xf)[:, flavours][..., nodes] for xf in (ours, theirs))
    first, second = a.var(axis=0, ddof=1), b.var(axis=0, ddof=1)
    distance = ((a.mean(axis=0) - b.mean(axis=0)) ** 2 / (first / len(a) + second / len(b))).mean()
    ratio = np.median(np.sqrt(first / second))
    print(f"d² = {distance:.2f}, median ratio of errors = {ratio:.3f}")
    return distance, ratio


def member_chi2(run):
    return run.likelihood(t0=True).chi2(run.predictions[1:]) / run.summary["ndata"]


def test_the_default_fit_and_its_sum_rules_in_lhapdf(ask_lhapdf, tmp_path):
    run = partonfit.fit("dis", tmp_path / "dis")
    t, w = np.polynomial.legendre.leggauss(1000)
    nodes = np.column_stack([1e-9 ** ((t + 1) / 2), w * np.log(1e9) / 2])
    misses = abs(np.array(ask_lhapdf(run.folder / "lhapdf/dis", SUM_RULES, nodes=nodes)) - 1)
    print(f"{run}; sum rules at Q0 and 100 GeV are off by at most {misses.max(axis=(0, 2))}")
    assert run.summary["ndata"] == 3089
    assert run.summary["chi2_per_point"] <= 1.20
    assert (misses.max(axis=(0, 2)) <= [1e-3, 5e-3]).all()


def test_the_dis_fit_is_statistically_n3fits(reference, tmp_path):
    run = partonfit.fit(reference / "cards/dis.yaml", tmp_path / "run")
    distance, ratio = compare(
        run.arrays["xf"][1:], read_replicas(reference / "n3fit_dis", 1.65)[1:]
    )
    print(f"mean χ²/N of the members = {member_chi2(run).mean():.4f}")
    assert distance <= 3.5
    assert 0.8 <= ratio <= 1.3
    assert member_chi2(run).mean() == pytest.approx(1.279, abs=0.012)


def test_the_global_fit_agrees_with_training_on_the_exact_tables(reference, tmp_path):
    factors = reference / "theories/theory_40000000"
    theory = partonfit.build_theory(
        reference / "grids", 40000000, tmp_path / "theory", cfactors=factors
    )
    card = partonfit.load_card(reference / "cards/global.yaml", {"theory.path": theory})
    run = partonfit.fit(card, tmp_path / "run")
    print(f"{run}; worst error in training: {run.summary['worst_training_chi2_error']:.2f}")
    assert run.summary["chi2_per_point"] <= 1.26
    assert run.summary["worst_training_chi2_error"] <= 2

    problem = load_problem(partonfit.load_card(card, {"method.exact": True, "method.n": 16}))
    likelihood = problem.with_covariance(run.arrays["t0"], None)
    fitter = Fitter(problem.card, build_model(problem.card, likelihood), likelihood)
    (exact,) = fitter.method.run([fitter.fit({})])
    distance, ratio = compare(run.arrays["xf"][1:], exact.xf_at(EXPORT_GRID.nodes)[1:])
    ours, theirs = (
        member_chi2(run),
        likelihood.chi2(exact.xf_at(likelihood.x)[1:]) / 2901,
    )
    error = np.hypot(ours.std() / 10, theirs.std(ddof=1) / 4)
    print(f"mean χ²/N of the members: {ours.mean():.4f}, exact {theirs.mean():.4f} ± {error:.4f}")
    assert distance <= 3.5
    assert 0.8 <= ratio <= 1.3
    assert abs(ours.mean() - theirs.mean()) < 3 * error
