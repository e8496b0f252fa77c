"""Whether a set that can be read is also consistent with what it states about itself."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np

from partonfit.pdfs.conversions import DATA_X
from partonfit.pdfs.ensemble import Ensemble, shared_x
from partonfit.pdfs.running import Z_MASS
from partonfit.pdfs.statistics import SUM_RULE_X_MIN, SUM_RULES, sum_rules
from partonfit.qcd.coupling import betas

SUM_RULE_TOLERANCE = 0.005
"""Relative to the expected value, or absolute where that is 0."""

_SLOWEST_FALL = 0.7
"""From one decade in x to the next smaller, a sum rule's integral falls at least to this part."""


@dataclass(frozen=True)
class Finding:
    check: str
    passed: bool
    detail: str


def check(ensemble: Ensemble) -> list[Finding]:
    """Check the format, sum rules, thresholds and αs."""
    groups = (_format, _sum_rules, _thresholds, _coupling)
    return [finding for group in groups for finding in group(ensemble)]


def _has_errors(ensemble: Ensemble) -> bool:
    return len(ensemble) == 1 or ensemble.rule.kind != "none"


def _format(ensemble: Ensemble) -> Iterator[Finding]:
    grid, rule = ensemble.grid, ensemble.rule
    whole = f"{len(ensemble)} whole members on {len(grid.x)} x and {len(grid.q)} Q nodes"
    if _has_errors(ensemble):
        yield Finding("format", True, f"{whole}, error type {rule.kind}{rule.variations}")
    else:
        yield Finding("format", False, rule.refusal)
    if rule.kind == "replicas":
        xf = ensemble.xf(shared_x([ensemble], DATA_X, ensemble.q_min), ensemble.q_min)
        gap = abs(xf[0] - ensemble.central(xf)).max() / abs(xf[0]).max()
        yield Finding("member 0", gap < 1e-4, f"differs from the replicas' mean by {gap:.1e}")


def _sum_rules(ensemble: Ensemble) -> Iterator[Finding]:
    if ensemble.other_particle:
        yield Finding("sum rules", True, f"not checked for {ensemble.other_particle}")
        return
    low = max(ensemble.x_min, SUM_RULE_X_MIN)
    for q in dict.fromkeys((ensemble.q_min, ensemble.high_q)):
        tails = _tails(ensemble.member(0), q, low)
        for name, values in sum_rules(partial(ensemble.evolution_basis, q=q), low).items():
            expected, tail = SUM_RULES[name], tails[name]
            error = f" ± {float(ensemble.error(values)):.5f}" if _has_errors(ensemble) else ""
            detail = f"{values[0]:.5f}{error} over x > {low:g}, expected {expected:g}"
            tolerance = SUM_RULE_TOLERANCE * max(expected, 1)
            if abs(tail) > tolerance / 10:
                detail += f"; about {tail:.2g} lies at smaller x"
            # The tail is only an estimate, so anything from none to twice as much may be missing.
            passed = abs(expected - values[0] - tail) <= tolerance + abs(tail)
            yield Finding(f"{name} at {q:g} GeV", bool(passed), detail)


def _tails(member: Ensemble, q: float, low: float) -> dict[str, float]:
    """Estimate each integral below x = `low`, as a geometric series of the two decades above."""
    if low >= 0.01:
        return dict.fromkeys(SUM_RULES, 0.0)
    xf_at = partial(member.evolution_basis, q=q)
    last, before = sum_rules(xf_at, low, 10 * low), sum_rules(xf_at, 10 * low, 100 * low)
    tails = {}
    for name in SUM_RULES:
        fall = min(abs(last[name][0] / (before[name][0] or np.inf)), _SLOWEST_FALL)
        tails[name] = float(last[name][0] * fall / (1 - fall))
    return tails


def _thresholds(ensemble: Ensemble) -> Iterator[Finding]:
    """Check bottom and top. Fitted charm exists below its threshold, and subgrids are optional."""
    grid = ensemble.grid
    for pid, quark, scale in zip((5, 6), "bt", ensemble.thresholds[1:], strict=True):
        if ensemble.fixed_nf or scale is None or pid not in grid.pids or scale <= grid.q[0]:
            continue
        shared = [n for n in range(grid.values.shape[2]) if n not in grid.own]
        values = grid.values[..., grid.pids.index(pid)][:, grid.q < scale * (1 - 1e-4)]
        below = abs(values[..., shared]).max(initial=0)
        yield Finding(f"{quark} below threshold", below < 1e-8, f"largest |xf| is {below:.1e}")


def _coupling(ensemble: Ensemble) -> Iterator[Finding]:
    if not len(ensemble.coupling.q):
        yield Finding("αs", False, "the set lacks the entries that its AlphaS_Type needs")
        return
    found, stated = ensemble.alphas(ensemble.info.get("MZ", Z_MASS)), ensemble.alphas_mz
    if np.isfinite(stated).any():
        worst = np.nanargmax(abs(found - stated))
        yield Finding(
            "αs(MZ)",
            abs(found - stated)[worst] < 1e-4,
            f"member {worst} gives {found[worst]:.5f} and states {stated[worst]:.5f}",
        )
    if (
        ensemble.pto in (0, 1, 2, 3)
        and ensemble.coupling.q[0] <= 20 < 80 <= ensemble.coupling.q[-1]
    ):
        # Between 20 and 80 GeV the table must obey the renormalisation group equation.
        quarks = max((abs(pid) for pid in ensemble.grid.pids if abs(pid) <= 6), default=5)
        nf = ensemble.fixed_nf or min(5, quarks, ensemble.info.get("NumFlavors", 5))
        scales = np.geomspace(20, 80, 25)
        a = ensemble.alphas(scales)[0] / (4 * np.pi)
        slope = np.polynomial.polynomial.polyval(a, betas(nf)[: ensemble.pto + 1])
        ratio = (1 / a[-1] - 1 / a[0]) / np.trapezoid(slope, 2 * np.log(scales))
        yield Finding(
            "αs running",
            abs(ratio - 1) < 0.02,
            f"{ratio:.4f} times as fast as {nf} flavours at order {ensemble.pto} (0 is LO) give",
        )
