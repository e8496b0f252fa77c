import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from partonfit.cards import Card, load_card, n3fit
from partonfit.cards.layers import nest
from partonfit.data import load_data
from partonfit.errors import PartonfitError, PartonfitWarning
from partonfit.models.settings import NNPDF40_EXPONENTS

FLAVOURS = ("sng", "g", "v", "v3", "v8", "t3", "t8", "cp")
RUNCARD = {
    "dataset_inputs": [{"dataset": "NMC"}, {"dataset": "ATLASZPT8TEVMDIST", "sys": 10}],
    "datacuts": {"q2min": 5, "maxTau": 0.1},
    "theory": {"theoryid": 40000000},
    "parameters": {
        "nodes_per_layer": [15, 10, 8],
        "activation_per_layer": ["sigmoid", "tanh", "linear"],
        "optimizer": {"optimizer_name": "Adadelta"},
        "positivity": {"multiplier": 1.05, "initial": None, "threshold": 1e-5},
        "regularizer": "l1_l2",
        "regularizer_args": {"l2": 1.0},
    },
    "fitting": {
        "fitbasis": "NN31IC",
        "sum_rules": False,
        "basis": [{"fl": name, "smallx": [0.5, 1], "largex": [1, 2]} for name in FLAVOURS],
    },
    "sampling": {"separate_multiplicative": True},
    "load": False,
}


def test_the_baseline_is_the_global_preset(reference):
    with pytest.warns(PartonfitWarning, match="no effect here: savepseudodata, debug, maxcores"):
        card = load_card(reference / "cards/nnpdf40.yaml")
    preset = load_card("global")
    assert [spec.model_copy(update={"frac": None}) for spec in card.data] == list(preset.data)
    assert card.model == preset.model.model_copy(
        update={"activation": ("tanh", "tanh"), "exponents": NNPDF40_EXPONENTS}
    )
    assert card.method == preset.method.model_copy(update={"split": "points", "fraction": 1})
    assert (card.theory, card.t0) == (preset.theory, "240701-02-rs-nnpdf40-baseline")
    theirs, ours = (
        [m.index.tolist() for m in load_data([p.spec for p in c.positivity], c.cuts)]
        for c in (card, preset)
    )
    assert theirs == ours


def test_absent_keys_take_the_defaults_of_n3fit():
    card = load_card(RUNCARD)
    method, model = card.method, card.model
    assert (method.optimizer.learning_rate, method.optimizer.clipnorm) == (1, 1)
    assert (method.threshold_chi2, method.split, method.fraction) == (10, "diagonal", 0.75)
    assert (method.positivity.initial, method.integrability.initial) == (None, None)
    assert (method.positivity.multiplier, method.positivity_threshold) == (1.05, 1e-5)
    assert (model.hidden, model.activation) == ((15, 10), ("sigmoid", "tanh"))
    assert (model.l2, model.sum_rules, model.exponents["cp"].trainable) == (1, "NONE", True)
    assert (card.cuts.q2min, card.cuts.max_tau, card.positivity) == (5, 0.1, ())
    assert card.sampling.separate_multiplicative
    assert (card.data[1].dataset, card.data[1].variant) == ("ATLAS_Z0J_8TEV_PT-M", "legacy_10")


def test_each_seed_matters():
    keys = ("trvlseed", "nnseed", "mcseed")
    assert len({load_card(RUNCARD | {key: 5}).seed for key in keys}) == 3


def test_filter_rules_replace_the_standard_ones():
    rule = {"dataset": "NMC", "rule": "Q2 > low", "local_variables": {"low": 2}, "PTO": "NLO+"}
    card = load_card(RUNCARD | {"filter_rules": [rule]})
    assert 2 < load_data(card.data[:1], card.cuts)[0].kinematics["Q2"].min() < 3


def test_a_card_can_extend_a_runcard():
    card = load_card({"extends": RUNCARD, "method": {"n": 3}})
    assert (card.method.n, card.method.optimizer.name) == (3, "adadelta")


def test_all_that_is_unsupported_is_refused_at_once():
    runcard = RUNCARD | {"fiatlux": {"luxset": "X"}, "load": "weights.h5", "genreps": True}
    for key, value in {
        "parameters.layer_type": "dense_per_flavour",
        "parameters.optimizer.optimizer_name": "SGD",
        "fitting.sum_rules": "TSR",
        "fitting.fitbasis": "EVOLQED",
        "q2min": 6,
    }.items():
        runcard = nest(key, value, runcard)
    with pytest.raises(PartonfitError) as error:
        load_card(runcard)
    for word in ("photon", "load:", "mean genrep", "per_flavour", "SGD", "TSR", "EVOLQED", "twice"):
        assert word in str(error.value)


@pytest.mark.filterwarnings("ignore::partonfit.errors.PartonfitWarning")
@settings(max_examples=100)
@given(
    st.sampled_from([*n3fit.RENAMED, *n3fit.CONVERTED, "parameters", "fitting", "positivity"]),
    st.sampled_from([None, 1, "a", [], [1], [[1]], [{}], [{"fl": []}], {}, {"a": 1}, {1: 1}]),
)
def test_any_value_gives_a_card_or_a_message(key, value):
    try:
        assert isinstance(load_card(nest(key, value, RUNCARD)), Card)
    except PartonfitError as error:
        assert str(error)
