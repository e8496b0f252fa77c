"""EKO and HOPPET as oracles of QED evolution, each in a process of its own.

HOPPET keeps its settings in globals, and EKO is quicker without numba's compiler.
"""

import json
import os
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np
from les_houches import toy_pdf

from partonfit.qcd.flavours import EVOLUTION, PIDS, TO_PARTONS

HOPPET_PIDS = (-6, -5, -4, -3, -2, -1, 21, 1, 2, 3, 4, 5, 6, None, 22)


def with_photon(x):
    """Return xf[evolution basis, x]: the Les Houches input, with a photon."""
    xf = toy_pdf(x)
    xf[EVOLUTION.index("photon")] = 0.01 * x**-0.1 * (1 - x) ** 4
    return xf


def ask(job, settings, *arguments):
    """Return the arrays of one of the functions below."""
    with tempfile.TemporaryDirectory() as folder:
        answer = Path(folder) / "answer.npz"
        task = json.dumps([job, settings.model_dump(), *arguments])
        environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
        subprocess.run(
            [sys.executable, __file__, task, answer],
            env=environment,
            capture_output=True,
            check=True,
        )
        with np.load(answer) as arrays:
            return list(arrays.values())


def _order(theory):
    return ("LO", "NLO", "NNLO", "N3LO").index(theory["order"]) + 1, 2


def _couplings(theory):
    from eko.couplings import Couplings
    from eko.quantities.couplings import CouplingEvolutionMethod, CouplingsInfo
    from eko.quantities.heavy_quarks import QuarkMassScheme

    nf = theory["max_nf"]
    given = CouplingsInfo(theory["alphas"], theory["alphaqed"], (theory["qref"], nf), True)
    masses = [theory[key] ** 2 if i < nf - 3 else 1e20 for i, key in enumerate(("mc", "mb", "mt"))]
    exact = CouplingEvolutionMethod.EXACT
    return Couplings(given, _order(theory), exact, masses, QuarkMassScheme.POLE, [1, 1, 1])


def eko_couplings(theory, scales):
    """Return αs[scale] and α[scale]."""
    couplings = _couplings(theory)
    return 4 * np.pi * np.transpose([couplings.a(q**2) for q in scales])


def eko_moments(theory, q, nodes, steps):
    """Return E[node, parton, parton] from Q0 to `q`, with `max_nf` flavours throughout."""
    from eko.kernels import non_singlet_qed, singlet_qed
    from ekore.anomalous_dimensions.unpolarized import space_like as ekore

    from partonfit.qcd.evolution.mellin import NODES

    nf, order, couplings, central = theory["max_nf"], _order(theory), _couplings(theory), (0,) * 7
    q2 = np.geomspace(theory["q0"] ** 2, q**2, steps + 1)
    ends = np.array([couplings.a(each, nf)[0] for each in q2])
    middles = np.array([couplings.a(np.sqrt(low * high), nf) for low, high in pairwise(q2)])

    # EKO's basis: rows of partons, block by block.
    unit = dict(zip(PIDS, np.eye(14), strict=True))
    ups, downs = range(2, nf + 1, 2), range(1, nf + 1, 2)
    rows, modes = {}, []
    for sign in (1, -1):
        both = {quark: unit[quark] + sign * unit[-quark] for quark in range(1, nf + 1)}
        up, down = (sum(both[quark] for quark in kind) for kind in (ups, downs))
        rows[sign] = [up + down, len(downs) / len(ups) * up - down]
        for kind, code in ((ups, 2), (downs, 3)):
            mode = (10100 if sign == 1 else 10200) + code
            modes += [(mode, both[first] - both[second]) for first, second in pairwise(kind)]
    basis = np.array([unit[21], unit[22], *rows[1], *rows[-1], *(row for _, row in modes)])

    result = []
    for n in NODES[nodes]:
        blocks = np.zeros((len(basis), len(basis)), complex)
        for place, gamma in (
            (slice(4), ekore.gamma_singlet_qed),
            (slice(4, 6), ekore.gamma_valence_qed),
        ):
            terms = gamma(order, n, nf, central)
            size = terms.shape[-1]
            blocks[place, place] = singlet_qed.eko_iterate(
                terms, ends, middles, nf, order, steps, size
            )
        for i, (mode, _) in enumerate(modes, start=6):
            terms = ekore.gamma_ns_qed(order, mode, n, nf, central)
            blocks[i, i] = non_singlet_qed.exact(
                order, terms, ends, middles[:, 1], nf, steps, *q2[[0, -1]]
            )
        result.append(np.linalg.pinv(basis) @ blocks @ basis)
    return [np.array(result)]


def hoppet_evolved(theory, x, q):
    """Return xf[parton, x] at `q` from `with_photon`, and HOPPET's own α at `qref`."""
    import hoppet

    size = 18 if theory["qed"] else 13

    def start(x, _):
        partons = dict(zip(PIDS, TO_PARTONS @ with_photon(np.array([x]))[:, 0], strict=True))
        return ([partons.get(pid, 0.0) for pid in HOPPET_PIDS] + [0.0] * 3)[:size]

    hoppet.SetQED(theory["qed"], theory["qed"], False)
    hoppet.SetPoleMassVFN(theory["mc"], theory["mb"], 1e5)
    hoppet.StartExtended(13.0, 0.1, 1.0, 2 * q, 0.05, 3, -6, hoppet.factscheme_MSbar)
    hoppet.Evolve(theory["alphas"], theory["qref"], 3, 1.0, start, theory["q0"])
    values = dict(
        zip(HOPPET_PIDS, np.transpose([hoppet.Eval(each, q) for each in x]), strict=False)
    )
    xf = np.array([values.get(pid, np.zeros(len(x))) for pid in PIDS])
    return xf, hoppet.AlphaQED(theory["qref"]) if theory["qed"] else 0.0


if __name__ == "__main__":
    name, *given = json.loads(sys.argv[1])
    np.savez(sys.argv[2], *globals()[name](*given))
