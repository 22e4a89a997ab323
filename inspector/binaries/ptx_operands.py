"""The operands of PTX instructions, and the items of initialisers."""

import re
import struct
from typing import NamedTuple

NAME = r"[A-Za-z_$%][\w$]*"
MAX_NESTING = 16

_TOKEN = re.compile(
    rf"0[fF][0-9a-fA-F]{{8}}|0[dD][0-9a-fA-F]{{16}}|0[xX]\w+|\d*\.\d*(?:[eE][-+]?\d+)?|\d+[eE][-+]?\d+|\d\w*"
    rf"|{NAME}(?:\.\w+)?|\S"
)
_CLOSERS = {"{": "}", "(": ")", "[": "]"}


class Float(NamedTuple):
    """A floating-point literal, as the bits of a single or of a double."""

    bits: int
    size: int

    @property
    def value(self) -> float:
        value: float = struct.unpack(
            "<f" if self.size == 4 else "<d", self.bits.to_bytes(self.size, "little")
        )[0]
        return value


class Sum(NamedTuple):
    """`name+offset`. In an initialiser, `byte` picks one byte of that address."""

    name: str
    offset: int
    byte: int | None = None


class Address(NamedTuple):
    """What stands in square brackets. A texture's has its coordinates after the base."""

    base: str | None
    offset: int
    rest: "list[Operand]"


class Pair(NamedTuple):
    """`first|second`: a result with a predicate."""

    first: "Operand"
    second: "Operand"


class Negated(NamedTuple):
    predicate: "Operand"


#: A string is a name. A list stood in braces or parentheses.
Operand = str | int | Float | Sum | Address | Pair | Negated | list["Operand"]


def parse_integer(text: str) -> int:
    digits = text.rstrip("uU")
    if len(digits) > 70:
        raise ValueError("a number is too long")
    try:
        return int(digits, 8 if digits[:1] == "0" and digits.isdigit() else 0)
    except ValueError:
        raise ValueError(f"{text!r} is not a number") from None


def parse_operands(text: str) -> list[Operand]:
    """Raises ValueError."""
    return _Parser(_TOKEN.findall(text)[::-1]).sequence("", 0)


class _Parser:
    def __init__(self, reversed_tokens: list[str]) -> None:
        self._tokens = reversed_tokens

    def _take(self, token: str) -> bool:
        if (self._tokens[-1] if self._tokens else "") != token:
            return False
        del self._tokens[-1:]
        return True

    def sequence(self, closer: str, depth: int) -> list[Operand]:
        operands: list[Operand] = []
        while not self._take(closer):
            if operands and not self._take(","):
                raise ValueError(f"a comma or {closer or ';'!r} is missing")
            operand = self._sum(depth)
            operands.append(Pair(operand, self._sum(depth)) if self._take("|") else operand)
        return operands

    def _sum(self, depth: int) -> Operand:
        left = self._term(depth)
        while self._tokens and self._tokens[-1] in "+-":
            sign, right = 1 if self._tokens.pop() == "+" else -1, self._term(depth)
            if not isinstance(right, int) or not isinstance(left, int | str | Sum):
                raise ValueError("only a whole number can be added to a name or a number")
            if isinstance(left, int):
                left += sign * right
            else:
                left = (
                    Sum(left, sign * right)
                    if isinstance(left, str)
                    else Sum(left.name, left.offset + sign * right)
                )
        return left

    def _term(self, depth: int) -> Operand:
        if not self._tokens or depth > MAX_NESTING:
            raise ValueError("an operand is missing, or nests too deeply")
        token = self._tokens.pop()
        if token[0].isalpha() or token[0] in "%_$":
            # Every address in an initialiser is generic here.
            return (
                self._only(self.sequence(")", depth + 1)) if token == "generic" and self._take("(") else token
            )
        if token in _CLOSERS:
            inside = self.sequence(_CLOSERS[token], depth + 1)
            return _address(inside) if token == "[" else inside
        if token == "!":
            return Negated(self._term(depth + 1))
        if token == "-":
            return _negative(self._term(depth + 1))
        number = _number(token)
        if isinstance(number, int) and self._take("("):
            return _masked(number, self._only(self.sequence(")", depth + 1)))
        return number

    def _only(self, operands: list[Operand]) -> Operand:
        if len(operands) != 1:
            raise ValueError("one operand is expected in the parentheses")
        return operands[0]


def _number(token: str) -> int | Float:
    if len(token) in (10, 18) and token[:2].lower() == ("0f" if len(token) == 10 else "0d"):
        return Float(int(token[2:], 16), len(token) // 2 - 1)
    if "." in token or ("e" in token.lower() and token[:2].lower() != "0x"):
        return Float(int.from_bytes(struct.pack("<d", float(token)), "little"), 8)
    return parse_integer(token)


def _negative(operand: Operand) -> Operand:
    if isinstance(operand, Float):
        return Float(operand.bits ^ 1 << 8 * operand.size - 1, operand.size)
    if not isinstance(operand, int):
        raise ValueError("only a number can be negative")
    return -operand


def _masked(mask: int, operand: Operand) -> Operand:
    byte = max(mask.bit_length() - 1, 0) // 8
    if isinstance(operand, int):
        return operand >> 8 * byte & 0xFF
    if not isinstance(operand, str | Sum):
        raise ValueError("only an address can be masked")
    return Sum(operand, 0, byte) if isinstance(operand, str) else operand._replace(byte=byte)


def _address(inside: list[Operand]) -> Address:
    match inside:
        case [str(name), *rest]:
            return Address(name, 0, rest)
        case [Sum(name, offset, _), *rest]:
            return Address(name, offset, rest)
        case [int(offset)]:
            return Address(None, offset, [])
    raise ValueError("an address needs a name or a number")
