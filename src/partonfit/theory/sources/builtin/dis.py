"""The built-in DIS theory: FK tables from measurements, with nothing to download."""

import functools
from collections.abc import Iterable, Sequence

import numpy as np

from partonfit.data import Measurement
from partonfit.errors import PartonfitError, warn
from partonfit.qcd.dis.kernels import GRID, kernels
from partonfit.qcd.dis.observable import Observable, Points
from partonfit.qcd.evolution import Evolution
from partonfit.qcd.flavours import EVOLUTION, PARTONS
from partonfit.qcd.settings import TheorySettings
from partonfit.support.cache import Arrays, cached
from partonfit.theory.cfactors import cfactor_files, read_cfactor
from partonfit.theory.fktable import FKTable, Kernel
from partonfit.theory.sources.builtin.catalogue import OPERANDS, Initial, Operand, Parton
from partonfit.theory.threads import on_all_cores


def has_observable(measurement: Measurement) -> bool:
    """Say whether the built-in theory can predict a dataset."""
    return measurement.name in OPERANDS


def check(datasets: Iterable[str]) -> None:
    """Refuse, in one message, all the datasets that have no built-in observable."""
    if unknown := [name for name in datasets if name not in OPERANDS]:
        raise PartonfitError(
            f"The built-in theory has no observable for {', '.join(unknown)}. Remove these "
            "datasets, give them an observable, or take their theory from FK tables or grids."
        )


def tables(measurements: Sequence[Measurement], settings: TheorySettings) -> list[FKTable]:
    """Return each dataset's table, on its kept points and with its C-factors."""
    check(m.name for m in measurements)

    def table(measurement: Measurement) -> FKTable:
        try:
            return _table(measurement, settings)
        except PartonfitError as error:
            raise PartonfitError(f"{measurement.name}: {error}") from error

    return on_all_cores("Computing DIS tables", [functools.partial(table, m) for m in measurements])


def kernel(operand: Operand, points: Points, settings: TheorySettings) -> Kernel:
    """Return one operand's weights of xf at Q0."""
    if isinstance(operand, Initial):
        x, node = np.unique(points.x, return_inverse=True)
        return Kernel(x, np.array([EVOLUTION.index(operand.name)]), np.eye(len(x))[node, None])
    inputs = (repr(operand), points.x, points.q2, points.y, settings)
    code = ["qcd/**/*.py", "qcd/arrays/*.npz", "theory/sources/builtin/dis.py"]
    return Kernel(**cached("dis", inputs, lambda: _evolved(operand, points, settings), code=code))


def points_of(measurement: Measurement, operand: Operand) -> Points:
    """Return a dataset's kinematics. NMC lists the x of its cross sections as `xraw`."""
    values = dict(measurement.kinematics)
    values["x"] = values.get("xraw", values["x"])
    if not (isinstance(operand, Observable) and operand.needs_y):
        values["y"] = np.zeros(measurement.ndata)
    return Points(*(values[name][: measurement.ndata] for name in ("x", "Q2", "y")))


def _table(measurement: Measurement, settings: TheorySettings) -> FKTable:
    operands = []
    for number, operand in enumerate(OPERANDS[measurement.name]):
        plain = kernel(operand, points_of(measurement, operand), settings)
        factors = _cfactors(measurement, number, settings)[:, None, None]
        operands.append(Kernel(plain.x, plain.flavours, plain.weights * factors))
    return FKTable(tuple(operands), "RATIO" if len(operands) == 2 else "NULL")


def _cfactors(measurement: Measurement, operand: int, settings: TheorySettings) -> np.ndarray:
    """Return [point]: the product of a dataset's C-factors, which `nnpdf-data` must hold."""
    product = np.ones(measurement.ndata)
    for label in measurement.cfac:
        names = measurement.recipe.operands[operand] if measurement.recipe else [measurement.name]
        files = [file for name in names for file in cfactor_files(None, name, [label])]
        if missing := [file.name for file in files if not file.is_file()]:
            raise PartonfitError(
                f"nnpdf-data has no {', '.join(missing)}. Remove {label} from cfac, or use a "
                "theory folder that holds this C-factor."
            )
        if label == "MAS" and settings.pto < 2:
            warn(f"{measurement.name}: the C-factor MAS is an NNLO term, and is left out.")
            continue
        product *= np.concatenate([read_cfactor(file) for file in files])[measurement.index]
    return product


@functools.lru_cache(maxsize=1)
def _evolution(settings: TheorySettings) -> Evolution:
    return Evolution(settings, GRID)


def _evolved(operand: Observable | Parton, points: Points, settings: TheorySettings) -> Arrays:
    evolution, q = _evolution(settings), np.sqrt(points.q2)
    if isinstance(operand, Parton):
        at_q = np.zeros((len(q), len(PARTONS), len(GRID)))
        at_q[:, PARTONS.index(operand.name)] = GRID.matrix(points.x)
        weights = evolution.pull_back(at_q, q)
    else:
        weights = np.zeros((len(q), len(EVOLUTION), len(GRID)))
        for nf, at_q in kernels(operand, points, settings, GRID).items():
            used = at_q.any(axis=(1, 2))
            weights[used] += evolution.pull_back(at_q[used], q[used], nf)
    flavours = np.asarray(evolution.channels)
    return {"x": GRID.nodes, "flavours": flavours, "weights": weights[:, flavours]}
