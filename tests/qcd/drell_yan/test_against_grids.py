"""The calculation against NNPDF's grids from MadGraph, MCFM, Sherpa and Vrap."""

import numpy as np
import pytest
from drell_yan_reference import compare, independent_born, table_names

from partonfit.pdfs.lhapdf import load_set

BAR = 3e-3
NOISY_AT_NLO = ("CDFZRAP", "D0ZRAP-D0_ZRAP")


@pytest.fixture(scope="module")
def pdf(reference):
    return load_set("NNPDF40_nnlo_as_01180", central_only=True)


@pytest.mark.parametrize(
    ("name", "rows"),
    [
        ("ATLAS_WM_7TEV", [0, 10]),
        ("ATLAS_DY_7TEV_CC", [0, 17, 23]),
        ("ATLAS_DY_7TEV_CF", [3, 12]),
        ("LHCB_WP_8TEV", [0, 7]),
        ("LHCB_DY_13TEV_DIMUON", [4, 12]),
        ("D0WMASY-grid-40-6-15-3-Wplus_wly_pt25", [0, 9]),
        ("DYE866R_D", slice(None)),
        ("NNPDF_POS_DYU_40", slice(1, -1)),
    ],
)
def test_some_bins_agree_at_each_order_and_in_the_scale_logarithm(reference, pdf, name, rows):
    found = compare(reference, name, pdf, rows)
    assert abs(found.differences).max() < BAR
    # Vrap's grids have √2/s per GeV² where nb per pb is meant.
    expected = 38.8**2 / np.sqrt(2) / 1000 if name.startswith("DYE") else 1
    assert found.normalisation == pytest.approx(expected, abs=0.012)


@pytest.mark.slow
def test_every_bin_agrees_or_its_grid_is_shown_to_be_off(reference, pdf):
    names = table_names(reference)
    assert len(names) == 46
    for name in names:
        found = compare(reference, name, pdf)
        allowed = np.maximum(BAR, 3.5 * (0 if found.noise is None else found.noise))
        born, nlo, *_ = differences = found.differences
        if name.startswith(NOISY_AT_NLO):
            # Their NLO over LO jumps from bin to bin, as far from a smooth curve as from us.
            ratio, row = found.theirs[1] / found.theirs[0], np.arange(len(nlo))
            noise = np.std(np.polyval(np.polyfit(row, ratio, 4), row) / ratio, ddof=5)
            assert abs(born).max() < BAR and abs(nlo.mean()) < BAR and nlo.std() < 1.1 * noise
            continue
        off = (abs(differences) > allowed).any(axis=0)
        if "POS" in name:
            off[[0, 1, -2, -1]] = False  # Beyond x = 0.7, both interpolate poorly.
        for row in np.flatnonzero(off):
            # The difference is there at LO already, where an independent integral sides with us.
            assert abs(nlo - born)[row] < BAR, (name, row)
            expected = independent_born(found, row, pdf)
            assert found.ours[0, row] == pytest.approx(expected, 1.5e-3), (name, row)
