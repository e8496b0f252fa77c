"""What the manual of version 0.1 showed still exists."""

import pkgutil

import pytest

import partonfit

PUBLIC = """
Card Chi2Table Closure DataCheck DatasetSpec Distances Ensemble GridPrediction Iteration Part
PartonfitError PartonfitWarning Predictions Reweighted Run Scan build_theory catalogue check_data
check_set chi2 closure compare compress describe distances dump_card fetch_set fetch_theory fit
fit_part hyperopt iterate_exponents load_card load_measurement load_run load_set merge open_set
predict predict_grid presets redraw_report reweight show_theory to_hessian to_replicas write_set
"""
NAMES = {
    "partonfit": PUBLIC,
    "partonfit.data": "Sampler covariance load_data",
    "partonfit.pdfs.lhapdf": "load_set",
    "partonfit.qcd.coupling": "alphas",
    "partonfit.qcd.dis.observable": "Observable Points",
    "partonfit.qcd.evolution": "Evolution",
    "partonfit.qcd.settings": "TheorySettings",
    "partonfit.qcd.theorycard": "missing_physics",
    "partonfit.qcd.xgrid": "EXPORT_GRID FIT_GRID",
    "partonfit.theory.builtin": "kernel tables",
    "partonfit.theory.grids": "read_grid",
    "partonfit.theory.grids_predict": "SEVEN_POINTS convolve varies_scales",
}


@pytest.mark.parametrize("module", NAMES)
def test_its_names_can_be_imported(module):
    assert all(
        pkgutil.resolve_name(f"{module}:{name}") is not None for name in NAMES[module].split()
    )


def test_its_presets_exist():
    old = {"dis", "dis-chebyshev", "dis-massless", "global", "global-chebyshev", "nnpdf10"}
    assert old <= set(partonfit.presets())
