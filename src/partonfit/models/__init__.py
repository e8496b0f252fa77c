"""Parametrisations of the PDFs at the initial scale."""
