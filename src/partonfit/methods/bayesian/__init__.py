"""The posterior and the evidence of fixed forms."""
