"""A set of PDFs: its members, and the rule for their uncertainty."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ValidationError

from partonfit.errors import PartonfitError, suggestion
from partonfit.pdfs.interpolation import Coupling, Grid, Numbers
from partonfit.pdfs.particles import other_particle
from partonfit.pdfs.plot import PLOT_X, band, plain, symbol, thumbnail
from partonfit.pdfs.running import Z_MASS
from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.qcd.coupling import active_flavours
from partonfit.qcd.flavours import EVOLUTION, PARTONS, PIDS, TO_EVOLUTION
from partonfit.qcd.settings import ORDERS, TheorySettings
from partonfit.qcd.xgrid import EXPORT_GRID
from partonfit.support.notebook import table_html

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FLAVOURS: dict[str | int, np.ndarray] = {
    **dict(zip(EVOLUTION, TO_EVOLUTION, strict=True)),
    **dict(zip(PARTONS, np.eye(14), strict=True)),
    **dict(zip(PIDS, np.eye(14), strict=True)),
}
"""The weights on the 14 partons of each PDG id, parton name and evolution-basis name."""

XfAt = Callable[[np.ndarray], np.ndarray]

MASS_KEYS = ("MCharm", "MBottom", "MTop")
THRESHOLD_KEYS = ("ThresholdCharm", "ThresholdBottom", "ThresholdTop")

OUTSIDE_SHARE = 1e-3
"""The largest part of a prediction that may come from outside the set's range.

Tables and grids have nodes far from their events, which carry tiny weights.
"""

_SAME_SCALE = 0.02  # GeV. NNPDF's 91.2 stands for the Z mass.
_ROUNDING = 1e-5  # Files give the ends of their range to about six digits.


@dataclass(frozen=True, eq=False, repr=False)
class Ensemble:
    """Members, with member 0 first. Fits and LHAPDF sets both become one."""

    name: str
    grid: Grid
    coupling: Coupling
    rule: ErrorRule
    info: Mapping[str, Any]
    """The entries of the `.info` file that the other fields do not hold."""
    sources: tuple[Path, ...] = ()
    """The folders of the sets that this one was read or made from."""
    parameters: Mapping[str, np.ndarray] = field(default_factory=dict)
    """[member] for each theory parameter that was fitted with the PDFs."""

    def __len__(self) -> int:
        return len(self.grid)

    def __repr__(self) -> str:
        return f"<Ensemble {self.name}: members 0 to {len(self) - 1}, {self.rule}>"

    def _repr_html_(self) -> str:
        (_, name), *facts = self.facts.items()
        return table_html("", ("set", name), facts) + thumbnail(self)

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
    def x_min(self) -> float:
        """The lowest x that every member covers."""
        return float(max(grid.x[0] for grid in (self.grid, *self.grid.own.values())))

    @property
    def q_min(self) -> float:
        """The lowest Q that every member covers, in GeV."""
        return float(max(grid.q[0] for grid in (self.grid, *self.grid.own.values())))

    @property
    def q_max(self) -> float:
        """The highest Q that every member covers, in GeV."""
        return float(min(grid.q[-1] for grid in (self.grid, *self.grid.own.values())))

    @property
    def high_q(self) -> float:
        """The scale of collider physics, 100 GeV, or the nearest that the set reaches."""
        return self.nearest_q(100.0)

    def nearest_q(self, q: float) -> float:
        """Return `q`, or the end of the set's range if it lies outside."""
        return min(max(q, self.q_min), self.q_max)

    @property
    def fixed_nf(self) -> int | None:
        """The flavour number, if it is the same at every scale."""
        fixed = str(self.info.get("FlavorScheme")).lower() == "fixed"
        return self.info.get("NumFlavors") if fixed else None

    @cached_property
    def other_particle(self) -> str | None:
        """What the set describes, if that is not the unpolarised proton."""
        return other_particle(self)

    @property
    def alphas_mz(self) -> np.ndarray:
        """[member]: αs(M_Z) as the set states it."""
        return self.coupling.mz

    @property
    def facts(self) -> dict[str, str]:
        """What the set is, as text."""
        masses = zip("cbt", self.masses, strict=True)
        return {
            "set": self.name,
            "describes": self.other_particle or "the proton",
            "members": f"0 to {len(self) - 1}",
            "errors": str(self.rule),
            "order": {0: "LO", 1: "NLO", 2: "NNLO", 3: "N3LO"}.get(
                self.info.get("OrderQCD", -1), ""
            ),
            "αs(MZ)": f"{self.alphas_mz[0]:.5g}",
            "masses": ", ".join(f"{quark} {mass:g}" for quark, mass in masses if mass is not None),
            "range": f"x from {self.x_min:g}, Q from {self.q_min:g} to {self.q_max:g} GeV",
            "description": self.description,
        }

    def xf(self, x: ArrayLike, q: ArrayLike, flavour: str | int | None = None) -> np.ndarray:
        """Return xf[member, 14, ...] in the order of `PIDS`, at x and Q broadcast together.

        With a `flavour`, such as 21, "ubar" or "T3", return [member, ...]. Outside the set's range,
        the values are those of LHAPDF's extrapolation.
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

    def _rotated(self, rotation: np.ndarray, x: ArrayLike, q: ArrayLike) -> np.ndarray:
        xs, qs = np.broadcast_arrays(np.asarray(x, dtype=float), _scales(q))
        if not ((xs > 0) & (xs <= 1)).all():
            raise PartonfitError(f"x must lie in (0, 1] for the set {self.name}.")
        if self.grid.extrapolator == "error":
            self.require_inside(xs, qs)
        result = self.grid.rotated(rotation, xs.ravel(), qs.ravel())
        return np.moveaxis(result, 0, -1).reshape(len(self), len(rotation), *xs.shape)

    def covers(self, x: ArrayLike, q: ArrayLike) -> np.ndarray:
        """Tell for each point whether it lies in the set's range. Above the last x, xf is 0."""
        low, high = 1 - _ROUNDING, 1 + _ROUNDING
        above = np.greater_equal(x, low * self.x_min) & np.greater_equal(q, low * self.q_min)
        return above & np.less_equal(q, high * self.q_max)

    def require_inside(self, x: ArrayLike, q: ArrayLike) -> None:
        """Refuse points outside the set's range."""
        xs, qs = np.broadcast_arrays(x, _scales(q))
        if (outside := ~self.covers(xs, qs)).any():
            raise PartonfitError(
                f"{self.name} covers {self.facts['range']}, but not x = {xs[outside][0]:g} at "
                f"Q = {qs[outside][0]:g} GeV. Ask for points in that range."
            )

    def require_proton(self) -> None:
        """Refuse a set of anything but the unpolarised proton."""
        if self.other_particle:
            raise PartonfitError(
                f"{self.name} describes {self.other_particle}, but this needs the PDFs of the "
                "unpolarised proton. Name another set."
            )

    def at_q0(self, x: np.ndarray, theory: TheorySettings) -> np.ndarray:
        """Return xf[member, 14, x] at the theory's Q0, in the evolution basis.

        If the set does not reach Q0, or has another flavour number there, the theory evolves it
        from the nearest scale that it has. Nodes below the set's smallest x get LHAPDF's
        extrapolation; `predict` checks that they do not count.
        """
        self.require_proton()
        q = self.nearest_q(theory.q0)
        nf = min(max(self.fixed_nf or int(active_flavours(theory, q)), 3), theory.max_nf)
        if self.covers(1, theory.q0) and nf == theory.initial_nf:
            return self._on_nodes(x, q)
        if theory not in self._evolved:
            from partonfit.pdfs.backwards import evolved_to_q0

            xf = self._on_nodes(EXPORT_GRID.nodes, q)
            self._evolved[theory] = evolved_to_q0(xf, q, nf, theory)
        return EXPORT_GRID.interpolant(self._evolved[theory])(x)

    @cached_property
    def _evolved(self) -> dict[TheorySettings, np.ndarray]:
        """xf[member, 14, x] on `EXPORT_GRID`, for each theory that had to evolve the set."""
        return {}

    def _on_nodes(self, x: np.ndarray, q: float) -> np.ndarray:
        nodes = np.asarray(x, dtype=float)
        return np.moveaxis(self.grid.rotated(TO_EVOLUTION, nodes, np.full(len(nodes), q)), 0, -1)

    def predict(self, contract: Callable[[XfAt], np.ndarray], theory: TheorySettings) -> np.ndarray:
        """Return `contract(xf_at)`, such as `FKTable.predict`, for the set at the theory's Q0.

        Refuse predictions[member, point] that depend on x below the set's range.
        """
        smallest = [1.0]

        def xf_at(x: np.ndarray) -> np.ndarray:
            smallest.append(np.min(x, initial=1))
            return self.at_q0(x, theory)

        whole = contract(xf_at)
        if not self.covers(min(smallest), self.q_min):
            inside = contract(lambda x: self.at_q0(x, theory) * self.covers(x, self.q_min))
            if count := leaves_range(whole[0], inside[0]).sum():
                raise PartonfitError(
                    f"{count} of the {whole[0].size} predictions need x below {self.x_min:g}, "
                    f"where {self.name} ends. Cut those points, or name a set that reaches them."
                )
        return whole

    def alphas(self, q: ArrayLike) -> np.ndarray:
        """Return αs[member, ...] as the set's `AlphaS_Type` defines it."""
        if not len(self.coupling.q):
            raise PartonfitError(
                f"The set {self.name} does not define αs for every member. Add AlphaS_Type: ipol, "
                "AlphaS_Qs and AlphaS_Vals to its .info file."
            )
        scales = _scales(q)
        return self.coupling.evaluate(scales.ravel()).reshape(len(self), *scales.shape)

    def theory_at(self, q0: float, *, fitted_charm: bool = True) -> TheorySettings:
        """Return the theory that the set states, starting from `q0`.

        What it does not state keeps our defaults.
        """
        qref = self.info.get("MZ", Z_MASS)
        masses = dict(zip(("mc", "mb", "mt"), self.masses, strict=True))
        try:
            return TheorySettings(
                order=ORDERS[2 if self.pto is None else min(max(self.pto, 0), len(ORDERS) - 1)],
                alphas=float(self.alphas(qref)[0]),
                qref=qref,
                q0=q0,
                charm="fitted" if fitted_charm else "perturbative",
                **{key: mass for key, mass in masses.items() if mass},
            )
        except ValidationError as error:
            raise PartonfitError(
                f"{self.name} cannot be evolved to {q0:g} GeV by the theory that it states: "
                f"{error.errors()[0]['msg']}. Name a set that reaches that scale."
            ) from None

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
        """Draw one flavour's band on `ax`, or on pyplot's current axes. `style` is the line's.

        The band ends where the set's range in x does.
        """
        if ax is None:
            from matplotlib import pyplot

            ax = pyplot.gca()
        x = shared_x([self, ratio_to or self], x, q)
        values = self.xf(x, q, flavour)
        title = f"x{symbol(flavour)} at {q:g} GeV"
        if ratio_to is not None:
            reference = ratio_to.central(ratio_to.xf(x, q, flavour))
            values = values / np.where(reference == 0, np.nan, reference)
            title += f", ratio to {plain(ratio_to.name)}"
        band(ax, x, values, self.rule, **{"label": plain(self.name)} | style)
        ax.set(xscale="log", xlabel="x", ylabel=title)
        return ax

    def member(self, number: int) -> "Ensemble":
        """Return one member as an ensemble without errors."""
        return self.take([number])

    def take(self, numbers: Numbers) -> "Ensemble":
        """Return these members as they are, with no rule for an error."""
        self._require(numbers, first=0)
        grid, coupling = self.grid.take(numbers), self.coupling.take(numbers)
        own = {name: members[list(numbers)] for name, members in self.parameters.items()}
        return replace(self, grid=grid, coupling=coupling, rule=ErrorRule("none"), parameters=own)

    def select(self, replicas: Numbers) -> "Ensemble":
        """Return the replicas with these numbers, and their mean as member 0."""
        if self.rule.kind != "replicas" or not len(replicas):
            raise PartonfitError(f"Select one or more members of a replica set; got {self!r}.")
        self._require(replicas, first=1)
        chosen = replace(self.take([0, *replicas]), rule=ErrorRule("replicas"))
        chosen.recentre()
        return chosen

    def recentre(self) -> None:
        """Set member 0, its αs and its parameters to the central values, in place."""
        grid, coupling = self.grid, self.coupling
        if grid.mixing is None:
            grid.values[:, :, 0] = self.central(np.moveaxis(grid.floored, 2, 0))
        else:
            grid.mixing[0] = self.central(grid.mixing)
        for by_member in (coupling.mz, coupling.values, *self.parameters.values()):
            by_member[0] = self.central(by_member)

    def combine(self, weights: np.ndarray, rule: ErrorRule) -> "Ensemble":
        """Return the ensemble whose members, and their αs, are `weights[new, old]` times these."""
        grid, coupling = self.grid.combine(weights), self.coupling.combine(weights)
        own = {name: weights @ members for name, members in self.parameters.items()}
        return replace(self, grid=grid, coupling=coupling, rule=rule, parameters=own)

    def _require(self, numbers: Numbers, first: int) -> None:
        if outside := [int(n) for n in numbers if not first <= n < len(self)]:
            raise PartonfitError(
                f"Choose members {first} to {len(self) - 1} of {self.name}, not {outside[0]}."
            )

    def differences(self, theory: TheorySettings) -> list[str]:
        """Say where the set's order, αs, masses or photon differ from those of `theory`."""
        stated = {
            "order (0 is LO)": (self.pto, theory.pto),
            "αs": (self.alphas(theory.qref)[0] if len(self.coupling.q) else None, theory.alphas),
            "mc": (self.masses[0], theory.mc),
            "mb": (self.masses[1], theory.mb),
            "mt": (self.masses[2] if theory.max_nf == 6 else None, theory.mt),
        }
        found = [
            f"{name} is {own:.4g} in the set and {other:.4g} in the theory"
            for name, (own, other) in stated.items()
            if own is not None and abs(own - other) > 1e-3 * other
        ]
        pids = self.grid.pids
        if theory.qed != bool(22 in pids and self.grid.values[..., pids.index(22)].any()):
            found.append(
                "the theory has QED, but the set has no photon"
                if theory.qed
                else "the set has a photon, but the theory has no QED"
            )
        return found


def shared_x(ensembles: Sequence[Ensemble], x: ArrayLike, q: float) -> np.ndarray:
    """Return the values of `x` that every set covers at `q`. Refuse if there is none."""
    points = np.asarray(x, dtype=float)
    for ensemble in ensembles:
        ensemble.require_inside(points.max(), q)
        points = points[ensemble.covers(points, q)]
    return points


def leaves_range(whole: np.ndarray, inside: np.ndarray) -> np.ndarray:
    """Tell which predictions change if the set is taken to be 0 outside its range."""
    return np.isfinite(whole) & ~(abs(whole - inside) <= OUTSIDE_SHARE * abs(whole))


def _scales(q: ArrayLike) -> np.ndarray:
    scales = np.asarray(q, dtype=float)
    if not (np.isfinite(scales) & (scales > 0)).all():
        raise PartonfitError("Q must be a positive number of GeV.")
    return scales
