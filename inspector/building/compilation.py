"""One build with what went into it, and the steps that building for either API shares."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from inspector.binaries.demangle import base_name, signature
from inspector.building.diagnostics import findings_from
from inspector.building.extraction.reach import Reach
from inspector.frontend.flags import Flags, read_flags
from inspector.frontend.includes import candidates, linked
from inspector.frontend.limits import TooComplex
from inspector.frontend.outline import Function, Outline
from inspector.frontend.target import Target
from inspector.frontend.walk import declared_name, parameters
from inspector.model.build import Build, BuildSettings, Kernel
from inspector.model.compile import Compiled, CompileJob
from inspector.model.device import Device
from inspector.model.finding import Finding, Severity
from inspector.model.progress import CancelToken
from inspector.model.source import Source
from inspector.worker.ending import WorkerFailure
from inspector.worker.machine import COMPILERS, Machine

#: Seconds. A project's own files can keep nvcc busy for minutes.
TIME_LIMIT, NVCC_TIME_LIMIT = 60.0, 600.0
_COMPUTED_INCLUDE = re.compile(r"#[ \t]*include[ \t]+[A-Za-z_]")


class Compilation(Struct, frozen=True):
    build: Build
    job: CompileJob
    compiled: Compiled


@dataclass(frozen=True)
class BuildRequest:
    """What is to be built, for what, and where."""

    source: Source
    device: Device
    machine: Machine
    settings: BuildSettings
    token: CancelToken | None

    @cached_property
    def flags(self) -> Flags:
        return read_flags(self.settings.options, self.source.api)

    @cached_property
    def files(self) -> dict[str, str]:
        """The source and its headers, as the compiler is to read them."""
        source, folders = self.source, [*self.flags.include_folders, *self.flags.values("system-include")]
        if not source.headers:
            return {source.name: source.text}
        written = source.files
        return {name: linked(name, text, source.headers, folders) for name, text in written.items()}

    @cached_property
    def has_host_code(self) -> bool:
        return self.source.api == "cuda" and Reach(self.files, self.flags.macros).has_host_code()

    @cached_property
    def forced_includes(self) -> list[str]:
        """Those of `-include`, by their names among the headers where they were gathered."""
        return [
            next(
                (
                    path
                    for path in candidates(name, True, "", self.flags.include_folders)
                    if path in self.files
                ),
                name,
            )
            for name in self.flags.forced_includes
        ]

    @cached_property
    def own_folder(self) -> list[str]:
        """An option for `#include MACRO`, whose header cannot be gathered and is read in place."""
        is_needed = any(_COMPUTED_INCLUDE.search(text) for text in self.files.values())
        return [f"--include-path={Path(self.source.name).absolute().parent}"] if is_needed else []

    @cached_property
    def outline(self) -> Outline | None:
        """None for code past the limits of our own reading, which a compiler may still build."""
        files = dict(self.files)
        source = replace(self.source, text=files.pop(self.source.name), headers=files)
        predefined = Target(source.api, self.device, self.settings.options).predefined()
        try:
            return Outline(source, predefined, self.flags.macros, self.forced_includes)
        except TooComplex:
            return None

    def ask(self, job: CompileJob, driver: str = COMPILERS) -> Compiled:
        settings = self.settings
        limit = settings.timeout or (NVCC_TIME_LIMIT if job.compiler == "nvcc" else TIME_LIMIT)
        try:
            return self.machine.ask(driver, job, timeout=limit, token=self.token, channel=settings.channel)
        except WorkerFailure as failure:
            message = f"{self.source.name} was not built. {failure}"
            if failure.ending.kind in ("timed-out", "out-of-memory"):
                message += " Look for a macro, a template or an unrolled loop that grows without end."
            failure.args = (message,)
            raise

    def finding(
        self, code: str, severity: Severity, message: str, why: str | None = None, fix: str | None = None
    ) -> Finding:
        return Finding(
            code=code, severity=severity, file=self.source.name, message=message, explanation=why, fix=fix
        )

    def diagnostics(self, compiled: Compiled) -> list[Finding]:
        written = self.source.files
        return findings_from(compiled.log, compiled.ok, self.source.name, written)

    def located(self, kernels: Sequence[Kernel]) -> list[Kernel]:
        """In the order of the source, each with its line. Overloads are told apart by their parameters."""
        repeated = Counter(kernel.name for kernel in kernels)
        placed = []
        for kernel in kernels:
            if self.outline and (definition := self.definition_of(kernel)):
                file, line = self.outline.place(declared_name(definition.node) or definition.node)
                kernel = replace(kernel, file=None if file == self.source.name else file, line=line)
            is_overloaded = repeated[kernel.name] > 1 and kernel.symbol
            placed.append(replace(kernel, name=signature(kernel.symbol or "")) if is_overloaded else kernel)
        return sorted(placed, key=lambda k: (k.file or "", k.line or 1 << 30, len(k.name), k.name))

    def definition_of(self, kernel: Kernel) -> Function | None:
        named = self.outline.by_name.get(base_name(kernel.name), []) if self.outline else []
        definitions = [function for function in named if function.is_kernel]
        if len(definitions) < 2 or self.outline is None:
            return next(iter(definitions), None)
        text_of, full = self.outline.text_of, signature(kernel.symbol or kernel.name)
        types = full.rpartition("(")[2]

        def likeness(function: Function) -> tuple[bool, bool, bool, int]:
            written = [text_of(node.child_by_field_name("type")) for node in parameters(function.node)]
            scope = "".join(f"{name or '(anonymous namespace)'}::" for name in function.namespaces)
            return (
                kernel.name.startswith(scope + function.name),
                bool(function.template_parameters) == kernel.name.endswith(">"),
                len(written) == types.count(",") + (types != ")"),
                sum(kind in actual for kind, actual in zip(written, types.split(","), strict=False)),
            )

        return max(definitions, key=likeness)

    def result(
        self, job: CompileJob, compiled: Compiled, kernels: Sequence[Kernel], findings: Sequence[Finding]
    ) -> Compilation:
        build = Build(
            file=self.source.name,
            device=self.device.id,
            architecture=self.device.architecture,
            compiler=None if compiled.missing else compiled.compiler,
            ok=None if compiled.missing else compiled.ok,
            log="" if compiled.missing else compiled.log,
            kernels=list(kernels),
            findings=list(findings),
            options=self.settings.options,
            headers=list(self.source.headers),
        )
        return Compilation(build, job, compiled)

    def unbuilt(self, job: CompileJob, compiled: Compiled, severity: Severity = "warning") -> Compilation:
        """Where there is no compiler, the kernels are still listed, with no figures."""
        names = [function.name for function in self.outline.kernels] if self.outline else []
        message = f"No compiler for {self.device.name} was found, so nothing was built"
        finding = self.finding("no-compiler", severity, message, fix=compiled.log)
        return self.result(
            job, compiled, self.located([Kernel(name=name) for name in dict.fromkeys(names)]), [finding]
        )
