"""Any PineAPPL grid's observable, with its PDF and scale errors."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from partonfit.api.sources import PdfSource, open_set
from partonfit.errors import PartonfitError, warn
from partonfit.pdfs.ensemble import Ensemble
from partonfit.qcd.flavours import PARTONS
from partonfit.qcd.settings import ORDERS
from partonfit.support.csvfile import write_csv
from partonfit.support.notebook import table_html
from partonfit.theory.sources.grids.grid import PartonicGrid, read_grid
from partonfit.theory.sources.grids.predict import (
    SEVEN_POINTS,
    contract_set,
    convolve_set,
    envelope,
    is_fk_table,
    varies_scales,
)

CORRELATION_X = np.geomspace(1e-5, 0.7, 98)
FLAVOURS = ("g", "u", "ubar", "d", "dbar", "s", "sbar", "c", "b")


@dataclass(frozen=True, eq=False)
class GridPrediction:
    """One entry for each bin, in the grid's own units."""

    observable: str
    """Its name, unit and order, as far as the grid states them."""
    edges: dict[str, np.ndarray]
    """The lower and upper edges of each variable."""
    members: np.ndarray
    """[member, bin]; NaN in a bin that needs the set outside its range."""
    pdf_error: np.ndarray
    scale_error: np.ndarray | None
    """[(down, up), bin]: the seven-point envelope, if the grid has the logarithms for it."""
    q: float
    """The scale in GeV of the PDFs in `correlations`."""
    correlations: np.ndarray
    """[bin, flavour, x] with xf, for `FLAVOURS` on `CORRELATION_X`; 0 outside the set's range."""
    from_fk_table: bool
    """Whether the file was an FK table, which holds one choice of scales."""

    @property
    def prediction(self) -> np.ndarray:
        """Member 0."""
        return self.members[0]

    @property
    def columns(self) -> dict[str, list[float]]:
        """The table. `rho_g` is the correlation with the gluon at the x where it is strongest."""
        columns = {"bin": np.arange(len(self.prediction)), **self.edges}
        columns |= {"prediction": self.prediction, "pdf_error": self.pdf_error}
        if self.scale_error is not None:
            columns |= {"scale_down": self.scale_error[0], "scale_up": self.scale_error[1]}
        if (self.pdf_error > 0).any():
            at = abs(self.correlations).argmax(axis=2, keepdims=True)
            strongest = np.take_along_axis(self.correlations, at, axis=2)[..., 0].round(2)
            columns |= {f"rho_{name}": rho for name, rho in zip(FLAVOURS, strongest.T, strict=True)}
        return {name: values.tolist() for name, values in columns.items()}

    def to_csv(self, path: str | Path) -> None:
        """Write the table as a CSV file."""
        columns = self.columns
        rows = zip(*columns.values(), strict=True)
        write_csv(Path(path), list(columns), rows, kind=("bin", "prediction", "pdf_error"))

    def _repr_html_(self) -> str:
        columns = self.columns
        return table_html(self.observable, list(columns), list(zip(*columns.values(), strict=True)))

    def correlations_to_csv(self, path: str | Path) -> None:
        """Write each bin's correlation with each parton at every x, as a CSV file."""
        rows = (
            (number, FLAVOURS[flavour], CORRELATION_X[x], self.q, rho)
            for (number, flavour, x), rho in np.ndenumerate(self.correlations)
        )
        write_csv(Path(path), ("bin", "flavour", "x", "q", "correlation"), rows)


def predict_grid(
    grid: str | Path, pdf: PdfSource, *, order: str | None = None, q: float | None = None
) -> GridPrediction:
    """Convolve a grid or an FK table with every member of a set.

    `order` keeps QCD up to LO, NLO or NNLO; without it every order in the grid counts,
    electroweak ones too. Correlations are with the PDFs at `q` GeV, by default 100.
    """
    table, ensemble = read_grid(Path(grid)), open_set(pdf)
    q = ensemble.high_q if q is None else q
    ensemble.require_inside(1, q)
    scale_error = None
    if from_fk_table := is_fk_table(table):
        if order is not None:
            raise PartonfitError(f"{grid} is an FK table, whose orders are summed. Give no order.")
        members, q0 = contract_set(table, ensemble)
        how = f"from an FK table, which evolves the set from {q0:.4g} GeV"
    else:
        pto = _pto(table, order)
        members = convolve_set(table, ensemble, pto, SEVEN_POINTS[:1])[0]
        if varies_scales(table):
            scale_error = envelope(convolve_set(table, ensemble.member(0), pto, SEVEN_POINTS)[:, 0])
        report_range(str(table.path), ensemble, members[0], scale_error)
        how = f"at {_order(table, pto)}, with the set's own evolution"

    name, unit = table.metadata.get("y_label") or "observable", table.metadata.get("y_unit")
    return GridPrediction(
        f"{name} in {unit or 'the units of the grid'}, {how}",
        {
            f"{table.metadata.get(f'x{i}_label') or f'x{i}'}_{side}": column
            for i, variable in enumerate(table.limits.transpose(1, 2, 0), 1)
            for side, column in zip(("min", "max"), variable, strict=True)
        },
        members,
        ensemble.error(members),
        scale_error,
        q,
        correlations(members, ensemble, q),
        from_fk_table,
    )


def correlations(members: np.ndarray, ensemble: Ensemble, q: float) -> np.ndarray:
    """Return `GridPrediction.correlations`."""
    covered = ensemble.covers(CORRELATION_X, q)
    xf = np.zeros((len(ensemble), len(FLAVOURS), len(CORRELATION_X)))
    xf[..., covered] = ensemble.xf(CORRELATION_X[covered], q)[:, list(map(PARTONS.index, FLAVOURS))]
    return ensemble.correlation(members, xf)


def _pto(grid: PartonicGrid, order: str | None) -> int | None:
    held = ORDERS[: grid.pto + 1]
    if order is not None and order.upper() not in held:
        raise PartonfitError(
            f"{grid.path} holds {', '.join(held)}, not {order}. Choose one of those."
        )
    return None if order is None else ORDERS.index(order.upper())


def _order(grid: PartonicGrid, pto: int | None) -> str:
    electroweak = pto is None and len({order.alpha for order in grid.orders}) > 1
    order = f"{'N' * (grid.pto if pto is None else pto)}LO QCD"
    return order + " with electroweak terms" * electroweak


def report_range(
    name: str, pdf: Ensemble, central: np.ndarray, scale_error: np.ndarray | None
) -> None:
    """Say which results are missing because they need the set outside its range."""
    lost = np.isnan(central)
    reason = f"{pdf.name} outside its range, {pdf.facts['range']}"
    if lost.all():
        raise PartonfitError(f"Every bin of {name} needs {reason}. Name another set.")
    if lost.any():
        warn(f"{lost.sum()} of {len(lost)} bins are NaN, as they need {reason}.")
    if scale_error is not None and (count := np.isnan(scale_error[0, ~lost]).sum()):
        warn(f"The scale errors of {count} bins are NaN, as the varied scales need {reason}.")
