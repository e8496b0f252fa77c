"""A user's own class as a network."""

import sys
from collections.abc import Callable
from typing import Any, SupportsIndex

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from partonfit.errors import ClusterError, PartonfitError
from partonfit.models.base import Evaluator, GaussianPrior, Parameters, Tree, stack
from partonfit.models.custom import Declaration, UserClass, instance_of
from partonfit.models.fingerprints import rounded_digest
from partonfit.models.settings import MAX_WEIGHTS, CustomNetworkSettings
from partonfit.qcd.xgrid import EXPORT_GRID
from partonfit.support.cache import digest
from partonfit.support.user_code import blaming


def _is_weight(leaf: Any) -> bool:
    return isinstance(leaf, float) or eqx.is_inexact_array(leaf)


def _has_users_class(tree: Tree) -> bool:
    """Tell whether a pytree has a node of a class that no other process could import."""

    def is_users(node: Any) -> bool:
        return type(node).__module__ not in sys.modules and not isinstance(node, tuple)

    return any(map(is_users, jax.tree.leaves(tree, is_leaf=is_users)))


class CustomNetwork(UserClass):
    """Wraps a class with a `basis`, `draw(rng)` and `xf(weights, x)`, and imposes the sum rules.

    The trained parameters are the list of the floating-point leaves of the user's pytree, so the
    trainer and the checkpoints never meet the user's types.
    """

    def __init__(self, settings: CustomNetworkSettings, fitted_charm: bool) -> None:
        instance = instance_of(settings.kind)
        if not hasattr(instance, "draw"):
            raise PartonfitError(
                f"model.network is true, but {settings.kind} has no method draw(rng) for its "
                "weights. Add one or, for a fixed form, remove model.network."
            )
        with blaming(settings.kind):
            declared = Declaration.model_validate(instance, from_attributes=True)
            self._template = instance.draw(np.random.default_rng(0))
            """One draw, which supplies the pytree's structure and all that is not a weight."""
        self._adopt(settings.kind, instance, declared)
        weights = self._weights_of(self._template)
        self.weight_count = sum(leaf.size for leaf in weights)
        if not 0 < self.weight_count <= MAX_WEIGHTS:
            raise PartonfitError(
                f"The model {settings.kind} draws {self.weight_count:,} weights. Its draw must "
                f"return between 1 and {MAX_WEIGHTS:,} floating-point numbers."
            )
        starts = [start.trained for start in self._starts()]
        if not eqx.tree_equal(weights, starts[0]):
            raise PartonfitError(
                f"The model {settings.kind} draws other weights from the same generator, so its "
                "replicas could not be repeated. Take every random number from draw's argument."
            )
        program, _ = self._tried(stack(starts), fitted_charm, jax.jacrev)
        self.fingerprint = digest(program, rounded_digest(*weights))
        self._recipe = settings, fitted_charm

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        """JAX would not know a pickled class as a pytree, so a worker runs such a file itself."""
        if _has_users_class(self._template):
            return _rebuilt, (*self._recipe, self.fingerprint)
        return super().__reduce_ex__(protocol)

    @staticmethod
    def _weights_of(tree: Tree) -> list[np.ndarray]:
        return [np.asarray(leaf, float) for leaf in jax.tree.leaves(tree) if _is_weight(leaf)]

    def draw(self, rng: np.random.Generator) -> Parameters:
        def layout(tree: Tree) -> list[Any]:
            """Return the shapes of the weights, and the other numbers."""
            leaves = [leaf for leaf in jax.tree.leaves(tree) if not callable(leaf)]
            return [np.shape(leaf) if _is_weight(leaf) else leaf for leaf in leaves]

        with blaming(self._reference):
            tree = self._instance.draw(rng)
            if not eqx.tree_equal(layout(tree), layout(self._template)):
                raise ValueError("draw must always return the same shapes and the same integers")
        return Parameters(self._weights_of(tree))

    def prior(self) -> GaussianPrior:
        """Weights on which no gradient acts keep the values that they are drawn with."""
        (centre, spread), rng = super().prior(), np.random.default_rng(0)
        outputs = self.outputs(EXPORT_GRID.nodes[:-1], None)
        somewhere = jax.tree.map(lambda *both: np.asarray(rng.normal(*both)), centre, spread)
        slopes = jax.jit(jax.grad(lambda trained: (outputs(trained) ** 2).sum()))(somewhere)
        return GaussianPrior(
            centre, jax.tree.map(lambda a, b: a * np.asarray(b != 0), spread, slopes)
        )

    def _normalised(self, trained: Tree, x: np.ndarray) -> tuple[Array, dict[str, Array]]:
        leaves, structure = jax.tree.flatten(self._template)
        weights = iter(trained)
        tree = jax.tree.unflatten(
            structure, [next(weights) if _is_weight(old) else old for old in leaves]
        )
        xf, _, factors = self._normalisation.impose(
            lambda _: self._xf(tree, x, trained[0].dtype), {}
        )
        return xf, factors

    def on_nodes(self, x: np.ndarray, fixed: Tree) -> Evaluator:
        return lambda trained, key: self._channels(self._normalised(trained, x)[0], x)

    def with_factors(self, x: np.ndarray, fixed: Tree) -> Callable[..., tuple[Array, Array]]:
        def evaluate(trained: Tree, key: Array | None) -> tuple[Array, Array]:
            xf, factors = self._normalised(trained, x)
            return self._channels(xf, x), jnp.array(list(factors.values()), xf.dtype)

        return evaluate


def _rebuilt(
    settings: CustomNetworkSettings, fitted_charm: bool, fingerprint: str
) -> CustomNetwork:
    remedy = (
        "Its weights are held in a class of your own, so every worker needs the same files at the "
        "same path. Share the folder, or hold the weights in a dict."
    )
    try:
        network = CustomNetwork(settings, fitted_charm)
    except PartonfitError as error:
        raise ClusterError(f"A worker cannot load {settings.kind}. {remedy}") from error
    if network.fingerprint != fingerprint:
        raise ClusterError(f"A worker has another version of {settings.kind}. {remedy}")
    return network
