"""One fit on many machines: a Dask cluster, or the jobs of an array."""
