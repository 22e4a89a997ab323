"""The kernels of the Examples menu: a few to start from, and some that have gone wrong in well-known ways."""

import tomllib
from collections.abc import Iterator
from functools import cache
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from inspector.files.paths import resource
from inspector.files.text import read_text
from inspector.model.build import BuildSettings
from inspector.model.launch import Dimensions, LaunchShape
from inspector.model.source import Source, language_of


class Example(Struct, frozen=True, kw_only=True):
    #: The heading that it stands under in the menu.
    group: str
    title: str
    source: Source
    #: What to select, for `resolve_device` with the source's API. None keeps the selection.
    device: str | None
    settings: BuildSettings
    #: What its kernels are launched with, as typed in the window: `n`, `in`, and options such as `--expect`.
    launch: dict[str, str] = {}
    #: Its later states: how it fails once the first fault is mended, and last its repair.
    steps: list["Example"] = []


class _Entry(Struct, forbid_unknown_fields=True):
    group: str
    title: str
    file: str
    device: str | None = None
    options: list[str] = []
    block: Dimensions | None = None
    grid: Dimensions | None = None
    launch: dict[str, str] = {}
    steps: list[dict[str, Any]] = []


@cache
def examples() -> list[Example]:
    index = tomllib.loads(read_text(resource("examples", "examples.toml")))
    return [_example(entry) for entry in msgspec.convert(index["examples"], list[_Entry])]


def _example(entry: _Entry) -> Example:
    text = read_text(resource("examples", entry.file))
    return Example(
        group=entry.group,
        title=entry.title,
        source=Source(name=entry.file, text=text, api=language_of(entry.file, text)),
        device=entry.device,
        settings=BuildSettings(options=entry.options, shape=LaunchShape(block=entry.block, grid=entry.grid)),
        launch=entry.launch,
        steps=[_example(each) for each in _steps(entry)],
    )


def _steps(entry: _Entry) -> Iterator[_Entry]:
    fields: dict[str, Any] = asdict(entry) | {"steps": []}
    for step in entry.steps:
        fields |= step | {"launch": fields["launch"] | step.get("launch", {})}
        yield msgspec.convert(fields, _Entry)
