"""Many builds at once: files, cubins and projects, each for one device or several."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from queue import SimpleQueue
from typing import NamedTuple

from msgspec.structs import replace

from inspector.api.project import Project
from inspector.devices.resolve import resolve_device
from inspector.frontend.sources import load_source
from inspector.model.build import Build, BuildSettings
from inspector.model.device import Api, Device
from inspector.model.errors import InspectorError, NeedsConsent
from inspector.model.finding import Finding
from inspector.model.progress import CancelToken
from inspector.model.source import Source
from inspector.model.toolkit import FindNvcc
from inspector.worker.machine import BUILD_CHANNEL, COMPILERS, Machine

_MAX_CHANNELS = 8

Builder = Callable[[Source, Device, Machine, BuildSettings, CancelToken | None], Build]
#: The devices to build a language for, given the architectures that the file itself names.
Chooser = Callable[[Api, tuple[str, ...]], list[Device]]


class PlannedBuild(NamedTuple):
    source: Source
    device: Device
    settings: BuildSettings


def chooser(specs: Sequence[str], machine: Machine, token: CancelToken | None = None) -> Chooser:
    """The devices that the user named, or else the file's own architectures, or else the default device."""

    @cache
    def choose(api: Api, architectures: tuple[str, ...]) -> list[Device]:
        named: Sequence[str | None] = list(dict.fromkeys(specs)) or architectures or [None]
        return [resolve_device(spec, machine, api, token=token) for spec in named]

    return choose


def devices_for(source: Source, choose: Chooser, architectures: tuple[str, ...] = ()) -> list[Device]:
    """Unless the user named some: those of its project's settings that take its language, or else its own."""
    listed = choose(source.api, tuple(source.project.devices)) if source.project.devices else []
    return [each for each in listed if can_build(source.api, each)] or choose(source.api, architectures)


def can_build(api: Api, device: Device) -> bool:
    return api == "opencl" or (device.architecture or "").startswith("sm_")


def own_programs(project: Project, machine: Machine, token: CancelToken | None = None) -> list[str]:
    """The compilers and options of a project that are used only if it is trusted."""
    compilers = dict.fromkeys(command.nvcc for command in project.commands if command.nvcc)
    own = [nvcc for nvcc in compilers if not _is_installed(nvcc, machine, token)]
    return [*own, *dict.fromkeys(option for command in project.commands for option in command.withheld)]


def _is_installed(nvcc: str, machine: Machine, token: CancelToken | None) -> bool:
    return any(found.is_installed for found in machine.ask(COMPILERS, FindNvcc(program=nvcc), token=token))


def project_builds(
    project: Project, choose: Chooser, settings: BuildSettings, withheld: Collection[str] = ()
) -> Iterator[PlannedBuild | Build]:
    """A file that cannot be read comes as a failed build, so that it does not stop the others.

    `withheld` is what `own_programs` gave, unless the project is trusted.
    """
    for command in project.commands:
        left_out = [each for each in (command.nvcc, *command.withheld) if each in withheld]
        options = [*(command.harmless_options if left_out else command.options), *settings.options]
        try:
            if command.problem:
                raise InspectorError(command.problem)
            source = load_source(command.path, options)
            devices = devices_for(source, choose, command.architectures)
        except InspectorError as error:
            yield failed(command.path, "", error)
        else:
            compiler = settings.compiler if source.api == "cuda" else None
            nvcc = "" if command.nvcc in left_out else command.nvcc
            own = replace(
                settings, options=options, nvcc=nvcc, compiler=compiler, built_by_nvcc=bool(command.nvcc)
            )
            yield from (PlannedBuild(source, device, own) for device in devices)


def failed(file: str, device: str, error: InspectorError) -> Build:
    code = "compiler-stopped" if error.exit_code == 3 else "not-built"
    finding = Finding(code=code, severity="error", file=file, message=str(error))
    return Build(file=file, device=device, compiler=None, ok=None, findings=[finding])


def build_all(
    planned: Sequence[PlannedBuild | Build],
    builder: Builder,
    machine: Machine,
    token: CancelToken,
    *,
    keep_going: bool = False,
) -> Iterator[Build]:
    """In the order given, on a worker for each core. `keep_going` turns a failure into a result."""
    count = max(1, min(len(planned), os.cpu_count() or 1, _MAX_CHANNELS))
    channels: SimpleQueue[str] = SimpleQueue()
    for index in range(count):
        # The first channel is warm already. A project leaves it to the editor.
        channels.put(f"batch-{index}" if index or keep_going else BUILD_CHANNEL)

    def run(item: PlannedBuild | Build) -> Build:
        if isinstance(item, Build):
            return item
        channel = channels.get()
        try:
            token.raise_if_cancelled()
            return builder(
                item.source, item.device, machine, replace(item.settings, channel=channel), token.inner()
            )
        except InspectorError as error:
            if not keep_going or isinstance(error, NeedsConsent):
                raise
            return failed(item.source.name, item.device.id, error)
        finally:
            channels.put(channel)

    pool = ThreadPoolExecutor(count)
    try:
        for done, (item, future) in enumerate([(item, pool.submit(run, item)) for item in planned]):
            if len(planned) > 1 and isinstance(item, PlannedBuild):
                token.report(
                    f"Building {Path(item.source.name).name} for {item.device.id}", done, len(planned)
                )
            yield future.result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
