"""yadism's own predictions, as an oracle for the built-in DIS theory.

yadism runs in a child process. Whole, it needs minutes of compilation. When every parton has the
same shape, it needs none: adaptive quadrature of that one shape replaces its convolution with
each basis function, and everything else is yadism's, but for the faults that `_mend` corrects.
"""

import itertools
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

KINDS = {
    "F2": "F2",
    "FL": "FL",
    "xF3": "F3",
    "reduced": "XSHERANC",
    "neutrino": "XSCHORUSCC",
    "dimuon": "XSNUTEVCC",
}


def shape(x):
    return x**-0.15 * (1 - x) ** 3.5 * (1 + 4 * x)


def job(observable, points, settings, grid, **theory):
    """Return yadism's two cards for an observable; `theory` overrides keys of the first."""
    from partonfit.qcd.theorycard import to_nnpdf_card

    card = to_nnpdf_card(settings) | {
        "FNS": "ZM-VFNS",
        "ktThr": 1e3,
        "TMC": int(settings.tmc and observable.tmc),
        "n3lo_cf_variation": settings.n3lo_massive,
        "RenScaleVar": settings.xir != 1,
        "FactScaleVar": False,
    }
    kind, flavour, charge = KINDS[observable.kind], observable.flavour, None
    if observable.kind == "reduced" and observable.current == "CC":
        kind = "XSHERACC"
    if observable.beam == "averaged":
        kind = "XSHERANCAVG"
    if flavour in ("down", "up", "strange"):
        flavour, charge = "light", flavour
    rows = zip(points.x, points.q2, points.y, strict=True)
    process = {
        "prDIS": observable.current.replace("photon", "EM"),
        "ProjectileDIS": observable.beam.replace("averaged", "electron"),
        "TargetDIS": {"Z": observable.proton_fraction, "A": 1.0},
        "NCPositivityCharge": charge,
        "PolarizationDIS": 0.0,
        "PropagatorCorrection": 0.0,
        "interpolation_xgrid": grid.nodes.tolist(),
        "interpolation_is_log": True,
        "interpolation_polynomial_degree": grid.degree,
        "observables": {f"{kind}_{flavour}": [{"x": x, "Q2": q2, "y": y} for x, q2, y in rows]},
    }
    return card | theory, process


def pieces(settings, q):
    """Yield each piece's flavour number (None if variable), factors [point] and theory keys."""
    if settings.scheme == "massless":
        yield None, np.ones(len(q)), {}
        return
    charm, bottom = (1.0 * (q > scale) for scale in settings.thresholds)
    always = np.ones(len(q))
    order = 2 if settings.order == "NLO" else settings.pto
    massive = {"FNS": "FONLL-FFNS", "PTO": order}
    limit = {"FNS": "FONLL-FFN0", "PTODIS": order}
    massless = {"FNS": "FONLL-FFNS", "FONLLParts": "massless"}
    yield 3, always, massive
    yield 3, -charm, limit
    yield 4, charm, massless
    yield 4, always, massive | {"FONLLParts": "massive"}
    yield 4, -bottom, limit
    yield 5, bottom, massless
    if settings.order == "NLO":
        # pineko's FONLL-B leaves O(αs²) light-quark terms uncancelled above mb. Cancel them, and
        # keep bottom's share of them, as for charm.
        four = {"FNS": "ZM-VFNS", "kbThr": 100.0}
        yield 4, always, massless | {"PTO": 2}
        yield 4, bottom - 1, four | {"PTO": 2}
        yield 4, -bottom, four


def predictions(cases, settings, grid, xf, one_shape=True):
    """Return [point] for each (observable, points), and yadism's seconds for them all.

    `xf(x, q, nf)` gives [point, parton, x]. With `one_shape`, it must be proportional to `shape`.
    """
    from partonfit.qcd.coupling import active_flavours, alphas

    jobs, uses, totals = [], [], []
    for observable, points in cases:
        q = np.sqrt(points.q2)
        totals.append(np.zeros(len(q)))
        # yadism's light quarks are all the massless ones; ours are u, d and s.
        flavours = ("up", "down", "strange") if observable.flavour == "light" else ()
        parts = [observable.model_copy(update={"flavour": f}) for f in flavours] or [observable]
        for part, (nf, factors, keys) in itertools.product(parts, pieces(settings, q)):
            if (used := np.flatnonzero(factors)).size:
                some = points.select(used)
                jobs.append(job(part, some, settings, grid, **keys, NfFF=nf or 4))
                active = np.full(len(q), nf) if nf else active_flavours(settings, q)
                uses.append((totals[-1], used, factors, q, active))
    results = _run(jobs, one_shape)
    log = np.log(1 / settings.xir**2)
    for (total, used, factors, q, active), result in zip(uses, results, strict=True):
        for i, terms in zip(used, result["points"], strict=True):
            a = alphas(settings, settings.xir * q[i], active[i]) / (4 * np.pi)
            f = xf(grid.nodes, q[i : i + 1], active[i])[0] / grid.nodes
            total[i] += factors[i] * sum(a**k * log**r * np.sum(w * f) for k, r, w in terms)
    return totals, sum(result["seconds"] for result in results)


def _run(jobs, one_shape):
    """Return for each job its seconds and, per point, [(order, power of the μR log, weights)]."""
    child = subprocess.run(
        [sys.executable, "-P", __file__],
        input=json.dumps(jobs),
        env=os.environ | {"NUMBA_DISABLE_JIT": str(int(one_shape))},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    return json.loads(child.stdout)


def _convolve_shape(function, interpolator, x):
    """Stand in for yadism's `convolve_vector`, with all the weight on the first node."""
    from scipy.integrate import quad

    def integrand(t):
        z = 1 / (1 + np.exp(-t))
        value = function.reg(z, function.args["reg"]) * shape(x / z) if function.reg else 0
        if function.sing:
            value += function.sing(z, function.args["sing"]) * (shape(x / z) - shape(x))
        return value * z * (1 - z)

    nodes = interpolator.xgrid.raw
    weights = np.zeros(len(nodes))
    if x < 1:
        local = function.loc(x, function.args["loc"]) * shape(x) if function.loc else 0
        integral, _ = quad(integrand, np.log(x / (1 - x)), 20, epsrel=1e-5, epsabs=1e-7 * shape(x))
        weights[0] = (local + integral) / x * nodes[0] / shape(nodes[0])
    return weights, 0 * weights


def _mend():
    """Give yadism the corrections that docs/dis.md lists, where they show in a comparison.

    `qcd/dis/test_heavy_quark_limit.py` tests each of them without yadism.
    """
    sys.path.append(str(Path(__file__).parents[1] / "scripts"))
    import LeProHQ
    from massive_gluon import mended_cg1
    from yadism.coefficient_functions import Combiner, asy, heavy, light
    from yadism.coefficient_functions.asy import f2_nc, f3_nc
    from yadism.coefficient_functions.heavy import f2_nc as heavy_f2
    from yadism.coefficient_functions.heavy import f3_nc as heavy_f3
    from yadism.coefficient_functions.partonic_channel import RSL

    weights, adler = light.kernels.nc_weights, LeProHQ.Adler

    def every_light_quark(*arguments, skip_heavylight=False):
        return weights(*arguments)

    def form_factor(kind, vertices, xi):
        return 0.0 if kind == "FL" else adler("F2", "VV", xi)

    def logarithm_of_xf3(self):
        f2 = f2_nc.AsyNLLNonSinglet.NNLO(self)

        def regular(z, args):
            return f2.reg(z, args) - 16 / 9 * (1 + z) * self.L

        return RSL(regular, f2.sing, f2.loc, args=[self.L])

    single_flavour = Combiner.heavylight_components

    def with_bottom_loops_on_charm(self):
        components = single_flavour(self)
        if components and self.nf == 4 and self.masses[5]:
            order = self.esf.info.theory["pto_evol"]
            components[0].extend(
                asy.kernels.generate_missing_asy(self.esf, 4, 5, order, icoupl=4)
                if "FFN0" in self.scheme
                else heavy.kernels.generate_missing(self.esf, 4, 5, icoupl=4)
            )
        return components

    Combiner.heavylight_components = with_bottom_loops_on_charm
    light.kernels.nc_weights = every_light_quark
    LeProHQ.Adler, LeProHQ.cg1 = form_factor, mended_cg1
    f3_nc.AsyNLLNonSinglet.NNLO = logarithm_of_xf3
    for module in (heavy_f2, heavy_f3):  # A virtual pair has no threshold.
        module.NonSinglet.decorator = lambda self, function: function


def _mend_n3lo():
    """Give yadism the corrections that docs/n3lo.md lists, where they show in a comparison."""
    from yadism.coefficient_functions import asy, kernels
    from yadism.coefficient_functions.coupling_constants import CouplingConstants
    from yadism.coefficient_functions.heavy import f2_nc, fl_nc
    from yadism.coefficient_functions.light import fl_cc
    from yadism.coefficient_functions.light.n3lo import xc2ns3p, xc3ns3p, xclns3p

    def with_a_half(local):
        return lambda z, args: local(z, args) + 0.3 * 7.67505 * (args[0] * np.log(1 - z)) ** 2

    xc2ns3p.c2np3c_fl2 = with_a_half(xc2ns3p.c2np3c_fl2)
    xc3ns3p.c3nm3c = with_a_half(xc3ns3p.c3nm3c)
    fl_cc.NonSingletOdd.N3LO = lambda self: fl_cc.RSL(
        xclns3p.clnm3a_fl2, loc=xclns3p.clnm3c_fl2, args=[self.nf]
    )
    for module in (f2_nc, fl_nc):
        module.SingletAA.N3LO = module.SingletVV.N3LO
    for kind in ("F2", "FL", "F3"):  # No massive term cancels this limit.
        asy.kernels.import_pc_module(kind, "CC").AsyQuark.N3LO = lambda self: None
    single_flavour = kernels.generate_single_flavor_light

    def with_odd_valence(esf, nf, heavy):
        terms = single_flavour(esf, nf, heavy)
        if esf.process == "CC" and esf.info.obs_name.is_parity_violating:
            terms[-1].partons = {pid: np.sign(pid) * w for pid, w in terms[-1].partons.items()}
        return terms

    kernels.generate_single_flavor_light = with_odd_valence
    two_lines = CouplingConstants.get_fl11_weight
    CouplingConstants.get_fl11_weight = lambda self, pid, q2, nf, vertices: (
        two_lines(self, pid, q2, nf, vertices) if vertices == "VV" else 0.0
    )


def _compute(theory, process):
    import yadism

    yadism.log.silent_mode = True
    start = time.perf_counter()
    (name,) = process["observables"]
    points = yadism.run_yadism(theory, process)[name]
    seconds = time.perf_counter() - start
    terms = [
        [(k, r, w.tolist()) for (k, _, r, f), (w, _) in point.orders.items() if not f and w.any()]
        for point in points
    ]
    return {"seconds": seconds, "points": terms}


if __name__ == "__main__":
    import logging
    import warnings

    if os.environ["NUMBA_DISABLE_JIT"] == "1":
        from yadism.esf import conv

        conv.convolve_vector = _convolve_shape
    _mend()
    _mend_n3lo()
    logging.disable()
    warnings.simplefilter("ignore")
    json.dump([_compute(*cards) for cards in json.load(sys.stdin)], sys.stdout)
