"""Any PineAPPL grid's observable, with its PDF and scale errors."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from partonfit.api.sources import PdfSource, open_set
from partonfit.csvfile import write_csv
from partonfit.errors import PartonfitError
from partonfit.pdfs.ensemble import Ensemble
from partonfit.qcd.flavours import PARTONS
from partonfit.qcd.settings import ORDERS
from partonfit.theory.grids import Grid, read_grid
from partonfit.theory.grids_predict import SEVEN_POINTS, convolve, varies_scales

CORRELATION_X = np.geomspace(1e-5, 0.7, 98)
FLAVOURS = ("g", "u", "ubar", "d", "dbar", "s", "sbar", "c", "b")
_CHUNK = 128  # Members convolved at a time.


@dataclass(frozen=True, eq=False)
class GridPrediction:
    """One entry for each bin, in the grid's own units."""

    observable: str
    """Its name, unit and order, as far as the grid states them."""
    edges: dict[str, np.ndarray]
    """The lower and upper edges of each variable."""
    members: np.ndarray
    """[member, bin]"""
    pdf_error: np.ndarray
    scale_error: np.ndarray | None
    """[(down, up), bin]: the seven-point envelope, if the grid has the logarithms for it."""
    q: float
    """The scale in GeV of the PDFs in `correlations`."""
    correlations: np.ndarray
    """[bin, flavour, x] with xf, for `FLAVOURS` on `CORRELATION_X`."""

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
        if self.pdf_error.any():
            at = abs(self.correlations).argmax(axis=2, keepdims=True)
            strongest = np.take_along_axis(self.correlations, at, axis=2)[..., 0].round(2)
            columns |= {f"rho_{name}": rho for name, rho in zip(FLAVOURS, strongest.T, strict=True)}
        return {name: values.tolist() for name, values in columns.items()}

    def to_csv(self, path: str | Path) -> None:
        columns = self.columns
        write_csv(Path(path), list(columns), zip(*columns.values(), strict=True))

    def correlations_to_csv(self, path: str | Path) -> None:
        rows = (
            (number, FLAVOURS[flavour], CORRELATION_X[x], self.q, rho)
            for (number, flavour, x), rho in np.ndenumerate(self.correlations)
        )
        write_csv(Path(path), ("bin", "flavour", "x", "q", "correlation"), rows)


def predict_grid(
    grid: str | Path, pdf: PdfSource, *, order: str | None = None, q: float = 100.0
) -> GridPrediction:
    """Convolve a grid with every member of a set.

    `order` keeps QCD up to LO, NLO or NNLO; without it every order in the grid counts,
    electroweak ones too. Correlations are with the PDFs at `q` GeV.
    """
    table = read_grid(Path(grid))
    held = ORDERS[: table.pto + 1]
    if order is not None and order.upper() not in held:
        raise PartonfitError(f"{grid} holds {', '.join(held)}, not {order}. Choose one of those.")
    pto = None if order is None else ORDERS.index(order.upper())
    ensemble = open_set(pdf)
    xf = ensemble.xf(CORRELATION_X, q)[:, [PARTONS.index(name) for name in FLAVOURS]]

    def values(part: Ensemble, scales: tuple[tuple[float, float], ...]) -> np.ndarray:
        return convolve(table, part.xf, part.alphas, pto=pto, scales=scales)

    chunks = np.split(np.arange(len(ensemble)), range(_CHUNK, len(ensemble), _CHUNK))
    members = np.vstack([values(ensemble.take(chunk), SEVEN_POINTS[:1])[0] for chunk in chunks])
    scale_error = None
    if varies_scales(table):
        shifts = values(ensemble.member(0), SEVEN_POINTS)[:, 0] - members[0]
        scale_error = abs(np.stack([shifts.min(axis=0), shifts.max(axis=0)]))
    return GridPrediction(
        _observable(table, pto),
        {
            f"{table.metadata.get(f'x{i}_label') or f'x{i}'}_{side}": column
            for i, variable in enumerate(table.limits.transpose(1, 2, 0), 1)
            for side, column in zip(("min", "max"), variable, strict=True)
        },
        members,
        ensemble.error(members),
        scale_error,
        q,
        ensemble.correlation(members, xf),
    )


def _observable(grid: Grid, pto: int | None) -> str:
    name, unit = grid.metadata.get("y_label") or "observable", grid.metadata.get("y_unit")
    electroweak = pto is None and len({order.alpha for order in grid.orders}) > 1
    order = f"{'N' * (grid.pto if pto is None else pto)}LO QCD"
    order += " with electroweak terms" * electroweak
    return f"{name} in {unit or 'the units of the grid'}, at {order}"
