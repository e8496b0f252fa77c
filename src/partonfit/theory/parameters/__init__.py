"""Numbers of the theory that are fitted together with the PDFs."""
