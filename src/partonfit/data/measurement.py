"""One dataset: its points, their uncertainties and the recipe for their theory."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate

import numpy as np

MAX_POINTS = 50_000
UNCORRELATED = ("UNCORR", "THEORYUNCORR")
WITHIN_DATASET = ("CORR", "THEORYCORR")
_LIKE_A_TYPE = re.compile(
    r"(THEORY)?(U?N|NON|NOT?|FULLY?)?CO+R+(EL\w*)?|\w*UNCOR\w*|SKIP\w*"
    r"|NONE|TRUE|FALSE|ADD|MULT|INDEPENDENT|DIAGONAL"
)


def names_a_type(name: str) -> bool:
    """Say whether the name of a shared source reads like a kind of uncertainty instead.

    Taken as a name, `UNCORRELATED` would correlate every point.
    """
    return bool(_LIKE_A_TYPE.fullmatch(re.sub(r"[\W_]", "", name.upper())))


def unphysical_point(kinematics: Mapping[str, np.ndarray]) -> tuple[int, str] | None:
    """Find the first DIS point that cannot exist, which the cuts would drop without a word."""
    if not {"x", "Q2"} <= kinematics.keys():
        return None
    x, q2 = kinematics["x"], kinematics["Q2"]
    if (physical := (x > 0) & (x <= 1) & (q2 > 0)).all():
        return None
    i = int(physical.argmin())
    return i, f"x = {x[i]:g} and Q2 = {q2[i]:g}, but DIS needs 0 < x ≤ 1 and Q2 > 0"


@dataclass(frozen=True)
class Recipe:
    """How named FK tables combine into the predictions for a dataset's uncut points."""

    operands: tuple[tuple[str, ...], ...]
    """The tables of each operand, stacked along the bin axis."""
    operation: str = "NULL"
    shifts: Mapping[str, int] = field(default_factory=dict)
    """How many points to skip before a table."""
    normalisations: Mapping[str, float] = field(default_factory=dict)
    conversion: float = 1.0
    """A factor on every table."""

    @property
    def tables(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for operand in self.operands for name in operand))


@dataclass(frozen=True, eq=False)
class Measurement:
    """The kept points of one dataset. Its arrays are read-only."""

    name: str
    central: np.ndarray
    """[point]"""
    stat: np.ndarray
    """[point]"""
    systematics: np.ndarray
    """[point, source]: signed and absolute, the multiplicative ones too."""
    source_names: np.ndarray
    """[source]"""
    multiplicative: np.ndarray
    """[source]: whether the uncertainty scales with the central value."""
    correlation: np.ndarray
    """[source]: one of `UNCORRELATED` or `WITHIN_DATASET`, or a name that datasets share."""
    kinematics: Mapping[str, np.ndarray]
    """[point] for each variable, at the middle of the bin."""
    index: np.ndarray
    """[point]: positions before cuts, from 0."""
    size: int
    """The number of points before cuts."""
    variant: str | None = None
    """The variant that was loaded. Several are joined by commas."""
    experiment: str = ""
    process: str = ""
    """The broad class by which datasets are grouped, such as `DIS NC`."""
    process_type: str = ""
    """The finer class that cut rules name, such as `DIS_NC_CHARM`."""
    description: str = ""
    recipe: Recipe | None = None
    cfac: tuple[str, ...] = ()
    weight: float = 1.0
    frac: float | None = None
    edges: np.ndarray | None = None
    """[point], with a field (low, high) for each variable that a user's table gives in bins."""
    kfactors: np.ndarray | None = None
    """[point]: the factors on the theory that a user's table gives."""

    def __post_init__(self) -> None:
        for value in (*vars(self).values(), *self.kinematics.values()):
            if isinstance(value, np.ndarray):
                value.flags.writeable = False

    @property
    def ndata(self) -> int:
        return len(self.central)

    @property
    def is_dis(self) -> bool:
        return self.process_type.startswith("DIS")

    @property
    def total_error(self) -> np.ndarray:
        """[point]: every uncertainty in quadrature, without the weight."""
        return np.sqrt(self.stat**2 + (self.systematics**2).sum(axis=1))

    @property
    def bins(self) -> dict[str, np.ndarray]:
        """[point, (low, high)] for each variable that has `edges`."""
        edges = self.edges
        return {} if edges is None else {name: edges[name] for name in edges.dtype.names or ()}

    def select(self, keep: np.ndarray) -> "Measurement":
        """Return the points that a mask over the present ones keeps."""
        return replace(
            self,
            central=self.central[keep],
            stat=self.stat[keep],
            systematics=self.systematics[keep],
            kinematics={name: values[keep] for name, values in self.kinematics.items()},
            index=self.index[keep],
            edges=None if self.edges is None else self.edges[keep],
            kfactors=None if self.kfactors is None else self.kfactors[keep],
        )

    def systematics_at(self, values: np.ndarray) -> np.ndarray:
        """Return [point, source] with the multiplicative ones rescaled to `values`.

        A point measured as zero has no relative uncertainty, and keeps its absolute one.
        """
        ratio = np.divide(values, self.central, out=np.ones(self.ndata), where=self.central != 0)
        return self.systematics * np.where(self.multiplicative, ratio[:, None], 1.0)

    def with_central(self, values: np.ndarray) -> "Measurement":
        """Return the same experiment, had it measured `values`."""
        values = np.array(values, dtype=float)
        return replace(self, central=values, systematics=self.systematics_at(values))


def central_values(measurements: Sequence[Measurement]) -> np.ndarray:
    """Return [point] over all the measurements, in order."""
    return np.concatenate([m.central for m in measurements])


def unweighted(measurements: Sequence[Measurement]) -> tuple[Measurement, ...]:
    """Return the measurements without their weights, as the experimental χ² needs them."""
    return tuple(replace(m, weight=1.0) for m in measurements)


def slices(measurements: Sequence[Measurement]) -> dict[str, slice]:
    """Say where each dataset lies on the joined point axis."""
    ends = accumulate(m.ndata for m in measurements)
    return {m.name: slice(end - m.ndata, end) for m, end in zip(measurements, ends, strict=True)}
