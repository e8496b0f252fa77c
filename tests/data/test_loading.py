import os
import subprocess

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


def test_a_list_of_variants_is_applied_in_turn():
    def load(variant):
        return load_measurement({"dataset": "ATLAS_1JET_8TEV_R06_PTY", "variant": variant})

    both = load(["decorrelated", "legacy_theory"])
    np.testing.assert_array_equal(both.systematics, load("decorrelated").systematics)
    assert both.recipe == load("legacy_theory").recipe != load("decorrelated").recipe
    with pytest.raises(PartonfitError, match="no variant nothing"):
        load(["decorrelated", "nothing"])


def test_a_dataset_may_be_all_validation():
    assert load_measurement({"dataset": "SLACP", "frac": 0}).frac == 0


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


THEIR_READER = """
import pathlib, sys, nnpdf_data, numpy as np
from nnpdf_data.commondataparser import parse_new_metadata, parse_set_metadata

tables = {}
for path in pathlib.Path(nnpdf_data.__file__).parent.glob("commondata/*/metadata.yaml"):
    for observable in parse_set_metadata(path).allowed_observables:
        for variant in (None, *(parse_new_metadata(path, observable).variants or ())):
            meta = parse_new_metadata(path, observable, variant)
            if meta.data_uncertainties and not meta.is_nnpdf_special:
                errors = meta.load_uncertainties()
                kept = [name.lower() != "stat" and kind != "SKIP" for name, _, kind in errors]
                table = np.hstack([meta.load_data_central(), errors.loc[:, kept]])
                tables[f"{meta.name} {variant or ''}"] = table.astype(float)
np.savez(sys.argv[1], **tables)
"""


@pytest.mark.slow
@pytest.mark.skipif(not os.environ.get("PARTONFIT_NNPDF_PYTHON"), reason="needs NNPDF's code")
def test_every_variant_matches_the_reader_of_nnpdf_data(tmp_path):
    out = tmp_path / "theirs.npz"
    subprocess.run([os.environ["PARTONFIT_NNPDF_PYTHON"], "-c", THEIR_READER, out], check=True)
    with np.load(out) as tables:
        assert len(tables) > 400
        for key, table in tables.items():
            name, _, variant = key.partition(" ")
            ours = load_measurement({"dataset": name, "variant": variant or None})
            np.testing.assert_array_equal(np.c_[ours.central, ours.systematics], table, key)
