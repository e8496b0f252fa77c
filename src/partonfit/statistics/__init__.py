"""The likelihood, and what it is made of."""
