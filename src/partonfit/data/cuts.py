"""Decide which points of a dataset are kept."""

import functools
import operator
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from partonfit.data.expressions import evaluate, variables
from partonfit.data.measurement import Measurement
from partonfit.data.names import catalogue, lookup, parse_yaml, resolve
from partonfit.data.redundant import without_redundant
from partonfit.data.settings import CutRule, CutSettings, DatasetSpec, theory_card_path
from partonfit.data.standard_cuts import standard_rules
from partonfit.errors import PartonfitError, suggestion, warn

_EVERY_DIS = ("DIS", "DIS_ALL")
_SCHEMES = ("massless", "fonll", "ZM-VFNS", "FFNS", "FFN0", *(f"FONLL-{x}" for x in "ABCDE"))
# NNPDF's spellings of variables, which n3fit runcards use.
_ALIASES = {"maxTau": "max_tau", "eta": "y", "etay": "y", "yQQ": "y_ttBar", "yQ": "y_t"}
_THRESHOLDS = ("q2min", "w2min", "max_tau")


@dataclass(frozen=True)
class Conditions:
    """The facts of a theory on which cuts depend."""

    pto: int = 2
    """The perturbative order; 0 is LO."""
    fns: str = "FONLL-C"
    """The heavy-quark scheme."""
    ic: bool = True
    """Whether charm is fitted."""
    lacks_nnlo: Callable[[Measurement], bool] = lambda measurement: False
    """Whether a dataset stays at NLO in a theory beyond it. It gets the cuts of both orders."""

    @classmethod
    def from_card(cls, card: Mapping[str, Any]) -> "Conditions":
        """Take them from a theory card in NNPDF's keys."""
        return cls(int(card["PTO"]), str(card["FNS"]), bool(card["IC"]))


@functools.cache
def _conditions_of(number: int) -> Conditions:
    """Return the conditions of one of NNPDF's theories."""
    path = theory_card_path(number)
    return Conditions.from_card(parse_yaml(path.read_bytes(), path))


def _order_matches(order: str, pto: int) -> bool:
    loops, _, suffix = order.partition("LO")
    number = int(loops[1:]) if loops[1:].isdigit() else len(loops)
    compare = {"": operator.eq, "+": operator.ge, "-": operator.lt, "!": operator.ne}
    return compare[suffix](pto, number)


def _scheme_matches(scheme: str, fns: str) -> bool:
    """Match NNPDF's name of a scheme, or the card's `massless` or `fonll`, in any letter case."""
    wanted, fns = scheme.upper().replace("MASSLESS", "ZM-VFNS"), fns.upper()
    return fns == wanted or (wanted == "FONLL" and fns.startswith(wanted))


def _process_matches(process_type: str | None, measurement: Measurement) -> bool:
    kind = measurement.process_type
    return process_type == kind or (process_type in _EVERY_DIS and kind.startswith("DIS"))


def _acts(rule: CutRule, measurement: Measurement, theory: Conditions) -> bool:
    return (
        (rule.dataset == measurement.name or _process_matches(rule.process_type, measurement))
        and (rule.order is None or _order_matches(rule.order, theory.pto))
        and (rule.scheme is None or _scheme_matches(rule.scheme, theory.fns))
        and rule.fitted_charm in (None, theory.ic)
    )


def _present(name: str | None, loaded: str) -> str | None:
    """Translate an old name, unless a dataset of the user's own has it."""
    found = lookup(name) if name and name != loaded else None
    return found[0] if found else name


def rules_for(measurement: Measurement, cuts: CutSettings, theory: Conditions) -> list[CutRule]:
    """List the rules that act on a dataset."""
    exempt = {_present(name, measurement.name) for name in cuts.exempt}
    rules = [rule for rule in standard_rules() if cuts.standard and rule.dataset not in exempt]
    rules += [
        rule.model_copy(update={"dataset": _present(rule.dataset, measurement.name)})
        for rule in cuts.rules
    ]
    theories = [_conditions_of(number) for number in cuts.theories] or [theory]
    if not cuts.theories and theory.lacks_nnlo(measurement):
        theories.append(replace(theory, pto=1))
    return [rule for rule in rules if any(_acts(rule, measurement, each) for each in theories)]


def _edges(measurement: Measurement) -> dict[str, np.ndarray]:
    return {
        f"{name}_{end}": edges[:, side]
        for name, edges in measurement.bins.items()
        for end, side in (("low", 0), ("high", 1), ("min", 0), ("max", 1))
    }


def passes(measurement: Measurement, rule: CutRule, cuts: CutSettings) -> np.ndarray:
    """Return [point]: whether each point meets the rule."""
    names: dict[str, Any] = {
        **_edges(measurement),
        **measurement.kinematics,
        **{"idat": measurement.index.astype(float), "central_value": measurement.central},
        **{name: getattr(cuts, name) for name in _THRESHOLDS},
    }
    names |= {new: names[old] for new, old in _ALIASES.items() if old in names and new not in names}
    for name, expression in rule.local_variables:
        names[name] = evaluate(expression, names, measurement.name)
    verdict = evaluate(rule.rule, names, measurement.name)
    if verdict.dtype != bool:
        raise PartonfitError(f"The cut {rule.rule!r} must be a condition, such as 'Q2 > 10'.")
    return np.broadcast_to(verdict, measurement.ndata)


def after_cuts(
    measurement: Measurement, spec: DatasetSpec, cuts: CutSettings, theory: Conditions
) -> Measurement:
    """Return the points that meet every rule, and the dataset's own cut."""
    rules = rules_for(measurement, cuts, theory)
    rules += [CutRule(dataset=spec.dataset, rule=spec.cut)] if spec.cut else []
    keep = np.ones(measurement.ndata, bool)
    for rule in rules:
        keep &= passes(measurement, rule, cuts)
    return without_redundant(measurement.select(keep), spec)


def check_cuts(
    cuts: CutSettings, specs: Collection[DatasetSpec], loaded: Collection[Measurement]
) -> None:
    """Refuse cuts that would do nothing because they cannot be understood, and flag idle ones."""
    _check_datasets(cuts, {spec.dataset for spec in specs})
    for rule in cuts.rules:
        _check_process(rule, loaded)
        if rule.scheme is not None and rule.scheme.upper() not in map(str.upper, _SCHEMES):
            raise PartonfitError(
                f"A cut names the unknown scheme {rule.scheme}. Give one of {', '.join(_SCHEMES)}."
            )
    if not cuts.standard:
        _check_thresholds(cuts, specs)


def _check_datasets(cuts: CutSettings, in_card: set[str]) -> None:
    for name in (*cuts.exempt, *(rule.dataset for rule in cuts.rules)):
        if name is not None and name not in in_card:
            try:
                resolve(name)
            except PartonfitError as error:
                raise PartonfitError(f"In the cuts: {error}") from error
    exempt = {name if name in in_card else resolve(name)[0] for name in cuts.exempt}
    if idle := sorted((exempt & in_card) - {rule.dataset for rule in standard_rules()}):
        warn(
            f"cuts.exempt has no effect on {', '.join(idle)}, which no standard rule names. For "
            "the cuts on all DIS data, set cuts.q2min and cuts.w2min."
        )


def _check_process(rule: CutRule, loaded: Collection[Measurement]) -> None:
    wanted = rule.process_type
    if wanted is None or wanted in _EVERY_DIS or any(m.process_type == wanted for m in loaded):
        return
    if wanted == "DYP" and rule.dataset:  # NNPDF's rules add it only to name their variables.
        return
    present = sorted({m.process_type for m in loaded})
    known = {*present, *_EVERY_DIS, *(entry.process_type for entry in catalogue())}
    if wanted not in known:
        raise PartonfitError(
            f"A cut names the unknown process {wanted}.{suggestion(wanted, known)} "
            f"The process types of these data are {', '.join(present)}."
        )
    if finer := [kind for kind in present if kind.startswith(f"{wanted}_")]:
        warn(
            f"A cut on the process type {wanted} acts on none of these data, because types must "
            f"match exactly. Name {' or '.join(finer)}."
        )


def _check_thresholds(cuts: CutSettings, specs: Collection[DatasetSpec]) -> None:
    """Without the standard rules, a threshold acts only through the card's own rules."""
    expressions = [spec.cut for spec in specs if spec.cut]
    for rule in cuts.rules:
        expressions += [rule.rule, *(expression for _, expression in rule.local_variables)]
    used = {_ALIASES.get(name, name) for each in expressions for name in variables(each)}
    for name in _THRESHOLDS:
        if name not in used and getattr(cuts, name) != (default := getattr(CutSettings(), name)):
            raise PartonfitError(
                f"cuts.{name} would cut nothing: cuts.standard is false, and no rule of the card "
                f"uses {name}. Use it in a rule, such as {{process_type: DIS, rule: Q2 > q2min}}, "
                f"or leave it at {default}."
            )
