"""The replicas in an n3fit fit folder, at Q0, before evolution."""

import json
from pathlib import Path

import numpy as np
import yaml

from partonfit.errors import PartonfitError
from partonfit.qcd.flavours import TO_EVOLUTION
from partonfit.qcd.xgrid import EXPORT_GRID

_LABELS = (
    *("PHT", "TBAR", "BBAR", "CBAR", "SBAR", "UBAR", "DBAR"),
    *("GLUON", "D", "U", "S", "C", "B", "T"),
)


def exportgrid_files(folder: Path) -> list[Path]:
    """Return the folder's exportgrids in replica order; none if it is not an n3fit fit."""
    files = folder.glob("nnfit/replica_*/*.exportgrid")
    return sorted(files, key=lambda file: (len(file.parent.name), file.parent.name))


def read_replicas(folder: Path, q0: float) -> np.ndarray:
    """Return xf[member, 14, x] for `export`: the mean, then the replicas that pass positivity."""
    replicas = []
    for file in exportgrid_files(folder):
        try:
            log = file.with_suffix(".json")
            if not log.exists() or json.loads(log.read_bytes())["pos_state"] == "POS_PASS":
                replicas.append(_exportgrid(file, q0))
        except (OSError, ValueError, KeyError, TypeError, yaml.YAMLError) as error:
            raise PartonfitError(
                f"Cannot read the replica in {file.parent}: {error!r}. Remove it or fit it again."
            ) from None
    if not replicas:
        raise PartonfitError(f"No replica in {folder} passes positivity. Fit more of them.")
    return np.stack([np.mean(replicas, axis=0), *replicas])


def _exportgrid(file: Path, q0: float) -> np.ndarray:
    # libyaml, which builds nothing but strings here, is 20 times as fast as ruamel.yaml.
    content = yaml.load(file.read_bytes(), yaml.CBaseLoader)
    x, xf, q20 = (np.array(content[key], dtype=float) for key in ("xgrid", "pdfgrid", "q20"))
    if not np.isclose(q20, q0**2):
        raise ValueError(f"its Q0 is {np.sqrt(q20):g} GeV, but its theory's is {q0:g} GeV")
    nodes = EXPORT_GRID.nodes
    if xf.shape != (len(nodes), 14) or not np.allclose(x, nodes, rtol=1e-6, atol=0):
        raise ValueError(f"it is not on the usual {len(nodes)} x nodes")
    return TO_EVOLUTION @ xf[:, [content["labels"].index(label) for label in _LABELS]].T
