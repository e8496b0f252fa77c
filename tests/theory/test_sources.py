"""An override changes only what it names, and each source says what it cannot do."""

import numpy as np
import pytest
import toy_pdfs
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML
from toy_data import toy

from partonfit import PartonfitError, PartonfitWarning, load_card
from partonfit.cards import FolderTheory, dump_card
from partonfit.data import Recipe
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.theorycard import from_nnpdf_card, to_nnpdf_card
from partonfit.runs.theories import open_theory
from partonfit.theory.fktable import Kernel
from partonfit.theory.sources.folders.build import write_table
from partonfit.theory.sources.folders.folder import theory_card
from partonfit.theory.sources.folders.varied import _SCALES, _VARIED

ODD = TheorySettings(order="NLO", scheme="fonll", alphas=0.121, mc=1.4, solution="exact", tmc=False)
NLO = from_nnpdf_card(theory_card(717))


def settings_of(card):
    return getattr(card.theory, "settings", card.theory)


def folder_with(path, value=None):
    (path / "fastkernel").mkdir(parents=True)
    if value is not None:
        kernel = Kernel(np.array([0.1]), np.array([2]), np.full((1, 1, 1), float(value)))
        write_table(kernel, 1.65, path / "fastkernel/A.pineappl.lz4")
    return path


@pytest.fixture(scope="module")
def odd(tmp_path_factory):
    path = folder_with(tmp_path_factory.mktemp("theories") / "odd")
    YAML().dump(to_nnpdf_card(ODD), path / "theory.yaml")
    (path / "cfactor").mkdir()
    (path / "cfactor/CF_QCD_A.dat").touch()
    return path


def test_a_key_over_a_folder_keeps_its_other_settings(odd):
    for source, settings in (({"id": 717}, NLO), ({"path": odd}, ODD)):
        with pytest.warns(PartonfitWarning, match="fixes alphas"):
            card = load_card({"theory": source}, ["theory.alphas=0.119"])
        assert card.theory == settings.model_copy(update={"alphas": 0.119})


@pytest.mark.parametrize("key", ["alphas=0.118", "order=nnlo", "scheme=fonll", "mc=1.51"])
def test_the_folders_own_value_keeps_the_folder(key):
    assert load_card("global", [f"theory.{key}"]).theory == FolderTheory(id=40000000)


@pytest.mark.parametrize("key", ["alphas=0.119", "grids=.", "rest.grids=."])
def test_physics_that_would_be_lost_is_refused(key):
    with pytest.raises(PartonfitError, match=r"cannot be kept.*N3LO"):
        load_card({"theory": {"id": 722}}, [f"theory.{key}"])


MOVES = ["grids=/a", "grids=/b", "rest.grids=/a", "rest.id=708", "rest.path=/c", "rest=null"]


@given(st.integers(0, 4), st.lists(st.sampled_from(MOVES), min_size=1, max_size=3), st.booleans())
def test_moving_the_tables_keeps_every_setting(odd, start, moves, stored):
    block, settings = [
        ({"id": 717}, NLO),
        ({"path": odd}, ODD),
        ({"id": 717, "grids": "/g"}, NLO),
        ({"grids": "/g", "mb": 4.5}, TheorySettings(scheme="fonll", mb=4.5)),
        (ODD.model_dump(), ODD),
    ][start]
    card = {"extends": None, "data": ["NMC_NC_NOTFIXED_EM-F2"], "theory": block}
    for move in moves:
        card = load_card(card, [f"theory.{move}"])
        assert settings_of(card) == settings
        if stored:
            card = YAML(typ="safe").load(dump_card(card))


def test_cfactors_follow_the_grids(odd):
    card = load_card({"theory": {"path": odd}}, ["theory.grids=/a"])
    assert card.theory.cfactors == odd / "cfactor"
    for move in ("rest.grids=/b", "rest.grids=/c", "grids=/d"):
        card = load_card(card, [f"theory.{move}"])
        assert getattr(card.theory, "rest", card.theory).cfactors == odd / "cfactor"


def test_an_id_beside_grids_changes_only_the_settings_that_it_supplied():
    card = {"theory": {"id": 708, "grids": "/a", "alphas": 0.12}}
    theory = load_card(card, ["theory.id=717"]).theory
    assert (str(theory.grids), theory.order, theory.alphas) == ("/a", "NLO", 0.12)
    assert load_card(card, ["theory.grids=null"]).theory == TheorySettings(
        scheme="fonll", alphas=0.12
    )


def test_a_new_kind_keeps_the_keys_that_it_shares():
    card = load_card("dis-chebyshev", {"method": {"kind": "replicas", "n": 7}})
    assert load_card(card, ["method.kind=nested"]).method.n == 7
    assert load_card(card, ["method.kind=nested", "method.n=9"]).method.n == 9
    assert load_card(card, ["method.kind=hessian"]).method.kind == "hessian"
    five = ["model.kind=nnpdf10", "method.vetoes.integrability=null"]
    assert load_card(load_card("dis"), five).model.hidden == (5, 3)
    assert load_card({"model": {"hidden": [4]}}, five).model.hidden == (4,)


def test_parameters_pass_between_own_classes_but_not_from_another_form():
    own = load_card("dis-chebyshev", ["model.kind=a.py:First", "model.values={a: 1}"])
    assert (own.model.free, own.model.values) == (("*",), {"a": 1})
    assert load_card(own, ["model.kind=b.py:Second"]).model.values == {"a": 1}
    assert load_card(own, ["model.kind=b.py:Second", "model.values={}"]).model.values == {}


def test_a_fit_cannot_start_with_a_bottom_quark():
    with pytest.raises(PartonfitError, match=r"no model has a bottom quark.*4\.92 GeV"):
        open_theory(TheorySettings(q0=6)).require_fittable()
    with pytest.raises(PartonfitError, match="no model has a bottom quark"):
        open_theory(TheorySettings(nf0=5)).require_fittable()
    open_theory(TheorySettings(q0=6, nf0=4)).require_fittable()


def test_a_threshold_that_is_never_crossed_cannot_be_moved():
    with pytest.raises(PartonfitError, match=r"theory\.kt cannot act"):
        open_theory(TheorySettings(kt=2))
    assert open_theory(TheorySettings(kt=2, max_nf=6)).settings.thresholds[2] == 345


def test_an_n3lo_folder_has_its_own_order(tmp_path):
    theory = open_theory(FolderTheory(path=folder_with(tmp_path / "theory_722")))
    assert (theory.settings.order, theory.conditions.pto) == ("N3LO", 3)
    assert theory.label.startswith("N3LO")
    assert any("3 in the theory" in line for line in toy_pdfs.toy(2).differences(theory.settings))
    with pytest.raises(PartonfitError, match="older N3LO splitting functions"):
        theory.require_fittable()
    open_theory(FolderTheory(path=folder_with(tmp_path / "theory_40005000"))).require_fittable()


def predicted(theory):
    (table,) = theory.tables([toy("A", [1], 1, recipe=Recipe((("A",),)))])
    return table.predict(lambda x: np.ones((1, 14, len(x)))).item()


@pytest.mark.parametrize(
    ("central", "origin", "up"),
    [(807, 708, 712), (40000100, 708, 712), (835, 717, 721), (824, 722, 791)],
)
def test_a_theory_takes_the_shifts_that_nnpdf_gives_it(tmp_path, central, origin, up):
    theory = open_theory(FolderTheory(path=folder_with(tmp_path / f"theory_{central}", 20)))
    for number, value in ((up, 13), (origin, 10)):
        with pytest.raises(PartonfitError, match=f"theory fetch {number}`"):
            theory.varied(xif=2, xir=2)
        folder_with(tmp_path / f"theory_{number}", value)
    varied = theory.varied(xif=2, xir=2)
    assert predicted(varied) - predicted(theory) == pytest.approx(3)
    assert varied.settings == theory.settings.model_copy(update={"xif": 2, "xir": 2})


def test_n3lo_theories_of_equal_settings_keep_their_own_variations(tmp_path):
    for number in (786, 1017, 40005021):
        folder_with(tmp_path / f"theory_{number}", number)
    for central, down in ((722, 786), (1000, 1017), (40005000, 40005021)):
        theory = open_theory(FolderTheory(path=folder_with(tmp_path / f"theory_{central}")))
        assert predicted(theory.varied(xif=0.5, xir=0.5)) == pytest.approx(down)


def test_every_listed_variation_has_the_scales_of_its_place():
    for origin, numbers in _VARIED.items():
        central = from_nnpdf_card(theory_card(origin))
        for (xif, xir), number in zip(_SCALES, numbers, strict=True):
            expected = central.model_copy(update={"xif": xif, "xir": xir})
            assert from_nnpdf_card(theory_card(number)) == expected
