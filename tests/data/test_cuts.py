import csv

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError
from toy_data import toy

from partonfit.data import Conditions, CutRule, CutSettings, catalogue, load_data
from partonfit.data.cuts import passes
from partonfit.data.names import lookup
from partonfit.data.standard_cuts import standard_rules
from partonfit.errors import PartonfitError, PartonfitWarning

SLAC = {"dataset": "SLAC_NC_NOTFIXED_P_EM-F2", "variant": "legacy_dw"}
CHARM = "HERA_NC_318GEV_EAVG_CHARM-SIGMARED"
POINTS = toy("A", [1, 2, 3], 1, kinematics={"x": np.full(3, 0.01), "Q2": np.array([2.0, 5, 20])})
HEAVY = [
    {"dataset": name, "variant": "legacy"} for name in (CHARM, CHARM.replace("CHARM", "BOTTOM"))
]
CUT_SINCE_4_1_5 = [
    *(f"CMS_TTBAR_8TEV_LJ_DIF_{x}-NORM" for x in ("PTT", "MTTBAR")),
    *(f"CMS_TTBAR_8TEV_2L_DIF_{x}-NORM" for x in ("PTT-YT", "MTTBAR-YTTBAR")),
    *(f"CMS_TTBAR_13TEV_2L_DIF_{x}-NORM" for x in ("PTT", "YT", "YTTBAR", "MTTBAR")),
]


def kept(spec, conditions=Conditions(), **cuts):  # noqa: B008
    return load_data([spec], CutSettings(**cuts), conditions)[0]


def verdict(rule, **fields):
    return passes(POINTS, CutRule(dataset="A", rule=rule, **fields), CutSettings()).tolist()


def test_every_dataset_keeps_the_points_that_validphys_keeps(reference):
    with (reference / "expected/cuts.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == 312
    for row in rows:
        spans = [[int(end) for end in span.split("-")] for span in row["kept_indices"].split()]
        expected = [i for span in spans for i in range(span[0], span[-1] + 1)]
        if row["dataset"] in CUT_SINCE_4_1_5:
            expected.pop()
        spec = {"dataset": row["dataset"], "variant": row["variant"] or None}
        if not expected:
            with pytest.raises(PartonfitError, match="leave no point"):
                kept(spec)
            continue
        found = kept(spec)
        assert (found.size, found.index.tolist()) == (int(row["points"]), expected), found.name


def test_every_standard_rule_names_a_present_dataset():
    names = {rule.dataset for rule in standard_rules()} - {None}
    assert {name for name in names if lookup(name) != (name, None)} == set()


def test_a_changed_cut_acts_on_a_warm_cache():
    dis = standard_rules()[0]
    assert [passes(POINTS, dis, CutSettings(q2min=q2)).sum() for q2 in (3.49, 10)] == [2, 1]
    assert kept(SLAC).ndata == 33
    assert kept(SLAC, q2min=10).kinematics["Q2"].min() > 10


@pytest.mark.parametrize("name", [SLAC["dataset"], "SLACP_dwsh"])
def test_a_rule_acts_on_a_variant_by_either_name(name):
    assert kept(SLAC, rules=[{"dataset": name, "rule": "x < 0.2"}]).kinematics["x"].max() < 0.2


def test_a_dataset_carries_its_own_cut():
    assert kept({"dataset": "NNPDF_POS_2P24GEV_XGL", "cut": "x > 0.1"}).ndata == 10


@pytest.mark.parametrize(
    ("cuts", "message"),
    [
        ({"rules": [{"dataset": "SLAC_NC_NOTFIXED_P_F2", "rule": "x > 0"}]}, "NOTFIXED_P_EM-F2"),
        ({"rules": [{"process_type": "DIS_N", "rule": "x > 0"}]}, "Did you mean DIS_NC"),
        ({"rules": [{"process_type": "DIS_NC", "rule": "q2 > 1"}]}, "q2. Did you mean Q2"),
        ({"rules": [{"process_type": "DIS_NC", "rule": "Q2 + 1"}]}, "must be a condition"),
        ({"exempt": ["NOTHING"]}, "no dataset NOTHING"),
        ({"rules": [{"process_type": "DIS", "scheme": "acot", "rule": "x > 0"}]}, "scheme acot"),
        ({"standard": False, "q2min": 20}, "cuts.q2min would cut nothing"),
        ({"standard": False, "w2min": 4}, "cuts.w2min would cut nothing"),
        ({"standard": False, "max_tau": 0.1}, "cuts.max_tau would cut nothing"),
        ({"q2min": 1e6}, "leave no point of SLAC"),
    ],
)
def test_mistaken_cuts_are_refused(cuts, message):
    with pytest.raises(PartonfitError, match=message):
        kept(SLAC, **cuts)


def test_an_emptied_dataset_is_left_out_with_a_warning():
    with pytest.warns(PartonfitWarning, match="no point of SLAC"):
        assert [m.name for m in load_data([SLAC, CHARM], CutSettings(q2min=100))] == [CHARM]


def test_rules_depend_on_the_theory():
    assert kept(CHARM).ndata == 37
    assert (
        kept(CHARM, Conditions(ic=False)).ndata
        == kept(CHARM, Conditions(fns="ZM-VFNS")).ndata
        == 47
    )
    assert [kept("ATLAS_Z0_7TEV_LOMASS_M", Conditions(pto)).ndata for pto in (1, 2)] == [4, 6]
    assert [kept("LHCB_Z0_7TEV_MUON_Y", Conditions(pto)).ndata for pto in (1, 2, 3)] == [17, 15, 15]


def test_standard_rules_can_be_lifted():
    assert kept(SLAC, standard=False).ndata == 211
    assert kept("LHCB_Z0_7TEV_MUON_Y", exempt=["LHCB_Z0_7TEV_MUON_Y"]).ndata == 17


def test_every_normalised_top_pair_distribution_loses_one_bin():
    names = [e.name for e in catalogue() if "TTBAR" in e.name and e.name.endswith("-NORM")]
    assert set(CUT_SINCE_4_1_5) < set(names)
    assert {m.size - m.ndata for m in load_data(names)} == {1}


@pytest.mark.parametrize(
    ("keys", "fns", "points"),
    [
        ({"process_type": "DIS"}, "FONLL-C", 44),
        ({"scheme": "fonll"}, "FONLL-C", 44),
        ({"scheme": "fonll-c"}, "FONLL-C", 44),
        ({"scheme": "massless"}, "ZM-VFNS", 44),
        ({"scheme": "massless"}, "FONLL-C", 96),
        ({"scheme": "FONLL-B"}, "FONLL-C", 96),
    ],
)
@pytest.mark.filterwarnings("ignore:The cuts leave no point of SLAC")
def test_a_rule_takes_the_words_of_the_card(keys, fns, points):
    cuts = CutSettings(rules=[{"process_type": "DIS_ALL", "rule": "Q2 > 20"} | keys])
    assert sum(m.ndata for m in load_data([*HEAVY, SLAC], cuts, Conditions(fns=fns))) == points


def test_a_rule_on_a_type_of_which_the_card_has_only_finer_ones_is_flagged():
    with pytest.warns(PartonfitWarning, match="Name DIS_NC_CHARM"):
        kept(CHARM, rules=[{"process_type": "DIS_NC", "rule": "Q2 > 20"}])


def test_a_threshold_acts_through_the_rules_of_the_card():
    rule = {"process_type": "DIS", "rule": "Q2 > low", "local_variables": {"low": "q2min"}}
    assert kept(SLAC, standard=False, q2min=20, rules=[rule]).kinematics["Q2"].min() > 20


def test_an_exemption_without_effect_is_flagged():
    with pytest.warns(PartonfitWarning, match="no effect on SLAC"):
        assert kept(SLAC, exempt=["SLACP"]).ndata == 33


def test_expressions():
    assert verdict("3 < Q2 <= 5 or not idat != 2") == [False, True, True]
    assert verdict("q > top", local_variables={"top": 2, "q": "sqrt(Q2)"}) == [False, True, True]
    assert verdict("9**9**9**9 > central_value") == [True] * 3


@pytest.mark.parametrize(
    "rule",
    [
        "__import__('os')",
        "x.real > 0",
        "[x][0]",
        "'a' * 9",
        "x >",
        "x+" * 400 + "x > 0",
        "sqrt(x, x) > 0",
    ],
)
def test_anything_but_arithmetic_is_refused(rule):
    with pytest.raises(ValidationError):
        CutRule(dataset="A", rule=rule)


WORDS = ["x", "Q2", "1", "0", "-", "**", "/", "<", "==", " and ", " not ", "(", ")", "log", "True"]


@given(st.lists(st.sampled_from(WORDS), max_size=7).map("".join))
def test_any_rule_is_applied_or_refused(rule):
    try:
        assert len(verdict(rule)) == 3
    except (ValidationError, PartonfitError) as error:
        assert str(error)
