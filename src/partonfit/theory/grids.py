"""The public function that opens a PineAPPL grid, as docs/grids.md describes it."""

from partonfit.theory.sources.grids.grid import read_grid

__all__ = ["read_grid"]
