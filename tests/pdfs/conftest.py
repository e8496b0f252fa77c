import json
import os
import subprocess

import pytest

from partonfit.pdfs.lhapdf import load_set


@pytest.fixture(scope="session")
def nnpdf40(reference):
    return load_set("NNPDF40_nnlo_as_01180")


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
