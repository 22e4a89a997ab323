"""One build for the editor, from a tab's text and choices. It runs on a background thread."""

import os
import shlex
import time
from itertools import pairwise
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from inspector.files.text import without_terminal_codes
from inspector.model.build import Build, BuildSettings
from inspector.model.device import Api, Device
from inspector.model.errors import InspectorError
from inspector.model.launch import LaunchShape
from inspector.model.progress import CancelToken
from inspector.model.source import Source
from inspector.worker.machine import Machine


class Choices(Struct, frozen=True, kw_only=True):
    """How a tab is built, as it was typed."""

    options: str = ""
    compiler: Literal["nvrtc", "nvcc"] | None = None
    templates: str = ""
    shape: LaunchShape = LaunchShape()
    #: A project's own nvcc.
    nvcc: str = ""
    built_by_nvcc: bool = False

    @classmethod
    def of(cls, settings: BuildSettings) -> "Choices":
        return cls(
            options=shlex.join(settings.options),
            compiler=settings.compiler,
            templates="; ".join(settings.instantiate),
            shape=settings.shape,
            nvcc=settings.nvcc,
            built_by_nvcc=settings.built_by_nvcc,
        )

    def settings(self, api: Api, folder: Path) -> BuildSettings:
        cuda = api == "cuda"
        return BuildSettings(
            options=_anchored(split_options(self.options), folder),
            compiler=self.compiler if cuda else None,
            instantiate=split_templates(self.templates) if cuda else [],
            shape=self.shape,
            nvcc=self.nvcc,
            built_by_nvcc=self.built_by_nvcc,
        )


class Order(Struct, frozen=True, kw_only=True):
    name: str
    text: str
    api: Api
    choices: Choices
    #: The text of the other tabs that differ from their files, by path.
    unsaved: dict[str, str]
    #: None leaves the choice to `resolve_device`.
    device: Device | None
    machine: Machine


class Outcome(Struct, frozen=True, kw_only=True):
    source: Source
    device: Device
    settings: BuildSettings
    build: Build
    seconds: float
    #: Where each file that the build names is on disk.
    paths: dict[str, Path]


def split_options(text: str) -> list[str]:
    words = shlex.shlex(text, posix=True)
    words.whitespace_split, words.commenters = True, ""
    if os.name == "nt":
        words.escape = ""
    try:
        return list(words)
    except ValueError as error:
        raise InspectorError(f"The compiler options cannot be read: {str(error).lower()}.") from error


def _anchored(options: list[str], folder: Path) -> list[str]:
    """A window has no working folder to speak of, so `-Iinclude` means the one beside the file."""
    anchored = []
    for former, option in pairwise(["", *options]):
        flag = "" if former in ("-I", "-isystem", "-include") else "-I" if option.startswith("-I") else None
        named = option.removeprefix(flag or "")
        beside = flag is not None and named and os.path.lexists(folder / named)
        anchored.append(f"{flag}{folder / named}" if beside else option)
    return anchored


def split_templates(text: str) -> list[str]:
    """At semicolons, and at commas outside any brackets."""
    names, depth = [""], 0
    for character in text:
        depth += (character in "<(") - (character in ">)")
        if character == ";" or (character == "," and depth == 0):
            names.append("")
        else:
            names[-1] += character
    return [name.strip() for name in names if name.strip()]


def target_for(api: Api, selected: Device | None, devices: list[Device]) -> Device | None:
    """The selected device, or else the nearest one that takes this language."""
    if selected and selected.api == api:
        return selected
    candidates = [device for device in devices if device.api == api]
    beside = [
        d for d in candidates if selected and (d.origin, d.machine) == (selected.origin, selected.machine)
    ]
    twins = [device for device in beside if selected and device.name == selected.name]
    if twins:
        return twins[0]
    if selected and selected.origin == "catalogue":
        from inspector.hardware import catalogue

        twin = catalogue.find(selected.name, api)
        if twin and twin.api == api:
            return twin
    return next((device for device in beside + candidates if device.origin == "live"), None)


def carry_out(order: Order, token: CancelToken) -> Outcome:
    """The quick answer, in which NVRTC builds the device code."""
    # The editor takes text before these have loaded.
    from inspector.api.inspection import inspect
    from inspector.devices.resolve import resolve_device
    from inspector.frontend.sources import source_from_text

    started = time.perf_counter()
    settings = replace(order.choices.settings(order.api, Path(order.name).parent), device_code_only=True)
    device = order.device or resolve_device(None, order.machine, order.api, token=token)
    text = without_terminal_codes(order.text)
    source = source_from_text(order.name, text, order.api, settings.options, order.unsaved)
    build = inspect(source, device, order.machine, settings, token)
    return Outcome(
        source=source,
        device=device,
        settings=settings,
        build=build,
        seconds=time.perf_counter() - started,
        paths={name: Path(name).resolve() for name in source.headers},
    )


def awaits_nvcc(outcome: Outcome) -> bool:
    """nvcc is the compiler that will build this file, and it has not spoken yet."""
    settings = outcome.settings
    is_open = outcome.source.api == "cuda" and settings.device_code_only and settings.compiler != "nvrtc"
    return is_open and bool(outcome.build.host_code_skipped or settings.nvcc or settings.built_by_nvcc)


def rebuild_with_nvcc(quick: Outcome, machine: Machine, token: CancelToken) -> Outcome | None:
    """None where no nvcc knows the architecture. Its worker is its own, so typing never waits for it."""
    from inspector.api.inspection import inspect
    from inspector.building.nvcc import nvcc_knows

    started = time.perf_counter()
    settings = replace(quick.settings, device_code_only=False)
    is_named = settings.nvcc or settings.compiler
    if not (is_named or nvcc_knows(quick.device.architecture or "", machine, settings.channel, token)):
        return None
    build = inspect(quick.source, quick.device, machine, replace(settings, channel="nvcc"), token)
    return replace(quick, settings=settings, build=build, seconds=time.perf_counter() - started)
