"""A run as an n3fit fit folder: read back by us, and by validphys."""

import json
import os
import subprocess

import numpy as np
import pytest
import toy_runs

import partonfit
from partonfit import PartonfitError
from partonfit.pdfs import n3fit

VALIDPHYS = """
import json, sys
from validphys.api import API
context = {"fit": "ours", "use_cuts": "fromfit", "theory": {"from_": "fit"},
           "theoryid": {"from_": "theory"}, "dataset_inputs": {"from_": "fit"},
           "pdf": {"from_": "fit"}}
t0 = {"use_t0": True, "datacuts": {"from_": "fit"}, "t0pdfset": {"from_": "datacuts"}}
plain, with_t0 = (API.dataset_inputs_abs_chi2_data(**context, **more) for more in ({}, t0))
replicas = [replica.chi2 for replica in API.replica_data(fit="ours")]
summary = API.fit_summary(**context)
with open(sys.argv[1], "w") as file:
    json.dump([plain.ndata, float(plain.central_result), float(with_t0.central_result),
               with_t0.replica_result.error_members().ravel().tolist(), replicas], file)
"""
pytestmark = pytest.mark.filterwarnings("ignore:The predictions for")


@pytest.fixture(scope="module")
def run(reference, tmp_path_factory):
    folder = tmp_path_factory.mktemp("handed")
    (folder / "model.py").write_text(toy_runs.MODEL)
    card = {
        "extends": None,
        "data": [
            {"dataset": "BCDMS_NC_NOTFIXED_P_EM-F2", "variant": "legacy_dw", "cut": "x > 0.2"},
            {"dataset": "HERA_CC_318GEV_EM-SIGMARED", "variant": "legacy"},
        ],
        "theory": {"id": 40000000},
        "t0": "NNPDF40_nnlo_as_01180",
        "model": {"kind": f"{folder}/model.py:Powers"},
        "method": {"n": 3},
    }
    return toy_runs.fit(card, folder / "run")


def test_the_folder_holds_the_replicas_and_spares_other_work(run, tmp_path):
    folder = partonfit.to_validphys(run, tmp_path / "ours")
    np.testing.assert_allclose(n3fit.read_replicas(folder, 1.65), run.arrays["xf"], atol=1e-9)
    assert len(partonfit.open_set(folder)) == 4
    with pytest.raises(PartonfitError, match="--overwrite"):
        partonfit.to_validphys(run, folder)
    partonfit.to_validphys(run, folder, overwrite=True)
    with pytest.raises(PartonfitError, match="holds a run"):
        partonfit.to_validphys(run, run.folder, overwrite=True)
    with pytest.raises(PartonfitError, match="differ in q0"):
        partonfit.to_validphys(run, tmp_path / "other", theory=40001000)


@pytest.mark.slow
def test_validphys_gets_our_chi2(run, reference, tmp_path):
    if not (python := os.environ.get("PARTONFIT_NNPDF_PYTHON")):
        pytest.skip("PARTONFIT_NNPDF_PYTHON is not set")
    folder = partonfit.to_validphys(run, tmp_path / "results/ours")
    (tmp_path / "theories").symlink_to(reference / "theories")
    servers = ("fit", "hyperscan", "theory", "eko", "photon_qed", "lhapdf", "nnpdf_pdfs")
    profile = {"nnpdf_share": str(tmp_path)} | {f"{name}_urls": [] for name in servers}
    (tmp_path / "profile.yaml").write_text(json.dumps(profile))
    paths = {
        "NNPDF_PROFILE_PATH": str(tmp_path / "profile.yaml"),
        "LHAPDF_DATA_PATH": f"{folder / 'postfit'}:{reference / 'lhapdf'}",
    }
    subprocess.check_call([python, "-c", VALIDPHYS, tmp_path / "out.json"], env=os.environ | paths)
    points, chi2, t0_chi2, members, logged = json.loads((tmp_path / "out.json").read_text())
    ours = [run.summary[key] for key in ("chi2_per_point", "t0_chi2_per_point")]
    print(f"χ²/N: validphys {chi2 / points:.6f} and {t0_chi2 / points:.6f} (t0), ours {ours}")
    assert points == run.summary["ndata"]
    np.testing.assert_allclose([chi2 / points, t0_chi2 / points], ours, rtol=1e-4)
    np.testing.assert_allclose(np.array(members) / points, logged, rtol=1e-4)
