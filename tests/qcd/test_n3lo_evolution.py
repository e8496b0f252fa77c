"""Evolution at N3LO against HOPPET's tables, and against HOPPET itself."""

import hoppet_oracle
import numpy as np
import pytest
from les_houches import columns, toy_pdf

from partonfit.qcd.coupling import alphas
from partonfit.qcd.evolution import Evolution
from partonfit.qcd.evolution.splitting import anomalous_dimensions
from partonfit.qcd.flavours import PIDS, TO_EVOLUTION
from partonfit.qcd.settings import TheorySettings
from partonfit.qcd.xgrid import EXPORT_GRID

X = np.array([1e-7, 1e-6, 1e-5, 1e-4, 1e-3, 1e-2, 0.1, 0.3, 0.5])


def evolved(settings, xf, q, nf=None):
    values = Evolution(settings, EXPORT_GRID).evolve(xf[None], [q], nf)[0, 0]
    return columns(dict(zip(PIDS, values @ EXPORT_GRID.matrix(X).T, strict=True)))


@pytest.mark.parametrize(
    ("scheme", "start", "end", "coupling"),
    [
        ("ffns4", 4, 4, 0.10987931),
        ("vfns_nnlo_matching", 3, 5, 0.11563407),
        ("vfns_n3lo_matching", 3, 5, 0.11563407),
    ],
)
def test_hoppets_tables(reference, scheme, start, end, coupling):
    path = reference / "hoppet" / f"n3lo_{scheme}_2410.csv"
    table = np.genfromtxt(path, delimiter=",", names=True, skip_header=1)[: len(X)]
    np.testing.assert_array_equal(table["x"], X)
    settings = TheorySettings(
        **{"order": "N3LO", "alphas": 0.35, "mb": 4.5, "solution": "exact"},
        **dict.fromkeys(("qref", "q0", "mc"), 2**0.5),
        **dict.fromkeys(("nf0", "nfref"), start),
        n3lo_matching="nnlo" not in scheme,
    )
    assert alphas(settings, 100.0, end) == pytest.approx(coupling, abs=1e-8)
    ours = evolved(settings, toy_pdf(EXPORT_GRID.nodes), 100.0, end)
    for column in table.dtype.names[1:]:
        found = ours[column.replace("2L", "L")]
        np.testing.assert_allclose(found, table[column], rtol=1e-3, err_msg=column)


@pytest.mark.parametrize("variant", [0, 1, 2])
def test_hoppet_itself_on_another_input(variant):
    pytest.importorskip("hoppet")
    settings = TheorySettings(
        **{"order": "N3LO", "alphas": 0.117, "q0": 1.25, "mc": 1.6, "mb": 4.75},
        **{"charm": "perturbative", "solution": "exact", "n3lo_splitting": (variant,) * 7},
    )
    coupling, theirs = hoppet_oracle.evolved(settings, X, 700.0, variant)
    assert alphas(settings, 700.0) == pytest.approx(coupling, rel=1e-8)
    ours = evolved(settings, TO_EVOLUTION @ hoppet_oracle.xf(EXPORT_GRID.nodes, PIDS), 700.0)
    for column, expected in columns(theirs).items():
        # c − c̄ is so small that it is lost in the rounding of c, below x = 10⁻⁵.
        np.testing.assert_allclose(ours[column], expected, rtol=1e-3, atol=1e-8, err_msg=column)


@pytest.mark.parametrize(
    ("digit", "name"), list(enumerate(["gg", "gq", "qg", "qq", "+", "-", "v"]))
)
def test_a_digit_varies_its_own_splitting_function_alone(digit, name):
    def functions(digits):
        settings = TheorySettings(order="N3LO", n3lo_splitting=digits)
        singlet, plus, minus, valence = anomalous_dimensions(settings, 4)[3]
        (qq, qg), (gq, gg) = singlet.transpose(1, 2, 0)
        return {"gg": gg, "gq": gq, "qg": qg, "qq": qq, "+": plus, "-": minus, "v": valence}

    central, varied = functions([0] * 7), functions([int(i == digit) for i in range(7)])
    assert [key for key in central if np.any(central[key] != varied[key])] == [name]
