import json

import numpy as np

from partonfit.pdfs.n3fit import read_replicas
from partonfit.qcd.flavours import EVOLUTION
from partonfit.qcd.xgrid import EXPORT_GRID

LABELS = "TBAR BBAR CBAR SBAR UBAR DBAR GLUON D U S C B T PHT"
FAULTS = {
    2: {"pos_state": "POS_VETO"},
    3: {"integrability": [0, 0.6, 0, 0, 0]},
    5: {"chi2": 50},
    7: {"chi2": 9},  # It stands out only when number 5 has gone.
    11: {"arc_lengths": [1, 1, 9, 1, 1]},
    13: {"chi2": float("nan")},
    17: None,  # Its fit did not finish.
}


def test_replicas_pass_postfits_vetoes(tmp_path):
    """Each replica's gluon is its number."""
    for number in range(1, 29):
        file = tmp_path / f"nnfit/replica_{number}/fit.exportgrid"
        file.parent.mkdir(parents=True)
        rows = [[number * (label == "GLUON") for label in LABELS.split()]] * len(EXPORT_GRID)
        grid = {"q20": 4, "xgrid": EXPORT_GRID.nodes.tolist(), "labels": LABELS.split()}
        file.write_text(json.dumps(grid | {"pdfgrid": rows}))
        log = {"pos_state": "POS_PASS", "chi2": 0.1 if number == 4 else 1.2 + number / 1000}
        log |= {"arc_lengths": [1] * 5, "integrability": [0.4] * 5}
        if (fault := FAULTS.get(number, {})) is not None:
            file.with_suffix(".json").write_text(json.dumps(log | fault))
    kept = [number for number in range(1, 29) if number not in FAULTS]
    gluons = read_replicas(tmp_path, 2.0)[:, EVOLUTION.index("g"), 0]
    np.testing.assert_allclose(gluons, [np.mean(kept), *kept])
