import json
import os
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    """Keep tests out of the user's cache, unless PARTONFIT_CACHE names one."""
    if "PARTONFIT_CACHE" not in os.environ:
        folder = tempfile.TemporaryDirectory(prefix="partonfit-")
        config.add_cleanup(folder.cleanup)
        os.environ["PARTONFIT_CACHE"] = folder.name


@pytest.fixture(scope="session")
def reference():
    """The folder of outside inputs and expected numbers, with its theories and sets in reach."""
    if not os.environ.get("PARTONFIT_REFERENCE"):
        pytest.skip("PARTONFIT_REFERENCE is not set")
    folder = Path(os.environ["PARTONFIT_REFERENCE"]).resolve()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PARTONFIT_THEORY_PATH", str(folder / "theories"))
        patch.setenv("LHAPDF_DATA_PATH", str(folder / "lhapdf"))
        yield folder


@pytest.fixture(scope="session")
def lhapdf_python():
    """A Python interpreter that can import the real LHAPDF."""
    if not os.environ.get("PARTONFIT_LHAPDF_PYTHON"):
        pytest.skip("PARTONFIT_LHAPDF_PYTHON is not set")
    return os.environ["PARTONFIT_LHAPDF_PYTHON"]


@pytest.fixture(scope="session")
def ask_lhapdf(lhapdf_python):
    """Evaluate an expression in the real LHAPDF, with the set as `s` and its members as `pdfs`."""

    def ask(folder, expression, **names):
        program = (
            "import json, sys, lhapdf\n"
            "lhapdf.setVerbosity(0)\n"
            "globals().update(json.load(sys.stdin))\n"
            "s = lhapdf.getPDFSet(sys.argv[1]); pdfs = s.mkPDFs()\n"
            f"print(json.dumps({expression}))"
        )
        done = subprocess.run(
            [lhapdf_python, "-c", program, folder.name],
            input=json.dumps(names, default=lambda array: array.tolist()),
            env=os.environ | {"LHAPDF_DATA_PATH": str(folder.parent)},
            capture_output=True,
            text=True,
        )
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return ask
