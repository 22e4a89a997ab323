"""Puts a user's own lock through the spin-lock demo."""

import re
from pathlib import Path, PurePath
from typing import NamedTuple

from msgspec.structs import replace

from inspector.building.diagnostics import entries_in
from inspector.building.extraction.device_code import as_written, extract
from inspector.building.extraction.host_library import PRELUDE
from inspector.building.sending import to_send
from inspector.checks.analysis import Analysis
from inspector.demos import lock_rewriting as rewriting
from inspector.demos.bench import Bench, BuildFailed
from inspector.demos.definitions import Demo, Variant, with_headers_inline
from inspector.demos.lock_calls import LockCalls, write_calls
from inspector.demos.lock_routines import LockRoutines, find_routines
from inspector.demos.simulated_bench import SimulatedBench
from inspector.demos.sweeps import compiler_options
from inspector.frontend.limits import MAX_TREE_DEPTH, TooComplex
from inspector.frontend.rewriting import edited
from inspector.frontend.sources import load_source, source_from_text
from inspector.frontend.target import Target
from inspector.frontend.unit import TranslationUnit
from inspector.model.compile import CompileJob
from inspector.model.device import API_NAMES, Device
from inspector.model.errors import InspectorError
from inspector.model.finding import Finding, RelatedPlace
from inspector.model.progress import CancelToken
from inspector.model.source import Source
from inspector.worker.machine import Machine
from inspector.worker.plans import program_for

MAX_LOCK_CHARACTERS = 256 << 10
VARIANT = "your-lock"

_CALLS_FILE = "<the calls to your lock>"
_OUR_WORDS = re.compile(r" `[^`]*inspector_words[^`]*`")
_OUR_DATA = re.compile(r"`\*?guarded_data`")
_LINE = re.compile(r" on line (\d+)")
_BARE_LINE = re.compile(r"\bline \d+\b(?! of )")
_RACE_FIX = (
    "Let only one holder in, by an atomic of the device's scope. Put a fence of that scope right after "
    "taking the lock and just before releasing it, or give those atomics acquire and release order."
)
_DEFINITIONS = {
    "cuda": (
        "__device__ __forceinline__ void inspector_init(char *inspector_words) {{ {prepare} }}\n"
        "__device__ __forceinline__ void inspector_pass(char *inspector_words, "
        "const inspector_lab::Turn &inspector_turn) {{ {passage} }}\n"
    ),
    "opencl": (
        "void inspector_init(inspector_Job *inspector_job, __global char *inspector_words) {{ {prepare} }}\n"
        "void inspector_pass(inspector_Job *inspector_job, __global char *inspector_words, "
        "__global inspector_Data *inspector_guarded, uint inspector_length) {{ {passage} }}\n"
    ),
}
_PLAIN_KERNELS = {
    "cuda": "__global__ void test_kernel(char *inspector_words, int *guarded_data)",
    "opencl": "__kernel void test_kernel(__global char *inspector_words, __global int *guarded_data)",
}


class LockDoesNotBuild(InspectorError):
    exit_code = 1


class LockSource(NamedTuple):
    """A lock's file as it was written, its routines, and our calls to them."""

    unit: TranslationUnit
    routines: LockRoutines
    calls: LockCalls


class OwnLock(NamedTuple):
    variant: Variant
    lock: LockSource
    #: Of the rules.
    findings: list[Finding]


def load_lock(path: Path | str) -> Source:
    """A lock has no kernel to tell its language by, so where the suffix does not say, `__device__` does."""
    source = load_source(path)
    if PurePath(source.name).suffix.lower() in (".cu", ".cuh") or "__device__" in source.text:
        return source
    return source_from_text(source.name, source.text, "opencl")


def prepare_lock(source: Source, device: Device, machine: Machine, token: CancelToken) -> OwnLock:
    if source.api != device.api:
        raise InspectorError(
            f"{source.name} is {API_NAMES[source.api]}, and {device.id} ({device.title}) runs "
            f"{API_NAMES[device.api]}. Choose a device of the lock's own kind."
        )
    target = Target(source.api, device, compiler_options(device))
    lock = read_lock(to_send(TranslationUnit(source, target, token), machine))
    _, routines, calls = lock
    names = " and ".join(routine.name for routine in (routines.enter, routines.release) if routine)
    variant = Variant(
        name=VARIANT,
        summary=f"{names}, from {source.name}.",
        role="own",
        kernel="inspector_own_lock",
        prepare="inspector_prepare" if calls.prepare else "",
        ignores=() if calls.uses_words else ("locks",),
    )
    return OwnLock(variant, lock, _findings(lock, target, token))


def live_bench(
    lock: LockSource, demo: Demo, device: Device, machine: Machine, token: CancelToken
) -> tuple[Bench, list[str]]:
    """Builds it, so that a mistake in it is known before anything is timed. Gives notes too."""
    notes = []
    for bounded in (True, False):
        bench = Bench(demo, lock_program(lock, demo, device, bounded=bounded), device, machine, token)
        try:
            bench.wake()
            break
        except BuildFailed as failure:
            if not bounded:
                raise does_not_build(lock, device, failure.log) from failure
            notes.append("Your lock's loops could not be given a deadline, so only the time limit stops it.")
    return bench, notes


def simulated_bench(
    lock: LockSource, demo: Demo, device: Device, machine: Machine, token: CancelToken
) -> SimulatedBench:
    """Raises CannotSimulate."""
    job = lock_program(lock, demo, device, bounded=False, inline=False)
    bench = SimulatedBench(demo, job, device, machine, token)
    bench.texts |= lock.unit.source.files
    return bench


def at_the_lock(finding: Finding, own: OwnLock) -> Finding:
    """A race shows in our critical section, and is the fault of the user's acquire and release."""
    source, routines = own.lock.unit.source, own.lock.routines
    if finding.file in source.files or not finding.observed:
        return finding

    def reworded(text: str) -> str:
        return _BARE_LINE.sub(lambda line: f"{line[0]} of {finding.file}", text)

    section = RelatedPlace(file=finding.file, line=finding.line or 1, message="The test's critical section")
    return replace(
        finding,
        file=source.name,
        line=routines.enter.line,
        column=None,
        message=f"In the critical section, {reworded(finding.message[0].lower() + finding.message[1:])}",
        explanation=finding.explanation and reworded(finding.explanation),
        fix=_RACE_FIX if finding.code == "data-race" else finding.fix and reworded(finding.fix),
        related=[section, *finding.related],
    )


def does_not_build(lock: LockSource, device: Device, log: str) -> LockDoesNotBuild:
    return LockDoesNotBuild(_build_message(lock.unit.source, device, log))


def read_lock(source: Source) -> LockSource:
    if len(source.text) > MAX_LOCK_CHARACTERS:
        raise InspectorError(
            f"{source.name} is over the limit of {MAX_LOCK_CHARACTERS >> 10} KiB for a lock."
        )
    try:
        unit = TranslationUnit(source, Target(source.api)).as_written()
    except TooComplex as error:
        raise InspectorError(
            f"{source.name} is over the limit of {MAX_TREE_DEPTH:,} levels of nesting for a lock."
        ) from error
    routines = find_routines(unit)
    return LockSource(unit, routines, write_calls(unit, routines))


def lock_program(
    lock: LockSource, demo: Demo, device: Device, *, bounded: bool, inline: bool = True
) -> CompileJob:
    """Our headers are written out `inline` for a driver's cache, and stay files for the simulator's lines."""
    unit, source, calls = lock.unit, lock.unit.source, lock.calls
    edits = [*rewriting.without_kernels(unit), *rewriting.made_public(unit, calls.opened)]
    start = f'#include "own-lock.{"cuh" if source.api == "cuda" else "cl"}"\n'
    ours = demo.headers_of(start)
    if inline:
        start, ours = with_headers_inline(start, ours) + "\n", {}
    if bounded:
        edits += rewriting.bounded_loops(unit)
        if source.api == "opencl":
            macros, parameters = rewriting.with_job_parameter(unit)
            start, edits = start + macros, edits + parameters
    rewritten = replace(source, text=edited(source.text, edits))
    files = rewritten.files
    definitions = _DEFINITIONS[source.api].format(prepare=calls.prepare, passage=calls.passage)
    options = compiler_options(device)
    if source.api == "cuda":
        code = extract(TranslationUnit(rewritten, unit.target).unexpanded, definitions)
        files = {**code.files, PRELUDE: code.prelude}
        options.append(f"--pre-include={PRELUDE}")
    quoted = source.name.replace("\\", "\\\\").replace('"', '\\"').replace("\n", " ")
    text = f'{start}#line 1 "{quoted}"\n{files.pop(source.name)}\n\n#line 1 "{_CALLS_FILE}"\n{definitions}'
    return program_for(device, source.name, text, options=options, headers=ours | files)


def _findings(lock: LockSource, target: Target, token: CancelToken) -> list[Finding]:
    """What the rules see in the lock, for a run may well miss it."""
    source = lock.unit.source
    passage = lock.calls.passage.replace("if (INSPECTOR_SECTION)", "*guarded_data += 1;").replace(
        "INSPECTOR_THREAD", "1"
    )
    text = edited(source.text, rewriting.without_kernels(lock.unit))
    tried = replace(source, text=f"{text}\n{_PLAIN_KERNELS[source.api]} {{ {passage} }}\n")
    found = Analysis(TranslationUnit(tried, target, token)).findings(token=token)
    return [_without_test_kernel(finding, source, lock.routines.enter.line) for finding in found]


def _without_test_kernel(finding: Finding, source: Source, acquire_line: int) -> Finding:
    """The rules read the lock with a kernel of ours after it, whose names and lines the user cannot see."""
    last_line = source.text.count("\n") + 1

    def reworded(text: str) -> str:
        if finding.file == source.name:
            text = _LINE.sub(lambda place: place[0] if int(place[1]) <= last_line else "", text)
        text = _OUR_WORDS.sub("", text)
        return _OUR_DATA.sub(lambda name: "the guarded data" if name.start() else "The guarded data", text)

    if finding.file == source.name:
        if (finding.line or 0) > last_line:
            finding = replace(finding, line=acquire_line, column=None, end_line=None, end_column=None)
        if any(edit.end_line > last_line for edit in finding.edits):
            finding = replace(finding, edits=[])
    return replace(
        finding,
        message=reworded(finding.message),
        explanation=finding.explanation and reworded(finding.explanation),
        fix=finding.fix and reworded(finding.fix),
        related=[each for each in finding.related if each.file != source.name or each.line <= last_line],
    )


def _build_message(source: Source, device: Device, log: str) -> str:
    errors = [one for one in entries_in(as_written(log)) if one.severity == "error"]
    listed = [
        ": ".join(filter(None, [f"{one.file}:{one.line}" if one.line else "", one.message])) for one in errors
    ]
    return "\n  ".join([f"{source.name} does not build for {device.title}:", *(listed[:10] or [log.strip()])])
