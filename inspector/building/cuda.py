"""Builds CUDA with the compiler that will build it for real: nvcc for a program, NVRTC for kernels alone."""

import dataclasses
import re
from collections.abc import Iterator

from msgspec.structs import replace

from inspector.binaries import ptxas_log
from inspector.binaries.cubin import read_cubin
from inspector.binaries.ptx import kernels_reading_block_size, recursive_kernels, with_own_lines
from inspector.building.compilation import BuildRequest, Compilation
from inspector.building.extraction import probes
from inspector.building.extraction.pytorch import has_real_headers
from inspector.building.nvcc import build_whole_program, build_with_nvcc, nvcc_knows, with_fallback
from inspector.building.nvrtc import Attempt, build_with_nvrtc
from inspector.building.relaxed_constexpr import host_constexpr_calls
from inspector.frontend.lexical import without_comments
from inspector.frontend.pytorch import uses_pytorch
from inspector.frontend.symbols import Function
from inspector.frontend.unit import TranslationUnit
from inspector.hardware import architectures
from inspector.model.build import Kernel
from inspector.model.compile import Compiled, CompileJob
from inspector.model.errors import InspectorError
from inspector.model.finding import Finding
from inspector.model.units import counted

# Inline namespaces that would give one kernel another name for each architecture and library version.
_VERSIONED = re.compile(r"\b(?:(?:THRUST|CUB)_\d+_\w+|__4|_V_\d+_\w+)::")
_OPT_IN = re.compile("MaxDynamicSharedMemorySize|MAX_DYNAMIC_SHARED_SIZE_BYTES")
_CLUSTER_OPT_IN = re.compile("NonPortableClusterSizeAllowed|NON_PORTABLE_CLUSTER_SIZE_ALLOWED")
_LIBRARY_KERNEL = re.compile(r"(?:cub|thrust)::")


def compile_cuda(request: BuildRequest) -> Compilation:
    device, built_for = request.device, request.unit.target
    if not (device.architecture or "").startswith("sm_"):
        raise InspectorError(
            f"{request.source.name} is CUDA, which cannot be built for {device.name}. "
            "Choose an NVIDIA card, or an architecture such as sm_86."
        )
    target, chosen = (
        f"sm_{number}{built_for.feature_suffix}"
        for number in (built_for.device_architecture, built_for.architecture)
    )
    attempt = _attempt(_within_register_limit(request), chosen)
    if attempt.compiled.missing:
        return request.unbuilt(attempt.job, attempt.compiled)
    # Machine code for an earlier card of the same major version runs as it is. Other code is recompiled.
    runs = chosen if chosen[:-1] == target[:-1] else target
    figures = attempt.device_code or attempt.compiled
    kernels = _kernels(request, figures, runs) if figures.ok else []
    own = [kernel for kernel in kernels if not _LIBRARY_KERNEL.match(kernel.name)]
    notes = list(_notes(request, attempt, chosen, own, len(kernels) - len(own)))
    notes = [*attempt.notes, *_architecture_notes(request, chosen, target), *notes]
    job = replace(attempt.job, target=runs)
    compilation = request.result(job, attempt.compiled, own, attempt.diagnostics, notes)
    skipped = request.has_host_code and "--compile" not in attempt.job.options
    caveat = _caveat(attempt, has_kernels=bool(own), host_code_skipped=skipped)
    return replace(compilation, build=replace(compilation.build, host_code_skipped=skipped, caveat=caveat))


def _caveat(attempt: Attempt, *, has_kernels: bool, host_code_skipped: bool) -> str | None:
    """NVRTC's PTX is not always nvcc's, even at one version, and registers have differed by a third."""
    if attempt.device_code and has_kernels:
        return f"the figures are from {attempt.device_code.compiler}, which built the device code alone"
    parts = ["only device code was built"] if host_code_skipped else []
    parts += ["registers may differ with nvcc"] if has_kernels and attempt.job.compiler == "nvrtc" else []
    return ", and ".join(parts) if parts and attempt.compiled.ok else None


def _architecture_notes(request: BuildRequest, chosen: str, target: str) -> Iterator[Finding]:
    """Where `-arch` or `-gencode` give the card older code than it could use, or none that it can run."""
    flags, device = request.flags, request.device
    own = request.unit.target.device_architecture or 0
    if chosen != target:
        message = f"Built for {chosen}, as the options ask, though {device.name} can use {target}"
        why = "The code gets only what the older architecture has."
        yield request.finding("older-architecture", "note", message, why, f"Use -arch={target}.")
    elif (
        flags.generated_code
        and not flags.feature_suffixes
        and all(c.real > own for c in flags.generated_code)
    ):
        named = ", ".join(flags.architectures)
        message = f"Code built for {named} cannot run on {device.name}, so this was built for {target}"
        yield request.finding("wrong-architecture", "warning", message, fix=f"Use -arch={target}.")


def _within_register_limit(request: BuildRequest) -> BuildRequest:
    """The compilers of sm_30 and earlier kept to fewer registers than the one that stands in for them."""
    architecture = architectures.of(request.device)
    caps = [int(cap) for cap in request.flags.values("maxrregcount")[-1:] if cap.isdecimal()]
    if architecture is None or architecture.registers_per_thread >= min([255, *caps]):
        return request
    return request.with_options([*request.options, f"-maxrregcount={architecture.registers_per_thread}"])


def _attempt(request: BuildRequest, target: str) -> Attempt:
    settings = request.settings
    if request.source.ptx:
        return _assembled(request, target)
    if settings.nvcc and settings.compiler != "nvrtc" and not settings.device_code_only:
        attempt = build_with_nvcc(request, target)
        if not attempt.compiled.missing:
            return attempt
        return _without_own_nvcc(request, target)
    if settings.compiler == "nvcc":
        attempt = build_with_nvcc(request, target)
        if attempt.compiled.missing:
            raise InspectorError(attempt.compiled.log)
        return attempt
    if uses_pytorch(request.source) and not has_real_headers(request.flags):
        return _with_pytorch_stand_ins(request, target)
    is_open = not (settings.compiler or settings.device_code_only)
    if (
        is_open
        and (settings.built_by_nvcc or request.has_host_code)
        and nvcc_knows(target, request.machine, settings.channel, request.unit.token)
    ):
        return build_whole_program(request, target)
    attempt = build_with_nvrtc(request, target)
    return attempt if settings.compiler else with_fallback(request, target, attempt)


def _assembled(request: BuildRequest, target: str) -> Attempt:
    flags = request.flags
    options = [
        *flags.values("ptxas-options"),
        *(f"-maxrregcount={n}" for n in flags.values("maxrregcount")[-1:]),
    ]
    options += ["--compile-only"] if flags.relocatable else []
    source = request.source
    job = CompileJob(
        compiler="ptxas",
        name=source.name,
        text=source.ptx,
        options=options,
        target=target,
        ordinal=request.device.ordinal,
    )
    compiled = request.ask(job)
    if compiled.ptx and flags.values("generate-line-info"):
        compiled = replace(compiled, ptx=with_own_lines(compiled.ptx, source.name))
    return Attempt(job, compiled, request.diagnostics(compiled), [])


def _with_pytorch_stand_ins(request: BuildRequest, target: str) -> Attempt:
    attempt = build_with_nvrtc(request, target)
    message = "PyTorch's headers are not here, so stand-ins for its types and dispatch macros were used"
    fix = "For the real ones, name the folders of `torch.utils.cpp_extension.include_paths()` with -I."
    attempt.notes.append(request.finding("pytorch-stand-ins", "note", message, fix=fix))
    return attempt


def _without_own_nvcc(request: BuildRequest, target: str) -> Attempt:
    """The options that only the project's own nvcc knew, and its host compiler, are left out with it."""
    dropped = [o for o in request.options if o in request.flags.unknown or o.startswith("-ccbin=")]
    ours = request.with_options([option for option in request.options if option not in dropped])
    attempt = _attempt(dataclasses.replace(ours, settings=replace(request.settings, nvcc="")), target)
    message = (
        f"The project's {request.settings.nvcc} is not here, so {attempt.compiled.compiler} stood in for it"
    )
    why = "The figures may differ from those that ship." + (
        f" Left out: {' '.join(dropped)}." if dropped else ""
    )
    attempt.notes.append(request.finding("other-compiler", "note", message, why))
    return attempt


def _kernels(request: BuildRequest, compiled: Compiled, target: str) -> list[Kernel]:
    """ptxas's log has the spills. The cubin has what it stopped printing at sm_90, and the launch bounds."""
    recorded = (
        {k.symbol: k for k in read_cubin(compiled.binary, request.source.name)[1]} if compiled.binary else {}
    )
    recursive = recursive_kernels(compiled.ptx)
    adaptable = kernels_reading_block_size(compiled.ptx)
    opts_in, allows_large_clusters = (
        any(flag.search(text) and flag.search(without_comments(text)) for text in request.files.values())
        for flag in (_OPT_IN, _CLUSTER_OPT_IN)
    )
    kernels = []
    for logged in ptxas_log.parse(compiled.log):
        kernel = logged.kernel
        if known := recorded.get(kernel.symbol):
            kernel = replace(
                kernel,
                constant=known.constant,
                parameter_bytes=known.parameter_bytes,
                launch_bounds=known.launch_bounds,
                required_block=known.required_block,
                cluster=known.cluster,
                cluster_opt_in=allows_large_clusters,
            )
        kernels.append(
            replace(
                kernel,
                name=_VERSIONED.sub("", probes.TWIN_SUFFIX.sub("", kernel.name)),
                default_opt_in=opts_in,
                fixed_block=bool(compiled.ptx and (kernel.shared or kernel.launch_bounds))
                and kernel.symbol not in adaptable,
                recursive=kernel.symbol in recursive,
                estimated=compiled.target != target,
                before_linking=request.flags.relocatable,
            )
        )
    return kernels


def _notes(
    request: BuildRequest, attempt: Attempt, target: str, kernels: list[Kernel], hidden: int
) -> Iterator[Finding]:
    unit, compiled = request.unit, attempt.compiled
    if compiled.target and compiled.target != target:
        yield request.finding(
            "estimate",
            "note",
            f"{compiled.compiler} cannot build for {target}, so this is an estimate from {compiled.target}",
            f"The source's own `__CUDA_ARCH__` branches are those of {target}.",
        )
    if not compiled.ok:
        return
    if request.flags.relocatable and kernels:
        why = "With -rdc, a call to a function in another file can still add registers and stack."
        yield request.finding("before-linking", "note", "These figures are from before linking", why)
    if hidden:
        yield request.finding(
            "library-kernels", "note", f"Not shown: {counted(hidden, 'kernel')} of Thrust and CUB"
        )
    built = {instance.function for kernel in kernels if (instance := unit.instance_of(kernel))}
    if (
        unit.is_readable
        and attempt.job.compiler == "nvrtc"
        and not (request.flags.values("expt-relaxed-constexpr") or uses_pytorch(request.source))
    ):
        yield from host_constexpr_calls(unit, built)
    uninstantiated = list(_uninstantiated(unit, built)) if unit.is_readable else []
    yield from uninstantiated
    if not kernels and not uninstantiated:
        yield request.no_kernels()


def _uninstantiated(unit: TranslationUnit, built: set[Function]) -> Iterator[Finding]:
    # A specialisation stands for its template.
    names = {function.qualified_name for function in built}
    for function in unit.kernels:
        if function.template_parameters and function.qualified_name not in names:
            listed = ", ".join(parameter.name or "…" for parameter in function.template_parameters)
            yield Finding(
                code="template-not-instantiated",
                severity="note",
                file=unit.source.name,
                message=f"The template kernel {function.name} was not instantiated, so it has no figures",
                explanation="A template is compiled only for given arguments, and no launch here gives them.",
                fix="Name an instance, with values for its arguments: "
                f"--instantiate '{function.qualified_name}<{listed}>', or the editor's Templates field.",
            ).at(function.name_syntax.span)
