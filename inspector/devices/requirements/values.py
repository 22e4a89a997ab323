"""Comparisons of each kind of value. Each takes an operator and the user's text, and gives a test."""

import operator
import re
from collections.abc import Callable, Sequence
from typing import Any

from inspector.devices.requirements.requirement import suggestion
from inspector.devices.requirements.sizes import parse_bytes
from inspector.model.errors import InspectorError

Test = Callable[[Any], bool | None]
TestFactory = Callable[[str, str], Test]

_ORDERINGS: dict[str, Callable[[Any, Any], bool]] = {
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
    "==": operator.eq,
    "!=": operator.ne,
}
_VERSION = re.compile(r"[0-9]{1,9}(?:\.[0-9]{1,9})*")
_TRUTHS = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def number(op: str, text: str) -> Test:
    """A count, or a size with its unit."""
    compare = _ordering(op)
    wanted = int(text, 16) if re.fullmatch(r"0x[0-9a-fA-F]{1,16}", text) else _amount(text)
    return lambda value: compare(value, wanted) if isinstance(value, int | float) else None


def figure_in(unit: str) -> TestFactory:
    """A peak, with any prefix on its unit: 2TB/s, 50 TFLOPS, 5us. A bare number is in `unit` itself."""
    scales = {"n": 1e-9, "u": 1e-6, "µ": 1e-6, "μ": 1e-6, "m": 1e-3, "": 1.0}
    if unit[0] == "G":
        scales = {"": 1.0, "k": 1e3, "m": 1e6, "g": 1e9, "t": 1e12, "p": 1e15}
    ending = {"µs": "s", "GB/s": "b(?:/s|ps)", "GFLOP/s": "flop(?:/s|s)", "Gop/s": "(?:op/s|ops|/s)"}[unit]
    form = re.compile(rf"([0-9]{{1,15}}(?:\.[0-9]{{1,9}})?) *(?:([{''.join(scales)}]?){ending})?")

    def kind(op: str, text: str) -> Test:
        compare, found = _ordering(op), form.fullmatch(ungrouped(text).lower())
        if not found:
            raise InspectorError(f"{text!r} is not a figure such as 500{unit}.")
        own = scales[unit[0].lower()]
        wanted = float(found[1]) * (own if found[2] is None else scales[found[2]]) / own
        return lambda value: compare(value, wanted)

    return kind


def version(op: str, text: str) -> Test:
    """Compares only as many parts as the requirement gives, so that 580.65 meets `==580`."""
    compare = _ordering(op)
    if not _VERSION.fullmatch(text):
        raise InspectorError(f"{text!r} is not a version, such as 12.4.")
    wanted = parts_of(text)

    def test(value: object) -> bool | None:
        found = parts_of(str(value))
        return compare((*found, *[0] * len(wanted))[: len(wanted)], wanted) if found else None

    return test


def compute_capability(op: str, text: str) -> Test:
    named = re.fullmatch(r"(?:sm_?|compute_)([0-9]{1,2})([0-9])[af]?", text.lower())
    if re.fullmatch(r"[2-9][0-9]|1[0-9]{2}", text):
        raise InspectorError(f"Write that compute capability as {text[:-1]}.{text[-1]} or sm_{text}.")
    if named:
        return version(op, f"{named[1]}.{named[2]}")
    return version(op, f"{text}.0" if text.isdecimal() else text)


def words(op: str, text: str) -> Test:
    """Letter case never counts. `~` looks for a part, and a list is searched item by item."""
    if op not in ("==", "!=", "~"):
        raise InspectorError(f"Text cannot be compared with {op}: use ==, != or ~ (contains).")
    wanted = text.casefold()

    def test(value: object) -> bool:
        items = [str(item).partition(":0x")[0] for item in value] if isinstance(value, list) else [str(value)]
        found = any(
            wanted in item.casefold() if op == "~" else wanted == item.strip().casefold() for item in items
        )
        return found != (op == "!=")

    return test


def one_of(choices: Sequence[str]) -> TestFactory:
    def kind(op: str, text: str) -> Test:
        if text.casefold() not in {choice.casefold() for choice in choices}:
            hint = suggestion(text, choices) or f" It can be {', '.join(choices[:12])}."
            raise InspectorError(f"{text!r} is not one of its values.{hint}")
        return words(op, text)

    return kind


def truth(op: str, text: str) -> Test:
    if op not in ("==", "!=") or text.lower() not in _TRUTHS:
        raise InspectorError("It is either there or not: write the name alone, or with `not` before it.")
    return lambda value: (bool(value) == _TRUTHS[text.lower()]) == (op == "==")


def anything(op: str, text: str) -> Test:
    """Compares a property whose type is known only from its value."""
    tests: dict[TestFactory, Test] = {}
    errors = []
    for kind in (number, version, truth, words):
        try:
            tests[kind] = kind(op, text)
        except InspectorError as error:
            errors.append(error)
    if not tests:
        raise errors[0]

    def test(value: object) -> bool | None:
        if (
            isinstance(value, list)
            and value
            and all(isinstance(item, int) for item in value)
            and number in tests
        ):
            return all(map(tests[number], value))
        kinds = (number, truth) if isinstance(value, int | float) else (words, version)
        return next((tests[kind](value) for kind in kinds if kind in tests), None)

    return test


def parts_of(text: str) -> tuple[int, ...]:
    """(3, 1) from "3.1+debian", and (1, 2) from "OpenCL 1.2 CUDA"."""
    found = _VERSION.search(text)
    return tuple(map(int, found[0].split("."))) if found else ()


def ungrouped(text: str) -> str:
    """49152 from 49,152."""
    return re.sub(r"(?<=[0-9])[,_](?=[0-9]{3})", "", text)


def _ordering(op: str) -> Callable[[Any, Any], bool]:
    if op not in _ORDERINGS:
        raise InspectorError(f"A number cannot be compared with {op}.")
    return _ORDERINGS[op]


def _amount(text: str) -> int:
    plain = ungrouped(text)
    return int(plain) if re.fullmatch(r"-?[0-9]{1,20}", plain) else parse_bytes(plain)
