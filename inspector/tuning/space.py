"""What is to be searched, and the candidates that follow from it."""

import contextlib
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from math import isfinite, prod
from typing import TYPE_CHECKING

from inspector.frontend.lexical import without_comments
from inspector.launching.options import LaunchOptions
from inspector.model.errors import InspectorError
from inspector.model.launch import Dimensions, LaunchShape
from inspector.model.source import Source
from inspector.model.tuning import Parameters, Setting
from inspector.model.units import parse_dimensions, parse_size
from inspector.tuning import expressions
from inspector.tuning.expressions import evaluate, substituted, whole_number, words_in

if TYPE_CHECKING:
    from inspector.launching.arguments import Given

#: Before the conditions, and after them.
MAX_COMBINATIONS, MAX_CANDIDATES = 200_000, 10_000


@dataclass(frozen=True, kw_only=True)
class Search:
    """All that the user says of a search. Each text may name the parameters and the integer arguments."""

    parameters: Mapping[str, Sequence[Setting]]
    conditions: Sequence[str] = ()
    kernel: str | None = None
    block: str = ""
    grid: str = ""
    dynamic_shared: str = ""
    shared_opt_in: bool = False
    launch_bounds: str = ""
    given: Mapping[str, "Given"] = field(default_factory=dict)
    compiler_options: Sequence[str] = ()
    options: LaunchOptions = field(default_factory=LaunchOptions)


@dataclass(frozen=True)
class Candidate:
    parameters: Parameters
    kernel: str | None
    shape: LaunchShape
    launch_bounds: tuple[int, ...]
    #: Only the arguments that depend on a parameter.
    given: dict[str, str]
    compiler_options: tuple[str, ...]
    #: Why no device could launch it.
    problem: str = ""


def parse_parameters(texts: Iterable[str]) -> dict[str, list[Setting]]:
    """From texts such as `TILE=8,16,32`."""
    parameters: dict[str, list[Setting]] = {}
    for text in texts:
        name, _, values = (part.strip() for part in text.partition("="))
        words = expressions.split(values)
        if not (re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and all(words)) or re.search(
            r"[\n\r\\]|/[/*]", values
        ):
            raise InspectorError(f"{text[:80]!r} is not NAME=A,B,C, as in TILE=8,16,32.")
        if name in parameters:
            raise InspectorError(f"The parameter {name} is given twice.")
        parameters[name] = list({str(value): value for value in map(_setting, words)}.values())
    return parameters


def candidates_of(search: Search, source: Source) -> list[Candidate]:
    """In the order of the parameters, the last one changing fastest."""
    if not search.parameters:
        raise InspectorError("There is nothing to tune. Name a parameter and its values, as in TILE=8,16,32.")
    _require_use(search, source)
    if (count := prod(map(len, search.parameters.values()))) > MAX_COMBINATIONS:
        raise InspectorError(
            f"The parameters make {count:,} combinations, and the limit is {MAX_COMBINATIONS:,}."
        )
    numbers = {name: _setting(text) for name, text in search.given.items() if isinstance(text, str)}
    integers = {name: value for name, value in numbers.items() if isinstance(value, int)}
    found = []
    for values in product(*search.parameters.values()):
        parameters = dict(zip(search.parameters, values, strict=True))
        if all(evaluate(each, integers | parameters) for each in search.conditions):
            found.append(_candidate(search, parameters, integers | parameters))
        if len(found) > MAX_CANDIDATES:
            raise InspectorError(
                f"There are over {MAX_CANDIDATES:,} candidates. Give fewer values, or a condition."
            )
    if not found:
        raise InspectorError(f"None of the {count:,} combinations meets the conditions.")
    return found


def _candidate(search: Search, parameters: Parameters, values: Mapping[str, Setting]) -> Candidate:
    block, grid = _dimensions(search.block, values), _dimensions(search.grid, values, round_up=True)
    shared = _size(search.dynamic_shared, values)
    is_possible = min(*(block or (1,)), *(grid or (1,))) > 0 and shared >= 0
    shape = LaunchShape(block=block, grid=grid, dynamic_shared=shared, shared_opt_in=search.shared_opt_in)
    bounds = expressions.split(search.launch_bounds) if search.launch_bounds else []
    return Candidate(
        parameters,
        search.kernel and _instance(search.kernel, values),
        shape if is_possible else LaunchShape(),
        tuple(whole_number(each, values) for each in bounds),
        {
            name: str(evaluate(text, values))
            for name, text in search.given.items()
            if isinstance(text, str) and _is_expression(text, parameters)
        },
        tuple(
            substituted(each, parameters) if "=" in each and not each.startswith("-I") else each
            for each in search.compiler_options
        ),
        ""
        if is_possible
        else "A side of its block or grid is under 1, or its dynamic shared memory under 0.",
    )


def _is_expression(text: str, parameters: Mapping[str, object]) -> bool:
    return not words_in(text).isdisjoint(parameters) and not text.lower().endswith(".npy")


def _instance(kernel: str, values: Mapping[str, Setting]) -> str:
    """The compiler works out a template's arguments."""
    name, bracket, arguments = kernel.partition("<")
    return name + bracket + substituted(arguments, values) if bracket else str(values.get(name, name))


def _dimensions(text: str, values: Mapping[str, Setting], *, round_up: bool = False) -> Dimensions | None:
    if not text.strip():
        return None
    with contextlib.suppress(InspectorError):
        return parse_dimensions(text)
    sides = [whole_number(side, values, round_up=round_up) for side in expressions.split(text)]
    if len(sides) > 3:
        raise InspectorError(f"{text!r} has more than three sides.")
    x, y, z = [*sides, 1, 1][:3]
    return x, y, z


def _size(text: str, values: Mapping[str, Setting]) -> int:
    with contextlib.suppress(InspectorError):
        return parse_size(text or "0")
    return whole_number(text, values)


def _setting(word: str) -> Setting:
    if re.fullmatch(r"[-+]?(?:0|[1-9][0-9_]{0,18}(?<!_))", word) and "__" not in word:
        return int(word)
    with contextlib.suppress(ValueError):
        if isfinite(number := float(word)) and str(number) == word:
            return number
    return word


def _require_use(search: Search, source: Source) -> None:
    """A misspelt name would make every candidate the same, and the winner a matter of chance."""
    texts = [search.kernel or "", search.block, search.grid, search.dynamic_shared, search.launch_bounds]
    texts += [*search.compiler_options, *(each for each in search.given.values() if isinstance(each, str))]
    texts += map(without_comments, source.files.values())
    used = set().union(*map(words_in, texts))
    if unused := [name for name in search.parameters if name not in used]:
        raise InspectorError(
            f"Nothing uses {unused[0]}: it is not in {source.name}, the launch or the arguments."
        )
