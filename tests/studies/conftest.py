import pytest
from toy_pdfs import toy

from partonfit.pdfs.writing import write_set


@pytest.fixture(scope="package")
def toy_set(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sets") / "toy"
    write_set(toy(OrderQCD=0), folder)
    return str(folder)
