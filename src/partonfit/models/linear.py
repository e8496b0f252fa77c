"""xf = the centre of a PDF set + Σ wᵢ × its i-th principal component."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from partonfit.errors import PartonfitError
from partonfit.models import sumrules
from partonfit.models.bases import rotation
from partonfit.models.fingerprints import rounded_digest
from partonfit.models.fixed import FixedForm, Parameter
from partonfit.models.photon import AddPhoton, span_with_photon
from partonfit.models.settings import LinearSettings
from partonfit.pdfs.conversions import DATA_X
from partonfit.pdfs.ensemble import Ensemble
from partonfit.qcd.flavours import PIDS, TO_EVOLUTION, TO_PARTONS
from partonfit.qcd.photon.at_q0 import Photon
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.xgrid import EXPORT_GRID

_RANGE = 50.0
"""The default prior of a weight, in standard deviations of the set."""


class LinearModel(FixedForm):
    """Each member of the set is normalised first, so any weights obey the sum rules."""

    def __init__(
        self, settings: LinearSettings, ensemble: Ensemble, theory: TheorySettings
    ) -> None:
        self._ensemble, self._theory = ensemble, theory
        fitted_charm = theory.charm == "fitted"
        basis = rotation("EVOL" if fitted_charm else "NN31PC")
        active = np.isin(np.abs(PIDS), (21, *range(1, 4 + fitted_charm)))
        self._to_basis = np.linalg.pinv(basis) @ (TO_EVOLUTION * active) @ TO_PARTONS
        self._sum_rules = sumrules.SumRules(basis, "ALL")
        self.span = (span_with_photon if theory.qed else np.array)(self._sum_rules.span)

        xf = self._members(DATA_X).reshape(len(ensemble), -1)
        if not np.isfinite(xf).all():
            raise PartonfitError(f"model.pdf: {ensemble.name} cannot be normalised as a proton.")
        error = np.maximum(ensemble.error(xf), 1e-9 * abs(xf).max())
        mixes, sizes, _ = np.linalg.svd(ensemble.rule.deviations(xf) / error, full_matrices=False)
        n, rank = settings.components, int((sizes > 1e-5 * sizes.max(initial=1)).sum())
        if n > rank:
            raise PartonfitError(
                f"model.components is {n}, but the members of {ensemble.name} span only {rank}. "
                "Ask for fewer, or name a larger set."
            )
        mixes = mixes.T[:n]
        # The SVD leaves each component's sign open, so fix it in the same way on every machine.
        signs = np.sign(mixes[np.arange(n), abs(mixes).argmax(axis=1)])
        unit = np.eye(len(ensemble))
        self._weights = np.vstack(
            [ensemble.central(unit), signs[:, None] * mixes @ ensemble.rule.deviations(unit)]
        )
        """[1 + component, member]: the centre and each component, as sums of the members."""
        parameters = {f"w{i + 1}": Parameter(0.0, -_RANGE, _RANGE) for i in range(n)}
        members = rounded_digest(ensemble.at_q0(EXPORT_GRID.nodes, theory))
        source = members, repr(ensemble.rule), fitted_charm, *[theory] * theory.qed
        super().__init__(settings, parameters, source)

    def _members(self, x: np.ndarray) -> np.ndarray:
        """Return xf[member, channel, x], with the sum rules imposed."""
        rules, theory = self._sum_rules, self._theory
        # Each member gets its photon before the members are mixed, so that the model stays linear.
        add = AddPhoton(Photon.of(theory), rules.span, x) if theory.qed else None
        nodes = np.concatenate([add.nodes if add else x, sumrules.NODES])
        xf = self._to_basis @ self._ensemble.at_q0(nodes, theory)
        with jax.ensure_compile_time_eval():
            return np.asarray(jax.jit(jax.vmap(lambda f: add(rules(f)) if add else rules(f)))(xf))

    def formula(self, x: np.ndarray) -> Callable[[Array], Array]:
        basis = np.tensordot(self._weights, self._members(x), 1)
        return lambda weights: basis[0] + jnp.tensordot(weights, basis[1:], 1)
