"""Measurements as people publish or type them: HEPData, xFitter and CSV tables."""
