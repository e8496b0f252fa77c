"""Tables from PineAPPL grids, which we evolve."""
