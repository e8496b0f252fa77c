"""For each key of the card: a tiny card, a value for the key, and what that must change.

To add a case, put `"block.key": value` into a call of `cases` whose effect (from
`card_key_effects.py`) and card suit it, or add a call. A block that has kinds is written as
`model[neural]`. Within a list or a mapping of entries, the key is that of the first entry.
"""

import copy
import re
from pathlib import Path
from typing import Any, NamedTuple

import card_key_effects as effects
import numpy as np
import toy_pdfs
import yaml
from toy_grids import write_grid
from toy_models import NETWORK as USERS_NETWORK
from toy_runs import MODEL
from toy_scans import n3fit_trial, write_scan

from partonfit import build_theory, write_set
from partonfit.data import load_measurement
from partonfit.qcd.settings import TheorySettings
from partonfit.support.csvfile import write_csv

TOP = "CMS_TTBAR_7TEV_TOT_X-SEC"
NLO = {"order": "NLO", "scheme": "fonll"}
RESPONSES = """
import partonfit

def scaled(predictions, kinematics, parameters):
    return predictions * (1 + parameters["c"])

def shifted(predictions, kinematics, parameters):
    return predictions + parameters["c"]

class Power(partonfit.TheoryParameter):
    sign = 1

    def __init__(self, name, prior, power=1):
        self.name, self.priors, self.power = name, {name: prior}, self.sign * power

    def response(self, measurement):
        factor = measurement.kinematics["x"] ** self.power
        return lambda predictions, values: predictions * (1 + values[self.name] * factor)

class Inverse(Power):
    sign = -1
"""


def hepdata_record(factor):
    """Two tables of two points, and two of their covariance. Each has two columns of values."""

    def table(name, variables, values, errors):
        own = [
            [{"value": scale * factor * v, "errors": errors} for v in values] for scale in (1, 1.1)
        ]
        return {
            "name": name,
            "independent_variables": [
                {"header": {"name": k}, "values": [{"value": v} for v in row]}
                for k, row in variables
            ],
            "dependent_variables": [
                {"header": {"name": "SIG"}, "values": column} for column in own
            ],
        }

    bins, pairs = [("PT", [1, 2]), ("W", [1.1, 1.2])], [("bin", [1, 1, 2]), ("bin", [1, 2, 2])]
    errors = [
        {"symerror": 1, "label": "stat"},
        {"asymerror": {"plus": 1, "minus": -0.5}, "label": "sys"},
    ]
    tables = [table(f"data{k}", bins, [k, 2], errors) for k in (1, 2)]
    tables += [table(f"matrix{k}", pairs, [1.1, k / 10, 1.1], []) for k in (1, 2)]
    return yaml.safe_dump_all(tables)


def write_inputs():
    """Write the files that the cases name into the working folder."""
    for seed, name in enumerate(("toy", "other")):
        write_set(toy_pdfs.toy(6, seed=seed), Path(name))
    x = np.geomspace(0.01, 0.6, 12)
    for name, factor in (("dis.csv", 1), ("other.csv", 1.1)):
        value, stat = factor * 0.4 * x**-0.15 * (1 - x) ** 2, np.append(300, np.full(11, 5))
        rows = np.column_stack(np.broadcast_arrays(x, 50, 0.5, value, stat, 10))
        write_csv(Path(name), ["x", "Q2", "y", "value", "stat %", "corr a %"], rows.tolist())
    Path("high.csv").write_text("x,Q2,y,value,stat\n0.3,50000,0.5,0.2,0.01\n")
    for name, columns in {
        "jets": "y,pT",
        "ystar": "kin ystar,kin m_jj",
        "ymax": "kin ymax,kin m_jj",
    }.items():
        Path(f"{name}.csv").write_text(f"{columns},value,stat\n0.5,100,1,1\n0.7,200,1,1\n")
    for seed, name in enumerate(("a", "b")):
        write_grid(Path(f"{name}.pineappl.lz4"), seed=seed)
        Path(f"{name}.csv").write_text(f"point,NC:0\nNC:0,{seed + 1}\n")
        (top,) = load_measurement(TOP).recipe.tables
        write_grid(Path(name, f"{top}.pineappl.lz4"), scales=(90,), seed=seed)
        Path(name, f"CF_QCD_{top}.dat").write_text(f"{seed + 2} 0\n")
        build_theory(name, TheorySettings(**NLO), f"theory_{seed + 1}", cfactors=name)
    for folder, label, factor in (("k", "UP", 1.1), ("k", "TOP", 1.2), ("other_k", "UP", 1.3)):
        Path(folder).mkdir(exist_ok=True)
        Path(folder, f"CF_{label}_A.dat").write_text("****\n****\n" + f"{factor} 0\n" * 12)
    Path("record.yaml").write_text(hepdata_record(1))
    Path("other.yaml").write_text(hepdata_record(1.05))
    Path("total.csv").write_text("value,stat\n1,1\n")
    Path("correlation.txt").write_text("1 0.5\n0.5 1\n")
    Path("k/CF_QCD_ATLAS_DY_7TEV_LOMASS_EXT.dat").write_text("1.1\n" * 6)
    Path("forms.py").write_text(MODEL + MODEL.replace("Powers", "Softer").replace("** 7", "** 8"))
    Path("net.py").write_text(USERS_NETWORK, "utf-8")
    Path("other_net.py").write_text(USERS_NETWORK.replace("tanh", "sin"), "utf-8")
    Path("responses.py").write_text(RESPONSES)
    write_scan(Path("scan"), *(n3fit_trial(width, width) for width in (2, 3, 4)))
    write_scan(Path("other_scan"), n3fit_trial(1, 5))


class Case(NamedTuple):
    effect: Any
    base: dict
    value: Any


CASES = {}


def put(card, key, value):
    """Return a copy of the card's values in which the key has this value."""
    block = card = copy.deepcopy(card)
    *parents, last = re.sub(r"\[.*?\]", "", key).split(".")
    for depth, name in enumerate(parents):
        block = block.setdefault(name, {})
        if isinstance(block, list):
            block = block[0]
        elif name == "exponents" or (name, depth) == ("parameters", 0):
            block = next(iter(block.values()))
    block[last] = value
    return card


def given(card, changes):
    for key, value in changes.items():
        card = put(card, key, value)
    return card


def cases(effect, base, values, prefix=""):
    for key, value in values.items():
        assert prefix + key not in CASES
        CASES[prefix + key] = Case(effect, base, value)


def table(name, path="dis.csv", **observable):
    return {"dataset": name, "path": path, "observable": observable}


def gridded(name, path, process):
    entry = {"dataset": name, "path": path, "process": process, "kfactors": 1}
    return entry | {"grid": "a.pineappl.lz4"}


TINY = {
    "extends": None,
    "data": [table("A"), table("B", target="deuteron")],
    "theory": {"order": "LO"},
    "t0": "toy",
}

# Data and cuts
SLAC, DRELL_YAN = "SLAC_NC_NOTFIXED_D_EM-F2", "DYE605_Z0_38P8GEV_DW_PXSEC"
PACKAGED = {"extends": None, "data": [{"dataset": SLAC, "variant": "legacy"}]}
RULE = given(
    TINY, {"cuts.rules": [{"dataset": "A", "rule": "x > w", "local_variables": {"w": 0.1}}]}
)
cases(
    effects.points,
    PACKAGED,
    {"data.dataset": SLAC.replace("_D_", "_P_"), "data.variant": "legacy_dw"},
)
cases(effects.points, PACKAGED, {"q2min": 10, "w2min": 4, "standard": False}, "cuts.")
cases(
    effects.points,
    PACKAGED | {"data": [DRELL_YAN]},
    {"cuts.max_tau": 0.05, "cuts.exempt": [DRELL_YAN]},
)
cases(effects.points, TINY, {"data.cut": "x > 0.1", "data.path": "other.csv"})
cases(effects.points, given(RULE, {"cuts.rules.order": "NNLO"}), {"cuts.theories": [40000000]})
cases(effects.recorded, RULE, {"cuts.rules.reason": "too small"})
cases(
    effects.points,
    RULE,
    {
        "rule": "x < w",
        "dataset": "B",
        "process_type": "DIS",
        "local_variables": {"w": 0.2},
        "order": "NLO+",
        "scheme": "fonll",
        "fitted_charm": False,
    },
    "cuts.rules.",
)
cases(
    effects.likelihood,
    TINY,
    {"weight": 2, "projection": "toy", "conversion": 2, "kfactors": 1.1},
    "data.",
)
cases(effects.likelihood, TINY, {"t0": "other"})
cases(
    effects.likelihood,
    given(TINY, {"data.observable.kind": "reduced"}),
    {
        "kind": "xF3",
        "current": "CC",
        "beam": "positron",
        "target": "lead",
        "flavour": "up",
        "tmc": False,
    },
    "data.observable.",
)
cases(
    effects.likelihood,
    TINY | {"data": [gridded("A", "jets.csv", "JETS")]},
    {"data.grid": "b.pineappl.lz4"},
)

# Published tables
PUBLISHED = TINY | {
    "data": [
        gridded("A", "record.yaml", "JETS")
        | {"table": 1, "column": 1, "errors": {"sys": "corr"}, "kfactors": None}
    ]
}
MATRIX = {"table": 3, "column": 1, "of": "stat"}
cases(
    effects.points,
    PUBLISHED,
    {
        "table": 2,
        "column": 2,
        "variables": {"W": "kfactor"},
        "errors": {"sys": "uncorr"},
        "asymmetric": "largest",
        "correlation": {"path": "correlation.txt", "of": "stat"},
        "normalised": True,
        "scale": 2,
        "kfactor_tables": {"table": 2, "column": 1},
    },
    "data.",
)
cases(
    effects.points,
    given(PUBLISHED, {"data.covariance": MATRIX, "data.errors": {"*": "uncorr"}}),
    {"path": "other.yaml", "table": 4, "column": 2, "of": "sys", "scale": 1.1},
    "data.covariance.",
)

# The built-in theory
THEORY = TINY | {
    "data": [
        table("NC", "high.csv", kind="reduced"),
        table("CC", "high.csv", kind="neutrino", current="CC", beam="neutrino"),
    ],
    "theory": {"order": "NLO", "q0": 1.2, "max_nf": 6},
}
cases(
    effects.likelihood,
    THEORY,
    {
        "order": "LO",
        "alphas": 0.12,
        "qref": 80,
        "nfref": 4,
        "q0": 1.3,
        "nf0": 4,
        "mc": 1.4,
        "mb": 4.5,
        "mt": 165,
        "kc": 1.1,
        "kb": 1.1,
        "kt": 1.1,
        "max_nf": 4,
        "charm": "perturbative",
        "solution": "exact",
        "xir": 2,
        "xif": 2,
        "scheme": "fonll",
        "tmc": False,
        "mp": 0.5,
        "mz": 90,
        "mw": 79,
        "sin2tw": 0.22,
        "gf": 1e-5,
        "ckm": [1, 0, 0, 0, 1, 0, 0, 0, 1],
    },
    "theory.",
)
cases(effects.likelihood, given(THEORY, {"theory.xif": 2}), {"theory.variation": "exponentiated"})
cases(effects.likelihood, TINY, {"theory.qed": True})
cases(effects.likelihood, given(TINY, {"theory.qed": True}), {"theory.alphaqed": 0.007})

# Other sources of tables
HADRONIC = TINY | {"data": [{"dataset": TOP, "cfac": ["QCD"]}]}
for prefix, own in (("theory.", {}), ("theory.rest.", NLO)):
    source = HADRONIC | {"theory": own}
    cases(effects.likelihood, put(source, f"{prefix}id", 1), {"id": 2}, prefix)
    cases(
        effects.likelihood, put(source, f"{prefix}path", "theory_1"), {"path": "theory_2"}, prefix
    )
    on_grids = given(
        source, {f"{prefix}grids": "a", f"{prefix}cfactors": "a", "theory.order": "NLO"}
    )
    cases(effects.likelihood, on_grids, {"grids": "b", "cfactors": "b"}, prefix)
cases(effects.likelihood, given(on_grids, {"data.cfac": []}), {"data.cfac": ["QCD"]})

N3LO = given(THEORY, {"theory": {"order": "N3LO", "scheme": "fonll"}}) | {
    "data": THEORY["data"][:1]
}
cases(
    effects.likelihood,
    N3LO,
    {"splitting": [1] * 7, "massive": 1, "matching": False},
    "theory.n3lo_",
)

cases(
    effects.likelihood,
    N3LO | {"theory_errors": {"points": "3r"}},
    {"theory_errors.incomplete": "massive"},
)


# Built-in Drell-Yan
def drell_yan(boson, **keys):
    return TINY | {
        "data": [table("A", "total.csv", kind="drell_yan", boson=boson, sqrts=7000, **keys)]
    }


PEAK = {"mass": [90, 92]}
cases(
    effects.likelihood,
    drell_yan("W", cuts=PEAK),
    {
        "boson": "W+",
        "sqrts": 8000,
        "beams": ["proton", "antiproton"],
        "scale": 50,
        "asymmetry": True,
    }
    | {
        "cuts.mass": [90, 93],
        "cuts.pt": 20,
        "cuts.abs_eta": 2,
        "cuts.eta": [0, 2],
        "cuts.missing_pt": 20,
        "cuts.mt": 40,
        "bins.mass": [90, 91],
    }
    | {f"bins.{name}": [0, 0.5] for name in ("y", "abs_y", "eta", "abs_eta")},
    "data.observable.",
)
cases(
    effects.likelihood,
    drell_yan("Z", cuts=PEAK | {"abs_eta": 2}, bins={"y": [0, 0.5]}),
    {"cuts.other_abs_eta": 1, "per_width": False},
    "data.observable.",
)
cases(
    effects.likelihood,
    drell_yan("W+", cuts=PEAK, divided_by={"boson": "W-"}),
    {
        "boson": "Z",
        "sqrts": 8000,
        "beams": ["proton", "neutron"],
        "cuts": {"mass": [90, 93]},
        "bins": {"y": [0, 1]},
    },
    "data.observable.divided_by.",
)
LOW_MASS = {"dataset": "ATLAS_Z0_7TEV_LOMASS_M", "variant": "legacy", "cut": "idat == 5"}
cases(
    effects.likelihood,
    TINY | {"data": [LOW_MASS], "theory": {}},
    {"kfactors": "k", "scale_errors": None},
    "drell_yan.",
)

# Theory errors
H = {"nodes": [0, 1], "errors": [1, 1]}
WIDER = {"nodes": [0, 1], "errors": [2, 2]}
SCALES = TINY | {"theory_errors": {"points": 3}}
cases(
    effects.likelihood,
    SCALES,
    {"theory_errors.points": "3f", "theory_errors.pdf": "other", "data.process": "MINE"},
)
cases(
    effects.likelihood,
    TINY | {"data": THEORY["data"][:1], "theory_errors": {"file": "a.csv"}},
    {"file": "b.csv", "file_factor": 2},
    "theory_errors.",
)
POWERS = TINY | {
    "data": [
        *TINY["data"],
        table("C", current="CC"),
        gridded("D", "jets.csv", "JETS"),
        gridded("E", "ystar.csv", "DIJET"),
    ],
    "theory_errors": {"power_corrections": {"proton": H, "dijets_ystar": H}},
}
cases(
    effects.likelihood,
    POWERS,
    {"proton.nodes": [0, 0.5], "proton.errors": [2, 2], "exclude": ["A"]}
    | dict.fromkeys(("deuteron", "charged_current", "jets", "dijets_ystar", "dijets_yb"), WIDER),
    "theory_errors.power_corrections.",
)
cases(
    effects.likelihood,
    TINY
    | {
        "data": [gridded("A", "ymax.csv", "DIJET")],
        "theory_errors": {"power_corrections": {"dijets_ymax": H}},
    },
    {"theory_errors.power_corrections.dijets_ymax": WIDER},
)


# Theory parameters
def freeing(**entry):
    return TINY | {"parameters": {"c": {"range": [-1, 1]} | entry}}


FUNCTION = freeing(kind="function", function="responses.py:scaled", sigma=0.5)
cases(effects.freed, TINY, {"fit_alphas": [0.117, 0.119]})
cases(
    effects.freed, FUNCTION, {"range": [-1, 2], "sigma": 0.1, "mean": 0.2}, "parameters[setting]."
)
cases(
    effects.freed,
    FUNCTION,
    {"function": "responses.py:shifted", "datasets": ["A"]},
    "parameters[function].",
)
cases(
    effects.freed,
    freeing(kind="k_factors", folder="k", at={1: "UP"}, default=0),
    {"default": 0.1, "folder": "other_k", "at": {1: "TOP"}},
    "parameters[k_factors].",
)
cases(
    effects.freed,
    freeing(kind="k_factors", folder="k", linear="UP"),
    {"linear": "TOP", "quadratic": "TOP"},
    "parameters[k_factors].",
)
cases(
    effects.freed,
    freeing(kind="higher_twist", sigma=1),
    {"nodes": [0, 0.5], "targets": ["proton"]},
    "parameters[higher_twist].",
)
cases(
    effects.freed,
    freeing(kind="responses.py:Power"),
    {"kind": "responses.py:Inverse", "options": {"power": 2}},
    "parameters[file.py:Class].",
)

# Models
NEURAL = TINY | {"model": {"hidden": [3], "exponents": {"g": {"smallx": [0.8, 1]}}}}
cases(
    effects.model,
    NEURAL,
    {
        "hidden": [3, 2],
        "activation": "sigmoid",
        "output_activation": "elu",
        "initializer": "glorot_uniform",
        "dropout": 0.01,
        "l1": 1e-6,
        "l2": 1e-6,
        "feature_scaling": 5,
        "sum_rules": "MSR",
        "exponents.smallx": [0.7, 0.9],
        "exponents.largex": [3, 4],
        "exponents.trainable": True,
        "basis": "NN31IC",
    },
    "model[neural].",
)
FIVE = TINY | {
    "theory": {"order": "LO", "charm": "perturbative", "q0": 1.4},
    "model": {"kind": "nnpdf10", "hidden": [2], "powers": {"sng": {"m": 3, "n": 1.2}}},
    "method": {
        "optimizer": {"name": "genetic"},
        "vetoes": {"integrability": None},
        "n": 2,
        "epochs": 50,
        "threshold_chi2": 1e9,
    },
}
cases(
    effects.model,
    FIVE,
    {"hidden": [3], "strangeness": 0.4, "powers.sng.m": 4, "powers.sng.n": 1.1}
    | {f"powers.{name}": {"m": 5, "n": 0.1} for name in ("v", "t3", "delta", "g")},
    "model[nnpdf10].",
)
cases(
    effects.brood, FIVE, {"mutants": 10, "probability": 0.5, "step": 1}, "method[replicas].genetic."
)
cases(
    effects.model,
    TINY | {"model": {"kind": "chebyshev"}},
    {"free": ["g_eta"], "fixed": ["g_eta"], "values": {"g_eta": 6}, "priors": {"g_eta": [1, 9]}},
    "model[chebyshev].",
)
LINEAR = TINY | {
    "model": {"kind": "linear", "pdf": "toy", "components": 1, "priors": {"w1": [-1000, 1000]}},
    "method": {"kind": "analytic", "n": 5},
}
cases(effects.model, LINEAR, {"pdf": "other", "components": 2}, "model[linear].")
cases(
    effects.model,
    TINY | {"model": {"kind": "forms.py:Powers"}},
    {"model[module:Class].kind": "forms.py:Softer"},
)
cases(
    effects.model,
    TINY | {"model": {"kind": "net.py:Network", "network": True}},
    {"model[module:Network].kind": "other_net.py:Network"},
)

# Constraints, pseudodata and the training of networks
TRAINING = NEURAL | {
    "positivity": [{"dataset": "NNPDF_POS_2P24GEV_XGL", "maxlambda": 1e4, "cut": "x > 0.01"}],
    "integrability": [{"dataset": "NNPDF_INTEG_3GEV_XT8", "maxlambda": 100}],
    "method": {
        "n": 2,
        "epochs": 400,
        "patience": 0.5,
        "threshold_chi2": 1e6,
        "vetoes": {"integrability": None},
    },
}
cases(
    effects.likelihood,
    TRAINING,
    {"dataset": "NNPDF_POS_2P24GEV_XUQ", "maxlambda": 10, "cut": "x > 0.3"},
    "positivity.",
)
cases(
    effects.trained,
    TRAINING,
    {"integrability": [{"dataset": "NNPDF_INTEG_3GEV_XT8", "maxlambda": 20}], "seed": 2},
)
cases(
    effects.trained,
    TRAINING,
    {
        "noise": False,
        "faithful": True,
        "t0": False,
        "separate_multiplicative": True,
        "resample_negative": True,
    },
    "sampling.",
)
cases(effects.trained, given(TRAINING, {"method.split": "points"}), {"data.frac": 0.5})
cases(
    effects.trained,
    TRAINING,
    {
        "optimizer.name": "adam",
        "optimizer.learning_rate": 0.01,
        "optimizer.clipnorm": None,
        "epochs": 300,
        "patience": 0.001,
        "stopping_delta": 100,
        "threshold_chi2": 1e-6,
        "split": "mirror",
        "fraction": 0.5,
        "same_split": True,
        "positivity.initial": 1,
        "positivity.multiplier": 1.1,
        "integrability": {"initial": 1},
        "double_precision": True,
        "exact": True,
    },
    "method[replicas].",
)
NEGATIVE = given(TRAINING, {"positivity.dataset": "NNPDF_POS_2P24GEV_XSB", "method.epochs": 3})
cases(effects.trained, NEGATIVE, {"method[replicas].positivity_threshold": 1e9})
cases(effects.fitted, TRAINING, {"method[replicas].n": 3})
cases(
    effects.statuses,
    given(TRAINING, {"method.n": 6}),
    {"sigma": 0.5, "integrability": 1e-30},
    "method[replicas].vetoes.",
)

CONVERGING = NEURAL | {
    "method": {"kind": "randomised_map", "n": 4, "width": 1, "vetoes": {"integrability": None}}
}
cases(
    effects.trained,
    CONVERGING,
    {"width": 2, "tolerance": 0.001, "double_precision": True},
    "method[randomised_map].",
)
cases(
    effects.trained,
    given(CONVERGING, {"method.tolerance": 0.001}),
    {"method[randomised_map].steps": 30},
)
cases(effects.fitted, CONVERGING, {"method[randomised_map].n": 3})
cases(
    effects.statuses,
    CONVERGING,
    {"method[randomised_map].vetoes": {"sigma": 0.5, "integrability": None}},
)

# The methods of fixed forms, and the written set
cases(effects.fitted, LINEAR, {"method[analytic].n": 6})
cases(
    effects.written,
    LINEAR,
    {"description": "A test", "authors": "A. Student", "set_index": 9100000},
)
cases(
    effects.fitted,
    LINEAR | {"method": {"kind": "hessian"}},
    {"tolerance": 2, "starts": 2},
    "method[hessian].",
)
cases(
    effects.fitted,
    LINEAR | {"method": {"kind": "nested", "live": 32, "runs": 1}},
    {"n": 5, "runs": 3, "live": 36, "steps": 3},
    "method[nested].",
)

# Studies
CLOSURE = LINEAR | {"closure": {"truth": {"parameters": {"w1": 1}}, "fits": 3}}
cases(
    effects.closure,
    CLOSURE,
    {
        "truth.parameters": {"w1": 2},
        "truth.model": {"pdf": "other"},
        "level": 0,
        "fits": 4,
        "seed": 5,
        "theory": {"alphas": 0.12},
        "held_out": ["B"],
        "inconsistent": {"A": 2},
        "band_scale": 2,
    },
    "closure.",
)
cases(
    effects.closure,
    CLOSURE | {"parameters": FUNCTION["parameters"], "method": {"kind": "hessian", "starts": 1}},
    {"closure.parameters": {"c": 0.1}},
)
FIXED = dict.fromkeys(("layers", "width", "activation", "optimizer", "epochs", "patience"))
SCAN = TRAINING | {
    "hyperopt": {
        "trials": 0,
        "folds": [{"datasets": ["A"]}],
        "replicas": 4,
        "threshold": 1e9,
        "space": FIXED,
    }
}
cases(
    effects.scan,
    SCAN,
    {"replicas": 3, "keep": 0.5, "folds.datasets": ["B"], "folds.overfit": True},
    "hyperopt.",
)
PROPOSING = given(SCAN, {"hyperopt.trials": 2, "hyperopt.chi2_limit": None})
cases(
    effects.proposals,
    PROPOSING,
    {
        "trials": 3,
        "candidates": {"short": {"method": {"epochs": 9}}},
        "loss": "phi2",
        "fold_statistic": "std",
        "chi2_limit": 0.5,
        "space.layers": [2],
        "space.width": [4, 5],
        "space.activation": ["elu"],
        "space.initializer": ["random_uniform"],
        "space.dropout": [0.1],
        "space.epochs": [5, 9],
        "space.patience": [0.1, 0.2],
        "space.positivity_initial": [1, 9],
        "space.positivity_multiplier": [1.1, 1.2],
    },
    "hyperopt.",
)
cases(
    effects.proposals,
    given(PROPOSING, {"hyperopt.trials": 13, "hyperopt.space.epochs": [5, 999]}),
    {"parallel": 1, "threshold": 30},
    "hyperopt.",
)
cases(
    effects.proposals,
    given(PROPOSING, {"hyperopt.folds.overfit": True}),
    {"hyperopt.held_out": ["B"]},
)
cases(
    effects.proposals,
    given(PROPOSING, {"hyperopt.space.optimizer": [{"name": "nadam"}]}),
    {"name": "adam", "learning_rate": [0.01, 0.1], "clipnorm": [0.01, 0.1]},
    "hyperopt.space.optimizer.",
)
cases(
    effects.trials,
    TINY | {"hyperparameters": {"scan": "scan", "trials": 1}},
    {"scan": "other_scan", "trials": 2, "skip": 1, "keep": ["model.hidden"]},
    "hyperparameters.",
)

NETWORK_KEYS = [key for key in CASES if key.startswith("model[neural]")]
TOGETHER = {
    "neural": (TRAINING, [key for key in NETWORK_KEYS if not key.endswith("dropout")]),
    "dropout": (TRAINING, NETWORK_KEYS),
    "nnpdf10": (FIVE, [key for key in CASES if "nnpdf10" in key or "genetic" in key]),
}
"""Each key would need a compilation of its own to train, so these share one."""
