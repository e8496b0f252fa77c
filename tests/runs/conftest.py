import pytest
from toy_pdfs import toy
from toy_runs import fit
from toy_studies import NETWORK

from partonfit import load_card, write_set


@pytest.fixture(scope="session")
def network(tmp_path_factory):
    """A card whose strict veto removes a few of the first replicas."""
    t0 = write_set(toy(OrderQCD=0), tmp_path_factory.mktemp("sets") / "toy")
    return load_card(NETWORK, {"t0": str(t0), "method.n": 24, "method.vetoes.sigma": 3})


@pytest.fixture(scope="session")
def undisturbed(network, tmp_path_factory):
    run = fit(network, tmp_path_factory.mktemp("undisturbed"))
    assert run.summary["replicas_trained"] > 24
    return run
