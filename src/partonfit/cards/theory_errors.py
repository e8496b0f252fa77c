"""The `theory_errors` block of a card."""

from typing import Any, Literal

from pydantic import model_validator

from partonfit.schema import Settings


class TheoryErrors(Settings):
    """The covariance of scale variations. A bare number stands for `{points: number}`."""

    points: Literal[3, 7, 9]
    """The prescription."""
    pdf: str | None = None
    """The PDF set at which the variations are taken. By default, the one behind t0."""

    @model_validator(mode="before")
    @classmethod
    def _from_number(cls, value: Any) -> Any:
        return value if isinstance(value, dict | Settings) else {"points": value}

    @property
    def label(self) -> str:
        """Say in a few words what the covariance holds."""
        return f"{self.points}-point scale variations"
