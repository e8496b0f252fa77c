"""A set of PDFs: its members, and the rule for their uncertainty."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from partonfit.errors import PartonfitError, suggestion
from partonfit.pdfs.interpolation import Coupling, Grid
from partonfit.pdfs.plot import PLOT_X, band, plain, symbol
from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.qcd.flavours import EVOLUTION, PARTONS, PIDS, TO_EVOLUTION
from partonfit.qcd.settings import TheorySettings

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FLAVOURS: dict[str | int, np.ndarray] = {
    **dict(zip(EVOLUTION, TO_EVOLUTION, strict=True)),
    **dict(zip(PARTONS, np.eye(14), strict=True)),
    **dict(zip(PIDS, np.eye(14), strict=True)),
}
"""The weights on the 14 partons of each PDG id, parton name and evolution-basis name."""

MASS_KEYS = ("MCharm", "MBottom", "MTop")
THRESHOLD_KEYS = ("ThresholdCharm", "ThresholdBottom", "ThresholdTop")

_FLOORS = {1: 0.0, 2: 1e-10}  # By the value of `ForcePositive`.
_SAME_SCALE = 0.02  # GeV. NNPDF's 91.2 stands for the Z mass.
_BLOCK = 2**17  # Values interpolated at a time, few enough to stay in the processor's cache.


@dataclass(frozen=True, eq=False, repr=False)
class Ensemble:
    """Members, with member 0 first. Fits and LHAPDF sets both become one."""

    name: str
    grid: Grid
    coupling: Coupling
    rule: ErrorRule
    info: Mapping[str, Any]
    """The entries of the `.info` file that the other fields do not hold."""

    def __len__(self) -> int:
        return self.grid.values.shape[2]

    def __repr__(self) -> str:
        return f"<Ensemble {self.name}: members 0 to {len(self) - 1}, {self.rule}>"

    @property
    def description(self) -> str:
        return str(self.info.get("SetDesc") or "")

    @property
    def pto(self) -> int | None:
        """The perturbative order; 0 is LO."""
        return self.info.get("OrderQCD")

    @property
    def masses(self) -> tuple[float | None, ...]:
        """The charm, bottom and top masses in GeV."""
        return tuple(self.info.get(key) for key in MASS_KEYS)

    @property
    def thresholds(self) -> tuple[float | None, ...]:
        """The scales in GeV at which charm, bottom and top become active."""
        return tuple(map(self.info.get, THRESHOLD_KEYS, self.masses))

    @property
    def q_min(self) -> float:
        return float(self.grid.q[0])

    @property
    def alphas_mz(self) -> np.ndarray:
        """[member]: αs(M_Z) as the set states it."""
        return self.coupling.mz

    @property
    def facts(self) -> dict[str, str]:
        """What the set is, as text."""
        grid, masses = self.grid, zip("cbt", self.masses, strict=True)
        return {
            "set": self.name,
            "members": f"0 to {len(self) - 1}",
            "errors": str(self.rule),
            "order": {0: "LO", 1: "NLO", 2: "NNLO", 3: "N3LO"}.get(
                self.info.get("OrderQCD", -1), ""
            ),
            "αs(MZ)": f"{self.alphas_mz[0]:.5g}",
            "masses": ", ".join(f"{quark} {mass:g}" for quark, mass in masses if mass is not None),
            "range": f"x from {grid.x[0]:g}, Q from {grid.q[0]:g} to {grid.q[-1]:g} GeV",
            "description": self.description,
        }

    def xf(self, x: ArrayLike, q: ArrayLike, flavour: str | int | None = None) -> np.ndarray:
        """Return xf[member, 14, ...] in the order of `PIDS`, at x and Q broadcast together.

        With a `flavour`, such as 21, "ubar" or "T3", return [member, ...].
        """
        if flavour is None:
            return self._rotated(np.eye(14), x, q)
        if flavour not in FLAVOURS:
            raise PartonfitError(
                f"There is no flavour {flavour!r}. Give a PDG id, or one of "
                f"{', '.join(dict.fromkeys(PARTONS + EVOLUTION))}."
                + suggestion(str(flavour), PARTONS + EVOLUTION)
            )
        return self._rotated(FLAVOURS[flavour][None], x, q)[:, 0]

    def evolution_basis(self, x: ArrayLike, q: ArrayLike) -> np.ndarray:
        """Return xf[member, 14, ...] in the order of `EVOLUTION`."""
        return self._rotated(TO_EVOLUTION, x, q)

    def at_q0(self, x: np.ndarray, theory: TheorySettings) -> np.ndarray:
        """Return xf[member, 14, x] at the theory's Q0, in the evolution basis."""
        return self.evolution_basis(x, theory.q0)

    def _rotated(self, rotation: np.ndarray, x: ArrayLike, q: ArrayLike) -> np.ndarray:
        xs, qs = np.broadcast_arrays(np.asarray(x, dtype=float), _scales(q))
        if not ((xs > 0) & (xs <= self.grid.x[-1])).all():
            raise PartonfitError(f"x must lie in (0, {self.grid.x[-1]:g}] for the set {self.name}.")
        shape, xs, qs = xs.shape, xs.ravel(), qs.ravel()
        weights = np.array(self.grid.pids)[:, None] == np.array(PIDS)
        weights = weights @ rotation.T
        floor = _FLOORS.get(self.info.get("ForcePositive", 0))
        result = np.empty((len(xs), len(self), len(rotation)))
        step = max(_BLOCK // self.grid.values[0, 0].size, 256)
        for start in range(0, len(xs), step):
            block = slice(start, start + step)
            values = self.grid.evaluate(xs[block], qs[block]).reshape(-1, len(weights))
            if floor is not None:
                values = np.maximum(values, floor)
            np.matmul(values, weights, out=result[block].reshape(len(values), -1))
        return np.moveaxis(result, 0, -1).reshape(len(self), len(rotation), *shape)

    def alphas(self, q: ArrayLike) -> np.ndarray:
        """Return αs[member, ...] from the set's table."""
        if not len(self.coupling.q):
            raise PartonfitError(
                f"The set {self.name} has no table of αs. Add AlphaS_Qs and AlphaS_Vals to its "
                ".info file."
            )
        scales = _scales(q)
        return self.coupling.evaluate(scales.ravel()).reshape(len(self), *scales.shape)

    def alphas_at(self, qref: float) -> np.ndarray | None:
        """Return [member] at a theory's reference scale, or None if the set does not say."""
        if abs(qref - self.info.get("MZ", np.inf)) < _SAME_SCALE and (self.alphas_mz > 0).all():
            return self.alphas_mz
        return self.alphas(qref) if len(self.coupling.q) else None

    def central(self, values: ArrayLike) -> np.ndarray:
        """Return the central value of any quantity, from its `values[member, ...]`."""
        return self.rule.central(values)

    def error(self, values: ArrayLike) -> np.ndarray:
        """Return the one-sigma error of any quantity, from its `values[member, ...]`."""
        return self.rule.error(values)

    def correlation(self, a: ArrayLike, b: ArrayLike | None = None) -> np.ndarray:
        """Return the correlation of each entry of `a[member, ...]` with each of `b`."""
        return self.rule.correlation(a, b)

    def plot(
        self,
        flavour: str | int,
        q: float,
        ax: "Axes | None" = None,
        *,
        x: ArrayLike = PLOT_X,
        ratio_to: "Ensemble | None" = None,
        **style: Any,
    ) -> "Axes":
        """Draw one flavour's band on `ax`, or on pyplot's current axes. `style` is the line's."""
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.gca()
        values = self.xf(x, q, flavour)
        title = f"x{symbol(flavour)} at {q:g} GeV"
        if ratio_to is not None:
            reference = ratio_to.central(ratio_to.xf(x, q, flavour))
            values = values / np.where(reference == 0, np.nan, reference)
            title += f", ratio to {plain(ratio_to.name)}"
        band(ax, np.asarray(x), values, self.rule, **{"label": plain(self.name)} | style)
        ax.set(xscale="log", xlabel="x", ylabel=title)
        return ax

    def member(self, number: int) -> "Ensemble":
        """Return one member as an ensemble without errors."""
        return self.take([number])

    def take(self, numbers: Sequence[int] | np.ndarray) -> "Ensemble":
        """Return these members as they are, with no rule for an error."""
        self._require(numbers, first=0)
        coupling = Coupling(
            self.coupling.mz[numbers], self.coupling.q, self.coupling.values[numbers]
        )
        grid = replace(self.grid, values=self.grid.values.take(numbers, axis=2))
        return replace(self, grid=grid, coupling=coupling, rule=ErrorRule("none"))

    def select(self, replicas: Sequence[int] | np.ndarray) -> "Ensemble":
        """Return the replicas with these numbers, and their mean as member 0."""
        if self.rule.kind != "replicas" or not len(replicas):
            raise PartonfitError(f"Select one or more members of a replica set; got {self!r}.")
        self._require(replicas, first=1)
        chosen = replace(self.take([0, *replicas]), rule=ErrorRule("replicas"))
        chosen.recentre()
        return chosen

    def recentre(self) -> None:
        """Set member 0 and its αs to the central values, in place."""
        coupling = self.coupling
        for by_member in (np.moveaxis(self.grid.values, 2, 0), coupling.mz, coupling.values):
            by_member[0] = self.central(by_member)

    def combine(self, weights: np.ndarray, rule: ErrorRule) -> "Ensemble":
        """Return the ensemble whose members, and their αs, are `weights[new, old]` times these."""
        coupling = Coupling(
            weights @ self.coupling.mz, self.coupling.q, weights @ self.coupling.values
        )
        grid = replace(self.grid, values=weights @ self.grid.values)
        return replace(self, grid=grid, coupling=coupling, rule=rule)

    def _require(self, numbers: Sequence[int] | np.ndarray, first: int) -> None:
        if outside := [int(n) for n in numbers if not first <= n < len(self)]:
            raise PartonfitError(
                f"Choose members {first} to {len(self) - 1} of {self.name}, not {outside[0]}."
            )

    def differences(self, theory: TheorySettings) -> list[str]:
        """Say where the set's order, αs or masses differ from those of `theory`."""
        stated = {
            "order (0 is LO)": (self.pto, theory.pto),
            "αs": (self.alphas(theory.qref)[0] if len(self.coupling.q) else None, theory.alphas),
            "mc": (self.masses[0], theory.mc),
            "mb": (self.masses[1], theory.mb),
            "mt": (self.masses[2] if theory.max_nf == 6 else None, theory.mt),
        }
        return [
            f"{name} is {own:.4g} in the set and {other:.4g} in the theory"
            for name, (own, other) in stated.items()
            if own is not None and abs(own - other) > 1e-3 * other
        ]


def _scales(q: ArrayLike) -> np.ndarray:
    scales = np.asarray(q, dtype=float)
    if not (np.isfinite(scales) & (scales > 0)).all():
        raise PartonfitError("Q must be a positive number of GeV.")
    return scales
