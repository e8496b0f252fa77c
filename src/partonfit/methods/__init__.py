"""The methods, which turn a model and a likelihood into members."""
