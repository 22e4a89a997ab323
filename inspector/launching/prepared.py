"""A file that has been built for launching, and its kernels."""

from collections.abc import Mapping
from dataclasses import dataclass

from msgspec.structs import replace

from inspector.binaries.demangle import base_name, signature
from inspector.building.build import compile_unit
from inspector.building.compilation import Compilation
from inspector.building.simulation import LINE_OPTIONS
from inspector.checks.analysis import Analysis
from inspector.checks.indexing import Indexing
from inspector.explain.diagnosis import explained, with_causes
from inspector.frontend.target import Target
from inspector.frontend.unit import TranslationUnit
from inspector.launching.parameters import Parameter, parameters_of, variables_of
from inspector.model.build import BuildSettings, Kernel
from inspector.model.device import API_NAMES, Device
from inspector.model.errors import InspectorError
from inspector.model.progress import CancelToken
from inspector.model.source import Source
from inspector.worker.machine import Machine

#: Workers of its own, so that a kernel that hangs or crashes disturbs no build and no demo.
CHANNEL = "launch"


@dataclass(frozen=True)
class Prepared:
    analysis: Analysis
    device: Device
    compilation: Compilation
    #: Of the workers that built it, and that are to run it.
    channel: str = CHANNEL

    @property
    def source(self) -> Source:
        return self.analysis.unit.source

    @property
    def ptx(self) -> str:
        return self.compilation.compiled.ptx

    @property
    def is_built(self) -> bool:
        """An OpenCL device whose own compiler is not here may still be simulated."""
        built = self.compilation.build
        if built.ok is None and self.source.api == "opencl":
            return all(each.severity != "error" for each in built.findings)
        return bool(built.ok)

    @property
    def kernels(self) -> list[Kernel]:
        """Those that were compiled: a template that was not instantiated cannot be launched."""
        kernels = self.compilation.build.kernels if self.is_built else []
        return [kernel for kernel in kernels if kernel.symbol or self.source.api == "opencl"]

    def parameters(self, kernel: Kernel) -> list[Parameter]:
        return parameters_of(kernel, self.analysis.unit, self.ptx)

    def inputs(self, kernel: Kernel) -> list[Parameter]:
        """All that a launch can give a value: the parameters, and then the variables not hidden by one."""
        found = {each.name: each for each in self.parameters(kernel)}
        for variable in variables_of(kernel, self.analysis.unit, self.ptx):
            found.setdefault(variable.name, variable)
        return list(found.values())

    def indexing(self, kernel: Kernel, integers: Mapping[str, int]) -> Indexing | None:
        """None where the kernel's code could not be read."""
        trace = self.analysis.trace_of(kernel)
        return Indexing(trace, integers) if trace else None


def prepare(
    source: Source,
    device: Device,
    machine: Machine,
    settings: BuildSettings,
    token: CancelToken | None = None,
    channel: str = CHANNEL,
) -> Prepared:
    if device.api != source.api:
        raise InspectorError(
            f"{source.name} is {API_NAMES[source.api]}, and {device.id} runs {API_NAMES[device.api]}."
        )
    # Line information changes no machine code, so one build serves the card and the simulator.
    lines = ["-lineinfo"] if source.api == "cuda" and LINE_OPTIONS.isdisjoint(settings.options) else []
    analysis = Analysis(
        TranslationUnit(source, Target(source.api, device, [*settings.options, *lines]), token)
    )
    compilation = compile_unit(
        analysis.unit, machine, replace(settings, device_code_only=True, channel=channel)
    )
    built = compilation.build
    if not built.ok or not device.can_run:
        built = with_causes(built, explained(compilation, analysis))
    return Prepared(analysis, device, replace(compilation, build=built), channel)


def choose_kernel(prepared: Prepared, name: str | None) -> Kernel:
    kernels, file = prepared.kernels, prepared.source.name
    if not kernels:
        hint = (
            " A template needs its arguments: --kernel 'name<float>'."
            if prepared.compilation.build.kernels
            else ""
        )
        raise InspectorError(f"{file} has no kernel to launch.{hint}")
    wanted = (name or "").replace(" ", "")
    instance = prepared.compilation.compiled.symbols.get(name or "")
    exact = [
        k
        for k in kernels
        if (instance and k.symbol == instance)
        or wanted in (k.symbol, k.name.replace(" ", ""), signature(k.symbol or k.name).replace(" ", ""))
    ]
    found = exact or [kernel for kernel in kernels if not name or base_name(kernel.name) == wanted]
    if len(found) == 1:
        return found[0]
    names = ", ".join(kernel.name for kernel in (found or kernels)[:40])
    if found:
        raise InspectorError(f"{file} has several kernels. Choose one with --kernel: {names}.")
    raise InspectorError(f"{file} has no kernel called {name}. It has {names}.")
