"""What a Lagrange scan can vary: a PDF at one point, a parameter, or a bin of a grid."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from partonfit.errors import PartonfitError, suggestion
from partonfit.pdfs.ensemble import FLAVOURS, Ensemble
from partonfit.qcd.evolution import Evolution
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.xgrid import covering
from partonfit.theory.assembly import trimmed
from partonfit.theory.fktable import FKTable, Kernel
from partonfit.theory.sources.grids.grid import grid_name
from partonfit.theory.sources.grids.tables import kernel_of, summary_of

_PDF_VALUE = re.compile(r"(-?\w+)\s*[,(]\s*([^,\s]+)\s*,\s*([^,\s)]+)\s*\)?")
_GRID_BIN = re.compile(r"(.+\.pineappl(?:\.lz4)?)(?::(\d{1,6}))?")


@dataclass(frozen=True)
class Scanned:
    label: str
    """Its name on the page; for a parameter, that parameter's."""
    table: Callable[[TheorySettings], FKTable] | None = None
    """What predicts it under a theory, unless it is a parameter."""


def _pdf_table(weights: np.ndarray, x: float, q: float, settings: TheorySettings) -> FKTable:
    nodes = covering(x)
    operator = np.tensordot(weights, Evolution(settings, nodes).operator(q, x=[x]), 1)
    return FKTable((trimmed(Kernel(nodes.nodes, np.arange(14), operator), np.arange(1)),))


def _grid_table(path: Path, number: int, settings: TheorySettings) -> FKTable:
    return FKTable((trimmed(kernel_of(path, settings), np.array([number])),))


def _pdf_value(flavour: str, x: str, q: str, ensemble: Ensemble) -> Scanned:
    key = int(flavour) if flavour.lstrip("-").isdecimal() else flavour
    try:
        point = float(x), float(q)
    except ValueError:
        raise PartonfitError(f"In a scan of {flavour}, give x and Q as numbers.") from None
    ensemble.xf(*point, key)  # It explains an unknown flavour, and an impossible point.
    ensemble.require_inside(*point)
    label = f"x{flavour}({point[0]:g}, {point[1]:g} GeV)"
    return Scanned(label, partial(_pdf_table, FLAVOURS[key], *point))


def _grid_bin(path: Path, number: str | None) -> Scanned:
    if not path.is_file():
        raise PartonfitError(f"There is no grid {path}.")
    bins = len(summary_of(path)["limits"])
    if (number is None and bins > 1) or int(number or 0) >= bins:
        raise PartonfitError(f"Name one of the bins 0 to {bins - 1}, as in {path}:0.")
    label = grid_name(path) + f", bin {number}" * (bins > 1)
    return Scanned(label, partial(_grid_table, path, int(number or 0)))


def parse_scanned(text: str, ensemble: Ensemble, parameters: Sequence[str]) -> Scanned:
    """Read `g,0.01,100`, the name of one of the fit's `parameters`, or `GRID:BIN`."""
    if (text := text.strip()) in parameters:
        return Scanned(text)
    if found := _GRID_BIN.fullmatch(text):
        return _grid_bin(Path(found[1]), found[2])
    if found := _PDF_VALUE.fullmatch(text):
        return _pdf_value(found[1], found[2], found[3], ensemble)
    known = f" The run's parameters are {', '.join(parameters)}." * bool(parameters)
    raise PartonfitError(
        f"Cannot scan {text!r}. Give a flavour, x and Q, as in g,0.01,100, a fitted parameter, or "
        f"a PineAPPL grid and its bin, as in higgs.pineappl.lz4:0."
        + (suggestion(text, parameters) or known)
    )
