"""Builds a source and judges its kernels' launches, with none of the checks and explanations of `inspect`."""

from msgspec.structs import replace

from inspector.building.build import compile_unit
from inspector.building.compilation import Compilation
from inspector.fit.verdict import with_verdicts
from inspector.frontend.target import Target
from inspector.frontend.unit import TranslationUnit
from inspector.model.build import Build, BuildSettings
from inspector.model.device import Device
from inspector.model.progress import CancelToken
from inspector.model.source import Source
from inspector.worker.machine import Machine


def build(
    source: Source,
    device: Device,
    machine: Machine,
    settings: BuildSettings = BuildSettings(),
    token: CancelToken | None = None,
) -> Build:
    return compile_source(source, device, machine, settings, token).build


def compile_source(
    source: Source,
    device: Device,
    machine: Machine,
    settings: BuildSettings = BuildSettings(),
    token: CancelToken | None = None,
) -> Compilation:
    """The same build, with its binary and its PTX."""
    unit = TranslationUnit(source, Target(source.api, device, settings.options), token)
    return compile_and_judge(unit, device, machine, settings)


def compile_and_judge(
    unit: TranslationUnit, device: Device, machine: Machine, settings: BuildSettings
) -> Compilation:
    compilation = compile_unit(unit, machine, settings)
    return replace(
        compilation, build=with_verdicts(compilation.build, device, settings.shape, compilation.places)
    )
