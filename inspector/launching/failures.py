"""Why a launch did not finish, as findings."""

from math import prod

from msgspec.structs import replace

from inspector.checks.analysis import Analysis
from inspector.frontend.unit import TranslationUnit
from inspector.hardware import architectures, runtime_errors
from inspector.launching.binding import Binding
from inspector.launching.expectations import Comparison
from inspector.launching.outputs import Output
from inspector.model.build import Build, Kernel
from inspector.model.device import Device
from inspector.model.finding import Finding
from inspector.model.launch import LaunchShape
from inspector.model.plan import DriverError
from inspector.model.progress import CancelToken
from inspector.model.source import Source
from inspector.worker.ending import WorkerFailure
from inspector.worker.simulations import card_of

_FIRST_COOPERATIVE = 60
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


def not_in_other_kernels(findings: list[Finding], kernel: Kernel, unit: TranslationUnit) -> list[Finding]:
    instance = unit.instance_of(kernel)
    others = [each.syntax.span for each in unit.kernels if each is not instance.function] if instance else []
    # One macro's call, or one line, may hold several kernels.
    others = [
        span for span in others if instance and not span.covers(kernel.file or unit.source.name, kernel.line)
    ]
    return [each for each in findings if not any(span.covers(each.file, each.line) for span in others)]


def _lost_printf(source: Source) -> str:
    lost = " Any printf text is lost, because it is collected when a run ends."
    return lost if "printf" in source.text else ""


def timed_out(
    kernel: Kernel, analysis: Analysis, timeout: float, has_run: bool, token: CancelToken
) -> list[Finding]:
    source = analysis.unit.source
    loops = not_in_other_kernels(analysis.suspect_loops(token), kernel, analysis.unit)
    why = "It finished in an earlier run, so whether it ends depends on timing. " if has_run else ""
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
    kernel: Kernel, analysis: Analysis, shape: LaunchShape, built: Build, token: CancelToken | None
) -> list[Finding]:
    """What `build` warns of in this kernel, for this launch, and whether the rules could not read it.

    Those that comments silence are among them.
    """
    found = [
        *built.findings,
        *analysis.findings(shape, [kernel], token, with_silenced=True),
        *analysis.unread([kernel]),
    ]
    found = [each for each in found if each.severity == "warning" or each.code == "not-checked"]
    return not_in_other_kernels(found, kernel, analysis.unit)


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


def not_simulated(kernel: Kernel, source: Source, why: str) -> Finding:
    return replace(
        _about(kernel, source, "not-simulated", "was not checked on the simulator", why, None),
        severity="note",
    )


def not_cooperative(binding: Binding) -> Finding | None:
    """Why the driver would refuse to launch a kernel that calls `grid.sync()`, if it would."""
    kernel, source, device = binding.kernel, binding.prepared.source, binding.prepared.device
    architecture = architectures.of(device)
    if architecture is None or not (kernel.launch and kernel.launch.blocks_per_sm):
        return None
    if (architecture.number or 0) < _FIRST_COOPERATIVE:
        message = f"cannot launch on {device.name}, which has no cooperative launch"
        why = f"It synchronises the whole grid, which needs sm_{_FIRST_COOPERATIVE} or later."
        return _about(kernel, source, "launch-cooperative", message, why, "Split it into two launches there.")
    blocks, most = (
        prod(binding.shape.grid or ()),
        kernel.launch.blocks_per_sm * card_of(device).multiprocessors,
    )
    if blocks <= most:
        return None
    return _about(
        kernel,
        source,
        "launch-cooperative",
        f"cannot launch with {blocks:,} blocks on {device.name}",
        f"It synchronises the whole grid, so all its blocks must be resident at once, and {most:,} can be.",
        f"Launch at most {most:,} blocks, and let each loop over its share of the work.",
    )


def wrong_result(binding: Binding, comparison: Comparison) -> Finding:
    """It is placed on the last line that writes the buffer. Other lines behind its values are related."""
    prepared, name = binding.prepared, comparison.output.name
    message, why, fix = comparison.sentences()
    finding = _about(binding.kernel, prepared.source, "wrong-result", "", why or None, fix)
    writes = prepared.analysis.writes_behind(binding.kernel, name)
    related = [
        span.related(
            f"{name} is also written here"
            if array == name
            else f"It comes from {array}, which is written here"
        )
        for array, span in writes[1:6]
    ]
    return replace(finding, message=message, observed=True, related=related).at(
        writes[0][1] if writes else None
    )
