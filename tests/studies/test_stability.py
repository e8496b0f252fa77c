import numpy as np
import pytest
from toy_pdfs import toy
from toy_studies import NETWORK

import partonfit
from partonfit import PartonfitError, load_card
from partonfit.cli import main
from partonfit.models.bases import BASES, rotation
from partonfit.models.settings import NeuralSettings
from partonfit.studies.stability import EXPONENT_X, next_exponents


def test_two_samples_of_one_distribution_lie_one_apart():
    rows = [partonfit.distances(toy(60, seed=k), toy(60, seed=50 + k)).total for k in range(12)]
    central, variance, shift, ratio = np.sqrt(np.mean([np.square(row[1:]) for row in rows], axis=0))
    assert (central, variance, ratio) == pytest.approx((1, 1, 1), abs=0.2)
    assert shift == pytest.approx(central * (2 / 60) ** 0.5, rel=0.05)


def test_distances_see_a_shift_and_a_wider_band():
    a = toy(100)
    unit = np.eye(101)
    wider = partonfit.distances(a, a.combine(2 * unit - unit[0], a.rule)).total
    assert wider.central < 1e-6 and wider.variance > 3 and wider.error_ratio == pytest.approx(2)
    assert partonfit.distances(a, a.combine(1.1 * unit, a.rule)).total.central > 5
    with pytest.raises(PartonfitError, match="has errors"):
        partonfit.distances(a.member(1), a.member(2))
    with pytest.raises(PartonfitError, match="x_min < x_max"):
        partonfit.distances(a, a, x_min=0.6)


@pytest.mark.parametrize("where", [{"q": 1.0}, {"q": 2e4}, {"x_min": 1e-8}])
def test_distances_stay_inside_both_ranges(where):
    with pytest.raises(PartonfitError, match="toy covers x from 1e-07"):
        partonfit.distances(toy(5), toy(5, seed=1), **where)


def test_distances_need_one_particle():
    with pytest.raises(PartonfitError, match="toy describes the proton, but lead"):
        partonfit.distances(toy(5), toy(5, name="lead", Particle=1000822080))


@pytest.mark.parametrize("basis", ["EVOL", "NN31IC"])
def test_ranges_reach_twice_as_far_as_the_effective_exponents(basis):
    u = np.linspace(-1, 1, 1001)[:, None, None]
    alpha, beta = np.array([0.5, 0.8]) + 0.1 * u, np.array([3, 0.5]) + u
    x = EXPONENT_X
    f = np.concatenate([x[:2] ** -alpha, (1 - x[2:]) ** beta], axis=-1)
    xf = rotation(basis) @ np.broadcast_to(x * f, (1001, 8, 4))
    ranges = next_exponents(xf, NeuralSettings(basis=basis))
    assert list(ranges) == list(BASES[basis])
    for name, found in ranges.items():
        assert found.smallx == pytest.approx((0.364, 0.636 if name in ("sng", "g") else 0.936))
        assert found.largex == pytest.approx((0, 4.36))
    assert next_exponents(xf * x**-2, NeuralSettings(basis=basis))["g"].smallx == (2, 2)


@pytest.mark.slow
def test_the_commands_on_two_fits(tmp_path, capsys):
    first, card = partonfit.fit(NETWORK, tmp_path / "first"), tmp_path / "next.yaml"
    with pytest.raises(SystemExit, match="0"):
        main(["iterate", str(first.folder), "-o", str(card)])
    with pytest.raises(PartonfitError, match="exists"):
        partonfit.iterate_exponents(first, card)
    low, high = load_card(card).model.exponents["g"].largex
    gluon = first.ensemble.xf(0.65, 1.65, "g")[1:]
    assert low < np.mean(np.log(abs(gluon) / 0.65)) / np.log(0.35) < high
    assert load_card(card, {"model.exponents": None}) == first.card

    second = partonfit.fit(card, tmp_path / "second")
    with pytest.raises(SystemExit, match="0"):
        main(["distances", str(first.folder), str(second.folder), "-o", str(tmp_path / "d.csv")])
    total = partonfit.distances(first, second).total
    assert f"{total.central:.3g}"[:3] in capsys.readouterr().out
    assert (tmp_path / "d.csv").read_text().startswith("flavour,central,variance,shift")
