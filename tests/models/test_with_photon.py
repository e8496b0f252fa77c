"""Every kind of model, with QED."""

import numpy as np
import pytest
from toy_pdfs import toy
from toy_runs import MODEL

from partonfit import load_card, write_set
from partonfit.models.base import Parameters, stack
from partonfit.models.build import build_model
from partonfit.models.sumrules import NODES, WEIGHTS
from partonfit.qcd.photon.at_q0 import GRID, PHOTON, Photon
from partonfit.qcd.xgrid import FIT_GRID

QED = {"theory": {"order": "LO", "scheme": "massless", "tmc": False, "qed": True}}
MOMENTUM = slice(3)  # The photon, Σ and g.


def models(source, overrides):
    """Return the card's model with and without QED, and the theory with it."""
    card = load_card(source, QED | overrides)
    plain = card.theory.model_copy(update={"qed": False})
    both = (build_model(card.model, theory, FIT_GRID.nodes) for theory in (card.theory, plain))
    return *both, card.theory


@pytest.fixture
def choices(tmp_path):
    (tmp_path / "own.py").write_text(MODEL)
    pdf = write_set(toy(), tmp_path / "toy")
    return {
        "neural": ("dis", {}),
        "nnpdf10": ("nnpdf10", {}),
        "chebyshev": ("dis-chebyshev", {}),
        "own": ("dis", {"model.kind": f"{tmp_path / 'own.py'}:Powers"}),
        "linear": ("dis", {"model": {"kind": "linear", "pdf": str(pdf), "components": 3}}),
    }


@pytest.mark.parametrize(
    "kind",
    [
        "neural",
        "own",
        "linear",
        *(pytest.param(k, marks=pytest.mark.slow) for k in ("nnpdf10", "chebyshev")),
    ],
)
def test_the_photon_is_that_of_the_other_pdfs_and_takes_its_momentum_from_the_gluon(choices, kind):
    model, plain, theory = models(*choices[kind])
    points = stack([model.draw(np.random.default_rng(seed)) for seed in range(2)])
    x = np.append(NODES, GRID.nodes)
    (xf, on_grid), (before, _) = (
        np.split(each.tabulate(x)(points), [len(NODES)], axis=-1) for each in (model, plain)
    )
    np.testing.assert_allclose(xf[:, PHOTON], Photon.of(theory)(on_grid, NODES), atol=1e-10)
    assert (abs(xf[:, PHOTON] @ WEIGHTS) > 1e-3).all()
    total, usual = (each[:, MOMENTUM].sum(axis=1) @ WEIGHTS for each in (xf, before))
    np.testing.assert_allclose(total, usual, atol=1e-5)
    if kind != "linear":  # Its components are those of other members.
        np.testing.assert_allclose(xf[:, 3:], before[:, 3:], rtol=1e-9, atol=1e-12)
    assert model != plain


def test_the_photon_does_not_depend_on_the_nodes_asked_for(choices):
    model, *_ = models(*choices["neural"])
    point = stack([model.draw(np.random.default_rng(0))])
    alone = model.tabulate(FIT_GRID.nodes[[30]])(point)
    np.testing.assert_allclose(alone, model.tabulate(FIT_GRID.nodes)(point)[..., [30]], atol=1e-12)


def test_a_linear_model_stays_linear(choices):
    model, *_ = models(*choices["linear"])
    weights = np.outer([0, 1, 2], [3.0, -2, 1])
    zero, one, two = model.tabulate(FIT_GRID.nodes)(Parameters(weights))
    assert abs(one - zero)[PHOTON].max() > 1e-5
    np.testing.assert_allclose(two - one, one - zero, atol=1e-12)


@pytest.mark.slow
def test_a_form_reports_the_factor_on_its_gluon(choices):
    model, plain, _ = models(*choices["chebyshev"])
    start, x = Parameters(model.start[None]), np.array([0.1])
    ratio = model.tabulate(x)(start)[0, 2] / plain.tabulate(x)(start)[0, 2]
    derived = model.derived(start.trained)
    np.testing.assert_allclose(derived["factor_on_g_for_photon"], ratio)
    assert 0.98 < ratio < 1 and "g_norm" in derived
