"""Scans as n3fit stores them."""

import json


def n3fit_trial(loss, width=6, rate=0.01, *, state=2, status="ok", optimizer="Nadam"):
    """Return an entry of `tries.json`, with the keys that are read."""
    values = {
        "nodes_per_layer": [width, 8],
        "activation_per_layer": "tanh",
        "initializer": "glorot_uniform",
        "dropout": 0.0,
        "optimizer": {"optimizer_name": optimizer, "learning_rate": rate, "clipnorm": 1e-5},
        "epochs": 600.0,
        "stopping_patience": 0.3,
        "positivity": {"initial": 50.0, "multiplier": None},
    }
    result = {"status": status, "loss": loss}
    return {"state": state, "result": result, "misc": {"space_vals": values}}


def write_scan(folder, *trials):
    (folder / "nnfit/replica_1").mkdir(parents=True, exist_ok=True)
    (folder / "nnfit/replica_1/tries.json").write_text(json.dumps(trials))
    return str(folder)
