"""The replicas in an n3fit fit folder, at Q0, before evolution."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import yaml

from partonfit.errors import PartonfitError
from partonfit.pdfs import statistics
from partonfit.qcd.flavours import TO_EVOLUTION, TO_PARTONS
from partonfit.qcd.xgrid import EXPORT_GRID

_LABELS = (
    *("PHT", "TBAR", "BBAR", "CBAR", "SBAR", "UBAR", "DBAR"),
    *("GLUON", "D", "U", "S", "C", "B", "T"),
)
_INTEGRABILITY = 0.5
_SIGMAS = 4.0
"""Postfit's default limits: on each integrability number, and on χ² and each arc length."""


def exportgrid_files(folder: Path) -> list[Path]:
    """Return the folder's exportgrids in replica order; none if it is not an n3fit fit."""
    files = folder.glob("nnfit/replica_*/*.exportgrid")
    return sorted(files, key=lambda file: (len(file.parent.name), file.parent.name))


def read_replicas(folder: Path, q0: float) -> np.ndarray:
    """Return xf[member, 14, x] for `export`: the mean, then the replicas that postfit keeps."""
    files = exportgrid_files(folder)
    # A replica without a log is unfinished, unless the folder holds no logs at all.
    files = [file for file in files if file.with_suffix(".json").exists()] or files
    replicas, sound, spreads = [], [], []
    for file in files:
        try:
            replicas.append(_exportgrid(file, q0))
            log = _log(file.with_suffix(".json"), replicas[-1])
            spreads.append(np.array([log["chi2"], *log["arc_lengths"]], dtype=float).reshape(6))
            sound.append(
                log["pos_state"] == "POS_PASS"
                and all(number <= _INTEGRABILITY for number in log["integrability"])
                and np.isfinite(spreads[-1]).all()
                and np.isfinite(replicas[-1]).all()
            )
        except (OSError, ValueError, KeyError, TypeError, yaml.YAMLError) as error:
            raise PartonfitError(
                f"Cannot read the replica in {file.parent}: {error!r}. Remove it or fit it again."
            ) from None
    if not any(sound):
        raise PartonfitError(
            f"No replica in {folder} passes positivity and integrability. Fit more of them."
        )
    kept = np.array(replicas)[sound][_typical(np.array(spreads)[sound])]
    return np.concatenate([kept.mean(axis=0, keepdims=True), kept])


def _log(file: Path, xf: np.ndarray) -> dict[str, Any]:
    """Return what postfit judges a replica by. What its log lacks is computed, or passes."""
    logged = json.loads(file.read_bytes()) if file.exists() else {}
    return replica_log(xf) | {"chi2": 0.0} | logged


def _typical(values: np.ndarray) -> np.ndarray:
    """Tell which rows of values[replica, quantity] are left once no high outlier remains."""
    kept = np.ones(len(values), dtype=bool)
    while True:
        limit = values[kept].mean(axis=0) + _SIGMAS * values[kept].std(axis=0)
        outliers = kept & (values > limit * (1 + 1e-12)).any(axis=1)
        if not outliers.any():
            return kept
        kept &= ~outliers


def replica_log(xf: np.ndarray) -> dict[str, Any]:
    """Return the entries of n3fit's log that follow from xf[14, x] on `EXPORT_GRID`."""
    at = EXPORT_GRID.interpolant(xf)
    return {
        "pos_state": "POS_PASS",
        "arc_lengths": statistics.arc_lengths(at(statistics.ARC_X)).tolist(),
        "integrability": statistics.integrability(at(statistics.INTEGRABILITY_X)).tolist(),
    }


def exportgrid_text(xf: np.ndarray, q0: float, replica: int) -> str:
    """Return the exportgrid of xf[14, x]. n3fit lists the photon last."""
    content = {
        "replica": replica,
        "q20": q0**2,
        "xgrid": EXPORT_GRID.nodes.tolist(),
        "labels": [*_LABELS[1:], _LABELS[0]],
        "pdfgrid": np.roll(TO_PARTONS @ xf, -1, axis=0).T.tolist(),
    }
    return yaml.dump(content, Dumper=yaml.CSafeDumper, default_flow_style=None)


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
