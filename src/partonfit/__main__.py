"""`python -m partonfit`."""

from partonfit.cli import main

main()
