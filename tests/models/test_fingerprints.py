import jax
import jax.numpy as jnp
import numpy as np
import pytest
import toy_pdfs
from toy_models import FORM, NETWORK, PENALTY, changed, users_model

from partonfit.models.fingerprints import program_digest, rounded_digest
from partonfit.models.linear import LinearModel
from partonfit.models.neural import NeuralModel
from partonfit.models.settings import LinearSettings, NeuralSettings
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.xgrid import FIT_GRID


@pytest.mark.parametrize("seed", range(5))
def test_the_last_bits_do_not_count_but_any_one_number_does(seed):
    rng = np.random.default_rng(seed)
    values = np.r_[rng.normal(size=300) * np.geomspace(1e-3, 1, 300), 0, 1, 0.5]
    noisy = values * (1 + 4e-16 * rng.normal(size=303)) + 1e-19 * rng.normal(size=303)
    assert rounded_digest(noisy) == rounded_digest(values) != rounded_digest(2 * values)
    noisy[rng.integers(300)] += 1e-6
    assert rounded_digest(noisy) != rounded_digest(values)


def test_a_program_is_its_operations_and_constants_at_any_depth():
    def hashed(table=(1.0, 2.0), power=2, function=jnp.tanh, offset=0.0):
        inner = jax.jit(lambda a: function(a * np.array(table)) ** power)
        shape = jax.ShapeDtypeStruct((), float)
        return program_digest(
            lambda a: jax.nn.relu(inner(a)) + jax.pure_callback(lambda b: b + offset, shape, a), 1.0
        )

    others = [hashed((1.0, 2.1)), hashed(power=3), hashed(function=jnp.sin), hashed(offset=1.0)]
    assert hashed() == hashed((1.0, np.nextafter(2, 3)))
    assert len({hashed(), *others}) == 5


def test_an_edit_counts_wherever_it_is_and_only_if_it_changes_the_result(tmp_path):
    text = "from shapes import STRANGE\n" + changed(FORM, "0.4", "STRANGE")

    def model(folder, share, text=text):
        folder.mkdir(exist_ok=True)
        (folder / "shapes.py").write_text(f"STRANGE = {share}", "utf-8")
        return users_model(folder, text)

    first = model(tmp_path, 0.4)
    moved = model(tmp_path / "moved", np.nextafter(0.4, 1), "# A comment.\n" + text)
    assert first.fingerprint == moved.fingerprint and first == moved and hash(first) == hash(moved)
    assert model(tmp_path, 0.5) != first
    assert model(tmp_path, 0.4, changed(text, "(7, 2, 25)", "(7, 2, 26)")) != first


def test_an_edit_at_large_x_of_a_steep_constant_counts(tmp_path):
    steep = changed(FORM, 'power("g")', "(x**-3 * (1 - x**2) ** 5) * x**3")
    assert users_model(tmp_path, steep) != users_model(tmp_path, changed(steep, "** 5", "** 6"))


def test_a_networks_draw_and_a_penalty_that_is_not_yet_active_count(tmp_path):
    text = NETWORK + changed(PENALTY, "Powers", "Network")
    edits = [(), ("0, 0.3", "0, 0.2"), ("100 *", "200 *"), ("1e-5", "1e-4")]
    models = [
        users_model(tmp_path, changed(text, *edit), "PositiveGluon", network=True) for edit in edits
    ]
    assert len({model.fingerprint for model in models}) == len(edits)


def test_built_in_models_depend_on_values_and_not_on_names():
    def linear(name, q0=1.65):
        return LinearModel(LinearSettings(pdf=name), toy_pdfs.toy(), TheorySettings(q0=q0))

    def network(nodes):
        return NeuralModel(NeuralSettings(feature_scaling=10), nodes)

    assert linear("a") == linear("b") != linear("a", 2.0)
    nodes = FIT_GRID.nodes
    assert network(nodes) == network(np.nextafter(nodes, 0)) != network(nodes[1:])
