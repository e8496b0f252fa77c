"""What a card can say about datasets and cuts."""

import os
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    NonNegativeFloat,
    PlainSerializer,
    PositiveFloat,
    StrictInt,
    field_validator,
    model_serializer,
    model_validator,
)

from partonfit.data.expressions import parse
from partonfit.data.measurement import Measurement
from partonfit.data.names import lookup, package_folder
from partonfit.data.roles import parse_role
from partonfit.support.schema import Settings


def _parses(expression: str) -> str:
    parse(expression)
    return expression


Expression = Annotated[str, AfterValidator(_parses)]

T = TypeVar("T")


def listed(value: T | tuple[T, ...] | None) -> tuple[T, ...]:
    """Return the entries of a key that takes one or a list."""
    return value if isinstance(value, tuple) else () if value is None else (value,)


def _as_pairs(value: Any) -> Any:
    return [(str(k), str(v)) for k, v in value.items()] if isinstance(value, dict) else value


def _as_list(value: Any) -> Any:
    """Take one entry for a list of one, and a file's name for `{path: name}`."""
    entries = value if isinstance(value, list | tuple) else [] if value is None else [value]
    return [{"path": entry} if isinstance(entry, str | Path) else entry for entry in entries]


Pairs = Annotated[tuple[tuple[str, str], ...], BeforeValidator(_as_pairs), PlainSerializer(dict)]
"""A mapping, held so that the settings stay hashable."""
Choices = StrictInt | str | tuple[StrictInt | str, ...] | None


class TableSpec(Settings):
    """A further table that belongs to a dataset. A bare name stands for `{path: name}`."""

    path: Path | None = None
    """Its file or HEPData record; by default the dataset's."""
    table: Choices = None
    """Its name or number in the record, or a list with one for each of the dataset's tables."""
    column: Choices = None
    """Its column of values, if it has several."""

    @model_validator(mode="after")
    def _located(self) -> "TableSpec":
        if self.path is None and self.table is None and self.column is None:
            raise ValueError("give its path, or its table in the dataset's record")
        return self


class MatrixSpec(TableSpec):
    """A covariance or correlation matrix: a HEPData table, an xFitter file or rows of numbers."""

    of: str | tuple[str, ...] | None = None
    """The labels of the uncertainties that it stands for. A covariance replaces them, and a
    correlation matrix correlates their sum in quadrature."""
    scale: PositiveFloat | None = None
    """A factor that takes a covariance to the square of the units of the table's values."""


Matrices = Annotated[tuple[MatrixSpec, ...], BeforeValidator(_as_list), Field(max_length=100)]
TABLE_KEYS = (
    *("table", "column", "variables", "errors", "asymmetric", "covariance", "correlation"),
    *("normalised", "scale", "kfactor_tables"),
)


class DatasetSpec(Settings):
    """One dataset of a fit. A bare name stands for `{dataset: name}`."""

    dataset: str = Field(max_length=200)
    """A name from `partonfit data list`, or with `path` a name of your own. NNPDF's old names
    are translated."""
    variant: str | tuple[str, ...] | None = None
    """Which of the dataset's variants to load. Those of a list are applied in turn."""
    process: str | None = Field(None, min_length=1, max_length=200)
    """Its class of process, such as `TOP` or `DIS NC`. Datasets of one class share their
    renormalisation scale in `theory_errors`. By default it comes from the metadata or the
    `observable`, and any other table is a class of its own."""
    cfac: tuple[Annotated[str, Field(pattern=r"^\w+$")], ...] = ()
    """Labels of the C-factors that multiply its FK tables."""
    weight: PositiveFloat = 1.0
    """A factor on its χ²."""
    frac: float | None = Field(None, ge=0, le=1)
    """Its training fraction under per-point masks; the method's if absent."""
    cut: Expression | None = None
    """A further condition that its points must meet, such as `x > 0.1`."""
    path: Path | None = None
    """Your own data: a CSV table, a HEPData table or record, an xFitter data file, or a folder in
    the commondata format."""
    table: Choices = None
    """The name or number of a table of the HEPData record. Those of a list are joined in turn."""
    column: Choices = None
    """The table's column of values, if it has several: its number from 1, its heading or the
    value of a qualifier. Those of a list are joined in turn."""
    variables: Pairs = ()
    """New names for the table's variables, as in `{XBJ: x}`. The name `kfactor` makes one a factor
    on the theory."""
    errors: Pairs = ()
    """How the table's uncertainties are correlated, by label: `stat`, `uncorr`, `corr`,
    `shared NAME` or `skip`, perhaps followed by `mult` or `add`. `*` stands for any text."""
    asymmetric: Literal["average", "largest", "shifted", "separate"] | None = None
    """How the table's asymmetric uncertainties are made symmetric; by default `average`."""
    covariance: Matrices = ()
    """A covariance matrix of the table's points, or a list of them."""
    correlation: Matrices = ()
    """A correlation matrix of some of the table's uncertainties, or a list of them."""
    normalised: bool = False
    """The table is a distribution divided by its integral. So is its `grid` then, and the last bin
    is left out as redundant."""
    scale: PositiveFloat | None = None
    """A factor on the table's values and uncertainties, for other units."""
    kfactor_tables: Annotated[tuple[TableSpec, ...], BeforeValidator(_as_list)] = ()
    """HEPData tables of factors on the theory, such as non-perturbative corrections."""
    projection: str | None = None
    """A PDF set whose predictions replace the central values."""

    @property
    def variants(self) -> tuple[str, ...]:
        """The variants to apply, in order."""
        return (self.variant,) if isinstance(self.variant, str) else self.variant or ()

    @property
    def is_table(self) -> bool:
        """Whether its `path` holds a table of any format, and not commondata."""
        return self.path is not None and not os.path.isfile(self.path / "metadata.yaml")  # noqa: PTH113 (Path.is_file can raise)

    @property
    def has_kfactors(self) -> bool:
        """Whether the card gives factors on its theory."""
        return bool(self.kfactor_tables)

    def classified(self, measurement: Measurement) -> Measurement:
        """Return the dataset with its process set, by a subclass that knows its observable."""
        return measurement

    @model_validator(mode="before")
    @classmethod
    def _present_name(cls, value: Any) -> Any:
        if isinstance(value, str):
            value = {"dataset": value}
        name = value.get("dataset") if isinstance(value, dict) else None
        if isinstance(name, str) and not value.get("path") and (found := lookup(name)):
            return value | {"dataset": found[0], "variant": value.get("variant") or found[1]}
        return value

    @field_validator("process")
    @classmethod
    def _as_in_catalogue(cls, process: str | None) -> str | None:
        """Spell `dis_nc` as `DIS NC`, so that it joins the packaged datasets of that class."""
        return process and " ".join(process.upper().replace("_", " ").split())

    @model_serializer(mode="wrap")
    def _without_idle_keys(self, dump: Callable[[Any], dict[str, Any]]) -> dict[str, Any]:
        """A packaged dataset cannot use the keys of a table, so a saved card leaves them out."""
        return {k: v for k, v in dump(self).items() if self.path or k not in TABLE_KEYS}

    @field_validator("errors")
    @classmethod
    def _roles(cls, pairs: tuple[tuple[str, str], ...]) -> tuple[tuple[str, str], ...]:
        for _, text in pairs:
            parse_role(text)
        return pairs

    @model_validator(mode="after")
    def _keys_of_tables(self) -> "DatasetSpec":
        given = [key for key in TABLE_KEYS if getattr(self, key) not in (None, (), False)]
        if given and not self.is_table:
            raise ValueError(f"{given[0]} needs a CSV, HEPData or xFitter table as the path")
        if any(matrix.scale or matrix.of == () for matrix in self.correlation):
            raise ValueError("a correlation matrix has no scale, and is `of` some uncertainties")
        return self

    @model_validator(mode="after")
    def _plain_name(self) -> "DatasetSpec":
        if self.path and not re.fullmatch(r"[\w.+-]+", self.dataset):
            raise ValueError("a dataset's name may hold only letters, digits and _ . + -")
        return self


class CutRule(Settings):
    """A condition that points must meet. It acts on the dataset or the process type it names."""

    rule: Expression
    """An expression in the kinematic variables, `idat` (the point's index from 0),
    `central_value`, `q2min`, `w2min` and `max_tau`."""
    dataset: str | None = None
    """The dataset to act on, in any of its variants."""
    process_type: str | None = None
    """The process type to act on. `DIS` and `DIS_ALL` stand for all that start with `DIS`."""
    local_variables: Annotated[
        tuple[tuple[str, Expression], ...], BeforeValidator(_as_pairs), PlainSerializer(dict)
    ] = ()
    """Names for expressions that the rule uses, as a mapping, evaluated in order."""
    order: str | None = Field(None, pattern=r"^(N*|N\d)LO[-+!]?$")
    """Act only at this order: `NNLO`, or `NNLO+` (and above), `NNLO-` (below), `NNLO!` (others)."""
    scheme: str | None = None
    """Act only in this heavy-quark scheme: `massless`, `fonll`, or a name such as `FONLL-C`."""
    fitted_charm: bool | None = None
    """Act only if charm is, or is not, fitted."""
    reason: str = ""
    """Why the points are cut."""

    @model_validator(mode="after")
    def _has_target(self) -> "CutRule":
        if self.dataset is None and self.process_type is None:
            raise ValueError("a rule needs a dataset or a process_type")
        return self


def theory_card_path(number: int) -> Path:
    """Return where `nnpdf-data` would keep the card of one of NNPDF's theories."""
    return package_folder() / "theory_cards" / f"{number}.yaml"


def _nnpdf_theory(number: int) -> int:
    if not theory_card_path(number).is_file():
        raise ValueError(f"NNPDF has no theory {number}")
    return number


class CutSettings(Settings):
    """Which points enter. The defaults are NNPDF's."""

    q2min: NonNegativeFloat = 3.49
    """DIS points need Q² above this, in GeV²."""
    w2min: NonNegativeFloat = 12.5
    """DIS points need Q²(1 − x)/x above this, in GeV²."""
    max_tau: PositiveFloat = 0.08
    """Fixed-target Drell-Yan cross sections need M²/s at most this."""
    standard: bool = True
    """Apply the standard rules, which include the three cuts above. Without them, those three keys
    act only where your own rules use them."""
    exempt: tuple[str, ...] = ()
    """Datasets freed from the standard rules that name them. Rules on process types remain."""
    rules: tuple[CutRule, ...] = ()
    """Further rules."""
    theories: tuple[Annotated[int, Field(lt=10**12, ge=0), AfterValidator(_nnpdf_theory)], ...] = (
        Field((), max_length=100)
    )
    """NNPDF's numbers of theories. A point must pass the rules under each of them, in place of the
    card's own theory, so that fits at several orders have the same points."""
