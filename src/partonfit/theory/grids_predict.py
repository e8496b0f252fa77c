"""The public functions that predict a PineAPPL grid, as docs/grids.md describes them."""

from partonfit.theory.sources.grids.predict import SEVEN_POINTS, convolve, varies_scales

__all__ = ["SEVEN_POINTS", "convolve", "varies_scales"]
