"""Drell-Yan from textbook formulas and four-vectors. It shares no code with the package."""

import functools

import numpy as np
from scipy.integrate import quad
from scipy.stats import norm, qmc

from partonfit.qcd.flavours import PIDS

PICOBARN = 3.893793e8
ALPHAS = 0.118
_SHAPES = {  # A, a and b in A x^a (1 − x)^b; the first two quarks also have a valence part.
    21: (1.7, -0.3, 6),
    **{-1: (0.19, -0.2, 7), -2: (0.16, -0.2, 8), -3: (0.07, -0.2, 8)},
    **{-4: (0.04, -0.25, 9), -5: (0.02, -0.25, 9), 3: (0.08, -0.2, 7)},
}
_VALENCE = {1: (3.0, 0.8, 4), 2: (5.1, 0.8, 3)}


def xf(pid, x):
    """A toy proton that does not run."""

    def power(size, small, large):
        return size * x**small * np.maximum(1 - x, 0) ** large

    if abs(pid) in (6, 22):
        return 0 * x
    return power(*_SHAPES.get(pid) or _SHAPES[-pid]) + power(*_VALENCE.get(pid, (0, 0, 0)))


def toy_xf(x, q):
    """Return [member, parton, point]."""
    return np.array([[xf(pid, x) for pid in PIDS]])


def toy_alphas(q):
    return np.full((1, len(q)), ALPHAS)


def annihilations(boson, mass, ew, ckm):
    """Yield a quark, an antiquark, and their pb for equal and for opposite helicities."""
    z, w = ew.mz**2 - 1j * ew.mz * ew.z_width, ew.mw**2 - 1j * ew.mw * ew.w_width
    sin2, s = 1 - w / z, mass**2
    alpha = np.sqrt(2) * ew.gf * abs(w * sin2) / np.pi
    unit = PICOBARN * np.pi * alpha**2 / (9 * s)
    if boson == "Z":
        for quark in range(1, 6):
            charge, isospin = (2 / 3, 1 / 2) if quark % 2 == 0 else (-1 / 3, -1 / 2)
            (ll, lr), (rl, rr) = (
                [
                    abs(-charge + a * b / (sin2 * (1 - sin2)) * s / (s - z)) ** 2
                    for b in (sin2 - 1 / 2, sin2)
                ]
                for a in (isospin - charge * sin2, -charge * sin2)
            )
            yield quark, -quark, unit * (ll + rr), unit * (lr + rl)
        return
    for row, up in enumerate((2, 4)):
        for column, down in enumerate((1, 3, 5)):
            size = unit * abs(ckm[3 * row + column] * s / (s - w) / (2 * sin2)) ** 2
            yield (up, -down, size, 0) if boson == "W+" else (down, -up, size, 0)


def closed_form(boson, sqrts, mass, scale, ew, ckm):
    """Return dσ/dM at LO and NLO, by Altarelli, Ellis and Martinelli (Nucl. Phys. B157, 461)."""
    tau, log = (mass / sqrts) ** 2, 2 * np.log(mass / scale)
    nodes, weights = np.polynomial.legendre.leggauss(60)
    pairs = list(annihilations(boson, mass, ew, ckm))

    def luminosities(z):
        reach = -np.log(tau / z) / 2
        x1, x2 = np.exp(reach * (nodes - 1)), np.exp(reach * (-nodes - 1))
        quarks = sum((a + b) * xf(q, x1) * xf(qbar, x2) for q, qbar, a, b in pairs)
        gluons = sum((a + b) * (xf(q, x1) + xf(qbar, x1)) for q, qbar, a, b in pairs) * xf(21, x2)
        return 2 * reach * np.array([quarks, gluons]) @ weights

    born = luminosities(1)[0]

    def integrand(z):
        quarks, gluons = luminosities(z)
        singular = (4 * np.log(1 - z) + 2 * log) / (1 - z)
        from_quarks = singular * ((1 + z**2) * quarks - 2 * born)
        from_quarks -= 2 * (1 + z**2) * np.log(z) / (1 - z) * quarks
        collinear = (z**2 + (1 - z) ** 2) * (np.log((1 - z) ** 2 / z) + log)
        return 4 / 3 * from_quarks + (collinear + 1 / 2 + 3 * z - 7 / 2 * z**2) * gluons / 2

    end = np.log(1 - tau)
    local = 4 / 3 * (2 * np.pi**2 / 3 - 8 + 3 * log + 4 * end**2 + 4 * log * end) * born
    correction = local + quad(integrand, tau, 1, epsrel=1e-7, points=[np.sqrt(tau)], limit=200)[0]
    return 2 / mass * np.array([born, born + ALPHAS / (2 * np.pi) * correction])


def _dot(a, b):
    return a[0] * b[0] - (a[1:] * b[1:]).sum(axis=0)


def _masses(boson, window, ew, uniform):
    """Return masses that follow a broad resonance, and the Jacobian of ln M²."""
    peak = ew.mz if boson == "Z" else ew.mw
    low, high = np.arctan(np.log(np.array(window) / peak) * 30)
    angle = low + (high - low) * uniform
    return peak * np.exp(np.tan(angle) / 30), (high - low) / 15 / np.cos(angle) ** 2


def _decay(pair, mass, first, second):
    """Return the lepton and the antilepton, for uniform numbers that fix their direction."""
    cosine, azimuth = 2 * first - 1, 2 * np.pi * second
    sine = np.sqrt(1 - cosine**2)
    rest = mass / 2 * np.array([sine * np.cos(azimuth), sine * np.sin(azimuth), cosine])
    along = (rest * pair[1:]).sum(axis=0) / mass
    space = rest + pair[1:] * (1 / 2 + along / (pair[0] + mass))
    lepton = np.vstack([pair[0] / 2 + along, space])
    return np.array([lepton, pair - lepton])


def pt(p):
    return np.hypot(p[1], p[2])


def rapidity(p):
    return np.arctanh(np.clip(p[3] / p[0], -1 + 1e-15, 1 - 1e-15))


def _beams(x, sqrts):
    """Return the incoming partons [beam, component, event]."""
    return np.array([[1, 0, 0, 1], [1, 0, 0, -1]])[:, :, None] * x[:, None] * sqrts / 2


def _events(integrand, dimensions, points):
    """Return the mean of `integrand(u[dimension, event])`, which gives the sum over its events."""
    sobol = qmc.Sobol(dimensions, seed=1)
    return sum(integrand(sobol.random(2**14).T) for _ in range(points // 2**14)) / points


def _partons(pdf, x):
    return functools.cache(lambda pid: pdf(pid, x))


def born(boson, sqrts, window, y, passes, ew, ckm, pdf=xf, points=2**19):
    """Return the LO cross section in pp of the events that `passes(lepton, antilepton)` keeps.

    The pairs' masses lie in `window`, and their rapidities in the range `y`.
    """

    def integrand(u):
        mass, jacobian = _masses(boson, window, ew, u[0])
        x = mass / sqrts * np.exp(np.outer([1, -1], y[0] + np.ptp(y) * u[1]))
        p = _beams(x, sqrts)
        leptons = _decay(p.sum(axis=0), mass, u[2], 0 * mass)
        keep = passes(*leptons) & (x.max(axis=0) < 1)
        mass, x, p, (lepton, antilepton) = (each[..., keep] for each in (mass, x, p, leptons))
        f, total = [_partons(pdf, each) for each in x], 0
        for q, qbar, equal, opposite in annihilations(boson, mass, ew, ckm):
            for a, b in ((0, 1), (1, 0)):
                angular = equal * _dot(p[a], antilepton) ** 2 + opposite * _dot(p[a], lepton) ** 2
                total += 12 * angular / mass**4 * f[a](q) * f[b](qbar)
        return total @ jacobian[keep] * np.ptp(y)

    return _events(integrand, 3, points)


def with_a_jet(boson, sqrts, window, passes, ew, ckm, points=2**20):
    """Return the cross section of order αs in pp, for cuts that need a recoil of tens of GeV."""

    def integrand(u):
        mass, jacobian = _masses(boson, window, ew, u[0])
        steps, widths = norm.ppf(u[1:4]), np.array([[0.6], [1.1], [1.8]])
        log_qt, y, y_jet = steps * widths + [[np.log(70)], [0.8], [0.5]]
        qt = np.exp(log_qt)
        jacobian = jacobian * 2 * qt**2 * (widths / norm.pdf(steps)).prod(axis=0)
        mt = np.hypot(mass, qt)
        pair = np.array([mt * np.cosh(y), qt, 0 * qt, mt * np.sinh(y)])
        jet = qt * np.array([np.cosh(y_jet), -1 + 0 * qt, 0 * qt, np.sinh(y_jet)])
        energy, _, _, pz = pair + jet
        x = np.array([energy + pz, energy - pz]) / sqrts
        leptons = _decay(pair, mass, u[4], u[5])
        keep = passes(*leptons)
        mass, x, jet, (lepton, antilepton) = (each[..., keep] for each in (mass, x, jet, leptons))
        p, f, total = _beams(x, sqrts), [_partons(xf, each) for each in x], 0
        pairs = list(annihilations(boson, mass, ew, ckm))
        for a, b in ((0, 1), (1, 0)):
            for colour, quark, antiquark, gluon, incoming in (
                (4 / 3, p[a], p[b], jet, lambda q, qbar: (q, qbar)),
                (1 / 2, p[a], jet, p[b], lambda q, qbar: (q, 21)),
                (1 / 2, jet, p[a], p[b], lambda q, qbar: (qbar, 21)),
            ):
                same = _dot(quark, antilepton) ** 2 + _dot(antiquark, lepton) ** 2
                other = _dot(quark, lepton) ** 2 + _dot(antiquark, antilepton) ** 2
                factor = colour / (_dot(quark, gluon) * _dot(antiquark, gluon))
                for q, qbar, equal, opposite in pairs:
                    one, two = incoming(q, qbar)
                    total += factor * f[a](one) * f[b](two) * (equal * same + opposite * other)
        total *= 3 * ALPHAS / (2 * np.pi) * mass**2 / (x.prod(axis=0) * sqrts**2) ** 2
        return total @ jacobian[keep]

    return _events(integrand, 6, points)
