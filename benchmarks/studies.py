"""The studies whose figures stand in docs/closure.md and docs/hyperopt.md.

python benchmarks/studies.py architectures|linear|chebyshev|candidates FOLDER

PARTONFIT_REFERENCE names the folder that holds cards/dis.yaml. Each study resumes in FOLDER.
"""

import os
import sys
import warnings
from pathlib import Path

import partonfit
from partonfit.cli.display import show_table

CARDS = Path(os.environ["PARTONFIT_REFERENCE"]) / "cards"
PLAIN = {"positivity": [], "integrability": [], "t0": None}
SHOWN = ("bias_variance_ratio", "normalised_bias", "xi_1sigma")
CANDIDATES = {
    "tiny": {"model": {"hidden": [2], "activation": "tanh"}},
    "overtrained": {
        "model": {"hidden": [40, 40]},
        "method": {"fraction": 1, "patience": 1, "epochs": 40000},
    },
}


def card(**changes):
    """Return the reference DIS card, with the data's split left to the method."""
    whole = partonfit.load_card(CARDS / "dis.yaml")
    data = [spec.model_copy(update={"frac": None}) for spec in whole.data]
    return partonfit.load_card(whole, {"data": data, **changes})


def reference_fit(folder):
    if (folder / "dis/summary.json").is_file():
        return partonfit.load_run(folder / "dis")
    return partonfit.fit(CARDS / "dis.yaml", folder / "dis")


def show(studies):
    show_table(
        ("study", "space", *SHOWN, "errors", "seconds"),
        (
            (name, key, *(str(space.values[k]) for k in SHOWN), space.verdict, round(seconds))
            for name, study in studies.items()
            for seconds in [study.summary["seconds"]["total"]]
            for key, space in study.analysis.spaces.items()
        ),
    )


def architectures(folder):
    """Distances between networks of different sizes, and between seeds."""
    changes = {
        "other seed": {"seed": 2, "method.n": 40},
        "small": {"seed": 3, "method.n": 40, "model.hidden": [12, 10]},
        "large": {"seed": 4, "method.n": 40, "model.hidden": [40, 40]},
    }
    runs = {"dis": reference_fit(folder)} | {
        name: partonfit.fit(CARDS / "dis.yaml", folder / name.replace(" ", "-"), overrides=keys)
        for name, keys in changes.items()
    }
    pairs = [("dis", name) for name in list(runs)[1:]] + [("small", "large")]
    for q in (1.65, 100):
        print(f"\nQ = {q:g} GeV")
        show_table(
            ("first", "second", "central", "variance", "shift", "error_ratio"),
            ((a, b, *partonfit.distances(runs[a], runs[b], q=q).total[1:]) for a, b in pairs),
        )


def linear(folder):
    """A model for which every method must be faithful, and two ways to spoil it."""
    model = {"kind": "linear", "pdf": str(reference_fit(folder).folder), "components": 5}
    test = {"truth": {"parameters": {"w1": 1, "w2": -1, "w5": 0.5}}, "fits": 30}
    methods = {
        "replicas": {"kind": "replicas", "n": 100, "vetoes": {"sigma": None}},
        "hessian": {"kind": "hessian"},
        "nested": {"kind": "nested", "live": 40},
        "analytic": {"kind": "analytic"},
    }

    def run(name, **keys):
        own = card(model=model, remove="NMC_NC_NOTFIXED_EM-F2", closure=test | keys, **PLAIN)
        own = partonfit.load_card(own, {"method": methods[name]})
        spoilt = "-inconsistent" if "inconsistent" in keys else ""
        return partonfit.closure(own, folder / f"linear-{name}{spoilt}")

    studies = {name: run(name) for name in methods}
    studies["hessian, halved"] = run("hessian", band_scale=0.5)
    spoilt = run("hessian", inconsistent={"BCDMS_NC_NOTFIXED_P_EM-F2": 3})
    show(studies | {"hessian, inconsistent": spoilt})
    print("Named as inconsistent:", *spoilt.summary["inconsistent"])


def chebyshev(folder):
    """Three methods on one form and the same pseudodata."""
    free = ["[ud]v_delta", "[ud]v_eta", "sea_norm", "sea_delta", "sea_eta", "g_delta", "g_eta"]
    model = {"kind": "chebyshev", "free": [*free, "sp_norm"]}
    methods = {
        "replicas": {"kind": "replicas", "n": 100},
        "hessian": {"kind": "hessian"},
        "nested": {"kind": "nested", "live": 80},
    }

    def run(name, fits):
        own = card(model=model, method=methods[name], **PLAIN)
        return partonfit.closure(own, folder / f"chebyshev-{name}-{fits}", truth="model", fits=fits)

    show({name: run(name, 25) for name in methods} | {"hessian, 250 fits": run("hessian", 250)})


def candidates(folder):
    """The default beside a network far too small and an overtrained one."""
    own = card(hyperopt={"candidates": CANDIDATES, "trials": 0})
    found = partonfit.hyperopt(own, folder / "candidates")
    names = ("logp", "chi2", "held_out_chi2", "fitted_chi2")
    show_table(
        ("trial", "loss", *names),
        ((t.name, str(t.loss), *(t.scores[k].mean() for k in names)) for t in found.ranking),
    )


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "These n3fit keys")
    {f.__name__: f for f in (architectures, linear, chebyshev, candidates)}[sys.argv[1]](
        Path(sys.argv[2])
    )
