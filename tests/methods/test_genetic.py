import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats
from toy_fits import fit_replicas
from toy_forms import likelihood_of

from partonfit.methods.descent.genetic import fittest, mutants
from partonfit.methods.settings import Genetic, ReplicaSettings
from partonfit.models.five_networks import FiveNetworks
from partonfit.models.settings import FiveNetworkSettings

MODEL = FiveNetworks(FiveNetworkSettings(hidden=(3,)))
PARENT = MODEL.draw(np.random.default_rng(0)).trained


def test_mutations_have_the_published_distribution():
    generation = 100
    breed = jax.vmap(lambda seed: mutants(Genetic(), PARENT, seed, jnp.array(generation)))
    brood = jax.jit(breed)(jnp.arange(200))
    weights, biases = (np.asarray(brood[k][0]) - PARENT[k][0] for k in ("weights", "biases"))
    assert not biases[:, 0].any()
    hit = biases[:, 1:] != 0
    assert hit.mean() == pytest.approx(0.05, abs=0.002)
    assert ((weights[:, 1:] != 0) == hit[..., None]).all()
    rng = np.random.default_rng(0)
    expected = 15 * rng.uniform(-1, 1, 100_000) / generation ** rng.random(100_000)
    assert stats.ks_2samp(biases[:, 1:][hit], expected).pvalue > 0.001
    assert abs(np.corrcoef(weights[:, 1:][hit].T)[0, 1]) < 0.06


def test_a_parent_gives_way_only_to_a_better_mutant():
    @jax.jit
    def child(goal):
        def loss(tree):
            distance = ((tree["biases"][0] - goal) ** 2).sum()
            return jnp.where(distance > 100, jnp.nan, distance)

        return fittest(Genetic(), PARENT, loss, jnp.array(1), jnp.array(5))["biases"][0]

    start = PARENT["biases"][0]
    assert (child(start) == start).all()
    assert ((child(start + 1) - start - 1) ** 2).sum() < start.size


def test_genetic_replicas_fit_and_stop_by_cross_validation():
    likelihood = likelihood_of(MODEL, PARENT)
    settings = ReplicaSettings(
        n=3, optimizer={"name": "genetic"}, epochs=20_000, patience=0.01, split="points",
        fraction=0.5, threshold_chi2=10, vetoes={"integrability": None},
    )  # fmt: skip
    first, again = (fit_replicas(MODEL, likelihood, settings, {}).arrays for _ in "12")
    np.testing.assert_equal(first, again)
    assert np.median(first["replica_chi2"][:, 2]) < 3
    assert (first["replica_epochs"] == first["replica_best_epoch"] + 201).all()
