"""The `theory_errors` block of a card."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Self

from pydantic import PositiveFloat, field_validator, model_validator

from partonfit.statistics.incomplete_order import Incomplete
from partonfit.statistics.power_corrections import PowerCorrections
from partonfit.statistics.scale_variations import PRESCRIPTIONS, Prescription
from partonfit.support.schema import Settings

_INCOMPLETE = {
    True: "the incomplete N3LO terms",
    "splitting": "the incomplete N3LO splitting functions",
    "massive": "the incomplete N3LO massive terms",
}


class TheoryErrors(Settings):
    """The sources of theory error, whose covariances add. A bare number, or a list of them,
    stands for `{points: ...}`."""

    points: Prescription | tuple[Prescription, ...] | None = None
    """The prescription for scale variations, or a list of them."""
    incomplete: Incomplete = False
    """At N3LO, the error of the approximate functions: true for all, or those of one kind."""
    power_corrections: PowerCorrections | None = None
    """The size of unknown power corrections."""
    pdf: str | None = None
    """The PDF set at which those three are taken. By default, the one behind t0."""
    file: Path | None = None
    """A CSV file that holds a covariance."""
    file_factor: PositiveFloat = 1.0
    """A factor on the covariance of `file`."""

    @model_validator(mode="before")
    @classmethod
    def _from_points(cls, value: Any) -> Any:
        return value if isinstance(value, dict | Settings) else {"points": value}

    @field_validator("points", mode="before")
    @classmethod
    def _known_prescriptions(cls, value: Any) -> Any:
        listed = value if isinstance(value, list | tuple) else [] if value is None else [value]
        for number, points in enumerate(listed):
            if points not in PRESCRIPTIONS:
                choices = ", ".join(map(str, PRESCRIPTIONS))
                raise ValueError(f"give one of {choices}, or a list of them, not {points!r:.60}")
            if points in listed[:number]:
                raise ValueError(f"{points} is named twice")
        return value

    @field_validator("incomplete", mode="wrap")
    @classmethod
    def _known_functions(cls, value: Any, validate: Callable[[Any], Any]) -> Any:
        try:
            return validate(value)
        except ValueError:
            raise ValueError("give true, false, splitting or massive") from None

    @model_validator(mode="after")
    def _every_key_acts(self) -> Self:
        computed = self.prescriptions or self.incomplete or self.power_corrections
        if not (computed or self.file):
            raise ValueError(
                "give points, incomplete, power_corrections or file; or null for no theory errors"
            )
        if self.pdf and not computed:
            raise ValueError(
                "pdf goes with points, incomplete or power_corrections, not with a file"
            )
        if self.file_factor != 1 and not self.file:
            raise ValueError("file_factor needs a file")
        return self

    @property
    def prescriptions(self) -> tuple[Prescription, ...]:
        if isinstance(self.points, tuple):
            return self.points
        return () if self.points is None else (self.points,)

    @property
    def label(self) -> str:
        """Say in a few words what the covariance holds."""
        names = " and ".join(f"{points}-point" for points in self.prescriptions)
        sources = (
            names and f"{names} scale variations",
            self.incomplete and _INCOMPLETE[self.incomplete],
            self.power_corrections and "power corrections",
            self.file and f"the file {self.file.name}",
        )
        return ", plus ".join(source for source in sources if isinstance(source, str) and source)
