import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from partonfit.cards import Card, load_card, n3fit
from partonfit.cards.layers import nest
from partonfit.data import Conditions, load_data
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
        "optimizer": {"optimizer_name": "Adadelta", "learning_rate": 0.5},
        "epochs": 900,
        "stopping_patience": 0.3,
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
    with pytest.warns(PartonfitWarning, match=r"defaults: method\.optimizer\.learning_rate = 1"):
        card = load_card(nest("parameters.optimizer.learning_rate", None, RUNCARD))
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


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("parameters.optimizer", None, "name = rmsprop; method.optimizer.learning_rate = 0.01"),
        ("parameters.epochs", None, "method.epochs = 17000"),
        ("diagonal_basis", False, "no point for validation"),
    ],
)
def test_a_default_that_decides_much_is_announced(key, value, message):
    with pytest.warns(PartonfitWarning, match=message):
        load_card(nest(key, value, RUNCARD))


def test_groups_that_would_drop_correlations_are_announced():
    with pytest.warns(PartonfitWarning) as caught:
        load_card(RUNCARD | {"metadata_group": "experiment"})
    assert "partonfit keeps them" in str(caught[-1].message)


def test_replicas_can_share_their_split():
    cards = [load_card(RUNCARD | {"same_trvl_per_replica": same}) for same in (False, True)]
    assert [card.method.same_split for card in cards] == [False, True]


def test_use_cuts_acts_or_is_refused():
    with pytest.warns(PartonfitWarning, match="no effect here: q2min, maxTau"):
        card = load_card(nest("datacuts.use_cuts", "nocuts", RUNCARD))
    assert all(m.ndata == m.size for m in load_data(card.data, card.cuts))
    assert load_card(nest("datacuts.use_cuts", "internal", RUNCARD)) == load_card(RUNCARD)
    with pytest.raises(PartonfitError, match=r"use_cuts: .* not fromfit"):
        load_card(nest("datacuts.use_cuts", "fromfit", RUNCARD))


def test_intersected_cuts_keep_the_points_that_every_entry_keeps():
    """The rules for NLO cut more of the Drell-Yan data, and those for NNLO more charm data."""
    nlo, nnlo = Conditions(1, "FONLL-B"), Conditions()
    runcard = RUNCARD | {
        "dataset_inputs": [
            {"dataset": name} for name in ("HERACOMB_SIGMARED_C", "CMSDY2D11", "NMC")
        ]
    }

    def kept(theory, **cuts):
        card = load_card(runcard | {"datacuts": cuts})
        return {(m.name, i) for m in load_data(card.data, card.cuts, theory) for i in m.index}

    low, high = kept(nlo, w2min=20), kept(nnlo)
    assert low - high
    assert high - kept(nlo)
    entries = [{"theoryid": 701, "w2min": 20}, {"theoryid": 40000000}]
    for own in (nlo, nnlo):
        assert kept(own, use_cuts="fromintersection", cuts_intersection_spec=entries) == low & high
    for wrong, message in (([], "list blocks"), ([{"theoryid": 7}], "NNPDF has no theory 7")):
        with pytest.raises(PartonfitError, match=message):
            kept(nlo, use_cuts="fromintersection", cuts_intersection_spec=wrong)


def test_a_list_of_variants_and_a_dataset_that_is_all_validation():
    entry = {"dataset": "NMC_NC_NOTFIXED_EM-F2", "variant": ["legacy", "legacy_dw"], "frac": 0}
    other = {"dataset": "NMC", "frac": 0.5}
    card = load_card(RUNCARD | {"dataset_inputs": [entry, other], "diagonal_basis": False})
    ratio, _ = load_data(card.data)
    (last,) = load_data([entry | {"variant": "legacy_dw"}])
    assert ratio.frac == 0
    assert ratio.systematics.tolist() == last.systematics.tolist()


def theory_errors(**keys):
    return load_card(RUNCARD | {"theorycovmatconfig": keys}).theory_errors


def test_prescriptions_and_a_users_covariance(tmp_path):
    errors = theory_errors(point_prescriptions=["9 point", "3r point"], pdf="X")
    assert (errors.points, errors.pdf) == ((9, "3r"), "X")
    errors = theory_errors(user_covmat_path=str(tmp_path / "a.csv"), mult_factor=2)
    assert (errors.points, errors.file, errors.file_factor) == (None, tmp_path / "a.csv", 2)
    outer = RUNCARD | {"pdf": "Y", "theorycovmatconfig": {"point_prescriptions": ["7 point"]}}
    assert (
        load_card(outer).theory_errors
        == load_card({}, ["theory_errors={points: 7, pdf: Y}"]).theory_errors
    )
    with pytest.warns(PartonfitWarning, match="no effect here: theorycovmatconfig"):
        assert theory_errors(use_thcovmat_in_fitting=False, use_thcovmat_in_sampling=False) is None
    with pytest.raises(PartonfitError, match=r"(?s)both fitting and sampling.*not 'ad ihou'"):
        theory_errors(point_prescriptions=["ad ihou"], use_thcovmat_in_sampling=False)


def test_power_corrections_act_on_the_included_processes():
    h = {"yshift": [0.2, 0], "nodes": [0, 1]}
    keys = {"point_prescriptions": ["power corrections"], "pc_included_procs": ["DIS NC"]}
    with pytest.warns(PartonfitWarning, match=r"no effect here: .*pc_parameters\.Hj"):
        errors = theory_errors(
            **keys, pc_parameters={"f2d": h, "Hj": h}, pc_excluded_datasets=["A"]
        )
    assert errors.power_corrections.model_dump(exclude_none=True) == {
        "deuteron": {"nodes": (0, 1), "errors": (0.2, 0)},
        "exclude": ("A",),
    }
    with pytest.raises(PartonfitError, match=r"pc_parameters: give some of f2p, .* not F2P"):
        theory_errors(**keys, pc_parameters={"F2P": h})


@pytest.mark.filterwarnings("ignore:These n3fit keys have no effect")
@pytest.mark.parametrize(
    ("name", "label"),
    [
        ("power_corrections", "power corrections"),
        ("theory_covariance", "9-point and 3-point scale variations"),
        ("l2", None),
    ],
)
def test_the_example_runcards_of_nnpdf_pass(reference, name, label):
    errors = load_card(reference / f"cards/{name}.yml").theory_errors
    assert (errors and errors.label) == label


def test_each_seed_matters():
    keys = ("trvlseed", "nnseed", "mcseed")
    assert len({load_card(RUNCARD | {key: 5}).seed for key in keys}) == 3


def test_filter_rules_replace_the_standard_ones():
    rule = {"dataset": "NMC", "rule": "Q2 > low", "local_variables": {"low": 2}, "PTO": "NLO+"}
    with pytest.warns(PartonfitWarning, match="no effect here: q2min, maxTau"):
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
    for word in (
        "photon needs a theory with QED",
        "load:",
        "mean genrep",
        "per_flavour",
        "SGD",
        "TSR",
        "EVOLQED",
        "twice",
    ):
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
