"""n3fit's keys for closure tests and scans."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from partonfit import Card, PartonfitError, PartonfitWarning, dump_card, load_card
from partonfit.cards import n3fit_studies
from partonfit.cards.layers import nest
from partonfit.runs.problem import load_problem

pytestmark = pytest.mark.filterwarnings("ignore:These n3fit keys are absent")

NMC = "NMC_NC_NOTFIXED_P_EM-SIGMARED"
RUNCARD = {"dataset_inputs": [{"dataset": "NMC"}], "theory": {"theoryid": 40000000}}
CLOSURE = {"fakedata": True, "fakepdf": "MMHT", "filterseed": 7, "faketheoryid": 40000001}
SCAN = {
    "kfold": {"partitions": [{"datasets": ["NMC"], "overfit": True}], "threshold": 5},
    "hyperscan_config": {
        "stopping": {"min_epochs": 1e3, "max_epochs": 2e3},
        "architecture": {"n_layers": [2], "min_units": 10, "max_units": 25},
        "optimizer": [
            {"optimizer_name": "Adam", "learning_rate": {"min": 1e-3, "max": 0.1}, "clipnorm": 1}
        ],
    },
}


@pytest.mark.parametrize(("fakenoise", "genrep", "level"), [(0, 0, 0), (1, 0, 1), (1, 1, 2)])
def test_closuretest_gives_one_fit_at_its_level(fakenoise, genrep, level):
    test = CLOSURE | {"fakenoise": bool(fakenoise)}
    card = load_card(RUNCARD | {"closuretest": test, "genrep": bool(genrep)})
    block = card.closure
    assert (block.truth, block.level, block.fits, block.seed) == ("MMHT", level, 1, 7)
    assert block.theory == {"id": 40000001}
    with pytest.raises(PartonfitError, match="partonfit closure"):
        load_problem(card)


def test_closuretest_without_fakedata_is_an_ordinary_fit():
    with pytest.warns(PartonfitWarning, match="no effect here: closuretest"):
        assert load_card(RUNCARD | {"closuretest": CLOSURE | {"fakedata": False}}).closure is None


def test_kfold_and_hyperscan_config_give_a_scan(tmp_path):
    card = load_card(RUNCARD | SCAN)
    scan, space = card.hyperopt, card.hyperopt.space
    assert (scan.loss, scan.threshold, scan.chi2_limit, scan.keep) == ("chi2", 5, 1.2, 0.85)
    assert (scan.folds[0].datasets, scan.folds[0].overfit) == ((NMC,), True)
    assert (space.layers, space.width, space.epochs) == ((2,), (10, 25), (1000, 2000))
    assert (space.patience, space.activation) == (None, None)
    (adam,) = space.optimizer
    assert (adam.name, adam.learning_rate, adam.clipnorm) == ("adam", (1e-3, 0.1), (1, 1))
    (tmp_path / "card.yaml").write_text(dump_card(card))
    assert load_card(tmp_path) == card


def test_a_range_that_is_not_scanned_stays_so_in_a_written_card(tmp_path):
    card = load_card(nest("hyperscan_config.optimizer", [{"optimizer_name": "Adam"}], RUNCARD))
    (tmp_path / "card.yaml").write_text(dump_card(card))
    assert load_card(tmp_path).hyperopt.space.optimizer[0].clipnorm is None


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("closuretest", CLOSURE, "no level has"),
        ("closuretest.fakpdf", "A", "Did you mean closuretest.fakepdf"),
        ("kfold.penalties_in_loss", True, "penalties in the loss"),
        ("kfold.replica_statistic", "std", "only average"),
    ],
)
def test_what_we_do_not_run_is_refused(key, value, message):
    with pytest.raises(PartonfitError, match=message):
        load_card(nest(key, value, RUNCARD))


@pytest.mark.filterwarnings("ignore::partonfit.errors.PartonfitWarning")
@settings(max_examples=100)
@given(
    st.sampled_from([*n3fit_studies.CONVERTED, *n3fit_studies.BLOCKS]),
    st.sampled_from([None, 1, "a", [], [1], [[1]], [{}], {}, {"a": 1}, {1: 1}]),
)
def test_any_value_gives_a_card_or_a_message(key, value):
    runcard = RUNCARD | SCAN | {"closuretest": CLOSURE | {"fakenoise": True}}
    try:
        assert isinstance(load_card(nest(key, value, runcard)), Card)
    except PartonfitError as error:
        assert str(error)
