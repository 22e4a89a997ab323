"""C's integer arithmetic, for `#if` lines and for constants in code."""

import operator
import re
from collections.abc import Callable
from functools import lru_cache

_INTEGER = re.compile(r"([-+]?)(0[xX][0-9a-fA-F]{1,16}|0[bB][01]{1,64}|\d{1,20})[uUlL]*")


def _divide(a: int, b: int) -> int | None:
    return None if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def _bounded(number: int) -> int | None:
    return number if number.bit_length() <= 64 else None


#: None stands for a result that C leaves undefined, or that overflows.
BINARY: dict[str, Callable[[int, int], int | None]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": lambda a, b: _bounded(a * b),
    "/": _divide,
    "%": lambda a, b: None if b == 0 else abs(a) % abs(b) * (-1 if a < 0 else 1),
    "<<": lambda a, b: _bounded(a << b) if 0 <= b < 64 else None,
    ">>": lambda a, b: a >> b if 0 <= b < 64 else None,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "&&": lambda a, b: bool(a and b),
    "||": lambda a, b: bool(a or b),
}
UNARY: dict[str, Callable[[int], int]] = {
    "!": operator.not_,
    "-": operator.neg,
    "+": operator.pos,
    "~": operator.invert,
}


@lru_cache(maxsize=1024)
def integer(literal: str) -> int | None:
    """The value of a number, of `true` or `false`, or of a plain character. None for any other literal."""
    if len(literal) == 3 and literal[0] == "'":
        return ord(literal[1])
    if not (match := _INTEGER.fullmatch(literal.replace("'", ""))):
        return {"true": 1, "false": 0}.get(literal)
    sign, digits = match.groups()
    if digits.isdigit():
        octal = digits[0] == "0" and not {"8", "9"} & set(digits)
        return int(sign + digits, 8 if octal else 10)
    return int(sign + digits, 0)
