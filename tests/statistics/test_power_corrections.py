import json
import os
import subprocess

import numpy as np
import pytest
from toy_data import toy

import partonfit
from partonfit.cards.text import read_mapping
from partonfit.data import load_data
from partonfit.errors import PartonfitError, PartonfitWarning
from partonfit.qcd.dis.observable import Observable
from partonfit.runs.theories import open_theory
from partonfit.runs.theory_errors import TheoryCovariance
from partonfit.statistics.covariance_file import file_modes
from partonfit.statistics.power_corrections import PowerCorrections, relative_power_modes

PROTON, DEUTERON = (f"SLAC_NC_NOTFIXED_{target}_EM-F2" for target in "PD")
RATIO = "NMC_NC_NOTFIXED_EM-F2"
H = {"nodes": [0, 0.4, 0.8], "errors": [1, 2, 3]}
STAR, BOOST = {"nodes": [0, 1, 3], "errors": [1, 2, 3]}, {"nodes": [0, 2], "errors": [4, 5]}


def points(name, process, **kinematics):
    arrays = {key: np.array(values, float, ndmin=1) for key, values in kinematics.items()}
    size = len(next(iter(arrays.values())))
    return toy(name, np.ones(size), 1, process=process, kinematics=arrays)


def modes(data, observables=(), **settings):
    return relative_power_modes(PowerCorrections(**settings), data, dict(observables))


def test_each_node_is_a_source_that_the_datasets_of_one_target_share():
    data = [
        points(PROTON, "DIS NC", x=[0.1, 0.8, 0.9], Q2=[2, 4, 1]),
        points("HERA_NC_318GEV_EP-SIGMARED", "DIS NC", x=0.6, Q2=10),
        points(DEUTERON, "DIS NC", x=0.4, Q2=2),
        points("CHORUS", "DIS CC", x=0.4, Q2=2),
        points("W", "DY CC", y=1),
    ]
    root = modes(data, proton=H, deuteron=H, charged_current=H)
    proton = np.array([[0.75 / 2, 0.5 / 2, 0], [0, 0, 3 / 4], [0, 0, 0], [0, 1 / 10, 1.5 / 10]])
    expected = np.diag([0.0, 0, 0, 0, 1, 1, 0])
    expected[:4, :4] = proton @ proton.T
    np.testing.assert_allclose(root @ root.T, expected, atol=1e-15)


def test_the_proton_divides_the_ratio_and_the_deuteron_multiplies_it():
    data = [points(name, "DIS NC", x=0.4, Q2=8) for name in (RATIO, PROTON, DEUTERON)]
    root = modes(data, proton=H, deuteron=H)
    by_proton, by_deuteron = [1 / 1.25 - 1, 0.25, 0], [0.25, 0, 0.25]
    expected = np.outer(by_proton, by_proton) + np.outer(by_deuteron, by_deuteron)
    np.testing.assert_allclose(root @ root.T, expected, atol=1e-15)


def test_own_data_take_the_function_of_their_observable():
    data = [points(name, "", x=0.4, Q2=2) for name in ("mine", "nu")]
    observables = {"mine": Observable(target="deuteron"), "nu": Observable(current="CC")}
    np.testing.assert_allclose(modes(data, observables, deuteron=H), [[0, 1, 0], [0, 0, 0]])
    observables["mine"] = Observable(target="lead")
    with pytest.raises(PartonfitError, match=r"of mine are not defined.*exclude"):
        modes(data, observables, deuteron=H)
    assert modes(data, observables, deuteron=H, charged_current=H, exclude=["mine"])[1, 1] == 1


def test_jets_and_dijets_fall_with_one_power_of_their_scale():
    data = [
        points("jets", "JETS", y=2, pT=10),
        points("star", "DIJET", ystar=0.5, m_jj=100),
        points("max", "DIJET", ymax=1, m_jj=100),
    ]
    root = modes(data, jets=STAR, dijets_ystar=STAR, dijets_ymax=BOOST)
    variances = [0.1**2 + 0.15**2, 0.005**2 + 0.01**2, 0.02**2 + 0.025**2]
    np.testing.assert_allclose(root @ root.T, np.diag(variances), atol=1e-15)
    with pytest.raises(PartonfitError, match="of max need dijets_ymax"):
        modes(data, dijets_ystar=STAR)


@pytest.mark.parametrize("y", [0.3, 1.7, 2.6, 4.2])
def test_dijets_average_one_function_over_the_rapidity_that_they_do_not_measure(y):
    def h(ystar, yb):
        """Return [sample, node] of both functions' products, written as triangles."""
        star = np.stack([1 - ystar, 2 * np.minimum(ystar, (3 - ystar) / 2), 1.5 * (ystar - 1)])
        boost = np.stack([4 - 2 * yb, 2.5 * yb]) * ((yb >= 0) & (yb <= 2))
        return np.einsum("in,jn->nij", star.clip(0) * (ystar <= 3), boost).reshape(len(yb), -1)

    data = [
        points("both", "DIJET", ystar=y, yb=0.5, m_jj=10),
        points("star", "DIJET", ystar=y, m_jj=10),
        points("max", "DIJET", ymax=y, m_jj=10),
    ]
    u = (np.arange(30_000) + 0.5) / 30_000
    samples = h(y + 0 * u, 0.5 + 0 * u), h(y + 0 * u, 2 * u), h(3 * u, y - 3 * u)
    found = modes(data, dijets_ystar=STAR, dijets_yb=BOOST)
    np.testing.assert_allclose(found, np.mean(samples, axis=1) / 10, atol=1e-6)


def test_corrections_that_reach_no_point_are_not_silent():
    with pytest.warns(PartonfitWarning, match="acts on no point"):
        assert modes([points(PROTON, "DIS NC", x=0.4, Q2=2)], jets=H).shape == (1, 0)


VALIDPHYS = """
import json, sys
from validphys.api import API
from reportengine.table import savetable
savetable(API.theory_covmat_custom(**json.load(sys.stdin)), sys.argv[1])
"""
ONE_RAPIDITY = {"H2j_ymax": {"yshift": [2.0, 1.0, 3.0], "nodes": [0.25, 1.0, 2.0]}}


@pytest.fixture(scope="module")
def theory_folder(reference, tmp_path_factory):
    """The reference tables of DIS, and one of the CMS dijets, which is evolved here."""
    if not os.environ.get("PARTONFIT_NNPDF_PYTHON"):
        pytest.skip("PARTONFIT_NNPDF_PYTHON is not set")
    folder = tmp_path_factory.mktemp("share") / "theories/theory_40000000"
    partonfit.build_theory(reference / "grids/CMS_2JET_7TEV.pineappl.lz4", 40000000, folder)
    for kind in ("fastkernel", "cfactor"):
        (folder / kind).mkdir(exist_ok=True)
        for file in (reference / "theories" / folder.name / kind).iterdir():
            if not (link := folder / kind / file.name).exists():
                link.symlink_to(file)
    return folder


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::partonfit.errors.PartonfitWarning")
@pytest.mark.parametrize("dijets", [{}, ONE_RAPIDITY], ids=["ystar and yb", "ymax"])
def test_the_covariance_is_that_of_validphys(reference, theory_folder, tmp_path, dijets):
    """NNPDF's own runcard, on the datasets that have tables here. validphys's file is read too."""
    pdf, runcard = "NNPDF40_nnlo_as_01180", read_mapping(reference / "cards/power_corrections.yml")
    with_tables = read_mapping(reference / "cards/dis.yaml")["dataset_inputs"]
    datasets = [{k: v for k, v in entry.items() if k != "frac"} for entry in with_tables]
    datasets.append({"dataset": "CMS_2JET_7TEV_M12-Y", "variant": "legacy"})
    config = runcard["theorycovmatconfig"] | {"pdf": pdf, "pc_excluded_datasets": [PROTON]}
    if dijets:
        del config["pc_parameters"]["H2j_yb"]
        config["pc_parameters"] |= dijets
    runcard |= {"dataset_inputs": datasets, "theorycovmatconfig": config}
    card = partonfit.load_card(
        runcard, {"theory": {"id": 40000000, "path": theory_folder}, "t0": pdf}
    )

    servers = ("fit", "hyperscan", "theory", "eko", "photon_qed", "lhapdf", "nnpdf_pdfs")
    profile = {f"{name}_urls": [] for name in servers}
    profile["nnpdf_share"] = str(theory_folder.parents[1])
    (tmp_path / "profile.yaml").write_text(json.dumps(profile))
    inputs = {"dataset_inputs": datasets, "theoryid": 40000000, "use_cuts": "internal"}
    subprocess.run(
        [os.environ["PARTONFIT_NNPDF_PYTHON"], "-c", VALIDPHYS, tmp_path / "theirs.csv"],
        input=json.dumps(inputs | runcard["datacuts"] | config | {"t0pdfset": pdf}).encode(),
        env=os.environ | {"NNPDF_PROFILE_PATH": str(tmp_path / "profile.yaml")},
        check=True,
    )

    theory = open_theory(card.theory)
    data = load_data(card.data, card.cuts, theory.conditions)
    central = partonfit.load_set(pdf, central_only=True)
    ours = TheoryCovariance(card, theory, {}).root(
        data, lambda own, source: source.tables(own), lambda x: central.at_q0(x, theory.settings)
    )
    theirs = file_modes(tmp_path / "theirs.csv", data)
    errors = np.linalg.norm(theirs, axis=1)
    assert (errors > 0).mean() > 0.9
    difference = abs(ours @ ours.T - theirs @ theirs.T)
    largest = (difference / (np.outer(errors, errors) + 1e-300)).max()
    print(f"{len(errors)} points; the largest difference is {largest:.1e} of the errors' product")
    assert largest < 1e-4
