"""A gate for CI: limits on each kernel's figures, and no growth since a baseline."""

from collections.abc import Iterator
from pathlib import Path, PurePath

from msgspec.structs import replace

from inspector.files.documents import from_json
from inspector.files.text import read_text
from inspector.frontend.flags import read_flags
from inspector.model.build import Build, BuildReport, BuildSettings, Kernel
from inspector.model.device import Device
from inspector.model.errors import InspectorError
from inspector.model.finding import Finding, Severity
from inspector.model.project_settings import FIGURES


def over_budget(built: Build, budget: dict[str, int]) -> Iterator[Finding]:
    for figure, limit in budget.items():
        for kernel in built.kernels:
            if (value := getattr(kernel, figure)) is not None and value > limit:
                used = f"{value:,} {FIGURES[figure]} on {built.device}"
                message = f"{kernel.name} has {used}, over the budget of {limit:,}"
                yield _finding("over-budget", "error", built, kernel, message)
        if any(getattr(kernel, figure) is None for kernel in built.kernels):
            message = f"The budget for {figure} was not checked on {built.device}, which does not report it"
            yield _finding("budget-unchecked", "warning", built, None, message)


def read_baseline(path: Path) -> BuildReport:
    if not path.exists():
        raise InspectorError(f"The baseline {path} does not exist. Record one with --save-baseline {path}.")
    return from_json(read_text(path), BuildReport, str(path))


def as_recorded(settings: BuildSettings, file: str, device: Device, baseline: BuildReport) -> BuildSettings:
    """Unless the user chose a compiler, the baseline's is used, so that only the code can move a figure."""
    related = [old for old in baseline.builds if _shared_tail(old.file, file) and old.compiler]
    if settings.compiler or not related:
        return settings
    old = max(
        related, key=lambda old: (_shared_tail(old.file, file), old.architecture == device.architecture)
    )
    if (old.compiler or "").startswith("NVRTC"):
        return replace(settings, device_code_only=True)
    return replace(settings, built_by_nvcc=True)


def recorded_build(built: Build, baseline: BuildReport) -> Build | None:
    """The baseline's build of the same file for the same target."""
    same_target = [
        old
        for old in baseline.builds
        if (old.architecture or old.device) == (built.architecture or built.device)
    ]
    names = {kernel.name for kernel in built.kernels}
    related = [
        old
        for old in same_target
        if _shared_tail(old.file, built.file) or names & {k.name for k in old.kernels}
    ]
    return max(
        related,
        key=lambda old: (_shared_tail(old.file, built.file), old.options == built.options),
        default=None,
    )


def growth(built: Build, baseline: BuildReport) -> Iterator[Finding]:
    if not built.kernels:
        return
    if (old := recorded_build(built, baseline)) is None:
        message = f"The baseline has no build of this file for {built.device}, so nothing was compared"
        yield _finding("baseline-differs", "warning", built, None, message)
        return
    if (old.compiler, _device_options(old)) != (built.compiler, _device_options(built)):
        message = f"The baseline was built by {_made_by(old)}, and this by {_made_by(built)}"
        why = "Figures change with the compiler and its options, so a difference may not come from the code."
        yield _finding("baseline-differs", "warning", built, None, message, why)
    before = {kernel.name: kernel for kernel in old.kernels}
    for kernel in built.kernels:
        if kernel.name not in before:
            yield _finding(
                "baseline-new-kernel", "note", built, kernel, f"{kernel.name} is not in the baseline"
            )
            continue
        for figure, words in FIGURES.items():
            was, now = getattr(before[kernel.name], figure), getattr(kernel, figure)
            if was is not None and now is not None and now > was:
                message = f"{kernel.name} grew from {was:,} to {now:,} {words} on {built.device}"
                yield _finding(
                    "grew",
                    "error",
                    built,
                    kernel,
                    message,
                    "If that is meant, record it with --save-baseline.",
                )


def _device_options(built: Build) -> list[str]:
    """Without those for the host's compiler, which a project that is not trusted is built without."""
    if not (built.compiler or "").startswith(("NVRTC", "nvcc")):
        return built.options
    flags = read_flags(built.options)
    return [*flags.for_nvrtc(), *flags.forced_includes, *flags.architectures]


def _shared_tail(first: str, second: str) -> int:
    """How many of two paths' last parts agree: CI checks a project out in another folder each time."""
    parts = (reversed(PurePath(path.replace("\\", "/")).parts) for path in (first, second))
    agreeing = [a == b for a, b in zip(*parts, strict=False)]
    return [*agreeing, False].index(False)


def _made_by(built: Build) -> str:
    return f"{built.compiler or 'no compiler'} with {' '.join(built.options) or 'no options'}"


def _finding(
    code: str, severity: Severity, built: Build, kernel: Kernel | None, message: str, why: str | None = None
) -> Finding:
    return Finding(
        code=code,
        severity=severity,
        file=(kernel and kernel.file) or built.file,
        line=kernel.line if kernel else None,
        message=message,
        explanation=why,
    )
