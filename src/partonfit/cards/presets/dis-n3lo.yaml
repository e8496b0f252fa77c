# The `dis` preset at approximate N3LO, with the errors of its missing and incomplete orders.
extends: dis
description: aN3LO fit to DIS data in the FONLL scheme, with theory errors
theory: {order: N3LO}
theory_errors: {points: 7, incomplete: true}
