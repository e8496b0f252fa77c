import pytest

from partonfit.pdfs.lhapdf import load_set


@pytest.fixture(scope="session")
def nnpdf40(reference):
    return load_set("NNPDF40_nnlo_as_01180")
