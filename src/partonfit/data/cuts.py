"""Decide which points of a dataset are kept."""

import operator
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from partonfit.data.expressions import evaluate
from partonfit.data.measurement import Measurement
from partonfit.data.names import catalogue, lookup, resolve
from partonfit.data.settings import CutRule, CutSettings, DatasetSpec
from partonfit.data.standard_cuts import standard_rules
from partonfit.errors import PartonfitError, suggestion


@dataclass(frozen=True)
class Conditions:
    """The facts of a theory on which cuts depend."""

    pto: int = 2
    """The perturbative order; 0 is LO."""
    fns: str = "FONLL-C"
    """The heavy-quark scheme."""
    ic: bool = True
    """Whether charm is fitted."""

    @classmethod
    def from_card(cls, card: Mapping[str, Any]) -> "Conditions":
        """Take them from a theory card in NNPDF's keys."""
        return cls(int(card["PTO"]), str(card["FNS"]), bool(card["IC"]))


def _order_matches(order: str, pto: int) -> bool:
    loops, _, suffix = order.partition("LO")
    number = int(loops[1:]) if loops[1:].isdigit() else len(loops)
    compare = {"": operator.eq, "+": operator.ge, "-": operator.lt, "!": operator.ne}
    return compare[suffix](pto, number)


def _acts(rule: CutRule, measurement: Measurement, theory: Conditions) -> bool:
    kind = measurement.process_type
    return (
        (
            rule.dataset == measurement.name
            or rule.process_type == kind
            or (rule.process_type == "DIS_ALL" and kind.startswith("DIS"))
        )
        and (rule.order is None or _order_matches(rule.order, theory.pto))
        and rule.scheme in (None, theory.fns)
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
    return [rule for rule in rules if _acts(rule, measurement, theory)]


def passes(measurement: Measurement, rule: CutRule, cuts: CutSettings) -> np.ndarray:
    """Return [point]: whether each point meets the rule."""
    names: dict[str, Any] = {
        **measurement.kinematics,
        **{"idat": measurement.index.astype(float), "central_value": measurement.central},
        **{"q2min": cuts.q2min, "w2min": cuts.w2min, "max_tau": cuts.max_tau},
    }
    # NNPDF's spellings, which n3fit runcards use.
    aliases = {"maxTau": "max_tau", "eta": "y", "etay": "y", "yQQ": "y_ttBar", "yQ": "y_t"}
    names |= {new: names[old] for new, old in aliases.items() if old in names and new not in names}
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
    return measurement.select(keep)


def check_targets(cuts: CutSettings, loaded: Collection[Measurement]) -> None:
    """Refuse rules that name no known dataset or process type, since they would cut nothing."""
    names = {m.name for m in loaded}
    for name in (*cuts.exempt, *(rule.dataset for rule in cuts.rules)):
        if name is not None and name not in names:
            try:
                resolve(name)
            except PartonfitError as error:
                raise PartonfitError(f"In the cuts: {error}") from error
    kinds = {None, "DIS_ALL", *(m.process_type for m in loaded)}
    for rule in cuts.rules:
        if rule.process_type is not None and rule.process_type not in kinds:
            known = {entry.process_type for entry in catalogue()}
            if rule.process_type not in known and rule.dataset is None:
                hint = suggestion(rule.process_type, known)
                raise PartonfitError(f"A cut names the unknown process {rule.process_type}.{hint}")
