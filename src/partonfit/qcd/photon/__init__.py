"""The photon PDF, which the other partons fix."""
