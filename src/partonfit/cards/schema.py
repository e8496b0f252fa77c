"""The card: everything that defines a fit."""

import os
import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    Discriminator,
    Field,
    PositiveFloat,
    Tag,
    ValidationInfo,
    field_validator,
    model_validator,
)

from partonfit.cards.drell_yan import DrellYanSettings
from partonfit.cards.hyperparameters import HyperparameterSettings
from partonfit.cards.studies import ClosureSettings, HyperoptSettings
from partonfit.cards.theory_errors import TheoryErrors
from partonfit.data import CutSettings, DatasetSpec, SamplingSettings
from partonfit.data.names import resolve
from partonfit.data.settings import Expression
from partonfit.errors import PartonfitError
from partonfit.methods.pairings import objection
from partonfit.methods.settings import ConstraintSettings, MethodSettings, ReplicaSettings
from partonfit.models.settings import ModelSettings, NeuralSettings
from partonfit.pdfs.info import MAX_SET_INDEX
from partonfit.qcd.settings import FITTABLE, TheorySettings
from partonfit.support.schema import Settings
from partonfit.theory.custom import Dataset
from partonfit.theory.parameters.settings import (
    MAX_PARAMETERS,
    ParameterSettings,
    TheorySettingParameter,
)
from partonfit.theory.sources.folders.build import buildable
from partonfit.theory.sources.folders.folder import theory_card

MAX_DATASETS = 1000
ALPHAS_RANGE = (0.108, 0.128)
_WIDEST = 2.0
_RESERVED = ("fitted", "held_out", "pdf")
"""A closure test lists its results under these names, beside those of the parameters."""
STORED = "stored"
"""The context in which a finished job's card is read: the files that it names may be gone."""


class FolderTheory(Settings):
    """FK tables from a theory folder, which fixes every setting of the theory."""

    id: int | None = Field(None, ge=0)
    """NNPDF's number for the theory. The folder `theory_<id>` is sought on the search path."""
    path: Path | None = None
    """The folder itself. One that `partonfit theory build` made needs no `id`."""

    @model_validator(mode="after")
    def _located(self) -> "FolderTheory":
        if self.id is None and self.path is None:
            raise ValueError("give the theory's id or path")
        return self


class GridTheory(TheorySettings):
    """PineAPPL grids, evolved once and cached. It takes every key of the built-in theory, or
    an `id` whose NNPDF theory card supplies those left out."""

    grids: Path
    """The folder of grids."""
    cfactors: Path | None = None
    """A folder of C-factor files; by default, a `cfactor/` among or beside the grids."""
    scheme: Literal["massless", "fonll"] = "fonll"
    """The heavy-quark scheme that the DIS grids were computed in, on which cuts depend."""

    @model_validator(mode="before")
    @classmethod
    def _settings_of_id(cls, value: Any) -> Any:
        if not isinstance(value, dict) or not isinstance(value.get("id"), int):
            return value
        try:
            defaults = buildable(theory_card(value["id"])).model_dump()
        except PartonfitError as error:
            raise ValueError(error) from error
        return defaults | {key: item for key, item in value.items() if key != "id"}

    @property
    def settings(self) -> TheorySettings:
        return TheorySettings(**self.model_dump(exclude={"grids", "cfactors"}))


class OtherTables(Settings):
    """A theory folder, whose settings must be the card's, or grids, which take them."""

    id: int | None = Field(None, ge=0)
    """NNPDF's number for a theory folder."""
    path: Path | None = None
    """A theory folder."""
    grids: Path | None = None
    """A folder of PineAPPL grids."""
    cfactors: Path | None = None
    """A folder of C-factor files for the grids."""

    @model_validator(mode="after")
    def _one_source(self) -> "OtherTables":
        if (self.id is None and self.path is None) == (self.grids is None):
            raise ValueError("give either a theory folder's id or path, or grids")
        if self.cfactors and not self.grids:
            raise ValueError("cfactors goes with grids")
        return self


class MixedTheory(TheorySettings):
    """The built-in theory for the datasets that it has, and other tables for the rest. It takes
    every key of the built-in theory."""

    rest: OtherTables | None
    """Where the other datasets' tables come from."""

    @property
    def settings(self) -> TheorySettings:
        return TheorySettings(**self.model_dump(exclude={"rest"}))


def theory_source(block: Any) -> str:
    """Tell from its keys which source a `theory` block names."""
    keys = dict(block) if isinstance(block, dict | Settings) else {}
    if "rest" in keys:
        return "<mixed>"
    return (
        "<grids>" if "grids" in keys else "<folder>" if {"id", "path"} & set(keys) else "<built-in>"
    )


TheoryBlock = Annotated[
    Annotated[TheorySettings, Tag("<built-in>")]
    | Annotated[FolderTheory, Tag("<folder>")]
    | Annotated[GridTheory, Tag("<grids>")]
    | Annotated[MixedTheory, Tag("<mixed>")],
    Discriminator(theory_source),
]


def _present_name(name: str) -> str:
    try:
        return resolve(name)[0]
    except PartonfitError as error:
        raise ValueError(error) from error


class ConstraintEntry(ConstraintSettings):
    """One positivity or integrability observable."""

    dataset: Annotated[str, AfterValidator(_present_name)]
    """A name from `partonfit data list` that starts with `NNPDF_POS` or `NNPDF_INTEG`."""
    cut: Expression | None = None
    """A condition that its points must meet, such as `x > 0.1`."""

    @property
    def spec(self) -> DatasetSpec:
        """The dataset that holds its points."""
        return DatasetSpec(dataset=self.dataset, cut=self.cut)


def _measured(spec: Dataset, info: ValidationInfo) -> Dataset:
    if spec.path and info.context != STORED and not os.path.exists(spec.path):  # noqa: PTH110 (it can raise)
        raise ValueError(f"there is no {spec.path}")
    if (spec.dataset if spec.path else _present_name(spec.dataset)).startswith("NNPDF"):
        raise ValueError(f"{spec.dataset} has no data; list it under positivity or integrability")
    return spec


class Card(Settings):
    """A fit, with `extends`, `add` and `remove` resolved and every default filled in."""

    description: str = ""
    """A line for the report and the LHAPDF set."""
    authors: str | None = None
    """The `Authors` of the LHAPDF set."""
    set_index: int | None = Field(None, ge=1, le=MAX_SET_INDEX)
    """The `SetIndex` of the LHAPDF set, by which programs such as MadGraph ask for it."""
    data: tuple[Annotated[Dataset, AfterValidator(_measured)], ...] = Field(max_length=MAX_DATASETS)
    """The datasets. This replaces the inherited list."""
    cuts: CutSettings = CutSettings()
    """Which points enter."""
    theory: TheoryBlock = TheorySettings()
    """The built-in theory's settings, `{id: ...}` for a theory folder, or `{grids: ...}`.
    With `rest`, the built-in theory leaves the other datasets to a folder or grids."""
    drell_yan: DrellYanSettings = DrellYanSettings()
    """K-factors or theory errors for the built-in Drell-Yan."""
    theory_errors: TheoryErrors | None = None
    """3, 7 or 9: add that covariance of scale variations, in sampling and in fitting."""
    fit_alphas: bool | tuple[PositiveFloat, PositiveFloat] = False
    """Short for `parameters: {alphas: {range: [low, high]}}`. `true` is `[0.108, 0.128]`."""
    parameters: dict[str, ParameterSettings] = Field(
        default_factory=dict, max_length=MAX_PARAMETERS
    )
    """Theory parameters to fit with the PDFs, by name. `null` takes out an inherited one."""
    t0: str | None = None
    """The PDF set whose predictions scale the multiplicative uncertainties. Without one, quick
    fits are iterated until those predictions are stable."""
    sampling: SamplingSettings = SamplingSettings()
    """How pseudodata are drawn."""
    positivity: tuple[ConstraintEntry, ...] = ()
    """Observables that must not be negative."""
    integrability: tuple[ConstraintEntry, ...] = ()
    """Observables that must vanish at small x."""
    model: ModelSettings = NeuralSettings()
    """The parametrisation of the PDFs."""
    method: MethodSettings = ReplicaSettings()
    """How the parameters and their uncertainty are found."""
    hyperparameters: HyperparameterSettings | None = None
    """Vary the network and its training from replica to replica, over the best trials of a scan."""
    seed: int = Field(1, ge=0, lt=2**32)
    """The seed of every random number."""
    closure: ClosureSettings | None = None
    """A closure test, for `partonfit closure`. `fit` refuses such a card."""
    hyperopt: HyperoptSettings | None = None
    """A scan, for `partonfit hyperopt`."""

    @field_validator("data", "positivity", "integrability")
    @classmethod
    def _well_listed(cls, entries: tuple[Any, ...], info: Any) -> tuple[Any, ...]:
        names = Counter(entry.dataset for entry in entries)
        prefix = {"positivity": "NNPDF_POS", "integrability": "NNPDF_INTEG"}.get(
            info.field_name, ""
        )
        if twice := [name for name, count in names.items() if count > 1]:
            raise ValueError(f"named twice: {', '.join(twice)}. To change one, `remove` it as well")
        if strangers := [name for name in names if not name.startswith(prefix)]:
            raise ValueError(f"takes only {prefix}_... datasets, not {', '.join(strangers)}")
        if not names and not prefix:
            raise ValueError("name at least one dataset")
        return entries

    @property
    def free_parameters(self) -> dict[str, ParameterSettings]:
        """The `parameters`, with the one that `fit_alphas` stands for."""
        if not self.fit_alphas:
            return self.parameters
        ends = ALPHAS_RANGE if self.fit_alphas is True else self.fit_alphas
        return {"alphas": TheorySettingParameter(range=ends)} | self.parameters

    @field_validator("parameters", mode="before")
    @classmethod
    def _well_named(cls, entries: Any, info: ValidationInfo) -> Any:
        if not isinstance(entries, dict):
            return {} if entries is None else entries
        entries = {name: entry for name, entry in entries.items() if entry is not None}
        for name, entry in entries.items():
            if not re.fullmatch(r"[A-Za-z]\w{0,39}", str(name), re.ASCII) or name in _RESERVED:
                raise ValueError(
                    f"{name!r:.50} cannot be a name. Use up to 40 letters, digits and _, and none "
                    f"of {', '.join(_RESERVED)}"
                )
            if isinstance(entry, dict) and (entry.get("kind", "setting") == "setting") != (
                name in FITTABLE
            ):
                raise ValueError(
                    f"{name} is a setting of the theory, and takes no kind"
                    if name in FITTABLE
                    else f"{name} needs a kind, which only {', '.join(FITTABLE)} lack"
                )
        if "alphas" in entries and info.data.get("fit_alphas"):
            raise ValueError("fit_alphas frees alphas too. Set fit_alphas to false")
        return entries

    @field_validator("fit_alphas", mode="wrap")
    @classmethod
    def _a_range(cls, value: Any, validate: Any) -> bool | tuple[float, float]:
        try:
            ends: bool | tuple[float, float] = validate(value)
        except ValueError:
            raise ValueError("give true, false or a range [low, high]") from None
        if isinstance(ends, tuple) and not 1.001 * ends[0] < ends[1] <= min(_WIDEST * ends[0], 1):
            raise ValueError(
                f"give [low, high], with high above low, by a factor of {_WIDEST:g} at most"
            )
        return ends

    @field_validator("hyperparameters")
    @classmethod
    def _of_a_network(cls, block: Any, info: ValidationInfo) -> Any:
        kinds = {key: info.data[key].kind for key in ("model", "method") if key in info.data}
        if block and not kinds.items() <= {"model": "neural", "method": "replicas"}.items():
            raise ValueError(
                "a scan's trials are for the model neural and the method replicas, not "
                f"{' and '.join(kinds.values())}. Set hyperparameters to null"
            )
        return block

    @field_validator("method")
    @classmethod
    def _suits_the_model(cls, method: MethodSettings, info: Any) -> MethodSettings:
        if "model" in info.data and (reason := objection(info.data["model"], method)):
            raise ValueError(reason)
        if method.kind == "analytic" and (
            info.data.get("fit_alphas") or info.data.get("parameters")
        ):
            raise ValueError(
                "predictions are not linear in the PDFs and theory parameters together, so "
                "parameters and fit_alphas need another method"
            )
        return method
