import numpy as np
import pytest

from partonfit.data import DatasetSpec, catalogue, describe, load_data, load_measurement
from partonfit.data.commondata import _plain_bins
from partonfit.errors import PartonfitError


def test_the_catalogue_lists_every_observable():
    assert len({entry.name for entry in catalogue()}) == 317
    nmc = describe("NMCPD")
    assert (nmc.name, nmc.size, nmc.process) == ("NMC_NC_NOTFIXED_EM-F2", 260, "DIS NC")
    assert "legacy_dw" in nmc.variants


def test_old_names_and_other_case_are_translated():
    spec = DatasetSpec.model_validate("SLACP_dwsh")
    assert (spec.dataset, spec.variant) == ("SLAC_NC_NOTFIXED_P_EM-F2", "legacy_dw")
    assert load_measurement("hera_cc_318gev_em-sigmared").name == "HERA_CC_318GEV_EM-SIGMARED"


def test_a_variant_replaces_the_experiment_and_uncertainties():
    plain, dw = (
        load_measurement({"dataset": "NMC_NC_NOTFIXED_EM-F2", "variant": variant})
        for variant in ("legacy", "legacy_dw")
    )
    assert (plain.experiment, dw.experiment) == ("NMC", "DEUTERON")
    assert dw.systematics.shape[1] == plain.systematics.shape[1] + 100
    assert dw.recipe.operation == "RATIO"


@pytest.mark.parametrize(
    ("specs", "message"),
    [
        (["SLAC_NC_NOTFIXED_P_EM-F2"], "Name a variant.*legacy_dw"),
        ([{"dataset": "SLAC_NC_NOTFIXED_P_EM-F2", "variant": "legacydw"}], "mean legacy_dw"),
        (["HERA_NC_318GEV_EP_SIGMARED"], "mean HERA_NC_318GEV_EP-SIGMARED"),
        (["../../etc_passwd"], "no dataset"),
        (["SLACP", "SLACP_dwsh"], "twice: SLAC_NC_NOTFIXED_P_EM-F2"),
    ],
)
def test_mistakes_name_the_remedy(specs, message):
    with pytest.raises(PartonfitError, match=message):
        load_data(specs)


def test_the_quick_reader_takes_only_regular_bins():
    assert _plain_bins("- a: 1e-3\n  b: 2\n- a: -3\n  b: 4.5\n").tolist() == [[1e-3, 2], [-3, 4.5]]
    for body in (
        "- a: 1\n  b: 2\n- b: 3\n  a: 4",
        "- a: 1\n  b: 2\n- a: 3",
        "- {a: 1}",
        "- a: null",
        "",
    ):
        assert _plain_bins(body) is None


@pytest.mark.slow
def test_every_variant_matches_the_reader_of_nnpdf_data():
    from nnpdf_data.commondataparser import parse_new_metadata

    from partonfit.data.names import package_folder

    compared = 0
    for entry in catalogue():
        folder, _, observable = entry.name.rpartition("_")
        path = package_folder() / "commondata" / folder / "metadata.yaml"
        for variant in () if folder.startswith("NNPDF") else (None, *entry.variants):
            theirs = parse_new_metadata(path, observable, variant)
            if not theirs.data_uncertainties:
                continue
            ours = load_measurement({"dataset": entry.name, "variant": variant})
            errors = theirs.load_uncertainties()
            systematic = [name.lower() != "stat" and kind != "SKIP" for name, _, kind in errors]
            np.testing.assert_array_equal(ours.central, theirs.load_data_central()["data"])
            np.testing.assert_array_equal(ours.systematics, errors.loc[:, systematic])
            compared += 1
    assert compared > 400
