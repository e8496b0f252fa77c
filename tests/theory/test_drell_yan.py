"""The built-in Drell-Yan as a source of tables, of theory errors and of grids."""

import numpy as np
import pytest
from drell_yan_oracle import toy_xf

import partonfit
from partonfit.cards import load_card
from partonfit.data import load_data, slices
from partonfit.errors import PartonfitError, PartonfitWarning
from partonfit.qcd.flavours import TO_EVOLUTION
from partonfit.runs.problem import load_problem
from partonfit.runs.theories import open_theory

NNPDF = "NNPDF40_nnlo_as_01180"
LHCB = {"dataset": "LHCB_WPWM_7TEV_MUON_Y", "cfac": ["NRM"]}
ASYMMETRY = "CMS_WPWM_7TEV_ELECTRON_ASY"
E866 = {"dataset": "DYE866_Z0_800GEV_DW_RATIO_PDXSECRATIO", "variant": "legacy"}
LOW_MASS = {"dataset": "ATLAS_Z0_7TEV_LOMASS_M", "variant": "legacy"}
CHARM = {"dataset": "HERA_NC_318GEV_EAVG_CHARM-SIGMARED", "variant": "legacy", "cut": "Q2 > 600"}
OWN = {
    "kind": "drell_yan",
    "boson": "Z",
    "sqrts": 7000,
    "cuts": {"pt": 20, "eta": [2, 4.5], "mass": [60, 120]},
    "bins": {"y": [2, 2.25, 2.5, 2.75]},
}


def toy(x):
    return TO_EVOLUTION @ toy_xf(x, None)


def problem(*data, **keys):
    return load_problem(load_card({"data": list(data), **keys}), to_fit=False)


def predicted(found):
    return np.concatenate([table.predict(toy)[0] for table in found.likelihood.tables])


def own(tmp_path, text="value,stat\n10,1\n30,1\n50,1", **keys):
    (tmp_path / "z.csv").write_text(text)
    return {"dataset": "MINE", "path": tmp_path / "z.csv", "observable": OWN, **keys}


def test_the_preset_has_all_inclusive_drell_yan_data_but_e906():
    card = load_card("dis-dy")
    theory = open_theory(card.theory)
    wanted = {
        s.dataset for s in load_card("global").data if "_Z0_" in s.dataset or "WPWM" in s.dataset
    }
    data = load_data([s for s in card.data if s.dataset in wanted], card.cuts, theory.conditions)
    assert wanted - {m.name for m in data} == {"DYE906_Z0_120GEV_DW_PDXSECRATIO"}
    assert sum(m.ndata for m in data) == 712
    assert all(theory.drell_yan(m).lacks_nnlo(theory.settings) for m in data)


def test_with_k_factors_the_predictions_are_nnpdfs(reference):
    """This checks every unit, bin order and cut. The electroweak inputs differ a little."""
    rows = np.genfromtxt(
        reference / "expected/predictions.csv", delimiter=",", names=True, dtype=None
    )
    card = load_card("dis-dy")
    theory = open_theory(card.theory, reference / "theories/theory_40000000")
    pdf, compared = partonfit.load_set(NNPDF, central_only=True), 0
    specs = [spec for spec in card.data if spec.dataset in rows["dataset"]]
    for m in load_data(specs, card.cuts, theory.conditions):
        if (dataset := theory.drell_yan(m)) and dataset.has_kfactors:
            theirs = rows[rows["dataset"] == m.name]
            assert m.index.tolist() == theirs["index"].tolist()
            ratio = dataset.with_set([(1, 1)], pdf)[0, 0] / theirs["prediction"]
            vrap = 1.06 if m.name.endswith("_PXSEC") else 1  # See docs/drell-yan.md.
            assert np.median(ratio) == pytest.approx(vrap, abs=0.01), m.name
            spread = abs(ratio / np.median(ratio) - 1) * abs(theirs["prediction"])
            if "LOWMASS" in m.name:  # These bins meet at 91 GeV, and the Z's pole is 34 MeV off.
                spread[abs(m.kinematics["m_Z2"] ** 0.5 - 91) < 11] /= 3
            assert (spread < 0.5 * m.total_error).all(), m.name
            compared += 1
    assert compared == 25


def test_data_without_a_reference_grid_are_described(reference):
    names = ("ATLAS_Z0_7TEV_LOMASS_M", "ATLAS_Z0_8TEV_HIMASS_M-Y", "CMS_Z0_7TEV_DIMUON_2D")
    data = [spec.model_dump() for spec in load_card("dis-dy").data if spec.dataset in names]
    *rows, _ = partonfit.chi2({"data": data}, NNPDF).rows
    assert [row.ndata for row in rows] == [4, 48, 88]
    assert max(row.chi2_per_point for row in rows) < 1.8


@pytest.mark.parametrize(
    "theory",
    [
        {},
        {"order": "N3LO"},
        {"qed": True},
        {"xir": 2, "xif": 0.7},
        {"max_nf": 4, "order": "NLO", "charm": "perturbative", "q0": 1},
    ],
)
def test_a_table_equals_evolving_the_pdfs_first(theory):
    found = problem(LHCB, E866, ASYMMETRY, theory=theory)
    source, likelihood = found.theory, found.likelihood
    for m, table in zip(likelihood.data.measurements, likelihood.tables, strict=True):
        direct = source.drell_yan(m).at_scales([(1, 1)], source.settings, toy)[0]
        # A table extrapolates xf to its lowest few nodes.
        assert table.predict(toy) == pytest.approx(direct, 3e-5)
    assert set(found.orders.values()) == {"NLO"}


def test_written_grids_give_the_same_tables_and_take_precedence(tmp_path):
    data = [LHCB, E866, own(tmp_path)]
    files = partonfit.write_drell_yan_grids({"data": data}, tmp_path / "grids")
    assert len(files) == 5
    with pytest.raises(PartonfitError, match="not an empty folder"):
        partonfit.write_drell_yan_grids({"data": data}, tmp_path / "grids")
    gridded = {"dataset": "MINE", "path": data[2]["path"], "grid": files[-1]}
    theory = {"order": "NLO", "rest": {"grids": str(tmp_path / "grids")}}
    theirs = problem(LHCB, E866, gridded, ASYMMETRY, theory=theory)
    measurements = theirs.likelihood.data.measurements
    assert [bool(theirs.theory.drell_yan(measurements[i])) for i in (0, 3)] == [False, True]
    ours = problem(*data, ASYMMETRY, theory={"order": "NLO"})
    assert predicted(theirs) == pytest.approx(predicted(ours), 1e-3)


def test_pineappl_itself_gets_our_predictions_from_a_written_grid(tmp_path, reference):
    from pineappl.grid import Grid

    (file,) = partonfit.write_drell_yan_grids({"data": [own(tmp_path)]}, tmp_path / "grids")
    pdf, grid = partonfit.load_set(NNPDF, central_only=True), Grid.read(file)
    scales = [(1, 1), (2, 2), (0.5, 0.5), (2, 1), (1, 2), (0.5, 1), (1, 0.5)]
    theirs = grid.convolve(
        grid.convolutions[:1],
        [lambda pid, x, q2: float(pdf.xf(x, q2**0.5, pid)[0])],
        lambda q2: float(pdf.alphas(q2**0.5)[0]),
        xi=[(*pair, 1) for pair in scales],
    ).reshape(3, -1)
    ours = partonfit.predict_drell_yan(OWN, pdf)
    assert ours.prediction == pytest.approx(theirs[:, 0], 1e-6)
    assert ours.prediction + ours.scale_error[1] == pytest.approx(theirs.max(axis=1), 1e-6)
    assert ours.prediction - ours.scale_error[0] == pytest.approx(theirs.min(axis=1), 1e-6)


def test_scale_errors_cover_drell_yan_alone_and_once(reference):
    pdf = partonfit.load_set(NNPDF, central_only=True)

    def covariance(**keys):
        root = problem(CHARM, LHCB, **keys).as_fitted(pdf).theory_root
        return None if root is None else root @ root.T

    found = problem(CHARM, LHCB)
    dis, lhcb = slices(found.likelihood.data.measurements).values()
    usual = covariance()
    assert not usual[dis].any()
    assert found.orders == {CHARM["dataset"]: "NNLO", LHCB["dataset"]: "NLO"}
    # One process alone has a third of the sum over the six shifts, here with the set's evolution.
    scales = [(1, 1), (2, 2), (0.5, 0.5), (2, 1), (1, 2), (0.5, 1), (1, 0.5)]
    dataset = found.theory.drell_yan(found.likelihood.data.measurements[1])
    central, *varied = dataset.with_set(scales, pdf)[:, 0]
    shifts = varied - central
    assert usual[lhcb, lhcb] == pytest.approx(shifts.T @ shifts / 3, 0.02)
    both = covariance(theory_errors=3)
    assert both[dis, dis].all() and both[lhcb, lhcb] == pytest.approx(usual[lhcb, lhcb])
    assert covariance(drell_yan={"scale_errors": None}) is None
    assert problem(CHARM, LHCB, theory={"order": "NLO"}).theory_errors is None
    with pytest.warns(PartonfitWarning, match="scale_errors has no effect"):
        problem(CHARM, drell_yan={"scale_errors": 9})


def test_k_factors_make_a_dataset_nnlo_with_its_cuts(tmp_path):
    plain = problem(LOW_MASS, ASYMMETRY)
    (tmp_path / "CF_QCD_ATLAS_DY_7TEV_LOMASS_EXT.dat").write_text("1.1\n1.2\n1.3\n1.4\n1.5\n1.6\n")
    keys = {"drell_yan": {"kfactors": str(tmp_path)}}
    corrected = problem(LOW_MASS, ASYMMETRY, **keys)
    assert list(corrected.orders.values()) == ["NNLO", "NLO"]
    ratio = predicted(corrected)[2:] / predicted(plain)  # At NLO, two more bins are cut.
    assert ratio == pytest.approx([1.3, 1.4, 1.5, 1.6, *[1] * 11])
    root = corrected.theory_root(toy)
    assert not root[:6].any() and root[6:].any(axis=1).all()
    assert predicted(problem(LOW_MASS | {"cfac": ["QCD"]}, **keys)) == pytest.approx(
        predicted(corrected)[:6]
    )
    with pytest.raises(PartonfitError, match=r"has no CF_QCD_<table>.dat for any dataset"):
        problem(ASYMMETRY, **keys)
    with pytest.raises(PartonfitError, match="but the theory is NLO"):
        problem(LOW_MASS, theory={"order": "NLO"}, **keys)
    with pytest.raises(PartonfitError, match=r"Name its folder in drell_yan\.kfactors"):
        problem(LOW_MASS | {"cfac": ["QCD"]})
    (tmp_path / "CF_QCD_LHCB_WP_7TEV.dat").write_text("1.1\n" * 8)
    with pytest.raises(PartonfitError, match="lacks the C-factor CF_QCD_LHCB_WM_7TEV"):
        problem(LHCB, **keys)


def test_a_users_table_is_predicted_like_the_packaged_one(tmp_path):
    packaged = predicted(problem("LHCB_Z0_7TEV_DIELECTRON_Y"))[:3]
    found = problem(own(tmp_path, conversion=1000, cut="y > 2.25"))
    assert predicted(found) == pytest.approx(packaged[1:])
    assert found.likelihood.data.measurements[0].process == "DY NC"
    assert found.theory_root(toy).any()
    corrected = problem(own(tmp_path, conversion=1000, kfactors=[1.1, 1.2, 1.3]))
    assert predicted(corrected) == pytest.approx(packaged * [1.1, 1.2, 1.3])
    assert corrected.orders == {"MINE": "NNLO"} and corrected.theory_errors is None
    shares = OWN | {"per_width": False, "divided_by": {"bins": {"y": [2, 2.75]}}}
    assert predicted(problem(own(tmp_path, observable=shares))).sum() == pytest.approx(1, 3e-4)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"text": "value,stat\n10,1"}, "has 3 bins, but MINE has 1 points"),
        ({"text": "y,value,stat\n2.6,1,1\n2.4,1,1\n2.1,1,1"}, "Point 0 .* its bin runs from 2 to"),
        (
            {
                "text": "value,stat,kfactor\n0.1,1,1.1\n0.1,1,1.1\n0.1,1,1.1",
                "observable": OWN | {"boson": "W", "asymmetry": True},
            },
            "takes no K-factors",
        ),
        ({"observable": OWN | {"kind": "drellyan"}}, "kind: it should be 'drell_yan'"),
        ({"observable": OWN | {"cut": {}}}, r"observable\.cut: unknown key. Did you mean cuts"),
        ({"observable": OWN | {"boson": "W", "asymmetry": True}, "conversion": 100}, "takes no"),
        ({"observable": OWN | {"bins": {"y": [0, 1, 2, 3]}}}, "MINE: The bin with .* is empty"),
    ],
)
def test_a_users_mistake_is_named(tmp_path, keys, message):
    with pytest.raises(PartonfitError, match=message):
        problem(own(tmp_path, **keys))


def test_standard_candles(reference):
    pdf = partonfit.load_set(NNPDF)
    candles = partonfit.standard_candles(pdf)
    z = partonfit.predict_drell_yan(
        {"boson": "Z", "sqrts": 13600, "cuts": {"mass": [66, 116]}}, pdf
    )
    assert candles["Z"] == pytest.approx((z.prediction[0], z.pdf_error[0], *z.scale_error[:, 0]))
    plus, minus, ratio = (candles[name] for name in ("W+", "W-", "W+/W-"))
    assert ratio.value == pytest.approx(plus.value / minus.value)
    assert 0 < ratio.scale_up / ratio.value < 0.1 * plus.scale_up / plus.value


def test_a_prediction_that_a_fixed_order_cannot_make_is_flagged(reference):
    keys = {"boson": "Z", "sqrts": 13000, "cuts": {"mass": [66, 116], "pt": 45}}
    with pytest.warns(PartonfitWarning, match="1 of 1 bins are negative"):
        partonfit.predict_drell_yan(keys, NNPDF)
    with pytest.raises(PartonfitError, match=r"cuts\.pt: it should be greater"):
        partonfit.predict_drell_yan(keys | {"cuts": {"pt": -1}}, NNPDF)
