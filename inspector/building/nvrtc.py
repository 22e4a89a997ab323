"""Builds the device code of a whole program with NVRTC."""

import re
from difflib import get_close_matches
from typing import NamedTuple

from msgspec.structs import replace

from inspector.building import wordings
from inspector.building.compilation import BuildRequest
from inspector.building.diagnostics import Diagnostic, LogEntry, entries_in
from inspector.building.extraction import dialect, probes, pytorch
from inspector.building.extraction.device_code import DeviceCode, as_written, extract
from inspector.building.extraction.expansion import readable
from inspector.building.extraction.host_library import PRELUDE
from inspector.building.extraction.reach import with_members
from inspector.frontend.flags import KNOWN_OPTIONS
from inspector.frontend.includes import includes_in
from inspector.frontend.pytorch import uses_pytorch
from inspector.frontend.unexpanded import UnexpandedProgram
from inspector.model.compile import Compiled, CompileJob
from inspector.model.finding import Finding, Span

#: Where a PyTorch extension's templates have more instances than the first, only the second number is built.
#: Each takes up to half a second.
MAX_INSTANCES, _SAMPLED = 32, 16
_MAX_ROUNDS = 8
_MANY_LINES = 30
_CUDA_HEADER = re.compile(
    r"cuda(?!/\w+\.\w+$)|cu[A-Z]|curand|cub/|cooperative_groups|mma\.h|crt/|nv/|vector_|math_constants|driver_"
)


class Attempt(NamedTuple):
    job: CompileJob
    compiled: Compiled
    diagnostics: list[Diagnostic]
    #: Our own findings about the build.
    notes: list[Finding]
    #: Something was left out, so nvcc might build what NVRTC does not.
    is_program: bool = False
    #: Where the host code did not build: the device code alone, which still has its figures.
    device_code: Compiled | None = None


def build_with_nvrtc(request: BuildRequest, target: str) -> Attempt:
    if request.flags.unknown:
        refused = Compiled(ok=False, compiler="NVRTC", log="")
        job = CompileJob(compiler="nvrtc", name=request.source.name, text="", target=target)
        return Attempt(job, refused, [], [_unknown(request, option) for option in request.flags.unknown])
    lines = probes.probes(request.unit) if request.unit.is_readable else []
    if uses_pytorch(request.source) and probes.instance_count(lines) > MAX_INSTANCES:
        # Nested dispatch macros can ask for hundreds, and counting them takes far less than building them.
        keys = probes.counted_in(_build(request, target, probes.only_counting(lines)).compiled.ptx)
        if len(keys) > MAX_INSTANCES:
            attempt = _build(request, target, probes.only(lines, keys[:_SAMPLED]))
            attempt.notes.extend([_left_out(request, len(keys))] if attempt.compiled.ok else [])
            return attempt
    return _build(request, target, lines)


def _build(request: BuildRequest, target: str, wanted: list[probes.Line]) -> Attempt:
    lines = wanted
    absent: dict[str, Diagnostic] = {}
    defaults = pytorch.OPTIONS if uses_pytorch(request.source) else []
    host_headers: set[str] = set()
    first: tuple[CompileJob, Compiled, DeviceCode] | None = None
    program = readable(request.program, request.unit)
    for rounds_left in reversed(range(_MAX_ROUNDS)):
        twins = probes.text_of(lines)
        code = extract(program, twins, {*absent, *host_headers})
        job = _job(request, target, code, twins, defaults)
        # Hundreds of instances, or a few of an extension's unrolled kernels, take NVRTC as long as nvcc.
        is_large = len(lines) > _MANY_LINES or bool(lines and uses_pytorch(request.source))
        compiled = request.ask(job, is_long=request.settings.once and is_large)
        if compiled.ok:
            break
        if rounds_left and (missing := _dispensable_header(request, compiled, code)):
            absent |= missing
            continue
        errors = [error for error in entries_in(compiled.log) if error.severity == "error"]
        if (
            defaults
            and rounds_left > 2
            and any(wordings.is_about_halves(e.message, e.details) for e in errors)
        ):
            defaults = []  # Many extensions undefine them.
            continue
        if rounds_left > 2 and (libraries := _host_libraries(program, errors) - host_headers):
            host_headers |= libraries
            first = first or (job, compiled, code)
            continue
        failed = {error.line or 0 for error in errors if error.file == probes.FILE}
        # A host declaration that NVRTC cannot read spoils the launches that name it.
        is_spoiled = any(e.file == PRELUDE or (e.file, e.line) in code.borrowed_lines for e in errors)
        if not lines or not (failed or is_spoiled):
            break
        lines = probes.without(lines, failed) if failed and rounds_left > 1 else []
    if first and not compiled.ok:
        job, compiled, code = first  # Doing without did not help, so the first errors are the cause.
    compiled = replace(compiled, log=_without_ours(as_written(compiled.log), code))
    diagnostics = [_reworded(each, code) for each in request.diagnostics(compiled)]
    if not compiled.ok:
        return Attempt(job, compiled, [*absent.values(), *diagnostics], [], code.is_program)
    diagnostics += [_done_without(header, diagnostic) for header, diagnostic in absent.items()]
    lost = dict.fromkeys(line.span for line in wanted if line.span and line not in lines)
    notes = {(span.file, span.line): _not_followed(span) for span in lost}
    return Attempt(job, compiled, diagnostics, list(notes.values()), code.is_program)


def _left_out(request: BuildRequest, count: int) -> Finding:
    message = f"Only {_SAMPLED} of the templates' {count:,} instances were built, with those for float first"
    fix = "Name other instances with --instantiate, or in the editor's Templates field."
    return request.finding("left-out", "note", message, fix=fix)


def _dispensable_header(request: BuildRequest, compiled: Compiled, code: DeviceCode) -> dict[str, Diagnostic]:
    """A <header> that a whole program includes, and that is not here, is most often for its host code."""
    for diagnostic in request.diagnostics(compiled):
        header = diagnostic.entry.topics.get("missing-header")
        if header and code.host_functions and not _CUDA_HEADER.match(header):
            included = includes_in(request.files.get(diagnostic.finding.file, ""))
            if any(include.written == header and not include.quoted for include in included):
                return {header: _reworded(diagnostic, code)}
    return {}


def _host_libraries(program: UnexpandedProgram, errors: list[LogEntry]) -> set[str]:
    """The user's headers that NVRTC cannot read and that hold no device code, such as a JSON library's."""
    named = {error.file for error in errors if error.file and error.file != program.source.name}
    declared = {file: list(with_members(program.declarations.get(file, ()))) for file in named}
    return {
        file
        for file, found in declared.items()
        if any(each.side == "host" and each.body for each in found)
        and all(each.side != "device" for each in found)
    }


def _done_without(header: str, diagnostic: Diagnostic) -> Diagnostic:
    note = replace(
        diagnostic.finding,
        severity="note",
        message=f"<{header}> was not found, and the device code built without it",
        explanation=None,
        fix="If it holds macros that the kernels test, add its folder with -I.",
    )
    return diagnostic._replace(finding=note)


def _job(request: BuildRequest, target: str, code: DeviceCode, twins: str, defaults: list[str]) -> CompileJob:
    headers = {**code.files, PRELUDE: code.prelude}
    text = headers.pop(request.source.name)
    if twins:
        text += f'\n#line 1 "{probes.FILE}"\n{twins}'
    forced = [f"--pre-include={name}" for name in (PRELUDE, *request.forced_includes)]
    lenient = dialect.options_for(code.files.values(), has_standard=bool(request.flags.values("std")))
    return CompileJob(
        compiler="nvrtc",
        name=request.source.name,
        text=text,
        headers=headers,
        options=[*defaults, *lenient, *request.flags.for_nvrtc(), *request.own_folder, *forced],
        target=target,
        ordinal=request.device.ordinal,
        instantiate=request.instances,
        precompile=not request.settings.once,
    )


def _without_ours(log: str, code: DeviceCode) -> str:
    """Drops what the compiler says of our twins, and of names that only the missing host code uses."""
    kept = []
    for message in re.split(r"(?m)^(?=\S)", log):
        said = next(iter(entries_in(message)), None)
        is_ours = said and (
            said.file in (probes.FILE, PRELUDE) or (said.file, said.line) in code.borrowed_lines
        )
        is_hosts = said and said.topics.get("unused") in code.outer_names
        if not (said and said.severity == "warning" and (is_ours or is_hosts)) and (
            said is None or said.file != probes.FILE
        ):
            kept.append(message)
    return "".join(kept)


def _reworded(diagnostic: Diagnostic, code: DeviceCode) -> Diagnostic:
    """In nvcc's words, where NVRTC's come of the host code being gone."""
    finding, entry = diagnostic.finding, diagnostic.entry
    name = entry.topics.get("undefined") or entry.topics.get("no-member")
    if name in code.host_functions or name in code.host_variables:
        if name in code.host_functions:
            message = f'calling a __host__ function("{name}") from device code is not allowed'
            fix = f"Declare {name} `__device__`, or `__host__ __device__` if the host calls it too."
        else:
            message = f'identifier "{name}" is undefined in device code'
            fix = f"Pass {name} as an argument, or declare it `constexpr`, `__constant__` or `__device__`."
        finding, entry = replace(finding, message=message, fix=fix), LogEntry(entry.severity, message)
    elif "host-function-in-nvrtc" in entry.topics:
        fix = "Declare it `__global__` if it is a kernel, or `__device__` if kernels call it."
        finding = replace(
            finding, message="this function has no execution space, so it is the host's", fix=fix
        )
        entry = LogEntry(entry.severity, "")  # nvcc would accept the function, and has no words for this.
    elif "host-variable-in-nvrtc" in entry.topics:
        # Real host variables were left out before NVRTC saw them, so this is something that it misread.
        why = "The compiler takes it for a variable. Look for a misplaced brace or a slip before it."
        finding = replace(finding, message="this stands outside any function", explanation=why)
        entry = LogEntry(entry.severity, "")
    elif "launch-in-kernel" in entry.topics:
        finding = replace(finding, fix="A kernel that launches another needs the option -rdc=true.")
    elif header := entry.topics.get("missing-header"):
        finding = replace(finding, code="missing-header", **_header_advice(header))
    return diagnostic._replace(finding=finding, entry=entry)


def _header_advice(header: str) -> dict[str, str]:
    if header.startswith("curand"):
        why, fix = "It is part of cuRAND.", "Install the CUDA toolkit, or `pip install nvidia-curand-cu12`."
    elif _CUDA_HEADER.match(header):
        why = "If it is one of CUDA's own, NVIDIA may not allow it to be shipped with other programs."
        fix = "Install the CUDA toolkit, or set CUDA_HOME to a folder with a copy of its include/."
    else:
        why, fix = "It is neither beside the file nor in an include folder.", "Add its folder with -I."
    return {"explanation": why, "fix": fix}


def _unknown(request: BuildRequest, option: str) -> Finding:
    if option in KNOWN_OPTIONS:
        return request.finding("unknown-option", "error", f"The compiler option {option} needs a value")
    if option.startswith(("-D", "--define-macro")):
        why = "nvcc splits the option at each comma, and every part must be NAME or NAME=VALUE."
        fix = "Write a comma that belongs to the macro as \\, with a backslash."
        return request.finding("unknown-option", "error", f"{option} does not define a macro", why, fix)
    near = get_close_matches(option.partition("=")[0], KNOWN_OPTIONS, n=1, cutoff=0.75)
    fix = f"Did you mean {near[0]}?" if near else "Remove it, or build with an nvcc that knows it."
    return request.finding("unknown-option", "error", f"Unknown compiler option {option}", fix=fix)


def _not_followed(span: Span) -> Finding:
    return Finding(
        code="launch-not-followed",
        severity="note",
        file=span.file,
        message="The template kernel that this line leads to was not instantiated for it",
        explanation="Its template arguments depend on host code that NVRTC cannot read.",
        fix="Write the template arguments out, name the instance with --instantiate, or build with nvcc.",
    ).at(span)
