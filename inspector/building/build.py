"""Builds a source for a device, and judges each of its kernels."""

from msgspec.structs import replace

from inspector.building.compilation import BuildRequest, Compilation
from inspector.building.cuda import compile_cuda
from inspector.building.opencl import compile_opencl
from inspector.building.sending import missed_by, to_send
from inspector.fit.verdict import judged
from inspector.model.build import Build, BuildSettings
from inspector.model.device import Device
from inspector.model.launch import LaunchShape
from inspector.model.progress import CancelToken
from inspector.model.source import Source
from inspector.worker.machine import Machine

__all__ = ["Compilation", "build", "compile_source", "with_verdicts"]

_DEFAULTS = BuildSettings()


def build(
    source: Source,
    device: Device,
    machine: Machine,
    settings: BuildSettings = _DEFAULTS,
    token: CancelToken | None = None,
) -> Build:
    return compile_source(source, device, machine, settings, token).build


def compile_source(
    source: Source,
    device: Device,
    machine: Machine,
    settings: BuildSettings = _DEFAULTS,
    token: CancelToken | None = None,
) -> Compilation:
    asked_for: set[str] = set()
    while True:
        sent = to_send(source, device, machine, settings.options, asked_for)
        request = BuildRequest(sent, device, machine, settings, token)
        compilation = compile_cuda(request) if source.api == "cuda" else compile_opencl(request)
        if sent is source or not (missed := missed_by(compilation.build, sent, source, settings.options)):
            break
        asked_for |= missed
    return replace(compilation, build=with_verdicts(compilation.build, device, settings.shape))


def with_verdicts(built: Build, device: Device, shape: LaunchShape) -> Build:
    verdicts = [judged(kernel, device, shape, kernel.file or built.file) for kernel in built.kernels]
    return replace(
        built,
        kernels=[kernel for kernel, _ in verdicts],
        findings=[*built.findings, *(finding for _, findings in verdicts for finding in findings)],
    )
