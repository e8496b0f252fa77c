import pytest
from toy_pdfs import toy
from toy_runs import fit, inject_veto
from toy_studies import NETWORK

from partonfit import load_card, write_set


@pytest.fixture(scope="session")
def network(tmp_path_factory):
    """A card that vetoes no replica for being an outlier, which would be a matter of chance."""
    t0 = write_set(toy(OrderQCD=0), tmp_path_factory.mktemp("sets") / "toy")
    return load_card(NETWORK, {"t0": str(t0), "method.n": 24, "method.vetoes.sigma": None})


@pytest.fixture(scope="session")
def undisturbed(network, tmp_path_factory):
    """A fit of that card in which two of the first replicas are vetoed."""
    with pytest.MonkeyPatch.context() as patch:
        inject_veto(patch)
        run = fit(network, tmp_path_factory.mktemp("undisturbed"))
    assert run.summary["replicas_trained"] >= 26 and run.summary["vetoes"]["injected"] == 2
    return run


@pytest.fixture(autouse=True)
def same_vetoes(request, monkeypatch):
    """A test that uses `undisturbed` has the same replicas vetoed in its own fits."""
    if "undisturbed" in request.fixturenames:
        inject_veto(monkeypatch)
