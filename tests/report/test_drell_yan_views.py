"""The standard candles of several sets."""

import numpy as np
import pytest
from toy_pdfs import toy

import partonfit
from partonfit.report.drell_yan_views import candle_section


def test_each_set_has_its_candles_or_a_reason():
    first, second = toy(name="first"), toy(5, seed=1, name="second")
    short = toy(5, q=np.array([1.65, 2.2, 3.3, 4.92, 4.92, 10, 30, 50]), name="short")
    plot, table, note = candle_section([first, short, second]).blocks
    assert "short outside its range" in note
    rows = {row[:2]: row[2:] for row in table.rows}
    candles = partonfit.standard_candles(second)
    assert len(rows) == 10 and all(rows[name, "second"] == candles[name] for name in candles)
    points = plot.panels[0].marks[-1]
    assert points.y[2] == pytest.approx(rows["Z", "second"][0] / rows["Z", "first"][0])
    assert points.error[2] == pytest.approx(rows["Z", "second"][1] / rows["Z", "first"][0])
