"""One build with what went into it, and the steps that building for either API shares."""

import dataclasses
import os
import re
import shlex
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from inspector.binaries.demangle import signature
from inspector.building.diagnostics import Diagnostic, read_log
from inspector.building.extraction.reach import has_host_code
from inspector.frontend.flags import Flags
from inspector.frontend.includes import find_header
from inspector.frontend.lexical import without_literals
from inspector.frontend.unexpanded import UnexpandedProgram
from inspector.frontend.unit import TranslationUnit
from inspector.model.build import Build, BuildSettings, Kernel
from inspector.model.compile import Compiled, CompileJob
from inspector.model.device import Device
from inspector.model.finding import Finding, KernelPlaces, Severity
from inspector.model.source import Source
from inspector.model.units import counted
from inspector.worker.ending import WorkerFailure
from inspector.worker.machine import COMPILERS, Machine

#: Seconds. A project's own files can keep nvcc busy for minutes.
TIME_LIMIT, NVCC_TIME_LIMIT = 60.0, 600.0
_LIBRARY_FOLDER = re.compile(
    r"(?i)(?:third|3rd)[-_]?party|extern(?:als?)?|vendor|_?deps|submodules|site-packages"
)
_CONDITIONAL = re.compile(r"^[ \t]*#[ \t]*(if\w*|el\w+|endif)(.*)", re.MULTILINE)
_COMPUTED_INCLUDE = re.compile(r"#[ \t]*include[ \t]+[A-Za-z_]")


class Compilation(Struct, frozen=True):
    build: Build
    job: CompileJob
    compiled: Compiled
    #: Those of the build's findings that come from the compiler's log, each with its entry there.
    diagnostics: list[Diagnostic]
    #: By the kernels' names.
    places: dict[str, KernelPlaces]


@dataclass(frozen=True)
class BuildRequest:
    """What is to be built, for what, and where."""

    unit: TranslationUnit
    #: The unit's source, but only with the headers that may go to the machine.
    source: Source
    machine: Machine
    settings: BuildSettings

    @property
    def device(self) -> Device:
        assert self.unit.target.device, "Only the checks can do without a device."
        return self.unit.target.device

    @property
    def options(self) -> list[str]:
        return list(self.unit.target.options)

    @property
    def flags(self) -> Flags:
        return self.unit.target.flags

    @property
    def instances(self) -> list[str]:
        """The template kernels to build: those that the user names, or else those that the host file does."""
        host = self.source.host
        return self.settings.instantiate or (host.programs[0].instances if host else [])

    def with_options(self, options: list[str]) -> "BuildRequest":
        return dataclasses.replace(self, unit=self.unit.with_options(options))

    @cached_property
    def program(self) -> UnexpandedProgram:
        unit = self.unit
        return (
            unit.unexpanded
            if self.source is unit.source
            else UnexpandedProgram(self.source, unit.target, unit.token)
        )

    @property
    def files(self) -> dict[str, str]:
        """The source and its headers, as the compiler is to read them."""
        return self.program.files

    @cached_property
    def has_host_code(self) -> bool:
        return self.unit.target.is_cuda and has_host_code(self.program)

    @cached_property
    def forced_includes(self) -> list[str]:
        """Those of `-include`, by their names among the headers where they were gathered."""
        folders = self.unit.target.search_path(self.source)
        return [
            find_header(name, True, "", folders, self.files) or name for name in self.flags.forced_includes
        ]

    @cached_property
    def own_folder(self) -> list[str]:
        """An option for `#include MACRO`, whose header cannot be gathered and is read in place."""
        is_needed = any(_COMPUTED_INCLUDE.search(text) for text in self.files.values())
        return [f"--include-path={Path(self.source.name).absolute().parent}"] if is_needed else []

    def ask(self, job: CompileJob, driver: str = COMPILERS, *, is_long: bool = False) -> Compiled:
        settings = self.settings
        limit = settings.timeout or (NVCC_TIME_LIMIT if is_long or job.compiler == "nvcc" else TIME_LIMIT)
        try:
            return self.machine.ask(
                driver, job, timeout=limit, token=self.unit.token, channel=settings.channel
            )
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

    def no_kernels(self) -> Finding:
        """Kernels that the preprocessor leaves out are not the same as none."""
        keyword = "__global__" if self.unit.target.is_cuda else "__kernel"
        code = without_literals(self.source.text)
        first = re.search(r"\b__global__\b|\b(?:__)?kernel\s+void\b", code)
        conditions: list[str] = []
        for word, rest in _CONDITIONAL.findall(code[: first.start()] if first else ""):
            if not word.startswith("if"):
                del conditions[-1:]
            if word != "endif":
                conditions.append(f"#{word}{rest.rstrip()}")
        if conditions:
            message = f"No kernel was built: the first stands under `{conditions[-1]}`"
            return self.finding("no-kernels", "note", message, fix="Give the -D that makes that hold.")
        fix = f"A kernel is a `{keyword} void` function."
        return self.finding("no-kernels", "note", "There is no kernel in this file", fix=fix)

    def diagnostics(self, compiled: Compiled) -> list[Diagnostic]:
        return (
            []
            if compiled.missing
            else read_log(compiled.log, compiled.ok, self.source.name, self.source.files)
        )

    def declared_kernels(self) -> list[str]:
        """The names of the kernels in the source, for where no compiler lists them."""
        return (
            list(dict.fromkeys(kernel.name for kernel in self.unit.kernels)) if self.unit.is_readable else []
        )

    def result(
        self,
        job: CompileJob,
        compiled: Compiled,
        kernels: Sequence[Kernel],
        diagnostics: Sequence[Diagnostic],
        notes: Sequence[Finding],
    ) -> Compilation:
        """Puts the kernels in the order of the source, each with what the source says of it."""
        foreign = [each for each in diagnostics if self._is_a_librarys_warning(each.finding)]
        diagnostics = [each for each in diagnostics if each not in foreign]
        if foreign:
            files = ", ".join(list(dict.fromkeys(Path(each.finding.file).name for each in foreign))[:3])
            message = (
                f"Not shown: {counted(len(foreign), 'warning')} in the headers of libraries, such as {files}"
            )
            notes = [*notes, self.finding("left-out", "note", message, "The compiler's log has them.")]
        repeated = Counter(kernel.name for kernel in kernels)
        # Overloads are told apart by their parameters.
        named = (
            replace(k, name=signature(k.symbol)) if k.symbol and repeated[k.name] > 1 else k for k in kernels
        )
        located = [self._located(kernel) for kernel in named]
        located.sort(
            key=lambda each: (each[0].file or "", each[0].line or 1 << 30, len(each[0].name), each[0].name)
        )
        build = Build(
            file=self.source.name,
            device=self.device.id,
            architecture=self.device.architecture,
            compiler=None if compiled.missing else compiled.compiler,
            ok=None if compiled.missing else compiled.ok,
            log="" if compiled.missing else compiled.log,
            kernels=[kernel for kernel, _ in located],
            findings=[*(each.finding for each in diagnostics), *notes, *self._found_headers()],
            options=self.options,
            headers=list(self.source.headers),
        )
        return Compilation(build, job, compiled, list(diagnostics), {k.name: places for k, places in located})

    def _is_a_librarys_warning(self, finding: Finding) -> bool:
        if finding.severity != "warning" or finding.file == self.source.name:
            return False
        folders = set(Path(finding.file).resolve().parts) - set(Path(self.source.name).resolve().parts)
        is_system = any(_is_in(finding.file, folder) for folder in self.flags.values("system-include"))
        return is_system or any(map(_LIBRARY_FOLDER.fullmatch, folders))

    def _found_headers(self) -> list[Finding]:
        """Names the folders that were searched unasked, if the build reads a header from them."""
        if not (folders := self.source.found_folders):
            return []
        read = self.unit.source_map.included if self.unit.is_readable else self.source.headers.keys()
        used = {
            folder: names
            for folder in folders
            if (
                names := sorted(
                    os.path.relpath(n, folder) for n in read - {self.source.name} if _is_in(n, folder)
                )
            )
        }
        found = ", and ".join(f"{names[0]} in {folder}" for folder, names in used.items())
        why = "No option names that folder, so the project's own tree was searched."
        fix = f"Build with {' '.join(shlex.quote(f'-I{folder}') for folder in used)}."
        return [self.finding("header-found", "note", f"Found {found}", why, fix)] if used else []

    def _located(self, kernel: Kernel) -> tuple[Kernel, KernelPlaces]:
        if (instance := self.unit.instance_of(kernel)) is None:
            return kernel, KernelPlaces()
        name = instance.function.name_syntax.span
        kernel = replace(kernel, file=None if name.file == self.source.name else name.file, line=name.line)
        if kernel.symbol and (launch := instance.default_launch):
            kernel = replace(kernel, default_block=launch.block, default_shared=launch.shared)
            return kernel, KernelPlaces(name, launch.syntax.span)
        return kernel, KernelPlaces(name)

    def unbuilt(self, job: CompileJob, compiled: Compiled) -> Compilation:
        """Where there is no compiler, the kernels are still listed, with no figures."""
        message = f"No compiler for {self.device.name} was found, so nothing was built"
        finding = self.finding("no-compiler", "warning", message, fix=compiled.log)
        return self.result(
            job, compiled, [Kernel(name=name) for name in self.declared_kernels()], [], [finding]
        )


def _is_in(file: str, folder: str) -> bool:
    return Path(file).resolve().is_relative_to(Path(folder).resolve())
