"""Evaluate a cut's arithmetic on all the points at once, without running it as Python."""

import ast
import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
import simpleeval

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


class _Elementwise(simpleeval.SimpleEval):
    """Numbers are floats, so that no power can exhaust the memory, and logic is elementwise."""

    def _eval_constant(self, node: ast.Constant) -> Any:
        return node.value if isinstance(node.value, bool) else np.float64(str(node.value))

    def _eval_boolop(self, node: ast.BoolOp) -> Any:
        return functools.reduce(self.operators[type(node.op)], map(self._eval, node.values))

    def _eval_compare(self, node: ast.Compare) -> Any:
        terms = [self._eval(term) for term in (node.left, *node.comparators)]
        tests = (self.operators[type(op)](*terms[i : i + 2]) for i, op in enumerate(node.ops))
        return functools.reduce(np.logical_and, tests)


def evaluate(expression: str, names: Mapping[str, Any], dataset: str) -> np.ndarray:
    """Return the value of an expression in the variables `names` of a dataset."""
    where = f"The cut {expression!r} on {dataset}"
    evaluator = _Elementwise(_OPERATORS, FUNCTIONS, dict(names))
    try:
        with np.errstate(all="ignore"):
            return np.asarray(evaluator.eval(expression, parse(expression)))
    except simpleeval.NameNotDefined as error:
        raise PartonfitError(
            f"{where} uses the unknown variable {error.name}.{suggestion(error.name, names)} "
            f"It can use: {', '.join(names)}."
        ) from error
    except (TypeError, RecursionError) as error:
        raise PartonfitError(f"{where} cannot be evaluated: {error}") from error
