"""Evaluate a cut's arithmetic on all the points at once, without running it as Python."""

import ast
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from partonfit.errors import PartonfitError, suggestion

MAX_LENGTH = 500
FUNCTIONS = {"sqrt": np.sqrt, "log": np.log, "exp": np.exp, "abs": np.abs, "fabs": np.abs}
_OPERATORS: dict[Any, Any] = {
    **{ast.Add: np.add, ast.Sub: np.subtract, ast.Mult: np.multiply, ast.Div: np.divide},
    **{ast.Pow: np.power, ast.Mod: np.mod, ast.USub: np.negative, ast.UAdd: np.positive},
    **{ast.Lt: np.less, ast.LtE: np.less_equal, ast.Gt: np.greater, ast.GtE: np.greater_equal},
    **{ast.Eq: np.equal, ast.NotEq: np.not_equal},
    **{ast.And: np.logical_and, ast.Or: np.logical_or, ast.Not: np.logical_not},
}
_NODES = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare, ast.Name, ast.Load, *_OPERATORS)


def _allowed(node: ast.AST) -> bool:
    match node:
        case ast.Constant(value=value):
            return isinstance(value, int | float)
        case ast.Call(func=ast.Name(id=name), args=[_], keywords=[]):
            return name in FUNCTIONS
    return isinstance(node, _NODES)


def parse(expression: str) -> ast.expr:
    """Parse numbers, names, arithmetic, comparisons and logic; anything else is a ValueError."""
    if len(expression) > MAX_LENGTH:
        raise ValueError(f"an expression may have at most {MAX_LENGTH} characters")
    try:
        tree = ast.parse(expression.strip(), mode="eval").body
    except SyntaxError as error:
        raise ValueError(f"cannot read {expression!r}: {error.msg}") from error
    if not all(map(_allowed, ast.walk(tree))):
        raise ValueError(
            f"{expression!r} may hold only numbers, variables, + - * / ** %, comparisons, "
            f"and, or, not, and the functions {', '.join(FUNCTIONS)}"
        )
    return tree


def variables(expression: str) -> set[str]:
    """Return the names of the variables that an expression uses."""
    used = {node.id for node in ast.walk(parse(expression)) if isinstance(node, ast.Name)}
    return used - FUNCTIONS.keys()


def _value(node: ast.expr, names: Mapping[str, Any]) -> Any:
    """Evaluate what `parse` admits. Comparisons and logic act on each point separately."""
    match node:
        case ast.Constant(value=number):
            # As a float, no power of a number can exhaust the memory.
            return number if isinstance(number, bool) else np.float64(str(number))
        case ast.Name(id=name):
            return names[name]
        case ast.Call(func=ast.Name(id=name), args=[argument]):
            return FUNCTIONS[name](_value(argument, names))
        case ast.UnaryOp(op=op, operand=operand):
            return _OPERATORS[type(op)](_value(operand, names))
        case ast.BinOp(left=left, op=op, right=right):
            return _OPERATORS[type(op)](_value(left, names), _value(right, names))
        case ast.BoolOp(op=op, values=values):
            return functools.reduce(_OPERATORS[type(op)], (_value(v, names) for v in values))
    assert isinstance(node, ast.Compare)
    terms = [_value(term, names) for term in (node.left, *node.comparators)]
    tests = (_OPERATORS[type(op)](*terms[i : i + 2]) for i, op in enumerate(node.ops))
    return functools.reduce(np.logical_and, tests)


def evaluate(expression: str, names: Mapping[str, Any], dataset: str) -> np.ndarray:
    """Return the value of an expression in the variables `names` of a dataset."""
    where = f"The cut {expression!r} on {dataset}"
    try:
        with np.errstate(all="ignore"):
            return np.asarray(_value(parse(expression), names))
    except KeyError as error:
        (unknown,) = error.args
        raise PartonfitError(
            f"{where} uses the unknown variable {unknown}.{suggestion(unknown, names)} "
            f"It can use: {', '.join(names)}."
        ) from error
    except (TypeError, RecursionError) as error:
        raise PartonfitError(f"{where} cannot be evaluated: {error}") from error
