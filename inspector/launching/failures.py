"""Why a launch did not finish, as findings."""

from inspector.frontend.parse import parse
from inspector.frontend.walk import kernels
from inspector.hardware import runtime_errors
from inspector.launching.outputs import Output
from inspector.model.build import Build, Kernel
from inspector.model.device import Device
from inspector.model.finding import Finding
from inspector.model.launch import LaunchShape
from inspector.model.plan import DriverError
from inspector.model.source import Source
from inspector.worker.ending import WorkerFailure

#: These are made again for the launch itself.
_OF_THE_VERDICT = ("recursion", "cluster-size", "stack-reserve", "launch-registers")
_CHECK_LENGTHS = "Check each index against its buffer's length, which an argument such as zeros:1000000 sets."


def _about(
    kernel: Kernel, source: Source, code: str, message: str, why: str | None, fix: str | None
) -> Finding:
    return Finding(
        code=code,
        severity="error",
        file=kernel.file or source.name,
        line=kernel.line,
        message=f"{kernel.name} {message}",
        explanation=why,
        fix=fix,
    )


def _not_in_other_kernels(findings: list[Finding], kernel: Kernel, source: Source) -> list[Finding]:
    parsed = parse(source.text, source.api)
    spans = (range(parsed.position(node)[0], parsed.end_position(node)[0] + 1) for node in kernels(parsed))
    others = [span for span in spans if kernel.file or (kernel.line and kernel.line not in span)]
    return [
        each for each in findings if each.file != source.name or not any(each.line in span for span in others)
    ]


def _lost_printf(source: Source) -> str:
    lost = " Any printf text is lost, because it is collected when a run ends."
    return lost if "printf" in source.text else ""


def timed_out(
    kernel: Kernel, source: Source, device: Device, options: list[str], timeout: float, run: int
) -> list[Finding]:
    from inspector.checks.run import suspect_loops

    loops = _not_in_other_kernels(suspect_loops(source, device, options), kernel, source)
    why = "It finished in an earlier run, so whether it ends depends on timing. " if run else ""
    why += (
        "The loops listed with this end only if something changes that may never change."
        if loops
        else "None of its loops looks endless: look for a barrier that some threads never reach."
    )
    why += _lost_printf(source)
    message = f"was stopped at its time limit of {timeout:g} s"
    return [
        _about(kernel, source, "timed-out", message, why, "If it is only slow, raise the time limit."),
        *loops,
    ]


def warnings(
    kernel: Kernel, source: Source, device: Device, shape: LaunchShape, options: list[str], built: Build
) -> list[Finding]:
    """What `build` warns of in this kernel, for this launch."""
    from inspector.checks.run import check_source
    from inspector.checks.silence import without_silenced

    found = [*built.findings, *check_source(source, device, shape=shape, options=options, kernels=[kernel])]
    found = [each for each in found if each.severity == "warning" and each.code not in _OF_THE_VERDICT]
    return without_silenced(_not_in_other_kernels(found, kernel, source), source)


def refused(kernel: Kernel, source: Source, device: Device, error: DriverError) -> Finding:
    known = runtime_errors.describe(error.name, device.api)
    if known is None:
        return _about(kernel, source, "launch-error", f"failed with {error.name}", error.message, None)
    causes = " ".join(f"({number}) {cause}" for number, cause in enumerate(known.causes[:3], 1))
    why = " ".join(filter(None, (known.meaning, causes and f"Likely causes: {causes}"))) or error.message
    said = f": {known.messages[0]}" if known.messages else ""
    return _about(kernel, source, "launch-error", f"failed with {error.name}{said}", why, known.fix)


def crashed(kernel: Kernel, source: Source, device: Device, failure: WorkerFailure) -> Finding:
    ending = failure.ending
    if not device.runs_on_host or ending.kind != "crashed":
        return _about(kernel, source, "launch-crash", "did not finish", str(failure), None)
    why = "On a CPU device a kernel runs inside the driver's process, so its faults end that process. "
    if (
        "SIGSEGV" in ending.description
        or "SIGBUS" in ending.description
        or "0xc0000005" in ending.description
    ):
        why += "It read or wrote an illegal memory address: an index out of bounds, a null pointer, or a "
        why += "private array too large for the stack." + _lost_printf(source)
        return _about(kernel, source, "launch-crash", ending.description, why, _CHECK_LENGTHS)
    why += "Look for an integer division by zero, a write out of bounds, or other undefined behaviour."
    why += f" The driver's last output: {ending.output}" if ending.output else ""
    return _about(kernel, source, "launch-crash", ending.description, why, None)


def overrun(kernel: Kernel, source: Source, output: Output) -> Finding:
    name = output.contents.parameter.name
    has = (
        f"{name} has {output.length:,} items" if output.contents.exact else f"No length was given for {name}"
    )
    return _about(
        kernel,
        source,
        "buffer-overrun",
        f"wrote past the end of {name}",
        f"{has}, and the kernel wrote at least as far as {name}[{output.overrun}].",
        f"Check the index against the length, or make the buffer longer: {name}=zeros:LENGTH.",
    )
