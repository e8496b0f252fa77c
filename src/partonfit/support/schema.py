"""The base of every block of settings that a card can hold."""

from pydantic import BaseModel, ConfigDict


class Settings(BaseModel):
    """Immutable and hashable, with unknown keys refused. A field's docstring is its manual."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )
