"""Members of several sets in one: combinations as PDF4LHC makes them, and αs members."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from partonfit.errors import PartonfitError, warn
from partonfit.pdfs import conversions
from partonfit.pdfs.conversions import ALPHAS
from partonfit.pdfs.ensemble import Ensemble
from partonfit.pdfs.info import MAX_MEMBERS
from partonfit.pdfs.interpolation import Coupling, Grid, crowded_nodes, sided
from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.qcd.flavours import PIDS

_USUAL_REPLICAS = 300
_SAME_ALPHAS = 5e-5


def _shared_nodes(sets: Sequence[Ensemble]) -> Grid:
    """Return a grid without members, over the range that all sets cover, with every threshold."""
    first, grids = sets[0].grid, [each.grid for each in sets]
    pids = tuple(pid for pid in PIDS if any(pid in grid.pids for grid in grids))
    if all(np.array_equal(g.x, first.x) and np.array_equal(g.q, first.q) for g in grids):
        return Grid(first.x, first.q, pids, np.empty(0), first.interpolator)
    x_min = max(each.x_min for each in sets)
    low, high = max(each.q_min for each in sets), min(each.q_max for each in sets)
    if low >= high:
        raise PartonfitError(f"{_names(sets)} have no range of Q in common.")
    x = max((grid.x[grid.x > 1.01 * x_min] for grid in grids), key=len)
    jumps = {q for grid in grids for q in grid.q[1:][np.diff(grid.q) == 0].tolist()}
    ends = [low, *sorted(q for q in jumps if low < q < high), high]
    q = np.concatenate([crowded_nodes(a, b, min(0.25, a / 2), 22) for a, b in pairwise(ends)])
    return Grid(np.append(x_min, x), q, pids, np.empty(0))


def _names(sets: Sequence[Ensemble]) -> str:
    return ", ".join(each.name for each in sets)


def _joined(sets: Sequence[Ensemble]) -> Ensemble:
    """Return the members of each set in turn, on shared nodes and with the first set's info."""
    if len({each.other_particle for each in sets}) > 1:
        raise PartonfitError(f"{_names(sets)} describe different particles.")
    facts: dict[str, set[object]] = {
        "perturbative orders": {each.pto for each in sets},
        "numbers of flavours": {each.fixed_nf for each in sets},
        "charm and bottom masses": {each.masses[:2] for each in sets},
    }
    if differing := [what for what, values in facts.items() if len(values) > 1]:
        warn(f"{_names(sets)} have different {' and '.join(differing)}. The first's count.")
    nodes = _shared_nodes(sets)
    grid = replace(nodes, values=np.concatenate([each.grid.on_nodes_of(nodes) for each in sets], 2))
    scales = nodes.q if all(len(each.coupling.q) for each in sets) else np.zeros(0)
    couplings = [e.alphas(sided(scales)) if len(scales) else np.zeros((len(e), 0)) for e in sets]
    coupling = Coupling(np.concatenate([e.alphas_mz for e in sets]), scales, np.vstack(couplings))
    sources = tuple(folder for each in sets for folder in each.sources)
    return replace(sets[0], grid=grid, coupling=coupling, rule=ErrorRule("none"), sources=sources)


def combine(sets: Sequence[Ensemble], replicas: int | None = None, seed: int = 1) -> Ensemble:
    """Merge equally many replicas of each set (arXiv:2203.05506).

    Hessian sets become Gaussian replicas. If every set has αs members at the same values, the
    result has them too, displaced from its centre by their mean displacement.
    """
    from scipy.linalg import block_diag

    if len(sets) < 2:
        raise PartonfitError("Name two sets or more to combine.")
    counts = {e.name: conversions.replica_count(e) for e in sets if "hessian" not in e.rule.kind}
    most = min((MAX_MEMBERS - 3) // len(sets), *counts.values(), MAX_MEMBERS)
    replicas = min(most, _USUAL_REPLICAS) if replicas is None else replicas
    if not 2 <= replicas <= most:
        raise PartonfitError(
            f"Take at least 2 replicas of each set, and at most the {most} that all can give."
        )
    if np.ptp([each.alphas_mz[0] for each in sets]) > _SAME_ALPHAS:
        warn(f"{_names(sets)} have different αs, so the combined error includes that difference.")

    varied = [each.alphas_mz[-2:] for each in sets if each.rule.variations == ALPHAS]
    with_alphas = len(varied) == len(sets) and bool(np.ptp(varied, axis=0).max() < _SAME_ALPHAS)
    if not with_alphas and any(each.rule.extra for each in sets):
        warn("The sets vary different parameters, so the combination has no such members.")
    used, blocks, shifts = [], [], []
    for number, each in enumerate(sets):
        if "hessian" in each.rule.kind:
            weights = conversions.gaussian_weights(each, replicas, [seed, number])[1:]
        else:
            weights = np.eye(len(each))[1 : replicas + 1]
        shift = conversions.variation_weights(each, np.zeros(len(each)))[: 2 * with_alphas]
        needed = np.flatnonzero(np.vstack([weights, shift]).any(axis=0))
        used.append(replace(each.take(needed), rule=each.rule))
        blocks.append(weights[:, needed])
        shifts.append(shift[:, needed] / len(sets))
    members = block_diag(*blocks)
    centre = members.mean(axis=0)
    weights = np.vstack([centre, members, centre + np.hstack(shifts)])
    new = _joined(used).combine(weights, ErrorRule("replicas", variations=ALPHAS * with_alphas))
    tolerances = {conversions.tolerance_of(each) for each in sets}
    new = conversions.with_tolerance(new, tolerances.pop() if len(tolerances) == 1 else None)
    info = {k: v for k, v in new.info.items() if k not in ("SetIndex", "Authors", "Reference")}
    description = f"{replicas} replicas from each of {_names(sets)}"
    return replace(new, name="combined", info=info | {"SetDesc": description})


def with_alphas_sets(ensemble: Ensemble, others: Sequence[Ensemble]) -> Ensemble:
    """Append the central members of two fits, at a lower and a higher αs."""
    ends = sorted((each.member(0) for each in others), key=lambda each: each.alphas_mz[0])
    own = ensemble.alphas_mz[0]
    values = [each.alphas_mz[0] for each in ends]
    if len(ends) != 2 or not values[0] + _SAME_ALPHAS < own < values[1] - _SAME_ALPHAS:
        raise PartonfitError(
            f"Name one set with αs below {own:.5g} and one above. These have "
            f"{' and '.join(f'{value:.5g}' for value in values)}."
        )
    joined = _joined([ensemble.take(range(len(ensemble) - ensemble.rule.extra)), *ends])
    return conversions.naming_alphas(
        replace(joined, rule=replace(ensemble.rule, variations=ALPHAS))
    )
