"""Reads the tables in `resources/properties/`, where each property is one row."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from inspector.files.paths import resource
from inspector.model.device import Api


class Property(NamedTuple):
    name: str
    group: str
    #: The number by which the driver knows it. None where it comes from another call.
    query: int | None
    #: A unit, or the way in which the value is laid out.
    kind: str
    #: The constants that name its bits or values, where it has any.
    family: str
    when: str
    label: str
    meaning: str


class Constant(NamedTuple):
    name: str
    value: int
    #: Ours come first, and then those of the tools whose output we import.
    words: list[str]


def read_rows(*path: str) -> Iterator[tuple[str, list[str]]]:
    """Each row's cells, with the `[section]` that it stands under."""
    section = ""
    for line in resource(*path).read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            section = line[1:-1]
        elif line and not line.startswith("#"):
            yield section, [cell.strip() for cell in line.split("|")]


@cache
def table(api: Api) -> dict[str, Property]:
    found = {}
    for group, (name, query, layout, when, label, meaning) in read_rows("properties", f"{api}.txt"):
        kind, _, family = layout.partition(" ")
        number = int(query, 0) if query else None
        found[name] = Property(name, group, number, kind, family, when, label, meaning)
    return found


def describe(name: str) -> Property | None:
    return table("opencl" if name.startswith("CL_") else "cuda").get(name)


@cache
def constants() -> dict[str, list[Constant]]:
    families: dict[str, list[Constant]] = {}
    for family, (name, value, words) in read_rows("properties", "constants.txt"):
        families.setdefault(family, []).append(Constant(name, int(value, 0), words.split("; ")))
    return families


def constant_name(family: str, value: int) -> str:
    """A value that is newer than our table keeps its number."""
    return next((constant.name for constant in constants()[family] if constant.value == value), hex(value))


def flag_names(family: str, bits: int) -> list[str]:
    return [constant_name(family, 1 << bit) for bit in range(64) if bits >> bit & 1]


def version_in(text: object) -> tuple[int, int] | None:
    """(1, 2) from "OpenCL C 1.2 PoCL"."""
    found = re.search(r"([0-9]{1,3})\.([0-9]{1,3})", text) if isinstance(text, str) else None
    return (int(found[1]), int(found[2])) if found else None
