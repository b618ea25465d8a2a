"""Putting a block's arguments into the values that hold them. Nothing is run as code."""

from __future__ import annotations

import ast
import contextlib
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

import yaml

from oarlock.errors import suggest
from oarlock.proto.yaml_format import LONGEST_VALUE, TRUTHS, scalar_text

_NAME = re.compile(r"\$(\w+)")
_MARK = "argument_"  # stands for the dollar sign while Python's parser reads a formula
_LARGEST = 2.0**63
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: operator.pow,
    ast.USub: operator.neg,
    ast.Not: operator.not_,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


class TemplateError(Exception):
    """What is wrong with a value. The caller knows where it is."""


def filled(node: yaml.Node, arguments: Mapping[str, str], depth: int = 0) -> str:
    """The YAML of a value, with the YAML of each argument in its place."""
    if depth > 8:
        raise TemplateError("this value holds itself, or is nested too deeply.")
    if isinstance(node, yaml.MappingNode):
        pairs = (
            ": ".join(filled(part, arguments, depth + 1) for part in pair) for pair in node.value
        )
        text = "{" + ", ".join(pairs) + "}"
    elif isinstance(node, yaml.SequenceNode):
        text = "[" + ", ".join(filled(item, arguments, depth + 1) for item in node.value) + "]"
    else:
        text = "null" if node.tag.endswith(":null") else _scalar(node.value, arguments)
    if len(text) > LONGEST_VALUE:
        raise TemplateError(f"this value grows longer than {LONGEST_VALUE:,} characters.")
    return text


def _scalar(text: str, arguments: Mapping[str, str]) -> str:
    names = _NAME.findall(text)
    for name in names:
        if name not in arguments:
            hint = suggest(f"${name}", (f"${known}" for known in arguments))
            raise TemplateError(f"${name} is not an argument of the block. {hint}")
    if not names:
        return scalar_text(text)
    if _NAME.fullmatch(text):
        return arguments[names[0]]
    if re.fullmatch(r"[\w$.:]+", text):  # a name with an argument in it, as in $owner.weights
        return scalar_text(_NAME.sub(lambda found: arguments[found[1]].strip('"'), text))
    try:
        result = _evaluate(ast.parse(_NAME.sub(rf"{_MARK}\1", text), mode="eval").body, arguments)
    except ArithmeticError:
        raise TemplateError(f"{text!r} divides by zero, or is too large.") from None
    except (SyntaxError, ValueError, TypeError, KeyError, RecursionError, MemoryError):
        given = ", ".join(f"${name} is {arguments[name]}" for name in dict.fromkeys(names))
        raise TemplateError(
            f"{text!r} cannot be worked out where {given}. A formula can have + - * / // % **, "
            "comparisons, and, or, not, and `A if B else C`."
        ) from None
    return scalar_text(result) if isinstance(result, str) else f"{float(result):.15g}"


def _atom(text: str) -> float | str:
    with contextlib.suppress(ValueError):
        return float(text)
    return float(TRUTHS[text.lower()]) if text.lower() in TRUTHS else text.strip('"')


def _evaluate(node: ast.AST, arguments: Mapping[str, str]) -> Any:
    """Numbers are floats, so that no power can take long; other words stand for themselves."""

    def value(part: ast.AST) -> Any:
        return _evaluate(part, arguments)

    match node:
        case ast.Constant(value=int() | float() | str() as constant):
            return constant if isinstance(constant, str) else float(constant)
        case ast.Name(id=name):
            return _atom(arguments[name.removeprefix(_MARK)] if name.startswith(_MARK) else name)
        case ast.IfExp():
            return value(node.body if value(node.test) else node.orelse)
        case ast.BoolOp():
            for part in node.values[:-1]:
                if bool(operand := value(part)) == isinstance(node.op, ast.Or):
                    return operand
            return value(node.values[-1])
        case ast.UnaryOp():
            return _OPERATORS[type(node.op)](value(node.operand))
        case ast.Compare(ops=[comparison], comparators=[right]):
            return _OPERATORS[type(comparison)](value(node.left), value(right))
        case ast.BinOp():
            result = float(
                _OPERATORS[type(node.op)](float(value(node.left)), float(value(node.right)))
            )
            if abs(result) > _LARGEST:
                raise OverflowError
            return result
    raise ValueError("not a formula")
