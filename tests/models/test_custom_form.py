import numpy as np
import pytest
from scipy.special import beta
from toy_models import FORM, PENALTY, changed, moments, partons, users_model

from partonfit.errors import PartonfitError, PartonfitWarning
from partonfit.models.base import Parameters, stack
from partonfit.models.bases import BASES

X = np.geomspace(1e-5, 0.8, 9)
NAMED = '{"uv": "A_uv", "dv": "A_dv", "momentum": "A_g"}'
AS_PARAMETERS = '"A_uv": (4, 1, 9), "A_dv": (3, 1, 9), "A_g": (2, 1, 9), "sea":'
UNNAMED = changed(FORM, NAMED, "{}", '"sea":', AS_PARAMETERS)
BARE = changed(FORM, NAMED, "{}", 'p["A_uv"]', "5", 'p["A_dv"]', "1", 'p["A_g"]', "1")
STRANGE = '"s": 0.4 * sea + 0.1 * power("v") * (1 - p["b"] * x)'
EVOLUTION = """
class Powers:
    basis = "NN31PC"
    parameters = {"Au": (4, 1, 9), "Ad": (3, 1, 9), "small": (0.7, 0.5, 2), "sea": (1, 0, 2)}

    def xf(self, p, x):
        uv, dv = p["Au"] * x ** p["small"] * (1 - x) ** 3, p["Ad"] * x**0.8 * (1 - x) ** 4
        v, sea = uv + dv, p["sea"] * (1 - x) ** 7
        valence = {"v": v, "v3": uv - dv, "v8": v}
        return valence | {"sng": v + sea, "g": (1 - x) ** 5, "t3": uv - dv, "t8": v + 0.4 * sea}
"""


def reported(model):
    """Return a point away from the start, and all the values that a run would report for it."""
    theta = model.start + 0.1 * np.random.default_rng(1).uniform(*(model.ranges.T - model.start))
    derived = {name: column[0] for name, column in model.derived(theta[None]).items()}
    return Parameters(theta), model.values | dict(zip(model.names, theta, strict=True)) | derived


def formula(text, values):
    exec(text, scope := {})
    return scope["Powers"]().xf(values, X)


@pytest.mark.parametrize(
    ("text", "derived"),
    [
        (FORM, ["A_uv", "A_dv", "A_g"]),
        (UNNAMED, ["A_uv", "A_dv", "A_g"]),
        (changed(UNNAMED, "{}", '{"momentum": "sea"}'), ["sea", "A_uv", "A_dv"]),
        (changed(FORM, 'power("g")', 'power("g") - 0.1 * (1 - x) ** 25'), ["A_uv", "A_dv", "A_g"]),
        (
            changed(FORM, '"s": 0.4 * sea', STRANGE, '{"uv"', '{"sv": "b", "uv"'),
            ["b", "A_uv", "A_dv", "A_g"],
        ),
    ],
    ids=["named", "found", "sea takes the momentum", "two gluon terms", "strange asymmetry"],
)
def test_the_formula_at_the_reported_values_is_the_model(tmp_path, text, derived):
    model = users_model(tmp_path, text)
    point, values = reported(model)
    assert list(model.derived(model.start[None])) == derived
    assert not set(derived) & set(model.names)
    found = partons(model, point, X)
    for name, expected in formula(text, values).items():
        assert found[name] == pytest.approx(expected, rel=1e-9, abs=1e-12)
    assert moments(model, point, 1e-9) == pytest.approx([1, 2, 1, 0], abs=1e-4)
    assert values["A_uv"] == pytest.approx(2 / beta(values["v_small"], values["v_large"] + 1), 1e-4)


def test_a_factor_moves_no_valence_into_the_sea(tmp_path):
    model = users_model(tmp_path, BARE)
    point, values = reported(model)
    own, found = formula(BARE, values), partons(model, point, X)
    for q in "ud":
        valence = values[f"factor_on_{q}v"] * (own[q] - own[f"{q}bar"])
        assert found[f"{q}bar"] == pytest.approx(own[f"{q}bar"])
        assert found[q] == pytest.approx(own[f"{q}bar"] + valence)
    assert found["g"] == pytest.approx(values["factor_on_g"] * own["g"])
    assert moments(model, point, 1e-9) == pytest.approx([1, 2, 1, 0], abs=1e-4)


@pytest.mark.parametrize(
    ("text", "derived"),
    [
        (EVOLUTION, {"Au", "Ad", "factor_on_g"}),
        (
            changed(EVOLUTION, 'p["Au"] *', "4 *", 'p["Ad"] *', ""),
            {"factor_on_v", "factor_on_v3", "factor_on_v8", "factor_on_g"},
        ),
    ],
)
def test_an_evolution_basis_is_the_formula_times_the_reported_factors(tmp_path, text, derived):
    model = users_model(tmp_path, text, charm="perturbative")
    point, values = reported(model)
    assert set(model.derived(model.start[None])) == derived
    expected = sum(
        np.outer(BASES["NN31PC"][name], values.get(f"factor_on_{name}", 1) * xf)
        for name, xf in formula(text, values).items()
    )
    assert model.tabulate(X)(stack([point]))[0] == pytest.approx(expected)
    assert moments(model, point, 1e-9) == pytest.approx([1, 2, 1, 0], abs=1e-4)


@pytest.mark.parametrize(
    ("rules", "derived"),
    [("MSR", {"A_g"}), ("VSR", {"A_uv", "A_dv"}), ("NONE", set())],
)
def test_only_the_chosen_rules_fix_parameters(tmp_path, rules, derived):
    model = users_model(tmp_path, UNNAMED + f"    sum_rules = '{rules}'\n")
    point, values = reported(model)
    assert set(model.derived(model.start[None])) == derived
    assert partons(model, point, X)["u"] == pytest.approx(formula(UNNAMED, values)["u"])


@pytest.mark.parametrize(("rules", "scaled"), [("ALL", True), ("ALLBUTCSR", False)])
def test_the_charm_number_is_a_rule_of_its_own(tmp_path, rules, scaled):
    text = changed(EVOLUTION, "NN31PC", "CCBAR_ASYMM", '"v8": v', '"v8": v, "v15": v / 2, "t15": v')
    model = users_model(tmp_path, text + f"    sum_rules = '{rules}'\n")
    assert ("factor_on_v15" in model.derived(model.start[None])) == scaled


def test_a_parameter_that_the_gluon_shares_with_the_sea_stays_free(tmp_path):
    model = users_model(tmp_path, changed(BARE, '1 * power("g")', 'p["sea"] * power("g")'))
    assert "sea" in model.names and "factor_on_g" in model.derived(model.start[None])


def test_a_card_may_hold_a_normalisation_but_not_set_it(tmp_path):
    held = users_model(tmp_path, UNNAMED, fixed=("A_*",))
    with pytest.warns(PartonfitWarning, match="sum rules fix A_uv, so model.values"):
        given = users_model(tmp_path, UNNAMED, values={"A_uv": 2})
    assert held.derived(held.start[None])["A_uv"] == given.derived(given.start[None])["A_uv"]


def test_zero_charm_suits_perturbative_charm(tmp_path):
    model = users_model(tmp_path, FORM, charm="perturbative")
    assert model.span.shape == (14, 7)
    assert moments(model, Parameters(model.start), 1e-9) == pytest.approx([1, 2, 1, 0], abs=1e-4)
    with pytest.raises(PartonfitError, match="has charm"):
        users_model(tmp_path, changed(FORM, '"c": 0', '"c": 0.1 * sea'), charm="perturbative")


PENALISED = f"import numpy as np\nimport jax.numpy as jnp\n{FORM}\n{PENALTY}"


def test_the_penalty_sees_the_normalised_pdfs_by_name(tmp_path):
    residuals = '[xf["g"], xf["T3"] - (xf["u"] - xf["d"]), x[0]]'
    text = changed(PENALISED, '100 * jnp.minimum(xf["g"], 0)', residuals)
    model = users_model(tmp_path, text, "PositiveGluon")
    xf = model.tabulate(model.penalty_nodes)(Parameters(model.start[None]))[0]
    assert np.asarray(model.pdf_penalty(xf)) == pytest.approx([*xf[2], *np.zeros(30), 1e-5])
    assert model.pdf_penalty(xf.astype("f4")).dtype == "f4"
    plain = users_model(tmp_path, text)
    assert plain.penalty_nodes.shape == plain.pdf_penalty(xf[:, :0]).shape == (0,)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (("class Powers", "class Power", "(Powers)", ""), "basis Field required"),
        (("class PositiveGluon", "class PositiveGlue"), "Did you mean PositiveGlue"),
        (('"ubar":', '"ub":'), "xf must return a dict of u, ubar"),
        (('p["sea"]', 'p["see"]'), r"at line \d+: KeyError: 'see'"),
        (("(1 - x)", "(x - 1)"), "not finite"),
        (("class", "klass"), "SyntaxError"),
        (('"s": 0.4', '"s": 0.5'), r"∫ \(s - s̄\) dx = .*Return the same s and sbar"),
        (('p["A_g"]', 'p["A_g"] ** 2'), "not linear in its normalisations"),
        (('p["A_g"]', "1"), "A_g does not change that integral"),
        (('{"uv"', '{"up"'), "normalisations.up"),
        (('{"uv"', '{"v3"'), "impose only these rules: uv, dv, sv, momentum"),
        (('"dv": "A_dv"', '"dv": "A_uv"'), "a parameter of its own"),
        (('"u": uv', '"u": p["A_g"] * power("v") + uv'), "breaks the sum rule for uv"),
        (("penalty_nodes", "nodes"), "both penalty_nodes and pdf_penalty"),
        (("0.9, 30", "9, 30"), "less than or equal to 1"),
        (('xf["g"], 0', 'xf["gluon"], 0'), r"at line \d+: KeyError: 'gluon'"),
        (("return 100 *", "100 *"), "pdf_penalty must return 1 to"),
        (("100 * jnp.minimum", "jnp.divide"), "pdf_penalty that is not finite"),
    ],
)
def test_faults_in_a_class_are_named(tmp_path, changes, message):
    with pytest.raises(PartonfitError, match=message):
        users_model(tmp_path, changed(PENALISED, *changes), "PositiveGluon")
