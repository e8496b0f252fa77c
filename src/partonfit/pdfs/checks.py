"""Whether a set that can be read is also consistent with what it states about itself."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from partonfit.pdfs.conversions import DATA_X
from partonfit.pdfs.ensemble import Ensemble
from partonfit.pdfs.statistics import SUM_RULE_X, SUM_RULES, sum_rules
from partonfit.qcd.coupling import betas

SUM_RULE_TOLERANCE = 0.005
"""Relative to the expected value, or absolute where that is 0."""


@dataclass(frozen=True)
class Finding:
    check: str
    passed: bool
    detail: str


def check(ensemble: Ensemble) -> list[Finding]:
    """Check the format, sum rules, thresholds and αs."""
    groups = (_format, _sum_rules, _thresholds, _coupling)
    return [finding for group in groups for finding in group(ensemble)]


def _format(ensemble: Ensemble) -> Iterator[Finding]:
    grid = ensemble.grid
    yield Finding(
        "format",
        len(ensemble) == 1 or ensemble.rule.kind != "none",
        f"{len(ensemble)} whole members on {len(grid.x)} x and {len(grid.q)} Q nodes, "
        f"error type {ensemble.rule.kind}",
    )
    if ensemble.rule.kind == "replicas":
        xf = ensemble.xf(DATA_X, ensemble.q_min)
        gap = abs(xf[0] - ensemble.central(xf)).max() / abs(xf[0]).max()
        yield Finding("member 0", gap < 1e-4, f"differs from the replicas' mean by {gap:.1e}")


def _sum_rules(ensemble: Ensemble) -> Iterator[Finding]:
    for q in (ensemble.q_min, 100.0):
        for name, values in sum_rules(ensemble.evolution_basis(SUM_RULE_X, q)).items():
            expected, error = SUM_RULES[name], float(ensemble.error(values))
            yield Finding(
                f"{name} at {q:g} GeV",
                abs(values[0] - expected) <= SUM_RULE_TOLERANCE * max(expected, 1),
                f"{values[0]:.5f} ± {error:.5f}, expected {expected:g}",
            )


def _thresholds(ensemble: Ensemble) -> Iterator[Finding]:
    grid = ensemble.grid
    edges = [grid.q[part.start] for part in grid.subgrids]
    for pid, quark, scale in zip((4, 5, 6), "cbt", ensemble.thresholds, strict=True):
        if scale is None or pid not in grid.pids or not grid.q[0] < scale < grid.q[-1]:
            continue
        values = grid.values[..., grid.pids.index(pid)]
        if not values.any():
            continue
        starts = bool(np.isclose(edges, scale, rtol=1e-4).any())
        yield Finding(
            f"{quark} threshold",
            starts,
            f"{'a' if starts else 'no'} subgrid starts at {scale:g} GeV",
        )
        if pid > 4:  # Fitted charm exists below its threshold.
            below = abs(values[:, grid.q < scale * (1 - 1e-4)]).max(initial=0)
            yield Finding(f"{quark} below threshold", below < 1e-8, f"largest |xf| is {below:.1e}")


def _coupling(ensemble: Ensemble) -> Iterator[Finding]:
    if not len(ensemble.coupling.q):
        yield Finding("αs table", False, "the set has no AlphaS_Qs and AlphaS_Vals")
        return
    mz = ensemble.info.get("MZ", 91.1876)
    found, stated = ensemble.alphas(mz), ensemble.alphas_mz
    worst = np.argmax(abs(found - stated))
    yield Finding(
        "αs(MZ)",
        abs(found - stated)[worst] < 1e-4,
        f"member {worst} has {found[worst]:.5f} in its table and states {stated[worst]:.5f}",
    )
    if ensemble.pto in (0, 1, 2, 3):
        # Between 20 and 80 GeV the table must obey the renormalisation group equation.
        nf = min(5, max(abs(pid) for pid in ensemble.grid.pids if abs(pid) <= 6))
        scales = np.geomspace(20, 80, 25)
        a = ensemble.alphas(scales)[0] / (4 * np.pi)
        slope = np.polynomial.polynomial.polyval(a, betas(nf)[: ensemble.pto + 1])
        ratio = (1 / a[-1] - 1 / a[0]) / np.trapezoid(slope, 2 * np.log(scales))
        yield Finding(
            "αs running",
            abs(ratio - 1) < 0.02,
            f"{ratio:.4f} times as fast as {nf} flavours at order {ensemble.pto} (0 is LO) give",
        )
