"""The arithmetic in `--where`, `--block`, `--grid` and their kin. It is C's, and runs no code."""

import ast
import re
from collections.abc import Mapping
from functools import lru_cache

import simpleeval

from inspector.model.errors import InspectorError
from inspector.model.tuning import Setting
from inspector.model.units import listed

_LONGEST = 1000
_SIZES = {"char": 1, "short": 2, "half": 2, "int": 4, "unsigned": 4, "float": 4, "long": 8, "double": 8}
_FROM_C = {"&&": " and ", "||": " or ", "!": " not "}


def words_in(text: str) -> set[str]:
    return set(re.findall(r"\b[A-Za-z_]\w*", text))


def split(text: str) -> list[str]:
    """At the commas that no bracket encloses."""
    parts, depth = [""], 0
    for character in text:
        depth += (character in "([{") - (character in ")]}")
        if character == "," and not depth:
            parts.append("")
        else:
            parts[-1] += character
    return [part.strip() for part in parts]


def substituted(text: str, values: Mapping[str, Setting]) -> str:
    return re.sub(r"\b[A-Za-z_]\w*", lambda word: str(values.get(word[0], word[0])), text)


def evaluate(text: str, values: Mapping[str, Setting], *, round_up: bool = False) -> Setting:
    """`/` divides integers as C does, or with `round_up` as a grid needs. `//` always rounds down."""

    def divide(a: float, b: float) -> float:
        if not (isinstance(a, int) and isinstance(b, int)):
            return a / b
        return -(-a // b) if round_up else a // b

    # A type's name stands for itself, as in `T == float`.
    names = {name: name for name in _SIZES} | {"true": 1, "false": 0} | dict(values)
    functions = {"min": min, "max": max, "abs": abs, "sizeof": _size_of}
    evaluator = simpleeval.SimpleEval(
        simpleeval.DEFAULT_OPERATORS | {ast.Div: divide, ast.Pow: _power}, functions, names
    )
    try:
        result = evaluator.eval(text, _parsed(text))
    except simpleeval.NameNotDefined as error:
        known = listed(list(values) or ["nothing"])
        raise InspectorError(
            f"{text!r} names {error.name}, which is no parameter or argument. There are {known}."
        ) from None
    except ZeroDivisionError:
        used = ", ".join(f"{name}={value}" for name, value in values.items() if name in words_in(text))
        raise InspectorError(f"{text!r} divides by zero where {used or 'it stands'}.") from None
    except (
        simpleeval.InvalidExpression,
        ArithmeticError,
        TypeError,
        ValueError,
        LookupError,
        RecursionError,
    ) as error:
        raise InspectorError(f"{text!r} cannot be worked out: {error}.") from None
    if not isinstance(result, int | float | str):
        raise InspectorError(f"{text!r} is not a number.")
    return result


def whole_number(text: str, values: Mapping[str, Setting], *, round_up: bool = False) -> int:
    result = evaluate(text, values, round_up=round_up)
    if not isinstance(result, int) or abs(result) >= 1 << 62:
        raise InspectorError(f"{text!r} must be a whole number of a usable size.")
    return int(result)


def _size_of(kind: str) -> int:
    if not (vector := re.fullmatch(rf"({'|'.join(_SIZES)})([248]?)", str(kind))):
        raise ValueError(f"the size of {kind} is not known")
    return _SIZES[vector[1]] * int(vector[2] or 1)


def _power(base: float, exponent: float) -> float:
    if abs(exponent) > 64 or abs(base) > 1 << 64:
        raise OverflowError("the power is too large")
    return float(base) ** exponent if exponent < 0 else base**exponent  # type: ignore[no-any-return]


@lru_cache(maxsize=64)
def _parsed(text: str) -> ast.expr:
    python = re.sub(r"&&|\|\||!(?!=)", lambda operator: _FROM_C[operator[0]], text).strip()
    try:
        if len(text) > _LONGEST:
            raise SyntaxError(f"it is longer than {_LONGEST:,} characters")
        return ast.parse(python, mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        why = error.msg if isinstance(error, SyntaxError) else "it is nested too deeply"
        raise InspectorError(f"{text[:80]!r} is not an expression: {why}.") from None
