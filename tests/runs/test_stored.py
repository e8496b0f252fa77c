"""Run folders of every format, from `scripts/store_run.py`. The table that they fitted is gone."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import partonfit
from partonfit.runs.result import FORMAT


@pytest.mark.parametrize("number", range(1, FORMAT + 1))
def test_a_stored_run_opens_whole(number, tmp_path):
    archive = Path(__file__).parent / f"stored/format-{number}.tar.xz"
    shutil.unpack_archive(archive, tmp_path)
    run = partonfit.load_run(tmp_path / "run")
    assert (run.card.data[0].dataset, run.card.model.hidden) == ("INVENTED", (4,))
    assert not run.card.sampling.faithful  # Its card inherits nothing, and keeps NNPDF's noise.
    assert [m.name for m in run.constraints] == ["NNPDF_INTEG_3GEV_XT3"]
    for key, t0 in (("chi2_per_point", False), ("t0_chi2_per_point", True)):
        chi2 = run.likelihood(t0=t0).chi2(run.predictions[0])
        assert chi2 / run.summary["ndata"] == pytest.approx(run.summary[key])
    at_q0 = run.ensemble.evolution_basis(run.arrays["x"][::5], 1.65)
    np.testing.assert_allclose(at_q0[:, 1:3], run.arrays["xf"][:, 1:3, ::5], rtol=1e-6, atol=1e-9)
    assert "INVENTED" in partonfit.redraw_report(run).read_text("utf-8")


def test_a_study_is_not_taken_for_a_fit(tmp_path):
    (tmp_path / "summary.json").write_text(f'{{"format": {FORMAT}, "study": "hyperopt"}}')
    with pytest.raises(partonfit.PartonfitError, match="holds a hyperopt study"):
        partonfit.iterate_exponents(tmp_path)
