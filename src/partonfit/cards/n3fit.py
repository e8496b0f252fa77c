"""Translate an n3fit runcard into the keys of a card."""

from collections.abc import Iterator
from contextlib import suppress
from functools import reduce
from operator import getitem
from typing import Any

from partonfit.cards import n3fit_studies, n3fit_theory_errors, n3fit_trials
from partonfit.cards.layers import Values, apply, nest
from partonfit.cards.n3fit_trials import LEARNING_RATES, TRIAL_KEYS
from partonfit.cards.schema import Card
from partonfit.cards.validation import mistakes, refusal
from partonfit.data import CutSettings
from partonfit.data.names import lookup
from partonfit.errors import PartonfitError, suggestion, warn
from partonfit.methods.settings import ReplicaSettings
from partonfit.support.cache import digest
from partonfit.theory.sources.folders.folder import theory_card

# n3fit looks a key up in all of these blocks, as well as at the top level.
_NAMESPACES = ("datacuts", "theory", "fitting", "sampling", "filter_defaults")
_BLOCKS = (
    *("parameters", "parameters.optimizer", "parameters.regularizer_args"),
    *("parameters.positivity", "parameters.integrability", "positivity", "integrability"),
    n3fit_theory_errors.BLOCK,
    *n3fit_studies.BLOCKS,
    *n3fit_trials.BLOCKS,
    "fiatlux",
)
_GROUPING = ("metadata_group", "data_grouping")
_RULE_LISTS = ("filter_rules", "added_filter_rules")
_KINEMATIC_CUTS = {"q2min": max, "w2min": max, "maxTau": min}
"""How the tightest of several values of each cut is found."""

RENAMED = {
    "description": "description",
    "theoryid": "theory.id",
    "t0pdfset": "t0",
    "q2min": "cuts.q2min",
    "w2min": "cuts.w2min",
    "maxTau": "cuts.max_tau",
    "drop_internal_rules": "cuts.exempt",
    "genrep": "sampling.noise",
    "use_t0_sampling": "sampling.t0",
    "separate_multiplicative": "sampling.separate_multiplicative",
    "resample_negative_pseudodata": "sampling.resample_negative",
    "double_precision": "method.double_precision",
    "fitbasis": "model.basis",
    "parameters.initializer": "model.initializer",
    "parameters.dropout": "model.dropout",
    "parameters.feature_scaling_points": "model.feature_scaling",
    "parameters.interpolation_points": "model.feature_scaling",
    "parameters.regularizer_args.l1": "model.l1",
    "parameters.regularizer_args.l2": "model.l2",
    "parameters.epochs": "method.epochs",
    "parameters.stopping_patience": "method.patience",
    "parameters.stopping_delta": "method.stopping_delta",
    "parameters.threshold_chi2": "method.threshold_chi2",
    "parameters.optimizer.learning_rate": "method.optimizer.learning_rate",
    "parameters.optimizer.clipnorm": "method.optimizer.clipnorm",
    "parameters.positivity.initial": "method.positivity.initial",
    "parameters.positivity.multiplier": "method.positivity.multiplier",
    "parameters.positivity.threshold": "method.positivity_threshold",
    "parameters.integrability.initial": "method.integrability.initial",
    "parameters.integrability.multiplier": "method.integrability.multiplier",
}
"""Keys whose value carries over, and the card's key for each."""

CONVERTED = {
    "dataset_inputs": "data",
    "added_filter_rules": "cuts.rules",
    "filter_rules": "cuts.rules, with cuts.standard false",
    "use_cuts": "nothing if internal, cuts.standard false if nocuts, or fromintersection",
    "cuts_intersection_spec": "cuts.theories, and the tightest q2min, w2min and maxTau",
    "positivity.posdatasets": "positivity",
    "integrability.integdatasets": "integrability",
    **dict.fromkeys(("trvlseed", "nnseed", "mcseed"), "seed, mixed from the three"),
    "diagonal_basis": "method.split",
    "diagonal_frac": "method.fraction",
    "same_trvl_per_replica": "method.same_split",
    "basis": "model.exponents",
    "sum_rules": "model.sum_rules",
    "parameters.nodes_per_layer": "model.hidden",
    "parameters.activation_per_layer": "model.activation and model.output_activation",
    "parameters.layer_type": "nothing: it must be dense",
    "parameters.regularizer": "nothing: it must be l1_l2",
    "parameters.optimizer.optimizer_name": "method.optimizer.name",
    **n3fit_theory_errors.CONVERTED,
    **n3fit_studies.CONVERTED,
    **n3fit_trials.CONVERTED,
    "fiatlux.luxset": "nothing: the theory must have QED, and each member gives its own photon",
    "fiatlux.additional_errors": "nothing, with a warning if it is true",
}
"""Keys whose value changes its form, and what each becomes."""

NOTICED = (
    *("debug", "maxcores", "save", "savepseudodata", "tensorboard", "parallel_models"),
    *("actions_", "use_t0", "allow_legacy_names", *_GROUPING, "lhagrid"),
    *("combocuts", "jetptcut_tev", "jetptcut_lhc", "wptcut_lhc", "jetycut_tev", "jetycut_lhc"),
    *("dymasscut_min", "dymasscut_max", "jetcfactcut", "seed", "rngalgo"),
    *("custom_group", "label", "mutsize", "mutprob", "pos", "parameters.integrability.threshold"),
    *n3fit_theory_errors.NOTICED,
    *n3fit_studies.NOTICED,
    *("fiatlux.luxseed", "fiatlux.eps_base"),
)
"""Housekeeping, n3fit's groups of datasets, and keys that no longer change its own fit."""

REFUSED = {
    "load": "starting from saved weights",
    "load_weights_from_fit": "starting from saved weights",
    "positivity_bound": "polarised fits",
    "unpolarized_bc": "polarised fits",
    **n3fit_studies.REFUSED,
    "t0theoryid": "a separate theory for t0",
    "norm_threshold": "a regularised covariance",
    "default_filter_rules": "NNPDF's recorded lists of cuts",
    "default_filter_settings": "NNPDF's recorded lists of cuts",
    "experiments": "the old grouping of datasets (use dataset_inputs)",
}
"""Keys that ask for physics that we do not run, unless they are false or empty."""

_USUAL = ReplicaSettings()
_DEFAULTS = {
    "parameters.threshold_chi2": 10.0,
    "parameters.optimizer.optimizer_name": "RMSprop",
    "parameters.optimizer.clipnorm": 1.0,
    "parameters.positivity.initial": None,
    "parameters.integrability.initial": None,
}
_FROM_TRIALS = {
    "parameters.optimizer.optimizer_name": _USUAL.optimizer.name,
    "parameters.optimizer.learning_rate": _USUAL.optimizer.learning_rate,
    "parameters.optimizer.clipnorm": _USUAL.optimizer.clipnorm,
    "parameters.positivity.initial": _USUAL.positivity.initial,
}
"""Where a scan's trials will replace them, absent keys take our defaults and not n3fit's."""
_DECISIVE = {
    "parameters.optimizer.optimizer_name": "method.optimizer.name",
    "parameters.optimizer.learning_rate": "method.optimizer.learning_rate",
    "parameters.epochs": "method.epochs",
    "parameters.stopping_patience": "method.patience",
    "parameters.nodes_per_layer": "model.hidden",
    "parameters.activation_per_layer": "model.activation",
    "fitbasis": "model.basis",
}
"""Keys that decide so much of a fit that their defaults are announced, and the card's keys."""
_RULE_KEYS = {"PTO": "order", "FNS": "scheme", "IC": "fitted_charm"}


def is_runcard(values: Values) -> bool:
    """Tell an n3fit runcard from a card of ours."""
    return "extends" not in values and bool({"dataset_inputs", "fitting"} & set(values))


def _flatten(block: Values, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in block.items():
        name = f"{prefix}{key}"
        if isinstance(value, dict) and name in _NAMESPACES + _BLOCKS:
            yield from _flatten(value, "" if name in _NAMESPACES else f"{name}.")
        elif value is not None or name == "parameters.optimizer.clipnorm":
            yield name, value


class _Runcard:
    """A runcard's dotted keys, with the mistakes and the idle keys met while reading them."""

    def __init__(self, values: Values) -> None:
        self.keys: Values = {}
        self.problems: list[str] = []
        self.idle: list[str] = []
        known = [*RENAMED, *CONVERTED, *NOTICED, *REFUSED, *_NAMESPACES, *_BLOCKS]
        for key, value in _flatten(values):
            if key in NOTICED:
                self.idle.append(key)
            elif key in REFUSED:
                if value:
                    self.problems.append(f"{key}: partonfit does not support {REFUSED[key]}.")
            elif key in _NAMESPACES + _BLOCKS:
                self.problems.append(f"{key}: give a block of `key: value`.")
            elif key not in known:
                self.problems.append(f"{key}: unknown key.{suggestion(key, known)}")
            elif self.keys.setdefault(key, value) != value:
                self.problems.append(f"{key}: it is set twice, to different values.")
        self.given = set(self.keys)
        self.has_trials = any(key.startswith("trial_specs.") for key in self.given)
        self.keys = (_DEFAULTS | _FROM_TRIALS if self.has_trials else _DEFAULTS) | self.keys

    def items(self, key: str) -> list[Any]:
        """Return the list under a key."""
        value = self.keys.get(key, [])
        if not isinstance(value, list):
            self.problems.append(f"{key}: give a list.")
            return []
        return [item for item in value if item is not None]

    def entries(self, key: str) -> list[Values]:
        """Return the blocks listed under a key, without their idle and empty keys."""
        blocks = [item for item in self.items(key) if isinstance(item, dict)]
        if len(blocks) < len(self.items(key)):
            self.problems.append(f"{key}: each entry must be a block of `key: value`.")
        self.idle += [name for block in blocks for name in block if name in NOTICED]
        return [{k: v for k, v in b.items() if k not in NOTICED and v is not None} for b in blocks]

    def choice(self, key: str, allowed: list[str]) -> str:
        """Return a value in lower case, if it is one that we run. The first is the default."""
        value = str(self.keys.get(key, allowed[0]))
        if value.lower() in allowed:
            return value.lower()
        self.problems.append(f"{key}: partonfit supports {', '.join(allowed)}, not {value}.")
        return allowed[0]


def _dataset(entry: Values) -> Values:
    """Turn an old `sys: N` into the variant that it selects."""
    found = lookup(str(entry.get("dataset")))
    if "sys" not in entry or "variant" in entry or not (found and found[1]):
        return entry
    return {k: v for k, v in entry.items() if k != "sys"} | {
        "variant": f"{found[1]}_{entry['sys']}"
    }


def _intersection(runcard: _Runcard) -> Values:
    """Return the cuts that keep only the points which every entry of the list would keep."""
    key = "cuts_intersection_spec"
    entries = runcard.entries(key)
    allowed = ["theoryid", *_KINEMATIC_CUTS]
    if not entries or not all(
        name in allowed and isinstance(value, int | float)
        for entry in entries
        for name, value in entry.items()
    ):
        runcard.problems.append(f"{key}: list blocks with a number for {' or '.join(allowed)}.")
        return {}
    theories = [entry.get("theoryid", runcard.keys.get("theoryid")) for entry in entries]
    cuts: Values = {"cuts.theories": theories}
    for name, tightest in _KINEMATIC_CUTS.items():
        outer = runcard.keys.get(name, getattr(CutSettings(), RENAMED[name].removeprefix("cuts.")))
        if isinstance(outer, int | float):  # Anything else stays, for the card to refuse.
            cuts[RENAMED[name]] = tightest(entry.get(name, outer) for entry in entries)
    return cuts


def _cuts(runcard: _Runcard) -> Values:
    policy = runcard.choice("use_cuts", ["internal", "nocuts", "fromintersection"])
    unused = [] if policy == "fromintersection" else ["cuts_intersection_spec"]
    if policy == "nocuts":
        unused += [*_RULE_LISTS, "drop_internal_rules", *_KINEMATIC_CUTS]
    elif "filter_rules" in runcard.keys:  # A threshold then acts only where a rule uses it.
        text = str([runcard.keys.get(key) for key in _RULE_LISTS])
        unused += ["drop_internal_rules", *(key for key in _KINEMATIC_CUTS if key not in text)]
    for key in unused:
        if runcard.keys.pop(key, None) is not None:
            runcard.idle.append(key)
    rules = [rule for key in _RULE_LISTS for rule in runcard.entries(key)]
    return {
        "cuts.standard": "filter_rules" not in runcard.keys and policy != "nocuts",
        "cuts.rules": [{_RULE_KEYS.get(k, k): v for k, v in rule.items()} for rule in rules],
        **(_intersection(runcard) if policy == "fromintersection" else {}),
    }


def _data(runcard: _Runcard) -> Values:
    return {
        "data": [_dataset(entry) for entry in runcard.entries("dataset_inputs")],
        "positivity": runcard.entries("positivity.posdatasets"),
        "integrability": runcard.entries("integrability.integdatasets"),
    }


def _model(runcard: _Runcard) -> Values:
    runcard.choice("parameters.layer_type", ["dense"])
    runcard.choice("parameters.regularizer", ["l1_l2"])
    rules = runcard.choice("sum_rules", ["true", "false", "all", "allbutcsr", "msr", "vsr"])
    basis = runcard.entries("basis")
    exponents = {str(entry.pop("fl", "")).lower(): {"trainable": True} | entry for entry in basis}
    model = {
        "model.sum_rules": {"true": "ALL", "false": "NONE"}.get(rules, rules.upper()),
        "model.exponents": exponents,
    }
    if len(exponents) < len(basis):
        runcard.problems.append("basis: each entry needs an fl of its own.")
    if nodes := runcard.items("parameters.nodes_per_layer"):
        model["model.hidden"] = nodes[:-1]
        if nodes[-1] != len(basis):
            runcard.problems.append(
                f"parameters.nodes_per_layer: the last layer needs {len(basis)} nodes, one for "
                "each entry of basis."
            )
    if activations := runcard.items("parameters.activation_per_layer"):
        model |= {"model.activation": activations[:-1], "model.output_activation": activations[-1]}
    return model


def _method(runcard: _Runcard) -> Values:
    optimizer = runcard.choice("parameters.optimizer.optimizer_name", list(LEARNING_RATES))
    diagonal = runcard.choice("diagonal_basis", ["true", "false"]) == "true"
    if not diagonal and "diagonal_frac" in runcard.keys:
        runcard.idle.append("diagonal_frac")
    same_split = runcard.choice("same_trvl_per_replica", ["false", "true"]) == "true"
    seeds = [str(runcard.keys.get(key)) for key in ("trvlseed", "nnseed", "mcseed")]
    return {
        "method.optimizer.name": optimizer,
        "method.optimizer.learning_rate": LEARNING_RATES[optimizer],
        "method.split": "diagonal" if diagonal else "points",
        "method.fraction": runcard.keys.get("diagonal_frac", 0.75) if diagonal else 1.0,
        **({"method.same_split": True} if same_split else {}),
        "seed": int(digest(seeds), 16) % 2**31,
    }


def _check_photon(runcard: _Runcard) -> None:
    """Refuse a photon in one of NNPDF's theories without QED, where it would not be made."""
    number = runcard.keys.get("theoryid")
    if any(key.startswith("fiatlux.") for key in runcard.keys) and isinstance(number, int):
        with suppress(PartonfitError):  # An unknown theory is refused when it is opened.
            if not theory_card(number).get("QED"):
                runcard.problems.append(
                    f"fiatlux: a photon needs a theory with QED, such as 702, not {number}."
                )


def _notices(runcard: _Runcard, card: Card) -> Iterator[str]:
    """Say what a reader of the runcard would not expect of the fit."""
    if runcard.idle:
        yield f"These n3fit keys have no effect here: {', '.join(dict.fromkeys(runcard.idle))}."
    if any(key in runcard.idle for key in _GROUPING):
        yield "n3fit drops the correlations between its groups of datasets. partonfit keeps them."
    if "fiatlux.luxset" in runcard.keys:
        yield "fiatlux.luxset is not read: each member's photon follows from its own PDFs."
    if runcard.keys.get("fiatlux.additional_errors"):
        yield (
            "fiatlux.additional_errors is not applied: the photon's errors are those of the PDFs "
            "alone, without those of the measured terms of the LuxQED formula."
        )
    values = card.model_dump(mode="json")
    chosen = [
        f"{ours} = {reduce(getitem, ours.split('.'), values)}"
        for key, ours in _DECISIVE.items()
        if key not in runcard.given and not (runcard.has_trials and ours in TRIAL_KEYS.values())
    ]
    if values["method"]["split"] == "points" and all(d.frac in (None, 1) for d in card.data):
        chosen.append("frac = 1, which leaves no point for validation")
    if chosen:
        yield f"These n3fit keys are absent, so the fit takes defaults: {'; '.join(chosen)}."


def translate(values: Values, origin: str) -> Values:
    """Return the card's values that run the same fit. Absent keys take n3fit's defaults."""
    runcard = _Runcard(values)
    cuts = _cuts(runcard)
    dotted = _data(runcard) | _model(runcard) | _method(runcard)
    dotted |= {RENAMED[key]: value for key, value in runcard.keys.items() if key in RENAMED} | cuts
    for block in (
        n3fit_theory_errors.theory_errors,
        n3fit_studies.closure,
        n3fit_studies.hyperopt,
        n3fit_trials.hyperparameters,
    ):
        dotted |= block(runcard.keys, runcard.problems, runcard.idle)
    card: Values = {}
    for key, value in dotted.items():
        card = nest(key, value, card)
    if "theoryid" not in runcard.keys:
        runcard.problems.append("theory.theoryid: this key is required.")
    _check_photon(runcard)
    if problems := runcard.problems + mistakes(apply({}, card)):
        raise refusal(f"{origin}, an n3fit runcard (docs/n3fit.md maps its keys to ours)", problems)
    for notice in _notices(runcard, Card.model_validate(apply({}, card))):
        warn(notice)
    return card
