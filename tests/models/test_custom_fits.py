"""A user's network, from the card to the run folder."""

import pytest
from toy_models import NETWORK
from toy_pdfs import toy
from toy_runs import assert_same_members
from toy_studies import NETWORK as CARD

import partonfit

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:toy does not match")]


@pytest.fixture
def card(tmp_path):
    (tmp_path / "mine.py").write_text(NETWORK, "utf-8")
    model = {"kind": f"{tmp_path / 'mine.py'}:Network", "network": True}
    t0 = partonfit.write_set(toy(OrderQCD=0), tmp_path / "toy")
    return partonfit.load_card(CARD | {"model": model, "t0": str(t0)}, {"method.n": 3})


def test_parts_of_a_users_network_merge_to_the_whole_fit(card, tmp_path):
    whole = partonfit.fit(card, tmp_path / "whole")
    assert whole.summary["chi2_per_point"] < 3
    assert partonfit.load_run(whole.folder).card == card
    ranges = range(1, 3), range(3, 7)
    parts = [partonfit.fit_part(card, k, tmp_path / str(k[0])).folder for k in ranges]
    partonfit.merge(parts, tmp_path / "merged", n=3)
    assert_same_members(tmp_path / "merged", whole.folder)


def test_a_users_network_runs_in_a_closure_test(card, tmp_path):
    result = partonfit.closure(card, tmp_path / "closure", truth=card.t0, fits=2, n=3)
    assert result.summary["model"].endswith("mine.py:Network")
    assert result.summary["fits"] == 2
