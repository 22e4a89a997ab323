"""Builds a source for a device. Whether its kernels can be launched there is for `fit` to judge."""

from inspector.building.compilation import BuildRequest, Compilation
from inspector.building.cuda import compile_cuda
from inspector.building.opencl import compile_opencl
from inspector.building.sending import missed_by, to_send
from inspector.frontend.unit import TranslationUnit
from inspector.model.build import BuildSettings
from inspector.worker.machine import Machine


def compile_unit(unit: TranslationUnit, machine: Machine, settings: BuildSettings) -> Compilation:
    """The device and the options are those of the unit's target."""
    asked_for: set[str] = set()
    while True:
        sent = to_send(unit, machine, asked_for)
        request = BuildRequest(unit, sent, machine, settings)
        compilation = compile_cuda(request) if unit.target.is_cuda else compile_opencl(request)
        if sent is unit.source or not (missed := missed_by(compilation.diagnostics, sent, unit)):
            return compilation
        asked_for |= missed
