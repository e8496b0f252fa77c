"""Find each bin's weights: among those that ship with the package, in the cache, or anew."""

import functools
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from partonfit.errors import PartonfitError, warn
from partonfit.qcd.drell_yan.bins import Bin
from partonfit.qcd.drell_yan.candles import CANDLES
from partonfit.qcd.drell_yan.catalogue import collider_tables
from partonfit.qcd.drell_yan.coefficients import CHANNELS
from partonfit.qcd.drell_yan.electroweak import Electroweak
from partonfit.qcd.drell_yan.integration import integrate
from partonfit.qcd.drell_yan.weights import Weights
from partonfit.support import progress
from partonfit.support.cache import Arrays, cached, digest
from partonfit.support.machine import cores, serial_blas

SHIPPED = Path(__file__).with_name("shipped.npz")
"""The weights of `shipped_bins` for the default theory, from `scripts/drell_yan_weights.py`."""

_LARGEST_ERROR, _USELESS_ERROR = 1e-3, 0.02
_MAX_THREADS = 8
_CODE = ("qcd/drell_yan/*.py", "qcd/quadrature.py", "qcd/xgrid.py")


def _key(bin: Bin, ew: Electroweak) -> str:
    return digest(repr(bin), repr(ew))[:24]


def shipped_bins() -> list[Bin]:
    """List the bins of the catalogue and the candles. W⁺ and W⁻ share theirs."""
    tables = [*collider_tables().values(), *(candle.operands()[0] for candle in CANDLES)]
    return list(dict.fromkeys(bin for table in tables for bin in table.bins))


def pack(weights: Mapping[Bin, Weights], ew: Electroweak) -> Arrays:
    """Return the arrays of the file `SHIPPED`. Weights are rounded to 5 digits, to compress."""
    joined = [np.concatenate([w.born[:, :, None], w.correction], 2) for w in weights.values()]
    values = [np.where(np.abs(w) < 1e-9 * np.abs(w).max(), 0, w).ravel() for w in joined]
    mantissa, exponent = np.frexp(np.concatenate(values))
    rounded = np.ldexp(np.round(mantissa * 2**16), exponent - 16).astype("<f4")
    return {
        "keys": np.array([_key(bin, ew) for bin in weights]),
        "shapes": np.array([w.born.shape for w in weights.values()]),
        "errors": np.array([w.error for w in weights.values()]),
        # Like bytes compress better side by side.
        "bytes": rounded.view(np.uint8).reshape(-1, 4).T.copy(),
    }


@functools.cache
def _shipped() -> dict[str, Weights]:
    with np.load(SHIPPED) as file:
        keys, shapes, errors = (file[name].tolist() for name in ("keys", "shapes", "errors"))
        values = np.stack(list(file["bytes"]), axis=1).view("<f4").ravel()
    ends = np.cumsum(np.prod(shapes, axis=1) * (1 + CHANNELS))
    result = {}
    for key, shape, error, flat in zip(keys, shapes, errors, np.split(values, ends), strict=False):
        joined = flat.reshape(*shape[:2], -1, *shape[2:])
        result[key] = Weights(joined[:, :, 0], joined[:, :, 1:], error)
    return result


def _computed(bin: Bin, ew: Electroweak) -> Weights:
    arrays = cached("drell-yan", _key(bin, ew), lambda: vars(integrate(bin, ew)), code=_CODE)
    return Weights(arrays["born"], arrays["correction"], float(arrays["error"]))


@functools.lru_cache(maxsize=1024)
def _point(bin: Bin, ew: Electroweak) -> Weights:
    return integrate(bin, ew)


def weights_of(bins: Sequence[Bin], ew: Electroweak) -> list[Weights]:
    """Return each bin's weights. New ones are integrated on all cores."""
    with serial_blas():
        # A point is quicker to compute than to look up.
        found = {b: _point(b, ew) if b.is_point else _shipped().get(_key(b, ew)) for b in bins}
    result = {bin: weights for bin, weights in found.items() if weights}
    if new := [bin for bin in found if bin not in result]:
        pool = ThreadPoolExecutor(min(cores(), _MAX_THREADS))
        try:
            with progress.task("Integrating Drell-Yan bins", len(new)) as advance:
                for bin, job in [(bin, pool.submit(_computed, bin, ew)) for bin in new]:
                    result[bin] = job.result()
                    advance(1)
        finally:
            pool.shutdown(cancel_futures=True)
    for bin, weights in result.items():
        if weights.error > _LARGEST_ERROR:
            problem = (
                f"The Drell-Yan bin with {bin} is integrated only to {weights.error:.1%}. It lies "
                "at the edge of what its cuts allow, where a fixed order is unreliable too."
            )
            if weights.error > _USELESS_ERROR:
                raise PartonfitError(f"{problem} Correct the bin or the cuts, which are in GeV.")
            warn(problem)
    return [result[bin] for bin in bins]
