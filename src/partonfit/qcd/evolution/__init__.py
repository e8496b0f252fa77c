"""DGLAP evolution."""

from partonfit.qcd.evolution.operators import Evolution

__all__ = ["Evolution"]
