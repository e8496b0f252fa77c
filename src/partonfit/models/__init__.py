"""Parametrisations of the PDFs at the initial scale."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from partonfit.models.build import build_model

__all__ = ["build_model"]


def __getattr__(name: str) -> Any:
    """Import the models, and JAX, only on demand. Reading a card needs just their settings."""
    if name != "build_model":
        raise AttributeError(name)
    from partonfit.models.build import build_model

    return build_model
