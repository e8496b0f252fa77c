"""Studies made of many fits: closure tests, scans of hyperparameters, and stability."""
