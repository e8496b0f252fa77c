"""Fit NNPDF's aN3LO runcard with the built-in theory, and list what had to be substituted.

PARTONFIT_REFERENCE=... python benchmarks/n3lo_runcard.py OUT [MEMBERS]
"""

import sys

from runcards import substituted

import partonfit


def main(out, members=8):
    changes = {"theory.solution": "exact", "t0": "NNPDF40_nnlo_as_01180", "theory_errors.pdf": None}
    # nnpdf-data has no card for the runcard's theory, 40031000.
    card = substituted("n3lo.yml", changes, theory={"id": 40005000})
    print(partonfit.fit(card, out, n=int(members)))


if __name__ == "__main__":
    main(*sys.argv[1:])
