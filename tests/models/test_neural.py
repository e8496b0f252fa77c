import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, special, stats

from partonfit.models import sumrules
from partonfit.models.base import stack
from partonfit.models.bases import BASES
from partonfit.models.layers import dropout
from partonfit.models.neural import NeuralModel, cumulative_map, initial_weights
from partonfit.models.settings import Exponents, NeuralSettings
from partonfit.qcd.flavours import EVOLUTION, PARTONS, TO_PARTONS
from partonfit.qcd.xgrid import FIT_GRID

X = np.unique(np.r_[np.geomspace(1e-9, 0.1, 3001), np.linspace(0.1, 1, 3001)])


def drawn(seed=0, **settings):
    """Return a network and parameters for which no integral is near zero."""
    model = NeuralModel(NeuralSettings(**settings), FIT_GRID.nodes)
    parameters = model.draw(np.random.default_rng(seed))
    parameters.trained["biases"][-1] += 3 + np.arange(len(model.names))[::-1]
    return model, parameters


def integrals(model, parameters):
    xf = dict(zip(EVOLUTION, model.tabulate(X)(stack([parameters]))[0], strict=True))
    numbers = {name: integrate.simpson(xf[name], x=np.log(X)) for name in EVOLUTION if "V" in name}
    return xf, integrate.simpson((xf["Sigma"] + xf["g"]) * X, x=np.log(X)), numbers


def test_the_baseline_is_the_published_formula():
    model, (trained, exponents) = drawn(sum_rules="NONE")
    assert sum(a.size for a in (*trained["weights"], *trained["biases"])) == 763
    x = np.array([1e-7, 1e-3, 0.3, 0.9, 1.0])
    h = np.column_stack([x, np.log(x)])
    for layer, (w, b) in enumerate(zip(trained["weights"], trained["biases"], strict=True)):
        h = h @ w.T + b
        h = np.tanh(h) if layer < 2 else h
    sng, g, v, v3, v8, t3, t8, t15 = (
        h * x[:, None] ** (1 - exponents[:, 0]) * (1 - x[:, None]) ** exponents[:, 1]
    ).T
    expected = [0 * g, sng, g, v, v3, v8, v, v, v, t3, t8, t15, sng, sng]
    xf = model.tabulate(x)(stack([drawn(sum_rules="NONE")[1]]))[0]
    np.testing.assert_allclose(xf, expected, rtol=1e-12, atol=1e-300)


@pytest.mark.parametrize("basis", BASES)
def test_every_basis_obeys_the_sum_rules(basis):
    flavours = dict.fromkeys(BASES["FLAVOUR"], Exponents(smallx=(0.5, 0.7), largex=(3, 5)))
    xf, momentum, numbers = integrals(
        *drawn(basis=basis, exponents=flavours if basis == "FLAVOUR" else None)
    )
    assert momentum == pytest.approx(1, abs=1e-4)
    assert numbers == pytest.approx(
        {"V": 3, "V3": 1, "V8": 3, "V15": 3, "V24": 3, "V35": 3}, rel=1e-4
    )
    partons = dict(zip(PARTONS, TO_PARTONS @ list(xf.values()), strict=True))
    for absent in ("photon", "b", "bbar", "t", "tbar"):
        assert abs(partons[absent]).max() < 1e-12
    assert (abs(partons["c"]).max() < 1e-12) == (basis == "NN31PC")
    assert (abs(partons["c"] - partons["cbar"]).max() > 1e-6) == (basis == "CCBAR_ASYMM")


@pytest.mark.parametrize(
    ("rules", "held"),
    [
        ("MSR", (True, False, False)),
        ("VSR", (False, True, True)),
        ("ALLBUTCSR", (True, True, False)),
    ],
)
def test_sum_rules_can_be_chosen(rules, held):
    _, momentum, numbers = integrals(*drawn(basis="CCBAR_ASYMM", sum_rules=rules))
    assert tuple(np.isclose([momentum, numbers["V"], numbers["V15"]], [1, 3, 3], rtol=1e-4)) == held


@given(st.floats(-0.9, 1.5), st.floats(0, 12))
def test_the_quadrature_holds_for_all_exponents(a, b):
    exact = special.beta(a + 1, b + 1) * special.betaincc(a + 1, b + 1, 1e-9)
    x = sumrules.NODES
    assert sumrules.WEIGHTS @ (x**a * (1 - x) ** b) == pytest.approx(exact, rel=2e-5)


@pytest.mark.parametrize(
    ("kind", "law"),
    [
        ("glorot_normal", stats.truncnorm(-2, 2, scale=np.sqrt(2 / 500) / 0.87962566)),
        ("glorot_uniform", stats.uniform(-np.sqrt(6 / 500), 2 * np.sqrt(6 / 500))),
        ("random_uniform", stats.uniform(-0.5, 1)),
    ],
)
def test_initial_weights_follow_their_law(kind, law):
    weights = initial_weights(kind, np.random.default_rng(1), 200, 300)
    assert stats.kstest(weights.ravel(), law.cdf).pvalue > 0.01


def test_feature_scaling_spreads_the_nodes_and_vanishes_at_one():
    scaled = cumulative_map(FIT_GRID.nodes, 51)(np.r_[1e-9, FIT_GRID.nodes])
    np.testing.assert_allclose(scaled, np.linspace(-1, 1, 51), atol=1e-8)
    model, parameters = drawn(feature_scaling=40, sum_rules="NONE")
    xf = model.tabulate(np.array([0.5, 1.0]))(stack([parameters]))[0]
    assert abs(xf[:, 1]).max() < 1e-12 < abs(xf[1:, 0]).min()


def test_weight_penalties_leave_the_biases_alone():
    model, parameters = drawn(l1=0.1, l2=0.01)
    weights = np.concatenate([w.ravel() for w in parameters.trained["weights"]])
    assert model.penalty(parameters.trained) == pytest.approx(
        0.1 * abs(weights).sum() + 0.01 * weights @ weights
    )


def test_dropout_is_independent_between_entries_and_epochs_and_keeps_the_mean():
    keys = (jax.random.wrap_key_data(np.uint32([1, epoch])) for epoch in range(4))
    kept = np.array([dropout(np.ones((50, 200)), 0.2, key) for key in keys])
    assert set(kept.ravel()) == {0, 1.25}
    assert kept.mean() == pytest.approx(1, abs=0.01)
    for axis in range(3):
        assert (kept * np.roll(kept, 1, axis)).mean() == pytest.approx(1, abs=0.02)


def test_the_sum_rules_do_not_depend_on_the_nodes_that_are_asked_for():
    model, parameters = drawn()
    x = np.append(FIT_GRID.nodes, 0.3)
    alone, among = (model.tabulate(each)(stack([parameters]))[..., -1] for each in (x[-1:], x))
    np.testing.assert_allclose(alone, among, rtol=1e-12)
