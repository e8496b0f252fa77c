"""FK tables: the map from xf at Q0, in the evolution basis, to predictions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

OPERATIONS: dict[str, Callable[..., Any]] = {
    "NULL": lambda a: a,
    "RATIO": lambda a, b: a / b,
    "ADD": lambda a, b: a + b,
    "ASY": lambda a, b: (a - b) / (a + b),
    "COM": lambda *terms: sum(terms[:10]) / sum(terms[10:]),
    "SUBTRACT_ABS": lambda a, b: a - abs(b),
    "SUBTRACT_ABSPAIR": lambda a, b, c, d: a + b - abs(c + d),
    "SMN": lambda a, b, c, d: (a + b) / (c + d),
    "SMT": lambda *terms: sum(terms),
}
"""How operands combine. Each works on NumPy and JAX arrays alike."""


@dataclass(frozen=True, eq=False)
class Kernel:
    """One operand: weights that multiply xf (not f) once, or twice for two hadrons."""

    x: np.ndarray
    """[x]: ascending nodes."""
    flavours: np.ndarray
    """[flavour]: ascending positions in `qcd.flavours.EVOLUTION`."""
    weights: np.ndarray
    """[bin, flavour, x] or [bin, flavour, x, flavour, x], after cuts and with every factor in."""

    @property
    def hadronic(self) -> bool:
        return self.weights.ndim == 5

    def contract(self, xf: np.ndarray) -> np.ndarray:
        """Return [member, bin] from xf[member, 14, x] on this kernel's nodes."""
        f = xf[:, self.flavours].reshape(len(xf), -1)
        once = f @ self.weights.reshape(-1, f.shape[1]).T
        if not self.hadronic:
            return once
        return xf.__array_namespace__().einsum(
            "mbi,mi->mb", once.reshape(len(f), -1, f.shape[1]), f
        )


@dataclass(frozen=True, eq=False)
class FKTable:
    """The theory of one dataset. An operand of one bin is broadcast against the others."""

    operands: tuple[Kernel, ...]
    operation: str = "NULL"

    @property
    def ndata(self) -> int:
        return max(len(kernel.weights) for kernel in self.operands)

    def predict(self, xf_at: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Return [member, point], where `xf_at(x)` gives xf[member, 14, x] at Q0."""
        values = (kernel.contract(xf_at(kernel.x)) for kernel in self.operands)
        return OPERATIONS[self.operation](*values)
