"""The arrays in the package are those that its script makes, and stand in for the libraries."""

import subprocess
import sys
from pathlib import Path

import numpy as np

from partonfit.qcd.tabulated import FOLDER

SCRIPT = Path(__file__).parents[2] / "scripts" / "tabulate.py"


def test_the_script_remakes_the_shipped_arrays(tmp_path):
    subprocess.run([sys.executable, SCRIPT, tmp_path], check=True)
    shipped_names = {file.name for file in FOLDER.iterdir()} - {"lux.npz"}  # See test_photon.py.
    assert {file.name for file in tmp_path.iterdir()} == shipped_names
    for file in tmp_path.iterdir():
        with np.load(file) as made, np.load(FOLDER / file.name) as shipped:
            assert made.files == shipped.files
            for name in made:
                # The libraries' formulas cancel many digits, so platforms differ in the rest.
                np.testing.assert_allclose(
                    shipped[name], made[name], rtol=1e-6, atol=1e-5, equal_nan=False, err_msg=name
                )


def test_evolution_and_structure_functions_import_no_tabulating_library():
    program = """
import sys
sys.modules.update(dict.fromkeys("eko ekore yadism LeProHQ adani numba fiatlux".split()))

import numpy as np
from partonfit.qcd.dis.kernels import GRID, kernels
from partonfit.qcd.dis.observable import Observable, Points
from partonfit.qcd.evolution import Evolution
from partonfit.qcd.photon.at_q0 import Photon
from partonfit.qcd.settings import TheorySettings

settings = TheorySettings(order="N3LO", scheme="fonll")
weights = kernels(Observable(), Points(*np.array([[0.1], [100.0], [0.0]])), settings, GRID)
assert Evolution(settings, GRID).pull_back(weights[5], [10.0]).any()
assert Photon.of(TheorySettings(order="LO", qed=True)).linear.any()
"""
    subprocess.run([sys.executable, "-c", program], check=True)
