"""Builds CUDA with the compiler that will build it for real: nvcc for a program, NVRTC for kernels alone."""

import dataclasses
import re
from collections.abc import Iterator

from msgspec.structs import replace

from inspector.binaries import ptxas_log
from inspector.binaries.cubin import read_cubin
from inspector.binaries.demangle import base_name
from inspector.binaries.ptx import kernels_reading_block_size, recursive_kernels
from inspector.building.compilation import BuildRequest, Compilation
from inspector.building.extraction import probes
from inspector.building.nvcc import build_whole_program, build_with_nvcc, nvcc_knows, with_fallback
from inspector.building.nvrtc import Attempt, build_with_nvrtc
from inspector.building.relaxed_constexpr import host_constexpr_calls
from inspector.frontend.default_block import default_launch
from inspector.frontend.outline import Outline
from inspector.frontend.plain_cpp import without_comments
from inspector.hardware import architectures
from inspector.model.build import Kernel
from inspector.model.compile import Compiled
from inspector.model.errors import InspectorError
from inspector.model.finding import Finding
from inspector.model.units import counted

# Inline namespaces that would give one kernel another name for each architecture and library version.
_VERSIONED = re.compile(r"\b(?:(?:THRUST|CUB)_\d+_\w+|__4|_V_\d+_\w+)::")
_OPT_IN = re.compile("MaxDynamicSharedMemorySize|MAX_DYNAMIC_SHARED_SIZE_BYTES")
_CLUSTER_OPT_IN = re.compile("NonPortableClusterSizeAllowed|NON_PORTABLE_CLUSTER_SIZE_ALLOWED")
_LIBRARY_KERNEL = re.compile(r"(?:cub|thrust)::")


def compile_cuda(request: BuildRequest) -> Compilation:
    device = request.device
    target = device.architecture or ""
    if not target.startswith("sm_"):
        raise InspectorError(
            f"{request.source.name} is CUDA, which cannot be built for {device.name}. "
            "Choose an NVIDIA card, or an architecture such as sm_86."
        )
    target = _with_features(target, request)
    chosen, warnings = _chosen_by_options(request, target)
    attempt = _attempt(_within_register_limit(request), chosen)
    if attempt.compiled.missing:
        return request.unbuilt(attempt.job, attempt.compiled)
    # Machine code for an earlier card of the same major version runs as it is. Other code is recompiled.
    runs = chosen if chosen[:-1] == target[:-1] else target
    kernels = _kernels(request, attempt.compiled, runs) if attempt.compiled.ok else []
    own = [kernel for kernel in kernels if not _LIBRARY_KERNEL.match(kernel.name)]
    notes = _notes(request, attempt.compiled, chosen, own, len(kernels) - len(own))
    findings = [*attempt.findings, *warnings, *notes]
    compilation = request.result(replace(attempt.job, target=runs), attempt.compiled, own, findings)
    skipped = request.has_host_code and "--compile" not in attempt.job.options
    caveat = _caveat(attempt, has_kernels=bool(own), host_code_skipped=skipped)
    return replace(compilation, build=replace(compilation.build, host_code_skipped=skipped, caveat=caveat))


def _caveat(attempt: Attempt, *, has_kernels: bool, host_code_skipped: bool) -> str | None:
    """NVRTC's PTX is not always nvcc's, even at one version, and registers have differed by a third."""
    parts = ["only device code was built"] if host_code_skipped else []
    parts += ["registers may differ with nvcc"] if has_kernels and attempt.job.compiler == "nvrtc" else []
    return ", and ".join(parts) if parts and attempt.compiled.ok else None


def _chosen_by_options(request: BuildRequest, target: str) -> tuple[str, list[Finding]]:
    """With `-arch` or `-gencode`, a card runs the code of the newest architecture that is not beyond it."""
    named, device = request.flags.architectures, request.device
    if not named or device.architecture in named or request.flags.feature_suffixes:
        return target, []
    usable = [name for name in named if int(name[3:]) <= int(target[3:].rstrip("af"))]
    if not usable:
        message = (
            f"Code built for {', '.join(named)} cannot run on {device.name}, so this was built for {target}"
        )
        return target, [request.finding("wrong-architecture", "warning", message, fix=f"Use -arch={target}.")]
    message = f"Built for {usable[-1]}, as the options ask, though {device.name} can use {target}"
    why = "The code gets only what the older architecture has."
    return usable[-1], [request.finding("older-architecture", "note", message, why, f"Use -arch={target}.")]


def _within_register_limit(request: BuildRequest) -> BuildRequest:
    """The compilers of sm_30 and earlier kept to fewer registers than the one that stands in for them."""
    architecture = architectures.of(request.device)
    caps = [int(cap) for cap in request.flags.values("maxrregcount")[-1:] if cap.isdecimal()]
    if architecture is None or architecture.registers_per_thread >= min([255, *caps]):
        return request
    options = [*request.settings.options, f"-maxrregcount={architecture.registers_per_thread}"]
    return dataclasses.replace(request, settings=replace(request.settings, options=options))


def _attempt(request: BuildRequest, target: str) -> Attempt:
    settings = request.settings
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
    is_open = not (settings.compiler or settings.device_code_only)
    if (
        is_open
        and (settings.built_by_nvcc or request.has_host_code)
        and nvcc_knows(target, request.machine, settings.channel, request.token)
    ):
        return build_whole_program(request, target)
    attempt = build_with_nvrtc(request, target)
    return attempt if settings.compiler else with_fallback(request, target, attempt)


def _without_own_nvcc(request: BuildRequest, target: str) -> Attempt:
    """The options that only the project's own nvcc knew, and its host compiler, are left out with it."""
    dropped = [o for o in request.settings.options if o in request.flags.unknown or o.startswith("-ccbin=")]
    settings = replace(
        request.settings, nvcc="", options=[o for o in request.settings.options if o not in dropped]
    )
    attempt = _attempt(dataclasses.replace(request, settings=settings), target)
    message = (
        f"The project's {request.settings.nvcc} is not here, so {attempt.compiled.compiler} stood in for it"
    )
    why = "The figures may differ from those that ship." + f" Left out: {' '.join(dropped)}." * bool(dropped)
    attempt.findings.append(request.finding("other-compiler", "note", message, why))
    return attempt


def _with_features(target: str, request: BuildRequest) -> str:
    """The device sets the target, but `-arch=sm_90a` still turns on that architecture's own instructions."""
    return target + request.flags.feature_suffixes.get(target, "")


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
        block, shared = default_launch(request.outline, kernel.name) if request.outline else (None, 0)
        kernels.append(
            replace(
                kernel,
                name=_VERSIONED.sub("", probes.TWIN_SUFFIX.sub("", kernel.name)),
                default_block=block,
                default_shared=shared,
                default_opt_in=opts_in,
                fixed_block=bool(compiled.ptx and (kernel.shared or kernel.launch_bounds))
                and kernel.symbol not in adaptable,
                recursive=kernel.symbol in recursive,
                estimated=compiled.target != target,
                before_linking=request.flags.relocatable,
            )
        )
    return request.located(kernels)


def _notes(
    request: BuildRequest, compiled: Compiled, target: str, kernels: list[Kernel], hidden: int
) -> Iterator[Finding]:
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
    built = {base_name(kernel.name) for kernel in kernels}
    if (
        request.outline
        and compiled.compiler.startswith("NVRTC")
        and not request.flags.values("expt-relaxed-constexpr")
    ):
        yield from host_constexpr_calls(request.outline, built)
    uninstantiated = list(_uninstantiated(request.outline, built)) if request.outline else []
    yield from uninstantiated
    if not kernels and not uninstantiated:
        fix = "A kernel is a `__global__ void` function."
        yield request.finding("no-kernels", "note", "There is no kernel in this file", fix=fix)


def _uninstantiated(outline: Outline, built: set[str]) -> Iterator[Finding]:
    for function in outline.kernels:
        if function.template_parameters and function.name not in built:
            file, line = outline.place(function.node)
            name = "::".join([*filter(None, function.namespaces), function.name])
            listed = ", ".join(
                outline.name_of(parameter) or "…" for parameter in function.template_parameters
            )
            yield Finding(
                code="template-not-instantiated",
                severity="note",
                file=file,
                line=line,
                message=f"The template kernel {function.name} was not instantiated, so it has no figures",
                explanation="A template is compiled only for given arguments, and no launch here gives them.",
                fix=f"Name an instance, with values for its arguments: --instantiate '{name}<{listed}>', "
                "or the editor's Templates field.",
            )
