"""Fast fits of the proton's parton distribution functions.

The public names below are imported when they are first used, so that starting is quick.
"""

from importlib import import_module
from typing import Any

_PUBLIC = {
    "api.closure": ("closure",),
    "api.compare": ("compare", "redraw_report"),
    "api.drell_yan": ("predict_drell_yan", "standard_candles", "write_drell_yan_grids"),
    "api.fit": ("fit", "fit_part", "merge"),
    "api.grid": ("GridPrediction", "predict_grid"),
    "api.hyperopt": ("hyperopt",),
    "api.likelihood": ("likelihood", "posterior"),
    "api.impact": ("impact",),
    "api.sensitivity": ("sensitivity",),
    "studies.impact": ("Impact",),
    "studies.sensitivity": ("Sensitivity",),
    "api.pdf": (
        "Reweighted",
        "check_set",
        "Profiled",
        "combine",
        "luminosity",
        "profile",
        "compress",
        "reweight",
        "to_hessian",
        "to_replicas",
    ),
    "api.predict": ("Chi2Table", "Predictions", "chi2", "predict"),
    "api.sources": ("open_set",),
    "api.stability": ("Distances", "Iteration", "distances", "iterate_exponents"),
    "api.theory": ("build_theory", "show_theory"),
    "api.validphys": ("to_validphys",),
    "cards": ("Card", "dump_card", "load_card", "presets"),
    "data": ("DatasetSpec", "catalogue", "describe", "load_measurement"),
    "errors": ("PartonfitError", "PartonfitWarning"),
    "methods.posterior": ("Posterior",),
    "pdfs.ensemble": ("Ensemble",),
    "pdfs.fetch": ("fetch_set",),
    "pdfs.lhapdf": ("load_set",),
    "pdfs.writing": ("write_set",),
    "runs.datacheck": ("DataCheck", "check_data"),
    "runs.distributed.parts": ("Part",),
    "runs.result": ("Run", "load_run"),
    "statistics.likelihood": ("Likelihood",),
    "studies.closure": ("Closure",),
    "studies.hyperopt": ("Scan",),
    "theory.parameters.base": ("TheoryParameter",),
    "theory.sources.folders.fetch": ("fetch_theory",),
}
_MODULES = {name: module for module, names in _PUBLIC.items() for name in names}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
