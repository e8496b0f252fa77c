"""Every key of the card's schema, at a value other than its default, changes what is computed.

A new key fails here until `card_key_cases.py` has a case for it.
"""

import functools
import typing

import numpy as np
import pytest
from card_key_cases import CASES, TOGETHER, put, write_inputs
from card_key_effects import OF_A_MEMBER, fitted, hashes
from pydantic_core import to_jsonable_python

from partonfit import dump_card, load_card
from partonfit.cards import Card
from partonfit.cards.validation import settings_types

pytestmark = pytest.mark.filterwarnings("ignore::partonfit.errors.PartonfitWarning")


def keys_of(block, path, seen):
    """Yield each key with its field. One that stands in several places is named by the first."""
    if "kind" in block.model_fields and path in ("model", "method", "parameters"):
        path += f"[{block.model_fields['kind'].default}]"
    for name, field in block.model_fields.items():
        owner = next(base for base in block.__mro__ if name in base.__annotations__)
        is_literal = typing.get_origin(field.annotation) is typing.Literal
        if (owner, name) in seen or (is_literal and len(typing.get_args(field.annotation)) == 1):
            continue
        seen.add((owner, name))
        key = f"{path}.{name}".lstrip(".")
        inner = [k for part in settings_types(field.annotation) for k in keys_of(part, key, seen)]
        yield from inner or [(key, field)]


KEYS = dict(reversed(list(keys_of(Card, "", set()))))


@pytest.fixture(scope="module", autouse=True)
def inputs(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("inputs"))
        patch.setenv("PARTONFIT_THEORY_PATH", ".")
        write_inputs()
        yield


_observed = {}


def observed(effect, values):
    """Cases share their base cards, which are therefore observed only once."""
    card = load_card(values)
    if (key := (effect, dump_card(card))) not in _observed:
        _observed[key] = effect(card)
    return _observed[key]


def test_every_key_has_a_case():
    assert set(KEYS) - set(CASES) == set()


@pytest.mark.parametrize("key", CASES)
def test_a_key_acts(key):
    effect, base, value = CASES[key]
    if key in KEYS and not KEYS[key].is_required():
        assert value != to_jsonable_python(KEYS[key].get_default(call_default_factory=True))
    before, after = observed(effect, base), observed(effect, put(base, key, value))
    with pytest.raises(AssertionError):
        np.testing.assert_equal(after, before)


@pytest.mark.parametrize(
    "key", {case.effect: key for key, case in reversed(CASES.items())}.values()
)
def test_without_a_change_an_effect_stays_the_same(key):
    effect, base, _ = CASES[key]
    np.testing.assert_equal(effect(load_card(base)), observed(effect, base))


@pytest.mark.parametrize("key", [key for key, case in CASES.items() if case.effect in OF_A_MEMBER])
def test_a_run_folder_notices_a_key_that_changes_its_members(key):
    _, base, value = CASES[key]
    assert observed(hashes, base) != observed(hashes, put(base, key, value))


@pytest.mark.parametrize("name", TOGETHER)
def test_keys_that_were_observed_without_training_also_train(name):
    base, keys = TOGETHER[name]
    values = functools.reduce(lambda card, key: put(card, key, CASES[key].value), keys, base)
    assert np.isfinite(fitted(load_card(values))[0]).all()
