"""Small cards for studies, on the leading-order built-in theory."""

import subprocess
import sys
import time

SLAC_P, SLAC_D = (f"SLAC_NC_NOTFIXED_{target}_EM-F2" for target in "PD")
HERA_EP, HERA_EM = (f"HERA_CC_318GEV_{beam}-SIGMARED" for beam in ("EP", "EM"))
SMALL = {
    "extends": None,
    "data": [{"dataset": n, "variant": "legacy"} for n in (SLAC_P, SLAC_D, HERA_EP, HERA_EM)],
    "theory": {"order": "LO", "scheme": "massless", "tmc": False},
}
NETWORK = SMALL | {
    "model": {"hidden": [6]},
    "method": {
        "n": 10,
        "epochs": 600,
        "patience": 0.3,
        "threshold_chi2": 1000,
        "optimizer": {"learning_rate": 0.01},
        "vetoes": {"integrability": None},
    },
}


def kill_at(arguments, folder, pattern):
    """Run a command into `folder`, and kill it as soon as such a checkpoint is there."""
    command = [sys.executable, "-m", "partonfit", *map(str, arguments), "-o", folder]
    with subprocess.Popen(command) as process:
        while not any(folder.glob(f"checkpoints/{pattern}")):
            assert process.poll() is None
            time.sleep(0.01)
        process.kill()
    assert not (folder / "summary.json").exists()
