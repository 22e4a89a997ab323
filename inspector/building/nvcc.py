"""Builds with nvcc, and decides when it is the one to build a file."""

import re
from difflib import get_close_matches

from inspector.building.compilation import BuildRequest
from inspector.building.nvrtc import Attempt, build_with_nvrtc
from inspector.frontend.flags import read_flags
from inspector.frontend.plain_cpp import words_in
from inspector.model.compile import CompileJob
from inspector.model.finding import Finding
from inspector.model.progress import CancelToken
from inspector.model.toolkit import FindNvcc
from inspector.worker.machine import COMPILERS, Machine

# A header or the host's compiler is not on this machine, or is not one that this nvcc works with.
_NOT_THE_SOURCES_FAULT = re.compile(
    r"^\S.*(?:No such file or directory|[Cc]annot open (?:include|source) file|' file not found"
    r"|unsupported (?:GNU|clang|Microsoft Visual Studio) version|unrecognized command.line option).*"
    r"|^nvcc fatal.*",
    re.MULTILINE,
)
# Errors that can come of leaving the host's code and library out, and not of the source.
_OF_EXTRACTION = re.compile(
    r'^namespace "\S+" has no member|JIT mode|incomplete type|not a template|not a type name|#error'
    r"|must be a (?:class or )?namespace|no instance of .*(?:std|thrust|cub)::|not a class or struct"
    r"|more than one instance|no default constructor|already been (?:defined|declared)|invalid redeclaration"
)
_OF_NVRTC = re.compile(r"cannot open source file|device-side kernel launch|--extended-lambda|in NVRTC")
_UNDEFINED = re.compile(r'identifier "(\w+)" is undefined$')
_LIBRARY_NAME = re.compile(r"[A-Z_]\w+|cu[A-Za-z]\w+|\w+_t")


def nvcc_knows(target: str, machine: Machine, channel: str, token: CancelToken | None) -> bool:
    found = machine.ask(COMPILERS, FindNvcc(), token=token, channel=channel)
    number = int(target[3:].rstrip("af"))
    return any(number in nvcc.architectures or not nvcc.architectures for nvcc in found)


def build_whole_program(request: BuildRequest, target: str) -> Attempt:
    """With nvcc, unless what stops it is no fault of the source. NVRTC then builds the device code."""
    attempt = build_with_nvcc(request, target)
    if attempt.compiled.ok or not (obstacle := _NOT_THE_SOURCES_FAULT.search(attempt.compiled.log)):
        return attempt
    second = build_with_nvrtc(request, target)
    if second.compiled.missing:
        return attempt
    if second.compiled.ok:
        message = f"{attempt.compiled.compiler} could not be used, so NVRTC built the device code"
        second.findings.append(request.finding("other-compiler", "note", message, f"It said: {obstacle[0]}"))
    return second


def build_with_nvcc(request: BuildRequest, target: str) -> Attempt:
    headers = dict(request.files)
    options, text = request.flags.for_nvcc()
    if request.has_host_code and not request.settings.device_code_only:
        options.append("--compile")
    text += "".join(f'#include "{name}"\n' for name in request.forced_includes)
    text += f"#line 1\n{headers.pop(request.source.name)}\n"
    for index, name in enumerate(request.settings.instantiate):
        text += f'#line 1 "--instantiate"\nvoid *__inspector_instance{index} = (void *){name};\n'
    job = CompileJob(
        compiler="nvcc",
        name=request.source.name,
        text=text,
        headers=headers,
        options=[*options, *read_flags(request.own_folder).for_nvcc()[0]],
        target=target,
        ordinal=request.device.ordinal,
        program=request.settings.nvcc,
    )
    compiled = request.ask(job)
    return Attempt(job, compiled, [] if compiled.missing else request.diagnostics(compiled))


def with_fallback(request: BuildRequest, target: str, first: Attempt) -> Attempt:
    """NVRTC's attempt, or nvcc's with a note that says why."""
    if not (reason := _reason(request, first)):
        return first
    second = build_with_nvcc(request, target)
    if second.compiled.missing or not (first.compiled.missing or _is_better(request, first, second)):
        return first
    message = f"Built with {second.compiled.compiler} in place of NVRTC"
    second.findings.append(request.finding("nvcc-fallback", "note", message, reason))
    return second


def _reason(request: BuildRequest, attempt: Attempt) -> str | None:
    """nvcc takes seconds, so a plain mistake is not put to it."""
    if attempt.compiled.missing:
        return "NVRTC is not installed."
    if (error := _first_error(attempt)) is None:
        lost = next((finding for finding in attempt.findings if finding.code == "launch-not-followed"), None)
        return f"NVRTC could not work out the template arguments at line {lost.line}." if lost else None
    if error.code == "unknown-option":
        return f"{error.message}."
    if (error.explanation or "").startswith("The compiler reports it at"):
        return f"NVRTC stopped inside a library: {error.message}."
    may_be_ours = _OF_EXTRACTION.search(error.message) or _may_be_a_librarys(request, error.message)
    if _OF_NVRTC.search(error.message) or (attempt.is_program and may_be_ours):
        return f"NVRTC stopped at line {error.line}: {error.message}."
    return None


def _may_be_a_librarys(request: BuildRequest, message: str) -> bool:
    """An undefined name that is spelled like a library's, and is no slip for one of the file's own."""
    if not (undefined := _UNDEFINED.match(message)) or not _LIBRARY_NAME.fullmatch(name := undefined[1]):
        return False
    others = words_in(request.source.text) - {name}
    return not any(word.startswith(name) for word in others) and not get_close_matches(name, others, 1, 0.9)


def _is_better(request: BuildRequest, first: Attempt, second: Attempt) -> bool:
    stopped = _first_error(first)
    if not second.compiled.ok:
        # It is believed only if it got past what NVRTC stopped at.
        places = {(finding.file, finding.line) for finding in second.findings if finding.severity == "error"}
        if stopped is None or (stopped.file, stopped.line) in places or "fatal" in second.compiled.log:
            return False
    if stopped and first.compiled.target not in ("", second.compiled.target):
        # nvcc built for a newer architecture, which hides an error that is the older one's own.
        again = _first_error(build_with_nvrtc(request, second.compiled.target))
        return again is not None and (again.line, again.message) == (stopped.line, stopped.message)
    return True


def _first_error(attempt: Attempt) -> Finding | None:
    return next((finding for finding in attempt.findings if finding.severity == "error"), None)
