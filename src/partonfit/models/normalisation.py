"""The sum rules of a user's model, imposed within the user's own formula.

Each rule fixes one number. That is a parameter of the formula where there is one, as in HERAPDF.
Otherwise it is a factor on one PDF: the gluon, a valence PDF of an evolution basis, or q - q̄ of the
flavour basis. No other PDF changes.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal

import jax.numpy as jnp
import numpy as np
from jax import Array

from partonfit.models.bases import BASES, BasisName, SumRules, rotation
from partonfit.models.sumrules import NODES, WEIGHTS
from partonfit.qcd.flavours import EVOLUTION, PARTONS, TO_PARTONS

Rule = Literal["momentum", "uv", "dv", "sv", "v", "v3", "v8", "v15"]

_TARGETS = {"momentum": 1, "uv": 2, "dv": 1, "sv": 0, "v": 3, "v3": 1, "v8": 3, "v15": 3}
_PARTON = dict(zip(PARTONS, TO_PARTONS, strict=True))
_EVOLUTION = dict(zip(EVOLUTION, np.eye(14), strict=True))
_INTEGRANDS = {
    "momentum": _EVOLUTION["Sigma"] + _EVOLUTION["g"],
    **{f"{q}v": _PARTON[q] - _PARTON[f"{q}bar"] for q in "uds"},
    **{name: _EVOLUTION[name.upper()] for name in ("v", "v3", "v8", "v15")},
}
"""The PDF that each rule integrates, as weights on the evolution PDFs."""
_NEGLIGIBLE = 1e-9
"""A relative difference that is put down to rounding."""


class Normalisation:
    """The sum rules of one basis. A PDF axis has the order of the basis."""

    def __init__(self, basis: BasisName, sum_rules: SumRules) -> None:
        names = list(BASES[basis])
        self._gluon = names.index("g")
        self._integrands = {
            rule: np.where(abs(w := integrand @ rotation(basis)) < _NEGLIGIBLE, 0, w)
            for rule, integrand in _INTEGRANDS.items()
        }
        self._rescaled: dict[str, int] = {}
        """For each number rule that a factor can meet, the PDF that takes the change."""
        if sum_rules not in ("MSR", "NONE"):
            takers = {"uv": "u", "dv": "d", "v": "v", "v3": "v3", "v8": "v8"}
            takers |= {} if sum_rules == "ALLBUTCSR" else {"v15": "v15"}
            self._rescaled = {rule: names.index(n) for rule, n in takers.items() if n in names}
        self.rules = list(self._rescaled)
        """The rules that hold. In an evolution basis, those of uv, dv and sv follow from others."""
        for rule in ("uv", "dv", "sv") if self._rescaled else ():
            follows = not self.independent([*self._rescaled, rule])
            if rule not in self.rules and (follows or basis == "FLAVOUR"):
                self.rules.append(rule)
        self.rules += ["momentum"] * (sum_rules not in ("VSR", "NONE"))

    def integrand(self, rule: str, xf: Array | np.ndarray) -> Array:
        """Return the terms of a rule's integral as [..., NODES], from xf[..., PDF, (x, NODES)]."""
        weights = WEIGHTS if rule == "momentum" else WEIGHTS / NODES
        return self._combined(rule, xf)[..., -len(NODES) :] * weights.astype(xf.dtype)

    def integral(self, rule: str, xf: Array | np.ndarray) -> Array:
        """Return the momentum or the number of quarks, from xf[..., PDF, (x, NODES)]."""
        return self.integrand(rule, xf).sum(axis=-1)

    def _combined(self, rule: str, xf: Array | np.ndarray) -> Array:
        return self._integrands[rule].astype(xf.dtype) @ xf

    def independent(self, rules: Sequence[str]) -> bool:
        """Tell whether none of the rules follows from the others."""
        return np.linalg.matrix_rank([self._integrands[rule] for rule in rules]) == len(rules)

    def find(
        self, named: Mapping[str, str], xf: np.ndarray, halved: Mapping[str, np.ndarray]
    ) -> dict[str, str]:
        """Add to `named` each rule whose PDF is proportional to exactly one parameter.

        `halved` holds xf[PDF, NODES] with each parameter halved in turn. The parameter of the
        momentum rule must change the gluon alone, and those of the others must not change it.
        """

        def same(a: np.ndarray | Array, b: np.ndarray | Array) -> bool:
            return bool((abs(a - b) <= _NEGLIGIBLE * abs(xf).max(axis=0)).all())

        def normalises(rule: str, other: np.ndarray) -> bool:
            if rule == "momentum":
                expected = xf.copy()
                expected[self._gluon] /= 2
                return same(other, expected)
            halves = same(self._combined(rule, other), self._combined(rule, xf) / 2)
            return halves and same(other[self._gluon], xf[self._gluon])

        found = dict(named)
        for rule in self.rules:
            if _TARGETS[rule] and self.independent([*found, rule]):
                fitting = [name for name, other in halved.items() if normalises(rule, other)]
                if len(fitting) == 1 and fitting[0] not in found.values():
                    found[rule] = fitting[0]
        return found

    def impose(
        self, formula: Callable[[Mapping[str, float]], Array], parameters: Mapping[str, str]
    ) -> tuple[Array, dict[str, Array], dict[str, Array]]:
        """Return the normalised xf[PDF, (x, NODES)], the parameters' values and the factors.

        `parameters` names the parameter of each rule that has one. `formula` maps their values to
        xf[PDF, (x, NODES)], and must be linear in them.
        """
        zeros = dict.fromkeys(parameters.values(), 0.0)
        xf = formula(zeros)
        terms = {rule: formula(zeros | {name: 1.0}) - xf for rule, name in parameters.items()}
        values, factors = {}, {}

        if numbers := [rule for rule in terms if rule != "momentum"]:
            valence = jnp.stack([terms[rule] for rule in numbers])
            slopes = jnp.stack([self.integral(rule, valence) for rule in numbers])
            lacking = jnp.stack([_TARGETS[rule] - self.integral(rule, xf) for rule in numbers])
            solution = jnp.linalg.solve(slopes, lacking)
            xf += jnp.tensordot(solution, valence, 1)
            values = {parameters[rule]: n for rule, n in zip(numbers, solution, strict=True)}

        for rule, pdf in self._rescaled.items():
            if self.independent([*numbers, rule]):
                factor = factors[f"factor_on_{rule}"] = _TARGETS[rule] / self.integral(rule, xf)
                valence = self._combined(rule, xf)
                xf = xf.at[pdf].set(xf[pdf] - valence + factor * valence)

        # The gluon comes last, since it takes the momentum that the normalised quarks leave.
        if "momentum" in terms:
            value = (1 - self.integral("momentum", xf)) / self.integral(
                "momentum", terms["momentum"]
            )
            values[parameters["momentum"]] = value
            xf += value * terms["momentum"]
        elif "momentum" in self.rules:
            gluon = jnp.zeros_like(xf).at[self._gluon].set(xf[self._gluon])
            factor = (1 - self.integral("momentum", xf - gluon)) / self.integral("momentum", gluon)
            xf, factors["factor_on_g"] = xf.at[self._gluon].multiply(factor), factor
        return xf, values, factors

    def broken(self, xf: np.ndarray) -> dict[str, float]:
        """Return the rules that some xf[member, PDF, (x, NODES)] breaks, with its integral."""
        faults = {}
        for rule in self.rules:
            terms = np.asarray(self.integrand(rule, xf))
            # A formula that makes ∫ (s - s̄) vanish by itself may do so only from x = 0.
            allowed = 1e-6 + 0.03 * abs(terms).sum(axis=-1) * (rule == "sv")
            if (wrong := abs(terms.sum(axis=-1) - _TARGETS[rule]) > allowed).any():
                faults[rule] = float(terms.sum(axis=-1)[wrong][0])
        return faults
