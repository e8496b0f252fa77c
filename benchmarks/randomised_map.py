"""The figures of docs/randomised-map.md and docs/methods.md.

python benchmarks/randomised_map.py closure FOLDER CARD KIND FITS MEMBERS [TRUTH ...]
python benchmarks/randomised_map.py unseen|alphas|nuts|figure FOLDER

PARTONFIT_REFERENCE names the folder that holds cards/global.yaml, which is the CARD `global`. Fits
and studies resume in FOLDER.
"""

import os
import sys
import warnings
from pathlib import Path

import jax
import numpy as np

import partonfit
from partonfit.cli.display import show_table
from partonfit.methods.base import Fit
from partonfit.methods.randomised_map.space import flat
from partonfit.methods.solver import Task
from partonfit.models.base import Parameters, stack
from partonfit.models.settings import NNPDF40_EXPONENTS
from partonfit.qcd.flavours import EVOLUTION
from partonfit.report import curves, labels, paper
from partonfit.report.figure import Plot
from partonfit.runs.fitter import Fitter, build_model
from partonfit.statistics.pdf_errors import chi2_with_pdf_errors
from partonfit.statistics.reduced import Reduction

GLOBAL = Path(os.environ["PARTONFIT_REFERENCE"]) / "cards/global.yaml"
TRUTHS = ("NNPDF40_nnlo_as_01180", "NNPDF40_nnlo_as_01180/2", "CT18NNLO_central")
MAP = {"method.kind": "randomised_map"}
FITS = {
    "Nadam": ("dis", {}),
    "randomised MAP": ("dis", MAP),
    "Chebyshev, Hessian": ("dis-chebyshev", {"method.kind": "hessian"}),
    "Chebyshev, nested": ("dis-chebyshev", {"method.kind": "nested", "method.steps": 6}),
}


def fitted(folder, name):
    card, keys = FITS[name]
    place = folder / f"{card}-{keys.get('method.kind', 'replicas')}"
    if (place / "summary.json").is_file():
        return partonfit.load_run(place)
    return partonfit.fit(card, place, overrides=keys)


def closure(folder, card, kind, fits, members, *truths):
    """All methods see the same pseudodata. Nadam is made faithful, as it is in the presets."""
    keys = {"method.kind": kind} | ({"method.n": int(members)} if kind != "hessian" else {})
    if card == "global":
        keys |= {"t0": None} | (
            {"method.split": "mirror", "method.fraction": None} if kind == "replicas" else {}
        )
    rows = []
    for truth in truths or TRUTHS:
        place = folder / f"closure-{card}-{kind}-{truth.replace('/', '-')}"
        source = GLOBAL if card == "global" else card
        study = partonfit.closure(source, place, truth=truth, fits=int(fits), overrides=keys)
        for name, space in study.analysis.spaces.items():
            values, size = space.values, study.summary["spaces"][name]["points"]
            # The mean of n replicas has 1/n of their variance, which is no fault of the method.
            bias = values["bias"].value - values["variance"].value / int(members) * (
                kind != "hessian"
            )
            shown = (str(values[key]) for key in ("bias_variance_ratio", "xi_1sigma"))
            own = f"{size * bias:.1f} ± {size * values['bias'].error:.1f}"
            rows.append((truth, name, *shown, own, size * values["variance"].value, space.verdict))
    show_table(("truth", "space", "ratio", "xi", "N bias", "N variance", "errors"), rows)


def unseen(folder):
    """χ²/N with PDF errors of the global card's hadronic data, and its error from the replicas."""
    whole, rows = partonfit.likelihood(GLOBAL), []
    pairs = zip(whole.data.names, whole.tables, strict=True)
    hadronic = whole.select([name for name, table in pairs if table.operands[0].hadronic])
    data = hadronic.data.experimental
    for name in ("Nadam", "randomised MAP"):
        xf = fitted(folder, name).ensemble.at_q0(hadronic.x, hadronic.theory)
        members = hadronic.predict(xf)[1:]

        def chi2(own):
            deviations = (own - own.mean(axis=0)) / np.sqrt(len(own) - 1)
            return chi2_with_pdf_errors(data, own.mean(axis=0), deviations)[-1] / data.ndata

        tenths = np.arange(len(members)) % 10
        jackknife = 3 * np.std([chi2(members[tenths != k]) for k in range(10)])
        plain = data.chi2(members.mean(axis=0)) / data.ndata
        rows.append((name, data.ndata, plain, chi2(members), jackknife))
    show_table(("method", "points", "without PDF errors", "with them", "error"), rows)


def alphas(folder):
    """Fit αs to data without noise. Nothing is stored."""
    keys = MAP | {"t0": TRUTHS[0], "fit_alphas": True, "sampling.noise": False}
    card, rows = partonfit.load_card("dis", keys), []
    likelihood = partonfit.likelihood(card)
    method = Fitter(card, build_model(card, likelihood), likelihood).method
    for truth, width, count in ((TRUTHS[0], 1.5, 24), (TRUTHS[0], 3, 8), (TRUTHS[2], 1.5, 24)):
        exact = likelihood.predict(likelihood.xf_of(truth), {"alphas": 0.118})
        fit, method.solver.calibration = Fit(likelihood.with_data(exact).data, 1), {"width": width}
        replicas = method.solve([Task(fit, k) for k in range(1, count + 1)])
        misses = np.array([replica.theory[0] for replica in replicas]) - 0.118
        error = misses.std(ddof=1) / np.sqrt(count)
        rows.append((truth, width, count, f"{misses.mean():.5f} ± {error:.5f}"))
    show_table(("truth", "width", "replicas", "fitted less true"), rows)


def nuts(folder, chains=6, samples=100):
    """Sample one small network's posterior by replicas, and by NUTS chains that start at some."""
    import blackjax

    chains, samples = int(chains), int(samples)
    exponents = {
        name: {key: [np.mean(getattr(e, key))] * 2 for key in ("smallx", "largex")}
        for name, e in NNPDF40_EXPONENTS.items()
    }
    data = [
        "HERA_NC_318GEV_EP-SIGMARED",
        "HERA_CC_318GEV_EM-SIGMARED",
        "HERA_CC_318GEV_EP-SIGMARED",
    ]
    keys = MAP | {"data": data, "positivity": [], "integrability": [], "t0": TRUTHS[0]}
    keys |= {"model.hidden": [4], "model.exponents": exponents, "method.tolerance": 0.1}
    card = partonfit.load_card("dis", keys)
    likelihood = partonfit.likelihood(card)
    model = build_model(card, likelihood)
    fitter, fit = Fitter(card, model, likelihood).calibrate({}), Fit(likelihood.data, 1)
    replicas = [r for r in fitter.method.solve([Task(fit, k) for k in range(400)]) if not r.failure]
    reduction, fixed = Reduction.of(likelihood, model.span), replicas[0].parameters.fixed
    target = reduction.project(likelihood.data.whiten(likelihood.data.central))[0]
    unravel = jax.flatten_util.ravel_pytree(replicas[0].parameters.trained)[1]
    spread = fitter.calibration["width"] * flat(model.prior().spread)

    def residuals(theta):
        y = model.outputs(reduction.coordinates.x, jax.numpy.asarray(fixed))(unravel(theta))
        size = reduction.coordinates.size
        whitened = reduction.theory(y[:size], theta[:0]).whitened
        return jax.numpy.concatenate([whitened - target, y[size:], theta / spread])

    @jax.jit
    def chain(start, key):
        slopes = jax.jacfwd(residuals)(start)
        root = jax.numpy.linalg.cholesky(jax.numpy.linalg.inv(slopes.T @ slopes))

        def density(u):
            return -(residuals(start + root @ u) ** 2).sum() / 2

        warm = blackjax.window_adaptation(blackjax.nuts, density, max_num_doublings=9)
        (state, tuned), _ = warm.run(key, 0 * start, 150)
        step = blackjax.nuts(density, **tuned).step

        def advance(state, key):
            state, info = step(key, state)
            return state, (start + root @ state.position, info.is_divergent)

        return jax.lax.scan(advance, state, jax.random.split(key, samples))[1]

    runs = [chain(flat(replicas[k].parameters.trained), jax.random.key(k)) for k in range(chains)]
    thetas, diverged = (np.concatenate(part) for part in zip(*runs, strict=True))
    x = np.array([1e-5, 1e-3, 0.01, 0.1, 0.5])
    sampled = Parameters(jax.vmap(unravel)(thetas), np.tile(fixed, (len(thetas), 1, 1)))
    xf_at = model.tabulate(np.append(x, likelihood.x))
    ours, theirs = xf_at(stack([r.parameters for r in replicas])), xf_at(sampled)
    print(f"{len(spread)} weights, {likelihood.ndata} points, width {fitter.calibration['width']}")
    print(f"{len(replicas)} replicas, {len(thetas)} samples, {diverged.sum()} divergent")

    def compared(a, b):
        """Both [member, value]. The errors come from the scatter between chains."""
        by_chain = b.reshape(chains, samples, -1)

        def both(own):
            own = own.reshape(-1, a.shape[1])
            ratio = np.sqrt(a.var(axis=0).sum() / own.var(axis=0).sum())
            shift = np.sqrt(
                ((a.mean(axis=0) - own.mean(axis=0)) ** 2).sum() / own.var(axis=0).sum()
            )
            return ratio, shift

        without = [both(np.delete(by_chain, k, axis=0)) for k in range(chains)]
        errors = np.std(without, axis=0) * np.sqrt(chains - 1)
        return [f"{v:.2f} ± {e:.2f}" for v, e in zip(both(b), errors, strict=True)]

    rows = [
        ("data", *compared(*(likelihood.residuals(xf[..., len(x) :]) for xf in (ours, theirs))))
    ]
    for name in ("Sigma", "g", "V", "T3"):
        for i, at in enumerate(x):
            values = (xf[:, EVOLUTION.index(name), i, None] for xf in (ours, theirs))
            rows.append((f"{name} at {at:g}", *compared(*values)))
    show_table(("quantity", "error over NUTS's", "shift in its errors"), rows)


def figure(folder):
    """Draw the four methods into docs/figures."""
    runs, x = {name: fitted(folder, name) for name in FITS}, np.geomspace(1e-4, 0.7, 60)
    q = runs["Nadam"].ensemble.nearest_q(1.65)
    quantities = {
        f"x{labels.parton(flavour)}": [
            curves.Curves(name, run.ensemble.rule, x, run.ensemble.xf(x, q, flavour))
            for name, run in runs.items()
        ]
        for flavour in ("g", "u", "dbar")
    }
    panels = [*curves.grid(curves.ABSOLUTE, quantities), *curves.grid(curves.RELATIVE, quantities)]
    drawn = paper.draw(Plot("methods", "", panels, size=(215, 160), columns=3))
    drawn.savefig(Path(__file__).parents[1] / "docs/figures/four-methods.svg")
    rows = [
        (k, r.summary["chi2_per_point"], r.summary["seconds"]["total"]) for k, r in runs.items()
    ]
    show_table(("method", "χ²/N", "seconds"), rows)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "These n3fit keys|The frac of")
    jobs = {f.__name__: f for f in (closure, unseen, alphas, nuts, figure)}
    jobs[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
