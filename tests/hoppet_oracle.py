"""HOPPET as an oracle at N3LO. It keeps its settings in globals, so each call is a new process."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

HOPPET_PIDS = (-6, -5, -4, -3, -2, -1, 21, 1, 2, 3, 4, 5, 6)


def xf(x, pids):
    """Return xf[parton, x]. Unlike the Les Houches input, it has s ≠ s̄ and a falling gluon."""
    sea = 0.2 * x**-0.18 * (1 - x) ** 7
    partons = {
        21: 3 * x**0.05 * (1 - x) ** 4.5 * (1 + x),
        1: sea * (1 + x) + 1.5 * x**0.65 * (1 - x) ** 4.2,
        2: sea + 2.9 * x**0.6 * (1 - x) ** 3.1,
        3: 0.6 * sea + 0.2 * x**0.7 * (1 - x) ** 6,
        -1: sea * (1 + x),
        -2: sea,
        -3: 0.6 * sea,
    }
    return np.array([partons.get(pid, 0 * x) for pid in pids])


def evolved(settings, x, q, variant=0):
    """Return αs and each PDG number's xf[x] at `q`, from `xf` with three flavours."""
    coupling, values = _ask("evolved", settings.model_dump(), list(x), q, variant)
    return coupling, dict(zip(HOPPET_PIDS, np.transpose(values), strict=True))


def third_order(x, q, nf):
    """Return the coefficients [x] of (αs/4π)³ for `xf`, by HOPPET's names, such as F2Z."""
    return {name: np.array(values) for name, values in _ask("third_order", list(x), q, nf).items()}


def _ask(*job):
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder) / "answer.json"
        command = [sys.executable, "-P", __file__, json.dumps(job), answer]
        subprocess.run(command, capture_output=True, check=True)
        return json.loads(answer.read_text())


def _input(x, _):
    return xf(x, HOPPET_PIDS).tolist()


def _evolved(hoppet, theory, x, q, variant):
    kinds = ("Nfitav", "Nfiterr1", "Nfiterr2")
    hoppet.SetApproximateDGLAPN3LO(hoppet.n3lo_splitting_approximation_up_to_2410)
    hoppet.SetSplittingN3LO(getattr(hoppet, f"n3lo_splitting_{kinds[variant]}"))
    hoppet.SetN3LOnfthresholds(hoppet.n3lo_nfthreshold_libOME_2510)
    hoppet.SetPoleMassVFN(theory["mc"], theory["mb"], 1e5)
    hoppet.StartExtended(17.0, 0.1, 1.0, 2 * q, 0.025, 4, -6, hoppet.factscheme_MSbar)
    hoppet.Evolve(theory["alphas"], theory["qref"], 4, theory["xif"], _input, theory["q0"])
    return hoppet.AlphaS(q), [list(hoppet.Eval(each, q))[:13] for each in x]


def _third_order(hoppet, x, q, nf):
    hoppet.SetFFN(nf)
    hoppet.StartExtended(12.0, 0.05, q / 2, 2 * q, 0.025, 2, -6, hoppet.factscheme_MSbar)
    hoppet.SetCoupling(0.2, q, 2)
    hoppet.Assign(_input)
    hoppet.StartStrFctExtended(4, nf, hoppet.scale_choice_Q, q, True, 80.398, 91.1876)
    hoppet.InitStrFct(4, True, 1.0, 1.0)
    values = np.array([hoppet.StrFctN3LO(each, q, q, q) for each in x]) / (0.2 / (4 * np.pi)) ** 3
    names = [name[1:] for name in dir(hoppet) if name.startswith("iF")]
    return {name: values[:, getattr(hoppet, f"i{name}")].tolist() for name in names}


if __name__ == "__main__":
    import hoppet

    name, *arguments = json.loads(sys.argv[1])
    job = {"evolved": _evolved, "third_order": _third_order}[name]
    Path(sys.argv[2]).write_text(json.dumps(job(hoppet, *arguments)))
