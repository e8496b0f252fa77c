"""A card's theory parameters: how they are found, and which values a set's members have."""

import fnmatch
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import product

import numpy as np
from pydantic import ValidationError

from partonfit.cards import Card
from partonfit.data import Measurement
from partonfit.errors import PartonfitError, suggestion, warn
from partonfit.pdfs.ensemble import Ensemble
from partonfit.pdfs.rough import rough_protons
from partonfit.qcd.settings import FITTABLE, TheorySettings
from partonfit.statistics.likelihood import Likelihood
from partonfit.theory.fktable import FKTable
from partonfit.theory.parameters.base import Prior, TheoryParameter, TheoryParameters
from partonfit.theory.parameters.custom import UserFunction, UserKind
from partonfit.theory.parameters.higher_twist import HigherTwist
from partonfit.theory.parameters.interpolated import InterpolatedSetting
from partonfit.theory.parameters.k_factors import KFactors
from partonfit.theory.parameters.settings import (
    MAX_PARAMETERS,
    CustomParameterSettings,
    FunctionSettings,
    HigherTwistSettings,
    KFactorSettings,
    PriorSettings,
    TheorySettingParameter,
)
from partonfit.theory.sources.base import TheorySource

_WIDEST = 2.0
"""The largest ratio of the ends of a setting's range."""
_ROUNDING = 1e-5
"""Of a parameter's value in a set's files, as a share of it."""


def open_parameters(card: Card, theory: TheorySettings) -> list[TheoryParameter]:
    """Return the parameters that the card frees. No table is read yet."""
    found: list[TheoryParameter] = []
    functions: dict[str, list[str]] = defaultdict(list)
    priors, entries = {}, card.free_parameters
    for name, entry in entries.items():
        with _naming(name):
            priors[name] = prior = _prior(name, entry, theory)
            match entry:
                case TheorySettingParameter():
                    _check_setting(name, prior, theory)
                    found.append(InterpolatedSetting(name, prior))
                case KFactorSettings():
                    found.append(KFactors(name, prior, entry))
                case HigherTwistSettings():
                    own = {spec.dataset: spec.observable for spec in card.data if spec.observable}
                    found.append(HigherTwist(name, prior, entry, own))
                case CustomParameterSettings():
                    found.append(UserKind(name, prior, entry))
                case FunctionSettings():
                    functions[entry.function].append(name)
    for reference, names in functions.items():
        with _naming(names[0]):
            lists = {getattr(entries[name], "datasets", ()) for name in names}
            if len(lists) > 1:
                raise PartonfitError(
                    f"{', '.join(names)} share a function. Give them one `datasets`."
                )
            found.append(UserFunction({name: priors[name] for name in names}, reference, *lists))
    counts = Counter(name for each in found for name in each.priors)
    if twice := [name for name, count in counts.items() if count > 1]:
        raise PartonfitError(f"parameters: two are named {twice[0]}. Rename one.")
    if len(counts) > MAX_PARAMETERS:
        raise PartonfitError(f"parameters: {len(counts)} exceed the limit of {MAX_PARAMETERS}.")
    return found


@contextmanager
def _naming(name: str) -> Iterator[None]:
    try:
        yield
    except PartonfitError as error:
        raise PartonfitError(f"parameters.{name}: {error}") from error


def _prior(name: str, entry: PriorSettings, theory: TheorySettings) -> Prior:
    is_setting = isinstance(entry, TheorySettingParameter)
    default = getattr(theory, name) if is_setting else getattr(entry, "default", 0.0)
    low, high = entry.ends(default)
    if not low <= default <= high:
        origin = f"theory.{name}" if is_setting else "its default"
        raise PartonfitError(
            f"its range runs from {low:g} to {high:g}, but the search starts at {origin} = "
            f"{default:g}. Give {'fit_alphas or ' * (name == 'alphas')}it a range that holds that."
        )
    return Prior(
        default, low, high, default if entry.mean is None else entry.mean, entry.sigma or np.inf
    )


def _check_setting(name: str, prior: Prior, theory: TheorySettings) -> None:
    """Refuse a range over which the tables are no smooth function of the setting."""
    if not 0 < 1.001 * prior.low < prior.high <= _WIDEST * prior.low:
        raise PartonfitError(
            f"its range is {prior.low:g} to {prior.high:g}. Give a range whose ends differ, by a "
            f"factor of {_WIDEST:g} at most."
        )
    for end in (prior.low, prior.high):
        try:
            moved = type(theory).model_validate(theory.model_dump() | {name: end})
        except ValidationError as error:
            raise PartonfitError(f"at {end:g}, {error.errors()[0]['msg']}.") from None
        if moved.initial_nf != theory.initial_nf:
            raise PartonfitError(
                f"at {end:g} its threshold has crossed q0 = {theory.q0:g} GeV, which changes what "
                "the model describes. Give a narrower range, or move theory.q0."
            )


def bind_parameters(
    parameters: Sequence[TheoryParameter],
    tables: Mapping[Measurement, FKTable],
    varied: Mapping[str, Sequence[FKTable]],
) -> TheoryParameters:
    """Give the parameters their responses for these datasets, and their `varied` tables."""
    responses = defaultdict(list)
    for each, (measurement, table) in product(parameters, tables.items()):
        with _naming(each.name):
            if response := each.bind(measurement, table):
                responses[measurement.name].append(response)
    return TheoryParameters(tuple(parameters), varied, dict(responses))


def require_effect(likelihood: Likelihood) -> None:
    """Refuse a parameter that no data see. Part of a function may rest on a Gaussian prior."""
    if not (free := likelihood.parameters):
        return
    default, unit = free.column("default"), np.eye(len(free), dtype=bool)
    moved = [np.where(unit, free.column(end), default) for end in ("low", "high")]
    predict = likelihood.at_fixed_pdfs(rough_protons(likelihood.x, 1)[0])
    central, *ends = np.split(predict(np.vstack([default, *moved])), [1, len(free) + 1])
    same = np.isclose(ends, central, rtol=1e-9, atol=0).all(axis=(0, 2))
    unseen = set(np.array(free.names)[same])
    if not np.isfinite(central).all():
        raise PartonfitError("parameters: at their defaults, some predictions are not finite.")
    for each in free.parameters:
        with _naming(each.name):
            for pattern in getattr(each, "patterns", ()):
                if not fnmatch.filter(likelihood.data.names, pattern):
                    hint = suggestion(pattern, likelihood.data.names)
                    raise PartonfitError(f"the card has no dataset {pattern}.{hint}")
            idle = [name for name in each.priors if name in unseen]
            if len(idle) == len(each.priors):
                raise PartonfitError(
                    "it changes no prediction of the card's data. Add data that it acts on, check "
                    "the names of its files, or remove it."
                )
            if flat := [name for name in idle if each.priors[name].sigma == np.inf]:
                raise PartonfitError(
                    f"no data see {', '.join(flat)}, so a fit cannot find that. Leave it out, give "
                    "it a Gaussian prior with `sigma`, or lower the cuts."
                )


def member_values(
    pdf: Ensemble, free: TheoryParameters, theory: TheorySource
) -> dict[str, np.ndarray]:
    """Return [member] for each free parameter that the set records. Warn of any mismatch."""
    own = dict(pdf.parameters)
    if (alphas := pdf.alphas_at(theory.settings.qref)) is not None:
        own["alphas"] = alphas
    for name, mass in zip(("mc", "mb"), pdf.masses, strict=False):
        if mass:
            own.setdefault(name, np.full(len(pdf), mass))
    values = {name: own[name] for name in free.names if name in own}
    for name, members in values.items():
        low, high = (prior := free.priors[name]).low, prior.high
        if (abs(members - members.clip(low, high)) > _ROUNDING * abs(members)).any():
            raise PartonfitError(
                f"{pdf.name} has {name} from {members.min():.4g} to {members.max():.4g}, outside "
                f"the card's range of it, {low:g} to {high:g}. Widen that."
            )
    # One value of a setting, as a single member has, is compared with the theory's below.
    fitted = [k for k, v in own.items() if k not in FITTABLE or np.ptp(v) > _ROUNDING * v[0]]
    if ignored := [name for name in fitted if name not in values]:
        warn(
            f"The members of {pdf.name} have their own {', '.join(ignored)}, which this card does "
            "not free, so their predictions and errors are not the fit's. Give the card the fit's "
            "`parameters`, or extend its run folder."
        )
    settings = theory.settings.model_copy(
        update={k: float(values[k][0]) for k in FITTABLE if k in values}
    )
    if differences := pdf.differences(settings):
        warn(f"{pdf.name} does not match the {theory.label}: {'; '.join(differences)}.")
    return values
