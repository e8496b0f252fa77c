"""The likelihood and the methods that fit a model to it."""
