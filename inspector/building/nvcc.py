"""Builds with nvcc, and decides when it is the one to build a file."""

import re
from difflib import get_close_matches

from inspector.building import wordings
from inspector.building.compilation import BuildRequest
from inspector.building.diagnostics import Diagnostic
from inspector.building.nvrtc import Attempt, build_with_nvrtc
from inspector.frontend.flags import read_flags
from inspector.frontend.lexical import words_in
from inspector.model.compile import CompileJob
from inspector.model.finding import Finding
from inspector.model.progress import CancelToken
from inspector.model.toolkit import FindNvcc
from inspector.worker.machine import COMPILERS, Machine

_LIBRARY_NAME = re.compile(r"[A-Z_]\w+|cu[A-Za-z]\w+|\w+_t")


def nvcc_knows(target: str, machine: Machine, channel: str, token: CancelToken | None) -> bool:
    found = machine.ask(COMPILERS, FindNvcc(), token=token, channel=channel)
    number = int(target[3:].rstrip("af"))
    return any(number in nvcc.architectures or not nvcc.architectures for nvcc in found)


def build_whole_program(request: BuildRequest, target: str) -> Attempt:
    """With nvcc, unless what stops it is no fault of the source. NVRTC then builds the device code."""
    attempt = build_with_nvcc(request, target)
    if attempt.compiled.ok:
        return attempt
    if not (obstacle := wordings.machine_problem(attempt.compiled.log)):
        return _with_device_code(request, target, attempt)
    second = build_with_nvrtc(request, target)
    if second.compiled.missing:
        return attempt
    if second.compiled.ok:
        message = f"{attempt.compiled.compiler} could not be used, so NVRTC built the device code"
        second.notes.append(request.finding("other-compiler", "note", message, f"It said: {obstacle}"))
    return second


def _with_device_code(request: BuildRequest, target: str, failed: Attempt) -> Attempt:
    """What nvcc alone refuses, such as a mistake in host code, need not cost the kernels their figures."""
    alone = build_with_nvrtc(request, target).compiled
    return failed._replace(device_code=alone) if alone.ok else failed


def build_with_nvcc(request: BuildRequest, target: str) -> Attempt:
    headers = dict(request.files)
    options, text = request.flags.for_nvcc()
    if request.has_host_code and not request.settings.device_code_only:
        options.append("--compile")
    text += "".join(f'#include "{name}"\n' for name in request.forced_includes)
    text += f"#line 1\n{headers.pop(request.source.name)}\n"
    for index, name in enumerate(request.instances):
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
    return Attempt(job, compiled, request.diagnostics(compiled), [])


def with_fallback(request: BuildRequest, target: str, first: Attempt) -> Attempt:
    """NVRTC's attempt, or nvcc's with a note that says why."""
    if not (reason := _reason(request, first)):
        return first
    second = build_with_nvcc(request, target)
    if second.compiled.missing or not (first.compiled.missing or _is_better(request, first, second)):
        return first
    message = f"Built with {second.compiled.compiler} in place of NVRTC"
    second.notes.append(request.finding("nvcc-fallback", "note", message, reason))
    return second


def _reason(request: BuildRequest, attempt: Attempt) -> str | None:
    """nvcc takes seconds, so while one types, a plain mistake is not put to it."""
    if attempt.compiled.missing:
        return "NVRTC is not installed."
    notes = {note.code: note for note in reversed(attempt.notes)}
    if unknown := notes.get("unknown-option"):
        return f"{unknown.message}."
    if (error := _first_error(attempt)) is None:
        lost = notes.get("launch-not-followed")
        return f"NVRTC could not work out the template arguments at line {lost.line}." if lost else None
    topics, finding = error.entry.topics, error.finding
    if error.is_in_library:
        return f"NVRTC stopped inside a library: {finding.message}."
    may_be_ours = "needs-host-code" in topics or _may_be_a_librarys(request, topics.get("undefined", ""))
    if request.settings.once or "beyond-nvrtc" in topics or (attempt.is_program and may_be_ours):
        return f"NVRTC stopped at line {finding.line}: {finding.message}."
    return None


def _may_be_a_librarys(request: BuildRequest, name: str) -> bool:
    """Whether an undefined name is spelled like a library's, and is no slip for one of the file's own."""
    if not _LIBRARY_NAME.fullmatch(name):
        return False
    others = words_in(request.source.text) - {name}
    return not any(word.startswith(name) for word in others) and not get_close_matches(name, others, 1, 0.9)


def _is_better(request: BuildRequest, first: Attempt, second: Attempt) -> bool:
    stopped = next(iter(_errors(first)), None)
    if not second.compiled.ok:
        # It is believed only if it got past what NVRTC stopped at.
        places = {(error.file, error.line) for error in _errors(second)}
        if (
            stopped is None
            or (stopped.file, stopped.line) in places
            or wordings.ended_early(second.compiled.log)
        ):
            return False
    if stopped and first.compiled.target not in ("", second.compiled.target):
        # nvcc built for a newer architecture, which hides an error that is the older one's own.
        again = _errors(build_with_nvrtc(request, second.compiled.target))[:1]
        return any((error.line, error.message) == (stopped.line, stopped.message) for error in again)
    return True


def _errors(attempt: Attempt) -> list[Finding]:
    findings = [*(each.finding for each in attempt.diagnostics), *attempt.notes]
    return [finding for finding in findings if finding.severity == "error"]


def _first_error(attempt: Attempt) -> Diagnostic | None:
    return next((each for each in attempt.diagnostics if each.finding.severity == "error"), None)
