"""PDF ensembles: LHAPDF files, statistics and conversions."""
