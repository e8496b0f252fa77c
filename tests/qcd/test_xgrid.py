import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pineappl.fk_table import FkTable

from partonfit.qcd.xgrid import FIT_GRID, XGrid, covering


def test_fit_grid_has_the_nodes_of_nnpdf_tables(reference):
    path = reference / "theories/theory_40000000/fastkernel/NNPDF_POS_UP_40.pineappl.lz4"
    np.testing.assert_allclose(FIT_GRID.nodes, FkTable.read(path).x_grid(), rtol=1e-12)


@given(log=st.floats(np.log(2e-7), 0), degree=st.integers(1, 7), power=st.integers(0, 1))
def test_polynomials_in_ln_x_are_reproduced(log, degree, power):
    def xf(x):
        return x ** (1 - power) * (2 - np.log(x)) ** degree

    grid, x = XGrid(FIT_GRID.nodes, degree, power), np.exp(log)
    assert grid.matrix(x) @ xf(grid.nodes) == pytest.approx(xf(x), rel=1e-8)


def test_nodes_map_to_themselves_and_nothing_lies_above_one():
    matrix = FIT_GRID.matrix([*FIT_GRID.nodes * (1 - 1e-14), 1.1])
    np.testing.assert_allclose(matrix, np.eye(51, 50), rtol=1e-11, atol=0)


def test_covering_grid_keeps_the_usual_nodes_and_spacing():
    grid = covering(1e-9)
    assert covering(1e-3) == FIT_GRID
    assert grid.nodes[0] == 1e-9
    assert grid.nodes[-50:].tolist() == FIT_GRID.nodes.tolist()
    assert np.diff(grid.logs).max() <= np.diff(FIT_GRID.logs).max()
