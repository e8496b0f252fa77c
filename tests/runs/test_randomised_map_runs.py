"""The method randomised_map with the other features, from the card to the folder."""

import numpy as np
import pytest
from toy_models import FORM, NETWORK, PENALTY
from toy_runs import MODEL, assert_same_members, fit, stub_report
from toy_studies import SMALL

import partonfit
from partonfit.methods.base import stored_parameters
from partonfit.report.prior_views import prior_blocks
from partonfit.report.run import method_blocks
from partonfit.runs.distributed.parts import run_merge

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:toy does not match")]


@pytest.fixture
def card(network):
    method = {"kind": "randomised_map", "n": 6, "vetoes": {"sigma": None}}
    return partonfit.load_card(SMALL | {"t0": network.t0, "method": method})


def test_parts_and_extended_fits_have_the_members_of_one_fit(card, tmp_path):
    card = partonfit.load_card(card, {"model.hidden": [8, 6], "method.vetoes.integrability": None})
    whole = partonfit.fit(card, tmp_path / "whole")
    parts = [partonfit.fit_part(card, k, tmp_path / k).folder for k in ("1-2", "3-9")]
    run_merge(parts, tmp_path / "merged", stub_report, n=None, overwrite=False)
    for n in (3, 6):
        fit(card, tmp_path / "extended", {"method.n": n})
    for other in ("merged", "extended"):
        assert_same_members(tmp_path / other, whole.folder)

    table, scan, bands = prior_blocks(whole)[0].blocks
    assert dict(table.rows)["width of the prior"] == whole.summary["prior_width"]
    assert scan.panels[0].marks[-1].x == whole.summary["prior_width"]
    prior, posterior = (np.subtract(*mark.band[::-1]) for mark in bands.panels[0].marks)
    assert np.median(posterior / prior) < 0.5
    assert "epoch" not in repr(method_blocks(whole))


def test_a_users_network_keeps_the_weights_that_it_does_not_train(card, tmp_path):
    (tmp_path / "mine.py").write_text(NETWORK, "utf-8")
    model = {"kind": f"{tmp_path / 'mine.py'}:Network", "network": True}
    run = fit(
        card,
        tmp_path / "fit",
        {"model": model, "method.width": 3, "method.vetoes.integrability": None},
    )
    assert run.summary["chi2_per_point"] < 3
    built = partonfit.models.build_model(run.card.model, partonfit.likelihood(run).theory, None)
    assert [bool(leaf.any()) for leaf in built.prior().spread] == [True, True, False, True]


def test_a_fixed_form_with_a_penalty_finds_the_minimum_of_least_squares(card, tmp_path):
    (tmp_path / "mine.py").write_text(
        FORM + "\nimport jax.numpy as jnp\nimport numpy as np\n" + PENALTY, "utf-8"
    )
    keys = {"model": {"kind": f"{tmp_path / 'mine.py'}:PositiveGluon"}, "method.tolerance": 0.01}
    ours = fit(card, tmp_path / "map", keys | {"method.width": 30})
    theirs = fit(
        card, tmp_path / "squares", {"model": keys["model"], "method": {"kind": "replicas", "n": 2}}
    )
    loss, wanted = (run.summary["minimum_chi2"] + run.summary["penalty"] for run in (ours, theirs))
    assert loss == pytest.approx(wanted, abs=0.1)


def test_theory_parameters_and_errors_are_those_of_least_squares(card, tmp_path):
    """Under a very wide prior, each replica of a fixed form is its least-squares solution."""
    (tmp_path / "mine.py").write_text(MODEL, "utf-8")
    keys = {"model": {"kind": f"{tmp_path / 'mine.py'}:Powers"}, "theory_errors": 3, "t0": None}
    keys["parameters"] = {
        "alphas": {"range": [0.108, 0.128]},
        "h": {"kind": "higher_twist", "sigma": 0.05, "range": [-1, 1]},
    }
    keys["closure"] = {"truth": {"parameters": {"sea": 1.2}}, "fits": 1}
    methods = {"method.width": 1000, "method.tolerance": 0.001}, {"method.kind": "replicas"}
    ours, theirs = (
        stored_parameters(partonfit.closure(card, tmp_path / str(i), overrides=keys | own).fits[0])
        for i, own in enumerate(methods)
    )
    for name, wanted in theirs.items():  # Least squares stops within 0.01 in χ², or 0.1 σ.
        assert ours[name] == pytest.approx(wanted, abs=0.1 * wanted.std())
