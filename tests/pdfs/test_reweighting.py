"""The tolerance, from a Hessian set to the weights of its replicas."""

import numpy as np
import pytest
from toy_pdfs import toy

from partonfit import PartonfitError, load_set, predict, reweight, to_replicas, write_set
from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.statistics.reweighting import fitted_tolerance


def hessian(**info):
    return toy(6, ErrorRule("hessian"), OrderQCD=0, **info)


@pytest.fixture
def card(tmp_path):
    """One measurement of F₂, at the Hessian set's own value and with a third of its error."""
    table = tmp_path / "new.csv"
    table.write_text("x,Q2,value,stat\n0.1,20,1,1\n")
    data = [{"dataset": "NEW", "path": str(table), "observable": {"kind": "F2"}}]
    card = {"data": data, "theory": {"order": "LO", "tmc": False, "scheme": "massless"}}
    card["theory"]["alphas"] = float(hessian().alphas(91.2)[0])
    before = predict(card, hessian())
    table.write_text(f"x,Q2,value,stat\n0.1,20,{before.prediction[0]},{before.pdf_error[0] / 3}\n")
    return card


def shrinkage(card, result):
    values = predict(card, result.prior).members[1:, 0]
    return np.sqrt(np.cov(values, aweights=result.weights)) / values.std()


@pytest.mark.parametrize(("info", "given"), [({"Tolerance": 6}, None), ({}, 6.0)])
def test_a_recorded_tolerance_is_used(card, tmp_path, info, given):
    folder = write_set(to_replicas(hessian(**info), 12, tolerance=given), tmp_path / "replicas")
    assert load_set(folder).info["Tolerance"] == 6
    result = reweight(to_replicas(hessian(**info), 3000, tolerance=given), card)
    # Gaussian errors add in inverse squares, and the measurement's counts T times larger.
    assert shrinkage(card, result) == pytest.approx((1 + 9 / 36) ** -0.5, rel=0.03)


def test_an_unknown_tolerance_is_asked_for(card, tmp_path):
    folder = write_set(to_replicas(hessian(), 60), tmp_path / "replicas")
    with pytest.raises(PartonfitError, match="--tolerance"):
        reweight(folder, card)
    result = reweight(folder, card, tolerance=6)
    np.testing.assert_allclose(
        np.log(result.weights / result.weights[0]), (result.chi2[0] - result.chi2) / 72, atol=1e-12
    )
    for overwrite in (False, True):
        written = result.write(tmp_path / "new", 5, overwrite=overwrite)
    assert load_set(written).info["Tolerance"] == 6


def test_a_dynamic_tolerance_counts_as_its_root_mean_square():
    arrays = {"tolerances": np.array([[1.0, 7.0]])}
    assert fitted_tolerance({"tolerance": "dynamic"}, arrays) == 5
    assert fitted_tolerance({"tolerance": 3.0}, arrays) == 3
    assert fitted_tolerance({}, {}) is None
