"""The form of MSHT20 (arXiv:2012.04684): xf = A x^δ (1-x)^η [1 + Σ aᵢ Tᵢ(1 - 2√x)].

Its moments are sums of beta functions, so the sum rules are exact.
"""

from collections.abc import Callable

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.scipy.special import gammaln
from numpy.polynomial import Chebyshev, Polynomial

from partonfit.errors import PartonfitError
from partonfit.models.bases import rotation
from partonfit.models.fixed import FixedForm, Parameter
from partonfit.models.settings import ChebyshevSettings

_DEGREE = 6
_ASYMMETRY_DELTA = 0.2
"""δ of s - s̄. It is a constant, because no data constrain it."""


def _term(name: str, degree: int, **others: tuple[float, float, float]) -> dict[str, Parameter]:
    coefficients = {f"a{i}": (0.0, -10.0, 10.0) for i in range(1, degree + 1)}
    return {f"{name}_{key}": Parameter(*p) for key, p in (others | coefficients).items()}


_TERMS = {
    "uv": _term("uv", 6, delta=(0.7, 0.1, 3), eta=(3.3, 1, 12)),
    "dv": _term("dv", 6, delta=(0.7, 0.1, 3), eta=(4.3, 1, 15)),
    "sea": _term("sea", 6, norm=(0.9, 0, 40), delta=(-0.15, -0.6, 0.6), eta=(7, 2, 25)),
    "g": _term("g", 4, delta=(0.3, -0.9, 3), eta=(5, 1, 25)),
    "gm": _term("gm", 0, norm=(0.5, -20, 20), delta=(-0.1, -0.9, 2), eta=(25, 5, 100)),
    "sp": _term("sp", 6, norm=(0.25, 0, 10), eta=(9, 1, 25)),
    "sm": _term("sm", 0, norm=(-0.01, -1, 1), eta=(8, 1, 30)),
    "rho": _term("rho", 6, norm=(1.1, 0, 20), eta=(0, -10, 15)),
    "cp": _term("cp", 6, norm=(0.02, -2, 2), delta=(0, -0.6, 3), eta=(6, 0.1, 25)),
}
"""u_V, d_V, the light sea S, both terms of the gluon, s + s̄, s - s̄, d̄/ū and c + c̄."""

_SLOTS = ("norm", "delta", "eta", *(f"a{i}" for i in range(1, _DEGREE + 1)))
_POWERS = np.array(
    [
        np.pad(Chebyshev.basis(i)(Polynomial([1, -2])).coef, (0, _DEGREE - i))
        for i in range(_DEGREE + 1)
    ]
)
"""[i, k]: the coefficient of x^(k/2) in Tᵢ(1 - 2√x)."""


def _betas(a: Array, b: Array) -> Array:
    """Return B(a + k/2, b) as [term, k], for k up to the degree, from [term, 1]."""
    a = a + np.array([0, 0.5])
    pairs = [jnp.exp(gammaln(a) + gammaln(b) - gammaln(a + b))]
    for n in range(_DEGREE // 2):
        pairs.append(pairs[-1] * (a + n) / (a + n + b))
    return jnp.concatenate(pairs, axis=1)[:, : _DEGREE + 1]


class ChebyshevModel(FixedForm):
    """The channels are u, ū, d, d̄, s, s̄, g and, if it is fitted, c = c̄."""

    def __init__(self, settings: ChebyshevSettings, fitted_charm: bool) -> None:
        terms = (term for name, term in _TERMS.items() if fitted_charm or name != "cp")
        super().__init__(settings, {k: p for term in terms for k, p in term.items()}, fitted_charm)
        self.span = rotation("FLAVOUR")[:, : 7 + fitted_charm]
        lowest = self.values | dict(zip(self.names, self.ranges[:, 0], strict=True))
        for name, value in lowest.items():
            limit = -1 if name.endswith("_delta") and name[:2] not in ("uv", "dv") else 0
            if name.endswith(("_delta", "_eta")) and name != "rho_eta" and value <= limit:
                raise PartonfitError(
                    f"The sum rules need {name} above {limit}, but model.values or model.priors "
                    f"allows {value:g}."
                )

    def _table(self) -> tuple[np.ndarray, np.ndarray]:
        """Return an index [term, slot] into the parameters and constants, and the constants."""
        constants = {"zero": 0.0, "one": 1.0, "sm_delta": _ASYMMETRY_DELTA}
        index = {name: i for i, name in enumerate([*self.values, *constants])}
        index |= dict.fromkeys(("uv_norm", "dv_norm", "g_norm"), index["one"])
        index["sp_delta"] = index["sea_delta"]
        table = [[index.get(f"{t}_{slot}", index["zero"]) for slot in _SLOTS] for t in _TERMS]
        return np.array(table), np.array(list(constants.values()))

    def formula(self, x: np.ndarray) -> Callable[[Array], Array]:
        normalised = self._normalised(x)
        return lambda values: normalised(values)[0]

    def _derived(self, values: Array) -> dict[str, Array]:
        return self._normalised(np.zeros(0))(values)[1]

    def _normalised(self, x: np.ndarray) -> Callable[[Array], tuple[Array, dict[str, Array]]]:
        """Return the map from all parameters to xf[channel, x] and what the sum rules fix."""
        table, constants = self._table()
        inside = x < 1
        log_x, log_rest = np.log(x), np.log1p(-np.where(inside, x, 0))
        polynomials = np.polynomial.chebyshev.chebvander(1 - 2 * np.sqrt(x), _DEGREE).T
        # The terms that carry momentum. sp, sm and rho only share the sea among its flavours.
        counted = np.array(
            [list(_TERMS).index(name) for name in ("uv", "dv", "sea", "g", "gm", "cp")]
        )

        def evaluate(values: Array) -> tuple[Array, dict[str, Array]]:
            numbers = jnp.concatenate([values, constants])[table]
            norm, delta, eta = numbers[:, :1], numbers[:, 1:2], numbers[:, 2:3]
            series = norm * jnp.concatenate([jnp.ones_like(norm), numbers[:, 3:]], axis=1)
            shapes = jnp.exp(delta * log_x + eta * log_rest) * (series @ polynomials)
            uv, dv, sea, g, gm, sp, sm, rho, cp = shapes

            # ∫ x^(a-1) (1-x)^(b-1) dx = B(a, b) gives the momentum of each power of √x.
            a, b = delta[counted] + 1, eta[counted] + 1
            parts = series[counted] @ _POWERS * _betas(a, b)
            momentum = parts.sum(axis=1)
            # The numbers of quarks follow from B(a - 1, b) = B(a, b) (1 + b / (a - 1)).
            lowered = a[:2] - 1 + np.arange(_DEGREE + 1) / 2
            valence = np.array([2, 1]) / (parts[:2] * (1 + b[:2] / lowered)).sum(axis=1)
            rest = 1 - valence @ momentum[:2] - momentum[2] - momentum[4] - momentum[5]
            # With its zero at this x, s - s̄ integrates to zero.
            crossing = _ASYMMETRY_DELTA / (_ASYMMETRY_DELTA + eta[list(_TERMS).index("sm")] + 1)

            sm = sm * (1 - x / crossing)
            # ū/(ū + d̄) = 1/(1 + rho) has a pole at rho = -1, so below 0 its tangent replaces it.
            ubar = (sea - sp) / 2 * jnp.where(rho < 0, 1 - rho, 1 / (1 + abs(rho)))
            dbar = (sea - sp) / 2 - ubar
            g_norm = rest / momentum[3]
            channels = (
                *(valence[0] * uv + ubar, ubar, valence[1] * dv + dbar, dbar),
                *((sp + sm) / 2, (sp - sm) / 2, g_norm * g + gm, cp / 2),
            )
            fixed = {"uv_norm": valence[0], "dv_norm": valence[1], "g_norm": g_norm}
            return jnp.stack(channels[: self.span.shape[1]]) * inside, fixed | {"sm_x0": crossing}

        return evaluate
