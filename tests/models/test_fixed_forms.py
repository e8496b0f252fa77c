import numpy as np
import pytest
import toy_pdfs
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import eval_chebyt
from toy_forms import linear_model
from toy_models import moments, partons

from partonfit.errors import PartonfitError
from partonfit.models.base import Parameters, stack
from partonfit.models.chebyshev import ChebyshevModel
from partonfit.models.five_networks import FiveNetworks
from partonfit.models.settings import ChebyshevSettings, FiveNetworkSettings


def test_the_chebyshev_form_has_the_parameters_of_msht20():
    assert [len(ChebyshevModel(ChebyshevSettings(), c).names) for c in (False, True)] == [52, 61]


@given(st.integers(0, 1000))
def test_the_chebyshev_form_obeys_the_sum_rules(seed):
    model = ChebyshevModel(ChebyshevSettings(values={"sea_delta": 0.3, "sm_norm": 0.0}), True)
    parameters = model.draw(np.random.default_rng(seed))
    assert moments(model, parameters, 1e-40) == pytest.approx([1, 2, 1, 0], abs=1e-6)


def test_the_chebyshev_form_is_the_formula():
    model = ChebyshevModel(ChebyshevSettings(), True)
    parameters = model.draw(np.random.default_rng(3))
    p, x = dict(zip(model.names, parameters.trained, strict=True)), np.geomspace(1e-5, 0.8, 9)

    def term(name, delta=None):
        y = 1 - 2 * np.sqrt(x)
        series = 1 + sum(p.get(f"{name}_a{i}", 0) * eval_chebyt(i, y) for i in range(1, 7))
        power = x ** p.get(f"{name}_delta", delta) * (1 - x) ** p[f"{name}_eta"]
        return p.get(f"{name}_norm", 1) * power * series

    f = partons(model, parameters, x)
    assert f["s"] + f["sbar"] == pytest.approx(term("sp", p["sea_delta"]))
    assert 2 * (f["ubar"] + f["dbar"]) + f["s"] + f["sbar"] == pytest.approx(term("sea"))
    assert f["dbar"] / f["ubar"] == pytest.approx(term("rho", 0))
    assert 2 * f["c"] == pytest.approx(term("cp"))
    fixed = {name: value[0] for name, value in model.derived(parameters.trained[None]).items()}
    assert f["u"] - f["ubar"] == pytest.approx(fixed["uv_norm"] * term("uv"))
    assert f["d"] - f["dbar"] == pytest.approx(fixed["dv_norm"] * term("dv"))
    assert f["g"] == pytest.approx(fixed["g_norm"] * term("g") + term("gm"))
    assert f["s"] - f["sbar"] == pytest.approx(term("sm", 0.2) * (1 - x / fixed["sm_x0"]))
    assert not model.tabulate(np.ones(1))(stack([parameters])).any()


def test_the_card_chooses_what_is_free():
    settings = ChebyshevSettings(
        free=("g_*",), fixed=("g_a[2-4]",), values={"g_eta": 6.0}, priors={"g_a1": (1, 2)}
    )
    model = ChebyshevModel(settings, False)
    assert model.names == ["g_delta", "g_eta", "g_a1"]
    assert model.start[1:].tolist() == [6, 1.5]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"free": ["g_etta"]}, "model.free.*g_etta.*Did you mean g_eta"),
        ({"values": {"cp_norm": 1}}, "model.values.*no parameter cp_norm"),
        ({"fixed": ["*"]}, "leave 0 free"),
        ({"values": {"g_eta": 99}}, "outside its prior"),
        ({"priors": {"uv_delta": (-0.1, 1)}}, "sum rules need uv_delta above 0"),
    ],
)
def test_mistaken_parameters_are_refused(settings, message):
    with pytest.raises(PartonfitError, match=message):
        ChebyshevModel(ChebyshevSettings(**settings), False)


def test_any_weights_of_the_linear_model_obey_the_sum_rules():
    weights = Parameters(np.array([3.0, -2, 1, 4]))
    assert moments(linear_model(), weights, 1e-9) == pytest.approx([1, 2, 1, 0], abs=0.02)


def test_all_components_give_the_variance_of_the_set():
    """The singlet is not rescaled by any sum rule."""
    x, ensemble = np.array([1e-3, 0.1, 0.5]), toy_pdfs.toy()
    xf = linear_model(19).tabulate(x)(Parameters(np.eye(20)[:, 1:]))[:, 1]
    singlet = ensemble.xf(x, 1.65, "Sigma")
    assert xf[0] == pytest.approx(singlet[0])
    assert np.linalg.norm(xf - xf[0], axis=0) == pytest.approx(ensemble.error(singlet))
    with pytest.raises(PartonfitError, match="span only 19"):
        linear_model(20)


def test_five_networks_obey_the_sum_rules_and_tie_the_strange_sea():
    model = FiveNetworks(FiveNetworkSettings())
    parameters = model.draw(np.random.default_rng(0))
    assert moments(model, parameters, 1e-9) == pytest.approx([1, 2, 1, 0], abs=1e-4)
    f = partons(model, parameters, np.geomspace(1e-5, 0.8, 9))
    assert f["s"] == pytest.approx((f["ubar"] + f["dbar"]) / 4)
    assert f["s"] == pytest.approx(f["sbar"])
    assert f["c"] == pytest.approx(0, abs=1e-12)
