"""Ensembles of PDFs: their LHAPDF files, statistics and conversions."""
