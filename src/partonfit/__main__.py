"""`python -m partonfit`."""

from partonfit.cli import program

program()
