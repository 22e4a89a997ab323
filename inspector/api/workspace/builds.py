"""The two builds of an open file: a quick one, and then one with nvcc. Each one blocks its thread."""

import contextlib
import time
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from inspector.api.workspace.choices import Choices
from inspector.files.text import without_terminal_codes
from inspector.model.build import Build, BuildSettings
from inspector.model.device import Api, Device
from inspector.model.errors import InspectorError
from inspector.model.progress import CancelToken
from inspector.model.source import Source
from inspector.worker.machine import Machine


class FileVersion(Struct, frozen=True, kw_only=True):
    """All that a build needs, copied at one moment, so that typing can go on meanwhile."""

    name: str
    text: str
    api: Api
    choices: Choices
    #: The text of the other open files that differ from what is on disk, by path.
    unsaved: dict[str, str]
    #: None leaves the choice to the file's project, or else to `resolve_device`.
    device: Device | None
    machine: Machine


class FileBuild(Struct, frozen=True, kw_only=True):
    """A build, with what it was made from."""

    source: Source
    device: Device
    settings: BuildSettings
    build: Build
    seconds: float
    #: Where each file that the build names is on disk.
    paths: dict[str, Path]
    #: Those of its project's settings that can build it.
    project_devices: list[Device] = []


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
    return next((device for device in beside + candidates if device.has_driver), None)


def build_quickly(version: FileVersion, token: CancelToken) -> FileBuild:
    """Builds the device code alone, which for CUDA lets NVRTC do it."""
    # The editor takes text before these have loaded.
    from inspector.api.batch import chooser, devices_for
    from inspector.api.inspection import inspect
    from inspector.frontend.flags import read_flags
    from inspector.frontend.sources import source_from_text

    started = time.perf_counter()
    settings = replace(
        version.choices.settings(version.api, Path(version.name).parent), device_code_only=True
    )
    text = without_terminal_codes(version.text)
    source = source_from_text(version.name, text, version.api, settings.options, version.unsaved)
    own = read_flags(settings.options).architectures[-1:]
    choose = chooser((), version.machine, token)
    device = version.device or devices_for(source, choose, own)[0]
    listed: list[Device] = []
    # With a device selected, one of the project's that this machine lacks need not stop the build.
    with contextlib.suppress(InspectorError):
        listed = devices_for(source, choose) if source.project.devices else []
    build = inspect(source, device, version.machine, settings, token)
    return FileBuild(
        source=source,
        device=device,
        settings=settings,
        build=build,
        seconds=time.perf_counter() - started,
        paths={name: Path(name).resolve() for name in source.headers},
        project_devices=listed,
    )


def awaits_nvcc(quick: FileBuild) -> bool:
    """nvcc is the compiler that will build this file, and it has not yet done so."""
    settings = quick.settings
    is_open = quick.source.api == "cuda" and settings.device_code_only and settings.compiler != "nvrtc"
    is_open &= not any(finding.code == "pytorch-stand-ins" for finding in quick.build.findings)
    return is_open and bool(quick.build.host_code_skipped or settings.nvcc or settings.built_by_nvcc)


def rebuild_with_nvcc(quick: FileBuild, machine: Machine, token: CancelToken) -> FileBuild | None:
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
