import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from partonfit.cards import Card, FolderTheory, dump_card, load_card
from partonfit.cards.layers import apply
from partonfit.data import load_data
from partonfit.errors import PartonfitError, PartonfitWarning
from partonfit.qcd.settings import TheorySettings

NMC, HERA = "NMC_NC_NOTFIXED_EM-F2", "HERA_NC_318GEV_EP-SIGMARED"
EXAMPLE = f"""\
extends: dis
data: [{HERA}, {{dataset: {NMC}, variant: legacy_dw}}]
cuts:
  q2min: 1e1
theory: {{order: NNLO, alphas: 0.118}}
model: {{kind: neural}}
method: {{kind: replicas, n: 50}}
seed: 1
"""


@pytest.fixture
def write(tmp_path):
    def write(text, name="card.yaml", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return path

    return write


def names(entries):
    return [entry.dataset for entry in entries]


def test_the_presets():
    dis, world = load_card(), load_card("global")
    assert (dis.theory, dis.t0) == (TheorySettings(scheme="fonll"), None)
    assert dis.data == world.data[:19]
    assert sum(m.ndata for m in load_data(dis.data, dis.cuts)) == 3089
    massless = load_card("dis-massless")
    assert (len(massless.data), massless.theory.scheme) == (15, "massless")
    assert (len(world.data), world.theory, world.t0) == (82, FolderTheory(id=40000000), None)
    data = load_data(world.data, world.cuts)
    assert (sum(m.ndata for m in data), sum(m.size for m in data)) == (4615, 6166)


def test_a_card_says_only_what_differs(write):
    card = load_card(write(EXAMPLE))
    assert names(card.data) == [HERA, NMC]
    assert (card.cuts.q2min, card.cuts.w2min, card.method.n) == (10, 12.5, 50)
    assert card.positivity == load_card().positivity
    assert load_card({"seed": 4}).data == load_card().data


def test_add_and_remove():
    edits = {"remove": [NMC, "NNPDF_POS_2P24GEV_F2C"], "add": {"dataset": "NMCPD", "weight": 2}}
    card = load_card(edits)
    assert (len(card.data), len(card.positivity)) == (19, 11)
    assert (card.data[-1].dataset, card.data[-1].variant, card.data[-1].weight) == (
        NMC,
        "legacy",
        2,
    )


def test_overrides():
    card = load_card(
        "dis", ["method.n=7", "model.hidden=[4, 3]", f"remove={NMC}", f"remove={HERA}"]
    )
    assert (card.method.n, card.model.hidden, len(card.data)) == (7, (4, 3), 17)
    assert load_card(card, {"method.epochs": 5}).method.n == 7
    assert load_card(card, ["description=a: b"]).description == "a: b"


def test_a_nested_block_keeps_the_defaults_of_its_place():
    method = load_card("dis", ["method.positivity.multiplier=1.1"]).method
    assert (method.positivity.initial, method.positivity.multiplier) == (184.8, 1.1)


def test_a_new_kind_drops_the_keys_that_it_lacks():
    base = {"method": {"epochs": 5}}
    assert apply(base, {"method": {"kind": "other"}})["method"] == {"kind": "other"}
    assert apply(base, {"method": {"kind": "replicas"}})["method"]["epochs"] == 5


def test_changing_the_source_of_the_theory(tmp_path):
    nlo = load_card({"theory": {"order": "NLO"}})
    assert load_card(nlo, ["theory.id=40_000_000"]).theory == FolderTheory(id=40000000)
    assert load_card(nlo, ["theory.alphas=0.12"]).theory.order == "NLO"
    grids = load_card("global", ["theory.id=40000001", f"theory.grids={tmp_path}"]).theory
    assert (grids.grids, grids.settings.order) == (tmp_path, "NLO")
    assert load_card("global", [f"theory.path={tmp_path}"]).theory.id == 40000000
    with pytest.warns(PartonfitWarning, match="fixes alphas"):
        changed = load_card("global", ["theory.alphas=0.12"]).theory
    assert changed == TheorySettings(alphas=0.12, scheme="fonll")


def test_paths_are_relative_to_the_card_that_names_them(write, tmp_path):
    (tmp_path / "base/myset").mkdir(parents=True)
    write("theory: {grids: grids}\nt0: myset/2", "base/card.yaml")
    card = load_card(write("extends: ../base", "other/child.yaml"))
    assert (card.theory.grids, card.t0) == (tmp_path / "base/grids", str(tmp_path / "base/myset/2"))
    assert load_card(write("t0: NAME/2")).t0 == "NAME/2"


@pytest.mark.parametrize(
    "overrides",
    [
        [],
        ["theory.id=40000000", "t0=NNPDF40_nnlo_as_01180", "description=ü: 'x' #\n1e3"],
        ["theory.grids=grids", "positivity=[]", "method.optimizer.clipnorm=null"],
        ["cuts.rules=[{process_type: DIS_ALL, rule: w > 1, local_variables: {w: Q2 / x, b: 2}}]"],
        ["model.exponents.g={smallx: [0.1, 0.30000000000000004]}", "model.activation=[elu, tanh]"],
    ],
)
def test_a_run_folder_repeats_its_card(write, overrides):
    card = load_card("dis", overrides)
    assert load_card(write(dump_card(card)).parent) == load_card(card) == card


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_windows_files(write, encoding):
    clean = load_card(write(EXAMPLE))
    assert load_card(write(EXAMPLE.replace("\n", "\r\n\r\n"), encoding=encoding)) == clean


@pytest.mark.parametrize(
    ("blank", "meant"),
    [
        ("description:", {}),
        ("cuts:\n  # q2min: 5\ntheory:\nmodel:\nmethod:\nsampling:\nadd:\nremove:", {}),
        ("method:\n  optimizer:\n  n: 5\nmodel:\n  exponents:", {"method.n": 5}),
        ("positivity:\ncuts:\n  rules:\n  exempt:", {"positivity": []}),
        (f"data:\n- dataset: {HERA}\n  cfac:\n  variant:\n-\n", {"data": [HERA]}),
        ("add:\n  dataset: EMC_NC_250GEV_EM-F2C\n  cfac:", {"add": "EMC_NC_250GEV_EM-F2C"}),
        ("method:\n  optimizer:\n    clipnorm:", {"method.optimizer.clipnorm": None}),
    ],
)
def test_a_key_with_nothing_after_it(write, blank, meant):
    assert load_card(write(blank)) == load_card({}, meant)


@pytest.mark.parametrize("text", ["seed:", "cuts:\n  q2min:", "model:\n  hidden:", "data:"])
def test_a_forgotten_value_is_refused(write, text):
    with pytest.raises(PartonfitError, match=text.split()[-1]):
        load_card(write(text))


def test_every_mistake_is_in_one_message():
    wrong = {
        "Cuts": {},
        "theory": {"alpha_s": 0.12},
        "add": ["HERA_NC_318GEV_EP_SIGMARED", {"dataset": "CHORUSNU", "wieght": 2}],
        "method": {"n": 0, "optimizer": {"learningrate": 1}},
        "model": {"kind": "magic"},
    }
    with pytest.raises(PartonfitError) as error:
        load_card(wrong)
    for line in (
        "Cuts: unknown key. Did you mean cuts?",
        "theory.alpha_s: unknown key. Did you mean alphas",
        f"Did you mean {HERA}",
        "data[CHORUSNU].wieght: unknown key. Did you mean weight?",
        "method.n: it should be greater than or equal to 1, not 0",
        "method.optimizer.learningrate: unknown key. Did you mean learning_rate?",
        "model.kind: give one of 'neural'",
    ):
        assert line in str(error.value)


BOMB = "a0: &a0 {k: 1}\n" + "".join(
    f"a{n + 1}: &a{n + 1} {{<<: [{f'*a{n},' * 9}]}}\n" for n in range(9)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("seed: 1\nseed: 2", 'line 2: found duplicate key "seed"'),
        ("cuts: {q2min: 3,49}", "decimal point"),
        ("cuts:\n  q2min: 3,49", "cuts.q2min.*'3,49'"),
        ("cuts: {q2min: true}", "cuts.q2min: give a number"),
        ("cuts: {q2min: .nan}", "finite"),
        ("cuts:\n\tq2min: 3", "indented with spaces: line 2"),
        ("", "not a card"),
        ("seed: !!python/object/apply:os.getpid []", "not valid YAML"),
        ("extends: card.yaml", "cycle"),
        ("extends: globl", "Did you mean global"),
        (f"add: {NMC}", f"named twice: {NMC}"),
        ("remove: NMC_NC_NOTFIXED_F2", f"Did you mean {NMC}"),
        ("data: []", "at least one"),
        ("add: NNPDF_POS_2P24GEV_F2U", "under positivity"),
        ("positivity: [{dataset: NMC, maxlambda: 1}]", "only NNPDF_POS"),
        pytest.param("#" * 300_000, "256 kB", id="size"),
        pytest.param("seed: " + "[" * 30 + "]" * 30, "20 levels", id="depth"),
        pytest.param("seed:\n " + "- " * 5000, "20 levels", id="recursion"),
        pytest.param(BOMB, "100000 values", id="aliases"),
        ("seed: &a [*a]", "20 levels"),
    ],
)
def test_refusals_name_the_cause(write, text, message):
    with pytest.raises(PartonfitError, match=message):
        load_card(write(text))


def test_an_idle_frac_is_not_silent():
    data = [{"dataset": HERA, "frac": 0.5}]
    with pytest.warns(PartonfitWarning, match=f"frac of {HERA}"):
        load_card({"data": data})
    assert load_card({"data": data, "method": {"split": "points"}}).data[0].frac == 0.5
    usual = {"data": [{"dataset": HERA, "frac": 0.75}]}
    with pytest.warns(PartonfitWarning, match="unless method.split is points"):
        load_card(usual)  # The preset's split is the mirror.
    load_card(usual, {"method.split": "diagonal"})
    for kind in ("replicas", "hessian"):
        with pytest.warns(PartonfitWarning, match="fit all points") as caught:
            load_card(usual, {"model.kind": "chebyshev", "method.kind": kind})
        assert len(caught) == 1


KEYS = st.sampled_from(
    [
        *Card.model_fields,
        "extends",
        "add",
        "remove",
        "kind",
        "id",
        "grids",
        "path",
        "dataset",
        "rules",
        "n",
        3,
    ]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4) | st.just(NMC),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=5,
)


@pytest.mark.filterwarnings("ignore::partonfit.errors.PartonfitWarning")
@settings(max_examples=150)
@given(st.dictionaries(KEYS, VALUES, max_size=2))
def test_any_values_give_a_card_or_a_message(values):
    try:
        assert isinstance(load_card(values), Card)
    except PartonfitError as error:
        assert str(error)


@settings(max_examples=150)
@given(st.integers(0, len(EXAMPLE)), st.text("{}[]:,-&*!?|>#%'\"\n\t\0 a1.", max_size=4))
def test_any_damage_gives_a_card_or_a_message(tmp_path_factory, position, noise):
    path = tmp_path_factory.getbasetemp() / "damaged.yaml"
    path.write_text(EXAMPLE[:position] + noise + EXAMPLE[position:])
    try:
        assert isinstance(load_card(path), Card)
    except PartonfitError as error:
        assert str(error)
