"""Fit NNPDF's aN3LO runcard with the built-in theory, and list what had to be substituted.

PARTONFIT_REFERENCE=... python benchmarks/n3lo_runcard.py OUT [MEMBERS]
"""

import os
import sys
from pathlib import Path

import partonfit
from partonfit.data import load_measurement
from partonfit.runs.theories import open_theory

REFERENCE = Path(os.environ["PARTONFIT_REFERENCE"])
SUBSTITUTIONS = {
    "theory.solution": "exact",
    "theory.rest.grids": str(REFERENCE / "grids"),
    "theory.rest.cfactors": str(REFERENCE / "theories/theory_40000000"),
    "t0": "NNPDF40_nnlo_as_01180",
    "theory_errors.pdf": None,
}


def has_tables(theory, spec):
    try:
        measurement = load_measurement(spec)
        theory.files([measurement])
    except partonfit.PartonfitError:
        return False
    return theory.has_tables(measurement)


def main(out, members=8):
    # nnpdf-data has no card for the runcard's theory, 40031000.
    base = {"extends": str(REFERENCE / "cards/n3lo.yml"), "theory": {"id": 40005000}}
    card = partonfit.load_card(base, SUBSTITUTIONS)
    theory = open_theory(card.theory)
    specs = [*card.data, *(entry.spec for entry in (*card.positivity, *card.integrability))]
    absent = [spec.dataset for spec in specs if not has_tables(theory, spec)]
    print(f"theory.id: 40005000\n{SUBSTITUTIONS}\nremove {len(absent)} of {len(specs)}: {absent}")
    print(partonfit.fit(base, out, n=int(members), overrides=SUBSTITUTIONS | {"remove": absent}))


if __name__ == "__main__":
    main(*sys.argv[1:])
