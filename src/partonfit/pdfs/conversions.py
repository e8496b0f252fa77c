"""Other representations of an ensemble's uncertainty. Each is a linear mix of its members."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from partonfit.errors import PartonfitError
from partonfit.pdfs.ensemble import Ensemble, shared_x
from partonfit.pdfs.info import MAX_MEMBERS
from partonfit.pdfs.uncertainty import ErrorRule

DATA_X = np.concatenate([np.geomspace(1e-4, 0.1, 30, endpoint=False), np.linspace(0.1, 0.7, 25)])
"""The range of x that data constrain, in which conversions keep the uncertainty."""

ALPHAS = "+as"
"""LHAPDF's term for two last members, at a lower and a higher αs."""

_MAX_ALPHAS_STEP = 0.01
_GAUSSIAN = "Gaussian replicas"


def standardised(ensemble: Ensemble) -> np.ndarray:
    """Return [member, value]: each parton on `DATA_X`, at the lowest Q and at 100 GeV.

    Values are distances from the central value in units of their error, so that all count alike.
    """
    x = shared_x([ensemble], DATA_X, ensemble.q_min)
    xf = ensemble.xf(x[:, None], [ensemble.q_min, ensemble.high_q]).reshape(len(ensemble), -1)
    error = ensemble.error(xf)
    varies = error > 1e-9 * abs(xf).max()
    if not varies.any():
        raise PartonfitError(f"{ensemble.name} has no uncertainty. Give a set with error members.")
    return (xf - ensemble.central(xf))[:, varies] / error[varies]


def to_hessian(ensemble: Ensemble, eigenvectors: int, alphas_step: float | None = None) -> Ensemble:
    """Return a symmetric Hessian set of the leading principal components (as mc2hessian does).

    Members that vary a parameter are kept. With `alphas_step`, a set that was fitted together with
    αs gets eigenvectors at fixed αs, and two more members with αs that much lower and higher.
    """
    deviations = ensemble.rule.deviations(standardised(ensemble))
    available = len(deviations) - (ensemble.rule.kind == "replicas")
    unit = np.eye(len(ensemble))
    varied = variation_weights(ensemble, ensemble.central(unit))
    if alphas_step is not None:
        slope = _alphas_direction(ensemble, alphas_step)
        deviations -= np.outer(slope, slope @ deviations) / (slope @ slope)
        varied = _displaced(ensemble, np.outer([-alphas_step, alphas_step], slope))[1:]
        available -= 1
    _require(ensemble, "eigenvectors", eigenvectors, 1, min(available, deviations.shape[1]))
    directions = np.linalg.svd(deviations, full_matrices=False).U[:, :eigenvectors]
    if ensemble.rule.kind == "replicas":
        ensemble = with_tolerance(ensemble, tolerance_of(ensemble))
    rule = ErrorRule("symmhessian", variations=ALPHAS if alphas_step else ensemble.rule.variations)
    new = ensemble.combine(np.vstack([_displaced(ensemble, directions.T), varied]), rule)
    new = derived(new, f"{eigenvectors} Hessian eigenvectors")
    return naming_alphas(new) if alphas_step else new


def _alphas_direction(ensemble: Ensemble, step: float) -> np.ndarray:
    """Return [direction]: the likeliest displacement that raises αs by 1."""
    spread = ensemble.rule.deviations(ensemble.alphas_mz)
    if not np.linalg.norm(spread) > 1e-7:
        raise PartonfitError(
            f"The members of {ensemble.name} share one αs, so they do not show how the PDFs follow "
            "it. Fit αs with the PDFs, or name two sets of other αs with --alphas."
        )
    if not 0 < step <= _MAX_ALPHAS_STEP:
        raise PartonfitError(
            f"Give a step in αs above 0 and up to {_MAX_ALPHAS_STEP}, not {step:g}."
        )
    return spread / (spread @ spread)


def naming_alphas(ensemble: Ensemble) -> Ensemble:
    """Say in the description which αs the last two members have."""
    (low, high), last = ensemble.alphas_mz[-2:], len(ensemble) - 1
    members = f"Members {last - 1} and {last} have alphas(MZ) = {low:.5g} and {high:.5g}"
    return replace(
        ensemble, info={**ensemble.info, "SetDesc": f"{ensemble.description}. {members}"}
    )


def variation_weights(ensemble: Ensemble, centre: np.ndarray) -> np.ndarray:
    """Return [variation, member]: the members that vary a parameter, moved to a new centre."""
    unit = np.eye(len(ensemble))
    return centre + unit[len(ensemble) - ensemble.rule.extra :] - ensemble.central(unit)


def to_replicas(ensemble: Ensemble, replicas: int, seed: int = 1) -> Ensemble:
    """Return Gaussian replicas whose mean is the central member.

    With more replicas than eigenvectors, their covariance is exactly the Hessian one. The
    difference between upward and downward errors is not kept.
    """
    weights = gaussian_weights(ensemble, replicas, seed)
    ensemble = with_tolerance(ensemble, tolerance_of(ensemble))
    return derived(ensemble.combine(weights, ErrorRule("replicas")), f"{replicas} {_GAUSSIAN}")


def gaussian_weights(ensemble: Ensemble, replicas: int, seed: int | Sequence[int]) -> np.ndarray:
    """Return the weights [new, old] of a Hessian set's centre, and of Gaussian replicas of it."""
    count = len(ensemble.rule.deviations(np.zeros(len(ensemble))))
    if "hessian" not in ensemble.rule.kind:
        raise PartonfitError(f"Only a Hessian set converts to replicas; got {ensemble!r}.")
    _require(ensemble, "replicas", replicas, 2, MAX_MEMBERS - 1)
    draws = np.random.default_rng(seed).standard_normal((replicas, count))
    draws -= draws.mean(axis=0)
    if replicas > count:
        left, _, right = np.linalg.svd(draws, full_matrices=False)
        draws = np.sqrt(replicas - 1) * left @ right
    return _displaced(ensemble, draws)


def tolerance_of(ensemble: Ensemble) -> float | None:
    """Return the T for which the set's one-sigma error is Δχ² = T², or None if it is unknown.

    Fitted replicas have T = 1. Each group chooses its own for a Hessian set, and LHAPDF has no
    entry for it, so we add `Tolerance`.
    """
    fitted = ensemble.rule.kind == "replicas" and _GAUSSIAN not in ensemble.description
    stated = ensemble.info.get("Tolerance", 1.0 if fitted else "unknown")
    return None if stated == "unknown" else stated


def with_tolerance(ensemble: Ensemble, tolerance: float | None) -> Ensemble:
    """Record the tolerance, or that it is unknown."""
    if tolerance is not None and not 0 < tolerance < np.inf:
        raise PartonfitError(f"The tolerance must be a positive number, not {tolerance:g}.")
    stated = "unknown" if tolerance is None else float(tolerance)
    return replace(ensemble, info={**ensemble.info, "Tolerance": stated})


def compress(ensemble: Ensemble, replicas: int, seed: int = 1) -> Ensemble:
    """Return the subset of replicas that best keeps the moments and correlations of them all."""
    count = replica_count(ensemble)
    _require(ensemble, "replicas", replicas, 2, count - 1)
    chosen = representative(standardised(ensemble)[1 : count + 1], replicas, seed)
    return derived(ensemble.select(chosen + 1), f"{replicas} representative replicas")


def representative(z: np.ndarray, size: int, seed: int) -> np.ndarray:
    """Return the rows of z[replica, value] whose first four moments and products match the whole.

    Each mismatch is a sum over the subset's pairs of one kernel, scaled to be alike for random
    subsets. So the gain of every swap is known at once, and the best is made until none gains.
    """
    kernel = _centred((z @ z.T) ** 2)
    for power, weight in ((1, 2.0), (2, 2.0), (3, 0.3), (4, 0.3)):
        moment = z**power
        kernel += weight * _centred(moment @ moment.T)
    diagonal = kernel.diagonal()

    def descend(order: np.ndarray) -> np.ndarray:
        inside, outside = order[:size], order[size:]
        pull = kernel[inside].sum(axis=0)
        while True:
            change = (diagonal - 2 * pull)[inside, None] + (diagonal + 2 * pull)[outside]
            change -= 2 * kernel[np.ix_(inside, outside)]
            i, j = np.unravel_index(change.argmin(), change.shape)
            if change[i, j] > -1e-12:
                return inside
            pull += kernel[outside[j]] - kernel[inside[i]]
            inside[i], outside[j] = outside[j], inside[i]

    rng = np.random.default_rng(seed)
    subsets = [descend(rng.permutation(len(z))) for _ in range(10)]
    return np.sort(min(subsets, key=lambda rows: kernel[np.ix_(rows, rows)].sum()))


def _centred(gram: np.ndarray) -> np.ndarray:
    gram -= gram.mean(axis=0)
    gram -= gram.mean(axis=1, keepdims=True)
    return gram / (gram.trace() or 1)


def replica_count(ensemble: Ensemble) -> int:
    """Count the replicas, and refuse any other kind of set."""
    if ensemble.rule.kind == "none" and len(ensemble) > 1:
        raise PartonfitError(ensemble.rule.refusal)
    if ensemble.rule.kind != "replicas":
        raise PartonfitError(
            f"This needs a set of replicas; got {ensemble!r}. Convert a Hessian set with "
            "`partonfit pdf replicas`."
        )
    return len(ensemble) - 1 - ensemble.rule.extra


def derived(ensemble: Ensemble, what: str) -> Ensemble:
    """Say in the description what was made of the set, and drop its LHAPDF number."""
    info = {key: value for key, value in ensemble.info.items() if key != "SetIndex"}
    origin = f"{ensemble.name} ({ensemble.description})" if ensemble.description else ensemble.name
    return replace(ensemble, info=info | {"SetDesc": f"{what} from {origin}"})


def _displaced(ensemble: Ensemble, steps: np.ndarray) -> np.ndarray:
    """Return the weights of the centre, and of members `steps[member, direction]` from it."""
    unit = np.eye(len(ensemble))
    centre = ensemble.central(unit)
    return np.vstack([centre, centre + steps @ ensemble.rule.deviations(unit)])


def _require(ensemble: Ensemble, what: str, number: int, least: int, most: int) -> None:
    if not least <= number <= most:
        raise PartonfitError(f"Ask for {least} to {most} {what} of {ensemble!r}, not {number}.")
