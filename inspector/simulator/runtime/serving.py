"""Answers one call of the program, and reports on the program when it has ended."""

import re

from msgspec.structs import replace

from inspector.files.paths import resource
from inspector.model.errors import InspectorError
from inspector.model.program import ProgramOutcome, RanProgram
from inspector.simulator.runtime import faults, results
from inspector.simulator.runtime.api import allocations, copies, devices, kernels, streams, textures
from inspector.simulator.runtime.calls import ENTRIES, Ended, Entry, Failure, Refusal
from inspector.simulator.runtime.order import CallbackRunning
from inspector.simulator.runtime.process import BadAddress, Call
from inspector.simulator.runtime.state import Runtime

#: Importing them fills ENTRIES.
MODULES = (allocations, copies, devices, faults, kernels, streams, textures)
#: `--default-stream per-thread` gives the functions that use a stream one of these endings.
_PER_THREAD = ("_ptsz", "_ptds")
_USES_STREAM = re.compile("Memcpy|Memset|Stream|Launch|Async|EventRecord")


def stand_in() -> str:
    """cudart.c, with a definition for each function that has a handler."""
    lines = [resource("runtime", "cudart.c").read_text(encoding="utf-8")]
    for name, each in ENTRIES.items():
        endings = ("", *_PER_THREAD) if _USES_STREAM.search(name) else ("",)
        lines += [f"{each.form}({name}{ending})\n" for ending in endings if each.form]
    return "".join(lines)


def serve(runtime: Runtime, call: Call) -> None:
    """Raises Ended."""
    runtime.is_per_thread = call.name.endswith(_PER_THREAD)
    name = call.name[:-5] if runtime.is_per_thread else call.name
    runtime.call, runtime.site = call, runtime.sites.site(name.removesuffix("_v2"), call.frames)
    if name not in ENTRIES:
        raise Ended(
            "crashed",
            runtime.site.finding("program-crash", "The program has overwritten the runtime's own memory"),
        )
    try:
        answer = _answer(runtime, ENTRIES[name], call)
    except CallbackRunning:
        runtime.process.retry()
    except InspectorError as error:
        raise Ended("unsupported", runtime.site.finding("unsupported", str(error).rstrip("."))) from error
    else:
        runtime.process.answer(answer)


def _answer(runtime: Runtime, entry: Entry, call: Call) -> int:
    try:
        if entry.needs_context and runtime.context.is_spoilt and runtime.context.fault:
            raise Failure(runtime.context.fault)
        try:
            return entry.handler(runtime, *entry.arguments(call.arguments)) or 0
        except BadAddress as bad:
            raise _bad_address(runtime, bad.address) from bad
    except Refusal as refusal:
        site, error, fields = runtime.site, refusal.error, refusal.fields
        why = (
            f"{fields.pop('explanation', None) or ''} The call returns {error.names[0]}: "
            f'"{error.messages[0]}".'
        )
        message = f"{site.function} {refusal.message or f'fails: {error.messages[0]}'}"
        runtime.report(site.finding(refusal.code, message, explanation=why.strip(), **fields))
    except Failure as failure:
        error = failure.error
    runtime.last_errors[call.thread] = error.number
    return error.number


def _bad_address(runtime: Runtime, address: int) -> Refusal:
    if (found := runtime.memory.at(address)) and not found.is_on_host:
        fix = "Use a variable of the host's, and copy its value to the device afterwards."
        return Refusal(
            "InvalidValue",
            f"needs an address of the host, but is given one in {found.name}, which is device memory",
            "device-pointer",
            fix=fix,
            related=found.related(),
        )
    what = (
        "a null pointer"
        if address < 1 << 16
        else f"the address {address:#x}, where the host has no memory that it can use"
    )
    return Refusal(
        "InvalidValue",
        f"is given {what}",
        "wrong-pointer",
        fix="Where the call gives a result, pass the variable's address: &pointer.",
    )


def conclude(runtime: Runtime, outcome: ProgramOutcome, exit_code: int | None) -> RanProgram:
    for check in runtime.at_end.values():
        check()
    if outcome == "finished" and not runtime.has_error:
        results.report_leaks(runtime)
    unseen = [work for work, descriptor, _ in runtime.context.printed if descriptor == 1]
    if unseen and outcome in ("finished", "failed"):
        runtime.report(
            unseen[0].site.finding(
                "lost-output",
                f"What {unseen[0].title} prints never appears, because the program ends "
                "without waiting for it",
                severity="warning",
                fix="Call cudaDeviceSynchronize before the program ends.",
            )
        )
    launches = [
        replace(launch, file=site.lines[0].file, line=site.lines[0].number) if site.lines else launch
        for launch, site in runtime.launches
    ]
    return RanProgram(
        outcome=outcome,
        exit_code=exit_code,
        launches=launches,
        launch_count=runtime.launch_count,
        refused=list(runtime.refused.values()),
        findings=runtime.findings.findings(),
    )
