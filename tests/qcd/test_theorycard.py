import pytest
from pydantic import ValidationError

from partonfit.data.names import package_folder
from partonfit.errors import PartonfitError
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.theorycard import from_nnpdf_card, missing_physics, to_nnpdf_card
from partonfit.theory.sources.folders.folder import theory_card


def test_defaults_are_nnpdfs_baseline():
    card = theory_card(40000000)
    assert from_nnpdf_card(card) == TheorySettings(scheme="fonll")
    assert missing_physics(card, dis=True) == []


@pytest.mark.parametrize(
    ("number", "variant"),
    [(0, {}), (6, {"n3lo_splitting": (0, 0, 2, 0, 0, 0, 0)}), (16, {"n3lo_massive": -1})],
)
def test_nnpdfs_n3lo_theories_are_ours(number, variant):
    card = theory_card(40005000 + number)
    assert from_nnpdf_card(card) == TheorySettings(order="N3LO", scheme="fonll", **variant)
    assert missing_physics(card, dis=True) == []


def test_every_nnpdf_card_has_nearest_settings_that_survive_a_round_trip():
    ids = [int(path.stem) for path in (package_folder() / "theory_cards").glob("*.yaml")]
    assert len(ids) > 400
    for card in map(theory_card, ids):
        settings = from_nnpdf_card(card)
        assert from_nnpdf_card(to_nnpdf_card(settings)) == settings
        assert settings.pto == card["PTO"]
        assert missing_physics(to_nnpdf_card(settings), dis=True) == []
        assert not any("the key" in physics for physics in missing_physics(card))


def test_nnpdf_accepts_our_cards():
    from nnpdf_data.theory import TheoryCard

    card = TheoryCard(ID=1, **to_nnpdf_card(TheorySettings(xif=2, charm="perturbative", q0=1)))
    assert (card.ModSV, card.nf0, card.IC) == ("expanded", 3, 0)


@pytest.mark.parametrize(
    ("change", "physics", "dis_only"),
    [
        ({"PTO": 3, "use_fhmruvv": False}, "older N3LO", False),
        ({"PTO": 3}, "FONLL-C at N3LO", True),
        ({"QED": 1}, "QED", False),
        ({"HQ": "MSBAR"}, "running", False),
        ({"Comments": "Polarised NNPDF2.0"}, "polarised", False),
        ({"ModEv": "EXP"}, "ModEv", False),
        ({"FNS": "FFNS"}, "FNS", False),
        ({"alpha_s": 0.1}, "alpha_s", False),
        ({"DAMP": 1}, "damping", True),
        ({"TMC": 3}, "TMC", True),
        ({"FNS": "FONLL-A", "PTO": 1}, "FONLL-A", True),
    ],
)
def test_missing_physics_is_named(change, physics, dis_only):
    card = theory_card(40000000) | change
    assert physics in missing_physics(card, dis=True)[0]
    assert bool(missing_physics(card)) != dis_only


@pytest.mark.parametrize("change", [{"Q0": -1}, {"PTO": "NNLO"}, {"kbThr": None}, {"IC": 2}])
def test_a_faulty_card_is_refused_by_its_own_key(change):
    with pytest.raises(PartonfitError, match=next(iter(change))):
        from_nnpdf_card(theory_card(40000000) | change)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"mc": 5}, "must ascend"),
        ({"kc": 4}, "must ascend"),
        ({"nf0": 6}, "max_nf"),
        ({"charm": "perturbative"}, "Set q0 below"),
        ({"ckm": [1, 0]}, "ckm"),
        ({"order": "N3LO", "max_nf": 6}, "stop at five flavours"),
        ({"n3lo_splitting": [1, 0, 0, 0, 0, 0, 0]}, "cannot act at NNLO"),
        ({"order": "N3LO", "n3lo_splitting": [1, 0]}, "at least 7"),
        ({"order": "N3LO", "n3lo_massive": 1}, "needs the scheme fonll"),
    ],
)
def test_inconsistent_settings_are_refused(values, message):
    with pytest.raises(ValidationError, match=message):
        TheorySettings(**values)


def test_order_is_case_insensitive():
    assert TheorySettings(order="nlo").pto == 1
