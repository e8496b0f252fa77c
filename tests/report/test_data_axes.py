"""Datasets on physical axes."""

import shutil
from dataclasses import replace

import numpy as np
import pytest

import partonfit
from partonfit.data import load_data, load_measurement
from partonfit.data.names import package_folder
from partonfit.pdfs.uncertainty import ErrorRule
from partonfit.report.data_axes import data_axes
from partonfit.report.data_views import data_section
from partonfit.report.labels import formula, mathtext, readable
from partonfit.report.quality_views import Predicted
from partonfit.statistics.combined_data import CombinedData


@pytest.mark.parametrize(
    ("name", "quantity", "abscissa", "titles"),
    [
        ("HERA_CC_318GEV_EM-SIGMARED", "reduced σ_CC", "x", ["Q² = 300 GeV²", "Q² = 500 GeV²"]),
        ("ATLAS_Z0_7TEV_46FB_CF-Y", "dσ/dy (fb)", "|y|", ["M = 91 GeV", "M = 133 GeV"]),
        ("ATLAS_WPWM_7TEV_36PB_ETA", "dσ/d|η| (fb)", "|η|", ["W^+", "W^−"]),
        ("ATLAS_WPWM_13TEV_TOT", "σ^fid (fb)", "√s (TeV)", ["W^−", "W^+"]),
        ("DYE906_Z0_120GEV_DW_PDXSECRATIO", "σ_pd/2σ_pp", "x₂", [""]),
    ],
)
def test_a_dataset_has_its_quantity_variable_and_bins(name, quantity, abscissa, titles):
    measurement = load_measurement(name)
    axes = data_axes(measurement)
    assert (readable(axes.quantity), readable(axes.axis.label)) == (quantity, abscissa)
    assert [readable(title) for title, _ in axes.panels[:2]] == titles
    if "WPWM" in name:  # Protons make more W⁺.
        totals = {readable(title): measurement.central[p].sum() for title, p in axes.panels}
        assert totals["W^+"] > 1.2 * totals["W^−"]


@pytest.mark.slow
def test_every_dataset_of_the_presets_is_on_physical_axes():
    specs = {s.dataset: s for name in partonfit.presets() for s in partonfit.load_card(name).data}
    for m in load_data(specs.values()):
        axes = data_axes(m)
        assert axes.axis.label != "point" and axes.quantity != "measured value", m.name
        assert not set(axes.quantity + axes.axis.label) & set('\\${}"_^'), m.name
        assert sorted(np.concatenate([points for _, points in axes.panels])) == list(range(m.ndata))
        if axes.abscissa.symbol not in ("x", "Q²"):  # DIS has a third variable.
            for _, points in axes.panels:
                assert len(np.unique(axes.abscissa.values[points])) == len(points), m.name


def test_a_users_folder_has_its_own_labels_until_it_is_gone(tmp_path):
    name = "CDF_Z0_1P96TEV_ZRAP"
    folder = shutil.copytree(package_folder() / "commondata/CDF_Z0_1P96TEV", tmp_path / "mine")
    metadata = folder / "metadata.yaml"
    metadata.write_text(metadata.read_text().replace("(fb)", "(nb)"))
    assert readable(data_axes(load_measurement(name), folder).quantity) == "dσ_Z/γ*/dy (nb)"
    metadata.unlink()
    axes = data_axes(load_measurement(name), folder)
    assert (axes.quantity, axes.axis.label) == ("measured value", "y")


def test_an_unbinned_table_is_drawn_in_ranges_and_keeps_its_kinematics():
    m, rng = load_measurement("HERA_CC_318GEV_EM-SIGMARED"), np.random.default_rng(0)
    kinematics = {"x": rng.uniform(size=m.ndata), "Q2": rng.uniform(5, 50, m.ndata)}
    m = replace(m, name="mine", kinematics=kinematics)
    theory = Predicted("t", ErrorRule("none"), m.central[None])
    _, process, table = data_section(CombinedData((m,)), [theory]).blocks
    for panel in process.blocks[0].panels:
        low, high = (float(part.split()[0]) for part in panel.title.split(" ≤ Q² ≤ "))
        q2 = kinematics["Q2"][np.isin(kinematics["x"], panel.marks[0].x)]
        assert (q2.min(), q2.max()) == pytest.approx((low, high), rel=1e-3)
    assert table.header[-2:] == ["x", "Q2"]
    assert [row[-1] for row in table.rows] == pytest.approx(kinematics["Q2"], rel=1e-6)


@pytest.mark.parametrize(
    ("tex", "text"),
    [
        (r"$\frac{1}{\sigma}\frac{d\sigma}{d|y_{t\bar{t}}|}$", "(1/σ) dσ/d|y_tt̄|"),
        (r"$p_T^{W^{+}}$ ($GeV$)", "p_T^W+ (GeV)"),
        (r"$\sigma^{\rm red}_{\ell \ell}\;\bar u$", "σ^red_ℓℓ u\u0304"),
        (r"$\frac{a}{b", "ab"),
    ],
)
def test_tex_becomes_a_label(tex, text):
    assert readable(formula(tex)) == text


def test_a_users_label_is_never_a_formula():
    assert mathtext(r"$a_b$ \bar{c}") == r"\$a_b\$ \bar{c}"
