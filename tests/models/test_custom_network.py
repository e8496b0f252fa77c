import pickle
import subprocess
import sys

import cloudpickle
import jax
import numpy as np
import pytest
from toy_models import FORM, NETWORK, changed, moments, users_model

from partonfit import load_card
from partonfit.errors import ClusterError, PartonfitError
from partonfit.models.base import stack

X = np.array([1e-4, 0.1, 0.7, 1])
EQUINOX = """
import equinox as eqx
import jax
from names import NAMES

class Layers(eqx.Module):
    mlp: eqx.nn.MLP
    power: float

class Network:
    basis = "NN31PC"

    def draw(self, rng):
        return Layers(eqx.nn.MLP(1, 7, 5, 1, key=jax.random.key(rng.integers(2**31))), 3.0)

    def xf(self, layers, x):
        rows = (2 + jax.vmap(layers.mlp)(x[:, None]).T) * x**0.7 * (1 - x) ** layers.power
        return dict(zip(NAMES, rows))
"""


def test_the_documented_network_obeys_the_sum_rules_in_either_precision(tmp_path):
    model = users_model(tmp_path, NETWORK, "Network", network=True)
    start = model.draw(np.random.default_rng(5))
    assert moments(model, start, 1e-9) == pytest.approx([1, 2, 1, 0], abs=2e-3)
    single = jax.jit(model.on_nodes(X, None))([w.astype("f4") for w in start.trained], None)
    assert single.dtype == "f4" and not single[:, -1].any()
    assert model.span @ single == pytest.approx(model.tabulate(X)(stack([start]))[0], rel=1e-4)


def equinox_network(folder, text=EQUINOX):
    (folder / "names.py").write_text("NAMES = 'sng g v v3 v8 t3 t8'.split()", "utf-8")
    return users_model(folder, text, "Network", network=True)


def test_a_pytree_class_is_loaded_again_from_the_same_files(tmp_path):
    model = equinox_network(tmp_path)
    assert model.weight_count == 2 * 5 + 6 * 7 + 1
    sent = cloudpickle.dumps(model)
    assert pickle.loads(sent) == model
    equinox_network(tmp_path, changed(EQUINOX, "x**0.7", "x**0.6"))
    with pytest.raises(ClusterError, match="another version"):
        pickle.loads(sent)
    (tmp_path / "names.py").unlink()
    with pytest.raises(ClusterError, match="same files at the same path"):
        pickle.loads(sent)


def test_any_other_network_travels_to_a_process_that_lacks_its_files(tmp_path):
    as_tuple = "import typing\n" + changed(EQUINOX, "eqx.Module", "typing.NamedTuple")
    model = equinox_network(tmp_path, as_tuple)
    for file in ("names.py", "mine.py"):
        (tmp_path / file).unlink()
    worker = (
        "import pickle, sys, numpy as np; from partonfit.models.base import stack;"
        "model = pickle.load(sys.stdin.buffer); start = model.draw(np.random.default_rng(1));"
        "print(model.tabulate(np.array([0.1]))(stack([start])).sum())"
    )
    sent = cloudpickle.dumps(model)
    result = subprocess.run([sys.executable, "-c", worker], input=sent, capture_output=True)
    assert not result.returncode, result.stderr.decode()
    here = model.tabulate(X)(stack([model.draw(np.random.default_rng(1))]))
    assert float(result.stdout) == pytest.approx(here[..., 1].sum())


@pytest.mark.parametrize(
    ("text", "network", "message"),
    [
        (NETWORK, False, "set model.network to true"),
        (changed(FORM, "Powers", "Network"), True, "no method draw"),
        (changed(NETWORK, "rng.uniform", "np.random.uniform"), True, "from the same generator"),
        (changed(NETWORK, "(20, 3)", "(40000, 3)"), True, "between 1 and 100,000"),
        (changed(NETWORK, '"bias":', '"n": rng.integers(9, size=9), "bias":'), True, "integers"),
        (changed(NETWORK, "jnp.tanh", "np.tanh"), True, r"failed at line \d+: Tracer"),
    ],
    ids=["not flagged", "a form", "own generator", "too large", "random integers", "NumPy"],
)
def test_faults_in_a_network_are_named(tmp_path, text, network, message):
    with pytest.raises(PartonfitError, match=message):
        users_model(tmp_path, text, "Network", network=network)


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("method.kind=hessian", "the network weights change no prediction"),
        ("method.optimizer.name=genetic", "built-in networks only"),
        ("model.free=[a]", "model.free: unknown key"),
    ],
)
def test_a_card_tells_a_network_without_running_it(override, message):
    network = ["model.kind=absent:Network", "model.network=true"]
    assert load_card("dis", [*network, "method.epochs=500"]).model.network
    with pytest.raises(PartonfitError, match=message):
        load_card("dis", [*network, override])
