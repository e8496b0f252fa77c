"""Randomised maximum a posteriori: replicas that converge under an explicit prior."""
