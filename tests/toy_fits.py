"""A small fit with every kind of table, whose truth is known."""

import functools

import numpy as np
from toy_data import predict, toy

from partonfit.data import SamplingSettings
from partonfit.methods.base import Fit
from partonfit.methods.descent.solver import DescentSolver
from partonfit.methods.replicas import MonteCarlo
from partonfit.pdfs.rough import rough_protons
from partonfit.statistics.combined_data import CombinedData
from partonfit.statistics.likelihood import Constraint, Likelihood
from partonfit.theory.fktable import FKTable, Kernel

X = np.append(np.geomspace(1e-3, 0.1, 6), np.linspace(0.2, 0.7, 6))
FLAVOURS = np.array([1, 2, 3, 9])  # Σ, g, V, T3


def linear(rng, bins):
    """Each bin sees a bump in x of mostly Σ and g."""
    bumps = np.exp(-((np.arange(len(X)) - rng.uniform(0, len(X) - 1, (bins, 1, 1))) ** 2) / 3)
    return Kernel(X, FLAVOURS, bumps * rng.uniform(0.2, 1, (bins, 4, 1)) * [[1], [1], [0.3], [0.3]])


def hadronic(rng, bins, first=0):
    """Not symmetric in its hadrons, and blind below the node `first`."""
    a, b = linear(rng, bins).weights, linear(rng, bins).weights
    weights = (a[..., None, None] + 0.05) * (b[:, None, None] + 0.05)
    return Kernel(X[first:], FLAVOURS, weights[:, :, first:, :, first:])


def truth(x):
    return rough_protons(x, 2)[1:]


@functools.cache
def likelihood():
    rng = np.random.default_rng(5)
    tables = {
        "DIS": FKTable((linear(rng, 40),)),
        "DIS_RATIO": FKTable((linear(rng, 9), linear(rng, 9)), "RATIO"),
        "DY": FKTable((hadronic(rng, 12),)),
        "ALONE": FKTable((linear(rng, 14),)),
        "DY_ASY": FKTable((hadronic(rng, 5, 4), hadronic(rng, 5, 5)), "ASY"),
    }
    shared = {"DIS": "NORM", "DIS_RATIO": "NORM", "DY": "LUMI", "ALONE": "CORR", "DY_ASY": "LUMI"}
    measurements = []
    for name, table in tables.items():
        value = table.predict(truth)[0]
        stat = np.full(len(value), 0.02) if "ASY" in name else 0.03 * value
        slope = 0.01 * value * rng.normal(size=len(value))
        errors = (0.02 * value, "MULT", shared[name]), (slope, "ADD", "CORR")
        measurements.append(toy(name, value + stat * rng.normal(size=len(value)), stat, *errors))
    gluon = Kernel(X, np.array([2]), np.eye(len(X))[:, None])
    triplet = Kernel(np.array([1e-9]), np.array([9]), np.ones((1, 1, 1)))
    constraints = (
        Constraint("POS_DY", FKTable((hadronic(rng, 3, 8),)), 1e8, True),
        Constraint("POS_G", FKTable((gluon,)), 1e6, True),
        Constraint("INTEG", FKTable((triplet,)), 1e2, False),
    )
    tables = tuple(tables.values())
    data = CombinedData(tuple(measurements), t0=predict(tables, truth)[0])
    return Likelihood(data, tables, constraints)


def fit_replicas(model, likelihood, settings, store, seed=1, solver=DescentSolver):
    """Run the Monte Carlo method, with NNPDF's noise."""
    sampling = SamplingSettings()
    method = MonteCarlo(solver(model, likelihood, settings.resolved(sampling), sampling))
    return method.run([Fit(likelihood.data, seed, store)])[0]
