"""Files of other programs, given as a card."""

import gzip
import json

import pytest

from partonfit import PartonfitError, load_card

FASTNLO = b"1234567890\n23600\nInclusiveJets\n" + b"0.125\n" * 60_000
TABLE = b"independent_variables:\n- header: {name: x}\ndependent_variables: []\n"
COLIBRI = b"""\
dataset_inputs:
- {dataset: NMC}
theoryid: 40000000
prior_settings: {prior_distribution: uniform_parameter_prior}
actions_: [run_ultranest_fit]
"""
FILES = {
    "runcard.yaml": (COLIBRI, "a Colibri runcard.*docs/colibri.md"),
    "report.yaml": (b"dataset_inputs: []\ntemplate_text: hello\n", "a validphys runcard"),
    "grid.root": (b"root\0\0\xf2\x30\0\0\0d", "a ROOT file.*APPLgrid.*pineappl import"),
    "grid.appl": (gzip.compress(b"\x01\x00\xff"), "an APPLgrid grid.*pineappl import"),
    "jets.tab": (FASTNLO, "a fastNLO table.*pineappl import"),
    "jets.tab.gz": (gzip.compress(FASTNLO), "a fastNLO table"),
    "dy.pineappl.lz4": (b"\x04\x22\x4d\x18\x60\x40\x82", "a PineAPPL grid.*`grid`"),
    "dy.pineappl": (b"PineAPPL\x01\0\0\0", "a PineAPPL grid"),
    "set.info": (b"SetDesc: mine\nNumMembers: 3\n", "an LHAPDF set.*--pdf"),
    "set_0000.dat": (b"PdfType: central\nFormat: lhagrid1\n---\n1e-9 1\n", "an LHAPDF set"),
    "Table1.yaml": (TABLE, "a HEPData file.*`path`"),
    "large.yaml": (TABLE + b"#" * 300_000, "a HEPData file"),
    "submission.yaml": (b"comment: a\n---\nname: T\ndata_file: t.yaml\n", "a HEPData file"),
    "Table1.csv": (b"#: table_doi: 10.17182/x\n#: name: T\nx,y\n1,2\n", "a table.*`path`"),
    "Table1.json": (json.dumps({"qualifiers": {}, "values": []}).encode(), "a HEPData file"),
    "record.zip": (b"PK\x03\x04\x14\0", ".*zip archive"),
    "metadata.yaml": (b"setname: A\nimplemented_observables: []\n", "the metadata of a commondata"),
    "708.yaml": (b"ID: 708\nPTO: 2\n", "an NNPDF theory card"),
    "mine.csv": (b"x,Q2,value,stat\n0.1,10,1,0.1\n", "a table.*`path`"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_of_another_kind_is_named_with_what_to_do(tmp_path, name):
    content, message = FILES[name]
    (tmp_path / name).write_bytes(content)
    with pytest.raises(
        PartonfitError, match=f"(?=.*not a card).*{name} is (not a card, but )?{message}"
    ):
        load_card(tmp_path / name)


def test_the_folder_of_an_lhapdf_set_is_named(tmp_path):
    (tmp_path / f"{tmp_path.name}.info").touch()
    with pytest.raises(PartonfitError, match="an LHAPDF set"):
        load_card(tmp_path)


def test_a_card_with_a_stray_key_is_still_taken_for_a_card():
    with pytest.raises(PartonfitError, match="prior_settings: unknown key"):
        load_card({"extends": "dis", "prior_settings": {}})
