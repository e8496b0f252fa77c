"""Measurements, their cuts, covariance and pseudodata."""
