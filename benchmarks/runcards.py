"""NNPDF's runcards, with substitutes for what cannot be had offline."""

import os
from pathlib import Path

import partonfit
from partonfit.data import load_measurement
from partonfit.runs.theories import open_theory


def has_tables(theory, spec):
    try:
        measurement = load_measurement(spec)
        theory.files([measurement])
    except partonfit.PartonfitError:
        return False
    return theory.has_tables(measurement)


def substituted(name, changes, **keys):
    """Return a reference runcard on the built-in theory and the reference grids.

    `keys` are those of a card that extends it, and act before the `changes`.
    """
    reference = Path(os.environ["PARTONFIT_REFERENCE"])
    changes = changes | {
        "theory.rest.grids": str(reference / "grids"),
        "theory.rest.cfactors": str(reference / "theories/theory_40000000"),
    }
    card = partonfit.load_card({"extends": str(reference / "cards" / name), **keys}, changes)
    theory = open_theory(card.theory)
    # NNPDF's electroweak C-factors are not among the reference files.
    data = [
        s.model_copy(update={"cfac": tuple(c for c in s.cfac if c != "EWK")}) for s in card.data
    ]
    specs = [*data, *(entry.spec for entry in (*card.positivity, *card.integrability))]
    absent = [spec.dataset for spec in specs if not has_tables(theory, spec)]
    print(f"{keys | changes}\nremove {len(absent)} of {len(specs)}: {absent}")
    pairs = zip(data, card.data, strict=True)
    print("without EWK:", [a.dataset for a, b in pairs if a != b and a.dataset not in absent])
    return partonfit.load_card(card, {"data": data, "remove": absent})
