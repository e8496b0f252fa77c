"""Theory parameters from a card, against what the card's own theory gives at fixed values."""

import jax
import numpy as np
import pytest

import partonfit
from partonfit import PartonfitError, load_card
from partonfit.data.names import old_names
from partonfit.pdfs.export import export
from partonfit.pdfs.rough import rough_protons
from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.xgrid import EXPORT_GRID
from partonfit.runs.problem import load_problem
from partonfit.theory.fktable import FKTable, Kernel
from partonfit.theory.parameters.base import Prior
from partonfit.theory.parameters.k_factors import KFactors
from partonfit.theory.parameters.settings import KFactorSettings

PROTON, DEUTERON = "SLAC_NC_NOTFIXED_P_EM-F2", "SLAC_NC_NOTFIXED_D_EM-F2"
RATIO, CHARM = "NMC_NC_NOTFIXED_EM-F2", "HERA_NC_318GEV_EAVG_CHARM-SIGMARED"
DATA = [{"dataset": name, "variant": "legacy_dw"} for name in (PROTON, DEUTERON, RATIO)]
CARD = {"extends": None, "data": DATA, "theory": {"order": "NLO"}}
CODE = """
import jax.numpy as jnp
import partonfit

def tilt(predictions, kinematics, parameters):
    return predictions * (1 + parameters["a"] * jnp.log(kinematics["x"]) + parameters["b"])

def total(predictions, kinematics, parameters):
    return predictions.sum()

def typo(predictions, kinematics, parameters):
    return predictions * kinematics["pT"]

class Normalisation(partonfit.TheoryParameter):
    def __init__(self, name, prior, experiment):
        super().__init__(name, prior)
        self.experiment = experiment

    def response(self, measurement):
        if measurement.name.startswith(self.experiment):
            return lambda predictions, values: predictions * (1 + values[self.name])
"""


def likelihood(parameters, **keys):
    return load_problem(load_card(CARD | keys | {"parameters": parameters})).likelihood


def ratios(like, values):
    """By dataset: the predictions at `values` over those at the defaults."""
    xf = rough_protons(like.x, 1)[0]
    change = like.predict(xf, values) / like.predict(xf)
    return {name: change[like.data.points([name])] for name in like.data.names}


def write_factors(folder, name, rows):
    (folder / f"CF_{name}.dat").write_text("".join(f"{row} 0\n" for row in rows))


@pytest.fixture
def code(tmp_path):
    (tmp_path / "mine.py").write_text(CODE)
    return tmp_path / "mine.py"


def test_interpolated_settings_give_the_tables_of_their_values():
    keys = {"data": [{"dataset": CHARM, "variant": "legacy"}], "theory": {"scheme": "fonll"}}
    free = likelihood({"mc": {"range": [1.45, 1.6]}, "alphas": {"range": [0.116, 0.12]}}, **keys)
    errors = free.data.measurements[0].total_error
    for values in ({"mc": 1.47}, {"alphas": 0.1193}, {"mc": 1.57, "alphas": 0.117}):
        fixed = likelihood({}, **keys | {"theory": keys["theory"] | values})
        exact = fixed.predict(rough_protons(fixed.x, 1))
        xf = rough_protons(free.x, 1)
        assert abs((free.predict(xf) - exact) / errors).max() > 0.05
        assert abs((free.predict(xf, values) - exact) / errors).max() < 0.01


def test_higher_twist_follows_its_formula_on_each_target_and_their_ratio():
    like = likelihood({"h": {"kind": "higher_twist", "nodes": [0.1, 0.3, 0.5], "sigma": 1}})
    h = {"proton": [0.1, -0.2, 0.4], "deuteron": [-0.3, 0.0, 0.2]}
    found = ratios(like, {f"h_{t}_{i}": v for t, own in h.items() for i, v in enumerate(own)})
    for m in like.data.measurements:
        x, q2 = m.kinematics["x"], m.kinematics["Q2"]
        p, d = (1 + np.interp(x, [0.1, 0.3, 0.5], own) / q2 for own in h.values())
        assert found[m.name] == pytest.approx({PROTON: p, DEUTERON: d, RATIO: d / p}[m.name])


def test_k_factors_by_old_name_may_be_negative_and_quadratic(tmp_path):
    m = likelihood({}).data.measurements[0]
    linear, quadratic = -3 * np.sqrt(np.arange(m.size)), 2 + np.cos(np.arange(m.size))
    write_factors(tmp_path, f"L_{old_names(m.name, m.variant)[0]}", linear)
    write_factors(tmp_path, f"Q_{old_names(m.name, m.variant)[0]}", quadratic)
    entry = {"kind": "k_factors", "folder": tmp_path, "linear": "L", "quadratic": "Q"}
    found = ratios(likelihood({"c": entry | {"range": [-1, 1]}}), {"c": 0.01})
    expected = 1 + 0.01 * (linear - 1) + 1e-4 * (quadratic - 1)
    assert found[PROTON] == pytest.approx(expected[m.index])
    assert found[DEUTERON] == pytest.approx(1)


def test_k_factors_of_a_normalised_distribution_divide_by_those_of_its_total(tmp_path):
    name = "ATLAS_TTBAR_8TEV_LJ_DIF_YT-NORM"
    m = partonfit.load_measurement(partonfit.DatasetSpec(dataset=name, variant="legacy"))
    (bins,), (total,) = m.recipe.operands
    shape = np.linspace(1.05, 1.15, m.size)
    for label, power in (("DOWN", 1), ("UP", -1)):
        write_factors(tmp_path, f"{label}_{bins}", shape**power)
        write_factors(tmp_path, f"{label}_{total}", [1.1**power])
    at = {170: "DOWN", 175: "UP"}
    settings = KFactorSettings(folder=tmp_path, default=172.5, at=at, range=(165, 180))
    kernels = (Kernel(np.ones(1), np.ones(1), np.ones((n, 1, 1))) for n in (m.ndata, 1))
    table = FKTable(tuple(kernels), "RATIO")
    respond = KFactors("mt", Prior(172.5, 165, 180), settings).bind(m, table)
    for mass, power in ((170, 1), (172.5, 0), (175, -1)):
        found = respond(np.ones(m.ndata), {"mt": np.array(mass, float)})
        assert found == pytest.approx((shape / 1.1) ** power)


def test_a_function_acts_once_for_all_its_parameters_on_the_datasets_named(code):
    entry = {"kind": "function", "function": "mine.py:tilt", "datasets": ["SLAC*"], "sigma": 1}
    card = load_card(CARD | {"parameters": {"a": entry, "b": entry}})
    text = partonfit.dump_card(card).replace(card.parameters["a"].function, "mine.py:tilt")
    code.with_name("card.yaml").write_text(text)
    like = load_problem(load_card(code.with_name("card.yaml"))).likelihood
    found, x = ratios(like, {"a": 0.01, "b": 0.2}), like.data.measurements[0].kinematics["x"]
    assert found[PROTON] == pytest.approx(1.2 + 0.01 * np.log(x))
    assert found[RATIO] == pytest.approx(1)


def test_a_users_class_is_a_new_kind_that_jax_differentiates(code):
    entry = {"kind": f"{code}:Normalisation", "sigma": 0.1, "options": {"experiment": "NMC"}}
    like = likelihood({"n": entry})
    assert ratios(like, {"n": 0.05})[RATIO] == pytest.approx(1.05)
    xf = rough_protons(like.x, 1)[0]
    slope = jax.grad(lambda n: like.chi2(xf, {"n": n}))(0.01)
    assert slope == pytest.approx((like.chi2(xf, {"n": 0.02}) - like.chi2(xf, {"n": 0})) / 0.02)


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ({"mt": {"range": [170, 175]}}, "needs a kind"),
        ({"mc": {"kind": "higher_twist", "sigma": 1}}, "takes no kind"),
        ({"mc": {}}, "give a range"),
        ({"mc": {"range": [1.3, 1.7]}}, "crossed q0"),
        ({"mb": {"range": [4.0, 4.5]}}, "starts at theory.mb"),
        ({"alphas": {"sigma": 0.02}}, "factor of 2"),
        ({"a b": {"kind": "higher_twist", "sigma": 1}}, "cannot be a name"),
        ({"h": {"kind": "twist", "sigma": 1}}, "give one of"),
        ({"h": {"kind": "higher_twist", "sigma": 1, "node": [1]}}, "nodes"),
        ({"h": {"kind": "higher_twist", "range": [-1, 1], "nodes": [0, 0.8, 1]}}, "see h_proton_2"),
        (
            {"c": {"kind": "k_factors", "folder": "{folder}", "linear": "X", "sigma": 1}},
            "changes no",
        ),
        ({"c": {"kind": "k_factors", "folder": "{folder}", "linear": "L", "sigma": 1}}, "2 rows"),
        ({"c": {"kind": "k_factors", "folder": "{folder}", "at": {1: "L"}, "sigma": 1}}, "default"),
        ({"c": {"kind": "function", "function": "{code}:total", "sigma": 1}}, "one prediction"),
        ({"c": {"kind": "function", "function": "{code}:typo", "sigma": 1}}, "line 12: KeyError"),
        ({"c": {"kind": "{code}:tilt", "sigma": 1}}, "no subclass"),
    ],
)
def test_a_faulty_parameter_is_refused_with_its_cause(entry, message, code):
    write_factors(code.parent, f"L_{PROTON}", [1.1, 1.2])
    ((name, keys),) = entry.items()
    places = {"code": code, "folder": code.parent}
    keys = {k: v.format(**places) if isinstance(v, str) else v for k, v in keys.items()}
    with pytest.raises(PartonfitError, match=message):
        likelihood({name: keys})


def test_fit_alphas_is_the_short_form_and_null_takes_a_parameter_out():
    long = load_card("dis", ["parameters.alphas.range=[0.108, 0.128]"])
    assert load_card("dis", ["fit_alphas=true"]).free_parameters == long.free_parameters
    assert load_card(long, ["parameters.alphas=null"]) == load_card("dis")
    with pytest.raises(PartonfitError, match="fit_alphas frees alphas too"):
        load_card(long, ["fit_alphas=true"])


def test_a_member_with_its_own_bottom_mass_has_its_own_threshold(tmp_path, ask_lhapdf):
    xf, masses = np.repeat(rough_protons(EXPORT_GRID.nodes, 1), 3, axis=0), [4.9, 4.6, 5.2]
    fitted = export(xf, TheorySettings(), ErrorRule("hessian"), name="m", parameters={"mb": masses})
    folder = partonfit.write_set(fitted, tmp_path / "m")
    read = ask_lhapdf(folder, "[(p.quarkMass(5), p.xfxQ(5, 0.01, 5), p.alphasQ(5)) for p in pdfs]")
    for mb, found in zip(masses, read, strict=True):
        alone = export(xf[:1], TheorySettings(mb=mb), ErrorRule("none"), name="alone")
        assert found == pytest.approx([mb, alone.xf(0.01, 5, 5)[0], alone.alphas(5)[0]], rel=1e-5)
    assert partonfit.load_set(folder).parameters["mb"].tolist() == masses
