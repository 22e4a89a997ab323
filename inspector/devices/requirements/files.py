"""Requirements files, which are TOML."""

import re
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import msgspec

from inspector.devices.requirements.expressions import parse_requirement
from inspector.devices.requirements.requirement import Requirement
from inspector.files.text import read_text
from inspector.model.document import FORMAT
from inspector.model.errors import InspectorError
from inspector.version import VERSION

MAX_BYTES = 1 << 20
MAX_REQUIREMENTS = 1000

_MOST_DOTS = 1000
_LISTS = ("require", "requirements", "requires", "expression")
_REMARKS = ("title", "description")
_COMPARISON = re.compile(" *[<>=!~≥≤≠]")
_EXAMPLE = 'require = ["cc>=7.0", "cl_khr_fp64"]'
_PASTED = re.compile("[“”‘’\u00a0]")


class RequirementsFile(NamedTuple):
    requirements: list[Requirement]
    title: str = ""
    description: str = ""


def read_requirements(path: Path) -> RequirementsFile:
    return parse_requirements(read_text(path, MAX_BYTES), str(path))


def parse_requirements(text: str, name: str) -> RequirementsFile:
    document = _toml(text, name)
    format = document.pop("format", FORMAT)
    if not isinstance(format, int):
        raise InspectorError(
            f"{name}: `format` must be a whole number with no quotes, as in format = {FORMAT}."
        )
    if format > FORMAT:
        raise InspectorError(
            f"{name} is in format {format}. This is version {VERSION}, which reads formats up to {FORMAT}: "
            "upgrade to open it."
        )
    try:
        expressions = list(_expressions(document))
        if not expressions:
            raise InspectorError(f"It holds no requirements. Write them as {_EXAMPLE}.")
        if len(expressions) > MAX_REQUIREMENTS:
            raise InspectorError(f"It holds more than the limit of {MAX_REQUIREMENTS:,} requirements.")
        title = document.get("title") or (document["name"] if _is_named(document) else "")
        requirements = [parse_requirement(expression) for expression in expressions]
        return RequirementsFile(requirements, str(title), str(document.get("description", "")))
    except InspectorError as error:
        raise InspectorError(f"{name}: {error}") from error


def to_toml(expressions: Iterable[str], title: str = "", description: str = "") -> str:
    # A JSON string is a TOML string too.
    items = "".join(f"    {msgspec.json.encode(expression).decode()},\n" for expression in expressions)
    remarks = zip(_REMARKS, (title, description), strict=True)
    after = "".join(f"{key} = {msgspec.json.encode(text).decode()}\n" for key, text in remarks if text)
    return f"format = {FORMAT}\nrequire = [\n{items}]\n{after}"


def _toml(text: str, name: str) -> dict[str, object]:
    # tomllib takes quadratic time over the parts of a dotted key.
    if any(line.count(".") > _MOST_DOTS for line in text.split("\n")):
        raise InspectorError(
            f"{name} has a line of more than {_MOST_DOTS:,} dots, and is no requirements file."
        )
    try:
        return tomllib.loads(text)
    except RecursionError as error:
        raise InspectorError(f"{name} is nested too deeply to be a requirements file.") from error
    except ValueError as error:
        line = re.search(r"at line (\d+)", str(error))
        pasted = line and _PASTED.search(text.split("\n")[int(line[1]) - 1])
        advice = (
            "That line has a curly quote or a non-breaking space, as web pages do: type it again."
            if pasted
            else f"Write requirements as {_EXAMPLE}."
        )
        raise InspectorError(f"{name} is not valid TOML: {error}. {advice}") from error


def _expressions(table: dict[str, object]) -> Iterator[str]:
    """A list of expressions under `require`, or names as keys: `cc = ">=7.0"`, `cl_khr_fp64 = true`."""
    for key, value in table.items():
        if key in _LISTS:
            for item in value if isinstance(value, list) else [value]:
                if not isinstance(item, str | dict):
                    raise InspectorError(f"Each item of `{key}` must be text in quotes, as in {_EXAMPLE}.")
                yield from [item] if isinstance(item, str) else _expressions(item)
        elif not (key in _REMARKS or (key == "name" and _is_named(table))):
            yield _keyed(key, value)


def _is_named(table: dict[str, object]) -> bool:
    """Beside a list of requirements, `name = "GPU course"` is a title, and no card's name."""
    is_listed = any(key in table for key in _LISTS)
    return is_listed and "name" in table and not _COMPARISON.match(str(table["name"]))


def _keyed(name: str, wanted: object) -> str:
    if isinstance(wanted, bool):
        return name if wanted else f"not {name}"
    if isinstance(wanted, str):
        return f"{name}{'' if _COMPARISON.match(wanted) else '=='}{wanted}"
    if isinstance(wanted, int | float):
        raise InspectorError(f'Say how to compare {name}: ">={wanted}" or "=={wanted}".')
    raise InspectorError(f"`{name}` means nothing here. Did you mean `require`? Write {_EXAMPLE}.")
