"""Every observable against yadism, at the same settings."""

import numpy as np
import pytest
import yadism_oracle

from partonfit.qcd.dis.kernels import GRID, kernels
from partonfit.qcd.dis.observable import Observable, Points
from partonfit.qcd.flavours import PIDS
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.xgrid import XGrid

SMALL = XGrid([1e-5, 1], degree=1)


def toy(x, q, nf):
    """Return xf[point, parton, x]: all different, with intrinsic charm, and varying with nf."""
    sizes = {21: 2, 1: 0.5, 2: 1, 3: 0.2, 4: 0.05, 5: 0.03 * (nf > 4)}
    size = np.array([sizes.get(abs(pid), 0) * (0.4 if pid < 0 else 1) for pid in PIDS])
    xf = np.outer(size * (1 + 0.02 * nf), yadism_oracle.shape(x))
    return np.broadcast_to(xf, (len(q), *xf.shape))


def points(*rows):
    return Points(*np.array(rows, dtype=float).T)


FIXED_TARGET = points((0.02, 4, 0.6), (0.55, 40, 0.3), (0.75, 60, 0.2))
HERA = points((1e-4, 8.5, 0.8), (0.01, 650, 0.6), (0.4, 2e4, 0.5))
POSITIVITY = points((1e-4, 5, 0), (0.2, 5, 0))
CASES = {
    "F2 deuteron": (Observable(target="deuteron"), FIXED_TARGET),
    "HERA e-": (Observable(kind="reduced"), HERA),
    "HERA e+": (Observable(kind="reduced", beam="positron"), points((0.13, 8e3, 0.6))),
    "HERA CC e-": (Observable(kind="reduced", current="CC"), points((0.013, 1e3, 0.7))),
    "HERA CC e+": (Observable(kind="reduced", current="CC", beam="positron"), HERA),
    "charm": (Observable(kind="reduced", beam="averaged", flavour="charm"), HERA),
    "bottom": (Observable(kind="reduced", beam="averaged", flavour="bottom"), HERA),
    "NC xF3": (Observable(kind="xF3"), points((0.1, 3e3, 0))),
    "neutrino NC": (Observable(kind="reduced", beam="antineutrino"), points((0.1, 10, 0.5))),
    **{
        f"{kind} {beam}": (
            Observable(kind=kind, current="CC", beam=beam, target=target, flavour=flavour),
            points((0.045, 4, 0.7), (0.25, 40, 0.5)),
        )
        for kind, target, flavour in (("neutrino", "lead", "total"), ("dimuon", "iron", "charm"))
        for beam in ("neutrino", "antineutrino")
    },
    **{
        f"F2 {flavour}": (Observable(current="photon", flavour=flavour), POSITIVITY)
        for flavour in ("up", "down", "strange", "charm")
    },
    "FL light": (Observable(kind="FL", current="photon", flavour="light"), POSITIVITY),
}


def compare(cases, settings, tolerance, grid=SMALL, xf=toy):
    expected, _ = yadism_oracle.predictions(cases.values(), settings, grid, xf)
    for (name, (observable, where)), value in zip(cases.items(), expected, strict=True):
        ours = sum(
            (weights * xf(GRID.nodes, where.q2, nf)).sum(axis=(1, 2))
            for nf, weights in kernels(observable, where, settings, GRID).items()
        )
        np.testing.assert_allclose(ours, value, rtol=tolerance, err_msg=name)


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


@pytest.mark.parametrize(
    ("order", "xir"),
    [("LO", 1), ("NLO", 1), ("NNLO", 1), ("N3LO", 1), slow("NNLO", 2), slow("N3LO", 2)],
)
def test_massless(order, xir):
    compare(CASES, TheorySettings(order=order, xir=xir, scheme="massless", tmc=False), 1e-4)


@pytest.mark.parametrize(
    ("order", "xir"),
    [("NNLO", 1), slow("NNLO", 0.5), slow("NLO", 1), slow("LO", 1), slow("N3LO", 1)],
)
def test_fonll(order, xir):
    compare(CASES, TheorySettings(order=order, xir=xir, scheme="fonll", tmc=False), 2e-3)


@pytest.mark.parametrize(("variant", "xir"), [(1, 1), slow(0, 1), slow(-1, 1), slow(0, 2)])
def test_fonll_e_of_heavy_quarks(variant, xir):
    where = points((1e-4, 8.5, 0.8), (2e-3, 60, 0.3))
    cases = {name: (CASES[name][0], where) for name in ("charm", "bottom")}
    settings = TheorySettings(
        order="N3LO", scheme="fonll", tmc=False, n3lo_massive=variant, xir=xir
    )
    compare(cases, settings, 1e-3)


@pytest.mark.slow
def test_fonll_with_perturbative_charm():
    def no_intrinsic(x, q, nf):
        return toy(x, q, nf) * (np.abs(PIDS) != nf + 1)[:, None]

    cases = {name: CASES[name] for name in ("F2 deuteron", "charm", "dimuon neutrino")}
    settings = TheorySettings(scheme="fonll", charm="perturbative", q0=1.0, tmc=False)
    compare(cases, settings, 1e-3, xf=no_intrinsic)


@pytest.mark.parametrize("scheme", ["massless", slow("fonll")])
def test_target_mass(scheme):
    where = points((0.3, 4, 0), (0.75, 30, 0))
    cases = {kind: (Observable(kind=kind), where) for kind in ("F2", "FL")}
    compare(cases, TheorySettings(scheme=scheme), 2e-3, grid=GRID)
